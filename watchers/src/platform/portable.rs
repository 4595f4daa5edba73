//! Processes where there is no `/proc`, macOS above all.

use std::{collections::BTreeMap, io, os::unix::ffi::OsStrExt, path::Path, process::Command};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Claim, Executable, parse_environment};

/// The environment that a process started with.
pub fn environment(pid: u32) -> io::Result<BTreeMap<String, String>> {
    inspect(pid, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), |process| {
        parse_environment(process.environ().iter().map(|entry| entry.as_bytes()))
    })
    .ok_or_else(|| io::ErrorKind::NotFound.into())
}

pub fn executable(pid: u32) -> io::Result<Executable> {
    let detail = ProcessRefreshKind::nothing().with_exe(UpdateKind::Always);
    let path = inspect(pid, detail, |process| process.exe().map(Path::to_owned));
    let path = path.flatten().ok_or(io::ErrorKind::NotFound)?;
    Ok(Executable { name: crate::disk::name(&path).to_owned(), path })
}

/// Whether what is typed into this terminal goes to this process.
pub fn reads_from(pid: u32, terminal: &Path) -> io::Result<bool> {
    let output = Command::new("ps").args(["-o", "tty=", "-o", "stat=", "-p", &pid.to_string()]).output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    let [tty, state] = report.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(false) };
    Ok(terminal.ends_with(tty) && state.contains('+') && !state.starts_with('T'))
}

pub fn is_alive(claim: &Claim) -> io::Result<bool> {
    let fits = |process: &sysinfo::Process| {
        process.status() != ProcessStatus::Zombie && claim.fits_start_time(process.start_time() * 1000)
    };
    Ok(inspect(claim.pid, ProcessRefreshKind::nothing(), fits) == Some(true))
}

/// Priorities belong to whole processes here, so scans keep the broker's.
pub(crate) fn lower_thread_priority() {}

/// How many folders this user may watch, where the system limits that.
pub fn watch_limit() -> Option<u64> {
    None
}

fn inspect<T>(pid: u32, detail: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let mut system = System::new().ok()?;
    let pid = Pid::from_u32(pid);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, detail);
    system.process(pid).map(read)
}
