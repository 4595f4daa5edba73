//! What was said in a session: the small part of a transcript that search looks at.

use ccmsg_protocol::Speaker;
use serde::{Deserialize, Serialize};

use crate::{
    conversation::{Voice, speech},
    digest::{Cached, Digest, Seen},
    record::{Kind, Record, Skip},
};

const SUMMARY_CHARS: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Speech {
    pub(super) cwd: Option<String>,
    pub(super) title: Option<String>,
    /// Claude Code's own title, or else the start of the first prompt.
    pub(super) summary: Option<String>,
    pub(super) created_at: Option<u64>,
    pub(super) model: Option<String>,
    pub(super) effort: Option<String>,
    /// For each message: four little-endian words (length, speaker, time, offset), then its text.
    #[serde(skip)]
    messages: Vec<u8>,
    #[serde(skip)]
    seen: Seen,
}

pub(super) struct Message<'a> {
    pub(super) speaker: Speaker,
    pub(super) said_at: Option<u64>,
    pub(super) offset: u64,
    /// UTF-8, left unchecked until it is shown.
    pub(super) text: &'a [u8],
}

impl Speech {
    /// About how much memory it takes.
    pub(super) fn size(&self) -> usize {
        self.messages.capacity() + 1024
    }

    /// The messages in order. `seek` is shown the bytes ahead, and says how many can be passed over.
    pub(super) fn messages(
        &self,
        seek: impl Fn(&[u8]) -> Option<usize>,
    ) -> impl Iterator<Item = Message<'_>> {
        let mut rest = &self.messages[..];
        std::iter::from_fn(move || {
            let wanted = rest.len() - seek(rest)?;
            loop {
                let message = Message::take(&mut rest)?;
                if rest.len() < wanted {
                    return Some(message);
                }
            }
        })
    }
}

impl<'a> Message<'a> {
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut word = || Some(u64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?));
        let (len, by_person, at, offset) = (word()?, word()?, word()?, word()?);
        let speaker = if by_person == 1 { Speaker::User } else { Speaker::Agent };
        Some(Self {
            speaker,
            said_at: (at > 0).then_some(at),
            offset,
            text: bytes.split_off(..len as usize)?,
        })
    }
}

impl Digest for Speech {
    fn skips(&self) -> Skip {
        if self.cwd.is_some() && self.created_at.is_some() { Skip::SilentReplies } else { Skip::Nothing }
    }
    fn apply(&mut self, record: &Record<'_>) {
        self.cwd = self.cwd.take().or_else(|| record.cwd.string());
        self.created_at = self.created_at.or_else(|| record.time());
        match record.kind {
            _ if record.sidechain => return,
            Kind::CustomTitle => self.title = record.title.string().filter(|title| !title.is_empty()),
            Kind::MadeUpTitle => self.summary = record.title.string(),
            Kind::Assistant if record.is_real_reply() => {
                record.model.store_in(&mut self.model);
                record.effort.store_in(&mut self.effort);
            }
            _ => {}
        }
        let (by_person, text) = match speech(record) {
            Some(said) if said.voice == Voice::Person => (true, said.text),
            Some(said) if said.voice == Voice::Session => (false, said.text),
            _ => return,
        };
        if by_person && self.summary.is_none() {
            self.summary = text.trim().lines().next().map(|line| line.chars().take(SUMMARY_CHARS).collect());
        }
        if self.seen.is_new(record.uuid) {
            let words = [text.len() as u64, u64::from(by_person), record.time().unwrap_or(0), record.offset];
            self.messages.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
            self.messages.extend_from_slice(text.as_bytes());
        }
    }
}

impl Cached for Speech {
    const FORMAT: &'static str = "speech1";

    fn bulk(&mut self) -> [&[u8]; 2] {
        [&self.messages, self.seen.as_bytes()]
    }

    fn restore(&mut self, messages: Vec<u8>, seen: &[u8]) {
        (self.seen, self.messages) = (Seen::from_bytes(seen), messages);
    }
}
