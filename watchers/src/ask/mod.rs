//! Which call a waiting session asks about, as far as its files tell.
//!
//! Claude Code records a call and its result, but not the dialog between them, and only some approvals.
//! So a call with no result may be asked about, running, or waiting for its turn.

mod agent;
mod order;
mod overwrite;
mod tail;
mod verdict;

use std::{
    collections::HashMap,
    io,
    time::{Duration, Instant},
};

use agent::Meta;
use ccmsg_guard::Guard;
use ccmsg_protocol::{AskedCall, CallDetail};
use order::Manner;
use parking_lot::Mutex;
pub use tail::asked_call;
pub use verdict::Verdict;

use crate::{
    catalogue::{Catalogue, Listed},
    disk,
    registry::Running,
    source::{Stamp, TranscriptId},
};

/// A dialog opens within this many milliseconds of its call's turn, unless a slow check comes between.
pub const DIALOG_DELAY: u64 = 2000;
/// A record reaches the transcript within this many milliseconds. Claude Code writes them ten times a second.
pub const RECORD_DELAY: u64 = 250;
const FORGET_AFTER: Duration = Duration::from_secs(60);

/// A call whose turn has come, and which has no result yet.
#[derive(Clone, Debug)]
pub struct OpenCall {
    /// Tells it from every other call, an identical one too.
    pub key: u64,
    /// Changes with the file that it would replace.
    pub revision: u64,
    pub asked: AskedCall,
    pub standing: Standing,
    /// It is recorded as allowed.
    pub has_started: bool,
    /// A hook that came before this time is another call's.
    pub not_before: u64,
    transcript: Listed,
    /// The transcript's length when it was found open.
    open_at: u64,
    manner: Manner,
    /// Its turn came no later than this.
    not_after: Option<u64>,
    /// The file that it was last compared with.
    compared: Option<Stamp>,
}

/// How likely it is that the dialog on screen is about a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Certain,
    Possible,
    /// It seems to be running, or to be next in line.
    Unlikely,
}

/// Finds open calls. A transcript's end is read again only after it changed.
pub struct OpenCalls {
    catalogue: Catalogue,
    guard: Guard,
    tails: Mutex<HashMap<TranscriptId, Tail>>,
}

struct Tail {
    stamp: Stamp,
    calls: Vec<OpenCall>,
    used: Instant,
}

impl OpenCalls {
    pub fn new(catalogue: &Catalogue, guard: &Guard) -> Self {
        Self { catalogue: catalogue.clone(), guard: guard.clone(), tails: Mutex::default() }
    }

    /// The calls that a waiting session or its agents may be asking about, earliest first.
    /// Those for which `is_over` holds are known not to be.
    pub fn of(&self, session: &Running, is_over: impl Fn(&OpenCall) -> bool) -> io::Result<Vec<OpenCall>> {
        self.tails.lock().retain(|_, tail| tail.used.elapsed() < FORGET_AFTER);
        let Some(own) = self.catalogue.find(&session.sid)? else { return Ok(Vec::new()) };
        let mut calls = self.in_transcript(&own)?;
        let spawns = calls.iter().filter(|call| matches!(call.asked.detail, CallDetail::Agent(_)));
        let first_spawn = spawns.map(|call| call.not_before).min();

        // A call whose agent has begun is past its dialog.
        let mut spawning_calls = Vec::new();
        for agent in self.catalogue.agents(&own)? {
            // An agent does not outlive its process.
            if agent.modified_at() < session.claim.started_at {
                continue;
            }
            let theirs = self.in_transcript(&agent)?;
            if theirs.is_empty() && first_spawn.is_none_or(|spawn| agent.modified_at() < spawn) {
                continue;
            }
            let meta = Meta::beside(&agent.path)?.unwrap_or_default();
            spawning_calls.extend(meta.started_by);
            for mut call in theirs {
                call.asked.agent_id.clone_from(&agent.id.agent);
                call.asked.agent_name.clone_from(&meta.name);
                calls.push(call);
            }
        }
        calls.retain(|call| {
            fits_dialog(call, session)
                && !is_over(call)
                && !call.asked.call_id.as_ref().is_some_and(|id| spawning_calls.contains(id))
        });
        order::rank(&mut calls, session);
        Ok(calls)
    }

    /// Whether the session waits for this agent, as opposed to working beside it. `None` until that is on disk.
    pub fn is_in_foreground(&self, session: &Running, agent_id: &str) -> io::Result<Option<bool>> {
        let own = self.catalogue.find(&session.sid)?;
        let transcript = own.map_or_else(|| session.likely_transcript(), |own| own.path);
        Ok(Meta::find(&transcript, agent_id)?.map(|meta| meta.in_foreground))
    }

    fn in_transcript(&self, listed: &Listed) -> io::Result<Vec<OpenCall>> {
        let Some(stamp) = disk::stamp(&listed.path)? else { return Ok(Vec::new()) };
        let known = self.tails.lock().remove(&listed.id);
        let mut calls = match known {
            Some(tail) if tail.stamp == stamp => tail.calls,
            _ => tail::open_calls(listed)?,
        };
        calls.iter_mut().for_each(|call| overwrite::compare(call, &self.guard));
        let tail = Tail { stamp, calls: calls.clone(), used: Instant::now() };
        self.tails.lock().insert(listed.id.clone(), tail);
        Ok(calls)
    }
}

fn fits_dialog(call: &OpenCall, session: &Running) -> bool {
    let is_question = matches!(call.asked.detail, CallDetail::Question(_));
    match session.waiting_for.as_deref() {
        Some("dialog open") => false,
        Some("input needed") => is_question,
        Some("permission prompt") => !is_question,
        _ => true,
    }
}
