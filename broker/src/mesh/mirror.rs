//! Another broker's topic, as an ordinary cell or feed here. It crosses the network once however
//! many listen, and only while someone does.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use ccmsg_protocol::{
    InstanceId, Sid, Topic, TranscriptReadArgs, TranscriptReadResult, WireError, frame, table::Route,
};
use ccmsg_watchers::shared::Shared;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};
use tokio::sync::Notify;

use super::{
    Mesh,
    message::{Message, Question, Wish},
};
use crate::{
    access::Caller,
    broker::Broker,
    topics::{Cell, Feed, Log},
};

#[derive(Default)]
pub(super) struct Mirrors {
    cells: Shared<(InstanceId, Topic), Cell>,
    feeds: Shared<(InstanceId, Topic), Feed>,
    state: Mutex<State>,
    pub(super) changed: Notify,
}

#[derive(Default)]
struct State {
    last_id: u64,
    by_id: BTreeMap<u64, Mirror>,
    /// The instances that have not heard our latest wishes.
    untold: BTreeSet<InstanceId>,
}

struct Mirror {
    instance: InstanceId,
    wish: Wish,
    is_per_instance: bool,
    target: Target,
}

#[derive(Clone)]
enum Target {
    Cell(Weak<Cell>),
    Feed(Weak<Feed>),
}

/// Keeps a mirror wished for while it is held.
struct Registration(Arc<Mirrors>, u64);

impl Mesh {
    /// Has the topic's own instance check the caller, and that the topic exists.
    pub(crate) async fn may_follow(
        &self,
        instance: &InstanceId,
        caller: &Caller,
        topic: &Topic,
    ) -> Result<(), WireError> {
        self.ask(instance, Question::MayFollow(caller.clone(), topic.to_string()), &[]).await.map(drop)
    }

    pub(crate) fn cell(&self, instance: &InstanceId, caller: &Caller, topic: &Topic) -> Arc<Cell> {
        let make = || {
            Arc::new_cyclic(|cell| {
                let registration = self.mirrors.register(instance, caller, topic, Target::Cell(cell.clone()));
                Cell::mirrored(topic.clone(), instance.clone(), Box::new(registration))
            })
        };
        match topic {
            // This subscription is one agent's presence, so it cannot be shared.
            Topic::LiveRequests(_) => make(),
            _ => self.mirrors.cells.get_or((instance.clone(), topic.clone()), make),
        }
    }

    pub(crate) fn feed(
        &self,
        broker: &Arc<Broker>,
        instance: &InstanceId,
        caller: &Caller,
        sid: &Sid,
    ) -> Arc<Feed> {
        let topic = Topic::Transcript(sid.clone());
        self.mirrors.feeds.get_or((instance.clone(), topic.clone()), || {
            Arc::new_cyclic(|feed| {
                let _registration =
                    self.mirrors.register(instance, caller, &topic, Target::Feed(feed.clone()));
                let log = RemoteLog {
                    broker: broker.clone(),
                    instance: instance.clone(),
                    caller: caller.clone(),
                    sid: sid.clone(),
                    _registration,
                };
                Feed::new(sid.clone(), instance.clone(), Box::new(log))
            })
        })
    }

    /// Tells the instances whose list has changed, or with `renew` all that have one.
    pub(super) fn tell_wishes(&self, renew: bool) {
        let mut state = self.mirrors.state.lock();
        let mut lists: BTreeMap<InstanceId, Vec<Wish>> =
            std::mem::take(&mut state.untold).into_iter().map(|it| (it, Vec::new())).collect();
        for mirror in state.by_id.values() {
            if renew || lists.contains_key(&mirror.instance) {
                lists.entry(mirror.instance.clone()).or_default().push(mirror.wish.clone());
            }
        }
        drop(state);
        for (instance, wishes) in lists {
            let contact = self.members.lock().contact(&instance);
            if let Some(contact) = contact {
                self.try_send(contact.run, &Message::Following(wishes), &[]);
            }
        }
    }
}

impl Mirrors {
    pub(super) fn take_value(&self, id: u64, version: u64, body: Vec<u8>) {
        let target = self.state.lock().by_id.get_mut(&id).map(|mirror| {
            mirror.wish.have = version;
            mirror.target.clone()
        });
        if let Some(Target::Cell(cell)) = target
            && let (Some(cell), Some(data)) =
                (cell.upgrade(), String::from_utf8(body).ok().and_then(|it| RawValue::from_string(it).ok()))
        {
            cell.set(data);
        }
    }

    pub(super) fn take_page(&self, id: u64, body: &[u8]) {
        let target = self.state.lock().by_id.get(&id).map(|mirror| mirror.target.clone());
        if let Some(Target::Feed(feed)) = target
            && let (Some(feed), Ok(page)) = (feed.upgrade(), serde_json::from_slice(body))
        {
            feed.hint();
            feed.publish(page);
        }
    }

    /// Asks afresh for everything of an instance that was lost or found. Nothing of a lost one stays live.
    pub(super) fn reset(&self, instance: &InstanceId, is_reachable: bool) {
        let mut state = self.state.lock();
        let mut stale = Vec::new();
        for mirror in state.by_id.values_mut().filter(|mirror| mirror.instance == *instance) {
            mirror.wish.have = 0;
            if let (Target::Cell(cell), false) = (&mirror.target, is_reachable) {
                stale.push((cell.clone(), mirror.is_per_instance));
            }
        }
        state.untold.insert(instance.clone());
        drop(state);
        self.changed.notify_one();
        for (cell, is_per_instance) in stale {
            cell.upgrade().inspect(|cell| cell.amend(|data| withdraw(data, is_per_instance)));
        }
    }

    fn register(
        self: &Arc<Self>,
        instance: &InstanceId,
        caller: &Caller,
        topic: &Topic,
        target: Target,
    ) -> Registration {
        let mut state = self.state.lock();
        state.last_id += 1;
        let wish = Wish { mirror: state.last_id, topic: topic.to_string(), caller: caller.clone(), have: 0 };
        let is_per_instance = topic.row().route == Route::Everywhere;
        state.by_id.insert(wish.mirror, Mirror { instance: instance.clone(), wish, is_per_instance, target });
        state.untold.insert(instance.clone());
        self.changed.notify_one();
        Registration(self.clone(), state.last_id)
    }
}

/// Empties a lost instance's lists of rows, and ends its agent's presence.
fn withdraw(data: &mut Value, is_per_instance: bool) {
    for (name, field) in data.as_object_mut().into_iter().flatten() {
        match field {
            Value::Array(rows) if is_per_instance => rows.clear(),
            Value::Bool(attached) if name == "attached" => *attached = false,
            _ => {}
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let mirror = state.by_id.remove(&self.1);
        state.untold.extend(mirror.map(|mirror| mirror.instance));
        self.0.changed.notify_one();
    }
}

/// Whatever is not pushed, or gets lost, is read by offset like any other lag.
struct RemoteLog {
    broker: Arc<Broker>,
    instance: InstanceId,
    caller: Caller,
    sid: Sid,
    _registration: Registration,
}

impl Log for RemoteLog {
    fn read(&self, offset: u64, max_bytes: u64) -> BoxFuture<'_, Result<TranscriptReadResult, WireError>> {
        let args = TranscriptReadArgs {
            after: Some(offset),
            max_bytes: Some(max_bytes),
            ..TranscriptReadArgs::last_line(self.sid.clone())
        };
        Box::pin(async move {
            let mesh = self.broker.mesh.as_ref().ok_or_else(|| super::unreachable(&self.instance))?;
            let reply = mesh
                .ask(&self.instance, Question::Op(self.caller.clone()), &frame::request("mirror", &args))
                .await?;
            Ok(serde_json::from_slice(&reply).map_err(std::io::Error::from)?)
        })
    }
}
