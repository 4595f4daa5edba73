//! A record can be tens of megabytes, and many callers may want it at once. So only one thread at a
//! time holds such a record in memory.

use std::{cell::RefCell, io, time::Duration};

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

/// A longer line is huge.
pub(crate) const HUGE_BYTES: u64 = 6 << 20;
/// Far longer than a queue of turns takes. Failing then keeps two waiting threads from blocking each other for good.
const TURN_WITHIN: Duration = Duration::from_secs(30);

static TURN: ReentrantMutex<()> = ReentrantMutex::new(());

thread_local! {
    /// The turns that last to the end of the job. `None` outside a job.
    static KEPT: RefCell<Option<Vec<Turn>>> = const { RefCell::new(None) };
}

/// The right to hold a huge record.
pub(crate) struct Turn {
    _guard: ReentrantMutexGuard<'static, ()>,
}

/// While it is held, a turn that this thread keeps goes on, so that it covers the encoding of a reply too.
pub struct Job(());

impl Turn {
    pub(crate) fn take() -> io::Result<Self> {
        match TURN.try_lock_for(TURN_WITHIN) {
            Some(guard) => Ok(Self { _guard: guard }),
            None => Err(io::Error::other("too many very large records are being read at once; try again")),
        }
    }

    /// Holds the turn until this thread's [`Job`] ends, if it is in one.
    pub(crate) fn keep_for_job(self) {
        KEPT.with_borrow_mut(|kept| {
            if let Some(kept) = kept {
                kept.push(self);
            }
        });
    }
}

impl Job {
    pub fn begin() -> Self {
        KEPT.set(Some(Vec::new()));
        Self(())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        KEPT.set(None);
    }
}
