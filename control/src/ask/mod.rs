//! What a waiting session asks, and giving it a person's answer.
//!
//! The transcripts give the open calls. Where that leaves doubt, the screen or a waiting hook tells
//! which one is asked. An answer is given only to a call that one of those two confirms.

mod answer;
mod describe;
pub mod dialog;
mod keys;
mod panel;
mod shown;
mod sightings;
mod taken;
#[cfg(test)]
mod tests;

use std::{os::unix::net::UnixStream, sync::Arc, thread, time::Duration};

pub(crate) use answer::{Answer, Chosen};
use ccmsg_guard::Guard;
use ccmsg_protocol::{AnswerRoute, Ask, AskedCall, ErrorCode, SessionAnswerArgs, Sid, WireError, now_ms};
use ccmsg_watchers::{
    ask::{DIALOG_DELAY, OpenCall, OpenCalls, RECORD_DELAY, Standing},
    catalogue::Catalogue,
    homes::Homes,
    registry::Running,
    shared::Shared,
};
pub(crate) use dialog::Dialog;
use keys::Answering;
use parking_lot::Mutex;
use sightings::Sightings;

use crate::{
    Target,
    hook::{Hook, Hooks},
    pane::{self, Pane},
};

const ANSWERS_REMEMBERED: usize = 1024;
const POLL: Duration = Duration::from_millis(5);

/// One for each broker.
pub struct Asks {
    homes: Homes,
    calls: OpenCalls,
    hooks: Hooks,
    /// The keys of calls that were answered from here. Those that were allowed stay open while they run.
    answered: Mutex<Vec<u64>>,
    sightings: Sightings,
    /// By pid, so that a process is given one answer at a time.
    turns: Shared<u32, Mutex<()>>,
}

/// An ask, with what it was told from.
struct Found {
    ask: Ask,
    open: Vec<OpenCall>,
    call: Option<OpenCall>,
    hook: Option<Arc<Hook>>,
}

impl Asks {
    pub fn new(catalogue: &Catalogue, guard: &Guard) -> Self {
        Self {
            homes: catalogue.homes().clone(),
            calls: OpenCalls::new(catalogue, guard),
            hooks: Hooks::default(),
            answered: Mutex::default(),
            sightings: Sightings::default(),
            turns: Shared::default(),
        }
    }

    /// What a session asks whose entry says that it waits.
    pub fn of(&self, session: &Running) -> Ask {
        let found = self.find(session);
        // The transcript may be newer than the entry. Then this call is not the one that it waited on.
        let entry_now = Running::read(&session.home, session.claim.pid);
        if entry_now
            .is_some_and(|now| now.status != session.status || now.status_since != session.status_since)
        {
            return describe::untold(session, &[]);
        }
        if let Some(call) = &found.call {
            self.sightings.note(session, call);
        }
        found.ask
    }

    /// Serves one connection of a hook, for as long as its dialog is open.
    pub fn serve_hook(&self, stream: UnixStream, changed: impl Fn(&Sid)) {
        self.hooks.serve(stream, &self.homes, &self.calls, changed);
    }

    /// Gives the answer, unless the session now asks something other than the person saw.
    pub fn answer(
        &self,
        target: &Target,
        args: &SessionAnswerArgs,
    ) -> Result<(AskedCall, AnswerRoute), WireError> {
        let turn = self.turns.get_or(target.pid(), Arc::default);
        let _turn = turn.lock();
        let (session, found) = self.find_quoted(target, &args.ask_id)?;
        let (Some(call), Some(route)) = (&found.call, found.ask.route) else {
            return Err(ErrorCode::CapabilityUnavailable.because(found.ask.cannot_answer.unwrap_or_default()));
        };
        let answer = Answer::new(args, &call.asked.detail)?;
        let is_open = || self.is_still_open(target, &session, call);
        match &found.hook {
            Some(hook) => {
                hook.give(&answer)?;
                // Among other dialogs, nothing shows that a call has begun to run.
                let leaves_no_trace = answer == Answer::Allow && found.open.len() > 1;
                if !leaves_no_trace {
                    taken::wait_until_closed(|| Ok(!is_open()?))?;
                }
            }
            None => {
                let answering =
                    Answering { pane: Pane::take(target)?, call, open: &found.open, is_open: &is_open };
                let age = Duration::from_millis(self.sightings.note(&session, call));
                answering.answer(&answer, age)?;
            }
        }
        taken::confirm(call, &answer, route)?;
        let mut answered = self.answered.lock();
        if answered.len() == ANSWERS_REMEMBERED {
            answered.remove(0);
        }
        answered.push(call.key);
        Ok((call.asked.clone(), route))
    }

    /// The ask with this id. A dialog's entry, its records and its hook come in any order, so a new ask is
    /// looked at again once all three have had time.
    fn find_quoted(&self, target: &Target, id: &str) -> Result<(Running, Found), WireError> {
        loop {
            let session = target.entry_now()?;
            let found = session.is_waiting().then(|| self.find(&session));
            let found = found.filter(|found| found.ask.id == id).ok_or_else(no_longer_asked)?;
            let Some(call) = &found.call else { return Ok((session, found)) };

            let ask_age = self.sightings.note(&session, call);
            let age = found.hook.as_ref().map_or(ask_age, |hook| hook.age().min(ask_age));
            let is_new = session.status_since.is_some_and(|since| now_ms().abs_diff(since) < DIALOG_DELAY);
            if age < RECORD_DELAY {
                thread::sleep(Duration::from_millis(RECORD_DELAY - age));
            } else if is_new && found.ask.route.is_none() {
                thread::sleep(POLL);
            } else {
                return Ok((session, found));
            }
        }
    }

    fn is_still_open(&self, target: &Target, before: &Running, call: &OpenCall) -> Result<bool, WireError> {
        let now = target.entry_now()?;
        if !now.is_waiting() || now.status_since != before.status_since {
            return Ok(false);
        }
        let open = self.calls.of(&now, |_| false)?;
        Ok(open.iter().any(|open| open.key == call.key && open.revision == call.revision))
    }

    fn find(&self, session: &Running) -> Found {
        let answered = self.answered.lock().clone();
        let is_over = |call: &OpenCall| {
            call.has_started || answered.contains(&call.key) || self.sightings.is_over(session, call)
        };
        let open = match self.calls.of(session, is_over) {
            Ok(open) => open,
            Err(error) => {
                let cannot_tell = Some(format!("What it asks cannot be told: {error}."));
                let ask = Ask { cannot_tell, ..describe::untold(session, &[]) };
                return Found { ask, open: Vec::new(), call: None, hook: None };
            }
        };
        let confirmed = confirmed(session, &open);
        let hooked = || open.iter().find(|call| self.hooks.waiting_for(session, call).is_some());
        let Some(call) = confirmed.or_else(hooked).cloned() else {
            return Found { ask: describe::untold(session, &open), open, call: None, hook: None };
        };
        let hook = self.hooks.waiting_for(session, &call);
        let mut ask = describe::told(session, &call, hook.is_some());
        // A hook is not told when its call is allowed in the terminal.
        if confirmed.is_none() && open.len() > 1 {
            ask.cannot_tell = Some(describe::MAYBE_ALLOWED.to_owned());
        }
        Found { ask, open, call: Some(call), hook }
    }
}

/// The call that the files or the screen show to be asked.
fn confirmed<'a>(session: &Running, open: &'a [OpenCall]) -> Option<&'a OpenCall> {
    let certain = open.iter().find(|call| call.standing == Standing::Certain);
    let is_in_doubt = open.len() > usize::from(certain.is_some());
    if is_in_doubt
        && pane::is_named_by(session)
        && let Ok(Some(target)) = Target::open(session)
        && let Ok(screen) = pane::peek(&target)
        && let Some(shown) = Dialog::on(&screen).and_then(|dialog| shown::which(&dialog, open))
    {
        return Some(shown);
    }
    certain
}

/// The error for an answer that came too late.
pub fn no_longer_asked() -> WireError {
    ErrorCode::StaleRevision.because("that is no longer what the session asks, so the answer was not given")
}
