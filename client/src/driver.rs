//! The task behind a client: matches replies to calls, hands out topic frames, and reconnects.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ccmsg_protocol::{ErrorCode, HelloArgs, HelloResult, InstanceId, WireError, frame};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    time::{Instant, interval_at, sleep, timeout},
};

use crate::{Endpoint, Error, decode, endpoint::Link};

const GREET_WITHIN: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(25);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// A connection that is silent through this many ticks, and a ping, is taken for lost.
const SILENT_TICKS: u32 = 15;
const TICK: Duration = Duration::from_secs(2);

type Reply = oneshot::Sender<Result<Value, Error>>;

pub(crate) enum Command {
    Call {
        frame: Value,
        reply: Reply,
    },
    Subscribe {
        topic: String,
        target: Option<InstanceId>,
        resume: Option<(u64, String)>,
        frames: mpsc::Sender<Result<String, Error>>,
        reply: Reply,
    },
}

pub(crate) struct Driver {
    endpoint: Endpoint,
    hello: HelloArgs,
    commands: mpsc::UnboundedReceiver<Command>,
    greeted: watch::Sender<Option<Arc<HelloResult>>>,
    room_made: Arc<Notify>,
    /// Lines for the current connection.
    outgoing: mpsc::UnboundedSender<String>,
    last_id: u64,
    calls: HashMap<String, Reply>,
    topics: HashMap<String, Subscribed>,
}

struct Subscribed {
    frames: mpsc::Sender<Result<String, Error>>,
    target: Option<InstanceId>,
    state: State,
    /// Whoever waits to hear whether the first subscribe worked.
    opener: Option<Reply>,
    /// A transcript's offset and file id, as far as its frames were handed out.
    resume: Option<(u64, String)>,
    has_started: bool,
}

/// What is needed here of a topic's frame. Its subscription decodes the rest, straight into its own type.
#[derive(Deserialize)]
struct FrameHead {
    topic: String,
    /// Only a reply has one.
    request_id: Option<Value>,
    #[serde(default)]
    data: Position,
}

/// The fields by which a feed says where it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Position {
    size: Value,
    file_id: Value,
    end: Value,
}

#[derive(PartialEq)]
enum State {
    /// To be subscribed once its reader has caught up.
    Paused,
    /// Frames before the reply to this request belong to an earlier stream.
    Asked(String),
    Open,
}

pub(crate) async fn greet(endpoint: &Endpoint, hello: &HelloArgs) -> Result<(Link, Arc<HelloResult>), Error> {
    let greeting = async {
        let mut link = endpoint.open().await?;
        let line = String::from_utf8_lossy(frame::request("hello", hello).trim_ascii_end()).into_owned();
        link.sink.send(line).await.map_err(|_| Error::Disconnected)?;
        while let Some(Ok(line)) = link.lines.next().await {
            if let Ok(reply) = serde_json::from_str::<Value>(&line)
                && reply["request_id"] == "hello"
            {
                return Ok((link, Arc::new(decode(result_of(reply)?)?)));
            }
        }
        Err(Error::Disconnected)
    };
    timeout(GREET_WITHIN, greeting)
        .await
        .map_err(|_| Error::Unreachable(format!("{endpoint} (timed out)")))?
}

impl Driver {
    pub(crate) fn new(
        endpoint: Endpoint,
        hello: HelloArgs,
        commands: mpsc::UnboundedReceiver<Command>,
        greeted: watch::Sender<Option<Arc<HelloResult>>>,
        room_made: Arc<Notify>,
    ) -> Self {
        let (outgoing, _) = mpsc::unbounded_channel();
        Self {
            endpoint,
            hello,
            commands,
            greeted,
            room_made,
            outgoing,
            last_id: 0,
            calls: HashMap::new(),
            topics: HashMap::new(),
        }
    }

    pub(crate) async fn run(mut self, link: Link) {
        let mut next = Some((link, None));
        while let Some((link, command)) = next
            && self.serve(link, command).await
        {
            self.greeted.send_replace(None);
            self.calls.clear();
            self.topics.retain(|_, topic| topic.opener.is_none());
            self.topics.values_mut().for_each(|topic| topic.state = State::Paused);
            next = self.reconnect().await;
        }
    }

    /// True if the connection was lost, and false if the client was dropped.
    async fn serve(&mut self, Link { mut sink, mut lines }: Link, first: Option<Command>) -> bool {
        let (outgoing, mut unsent) = mpsc::unbounded_channel();
        self.outgoing = outgoing;
        // Apart from the reading, since the broker stops reading from a client that does not.
        let writing = async {
            while let Some(line) = unsent.recv().await
                && sink.send(line).await.is_ok()
            {}
        };
        tokio::pin!(writing);
        let mut silent_ticks = 0;
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        self.reconcile();
        if let Some(command) = first {
            self.obey(command);
        }
        loop {
            tokio::select! {
                () = &mut writing => return true,
                line = lines.next() => {
                    let Some(Ok(line)) = line else { return true };
                    silent_ticks = 0;
                    self.receive(line);
                }
                command = self.commands.recv() => match command {
                    Some(command) => self.obey(command),
                    None => return false,
                },
                () = self.room_made.notified() => self.reconcile(),
                _ = ticks.tick() => {
                    if self.hello.heartbeat == Some(true) {
                        let _ = self.outgoing.send(String::new());
                    }
                    silent_ticks += 1;
                    match silent_ticks {
                        SILENT_TICKS => return true,
                        ticks if ticks == SILENT_TICKS / 2 => drop(self.send(json!({"op": "instance_ping"}))),
                        _ => self.reconcile(),
                    }
                }
            }
        }
    }

    /// The new link, and a command that waited for it. `None` if the client was dropped.
    async fn reconnect(&mut self) -> Option<(Link, Option<Command>)> {
        let mut delay = FIRST_RETRY;
        loop {
            // A command cuts the wait short, and fails if the broker is still away.
            let command = tokio::select! {
                () = sleep(delay) => None,
                command = self.commands.recv() => Some(command?),
            };
            let error = match greet(&self.endpoint, &self.hello).await {
                Ok((link, hello)) => {
                    self.greeted.send_replace(Some(hello));
                    return Some((link, command));
                }
                Err(error) => error,
            };
            if let Some(Command::Call { reply, .. } | Command::Subscribe { reply, .. }) = command {
                let _ = reply.send(Err(error.clone()));
            }
            if matches!(error, Error::Unauthorized | Error::Refused(_)) {
                self.topics.drain().for_each(|(_, topic)| topic.fail(error.clone()));
            }
            delay = LONGEST_RETRY.min(delay * 2);
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Call { frame, reply } => {
                let id = self.send(frame);
                self.calls.insert(id, reply);
            }
            Command::Subscribe { topic, target, resume, frames, reply } => {
                let subscribed = Subscribed {
                    frames,
                    target,
                    state: State::Paused,
                    opener: Some(reply),
                    resume,
                    has_started: false,
                };
                self.topics.insert(topic, subscribed);
                self.reconcile();
            }
        }
    }

    /// Unsubscribes what was dropped, and subscribes what is paused and has been read.
    fn reconcile(&mut self) {
        let mut topics = std::mem::take(&mut self.topics);
        topics.retain(|name, topic| {
            if topic.frames.is_closed() {
                self.send(json!({"op": "topic_unsubscribe", "topic": name}));
                return false;
            }
            if topic.state == State::Paused && topic.frames.capacity() == topic.frames.max_capacity() {
                let mut request = json!({"op": "topic_subscribe", "topic": name});
                if let Some(instance) = &topic.target {
                    request["to_instance"] = json!(instance);
                }
                if let Some((from, file_id)) = &topic.resume {
                    request["from"] = json!(from);
                    request["file_id"] = json!(file_id);
                }
                topic.state = State::Asked(self.send(request));
            }
            true
        });
        self.topics = topics;
    }

    fn receive(&mut self, line: String) {
        if let Ok(FrameHead { topic: name, request_id: None, data }) = serde_json::from_str(&line) {
            if let Some(topic) = self.topics.get_mut(&name).filter(|topic| topic.state == State::Open)
                && !topic.deliver(line, &data)
            {
                // The broker keeps the rest for us: the file is the queue.
                topic.state = State::Paused;
                self.send(json!({"op": "topic_unsubscribe", "topic": name}));
            }
        } else if let Ok(reply) = serde_json::from_str::<Value>(&line)
            && let Some(id) = reply["request_id"].as_str().map(str::to_owned)
        {
            match self.calls.remove(&id) {
                Some(caller) => drop(caller.send(result_of(reply))),
                None => self.settle(State::Asked(id), result_of(reply)),
            }
        }
    }

    /// Applies the reply to a subscribe.
    fn settle(&mut self, asked: State, result: Result<Value, Error>) {
        let Some((name, topic)) = self.topics.iter_mut().find(|(_, topic)| topic.state == asked) else {
            return;
        };
        match result {
            Ok(result) => {
                topic.state = State::Open;
                if let Some(opener) = topic.opener.take() {
                    let _ = opener.send(Ok(result));
                }
            }
            Err(Error::Refused(error)) if topic.opener.is_none() && may_pass(&error) => {
                topic.state = State::Paused
            }
            Err(error) => {
                let name = name.clone();
                if let Some(topic) = self.topics.remove(&name) {
                    topic.fail(error);
                }
            }
        }
    }

    fn send(&mut self, mut frame: Value) -> String {
        self.last_id += 1;
        let id = self.last_id.to_string();
        frame["request_id"] = json!(id);
        let _ = self.outgoing.send(frame.to_string());
        id
    }
}

impl Subscribed {
    /// False if the reader is too far behind to take the frame.
    fn deliver(&mut self, line: String, data: &Position) -> bool {
        let Ok(room) = self.frames.try_reserve() else { return false };
        if let (Some(size), Some(file_id)) = (data.size.as_u64(), data.file_id.as_str()) {
            let start = Some((size, file_id.to_owned()));
            // A stream that resumed where it stopped has not started again, as its reader sees it.
            if self.has_started && start == self.resume {
                return true;
            }
            self.has_started = true;
            self.resume = start;
        } else if let (Some(end), Some((offset, _))) = (data.end.as_u64(), &mut self.resume) {
            *offset = end;
        }
        room.send(Ok(line));
        true
    }

    fn fail(self, error: Error) {
        match self.opener {
            Some(opener) => drop(opener.send(Err(error))),
            None => drop(self.frames.try_send(Err(error))),
        }
    }
}

/// A broker that has just restarted may not have met the rest of its mesh yet.
fn may_pass(error: &WireError) -> bool {
    use ErrorCode::{InstanceUnreachable, InternalError, SessionNotFound};
    matches!(error.code, InstanceUnreachable | InternalError | SessionNotFound)
}

fn result_of(mut reply: Value) -> Result<Value, Error> {
    if reply["ok"] != true {
        return Err(Error::Refused(decode(reply["error"].take())?));
    }
    if let Some(fields) = reply.as_object_mut() {
        fields.remove("ok");
        fields.remove("request_id");
    }
    Ok(reply)
}
