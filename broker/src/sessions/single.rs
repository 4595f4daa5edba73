//! The values of the topics about one session, whether it runs or ended long ago.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::Arc,
};

use ccmsg_protocol::{AgentTreeNode, SessionState, SessionStatusData, SessionSummary, Sid};
use ccmsg_watchers::{
    platform,
    registry::{Check, Running},
    repo::Checkout,
    status::{Beside, Status},
};

use super::{
    Sessions,
    presence::{add_place, add_transcript},
    roster::View,
    rows,
};
use crate::{state::sessions::StoredSession, streams::Round};

/// Links come partly from transcripts, which could name each other in a circle.
const MOST_LINKS: usize = 1024;
/// The words for work that has not reported an end.
const ONGOING: [&str; 4] = ["running", "active", "spawned", "start"];

/// What the computations of one topic keep between them.
#[derive(Default)]
pub(super) struct Lookup {
    /// The folds of the ended sessions that it has come across.
    folds: HashMap<Sid, Arc<Status>>,
    checkout: Checkout,
}

impl Lookup {
    /// The row of a session under its newest id.
    pub(super) fn newest_row(
        &mut self,
        sessions: &Sessions,
        sid: &Sid,
        round: &Round<'_>,
    ) -> io::Result<SessionSummary> {
        let view = view_about(sessions, sid, round);
        let mut earlier = Vec::new();
        let mut sid = sid.clone();
        while earlier.len() < MOST_LINKS
            && let Some(next) = self.successor(sessions, &view, &sid, round)?
        {
            earlier.push(std::mem::replace(&mut sid, next));
        }
        let mut row = self.row(sessions, &view, &sid, round)?;
        if earlier.len() > row.previous_sids.len() {
            row.previous_sids = earlier;
        }
        Ok(row)
    }

    pub(super) fn status(
        &mut self,
        sessions: &Sessions,
        sid: &Sid,
        status: &Status,
        beside: &mut Beside,
        round: &Round<'_>,
    ) -> io::Result<SessionStatusData> {
        let view = view_about(sessions, sid, round);
        let row = self.row(sessions, &view, sid, round)?;
        let continued_in = self.successor(sessions, &view, sid, round)?;
        let mut current = status.current(round.for_newcomer, round.cancel)?;
        round.watch.set(current.watched());
        let snapshot = beside.snapshot(&mut current, round.for_newcomer, round.cancel)?;
        Ok(SessionStatusData {
            display_states: display_states(&snapshot, &row),
            state: Some(row.state),
            title: row.title,
            cwd: (!row.cwd.is_empty()).then_some(row.cwd),
            waiting_for: row.waiting_for,
            waiting_since: row.waiting_since,
            ask: row.ask,
            cannot_tell: row.cannot_tell,
            continued_in,
            ..snapshot
        })
    }

    fn successor(
        &mut self,
        sessions: &Sessions,
        view: &View,
        sid: &Sid,
        round: &Round<'_>,
    ) -> io::Result<Option<Sid>> {
        if view.connected.contains_key(sid) || view.past.get(sid).is_some() {
            return Ok(view.past.successor(sid).cloned());
        }
        let status = self.fold(sessions, sid);
        let named = status.current(round.for_newcomer, round.cancel)?.overview().outline.continued_in.clone();
        let Some(next) = named else { return Ok(None) };
        let exists = view.connected.contains_key(&next) || sessions.catalogue.find(&next)?.is_some();
        Ok(exists.then_some(next))
    }

    fn row(
        &mut self,
        sessions: &Sessions,
        view: &View,
        sid: &Sid,
        round: &Round<'_>,
    ) -> io::Result<SessionSummary> {
        if let Some(state) = view.state(sid) {
            return Ok(state.refresh(sessions).row.clone());
        }
        let status = self.fold(sessions, sid);
        let overview = status.current(round.for_newcomer, round.cancel)?.overview().clone();
        let stored = view.past.get(sid);
        let mut session =
            stored.map_or_else(|| StoredSession::new(sid), |stored| StoredSession::clone(stored));
        add_transcript(&mut session, &overview);
        if stored.is_none() {
            session.last_seen_at = overview.modified_at.unwrap_or(0);
            let place = self.checkout.place_of(&session.cwd);
            add_place(&mut session, place);
            // What is checked out now says nothing of what was then.
            session.branch = None;
        }
        let mut row = rows::ended(sessions, &session, &view.past, |sid| sessions.catalogue.find(sid));
        row.api_error = overview.outline.api_error.clone();
        if overview.was_deleted {
            row.cannot_tell = Some(rows::DELETED.to_owned());
        } else if let (None, Some(cause)) = (stored, view.cannot_tell.first()) {
            // It may well run, with its entry where nobody can look.
            row.state = SessionState::Running;
            row.cannot_tell = Some(cause.clone());
        }
        Ok(row)
    }

    fn fold(&mut self, sessions: &Sessions, sid: &Sid) -> Arc<Status> {
        self.folds.entry(sid.clone()).or_insert_with(|| sessions.statuses.get(sid, None)).clone()
    }
}

/// A new subscriber needs no scan of all sessions if this one's processes are as they were.
fn view_about(sessions: &Sessions, sid: &Sid, round: &Round<'_>) -> Arc<View> {
    let view = sessions.roster.view();
    let is_as_it_was = |process: &Arc<Running>| {
        Running::read(&process.home, process.claim.pid).as_ref() == Some(process)
            && platform::is_alive(&process.claim).is_ok_and(|is_alive| is_alive)
    };
    if !round.for_newcomer {
        return view;
    }
    let processes: Vec<&Arc<Running>> = view.processes.iter().filter(|process| process.sid == *sid).collect();
    if processes.is_empty() {
        sessions.rescan_with(Check::Quick)
    } else if view.cannot_tell.is_empty() && processes.into_iter().all(is_as_it_was) {
        view
    } else {
        sessions.rescan()
    }
}

/// Where the recorded word for a piece of work would mislead.
fn display_states(status: &SessionStatusData, row: &SessionSummary) -> BTreeMap<String, String> {
    let mut shown = BTreeMap::new();
    let agents = all_agents(status);
    if let Some(asker) = row.ask.as_ref().and_then(|ask| ask.call.as_ref()?.agent_id.as_ref()) {
        let name = agents
            .iter()
            .find(|agent| agent.agent_id == *asker)
            .and_then(|agent| agent.teammate_name.as_ref());
        shown.extend([asker].into_iter().chain(name).map(|id| (id.clone(), "waiting".to_owned())));
    }
    if row.state == SessionState::Ended {
        let members = status.workflows.iter().flat_map(|run| &run.agents);
        let work = (status.background.iter().map(|task| (&task.task_id, &task.status)))
            .chain(status.workflows.iter().map(|run| (&run.task_id, &run.status)))
            .chain(members.map(|member| (&member.agent_id, &member.state)))
            .chain(status.teammates.iter().map(|teammate| (&teammate.name, &teammate.state)))
            .chain(agents.iter().map(|agent| (&agent.agent_id, &agent.state)));
        let ongoing = work.filter(|(_, state)| ONGOING.contains(&state.as_str()));
        shown.extend(ongoing.map(|(id, _)| (id.clone(), "unfinished".to_owned())));
    }
    shown
}

fn all_agents(status: &SessionStatusData) -> Vec<&AgentTreeNode> {
    let tree = &status.agent_tree;
    let mut agents: Vec<&AgentTreeNode> = tree.teammates.iter().chain(&tree.agents).collect();
    for run in &tree.workflows {
        agents.extend(run.phases.iter().flat_map(|phase| &phase.members).chain(&run.unassigned));
    }
    let mut index = 0;
    while let Some(&agent) = agents.get(index) {
        agents.extend(&agent.children);
        index += 1;
    }
    agents
}
