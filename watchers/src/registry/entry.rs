//! What one process says of itself.

use std::path::{Path, PathBuf};

use ccmsg_protocol::Sid;

use super::Registry;
use crate::{disk, homes, platform::Claim, record::Json};

/// A registry entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Running {
    pub sid: Sid,
    pub claim: Claim,
    pub home: PathBuf,
    pub cwd: String,
    pub kind: String,
    pub name: Option<String>,
    /// Whether `name` was only made up, from the directory's name or from an id.
    pub name_is_derived: bool,
    /// Claude Code's own word. [`Running::activity`] says what it means.
    pub status: Option<String>,
    pub status_since: Option<u64>,
    pub waiting_for: Option<String>,
    /// When the person last sent a prompt, which is a moment before the transcript has it.
    pub prompted_at: Option<u64>,
    /// `<session>:@<window>.%<pane>`.
    pub tmux: Option<String>,
    pub tmux_pane: Option<String>,
    pub version: Option<String>,
    /// Started with `-p`, and so with no input box.
    pub headless: bool,
    /// A Unix socket that takes messages for the session.
    pub inbox: Option<PathBuf>,
    /// Its name at the supervisor, if it runs in the background.
    pub job_id: Option<String>,
    /// Set once its session has gone to the background. The process is then only a terminal.
    pub parked: Option<Parked>,
    /// Started ahead of need by the supervisor, and no session yet.
    pub(super) is_spare: bool,
}

/// Where a session went when it left its terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct Parked {
    /// The `job_id` of the process that carries on.
    pub job_id: String,
    pub at: Option<u64>,
}

/// What a process is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// A turn or a background agent runs.
    Busy,
    /// A dialog is open.
    Waiting,
    Idle,
}

impl Running {
    /// One process's entry as it is on disk this moment, whether or not the process lives.
    pub fn read(home: &Path, pid: u32) -> Option<Self> {
        Self::parse(home, &disk::read(&Registry::file(home, pid)).ok()?)
    }

    /// `None` if it does not say, as old versions and the SDK do not.
    pub fn activity(&self) -> Option<Activity> {
        match self.status.as_deref()? {
            "busy" => Some(Activity::Busy),
            "waiting" => Some(Activity::Waiting),
            "idle" | "shell" => Some(Activity::Idle),
            _ => None,
        }
    }

    /// Whether it is at its prompt, with nothing but shells at work.
    pub fn is_idle(&self) -> bool {
        self.activity() == Some(Activity::Idle)
    }

    pub fn is_waiting(&self) -> bool {
        self.activity() == Some(Activity::Waiting)
    }

    /// The name, if someone chose it.
    pub fn chosen_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !self.name_is_derived && !name.is_empty())
    }

    /// Where its transcript will probably be.
    pub fn likely_transcript(&self) -> PathBuf {
        homes::likely_path(&self.home, &self.cwd, &self.sid)
    }

    pub(super) fn parse(home: &Path, bytes: &[u8]) -> Option<Self> {
        let entry = Json::parse(bytes)?;
        let text = |name| entry.get(name).string();
        let number = |name| entry.get(name).number();
        let pid = i32::try_from(number("pid")?).ok().filter(|pid| *pid > 1)? as u32;
        let start = entry.get("procStart").id();
        let name = text("name");
        let tmux = text("tmux");
        Some(Self {
            sid: text("sessionId")?.parse().ok()?,
            claim: Claim::new(pid, number("startedAt").unwrap_or(0), start.as_deref(), text("pidDomain")),
            home: home.to_owned(),
            cwd: text("cwd").unwrap_or_default(),
            kind: text("kind").unwrap_or_else(|| "interactive".to_owned()),
            name_is_derived: entry.get("nameSource").is("derived") || name == text("jobId"),
            name,
            status: text("status"),
            status_since: number("statusUpdatedAt").or_else(|| number("updatedAt")),
            waiting_for: text("waitingFor"),
            prompted_at: number("promptedAt"),
            tmux_pane: tmux.as_ref().and_then(|place| Some(place[place.rfind('%')?..].to_owned())),
            tmux,
            version: text("version"),
            headless: text("entrypoint").is_some_and(|entrypoint| entrypoint.starts_with("sdk")),
            inbox: text("messagingSocketPath").map(PathBuf::from),
            job_id: text("jobId").filter(|id| entry.get("kind").is("bg") && !id.starts_with('-')),
            parked: text("parkedJobId").map(|job_id| Parked { job_id, at: number("updatedAt") }),
            is_spare: entry.get("spare").is_true(),
        })
    }
}
