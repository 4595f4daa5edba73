//! A whole-value topic: computed and encoded once however many listen, and sent only when it
//! changed. A reader that lags skips to the newest value.

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::{InstanceId, Topic, WireError, frame};
use ccmsg_watchers::{watch::Watch, work::Cancel};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use super::live::HeldPoll;
use crate::{
    broker::{Broker, blocking},
    connection::{Frame, Outbox},
};

pub(crate) struct Cell {
    shared: Arc<Slot>,
    /// Keeps the value coming.
    _source: Box<dyn Send + Sync>,
}

/// What a cell shares with the task that fills it.
struct Slot {
    topic: Topic,
    instance: InstanceId,
    value: watch::Sender<Option<Arc<Value>>>,
    hint: Notify,
    /// A newcomer takes a ticket and waits for it to be served, so that its snapshot is never older
    /// than its request.
    tickets_taken: watch::Sender<u64>,
    tickets_served: watch::Sender<u64>,
}

pub(crate) struct Value {
    pub(crate) data: Box<RawValue>,
    snapshot: Frame,
    change: Frame,
}

/// Where a cell's values go.
pub(crate) trait Sink: Sync {
    /// Waits for room. What it returns is held until the value is sent.
    fn turn(&self) -> impl Future<Output = impl Send> + Send;
    fn send(&self, value: &Arc<Value>, is_first: bool);
}

impl Sink for Outbox {
    async fn turn(&self) -> impl Send {
        self.turn().await
    }

    fn send(&self, value: &Arc<Value>, is_first: bool) {
        self.push(if is_first { &value.snapshot } else { &value.change });
    }
}

/// One computation of a value. It runs off the async threads.
pub(super) struct Round<'a> {
    pub(super) broker: &'a Arc<Broker>,
    /// For naming the files that the value depends on.
    pub(super) watch: &'a Watch,
    pub(super) cancel: &'a Cancel,
    /// Whether a new subscriber waits, so that nothing may be left to a later hint.
    pub(super) for_newcomer: bool,
}

impl Cell {
    /// The topic's cell. If it has none, `compute` fills a new one at each hint, at most once per `pace`.
    pub(super) fn computed<D: Serialize>(
        broker: &Arc<Broker>,
        topic: Topic,
        pace: Duration,
        mut compute: impl FnMut(&Round<'_>) -> Result<D, WireError> + Send + 'static,
    ) -> Arc<Self> {
        broker.topics.cells.get_or(topic.clone(), || {
            let shared = Slot::new(topic, broker.instance.clone());
            let encode = move |round: &Round<'_>| {
                Ok(serde_json::value::to_raw_value(&compute(round)?).map_err(std::io::Error::from)?)
            };
            let source = tokio::spawn(fill(broker.clone(), shared.clone(), pace, Box::new(encode)));
            Arc::new(Self { shared, _source: Box::new(AbortOnDropHandle::new(source)) })
        })
    }

    /// A cell that is filled from outside, for as long as `source` is held.
    pub(crate) fn mirrored(topic: Topic, instance: InstanceId, source: Box<dyn Send + Sync>) -> Self {
        let shared = Slot::new(topic, instance);
        shared.tickets_served.send_replace(u64::MAX);
        Self { shared, _source: source }
    }

    pub(crate) fn set(&self, data: Box<RawValue>) {
        self.shared.set(data);
    }

    /// Changes the value, if there is one.
    pub(crate) fn amend(&self, change: impl FnOnce(&mut serde_json::Value)) {
        let current =
            self.shared.value.borrow().as_ref().and_then(|value| serde_json::from_str(value.data.get()).ok());
        if let Some(mut data) = current {
            change(&mut data);
            serde_json::value::to_raw_value(&data).into_iter().for_each(|data| self.set(data));
        }
    }

    pub(super) fn poke(&self) {
        self.shared.hint.notify_one();
    }

    pub(crate) async fn stream(&self, sink: &impl Sink, poll: Option<&HeldPoll>) {
        let mut values = self.fresh().await;
        let mut sent: Option<Arc<Value>> = None;
        loop {
            let turn = sink.turn().await;
            let newest = values.borrow_and_update().clone();
            // While the reader lagged, the value may have changed and changed back.
            if let Some(value) =
                newest.filter(|value| sent.as_ref().is_none_or(|sent| sent.change != value.change))
            {
                let send = || sink.send(&value, sent.is_none());
                match poll {
                    Some(poll) => poll.deliver(&value, send),
                    None => send(),
                }
                sent = Some(value);
            }
            drop(turn);
            let _ = values.changed().await;
        }
    }

    async fn fresh(&self) -> watch::Receiver<Option<Arc<Value>>> {
        let mut ticket = 0;
        self.shared.tickets_taken.send_modify(|taken| {
            *taken += 1;
            ticket = *taken;
        });
        let _ = self.shared.tickets_served.subscribe().wait_for(|served| *served >= ticket).await;
        self.shared.value.subscribe()
    }
}

impl Slot {
    fn new(topic: Topic, instance: InstanceId) -> Arc<Self> {
        let (value, hint, tickets_taken, tickets_served) = Default::default();
        Arc::new(Self { topic, instance, value, hint, tickets_taken, tickets_served })
    }

    fn set(&self, data: Box<RawValue>) {
        if self.value.borrow().as_ref().is_none_or(|value| value.data.get() != data.get()) {
            let [snapshot, change] =
                [true, false].map(|it| Frame::text(&frame::topic(&self.topic, it, &self.instance, &data)));
            self.value.send_replace(Some(Arc::new(Value { data, snapshot, change })));
        }
    }
}

type Compute = Box<dyn FnMut(&Round<'_>) -> Result<Box<RawValue>, WireError> + Send>;

async fn fill(broker: Arc<Broker>, slot: Arc<Slot>, pace: Duration, compute: Compute) {
    let hinted = slot.clone();
    let source = Arc::new(Mutex::new((broker.watcher.watch(move || hinted.hint.notify_one()), compute)));
    let mut tickets = slot.tickets_taken.subscribe();
    let (mut not_before, mut failing) = (Instant::now(), false);
    let _ = tickets.wait_for(|taken| *taken > 0).await;
    loop {
        let ticket = *tickets.borrow_and_update();
        let for_newcomer = ticket > *slot.tickets_served.borrow();
        let (source, filled) = (source.clone(), slot.clone());
        let round = blocking(&broker, move |broker, cancel| {
            let (watch, compute) = &mut *source.lock();
            filled.set(compute(&Round { broker, watch, cancel, for_newcomer })?);
            Ok(())
        });
        // After a failure the next sweep tries again.
        match round.await {
            Ok(()) => (failing, _) = (false, slot.tickets_served.send_replace(ticket)),
            Err(error) if !std::mem::replace(&mut failing, true) => {
                tracing::warn!("cannot compute {}: {error}", slot.topic)
            }
            Err(_) => {}
        }
        let paced_hint = async {
            slot.hint.notified().await;
            if not_before > Instant::now() {
                tokio::time::sleep_until(not_before).await;
            }
        };
        tokio::select! {
            () = paced_hint => {}
            _ = tickets.changed() => {}
        }
        not_before = Instant::now() + pace;
    }
}
