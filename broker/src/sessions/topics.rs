//! Opens the topics about sessions. Each method may block.

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::{ErrorCode, Sid, Topic, WireError};

use super::{Sessions, lists, transcript::Lines};
use crate::streams::{Cell, FileLog, Round};

/// A status is computed at most this often, however fast its files change.
const STATUS_PACE: Duration = Duration::from_millis(20);
/// Likewise the lists that cover every session.
const LIST_PACE: Duration = Duration::from_millis(100);

impl Sessions {
    pub(crate) fn transcript_log(&self, sid: &Sid) -> Result<FileLog, WireError> {
        let transcript = self.transcript(sid, ErrorCode::SessionNotFound)?;
        Ok(FileLog::new(Lines(transcript), &self.watcher))
    }

    pub(crate) fn status_cell(&self, sid: &Sid) -> Result<Arc<Cell>, WireError> {
        let status = self.status(sid, ErrorCode::SessionNotFound)?;
        Ok(self.cells.get(Topic::SessionStatus(sid.clone()), STATUS_PACE, move |round: &Round<'_>| {
            let mut current = status.current(round.for_newcomer, round.cancel)?;
            let snapshot = current.snapshot(round.cancel)?;
            round.watch.set(current.watched());
            Ok(snapshot)
        }))
    }

    pub(crate) fn agents_cell(self: &Arc<Self>) -> Arc<Cell> {
        let sessions = self.clone();
        self.cells.get(Topic::Agents, STATUS_PACE, move |round: &Round<'_>| lists::agents(&sessions, round))
    }

    pub(crate) fn peers_cell(self: &Arc<Self>) -> Arc<Cell> {
        self.cells.get(Topic::Peers, LIST_PACE, lists::peers(self.clone()))
    }

    pub(crate) fn errors_cell(self: &Arc<Self>) -> Arc<Cell> {
        self.cells.get(Topic::SessionErrors, LIST_PACE, lists::errors(self.clone()))
    }

    pub(crate) fn rows_cell(self: &Arc<Self>) -> Arc<Cell> {
        self.cells.get(Topic::Sessions, LIST_PACE, lists::summaries(self.clone()))
    }
}
