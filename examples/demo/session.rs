//! A stand-in for one Claude Code session: a real process, its registry entry and its transcript.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, UNIX_EPOCH},
};

use ccmsg_protocol::now_ms;
use serde_json::{Value, json};

use crate::write;

pub(crate) const CONFIG_HOME: &str = "claude";
const ENVIRONMENT: [(&str, &str); 3] =
    [("EDITOR", "vi"), ("NODE_ENV", "development"), ("PAYMENTS_API_KEY", "not-a-real-key")];
/// The time that each record of a back story takes.
const STEP_MS: u64 = 4000;
const COMPACT_AT_TOKENS: u64 = 160_000;

pub(crate) struct Session {
    pub(crate) sid: String,
    process: Child,
    entry: Value,
    entry_path: PathBuf,
    transcript_path: PathBuf,
    cwd: PathBuf,
    clock: u64,
    records: u64,
    tokens: u64,
}

impl Session {
    /// `place` is a repository's name and its branch. The back story starts `minutes_ago`.
    pub(crate) fn start(root: &Path, title: &str, place: (&str, &str), minutes_ago: u64) -> io::Result<Self> {
        // It waits on its input, so it ends with the demo even if that is killed.
        let process = Command::new("/bin/cat").env_clear().envs(ENVIRONMENT).stdin(Stdio::piped()).spawn()?;
        let (pid, home) = (process.id(), root.join(CONFIG_HOME));
        let sid = format!("{pid:08x}-0000-4000-8000-000000000000");
        let cwd = root.join(pid.to_string()).join(place.0);
        write(&cwd.join(".git/HEAD"), format!("ref: refs/heads/{}\n", place.1))?;
        let mut session = Self {
            process,
            entry: json!({"pid": pid, "sessionId": sid, "cwd": cwd, "startedAt": now_ms(), "name": title}),
            entry_path: home.join(format!("sessions/{pid}.json")),
            transcript_path: home.join(format!("projects/{}/{sid}.jsonl", place.0)),
            sid,
            cwd,
            clock: now_ms() - minutes_ago * 60_000,
            records: 0,
            tokens: 14_000 + 700 * title.len() as u64,
        };
        write(
            &session.transcript_path,
            format!("{}\n", json!({"type": "custom-title", "customTitle": title})),
        )?;
        // Where the kernel's start time identifies the process, the stated one is free to fit the story.
        if let Ok(stat) = fs::read_to_string(format!("/proc/{pid}/stat")) {
            session.entry["procStart"] = json!(stat.split(' ').nth(21));
            session.entry["startedAt"] = json!(session.clock);
        }
        Ok(session)
    }

    /// Ends the back story: later records carry the present time.
    pub(crate) fn catch_up(&mut self) {
        self.clock = now_ms();
    }

    pub(crate) fn status(&mut self, status: &str, waiting_for: Option<&str>) -> io::Result<()> {
        self.entry["status"] = json!(status);
        self.entry["waitingFor"] = json!(waiting_for);
        self.entry["statusUpdatedAt"] = json!(self.clock);
        write(&self.entry_path, self.entry.to_string())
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
        self.append(json!({"type": "assistant", "isApiErrorMessage": true, "message": message}))
    }

    /// Makes a call, and returns its id.
    pub(crate) fn call(&mut self, tool: &str, input: Value) -> io::Result<String> {
        let id = format!("call_{}", self.records);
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
    pub(crate) fn plan(&mut self, subjects: &[&str], done: usize) -> io::Result<()> {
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

    pub(crate) fn end(&mut self) -> io::Result<()> {
        self.process.kill()?;
        self.process.wait().map(drop)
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

    /// Writes nothing once the process has gone, as after a kill from the dashboard.
    fn append(&mut self, mut record: Value) -> io::Result<()> {
        if self.process.try_wait()?.is_some() {
            return Ok(());
        }
        self.records += 1;
        self.clock = now_ms().min(self.clock + STEP_MS);
        let time = jiff::Timestamp::from_millisecond(self.clock as i64).map_err(io::Error::other)?;
        record["uuid"] = json!(format!("{}-{}", self.process.id(), self.records));
        record["timestamp"] = json!(time.to_string());
        record["cwd"] = json!(self.cwd);
        let mut file = File::options().append(true).open(&self.transcript_path)?;
        file.write_all(format!("{record}\n").as_bytes())?;
        file.set_modified(UNIX_EPOCH + Duration::from_millis(self.clock))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
