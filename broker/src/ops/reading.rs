//! Ops that read a session's transcript and files.

use ccmsg_protocol::{
    DirListArgs, DirListResult, ErrorCode, FileReadArgs, FileReadResult, SessionContextHistoryArgs,
    SessionContextHistoryResult, TranscriptReadArgs, TranscriptReadResult, WireError, limits,
};
use ccmsg_watchers::{
    files,
    transcript::{AgentName, Anchor},
};

use super::Call;
use crate::sessions::Sessions;

pub(crate) fn transcript_read(
    sessions: &Sessions,
    args: TranscriptReadArgs,
) -> Result<TranscriptReadResult, WireError> {
    let anchor = anchor(args.before, args.after)?;
    let transcript = match AgentName::of(&args)? {
        Some(agent) => sessions.transcripts.agent(&args.sid, &agent)?,
        None => sessions.transcript(&args.sid, ErrorCode::NotFound)?,
    };
    transcript.read(anchor, args.max_bytes.unwrap_or(limits::DEFAULT_PAGE_BYTES).min(limits::PAGE_BYTES))
}

/// By default, the end.
pub(super) fn anchor(before: Option<u64>, after: Option<u64>) -> Result<Anchor, WireError> {
    match (before, after) {
        (Some(_), Some(_)) => Err(ErrorCode::InvalidArgs.because("give `before` or `after`, not both")),
        (None, Some(after)) => Ok(Anchor::After(after)),
        (before, None) => Ok(Anchor::Before(before.unwrap_or(u64::MAX))),
    }
}

pub(crate) fn session_context_history(
    sessions: &Sessions,
    call: &Call<'_>,
    args: SessionContextHistoryArgs,
) -> Result<SessionContextHistoryResult, WireError> {
    let status = sessions.status(&args.sid, ErrorCode::NotFound)?;
    let readings =
        status.current(true, call.cancel)?.fold().map(|fold| fold.context.history()).unwrap_or_default();
    Ok(SessionContextHistoryResult { readings })
}

pub(crate) fn file_read(
    sessions: &Sessions,
    call: &Call<'_>,
    args: FileReadArgs,
) -> Result<FileReadResult, WireError> {
    let status = sessions.status(&args.sid, ErrorCode::NotFound)?;
    files::read(&mut status.current(true, call.cancel)?, args, call.cancel)
}

pub(crate) fn dir_list(
    sessions: &Sessions,
    call: &Call<'_>,
    args: DirListArgs,
) -> Result<DirListResult, WireError> {
    let status = sessions.status(&args.sid, ErrorCode::NotFound)?;
    files::list(&mut status.current(true, call.cancel)?, args, call.cancel)
}
