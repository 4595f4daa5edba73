//! What search keeps of one part of a transcript.

use std::{collections::HashSet, sync::Arc};

use ccmsg_protocol::MatchKind;
use memchr::memmem;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    extract::Part,
    messages::{Message, Messages},
};
use crate::{
    catalogue::Facts,
    conversation::{self, Rewinds},
    digest::{Cached, Digest, Seen},
    record::{Record, Skip},
};

/// A prompt is delivered, and a call answered, within this many later messages of its part.
const LOOK_BACK: usize = 256;

/// Only the index of speech describes the session.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Index {
    pub(super) facts: Facts,
    pub(super) model: Option<String>,
    pub(super) effort: Option<String>,
    pub(super) rewinds: Rewinds,
    #[serde(skip)]
    pub(super) messages: Messages,
    /// The ids of the messages. It is built only while records are being read.
    #[serde(skip)]
    ids: HashSet<u64>,
}

/// The digest that builds the index of `Part::ALL[PART]`. A search that is still matching keeps the
/// version that it began with, and so holds no lock.
#[derive(Default)]
pub(super) struct Indexer<const PART: usize>(pub(super) Arc<Index>);

impl Index {
    /// About how much memory it takes.
    pub(super) fn size(&self) -> usize {
        self.messages.size() + 2048
    }

    /// Frees what only reading needs.
    pub(super) fn settle(&mut self) {
        self.ids = HashSet::new();
        self.messages.shrink_to_fit();
    }

    fn describe(&mut self, record: &Record<'_>) {
        self.facts.apply(record);
        if record.sidechain {
            return;
        }
        self.rewinds.apply(record);
        if record.is_real_reply() {
            record.model.store_in(&mut self.model);
            record.effort.store_in(&mut self.effort);
        }
    }

    fn add(&mut self, message: Message<'_>) {
        if self.ids.is_empty() {
            self.ids.extend((0..self.messages.len()).map(|number| self.messages.get(number).id));
        }
        if !self.ids.insert(message.id) && message.id != 0 {
            return;
        }
        if matches!(message.kind, MatchKind::Person | MatchKind::Message) {
            self.hide_queued(message.text);
        }
        self.messages.push(message);
        // A call that is refused, or fails, has not used its file.
        if Part::of(message.kind) == Part::Files {
            self.messages.set_hidden(self.messages.len() - 1, true);
        }
    }

    /// What was queued is said again when it is delivered, perhaps together with more.
    fn hide_queued(&mut self, delivered: &[u8]) {
        for number in self.recent() {
            let earlier = self.messages.get(number);
            if earlier.kind == MatchKind::Queued && memmem::find(delivered, earlier.text).is_some() {
                self.messages.set_hidden(number, true);
            }
        }
    }

    fn reveal_used_files(&mut self, record: &Record<'_>) {
        for id in conversation::succeeded_calls(record).filter_map(Seen::key) {
            if let Some(number) = self.recent().rfind(|number| self.messages.get(*number).id == id) {
                self.messages.set_hidden(number, false);
            }
        }
    }

    fn recent(&self) -> std::ops::Range<usize> {
        self.messages.len().saturating_sub(LOOK_BACK)..self.messages.len()
    }
}

impl<const PART: usize> Digest for Indexer<PART> {
    fn skips(&self) -> Skip {
        match Part::ALL[PART] {
            Part::Speech => self.0.facts.skips(),
            Part::Calls => Skip::ToolResults,
            Part::Files | Part::Output => Skip::UnknownTypes,
        }
    }

    fn apply(&mut self, record: &Record<'_>) {
        let index = Arc::make_mut(&mut self.0);
        let part = Part::ALL[PART];
        part.extract(record, |message| index.add(message));
        match part {
            Part::Speech => index.describe(record),
            Part::Files => index.reveal_used_files(record),
            Part::Calls | Part::Output => {}
        }
    }
}

impl<const PART: usize> Cached for Indexer<PART> {
    const FORMAT: &'static str = ["speech3", "calls1", "files1"][PART];

    fn bulk(&mut self) -> [&[u8]; 2] {
        self.0.messages.as_bytes()
    }

    fn restore(&mut self, text: Vec<u8>, heads: &[u8]) {
        Arc::make_mut(&mut self.0).messages = Messages::from_bytes(text, heads);
    }
}

impl<const PART: usize> Serialize for Indexer<PART> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de, const PART: usize> Deserialize<'de> for Indexer<PART> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Arc::new(Index::deserialize(deserializer)?)))
    }
}
