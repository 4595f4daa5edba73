//! Prompts that were typed while the session was busy, and how long each one waited.

use std::collections::VecDeque;

use ccmsg_protocol::PromptForm;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    incoming::{Delivery, Incoming},
    speech::speech,
};
use crate::record::{Kind, Record};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Queue {
    waiting: VecDeque<Waiting>,
    /// The offsets at which each of the others came and left, in the order of leaving.
    gone: Vec<(u64, u64)>,
    /// The next prompt comes from the queue.
    is_delivering: bool,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    offset: u64,
    content: u64,
}

impl Queue {
    pub(super) fn apply(&mut self, record: &Record<'_>) {
        match record.kind {
            Kind::QueueOperation => self.operate(record),
            Kind::User if self.is_delivering || !self.waiting.is_empty() => {
                let incoming = Delivery::of(record).and_then(|delivery| delivery.read());
                if matches!(incoming, Some(Incoming::Prompt(PromptForm::Words, _))) {
                    // A prompt that did not have to wait shows that the queue died with its process.
                    if !self.is_delivering {
                        self.clear(record.offset);
                    }
                    self.is_delivering = false;
                }
            }
            _ => {}
        }
    }

    /// The offsets of the records whose prompts were waiting at `end`.
    pub(super) fn at(&self, end: u64) -> Vec<u64> {
        let left_later = &self.gone[self.gone.partition_point(|(_, left)| *left < end)..];
        let all = left_later.iter().map(|(came, _)| *came).chain(self.waiting.iter().map(|item| item.offset));
        let mut offsets: Vec<u64> = all.filter(|came| *came < end).collect();
        offsets.sort_unstable();
        offsets
    }

    fn operate(&mut self, record: &Record<'_>) {
        let content = xxh3_64(record.content.raw());
        if record.operation.is("enqueue") {
            if speech(record).is_some() {
                self.waiting.push_back(Waiting { offset: record.offset, content });
            }
            return;
        }
        if record.operation.is("popAll") {
            return self.clear(record.offset);
        }
        self.is_delivering |= record.operation.is("dequeue");
        // Notifications share the queue, but prompts leave it first.
        let position = if record.content.exists() {
            self.waiting.iter().position(|item| item.content == content)
        } else {
            Some(0)
        };
        if let Some(item) = position.and_then(|position| self.waiting.remove(position)) {
            self.gone.push((item.offset, record.offset));
        }
    }

    fn clear(&mut self, offset: u64) {
        self.gone.extend(self.waiting.drain(..).map(|item| (item.offset, offset)));
    }
}
