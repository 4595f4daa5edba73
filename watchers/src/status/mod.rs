//! A session's fold, kept current, and the files beside its transcript that complete its status.

mod beside;
mod tree;
mod workflow;

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use beside::Beside;
use ccmsg_protocol::{ExternalFile, Sid};
use parking_lot::{Mutex, MutexGuard};

use crate::{
    catalogue::{Catalogue, Locator},
    digest::{Cache, Reading},
    disk,
    fold::{Fold, Outline},
    registry::Running,
    repo,
    shared::Shared,
    work::Cancel,
};

/// Folding less than this again is about as quick as loading a checkpoint.
const CHECKPOINT_BYTES: u64 = 4 << 20;
/// This much is folded in about half a millisecond.
const QUICK_BYTES: u64 = 1 << 20;

/// Every session that is being followed. Each is folded once, however many ask.
pub struct Statuses {
    catalogue: Catalogue,
    cache: Cache,
    open: Shared<Sid, Status>,
}

/// One session's fold, kept current incrementally.
pub struct Status(Mutex<Followed>);

/// A [`Status`] that has just caught up with its transcript.
pub struct Current<'a>(MutexGuard<'a, Followed>);

/// What a list needs of a transcript.
#[derive(Debug, Default, PartialEq)]
pub struct Overview {
    /// `None` while there is no transcript.
    pub path: Option<PathBuf>,
    pub modified_at: Option<u64>,
    /// There was one, and it has been deleted.
    pub was_deleted: bool,
    pub outline: Outline,
}

struct Followed {
    sid: Sid,
    locator: Locator,
    cache: Cache,
    /// Stands in until the transcript names a directory.
    registry_cwd: Option<String>,
    reading: Option<Reading<Fold>>,
    overview: Arc<Overview>,
    /// The real paths of the fold's files.
    resolved: HashMap<String, PathBuf>,
}

impl Statuses {
    pub fn new(catalogue: &Catalogue, cache: &Cache) -> Self {
        Self { catalogue: catalogue.clone(), cache: cache.clone(), open: Shared::default() }
    }

    /// Reads nothing yet. `running` is the session's registry entry, if it has one.
    pub fn get(&self, sid: &Sid, running: Option<&Running>) -> Arc<Status> {
        self.open.get_or(sid.clone(), || {
            Arc::new(Status(Mutex::new(Followed {
                sid: sid.clone(),
                locator: Locator::new(&self.catalogue, sid, running.map(Running::likely_transcript)),
                cache: self.cache.clone(),
                registry_cwd: running.map(|running| running.cwd.clone()),
                reading: None,
                overview: Arc::default(),
                resolved: HashMap::new(),
            })))
        })
    }
}

impl Status {
    /// Folds whatever is new. `urgent` searches afresh for a transcript that has been missing.
    pub fn current(&self, urgent: bool, cancel: &Cancel) -> io::Result<Current<'_>> {
        let mut followed = self.0.lock();
        followed.catch_up(urgent, u64::MAX, cancel)?;
        Ok(Current(followed))
    }

    /// As [`Status::current`], but `None` if that would take long or mean waiting for another reader.
    pub fn current_if_quick(&self) -> io::Result<Option<Current<'_>>> {
        let Some(mut followed) = self.0.try_lock() else { return Ok(None) };
        let caught_up = followed.catch_up(false, QUICK_BYTES, &Cancel::default())?;
        Ok(caught_up.then_some(Current(followed)))
    }
}

impl Followed {
    /// False, with nothing read, if more than `most` bytes are new.
    fn catch_up(&mut self, urgent: bool, most: u64, cancel: &Cancel) -> io::Result<bool> {
        if self.is_current()? {
            return Ok(true);
        }
        let Some(source) = self.locator.open(urgent)? else {
            if self.reading.take().is_some() {
                self.overview = Arc::new(Overview { was_deleted: true, ..Overview::default() });
            }
            return Ok(true);
        };
        if source.len().abs_diff(self.reading.as_ref().map_or(0, Reading::end)) > most {
            return Ok(false);
        }
        let reading = self.reading.get_or_insert_with(|| self.cache.load(source.id()));
        reading.catch_up(&source, cancel)?;
        self.cache.save(source.id(), reading, CHECKPOINT_BYTES.max(reading.end() / 100));
        self.overview = Arc::new(Overview {
            path: Some(source.path().to_owned()),
            modified_at: Some(source.modified_at()),
            was_deleted: false,
            outline: reading.digest.outline(),
        });
        Ok(true)
    }

    fn is_current(&self) -> io::Result<bool> {
        let (Some(path), Some(reading)) = (&self.overview.path, &self.reading) else { return Ok(false) };
        Ok(disk::stamp(path)?.is_some_and(|stamp| reading.is_current(&stamp)))
    }
}

impl Current<'_> {
    /// `None` until the transcript exists.
    pub fn fold(&self) -> Option<&Fold> {
        self.0.reading.as_ref().map(|reading| &reading.digest)
    }

    /// It is the same `Arc` for as long as the transcript has not changed.
    pub fn overview(&self) -> &Arc<Overview> {
        &self.0.overview
    }

    /// What to watch in order to hear of the transcript's next change.
    pub fn watched(&self) -> Vec<PathBuf> {
        self.0.locator.watched()
    }

    /// A relative directory would be taken from the broker's own, so it counts as none.
    pub(crate) fn stated_cwd(&self) -> Option<&Path> {
        let cwd = self.fold().and_then(|fold| fold.cwd.as_ref()).or(self.0.registry_cwd.as_ref());
        cwd.map(Path::new).filter(|cwd| cwd.is_absolute())
    }

    fn cwd(&self) -> Option<PathBuf> {
        self.stated_cwd().map(disk::resolve)
    }

    /// The files that the session has used outside its repository, or else its working directory.
    fn external_files(&mut self) -> Vec<ExternalFile> {
        let root = self.cwd().map(|cwd| repo::root(&cwd).unwrap_or(&cwd).to_owned());
        let Followed { reading, resolved, .. } = &mut *self.0;
        let Some(files) = reading.as_ref().map(|reading| &reading.digest.files) else { return Vec::new() };
        for path in files.keys() {
            if !resolved.contains_key(path) {
                resolved.insert(path.clone(), disk::resolve(Path::new(path)));
            }
        }
        let mut listed = HashSet::new();
        let mut external = Vec::new();
        for (path, origin) in files {
            let real = &resolved[path];
            let is_inside = root.as_ref().is_some_and(|root| real.starts_with(root));
            if !is_inside && listed.insert(real.as_os_str()) {
                external.push(ExternalFile { path: real.to_string_lossy().into_owned(), origin: *origin });
            }
        }
        external
    }
}
