//! The Claude Code session that started this process, if one did.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    path::PathBuf,
    sync::Mutex,
};

use ccmsg_control::{inbox, inbox_setting};
use ccmsg_protocol::Sid;
use ccmsg_watchers::registry::Running;

use crate::config::{ConfigFile, default_config_home};

pub(super) struct Parent {
    pid: u32,
    /// The config homes in which it may be registered.
    homes: Vec<PathBuf>,
    /// For a parent that is in none of them.
    unregistered_sid: Sid,
    /// Stands in while the entry is being rewritten, when it cannot be read.
    last_entry: Mutex<Option<Running>>,
    /// Why waking it has failed, if it ever has.
    failure: Mutex<Option<String>>,
}

pub(super) enum Waking {
    Works,
    /// It is another client, or it ends with its turn.
    NotOffered,
    Fails(String),
}

impl Parent {
    pub(super) fn new(file: &ConfigFile) -> Self {
        let named = env::var_os("CLAUDE_CONFIG_DIR").filter(|it| !it.is_empty()).map(PathBuf::from);
        let own_home = named.or_else(|| default_config_home().ok());
        let inherited = env::var("CLAUDE_CODE_SESSION_ID").ok().and_then(|sid| sid.parse().ok());
        Self {
            pid: std::os::unix::process::parent_id(),
            homes: own_home.into_iter().chain(file.config_home.clone()).collect(),
            unregistered_sid: inherited.unwrap_or_else(random_sid),
            last_entry: Mutex::default(),
            failure: Mutex::default(),
        }
    }

    /// Read afresh, because `/clear` gives the same process a new one.
    pub(super) fn sid(&self) -> Sid {
        self.entry().map_or_else(|| self.unregistered_sid.clone(), |entry| entry.sid)
    }

    /// Whether it can be woken after its turn ends.
    pub(super) fn waking(&self) -> Waking {
        let Some(entry) = self.entry().filter(|entry| entry.inbox.is_some() && !entry.headless) else {
            return Waking::NotOffered;
        };
        let failure = || self.failure.lock().ok()?.clone();
        inbox_setting::obstacle(&entry).or_else(failure).map_or(Waking::Works, Waking::Fails)
    }

    /// Gives it a message, which starts a turn if it is idle. Returns its entry from just before,
    /// or `None` if it has no inbox.
    pub(super) async fn wake(&self, text: &str) -> Result<Option<Running>, String> {
        let Some(entry) = self.entry().filter(|entry| entry.inbox.is_some()) else { return Ok(None) };
        // A message that would be held opens a dialog, which stops a session that polls.
        if inbox_setting::obstacle(&entry).is_none() {
            let sent = inbox::send(&entry, text).await;
            sent.map_err(|error| self.failed(format!("its inbox takes no message ({error})")))?;
        }
        Ok(Some(entry))
    }

    /// Fails if it has come to rest without calling, some time after it was woken.
    pub(super) fn check_stirred(&self, before: &Running) -> Result<(), String> {
        let Some(now) = self.entry() else { return Ok(()) };
        if now.is_waiting() {
            return Err("it waits at a dialog in its terminal".to_owned());
        }
        if !now.is_idle() {
            return Ok(());
        }
        Err(match inbox_setting::obstacle(&now) {
            Some(obstacle) => obstacle,
            None if now.status_since == before.status_since => self.failed("it ignores its inbox".to_owned()),
            None => "it took a turn, and did not read the request".to_owned(),
        })
    }

    fn failed(&self, cause: String) -> String {
        if let Ok(mut failure) = self.failure.lock() {
            *failure = Some(cause.clone());
        }
        cause
    }

    fn entry(&self) -> Option<Running> {
        let mut last = self.last_entry.lock().ok()?;
        *last = self.homes.iter().find_map(|home| Running::read(home, self.pid)).or(last.take());
        last.clone()
    }
}

fn random_sid() -> Sid {
    let bits = RandomState::new().hash_one(());
    let sid = format!("{:08x}-0000-4000-8000-{:012x}", bits >> 32, bits as u32);
    sid.parse().expect("it has the shape of a UUID")
}
