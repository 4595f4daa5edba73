//! Values that are built up from a transcript's records and kept current as the file changes.

mod cache;
mod seen;
mod tidy;

use std::io;

pub use cache::Cache;
pub(crate) use cache::Cached;
pub(crate) use seen::Seen;
use serde::{Deserialize, Serialize};

use crate::{
    record::{Record, Skip, scan_with_checksum},
    source::{Source, Stamp},
    transcript::progress::{Check, Progress},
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
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reading<D> {
    pub(crate) digest: D,
    progress: Progress,
    /// Bytes read since it was last in the cache.
    #[serde(skip)]
    unsaved: u64,
    /// It has had to start again, so what the cache holds is no longer in the transcript.
    #[serde(skip)]
    cache_is_false: bool,
}

impl<D: Digest + Default> Reading<D> {
    /// Reads what was appended, or starts again if the file is no longer the one that was read.
    /// An edit that came together with an append to a large file is noticed by a later call.
    pub(crate) fn catch_up(&mut self, source: &Source, cancel: &Cancel) -> io::Result<()> {
        self.read(source, Check::Soon, u64::MAX, cancel)
    }

    /// As [`Reading::catch_up`], for an answer that is given once and so cannot be corrected later.
    pub(crate) fn catch_up_checked(&mut self, source: &Source, cancel: &Cancel) -> io::Result<()> {
        self.read(source, Check::Now, u64::MAX, cancel)
    }

    /// As [`Reading::catch_up`], but a fresh start takes only the file's last `window` bytes.
    /// Says whether anything has been left out.
    pub(crate) fn catch_up_within(
        &mut self,
        source: &Source,
        window: u64,
        cancel: &Cancel,
    ) -> io::Result<bool> {
        self.read(source, Check::Soon, window, cancel)?;
        Ok(self.progress.start() > 0)
    }

    fn read(&mut self, source: &Source, check: Check, window: u64, cancel: &Cancel) -> io::Result<()> {
        let mut outcome = self.read_once(source, check, window, cancel);
        for _ in 0..TRUNCATIONS_RIDDEN_OUT {
            if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof) {
                outcome = self.read_once(&source.refreshed()?, check, window, cancel);
            }
        }
        outcome
    }

    fn read_once(&mut self, source: &Source, check: Check, window: u64, cancel: &Cancel) -> io::Result<()> {
        let look = self.progress.look(source, check)?;
        if look.replaced {
            *self = Self { cache_is_false: true, ..Self::default() };
        }
        let outcome = self.progress.advance(source, &look, window, |range, so_far| {
            self.unsaved += range.end - range.start;
            scan_with_checksum(source, range, so_far, cancel, &mut self.digest)
        });
        if outcome.is_err() {
            // A failure part way must leave nothing half read.
            *self = Self { cache_is_false: self.cache_is_false, ..Self::default() };
        }
        outcome
    }
}

impl<D> Reading<D> {
    /// Whether [`Reading::catch_up`] would find nothing to do in a file with this stamp.
    pub(crate) fn is_current(&self, stamp: &Stamp) -> bool {
        self.progress.is_current(stamp)
    }

    /// Whether a background check of what it has read is still to come.
    pub(crate) fn awaits_check(&self) -> bool {
        !self.progress.is_checked()
    }

    /// Whether it has had to start again since this was last asked.
    pub(crate) fn take_restarted(&mut self) -> bool {
        std::mem::take(&mut self.cache_is_false)
    }

    /// The end of the last line that it has read.
    pub(crate) fn end(&self) -> u64 {
        self.progress.end()
    }

    /// The file's stamp when it was last read.
    pub(crate) fn stamp(&self) -> Stamp {
        self.progress.stamp()
    }

    /// A reading of another digest that has come exactly as far.
    pub(crate) fn beside<E>(&self, digest: E) -> Reading<E> {
        Reading { digest, progress: self.progress.clone(), unsaved: 0, cache_is_false: false }
    }
}
