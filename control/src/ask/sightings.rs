//! Since when each call is known to be asked about. No file says when a queued dialog came up.

use std::collections::HashMap;

use ccmsg_protocol::now_ms;
use ccmsg_watchers::{
    ask::{OpenCall, RECORD_DELAY},
    registry::Running,
};
use parking_lot::Mutex;

const FORGET_AFTER: u64 = 60_000;
/// A call that is still open this long into a later wait may be asked about after all.
const OVER_FOR: u64 = 1000;

/// By the call's key. All times are Unix milliseconds, as in a session's entry.
#[derive(Default)]
pub(super) struct Sightings(Mutex<HashMap<u64, Seen>>);

struct Seen {
    first: u64,
    last: u64,
}

impl Sightings {
    /// Notes that the session asks about the call, and says for how many milliseconds it has.
    pub(super) fn note(&self, session: &Running, call: &OpenCall) -> u64 {
        let now = now_ms();
        let mut all = self.0.lock();
        all.retain(|_, seen| now.abs_diff(seen.last) < FORGET_AFTER);
        let seen = all.entry(call.key).or_insert(Seen { first: now, last: now });
        seen.first = seen.first.min(now);
        seen.last = now;
        let began = session.status_since.filter(|since| *since <= now).unwrap_or(0);
        now - seen.first.max(began)
    }

    /// Whether the call's dialog belonged to the wait before this one. The entry tells of the next dialog
    /// before the transcript has the last one's result.
    pub(super) fn is_over(&self, session: &Running, call: &OpenCall) -> bool {
        let Some(since) = session.status_since.filter(|since| now_ms().abs_diff(*since) < OVER_FOR) else {
            return false;
        };
        self.0.lock().get(&call.key).is_some_and(|seen| seen.first + RECORD_DELAY < since)
    }
}
