//! The one reader of transcript records, which serves the fold, search, dump and fork.

mod entry;
mod json;
mod scan;

pub use entry::{Entry, Notification};
use json::Cursor;
pub use json::Json;
pub(crate) use scan::scan;

/// What ccmsg needs of one line. It borrows from the line, and whatever is absent or of an
/// unexpected type reads as missing.
#[derive(Debug, Default)]
pub struct Record<'a> {
    /// Where the line begins in its file.
    pub offset: u64,
    pub kind: Kind,
    pub uuid: Json<'a>,
    timestamp: Json<'a>,
    pub cwd: Json<'a>,
    pub(crate) version: Json<'a>,
    /// An agent's record in the session's own file, as old versions wrote them.
    pub sidechain: bool,
    /// Written in the person's place, by Claude Code.
    injected: bool,
    pub(crate) api_error: bool,
    subtype: Json<'a>,
    origin: Json<'a>,
    prompt_source: Json<'a>,
    operation: Json<'a>,
    pub(crate) title: Json<'a>,
    pub(crate) message_id: Json<'a>,
    pub(crate) model: Json<'a>,
    pub(crate) effort: Json<'a>,
    /// All that a reply had to read; zero where there is no reading.
    pub(crate) tokens: u64,
    pub(crate) blocks: Vec<Block<'a>>,
    pub(crate) outcome: Outcome<'a>,
    pub(crate) attachment: Json<'a>,
    /// On a record that a fork copied, the session that it came from.
    pub(crate) copied_from: Json<'a>,
}

/// The record types that mean something here.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    User,
    Assistant,
    Attachment,
    System,
    QueueOperation,
    CustomTitle,
    MadeUpTitle,
    #[default]
    Other,
}

/// A block of content. Content that is a plain string is one `Text`.
#[derive(Debug)]
pub(crate) enum Block<'a> {
    Text(Json<'a>),
    Thinking(Json<'a>),
    Call { id: Json<'a>, tool: Json<'a>, input: Json<'a> },
    Result { call_id: Json<'a>, failed: bool, content: Json<'a> },
}

/// A tool's structured result. The two fields that may lie behind megabytes of output are picked
/// up on the way past.
#[derive(Debug, Default)]
pub(crate) struct Outcome<'a> {
    pub(crate) whole: Json<'a>,
    pub(crate) failed: bool,
    pub(crate) background_task_id: Json<'a>,
}

impl<'a> Record<'a> {
    /// `None` for a line that is not one whole JSON value.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut record = Self::default();
        let mut cursor = Cursor::at_start(line);
        cursor.fields(|key, cursor| record.read_field(key, cursor))?;
        cursor.is_finished().then_some(record)
    }

    /// The record's time.
    pub fn time(&self) -> Option<u64> {
        u64::try_from(self.timestamp.text()?.parse::<jiff::Timestamp>().ok()?.as_millisecond()).ok()
    }

    /// Whether a model wrote this, as opposed to Claude Code in the model's voice.
    pub(crate) fn is_real_reply(&self) -> bool {
        self.kind == Kind::Assistant && !self.api_error && !self.model.is("<synthetic>")
    }

    pub(crate) fn is_compaction(&self) -> bool {
        self.kind == Kind::System && self.subtype.is("compact_boundary")
    }

    fn read_field(&mut self, key: &[u8], cursor: &mut Cursor<'a>) -> Option<()> {
        match key {
            b"message" => return cursor.fields(|key, cursor| self.read_message_field(key, cursor)).map(drop),
            b"toolUseResult" => return read_outcome(cursor).map(|outcome| self.outcome = outcome),
            b"content" => return read_content(cursor, &mut self.blocks),
            _ => {}
        }
        let value = cursor.value()?;
        match key {
            b"type" => self.kind = Kind::named(&value.text().unwrap_or_default()),
            b"uuid" => self.uuid = value,
            b"timestamp" => self.timestamp = value,
            b"cwd" => self.cwd = value,
            b"version" => self.version = value,
            b"isSidechain" => self.sidechain = value.is_true(),
            b"isMeta" | b"isCompactSummary" => self.injected |= value.is_true(),
            b"isApiErrorMessage" => self.api_error = value.is_true(),
            b"subtype" => self.subtype = value,
            b"origin" => self.origin = value,
            b"promptSource" => self.prompt_source = value,
            b"operation" => self.operation = value,
            b"customTitle" | b"aiTitle" => self.title = value,
            b"effort" => self.effort = value,
            b"attachment" => self.attachment = value,
            // `forkedFrom` names the direct ancestor, so it wins in either order.
            b"forkedFrom" if value.exists() => self.copied_from = value.get("sessionId"),
            b"requestSessionId" if !self.copied_from.exists() => self.copied_from = value,
            _ => {}
        }
        Some(())
    }

    fn read_message_field(&mut self, key: &[u8], cursor: &mut Cursor<'a>) -> Option<()> {
        match key {
            b"content" => read_content(cursor, &mut self.blocks)?,
            b"usage" => self.tokens = read_usage(cursor, true)?.1,
            b"model" => self.model = cursor.value()?,
            b"id" => self.message_id = cursor.value()?,
            _ => drop(cursor.value()?),
        }
        Some(())
    }
}

impl Kind {
    fn named(name: &str) -> Self {
        match name {
            "user" => Self::User,
            "assistant" => Self::Assistant,
            "attachment" => Self::Attachment,
            "system" => Self::System,
            "queue-operation" => Self::QueueOperation,
            "custom-title" => Self::CustomTitle,
            "ai-title" => Self::MadeUpTitle,
            _ => Self::Other,
        }
    }
}

/// The blocks of content that was passed over on the first reading.
pub(crate) fn blocks_of(content: Json<'_>) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    read_content(&mut Cursor::at_start(content.raw()), &mut blocks);
    blocks
}

fn read_content<'a>(cursor: &mut Cursor<'a>, blocks: &mut Vec<Block<'a>>) -> Option<()> {
    let whole = cursor.items(|cursor| {
        let [mut kind, mut id, mut tool, mut body] = [Json::default(); 4];
        let mut failed = false;
        cursor.fields(|key, cursor| {
            let value = cursor.value()?;
            match key {
                b"type" => kind = value,
                b"id" | b"tool_use_id" => id = value,
                b"name" => tool = value,
                b"text" | b"thinking" | b"input" | b"content" => body = value,
                b"is_error" => failed = value.is_true(),
                _ => {}
            }
            Some(())
        })?;
        blocks.extend(match kind.text().as_deref() {
            Some("text") => Some(Block::Text(body)),
            Some("thinking") => Some(Block::Thinking(body)),
            Some("tool_use") => Some(Block::Call { id, tool, input: body }),
            Some("tool_result") => Some(Block::Result { call_id: id, failed, content: body }),
            _ => None,
        });
        Some(())
    })?;
    if whole.raw().starts_with(b"\"") {
        blocks.push(Block::Text(whole));
    }
    Some(())
}

fn read_outcome<'a>(cursor: &mut Cursor<'a>) -> Option<Outcome<'a>> {
    let mut outcome = Outcome::default();
    outcome.whole = cursor.fields(|key, cursor| {
        let value = cursor.value()?;
        match key {
            b"success" => outcome.failed = value.is_false(),
            b"backgroundTaskId" => outcome.background_task_id = value,
            _ => {}
        }
        Some(())
    })?;
    Some(outcome)
}

/// A usage object's type and input tokens. Where it lists iterations its own figures are sums,
/// and the last message among them is the reading.
fn read_usage<'a>(cursor: &mut Cursor<'a>, outermost: bool) -> Option<(Json<'a>, u64)> {
    let (mut kind, mut total, mut last_message) = (Json::default(), 0u64, None);
    cursor.fields(|key, cursor| {
        match key {
            b"input_tokens" | b"cache_creation_input_tokens" | b"cache_read_input_tokens" => {
                total = total.saturating_add(cursor.value()?.number().unwrap_or(0));
            }
            b"iterations" if outermost => drop(cursor.items(|cursor| {
                let (kind, tokens) = read_usage(cursor, false)?;
                last_message = kind.is("message").then_some(tokens).or(last_message);
                Some(())
            })?),
            b"type" => kind = cursor.value()?,
            _ => drop(cursor.value()?),
        }
        Some(())
    })?;
    Some((kind, last_message.unwrap_or(total)))
}
