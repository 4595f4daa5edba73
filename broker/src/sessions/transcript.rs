//! A transcript as the pages of the `transcript` topic.

use std::{path::PathBuf, sync::Arc};

use ccmsg_protocol::{TranscriptAppend, TranscriptReadResult, WireError, frame};
use ccmsg_watchers::{
    transcript::{Anchor, Transcript},
    work::Cancel,
};

use crate::streams::{Page, Pages};

pub(super) struct Lines(pub(super) Arc<Transcript>);

impl Pages for Lines {
    fn read(&self, offset: u64, max_bytes: u64, _: &Cancel) -> Result<Page, WireError> {
        let TranscriptReadResult { sid, lines, start, end, size, file_id } =
            self.0.read(Anchor::After(offset), max_bytes)?;
        let data = frame::encode(&TranscriptAppend { sid, lines, start, end, size });
        Ok(Page { file_id, start, end, size, data })
    }

    fn is_quick(&self, offset: u64, max_bytes: u64) -> bool {
        self.0.ends_within(offset, max_bytes)
    }

    fn watched(&self) -> Vec<PathBuf> {
        self.0.watched()
    }
}
