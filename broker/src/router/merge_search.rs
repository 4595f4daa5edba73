//! One page of the search hits of all instances.

use ccmsg_protocol::{
    ErrorCode, InstanceId, SearchProblem, SessionSearchArgs, SessionSearchResult, WireError, frame,
};
use ccmsg_watchers::search::paging::{self, Window};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::merge::Gather;

impl Gather<'_> {
    pub(super) async fn search(&self, others: Vec<InstanceId>) -> Result<Vec<u8>, WireError> {
        let args = SessionSearchArgs::deserialize(&self.inbound.frame)
            .map_err(|error| ErrorCode::InvalidArgs.because(error.to_string()))?;
        let window = Window::of(&args);
        let wanted = window.skip.saturating_add(window.limit);
        let (here, elsewhere) = tokio::join!(
            self.first_hits(None, wanted),
            join_all(others.iter().map(|other| self.first_hits(Some(other), wanted))),
        );
        let mut answers = vec![here?];
        for (instance, answer) in others.into_iter().zip(elsewhere) {
            answers.push(answer.unwrap_or_else(|error| not_searched(instance, error)));
        }
        if let Some(problem) = self.mesh.problem() {
            let cause = format!("other machines may be missing: {problem}");
            answers.push(only_a_problem(self.local.instance.id.clone(), cause));
        }
        Ok(frame::reply(&self.inbound.request_id, &paging::join(&args, answers)?))
    }

    /// More than one reply can hold, where a large `skip` calls for it.
    async fn first_hits(
        &self,
        instance: Option<&InstanceId>,
        wanted: usize,
    ) -> Result<SessionSearchResult, WireError> {
        let mut hits = Vec::new();
        loop {
            let mut request = self.inbound.clone();
            request.frame["skip"] = json!(hits.len());
            request.frame["limit"] = json!(wanted - hits.len());
            let mut page: SessionSearchResult = self.ask(instance, request).await?;
            let is_last = page.hits.is_empty() || !page.truncated || page.remaining == Some(0);
            hits.append(&mut page.hits);
            if is_last || hits.len() >= wanted {
                return Ok(SessionSearchResult { hits, ..page });
            }
        }
    }
}

fn not_searched(instance: InstanceId, error: WireError) -> SessionSearchResult {
    SessionSearchResult { unreachable: vec![instance.clone()], ..only_a_problem(instance, error.msg) }
}

fn only_a_problem(instance: InstanceId, cause: String) -> SessionSearchResult {
    SessionSearchResult {
        hits: Vec::new(),
        truncated: true,
        total: Some(0),
        remaining: None,
        cursor: None,
        unreachable: Vec::new(),
        problems: vec![SearchProblem { instance, cause }],
    }
}
