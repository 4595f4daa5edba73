use std::time::Duration;

use ccmsg_protocol::{SessionState, SessionSummary, Sid};
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    context::{Context, Sessions},
    exit::Exit,
    naming::SessionName,
    output::{self, say},
    when,
};

/// A turn that fails shows as idle just before its error reaches the transcript.
const ERROR_FOLLOWS_WITHIN: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// Give up after this long, such as 90s or 10m, with exit code 1
    #[arg(long, value_name = "TIME", value_parser = when::duration)]
    timeout: Option<Duration>,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let mut sessions = Sessions::open(&session.client).await?;
    if row(&sessions, &session.sid).is_none() {
        // Tells a session that is long gone from an id that never was one.
        session.call(ccmsg_protocol::TranscriptReadArgs::last_line(session.sid.clone())).await?;
    }
    let settled = async {
        loop {
            let Some(row) = until_at_rest(&mut sessions, &session.sid).await? else {
                // Its machine may only be out of reach.
                match session.call(ccmsg_protocol::TranscriptReadArgs::last_line(session.sid.clone())).await {
                    Err(error) if is_unreachable(&error) => sessions.changed().await?,
                    _ => return anyhow::Ok(None),
                }
                continue;
            };
            return Ok(Some(row));
        }
    };
    let timed_out = |_| Exit::Negative(format!("{} is still working", session.short()));
    let row = timeout(args.timeout.unwrap_or(Duration::MAX), settled).await.map_err(timed_out)??;
    let row = row.filter(|row| row.state != SessionState::Ended);
    let state = row.as_ref().map_or("gone".to_owned(), |row| row.state.to_string());
    if context.json {
        let mut report = row.map_or(json!({"sid": session.sid}), |row| json!(row));
        report["state"] = json!(state);
        return Ok(output::json(&report)?);
    }
    Ok(say!("{state}")?)
}

/// The session's row once it is not working; `None` if it has no row.
async fn until_at_rest(sessions: &mut Sessions, sid: &Sid) -> anyhow::Result<Option<SessionSummary>> {
    let mut idle_holds_at = Some(Instant::now());
    loop {
        let row = row(sessions, sid);
        match row.as_ref().map(|row| row.state) {
            Some(SessionState::Busy | SessionState::Running) => {
                idle_holds_at = None;
                sessions.changed().await?;
            }
            Some(SessionState::Idle) => {
                let deadline = *idle_holds_at.get_or_insert(Instant::now() + ERROR_FOLLOWS_WITHIN);
                let Ok(changed) = timeout_at(deadline, sessions.changed()).await else { return Ok(row) };
                changed?;
            }
            _ => return Ok(row),
        }
    }
}

fn row(sessions: &Sessions, sid: &Sid) -> Option<SessionSummary> {
    sessions.rows().into_iter().find(|row| row.sid == *sid)
}

fn is_unreachable(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ccmsg_client::Error::Refused(it)) if it.code == ccmsg_protocol::ErrorCode::InstanceUnreachable)
}
