//! Long work: where it runs, and how it is told to stop.

use std::{
    io,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::platform;

/// Parses the pieces of one large file.
pub(crate) static PIECE_POOL: LazyLock<ThreadPool> = LazyLock::new(|| pool("scan"));
/// Works through many files. It is apart from the other, so that no fold waits for a whole search.
pub(crate) static FILE_POOL: LazyLock<ThreadPool> = LazyLock::new(|| pool("search"));

/// Its threads give way to those that answer clients.
fn pool(name: &'static str) -> ThreadPool {
    ThreadPoolBuilder::new()
        .thread_name(move |index| format!("{name}-{index}"))
        .start_handler(|_| platform::lower_thread_priority())
        .build()
        .expect("threads can be started")
}

/// Held by whoever wants the result. Dropping it stops the work.
#[derive(Default)]
pub struct Wanted(Cancel);

impl Wanted {
    /// The flag to hand to the work.
    pub fn cancel(&self) -> Cancel {
        self.0.clone()
    }
}

impl Drop for Wanted {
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
