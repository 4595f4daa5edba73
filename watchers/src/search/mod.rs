//! Search over everything that was said and done.
//!
//! A *query* is made of *terms*, which are looked for in *messages*: what one record said, called or
//! printed. An *index* holds the messages of one *part* of a transcript. It is cached on disk and,
//! within a budget, kept in memory with a *signature* for each block. Where there is no index, a
//! *sieve* picks out the few raw lines that are worth decoding.
//!
//! Start at `history.rs`, which searches all sessions, and `session.rs`, which judges one.

mod budget;
mod excerpt;
mod extract;
mod find;
mod history;
mod hit;
mod index;
mod messages;
pub(crate) mod normal;
pub mod paging;
mod pattern;
mod query;
mod raw;
mod run;
mod session;
mod sieve;
mod signature;
mod store;
mod term;
mod workers;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use ccmsg_protocol::InstanceId;
use extract::Part;
use parking_lot::Mutex;
use query::Query;
use store::Store;

use crate::{
    catalogue::{Catalogue, Listed},
    digest::Cache,
    platform,
    work::{Cancel, CancelOnDrop},
};

/// Searches the transcripts of a catalogue.
pub struct Search {
    catalogue: Catalogue,
    store: Arc<Store>,
    instance: InstanceId,
    pending_bytes: AtomicU64,
    /// The thread that builds the indexes which a search did without.
    indexing: Mutex<Option<JoinHandle<()>>>,
    alive: CancelOnDrop,
}

impl Search {
    pub fn new(catalogue: &Catalogue, cache: &Cache, instance: &InstanceId) -> Self {
        Self {
            catalogue: catalogue.clone(),
            store: Arc::new(Store::new(catalogue, cache)),
            instance: instance.clone(),
            pending_bytes: 0.into(),
            indexing: Mutex::default(),
            alive: CancelOnDrop::default(),
        }
    }

    /// The bytes of transcript that the running searches have yet to get through.
    pub fn pending_bytes(&self) -> u64 {
        self.pending_bytes.load(Relaxed)
    }

    /// Frees the indexes that repeated searches keep in memory.
    pub fn release_memory(&self) {
        self.store.retain(|_| false);
    }

    /// Indexes the speech of these transcripts, from which the catalogue also learns their facts.
    /// Whoever then asks about one that cannot be read is told why.
    pub fn read_ahead(&self, transcripts: &[Listed], cancel: &Cancel) {
        workers::map(transcripts, usize::MAX, Listed::len, |listed| {
            cancel.check().and_then(|()| self.store.get(Part::Speech, listed, cancel)).is_ok()
        });
    }

    /// Whoever has searched once will search again, so what the sieve passed over is indexed meanwhile.
    fn index_later(&self, sessions: Vec<Listed>, query: &Query) {
        let mut indexing = self.indexing.lock();
        let parts: Vec<Part> = query.parts.iter().copied().filter(|part| *part != Part::Output).collect();
        if sessions.is_empty()
            || parts.is_empty()
            || indexing.as_ref().is_some_and(|thread| !thread.is_finished())
        {
            return;
        }
        let catalogue = query.with_agents.then(|| self.catalogue.clone());
        let store = self.store.clone();
        let cancel = self.alive.cancel();
        let index_all = move || {
            platform::lower_thread_priority();
            for session in sessions.iter().take_while(|_| cancel.check().is_ok()) {
                let agents =
                    catalogue.iter().flat_map(|catalogue| catalogue.agents(session).unwrap_or_default());
                for listed in agents.chain([session.clone()]) {
                    for part in parts.iter().filter(|part| !store.has(**part, &listed.id)) {
                        // The next search that needs it reports any failure.
                        let _ = store.get(*part, &listed, &cancel);
                    }
                }
            }
        };
        *indexing = thread::Builder::new().name("index".to_owned()).spawn(index_all).ok();
    }
}
