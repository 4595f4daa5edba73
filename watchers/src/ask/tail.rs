//! The calls of a transcript's last reply that have no result.

use std::{
    collections::HashSet,
    io,
    path::{Component, Path, PathBuf},
};

use ccmsg_protocol::{AskedCall, CallDetail, EditDetail, ReadDetail, WriteDetail};
use xxhash_rust::xxh3::xxh3_64;

use super::{Manner, OpenCall, Standing, order, verdict::started_call};
use crate::{
    catalogue::Listed,
    conversation::{Call, calls},
    digest::Digest,
    record::{Block, Json, Kind, Record, Skip, scan},
    work::Cancel,
};

const FIRST_WINDOW: u64 = 256 << 10;

/// Reads ever more of the file's end, until that holds all of the last reply.
pub(super) fn open_calls(listed: &Listed) -> io::Result<Vec<OpenCall>> {
    let Some(source) = listed.open()? else { return Ok(Vec::new()) };
    let end = source.lines_end()?;
    let mut window = FIRST_WINDOW;
    loop {
        let mut reply = LastReply {
            listed,
            end,
            message: None,
            answered: false,
            whole: false,
            open: Vec::new(),
            closed: HashSet::new(),
        };
        scan(&source, end.saturating_sub(window)..end, &Cancel::default(), &mut reply)?;
        if reply.whole || window >= end {
            order::keep_started(&mut reply.open);
            return Ok(reply.open);
        }
        window *= 4;
    }
}

/// A call as a person is asked about it. `cwd` is where its session works.
pub fn asked_call(call: &Call<'_>, cwd: &str) -> AskedCall {
    let mut detail = call.detail();
    if let CallDetail::Edit(EditDetail { path, .. })
    | CallDetail::Write(WriteDetail { path, .. })
    | CallDetail::Read(ReadDetail { path }) = &mut detail
    {
        *path = spelled_out(path, cwd).to_string_lossy().into_owned();
    }
    let leaves_sandbox = call.input.get("dangerouslyDisableSandbox").is_true();
    AskedCall {
        call_id: call.id.string(),
        tool: call.tool.string().unwrap_or_default(),
        summary: call.summary(),
        detail,
        caution: leaves_sandbox.then(|| "It would run outside the sandbox.".to_owned()),
        agent_id: None,
        agent_name: None,
    }
}

struct LastReply<'a> {
    listed: &'a Listed,
    end: u64,
    message: Option<String>,
    /// Whether a result has come since the reply began. No other reply can begin before that.
    answered: bool,
    /// Whether its beginning was seen.
    whole: bool,
    open: Vec<OpenCall>,
    /// The ids of calls that have a result, which may be written before its call.
    closed: HashSet<String>,
}

impl Digest for LastReply<'_> {
    fn apply(&mut self, record: &Record<'_>) {
        if record.sidechain && self.listed.id.agent.is_none() {
            return;
        }
        match record.kind {
            Kind::Assistant => self.add_calls(record),
            Kind::User => self.close_calls(record),
            _ => {}
        }
        if let Some(id) = started_call(record) {
            self.note_answer(id, record);
        }
    }

    fn skips(&self) -> Skip {
        // Only a session's own calls are recorded as started, and it may have thousands of agents.
        if self.listed.id.agent.is_some() { Skip::UnknownTypes } else { Skip::Nothing }
    }
}

impl LastReply<'_> {
    fn add_calls(&mut self, record: &Record<'_>) {
        let message = record.message_id.string();
        if self.answered && self.message.is_some() && message != self.message {
            self.begin();
        }
        self.message = message;
        for call in calls(record) {
            let id = call.id.string().unwrap_or_default();
            if self.closed.contains(&id) {
                continue;
            }
            let asked = asked_call(&call, &record.cwd.text().unwrap_or_default());
            let name = format!("{} {} {id} ", self.listed.id, record.offset);
            self.open.retain(|earlier| earlier.asked.call_id != asked.call_id);
            self.open.push(OpenCall {
                key: xxh3_64(&[name.as_bytes(), call.input.raw()].concat()),
                revision: 0,
                manner: Manner::of(&asked),
                asked,
                standing: Standing::Possible,
                has_started: false,
                transcript: self.listed.clone(),
                open_at: self.end,
                not_before: record.time().unwrap_or(0),
                not_after: record.time(),
                compared: None,
            });
        }
    }

    fn close_calls(&mut self, record: &Record<'_>) {
        let mut has_results = false;
        for block in &record.blocks {
            if let Block::Result { call_id, .. } = block {
                has_results = true;
                self.note_answer(*call_id, record);
                let id = call_id.string();
                self.open.retain(|call| call.asked.call_id != id);
                self.closed.extend(id);
            }
        }
        if has_results {
            self.answered = true;
            for call in &mut self.open {
                call.not_after = call.not_after.max(record.time());
                if !call.manner.shares {
                    call.not_before = call.not_before.max(call.not_after.unwrap_or(0));
                }
            }
        } else if !record.meta {
            // A prompt or an interrupt: calls before it that have no result will get none.
            self.begin();
            self.closed.clear();
        }
    }

    /// A hook runs on after a Yes in the terminal, and must not pass for that of an identical call.
    fn note_answer(&mut self, id: Json<'_>, record: &Record<'_>) {
        let id = id.string();
        let Some(answered) = self.open.iter_mut().find(|call| call.asked.call_id == id) else { return };
        answered.has_started = true;
        let detail = answered.asked.detail.clone();
        for twin in self.open.iter_mut().filter(|call| call.asked.detail == detail) {
            twin.not_before = twin.not_before.max(record.time().unwrap_or(0));
        }
    }

    fn begin(&mut self) {
        self.open.clear();
        self.answered = false;
        self.whole = true;
    }
}

/// The absolute path that Claude Code makes of what a model wrote. It follows no link.
fn spelled_out(path: &str, cwd: &str) -> PathBuf {
    let joined = match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => Path::new(cwd).join(path),
    };
    let mut plain = PathBuf::new();
    for part in joined.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
