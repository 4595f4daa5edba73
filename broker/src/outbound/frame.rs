//! One line, encoded once for any number of connections of either kind.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use ccmsg_protocol::{InstanceId, Topic, frame};
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Control, Data, OpCode},
};

use crate::budget::memory;

/// Clones share the bytes.
#[derive(Clone)]
pub(crate) struct Frame(Arc<Encoded>);

struct Encoded {
    /// A WebSocket header, then the line.
    bytes: Vec<u8>,
    header_len: usize,
    /// How many connections have it queued. It counts against memory once, however many do.
    queues: AtomicUsize,
}

/// A frame in one connection's queue, and how far it has been written.
pub(super) struct Queued {
    frame: Frame,
    pub(super) written: usize,
}

impl Frame {
    pub(crate) fn text(line: &[u8]) -> Self {
        Self::with_header(OpCode::Data(Data::Text), &[line])
    }

    /// `data` is JSON.
    pub(crate) fn topic(topic: &Topic, snapshot: bool, instance: &InstanceId, data: &[u8]) -> Self {
        let start = frame::topic_start(topic, snapshot, instance);
        Self::with_header(OpCode::Data(Data::Text), &[&start, data, frame::TOPIC_END])
    }

    pub(crate) fn control(control: Control, payload: &[u8]) -> Self {
        Self::with_header(OpCode::Control(control), &[payload])
    }

    /// Bytes that are a whole WebSocket frame already.
    pub(crate) fn verbatim(bytes: &[u8]) -> Self {
        Self::new(bytes.to_vec(), 0)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.bytes.len()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    pub(super) fn header_len(&self) -> usize {
        self.0.header_len
    }

    fn with_header(opcode: OpCode, parts: &[&[u8]]) -> Self {
        let payload_len: usize = parts.iter().map(|part| part.len()).sum();
        let header = FrameHeader { opcode, ..FrameHeader::default() };
        let header_len = header.len(payload_len as u64);
        let mut bytes = Vec::with_capacity(header_len + payload_len);
        header.format(payload_len as u64, &mut bytes).expect("a vector takes every write");
        for part in parts {
            bytes.extend_from_slice(part);
        }
        Self::new(bytes, header_len)
    }

    fn new(bytes: Vec<u8>, header_len: usize) -> Self {
        Self(Arc::new(Encoded { bytes, header_len, queues: AtomicUsize::new(0) }))
    }
}

impl Queued {
    pub(super) fn new(frame: &Frame, written: usize) -> Self {
        if frame.0.queues.fetch_add(1, Relaxed) == 0 {
            memory::add(frame.len());
        }
        Self { frame: frame.clone(), written }
    }

    pub(super) fn rest(&self) -> &[u8] {
        &self.frame.bytes()[self.written..]
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        if self.frame.0.queues.fetch_sub(1, Relaxed) == 1 {
            memory::subtract(self.frame.len());
        }
    }
}
