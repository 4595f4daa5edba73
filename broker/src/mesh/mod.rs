//! Several brokers as one. NATS carries the messages; this module says what they mean.

mod calls;
mod gather;
mod link;
mod members;
mod message;
mod mirror;
mod publisher;
mod relay;
mod routing;
mod seal;
mod switchboard;

use std::time::Instant;

use async_nats::Event;
use ccmsg_protocol::{ErrorCode, InstanceId, InstanceInfo, NetworkState, WireError};
pub(crate) use gather::Gather;
use link::Link;
pub use link::MeshConfig;
use members::Members;
use message::Message;
use parking_lot::Mutex;
use publisher::Outgoing;
pub use seal::MeshKey;
use seal::Run;
pub(crate) use switchboard::run;
use tokio::sync::{Notify, mpsc, watch};

pub(crate) struct Mesh {
    link: Link,
    /// For the switchboard to take when it starts.
    events: Mutex<Option<mpsc::UnboundedReceiver<Event>>>,
    started: Instant,
    members: Mutex<Members>,
    members_changed: watch::Sender<()>,
    card_changed: Notify,
    calls: calls::Calls,
    found: routing::Found,
    mirrors: std::sync::Arc<mirror::Mirrors>,
}

impl Mesh {
    pub(crate) async fn join(config: MeshConfig) -> anyhow::Result<Self> {
        let (link, events) = Link::open(config).await?;
        let (members, members_changed, card_changed, calls, found, mirrors) = Default::default();
        Ok(Self {
            link,
            events: Mutex::new(Some(events)),
            started: Instant::now(),
            members,
            members_changed,
            card_changed,
            calls,
            found,
            mirrors,
        })
    }

    /// Says goodbye, so that the others need not wait to notice.
    pub(crate) async fn leave(&self) {
        let _ = self.link.outgoing.send(Outgoing::Farewell(Message::Leave.encode(&[]))).await;
        self.link.outgoing.closed().await;
    }

    pub(crate) fn network(&self) -> NetworkState {
        if self.link.is_connected() { NetworkState::Online } else { NetworkState::Offline }
    }

    pub(crate) fn others(&self) -> Vec<InstanceInfo> {
        self.members.lock().list().collect()
    }

    /// Tells of each member that is found or lost.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.members_changed.subscribe()
    }

    /// Has the others told at once if the connected sessions are no longer the same.
    pub(crate) fn roster_changed(&self) {
        self.card_changed.notify_one();
    }

    async fn send(&self, to: Run, message: &Message, body: &[u8]) {
        let _ = self.link.outgoing.send(Outgoing::To(to, message.encode(body))).await;
    }

    /// For messages that are repeated anyway, from where there can be no waiting.
    fn try_send(&self, to: Run, message: &Message, body: &[u8]) {
        let _ = self.link.outgoing.try_send(Outgoing::To(to, message.encode(body)));
    }

    fn clock_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }
}

fn unreachable(instance: &InstanceId) -> WireError {
    ErrorCode::InstanceUnreachable.because(format!("the instance {:.200} cannot be reached", **instance))
}
