//! An ask as people are shown it.

use std::hash::{DefaultHasher, Hash, Hasher};

use ccmsg_protocol::{AnswerRoute, Ask};
use ccmsg_watchers::{
    ask::{OpenCall, Standing},
    registry::Running,
};

use crate::pane;

pub(super) const MAYBE_ALLOWED: &str =
    "Other calls are open too, and this one may have been allowed in its terminal already.";
const WHICH_CALL: &str = "It cannot be told which open call it asks about, if any.";
const ONLY_THERE: &str = "This dialog can be answered only in the session's own terminal.";
const NO_ROUTE: &str = "It does not run in tmux, and no hook is waiting. Answer it in its terminal. After \
    `ccmsg hook install` on its machine, dialogs that open while the broker runs can be answered from here.";
const NO_ROUTE_TO_AGENT: &str = "Answer it in its terminal. An agent that works in the background can be \
    answered from here only if its session runs in tmux.";

/// The ask about a known call. A hook can decide no call but its own, so it is preferred to keys.
pub(super) fn told(session: &Running, call: &OpenCall, has_hook: bool) -> Ask {
    let route = if has_hook {
        Ok(AnswerRoute::Hook)
    } else if pane::is_named_by(session) {
        Ok(AnswerRoute::Terminal)
    } else if call.asked.agent_id.is_some() {
        Err(NO_ROUTE_TO_AGENT)
    } else {
        Err(NO_ROUTE)
    };
    Ask {
        id: id_of(session, (call.key, call.revision)),
        call: Some(call.asked.clone()),
        candidates: Vec::new(),
        cannot_tell: None,
        route: route.ok(),
        cannot_answer: route.err().map(str::to_owned),
    }
}

/// The ask of a dialog that none of the open calls is known to be behind.
pub(super) fn untold(session: &Running, open: &[OpenCall]) -> Ask {
    let candidates: Vec<&OpenCall> = open.iter().filter(|call| call.standing != Standing::Unlikely).collect();
    let versions: Vec<(u64, u64)> = candidates.iter().map(|call| (call.key, call.revision)).collect();
    let a_route_would_tell = !candidates.is_empty() && !pane::is_named_by(session);
    Ask {
        id: id_of(session, (session.status_since, versions)),
        call: None,
        cannot_tell: (!candidates.is_empty()).then(|| WHICH_CALL.to_owned()),
        candidates: candidates.iter().map(|call| call.asked.clone()).collect(),
        route: None,
        cannot_answer: Some(if a_route_would_tell { NO_ROUTE } else { ONLY_THERE }.to_owned()),
    }
}

/// It holds nothing random, so an id outlives the broker that gave it.
fn id_of(session: &Running, subject: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    (session.sid.as_str(), session.claim.pid, subject).hash(&mut hasher);
    format!("{:012x}", hasher.finish() >> 16)
}
