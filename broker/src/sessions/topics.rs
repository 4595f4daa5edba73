//! Opens the topics about sessions. Each method may block.

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::{ErrorCode, SessionSummary, SessionSummaryData, Sid, Topic, WireError};
use ccmsg_watchers::{registry::Check, status::Beside};
use serde::Serialize;

use super::{
    Sessions,
    lists::{self, EndedRows},
    roster::View,
    single::Lookup,
    transcript::Lines,
};
use crate::streams::{Cell, FileLog, Pace, Round};

/// A status is computed at most this often, however fast its files change.
const STATUS_PACE: Duration = Duration::from_millis(20);
/// Likewise the lists that cover every session.
const LIST_PACE: Duration = Duration::from_millis(100);
/// These repeat every ended session at each append, and `running_sessions` serves whoever is in a hurry.
const WHOLE_LIST_PACE: Pace = Pace { least_gap: LIST_PACE, bytes_per_second: 5e5 };

impl Sessions {
    pub(crate) fn transcript_log(&self, sid: &Sid) -> Result<FileLog, WireError> {
        let transcript = self.transcript(sid, ErrorCode::SessionNotFound)?;
        Ok(FileLog::new(Lines(transcript), &self.watcher))
    }

    pub(crate) fn status_cell(self: &Arc<Self>, sid: Sid) -> Result<Arc<Cell>, WireError> {
        let status = self.status(&sid, ErrorCode::SessionNotFound)?;
        let topic = Topic::SessionStatus(sid.clone());
        let cells = self.cells.clone();
        let hinted = topic.clone();
        let mut beside = Beside::new(&self.watcher, move || cells.poke(&hinted));
        let mut lookup = Lookup::default();
        let sessions = self.clone();
        Ok(self.cells.get(topic, STATUS_PACE, move |round: &Round<'_>| {
            Ok(lookup.status(&sessions, &sid, &status, &mut beside, round)?)
        }))
    }

    pub(crate) fn row_cell(self: &Arc<Self>, sid: Sid) -> Result<Arc<Cell>, WireError> {
        let view = self.roster.view();
        if !view.connected.contains_key(&sid) && view.past.get(&sid).is_none() {
            self.transcript(&sid, ErrorCode::SessionNotFound)?;
        }
        let mut lookup = Lookup::default();
        let sessions = self.clone();
        Ok(self.cells.get(Topic::SessionSummary(sid.clone()), STATUS_PACE, move |round: &Round<'_>| {
            Ok(SessionSummaryData { session: lookup.newest_row(&sessions, &sid, round)? })
        }))
    }

    pub(crate) fn agents_cell(self: &Arc<Self>) -> Arc<Cell> {
        self.list_cell(Topic::Agents, STATUS_PACE, lists::agents)
    }

    pub(crate) fn peers_cell(self: &Arc<Self>) -> Arc<Cell> {
        self.list_cell(Topic::Peers, WHOLE_LIST_PACE, lists::peers)
    }

    pub(crate) fn errors_cell(self: &Arc<Self>) -> Arc<Cell> {
        self.list_cell(Topic::SessionErrors, LIST_PACE, lists::errors)
    }

    pub(crate) fn running_cell(self: &Arc<Self>) -> Arc<Cell> {
        self.list_cell(Topic::RunningSessions, LIST_PACE, lists::running)
    }

    pub(crate) fn ended_cell(self: &Arc<Self>) -> Arc<Cell> {
        let mut ended = EndedRows::default();
        self.list_cell(Topic::EndedSessions, LIST_PACE, move |sessions, round| ended.alone(sessions, round))
    }

    pub(crate) fn rows_cell(self: &Arc<Self>) -> Arc<Cell> {
        let mut ended = EndedRows::default();
        self.list_cell(Topic::Sessions, WHOLE_LIST_PACE, move |sessions, round| {
            ended.after_the_running(sessions, round)
        })
    }

    /// The rows of `running_sessions`, for a cell that is made of them.
    pub(crate) fn running_rows(&self, round: &Round<'_>) -> Vec<SessionSummary> {
        lists::running(self, round).sessions
    }

    /// A new subscriber gets nothing older than its request. The others are told by the keeper.
    pub(super) fn view_for(&self, round: &Round<'_>, check: Check) -> Arc<View> {
        if round.for_newcomer { self.rescan_with(check) } else { self.roster.view() }
    }

    fn list_cell<D: Serialize>(
        self: &Arc<Self>,
        topic: Topic,
        pace: impl Into<Pace>,
        mut compute: impl FnMut(&Self, &Round<'_>) -> D + Send + 'static,
    ) -> Arc<Cell> {
        let sessions = self.clone();
        self.cells.get(topic, pace, move |round: &Round<'_>| Ok(compute(&sessions, round)))
    }
}
