//! Ends a session.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use ccmsg_protocol::{ErrorCode, WireError};
use rustix::process::Signal;

use crate::{Target, program};

/// Older versions of Claude Code only leave after a second SIGTERM.
const SIGNAL_AGAIN_AFTER: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(3);
const STOP_JOB_WITHIN: Duration = Duration::from_secs(15);

/// Signals the processes and says whether all were seen to end within the grace period.
pub fn kill(targets: &[Target], force: bool) -> Result<bool, WireError> {
    let jobs_stopped: Vec<Result<(), WireError>> = targets.iter().map(stop_job).collect();

    let signal = if force { Signal::KILL } else { Signal::TERM };
    let began = Instant::now();
    let mut left: Vec<&Target> = targets.iter().collect();
    for deadline in [SIGNAL_AGAIN_AFTER, GRACE] {
        for target in &left {
            target.process.signal(signal)?;
        }
        left.retain(|target| !target.process.ends_within(deadline.saturating_sub(began.elapsed())));
    }

    match jobs_stopped.into_iter().find_map(Result::err) {
        None => Ok(left.is_empty()),
        Some(error) => Err(ErrorCode::InternalError.because(format!(
            "the session got the signal, but it runs in the background and its supervisor may start it \
             again: {}",
            error.msg
        ))),
    }
}

/// A background session has a supervisor, which takes a signal for a crash and starts the session again.
/// `claude stop` tells it not to. The session's own program and environment find the right supervisor.
fn stop_job(target: &Target) -> Result<(), WireError> {
    let Some(job) = &target.entry.job_id else { return Ok(()) };
    let mut command = Command::new(target.program());
    command.args(["stop", job]).current_dir("/").env_clear();
    // The others would tell the command that it is the background session itself.
    let inherited = target.environment()?.into_iter();
    command.envs(inherited.filter(|(name, _)| !is_about_the_process(name)));

    let failure = match program::run(command, "", STOP_JOB_WITHIN) {
        Ok(finished) if finished.succeeded => return Ok(()),
        Ok(finished) => finished.output,
        Err(error) => error.to_string(),
    };
    Err(ErrorCode::InternalError.because(format!("`claude stop {job}` failed: {}", failure.trim())))
}

fn is_about_the_process(name: &str) -> bool {
    name.starts_with("CLAUDE_BG_") || matches!(name, "CLAUDE_CODE_SESSION_KIND" | "CLAUDE_CODE_OWN_RESTART")
}
