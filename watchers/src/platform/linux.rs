//! Processes through `/proc`.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use ccmsg_protocol::now_ms;
use rustix::time::{ClockId, clock_gettime};

use super::{Claim, Executable, parse_environment};
use crate::disk;

/// The environment that a process started with.
pub fn environment(pid: u32) -> io::Result<BTreeMap<String, String>> {
    let bytes = fs::read(format!("/proc/{pid}/environ"))?;
    Ok(parse_environment(bytes.split(|byte| *byte == 0)))
}

pub fn executable(pid: u32) -> io::Result<Executable> {
    // The link still runs after an upgrade has replaced the file.
    let path = PathBuf::from(format!("/proc/{pid}/exe"));
    Ok(Executable { name: disk::name(&fs::read_link(&path)?).to_owned(), path })
}

/// Whether what is typed into this terminal goes to this process.
pub fn reads_from(pid: u32, terminal: &Path) -> io::Result<bool> {
    let device = disk::if_permitted(terminal.metadata())?.map(|terminal| terminal.rdev());
    Ok(Stat::read(pid)?.is_some_and(|stat| Some(stat.terminal) == device && stat.in_foreground))
}

pub fn is_alive(claim: &Claim) -> io::Result<bool> {
    let Some(stat) = Stat::read(claim.pid)?.filter(|stat| !stat.is_zombie) else { return Ok(false) };
    let same_start = match claim.start_ticks {
        Some(ticks) => ticks == stat.start_ticks,
        None => claim.fits_start_time(stat.started_at()),
    };
    let in_domain = |domain: &String| {
        let namespace = fs::read_link(format!("/proc/{}/ns/pid", claim.pid));
        namespace.is_ok_and(|namespace| domain.ends_with(&*namespace.to_string_lossy()))
    };
    Ok(same_start && claim.pid_domain.as_ref().is_none_or(in_domain))
}

pub(crate) fn lower_thread_priority() {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10);
}

/// How many folders this user may watch, where the system limits that.
pub fn watch_limit() -> Option<u64> {
    fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?.trim().parse().ok()
}

struct Stat {
    is_zombie: bool,
    in_foreground: bool,
    terminal: u64,
    start_ticks: u64,
}

impl Stat {
    fn read(pid: u32) -> io::Result<Option<Self>> {
        let mut bytes = [0; 1024];
        let read = fs::File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut bytes));
        Ok(disk::if_permitted(read)?.and_then(|len| Self::parse(&bytes[..len])))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        // The second field is the program's name, which may hold anything.
        let after_name = str::from_utf8(&bytes[memchr::memrchr(b')', bytes)? + 1..]).ok()?;
        let fields: Vec<&str> = after_name.split_ascii_whitespace().take(20).collect();
        let [state, _parent, group, _session, terminal, foreground_group, .., start_ticks] = fields[..]
        else {
            return None;
        };
        Some(Self {
            is_zombie: matches!(state, "Z" | "X"),
            in_foreground: group == foreground_group && state != "T",
            terminal: terminal.parse::<i32>().ok()? as u32 as u64,
            start_ticks: start_ticks.parse().ok()?,
        })
    }

    fn started_at(&self) -> u64 {
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        let booted_at = now_ms().saturating_sub(uptime.as_millis() as u64);
        booted_at + self.start_ticks * 1000 / rustix::param::clock_ticks_per_second()
    }
}
