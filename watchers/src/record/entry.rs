//! What a record means in the conversation: who said what.

use std::borrow::Cow;

use super::{Block, Json, Kind, Record, blocks_of};

const TEAMMATE_PREAMBLE: &str = "Another Claude session sent a message:";
const TEAMMATE_TAG: &str = "<teammate-message";
const NOTIFICATION_TAG: &str = "<task-notification>";
/// How Claude Code's own text begins in records that do not state their origin.
const NOT_A_PERSON: [&str; 9] = [
    TEAMMATE_PREAMBLE,
    TEAMMATE_TAG,
    NOTIFICATION_TAG,
    "[Request interrupted",
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-",
    "<system-reminder>",
];

/// One step of a conversation.
#[derive(Debug, PartialEq)]
pub enum Entry<'a> {
    Person(Cow<'a, str>),
    Assistant(Cow<'a, str>),
    Thinking(Cow<'a, str>),
    Call { id: Cow<'a, str>, tool: Cow<'a, str>, input: Json<'a> },
    Result { call_id: Cow<'a, str>, failed: bool, text: Cow<'a, str> },
    Teammate { name: String, text: String },
    Notification(Notification),
    Error(Cow<'a, str>),
    Compaction,
}

/// Word from background work.
#[derive(Debug, PartialEq)]
pub struct Notification {
    pub task_ids: Vec<String>,
    pub call_id: Option<String>,
    /// How the tasks ended; `None` for an event that ends nothing.
    pub status: Option<String>,
    pub summary: String,
    /// An agent's answer.
    pub result: Option<String>,
}

impl<'a> Record<'a> {
    /// Everything that this record adds to the conversation.
    pub fn entries(&self) -> Vec<Entry<'a>> {
        let mut entries: Vec<Entry<'a>> = self.speech().into_iter().collect();
        if self.is_compaction() {
            entries.push(Entry::Compaction);
        }
        entries.extend(self.error_text().map(Entry::Error));
        entries
            .extend(self.teammate_messages().into_iter().map(|(name, text)| Entry::Teammate { name, text }));
        entries.extend(self.delivered_notification().map(Entry::Notification));
        let mut thoughts = 0;
        for block in self.blocks.iter().filter(|_| matches!(self.kind, Kind::User | Kind::Assistant)) {
            let text = |json: Json<'a>| json.text().unwrap_or_default();
            match *block {
                Block::Thinking(thought) if !text(thought).trim().is_empty() => {
                    entries.insert(thoughts, Entry::Thinking(text(thought)));
                    thoughts += 1;
                }
                Block::Call { id, tool, input } => {
                    entries.push(Entry::Call { id: text(id), tool: text(tool), input })
                }
                Block::Result { call_id, failed, content } => {
                    let output = joined_text(&blocks_of(content), |_| true).unwrap_or_default();
                    entries.push(Entry::Result { call_id: text(call_id), failed, text: output });
                }
                Block::Thinking(_) | Block::Text(_) => {}
            }
        }
        entries
    }

    /// What a person or the assistant said here: `Entry::Person` or `Entry::Assistant`.
    pub(crate) fn speech(&self) -> Option<Entry<'a>> {
        let by_person = |origin: Json<'_>, blocks: &[Block<'a>]| match origin.get("kind").text() {
            Some(kind) if kind != "human" => None,
            Some(_) => joined_text(blocks, |_| true),
            None if self.prompt_source.is("sdk") => joined_text(blocks, |_| true),
            None => {
                joined_text(blocks, |text| !NOT_A_PERSON.iter().any(|tag| text.trim_start().starts_with(tag)))
            }
        };
        match self.kind {
            Kind::Assistant if self.is_real_reply() => {
                joined_text(&self.blocks, |_| true).map(Entry::Assistant)
            }
            Kind::User if !self.injected && !self.holds_a_result() => {
                by_person(self.origin, &self.blocks).map(Entry::Person)
            }
            Kind::Attachment if self.queued_as("prompt") && !self.attachment.get("isMeta").is_true() => {
                by_person(self.attachment.get("origin"), &blocks_of(self.attachment.get("prompt")))
                    .map(Entry::Person)
            }
            _ => None,
        }
    }

    pub(crate) fn error_text(&self) -> Option<Cow<'a, str>> {
        (self.kind == Kind::Assistant && self.api_error)
            .then(|| joined_text(&self.blocks, |_| true).unwrap_or_default())
    }

    /// Each message that teammates sent in this record, after its sender's name.
    pub(crate) fn teammate_messages(&self) -> Vec<(String, String)> {
        let text = self.text_not_typed().unwrap_or_default();
        if !text.starts_with(TEAMMATE_PREAMBLE) && !text.starts_with(TEAMMATE_TAG) {
            return Vec::new();
        }
        let messages = text.split("</teammate-message>").filter_map(|message| {
            let (_, tag) = message.split_once(TEAMMATE_TAG)?;
            let (name, rest) = tag.split_once("teammate_id=\"")?.1.split_once('"')?;
            let body = rest.split_once(">\n").or_else(|| rest.split_once('>'))?.1;
            (name != "system").then(|| (name.to_owned(), body.trim().to_owned()))
        });
        messages.collect()
    }

    /// A notification at the moment that it was queued, which is when the work ended.
    pub(crate) fn queued_notification(&self) -> Option<Notification> {
        (self.kind == Kind::QueueOperation && self.operation.is("enqueue")).then_some(())?;
        Notification::parse(&joined_text(&blocks_of(self.queued), |_| true)?)
    }

    /// A notification as it was handed to the model.
    pub(crate) fn delivered_notification(&self) -> Option<Notification> {
        if self.kind == Kind::Attachment && self.queued_as("task-notification") {
            return Notification::parse(&self.attachment.get("prompt").text()?);
        }
        Notification::parse(&self.text_not_typed()?)
    }

    fn text_not_typed(&self) -> Option<Cow<'a, str>> {
        match self.blocks[..] {
            [Block::Text(text), ..] if self.kind == Kind::User && !self.origin.get("kind").is("human") => {
                text.text()
            }
            _ => None,
        }
    }

    fn holds_a_result(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::Result { .. }))
    }

    fn queued_as(&self, mode: &str) -> bool {
        self.attachment.get("type").is("queued_command") && self.attachment.get("commandMode").is(mode)
    }
}

impl Notification {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix(NOTIFICATION_TAG)?;
        // From the summary on, the text is the task's own and may imitate any tag.
        let (head, rest) = text.split_at(text.find("<summary>").unwrap_or(text.len()));
        let expired =
            rest.split_once("<event>").is_some_and(|(_, event)| event.starts_with("[Monitor expired"));
        Some(Self {
            task_ids: elements(head, "task-id").collect(),
            call_id: elements(head, "tool-use-id").next(),
            status: elements(head, "status").next().or(expired.then(|| "expired".to_owned())),
            summary: elements(rest, "summary").next().unwrap_or_default(),
            result: elements(rest, "result").next(),
        })
    }
}

fn elements(mut text: &str, name: &str) -> impl Iterator<Item = String> {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    std::iter::from_fn(move || {
        let (inner, rest) = text.split_once(&open)?.1.split_once(&close)?;
        text = rest;
        Some(inner.trim().replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
    })
}

fn joined_text<'a>(blocks: &[Block<'a>], keep: impl Fn(&str) -> bool) -> Option<Cow<'a, str>> {
    let texts =
        blocks.iter().filter_map(|block| if let Block::Text(text) = block { text.text() } else { None });
    texts.filter(|text| !text.trim().is_empty() && keep(text)).reduce(|all, text| all + "\n" + text)
}
