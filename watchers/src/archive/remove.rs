//! Removes copies on request, and keeps them from being made again.

use std::{fs, io, path::PathBuf};

use ccmsg_protocol::{ArchiveRemoveArgs, ArchiveRemoveResult, ErrorCode, Sid, WireError, now_ms};

use super::{Archive, copy::Copy};
use crate::{
    catalogue::{Listed, Recency, walk},
    disk,
    work::Cancel,
};

/// Holds a file for each session that is not to be copied, with the time of writing up to which that holds.
const EXCLUDED: &str = "excluded";

impl Archive {
    pub fn remove(
        &self,
        args: &ArchiveRemoveArgs,
        cancel: &Cancel,
    ) -> Result<ArchiveRemoveResult, WireError> {
        let written_by = match (&args.sid, args.older_than_ms) {
            (Some(_), None) => u64::MAX,
            (None, Some(age)) => now_ms().saturating_sub(age),
            _ => return Err(ErrorCode::InvalidArgs.because("give either `sid` or `older_than_ms`")),
        };
        self.catalogue.update(Recency::Now);
        let _working = self.working.lock();
        let shelves = self.catalogue.shelves();
        let mut removed = ArchiveRemoveResult { sessions: 0, bytes: 0 };
        for shelf in &shelves.all {
            for copy in shelf.copies()? {
                cancel.check()?;
                let Some(sid) = walk::sid_of(&copy.0) else { continue };
                let is_meant = match &args.sid {
                    Some(meant) => *meant == sid,
                    None => last_written(&copy, &shelf.original_of(&copy)).is_some_and(|at| at <= written_by),
                };
                if is_meant {
                    removed.sessions += 1;
                    removed.bytes += copy.session_bytes()?;
                    self.remove_copy(&sid, &copy, written_by)?;
                }
            }
        }
        // It may not have been copied yet.
        if let Some(sid) = args.sid.as_ref().filter(|_| removed.sessions == 0) {
            if !self.catalogue.knows(sid) {
                return Err(self.catalogue.none_found(sid, ErrorCode::NotFound));
            }
            self.exclude(sid, written_by)?;
        }
        Ok(removed)
    }

    /// The copy goes first, since that must work on a full disk.
    fn remove_copy(&self, sid: &Sid, copy: &Copy, written_by: u64) -> io::Result<()> {
        let moving = self.catalogue.shelves().moving.lock();
        copy.remove_session()?;
        drop(moving);
        self.catalogue.forget_sole_copy(sid, &copy.0);
        self.problems.lock().remove(&copy.0);
        if self.catalogue.knows(sid) { self.exclude(sid, written_by) } else { Ok(()) }
    }

    fn exclude(&self, sid: &Sid, written_by: u64) -> io::Result<()> {
        self.catalogue.shelves().workshop.write_whole(&self.exclusion(sid), written_by.to_string().as_bytes())
    }

    pub(super) fn is_excluded(&self, transcript: &Listed) -> bool {
        match fs::read_to_string(self.exclusion(&transcript.sid)) {
            Ok(written_by) => transcript.modified_at() <= written_by.parse().unwrap_or(u64::MAX),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    /// One for a session that has no transcript any more has done its work.
    pub(super) fn prune_exclusions(&self) {
        let shelves = self.catalogue.shelves();
        if !shelves.all.iter().all(|shelf| shelf.is_served && shelf.is_of_this_folder()) {
            return;
        }
        for file in disk::list(&shelves.folder.join(EXCLUDED)).unwrap_or_default() {
            if disk::name(&file).parse().is_ok_and(|sid| !self.catalogue.knows(&sid)) {
                let _ = fs::remove_file(file);
            }
        }
    }

    fn exclusion(&self, sid: &Sid) -> PathBuf {
        self.catalogue.shelves().folder.join(EXCLUDED).join(sid.as_str())
    }
}

/// `None` for a copy that is too damaged to tell, which is removed only by its id.
fn last_written(copy: &Copy, original: &std::path::Path) -> Option<u64> {
    let stamp = disk::stamp(original).ok().flatten().or_else(|| Some(copy.open().ok()?.stamp()))?;
    Some(stamp.modified_at())
}
