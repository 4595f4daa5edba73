//! Ends a session.

use std::time::{Duration, Instant};

use ccmsg_protocol::WireError;
use rustix::process::Signal;

use crate::Target;

/// Older versions of Claude Code only leave after a second SIGTERM.
const SIGNAL_AGAIN_AFTER: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(3);

/// Signals the processes and says whether all were seen to end within the grace period.
pub fn kill(targets: &[Target], force: bool) -> Result<bool, WireError> {
    let signal = if force { Signal::KILL } else { Signal::TERM };
    let began = Instant::now();
    let mut left: Vec<&Target> = targets.iter().collect();
    for deadline in [SIGNAL_AGAIN_AFTER, GRACE] {
        for target in &left {
            target.process.signal(signal)?;
        }
        left.retain(|target| !target.process.ends_within(deadline.saturating_sub(began.elapsed())));
    }
    Ok(left.is_empty())
}
