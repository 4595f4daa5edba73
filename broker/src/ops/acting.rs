//! Ops that give a session something to do, follow its turn, or stop it.

use std::{sync::Arc, time::Duration};

use ccmsg_control::{attach, interrupt, message::Message, send};
use ccmsg_protocol::{
    Delivery, SessionAttachArgs, SessionAttachResult, SessionInterruptArgs, SessionInterruptResult,
    SessionRetryArgs, SessionRetryResult, SessionSendArgs, SessionSendResult, SessionTurnReadArgs,
    SessionTurnReadResult, Sid, TurnState, WireError, now_ms,
};
use ccmsg_watchers::{conversation::Turn, registry::Running};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Call, Job,
    control::{cannot_tell, newest_process},
};
use crate::{sessions::Sessions, state::Acts};

/// How long `session_turn_read` holds back an answer that has not changed.
const HOLD_AT_MOST: Duration = Duration::from_secs(20);
/// It looks when any session changes, but neither more nor less often than these.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// A session that has been idle for this long, and has written nothing, has no more to write.
const AT_REST_AFTER_MS: u64 = 1500;

pub(crate) fn session_send(
    sessions: &Sessions,
    acts: &Acts,
    call: &Call<'_>,
    args: &SessionSendArgs,
) -> Result<SessionSendResult, WireError> {
    let message = Message::new(&args.text, args.as_command == Some(true))?;
    acts.once(args.idempotency_key.as_ref(), args, || {
        let delivery = send::send(&newest_process(sessions, &args.sid)?, &sessions.catalogue, &message)?;
        let kind = if message.is_command() { "a command" } else { "a message" };
        call.note(format!(
            "sent {kind} of {} characters {}",
            message.text().chars().count(),
            placed(&delivery)
        ));
        Ok(SessionSendResult { instance: sessions.instance.clone(), delivery })
    })
}

pub(crate) fn session_retry(
    sessions: &Sessions,
    acts: &Acts,
    call: &Call<'_>,
    args: &SessionRetryArgs,
) -> Result<SessionRetryResult, WireError> {
    acts.once(args.idempotency_key.as_ref(), args, || {
        let delivery = send::retry(&newest_process(sessions, &args.sid)?, &sessions.catalogue)?;
        call.note(format!("told it to continue {}", placed(&delivery)));
        Ok(SessionRetryResult { instance: sessions.instance.clone(), delivery })
    })
}

/// For the audit log, which holds none of the text.
fn placed(delivery: &Delivery) -> String {
    format!("by its {}, recorded at byte {}", delivery.route, delivery.offset)
}

pub(crate) fn session_interrupt(
    sessions: &Sessions,
    acts: &Acts,
    call: &Call<'_>,
    args: &SessionInterruptArgs,
) -> Result<SessionInterruptResult, WireError> {
    acts.once(args.idempotency_key.as_ref(), args, || {
        let interrupted = interrupt::interrupt(&newest_process(sessions, &args.sid)?, &sessions.catalogue)?;
        call.note(if interrupted { "stopped its turn" } else { "no turn was running" }.to_owned());
        Ok(SessionInterruptResult { instance: sessions.instance.clone(), interrupted })
    })
}

pub(crate) fn session_attach(
    sessions: &Sessions,
    host: &str,
    args: &SessionAttachArgs,
) -> Result<SessionAttachResult, WireError> {
    let way = attach::attach(&newest_process(sessions, &args.sid)?, args.inside_tmux.as_deref())?;
    Ok(SessionAttachResult {
        instance: sessions.instance.clone(),
        host: host.to_owned(),
        command: way.command,
        arguments: way.arguments,
    })
}

/// Holds no thread between its looks at the transcript, and reads each byte once.
pub(crate) async fn session_turn_read(
    sessions: Arc<Sessions>,
    stopping: CancellationToken,
    job: Arc<Job>,
    args: SessionTurnReadArgs,
) -> Result<SessionTurnReadResult, WireError> {
    let deadline = Instant::now() + HOLD_AT_MOST;
    let mut turn = Turn::at(args.offset);
    let mut changes = sessions.changes();
    loop {
        let sessions = sessions.clone();
        let sid = args.sid.clone();
        let state;
        (turn, state) = job
            .step(move |call| {
                let state = follow(&sessions, call, &sid, &mut turn)?;
                Ok((turn, state))
            })
            .await?;
        if args.while_state != Some(state) || Instant::now() >= deadline || stopping.is_cancelled() {
            return Ok(SessionTurnReadResult { state, reply: turn.reply, error: turn.error });
        }
        sleep(SHORTEST_PAUSE).await;
        let _ = timeout(LONGEST_PAUSE, changes.changed()).await;
    }
}

/// Adds what the process is doing to what the transcript says.
fn follow(sessions: &Sessions, call: &Call<'_>, sid: &Sid, turn: &mut Turn) -> Result<TurnState, WireError> {
    // Before the transcript, so that all which an ended session wrote is read.
    let mut process = sessions.roster.view().newest_process(sid).cloned();
    let mut doubt = None;
    if process.is_none() {
        let view = sessions.rescan();
        process = view.newest_process(sid).cloned();
        doubt = view.cannot_tell.first().cloned();
    }
    // The roster's copy of its entry may be a moment old.
    let process = process.map(|known| {
        let now = Running::read(&known.home, known.claim.pid);
        now.filter(|now| now.sid == known.sid).unwrap_or(known)
    });
    let source = sessions.catalogue.source(sid)?;
    turn.catch_up(&source, call.cancel)?;
    match process {
        None => match doubt {
            Some(cause) if !turn.is_over() => return Err(cannot_tell(&cause)),
            _ => turn.conclude(false),
        },
        Some(process) if process.is_waiting() && !turn.is_over() => return Ok(TurnState::Waiting),
        Some(process) if process.is_idle() => {
            let last_stirred = source.modified_at().max(process.status_since.unwrap_or(0));
            if now_ms().abs_diff(last_stirred) > AT_REST_AFTER_MS {
                turn.conclude(true);
            }
        }
        Some(_) => {}
    }
    Ok(turn.state)
}
