//! How a session's last turn went, from the end of its transcript alone.

use std::{io, path::PathBuf};

use ccmsg_protocol::Sid;

use crate::{
    catalogue::{Catalogue, Locator},
    digest::Reading,
    disk,
    fold::Fold,
    work::Cancel,
};

const FIRST_WINDOW: u64 = 1 << 20;

/// A fold of only as much of the file as it takes to find the last turn. Its error, context and
/// model are those of a whole fold; its lists are not.
pub struct Glance {
    locator: Locator,
    reading: Reading<Fold>,
    partial: bool,
    modified_at: Option<u64>,
}

impl Glance {
    /// Reads nothing yet. `guess` is where the transcript is expected.
    pub fn new(catalogue: &Catalogue, sid: &Sid, guess: Option<PathBuf>) -> Self {
        Self {
            locator: Locator::new(catalogue, sid, guess),
            reading: Reading::default(),
            partial: false,
            modified_at: None,
        }
    }

    /// Reads whatever is new, and says whether the file had changed. `urgent` searches afresh for
    /// a transcript that has been missing.
    pub fn refresh(&mut self, urgent: bool, cancel: &Cancel) -> io::Result<bool> {
        if self
            .locator
            .path()
            .and_then(|path| disk::stamp(path).ok().flatten())
            .is_some_and(|it| self.reading.is_current(&it))
        {
            return Ok(false);
        }
        let Some(source) = self.locator.open(urgent)? else { return Ok(false) };
        self.modified_at = Some(source.modified_at());
        let mut window = FIRST_WINDOW;
        loop {
            self.partial = self.reading.catch_up_within(&source, window, cancel)?;
            if !self.partial || self.reading.digest.context.is_conclusive() {
                return Ok(true);
            }
            self.reading = Reading::default();
            window = window.saturating_mul(16);
        }
    }

    pub fn fold(&self) -> &Fold {
        &self.reading.digest
    }

    /// Whether the fold began after the start of the file, and so has incomplete lists.
    pub fn is_partial(&self) -> bool {
        self.partial
    }

    /// When the transcript last changed.
    pub fn modified_at(&self) -> Option<u64> {
        self.modified_at
    }

    pub fn locator(&self) -> &Locator {
        &self.locator
    }
}
