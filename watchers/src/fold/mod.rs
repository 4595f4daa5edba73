//! Folds a session's records into its status. No IO happens here.

mod context;
mod outline;
mod tasks;
mod team;
mod todos;
mod turn;

use std::collections::{HashMap, HashSet};

use ccmsg_protocol::{FileOrigin, SessionApiError, Sid};
pub use context::Context;
use indexmap::IndexMap;
pub use outline::Outline;
use serde::{Deserialize, Serialize};
pub(crate) use tasks::Tasks;
pub(crate) use team::Team;
pub use todos::Todos;
pub use turn::Turn;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    conversation,
    digest::{Cached, Digest, Seen},
    record::{Block, Json, Kind, Notification, Outcome, Record, Skip},
};

/// All that a session's own transcript says of its state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fold {
    /// Where the session started, or was last moved to. Other records follow its shell around.
    pub cwd: Option<String>,
    pub title: Option<String>,
    /// The title that Claude Code gave it unasked.
    pub made_up_title: Option<String>,
    first_prompt: Option<String>,
    last_reply: turn::LastReply,
    turn: Turn,
    turn_began_at: Option<u64>,
    continued_in: Option<Sid>,
    pub context: Context,
    pub api_error: Option<SessionApiError>,
    can_retry: Option<bool>,
    pub todos: Todos,
    pub(crate) tasks: Tasks,
    pub(crate) team: Team,
    /// Every absolute path that it read, wrote or was handed, as spelled.
    pub(crate) files: IndexMap<String, FileOrigin>,
    /// The calls by which it spawned agents itself.
    pub(crate) spawn_calls: HashSet<String>,
    /// By a hash of the call's id.
    unanswered: HashMap<u64, Call>,
    /// Likewise the latest successes that no known call was waiting for.
    unclaimed: [u64; 4],
    #[serde(skip)]
    seen: Seen,
}

/// A tool call whose result will matter, with the part of its input that will be needed then.
#[derive(Clone, Serialize, Deserialize)]
struct Call {
    at: u64,
    input: Input,
    /// Quick work can be reported as ended before its launch is.
    ended_early: Option<(String, u64)>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Input {
    File { path: String },
    Bash { description: String },
    Monitor { description: String },
    Agent { description: String, agent_type: Option<String> },
    Workflow { name: Option<String> },
    Stop { target: Option<String> },
    Message { to: Option<String> },
    TaskCreate { subject: Option<String>, description: Option<String> },
    TaskUpdate(todos::Update),
    TodoWrite,
}

impl Digest for Fold {
    fn skips(&self) -> Skip {
        if self.cwd.is_some() { Skip::UnknownTypes } else { Skip::Nothing }
    }

    fn apply(&mut self, record: &Record<'_>) {
        if self.cwd.is_none() {
            self.cwd = record.cwd.string();
        }
        if record.sidechain || record.kind == Kind::Other || !self.seen.is_new(record.uuid) {
            return;
        }
        let replied_at = if record.kind == Kind::Assistant { record.time().unwrap_or(0) } else { 0 };
        if let Some(step) = conversation::step(record) {
            if self.turn.is_begun_by(step, record) {
                self.turn_began_at = record.time();
            }
            self.turn = self.turn.after(step, replied_at);
        }
        if self.first_prompt.is_none() {
            self.first_prompt = conversation::title(record);
        }
        match record.kind {
            Kind::Assistant => self.apply_reply(record, replied_at),
            Kind::User => self.apply_turn(record),
            Kind::Attachment => self.apply_attachment(record),
            Kind::System if record.is_compaction() => self.context.compact(),
            Kind::QueueOperation => self.notify(record, record.queued_notification(), true),
            Kind::CustomTitle => self.title = record.title.string().filter(|title| !title.is_empty()),
            Kind::MadeUpTitle => self.made_up_title = record.title.string(),
            Kind::Relocated => self.cwd = record.moved_to().or(self.cwd.take()),
            Kind::ContinuedIn => self.continued_in = record.continued_in(),
            Kind::System | Kind::Other => {}
        }
    }
}

impl Cached for Fold {
    const FORMAT: &'static str = "fold5";

    fn bulk(&mut self) -> [&[u8]; 2] {
        [self.seen.as_bytes(), &[]]
    }

    fn restore(&mut self, seen: Vec<u8>, _: &[u8]) {
        self.seen = Seen::from_bytes(&seen);
    }
}

impl Fold {
    fn apply_reply(&mut self, record: &Record<'_>, at: u64) {
        if let Some(text) = record.error_text() {
            self.api_error = Some(SessionApiError { text: text.into_owned(), occurred_at: at });
            self.can_retry = conversation::can_retry(record);
        } else if record.is_real_reply() {
            self.api_error = None;
            // It was resumed under this id, whatever became of the other.
            self.continued_in = None;
            self.context.read(record, at);
            self.last_reply.read(record);
        }
        for block in &record.blocks {
            if let Block::Call { id, tool, input } = *block
                && let Some(id) = id.text()
                && let Some(input) = Input::of(&tool.text().unwrap_or_default(), input)
            {
                if matches!(input, Input::Agent { .. }) {
                    self.spawn_calls.insert(id.to_string());
                }
                let key = xxh3_64(id.as_bytes());
                let call = Call { at, input, ended_early: None };
                // A quick tool's result can be written before its call. These two need nothing from it.
                if matches!(call.input, Input::File { .. } | Input::TaskUpdate(_))
                    && self.unclaimed.contains(&key)
                {
                    self.apply_result(call, &Outcome::default(), || at);
                } else {
                    self.unanswered.insert(key, call);
                }
            }
        }
    }

    fn apply_turn(&mut self, record: &Record<'_>) {
        for block in &record.blocks {
            let Block::Result { call_id, failed, .. } = *block else { continue };
            let Some(key) = call_id.text().map(|id| xxh3_64(id.as_bytes())) else { continue };
            let call = self.unanswered.remove(&key);
            if failed || record.outcome.failed {
                continue;
            }
            if let Some(call) = call {
                self.apply_result(call, &record.outcome, || record.time().unwrap_or(0));
            } else {
                self.unclaimed.rotate_right(1);
                self.unclaimed[0] = key;
            }
        }
        for (name, text) in record.teammate_messages() {
            self.team.hear(name, &text, record.time());
        }
        self.notify(record, record.delivered_notification(), false);
    }

    fn apply_result(&mut self, call: Call, outcome: &Outcome<'_>, now: impl Fn() -> u64) {
        let result = outcome.whole;
        let launched = match call.input {
            Input::File { path } => return self.note_file(path, FileOrigin::Tool),
            Input::TaskCreate { subject, description } => {
                return self.todos.create(result.get("task"), subject, description);
            }
            Input::TaskUpdate(update) => return self.todos.update(update),
            Input::TodoWrite => return self.todos.replace(result.get("newTodos")),
            Input::Stop { target } if result.get("task_type").is("in_process_teammate") => {
                return self.team.stop(&target.unwrap_or_default());
            }
            Input::Stop { target } => return self.tasks.stop(result.get("task_id").id().or(target), now()),
            Input::Message { to } => {
                self.team.send(&to.unwrap_or_default(), now());
                return self.tasks.resume(result.get("resumedAgentId").id());
            }
            Input::Agent { .. } if result.get("status").is("teammate_spawned") => {
                return self.team.spawn(result, now());
            }
            Input::Agent { description, agent_type } => {
                self.tasks.launch_agent(result, description, agent_type, call.at, now())
            }
            Input::Bash { description } => {
                self.tasks.launch_shell(outcome.background_task_id, description, call.at)
            }
            Input::Monitor { description } => self.tasks.launch_monitor(result, description, call.at),
            Input::Workflow { name } => self.tasks.launch_workflow(result, name, call.at),
        };
        if let (Some(task_id), Some((status, at))) = (launched, call.ended_early) {
            self.tasks.end(&task_id, &status, at, true);
        }
    }

    fn apply_attachment(&mut self, record: &Record<'_>) {
        let attachment = record.attachment;
        match attachment.get("type").text().as_deref() {
            Some("file" | "edited_text_file") => {
                self.note_file(
                    attachment.get("filename").string().unwrap_or_default(),
                    FileOrigin::Attachment,
                );
            }
            Some("task_reminder") => self.todos.remind(attachment.get("content")),
            Some("queued_command") => self.notify(record, record.delivered_notification(), false),
            _ => {}
        }
    }

    fn notify(&mut self, record: &Record<'_>, notification: Option<Notification>, queued: bool) {
        let Some(Notification { task_ids, call_id, status: Some(status), .. }) = notification else { return };
        let at = record.time().unwrap_or(0);
        for task_id in &task_ids {
            self.tasks.end(task_id, &status, at, queued);
        }
        if let Some(call) = call_id.and_then(|id| self.unanswered.get_mut(&xxh3_64(id.as_bytes()))) {
            call.ended_early.get_or_insert((status, at));
        }
    }

    fn note_file(&mut self, path: String, origin: FileOrigin) {
        if path.starts_with('/') {
            self.files.entry(path).or_insert(origin);
        }
    }
}

impl Input {
    fn of(tool: &str, input: Json<'_>) -> Option<Self> {
        let field = |name: &str| input.get(name).string();
        let description = || field("description").or_else(|| field("command")).unwrap_or_default();
        Some(match tool {
            "Read" | "Edit" | "Write" | "MultiEdit" => Self::File { path: field("file_path")? },
            "NotebookEdit" => Self::File { path: field("notebook_path")? },
            "Bash" => Self::Bash { description: description() },
            "Monitor" => Self::Monitor { description: description() },
            "Agent" | "Task" => {
                Self::Agent { description: description(), agent_type: field("subagent_type") }
            }
            "Workflow" => Self::Workflow { name: field("name") },
            "TaskStop" | "KillShell" => Self::Stop { target: field("task_id").or_else(|| field("shell_id")) },
            "SendMessage" => Self::Message { to: field("to").or_else(|| field("recipient")) },
            "TaskCreate" => Self::TaskCreate { subject: field("subject"), description: field("description") },
            "TaskUpdate" => Self::TaskUpdate(todos::Update::of(input)?),
            "TodoWrite" => Self::TodoWrite,
            _ => return None,
        })
    }
}
