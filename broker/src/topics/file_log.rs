//! A feed's log when the transcript is on this machine.

use std::sync::{Arc, Weak};

use ccmsg_protocol::{ErrorCode, Sid, TranscriptReadResult, WireError};
use ccmsg_watchers::{
    transcript::{Anchor, Transcript},
    watch::Watch,
};
use futures_util::future::BoxFuture;

use super::feed::{CHUNK_BYTES, Feed, Log};
use crate::broker::Broker;

/// A transcript that is watched wherever it moves.
pub(crate) struct FileLog {
    transcript: Arc<Transcript>,
    watch: Watch,
}

pub(super) fn feed(broker: &Broker, sid: Sid, transcript: Arc<Transcript>) -> Arc<Feed> {
    Arc::new_cyclic(|feed: &Weak<Feed>| {
        let feed = feed.clone();
        // An append goes from the event to the sockets on one thread. A burst is left to the subscribers.
        let log = FileLog::new(broker, transcript, move |log| {
            if let Some(feed) = feed.upgrade()
                && let Some(offset) = feed.hint()
                && let Ok(page) = log.read_now(offset, CHUNK_BYTES)
            {
                feed.publish(page);
            }
        });
        Feed::new(sid, broker.instance.clone(), Box::new(log))
    })
}

impl FileLog {
    /// Hints begin with the first read.
    pub(crate) fn new(
        broker: &Broker,
        transcript: Arc<Transcript>,
        hint: impl Fn(&Self) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new_cyclic(|log: &Weak<Self>| {
            let log = log.clone();
            Self {
                transcript,
                watch: broker.watcher.watch(move || drop(log.upgrade().inspect(|log| hint(log)))),
            }
        })
    }

    /// Blocks.
    pub(crate) fn read_now(&self, offset: u64, max_bytes: u64) -> Result<TranscriptReadResult, WireError> {
        let page = self.transcript.read(Anchor::After(offset), max_bytes);
        self.watch.set(self.transcript.watched());
        page
    }
}

impl Log for Arc<FileLog> {
    fn read(&self, offset: u64, max_bytes: u64) -> BoxFuture<'_, Result<TranscriptReadResult, WireError>> {
        let log = self.clone();
        let read = tokio::task::spawn_blocking(move || log.read_now(offset, max_bytes));
        Box::pin(async { read.await.map_err(|panic| ErrorCode::InternalError.because(panic.to_string()))? })
    }
}
