//! Gives each incarnation of a transcript an id that outlives the broker.

use std::{
    fs::File,
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::fingerprint::{Change, Fingerprint, checksum};
use crate::{disk, source::Source};

/// So much of a file's end is checksummed at first sight. A `touch` or a move then needs no new id.
const CHECKED_BYTES: u64 = 16 << 20;
/// A mark is rewritten in place by one write, which is cheap enough for every append.
const STORED_BYTES: usize = 384;

/// A file's id, and what the file looked like when that id last held.
pub(super) struct Mark {
    state: State,
    store: Option<File>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct State {
    id: u64,
    seen: Fingerprint,
    checked_from: u64,
    checksum: u32,
}

impl Mark {
    /// A mark that is lost or cannot be stored only makes clients start their streams again.
    pub(super) fn load(path: &Path) -> io::Result<Self> {
        let stored = disk::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let store = File::options().write(true).create(true).truncate(false).mode(0o600).open(path).ok();
        let mark = Self { state: stored.map_or_else(State::fresh, Ok)?, store };
        if stored.is_none() {
            mark.save();
        }
        Ok(mark)
    }

    pub(super) fn file_id(&self) -> String {
        format!("{:016x}", self.state.id)
    }

    pub(super) fn end(&self) -> u64 {
        self.state.seen.end
    }

    pub(super) fn update(&mut self, source: &Source) -> io::Result<()> {
        let (now, change) = self.state.seen.update(source)?;
        if now == self.state.seen {
            return Ok(());
        }
        let continued = match change {
            Change::Continued => true,
            Change::Touched => self.state.is_intact(source, &now)?,
            Change::Replaced => false,
        };
        let mut state = if continued { self.state } else { State::fresh()? };
        let mut from = state.seen.end;
        if now.end - from > CHECKED_BYTES {
            from = now.end - CHECKED_BYTES;
            (state.checked_from, state.checksum) = (from, 0);
        }
        state.checksum = checksum(source, from..now.end, state.checksum)?;
        state.seen = now;
        self.state = state;
        self.save();
        Ok(())
    }

    fn save(&self) {
        let mut bytes = [b' '; STORED_BYTES];
        if let (Some(store), Ok(())) = (&self.store, serde_json::to_writer(&mut bytes[..], &self.state)) {
            let _ = store.write_all_at(&bytes, 0);
        }
    }
}

impl State {
    fn fresh() -> io::Result<Self> {
        let id = getrandom::u64().map_err(io::Error::other)?;
        Ok(Self { id, seen: Fingerprint::default(), checked_from: 0, checksum: 0 })
    }

    fn is_intact(&self, source: &Source, now: &Fingerprint) -> io::Result<bool> {
        let unchecked_part_is_safe = self.checked_from == 0 || now.stamp.modified == self.seen.stamp.modified;
        Ok(unchecked_part_is_safe && checksum(source, self.checked_from..self.seen.end, 0)? == self.checksum)
    }
}
