//! Processes where there is no `/proc`, macOS above all. With no pidfd, the start time is checked
//! again just before each use of the pid.

use std::{
    collections::BTreeMap,
    io,
    os::unix::ffi::OsStrExt,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Claim, ignoring_gone, parse_environment};

const POLL: Duration = Duration::from_millis(20);

/// A process that was verified against its claim.
pub struct Process(Claim);

impl Process {
    /// `None` if the claimed process is no more.
    pub fn open(claim: &Claim) -> io::Result<Option<Self>> {
        Ok(is_alive(claim)?.then(|| Self(claim.clone())))
    }

    /// The environment that it started with; `None` if it has ended.
    pub fn environment(&self) -> io::Result<Option<BTreeMap<String, String>>> {
        Ok(inspect(&self.0, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), |process| {
            parse_environment(process.environ().iter().map(|entry| entry.as_bytes()))
        }))
    }

    /// Whether what is typed into this terminal goes to this process.
    pub(crate) fn reads_from(&self, terminal: &Path) -> io::Result<bool> {
        let output =
            Command::new("ps").args(["-o", "tty=", "-o", "stat=", "-p", &self.0.pid.to_string()]).output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        let [tty, state] = report.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(false) };
        Ok(terminal.ends_with(tty) && state.contains('+') && !state.starts_with('T'))
    }

    pub(super) fn signal(&self, signal: Signal) -> io::Result<()> {
        match rustix::process::Pid::from_raw(self.0.pid as i32) {
            Some(pid) if is_alive(&self.0)? => ignoring_gone(rustix::process::kill_process(pid, signal)),
            _ => Ok(()),
        }
    }

    pub(super) fn ends_within(&self, wait: Duration) -> bool {
        let deadline = Instant::now() + wait;
        while is_alive(&self.0).unwrap_or(true) {
            if Instant::now() >= deadline {
                return false;
            }
            thread::sleep(POLL);
        }
        true
    }
}

pub(crate) fn is_alive(claim: &Claim) -> io::Result<bool> {
    Ok(inspect(claim, ProcessRefreshKind::nothing(), |_| ()).is_some())
}

/// Priorities belong to whole processes here, so scans keep the broker's.
pub(crate) fn lower_thread_priority() {}

/// How many folders this user may watch, where the system limits that.
pub fn watch_limit() -> Option<u64> {
    None
}

fn inspect<T>(
    claim: &Claim,
    detail: ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> T,
) -> Option<T> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(claim.pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, detail);
    let process = system.process(pid)?;
    (process.status() != ProcessStatus::Zombie && claim.fits_start_time(process.start_time() * 1000))
        .then(|| read(process))
}

#[cfg(test)]
mod tests {
    use std::{io::Read, process::Stdio};

    use super::*;

    #[test]
    fn verifies_reads_and_ends_a_child() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo; read line"]).env_clear().env("SHOP", "a=b");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let started_at = ccmsg_protocol::now_ms();
        let claim = Claim { pid: child.id(), started_at, start_ticks: None, pid_domain: None };

        assert!(!is_alive(&Claim { started_at: started_at - 3_600_000, ..claim.clone() }).unwrap());
        let process = Process::open(&claim).unwrap().unwrap();
        assert_eq!(process.environment().unwrap().unwrap()["SHOP"], "a=b");
        assert!(!process.ends_within(Duration::ZERO));
        process.signal(Signal::TERM).unwrap();
        assert!(process.ends_within(Duration::from_secs(30)));
        assert!(!child.wait().unwrap().success());
    }
}
