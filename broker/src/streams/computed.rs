//! The cells whose values this machine computes. Each is computed once however many listen, and
//! paced by what it costs, so that no value is too wide and no file too busy.

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::{InstanceId, Topic, WireError, frame};
use ccmsg_watchers::{
    shared::Shared,
    watch::{Watch, Watcher},
    work::{Cancel, thread_time},
};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::cell::{Cell, Slot};
use crate::budget::{self, Upkeep};

/// A cell rests this many times as long as it worked, which keeps it to about 3% of a core.
const REST_PER_WORK: u32 = 30;
/// It also rests long enough to send each subscriber no more than this.
const BYTES_PER_SECOND: f64 = 4e6;
/// These topics repeat every ended session at each append, and `running_sessions` serves whoever is in a hurry.
const REPETITIVE: [Topic; 2] = [Topic::Sessions, Topic::Peers];
const REPETITIVE_BYTES_PER_SECOND: f64 = 5e5;

/// Every computed cell that someone listens to.
pub(crate) struct Cells {
    instance: InstanceId,
    watcher: Watcher,
    open: Shared<Topic, Cell>,
}

/// One computation of a value. It runs off the async threads.
pub(crate) struct Round<'a> {
    /// For naming the files that the value depends on.
    pub(crate) watch: &'a Watch,
    pub(crate) cancel: &'a Cancel,
    /// Whether a new subscriber waits, so that nothing may be left to a later hint.
    pub(crate) for_newcomer: bool,
}

type Compute = Box<dyn FnMut(&Round<'_>) -> Result<Vec<u8>, WireError> + Send>;

/// What fills one cell.
struct Filler {
    slot: Arc<Slot>,
    watch: Watch,
    compute: Mutex<Compute>,
}

impl Cells {
    pub(crate) fn new(instance: &InstanceId, watcher: &Watcher) -> Self {
        Self { instance: instance.clone(), watcher: watcher.clone(), open: Shared::default() }
    }

    /// The topic's cell. If it has none, `compute` fills a new one at each hint, at most once per `pace`.
    /// An error reaches the subscribers as the topic's problem, and the next sweep tries again.
    pub(crate) fn get<D: Serialize>(
        &self,
        topic: Topic,
        pace: Duration,
        mut compute: impl FnMut(&Round<'_>) -> Result<D, WireError> + Send + 'static,
    ) -> Arc<Cell> {
        let encode = move |round: &Round<'_>| Ok(frame::encode(&compute(round)?));
        self.get_encoded(topic, pace, Box::new(encode))
    }

    /// Has a value computed again, if anyone listens to it.
    pub(crate) fn poke(&self, topic: &Topic) {
        if let Some(cell) = self.open.get(topic) {
            cell.slot.hint.notify_one();
        }
    }

    fn get_encoded(&self, topic: Topic, pace: Duration, compute: Compute) -> Arc<Cell> {
        self.open.get_or(topic.clone(), || {
            let slot = Slot::new(topic, self.instance.clone());
            let hinted = slot.clone();
            let watch = self.watcher.watch(move || hinted.hint.notify_one());
            let filler = Arc::new(Filler { slot: slot.clone(), watch, compute: Mutex::new(compute) });
            let task = AbortOnDropHandle::new(tokio::spawn(filler.run(pace)));
            Arc::new(Cell::new(slot, Box::new(task)))
        })
    }
}

impl Filler {
    async fn run(self: Arc<Self>, pace: Duration) {
        let slot = &self.slot;
        let upkeep = if slot.topic.parameter().is_some() { Upkeep::Cell } else { Upkeep::Fixed };
        let mut tickets = slot.tickets_taken.subscribe();
        let _ = tickets.wait_for(|taken| *taken > 0).await;
        loop {
            let ticket = *tickets.borrow_and_update();
            let for_newcomer = ticket > *slot.tickets_served.borrow();
            let began = Instant::now();
            let filler = self.clone();
            let round = budget::run_upkeep(upkeep, move |cancel| Ok(filler.fill(cancel, for_newcomer)));
            let rest = round.await.unwrap_or_else(|panic| {
                slot.set(None, Some(panic));
                Duration::ZERO
            });
            slot.tickets_served.send_replace(ticket);

            // A first value may fold a whole transcript, which says nothing of what the next will cost.
            let not_before = if for_newcomer { began } else { began + pace.max(rest) };
            let paced_hint = async {
                slot.hint.notified().await;
                if not_before > Instant::now() {
                    sleep_until(not_before).await;
                }
            };
            tokio::select! {
                () = paced_hint => {}
                _ = tickets.changed() => {}
            }
        }
    }

    /// Computes one value, and returns the rest that its cost calls for. Blocks.
    fn fill(&self, cancel: &Cancel, for_newcomer: bool) -> Duration {
        let began = thread_time();
        let outcome = (self.compute.lock())(&Round { watch: &self.watch, cancel, for_newcomer });
        let bytes = outcome.as_ref().map_or(0, Vec::len);
        let changed = match outcome {
            Ok(data) => self.slot.set(Some(data), None),
            Err(problem) => self.slot.set(None, Some(problem)),
        };
        let for_work = thread_time().saturating_sub(began) * REST_PER_WORK;
        let rate = if REPETITIVE.contains(&self.slot.topic) {
            REPETITIVE_BYTES_PER_SECOND
        } else {
            BYTES_PER_SECOND
        };
        let for_sending = Duration::from_secs_f64(bytes as f64 / rate);
        if changed { for_work.max(for_sending) } else { for_work }
    }
}
