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

pub(super) fn transcript_read(
    call: &Call<'_>,
    args: TranscriptReadArgs,
) -> Result<TranscriptReadResult, WireError> {
    let anchor = match (args.before, args.after) {
        (Some(_), Some(_)) => {
            return Err(ErrorCode::InvalidArgs.because("give `before` or `after`, not both"));
        }
        (None, Some(after)) => Anchor::After(after),
        (before, None) => Anchor::Before(before.unwrap_or(u64::MAX)),
    };
    let transcript = match AgentName::of(&args)? {
        Some(agent) => call.broker.transcripts.agent(&args.sid, &agent)?,
        None => call.broker.transcript(&args.sid, ErrorCode::NotFound)?,
    };
    transcript.read(anchor, args.max_bytes.unwrap_or(limits::DEFAULT_PAGE_BYTES).min(limits::PAGE_BYTES))
}

pub(super) fn session_context_history(
    call: &Call<'_>,
    args: SessionContextHistoryArgs,
) -> Result<SessionContextHistoryResult, WireError> {
    let status = call.broker.status(&args.sid, ErrorCode::NotFound)?;
    let readings =
        status.current(true, call.cancel)?.fold().map(|fold| fold.context.history()).unwrap_or_default();
    Ok(SessionContextHistoryResult { readings })
}

pub(super) fn file_read(call: &Call<'_>, args: FileReadArgs) -> Result<FileReadResult, WireError> {
    let status = call.broker.status(&args.sid, ErrorCode::NotFound)?;
    files::read(&mut status.current(true, call.cancel)?, args, call.cancel)
}

pub(super) fn dir_list(call: &Call<'_>, args: DirListArgs) -> Result<DirListResult, WireError> {
    let status = call.broker.status(&args.sid, ErrorCode::NotFound)?;
    files::list(&mut status.current(true, call.cancel)?, args, call.cancel)
}
