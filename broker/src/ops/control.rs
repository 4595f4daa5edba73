//! Ops that act on a session's process. Each leaves an audit line, whatever the outcome.

use ccmsg_control::{Target, kill::kill, rename};
use ccmsg_protocol::{
    ErrorCode, Op, SessionEnvReadArgs, SessionEnvReadResult, SessionKillArgs, SessionKillResult,
    SessionRenameArgs, SessionRenameResult, Sid, WireError,
};

use super::Call;

pub(super) fn session_kill(call: &Call<'_>, args: SessionKillArgs) -> Result<SessionKillResult, WireError> {
    let force = args.force == Some(true);
    call.audited(SessionKillArgs::NAME, &args.sid, || {
        let targets = processes(call, &args.sid)?;
        targets.iter().for_each(|target| call.broker.roster.note_signalled(&target.entry));
        let terminated = kill(&targets, force)?;
        // A killed process leaves its entry behind, so no file event would tell the roster.
        let _ = call.broker.rescan();
        let pids: Vec<u32> = targets.iter().map(Target::pid).collect();
        let (signal, outcome) = (
            if force { "SIGKILL" } else { "SIGTERM" },
            if terminated { "terminated" } else { "still running" },
        );
        Ok((SessionKillResult { terminated }, format!("{signal} to {pids:?}: {outcome}")))
    })
}

pub(super) fn session_rename(
    call: &Call<'_>,
    args: SessionRenameArgs,
) -> Result<SessionRenameResult, WireError> {
    call.audited(SessionRenameArgs::NAME, &args.sid, || {
        let title = rename::checked_title(&args.title)?.to_owned();
        let target = processes(call, &args.sid)?.pop().ok_or_else(|| not_running(&args.sid))?;
        let terminal_id = rename::rename(&target, &title)?;
        let summary = format!("typed {title:?} into {terminal_id}");
        Ok((SessionRenameResult { terminal_id, instance: call.broker.instance.clone(), title }, summary))
    })
}

pub(super) fn session_env_read(
    call: &Call<'_>,
    args: SessionEnvReadArgs,
) -> Result<SessionEnvReadResult, WireError> {
    call.audited(SessionEnvReadArgs::NAME, &args.sid, || {
        let target = processes(call, &args.sid)?.pop().ok_or_else(|| not_running(&args.sid))?;
        let env = target.environment()?;
        let summary = format!("read {} variables of {}", env.len(), target.pid());
        Ok((
            SessionEnvReadResult {
                pid: target.pid().into(),
                instance: call.broker.instance.clone(),
                secret: ccmsg_control::secrets::secret_names(&env),
                env,
            },
            summary,
        ))
    })
}

impl Call<'_> {
    /// `act` gives its result, and a summary of it that holds no secret.
    pub(super) fn audited<T>(
        &self,
        op: &str,
        sid: &Sid,
        act: impl FnOnce() -> Result<(T, String), WireError>,
    ) -> Result<T, WireError> {
        let outcome = act();
        self.broker.audit.record(self.caller, op, sid, outcome.as_ref().map(|(_, summary)| summary.clone()));
        outcome.map(|(result, _)| result)
    }
}

/// The session's processes this moment, oldest first; an error if there are none.
fn processes(call: &Call<'_>, sid: &Sid) -> Result<Vec<Target>, WireError> {
    let mut found = Vec::new();
    for entry in call.broker.rescan()?.processes.iter().filter(|entry| entry.sid == *sid) {
        found.extend(Target::open(entry)?);
    }
    if found.is_empty() { Err(not_running(sid)) } else { Ok(found) }
}

fn not_running(sid: &Sid) -> WireError {
    ErrorCode::SessionNotFound.because(format!("the session of `sid` {} is not running", **sid))
}
