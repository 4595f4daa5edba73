//! Ops that several instances answer, and how their answers become one.

use std::{cmp::Reverse, sync::Arc};

use ccmsg_protocol::{
    InstanceId, Op, SessionKillResult, SessionLastLiveRemoveResult, SessionSearchArgs, SessionSearchResult,
    WireError,
    frame::{self, Inbound},
    limits::SEARCH_HITS,
};
use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Mesh, message::Subject};
use crate::{access::Caller, broker::Broker, ops};

/// One request, put to several instances.
pub(crate) struct Gather<'a> {
    pub(crate) mesh: &'a Mesh,
    pub(crate) broker: &'a Arc<Broker>,
    pub(crate) caller: &'a Arc<Caller>,
    pub(crate) inbound: &'a Inbound,
}

impl Gather<'_> {
    /// For `Route::Everywhere`.
    pub(crate) async fn everywhere(&self) -> Result<Vec<u8>, WireError> {
        let others: Vec<InstanceId> = self.mesh.others().into_iter().map(|other| other.id).collect();
        if self.inbound.row.name == SessionSearchArgs::NAME {
            return self.search(others).await;
        }
        let remove = |instance| self.ask::<SessionLastLiveRemoveResult>(instance, self.inbound.clone());
        let (here, elsewhere) = tokio::join!(remove(None), join_all(others.iter().map(Some).map(remove)));
        let removed = here?.removed || elsewhere.iter().flatten().any(|result| result.removed);
        Ok(frame::reply(&self.inbound.request_id, &SessionLastLiveRemoveResult { removed }))
    }

    /// For `Route::WhereverRunning`. `None` unless the session runs on more than one instance.
    pub(crate) async fn wherever_running(&self) -> Option<Result<Vec<u8>, WireError>> {
        let sid = self.inbound.text("sid")?.parse().ok()?;
        let here = self.broker.roster.view().newest_process(&sid).map(|_| None);
        let others = self.mesh.members.lock().active(&Subject::Session(sid));
        let all: Vec<Option<&InstanceId>> = others.iter().map(Some).chain(here).collect();
        (all.len() > 1).then_some(())?;
        let results = join_all(
            all.into_iter().map(|instance| self.ask::<SessionKillResult>(instance, self.inbound.clone())),
        )
        .await;
        let terminated = results.into_iter().try_fold(true, |all, result| Ok(all & result?.terminated));
        Some(
            terminated
                .map(|terminated| frame::reply(&self.inbound.request_id, &SessionKillResult { terminated })),
        )
    }

    async fn search(&self, others: Vec<InstanceId>) -> Result<Vec<u8>, WireError> {
        let skip = self.inbound.frame["skip"].as_u64().unwrap_or(0);
        let wanted =
            skip.saturating_add(self.inbound.frame["limit"].as_u64().unwrap_or(u64::MAX).min(SEARCH_HITS));
        let (merged, answers) = tokio::join!(
            self.first_hits(None, wanted),
            join_all(others.iter().map(|other| self.first_hits(Some(other), wanted))),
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
        Ok(frame::reply(&self.inbound.request_id, &merged))
    }

    async fn first_hits(
        &self,
        instance: Option<&InstanceId>,
        wanted: u64,
    ) -> Result<SessionSearchResult, WireError> {
        let mut hits = Vec::new();
        loop {
            let mut page = self.inbound.clone();
            (page.frame["skip"], page.frame["limit"]) =
                (json!(hits.len()), json!(wanted - hits.len() as u64));
            let mut result: SessionSearchResult = self.ask(instance, page).await?;
            let is_full = result.hits.len() as u64 == SEARCH_HITS;
            hits.append(&mut result.hits);
            if !is_full || !result.truncated || hits.len() as u64 >= wanted {
                return Ok(SessionSearchResult { hits, ..result });
            }
        }
    }

    /// `None` is this instance.
    async fn ask<R: DeserializeOwned>(
        &self,
        instance: Option<&InstanceId>,
        inbound: Inbound,
    ) -> Result<R, WireError> {
        let line = match instance {
            Some(instance) => self.mesh.forward(self.broker, instance, self.caller, &inbound).await?,
            None => ops::answer_here(self.broker, self.caller, inbound).await?,
        };
        Ok(serde_json::from_slice(&line).map_err(std::io::Error::from)?)
    }
}
