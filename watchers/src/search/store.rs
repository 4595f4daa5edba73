//! Each transcript's speech: from memory, else from the cache, else from the transcript itself.

use std::{
    collections::{HashMap, HashSet},
    io,
};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::speech::Speech;
use crate::{
    catalogue::Listed,
    digest::{Cache, Reading},
    source::TranscriptId,
    work::Cancel,
};

/// The speech of a few gigabytes, which makes searching as one types quick.
const HELD_BYTES: usize = 64 << 20;
/// A little growth is read again each time, which is cheaper than rewriting a large cache file.
const RESAVE_BYTES: u64 = 256 << 10;

pub(super) struct Store {
    cache: Cache,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// A search takes out and puts back every entry: a box moves faster.
    by_id: HashMap<TranscriptId, Box<Reading<Speech>>>,
    bytes: usize,
    /// Tells whether any transcript has come or gone since.
    pruned_for: Option<u64>,
}

impl Store {
    pub(super) fn new(cache: Cache) -> Self {
        Self { cache, held: Mutex::default() }
    }

    /// Lends a transcript's current speech. `None` if the transcript has just gone.
    pub(super) fn with<T>(
        &self,
        listed: &Listed,
        cancel: &Cancel,
        look: impl FnOnce(&Speech) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let held = self.held.lock().take(&listed.id);
        let mut reading = held.unwrap_or_else(|| Box::new(self.cache.load(&listed.id)));
        // One search, as from a script, is no reason to spend memory.
        let is_repeated = reading.end() > 0;
        if !reading.is_current(&listed.stamp) {
            let Some(source) = listed.open()? else { return Ok(None) };
            reading.catch_up_checked(&source, cancel)?;
            let worth = RESAVE_BYTES.min(reading.end() / 64);
            self.cache.save(&listed.id, &mut reading, worth);
        }
        let seen = look(&reading.digest);
        if is_repeated {
            self.held.lock().put(&listed.id, reading);
        }
        Ok(seen)
    }

    /// What was said in a deleted transcript must not linger.
    pub(super) fn prune(&self, existing: &[Listed]) {
        let listing = existing
            .iter()
            .fold(0u64, |sum, it| sum.wrapping_add(xxh3_64(it.path.as_os_str().as_encoded_bytes())));
        if self.held.lock().pruned_for.replace(listing) != Some(listing) {
            self.held.lock().keep_only(existing);
        }
    }

    pub(super) fn cache(&self) -> &Cache {
        &self.cache
    }

    pub(super) fn release_memory(&self) {
        *self.held.lock() = Held::default();
    }
}

impl Held {
    fn take(&mut self, id: &TranscriptId) -> Option<Box<Reading<Speech>>> {
        self.by_id.remove(id).inspect(|reading| self.bytes -= reading.digest.size())
    }

    fn put(&mut self, id: &TranscriptId, reading: Box<Reading<Speech>>) {
        self.take(id);
        if self.bytes + reading.digest.size() <= HELD_BYTES {
            self.bytes += reading.digest.size();
            self.by_id.insert(id.clone(), reading);
        }
    }

    fn keep_only(&mut self, existing: &[Listed]) {
        let ids: HashSet<_> = existing.iter().map(|listed| &listed.id).collect();
        self.by_id.retain(|id, _| ids.contains(id));
        self.bytes = self.by_id.values().map(|reading| reading.digest.size()).sum();
    }
}
