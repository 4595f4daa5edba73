//! The archive as the catalogue sees it: which copies there are, and what becomes of one when its
//! transcript vanishes. That is settled in the same step as the vanishing is seen, so that no answer
//! misses a session that the clean-up took or shows one that a person deleted.

use std::{
    io,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{copy::Copy, fate::Vanished, shelf::Shelf};
use crate::{
    catalogue::{Listed, Listing, Unreadable, walk},
    disk::{self, Stamp},
    homes::Homes,
    packed::{self, write::Workshop},
    source::TranscriptId,
};

pub(crate) struct Shelves {
    pub(super) folder: PathBuf,
    pub(super) workshop: Workshop,
    pub(super) all: Vec<Shelf>,
    /// Held briefly to move or remove a copy, so that none is put in place after its transcript has gone.
    pub(super) moving: Mutex<()>,
}

impl Shelves {
    pub(crate) fn open(homes: &Homes, folder: PathBuf) -> Self {
        let workshop = Workshop(folder.join("unfinished"));
        if let Err(error) = workshop.recover() {
            tracing::warn!("cannot clear {}: {error}", workshop.0.display());
        }
        // If it cannot be listed, neither can a served home's shelf, and that is reported.
        let mut folders = disk::list_plainly(&folder).unwrap_or_default();
        // One that was made just before a crash has no label yet, and nothing else.
        folders
            .retain(|shelf| disk::name(shelf).ends_with(packed::TREE) && std::fs::remove_dir(shelf).is_err());
        let mut others: Vec<Shelf> = folders.into_iter().map(Shelf::open).collect();
        let mut all: Vec<Shelf> =
            homes.paths().iter().map(|home| Shelf::serving(home, &folder, &mut others)).collect();
        all.extend(others);
        Self { folder, workshop, all, moving: Mutex::new(()) }
    }

    pub(super) fn served(&self) -> impl Iterator<Item = &Shelf> {
        self.all.iter().filter(|shelf| shelf.is_served)
    }

    pub(super) fn of(&self, listed: &Listed) -> &Shelf {
        self.served().find(|shelf| shelf.home == listed.home).expect("each served home has a shelf")
    }

    /// Each sole copy, and for each other copy the transcript that it was made from, with no stamp.
    pub(crate) fn list(&self) -> Listing {
        let mut listing = Listing::default();
        for shelf in self.served() {
            let copies = shelf.copies().unwrap_or_else(|error| {
                listing.unreadable.push(Unreadable::new(&shelf.folder, &error));
                Vec::new()
            });
            for copy in copies {
                listing.transcripts.extend(if copy.is_sole() {
                    shelf.listed(&copy)
                } else {
                    listed_at(shelf, shelf.original_of(&copy), Stamp::default())
                });
            }
        }
        listing
    }

    /// Settles what becomes of a vanished transcript's copy, and returns it if it now stands for the
    /// transcript. `remaining` are the session's other files.
    pub(crate) fn settle(
        &self,
        lost: &Listed,
        was_seen_deleted: bool,
        remaining: &[Listed],
    ) -> Option<Listed> {
        let shelf = self.of(lost);
        let copy = shelf.copy_of(&lost.path);
        let _moving = self.moving.lock();
        if !copy.exists() {
            return None;
        }
        if copy.is_sole() || shelf.problem().is_some() {
            return shelf.listed(&copy);
        }
        let in_this_home = remaining.iter().filter(|other| other.home == lost.home);
        let moved_to = in_this_home.map(|other| shelf.copy_of(&other.path)).find(|other| !other.exists());
        if moved_to.is_some_and(|moved_to| copy.move_session(&moved_to).is_ok()) {
            return None;
        }
        let copied = copy.open().map(|packed| packed.stamp()).unwrap_or_default();
        let stamp = if copied.changed > lost.stamp.changed { copied } else { lost.stamp };
        if shelf.was_deleted_on_purpose(&Vanished { path: &lost.path, stamp, was_seen_deleted }) {
            warn_of(&copy.0, copy.remove_session());
            return None;
        }
        warn_of(&copy.0, copy.set_sole(true));
        shelf.listed(&copy)
    }
}

impl Shelf {
    /// A copy as a transcript. One that is damaged is listed too, and says so when it is opened.
    pub(super) fn listed(&self, copy: &Copy) -> Option<Listed> {
        let stamp = match copy.open() {
            Ok(packed) => packed.stamp(),
            Err(_) => Stamp::from(&copy.metadata().ok()??),
        };
        let listed = listed_at(self, copy.0.clone(), stamp)?;
        Some(Listed { archived: true, has_folder: copy.folder().exists(), ..listed })
    }
}

fn listed_at(shelf: &Shelf, path: PathBuf, stamp: Stamp) -> Option<Listed> {
    Some(Listed::new(TranscriptId::session(&walk::sid_of(&path)?), &shelf.home, path, stamp))
}

/// The next start judges the copy again.
fn warn_of(copy: &Path, outcome: io::Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("cannot settle the archived copy {}: {error}", copy.display());
    }
}
