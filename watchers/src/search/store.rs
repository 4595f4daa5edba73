//! Each transcript's indexes: from memory, else from the cache, else from the transcript itself.

use std::{
    collections::HashSet,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use dashmap::DashMap;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    extract::Part,
    index::{Index, Indexer},
};
use crate::{
    catalogue::{Catalogue, Listed},
    digest::{Cache, Reading},
    source::TranscriptId,
    work::Cancel,
};

/// The speech and calls of a gigabyte or two, which makes searching as one types quick.
const HELD_BYTES: usize = 52 << 20;
/// A little growth is read again each time, which is cheaper than rewriting a large cache file.
const RESAVE_BYTES: u64 = 256 << 10;

pub(super) struct Store {
    catalogue: Catalogue,
    cache: Cache,
    speech: Shelf<{ Part::Speech as usize }>,
    calls: Shelf<{ Part::Calls as usize }>,
    files: Shelf<{ Part::Files as usize }>,
    held_bytes: Arc<AtomicUsize>,
    /// Tells whether any transcript has come or gone since.
    listing_hash: AtomicU64,
}

/// Each has a lock of its own, so that two searches wait for each other only to read the same file.
type Shelf<const PART: usize> = DashMap<TranscriptId, Arc<Mutex<Held<PART>>>>;

struct Held<const PART: usize> {
    reading: Reading<Indexer<PART>>,
    room: Room,
}

/// A share of [`HELD_BYTES`], given back when it is dropped.
struct Room {
    bytes: usize,
    of_all: Arc<AtomicUsize>,
}

impl Store {
    pub(super) fn new(catalogue: &Catalogue, cache: &Cache) -> Self {
        Self {
            catalogue: catalogue.clone(),
            cache: cache.clone(),
            speech: Shelf::new(),
            calls: Shelf::new(),
            files: Shelf::new(),
            held_bytes: Arc::default(),
            listing_hash: 0.into(),
        }
    }

    /// Whether an index can be had without reading the whole transcript.
    pub(super) fn has(&self, part: Part, id: &TranscriptId) -> bool {
        match part {
            Part::Speech => self.has_on(&self.speech, id),
            Part::Calls => self.has_on(&self.calls, id),
            Part::Files => self.has_on(&self.files, id),
            Part::Output => false,
        }
    }

    /// A current index. `None` if the transcript has just gone, and for output, which has none.
    pub(super) fn get(&self, part: Part, listed: &Listed, cancel: &Cancel) -> io::Result<Option<Arc<Index>>> {
        match part {
            Part::Speech => self.get_from(&self.speech, listed, cancel),
            Part::Calls => self.get_from(&self.calls, listed, cancel),
            Part::Files => self.get_from(&self.files, listed, cancel),
            Part::Output => Ok(None),
        }
    }

    /// Frees the indexes of sessions that are gone, and removes their files.
    pub(super) fn keep_only(&self, existing: &[Listed]) {
        // A failure leaves the files for the next tidying.
        let _ = self.cache.tidy_if_due(&self.catalogue);
        let hash = existing.iter().fold(0u64, |sum, listed| sum.wrapping_add(xxh3_64(listed.sid.as_bytes())));
        if self.listing_hash.swap(hash, Relaxed) != hash {
            let sids: HashSet<_> = existing.iter().map(|listed| &listed.sid).collect();
            self.retain(|id| sids.contains(&id.sid));
        }
    }

    pub(super) fn retain(&self, keep: impl Fn(&TranscriptId) -> bool) {
        self.speech.retain(|id, _| keep(id));
        self.calls.retain(|id, _| keep(id));
        self.files.retain(|id, _| keep(id));
    }

    fn has_on<const PART: usize>(&self, shelf: &Shelf<PART>, id: &TranscriptId) -> bool {
        shelf.contains_key(id) || self.cache.has::<Indexer<PART>>(id)
    }

    fn get_from<const PART: usize>(
        &self,
        shelf: &Shelf<PART>,
        listed: &Listed,
        cancel: &Cancel,
    ) -> io::Result<Option<Arc<Index>>> {
        let known = shelf.get(&listed.id).map(|slot| slot.clone());
        let slot = known.unwrap_or_else(|| {
            let room = Room { bytes: 0, of_all: self.held_bytes.clone() };
            let empty = Arc::new(Mutex::new(Held { reading: Reading::default(), room }));
            shelf.entry(listed.id.clone()).or_insert(empty).clone()
        });
        let mut held = slot.lock();
        let is_repeated = held.room.bytes > 0;
        if !is_repeated || !held.reading.is_current(&listed.stamp) {
            let outcome = self.catch_up(&mut held.reading, listed, cancel);
            let size = held.reading.digest.0.size();
            if !matches!(outcome, Ok(true)) || !held.room.resize(size) {
                shelf.remove(&listed.id);
            }
            if !outcome? {
                return Ok(None);
            }
        }
        // Signatures cost more than one search saves by them.
        let index = &mut held.reading.digest.0;
        if is_repeated && !index.messages.is_signed() {
            Arc::make_mut(index).messages.sign();
        }
        Ok(Some(index.clone()))
    }

    /// False if the transcript has just gone.
    fn catch_up<const PART: usize>(
        &self,
        reading: &mut Reading<Indexer<PART>>,
        listed: &Listed,
        cancel: &Cancel,
    ) -> io::Result<bool> {
        if reading.end() == 0 {
            *reading = self.cache.load(&listed.id);
        }
        if !reading.is_current(&listed.stamp) {
            let Some(source) = listed.open()? else { return Ok(false) };
            reading.catch_up_checked(&source, cancel)?;
            let worth = RESAVE_BYTES.min(reading.end() / 64);
            self.cache.save(&listed.id, reading, worth);
        }
        if let Some(index) = Arc::get_mut(&mut reading.digest.0) {
            index.settle();
        }
        if Part::ALL[PART] == Part::Speech && listed.id.agent.is_none() {
            self.catalogue.learn(listed, reading, &reading.digest.0.facts);
        }
        Ok(true)
    }
}

impl Room {
    /// False if there is not that much room.
    fn resize(&mut self, bytes: usize) -> bool {
        self.of_all.fetch_sub(self.bytes, Relaxed);
        let grow = |all: usize| Some(all + bytes).filter(|all| *all <= HELD_BYTES);
        let fits = self.of_all.fetch_update(Relaxed, Relaxed, grow).is_ok();
        self.bytes = if fits { bytes } else { 0 };
        fits
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.of_all.fetch_sub(self.bytes, Relaxed);
    }
}
