//! Keeps the roster and each session's state current, whether or not anyone listens.

use std::{
    collections::HashSet,
    mem,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use ccmsg_protocol::{SessionSummary, Sid, Topic};
use ccmsg_watchers::registry::{Check, Registry};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Sessions, roster::View, state::State};
use crate::budget::{self, Upkeep, Work};

const LEAST_REST: Duration = Duration::from_millis(10);
const MOST_REST: Duration = Duration::from_secs(1);
/// Less than the time between sweeps, so that each sweep is thorough.
const THOROUGH_EVERY: Duration = Duration::from_secs(1);

/// The sessions whose state may be out of date.
#[derive(Default)]
pub(super) struct Due {
    sids: Mutex<HashSet<Sid>>,
    hint: Notify,
}

impl Due {
    pub(super) fn add(&self, sid: &Sid) {
        if self.sids.lock().insert(sid.clone()) {
            self.hint.notify_one();
        }
    }
}

impl Sessions {
    /// Runs for as long as the broker.
    pub(crate) async fn keep(self: Arc<Self>) {
        tokio::join!(self.keep_roster(), self.keep_states(), self.keep_ended_rows_true());
    }

    /// Has a session's state looked at again, after a change of which no file tells.
    pub(crate) fn refresh_now(&self, sid: &Sid) {
        self.due.add(sid);
    }

    async fn keep_roster(self: &Arc<Self>) {
        let hint = self.roster.hint.clone();
        let watch = self.watcher.watch(move || hint.notify_one());
        watch.set(self.catalogue.homes().paths().iter().map(|home| Registry::folder(home)).collect());
        let mut thorough_at = Instant::now();
        loop {
            self.roster.hint.notified().await;
            let check = if thorough_at.elapsed() < THOROUGH_EVERY { Check::Quick } else { Check::Thorough };
            if check == Check::Thorough {
                thorough_at = Instant::now();
            }
            self.work_and_rest(move |sessions| drop(sessions.rescan_with(check))).await;
        }
    }

    async fn keep_states(self: &Arc<Self>) {
        loop {
            self.due.hint.notified().await;
            self.work_and_rest(Self::refresh_due).await;
        }
    }

    fn refresh_due(self: &Arc<Self>) {
        let due = mem::take(&mut *self.due.sids.lock());
        let view = self.roster.view();
        for state in due.iter().filter_map(|sid| view.connected.get(sid)) {
            if state.refresh_if_quick(self).is_none() {
                self.refresh_aside(state);
            }
        }
    }

    /// On a thread of its own, so that a long read holds up no other session.
    fn refresh_aside(self: &Arc<Self>, state: &Arc<State>) {
        if state.is_queued.swap(true, Relaxed) {
            return;
        }
        let sessions = self.clone();
        let state = state.clone();
        tokio::spawn(budget::run_upkeep(Upkeep::Cell, move |_| {
            state.refresh(&sessions);
            state.is_queued.store(false, Relaxed);
            // For the hints that came meanwhile.
            sessions.due.add(&state.sid);
            Ok(())
        }));
    }

    async fn work_and_rest(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let sessions = self.clone();
        let rest = budget::run_upkeep(Upkeep::Fixed, move |_| {
            let round = Work::begin();
            work(&sessions);
            Ok(round.rest())
        });
        let rest = rest.await.unwrap_or(MOST_REST);
        tokio::time::sleep(rest.clamp(LEAST_REST, MOST_REST)).await;
    }

    /// Tells whoever depends on a session's state that it has changed.
    pub(super) fn announce_state(&self, row: &SessionSummary) {
        for topic in
            [Topic::RunningSessions, Topic::Sessions, Topic::Peers, Topic::SessionErrors, Topic::Notices]
        {
            self.cells.poke(&topic);
        }
        self.announce_session(&row.sid, &row.previous_sids);
    }

    /// Likewise for the roster.
    pub(super) fn announce_roster(&self, before: &View, now: &View) {
        for topic in [
            Topic::RunningSessions,
            Topic::Sessions,
            Topic::Peers,
            Topic::SessionErrors,
            Topic::Notices,
            Topic::Agents,
        ] {
            self.cells.poke(&topic);
        }
        if !Arc::ptr_eq(&before.past, &now.past) {
            self.cells.poke(&Topic::EndedSessions);
        }
        for sid in before.connected.keys().filter(|sid| now.state(sid).is_none()) {
            self.announce_session(sid, &before.past.previous_sids(sid));
        }
        // A hint for one of these may have come before the view had it.
        for sid in now.connected.keys().filter(|sid| !before.connected.contains_key(sid)) {
            self.due.add(sid);
        }
        self.changed.send_replace(());
    }

    fn announce_session(&self, sid: &Sid, previous_sids: &[Sid]) {
        for sid in previous_sids.iter().chain([sid]) {
            self.cells.poke(&Topic::SessionStatus(sid.clone()));
            self.cells.poke(&Topic::SessionSummary(sid.clone()));
        }
        self.changed.send_replace(());
    }
}
