//! Opens each topic, with the parts that it needs.

use std::sync::Arc;

use ccmsg_protocol::{Topic, WireError, table::Lane};

use super::Local;
use crate::{
    access::Caller,
    budget,
    ops::{conversation, devices, history},
    streams::Opened,
    workspaces,
};

impl Local {
    /// Opens a topic that was admitted. A cell comes with a value no older than this call.
    pub(crate) async fn open_topic(
        self: &Arc<Self>,
        caller: &Arc<Caller>,
        topic: Topic,
    ) -> Result<Opened, WireError> {
        let _turn = caller.share.turn_to_subscribe().await;
        // Only a topic about one session or workspace has anything to look up.
        let lane = if topic.parameter().is_some() { Lane::Quick } else { Lane::Inline };
        let local = self.clone();
        let subscriber = caller.clone();
        let opened = budget::run_for(&caller.share, lane, move |_| open(&local, &subscriber, topic)).await?;
        if let Opened::Cell(cell, _) = &opened {
            cell.refresh().await?;
        }
        Ok(opened)
    }
}

fn open(local: &Local, caller: &Caller, topic: Topic) -> Result<Opened, WireError> {
    let Local { instance, sessions, search, live, apps, cells, .. } = local;
    let cell = match topic {
        Topic::Transcript(sid) => return sessions.transcript_log(&sid).map(Opened::Log),
        Topic::Conversation(name) => {
            return conversation::conversation_log(sessions, &local.conversations, &name).map(Opened::Log);
        }
        Topic::LiveRequests(name) => return workspaces::open_requests(cells, live, name, caller.agent()?),

        Topic::Instances => instance.instances_cell(cells),
        Topic::Agents => sessions.agents_cell(),
        Topic::Peers => sessions.peers_cell(),
        Topic::RunningSessions => sessions.running_cell(),
        Topic::EndedSessions => sessions.ended_cell(),
        Topic::Sessions => sessions.rows_cell(),
        Topic::SessionErrors => sessions.errors_cell(),
        Topic::SessionStatus(sid) => sessions.status_cell(sid)?,
        Topic::SessionSummary(sid) => sessions.row_cell(sid)?,
        Topic::SearchProgress => history::search_progress_cell(cells, search),
        Topic::Devices => devices::devices_cell(cells, &local.devices),
        Topic::Notices => local.notifier.notices_cell(),
        Topic::Alerts => local.notifier.alerts_cell(),
        Topic::LiveWorkspaces => workspaces::list_cell(cells, live, apps),
        Topic::Live(name) => workspaces::view_cell(cells, live, name),
    };
    Ok(Opened::Cell(cell, None))
}
