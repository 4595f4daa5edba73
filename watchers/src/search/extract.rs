//! From a record to the messages that a search looks at.

use ccmsg_protocol::MatchKind;

use super::messages::Message;
use crate::{
    conversation::{self, FileUse, Voice},
    digest::Seen,
    record::{Json, Record},
};

/// A transcript's text falls into parts, so that a search reads only those that it needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Speech,
    Calls,
    /// The paths of the files that calls used.
    Files,
    /// Too large to keep a copy of, and so always read from the transcript.
    Output,
}

impl Part {
    pub(super) const ALL: [Self; 4] = [Self::Speech, Self::Calls, Self::Files, Self::Output];

    pub(super) fn of(kind: MatchKind) -> Self {
        match kind {
            MatchKind::Person | MatchKind::Queued | MatchKind::Reply | MatchKind::Message => Self::Speech,
            MatchKind::Call => Self::Calls,
            MatchKind::Read | MatchKind::Changed => Self::Files,
            MatchKind::Output => Self::Output,
        }
    }

    /// Hands `take` each message that a record adds to this part.
    pub(super) fn extract(self, record: &Record<'_>, mut take: impl FnMut(Message<'_>)) {
        let mut add = |kind: MatchKind, id: Json<'_>, text: &str| {
            take(Message {
                kind,
                by_agent: record.sidechain,
                offset: record.offset,
                said_at: record.time(),
                id: Seen::key(id).unwrap_or(0),
                text: text.as_bytes(),
            });
        };
        match self {
            Self::Speech => {
                if let Some(speech) = conversation::speech(record) {
                    add(kind_of(speech.voice), record.uuid, &speech.text);
                }
            }
            Self::Calls => {
                let inputs: Vec<_> = conversation::calls(record).map(|call| call.input_text()).collect();
                if !inputs.is_empty() {
                    add(MatchKind::Call, record.uuid, &inputs.join("\n"));
                }
            }
            Self::Files => {
                for call in conversation::calls(record) {
                    match call.file() {
                        Some(FileUse::Read(path)) => add(MatchKind::Read, call.id, &path),
                        Some(FileUse::Change(path)) => add(MatchKind::Changed, call.id, &path),
                        None => {}
                    }
                }
            }
            Self::Output => {
                if let Some(output) = conversation::outputs(record).reduce(|all, next| all + "\n" + next) {
                    add(MatchKind::Output, record.uuid, &output);
                }
            }
        }
    }
}

fn kind_of(voice: Voice) -> MatchKind {
    match voice {
        Voice::Person => MatchKind::Person,
        Voice::Queued => MatchKind::Queued,
        Voice::Session => MatchKind::Reply,
        Voice::Other => MatchKind::Message,
    }
}
