//! What the registry, a greeting and the stored rows say of one connected session.

use std::sync::Arc;

use ccmsg_protocol::{HelloArgs, Sid};
use ccmsg_watchers::{registry::Running, repo::Place, status::Overview};

use crate::state::sessions::StoredSession;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Presence {
    /// Its newest process.
    pub(super) running: Option<Arc<Running>>,
    /// Of two processes of one session, the one that waits is the one that needs a person.
    pub(super) waiting: Option<Arc<Running>>,
    pub(super) greeting: Option<Greeting>,
    /// What was stored of it while it had a process. A helper that outlives that knows less.
    pub(super) remembered: Option<Arc<StoredSession>>,
    /// Why its registry entry cannot be read.
    pub(super) doubt: Option<String>,
    pub(super) previous_sids: Vec<Sid>,
    pub(super) seen_turn_at: Option<u64>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Greeting {
    pub(super) hello: Arc<HelloArgs>,
    pub(super) at: u64,
}

impl Presence {
    pub(super) fn cwd(&self) -> Option<&str> {
        match (&self.running, &self.remembered) {
            (Some(running), _) => Some(running.cwd.as_str()).filter(|cwd| !cwd.is_empty()),
            (None, Some(remembered)) => Some(&remembered.cwd),
            (None, None) => self.greeting.as_ref()?.hello.cwd.as_deref(),
        }
    }

    /// All but what only the transcript can tell.
    pub(super) fn describe(&self, sid: &Sid, place: &Place) -> StoredSession {
        if let Some(remembered) = &self.remembered {
            return StoredSession { connected: true, ..StoredSession::clone(remembered) };
        }
        let mut session = StoredSession { connected: true, ..StoredSession::new(sid) };
        if let Some(Greeting { hello, at }) = &self.greeting {
            session.connected_at = Some(*at);
            session.repo = hello.repo.clone().unwrap_or_default();
            session.ws = hello.ws.clone().unwrap_or_default();
            session.repo_root = hello.repo_root.clone();
            session.branch = hello.branch.clone();
            session.title = hello.title.clone();
            session.model = hello.model.clone();
            session.effort = hello.effort.clone();
        }
        if let Some(running) = &self.running {
            session.connected_at = Some(running.claim.started_at);
            session.pid = Some(running.claim.pid);
            session.config_dir = Some(running.home.to_string_lossy().into_owned());
            session.title = running.name.clone().or(session.title);
            session.has_chosen_title = running.chosen_name().is_some();
        }
        session.cwd = self.cwd().unwrap_or_default().to_owned();
        add_place(&mut session, place);
        session
    }
}

pub(super) fn add_place(session: &mut StoredSession, place: &Place) {
    if let Some(repo) = &place.repo {
        session.repo = repo.clone();
        session.ws = place.ws.clone().unwrap_or_default();
    }
    if let Some(root) = &place.root {
        session.repo_root = Some(root.to_string_lossy().into_owned());
        session.branch = place.branch.clone();
    }
}

pub(super) fn add_transcript(session: &mut StoredSession, overview: &Overview) {
    let outline = &overview.outline;
    if !session.has_chosen_title {
        // A name in the registry that nobody chose is only made up. One in a greeting was meant.
        let stated = session.title.clone().filter(|_| session.config_dir.is_none());
        let told = outline.title.clone().or(stated).or(outline.first_prompt.clone());
        session.title = told.or(session.title.take());
    }
    if session.cwd.is_empty() {
        session.cwd = outline.cwd.clone().unwrap_or_default();
    }
    if outline.model.is_some() {
        session.model = outline.model.clone();
        session.effort = outline.effort.clone();
    }
    session.transcript_path = overview.path.as_ref().map(|path| path.to_string_lossy().into_owned());
    session.is_empty = !outline.has_conversation();
    session.last_reply = outline.last_reply.clone();
    session.context_tokens = outline.context_tokens;
    session.todos_done = outline.todos.as_ref().map_or(0, |todos| todos.done);
    session.todos_total = outline.todos.as_ref().map_or(0, |todos| todos.total);
}
