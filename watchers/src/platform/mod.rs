//! Processes. All that differs between operating systems is in this module.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", allow(dead_code, unreachable_pub, reason = "built here only to be tested"))]
mod portable;

use std::{collections::BTreeMap, path::PathBuf};

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
use portable as system;
pub(crate) use system::lower_thread_priority;
pub use system::{environment, executable, is_alive, reads_from, watch_limit};

/// The program that a process runs.
pub struct Executable {
    /// Its file's name.
    pub name: String,
    /// What to run in order to start the same program.
    pub path: PathBuf,
}

/// What a registry entry says of its process. A pid alone proves nothing, since pids are reused.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub pid: u32,
    /// When the session registered, in Unix milliseconds.
    pub started_at: u64,
    pub(crate) start_ticks: Option<u64>,
    pub(crate) pid_domain: Option<String>,
}

impl Claim {
    /// The test for when there are no start ticks: the process began in the minute before the session.
    fn fits_start_time(&self, process_started_at: u64) -> bool {
        // Systems report start times to the second.
        (self.started_at.saturating_sub(60_000)..=self.started_at.saturating_add(1000))
            .contains(&process_started_at)
    }
}

/// Lets this process open as many files as the system allows, as each client takes one.
pub fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // macOS reports no maximum, yet refuses more than this.
    const MACOS_MOST: u64 = 10_240;
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(MACOS_MOST)), maximum });
}

/// This machine's name.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The first of two variables of one name wins, as it does for `getenv`.
fn parse_environment<'a>(entries: impl DoubleEndedIterator<Item = &'a [u8]>) -> BTreeMap<String, String> {
    let pairs = entries.rev().filter_map(|entry| {
        String::from_utf8_lossy(entry)
            .split_once('=')
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
    });
    pairs.collect()
}
