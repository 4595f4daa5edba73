//! The values of the topics that cover every session.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use ccmsg_protocol::{
    AgentInfo, AgentsData, LastLiveSession, PROTOCOL_VERSION, PeerInfo, PeersData, SessionErrorEntry,
    SessionErrorsData, SessionState, SessionSummary, SessionsData, Sid, TodoProgress, Topic, WireError,
};
use ccmsg_watchers::{
    registry::Running,
    status::{Glance, Status},
};

use super::{Sessions, roster::View};
use crate::streams::Round;

/// Rows are sent after this much whole-file folding, and the todo counts that are missing follow.
const FOLDING_PER_ROUND: Duration = Duration::from_millis(100);

pub(super) fn agents(sessions: &Sessions, round: &Round<'_>) -> Result<AgentsData, WireError> {
    let view = view(sessions, round)?;
    let agents = view.processes.iter().map(|process| AgentInfo {
        sid: process.sid.clone(),
        instance: sessions.instance.clone(),
        pid: process.claim.pid.into(),
        cwd: process.cwd.clone(),
        kind: process.kind.clone(),
        started_at: process.claim.started_at,
        config_dir: process.home.to_string_lossy().into_owned(),
        name: process.name.clone(),
        status: process.status.clone(),
        waiting_for: process.waiting_for.clone().filter(|_| process.is_waiting()),
        waiting_since: process.status_since.filter(|_| process.is_waiting()),
        terminal_id: process.tmux_pane.clone(),
        version: process.version.clone(),
    });
    Ok(AgentsData { agents: agents.collect() })
}

pub(super) fn errors(
    sessions: Arc<Sessions>,
) -> impl FnMut(&Round<'_>) -> Result<SessionErrorsData, WireError> {
    let mut glances = Glances::default();
    move |round| {
        glances.refresh(&sessions, round)?;
        let errors = glances.0.iter().filter_map(|(sid, session)| {
            let error = session.glance.fold().api_error.clone()?;
            let (sid, instance) = (sid.clone(), sessions.instance.clone());
            Some(SessionErrorEntry { sid, instance, text: error.text, occurred_at: error.occurred_at })
        });
        Ok(SessionErrorsData { errors: errors.collect() })
    }
}

pub(super) fn peers(sessions: Arc<Sessions>) -> impl FnMut(&Round<'_>) -> Result<PeersData, WireError> {
    let mut glances = Glances::default();
    move |round| {
        let view = glances.refresh(&sessions, round)?;
        let peers = view.connected.iter().map(|(sid, connected)| {
            let glance = &glances.0[sid].glance;
            let LastLiveSession {
                sid,
                instance,
                repo,
                ws,
                cwd,
                transcript_path,
                repo_root,
                branch,
                connected_at,
                ..
            } = connected.describe(sid, &sessions.instance, Some(glance));
            let stated_version = connected.greeting.as_ref().and_then(|it| it.hello.client_version.clone());
            PeerInfo {
                sid,
                instance,
                repo,
                ws,
                cwd,
                transcript_path,
                repo_root,
                branch,
                connected_at,
                last_activity_at: glance.modified_at(),
                client_version: stated_version.or_else(|| connected.running.as_ref()?.version.clone()),
                protocol_version: PROTOCOL_VERSION,
            }
        });
        Ok(PeersData { peers: peers.collect(), last_live: view.ended.clone() })
    }
}

pub(super) fn summaries(
    sessions: Arc<Sessions>,
) -> impl FnMut(&Round<'_>) -> Result<SessionsData, WireError> {
    let mut glances = Glances::default();
    move |round| {
        let view = glances.refresh(&sessions, round)?;
        glances.count_todos(&sessions, round, &view);
        let mut rows: Vec<SessionSummary> = view.ended.iter().cloned().map(ended_summary).collect();
        for (sid, connected) in &view.connected {
            let Followed { glance, todos, .. } = &glances.0[sid];
            let (fold, described) =
                (glance.fold(), connected.describe(sid, &sessions.instance, Some(glance)));
            // Of two processes of one session, the one that waits is the one that needs a person.
            let waiting = view.processes.iter().find(|process| process.is_waiting() && process.sid == *sid);
            let running = connected.running.as_ref();
            rows.push(SessionSummary {
                state: match running.and_then(|running| running.status.as_deref()) {
                    _ if waiting.is_some() => SessionState::Waiting,
                    Some("busy") => SessionState::Busy,
                    _ if fold.api_error.is_some() => SessionState::Error,
                    Some("idle" | "shell") => SessionState::Idle,
                    _ => SessionState::Running,
                },
                pid: running.map(|running| running.claim.pid.into()),
                waiting_for: waiting.and_then(|it| it.waiting_for.clone()),
                waiting_since: waiting.and_then(|it| it.status_since),
                api_error: fold.api_error.clone(),
                todos: todos.clone(),
                context_tokens: fold.context.usage().map(|usage| usage.tokens),
                last_activity_at: glance.modified_at().max(described.connected_at).unwrap_or(0),
                ..ended_summary(described)
            });
        }
        rows.sort_by_key(|it| (it.state, it.waiting_since, Reverse(it.last_activity_at)));
        Ok(SessionsData { sessions: rows, cannot_tell: Vec::new() })
    }
}

fn ended_summary(session: LastLiveSession) -> SessionSummary {
    SessionSummary {
        sid: session.sid,
        instance: session.instance,
        state: SessionState::Ended,
        title: session.title,
        cwd: session.cwd,
        repo: Some(session.repo).filter(|repo| !repo.is_empty()),
        branch: session.branch,
        config_dir: session.config_dir,
        model: session.model,
        effort: session.effort,
        last_activity_at: session.last_seen_at,
        pid: None,
        waiting_for: None,
        waiting_since: None,
        ask: None,
        api_error: None,
        todos: None,
        context_tokens: None,
        order: None,
        needs_you: None,
        cannot_tell: None,
        previous_sids: Vec::new(),
        tmux: None,
        in_background: None,
        can_retry: None,
        last_reply: None,
        unseen_turn_at: None,
        resume: None,
    }
}

fn view(sessions: &Sessions, round: &Round<'_>) -> Result<Arc<View>, WireError> {
    Ok(if round.for_newcomer { sessions.rescan()? } else { sessions.roster.view() })
}

/// The end of each connected session's transcript.
#[derive(Default)]
struct Glances(BTreeMap<Sid, Followed>);

struct Followed {
    glance: Glance,
    todos: Option<TodoProgress>,
    todos_are_stale: bool,
    /// Held only for a transcript too long for its glance to have seen every task.
    whole: Option<Arc<Status>>,
}

impl Glances {
    fn refresh(&mut self, sessions: &Sessions, round: &Round<'_>) -> Result<Arc<View>, WireError> {
        let view = view(sessions, round)?;
        self.0.retain(|sid, _| view.connected.contains_key(sid));
        for (sid, connected) in &view.connected {
            let session = self.0.entry(sid.clone()).or_insert_with(|| {
                let guess = connected.running.as_ref().map(Running::likely_transcript);
                Followed {
                    glance: Glance::new(&sessions.catalogue, sid, guess),
                    todos: None,
                    todos_are_stale: true,
                    whole: None,
                }
            });
            // One unreadable transcript must not hide the others.
            session.todos_are_stale |=
                session.glance.refresh(round.for_newcomer, round.cancel).unwrap_or(false);
        }
        round.watch.set(self.0.values().flat_map(|session| session.glance.locator().watched()).collect());
        Ok(view)
    }

    fn count_todos(&mut self, sessions: &Sessions, round: &Round<'_>, view: &View) {
        let began = Instant::now();
        for (sid, session) in self.0.iter_mut().filter(|(_, session)| session.todos_are_stale) {
            if !session.glance.is_partial() {
                session.todos = session.glance.fold().todos.progress();
            } else if began.elapsed() < FOLDING_PER_ROUND {
                let whole =
                    session.whole.get_or_insert_with(|| sessions.statuses.get(sid, view.newest_process(sid)));
                let Ok(current) = whole.current(false, round.cancel) else { continue };
                session.todos = current.fold().and_then(|fold| fold.todos.progress());
            } else {
                sessions.cells.poke(&Topic::Sessions);
                continue;
            }
            session.todos_are_stale = false;
        }
    }
}
