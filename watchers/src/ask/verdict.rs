//! How the dialog of a call was answered, as far as its transcript tells.

use std::io;

use super::OpenCall;
use crate::{
    record::{Block, Json, Kind, Record, scan},
    work::Cancel,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// `None` for a call that failed, in a version that does not record whether it ran.
    pub allowed: Option<bool>,
    /// The record says that the answer was given with keys, and so not by a hook.
    pub by_keys: bool,
}

impl OpenCall {
    /// Reads what was recorded since the call was found open. `None` while that says nothing of it.
    pub fn verdict(&self) -> io::Result<Option<Verdict>> {
        let Some(source) = self.transcript.open()? else { return Ok(None) };
        let end = source.lines_end()?;
        let id = self.asked.call_id.as_deref().unwrap_or_default();
        let mut verdict = None;
        let mut look = |record: &Record<'_>| verdict = verdict_in(record, id).or(verdict);
        scan(&source, self.open_at.min(end)..end, &Cancel::default(), &mut look)?;
        Ok(verdict)
    }
}

/// The id of the call that this record shows to have been allowed. Such a record is written at once, but only
/// for the session's own calls that may change something.
pub(super) fn started_call<'a>(record: &Record<'a>) -> Option<Json<'a>> {
    let is_start = record.kind == Kind::Other && record.field("type").is("call-started");
    is_start.then(|| record.field("toolUseId"))
}

fn verdict_in(record: &Record<'_>, id: &str) -> Option<Verdict> {
    if started_call(record).is_some_and(|started| started.is(id)) {
        return Some(Verdict { allowed: Some(true), by_keys: false });
    }
    let failed = record.blocks.iter().find_map(|block| match block {
        Block::Result { call_id, failed, .. } if call_id.is(id) => Some(*failed),
        _ => None,
    })?;
    let permission = record.field("permissionDecision");
    let decision = permission.get("decision");
    let allowed = if decision.is("reject") || record.field("toolDenialBeforeRun").is_true() {
        Some(false)
    } else if decision.is("accept") || !failed {
        Some(true)
    } else {
        None
    };
    let by_keys = permission.get("source").text().is_some_and(|source| source.starts_with("user"));
    Some(Verdict { allowed, by_keys })
}
