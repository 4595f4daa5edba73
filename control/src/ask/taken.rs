//! Whether a session took an answer. A dialog also closes when someone else answers it.

use std::{
    thread,
    time::{Duration, Instant},
};

use ccmsg_protocol::{AnswerRoute, ErrorCode, WireError};
use ccmsg_watchers::ask::{OpenCall, RECORD_DELAY};

use super::{Answer, POLL};

const TAKEN_WITHIN: Duration = Duration::from_secs(10);

pub(super) fn wait_until_closed(
    mut is_closed: impl FnMut() -> Result<bool, WireError>,
) -> Result<(), WireError> {
    let closed = poll(TAKEN_WITHIN, || Ok(is_closed()?.then_some(())))?;
    closed.ok_or_else(no_sign)
}

/// Holds the answer to what the transcript records of the call.
pub(super) fn confirm(call: &OpenCall, answer: &Answer, route: AnswerRoute) -> Result<(), WireError> {
    let allows = !matches!(answer, Answer::Deny(_));
    // A refusal is always recorded. A call that only reads leaves no record until it is done.
    let patience = if allows { Duration::from_millis(RECORD_DELAY) } else { TAKEN_WITHIN };
    let Some(verdict) = poll(patience, || Ok(call.verdict()?))? else {
        return if allows { Ok(()) } else { Err(no_sign()) };
    };
    let is_anothers = verdict.allowed == Some(!allows) || (route == AnswerRoute::Hook && verdict.by_keys);
    if !is_anothers {
        return Ok(());
    }
    let fate = if verdict.allowed == Some(true) { "allowed" } else { "refused" };
    Err(ErrorCode::StaleRevision
        .because(format!("it had just been {fate} there, so this answer had no effect")))
}

fn poll<T>(
    patience: Duration,
    mut look: impl FnMut() -> Result<Option<T>, WireError>,
) -> Result<Option<T>, WireError> {
    let deadline = Instant::now() + patience;
    loop {
        let found = look()?;
        if found.is_some() || Instant::now() >= deadline {
            return Ok(found);
        }
        thread::sleep(POLL);
    }
}

fn no_sign() -> WireError {
    ErrorCode::InvalidState
        .because("the answer was sent, but the session shows no sign of taking it; look at its terminal")
}
