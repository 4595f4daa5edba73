//! Long work: where it runs, and how it is told to stop.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};

/// Spaces out a task that repeats, by how long it takes.
pub(crate) struct Pace {
    least_gap: Duration,
    longest_gap: Duration,
    /// It takes one part in this many of the time, at most.
    share: u32,
    next: Instant,
}

impl Pace {
    /// It is due at once.
    pub(crate) fn new(least_gap: Duration, share: u32) -> Self {
        Self { least_gap, longest_gap: Duration::MAX, share, next: Instant::now() }
    }

    pub(crate) fn starting_after(self, delay: Duration) -> Self {
        Self { next: Instant::now() + delay, ..self }
    }

    /// For a task whose one long run says nothing of the next.
    pub(crate) fn resting_at_most(self, longest_gap: Duration) -> Self {
        Self { longest_gap, ..self }
    }

    /// Runs the task if it is due. The cost is the thread's own time, which a busy machine does not stretch.
    pub(crate) fn run(&mut self, task: impl FnOnce()) {
        if Instant::now() >= self.next {
            let before = thread_time();
            task();
            let cost = thread_time().saturating_sub(before);
            self.next = Instant::now() + (cost * self.share).clamp(self.least_gap, self.longest_gap);
        }
    }
}

/// The processor time of this thread, which a busy machine does not inflate.
pub fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// Held by whoever wants the result. Dropping it stops the work.
#[derive(Default)]
pub struct CancelOnDrop(Cancel);

impl CancelOnDrop {
    /// The flag to hand to the work.
    pub fn cancel(&self) -> Cancel {
        self.0.clone()
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

/// Checked between steps of long work. The default is never raised.
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Fails once nobody wants the result.
    pub fn check(&self) -> io::Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(io::Error::other("the caller left")) } else { Ok(()) }
    }
}
