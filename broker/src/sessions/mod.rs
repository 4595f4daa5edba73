//! What is known of this machine's sessions, and the topics made of it.
//!
//! The roster says which sessions are connected. Each of those has one state, which joins what the roster
//! says of it with its transcript's fold and makes its row. The keeper keeps both current.

mod keeper;
mod ledger;
mod lists;
mod presence;
mod retell;
mod roster;
mod rows;
mod single;
mod state;
mod succession;
mod topics;
mod transcript;

use std::{io, sync::Arc};

use ccmsg_control::ask::Asks;
use ccmsg_guard::Guard;
use ccmsg_protocol::{ErrorCode, InstanceId, Sid, WireError};
use ccmsg_watchers::{
    catalogue::Catalogue,
    digest::Cache,
    registry::{Check, Running},
    status::{Status, Statuses},
    transcript::{Transcript, Transcripts},
    watch::Watcher,
};
pub(crate) use roster::GreetingGuard;
use roster::Roster;
use tokio::sync::watch;

use crate::{state::database::Database, streams::Cells};

pub(crate) struct Sessions {
    pub(crate) instance: InstanceId,
    pub(crate) catalogue: Catalogue,
    pub(crate) transcripts: Transcripts,
    pub(crate) roster: Roster,
    pub(crate) asks: Arc<Asks>,
    pub(crate) watcher: Watcher,
    statuses: Statuses,
    pub(crate) cells: Arc<Cells>,
    due: Arc<keeper::Due>,
    changed: watch::Sender<()>,
}

impl Sessions {
    #[expect(clippy::too_many_arguments, reason = "it joins the parts that know of sessions")]
    pub(crate) fn new(
        instance: &InstanceId,
        catalogue: &Catalogue,
        transcripts: Transcripts,
        cache: &Cache,
        database: &Database,
        watcher: &Watcher,
        cells: &Arc<Cells>,
        guard: &Guard,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            instance: instance.clone(),
            catalogue: catalogue.clone(),
            transcripts,
            roster: Roster::load(catalogue.homes(), database)?,
            asks: Arc::new(Asks::new(catalogue, guard)),
            watcher: watcher.clone(),
            statuses: Statuses::new(catalogue, cache),
            cells: cells.clone(),
            due: Arc::default(),
            changed: watch::Sender::default(),
        })
    }

    /// The transcript of a session that has one, or that is connected and soon will. Blocks.
    pub(crate) fn transcript(&self, sid: &Sid, unknown: ErrorCode) -> Result<Arc<Transcript>, WireError> {
        let guess = self.roster.view().newest_process(sid).map(Running::likely_transcript);
        let transcript = self.transcripts.session(sid, guess);
        if transcript.exists()? || self.rescan().connected.contains_key(sid) {
            Ok(transcript)
        } else {
            Err(self.catalogue.none_found(sid, unknown))
        }
    }

    /// The status of such a session. Blocks.
    pub(crate) fn status(&self, sid: &Sid, unknown: ErrorCode) -> Result<Arc<Status>, WireError> {
        self.transcript(sid, unknown)?;
        Ok(self.statuses.get(sid, self.roster.view().newest_process(sid)))
    }

    /// Tells of each change of the roster or of any session's row.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Clears the mark on a session's last turn, if it finished at `turn_at`. Says whether it did. Blocks.
    pub(crate) fn mark_seen(&self, sid: &Sid, turn_at: Option<u64>) -> Result<bool, WireError> {
        let view = self.rescan_with(Check::Quick);
        let Some(state) = view.state(sid) else {
            return self.transcript(sid, ErrorCode::SessionNotFound).map(|_| false);
        };
        let unseen = state.refresh(self).row.unseen_turn_at;
        let Some(at) = unseen.filter(|at| turn_at.is_none_or(|shown| shown == *at)) else { return Ok(false) };
        self.note_seen(sid, at);
        Ok(true)
    }

    /// Shows the id, title and folder of each listed session, and whether it runs. It reads no transcript,
    /// and fails only afterwards, if some may be missing. Blocks.
    pub(crate) fn each_listed(&self, mut look: impl FnMut(&Sid, Option<&str>, &str, bool)) -> io::Result<()> {
        let view = self.rescan_with(Check::Quick);
        for (sid, state) in &view.connected {
            let presence = state.presence();
            let runs = view.state(sid).is_some();
            if let Some(running) = &presence.running {
                look(sid, running.name.as_deref(), &running.cwd, runs);
            }
            if let Some(remembered) = &presence.remembered {
                look(sid, remembered.title.as_deref(), &remembered.cwd, runs);
            }
            if let Some(hello) = presence.greeting.as_ref().map(|greeting| &greeting.hello) {
                look(sid, hello.title.as_deref(), hello.cwd.as_deref().unwrap_or_default(), runs);
            }
        }
        for ended in &view.past.ended {
            look(&ended.sid, ended.title.as_deref(), &ended.cwd, false);
        }
        view.cannot_tell.first().map_or(Ok(()), |cause| Err(io::Error::other(cause.clone())))
    }
}
