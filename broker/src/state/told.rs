//! What a person has been told of, so that nothing is told twice.

use std::{collections::HashMap, io};

use ccmsg_protocol::now_ms;
use parking_lot::Mutex;
use rusqlite::params;

use super::database::Database;

/// A key is forgotten once it has not been renewed for this long.
const KEPT_MS: u64 = 30 * 24 * 3600 * 1000;

pub(crate) struct Told {
    database: Database,
    /// In memory too, so that a full disk repeats nothing while the broker runs.
    times: Mutex<HashMap<String, u64>>,
}

impl Told {
    pub(crate) fn load(database: &Database) -> rusqlite::Result<Self> {
        let connection = database.lock();
        let mut statement = connection.prepare("SELECT id, told_at FROM told_events")?;
        let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let times = rows.collect::<Result<_, _>>()?;
        Ok(Self { database: database.clone(), times: Mutex::new(times) })
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.times.lock().contains_key(key)
    }

    /// Adds or renews these keys. They count from now on even if the disk fails. Blocks.
    pub(crate) fn add(&self, keys: &[String]) -> io::Result<()> {
        let now = now_ms();
        let oldest = now.saturating_sub(KEPT_MS);
        let mut times = self.times.lock();
        times.extend(keys.iter().map(|key| (key.clone(), now)));
        times.retain(|_, at| *at >= oldest);
        drop(times);
        self.store(keys, now, oldest).map_err(io::Error::other)
    }

    fn store(&self, keys: &[String], now: u64, oldest: u64) -> rusqlite::Result<()> {
        let mut connection = self.database.lock();
        let transaction = connection.transaction()?;
        for key in keys {
            transaction.execute(
                "INSERT OR REPLACE INTO told_events (id, told_at) VALUES (?, ?)",
                params![key, now],
            )?;
        }
        transaction.execute("DELETE FROM told_events WHERE told_at < ?", [oldest])?;
        transaction.commit()
    }
}
