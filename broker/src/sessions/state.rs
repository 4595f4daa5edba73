//! The one state of a connected session, which every topic and op shares.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use ccmsg_protocol::{SessionState, SessionSummary, Sid};
use ccmsg_watchers::{
    registry::Running,
    repo::{Checkout, Place},
    status::{Overview, Status},
    watch::Watch,
    work::Cancel,
};
use parking_lot::Mutex;

use super::{
    Sessions,
    keeper::Due,
    presence::{Presence, add_place, add_transcript},
    rows,
};
use crate::state::sessions::StoredSession;

pub(crate) struct State {
    pub(super) sid: Sid,
    status: Arc<Status>,
    presence: Mutex<Arc<Presence>>,
    checkout: Mutex<Checkout>,
    /// Held for a whole refresh. It keeps the fold of the session's previous id, while that is needed.
    refreshing: Mutex<Option<Arc<Status>>>,
    /// `None` until its transcript has been read.
    known: Mutex<Option<Arc<Known>>>,
    watch: Watch,
    due: Arc<Due>,
    /// A long refresh is about to begin.
    pub(super) is_queued: AtomicBool,
}

/// A state at one moment.
pub(super) struct Known {
    pub(super) presence: Arc<Presence>,
    pub(super) overview: Arc<Overview>,
    /// Why the transcript cannot be read. `overview` is then as it last was.
    pub(super) problem: Option<String>,
    place: Place,
    pub(super) session: StoredSession,
    pub(super) row: SessionSummary,
}

#[derive(Clone, Copy, PartialEq)]
enum Effort {
    /// Gives up rather than wait or read much. The keeper's sweeps use it, so it looks at the repository too.
    IfQuick,
    /// For someone who waits. It looks at the repository only if something else has changed.
    Whole,
}

impl State {
    /// Reads nothing yet.
    pub(super) fn new(sessions: &Sessions, sid: &Sid, running: Option<&Running>) -> Arc<Self> {
        let due = sessions.due.clone();
        let hinted = sid.clone();
        Arc::new(Self {
            sid: sid.clone(),
            status: sessions.statuses.get(sid, running),
            presence: Mutex::default(),
            checkout: Mutex::default(),
            refreshing: Mutex::default(),
            known: Mutex::default(),
            watch: sessions.watcher.watch(move || due.add(&hinted)),
            due: sessions.due.clone(),
            is_queued: AtomicBool::new(false),
        })
    }

    pub(super) fn presence(&self) -> Arc<Presence> {
        self.presence.lock().clone()
    }

    pub(super) fn set_presence(&self, presence: Presence) {
        let mut held = self.presence.lock();
        if **held != presence {
            *held = Arc::new(presence);
            self.due.add(&self.sid);
        }
    }

    pub(super) fn place_of(&self, cwd: &str) -> Place {
        self.checkout.lock().place_of(cwd).clone()
    }

    pub(super) fn add_place(&self, session: &mut StoredSession) {
        let place = self.place_of(&session.cwd);
        add_place(session, &place);
    }

    /// The state as it is this moment, however much has to be read. Blocks.
    pub(super) fn refresh(&self, sessions: &Sessions) -> Arc<Known> {
        let mut predecessor = self.refreshing.lock();
        let known = self.update(sessions, &mut predecessor, Effort::Whole);
        known.expect("only a quick refresh gives up")
    }

    /// As [`State::refresh`], or `None` if that would take long.
    pub(super) fn refresh_if_quick(&self, sessions: &Sessions) -> Option<Arc<Known>> {
        self.update(sessions, &mut *self.refreshing.try_lock()?, Effort::IfQuick)
    }

    /// The state as of the last hint. One whose transcript is still being read says so.
    pub(super) fn latest(&self, sessions: &Sessions) -> Arc<Known> {
        let presence = self.presence();
        let known = self.known.lock().clone();
        if let Some(known) = known.as_ref().filter(|known| Arc::ptr_eq(&known.presence, &presence)) {
            return known.clone();
        }
        self.refresh_if_quick(sessions).or(known).unwrap_or_else(|| {
            let problem = Some("its transcript is still being read".to_owned());
            Arc::new(self.know(sessions, presence, Arc::default(), problem, Place::default()))
        })
    }

    fn update(
        &self,
        sessions: &Sessions,
        predecessor: &mut Option<Arc<Status>>,
        effort: Effort,
    ) -> Option<Arc<Known>> {
        let presence = self.presence();
        let before = self.known.lock().clone();
        let (overview, problem) = match self.read(sessions, &presence, predecessor, effort) {
            Ok(overview) => (overview?, None),
            Err(error) => {
                let last = before.as_ref().map(|before| before.overview.clone());
                (last.unwrap_or_default(), Some(error.to_string()))
            }
        };
        let unchanged = before.as_ref().filter(|before| {
            Arc::ptr_eq(&before.presence, &presence)
                && (Arc::ptr_eq(&before.overview, &overview) || before.overview == overview)
                && before.problem == problem
                // An ask also depends on agents, hooks and the screen, and `running` on the time.
                && !matches!(before.row.state, SessionState::Waiting | SessionState::Running)
        });
        if effort == Effort::Whole && unchanged.is_some() {
            return before;
        }
        let place = self.place_of(presence.cwd().or(overview.outline.cwd.as_deref()).unwrap_or_default());
        if unchanged.is_some_and(|before| before.place == place) {
            return before;
        }

        let known = Arc::new(self.know(sessions, presence, overview, problem, place));
        *self.known.lock() = Some(known.clone());
        if before.is_none_or(|before| before.row != known.row || before.session != known.session) {
            sessions.announce_state(&known.row);
        }
        Some(known)
    }

    fn read(
        &self,
        sessions: &Sessions,
        presence: &Presence,
        predecessor: &mut Option<Arc<Status>>,
        effort: Effort,
    ) -> io::Result<Option<Arc<Overview>>> {
        let Some((own, mut watched)) = catch_up(&self.status, effort)? else { return Ok(None) };
        if let (Some(path), Some(_)) = (&own.path, &presence.waiting) {
            watched.push(path.with_extension("").join("subagents"));
        }
        self.watch.set(watched);

        // A session that went to the background writes nothing under its new id until its next turn.
        let is_job = presence.running.as_ref().is_some_and(|running| running.job_id.is_some());
        let Some(old_sid) = presence.previous_sids.last().filter(|_| is_job && own.path.is_none()) else {
            *predecessor = None;
            return Ok(Some(own));
        };
        let old = predecessor.insert(sessions.statuses.get(old_sid, None));
        let Some((old, _)) = catch_up(old, effort)? else { return Ok(None) };
        if old.outline.continued_in.as_ref() != Some(&self.sid) {
            return Ok(Some(own));
        }
        let outline = old.outline.clone();
        Ok(Some(Arc::new(Overview { outline, modified_at: old.modified_at, ..Overview::default() })))
    }

    fn know(
        &self,
        sessions: &Sessions,
        presence: Arc<Presence>,
        overview: Arc<Overview>,
        problem: Option<String>,
        place: Place,
    ) -> Known {
        let mut session = presence.describe(&self.sid, &place);
        add_transcript(&mut session, &overview);
        let row = rows::connected(sessions, &session, &presence, &overview, problem.as_deref());
        Known { presence, overview, problem, place, session, row }
    }
}

/// The overview, and what to watch for its next change.
type CaughtUp = (Arc<Overview>, Vec<PathBuf>);

fn catch_up(status: &Status, effort: Effort) -> io::Result<Option<CaughtUp>> {
    let current = match effort {
        Effort::IfQuick => status.current_if_quick()?,
        // The fold outlasts whoever asks, so no caller's leaving stops it.
        Effort::Whole => Some(status.current(true, &Cancel::default())?),
    };
    Ok(current.map(|current| (current.overview().clone(), current.watched())))
}
