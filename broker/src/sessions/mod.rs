//! What is known of this machine's sessions, and the topics made of it.

mod lists;
mod roster;
mod topics;
mod transcript;

use std::sync::Arc;

use ccmsg_protocol::{ErrorCode, InstanceId, Sid, WireError};
use ccmsg_watchers::{
    catalogue::Catalogue,
    registry::Running,
    status::{Status, Statuses},
    transcript::{Transcript, Transcripts},
    watch::Watcher,
};
pub(crate) use roster::{GreetingGuard, Roster};

use crate::streams::Cells;

pub(crate) struct Sessions {
    pub(crate) instance: InstanceId,
    pub(crate) catalogue: Catalogue,
    pub(crate) transcripts: Transcripts,
    pub(crate) statuses: Statuses,
    pub(crate) roster: Roster,
    pub(crate) watcher: Watcher,
    pub(crate) cells: Arc<Cells>,
}

impl Sessions {
    /// The transcript of a session that has one, or that is connected and soon will. Blocks.
    pub(crate) fn transcript(&self, sid: &Sid, unknown: ErrorCode) -> Result<Arc<Transcript>, WireError> {
        let guess = self.roster.view().newest_process(sid).map(Running::likely_transcript);
        let transcript = self.transcripts.session(sid, guess);
        if transcript.exists()? || self.rescan()?.connected.contains_key(sid) {
            Ok(transcript)
        } else {
            Err(self.catalogue.none_found(sid, unknown))
        }
    }

    /// Shows the id, title and folder of each listed session, and whether it runs. Blocks.
    pub(crate) fn each_listed(
        &self,
        mut look: impl FnMut(&Sid, Option<&str>, &str, bool),
    ) -> std::io::Result<()> {
        let rescanned = self.rescan();
        let view = self.roster.view();
        for (sid, connected) in &view.connected {
            if let Some(running) = &connected.running {
                look(sid, running.name.as_deref(), &running.cwd, true);
            }
            if let Some(hello) = connected.greeting.as_ref().map(|greeting| &greeting.hello) {
                look(sid, hello.title.as_deref(), hello.cwd.as_deref().unwrap_or_default(), true);
            }
        }
        for ended in &view.ended {
            look(&ended.sid, ended.title.as_deref(), &ended.cwd, false);
        }
        rescanned.map(drop)
    }

    /// The status of such a session. Blocks.
    pub(crate) fn status(&self, sid: &Sid, unknown: ErrorCode) -> Result<Arc<Status>, WireError> {
        self.transcript(sid, unknown)?;
        Ok(self.statuses.get(sid, self.roster.view().newest_process(sid)))
    }
}
