//! The Claude Code session that started this process, if one did.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    path::PathBuf,
    sync::Mutex,
};

use ccmsg_control::inbox;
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
        }
    }

    /// Read afresh, because `/clear` gives the same process a new one.
    pub(super) fn sid(&self) -> Sid {
        self.entry().map_or_else(|| self.unregistered_sid.clone(), |entry| entry.sid)
    }

    /// Whether it is still there to be woken after its turn ends.
    pub(super) fn can_be_woken(&self) -> bool {
        self.entry().is_some_and(|entry| entry.inbox.is_some() && !entry.headless)
    }

    /// Gives it a message, which starts a turn if it is idle. Does nothing if it has no inbox.
    pub(super) async fn wake(&self, text: &str) -> anyhow::Result<()> {
        let Some(entry) = self.entry().filter(|entry| entry.inbox.is_some()) else { return Ok(()) };
        Ok(inbox::send(&entry, text).await?)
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
