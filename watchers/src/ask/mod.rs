//! Which call a waiting session asks about, as far as its files tell.
//!
//! Claude Code records a call and its result, but neither the dialog nor the approval between them.
//! So a call with no result may be asked about, running, or waiting for its turn.

mod order;
mod overwrite;
mod tail;

use std::{
    collections::HashMap,
    io,
    time::{Duration, Instant},
};

use ccmsg_protocol::{AskedCall, CallDetail};
use order::Manner;
use parking_lot::Mutex;
pub use tail::asked_call;

use crate::{
    catalogue::{Catalogue, Listed},
    disk,
    record::Json,
    registry::Running,
    source::{Stamp, TranscriptId},
};

/// A dialog opens within this many milliseconds of its call's turn, unless a slow check comes between.
pub const DIALOG_DELAY: u64 = 2000;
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
    /// Its turn came no earlier than this.
    pub not_before: u64,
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
    tails: Mutex<HashMap<TranscriptId, Tail>>,
}

struct Tail {
    stamp: Stamp,
    calls: Vec<OpenCall>,
    used: Instant,
}

impl OpenCalls {
    pub fn new(catalogue: &Catalogue) -> Self {
        Self { catalogue: catalogue.clone(), tails: Mutex::default() }
    }

    /// The calls that a waiting session or its agents may be asking about, earliest first.
    /// Those with a key in `answered` are known not to be.
    pub fn of(&self, session: &Running, answered: &[u64]) -> io::Result<Vec<OpenCall>> {
        self.tails.lock().retain(|_, tail| tail.used.elapsed() < FORGET_AFTER);
        let Some(own) = self.catalogue.find(&session.sid)? else { return Ok(Vec::new()) };
        let mut calls = self.in_transcript(&own)?;
        let mut spawning_calls = Vec::new();
        for agent in self.catalogue.agents(&own)? {
            // An agent does not outlive its process.
            if agent.modified_at() >= session.claim.started_at {
                let mut theirs = self.in_transcript(&agent)?;
                spawning_calls.extend(name_agent(&agent, &mut theirs)?);
                calls.append(&mut theirs);
            }
        }
        calls.retain(|call| {
            fits_dialog(call, session)
                && !answered.contains(&call.key)
                && !call.asked.call_id.as_ref().is_some_and(|id| spawning_calls.contains(id))
        });
        order::rank(&mut calls, session);
        Ok(calls)
    }

    /// Whether the session waits for this agent, as opposed to working beside it.
    pub fn is_in_foreground(&self, session: &Running, agent_id: &str) -> io::Result<bool> {
        let Some(own) = self.catalogue.find(&session.sid)? else { return Ok(false) };
        let agents = self.catalogue.agents(&own)?;
        let Some(agent) = agents.iter().find(|agent| agent.id.agent.as_deref() == Some(agent_id)) else {
            return Ok(false);
        };
        let meta = read_meta(agent)?;
        Ok(Json::parse(&meta).is_some_and(|meta| meta.get("requestShape").is("foreground")))
    }

    fn in_transcript(&self, listed: &Listed) -> io::Result<Vec<OpenCall>> {
        let Some(stamp) = disk::stamp(&listed.path)? else { return Ok(Vec::new()) };
        let known = self.tails.lock().remove(&listed.id);
        let mut calls = match known {
            Some(tail) if tail.stamp == stamp => tail.calls,
            _ => tail::open_calls(listed)?,
        };
        calls.iter_mut().for_each(overwrite::compare);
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

/// Says on each call who makes it. Returns the id of the call that started the agent.
fn name_agent(agent: &Listed, calls: &mut [OpenCall]) -> io::Result<Option<String>> {
    if calls.is_empty() {
        return Ok(None);
    }
    let meta = read_meta(agent)?;
    let meta = Json::parse(&meta).unwrap_or_default();
    let name = ["name", "description", "agentType"].into_iter().find_map(|field| meta.get(field).string());
    for call in calls {
        call.asked.agent_id.clone_from(&agent.id.agent);
        call.asked.agent_name.clone_from(&name);
    }
    Ok(meta.get("toolUseId").string())
}

fn read_meta(agent: &Listed) -> io::Result<Vec<u8>> {
    Ok(disk::if_present(disk::read(&agent.path.with_extension("meta.json")))?.unwrap_or_default())
}
