//! This broker's topics, sent to the brokers that follow them.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use ccmsg_protocol::{ErrorCode, Sid, Topic, WireError};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{
    calls,
    members::LOST_AFTER,
    message::{Message, Wish},
    seal::Run,
};
use crate::{
    broker::{Broker, blocking},
    topics::{CHUNK_BYTES, FileLog, Sink, Stream, Value},
};

/// By follower, with the time at which its wishes lapse unless repeated.
#[derive(Default)]
pub(super) struct Relays(HashMap<Run, (Instant, HashMap<u64, Relay>)>);

struct Relay {
    task: AbortOnDropHandle<()>,
    follower: Arc<Follower>,
    /// What had been sent at its previous wish, and so should have arrived by now.
    sent_before: u64,
}

struct Follower {
    broker: Arc<Broker>,
    run: Run,
    mirror: u64,
    sent: AtomicU64,
}

impl Relays {
    /// Makes the relays to one follower match its wishes. One whose value went missing starts again.
    pub(super) fn reconcile(&mut self, broker: &Arc<Broker>, run: Run, wishes: Vec<Wish>, now: Instant) {
        let mut earlier = self.0.remove(&run).map(|(_, relays)| relays).unwrap_or_default();
        let relays = wishes.into_iter().map(|wish| {
            let healthy = earlier
                .remove(&wish.mirror)
                .filter(|it| !it.task.is_finished() && wish.have >= it.sent_before);
            (
                wish.mirror,
                healthy.map_or_else(
                    || Relay::start(broker, run, wish),
                    |it| Relay { sent_before: it.follower.sent.load(Relaxed), ..it },
                ),
            )
        });
        self.0.insert(run, (now + LOST_AFTER, relays.collect()));
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.0.retain(|_, (lapses_at, _)| *lapses_at > now);
    }
}

impl Relay {
    fn start(broker: &Arc<Broker>, run: Run, wish: Wish) -> Self {
        let follower =
            Arc::new(Follower { broker: broker.clone(), run, mirror: wish.mirror, sent: 0.into() });
        let served = follower.clone();
        // A topic that cannot be opened is tried again with the next wish.
        let task = tokio::spawn(async move { drop(served.serve(wish).await) });
        Self { task: AbortOnDropHandle::new(task), follower, sent_before: 0 }
    }
}

impl Follower {
    async fn serve(self: Arc<Self>, wish: Wish) -> Result<(), WireError> {
        if let Some(ref topic @ Topic::Transcript(ref sid)) = Topic::parse(&wish.topic) {
            wish.caller.admit_topic(topic)?;
            let _log = self.push_appends(sid.clone()).await?;
            std::future::pending().await
        }
        if let Stream::Value(cell, poll) = calls::open(&self.broker, &wish.caller, &wish.topic).await? {
            cell.stream(&*self, poll.as_ref()).await;
        }
        Ok(())
    }

    /// Small appends are pushed. Of a burst only the new end is told, so that it is pulled no faster
    /// than it is read. Each sweep tells the end again, which repairs any loss.
    async fn push_appends(self: &Arc<Self>, sid: Sid) -> Result<Arc<FileLog>, WireError> {
        let (follower, told_upto) = (self.clone(), Mutex::new(u64::MAX));
        let push = move |log: &FileLog| {
            let mut offset = told_upto.lock();
            let Ok(mut page) = log.read_now(*offset, CHUNK_BYTES) else { return };
            if page.end < page.size {
                (page.start, page.end, page.lines) = (page.size, page.size, Vec::new());
            }
            *offset = page.end;
            follower.try_send(
                &Message::Page { mirror: follower.mirror },
                &serde_json::to_vec(&page).unwrap_or_default(),
            );
        };
        blocking(&self.broker, move |broker, _| {
            let log = FileLog::new(broker, broker.transcript(&sid, ErrorCode::SessionNotFound)?, push);
            log.read_now(u64::MAX, 1)?;
            Ok(log)
        })
        .await
    }

    fn try_send(&self, message: &Message, body: &[u8]) {
        self.broker.mesh.iter().for_each(|mesh| mesh.try_send(self.run, message, body));
    }
}

impl Sink for Follower {
    async fn turn(&self) -> impl Send {
        if let Some(mesh) = &self.broker.mesh {
            let _ = mesh.link.outgoing.reserve().await;
        }
    }

    fn send(&self, value: &Arc<Value>, _: bool) {
        static VERSIONS: AtomicU64 = AtomicU64::new(1);
        let version = VERSIONS.fetch_add(1, Relaxed);
        self.sent.store(version, Relaxed);
        self.try_send(&Message::Value { mirror: self.mirror, version }, value.data.get().as_bytes());
    }
}
