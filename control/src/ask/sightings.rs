//! Since when each ask is known. No file says when a queued dialog came up.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const FORGET_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Sightings(Mutex<HashMap<String, Seen>>);

struct Seen {
    first: Instant,
    last: Instant,
}

impl Sightings {
    /// Notes that the ask is current, and says for how long it has been.
    pub(super) fn note(&self, id: &str) -> Duration {
        let now = Instant::now();
        let mut all = self.0.lock();
        all.retain(|_, seen| now - seen.last < FORGET_AFTER);
        let seen = all.entry(id.to_owned()).or_insert(Seen { first: now, last: now });
        seen.last = now;
        now - seen.first
    }
}
