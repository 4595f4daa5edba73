//! A shelf holds the copies of one config home, laid out as that home's `projects` folder is.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    copy::Copy,
    settings::{self, DEFAULT_PERIOD_DAYS},
};
use crate::{
    catalogue::walk,
    disk,
    packed::{self, write::Workshop},
};

const VERSION: u32 = 1;
const LABEL_FILE: &str = "home.json";

pub(super) struct Shelf {
    pub(super) folder: PathBuf,
    pub(super) home: Arc<Path>,
    /// Whether this broker serves the home. Another home's copies are only kept.
    pub(super) is_served: bool,
    /// With the reason why it cannot be read, in which case nothing on the shelf is changed unasked.
    label: Mutex<Result<Label, String>>,
}

/// Stored data: every later release must read it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Label {
    version: u32,
    config_dir: PathBuf,
    /// What the person said with `archive on` or `archive off`.
    keep: Option<bool>,
    /// The `projects` folder that the copies were made from.
    projects: Option<FolderIdentity>,
    /// The clean-up's period when they were last looked after.
    period_days: u64,
}

/// Tells a folder from another in its place. Device numbers do not last, so they are no part of it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct FolderIdentity {
    inode: u64,
    born: Option<(i64, i64)>,
}

/// What is done for a home.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    Keep,
    /// The person's choice is against it.
    Off,
    /// Their choice cannot be told, so existing copies follow their transcripts and no more are made.
    Paused,
}

impl Shelf {
    /// A shelf that is on disk.
    pub(super) fn open(folder: PathBuf) -> Self {
        let label = read_label(&folder.join(LABEL_FILE));
        let home = label.as_ref().map_or(&folder, |label| &label.config_dir).as_path().into();
        Self { folder, home, is_served: false, label: Mutex::new(label) }
    }

    /// The shelf of a served home, taken out of `found` if it has one. Nothing is written yet.
    pub(super) fn serving(home: &Path, archive: &Path, found: &mut Vec<Self>) -> Self {
        let resolved = disk::resolve(home);
        let hash = xxhash_rust::xxh3::xxh3_64(home.as_os_str().as_encoded_bytes());
        let folder = archive.join(format!("{hash:016x}{}", packed::TREE));
        let place =
            found.iter().position(|shelf| shelf.folder == folder || disk::resolve(&shelf.home) == resolved);
        match place {
            Some(place) => Self { home: home.into(), is_served: true, ..found.swap_remove(place) },
            // The archive could not be listed, and a new label must not replace the one that may be there.
            None if folder.try_exists().unwrap_or(true) => {
                Self { home: home.into(), is_served: true, ..Self::open(folder) }
            }
            None => {
                Self { folder, home: home.into(), is_served: true, label: Mutex::new(Ok(Label::new(home))) }
            }
        }
    }

    /// The copy, which need not exist, of a transcript in this shelf's home.
    pub(super) fn copy_of(&self, transcript: &Path) -> Copy {
        let project = transcript.parent().and_then(Path::file_name).unwrap_or_default();
        Copy(self.folder.join(project).join(transcript.file_name().unwrap_or_default()))
    }

    /// Where the transcript of a copy is or was.
    pub(super) fn original_of(&self, copy: &Copy) -> PathBuf {
        self.home.join("projects").join(copy.0.strip_prefix(&self.folder).unwrap_or(&copy.0))
    }

    /// The copies of sessions' own transcripts.
    pub(super) fn copies(&self) -> io::Result<Vec<Copy>> {
        let mut copies = Vec::new();
        for project in disk::list_plainly(&self.folder)? {
            let paths = disk::list_plainly(&project)?.into_iter().filter_map(|file| packed::path_of(&file));
            copies.extend(paths.filter(|path| walk::sid_of(path).is_some()).map(Copy));
        }
        Ok(copies)
    }

    /// What is done for the home, and why, as a phrase.
    pub(super) fn policy(&self) -> (Policy, String) {
        let keep = match &*self.label.lock() {
            Ok(label) => label.keep,
            Err(problem) => return (Policy::Paused, problem.clone()),
        };
        if !self.is_served {
            return (
                Policy::Paused,
                "this broker does not serve it, so its copies are kept but not shown".into(),
            );
        }
        match (keep, settings::named_period(&self.home)) {
            (Some(true), _) => (Policy::Keep, "it was turned on with `ccmsg archive on`".into()),
            (Some(false), _) => (Policy::Off, "it was turned off with `ccmsg archive off`".into()),
            (None, Ok(None)) => (Policy::Keep, "its settings leave the clean-up at the default".into()),
            (None, Ok(Some(named))) => (
                Policy::Off,
                format!("{}; `ccmsg archive on` keeps its transcripts anyway", settings::explain(&named)),
            ),
            (None, Err(error)) => (Policy::Paused, error.to_string()),
        }
    }

    pub(super) fn is_turned_off(&self) -> bool {
        self.label.lock().as_ref().is_ok_and(|label| label.keep == Some(false))
    }

    /// Why the shelf's own label cannot be read.
    pub(super) fn problem(&self) -> Option<String> {
        self.label.lock().as_ref().err().cloned()
    }

    /// The shortest period after which the clean-up may have taken a file since the last look.
    pub(super) fn period_days(&self) -> u64 {
        let earlier = self.label.lock().as_ref().map_or(0, |label| label.period_days);
        self.period_days_now().map_or(earlier, |now| now.min(earlier))
    }

    /// A short period excuses no file's absence unless the person wants the archive in spite of it.
    fn period_days_now(&self) -> Option<u64> {
        let is_asked_for = self.label.lock().as_ref().is_ok_and(|label| label.keep == Some(true));
        let named = settings::named_period(&self.home).ok()?.filter(|_| is_asked_for);
        Some(named.map_or(DEFAULT_PERIOD_DAYS, |named| named.days))
    }

    pub(super) fn projects_identity(&self) -> Option<FolderIdentity> {
        let metadata = self.home.join("projects").metadata().ok()?;
        Some(FolderIdentity { inode: metadata.ino(), born: disk::born(&metadata) })
    }

    /// Whether `projects` is the folder that the copies were made from. If not, a file that is missing
    /// from it was never there.
    pub(super) fn is_of_this_folder(&self) -> bool {
        let identity = self.projects_identity();
        identity.is_some() && self.label.lock().as_ref().is_ok_and(|label| label.projects == identity)
    }

    /// Notes the folder and the period that hold from now on. Every vanished file must have been judged.
    pub(super) fn note_circumstances(&self, projects: FolderIdentity, workshop: &Workshop) -> io::Result<()> {
        let period_days = self.period_days_now();
        self.relabel(workshop, |label| {
            label.projects = Some(projects);
            label.period_days = period_days.unwrap_or(label.period_days);
        })
    }

    /// This also replaces a damaged label.
    pub(super) fn choose(&self, keep: bool, workshop: &Workshop) -> io::Result<()> {
        let mut label = self.label.lock();
        if label.is_err() && !is_newer(&self.folder.join(LABEL_FILE)) {
            *label = Ok(Label::new(&self.home));
        }
        drop(label);
        self.relabel(workshop, |label| label.keep = Some(keep))
    }

    fn relabel(&self, workshop: &Workshop, change: impl FnOnce(&mut Label)) -> io::Result<()> {
        let old = self.label.lock().clone().map_err(io::Error::other)?;
        let mut new = old.clone();
        change(&mut new);
        let file = self.folder.join(LABEL_FILE);
        if new != old || !file.exists() {
            workshop.write_whole(&file, &serde_json::to_vec_pretty(&new)?)?;
            *self.label.lock() = Ok(new);
        }
        Ok(())
    }
}

impl Label {
    fn new(home: &Path) -> Self {
        Self {
            version: VERSION,
            config_dir: home.to_owned(),
            keep: None,
            projects: None,
            period_days: DEFAULT_PERIOD_DAYS,
        }
    }
}

fn read_label(file: &Path) -> Result<Label, String> {
    if is_newer(file) {
        return Err(format!("{} was written by a newer ccmsg", file.display()));
    }
    let label = fs::read(file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    label.map_err(|error| {
        format!("cannot read {} ({error}); `ccmsg archive on` writes it anew", file.display())
    })
}

fn is_newer(label_file: &Path) -> bool {
    let label =
        fs::read(label_file).ok().and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok());
    label.and_then(|label| label["version"].as_u64()).is_some_and(|version| version > VERSION.into())
}
