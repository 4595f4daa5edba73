//! The writing side of a connection. A frame goes straight to the socket from whichever thread
//! has it, and is queued only when the socket is full.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io::{self, IoSlice},
};

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Data, OpCode},
};

use super::Socket;

/// Topics and large replies hold back while this much is queued.
const STREAM_ROOM: usize = 256 << 10;
/// Requests are not read while this much is.
const REQUEST_ROOM: usize = 2 << 20;
/// More than one, so that a read from a machine that has frozen does not hold up the rest.
const TURNS: usize = 3;
const FRAMES_PER_WRITE: usize = 256;

/// One line, encoded once for any number of connections of either kind.
#[derive(Clone, PartialEq)]
pub(crate) struct Frame {
    /// A WebSocket header, then the line.
    bytes: Bytes,
    header_len: usize,
}

impl Frame {
    pub(crate) fn text(line: &[u8]) -> Self {
        Self::new(OpCode::Data(Data::Text), line)
    }

    pub(super) fn new(opcode: OpCode, payload: &[u8]) -> Self {
        let header = FrameHeader { opcode, ..FrameHeader::default() };
        let header_len = header.len(payload.len() as u64);
        let mut bytes = Vec::with_capacity(header_len + payload.len());
        header.format(payload.len() as u64, &mut bytes).expect("a vector takes every write");
        bytes.extend_from_slice(payload);
        Self { bytes: bytes.into(), header_len }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }
}

pub(crate) struct Outbox {
    pub(super) socket: Socket,
    queue: Mutex<Queue>,
    queued: Notify,
    drained: Notify,
    turns: Semaphore,
}

#[derive(Default)]
struct Queue {
    frames: VecDeque<Bytes>,
    bytes: usize,
    sealed: bool,
}

/// When an offered frame is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flush {
    Now,
    /// By the connection's own task, to spread a wide fan-out over the cores.
    Later,
}

impl Outbox {
    pub(super) fn new(socket: Socket) -> Self {
        let (queue, queued, drained) = Default::default();
        Self { socket, queue, queued, drained, turns: Semaphore::new(TURNS) }
    }

    /// Waits until a large frame may be made and pushed. Holding the turn meanwhile keeps a
    /// connection's many streams from all making one at once.
    pub(crate) async fn turn(&self) -> impl Send + '_ {
        let turn = self.turns.acquire().await;
        self.below(STREAM_ROOM).await;
        turn
    }

    /// Sends a frame unless the reader is behind.
    pub(crate) fn offer(&self, frame: &Frame, flush: Flush) -> bool {
        let mut queue = self.queue.lock();
        let has_room = queue.bytes < STREAM_ROOM;
        if has_room {
            self.write(&mut queue, self.payload(frame), flush);
        }
        has_room
    }

    /// Sends a frame whatever is queued. The caller bounds how many.
    pub(crate) fn push(&self, frame: &Frame) {
        self.push_bytes(self.payload(frame));
    }

    pub(super) fn push_bytes(&self, bytes: Bytes) {
        self.write(&mut self.queue.lock(), bytes, Flush::Now);
    }

    /// Sends these frames, and nothing after them.
    pub(super) fn seal(&self, last: impl IntoIterator<Item = Frame>) {
        let mut queue = self.queue.lock();
        last.into_iter().for_each(|frame| self.write(&mut queue, self.payload(&frame), Flush::Now));
        queue.sealed = true;
    }

    pub(super) async fn room_for_replies(&self) {
        self.below(REQUEST_ROOM).await;
    }

    pub(super) async fn emptied(&self) {
        self.below(1).await;
    }

    /// Writes what is queued, many frames at a time, until the socket fails.
    pub(super) async fn flush(&self) -> io::Result<()> {
        loop {
            self.queued.notified().await;
            while self.queue.lock().bytes > 0 {
                poll_fn(|context| self.socket.poll_write_ready(context)).await?;
                match self.queue.lock().write_to(&self.socket) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    other => other?,
                }
                self.drained.notify_waiters();
            }
        }
    }

    fn payload(&self, frame: &Frame) -> Bytes {
        frame.bytes.slice(if self.socket.is_websocket() { 0 } else { frame.header_len }..)
    }

    fn write(&self, queue: &mut Queue, mut bytes: Bytes, flush: Flush) {
        if queue.sealed {
            return;
        }
        if queue.bytes == 0 && flush == Flush::Now {
            // A failure is met again by `flush`, which ends the connection.
            bytes.advance(self.socket.try_write(&bytes).unwrap_or(0));
        }
        if !bytes.is_empty() {
            queue.bytes += bytes.len();
            queue.frames.push_back(bytes);
            self.queued.notify_one();
        }
    }

    async fn below(&self, limit: usize) {
        loop {
            let drained = self.drained.notified();
            if self.queue.lock().bytes < limit {
                return;
            }
            drained.await;
        }
    }
}

impl Queue {
    fn write_to(&mut self, socket: &Socket) -> io::Result<()> {
        let slices: Vec<IoSlice<'_>> =
            self.frames.iter().take(FRAMES_PER_WRITE).map(|it| IoSlice::new(it)).collect();
        let mut written = socket.try_write_vectored(&slices)?;
        self.bytes -= written;
        while let Some(whole) = self.frames.pop_front_if(|frame| frame.len() <= written) {
            written -= whole.len();
        }
        match self.frames.front_mut() {
            Some(partial) => partial.advance(written),
            None => self.frames.shrink_to_fit(),
        }
        Ok(())
    }
}
