//! Named points in a commit at which a debug build can be made to die or pause, to test recovery and races.

/// The environment variable that names the step. Release builds ignore it.
pub const VARIABLE: &str = "CCMSG_CRASH_AT";
/// Likewise, for a step at which to print its name and wait for standard input to close.
pub const PAUSE_VARIABLE: &str = "CCMSG_PAUSE_AT";

/// The plan is in the journal, and no file has been touched.
pub const JOURNALED: &str = "journaled";
/// The first temporary file is written.
pub const STAGED: &str = "staged";
/// All are written and the journal says so. From here on, recovery completes the commit.
pub const PREPARED: &str = "prepared";
/// The first file is in place.
pub const RENAMED: &str = "renamed";
/// All files are in place, and the database does not know yet.
pub const LANDED: &str = "landed";
/// The commit is complete, and the caller has no answer yet.
pub const RECORDED: &str = "recorded";
/// A rollback has put the first file back. No successful commit gets here.
pub const RESTORED: &str = "restored";

/// The steps of a successful commit, in order.
pub const STEPS: [&str; 6] = [JOURNALED, STAGED, PREPARED, RENAMED, LANDED, RECORDED];

#[cfg(debug_assertions)]
pub(super) fn at(step: &str) {
    use rustix::process::{Signal, getpid, kill_process};

    let is_named_by = |variable| std::env::var_os(variable).is_some_and(|wanted| wanted == step);
    if is_named_by(PAUSE_VARIABLE) {
        eprintln!("{step}");
        let _ = std::io::read_to_string(std::io::stdin());
    }
    if is_named_by(VARIABLE) {
        kill_process(getpid(), Signal::KILL).expect("a process may signal itself");
    }
}

#[cfg(not(debug_assertions))]
pub(super) fn at(_step: &str) {}
