//! Compressed copies of transcripts, which outlive Claude Code's clean-up.
//!
//! A *copy* follows its file for as long as that exists. When the clean-up takes the file, the copy
//! becomes the *sole* one, and the catalogue lists it in the transcript's place. When a person deletes
//! the file, the copy goes too. Only a request removes a sole copy.

mod copy;
mod fate;
mod follow;
mod remove;
mod restore;
mod round;
mod settings;
mod shelf;
mod shelves;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
    thread,
};

use ccmsg_protocol::{ArchiveChooseArgs, ArchiveState, ArchivedHome, ErrorCode, InstanceId, WireError};
use parking_lot::Mutex;
pub use restore::Restored;
use round::Depth;
use shelf::{Policy, Shelf};
pub(crate) use shelves::Shelves;

use crate::{
    catalogue::{Catalogue, Listed, Listing, walk},
    disk, platform,
    work::Cancel,
};

const PROBLEMS_TOLD: usize = 100;

pub struct Archive {
    catalogue: Catalogue,
    instance: InstanceId,
    /// Held while one session's copies are written, removed or restored.
    working: Mutex<()>,
    /// The last failure of each transcript, copy or shelf that has one.
    problems: Mutex<BTreeMap<PathBuf, String>>,
}

impl Archive {
    /// It copies nothing until it is synced or [kept up](crate::upkeep).
    pub fn new(catalogue: &Catalogue, instance: &InstanceId) -> Self {
        Self {
            catalogue: catalogue.clone(),
            instance: instance.clone(),
            working: Mutex::new(()),
            problems: Mutex::default(),
        }
    }

    /// Returns when every copy is up to date, or has a problem. `verify` compares every byte.
    pub fn sync(&self, verify: bool, cancel: &Cancel) -> io::Result<ArchiveState> {
        let depth = if verify { Depth::Bytes } else { Depth::Stamps };
        let round = || {
            platform::lower_thread_priority();
            self.round(depth, cancel, |_| true)
        };
        thread::scope(|scope| scope.spawn(round).join())
            .map_err(|_| io::Error::other("archiving failed"))??;
        self.state()
    }

    /// Turns it on or off. The thread acts on that in its next round, but copies are let go at once.
    pub fn choose(&self, args: &ArchiveChooseArgs, cancel: &Cancel) -> Result<ArchiveState, WireError> {
        let shelves = self.catalogue.shelves();
        let wanted = args.config_dir.as_deref().map(|home| disk::resolve(Path::new(home)));
        let is_wanted =
            |shelf: &&Shelf| wanted.as_ref().is_none_or(|wanted| *wanted == disk::resolve(&shelf.home));
        let chosen: Vec<&Shelf> = shelves.served().filter(is_wanted).collect();
        if let (None, Some(home)) = (chosen.first(), &args.config_dir) {
            return Err(
                ErrorCode::NotFound.because(format!("{home} is not a config home that this broker serves"))
            );
        }
        for shelf in &chosen {
            let _working = self.working.lock();
            shelf.choose(args.keep, &shelves.workshop)?;
        }
        if !args.keep {
            self.round(Depth::Changed, cancel, |listed| {
                chosen.iter().any(|shelf| shelf.home == listed.home)
            })?;
        }
        Ok(self.state()?)
    }

    pub fn state(&self) -> io::Result<ArchiveState> {
        let shelves = self.catalogue.shelves();
        let listing = self.catalogue.list();
        let mut problems: BTreeSet<String> = self.problems.lock().values().cloned().collect();
        let mut state = ArchiveState {
            instance: self.instance.clone(),
            folder: shelves.folder.to_string_lossy().into_owned(),
            sessions: 0,
            archived_sessions: 0,
            bytes: 0,
            pending: 0,
            homes: Vec::new(),
            problems: Vec::new(),
        };
        for shelf in &shelves.all {
            let copies = shelf.copies()?;
            for copy in &copies {
                state.archived_sessions += u64::from(copy.is_sole());
                state.bytes += copy.session_bytes()?;
            }
            let (policy, mut reason) = shelf.policy();
            if policy == Policy::Keep {
                state.pending += self.pending(shelf, &listing);
            }
            for place in listing.unreadable.iter().filter(|place| place.path.starts_with(&shelf.home)) {
                if place.path == shelf.home.join("projects") {
                    reason = format!("{place}, so its copies stay as they are");
                } else if policy == Policy::Keep {
                    problems.insert(place.cause.clone());
                }
            }
            problems.extend(shelf.problem());
            state.sessions += copies.len() as u64;
            state.homes.push(ArchivedHome {
                config_dir: shelf.home.to_string_lossy().into_owned(),
                keeping: policy == Policy::Keep,
                reason,
                sessions: copies.len() as u64,
            });
        }
        state.problems = problems.into_iter().take(PROBLEMS_TOLD).collect();
        Ok(state)
    }

    fn pending(&self, shelf: &Shelf, listing: &Listing) -> u64 {
        let live = listing.transcripts.iter().filter(|listed| !listed.archived && listed.home == shelf.home);
        let behind = live.filter(|listed| !shelf.copy_of(&listed.path).is_current(&listed.stamp));
        behind.filter(|listed| !self.is_excluded(listed)).count() as u64
    }

    fn note(&self, subject: &Path, outcome: io::Result<()>) {
        let mut problems = self.problems.lock();
        let Err(error) = outcome else {
            problems.remove(subject);
            return;
        };
        let problem = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "nothing more is copied, since the state folder's disk is nearly full".to_owned()
            }
            _ if error.to_string().contains('/') => error.to_string(),
            _ => format!("cannot archive {}: {error}", subject.display()),
        };
        problems.insert(subject.to_owned(), problem);
    }

    /// Drops the problems and exclusions of transcripts that are no longer there.
    fn forget_the_gone(&self, transcripts: &[Listed]) {
        let paths: HashSet<&Path> = transcripts.iter().map(|listed| listed.path.as_path()).collect();
        self.problems
            .lock()
            .retain(|subject, _| walk::sid_of(subject).is_none() || paths.contains(&**subject));
        self.prune_exclusions();
    }
}
