//! Only the words of a conversation, for searching and naming it.

use std::borrow::Cow;

use ccmsg_protocol::PromptForm;

use super::{
    call::calls,
    incoming::{Delivery, Incoming},
    markup::{first_line, join, texts},
    result::results,
};
use crate::record::{Kind, Record};

const TITLE_CHARS: usize = 100;
/// Commands that say nothing of what a session is for, whatever follows them.
const SETTINGS: [&str; 24] = [
    "/add-dir",
    "/agents",
    "/branch",
    "/cd",
    "/clear",
    "/color",
    "/compact",
    "/config",
    "/effort",
    "/exit",
    "/export",
    "/fast",
    "/hooks",
    "/login",
    "/mcp",
    "/memory",
    "/model",
    "/output-style",
    "/permissions",
    "/plugin",
    "/rename",
    "/resume",
    "/status",
    "/theme",
];

/// What was said in one record.
#[derive(Debug, PartialEq)]
pub struct Speech<'a> {
    pub voice: Voice,
    pub text: Cow<'a, str>,
}

/// Who spoke.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Voice {
    /// All that they typed or chose: prompts, commands, answers, reasons and notes.
    Person,
    /// Something that waits to be delivered. A later record repeats it when it is.
    Queued,
    /// Its replies, and the questions and plans that it put to the person.
    Session,
    /// Another session, a teammate, or an agent's parent.
    Other,
}

/// What was said in a record. No [`Skip`](crate::record::Skip) drops a record that has any.
pub fn speech<'a>(record: &Record<'a>) -> Option<Speech<'a>> {
    let (voice, text) = match record.kind {
        Kind::Assistant if record.is_real_reply() => {
            let asked = calls(record).filter_map(|call| call.words());
            (Voice::Session, join(texts(&record.blocks).chain(asked))?)
        }
        Kind::User if record.holds_a_result() => {
            let words = results(record).flat_map(|result| {
                let answers = result.answers().into_iter().map(|answer| Cow::Owned(answer.answer));
                answers.chain(result.words())
            });
            (Voice::Person, join(words)?)
        }
        Kind::QueueOperation => (Voice::Queued, spoken(Delivery::queued_by(record)?.read()?)?.1),
        _ => spoken(Delivery::of(record)?.read()?)?,
    };
    (!text.is_empty()).then_some(Speech { voice, text })
}

fn spoken(incoming: Incoming<'_>) -> Option<(Voice, Cow<'_, str>)> {
    match incoming {
        Incoming::Prompt(_, text) => Some((Voice::Person, text)),
        Incoming::Messages(messages) => {
            let said = messages.into_iter().filter(|message| message.signal().is_none());
            Some((Voice::Other, join(said.map(|message| message.text.into()))?))
        }
        _ => None,
    }
}

/// The start of a prompt that says what a session is for. The first of these can name the session.
pub fn title(record: &Record<'_>) -> Option<String> {
    Some(first_line(&request(record)?, TITLE_CHARS))
}

/// A prompt that asks something of the session, as opposed to running a command or changing a setting.
pub(crate) fn request<'a>(record: &Record<'a>) -> Option<Cow<'a, str>> {
    let delivery = Delivery::of(record)?;
    let Incoming::Prompt(form, text) = delivery.read()? else { return None };
    let is_request = match form {
        PromptForm::Words => !text.is_empty(),
        PromptForm::Shell => false,
        PromptForm::Slash => match text.split_once(' ') {
            Some((name, _)) => !SETTINGS.contains(&name),
            // A command that goes to the model is recorded with its message first.
            None => texts(&delivery.blocks).any(|text| text.starts_with("<command-message>")),
        },
    };
    is_request.then_some(text)
}
