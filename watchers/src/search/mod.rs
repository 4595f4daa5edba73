//! Search over everything that was ever said, by way of a cache of each transcript's speech.

mod query;
mod speech;
mod store;

use std::{
    cell::Cell,
    cmp::Reverse,
    io,
    path::Path,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use ccmsg_protocol::{
    ErrorCode, InstanceId, SessionSearchArgs, SessionSearchHit, SessionSearchResult, WireError, limits,
    now_ms,
};
use parking_lot::Mutex;
use query::Query;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};
use speech::Speech;
use store::Store;

use crate::{
    catalogue::{Catalogue, Listed},
    digest::Cache,
    disk, repo,
    work::{Cancel, FILE_POOL},
};

/// For matching alone, over all cores. Reading transcripts is never cut short.
const MATCHING_BUDGET: Duration = Duration::from_secs(20);
/// A look-up of so few, as by an id, does not queue behind a long search.
const FEW_FILES: usize = 8;
const FILTER_BYTES: usize = 4096;
/// Searches the transcripts of some homes.
pub struct Search {
    catalogue: Catalogue,
    store: Store,
    instance: InstanceId,
    pending_bytes: AtomicU64,
    /// One search uses every core, and a second would only read the same files again.
    running: Mutex<()>,
}

/// One search.
struct Run<'a> {
    search: &'a Search,
    cwd_words: Vec<Regex>,
    title: Option<Regex>,
    cancel: &'a Cancel,
    matching_nanos: AtomicU64,
    out_of_time: AtomicBool,
}

impl Search {
    pub fn new(catalogue: &Catalogue, cache: &Cache, instance: &InstanceId) -> Self {
        let (catalogue, store, instance) = (catalogue.clone(), Store::new(cache.clone()), instance.clone());
        Self { catalogue, store, instance, pending_bytes: 0.into(), running: Mutex::new(()) }
    }

    /// The bytes of transcript that the running search has yet to get through.
    pub fn pending_bytes(&self) -> u64 {
        self.pending_bytes.load(Relaxed)
    }

    /// Fills the cache for these transcripts.
    pub fn read_ahead(&self, transcripts: &[Listed], cancel: &Cancel) {
        for listed in transcripts {
            let _ = self.store.with(listed, cancel, |_| Some(()));
        }
    }

    /// Frees the speech that repeated searches keep in memory.
    pub fn release_memory(&self) {
        self.store.release_memory();
    }

    pub fn run(&self, args: &SessionSearchArgs, cancel: &Cancel) -> Result<SessionSearchResult, WireError> {
        let query = Query::new(args)?;
        let cwd_words = args.cwd.iter().flat_map(|words| words.split_whitespace());
        for (field, text) in [("cwd", &args.cwd), ("title", &args.title)] {
            if text.as_ref().is_some_and(|text| text.len() > FILTER_BYTES) {
                return Err(ErrorCode::InvalidArgs
                    .because(format!("`{field}` is over the limit of {FILTER_BYTES} bytes")));
            }
        }
        let run = Run {
            search: self,
            cwd_words: cwd_words.map(|word| containing("cwd", word)).collect::<Result<_, _>>()?,
            title: args.title.as_deref().map(|part| containing("title", part)).transpose()?,
            cancel,
            matching_nanos: 0.into(),
            out_of_time: false.into(),
        };
        let skip = args.skip.unwrap_or(0) as usize;
        let limit = args.limit.unwrap_or(u64::MAX).min(limits::SEARCH_HITS) as usize;

        let candidates = self.candidates(args)?;
        let (hits, total) = if query.is_empty() && run.cwd_words.is_empty() && run.title.is_none() {
            // Every candidate is a hit, so only those on the page need reading.
            let total = candidates.len();
            (run.hits(candidates.into_iter().skip(skip).take(limit).collect(), &query)?, total)
        } else {
            let all = run.hits(candidates, &query)?;
            let total = all.len();
            (all.into_iter().skip(skip).take(limit).collect(), total)
        };
        let complete = !run.out_of_time.load(Relaxed);
        Ok(SessionSearchResult {
            hits,
            truncated: !complete || total > skip.saturating_add(limit),
            total: complete.then_some(total as u64),
            unreachable: Vec::new(),
        })
    }

    /// The transcripts that pass the filters which need no reading, newest first.
    fn candidates(&self, args: &SessionSearchArgs) -> io::Result<Vec<Listed>> {
        let mut all = self.catalogue.list().transcripts;
        self.store.prune(&all);
        let _ = self.store.cache().tidy_if_due(&self.catalogue);
        let is_asked_for = |home: &&std::path::PathBuf| {
            let same = |dir: &String| {
                Path::new(dir).is_absolute() && disk::resolve(dir.as_ref()) == disk::resolve(home)
            };
            args.config_dirs.is_empty() || args.config_dirs.iter().any(same)
        };
        let homes: Vec<_> = self.catalogue.homes().paths().iter().filter(is_asked_for).collect();
        let sid_part = args.sid.as_deref().unwrap_or_default().trim().to_lowercase();
        let since = args.modified_within_ms.map_or(0, |window| now_ms().saturating_sub(window));
        all.retain(|it| {
            homes.iter().any(|home| **home == *it.home)
                && it.sid.contains(&sid_part)
                && it.modified_at() >= since
        });
        all.sort_by_cached_key(|it| (Reverse(it.modified_at()), it.sid.clone()));
        Ok(all)
    }
}

impl Run<'_> {
    /// The hits among the candidates, in their order.
    fn hits(&self, candidates: Vec<Listed>, query: &Query) -> io::Result<Vec<SessionSearchHit>> {
        if candidates.len() <= FEW_FILES {
            return candidates.iter().filter_map(|listed| self.hit(listed, query).transpose()).collect();
        }
        let (_running, pending) = (self.search.running.lock(), &self.search.pending_bytes);
        pending.store(candidates.iter().map(|it| it.len()).sum(), Relaxed);
        // Largest first, so that no core is left alone with a big file at the end.
        let mut by_size: Vec<(usize, Listed)> = candidates.into_iter().enumerate().collect();
        by_size.sort_by_key(|(_, it)| Reverse(it.len()));
        // Threads that share a regex contend for its scratch space, so each takes a copy.
        let found = by_size.iter().par_bridge().map_init(
            || query.clone(),
            |query, (rank, listed)| {
                let hit = self.hit(listed, query);
                pending.fetch_sub(listed.len(), Relaxed);
                hit.map(|hit| Some((*rank, hit?))).transpose()
            },
        );
        let found: io::Result<Vec<(usize, SessionSearchHit)>> =
            FILE_POOL.install(|| found.flatten().collect());
        pending.store(0, Relaxed);
        let mut found = found?;
        found.sort_by_key(|(rank, _)| *rank);
        Ok(found.into_iter().map(|(_, hit)| hit).collect())
    }

    fn hit(&self, listed: &Listed, query: &Query) -> io::Result<Option<SessionSearchHit>> {
        self.cancel.check()?;
        self.search.store.with(listed, self.cancel, |speech| self.hit_in(speech, listed, query))
    }

    fn hit_in(&self, speech: &Speech, listed: &Listed, query: &Query) -> Option<SessionSearchHit> {
        let fits = |pattern: &Regex, text: &Option<String>| {
            text.as_deref().is_some_and(|text| pattern.is_match(text))
        };
        let title = if speech.title.is_some() { &speech.title } else { &speech.summary };
        if !self.cwd_words.iter().all(|word| fits(word, &speech.cwd))
            || self.title.as_ref().is_some_and(|it| !fits(it, title))
        {
            return None;
        }
        let matches = self.timed(|in_time| query.matches(speech, in_time))?;
        let (repo, ws) = speech.cwd.as_deref().and_then(repo::by_layout).unwrap_or_default();
        let updated_at = listed.modified_at();
        Some(SessionSearchHit {
            sid: listed.sid.clone(),
            instance: self.search.instance.clone(),
            config_dir: listed.home.to_string_lossy().into_owned(),
            file: listed.path.to_string_lossy().into_owned(),
            cwd: speech.cwd.clone(),
            repo,
            ws,
            summary: speech.summary.clone().filter(|_| speech.title.is_none()),
            title: speech.title.clone(),
            created_at: speech.created_at.unwrap_or(updated_at),
            updated_at,
            size: listed.len(),
            matches,
            model: speech.model.clone(),
            effort: speech.effort.clone(),
        })
    }

    /// Charges `work` to the matching budget, and gives it a way to ask whether any is left.
    fn timed<T>(&self, work: impl FnOnce(&dyn Fn() -> bool) -> T) -> T {
        const ASKS_PER_CHECK: u32 = 64;
        let (began, asked) = (Instant::now(), Cell::new(0u32));
        let result = work(&|| {
            if asked.replace(asked.get().wrapping_add(1)).is_multiple_of(ASKS_PER_CHECK) {
                let spent = Duration::from_nanos(self.matching_nanos.load(Relaxed)) + began.elapsed();
                self.out_of_time.fetch_or(spent > MATCHING_BUDGET || self.cancel.check().is_err(), Relaxed);
            }
            !self.out_of_time.load(Relaxed)
        });
        self.matching_nanos.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        result
    }
}

fn containing(field: &str, part: &str) -> Result<Regex, WireError> {
    let regex = RegexBuilder::new(&query::literal(part, true)).case_insensitive(true).build();
    regex.map_err(|_| ErrorCode::InvalidArgs.because(format!("`{field}` is too long")))
}
