//! What a stand-in leaves on disk: its registry entry and its transcript.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{self, Command},
    time::{Duration, UNIX_EPOCH},
};

use ccmsg_protocol::now_ms;
use serde_json::{Value, json};

use crate::{CONFIG_HOME, write};

/// The version of Claude Code that it stands in for.
const VERSION: &str = "2.1.358";
/// The time that each record of a back story takes.
const STEP_MS: u64 = 4000;
const COMPACT_AT_TOKENS: u64 = 160_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Idle,
    Busy,
    Waiting(&'static str),
}

/// A call that waits for the person.
pub(crate) struct Asked {
    pub(crate) id: String,
    /// What its hook is told.
    pub(crate) request: Value,
}

pub(crate) struct Session {
    pub(crate) status: Status,
    pub(crate) asked: Option<Asked>,
    pub(crate) has_ended: bool,
    entry: Value,
    entry_path: PathBuf,
    transcript_path: PathBuf,
    cwd: PathBuf,
    clock: u64,
    records: u64,
    tokens: u64,
}

impl Session {
    pub(crate) fn new(home: &Path, sid: &str, inbox: &Path) -> io::Result<Self> {
        let pid = process::id();
        let cwd = env::current_dir()?;
        let config_home = home.join(CONFIG_HOME);
        let entry = json!({
            "pid": pid, "sessionId": sid, "cwd": cwd, "startedAt": now_ms(), "version": VERSION,
            "messagingSocketPath": inbox, "tmux": place_in_tmux(),
        });
        fs::create_dir_all(config_home.join("projects/demo"))?;
        Ok(Self {
            status: Status::Idle,
            asked: None,
            has_ended: false,
            entry,
            entry_path: config_home.join(format!("sessions/{pid}.json")),
            transcript_path: config_home.join(format!("projects/demo/{sid}.jsonl")),
            cwd,
            clock: now_ms(),
            records: 0,
            tokens: 14_000,
        })
    }

    /// Starts a back story.
    pub(crate) fn go_back(&mut self, minutes: u64) {
        self.clock = now_ms() - minutes * 60_000;
        self.tokens += 900 * minutes;
    }

    /// Ends the back story: later records carry the present time.
    pub(crate) fn catch_up(&mut self) {
        self.clock = now_ms();
    }

    pub(crate) fn set_status(&mut self, status: Status) -> io::Result<()> {
        let (word, waiting_for) = match status {
            Status::Idle => ("idle", None),
            Status::Busy => ("busy", None),
            Status::Waiting(what) => ("waiting", Some(what)),
        };
        self.status = status;
        self.entry["status"] = json!(word);
        self.entry["waitingFor"] = json!(waiting_for);
        self.entry["statusUpdatedAt"] = json!(self.clock);
        fs::write(&self.entry_path, self.entry.to_string())
    }

    pub(crate) fn rename(&mut self, title: &str) -> io::Result<()> {
        self.entry["name"] = json!(title);
        self.append(json!({"type": "custom-title", "customTitle": title}))?;
        self.set_status(self.status)
    }

    pub(crate) fn enqueue(&mut self, text: &str) -> io::Result<()> {
        self.append(json!({"type": "queue-operation", "operation": "enqueue", "content": text}))
    }

    pub(crate) fn hear_peer(&mut self, text: &str) -> io::Result<()> {
        self.append(json!({"type": "queue-operation", "operation": "dequeue"}))?;
        self.append(
            json!({"type": "user", "isMeta": true, "origin": {"kind": "peer"}, "message": {"content": text}}),
        )
    }

    /// Makes a call that needs the person.
    pub(crate) fn ask(&mut self, tool: &str, input: Value) -> io::Result<()> {
        let request = json!({"session_id": self.entry["sessionId"], "cwd": self.cwd, "tool_name": tool, "tool_input": input});
        self.asked = Some(Asked { id: self.call(tool, input)?, request });
        self.set_status(Status::Waiting(if tool == "AskUserQuestion" {
            "input needed"
        } else {
            "permission prompt"
        }))
    }

    /// Takes a hook's decision, unless its call is no longer asked about.
    pub(crate) fn decide(&mut self, call: &str, decision: &Value) -> io::Result<()> {
        if self.asked.as_ref().is_none_or(|asked| asked.id != call) {
            return Ok(());
        }
        if decision["interrupt"] == true {
            return self.interrupt();
        }
        self.asked = None;
        let is_denied = decision["behavior"] == "deny";
        let output = decision["message"].as_str().unwrap_or("Done.");
        let result =
            json!({"type": "tool_result", "tool_use_id": call, "content": output, "is_error": is_denied});
        self.append(json!({"type": "user", "message": {"content": [result]}, "toolUseResult": decision["updatedInput"]}))?;
        self.say(if is_denied { "Understood, I will leave that." } else { "Thank you. That is settled." })?;
        self.set_status(Status::Busy)
    }

    pub(crate) fn interrupt(&mut self) -> io::Result<()> {
        if let Some(asked) = self.asked.take() {
            let result =
                json!({"type": "tool_result", "tool_use_id": asked.id, "content": "", "is_error": true});
            self.append(
                json!({"type": "user", "toolDenialKind": "user-rejected", "message": {"content": [result]}}),
            )?;
        } else if self.status == Status::Busy {
            self.append(json!({"type": "user", "message": {"content": "[Request interrupted by user]"}}))?;
        }
        self.set_status(Status::Idle)
    }

    pub(crate) fn prompt(&mut self, text: &str) -> io::Result<()> {
        self.append(json!({"type": "user", "origin": {"kind": "human"}, "message": {"content": text}}))
    }

    pub(crate) fn say(&mut self, text: &str) -> io::Result<()> {
        self.reply(json!({"type": "text", "text": text}))
    }

    pub(crate) fn think(&mut self, text: &str) -> io::Result<()> {
        self.reply(json!({"type": "thinking", "thinking": text}))
    }

    pub(crate) fn fail(&mut self, text: &str) -> io::Result<()> {
        let message = json!({"model": "<synthetic>", "content": [{"type": "text", "text": text}]});
        self.append(json!({"type": "assistant", "isApiErrorMessage": true, "apiErrorStatus": 529, "message": message}))
    }

    /// Makes a call, and returns its id.
    fn call(&mut self, tool: &str, input: Value) -> io::Result<String> {
        let id = format!("call_{}_{}", process::id(), self.records);
        self.reply(json!({"type": "tool_use", "id": id, "name": tool, "input": input}))?;
        Ok(id)
    }

    pub(crate) fn tool(&mut self, tool: &str, input: Value, output: &str, outcome: Value) -> io::Result<()> {
        let result =
            json!({"type": "tool_result", "tool_use_id": self.call(tool, input)?, "content": output});
        self.append(json!({"type": "user", "message": {"content": [result]}, "toolUseResult": outcome}))
    }

    pub(crate) fn run(&mut self, command: &str, output: &str) -> io::Result<()> {
        self.tool("Bash", json!({"command": command}), output, json!({}))
    }

    pub(crate) fn edit(&mut self, file: &str, old: &str, new: &str) -> io::Result<()> {
        let path = self.cwd.join(file);
        write(&path, new)?;
        self.tool(
            "Edit",
            json!({"file_path": path, "old_string": old, "new_string": new}),
            "Updated.",
            json!({}),
        )
    }

    /// Each task waits for the one before it, and the first `done` are completed.
    pub(crate) fn tasks(&mut self, subjects: &[&str], done: usize) -> io::Result<()> {
        let task = |(index, subject): (usize, &&str)| {
            let status = match index.cmp(&done) {
                std::cmp::Ordering::Less => "completed",
                std::cmp::Ordering::Equal => "in_progress",
                std::cmp::Ordering::Greater => "pending",
            };
            let blockers: Vec<String> = (index > 0).then(|| index.to_string()).into_iter().collect();
            json!({"id": (index + 1).to_string(), "subject": subject, "status": status, "blockedBy": blockers})
        };
        let tasks: Vec<Value> = subjects.iter().enumerate().map(task).collect();
        self.append(json!({"type": "attachment", "attachment": {"type": "task_reminder", "content": tasks}}))
    }

    pub(crate) fn delegate(&mut self, role: &str, task: &str, answer: &str) -> io::Result<()> {
        let id = format!("a{:016x}", self.records);
        let folder = self.transcript_path.with_extension("").join("subagents");
        let meta = json!({"agentType": role, "description": task, "finished": true});
        write(&folder.join(format!("agent-{id}.meta.json")), meta.to_string())?;
        let said = |kind, text| json!({"type": kind, "isSidechain": true, "message": {"content": text}});
        let lines = format!("{}\n{}\n", said("user", task), said("assistant", answer));
        write(&folder.join(format!("agent-{id}.jsonl")), lines)?;
        let input = json!({"description": task, "prompt": task, "subagent_type": role});
        self.tool("Agent", input, answer, json!({"status": "completed", "agentId": id}))
    }

    fn reply(&mut self, block: Value) -> io::Result<()> {
        self.tokens += 900 + self.records * 1777 % 4200;
        if self.tokens > COMPACT_AT_TOKENS {
            self.tokens /= 5;
            self.append(json!({"type": "system", "subtype": "compact_boundary"}))?;
        }
        let message =
            json!({"model": "demo-model", "content": [block], "usage": {"input_tokens": self.tokens}});
        self.append(json!({"type": "assistant", "message": message}))
    }

    fn append(&mut self, mut record: Value) -> io::Result<()> {
        self.records += 1;
        self.clock = now_ms().min(self.clock + STEP_MS);
        let time = jiff::Timestamp::from_millisecond(self.clock as i64).map_err(io::Error::other)?;
        record["uuid"] = json!(format!("{}-{}", process::id(), self.records));
        record["timestamp"] = json!(time.to_string());
        record["cwd"] = json!(self.cwd);
        let mut file = File::options().create(true).append(true).open(&self.transcript_path)?;
        file.write_all(format!("{record}\n").as_bytes())?;
        file.set_modified(UNIX_EPOCH + Duration::from_millis(self.clock))
    }
}

fn place_in_tmux() -> Option<String> {
    let pane = env::var("TMUX_PANE").ok()?;
    let format = "#{session_name}:#{window_id}.#{pane_id}";
    let output = Command::new("tmux").args(["display-message", "-p", "-t", &pane, format]).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
