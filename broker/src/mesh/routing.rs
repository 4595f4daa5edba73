//! Which instance answers, by the table's `Route`.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use ccmsg_protocol::{
    ErrorCode, InstanceId, SessionSearchResult, WireError,
    frame::{self, Inbound},
    limits::SEARCH_HITS,
    table::Route,
};
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use serde_json::json;

use super::{
    Mesh,
    message::{Hold, Question, Subject},
    unreachable,
};
use crate::{
    access::Caller,
    broker::{Broker, blocking},
    ops,
};

const LOCATE_WITHIN: Duration = Duration::from_secs(3);

impl Mesh {
    /// The other instance that has this sid or workspace, or `None` to answer here.
    async fn locate(
        &self,
        broker: &Arc<Broker>,
        route: Route,
        name: Option<&str>,
    ) -> Result<Option<InstanceId>, WireError> {
        let subject = match route {
            Route::BySid => name.and_then(|sid| sid.parse().ok()).map(Subject::Session),
            Route::ByWorkspace => name.and_then(|workspace| workspace.parse().ok()).map(Subject::Workspace),
            _ => None,
        };
        let Some(subject) = subject.filter(|subject| !is_active_here(broker, subject)) else {
            return Ok(None);
        };
        let active = self.members.lock().holder(&subject, Hold::Active);
        if let Some((instance, true)) = active {
            return Ok(Some(instance));
        }
        if hold(broker, subject.clone()).await?.is_some() {
            return Ok(None);
        }
        let stored = self.members.lock().holder(&subject, Hold::Stored);
        match active.or(stored) {
            Some((instance, true)) => Ok(Some(instance)),
            lost => self.ask_around(subject).await.map(Some).or_else(|silent| {
                match lost.map(|(instance, _)| instance).or(silent) {
                    Some(instance) => Err(ErrorCode::InstanceUnreachable.because(format!(
                        "no reachable instance has {}, and {} cannot be reached",
                        name.unwrap_or_default(),
                        *instance
                    ))),
                    None => Ok(None),
                }
            }),
        }
    }

    /// The first instance to say that it has the subject; otherwise one that did not say, if any.
    async fn ask_around(&self, subject: Subject) -> Result<InstanceId, Option<InstanceId>> {
        let ask = async |instance: InstanceId| {
            let answer =
                tokio::time::timeout(LOCATE_WITHIN, self.ask(&instance, Question::Has(subject.clone()), &[]))
                    .await;
            let hold = answer.ok().and_then(|body| serde_json::from_slice::<Option<Hold>>(&body.ok()?).ok());
            (instance, hold)
        };
        let mut answers: FuturesUnordered<_> = self.others().into_iter().map(|other| ask(other.id)).collect();
        let mut silent = None;
        while let Some((instance, hold)) = answers.next().await {
            match hold {
                Some(Some(_)) => {
                    self.members.lock().note_stored(&instance, subject.clone());
                    return Ok(instance);
                }
                Some(None) => {}
                None => silent = Some(instance),
            }
        }
        Err(silent)
    }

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

    /// Asks every instance, and pages through the merged hits.
    pub(crate) async fn search(
        &self,
        broker: &Arc<Broker>,
        caller: &Arc<Caller>,
        inbound: Inbound,
    ) -> Result<Vec<u8>, WireError> {
        let skip = inbound.frame["skip"].as_u64().unwrap_or(0);
        let wanted =
            skip.saturating_add(inbound.frame["limit"].as_u64().unwrap_or(u64::MAX).min(SEARCH_HITS));
        let others: Vec<InstanceId> = self.others().into_iter().map(|other| other.id).collect();
        let (merged, answers) = tokio::join!(
            self.first_hits(broker, None, caller, &inbound, wanted),
            join_all(others.iter().map(|other| self.first_hits(
                broker,
                Some(other),
                caller,
                &inbound,
                wanted
            ))),
        );
        let mut merged = merged?;
        for (instance, answer) in others.into_iter().zip(answers) {
            let Ok(result) = answer else {
                merged.unreachable.push(instance);
                continue;
            };
            merged.hits.extend(result.hits);
            merged.truncated |= result.truncated;
            merged.total = merged.total.zip(result.total).map(|(ours, theirs)| ours + theirs);
        }
        merged.truncated |= !merged.unreachable.is_empty() || merged.hits.len() as u64 > wanted;
        merged
            .hits
            .sort_by_cached_key(|hit| (Reverse(hit.updated_at), hit.sid.clone(), hit.instance.clone()));
        merged.hits = merged.hits.into_iter().take(wanted as usize).skip(skip as usize).collect();
        Ok(frame::reply(&inbound.request_id, &merged))
    }

    async fn first_hits(
        &self,
        broker: &Arc<Broker>,
        instance: Option<&InstanceId>,
        caller: &Arc<Caller>,
        inbound: &Inbound,
        wanted: u64,
    ) -> Result<SessionSearchResult, WireError> {
        let mut hits = Vec::new();
        loop {
            let mut page = inbound.clone();
            (page.frame["skip"], page.frame["limit"]) =
                (json!(hits.len()), json!(wanted - hits.len() as u64));
            let line = match instance {
                Some(instance) => self.forward(broker, instance, caller, &page).await?,
                None => ops::answer_here(broker, caller, page).await?,
            };
            let mut result: SessionSearchResult =
                serde_json::from_slice(&line).map_err(std::io::Error::from)?;
            let is_full = result.hits.len() as u64 == SEARCH_HITS;
            hits.append(&mut result.hits);
            if !is_full || !result.truncated || hits.len() as u64 >= wanted {
                return Ok(SessionSearchResult { hits, ..result });
            }
        }
    }
}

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

/// This broker's own claim to a subject.
pub(super) async fn hold(broker: &Arc<Broker>, subject: Subject) -> Result<Option<Hold>, WireError> {
    blocking(broker, move |broker, _| {
        let is_stored = match &subject {
            Subject::Session(sid) => {
                broker.transcript(sid, ErrorCode::NotFound).is_ok()
                    || broker.roster.view().ended.iter().any(|it| it.sid == *sid)
            }
            Subject::Workspace(_) => false,
        };
        Ok(if is_active_here(broker, &subject) {
            Some(Hold::Active)
        } else {
            is_stored.then_some(Hold::Stored)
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
