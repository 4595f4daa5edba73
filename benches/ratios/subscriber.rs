//! One lean WebSocket client for both brokers, so that neither pays for the other's parsing.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
};

use tokio_tungstenite::tungstenite::{Message, protocol::frame::FrameHeader};

use crate::support::{Broker, Child, Nats, Peer, Scratch, sid};

/// Stands once in each line, and nowhere in either protocol's own text.
const MARK: u8 = b'^';

/// A broker with one subject that lines are published on.
pub(crate) struct Subject {
    server: Server,
    /// The transcript, or a connection to NATS.
    pub(crate) publisher: File,
}

enum Server {
    Ours { broker: Broker, family: &'static str, _scratch: Scratch },
    Nats(Nats),
}

pub(crate) struct Subscriber {
    pub(crate) socket: TcpStream,
    pub(crate) counter: LineCounter,
}

/// Counts marks in the payloads of a stream of WebSocket frames.
#[derive(Default)]
pub(crate) struct LineCounter {
    pub(crate) lines: usize,
    payload_left: usize,
    header: Vec<u8>,
}

impl Subject {
    pub(crate) fn ours() -> Self {
        let scratch = Scratch::new();
        Self::served_by(scratch.serve(), scratch)
    }

    /// The same lines, followed as the entries that they decode to.
    pub(crate) fn our_conversation() -> Self {
        let mut subject = Self::ours();
        if let Server::Ours { family, .. } = &mut subject.server {
            *family = "conversation";
        }
        subject
    }

    pub(crate) fn served_by(broker: Broker, scratch: Scratch) -> Self {
        let publisher =
            File::options().append(true).open(&scratch.transcript(&sid(1)).append("").path).unwrap();
        Self { server: Server::Ours { broker, family: "transcript", _scratch: scratch }, publisher }
    }

    pub(crate) fn nats() -> Self {
        let server = Nats::start(
            "websocket { listen: \"127.0.0.1:-1\", no_tls: true }\nmax_pending: 1GB\nwrite_deadline: 60s",
        );
        let mut publisher = TcpStream::connect(server.address("nats")).unwrap();
        publisher.set_nodelay(true).unwrap();
        publisher.write_all(b"CONNECT {\"verbose\":false}\r\n").unwrap();
        Self { server: Server::Nats(server), publisher: std::os::fd::OwnedFd::from(publisher).into() }
    }

    pub(crate) fn process(&self) -> &Child {
        match &self.server {
            Server::Ours { broker, .. } => &broker.child,
            Server::Nats(server) => &server.child,
        }
    }

    pub(crate) fn subscriber(&self) -> Subscriber {
        let server = match &self.server {
            Server::Ours { broker, family, .. } => return Subscriber::following(broker, family),
            Server::Nats(server) => server,
        };
        let mut peer = Peer::handshake(&format!("ws://{}", server.address("websocket")), &[]).unwrap().0;
        peer.socket()
            .send(Message::binary(&b"CONNECT {\"verbose\":false}\r\nSUB lines 1\r\nPING\r\n"[..]))
            .unwrap();
        while !peer.socket().read().unwrap().into_text().unwrap().contains("PONG") {}
        Subscriber::taking(peer)
    }

    /// The bytes that publish so many lines of 1 KB.
    pub(crate) fn batch(&self, lines: usize) -> Vec<u8> {
        let words = "the quick \\\"parser\\\" reads one line,\\n then another. ".repeat(20);
        let line = format!(r#"{{"type":"user","message":{{"content":"{}{:.959}"}}}}"#, MARK as char, words);
        match &self.server {
            Server::Ours { .. } => format!("{line}\n"),
            Server::Nats(_) => format!("PUB lines {}\r\n{line}\r\n", line.len()),
        }
        .repeat(lines)
        .into()
    }

    pub(crate) fn publish(&self, batch: &[u8]) {
        (&self.publisher).write_all(batch).unwrap();
    }
}

impl Subscriber {
    pub(crate) fn of(broker: &Broker) -> Self {
        Self::following(broker, "transcript")
    }

    fn following(broker: &Broker, family: &str) -> Self {
        let mut peer = broker.user();
        peer.subscribe(&format!("{family}:{}", sid(1)));
        Self::taking(peer)
    }

    fn taking(mut peer: Peer) -> Self {
        Self { socket: peer.socket().get_ref().try_clone().unwrap(), counter: LineCounter::default() }
    }

    pub(crate) fn await_lines(&mut self, lines: usize) {
        let mut buffer = [0; 4096];
        while self.counter.lines < lines {
            let len = self.socket.read(&mut buffer).unwrap();
            self.counter.take(&buffer[..len]);
        }
    }
}

impl LineCounter {
    pub(crate) fn take(&mut self, mut bytes: &[u8]) {
        assert!(!bytes.is_empty(), "the broker dropped a subscriber");
        while !bytes.is_empty() {
            let payload = bytes.split_off(..self.payload_left.min(bytes.len())).unwrap();
            self.payload_left -= payload.len();
            self.lines += memchr::memchr_iter(MARK, payload).count();
            self.header.extend(bytes.split_off_first());
            if let Some((_, len)) = FrameHeader::parse(&mut std::io::Cursor::new(&self.header)).unwrap() {
                self.payload_left = len as usize;
                self.header.clear();
            }
        }
    }
}
