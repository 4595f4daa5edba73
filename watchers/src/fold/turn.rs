//! Where the latest turn stands, and what was last said.

use serde::{Deserialize, Serialize};

use crate::{
    conversation::{self, Step},
    record::{Kind, Record},
};

const REPLY_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    #[default]
    NotBegun,
    /// The model or a tool has yet to answer.
    Open,
    /// The last thing in it is a reply. `is_over` if the transcript says that no more follows.
    Replied { at: u64, is_over: bool },
    /// It stopped on an error, or the person has done something since that starts no other.
    Stopped,
}

/// The start of the last reply.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct LastReply(String);

impl Turn {
    /// Whether the transcript shows that nothing is under way.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Replied { is_over: true, .. } | Self::Stopped)
    }

    /// Whether this record starts the clock anew. Word that background work has ended does not, since
    /// the person has waited from the turn that launched it.
    pub(super) fn is_begun_by(self, step: Step, record: &Record<'_>) -> bool {
        let is_input = step == Step::Work && record.kind != Kind::Assistant && !record.holds_a_result();
        let ends_background_work =
            || record.delivered_notification().is_some_and(|word| word.status.is_some());
        self != Self::Open && is_input && !ends_background_work()
    }

    /// `at` is needed only for a reply.
    pub(super) fn after(self, step: Step, at: u64) -> Self {
        match (step, self) {
            (Step::Work, _) | (Step::Command, Self::Open) => Self::Open,
            (Step::Reply { is_last }, _) => Self::Replied { at, is_over: is_last },
            (Step::End, Self::Replied { at, .. }) => Self::Replied { at, is_over: true },
            (Step::End | Step::Failure | Step::Command | Step::Halt, _) => Self::Stopped,
        }
    }
}

impl LastReply {
    /// Most replies are soon replaced, so this only copies as many bytes as the characters can take.
    pub(super) fn read(&mut self, reply: &Record<'_>) {
        if let Some(speech) = conversation::speech(reply) {
            let text = speech.text.trim_start();
            self.0.clear();
            self.0.push_str(&text[..text.floor_char_boundary(4 * (REPLY_CHARS + 1))]);
        }
    }

    pub(super) fn on_one_line(&self) -> Option<String> {
        let line = self.0.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.chars().count() > REPLY_CHARS {
            return Some(line.chars().take(REPLY_CHARS - 1).chain(['…']).collect());
        }
        (!line.is_empty()).then_some(line)
    }
}
