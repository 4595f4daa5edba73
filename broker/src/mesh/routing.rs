//! Which instance answers, by the table's `Route`.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use ccmsg_protocol::{ErrorCode, InstanceId, WireError, frame::Inbound, table::Route};
use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;

use super::{
    Mesh,
    message::{Hold, Question, Subject},
    unreachable,
};
use crate::{
    access::Caller,
    broker::{Broker, blocking},
};

const LOCATE_WITHIN: Duration = Duration::from_secs(3);
/// So that paging through an old transcript does not ask every instance for each page.
const FOUND_FOR: Duration = Duration::from_secs(2);

/// Where subjects were lately found by asking around.
pub(super) type Found = Mutex<HashMap<Subject, (InstanceId, Instant)>>;

impl Broker {
    /// The other instance that should answer, or `None` to answer here. `name` is the sid or workspace.
    pub(crate) async fn elsewhere(
        self: &Arc<Self>,
        to_instance: Option<&str>,
        route: Route,
        name: Option<&str>,
    ) -> Result<Option<(&Mesh, InstanceId)>, WireError> {
        match (to_instance.and_then(|named| named.parse().ok()), &self.mesh) {
            (Some(named), _) if named == self.instance => Ok(None),
            (Some(named), Some(mesh)) => Ok(Some((mesh, named))),
            (Some(named), None) => Err(unreachable(&named)),
            (None, Some(mesh)) => {
                Ok(Box::pin(mesh.locate(self, route, name)).await?.map(|instance| (mesh, instance)))
            }
            (None, None) => Ok(None),
        }
    }
}

impl Mesh {
    /// Runs a request on another instance, and returns the reply line.
    pub(crate) async fn forward(
        &self,
        broker: &Broker,
        instance: &InstanceId,
        caller: &Caller,
        inbound: &Inbound,
    ) -> Result<Vec<u8>, WireError> {
        let caller = Caller { via: format!("{} on {}", caller.via, *broker.instance), ..caller.clone() };
        self.ask(instance, Question::Op(caller), inbound.frame.to_string().as_bytes()).await
    }

    /// The instance with the best hold on this sid or workspace; `None` for this one, which wins a tie.
    async fn locate(
        &self,
        broker: &Arc<Broker>,
        route: Route,
        name: Option<&str>,
    ) -> Result<Option<InstanceId>, WireError> {
        let subject = match route {
            Route::BySid | Route::WhereverRunning => {
                name.and_then(|sid| sid.parse().ok()).map(Subject::Session)
            }
            Route::ByWorkspace => name.and_then(|workspace| workspace.parse().ok()).map(Subject::Workspace),
            _ => None,
        };
        let Some(subject) = subject.filter(|subject| !is_active_here(broker, subject)) else {
            return Ok(None);
        };
        let active = self.members.lock().active(&subject);
        if let Some(instance) = active.into_iter().next() {
            return Ok(Some(instance));
        }
        let own = hold(broker, subject.clone()).await?;
        if own >= Some(Hold::Stored) {
            return Ok(None);
        }
        self.found.lock().retain(|_, (_, at)| at.elapsed() < FOUND_FOR);
        let lately = self.found.lock().get(&subject).cloned();
        if let Some((instance, _)) = lately {
            return Ok(Some(instance));
        }
        self.ask_around(subject, own).await.map_err(|silent| {
            let msg = format!(
                "no reachable instance has {}, and {} cannot be reached",
                name.unwrap_or_default(),
                *silent
            );
            ErrorCode::InstanceUnreachable.because(msg)
        })
    }

    /// The error is an instance that did not say, when nobody else has heard of the subject.
    async fn ask_around(
        &self,
        subject: Subject,
        own: Option<Hold>,
    ) -> Result<Option<InstanceId>, InstanceId> {
        let ask = async |instance: InstanceId| {
            let answer =
                tokio::time::timeout(LOCATE_WITHIN, self.ask(&instance, Question::Has(subject.clone()), &[]))
                    .await;
            let hold = answer.ok().and_then(|body| serde_json::from_slice::<Option<Hold>>(&body.ok()?).ok());
            (instance, hold)
        };
        let mut answers: FuturesUnordered<_> = self.others().into_iter().map(|other| ask(other.id)).collect();
        let (mut mentioned, mut silent) = (own.map(|_| None), None);
        while let Some((instance, hold)) = answers.next().await {
            match hold {
                Some(Some(Hold::Active | Hold::Stored)) => {
                    self.found.lock().insert(subject.clone(), (instance.clone(), Instant::now()));
                    return Ok(Some(instance));
                }
                Some(Some(Hold::Mentioned)) => mentioned = mentioned.or(Some(Some(instance))),
                Some(None) => {}
                None => silent = Some(instance),
            }
        }
        mentioned.map(Ok).or(silent.map(Err)).unwrap_or(Ok(None))
    }
}

/// This broker's own claim to a subject.
pub(super) async fn hold(broker: &Arc<Broker>, subject: Subject) -> Result<Option<Hold>, WireError> {
    blocking(broker, move |broker, _| {
        let Subject::Session(sid) = &subject else {
            return Ok(is_active_here(broker, &subject).then_some(Hold::Active));
        };
        let view = broker.rescan()?;
        let is_mentioned =
            view.connected.contains_key(sid) || view.ended.iter().any(|ended| ended.sid == *sid);
        Ok(match view.newest_process(sid) {
            Some(_) => Some(Hold::Active),
            None if broker.catalogue.find(sid)?.is_some() => Some(Hold::Stored),
            None => is_mentioned.then_some(Hold::Mentioned),
        })
    })
    .await
}

fn is_active_here(broker: &Broker, subject: &Subject) -> bool {
    match subject {
        Subject::Session(sid) => broker.roster.view().newest_process(sid).is_some(),
        Subject::Workspace(name) => broker.live.serves(name),
    }
}
