//! Values that are built up from a transcript's records and kept current as the file changes.

mod cache;
mod seen;

use std::io;

pub use cache::Cache;
pub(crate) use cache::Cached;
pub(crate) use seen::Seen;

use crate::{
    record::{Record, Skip, scan},
    source::{Source, Stamp},
    transcript::fingerprint::{Change, Fingerprint},
    work::Cancel,
};

/// A file that shrinks during a read ends it early, and the read starts again.
const TRUNCATIONS_RIDDEN_OUT: usize = 16;

/// State that records are applied to in file order. It does no IO, so that reading a file in
/// pieces gives the same value as reading it whole.
pub trait Digest: Send {
    fn apply(&mut self, record: &Record<'_>);

    /// The records that could no longer change it.
    fn skips(&self) -> Skip {
        Skip::Nothing
    }
}

impl<F: FnMut(&Record<'_>) + Send> Digest for F {
    fn apply(&mut self, record: &Record<'_>) {
        self(record);
    }
}

/// A digest, and how far into which file it has read.
#[derive(Default)]
pub(crate) struct Reading<D> {
    pub(crate) digest: D,
    upto: Fingerprint,
    /// Bytes read since it was last in the cache.
    unsaved: u64,
}

impl<D: Digest + Default> Reading<D> {
    /// Reads what was appended, or starts again if the file is no longer the one that was read.
    pub(crate) fn catch_up(&mut self, source: &Source, cancel: &Cancel) -> io::Result<()> {
        self.catch_up_within(source, u64::MAX, cancel).map(drop)
    }

    /// As [`Reading::catch_up`], for an answer that is given once and so cannot be corrected later.
    pub(crate) fn catch_up_checked(&mut self, source: &Source, cancel: &Cancel) -> io::Result<()> {
        self.catch_up(source, cancel)
    }

    /// As [`Reading::catch_up`], but a fresh start takes only the file's last `window` bytes.
    /// After a fresh start, says whether that left anything out.
    pub(crate) fn catch_up_within(
        &mut self,
        source: &Source,
        window: u64,
        cancel: &Cancel,
    ) -> io::Result<Option<bool>> {
        let mut outcome = self.read(source, window, cancel);
        for _ in 0..TRUNCATIONS_RIDDEN_OUT {
            if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof) {
                outcome = self.read(&source.refreshed()?, window, cancel);
            }
        }
        outcome
    }

    fn read(&mut self, source: &Source, window: u64, cancel: &Cancel) -> io::Result<Option<bool>> {
        let (now, change) = self.upto.update(source)?;
        if change != Change::Continued {
            *self = Self::default();
        }
        let fresh = self.upto.end == 0;
        let start = if fresh { now.end.saturating_sub(window) } else { self.upto.end };
        // Taken out, so that a failure part way leaves nothing half read.
        let Self { mut digest, unsaved, .. } = std::mem::take(self);
        scan(source, start..now.end, cancel, &mut digest)?;
        *self = Self { digest, upto: now, unsaved: unsaved + now.end - start };
        Ok(fresh.then_some(start > 0))
    }

    pub(crate) fn is_current(&self, stamp: &Stamp) -> bool {
        self.upto.stamp == *stamp
    }

    /// The end of the last line that it has read.
    pub(crate) fn end(&self) -> u64 {
        self.upto.end
    }
}
