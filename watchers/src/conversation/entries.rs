//! All that one record adds to the conversation.

use std::borrow::Cow;

use ccmsg_protocol::{
    CompactionBody, ContinuedBody, ConversationEntry, EntryBody, EntryImage, ErrorBody, InterruptBody,
    MessageBody, MovedBody, NoticeBody, OutputBody, PromptBody, ReplyBody, SummaryBody, ThinkingBody,
};

use super::{
    call::Call,
    incoming::{Delivery, Incoming, Message},
    markup::{join, texts},
    notification::Notification,
    result::results,
};
use crate::record::{Block, Json, Kind, Record};

/// Kinds of image that a browser shows without running anything.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// A record's entries, with nothing cut. What depends on other records is not filled in: whether
/// it was rewound or repeated, and a result's call.
pub fn entries(record: &Record<'_>) -> Vec<ConversationEntry> {
    place(record, bodies(record))
}

pub(super) fn place(record: &Record<'_>, bodies: Vec<EntryBody>) -> Vec<ConversationEntry> {
    let entries = bodies.into_iter().zip(0..).map(|(body, part)| ConversationEntry {
        offset: record.offset,
        part: (part > 0).then_some(part),
        at: record.time(),
        rewound: None,
        cut: None,
        body,
    });
    entries.collect()
}

pub(super) fn bodies(record: &Record<'_>) -> Vec<EntryBody> {
    if let Some(text) = record.error_text() {
        return vec![EntryBody::Error(ErrorBody { text: text.into_owned() })];
    }
    if let Some(cwd) = record.moved_to() {
        return vec![EntryBody::Moved(MovedBody { cwd })];
    }
    if let Some(sid) = record.continued_in() {
        return vec![EntryBody::Continued(ContinuedBody { sid })];
    }
    match record.kind {
        Kind::Assistant if record.is_real_reply() => record.blocks.iter().filter_map(from_session).collect(),
        Kind::User if record.holds_a_result() => {
            results(record).map(|result| EntryBody::Result(result.body())).collect()
        }
        Kind::System if record.is_compaction() => vec![EntryBody::Compaction(CompactionBody {})],
        _ => Delivery::of(record).map(|delivery| delivered(&delivery)).unwrap_or_default(),
    }
}

impl<'a> Record<'a> {
    /// The error on which a turn ended.
    pub(crate) fn error_text(&self) -> Option<Cow<'a, str>> {
        (self.kind == Kind::Assistant && self.api_error)
            .then(|| join(texts(&self.blocks)).unwrap_or_default())
    }
}

fn from_session(block: &Block<'_>) -> Option<EntryBody> {
    let said = |text: Json<'_>| text.string().filter(|text| !text.trim().is_empty());
    Some(match *block {
        Block::Text(text) => EntryBody::Reply(ReplyBody { text: said(text)? }),
        Block::Thinking(text) => EntryBody::Thinking(ThinkingBody { text: said(text)? }),
        Block::Call { id, tool, input } => EntryBody::Call(Call { id, tool, input }.body()),
        Block::Result { .. } | Block::Image(_) => return None,
    })
}

fn delivered(delivery: &Delivery<'_>) -> Vec<EntryBody> {
    let body = match delivery.read() {
        None => return Vec::new(),
        Some(Incoming::Messages(messages)) => return messages.into_iter().map(from_message).collect(),
        Some(Incoming::Prompt(form, text)) => {
            EntryBody::Prompt(PromptBody { form, text: text.into_owned(), images: images(&delivery.blocks) })
        }
        Some(Incoming::Output(text)) => EntryBody::Output(OutputBody { text }),
        Some(Incoming::Notification(notification)) => from_notification(notification),
        Some(Incoming::Interrupt) => EntryBody::Interrupt(InterruptBody {}),
        Some(Incoming::Summary(text)) => EntryBody::Summary(SummaryBody { text: text.into_owned() }),
    };
    vec![body]
}

fn from_message(message: Message) -> EntryBody {
    let Some(signal) = message.signal() else {
        return EntryBody::Message(MessageBody {
            sender: message.sender,
            name: message.name,
            text: message.text,
        });
    };
    let name = message.name.unwrap_or_default();
    let (summary, text) = match signal.as_str() {
        "idle_notification" => {
            let last_words =
                Json::parse(message.text.as_bytes()).and_then(|body| body.get("result").string());
            (format!("{name} is idle"), last_words)
        }
        other => (format!("{name}: {}", other.replace('_', " ")), Some(message.text)),
    };
    EntryBody::Notice(NoticeBody { summary, text, status: None, call_id: None, agent_id: None })
}

fn from_notification(notification: Notification) -> EntryBody {
    let Notification { task_ids, call_id, status, summary, result, event } = notification;
    // The ids of shells, monitors and workflows begin with other letters.
    let agent_id = task_ids.into_iter().next().filter(|id| id.starts_with('a'));
    EntryBody::Notice(NoticeBody { summary, text: result.or(event), status, call_id, agent_id })
}

pub(super) fn images(blocks: &[Block<'_>]) -> Vec<EntryImage> {
    let images = image_sources(blocks).map(|(media_type, data)| {
        let digits = data.raw().iter().filter(|byte| !b"\"=\\".contains(byte)).count();
        EntryImage { media_type: media_type.to_owned(), bytes: digits as u64 * 3 / 4 }
    });
    images.collect()
}

/// The type of each image that can be shown, and its bytes in Base64.
pub(super) fn image_sources<'a>(blocks: &[Block<'a>]) -> impl Iterator<Item = (&'static str, Json<'a>)> {
    blocks.iter().filter_map(|block| {
        let Block::Image(source) = block else { return None };
        let stated = source.get("media_type");
        let media_type = IMAGE_TYPES.into_iter().find(|known| stated.is(known))?;
        Some((media_type, source.get("data"))).filter(|(_, data)| data.exists())
    })
}
