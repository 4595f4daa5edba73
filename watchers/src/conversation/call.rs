//! A session's use of a tool.

use std::borrow::Cow;

use ccmsg_protocol::{
    AgentDetail, CallBody, CallDetail, CallInput, CommandDetail, EditDetail, MessageDetail, OtherDetail,
    PlanDetail, Question, QuestionDetail, QuestionOption, ReadDetail, ToolFamily, WriteDetail,
};

use super::{
    diff,
    markup::{first_line, join},
};
use crate::record::{Block, Json, Kind, Record};

const SUMMARY_CHARS: usize = 120;
/// The input that says most about a call is the first of these that it has.
const TELLING_INPUTS: [&str; 13] = [
    "command",
    "file_path",
    "notebook_path",
    "pattern",
    "url",
    "query",
    "subject",
    "description",
    "skill",
    "path",
    "task_id",
    "plan",
    "prompt",
];
/// Deeper than this, an input is taken as the JSON that it is.
const INPUT_DEPTH: usize = 8;

/// A call, borrowed from its record.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Missing where the call does not come from a transcript.
    pub id: Json<'a>,
    pub tool: Json<'a>,
    pub input: Json<'a>,
}

/// What a call does with the file at a path.
pub enum FileUse<'a> {
    Read(Cow<'a, str>),
    Change(Cow<'a, str>),
}

/// The calls that a record makes.
pub fn calls<'a>(record: &Record<'a>) -> impl Iterator<Item = Call<'a>> {
    record.blocks.iter().filter_map(|block| match *block {
        Block::Call { id, tool, input } if record.kind == Kind::Assistant => Some(Call { id, tool, input }),
        _ => None,
    })
}

impl<'a> Call<'a> {
    /// The call as an entry, with nothing cut.
    pub fn body(&self) -> CallBody {
        CallBody {
            id: self.id.string().unwrap_or_default(),
            tool: self.tool.string().unwrap_or_default(),
            summary: self.summary(),
            detail: self.detail(),
        }
    }

    /// What it asks for, with nothing cut. A known tool with an input of another shape is `Other`.
    pub fn detail(&self) -> CallDetail {
        self.known_detail().unwrap_or_else(|| {
            let inputs = self.input.fields().into_iter();
            let inputs =
                inputs.map(|(name, value)| CallInput { name, value: value_text(value).into_owned() });
            CallDetail::Other(OtherDetail { family: self.family(), inputs: inputs.collect() })
        })
    }

    /// One short line. It ends in `…` if the input that it shows goes on.
    pub fn summary(&self) -> String {
        let input = |name: &str| self.input.get(name).text();
        let text = match &*self.tool.text().unwrap_or_default() {
            "AskUserQuestion" => self.words(),
            "ExitPlanMode" => {
                let plan = input("plan").unwrap_or_default();
                return first_line(plan.trim_start_matches(['#', ' ', '\n']), SUMMARY_CHARS);
            }
            "TaskUpdate" => self.input.get("taskId").id().map(|id| {
                let change = input("status").or_else(|| input("subject")).unwrap_or("changed".into());
                format!("Task {id}: {change}").into()
            }),
            "TodoWrite" => {
                let todos = self.input.get("todos").items();
                let done = todos.iter().filter(|todo| todo.get("status").is("completed")).count();
                Some(format!("{done} of {} done", todos.len()).into())
            }
            "SendMessage" => input("to").map(|to| to + ": " + value_text(self.input.get("message"))),
            _ => TELLING_INPUTS.into_iter().find_map(input),
        };
        let text = text.unwrap_or_else(|| self.input_text().replace('\n', " ").into());
        let line = first_line(&text, SUMMARY_CHARS);
        if text.trim().contains('\n') && !line.ends_with('…') { line + " …" } else { line }
    }

    /// The file that it asks to read or change. Those of a shell command cannot be told.
    pub fn file(&self) -> Option<FileUse<'a>> {
        let path = |name: &str| self.input.get(name).text();
        match &*self.tool.text()? {
            "Read" => path("file_path").map(FileUse::Read),
            "Edit" | "MultiEdit" | "Write" => path("file_path").map(FileUse::Change),
            "NotebookEdit" => path("notebook_path").map(FileUse::Change),
            _ => None,
        }
    }

    /// Every value in its input, each on a line of its own.
    pub fn input_text(&self) -> Cow<'a, str> {
        let mut values = Vec::new();
        collect_values(self.input, INPUT_DEPTH, &mut values);
        join(values.into_iter()).unwrap_or_default()
    }

    /// What it puts to the person: a plan, or questions.
    pub(super) fn words(&self) -> Option<Cow<'a, str>> {
        if self.tool.is("ExitPlanMode") {
            return self.input.get("plan").text();
        }
        if self.tool.is("AskUserQuestion") {
            let questions = self.input.get("questions").items();
            return join(questions.into_iter().filter_map(|question| question.get("question").text()));
        }
        None
    }

    fn known_detail(&self) -> Option<CallDetail> {
        let input = self.input;
        let text = |name: &str| input.get(name).string();
        Some(match &*self.tool.text()? {
            "Bash" | "PowerShell" | "Monitor" => CallDetail::Command(CommandDetail {
                command: text("command")?,
                description: text("description"),
            }),
            "Edit" => edit(text("file_path")?, &[input]),
            "MultiEdit" => edit(text("file_path")?, &input.get("edits").items()),
            "Write" => {
                let content = text("content")?;
                let lines = content.lines().count() as u64;
                CallDetail::Write(WriteDetail { path: text("file_path")?, content, lines, diff: None })
            }
            "Read" => CallDetail::Read(ReadDetail { path: text("file_path")? }),
            "Agent" | "Task" => CallDetail::Agent(AgentDetail {
                description: text("description").unwrap_or_default(),
                agent_type: text("subagent_type"),
                prompt: text("prompt")?,
            }),
            "SendMessage" => {
                let message = Some(input.get("message")).filter(|message| message.exists())?;
                CallDetail::Message(MessageDetail { to: text("to")?, text: value_text(message).into_owned() })
            }
            "AskUserQuestion" => {
                let questions = input.get("questions").items().into_iter().map(question);
                CallDetail::Question(QuestionDetail { questions: questions.collect::<Option<_>>()? })
            }
            "ExitPlanMode" => CallDetail::Plan(PlanDetail { plan: text("plan").unwrap_or_default() }),
            _ => return None,
        })
    }

    fn family(&self) -> ToolFamily {
        match &*self.tool.text().unwrap_or_default() {
            "Grep" | "Glob" | "LS" | "ToolSearch" => ToolFamily::Search,
            "WebFetch" | "WebSearch" => ToolFamily::Web,
            "TaskCreate" | "TaskUpdate" | "TaskGet" | "TaskList" | "TodoWrite" => ToolFamily::Tasks,
            "Agent" | "Task" | "SendMessage" | "Workflow" | "TeamCreate" | "TeamDelete" => ToolFamily::Agents,
            _ => ToolFamily::Other,
        }
    }
}

fn edit(path: String, edits: &[Json<'_>]) -> CallDetail {
    let pairs = edits
        .iter()
        .map(|edit| ["old_string", "new_string"].map(|side| edit.get(side).string().unwrap_or_default()));
    let everywhere = edits.iter().any(|edit| edit.get("replace_all").is_true());
    CallDetail::Edit(EditDetail {
        path,
        diff: diff::of_replacements(pairs),
        everywhere: everywhere.then_some(true),
    })
}

fn question(question: Json<'_>) -> Option<Question> {
    let options = question.get("options").items().into_iter().filter_map(|option| {
        Some(QuestionOption {
            label: option.get("label").string()?,
            description: option.get("description").string(),
        })
    });
    Some(Question {
        text: question.get("question").string()?,
        header: question.get("header").string(),
        multiple: question.get("multiSelect").is_true(),
        options: options.collect(),
    })
}

/// A string as it is, and any other value as it was written.
pub(super) fn value_text(value: Json<'_>) -> Cow<'_, str> {
    value.text().unwrap_or_else(|| String::from_utf8_lossy(value.raw()))
}

fn collect_values<'a>(value: Json<'a>, depth: usize, values: &mut Vec<Cow<'a, str>>) {
    let inner = match value.raw().first() {
        Some(b'{') if depth > 0 => value.fields().into_iter().map(|(_, inner)| inner).collect(),
        Some(b'[') if depth > 0 => value.items(),
        _ => return values.push(value_text(value)),
    };
    for value in inner {
        collect_values(value, depth - 1, values);
    }
}
