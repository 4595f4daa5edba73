//! Checks in the background that what followers have read is still in their files.

use std::{
    io,
    ops::Range,
    path::PathBuf,
    sync::{Arc, LazyLock, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    platform,
    source::{Source, Stamp, TranscriptId},
};

/// Appends come in bursts, and one check covers a whole burst.
const DELAY: Duration = Duration::from_secs(1);
/// About a hundredth of a core, however many files grow.
const BYTES_PER_SECOND: f64 = 64e6;

type Request = (Instant, Weak<Mutex<State>>);

static QUEUE: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
    let (queue, requests) = mpsc::channel();
    thread::spawn(move || work(&requests));
    queue
});

/// One follower's place in the queue, and the last verdict on it.
#[derive(Clone, Default)]
pub(super) struct Recheck(Arc<Mutex<State>>);

/// That a range of a file has this checksum.
pub(super) struct Claim {
    id: TranscriptId,
    path: PathBuf,
    stamp: Stamp,
    range: Range<u64>,
    checksum: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// The claim that was made at this stamp held.
    Intact(Stamp),
    Edited,
}

#[derive(Default)]
struct State {
    waiting: Option<Claim>,
    verdict: Option<Verdict>,
}

impl Recheck {
    /// A claim that still waits is replaced, and keeps its turn.
    pub(super) fn request(&self, claim: Claim) {
        if self.0.lock().waiting.replace(claim).is_none() {
            let _ = QUEUE.send((Instant::now() + DELAY, Arc::downgrade(&self.0)));
        }
    }

    pub(super) fn verdict(&self) -> Option<Verdict> {
        self.0.lock().verdict
    }
}

impl Claim {
    pub(super) fn new(source: &Source, stamp: Stamp, range: Range<u64>, checksum: u32) -> Self {
        Self { id: source.id().clone(), path: source.path().to_owned(), stamp, range, checksum }
    }

    fn check(&self) -> io::Result<Verdict> {
        let source = Source::open(&self.id, &self.path)?.ok_or(io::ErrorKind::NotFound)?;
        let holds = source.checksum(self.range.clone(), 0)? == self.checksum;
        Ok(if holds { Verdict::Intact(self.stamp) } else { Verdict::Edited })
    }
}

fn work(requests: &mpsc::Receiver<Request>) {
    platform::lower_thread_priority();
    for (due, state) in requests {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let Some(state) = state.upgrade() else { continue };
        let Some(claim) = state.lock().waiting.take() else { continue };
        // A file that has moved or shrunk has a new stamp, so its follower will ask again.
        if let Ok(verdict) = claim.check() {
            let mut state = state.lock();
            if state.verdict != Some(Verdict::Edited) {
                state.verdict = Some(verdict);
            }
        }
        let bytes = claim.range.end - claim.range.start;
        thread::sleep(Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND));
    }
}
