//! How far a reader has come in a transcript, with proof of what it read.
//!
//! An edit in the middle of a file that then grew looks like an append, and only reading the earlier
//! bytes again tells them apart. That is done at once, except for one who follows a large file append
//! by append: there it is done in the background, moments later.

use std::{io, ops::Range};

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use super::{
    fingerprint::{Change, Fingerprint},
    recheck::{Claim, Recheck, Verdict},
};
use crate::source::{Source, Stamp};

/// Checking this much again takes no longer than passing an append on.
const ALWAYS_CHECKED_BYTES: u64 = 128 << 10;

/// The default has read nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    seen: Fingerprint,
    /// Where the reading began.
    start: u64,
    /// Of the bytes that were read.
    checksum: u32,
    /// The file has grown since those were last checked.
    is_unchecked: bool,
    /// False for one that was stored, since anything may have happened while nobody looked.
    #[serde(skip)]
    is_following: bool,
    #[serde(skip)]
    recheck: Option<Recheck>,
}

/// When the bytes that were read are checked against a file that has grown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Check {
    Now,
    Soon,
}

/// The file as it is now.
pub(crate) struct Look {
    now: Fingerprint,
    /// What was read is no longer in the file, and the progress has been reset.
    pub(crate) replaced: bool,
}

impl Progress {
    /// Compares the file with what was read. Follow it with [`Progress::advance`].
    pub(crate) fn look(&mut self, source: &Source, check: Check) -> io::Result<Look> {
        let (now, change) = self.seen.update(source)?;
        match self.verdict() {
            Some(Verdict::Intact(stamp)) if stamp == self.seen.stamp => self.is_unchecked = false,
            _ => {}
        }
        self.is_unchecked |= now.stamp != self.seen.stamp;

        let mut replaced = change == Change::Replaced || self.verdict() == Some(Verdict::Edited);
        let can_wait = check == Check::Soon
            && change == Change::Continued
            && self.is_following
            && self.end() - self.start > ALWAYS_CHECKED_BYTES;
        if !replaced && self.is_unchecked && !can_wait {
            replaced = source.checksum(self.start..self.end(), 0)? != self.checksum;
            self.is_unchecked = false;
        }
        if replaced {
            *self = Self::default();
        }
        Ok(Look { now, replaced })
    }

    /// Has `read` take the lines that are new, and at a fresh start only those in the last `window`
    /// bytes. It is given a checksum to continue over them.
    pub(crate) fn advance(
        &mut self,
        source: &Source,
        look: &Look,
        window: u64,
        read: impl FnOnce(Range<u64>, u32) -> io::Result<u32>,
    ) -> io::Result<()> {
        let is_fresh = self.end() == 0;
        let from = if is_fresh { look.now.end.saturating_sub(window) } else { self.end() };
        self.checksum = read(from..look.now.end, self.checksum)?;
        if is_fresh {
            self.start = from;
        }
        let has_changed = self.seen != look.now;
        self.seen = look.now;
        self.is_following = true;
        if !self.is_unchecked {
            self.recheck = None;
        } else if has_changed {
            let claim = Claim::new(source, self.seen.stamp, self.start..self.end(), self.checksum);
            self.recheck.get_or_insert_default().request(claim);
        }
        Ok(())
    }

    /// Takes in the bytes before its start, given their checksum.
    pub(crate) fn extend_to_the_start(&mut self, checksum: u32) {
        let mut whole = Hasher::new_with_initial(checksum);
        whole.combine(&Hasher::new_with_initial_len(self.checksum, self.end() - self.start));
        self.checksum = whole.finalize();
        self.start = 0;
    }

    /// Whether a look at a file with this stamp would find nothing to do.
    pub(crate) fn is_current(&self, stamp: &Stamp) -> bool {
        let awaits_first_check = self.is_unchecked && !self.is_following;
        self.seen.stamp == *stamp && !awaits_first_check && self.verdict() != Some(Verdict::Edited)
    }

    /// Whether all that was read is known to be in the file as it was last seen.
    pub(crate) fn is_checked(&self) -> bool {
        !self.is_unchecked || self.verdict() == Some(Verdict::Intact(self.seen.stamp))
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    /// The end of the last line that was read.
    pub(crate) fn end(&self) -> u64 {
        self.seen.end
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.seen.stamp
    }

    fn verdict(&self) -> Option<Verdict> {
        self.recheck.as_ref()?.verdict()
    }
}
