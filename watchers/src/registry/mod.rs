//! Claude Code's own list of its processes: `sessions/<pid>.json` in each config home.

mod entry;

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::Sid;
pub use entry::{Activity, Parked, Running};

use crate::{
    disk::{self, Memo},
    homes::Homes,
    platform,
};

/// Reads the registries of several homes.
pub struct Registry {
    homes: Homes,
    entries: Memo<Arc<Running>>,
    /// What the last scan listed, by pid.
    listed: HashMap<u32, Arc<Running>>,
    signalled: Vec<Arc<Running>>,
}

/// How closely a scan looks at the processes that the one before it listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Thorough,
    /// Only whether their pids are still in use, which costs a tenth.
    Quick,
}

/// The entries whose process is alive, each list oldest first. A killed process leaves its file behind.
#[derive(Default)]
pub struct Scan {
    pub running: Vec<Arc<Running>>,
    /// Terminals whose session has gone to the background.
    pub parked: Vec<Arc<Running>>,
    /// The ids of spare processes, which are no sessions.
    pub spares: Vec<Sid>,
    pub doubts: Vec<Doubt>,
}

/// A folder or an entry of which nothing new can be told. What it last said stands while its process lives.
pub struct Doubt {
    place: PathBuf,
    pub cause: String,
}

impl Registry {
    pub fn new(homes: &Homes) -> Self {
        Self { homes: homes.clone(), entries: Memo::default(), listed: HashMap::new(), signalled: Vec::new() }
    }

    /// Where a home keeps its entries.
    pub fn folder(home: &Path) -> PathBuf {
        home.join("sessions")
    }

    fn file(home: &Path, pid: u32) -> PathBuf {
        Self::folder(home).join(format!("{pid}.json"))
    }

    /// Keeps listing an entry until its process is really gone. A session removes its file as soon as it
    /// is told to leave, and may then hang.
    pub fn note_signalled(&mut self, entry: Running) {
        self.signalled.push(Arc::new(entry));
    }

    /// The running sessions, or the first reason why they cannot all be told.
    pub fn running(&mut self) -> io::Result<Vec<Arc<Running>>> {
        let scan = self.scan(Check::Thorough);
        match scan.doubts.into_iter().next() {
            Some(doubt) => Err(io::Error::other(doubt.cause)),
            None => Ok(scan.running),
        }
    }

    pub fn scan(&mut self, check: Check) -> Scan {
        let mut scan = Scan::default();
        let mut candidates = self.read_entries(&mut scan.doubts);
        let unread = self.listed.values().filter(|entry| scan.doubt_about_entry(entry).is_some());
        candidates.extend(unread.chain(&self.signalled).cloned());

        let mut listed = HashMap::new();
        for entry in candidates {
            if !listed.contains_key(&entry.claim.pid) && self.is_alive(&entry, check, &mut scan.doubts) {
                listed.insert(entry.claim.pid, entry);
            }
        }
        self.signalled
            .retain(|entry| listed.get(&entry.claim.pid).is_some_and(|now| now.claim == entry.claim));
        self.listed = listed;

        let mut alive: Vec<&Arc<Running>> = self.listed.values().collect();
        alive.sort_by_key(|entry| (entry.claim.started_at, entry.claim.pid));
        for entry in alive {
            if entry.is_spare {
                scan.spares.push(entry.sid.clone());
            } else if entry.parked.is_some() {
                scan.parked.push(entry.clone());
            } else {
                scan.running.push(entry.clone());
            }
        }
        scan
    }

    fn read_entries(&mut self, doubts: &mut Vec<Doubt>) -> Vec<Arc<Running>> {
        let mut entries = Vec::new();
        let mut files = HashSet::new();
        for home in self.homes.paths() {
            let paths = self.entry_files(home).unwrap_or_else(|error| {
                doubts.push(Doubt { place: Self::folder(home), cause: error.to_string() });
                Vec::new()
            });
            for path in paths {
                match self.entries.get(&path, |bytes| Running::parse(home, bytes).map(Arc::new)) {
                    Ok(entry) => entries.extend(entry.cloned()),
                    Err(error) => doubts.push(Doubt { place: path.clone(), cause: error.to_string() }),
                }
                files.insert(path.into_os_string());
            }
        }
        self.entries.retain(|path| files.contains(path.as_os_str()));
        entries
    }

    fn entry_files(&self, home: &Path) -> io::Result<Vec<PathBuf>> {
        let folder = Self::folder(home);
        let mut paths = disk::list(&folder)?;
        // A process removes only its own file. If the folder went from under it, it was moved or unmounted.
        if paths.is_empty() && self.listed.values().any(|entry| entry.home == home) && !folder.exists() {
            return Err(io::Error::other(format!("{} has gone missing", folder.display())));
        }
        paths.retain(|path| path.as_os_str().as_encoded_bytes().ends_with(b".json"));
        Ok(paths)
    }

    /// Where that cannot be told, it stays as it was.
    fn is_alive(&self, entry: &Running, check: Check, doubts: &mut Vec<Doubt>) -> bool {
        let pid = entry.claim.pid;
        let was_listed = self.listed.get(&pid).is_some_and(|listed| listed.claim == entry.claim);
        let was_signalled = self.signalled.iter().any(|signalled| signalled.claim.pid == pid);
        if check == Check::Quick && was_listed && !was_signalled && platform::probe(pid).is_ok() {
            return true;
        }
        platform::is_alive(&entry.claim).unwrap_or_else(|error| {
            let cause = format!("cannot tell whether process {pid} runs: {error}");
            doubts.push(Doubt { place: Self::file(&entry.home, pid), cause });
            was_listed
        })
    }
}

impl Scan {
    /// Why nothing new can be told of this entry.
    pub fn doubt_about_entry(&self, entry: &Running) -> Option<&str> {
        self.doubt_about(&entry.home, Some(entry.claim.pid))
    }

    /// Why nothing new can be told of a process in this home.
    pub fn doubt_about(&self, home: &Path, pid: Option<u32>) -> Option<&str> {
        if self.doubts.is_empty() {
            return None;
        }
        let place = pid.map_or(Registry::folder(home), |pid| Registry::file(home, pid));
        let doubt = self.doubts.iter().find(|doubt| place.starts_with(&doubt.place))?;
        Some(&doubt.cause)
    }
}
