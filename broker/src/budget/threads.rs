//! Blocking work runs in lanes. Each lane has its own number of threads, and a caller gets only a
//! few of them, so neither slow work nor a busy caller holds up the rest.

use std::sync::Arc;

use ccmsg_protocol::{ErrorCode, WireError, table::Lane};
use ccmsg_watchers::{
    huge,
    work::{Cancel, CancelOnDrop},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Of each lane's threads, those that one caller may use at once.
const THREADS_PER_CALLER: usize = 4;

/// The threads of all lanes, and some for the broker's fixed work. The runtime needs no more.
pub const BLOCKING_THREADS: usize = 72;

static QUICK: Semaphore = Semaphore::const_new(8);
static SCAN: Semaphore = Semaphore::const_new(8);
static SEARCH: Semaphore = Semaphore::const_new(8);
static LIVE: Semaphore = Semaphore::const_new(4);
static WAIT: Semaphore = Semaphore::const_new(16);
static FEEDS: Semaphore = Semaphore::const_new(6);
static PAGES: Semaphore = Semaphore::const_new(2);
static CELLS: Semaphore = Semaphore::const_new(6);

/// One caller's part of every lane.
pub(crate) struct Share {
    quick: Arc<Semaphore>,
    scan: Arc<Semaphore>,
    wait: Arc<Semaphore>,
    subscribing: Semaphore,
}

/// Work that the broker does for no caller in particular.
#[derive(Clone, Copy)]
pub(crate) enum Upkeep {
    /// Reading for a subscriber that lags.
    Feed,
    /// Computing the value of one session or workspace. There can be thousands.
    Cell,
    /// Serving the dashboard's files, which needs no token.
    Page,
    /// Work of which there is a fixed amount, such as the list of sessions. It waits for nothing.
    Fixed,
}

impl Default for Share {
    fn default() -> Self {
        let threads = || Arc::new(Semaphore::new(THREADS_PER_CALLER));
        Self {
            quick: threads(),
            scan: threads(),
            wait: threads(),
            subscribing: Semaphore::new(THREADS_PER_CALLER),
        }
    }
}

impl Share {
    /// Held while a topic is opened and its first value computed.
    pub(crate) async fn turn_to_subscribe(&self) -> impl Send + '_ {
        self.subscribing.acquire().await
    }

    async fn thread(&self, lane: Lane) -> Option<OwnedSemaphorePermit> {
        let threads = match lane {
            Lane::Inline | Lane::Quick | Lane::Live => &self.quick,
            Lane::Scan | Lane::Search => &self.scan,
            Lane::Wait => &self.wait,
        };
        threads.clone().acquire_owned().await.ok()
    }
}

/// Runs a caller's work off the async threads. Dropping the future asks the work to stop.
pub(crate) async fn run_for<T: Send + 'static>(
    share: &Share,
    lane: Lane,
    work: impl FnOnce(&Cancel) -> Result<T, WireError> + Send + 'static,
) -> Result<T, WireError> {
    let threads = match lane {
        Lane::Inline => return work(&Cancel::default()),
        Lane::Quick => &QUICK,
        Lane::Scan => &SCAN,
        Lane::Search => &SEARCH,
        Lane::Live => &LIVE,
        Lane::Wait => &WAIT,
    };
    let own_turn = share.thread(lane).await;
    let thread = threads.acquire().await;
    spawn((own_turn, thread), work).await
}

/// As [`run_for`], for the broker's own work.
pub(crate) async fn run_upkeep<T: Send + 'static>(
    upkeep: Upkeep,
    work: impl FnOnce(&Cancel) -> Result<T, WireError> + Send + 'static,
) -> Result<T, WireError> {
    let thread = match upkeep {
        Upkeep::Feed => FEEDS.acquire().await.ok(),
        Upkeep::Cell => CELLS.acquire().await.ok(),
        Upkeep::Page => PAGES.acquire().await.ok(),
        Upkeep::Fixed => None,
    };
    spawn(thread, work).await
}

/// The permits go with the work, since it can outlast the caller who asked for it. They come back with
/// the result, by when its thread is free for the next work and no new one need be started.
async fn spawn<T: Send + 'static>(
    permits: impl Send + 'static,
    work: impl FnOnce(&Cancel) -> Result<T, WireError> + Send + 'static,
) -> Result<T, WireError> {
    let guard = CancelOnDrop::default();
    let cancel = guard.cancel();
    let outcome = tokio::task::spawn_blocking(move || {
        let _job = huge::Job::begin();
        (work(&cancel), permits)
    });
    let (result, _permits) =
        outcome.await.map_err(|panic| ErrorCode::InternalError.because(panic.to_string()))?;
    result
}
