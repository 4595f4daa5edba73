//! A search over all sessions: first which of them are hits, and then one page of those.

use std::{cmp::Reverse, path::Path, sync::atomic::Ordering::Relaxed};

use ccmsg_protocol::{
    SearchOrder, SessionSearchArgs, SessionSearchHit, SessionSearchResult, WireError, now_ms,
};

use super::{
    Search,
    extract::Part,
    hit,
    paging::{self, Cursor, Window},
    query::Filters,
    run::Run,
    session::Session,
    workers,
};
use crate::{
    catalogue::{Facts, Listed},
    disk,
    work::Cancel,
};

enum Verdict {
    /// With the time by which it is ordered.
    Hit(u64),
    Miss,
    /// A miss, of which no index was built.
    SievedOut,
}

impl Search {
    pub fn run(&self, args: &SessionSearchArgs, cancel: &Cancel) -> Result<SessionSearchResult, WireError> {
        let run = Run::new(self, args, cancel)?;
        let filters = Filters::new(args)?;
        let mut cursor = Cursor::of(args)?;
        let candidates = self.candidates(&run, args);

        self.pending_bytes.fetch_add(candidates.iter().map(Listed::len).sum(), Relaxed);
        let verdicts = workers::map(&candidates, run.query.threads, Listed::len, |listed| {
            let verdict =
                if cancel.check().is_ok() { judge(&run, args, &filters, listed) } else { Verdict::Miss };
            self.pending_bytes.fetch_sub(listed.len(), Relaxed);
            verdict
        });
        let mut hits = Vec::new();
        let mut unindexed = Vec::new();
        for (listed, verdict) in candidates.iter().zip(verdicts) {
            match verdict {
                Verdict::Hit(time) => hits.push((Reverse(time), listed)),
                Verdict::SievedOut => unindexed.push(listed.clone()),
                Verdict::Miss => {}
            }
        }
        hits.sort_by_key(|(time, listed)| (*time, &listed.sid, &listed.path));
        let mut hits: Vec<&Listed> = hits.into_iter().map(|(_, listed)| listed).collect();
        let found = hits.len();

        let key = |listed: &&Listed| paging::key(&self.instance, &listed.home.to_string_lossy(), &listed.sid);
        let window = Window::of(args);
        cursor.remove_given(&mut hits, key);
        let (skipped, mut rest) = hits.split_at(window.skip.min(hits.len()));
        let page = describe_page(&run, &mut rest, window.limit);
        let lost = hits.len() - skipped.len() - page.len() - rest.len();
        cursor.extend(skipped.iter().map(key).chain(page.iter().map(paging::key_of)));
        cancel.check()?;
        self.index_later(unindexed, &run.query);

        let problems = run.problems();
        let truncated = !rest.is_empty() || !problems.is_empty();
        Ok(SessionSearchResult {
            hits: page,
            truncated,
            total: (!run.budget.ran_out()).then_some((found - lost) as u64),
            remaining: Some(rest.len() as u64),
            cursor: truncated.then(|| cursor.encode()),
            unreachable: Vec::new(),
            problems,
        })
    }

    /// The transcripts that pass the filters which need no reading.
    fn candidates(&self, run: &Run<'_>, args: &SessionSearchArgs) -> Vec<Listed> {
        let listing = self.catalogue.list();
        self.store.keep_only(&listing.transcripts);
        let named = args.config_dirs.iter().map(Path::new).filter(|dir| dir.is_absolute());
        let named: Vec<_> = named.map(disk::resolve).collect();
        let mut left_out = self.catalogue.homes().paths().to_vec();
        left_out.retain(|home| !args.config_dirs.is_empty() && !named.contains(&disk::resolve(home)));

        for unreadable in listing.unreadable {
            if !left_out.iter().any(|home| unreadable.path.starts_with(home)) {
                run.note(unreadable);
            }
        }
        let sid_part = args.sid.as_deref().unwrap_or_default().trim().to_lowercase();
        let mut candidates = listing.transcripts;
        candidates.retain(|listed| {
            !left_out.iter().any(|home| **home == *listed.home)
                && listed.sid.contains(&sid_part)
                && is_within(args.modified_within_ms, listed.modified_at())
                // Nobody can have spoken since the file was last written.
                && is_within(args.active_within_ms, listed.modified_at())
        });
        candidates
    }
}

fn judge(run: &Run<'_>, args: &SessionSearchArgs, filters: &Filters, listed: &Listed) -> Verdict {
    let mut session = Session::new(run, listed);
    if session.is_sieved_out() {
        return Verdict::SievedOut;
    }
    let is_filtered = !filters.is_empty() || args.active_within_ms.is_some();
    let is_admitted = |facts: Facts| {
        filters.admit(facts.cwd.as_deref(), facts.name())
            && is_within(args.active_within_ms, hit::active_at(&facts, listed))
    };
    if is_filtered && !facts(run, &mut session, listed).is_some_and(is_admitted) {
        return Verdict::Miss;
    }
    if !run.query.is_satisfied(&session.find_terms(false)) {
        return Verdict::Miss;
    }
    if args.order != Some(SearchOrder::Active) {
        return Verdict::Hit(listed.modified_at());
    }
    facts(run, &mut session, listed)
        .map_or(Verdict::Miss, |facts| Verdict::Hit(hit::active_at(&facts, listed)))
}

/// The catalogue learns them from each index that is built. Where there is none yet, building it
/// reads the transcript once for both.
fn facts(run: &Run<'_>, session: &mut Session<'_>, listed: &Listed) -> Option<Facts> {
    if run.query.parts.contains(&Part::Speech) || !run.search.store.has(Part::Speech, &listed.id) {
        return Some(session.index(0, Part::Speech)?.facts.clone());
    }
    run.noting(listed, run.search.catalogue.facts(listed, &run.budget.cancel))
}

/// Takes hits from the front until the page is full. One that has gone leaves its place to the next.
fn describe_page(run: &Run<'_>, hits: &mut &[&Listed], limit: usize) -> Vec<SessionSearchHit> {
    let mut page = Vec::new();
    while page.len() < limit && !hits.is_empty() && run.budget.cancel.check().is_ok() {
        let (next, rest) = hits.split_at(hits.len().min(limit - page.len()));
        *hits = rest;
        let described =
            workers::map(next, run.query.threads, |listed| listed.len(), |listed| hit::describe(run, listed));
        page.extend(described.into_iter().flatten());
    }
    page
}

fn is_within(window_ms: Option<u64>, time: u64) -> bool {
    window_ms.is_none_or(|window| time >= now_ms().saturating_sub(window))
}
