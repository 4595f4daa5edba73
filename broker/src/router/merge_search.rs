//! One page of the search hits of all instances.

use std::cmp::Reverse;

use ccmsg_protocol::{InstanceId, SessionSearchResult, WireError, frame, limits::SEARCH_HITS};
use futures_util::future::join_all;
use serde_json::json;

use super::merge::Gather;

impl Gather<'_> {
    pub(super) async fn search(&self, others: Vec<InstanceId>) -> Result<Vec<u8>, WireError> {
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
}
