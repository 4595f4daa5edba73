//! The op that answers what a session asks.

use ccmsg_control::{Target, ask::no_longer_asked};
use ccmsg_protocol::{SessionAnswerArgs, SessionAnswerResult, WireError};

use super::{Call, control::processes};
use crate::{sessions::Sessions, state::Acts};

pub(crate) fn session_answer(
    sessions: &Sessions,
    acts: &Acts,
    call: &Call<'_>,
    args: &SessionAnswerArgs,
) -> Result<SessionAnswerResult, WireError> {
    acts.once(args.idempotency_key.as_ref(), args, || {
        // Of several processes of one session, the id tells which is meant.
        let targets = processes(sessions, &args.sid)?;
        let is_meant =
            |target: &&Target| targets.len() == 1 || sessions.asks.of(&target.entry).id == args.ask_id;
        let target = targets.iter().find(is_meant).ok_or_else(no_longer_asked)?;
        let (asked, route) = sessions.asks.answer(target, args)?;
        // The next of several open dialogs may have come up without any file changing.
        sessions.refresh_now(&args.sid);
        call.note(format!("{} {} of ask {} by {route}", args.decision, asked.tool, args.ask_id));
        Ok(SessionAnswerResult { route })
    })
}
