//! Claude Code's own list of its processes: `sessions/<pid>.json` in each config home.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use ccmsg_protocol::Sid;

use crate::{
    disk::{self, Memo},
    homes::{self, Homes},
    platform::{self, Claim},
    record::Json,
};

/// A registry entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Running {
    pub sid: Sid,
    pub claim: Claim,
    pub home: PathBuf,
    pub cwd: String,
    pub kind: String,
    pub name: Option<String>,
    /// Whether `name` was only made up from the directory's.
    pub name_is_derived: bool,
    pub status: Option<String>,
    pub status_since: Option<u64>,
    pub waiting_for: Option<String>,
    pub tmux_pane: Option<String>,
    pub version: Option<String>,
    /// Started with `-p`, and so with no input box.
    pub headless: bool,
    /// A Unix socket that takes messages for the session.
    pub inbox: Option<PathBuf>,
    /// Its name at the supervisor, if it runs in the background.
    pub job_id: Option<String>,
}

/// Reads the registries of several homes.
pub struct Registry {
    homes: Homes,
    entries: Memo<Running>,
    signalled: Vec<Running>,
}

impl Registry {
    pub fn new(homes: &Homes) -> Self {
        Self { homes: homes.clone(), entries: Memo::default(), signalled: Vec::new() }
    }

    /// Where a home keeps its entries.
    pub fn folder(home: &Path) -> PathBuf {
        home.join("sessions")
    }

    /// Keeps listing an entry until its process is really gone. A session removes its file as soon as it
    /// is told to leave, and may then hang.
    pub fn note_signalled(&mut self, entry: Running) {
        self.signalled.push(entry);
    }

    /// The entries whose process is alive, oldest first. A killed process leaves its file behind.
    pub fn running(&mut self) -> io::Result<Vec<Running>> {
        let (mut running, mut files) = (Vec::new(), HashSet::new());
        for home in self.homes.paths() {
            for path in disk::list(&Self::folder(home))? {
                if disk::name(&path).ends_with(".json")
                    && let Some(entry) = self.entries.get(&path, |bytes| Running::parse(home, bytes))?
                    && platform::is_alive(&entry.claim)?
                {
                    running.push(entry.clone());
                }
                files.insert(path);
            }
        }
        self.entries.retain(|path| files.contains(path));
        self.signalled.retain(|entry| platform::is_alive(&entry.claim).unwrap_or(true));
        for entry in &self.signalled {
            if running.iter().all(|listed| listed.claim.pid != entry.claim.pid) {
                running.push(entry.clone());
            }
        }
        running.sort_by_key(|entry| (entry.claim.started_at, entry.claim.pid));
        Ok(running)
    }
}

impl Running {
    /// One process's entry as it is on disk this moment, whether or not the process lives.
    pub fn read(home: &Path, pid: u32) -> Option<Self> {
        Self::parse(home, &disk::read(&Registry::folder(home).join(format!("{pid}.json"))).ok()?)
    }

    /// Whether it is at its prompt, with nothing but shells at work.
    pub fn is_idle(&self) -> bool {
        matches!(self.status.as_deref(), Some("idle" | "shell"))
    }

    pub fn is_waiting(&self) -> bool {
        self.status.as_deref() == Some("waiting")
    }

    /// Where its transcript will probably be.
    pub fn likely_transcript(&self) -> PathBuf {
        homes::likely_path(&self.home, &self.cwd, &self.sid)
    }

    fn parse(home: &Path, bytes: &[u8]) -> Option<Self> {
        let entry = Json::parse(bytes)?;
        let (text, number) = (|name| entry.get(name).string(), |name| entry.get(name).number());
        Some(Self {
            sid: text("sessionId")?.parse().ok()?,
            claim: Claim::new(
                i32::try_from(number("pid")?).ok().filter(|pid| *pid > 1)? as u32,
                number("startedAt").unwrap_or(0),
                entry.get("procStart").id().as_deref(),
                text("pidDomain"),
            ),
            home: home.to_owned(),
            cwd: text("cwd").unwrap_or_default(),
            kind: text("kind").unwrap_or_else(|| "interactive".to_owned()),
            name: text("name"),
            name_is_derived: entry.get("nameSource").is("derived"),
            status: text("status"),
            status_since: number("statusUpdatedAt").or_else(|| number("updatedAt")),
            waiting_for: text("waitingFor"),
            tmux_pane: text("tmux").and_then(|place| Some(place[place.rfind('%')?..].to_owned())),
            version: text("version"),
            headless: text("entrypoint").is_some_and(|entrypoint| entrypoint.starts_with("sdk")),
            inbox: text("messagingSocketPath").map(PathBuf::from),
            job_id: text("jobId").filter(|id| entry.get("kind").is("bg") && !id.starts_with('-')),
        })
    }
}
