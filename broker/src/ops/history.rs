//! Ops about sessions whether or not they still run.

use std::time::Duration;

use ccmsg_protocol::{
    ErrorCode, Op, SessionDumpWriteArgs, SessionDumpWriteResult, SessionForkOriginArgs,
    SessionForkOriginResult, SessionLastLiveRemoveArgs, SessionLastLiveRemoveResult, SessionSearchArgs,
    SessionSearchResult, Topic, WireError,
};
use ccmsg_watchers::{dump, fork};

use super::Call;
use crate::broker::Broker;

const PROGRESS_EVERY: Duration = Duration::from_millis(200);

pub(super) fn session_search(
    call: &Call<'_>,
    args: SessionSearchArgs,
) -> Result<SessionSearchResult, WireError> {
    let result = call.broker.search.run(&args, call.cancel);
    call.broker.topics.poke(&Topic::SearchProgress);
    result
}

/// Keeps `search_progress` current while a search runs.
pub(super) async fn with_progress<T>(broker: &Broker, search: impl Future<Output = T>) -> T {
    tokio::pin!(search);
    loop {
        match tokio::time::timeout(PROGRESS_EVERY, &mut search).await {
            Ok(result) => return result,
            Err(_) => broker.topics.poke(&Topic::SearchProgress),
        }
    }
}

pub(super) fn session_dump_write(
    call: &Call<'_>,
    args: SessionDumpWriteArgs,
) -> Result<SessionDumpWriteResult, WireError> {
    call.audited(SessionDumpWriteArgs::NAME, &args.sid, || {
        let dump =
            dump::write(&call.broker.catalogue, &call.broker.folder.join("dumps"), &args, call.cancel)?;
        let (path, instance) = (dump.path.to_string_lossy().into_owned(), call.broker.instance.clone());
        let summary = format!("wrote {path}");
        Ok((SessionDumpWriteResult { path, instance, entries: dump.entries, bytes: dump.bytes }, summary))
    })
}

pub(super) fn session_fork_origin(
    call: &Call<'_>,
    args: SessionForkOriginArgs,
) -> Result<SessionForkOriginResult, WireError> {
    Ok(SessionForkOriginResult {
        origin: fork::origin(&call.broker.catalogue, &call.broker.cache, &args.sid, call.cancel)?,
    })
}

pub(super) fn session_last_live_remove(
    call: &Call<'_>,
    args: SessionLastLiveRemoveArgs,
) -> Result<SessionLastLiveRemoveResult, WireError> {
    let removed = call
        .broker
        .forget_ended(&args.sid)
        .map_err(|error| ErrorCode::InternalError.because(error.to_string()))?;
    Ok(SessionLastLiveRemoveResult { removed })
}
