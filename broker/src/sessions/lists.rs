//! The values of the topics that cover every session.

use std::sync::Arc;

use ccmsg_protocol::{
    AgentInfo, AgentsData, EndedSessionsData, LastLiveSession, PROTOCOL_VERSION, PeerInfo, PeersData,
    RunningSessionsData, SessionErrorEntry, SessionErrorsData, SessionSummary, SessionsData,
};
use ccmsg_watchers::registry::Check;

use super::{Sessions, ledger::Past, roster::View, rows, state::Known};
use crate::streams::Round;

/// The rows of ended sessions, made again only when one ends or someone new asks.
#[derive(Default)]
pub(super) struct EndedRows {
    past: Arc<Past>,
    rows: Vec<SessionSummary>,
}

pub(super) fn agents(sessions: &Sessions, round: &Round<'_>) -> AgentsData {
    let view = sessions.view_for(round, Check::Thorough);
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
    AgentsData { agents: agents.collect(), cannot_tell: view.cannot_tell.clone() }
}

pub(super) fn errors(sessions: &Sessions, round: &Round<'_>) -> SessionErrorsData {
    let view = sessions.view_for(round, Check::Thorough);
    let mut data = SessionErrorsData { errors: Vec::new(), cannot_tell: view.cannot_tell.clone() };
    for known in states_with_rows(sessions, &view, round) {
        let sid = &known.row.sid;
        data.cannot_tell.extend(known.problem.iter().map(|problem| format!("session {}: {problem}", **sid)));
        data.errors.extend(known.row.api_error.iter().map(|error| SessionErrorEntry {
            sid: sid.clone(),
            instance: sessions.instance.clone(),
            text: error.text.clone(),
            occurred_at: error.occurred_at,
        }));
    }
    data
}

pub(super) fn peers(sessions: &Sessions, round: &Round<'_>) -> PeersData {
    let view = sessions.view_for(round, Check::Thorough);
    let peers = states(sessions, &view, round).map(|known| {
        let Known { presence, session, overview, .. } = &*known;
        let stated_version =
            presence.greeting.as_ref().and_then(|greeting| greeting.hello.client_version.clone());
        PeerInfo {
            sid: session.sid.clone(),
            instance: sessions.instance.clone(),
            repo: session.repo.clone(),
            ws: session.ws.clone(),
            cwd: session.cwd.clone(),
            transcript_path: session.transcript_path.clone(),
            repo_root: session.repo_root.clone(),
            branch: session.branch.clone(),
            connected_at: session.connected_at,
            last_activity_at: overview.modified_at,
            client_version: stated_version.or_else(|| presence.running.as_ref()?.version.clone()),
            protocol_version: PROTOCOL_VERSION,
        }
    });
    let last_live = view.past.ended.iter().map(|session| LastLiveSession {
        sid: session.sid.clone(),
        instance: sessions.instance.clone(),
        repo: session.repo.clone(),
        ws: session.ws.clone(),
        cwd: session.cwd.clone(),
        transcript_path: session.transcript_path.clone(),
        repo_root: session.repo_root.clone(),
        branch: session.branch.clone(),
        connected_at: session.connected_at,
        last_seen_at: session.last_seen_at,
        title: session.title.clone(),
        model: session.model.clone(),
        effort: session.effort.clone(),
        config_dir: session.config_dir.clone(),
    });
    PeersData {
        peers: peers.collect(),
        last_live: last_live.collect(),
        cannot_tell: view.cannot_tell.clone(),
    }
}

pub(super) fn running(sessions: &Sessions, round: &Round<'_>) -> RunningSessionsData {
    let view = sessions.view_for(round, Check::Quick);
    RunningSessionsData {
        sessions: running_rows(sessions, &view, round),
        ended: Some(view.past.row_count),
        cannot_tell: view.cannot_tell.clone(),
    }
}

impl EndedRows {
    pub(super) fn alone(&mut self, sessions: &Sessions, round: &Round<'_>) -> EndedSessionsData {
        let view = sessions.view_for(round, Check::Quick);
        EndedSessionsData { sessions: self.rows(sessions, &view, round).to_vec() }
    }

    pub(super) fn after_the_running(&mut self, sessions: &Sessions, round: &Round<'_>) -> SessionsData {
        let view = sessions.view_for(round, Check::Thorough);
        let mut all = running_rows(sessions, &view, round);
        all.extend_from_slice(self.rows(sessions, &view, round));
        SessionsData { sessions: all, cannot_tell: view.cannot_tell.clone() }
    }

    fn rows(&mut self, sessions: &Sessions, view: &View, round: &Round<'_>) -> &[SessionSummary] {
        let past = &view.past;
        if round.for_newcomer || !Arc::ptr_eq(&self.past, past) {
            let own = past.ended.iter().filter(|session| past.successor(&session.sid).is_none());
            let find = sessions.catalogue.finder();
            self.rows = own.map(|session| rows::ended(sessions, session, past, &find)).collect();
            self.rows.sort_by(|a, b| a.order.cmp(&b.order));
            self.past = past.clone();
        }
        &self.rows
    }
}

fn running_rows(sessions: &Sessions, view: &View, round: &Round<'_>) -> Vec<SessionSummary> {
    let mut states: Vec<Arc<Known>> = states_with_rows(sessions, view, round).collect();
    states.sort_by(|a, b| a.row.order.cmp(&b.row.order));
    states.iter().map(|known| known.row.clone()).collect()
}

fn states_with_rows(sessions: &Sessions, view: &View, round: &Round<'_>) -> impl Iterator<Item = Arc<Known>> {
    states(sessions, view, round).filter(|known| view.past.successor(&known.row.sid).is_none())
}

fn states(sessions: &Sessions, view: &View, round: &Round<'_>) -> impl Iterator<Item = Arc<Known>> {
    let states = view.connected.values();
    states.map(|state| if round.for_newcomer { state.refresh(sessions) } else { state.latest(sessions) })
}
