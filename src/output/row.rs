//! The words for a session's state, the same in every command.

use ccmsg_protocol::{SessionState, SessionSummary};

use super::{Cell, age, style::*};

pub(crate) fn state(state: SessionState) -> Cell {
    let style = match state {
        SessionState::Waiting => URGENT,
        SessionState::Error => BAD,
        SessionState::Busy => GOOD,
        SessionState::Running | SessionState::Idle => PLAIN,
        SessionState::Ended => DIM,
    };
    (style, state.to_string())
}

/// Why a session needs a person, and what cannot be told of it. It is not yet safe to print.
pub(crate) fn reason(row: &SessionSummary) -> Option<Cell> {
    let need = match (row.state, &row.api_error) {
        (SessionState::Waiting, _) => {
            let wait = waiting(row.waiting_for.as_deref(), row.waiting_since);
            let call = row.ask.as_ref().and_then(|ask| ask.call.as_ref());
            Some((
                URGENT,
                call.map_or(wait.clone(), |call| format!("{wait}: {} {}", call.tool, call.summary)),
            ))
        }
        (SessionState::Error, Some(error)) => Some((BAD, error.text.clone())),
        _ => None,
    };
    match (need, &row.cannot_tell) {
        (Some((style, need)), Some(cause)) => Some((style, format!("{need} (cannot tell more: {cause})"))),
        (None, Some(cause)) => Some((URGENT, format!("cannot tell: {cause}"))),
        (need, None) => need,
    }
}

/// Such as `permission prompt for 3m`.
pub(crate) fn waiting(what: Option<&str>, since: Option<u64>) -> String {
    let what = what.unwrap_or("an answer");
    since.map_or(what.to_owned(), |since| format!("{what} for {}", age(since)))
}
