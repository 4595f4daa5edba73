//! The stored rows, held in memory, and the list of ended sessions that is made of them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::RangeInclusive,
    sync::{Arc, Once},
    time::{Duration, Instant},
};

use ccmsg_protocol::{Sid, now_ms};

use crate::state::{
    database::Database,
    sessions::{self, StoredSession},
};

const LISTED_FOR_MS: u64 = 7 * 24 * 3600 * 1000;
/// A row is deleted only if two readings of the clock this far apart both call it too old, so that a
/// clock that is wrong for a while only hides it.
const DELETE_EVERY: Duration = Duration::from_secs(24 * 3600);
/// A row names no more of its earlier ids than this.
const MOST_PREVIOUS: usize = 32;

pub(super) struct Ledger {
    database: Database,
    rows: BTreeMap<Sid, Arc<StoredSession>>,
    /// The rows that are marked as connected.
    connected: BTreeSet<Sid>,
    unsaved: BTreeSet<Sid>,
    /// `None` after a change that it may depend on.
    past: Option<Arc<Past>>,
    /// When the clock was last read for deleting, and what it said.
    clock_read: (Instant, u64),
}

/// The sessions that have ended, and the ids under which some of them went on.
pub(crate) struct Past {
    /// Those of the last days, newest first.
    pub(crate) ended: Vec<Arc<StoredSession>>,
    /// How many of them have a row of their own.
    pub(super) row_count: u64,
    by_sid: HashMap<Sid, Arc<StoredSession>>,
    next: HashMap<Sid, Sid>,
    previous: HashMap<Sid, Vec<Sid>>,
    /// The times of day at which `ended` is right.
    holds_during: RangeInclusive<u64>,
}

impl Ledger {
    pub(super) fn load(database: &Database) -> anyhow::Result<Self> {
        let mut ledger = Self {
            database: database.clone(),
            rows: BTreeMap::new(),
            connected: BTreeSet::new(),
            unsaved: BTreeSet::new(),
            past: None,
            clock_read: (Instant::now(), now_ms()),
        };
        for row in sessions::load(database)? {
            ledger.put(row);
        }
        ledger.unsaved.clear();
        Ok(ledger)
    }

    pub(super) fn get(&self, sid: &Sid) -> Option<&Arc<StoredSession>> {
        self.rows.get(sid)
    }

    pub(super) fn connected(&self) -> impl Iterator<Item = &Arc<StoredSession>> {
        self.connected.iter().map(|sid| &self.rows[sid])
    }

    pub(super) fn put(&mut self, row: StoredSession) {
        let stays_connected =
            |old: &Arc<StoredSession>| old.connected && row.connected && old.continued_in == row.continued_in;
        if !self.rows.get(&row.sid).is_some_and(stays_connected) {
            self.past = None;
        }
        if row.connected {
            self.connected.insert(row.sid.clone());
        } else {
            self.connected.remove(&row.sid);
        }
        self.unsaved.insert(row.sid.clone());
        self.rows.insert(row.sid.clone(), Arc::new(row));
    }

    /// Does nothing if there is no such row.
    pub(super) fn change(&mut self, sid: &Sid, change: impl FnOnce(&mut StoredSession)) {
        if let Some(row) = self.rows.get(sid) {
            let mut row = StoredSession::clone(row);
            change(&mut row);
            self.put(row);
        }
    }

    /// The sessions that went on as this one.
    pub(super) fn predecessors(&self, sid: &Sid) -> Vec<Sid> {
        let linked = self.rows.values().filter(|row| row.continued_in.as_ref() == Some(sid));
        linked.map(|row| row.sid.clone()).collect()
    }

    /// Deletes the row of an ended session, with those of its earlier ids. Says whether there was one.
    pub(super) fn forget(&mut self, sid: &Sid) -> rusqlite::Result<bool> {
        if self.past().ended.iter().all(|row| row.sid != *sid) {
            return Ok(false);
        }
        let mut forgotten = BTreeSet::new();
        let mut pending = vec![sid.clone()];
        while let Some(sid) = pending.pop() {
            if !self.connected.contains(&sid) && forgotten.insert(sid.clone()) {
                pending.extend(self.predecessors(&sid));
            }
        }
        sessions::save(&self.database, forgotten.iter().map(|sid| (sid, None)))?;
        self.rows.retain(|sid, _| !forgotten.contains(sid));
        self.past = None;
        Ok(true)
    }

    /// It is the same `Arc` for as long as nothing in it has changed.
    pub(super) fn past(&mut self) -> Arc<Past> {
        let now = now_ms();
        self.past.take_if(|past| !past.holds_during.contains(&now));
        self.past.get_or_insert_with(|| Arc::new(Past::of(&self.rows, now))).clone()
    }

    /// What cannot be saved now, on a full disk say, is tried again at each call.
    pub(super) fn save(&mut self) {
        static WARNED: Once = Once::new();
        if self.clock_read.0.elapsed() >= DELETE_EVERY {
            self.delete_old(now_ms());
        }
        if self.unsaved.is_empty() {
            return;
        }
        let changes = self.unsaved.iter().map(|sid| (sid, self.rows.get(sid).map(Arc::as_ref)));
        match sessions::save(&self.database, changes) {
            Ok(()) => self.unsaved.clear(),
            Err(error) => WARNED.call_once(|| tracing::warn!("cannot save the list of sessions: {error}")),
        }
    }

    /// The database's log holds earlier versions of a row until it is emptied.
    pub(super) fn erase_old_versions(&self) {
        let _ = self.database.lock().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    }

    fn delete_old(&mut self, now: u64) {
        let surely_now = now.min(self.clock_read.1);
        self.clock_read = (Instant::now(), now);
        let is_old = |_: &Sid, row: &mut Arc<StoredSession>| !row.connected && expiry(row) <= surely_now;
        self.unsaved.extend(self.rows.extract_if(.., is_old).map(|(sid, _)| sid));
        self.past = None;
    }
}

impl Past {
    fn of(rows: &BTreeMap<Sid, Arc<StoredSession>>, now: u64) -> Self {
        let mut all: Vec<&Arc<StoredSession>> = rows.values().collect();
        all.sort_by_key(|row| Reverse(row.last_seen_at));
        let mut next = HashMap::new();
        let mut previous: HashMap<Sid, Vec<Sid>> = HashMap::new();
        for row in &all {
            if let Some(successor) = row.continued_in.as_ref().filter(|sid| rows.contains_key(sid)) {
                next.insert(row.sid.clone(), successor.clone());
                previous.entry(successor.clone()).or_default().push(row.sid.clone());
            }
        }
        all.retain(|row| !row.connected);
        let (listed, expired) = all.split_at(all.partition_point(|row| expiry(row) > now));
        let from = expired.first().map_or(0, |row| expiry(row));
        let until = listed.last().map_or(u64::MAX, |row| expiry(row) - 1);
        Self {
            ended: listed.iter().copied().cloned().collect(),
            row_count: listed.iter().filter(|row| !next.contains_key(&row.sid)).count() as u64,
            by_sid: all.into_iter().map(|row| (row.sid.clone(), row.clone())).collect(),
            next,
            previous,
            holds_during: from..=until,
        }
    }

    pub(crate) fn get(&self, sid: &Sid) -> Option<&Arc<StoredSession>> {
        self.by_sid.get(sid)
    }

    /// The id under which a session went on, if that one is known too.
    pub(super) fn successor(&self, sid: &Sid) -> Option<&Sid> {
        self.next.get(sid)
    }

    /// The ids that a session had before, oldest first.
    pub(super) fn previous_sids(&self, sid: &Sid) -> Vec<Sid> {
        let mut earlier: Vec<Sid> = self.previous.get(sid).cloned().unwrap_or_default();
        for index in 0..MOST_PREVIOUS {
            let Some(later) = earlier.get(index) else { break };
            earlier.extend(self.previous.get(later).into_iter().flatten().cloned());
        }
        earlier.truncate(MOST_PREVIOUS);
        earlier.reverse();
        earlier
    }
}

impl Default for Past {
    fn default() -> Self {
        Self::of(&BTreeMap::new(), 0)
    }
}

fn expiry(row: &StoredSession) -> u64 {
    row.last_seen_at.saturating_add(LISTED_FOR_MS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::database;

    #[test]
    fn a_row_is_deleted_once_two_readings_of_the_clock_call_it_old() {
        let folder = tempfile::tempdir().unwrap();
        let database = database::open(&folder.path().join("state.db")).unwrap();
        let mut ledger = Ledger::load(&database).unwrap();
        let sid = "00000001-0000-4000-8000-000000000000".parse().unwrap();
        let now = now_ms();
        ledger.put(StoredSession { last_seen_at: now, ..StoredSession::new(&sid) });

        let late = now + LISTED_FOR_MS;
        for (clock, kept) in [(late, 1), (now, 1), (late, 1), (late, 0)] {
            ledger.delete_old(clock);
            ledger.save();
            assert_eq!(sessions::load(&database).unwrap().len(), kept);
        }
    }
}
