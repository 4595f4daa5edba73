//! The threads of one search. Searches share no queue and no lock, so a slow one holds up no other.

use std::{
    cmp::Reverse,
    num::NonZero,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::platform;

/// Work that is done this soon is not worth starting threads for.
const ALONE_FOR: Duration = Duration::from_micros(500);

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
/// Started by all searches together. Past twice the cores, a search works on its caller's thread.
static HELPERS: AtomicUsize = AtomicUsize::new(0);

/// `work` for each item, in the items' order, on at most `threads` threads that give way to all others.
pub(super) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    size: impl Fn(&T) -> u64,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let mut largest_first: Vec<usize> = (0..items.len()).collect();
    largest_first.sort_by_cached_key(|index| Reverse(size(&items[*index])));
    let queue = Mutex::new(largest_first.into_iter());
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();

    let began = Instant::now();
    while began.elapsed() < ALONE_FOR {
        let Some(smallest) = queue.lock().next_back() else { break };
        results[smallest] = Some(work(&items[smallest]));
    }

    // From the largest down, so that no core is left alone with a big file at the end.
    let drain = || -> Vec<(usize, R)> {
        std::iter::from_fn(|| queue.lock().next()).map(|index| (index, work(&items[index]))).collect()
    };
    let wanted = threads.min(*CORES).min(queue.lock().len());
    let mut done = thread::scope(|scope| {
        let start = |place: HelperPlace| {
            let helper = move || {
                let _place = place;
                platform::lower_thread_priority();
                drain()
            };
            thread::Builder::new().name("search".to_owned()).spawn_scoped(scope, helper).ok()
        };
        let helpers: Vec<_> = (0..wanted).map_while(|_| start(HelperPlace::take()?)).collect();
        let joined = helpers.into_iter().map(|helper| helper.join());
        joined
            .flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect::<Vec<_>>()
    });
    done.extend(drain());
    for (index, result) in done {
        results[index] = Some(result);
    }
    results.into_iter().flatten().collect()
}

struct HelperPlace;

impl HelperPlace {
    fn take() -> Option<Self> {
        let taken_before = HELPERS.fetch_add(1, Relaxed);
        let place = Self;
        (taken_before < 2 * *CORES).then_some(place)
    }
}

impl Drop for HelperPlace {
    fn drop(&mut self) {
        HELPERS.fetch_sub(1, Relaxed);
    }
}
