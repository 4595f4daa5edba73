//! Puts one file of a commit in place, or back, and never destroys what someone else wrote.
//!
//! The file that was there is moved to the temporary name, and is checked after that, when no
//! save by its own name can reach it any more. What the temporary file holds tells how far a
//! commit had come.

use super::journal::PlannedFile;
use crate::{
    error::{Result, unless_refused},
    folder::Folder,
    hunk,
};

/// How far one file has come.
#[derive(PartialEq)]
pub(super) enum Progress {
    Waiting,
    /// It may have been edited since.
    Landed,
    /// Someone changed the file first, or took the temporary one away.
    Overtaken,
}

/// What a name holds, measured against the edit.
#[derive(PartialEq)]
enum Holds {
    Nothing,
    OldText,
    NewText,
    SomethingElse,
}

pub(super) struct Landing<'a> {
    pub(super) folder: &'a Folder,
    pub(super) file: &'a PlannedFile,
}

impl Landing<'_> {
    pub(super) fn progress(&self) -> Result<Progress> {
        self.folder.finish_exchange(self.temporary(), self.path())?;
        let target = self.holds(self.path())?;
        let is_untouched = target == self.before();
        Ok(match self.holds(self.temporary())? {
            Holds::OldText => Progress::Landed,
            Holds::NewText if is_untouched => Progress::Waiting,
            Holds::Nothing if self.removes() && is_untouched => Progress::Waiting,
            Holds::Nothing if self.removes() && target != Holds::Nothing => Progress::Overtaken,
            Holds::Nothing if !is_untouched => Progress::Landed,
            _ => Progress::Overtaken,
        })
    }

    /// Whether it replaced what the edit was made from. If not, it has to be put back.
    pub(super) fn land(&self) -> Result<bool> {
        let moved = if self.creates() {
            self.folder.rename(self.temporary(), self.path())?
        } else if self.removes() {
            self.folder.rename(self.path(), self.temporary())?
        } else {
            self.folder.exchange(self.temporary(), self.path())?
        };
        Ok(moved && self.holds(self.temporary())? == self.before())
    }

    /// Whether there was anything to put back. A file that was edited after it landed stays.
    pub(super) fn put_back(&self) -> Result<bool> {
        self.folder.finish_exchange(self.temporary(), self.path())?;
        let displaced = self.holds(self.temporary())?;
        if displaced == Holds::NewText || self.holds(self.path())? != self.after() {
            return Ok(false);
        }
        if self.creates() {
            return self.folder.rename(self.path(), self.temporary());
        }
        if displaced == Holds::Nothing {
            self.stage_old_text()?;
        }
        if self.removes() {
            self.folder.rename(self.temporary(), self.path())
        } else {
            self.folder.exchange(self.temporary(), self.path())
        }
    }

    /// If two saves came at the very moment of the commit, the temporary file holds one of them.
    /// It then gets a name that people see, which is returned.
    pub(super) fn rescue(&self) -> Result<Option<String>> {
        if self.holds(self.temporary())? != Holds::SomethingElse {
            return Ok(None);
        }
        let copy = format!("{}.conflict-{}", self.path(), self.file.entry.edit_id);
        Ok(self.folder.rename(self.temporary(), &copy)?.then_some(copy))
    }

    pub(super) fn tidy(&self) -> Result<()> {
        self.folder.remove(self.temporary())?;
        self.folder.remove(&self.temporary_for_undo())
    }

    /// For when the old file was already removed. It is whole before it gets the name that is evidence.
    fn stage_old_text(&self) -> Result<()> {
        let written = self.folder.read_text(self.path())?.unwrap_or_default();
        if let Some(original) = hunk::apply(&written, &hunk::invert(&self.file.delta.hunks)) {
            self.folder.stage(&self.temporary_for_undo(), self.path(), &original)?;
            self.folder.rename(&self.temporary_for_undo(), self.temporary())?;
        }
        Ok(())
    }

    fn holds(&self, path: &str) -> Result<Holds> {
        let entry = &self.file.entry;
        Ok(match unless_refused(self.folder.hash(path.trim_start_matches("./")))? {
            Some(None) => Holds::Nothing,
            Some(hash) if hash == entry.sha256_before => Holds::OldText,
            Some(hash) if hash == entry.sha256_after => Holds::NewText,
            _ => Holds::SomethingElse,
        })
    }

    fn before(&self) -> Holds {
        if self.creates() { Holds::Nothing } else { Holds::OldText }
    }

    fn after(&self) -> Holds {
        if self.removes() { Holds::Nothing } else { Holds::NewText }
    }

    fn creates(&self) -> bool {
        self.file.entry.sha256_before.is_none()
    }

    fn removes(&self) -> bool {
        self.file.entry.sha256_after.is_none()
    }

    fn path(&self) -> &str {
        &self.file.entry.path
    }

    fn temporary(&self) -> &str {
        &self.file.temporary
    }

    fn temporary_for_undo(&self) -> String {
        format!("{}.undo", self.file.temporary)
    }
}
