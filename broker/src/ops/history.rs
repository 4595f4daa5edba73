//! Ops about sessions whether or not they still run.

use std::{path::Path, sync::Arc, time::Duration};

use ccmsg_protocol::{
    ErrorCode, SearchProgressData, SessionDumpWriteArgs, SessionDumpWriteResult, SessionForkOriginArgs,
    SessionForkOriginResult, SessionLastLiveRemoveArgs, SessionLastLiveRemoveResult, SessionMarkSeenArgs,
    SessionMarkSeenResult, SessionSearchArgs, SessionSearchResult, Topic, WireError,
};
use ccmsg_watchers::{catalogue::Catalogue, digest::Cache, dump, fork, search::Search};

use super::{Call, Job};
use crate::{
    sessions::Sessions,
    streams::{Cell, Cells, Round},
};

const PROGRESS_EVERY: Duration = Duration::from_millis(200);

/// Keeps `search_progress` current while it runs.
pub(crate) async fn session_search(
    search: Arc<Search>,
    cells: Arc<Cells>,
    job: Arc<Job>,
    args: SessionSearchArgs,
) -> Result<SessionSearchResult, WireError> {
    let searching = job.step(move |call| search.run(&args, call.cancel));
    tokio::pin!(searching);
    loop {
        let finished = tokio::time::timeout(PROGRESS_EVERY, &mut searching).await;
        cells.poke(&Topic::SearchProgress);
        if let Ok(result) = finished {
            return result;
        }
    }
}

pub(crate) fn search_progress_cell(cells: &Cells, search: &Arc<Search>) -> Arc<Cell> {
    let search = search.clone();
    cells.get(Topic::SearchProgress, PROGRESS_EVERY / 2, move |_: &Round<'_>| {
        Ok(SearchProgressData { pending_bytes: search.pending_bytes() })
    })
}

pub(crate) fn session_dump_write(
    sessions: &Sessions,
    folder: &Path,
    call: &Call<'_>,
    args: SessionDumpWriteArgs,
) -> Result<SessionDumpWriteResult, WireError> {
    let dump = dump::write(&sessions.catalogue, folder, &args, call.cancel)?;
    let path = dump.path.to_string_lossy().into_owned();
    call.note(format!("wrote {path}"));
    Ok(SessionDumpWriteResult {
        path,
        instance: sessions.instance.clone(),
        entries: dump.entries,
        bytes: dump.bytes,
    })
}

pub(crate) fn session_fork_origin(
    catalogue: &Catalogue,
    cache: &Cache,
    call: &Call<'_>,
    args: SessionForkOriginArgs,
) -> Result<SessionForkOriginResult, WireError> {
    Ok(SessionForkOriginResult { origin: fork::origin(catalogue, cache, &args.sid, call.cancel)? })
}

pub(crate) fn session_mark_seen(
    sessions: &Sessions,
    args: SessionMarkSeenArgs,
) -> Result<SessionMarkSeenResult, WireError> {
    Ok(SessionMarkSeenResult { cleared: sessions.mark_seen(&args.sid, args.turn_at)? })
}

pub(crate) fn session_last_live_remove(
    sessions: &Sessions,
    args: SessionLastLiveRemoveArgs,
) -> Result<SessionLastLiveRemoveResult, WireError> {
    let removed = sessions
        .forget_ended(&args.sid)
        .map_err(|error| ErrorCode::InternalError.because(error.to_string()))?;
    Ok(SessionLastLiveRemoveResult { removed })
}
