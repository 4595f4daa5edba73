//! Ops that act on a session's process. Each leaves an audit line, whatever the outcome.

use ccmsg_protocol::{
    ErrorCode, Op, SessionEnvReadArgs, SessionEnvReadResult, SessionKillArgs, SessionKillResult,
    SessionRenameArgs, SessionRenameResult, Sid, WireError,
};
use ccmsg_watchers::{
    platform::{self, Process},
    registry::Running,
    terminal,
};

use super::Call;

pub(super) fn session_kill(call: &Call<'_>, args: SessionKillArgs) -> Result<SessionKillResult, WireError> {
    let force = args.force == Some(true);
    call.audited(SessionKillArgs::NAME, &args.sid, || {
        let (entries, processes): (Vec<Running>, Vec<Process>) =
            processes(call, &args.sid)?.into_iter().unzip();
        entries.iter().for_each(|entry| call.broker.roster.note_signalled(entry));
        let terminated = platform::terminate(&processes, force)?;
        // A killed process leaves its entry behind, so no file event would tell the roster.
        let _ = call.broker.rescan();
        let pids: Vec<u32> = entries.iter().map(|entry| entry.claim.pid).collect();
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
        let title = terminal::checked_title(&args.title)?.to_owned();
        let (entry, process) = processes(call, &args.sid)?.pop().ok_or_else(|| not_running(&args.sid))?;
        let terminal_id = terminal::rename(&entry, &process, &title)?;
        let summary = format!("typed {title:?} into {terminal_id}");
        Ok((SessionRenameResult { terminal_id, instance: call.broker.instance.clone(), title }, summary))
    })
}

pub(super) fn session_env_read(
    call: &Call<'_>,
    args: SessionEnvReadArgs,
) -> Result<SessionEnvReadResult, WireError> {
    call.audited(SessionEnvReadArgs::NAME, &args.sid, || {
        let (entry, process) = processes(call, &args.sid)?.pop().ok_or_else(|| not_running(&args.sid))?;
        let env = process.environment()?.ok_or_else(|| not_running(&args.sid))?;
        let summary = format!("read {} variables of {}", env.len(), entry.claim.pid);
        Ok((
            SessionEnvReadResult { pid: entry.claim.pid.into(), instance: call.broker.instance.clone(), env },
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
fn processes(call: &Call<'_>, sid: &Sid) -> Result<Vec<(Running, Process)>, WireError> {
    let mut found = Vec::new();
    for entry in call.broker.rescan()?.processes.iter().filter(|entry| entry.sid == *sid) {
        found.extend(Process::open(&entry.claim)?.map(|process| (entry.clone(), process)));
    }
    if found.is_empty() { Err(not_running(sid)) } else { Ok(found) }
}

fn not_running(sid: &Sid) -> WireError {
    ErrorCode::SessionNotFound.because(format!("the session of `sid` {} is not running", **sid))
}
