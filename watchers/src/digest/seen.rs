//! The record ids met so far. A resume can append old records again, and they count only once.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use crate::record::Json;

/// Eight bytes a record.
#[derive(Clone, Default)]
pub(crate) struct Seen {
    /// Sorted, as the cache holds them, so that loading builds nothing.
    stored: Vec<[u8; 8]>,
    fresh: HashSet<u64, foldhash::fast::RandomState>,
}

impl Seen {
    pub(crate) fn key(uuid: Json<'_>) -> Option<u64> {
        uuid.text().filter(|uuid| !uuid.is_empty()).map(|uuid| xxh3_64(uuid.as_bytes()))
    }

    /// True the first time, and for a record with no id.
    pub(crate) fn is_new(&mut self, uuid: Json<'_>) -> bool {
        Self::key(uuid).is_none_or(|key| {
            self.stored.binary_search(&key.to_be_bytes()).is_err() && self.fresh.insert(key)
        })
    }

    pub(crate) fn contains(&self, uuid: Json<'_>) -> bool {
        Self::key(uuid).is_some_and(|key| {
            self.fresh.contains(&key) || self.stored.binary_search(&key.to_be_bytes()).is_ok()
        })
    }

    pub(crate) fn as_bytes(&mut self) -> &[u8] {
        self.stored.extend(std::mem::take(&mut self.fresh).into_iter().map(u64::to_be_bytes));
        self.stored.sort_unstable_by_key(|key| u64::from_be_bytes(*key));
        self.stored.as_flattened()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self { stored: bytes.as_chunks().0.to_vec(), fresh: HashSet::default() }
    }
}
