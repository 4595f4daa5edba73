//! What a record means in the conversation: who said what.

use std::borrow::Cow;

use super::{Block, Json, Kind, Notification, Record, blocks_of};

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
                Block::Thinking(_) | Block::Text(_) | Block::Image(_) => {}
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
            Kind::User if !self.meta && !self.summary && !self.holds_a_result() => {
                by_person(self.origin, &self.blocks).map(Entry::Person)
            }
            Kind::Attachment if self.queued_as("prompt") && !self.attachment.get("isMeta").is_true() => {
                by_person(self.attachment.get("origin"), &blocks_of(self.attachment.get("prompt")))
                    .map(Entry::Person)
            }
            _ => None,
        }
    }

    fn queued_as(&self, mode: &str) -> bool {
        self.attachment.get("type").is("queued_command") && self.attachment.get("commandMode").is(mode)
    }
}

fn joined_text<'a>(blocks: &[Block<'a>], keep: impl Fn(&str) -> bool) -> Option<Cow<'a, str>> {
    let texts =
        blocks.iter().filter_map(|block| if let Block::Text(text) = block { text.text() } else { None });
    texts.filter(|text| !text.trim().is_empty() && keep(text)).reduce(|all, text| all + "\n" + text)
}
