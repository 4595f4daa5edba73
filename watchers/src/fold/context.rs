//! How full the context is, and how it got there.

use ccmsg_protocol::{ContextReading, SessionContextUsage};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::record::Record;

const MOST_READINGS: usize = 1024;

/// What the session's real replies say of its context and model.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Context {
    /// These two outlast a compaction.
    pub model: Option<String>,
    pub effort: Option<String>,
    current: Option<ContextReading>,
    /// Every reply whose number is a multiple of `2^thinned`.
    history: Vec<ContextReading>,
    thinned: u32,
    replies: u64,
    last_reply: Option<u64>,
    pub(super) replied_between: Option<(u64, u64)>,
}

impl Context {
    pub fn usage(&self) -> Option<SessionContextUsage> {
        let ContextReading { at, tokens } = *self.current.as_ref()?;
        let model = self.model.clone().unwrap_or_default();
        Some(SessionContextUsage { tokens, model, effort: self.effort.clone(), observed_at: at })
    }

    pub fn history(&self) -> Vec<ContextReading> {
        let latest = self.current.iter().filter(|current| self.history.last() != Some(current));
        self.history.iter().chain(latest).cloned().collect()
    }

    pub(super) fn read(&mut self, reply: &Record<'_>, at: u64) {
        let first_at = self.replied_between.map_or(at, |(first_at, _)| first_at);
        self.replied_between = Some((first_at, at));
        if reply.tokens == 0 && self.current.is_some() {
            return;
        }
        reply.model.store_in(&mut self.model);
        reply.effort.store_in(&mut self.effort);
        if reply.tokens > 0 {
            // One reply is several records, and the last has the full count.
            let id = reply.message_id.text().map(|id| xxh3_64(id.as_bytes()));
            let is_new = id.is_none() || id != self.last_reply;
            self.last_reply = id;
            self.record(ContextReading { at, tokens: reply.tokens }, is_new);
        }
    }

    pub(super) fn compact(&mut self) {
        self.current = None;
    }

    fn record(&mut self, reading: ContextReading, is_new: bool) {
        self.replies += u64::from(is_new);
        if self.history.len() == MOST_READINGS - 1 {
            self.history = self.history.iter().step_by(2).cloned().collect();
            self.thinned += 1;
        }
        let number = self.replies - 1;
        if number.is_multiple_of(1 << self.thinned) {
            self.history.truncate((number >> self.thinned) as usize);
            self.history.push(reading.clone());
        }
        self.current = Some(reading);
    }
}
