//! The topics of live collaboration. They are ordinary cells; an agent's subscription is also its presence.

use std::{sync::Arc, time::Duration};

use ccmsg_live::{Agent, Presence};
use ccmsg_protocol::{
    ErrorCode, LiveData, LiveRequestState, LiveRequestsData, LiveWorkspacesData, Topic, WireError,
    WorkspaceName,
};

use super::{
    Topics,
    cell::{Cell, Round, Value},
};
use crate::broker::Broker;

impl Topics {
    pub(crate) fn poke_workspace(&self, workspace: &WorkspaceName) {
        // The agent's first, since a person is waiting for it to hear.
        self.poke(&Topic::LiveRequests(workspace.clone()));
        self.poke(&Topic::Live(workspace.clone()));
        self.poke(&Topic::LiveWorkspaces);
    }
}

pub(super) fn workspaces(round: &Round<'_>) -> Result<LiveWorkspacesData, WireError> {
    let live = &round.broker.live;
    // Presence lapses only when looked at. A folder that is missing just now is still listed.
    live.workspaces().iter().for_each(|workspace| drop(live.refresh(&workspace.name)));
    Ok(LiveWorkspacesData { workspaces: live.workspaces() })
}

/// The person's view. A workspace that is removed while watched reads as empty.
pub(super) fn view(broker: &Arc<Broker>, workspace: WorkspaceName) -> Result<Arc<Cell>, WireError> {
    if !broker.live.serves(&workspace) {
        return Err(ErrorCode::WorkspaceNotFound.because(format!("no workspace is named {}", *workspace)));
    }
    Ok(Cell::computed(
        broker,
        Topic::Live(workspace.clone()),
        Duration::from_millis(5),
        move |round: &Round<'_>| {
            let live = &round.broker.live;
            let view = live.refresh(&workspace).and_then(|()| live.view(&workspace));
            round.watch.set(live.watched_paths(&workspace));
            let (workspace, requests, previews, documents) =
                (workspace.clone(), Vec::new(), Vec::new(), Vec::new());
            Ok(view.unwrap_or(LiveData {
                workspace,
                attached: false,
                session: None,
                requests,
                previews,
                documents,
            }))
        },
    ))
}

/// An agent's subscription to its requests.
pub(crate) struct HeldPoll {
    broker: Arc<Broker>,
    workspace: WorkspaceName,
    agent: Agent,
    _presence: Presence,
}

impl HeldPoll {
    pub(super) fn open(
        broker: &Arc<Broker>,
        workspace: WorkspaceName,
        agent: Agent,
    ) -> Result<(Arc<Cell>, Self), WireError> {
        let _presence = broker.live.hold(&workspace, &agent)?;
        let poll = Self { broker: broker.clone(), workspace: workspace.clone(), agent, _presence };
        let cell = Cell::computed(
            broker,
            Topic::LiveRequests(workspace.clone()),
            Duration::ZERO,
            move |round: &Round<'_>| {
                let live = &round.broker.live;
                let view = live.refresh(&workspace).and_then(|()| live.requests_view(&workspace));
                Ok(view.unwrap_or(LiveRequestsData { workspace: workspace.clone(), requests: Vec::new() }))
            },
        );
        Ok((cell, poll))
    }

    /// Sends a value unless another agent has taken over, and notes the requests in it as delivered.
    pub(super) fn deliver(&self, value: &Arc<Value>, send: impl FnOnce()) {
        if !self.broker.live.is_attached(&self.workspace, &self.agent) {
            return;
        }
        send();
        let (broker, workspace, agent, value) =
            (self.broker.clone(), self.workspace.clone(), self.agent.clone(), value.clone());
        tokio::task::spawn_blocking(move || {
            let sent = serde_json::from_str::<LiveRequestsData>(value.data.get()).map(|data| data.requests);
            for request in sent.iter().flatten().filter(|request| request.state == LiveRequestState::Pending)
            {
                // It may have been answered or withdrawn meanwhile.
                let _ = broker.live.delivered(&workspace, &agent, &request.live_request_id);
            }
        });
    }
}
