//! What brokers say to one another: a line of JSON, then a body that is passed on untouched.

use ccmsg_protocol::{InstanceId, Sid, WireError, WorkspaceName};
use serde::{Deserialize, Serialize};

use crate::access::Caller;

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// To all, every few seconds. It may be a replay, so it only ever prompts a greeting or keeps a member alive.
    Beat {
        card_version: u64,
        clock_ms: u64,
    },
    /// To all, at an orderly stop.
    Leave,
    /// Asks for the receiver's card, and gives the sender's to one that may not know it.
    Greet(Option<Card>),
    Card(Card),

    /// `heard_clock_ms` is the receiver's own clock as last heard, by which it tells a request that was held up.
    Ask {
        id: u64,
        heard_clock_ms: u64,
        question: Question,
    },
    /// The body is the answer, unless there is an error.
    Answer {
        id: u64,
        error: Option<WireError>,
    },
    NeverMind {
        id: u64,
    },

    /// All that the sender follows here. It is repeated, so that it also repairs any loss.
    Following(Vec<Wish>),
    /// The body is a whole value.
    Value {
        mirror: u64,
        version: u64,
    },
    /// The body is a page of a transcript. An empty one only says where the file ends.
    Page {
        mirror: u64,
    },
}

/// Who a broker is and what it has.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Card {
    pub(super) instance: InstanceId,
    pub(super) host: String,
    pub(super) running: Vec<Sid>,
    pub(super) workspaces: Vec<WorkspaceName>,
    /// Rises when it reconnects to NATS, since messages may have been lost meanwhile.
    pub(super) connections: u64,
    pub(super) version: u64,
    pub(super) clock_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    /// The body is a request, and the answer its reply.
    Op(Caller),
    /// Whether the caller could subscribe to the topic.
    MayFollow(Caller, String),
    /// The answer is a [`Hold`], or null.
    Has(Subject),
}

/// What an op or a topic is about.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Subject {
    Session(Sid),
    Workspace(WorkspaceName),
}

/// How good a broker's claim to a subject is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Hold {
    /// A session greeted there, or is listed there as ended.
    Mentioned,
    /// It has the session's transcript.
    Stored,
    /// It runs the session, or serves the workspace.
    Active,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Wish {
    pub(super) mirror: u64,
    pub(super) topic: String,
    pub(super) caller: Caller,
    /// The version of the value that the sender holds; 0 for none.
    pub(super) have: u64,
}

impl Message {
    pub(super) fn encode(&self, body: &[u8]) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("messages have string keys");
        bytes.push(b'\n');
        bytes.extend_from_slice(body);
        bytes
    }

    pub(super) fn decode(mut bytes: Vec<u8>) -> Option<(Self, Vec<u8>)> {
        let newline = bytes.iter().position(|byte| *byte == b'\n')?;
        let message = serde_json::from_slice(&bytes[..newline]).ok()?;
        bytes.drain(..=newline);
        Some((message, bytes))
    }
}
