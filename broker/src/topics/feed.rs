//! A transcript topic. The file is the log, and a subscriber is only a position in it.
//!
//! Subscribers that have everything are parked, and whoever learns of an append writes one shared
//! frame to them all. One that cannot take it is woken, and reads from the log at its own pace
//! until it can park again. So nothing queues without bound, and nothing is dropped.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use ccmsg_protocol::{
    ErrorCode, InstanceId, Sid, Topic, TranscriptAppend, TranscriptReadResult, TranscriptStart, WireError,
    frame,
};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::connection::{Flush, Frame, Outbox};

/// About how much of the log one frame carries.
pub(crate) const CHUNK_BYTES: u64 = 256 << 10;
/// Frames kept while anyone lags, so that those who lag together still share them.
const RECENT_BYTES: usize = 16 << 20;
/// Up to so many parked subscribers are written to on the spot, which is the quickest way for each.
const DIRECT_WRITES: usize = 256;

/// Where a feed's lines come from.
pub(crate) trait Log: Send + Sync {
    /// The lines that begin at or after `offset`.
    fn read(&self, offset: u64, max_bytes: u64) -> BoxFuture<'_, Result<TranscriptReadResult, WireError>>;
}

pub(crate) struct Feed {
    sid: Sid,
    instance: InstanceId,
    log: Box<dyn Log>,
    state: Mutex<State>,
    /// One laggard reads at a time, since the next probably wants the same chunk.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Position {
    pub(crate) file_id: String,
    pub(crate) offset: u64,
}

#[derive(Default)]
struct State {
    /// Rises whenever the log may have changed.
    hints: u64,
    next_id: u64,
    subscribers: usize,
    parked: BTreeMap<u64, Parked>,
    recent: VecDeque<Chunk>,
    recent_bytes: usize,
}

struct Parked {
    position: Position,
    outbox: Arc<Outbox>,
    /// Hands back the offset that it reached while parked.
    wake: oneshot::Sender<u64>,
}

#[derive(Clone)]
struct Chunk {
    start: Position,
    end: u64,
    frame: Frame,
}

enum Next {
    Send(Chunk),
    Restart(Position),
    /// There was nothing to read when the count of hints was this.
    Park(u64),
}

/// Takes a subscriber off the feed however its stream ends.
struct Subscriber<'a>(&'a Feed, u64);

impl Feed {
    pub(crate) fn new(sid: Sid, instance: InstanceId, log: Box<dyn Log>) -> Self {
        Self { sid, instance, log, state: Mutex::default(), reading: Default::default() }
    }

    /// Where a subscription begins: at `from` if that still fits the file, else at the end.
    pub(super) async fn start(
        &self,
        from: Option<u64>,
        file_id: Option<&str>,
    ) -> Result<Position, WireError> {
        let page = self.log.read(from.unwrap_or(u64::MAX), 1).await?;
        let offset = match from {
            _ if file_id.is_some_and(|id| id != page.file_id) => page.size,
            Some(from) if from == page.start => from,
            Some(from) if file_id.is_some() && from < page.size => {
                return Err(ErrorCode::InvalidArgs.because("`from` is not at the start of a line"));
            }
            _ => page.size,
        };
        Ok(Position { file_id: page.file_id, offset })
    }

    pub(super) async fn stream(&self, outbox: &Arc<Outbox>, mut position: Position) {
        let subscriber = Subscriber::join(self);
        outbox.push(&self.snapshot(&position));
        loop {
            // Boxed, so that a parked subscriber does not carry the room that reading takes.
            if let Some(woken) = Box::pin(subscriber.advance(outbox, &mut position)).await {
                position.offset = woken.await.unwrap_or(position.offset);
            }
        }
    }

    /// Notes that the log may have changed. Returns where to read from for the parked, if any are.
    pub(crate) fn hint(&self) -> Option<u64> {
        let mut state = self.state.lock();
        state.hints += 1;
        state.parked.values().next().map(|parked| parked.position.offset)
    }

    /// Sends a page to the parked subscribers that it continues, and wakes any that are left behind.
    pub(crate) fn publish(&self, page: TranscriptReadResult) {
        let (file_id, size) = (page.file_id.clone(), page.size);
        let chunk = self.encode(page);
        let mut state = self.state.lock();
        let flush = if state.parked.len() <= DIRECT_WRITES { Flush::Now } else { Flush::Later };
        let behind = state.parked.extract_if(.., |_, Parked { position, outbox, .. }| {
            if let Some(chunk) =
                chunk.as_ref().filter(|chunk| chunk.start == *position && outbox.offer(&chunk.frame, flush))
            {
                position.offset = chunk.end;
            }
            position.file_id != file_id || position.offset < size
        });
        for (_, parked) in behind {
            let _ = parked.wake.send(parked.position.offset);
        }
        if let Some(chunk) = chunk.filter(|_| state.subscribers > state.parked.len()) {
            state.remember(chunk);
        }
    }

    async fn next(&self, position: &Position) -> Next {
        let recalled =
            || self.state.lock().recent.iter().rev().find(|chunk| chunk.start == *position).cloned();
        if let Some(chunk) = recalled() {
            return Next::Send(chunk);
        }
        let _reading = self.reading.lock().await;
        if let Some(chunk) = recalled() {
            return Next::Send(chunk);
        }
        let hints = self.state.lock().hints;
        // Ending at round offsets brings laggards that started apart onto the same chunks.
        let max_bytes = (position.offset + CHUNK_BYTES / 2).next_multiple_of(CHUNK_BYTES) - position.offset;
        match self.log.read(position.offset, max_bytes).await {
            Ok(page) if page.file_id != position.file_id || page.start != position.offset => {
                Next::Restart(Position { file_id: page.file_id, offset: page.size })
            }
            Ok(page) => self.encode(page).map_or(Next::Park(hints), |chunk| {
                let mut state = self.state.lock();
                if state.subscribers > 1 {
                    state.remember(chunk.clone());
                }
                Next::Send(chunk)
            }),
            // The file is away for now. Each later hint tries again.
            Err(_) => Next::Park(hints),
        }
    }

    fn snapshot(&self, start: &Position) -> Frame {
        let data =
            TranscriptStart { sid: self.sid.clone(), size: start.offset, file_id: start.file_id.clone() };
        Frame::text(&frame::topic(&Topic::Transcript(self.sid.clone()), true, &self.instance, &data))
    }

    fn encode(&self, page: TranscriptReadResult) -> Option<Chunk> {
        let TranscriptReadResult { sid, lines, start, end, size, file_id } = page;
        (start < end).then(|| {
            let topic = Topic::Transcript(sid.clone());
            let line = frame::topic(
                &topic,
                false,
                &self.instance,
                &TranscriptAppend { sid, lines, start, end, size },
            );
            Chunk { start: Position { file_id, offset: start }, end, frame: Frame::text(&line) }
        })
    }
}

impl State {
    fn remember(&mut self, chunk: Chunk) {
        self.recent_bytes += chunk.frame.len();
        self.recent.push_back(chunk);
        while self.recent.len() > 1024 || self.recent_bytes > RECENT_BYTES {
            self.recent_bytes -= self.recent.pop_front().map_or(0, |oldest| oldest.frame.len());
        }
    }

    fn forget_if_none_lags(&mut self) {
        if self.parked.len() >= self.subscribers {
            (self.recent, self.recent_bytes) = Default::default();
        }
    }
}

impl<'a> Subscriber<'a> {
    fn join(feed: &'a Feed) -> Self {
        let mut state = feed.state.lock();
        state.subscribers += 1;
        state.next_id += 1;
        Self(feed, state.next_id)
    }

    /// Sends one frame, or parks and returns what will wake it.
    async fn advance(&self, outbox: &Arc<Outbox>, position: &mut Position) -> Option<oneshot::Receiver<u64>> {
        let Self(feed, id) = *self;
        let turn = outbox.turn().await;
        match feed.next(position).await {
            Next::Send(chunk) => {
                outbox.push(&chunk.frame);
                position.offset = chunk.end;
            }
            Next::Restart(start) => {
                outbox.push(&feed.snapshot(&start));
                *position = start;
            }
            Next::Park(hints) => {
                let mut state = feed.state.lock();
                return (state.hints == hints).then(|| {
                    let (wake, woken) = oneshot::channel();
                    state
                        .parked
                        .insert(id, Parked { position: position.clone(), outbox: outbox.clone(), wake });
                    state.forget_if_none_lags();
                    woken
                });
            }
        }
        drop(turn);
        // Taking turns keeps laggards close together, and requests answered.
        tokio::task::yield_now().await;
        None
    }
}

impl Drop for Subscriber<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.subscribers -= 1;
        state.parked.remove(&self.1);
        state.forget_if_none_lags();
    }
}
