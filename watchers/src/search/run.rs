//! What the threads of one search share.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    sync::atomic::{AtomicIsize, Ordering::Relaxed},
};

use ccmsg_protocol::{SearchProblem, SessionSearchArgs, WireError};
use parking_lot::Mutex;

use super::{Search, budget::Budget, messages::Message, query::Query, term::Term};
use crate::{
    catalogue::{Listed, Unreadable},
    work::Cancel,
};

/// The rest are counted.
const PROBLEMS_TOLD: usize = 20;
/// Sessions that the sieve may let through, beyond those it has ruled out, before it is given up.
const SIEVE_CREDIT: isize = 16;

pub(super) struct Run<'a> {
    pub(super) search: &'a Search,
    pub(super) query: Query,
    pub(super) budget: Budget,
    sieve_credit: AtomicIsize,
    /// Why each place could not be searched.
    unreadable: Mutex<BTreeMap<PathBuf, String>>,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        search: &'a Search,
        args: &SessionSearchArgs,
        cancel: &Cancel,
    ) -> Result<Self, WireError> {
        Ok(Self {
            search,
            query: Query::new(args)?,
            budget: Budget::new(cancel),
            sieve_credit: SIEVE_CREDIT.into(),
            unreadable: Mutex::default(),
        })
    }

    pub(super) fn finds(&self, term: &Term, message: &Message<'_>) -> bool {
        term.counts_in(message) && self.budget.spend(term, || term.is_in(message.text)) == Some(true)
    }

    /// A word that most sessions hold makes sieving only one more reading of them.
    pub(super) fn sieving_pays(&self) -> bool {
        self.query.sieve.is_some() && self.sieve_credit.load(Relaxed) > 0
    }

    pub(super) fn count_sieved(&self, ruled_out: bool) {
        self.sieve_credit.fetch_add(if ruled_out { 1 } else { -1 }, Relaxed);
    }

    /// A search goes on past a transcript that it cannot read, and tells of it at the end.
    pub(super) fn noting<T>(&self, listed: &Listed, outcome: io::Result<T>) -> Option<T> {
        outcome.map_err(|error| self.note(Unreadable::new(&listed.path, &error))).ok()
    }

    pub(super) fn note(&self, unreadable: Unreadable) {
        self.unreadable.lock().insert(unreadable.path, unreadable.cause);
    }

    pub(super) fn problems(&self) -> Vec<SearchProblem> {
        let unreadable = self.unreadable.lock();
        let mut causes: Vec<String> = unreadable.values().take(PROBLEMS_TOLD).cloned().collect();
        if unreadable.len() > PROBLEMS_TOLD {
            causes.push(format!("{} more files or folders cannot be read", unreadable.len() - PROBLEMS_TOLD));
        }
        if self.budget.ran_out() {
            causes.push("the search ran out of time; a simpler pattern or a filter would help".to_owned());
        }
        let instance = &self.search.instance;
        causes.into_iter().map(|cause| SearchProblem { instance: instance.clone(), cause }).collect()
    }
}
