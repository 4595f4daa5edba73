//! One connection to the broker, attached to a workspace and listening to its requests.

use std::env;

use ccmsg_client::{Client, Endpoint, Error};
use ccmsg_protocol::{
    ErrorCode, LiveAttachArgs, LiveFilesArgs, LiveRequestsData, LiveWorkspaceListArgs, Sid, Topic,
    WorkspaceName,
};
use tokio::{sync::watch, task::JoinHandle};

use super::agenda::Agenda;
use crate::commands::workspace::{here, name_for};

/// What to attach as. Once attached, it has all that is needed to come back.
#[derive(Clone, Default)]
pub(super) struct Seat {
    pub(super) workspace: Option<WorkspaceName>,
    pub(super) agent_name: Option<String>,
    pub(super) session_id: Option<String>,
}

pub(super) struct Link {
    pub(super) client: Client,
    pub(super) workspace: WorkspaceName,
    sid: Sid,
    listener: JoinHandle<()>,
}

impl Link {
    /// Attaches and fills in `seat`. The agenda is up to date when this returns.
    pub(super) async fn open(
        endpoint: &Endpoint,
        sid: Sid,
        seat: &mut Seat,
        agenda: &watch::Sender<Agenda>,
    ) -> anyhow::Result<Self> {
        let client = Client::connect_as(endpoint.clone(), Some(sid.clone())).await?;
        let mut connection = client.connection();
        let workspace = match &seat.workspace {
            Some(named) => named.clone(),
            None => default_workspace(&client).await?,
        };
        let Seat { agent_name, session_id, .. } = seat.clone();
        let attached =
            client.call(LiveAttachArgs { workspace: workspace.clone(), agent_name, session_id }).await?;
        let is_resumed = seat.session_id.replace(attached.session_id).is_some();
        seat.workspace = Some(workspace.clone());

        let mut updates =
            client.subscribe::<LiveRequestsData>(&Topic::LiveRequests(workspace.clone())).await?;
        let first = updates.next().await?;
        agenda.send_modify(|agenda| {
            if !is_resumed {
                agenda.clear();
            }
            agenda.update(first.data.requests);
        });
        let agenda = agenda.clone();
        let listener = tokio::spawn(async move {
            let listen = async {
                while let Ok(update) = updates.next().await {
                    agenda.send_modify(|agenda| agenda.update(update.data.requests));
                }
            };
            // An attachment ends with its connection, even if the client then reconnects.
            tokio::select! {
                () = listen => {}
                _ = connection.changed() => {}
            }
        });
        Ok(Self { client, workspace, sid, listener })
    }

    pub(super) fn serves(&self, sid: &Sid) -> bool {
        self.sid == *sid && !self.listener.is_finished()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn default_workspace(client: &Client) -> anyhow::Result<WorkspaceName> {
    match client.call(LiveWorkspaceListArgs {}).await {
        Err(Error::Refused(refusal)) if refusal.code == ErrorCode::Forbidden => {}
        listed => return Ok(here(&listed?.workspaces)?.name.clone()),
    }
    // An agent token is not told where workspaces are, but most are named after their folder.
    for workspace in env::current_dir()?.ancestors().filter_map(name_for) {
        if client.call(LiveFilesArgs { workspace: workspace.clone() }).await.is_ok() {
            return Ok(workspace);
        }
    }
    anyhow::bail!(
        "this agent token reaches no workspace that is named after the working directory. Ask the person \
         for the name, and pass it to live_attach as `workspace`"
    )
}
