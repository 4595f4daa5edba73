//! A workspace's folder. All file access goes through here, and none leaves it or enters `.git`.

mod listing;
mod staging;

use std::{
    io::{self, ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use ccmsg_protocol::{ErrorCode, LiveFormat};
use rustix::{fs::OFlags, io::Errno};

use crate::{
    error::{Error, Result, check_size, refuse},
    ids::sha256,
    limits,
};

pub(crate) struct Folder {
    dir: Dir,
    /// The broker's state folder in lower case, if it lies inside. The owner's token is there.
    private: Option<PathBuf>,
}

impl Folder {
    pub(crate) fn open(path: &Path, state_dir: Option<&Path>) -> Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority()).or_else(|error| {
            refuse(ErrorCode::WorkspaceNotFound, format!("the workspace's folder cannot be opened: {error}"))
        })?;
        let private = state_dir.and_then(|state_dir| state_dir.strip_prefix(path).ok());
        Ok(Self { dir, private: private.map(lower_case) })
    }

    /// The one name of the file that `path` leads to, which need not exist yet.
    ///
    /// Revisions are kept under it and writes go to it, so a symlink is neither a second document
    /// nor replaced by a copy.
    pub(crate) fn resolve(&self, path: &str) -> Result<String> {
        let given = Path::new(path);
        if path.contains('\0')
            || !given.components().all(|c| matches!(c, Component::Normal(_) | Component::CurDir))
        {
            return refuse(
                ErrorCode::PathForbidden,
                "`path` must be relative to the workspace, without `..`",
            );
        }
        forbid_git(given)?;
        let existing = self.existing_ancestor(given);
        // Looking first keeps special files from being opened, which could block or have effects.
        let metadata = self.dir.metadata(existing).map_err(|error| explain(path, error))?;
        let fits = if existing == given { metadata.is_file() } else { metadata.is_dir() };
        if !fits {
            return refuse(ErrorCode::InvalidArgs, format!("`path` is not a regular file: {path}"));
        }
        let real = self.dir.canonicalize(existing).map_err(|error| explain(path, error))?;
        let missing = given.strip_prefix(existing).unwrap_or(given);
        let real: PathBuf =
            real.components().chain(missing.components()).filter(|c| *c != Component::CurDir).collect();
        forbid_git(&real)?;
        if self.private.as_ref().is_some_and(|private| lower_case(&real).starts_with(private)) {
            return refuse(ErrorCode::PathForbidden, "`path` leads into the broker's state folder");
        }
        real.into_os_string().into_string().or_else(|_| {
            refuse(ErrorCode::InvalidArgs, format!("`path` leads to a name that is not UTF-8: {path}"))
        })
    }

    /// The bytes at a resolved path, or `None` if nothing is there.
    pub(crate) fn read(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        // It may have been resolved long ago.
        if self.resolve(path)? != path {
            return refuse(ErrorCode::PathForbidden, format!("`path` has become a symlink: {path}"));
        }
        // Should a FIFO take the file's place just now, this still returns.
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
        let file = match self.dir.open_with(path, OpenOptions::new().read(true).custom_flags(flags)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(|error| explain(path, error))?,
        };
        let size = file.metadata()?.len() as usize;
        check_size(path, size, limit)?;
        let mut bytes = Vec::with_capacity(size);
        file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        check_size(path, bytes.len(), limit)?;
        Ok(Some(bytes))
    }

    pub(crate) fn read_text(&self, path: &str) -> Result<Option<String>> {
        self.read(path, limits::DOCUMENT_BYTES)?.map(String::from_utf8).transpose().or_else(|error| {
            let offset = error.utf8_error().valid_up_to();
            refuse(ErrorCode::InvalidArgs, format!("`path` is not valid UTF-8 at byte {offset}: {path}"))
        })
    }

    pub(crate) fn hash(&self, path: &str) -> Result<Option<String>> {
        Ok(self.read(path, limits::ASSET_BYTES)?.map(sha256))
    }

    pub(crate) fn metadata(&self, path: &str) -> Option<Metadata> {
        self.dir.symlink_metadata(path).ok()
    }

    /// The longest start of `path` that is not known to be missing.
    fn existing_ancestor<'a>(&self, path: &'a Path) -> &'a Path {
        let missing =
            |path: &Path| self.dir.symlink_metadata(path).is_err_and(|e| e.kind() == ErrorKind::NotFound);
        path.ancestors()
            .find(|ancestor| !ancestor.as_os_str().is_empty() && !missing(ancestor))
            .unwrap_or(Path::new("."))
    }
}

pub(crate) fn format_of(path: &str) -> LiveFormat {
    match path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
        Some("md" | "markdown") => LiveFormat::Markdown,
        Some("html" | "htm") => LiveFormat::Html,
        _ => LiveFormat::Text,
    }
}

pub(crate) fn not_found(path: &str) -> Error {
    ErrorCode::NotFound.because(format!("`path` names no file: {path}")).into()
}

/// A hook or a config file in there runs commands. Some file systems ignore case.
pub(crate) fn forbid_git(path: &Path) -> Result<()> {
    if path.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
        return refuse(ErrorCode::PathForbidden, "the path leads into .git");
    }
    Ok(())
}

fn lower_case(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

fn explain(path: &str, error: io::Error) -> Error {
    let refusal = |code: ErrorCode, why: &str| code.because(format!("`path` {why}: {path}")).into();
    match (error.kind(), Errno::from_io_error(&error)) {
        (ErrorKind::NotFound | ErrorKind::NotADirectory, _) => not_found(path),
        // This is how cap-std reports an escape; the system's own denials have a number.
        (ErrorKind::PermissionDenied, None) => {
            refusal(ErrorCode::PathForbidden, "leads outside the workspace")
        }
        (_, Some(Errno::LOOP)) => refusal(ErrorCode::PathForbidden, "is a loop of symlinks"),
        (ErrorKind::InvalidFilename, _) => refusal(ErrorCode::InvalidArgs, "is too long"),
        (kind, _) => io::Error::new(kind, format!("{path} cannot be read: {error}")).into(),
    }
}
