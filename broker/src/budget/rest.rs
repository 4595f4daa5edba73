//! Work that the broker repeats by itself rests in proportion to what it cost.

use std::time::Duration;

use ccmsg_watchers::work::thread_time;

/// This keeps each such task to about 3% of a core.
const REST_PER_WORK: u32 = 30;

/// One round of it, on one thread.
pub(crate) struct Work {
    began: Duration,
}

impl Work {
    pub(crate) fn begin() -> Self {
        Self { began: thread_time() }
    }

    /// How long to wait before the next round.
    pub(crate) fn rest(self) -> Duration {
        thread_time().saturating_sub(self.began) * REST_PER_WORK
    }
}
