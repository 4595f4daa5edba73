//! The hooks that wait on a broker for a decision.

use std::{
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use ccmsg_protocol::{AskedCall, CallDetail, Sid, WireError, limits::RECORD_BYTES, now_ms};
use ccmsg_watchers::{
    ask::{DIALOG_DELAY, OpenCall, OpenCalls, asked_call},
    conversation::{Call, REFUSED_FROM_ELSEWHERE},
    homes::Homes,
    platform,
    record::Json,
    registry::Running,
};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::{
    ask::{Answer, Chosen, no_longer_asked},
    target::{BETWEEN_READS, READS},
};

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// Less than a hook waits for its greeting.
const AGENT_KNOWN_WITHIN: Duration = Duration::from_millis(700);
const TRANSFER_WITHIN: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Hooks(Mutex<Vec<Arc<Hook>>>);

/// One waiting hook. Whatever it is told can decide no call but its own.
pub(crate) struct Hook {
    session: Running,
    call: AskedCall,
    input: Value,
    arrived_at: u64,
    stream: UnixStream,
}

impl Hooks {
    /// Keeps the hook until it leaves or its dialog has closed.
    pub(crate) fn serve(&self, stream: UnixStream, homes: &Homes, calls: &OpenCalls, changed: impl Fn(&Sid)) {
        let Some(hook) = Hook::read(stream, homes) else { return };
        if !hook.is_beside_a_dialog(calls) || (&hook.stream).write_all(b"\n").is_err() {
            return;
        }
        let hook = Arc::new(hook);
        self.0.lock().push(hook.clone());
        changed(&hook.session.sid);
        while hook.stays_connected() && hook.may_be_wanted() {}
        self.0.lock().retain(|other| !Arc::ptr_eq(other, &hook));
        changed(&hook.session.sid);
    }

    /// A request names no call, so it is told by what it asks and when. Of two that fit, neither is known
    /// to be this call's.
    pub(crate) fn waiting_for(&self, session: &Running, call: &OpenCall) -> Option<Arc<Hook>> {
        let hooks = self.0.lock();
        let mut fitting = hooks.iter().filter(|hook| {
            hook.belongs_to_wait(session) && hook.arrived_at >= call.not_before && hook.asks(&call.asked)
        });
        fitting.next().filter(|_| fitting.next().is_none()).cloned()
    }
}

impl Hook {
    pub(crate) fn give(&self, answer: &Answer) -> Result<(), WireError> {
        let output = json!({"hookEventName": "PermissionRequest", "decision": self.decision(answer)});
        let line = format!("{}\n", json!({"hookSpecificOutput": output}));
        (&self.stream).write_all(line.as_bytes()).map_err(|_| no_longer_asked())
    }

    /// In milliseconds.
    pub(crate) fn age(&self) -> u64 {
        now_ms().abs_diff(self.arrived_at)
    }

    fn decision(&self, answer: &Answer) -> Value {
        match answer {
            // A bare allow would leave a plan's dialog open.
            Answer::Allow if matches!(self.call.detail, CallDetail::Plan(_)) => {
                let mode = json!({"type": "setMode", "mode": "default", "destination": "session"});
                json!({"behavior": "allow", "updatedInput": self.input, "updatedPermissions": [mode]})
            }
            Answer::Allow => json!({"behavior": "allow"}),
            Answer::Deny(None) => json!({"behavior": "deny", "interrupt": true}),
            Answer::Deny(Some(reason)) => {
                json!({"behavior": "deny", "message": format!("{REFUSED_FROM_ELSEWHERE}{}", &**reason)})
            }
            Answer::Choices(choices) => {
                let answers =
                    choices.iter().map(|chosen| (chosen.question.text.clone(), spelled(chosen).into()));
                let mut input = self.input.clone();
                input["answers"] = Value::Object(answers.collect::<Map<_, _>>());
                json!({"behavior": "allow", "updatedInput": input})
            }
        }
    }

    /// `None` for a request that cannot be read, or that comes from a home which is not watched.
    fn read(stream: UnixStream, homes: &Homes) -> Option<Self> {
        stream.set_read_timeout(Some(TRANSFER_WITHIN)).ok()?;
        stream.set_write_timeout(Some(TRANSFER_WITHIN)).ok()?;
        let mut lines = BufReader::new((&stream).take(RECORD_BYTES)).lines();
        let pid = lines.next()?.ok()?.parse().ok()?;
        let line = lines.next()?.ok()?;
        stream.set_read_timeout(Some(CHECK_EVERY)).ok()?;

        let request = Json::parse(line.as_bytes())?;
        let session = find_entry(homes, pid, &request.get("session_id").text()?)?;
        let call =
            Call { id: Json::default(), tool: request.get("tool_name"), input: request.get("tool_input") };
        let mut asked = asked_call(&call, &request.get("cwd").text().unwrap_or_default());
        asked.agent_id = request.get("agent_id").string();
        let input = Value::Object(serde_json::from_slice(call.input.raw()).ok()?);
        Some(Self { session, call: asked, input, arrived_at: now_ms(), stream })
    }

    /// For an agent that works in the background, Claude Code shows no dialog while a hook runs.
    fn is_beside_a_dialog(&self, calls: &OpenCalls) -> bool {
        if self.session.headless {
            return false;
        }
        let Some(agent) = &self.call.agent_id else { return true };
        let deadline = Instant::now() + AGENT_KNOWN_WITHIN;
        loop {
            match calls.is_in_foreground(&self.session, agent) {
                Ok(Some(in_foreground)) => return in_foreground,
                Ok(None) if Instant::now() < deadline => thread::sleep(BETWEEN_READS),
                Ok(None) | Err(_) => return false,
            }
        }
    }

    fn asks(&self, call: &AskedCall) -> bool {
        let mut detail = call.detail.clone();
        let mut own = self.call.detail.clone();
        for detail in [&mut detail, &mut own] {
            match detail {
                CallDetail::Write(write) => write.diff = None,
                CallDetail::Other(other) => other.inputs.sort_by(|a, b| a.name.cmp(&b.name)),
                _ => {}
            }
        }
        let cautions_alike = self.call.caution.is_none() || self.call.caution == call.caution;
        call.tool == self.call.tool && call.agent_id == self.call.agent_id && detail == own && cautions_alike
    }

    /// A hook runs on after a Yes in the terminal, and may still be there when the next dialog opens.
    fn belongs_to_wait(&self, session: &Running) -> bool {
        session.sid == self.session.sid
            && session.claim.pid == self.session.claim.pid
            && session.is_waiting()
            && session.status_since.is_none_or(|since| since < self.arrived_at + DIALOG_DELAY)
    }

    /// Takes a moment, unless the hook leaves.
    fn stays_connected(&self) -> bool {
        let is_silence =
            |kind| matches!(kind, ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted);
        (&self.stream).read(&mut [0]).is_err_and(|error| is_silence(error.kind()))
    }

    fn may_be_wanted(&self) -> bool {
        let is_new = now_ms() < self.arrived_at + DIALOG_DELAY;
        let entry = Running::read(&self.session.home, self.session.claim.pid);
        platform::is_alive(&self.session.claim).unwrap_or(true)
            && (is_new || entry.is_none_or(|entry| self.belongs_to_wait(&entry)))
    }
}

/// An entry is rewritten in place just as a dialog opens, so a read that fails is repeated.
fn find_entry(homes: &Homes, pid: u32, sid: &str) -> Option<Running> {
    for _ in 0..READS {
        let mut entries = homes.paths().iter().filter_map(|home| Running::read(home, pid));
        if let Some(entry) = entries.find(|entry| entry.sid.as_str() == sid) {
            return Some(entry);
        }
        thread::sleep(BETWEEN_READS);
    }
    None
}

/// As Claude Code's own dialog puts it.
fn spelled(chosen: &Chosen) -> String {
    let labels = chosen.options.iter().map(|place| chosen.question.options[*place].label.as_str());
    labels.chain(chosen.text.as_deref()).collect::<Vec<_>>().join(", ")
}
