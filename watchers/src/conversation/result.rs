//! How a call ended, and what the person said about it.

use std::borrow::Cow;

use ccmsg_protocol::{CallOutcome, QuestionAnswer, ResultBody};

use super::{
    call::value_text,
    diff,
    entries::images,
    incoming::INTERRUPT_MARK,
    markup::{as_typed, element, join, plain, texts},
};
use crate::record::{Block, Json, Kind, Outcome, Record, blocks_of};

const REFUSAL: &str = "The user doesn't want to";
const BEFORE_REASON: &str = "the user said:\n";
/// Begins a refusal that ccmsg passes on. The person's reason follows.
pub const REFUSED_FROM_ELSEWHERE: &str =
    "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n";
const AFTER_REASON: &str = "\n\nNote: The user's next message";
/// One result, borrowed from its record.
pub(super) struct CallResult<'a, 'r> {
    /// Its record's line, and the tool's structured result. Both are missing if the record holds
    /// several results, since they could be of any one.
    line: Json<'a>,
    report: Outcome<'a>,
    pub(super) call_id: Json<'a>,
    failed: bool,
    pub(super) content: Json<'a>,
    /// The blocks between this result and the next.
    following: &'r [Block<'a>],
}

/// The text of each result in a record.
pub fn outputs<'a>(record: &Record<'a>) -> impl Iterator<Item = Cow<'a, str>> {
    results(record).map(|result| result.output())
}

/// The id of each call of which a record says that it was carried out.
pub fn succeeded_calls<'a>(record: &Record<'a>) -> impl Iterator<Item = Json<'a>> {
    results(record).filter(|result| !result.failed && !record.outcome.failed).map(|result| result.call_id)
}

pub(super) fn results<'a, 'r>(record: &'r Record<'a>) -> impl Iterator<Item = CallResult<'a, 'r>> {
    let groups = record.blocks.chunk_by(|_, next| !matches!(next, Block::Result { .. }));
    let is_single = record.blocks.iter().filter(|block| matches!(block, Block::Result { .. })).count() == 1;
    let (line, report) = if is_single { (record.line, record.outcome) } else { Default::default() };
    groups.filter_map(move |group| match *group {
        [Block::Result { call_id, failed, content }, ref following @ ..] if record.kind == Kind::User => {
            Some(CallResult { line, report, call_id, failed, content, following })
        }
        _ => None,
    })
}

impl<'a> CallResult<'a, '_> {
    pub(super) fn body(&self) -> ResultBody {
        let report = self.report.whole;
        let output = self.output();
        let outcome = self.outcome(&output);
        let answers = self.answers();
        let diff = diff::applied(report);
        let plan = report.get("plan").string().filter(|_| report.get("isAgent").exists());
        let agent_id = report.get("agentId").string();
        let status = report.get("status");
        let is_receipt = status.is("async_launched") || status.is("teammate_spawned");
        let (exit_code, output) = split_exit_code(&output, outcome);

        // Where a field says it, the output is only Claude Code saying it again to the model.
        let is_said = is_receipt || diff.is_some() || plan.is_some() || !answers.is_empty();
        let is_said = is_said || report.get("newTodos").exists();
        let text = match outcome {
            CallOutcome::Refused => Cow::default(),
            CallOutcome::Interrupted if self.failed => Cow::default(),
            CallOutcome::Done if is_said => Cow::default(),
            CallOutcome::Done if agent_id.is_some() => {
                join(texts(&blocks_of(report.get("content")))).unwrap_or(output.into())
            }
            // Some of Claude Code's own tools answer the model in JSON.
            _ if output.starts_with('{') => report.get("message").text().unwrap_or(output.into()),
            _ => output.into(),
        };
        ResultBody {
            call_id: self.call_id.string().unwrap_or_default(),
            call: None,
            outcome,
            lines: text.lines().count() as u64,
            text: text.into_owned(),
            words: self.words().map(Cow::into_owned),
            answers,
            plan,
            diff,
            exit_code,
            background: (is_receipt || self.report.background_task_id.exists()).then_some(true),
            agent_id,
            images: images(&blocks_of(self.content)),
        }
    }

    /// The reason given with a refusal, or the note given with an approval.
    pub(super) fn words(&self) -> Option<Cow<'a, str>> {
        if !self.failed {
            let notes = texts(self.following).filter(|text| !text.starts_with(INTERRUPT_MARK));
            return join(notes.map(as_typed));
        }
        if let Some(reason) = self.line.get("userFeedback").text() {
            return join([as_typed(reason)].into_iter());
        }
        let output = self.output();
        let (_, reason) = output.strip_prefix(REFUSAL)?.split_once(BEFORE_REASON)?;
        let reason = reason.split(AFTER_REASON).next()?;
        Some(reason.trim().to_owned().into())
    }

    /// Whether the person said no at a dialog, and nothing more.
    pub(super) fn is_bare_refusal(&self) -> bool {
        self.failed
            && self.line.get("toolDenialBeforeRun").is_true()
            && self.line.get("toolDenialByPerson").is_true()
    }

    pub(super) fn answers(&self) -> Vec<QuestionAnswer> {
        let report = self.report.whole;
        if !self.report.has_answers || !report.get("questions").exists() {
            return Vec::new();
        }
        let annotations = report.get("annotations");
        let answers = report.get("answers").fields().into_iter().map(|(question, answer)| {
            let chosen =
                join(answer.items().into_iter().map(value_text)).unwrap_or_else(|| value_text(answer));
            let notes = annotations.get(&question).get("notes").text();
            let answer = join([chosen].into_iter().chain(notes).map(as_typed)).unwrap_or_default();
            QuestionAnswer { question, answer: answer.into_owned() }
        });
        answers.collect()
    }

    fn output(&self) -> Cow<'a, str> {
        let text = join(texts(&blocks_of(self.content))).unwrap_or_default();
        plain(without_wrapper(without_reminders(text)))
    }

    fn outcome(&self, output: &str) -> CallOutcome {
        let report = &self.report;
        if !self.failed && !report.failed {
            let was_stopped = report.interrupted && !report.background_task_id.exists();
            return if was_stopped { CallOutcome::Interrupted } else { CallOutcome::Done };
        }
        let denial = self.line.get("toolDenialKind");
        let was_running = self.line.get("toolCallEnded").is("stopped_during_run");
        if was_running || denial.is("interrupted") || output.starts_with(INTERRUPT_MARK) {
            CallOutcome::Interrupted
        } else if denial.is("user-rejected") {
            CallOutcome::Refused
        } else if output.starts_with(REFUSAL) {
            // Old versions write this for Escape too, and only a refusal can have a reason.
            if self.words().is_some() { CallOutcome::Refused } else { CallOutcome::Interrupted }
        } else {
            CallOutcome::Failed
        }
    }
}

fn split_exit_code(output: &str, outcome: CallOutcome) -> (Option<u64>, &str) {
    let (first, rest) = output.split_once('\n').unwrap_or((output, ""));
    match first.strip_prefix("Exit code ").and_then(|code| code.parse().ok()) {
        Some(code) if outcome == CallOutcome::Failed => (Some(code), rest),
        _ => (None, output),
    }
}

/// Output without the element that marks it as an error, or as the start of a longer one.
pub(super) fn without_wrapper(text: Cow<'_, str>) -> Cow<'_, str> {
    let opens_with = |name: &&str| text.strip_prefix('<').is_some_and(|rest| rest.starts_with(name));
    let wrapper = ["tool_use_error", "persisted-output"].into_iter().find(opens_with);
    match wrapper.and_then(|name| element(&text, name)) {
        Some(content) => content.trim().to_owned().into(),
        None => text,
    }
}

/// Output without the reminders to the model that were put after it.
fn without_reminders(text: Cow<'_, str>) -> Cow<'_, str> {
    let mut kept = text.trim_end();
    while kept.ends_with("</system-reminder>")
        && let Some(start) = kept.rfind("<system-reminder>")
    {
        kept = kept[..start].trim_end();
    }
    match text {
        Cow::Borrowed(text) => Cow::Borrowed(&text[..kept.len()]),
        Cow::Owned(_) => Cow::Owned(kept.to_owned()),
    }
}
