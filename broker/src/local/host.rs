//! What this machine does for the others of its mesh. Their callers are checked against the table again.

use std::sync::Arc;

use ccmsg_protocol::{
    ErrorCode, Inbound, NotifyTestArgs, Op, PushStatusArgs, PushSubscribeArgs, PushUnsubscribeArgs, Sid,
    Topic, WireError,
    table::{Effect, Lane},
};
use futures_util::future::BoxFuture;
use tokio::sync::watch;

use super::Local;
use crate::{
    access::Caller,
    budget::{self, Share},
    mesh::{Hold, Holdings, Host, KnownMember, Subject},
    ops::Job,
    sessions::Sessions,
    streams::Opened,
};

/// A subscription that another machine left here would outlast its place in the mesh.
const OWN_CLIENTS_ONLY: [&str; 4] =
    [PushStatusArgs::NAME, PushSubscribeArgs::NAME, PushUnsubscribeArgs::NAME, NotifyTestArgs::NAME];

impl Host for Local {
    fn holdings(&self) -> Holdings {
        Holdings {
            running: self
                .sessions
                .roster
                .view()
                .processes
                .iter()
                .map(|process| process.sid.clone())
                .collect(),
            workspaces: self.live.workspaces().into_iter().map(|workspace| workspace.name).collect(),
        }
    }

    fn holdings_changes(&self) -> watch::Receiver<()> {
        self.sessions.roster.changes()
    }

    fn is_active(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Session(sid) => self.sessions.roster.view().newest_process(sid).is_some(),
            Subject::Workspace(name) => self.live.serves(name),
        }
    }

    fn hold(&self, subject: Subject) -> BoxFuture<'_, Result<Option<Hold>, WireError>> {
        Box::pin(async move {
            let Subject::Session(sid) = subject else {
                return Ok(self.is_active(&subject).then_some(Hold::Active));
            };
            let sessions = self.sessions.clone();
            budget::run_for(&Share::default(), Lane::Quick, move |_| hold_on_session(&sessions, &sid)).await
        })
    }

    fn answer_remote(
        self: Arc<Self>,
        caller: Caller,
        inbound: Inbound,
    ) -> BoxFuture<'static, Result<Vec<u8>, WireError>> {
        Box::pin(async move {
            caller.admit(&inbound)?;
            if OWN_CLIENTS_ONLY.contains(&inbound.name()) {
                return Err(ErrorCode::Forbidden.because("a broker notifies only for its own clients"));
            }
            let caller = Arc::new(caller);
            if inbound.op.effect == Effect::RunsCode && !self.trust_mesh {
                let msg = format!(
                    "{0} lets no other machine run code on it. To allow that, add the line `trust-mesh = true` \
                     to the config file on {0}, and restart its broker",
                    self.instance.host
                );
                return Job::new(&caller, &inbound, &self.audit)
                    .refuse(ErrorCode::Forbidden.because(msg))
                    .await;
            }
            self.answer(&caller, inbound).await
        })
    }

    fn open_remote(
        self: Arc<Self>,
        caller: Caller,
        topic: Topic,
    ) -> BoxFuture<'static, Result<Opened, WireError>> {
        Box::pin(async move {
            caller.admit_topic(&topic)?;
            self.open_topic(&Arc::new(caller), topic).await
        })
    }

    fn mesh_changed(&self, members: Vec<KnownMember>) {
        self.cells.poke(&Topic::Instances);
        self.members.store(members);
    }
}

/// Blocks.
fn hold_on_session(sessions: &Sessions, sid: &Sid) -> Result<Option<Hold>, WireError> {
    let view = sessions.rescan();
    if view.newest_process(sid).is_some() {
        return Ok(Some(Hold::Active));
    }
    if sessions.catalogue.find(sid)?.is_some() {
        return Ok(Some(Hold::Stored));
    }
    let is_mentioned = view.connected.contains_key(sid) || view.past.get(sid).is_some();
    Ok(is_mentioned.then_some(Hold::Mentioned))
}
