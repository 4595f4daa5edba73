//! One file's copy on a shelf. A transcript's has a folder beside it, as the transcript does.

use std::{
    fs::{self, Metadata, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    disk::{self, Stamp},
    packed::{self, Packed, crash},
};

/// Its path, without the compressed file's ending.
#[derive(Clone, PartialEq)]
pub(super) struct Copy(pub(super) PathBuf);

impl Copy {
    pub(super) fn file(&self) -> PathBuf {
        packed::file_of(&self.0)
    }

    pub(super) fn metadata(&self) -> io::Result<Option<Metadata>> {
        disk::if_present(self.file().metadata())
    }

    pub(super) fn exists(&self) -> bool {
        self.file().exists()
    }

    pub(super) fn open(&self) -> io::Result<Packed> {
        Packed::open(&self.0)
    }

    /// Whether it was made from a file with this stamp, and nothing has written to it since.
    pub(super) fn is_current(&self, original: &Stamp) -> bool {
        let Ok(Some(metadata)) = self.metadata() else { return false };
        Stamp::from(&metadata).modified == original.changed && !metadata.permissions().readonly()
    }

    /// Whether it has outlived its original, and so is never removed unasked. The sign of that is being
    /// read-only, which takes no room on a full disk and cannot be half done.
    pub(super) fn is_sole(&self) -> bool {
        self.metadata()
            .is_ok_and(|metadata| metadata.is_some_and(|metadata| metadata.permissions().readonly()))
    }

    pub(super) fn set_sole(&self, is_sole: bool) -> io::Result<()> {
        fs::set_permissions(self.file(), Permissions::from_mode(if is_sole { 0o400 } else { 0o600 }))
    }

    /// Holds the copies of a session's agents' files and tool results.
    pub(super) fn folder(&self) -> PathBuf {
        self.0.with_extension("")
    }

    /// The copies in that folder, each with its place there.
    pub(super) fn beside(&self) -> io::Result<Vec<(PathBuf, Copy)>> {
        let folder = self.folder();
        let places = files_below(&folder)?.into_iter().filter_map(|(place, _)| packed::path_of(&place));
        Ok(places.map(|place| (place.clone(), Copy(folder.join(place)))).collect())
    }

    /// The room that a transcript's copy takes with its folder.
    pub(super) fn session_bytes(&self) -> io::Result<u64> {
        let beside: u64 = files_below(&self.folder())?.iter().map(|(_, stamp)| stamp.len).sum();
        Ok(beside + self.metadata()?.map_or(0, |metadata| metadata.len()))
    }

    /// The folder goes first, so that a removal which was cut short is taken up again.
    pub(super) fn remove_session(&self) -> io::Result<()> {
        disk::if_present(fs::remove_dir_all(self.folder()))?;
        crash::step();
        disk::if_present(fs::remove_file(self.file()))?;
        // It fails while the project has other sessions.
        let _ = fs::remove_dir(self.0.parent().unwrap_or(&self.0));
        Ok(())
    }

    /// Likewise.
    pub(super) fn move_session(&self, to: &Self) -> io::Result<()> {
        disk::create_private(to.0.parent().unwrap_or(&to.0))?;
        disk::if_present(fs::rename(self.folder(), to.folder()))?;
        fs::rename(self.file(), to.file())
    }
}

/// The regular files at any depth of a folder, each with its place there. No link is followed.
pub(super) fn files_below(top: &Path) -> io::Result<Vec<(PathBuf, Stamp)>> {
    let mut files = Vec::new();
    let mut paths = vec![top.to_owned()];
    while let Some(path) = paths.pop() {
        let metadata =
            disk::if_present(path.symlink_metadata()).map_err(|error| disk::naming(&path, error))?;
        match (metadata, path.strip_prefix(top)) {
            (Some(metadata), _) if metadata.is_dir() => paths.extend(disk::list_plainly(&path)?),
            (Some(metadata), Ok(place)) if metadata.is_file() && path != top => {
                files.push((place.to_owned(), Stamp::from(&metadata)));
            }
            _ => {}
        }
    }
    Ok(files)
}
