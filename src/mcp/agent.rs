//! Stays attached between tool calls.

use std::{convert::Infallible, sync::Arc, time::Duration};

use ccmsg_client::{Endpoint, Error};
use ccmsg_protocol::{ErrorCode, WorkspaceName};
use tokio::sync::{Mutex, Notify, watch};

use super::{
    agenda::Agenda,
    link::{Link, Seat},
    parent::Parent,
};

/// How soon an idle agent is back after a broker restart or a `/clear`.
const CHECK_EVERY: Duration = Duration::from_millis(500);
/// Another agent or a missing workspace stays a while, and each try shows up as a greeting.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Agent {
    pub(super) parent: Parent,
    pub(super) agenda: watch::Sender<Agenda>,
    /// Tells held polls that the token no longer works.
    pub(super) revoked: Notify,
    endpoint: Endpoint,
    attachment: Mutex<Attachment>,
    attached: Notify,
}

struct Attachment {
    seat: Seat,
    link: Option<Arc<Link>>,
}

/// While one lives, a new request wakes nobody.
pub(super) struct Listening<'a>(&'a watch::Sender<Agenda>);

impl Agent {
    pub(super) fn new(endpoint: Endpoint, parent: Parent, workspace: Option<WorkspaceName>) -> Arc<Self> {
        let attachment = Mutex::new(Attachment { seat: Seat { workspace, ..Seat::default() }, link: None });
        let (agenda, revoked, attached) = Default::default();
        Arc::new(Self { parent, agenda, revoked, endpoint, attachment, attached })
    }

    /// Attaches afresh, and returns the link with its `session_id`. If that fails, the old link stays.
    pub(super) async fn attach(
        &self,
        workspace: Option<WorkspaceName>,
        agent_name: Option<String>,
    ) -> anyhow::Result<(Arc<Link>, Option<String>)> {
        let mut attachment = self.attachment.lock().await;
        let mut seat = attachment.seat_in(workspace);
        seat.agent_name = agent_name.or(seat.agent_name);
        let link = self.open(&mut attachment, seat).await?;
        Ok((link, attachment.seat.session_id.clone()))
    }

    /// A working link under the session's present sid, made if need be.
    pub(super) async fn link(&self, workspace: Option<WorkspaceName>) -> anyhow::Result<Arc<Link>> {
        let mut attachment = self.attachment.lock().await;
        let seat = attachment.seat_in(workspace);
        match &attachment.link {
            Some(link) if seat.workspace.as_ref() != Some(&link.workspace) => {
                anyhow::bail!("you are attached to {}; call live_attach to change workspace", *link.workspace)
            }
            Some(link) if link.serves(&self.parent.sid()) => Ok(link.clone()),
            _ => self.open(&mut attachment, seat).await,
        }
    }

    pub(super) fn listen(&self) -> Listening<'_> {
        self.agenda.send_modify(|agenda| {
            agenda.listeners += 1;
            agenda.calls += 1;
        });
        Listening(&self.agenda)
    }

    pub(super) fn with_agenda<T: Default>(&self, change: impl FnOnce(&mut Agenda) -> T) -> T {
        let mut result = T::default();
        self.agenda.send_modify(|agenda| result = change(agenda));
        result
    }

    /// Gives up once the token stops working, as one issued for a sid does at a `/clear`.
    pub(super) async fn stay_attached(&self) -> Infallible {
        loop {
            self.attached.notified().await;
            loop {
                let failure = self.link(None).await.err().and_then(|error| error.downcast().ok());
                let pause = match failure {
                    Some(Error::Unauthorized) => break,
                    Some(Error::Refused(refusal)) if refusal.code == ErrorCode::Forbidden => break,
                    Some(Error::Refused(_)) => ASK_AGAIN_AFTER,
                    _ => CHECK_EVERY,
                };
                tokio::time::sleep(pause).await;
            }
            self.attachment.lock().await.link = None;
            self.revoked.notify_waiters();
        }
    }

    async fn open(&self, attachment: &mut Attachment, mut seat: Seat) -> anyhow::Result<Arc<Link>> {
        let link = Arc::new(Link::open(&self.endpoint, self.parent.sid(), &mut seat, &self.agenda).await?);
        *attachment = Attachment { seat, link: Some(link.clone()) };
        self.attached.notify_one();
        Ok(link)
    }
}

impl Attachment {
    fn seat_in(&self, workspace: Option<WorkspaceName>) -> Seat {
        match workspace {
            Some(_) if workspace != self.seat.workspace => {
                Seat { workspace, session_id: None, ..self.seat.clone() }
            }
            _ => self.seat.clone(),
        }
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|agenda| agenda.listeners -= 1);
    }
}
