//! The conversations that are being read, each with its index.

use std::{collections::VecDeque, io, sync::Arc};

use ccmsg_protocol::{
    ConversationEntry, ConversationImageReadResult, ConversationReadResult, ErrorCode, WireError,
};
use parking_lot::Mutex;

use super::{
    index::Index,
    view::{Length, Stretch, View},
};
use crate::{
    digest::{Cache, Reading},
    shared::Shared,
    source::TranscriptId,
    transcript::{Anchor, Transcript},
    work::Cancel,
};

/// So many indexes outlive their last reader, who will probably ask for another page.
const KEPT: usize = 16;

/// Readers of one transcript share a [`Conversation`].
pub struct Conversations {
    cache: Cache,
    open: Shared<TranscriptId, Conversation>,
    kept: Mutex<VecDeque<Arc<Conversation>>>,
}

/// A session's or an agent's transcript, as entries.
pub struct Conversation {
    transcript: Arc<Transcript>,
    cache: Cache,
    /// `None` until it is first read.
    index: Mutex<Option<Reading<Index>>>,
}

/// Where an entry is.
pub struct Place {
    pub offset: u64,
    pub part: u64,
    /// The incarnation of the file in which it was seen, if that matters.
    pub file_id: Option<String>,
}

impl Conversations {
    pub fn new(cache: &Cache) -> Self {
        Self { cache: cache.clone(), open: Shared::default(), kept: Mutex::default() }
    }

    pub fn of(&self, transcript: Arc<Transcript>) -> Arc<Conversation> {
        let conversation = self.open.get_or(transcript.id().clone(), || {
            Arc::new(Conversation { transcript, cache: self.cache.clone(), index: Mutex::default() })
        });
        let mut kept = self.kept.lock();
        kept.retain(|other| !Arc::ptr_eq(other, &conversation));
        kept.push_front(conversation.clone());
        kept.truncate(KEPT);
        conversation
    }
}

impl Conversation {
    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// About `limit` entries next to the anchor.
    pub fn page(
        &self,
        anchor: Anchor,
        limit: usize,
        length: Length,
        cancel: &Cancel,
    ) -> Result<ConversationReadResult, WireError> {
        self.read_page(length, cancel, |view| view.page(anchor, limit, length))
    }

    /// The entries of about `max_bytes` of the transcript from `offset` on. There may be none.
    pub fn stretch(
        &self,
        offset: u64,
        max_bytes: u64,
        cancel: &Cancel,
    ) -> Result<ConversationReadResult, WireError> {
        self.read_page(Length::Cut, cancel, |view| {
            // Now, so that no later append has to wait for it.
            view.index_all()?;
            view.stretch(Anchor::After(offset), max_bytes, Length::Cut)
        })
    }

    /// Whether a stretch from `offset` to the end is short, and its index is ready for it.
    pub fn is_quick(&self, offset: u64, max_bytes: u64) -> bool {
        let Some(index) = self.index.try_lock() else { return false };
        index.as_ref().is_some_and(|index| {
            index.digest.is_whole() && self.transcript.ends_within(offset.min(index.end()), max_bytes)
        })
    }

    /// One entry, with nothing cut.
    pub fn entry(&self, place: &Place, cancel: &Cancel) -> Result<ConversationEntry, WireError> {
        self.read_at(place, cancel, |view| view.entry(place.offset, place.part))?
            .ok_or_else(|| ErrorCode::NotFound.because("no entry is at that `offset` and `part`"))
    }

    /// One of an entry's images.
    pub fn image(
        &self,
        place: &Place,
        position: usize,
        cancel: &Cancel,
    ) -> Result<ConversationImageReadResult, WireError> {
        let image = self.read_at(place, cancel, |view| match view.entry(place.offset, place.part)? {
            Some(entry) => view.image(&entry, position),
            None => Ok(None),
        })?;
        image.ok_or_else(|| {
            ErrorCode::NotFound.because("no entry at that `offset` and `part` has that `image`")
        })
    }

    fn read_page(
        &self,
        length: Length,
        cancel: &Cancel,
        read: impl Fn(&mut View<'_>) -> io::Result<Stretch>,
    ) -> Result<ConversationReadResult, WireError> {
        let (page, file_id, size) = self.read(cancel, |view| {
            let stretch = read(view)?;
            let queued = view.queued_at(stretch.range.end, length)?;
            Ok((stretch, queued))
        })?;
        let (Stretch { range, entries }, queued) = page;
        let TranscriptId { sid, agent: agent_id, .. } = self.transcript.id().clone();
        Ok(ConversationReadResult {
            sid,
            agent_id,
            entries,
            queued,
            start: range.start,
            end: range.end,
            size,
            file_id,
        })
    }

    fn read_at<T>(
        &self,
        place: &Place,
        cancel: &Cancel,
        read: impl Fn(&mut View<'_>) -> io::Result<Option<T>>,
    ) -> Result<Option<T>, WireError> {
        let (found, file_id, _) = self.read(cancel, read)?;
        if place.file_id.as_ref().is_some_and(|expected| *expected != file_id) {
            return Err(
                ErrorCode::NotFound.because("the transcript has been replaced since that entry was read")
            );
        }
        Ok(found)
    }

    /// What was read, the file's id, and its size. A file that does not exist yet reads as the default.
    fn read<T: Default>(
        &self,
        cancel: &Cancel,
        read: impl Fn(&mut View<'_>) -> io::Result<T>,
    ) -> Result<(T, String, u64), WireError> {
        let mut index = self.index.lock();
        let index = index.get_or_insert_with(|| self.cache.load(self.transcript.id()));
        self.transcript
            .read_with(|source, size| read(&mut View::open(source, size, index, &self.cache, cancel)?))
    }
}
