//! Makes one session's copies follow its files.

use std::{collections::HashSet, fs, io, ops::ControlFlow, path::Path};

use ccmsg_protocol::now_ms;

use super::{
    copy::{Copy, files_below},
    fate::Vanished,
    shelf::Shelf,
    shelves::Shelves,
};
use crate::{
    catalogue::{Catalogue, Listed},
    disk::{self, Stamp},
    packed::{
        crash,
        write::{Comparison, Original},
    },
    record::{Record, for_each_piece},
    source::Source,
    work::Cancel,
};

pub(super) struct Following<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) shelves: &'a Shelves,
    pub(super) shelf: &'a Shelf,
    pub(super) transcript: &'a Listed,
    /// Compare every byte, also where the stamps agree.
    pub(super) verify: bool,
    pub(super) cancel: &'a Cancel,
}

impl Following<'_> {
    /// One file's failure does not keep the others from following. The first is returned.
    pub(super) fn run(&self) -> io::Result<()> {
        let copy = self.shelf.copy_of(&self.transcript.path);
        self.reconcile_with_sole_copies(&copy)?;
        let own = self.update(&self.transcript.path, &self.transcript.stamp, &copy);
        if !copy.exists() {
            return own;
        }
        own.and(self.update_folder(&copy))
    }

    /// Drops the copies, unless some hold what the clean-up has taken.
    pub(super) fn let_go(&self) -> io::Result<()> {
        let copy = self.shelf.copy_of(&self.transcript.path);
        self.reconcile_with_sole_copies(&copy)?;
        if copy.beside()?.iter().any(|(_, copy)| copy.is_sole()) {
            return self.run();
        }
        self.while_transcript_exists(|| copy.remove_session())
    }

    /// A transcript may come back, in any project folder. Or a new one may take the id of one that the
    /// clean-up removed, and must not be taken for an edit of it.
    fn reconcile_with_sole_copies(&self, copy: &Copy) -> io::Result<()> {
        let sid = &self.transcript.sid;
        if !copy.exists() {
            let mut sole = self.catalogue.sole_copies(sid);
            sole.retain(|sole| sole.home == self.transcript.home);
            let Some(same) = sole.into_iter().find(|sole| self.holds_all_of(&Copy(sole.path.clone()))) else {
                return Ok(());
            };
            self.while_transcript_exists(|| Copy(same.path.clone()).move_session(copy))?;
            self.catalogue.forget_sole_copy(sid, &same.path);
        } else if !copy.is_current(&self.transcript.stamp) && self.is_another_session(copy)? {
            let mut folder = copy.0.parent().unwrap_or(&copy.0).as_os_str().to_owned();
            folder.push(format!("~{}", now_ms()));
            let aside = Copy(Path::new(&folder).join(disk::name(&copy.0)));
            copy.set_sole(true)?;
            self.while_transcript_exists(|| copy.move_session(&aside))?;
            self.catalogue.forget_sole_copy(sid, &copy.0);
            if let Some(listed) = self.shelf.listed(&aside) {
                self.catalogue.add_sole_copy(listed);
            }
        }
        if copy.is_sole() {
            self.while_transcript_exists(|| copy.set_sole(false))?;
            self.catalogue.forget_sole_copy(sid, &copy.0);
        }
        Ok(())
    }

    fn is_another_session(&self, copy: &Copy) -> io::Result<bool> {
        // Nothing else has what a sole copy holds, so it gives way only to a file that has all of that.
        if copy.is_sole() {
            return Ok(!self.holds_all_of(copy));
        }
        // Both the clean-up and the new beginning may have happened while the broker was not looking.
        let Ok(Some(copied)) = Source::open(&self.transcript.id, &copy.0) else { return Ok(false) };
        if !self.shelf.was_due(&copied.stamp(), now_ms()) {
            return Ok(false);
        }
        let source = self.transcript.open()?.ok_or(io::ErrorKind::NotFound)?;
        let old_opening = self.opening(&copied).ok().flatten();
        self.cancel.check()?;
        Ok(match self.opening(&source)? {
            Some((uuid, _)) if old_opening.is_some_and(|(old_uuid, _)| old_uuid == uuid) => false,
            Some((_, Some(began))) => self.shelf.was_due(&copied.stamp(), began),
            // It has said nothing yet, so only being another file can tell.
            _ => {
                let (old, new) = (copied.stamp(), source.stamp());
                (old.inode != new.inode || old.born != new.born) && !self.holds_all_of(copy)
            }
        })
    }

    /// The id and time of the first record that has an id. The lines before it are alike in all sessions.
    fn opening(&self, source: &Source) -> io::Result<Option<(String, Option<u64>)>> {
        let mut opening = None;
        for_each_piece(source, 0..source.lines_end()?, self.cancel, |piece| {
            let mut records = piece.lines.split(|byte| *byte == b'\n').filter_map(Record::parse);
            opening = records.find_map(|record| Some((record.uuid.string()?, record.time())));
            if opening.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(opening)
    }

    /// Whether the transcript is known to begin with all that the copy holds.
    fn holds_all_of(&self, copy: &Copy) -> bool {
        let compare = || {
            let (file, metadata) = disk::open(&self.transcript.path)?;
            let original = Original { file, stamp: Stamp::from(&metadata) };
            Comparison::of(copy.open()?, &original, &Cancel::default())
        };
        compare().is_ok_and(|comparison| comparison.is_true())
    }

    fn update_folder(&self, session: &Copy) -> io::Result<()> {
        let folder = self.transcript.path.with_extension("");
        let files = files_below(&folder)?;
        let mut outcome = Ok(());
        for (place, stamp) in &files {
            outcome =
                outcome.and(self.update(&folder.join(place), stamp, &Copy(session.folder().join(place))));
        }
        let present: HashSet<&Path> = files.iter().map(|(place, _)| place.as_path()).collect();
        for (place, copy) in session.beside()? {
            if !present.contains(place.as_path()) && !copy.is_sole() {
                outcome = outcome.and(self.settle_vanished(&folder.join(place), &copy));
            }
        }
        outcome
    }

    /// The clean-up takes a session's old tool results, and with an old transcript its whole folder.
    fn settle_vanished(&self, path: &Path, copy: &Copy) -> io::Result<()> {
        let stamp = copy.open().map(|packed| packed.stamp()).unwrap_or_default();
        let was_on_purpose = !self.shelf.was_due(&self.transcript.stamp, now_ms())
            && self.shelf.was_deleted_on_purpose(&Vanished { path, stamp, was_seen_deleted: false });
        self.while_transcript_exists(|| {
            if was_on_purpose { fs::remove_file(copy.file()) } else { copy.set_sole(true) }
        })
    }

    fn update(&self, path: &Path, stamp: &Stamp, copy: &Copy) -> io::Result<()> {
        if copy.is_current(stamp) && !self.verify {
            return Ok(());
        }
        let Some((file, metadata)) = disk::if_present(disk::open(path))? else { return Ok(()) };
        let original = Original { file, stamp: Stamp::from(&metadata) };
        let old = match copy.open() {
            Ok(packed) => Some(Comparison::of(packed, &original, self.cancel)?),
            Err(_) => None,
        };
        if copy.is_sole() {
            self.while_transcript_exists(|| copy.set_sole(false))?;
        }
        match self.shelves.workshop.update(&copy.0, old.as_ref(), &original, self.cancel) {
            Ok(None) => Ok(()),
            Ok(Some(new)) => self.while_transcript_exists(|| {
                disk::create_private(copy.0.parent().unwrap_or(&copy.0))?;
                new.persist(copy.file())?;
                crash::step();
                Ok(())
            }),
            Err(error) => {
                // What was scrubbed must go even if there is no room for the rest, which the original has.
                if error.kind() == io::ErrorKind::StorageFull && old.is_some_and(|old| !old.is_true()) {
                    self.while_transcript_exists(|| fs::remove_file(copy.file()))?;
                }
                Err(error)
            }
        }
    }

    /// Once the transcript has vanished, its copies' fate is the catalogue's to settle.
    fn while_transcript_exists(&self, change: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let _moving = self.shelves.moving.lock();
        disk::stamp(&self.transcript.path)?.ok_or(io::ErrorKind::NotFound)?;
        change()
    }
}
