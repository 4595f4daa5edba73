//! All that is written in the person's turn. Much of it is not the person's.
//!
//! Newer records state their origin. Older ones are told apart by how their text begins.

use std::borrow::Cow;

use ccmsg_protocol::{MessageSender, PromptForm};

use super::{
    markup::{as_typed, attribute, element, join, plain, texts, unescape},
    notification::{NOTIFICATION_TAG, Notification},
};
use crate::record::{Block, Blocks, Json, Kind, Record, blocks_of};

const TEAMMATE_TAG: &str = "<teammate-message";
const PEER_TAG: &str = "<cross-session-message";
const PEER_PREAMBLE: &str = "Another Claude session sent a message";
const PARENT_PREAMBLE: &str = "The coordinator sent a message";
const WORKFLOW_PREAMBLE: &str = "[Workflow harness";
/// How the advice begins that Claude Code puts after a message from someone else.
const POSTSCRIPTS: [&str; 2] =
    ["\n\nThis came from another Claude session", "\n\nAddress this before completing your current task"];
const SUMMARY_PREAMBLE: &str = "This session is being continued from a previous conversation";
/// How Claude Code's other texts begin. One that opens so is nobody's, unless its record says otherwise.
const OWN_OPENINGS: [&str; 6] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<system-reminder",
    "Caveat: The messages below",
    "Stop hook feedback:",
];
pub(super) const INTERRUPT_MARK: &str = "[Request interrupted";

/// What a record in the person's turn is.
pub(super) enum Incoming<'a> {
    Prompt(PromptForm, Cow<'a, str>),
    /// What a slash command or a `!` command printed.
    Output(String),
    Messages(Vec<Message>),
    Notification(Notification),
    Interrupt,
    Summary(Cow<'a, str>),
}

/// Words from someone other than the person.
pub(crate) struct Message {
    pub(crate) sender: MessageSender,
    pub(crate) name: Option<String>,
    pub(crate) text: String,
}

/// Content in the person's turn, with what its record says of where it came from.
pub(super) struct Delivery<'a> {
    pub(super) blocks: Blocks<'a>,
    origin: Json<'a>,
    /// The record says that a person wrote it.
    is_typed: bool,
    /// The record says that it was not shown as a prompt.
    is_meta: bool,
    is_summary: bool,
    /// In an agent's transcript, prompts come from its parent.
    to_agent: bool,
}

impl Record<'_> {
    /// Each message that teammates sent in this record, after its sender's name.
    pub(crate) fn teammate_messages(&self) -> Vec<(String, String)> {
        let Some(Incoming::Messages(messages)) =
            Delivery::of(self).and_then(|delivery| delivery.read_if_not_typed())
        else {
            return Vec::new();
        };
        let from_teammates = messages.into_iter().filter(|message| message.sender == MessageSender::Teammate);
        from_teammates.filter_map(|message| Some((message.name?, message.text))).collect()
    }

    /// A notification at the moment that it was queued, which is when the work ended.
    pub(crate) fn queued_notification(&self) -> Option<Notification> {
        Delivery::queued_by(self)?.notification()
    }

    /// A notification as it was handed to the model.
    pub(crate) fn delivered_notification(&self) -> Option<Notification> {
        Delivery::of(self)?.notification()
    }
}

impl<'a> Delivery<'a> {
    /// `None` for a record of any other kind, tool results included.
    pub(super) fn of(record: &Record<'a>) -> Option<Self> {
        let attachment = record.attachment;
        let (blocks, origin, is_meta) = match record.kind {
            Kind::User if !record.holds_a_result() => (record.blocks.clone(), record.origin, record.meta),
            Kind::System if record.subtype.is("local_command") => {
                (blocks_of(record.content), Json::default(), record.meta)
            }
            Kind::Attachment if attachment.get("type").is("queued_command") => {
                let is_notification = attachment.get("commandMode").is("task-notification");
                let is_meta = is_notification || attachment.get("isMeta").is_true();
                (blocks_of(attachment.get("prompt")), attachment.get("origin"), is_meta)
            }
            _ => return None,
        };
        let kind = origin.get("kind");
        let is_typed = !is_meta && (kind.is("human") || (!kind.exists() && record.prompt_source.is("sdk")));
        Some(Self {
            blocks,
            origin,
            is_typed,
            is_meta,
            is_summary: record.summary,
            to_agent: record.sidechain,
        })
    }

    /// What a record puts in the queue. It says nothing of where that came from.
    pub(super) fn queued_by(record: &Record<'a>) -> Option<Self> {
        (record.kind == Kind::QueueOperation && record.operation.is("enqueue")).then(|| Self {
            blocks: blocks_of(record.content),
            origin: Json::default(),
            is_typed: false,
            is_meta: false,
            is_summary: false,
            to_agent: false,
        })
    }

    /// `None` where it is only Claude Code talking to the model.
    pub(super) fn read(&self) -> Option<Incoming<'a>> {
        if self.is_summary {
            return join(texts(&self.blocks).map(as_typed)).map(Incoming::Summary);
        }
        if let Some(incoming) = self.read_if_not_typed() {
            return Some(incoming);
        }
        if self.is_meta || (self.origin.get("kind").exists() && !self.is_typed) {
            return None;
        }
        let has_images = self.blocks.iter().any(|block| matches!(block, Block::Image(_)));
        let text = join(texts(&self.blocks).map(as_typed)).or(has_images.then(Cow::default))?;
        if text.trim_start().starts_with("<local-command-std") || text.trim_start().starts_with("<bash-std") {
            return output(&text);
        }
        if self.to_agent && !self.is_typed {
            return Some(message(MessageSender::Parent, None, &without_workflow_preamble(&text)));
        }
        if let Some(command) = command(text.trim_start()) {
            return Some(command);
        }
        let is_own = OWN_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening));
        (self.is_typed || !is_own).then_some(Incoming::Prompt(PromptForm::Words, text))
    }

    fn notification(&self) -> Option<Notification> {
        match self.read_if_not_typed()? {
            Incoming::Notification(notification) => Some(notification),
            _ => None,
        }
    }

    fn read_if_not_typed(&self) -> Option<Incoming<'a>> {
        if self.is_typed {
            return None;
        }
        let first = texts(&self.blocks).next()?;
        let text = first.trim_start();
        let origin = self.origin.get("kind");
        if text.starts_with(NOTIFICATION_TAG) || origin.is("task-notification") {
            let notification = Notification::parse(&text[text.find(NOTIFICATION_TAG)?..])?;
            return Some(Incoming::Notification(notification));
        }
        if text.starts_with(INTERRUPT_MARK) {
            return Some(Incoming::Interrupt);
        }
        if text.starts_with(SUMMARY_PREAMBLE) {
            return Some(Incoming::Summary(as_typed(first)));
        }
        let words = without_advice(text);
        if words.starts_with(TEAMMATE_TAG) {
            return Some(Incoming::Messages(teammate_messages(words)));
        }
        if origin.is("coordinator") {
            return Some(message(MessageSender::Parent, None, words));
        }
        if origin.is("peer") || text.starts_with(PEER_PREAMBLE) || text.starts_with(PEER_TAG) {
            let name = self.origin.get("name").string();
            return Some(peer_message(words, name));
        }
        None
    }
}

fn message<'a>(sender: MessageSender, name: Option<String>, text: &str) -> Incoming<'a> {
    Incoming::Messages(vec![Message { sender, name, text: text.trim().to_owned() }])
}

/// A message without the line that introduces it and the advice that follows it.
fn without_advice(text: &str) -> &str {
    if !text.starts_with(PEER_PREAMBLE) && !text.starts_with(PARENT_PREAMBLE) {
        return text;
    }
    let words = text.split_once('\n').map_or("", |(_, words)| words);
    let end = POSTSCRIPTS.iter().find_map(|postscript| words.rfind(postscript));
    words[..end.unwrap_or(words.len())].trim_start()
}

fn peer_message<'a>(words: &str, name: Option<String>) -> Incoming<'a> {
    let wrapped = words.strip_prefix(PEER_TAG).and_then(|rest| rest.split_once('>'));
    let Some((tag, rest)) = wrapped else { return message(MessageSender::Peer, name, words) };
    let name = name.or_else(|| attribute(tag, "from-name").map(unescape));
    let text = rest.rsplit_once("</cross-session-message>").map_or(rest, |(text, _)| text);
    message(MessageSender::Peer, name, text)
}

fn teammate_messages(text: &str) -> Vec<Message> {
    let messages = text.split("</teammate-message>").filter_map(|message| {
        let (_, tag) = message.split_once(TEAMMATE_TAG)?;
        let name = attribute(tag, "teammate_id").filter(|name| *name != "system")?;
        let (_, body) = tag.split_once(">\n").or_else(|| tag.split_once('>'))?;
        let text = body.trim().to_owned();
        Some(Message { sender: MessageSender::Teammate, name: Some(name.to_owned()), text })
    });
    messages.collect()
}

/// A workflow's agent gets one line of warning, and then its task, indented.
fn without_workflow_preamble(text: &str) -> Cow<'_, str> {
    if !text.starts_with(WORKFLOW_PREAMBLE) {
        return text.into();
    }
    let lines = text.lines().skip(1).map(|line| line.strip_prefix("  ").unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n").into()
}

/// A slash command, a `!` command or a `#` note, put back as it was typed.
fn command<'a>(text: &str) -> Option<Incoming<'a>> {
    let (form, typed) = if text.starts_with("<command-") {
        let name = element(text, "command-name")?.trim().trim_start_matches('/');
        let arguments = element(text, "command-args").unwrap_or_default();
        (PromptForm::Slash, format!("/{name} {}", arguments.trim()))
    } else if text.starts_with("<bash-input>") {
        (PromptForm::Shell, format!("!{}", element(text, "bash-input")?))
    } else if text.starts_with("<user-memory-input>") {
        (PromptForm::Words, format!("#{}", element(text, "user-memory-input")?))
    } else {
        return None;
    };
    Some(Incoming::Prompt(form, typed.trim_end().to_owned().into()))
}

fn output<'a>(text: &str) -> Option<Incoming<'a>> {
    let streams = ["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];
    let printed = join(streams.iter().filter_map(|stream| Some(element(text, stream)?.trim_end().into())))?;
    let printed = unescape(&plain(super::result::without_wrapper(printed)));
    (printed != "(no content)").then_some(Incoming::Output(printed))
}

impl Message {
    /// A teammate's word to the program, such as `idle_notification`, which is sent as JSON.
    pub(crate) fn signal(&self) -> Option<String> {
        let body = Json::parse(self.text.as_bytes()).filter(|_| self.sender == MessageSender::Teammate)?;
        body.get("type").string()
    }
}
