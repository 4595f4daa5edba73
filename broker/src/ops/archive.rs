//! The archive's ops that leave a line in the audit log.

use ccmsg_protocol::{
    ArchiveChooseArgs, ArchiveRemoveArgs, ArchiveRemoveResult, ArchiveRestoreArgs, ArchiveRestoreResult,
    ArchiveState, InstanceId, WireError,
};
use ccmsg_watchers::archive::Archive;

use super::Call;

pub(crate) fn archive_choose(
    archive: &Archive,
    call: &Call<'_>,
    args: ArchiveChooseArgs,
) -> Result<ArchiveState, WireError> {
    let homes = args.config_dir.as_deref().unwrap_or("all homes");
    call.note(format!("{} for {homes}", if args.keep { "on" } else { "off" }));
    archive.choose(&args, call.cancel)
}

pub(crate) fn archive_remove(
    archive: &Archive,
    call: &Call<'_>,
    args: ArchiveRemoveArgs,
) -> Result<ArchiveRemoveResult, WireError> {
    let removed = archive.remove(&args, call.cancel)?;
    call.note(format!("removed the copies of {} sessions", removed.sessions));
    Ok(removed)
}

pub(crate) fn archive_restore(
    archive: &Archive,
    instance: &InstanceId,
    call: &Call<'_>,
    args: ArchiveRestoreArgs,
) -> Result<ArchiveRestoreResult, WireError> {
    let restored = archive.restore(&args.sid, call.cancel)?;
    let path = restored.transcript.to_string_lossy().into_owned();
    call.note(format!("wrote {} files for {path}", restored.files));
    Ok(ArchiveRestoreResult { instance: instance.clone(), path, files: restored.files })
}
