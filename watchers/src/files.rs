//! Reading the files that a session works with, held to its three allowlists.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions, OpenOptionsExt},
};
use ccmsg_protocol::{
    DirEntry, DirListArgs, DirListResult, EntryType, ErrorCode, FileReadArgs, FileReadResult, FileScope,
    FolderScope, WireError, unix_ms,
};
use rustix::fs::OFlags;

use crate::{disk, status::Current, work::Cancel};

const CONTENT_BYTES: u64 = 1 << 20;
const ENTRIES: usize = 50_000;
/// As in git, a NUL this early means that the file is not text.
const SNIFFED_BYTES: usize = 8000;

pub fn read(
    status: &mut Current<'_>,
    args: FileReadArgs,
    cancel: &Cancel,
) -> Result<FileReadResult, WireError> {
    let (folder, inside) = admit(status, args.kind, &args.path, cancel)?;
    // Checked before opening, since opening a device can itself have effects.
    if !folder.metadata(&inside).map_err(unreadable)?.is_file() {
        return Err(ErrorCode::NotFound.because("`path` is not a regular file"));
    }
    let never_wait = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits() as i32;
    let file = folder
        .open_with(&inside, OpenOptions::new().read(true).custom_flags(never_wait))
        .map_err(unreadable)?;
    let (file, mut bytes) = (file.into_std(), Vec::new());
    let metadata = file.metadata()?;
    file.take(CONTENT_BYTES).read_to_end(&mut bytes)?;

    let binary = bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0);
    let truncated = metadata.len() > CONTENT_BYTES;
    let text = if binary { "".into() } else { String::from_utf8_lossy(&bytes) };
    Ok(FileReadResult {
        sid: args.sid,
        path: args.path,
        size: metadata.len(),
        truncated,
        binary,
        // The cut may have split a character.
        content: text
            .strip_suffix(char::REPLACEMENT_CHARACTER)
            .filter(|_| truncated)
            .unwrap_or(&text)
            .to_owned(),
        mtime_at: disk::modified_at(&metadata),
    })
}

pub fn list(
    status: &mut Current<'_>,
    args: DirListArgs,
    cancel: &Cancel,
) -> Result<DirListResult, WireError> {
    let path = args.path.unwrap_or_default();
    let scope = if args.kind == FolderScope::Workspace { FileScope::Workspace } else { FileScope::Contained };
    let (folder, inside) = admit(status, scope, &path, cancel)?;
    let mut found = folder.read_dir(inside).map_err(unreadable)?;
    let mut entries = Vec::new();
    for entry in found.by_ref().take(ENTRIES) {
        let entry = entry?;
        let Some(metadata) = disk::if_permitted(entry.metadata())? else { continue };
        let type_ = match metadata.file_type() {
            kind if kind.is_file() => EntryType::File,
            kind if kind.is_dir() => EntryType::Dir,
            kind if kind.is_symlink() => EntryType::Symlink,
            _ => EntryType::Other,
        };
        entries.push(DirEntry {
            name: entry.file_name().to_string_lossy().into_owned(),
            type_,
            size: metadata.is_file().then(|| metadata.len()),
            mtime_at: metadata.modified().ok().map(|time| unix_ms(time.into_std())),
        });
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    let root = status.root().map(|root| root.to_string_lossy().into_owned());
    Ok(DirListResult { sid: args.sid, root, path, entries, truncated: found.next().map(|_| true) })
}

/// The allowed folder that holds `path`, and the way from there. Going through the folder's handle
/// keeps a link that is swapped in after this check from leading out.
fn admit(
    status: &mut Current<'_>,
    scope: FileScope,
    path: &str,
    cancel: &Cancel,
) -> Result<(Dir, PathBuf), WireError> {
    let forbidden = |rule: &str| ErrorCode::PathForbidden.because(format!("`path` must be {rule}"));
    if path.contains('\0') || path.len() > disk::PATH_BYTES {
        return Err(ErrorCode::InvalidArgs
            .because(format!("`path` holds a NUL, or is over {} bytes", disk::PATH_BYTES)));
    }
    let path = Path::new(path);
    let (allowed, real) = if scope == FileScope::Contained {
        let root = status
            .root()
            .ok_or_else(|| ErrorCode::NotFound.because("the session has no working directory"))?;
        let real = disk::resolve(&root.join(path));
        if path.is_absolute() || !real.starts_with(&root) {
            return Err(forbidden("relative to the session's root, and stay inside it"));
        }
        (root, real)
    } else {
        let (snapshot, real) = (status.snapshot(cancel)?, disk::resolve(path));
        let (allowed, rule) = if scope == FileScope::Workspace {
            let mut folders = snapshot.workspace_folders.iter().map(|folder| Path::new(&folder.path));
            (
                folders.find(|folder| real.starts_with(folder)),
                "absolute, and under one of `workspace_folders`",
            )
        } else {
            let listed = snapshot.external_files.iter().any(|file| real == Path::new(&file.path));
            (real.parent().filter(|_| listed), "absolute, and one of `external_files`")
        };
        (allowed.filter(|_| path.is_absolute()).ok_or_else(|| forbidden(rule))?.to_owned(), real)
    };
    let inside = Path::new(".").join(real.strip_prefix(&allowed).unwrap_or(&real));
    Ok((Dir::open_ambient_dir(allowed, ambient_authority()).map_err(unreadable)?, inside))
}

fn unreadable(error: io::Error) -> WireError {
    let code = match error.kind() {
        io::ErrorKind::PermissionDenied => ErrorCode::PathForbidden,
        _ => ErrorCode::NotFound,
    };
    code.because(format!("`path` cannot be read: {error}"))
}
