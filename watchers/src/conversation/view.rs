//! One incarnation of a transcript, read as entries.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    ops::Range,
};

use ccmsg_protocol::{
    CallHeading, ConversationEntry, ConversationImageReadResult, EntryBody, OversizeBody, QueuedBody,
    limits::RECORD_BYTES,
};

use super::{
    call::calls,
    cut::cut,
    entries::{image_sources, place},
    incoming::Delivery,
    index::Index,
    result::results,
    speech::speech,
};
use crate::{
    digest::{Cache, Reading},
    record::{Record, blocks_of, scan},
    source::Source,
    transcript::{Anchor, lines},
    work::Cancel,
};

/// The end of a file of more than twice this size is opened without reading the rest. That is sound
/// because a rewind lies after what it abandons, and the index notices when it lacks something.
const WINDOW_BYTES: u64 = 8 << 20;
/// An index is worth storing once it has read this much more.
const SAVE_EVERY_BYTES: u64 = 8 << 20;
/// How much of a transcript is decoded at a time.
const STEP_BYTES: u64 = 32 << 10;
/// A page ends with the record that takes its entries past this size.
const PAGE_BYTES: usize = 1 << 20;
const QUEUED_SHOWN: usize = 100;

/// A source, and an index that has read all of it or enough of it.
pub(super) struct View<'a> {
    source: &'a Source,
    /// The end of the last complete line.
    size: u64,
    reading: &'a mut Reading<Index>,
    is_partial: bool,
    cache: &'a Cache,
    cancel: &'a Cancel,
}

/// Entries, and the stretch of the transcript that they are all of.
#[derive(Default)]
pub(super) struct Stretch {
    pub(super) range: Range<u64>,
    pub(super) entries: Vec<ConversationEntry>,
}

/// Whether long texts are shortened.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Cut,
    Whole,
}

impl<'a> View<'a> {
    pub(super) fn open(
        source: &'a Source,
        size: u64,
        reading: &'a mut Reading<Index>,
        cache: &'a Cache,
        cancel: &'a Cancel,
    ) -> io::Result<Self> {
        let mut view = Self { source, size, reading, is_partial: false, cache, cancel };
        view.catch_up(if size > 2 * WINDOW_BYTES { WINDOW_BYTES } else { u64::MAX })?;
        Ok(view)
    }

    /// Reads the rest of the file, if only its end was read.
    pub(super) fn index_all(&mut self) -> io::Result<()> {
        if self.is_partial {
            *self.reading = Reading::default();
            self.catch_up(u64::MAX)?;
        }
        Ok(())
    }

    /// About `limit` entries next to the anchor. It goes on past any stretch that has none.
    pub(super) fn page(&mut self, anchor: Anchor, limit: usize, length: Length) -> io::Result<Stretch> {
        let is_backwards = matches!(anchor, Anchor::Before(_));
        let mut page = Stretch::default();
        let mut bytes = 0;
        let mut step = self.stretch(anchor, STEP_BYTES, length)?;
        page.range = step.range.clone();
        // Until the end, the entries stand in the order in which they are met.
        'steps: while !step.range.is_empty() {
            page.range = page.range.start.min(step.range.start)..page.range.end.max(step.range.end);
            if is_backwards {
                step.entries.reverse();
            }
            for entry in step.entries {
                let last_offset = page.entries.last().map_or(entry.offset, |last| last.offset);
                if entry.offset != last_offset && (page.entries.len() >= limit || bytes >= PAGE_BYTES) {
                    if is_backwards {
                        page.range.start = last_offset;
                    } else {
                        page.range.end = entry.offset;
                    }
                    break 'steps;
                }
                bytes += serde_json::to_vec(&entry)?.len();
                page.entries.push(entry);
            }
            if page.entries.len() >= limit || bytes >= PAGE_BYTES {
                break;
            }
            let next =
                if is_backwards { Anchor::Before(step.range.start) } else { Anchor::After(step.range.end) };
            step = self.stretch(next, STEP_BYTES, length)?;
        }
        if is_backwards {
            page.entries.reverse();
        }
        Ok(page)
    }

    /// The entries of the lines next to the anchor that fit in `max_bytes`, or else of the one that does not.
    pub(super) fn stretch(&mut self, anchor: Anchor, max_bytes: u64, length: Length) -> io::Result<Stretch> {
        let range = lines::page_range(self.source, self.size, anchor, max_bytes)?;
        let bytes = (range.end - range.start).saturating_sub(1);
        if bytes > RECORD_BYTES {
            let body = EntryBody::Oversize(OversizeBody { bytes });
            let entry = ConversationEntry {
                offset: range.start,
                part: None,
                at: None,
                rewound: None,
                cut: None,
                body,
            };
            return Ok(Stretch { range, entries: vec![entry] });
        }
        if !self.reading.digest.is_enough_from(range.start) {
            self.index_all()?;
        }

        let index = &self.reading.digest;
        let is_agent = self.source.id().agent.is_some();
        let mut entries = Vec::new();
        scan(self.source, range.clone(), self.cancel, &mut |record: &Record<'_>| {
            // Old versions wrote agents' records into the session's own file.
            if is_agent || !record.sidechain {
                entries.extend(index.entries(record));
            }
        })?;
        for of_one_record in entries.chunk_by_mut(|one, next| one.offset == next.offset) {
            self.name_calls(of_one_record)?;
        }
        if length == Length::Cut {
            entries.iter_mut().for_each(cut);
        }
        Ok(Stretch { range, entries })
    }

    /// The prompts that were waiting at `end`.
    pub(super) fn queued_at(&self, end: u64, length: Length) -> io::Result<Vec<ConversationEntry>> {
        let mut entries = Vec::new();
        for offset in self.reading.digest.queued_at(end).into_iter().take(QUEUED_SHOWN) {
            entries.extend(self.with_record(offset, queued_entry)?);
        }
        if length == Length::Cut {
            entries.iter_mut().for_each(cut);
        }
        Ok(entries)
    }

    /// One entry, whole.
    pub(super) fn entry(&mut self, offset: u64, part: u64) -> io::Result<Option<ConversationEntry>> {
        let mut entries = self.stretch(Anchor::After(offset), 1, Length::Whole)?.entries;
        if entries.is_empty() {
            entries.extend(self.with_record(offset, queued_entry)?);
        }
        Ok(entries.into_iter().find(|entry| entry.offset == offset && entry.part.unwrap_or(0) == part))
    }

    pub(super) fn image(
        &self,
        entry: &ConversationEntry,
        position: usize,
    ) -> io::Result<Option<ConversationImageReadResult>> {
        self.with_record(entry.offset, |record| {
            let blocks = match &entry.body {
                EntryBody::Prompt(_) => Delivery::of(record)?.blocks,
                EntryBody::Result(body) => {
                    blocks_of(results(record).find(|result| result.call_id.is(&body.call_id))?.content)
                }
                _ => return None,
            };
            let (media_type, data) = image_sources(&blocks).nth(position)?;
            Some(ConversationImageReadResult { media_type: media_type.to_owned(), base64: data.string()? })
        })
    }

    fn catch_up(&mut self, window: u64) -> io::Result<()> {
        self.is_partial = self.reading.catch_up_within(self.source, window, self.cancel)?;
        self.cache.save(
            self.source.id(),
            self.reading,
            if self.is_partial { u64::MAX } else { SAVE_EVERY_BYTES },
        );
        Ok(())
    }

    /// Gives each result among one record's entries the heading of its call.
    fn name_calls(&self, entries: &mut [ConversationEntry]) -> io::Result<()> {
        let offsets: BTreeSet<u64> = self.reading.digest.calls_answered_at(entries[0].offset).collect();
        let mut headings = HashMap::new();
        for offset in offsets {
            let found = self.with_record(offset, |record| {
                let headings = calls(record).filter_map(|call| {
                    Some((
                        call.id.string()?,
                        CallHeading { offset, tool: call.tool.string()?, summary: call.summary() },
                    ))
                });
                Some(headings.collect::<Vec<_>>())
            })?;
            headings.extend(found.unwrap_or_default());
        }
        for entry in entries {
            if let EntryBody::Result(result) = &mut entry.body {
                result.call = headings.remove(&result.call_id);
            }
        }
        Ok(())
    }

    /// Looks at the record that begins at `offset`, if one does.
    fn with_record<T: Send>(
        &self,
        offset: u64,
        look: impl Fn(&Record<'_>) -> Option<T> + Sync,
    ) -> io::Result<Option<T>> {
        let line = lines::page_range(self.source, self.size, Anchor::After(offset), 1)?;
        let mut found = None;
        if line.start == offset {
            scan(self.source, line, self.cancel, &mut |record: &Record<'_>| found = look(record))?;
        }
        Ok(found)
    }
}

/// The entry for a record that puts a prompt in the queue.
fn queued_entry(record: &Record<'_>) -> Option<ConversationEntry> {
    Delivery::queued_by(record)?;
    let text = speech(record)?.text.into_owned();
    place(record, vec![EntryBody::Queued(QueuedBody { text })]).pop()
}
