//! A running session that is about to be acted on.

use std::{collections::BTreeMap, io, path::PathBuf, thread, time::Duration};

use ccmsg_protocol::{ErrorCode, WireError};
use ccmsg_watchers::{platform, registry::Running};

use crate::process::Process;

/// A registry entry is rewritten in place, so a read that fails is repeated.
pub(crate) const READS: u32 = 20;
pub(crate) const BETWEEN_READS: Duration = Duration::from_millis(10);

/// A registry entry, with a hold on the process that it names.
pub struct Target {
    /// As it was when the target was opened.
    pub entry: Running,
    pub(crate) process: Process,
}

impl Target {
    /// `None` if the entry's process is no more.
    pub fn open(entry: &Running) -> io::Result<Option<Self>> {
        let process = Process::open(&entry.claim)?;
        Ok(process.map(|process| Self { entry: entry.clone(), process }))
    }

    pub fn pid(&self) -> u32 {
        self.entry.claim.pid
    }

    /// The entry as it is on disk this moment. Fails if the process has ended or moved on to another session.
    pub fn entry_now(&self) -> Result<Running, WireError> {
        for _ in 0..READS {
            match Running::read(&self.entry.home, self.pid()) {
                Some(now) if now.sid == self.entry.sid => return Ok(now),
                Some(_) => break,
                None => thread::sleep(BETWEEN_READS),
            }
        }
        Err(just_ended())
    }

    /// The environment that the process started with.
    pub fn environment(&self) -> Result<BTreeMap<String, String>, WireError> {
        let environment = platform::environment(self.pid());
        // Checked afterwards, so that what was read is known to be this process's.
        if !platform::is_alive(&self.entry.claim)? {
            return Err(just_ended());
        }
        Ok(environment?)
    }

    /// What to run in order to get the Claude Code that this session is.
    pub(crate) fn program(&self) -> PathBuf {
        match platform::executable(self.pid()) {
            Ok(executable) if !executable.name.starts_with("node") => executable.path,
            _ => PathBuf::from("claude"),
        }
    }
}

fn just_ended() -> WireError {
    ErrorCode::SessionNotFound.because("the session has just ended")
}
