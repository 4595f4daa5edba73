//! Replaces files in two steps. The temporary names are chosen ahead, so the journal can list them.

use std::{
    io::{self, ErrorKind, Write},
    os::unix::fs::fchown,
    path::Path,
};

use cap_std::fs::{MetadataExt, OpenOptions};

use super::Folder;

impl Folder {
    /// A name as near to `path` as folders exist, and so on the same file system.
    pub(crate) fn temporary_path(&self, path: &str, tag: &str) -> String {
        format!("{}/.ccmsg-{tag}.tmp", self.existing_ancestor(parent(path)).display())
    }

    /// Writes what `path` will hold to `temporary`, durably and with the mode and owner of `path`.
    pub(crate) fn stage(&self, temporary: &str, path: &str, text: &str) -> io::Result<()> {
        self.remove(temporary)?;
        let mut file = self.dir.open_with(temporary, OpenOptions::new().write(true).create_new(true))?;
        if let Some(original) = self.metadata(path) {
            // Only root may give a file away, and an edit by anyone else should still succeed.
            let _ = fchown(&file, Some(original.uid()), Some(original.gid()));
            file.set_permissions(original.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()
    }

    /// Moves a staged file into place or, given none, removes the file.
    pub(crate) fn land(&self, temporary: Option<&str>, path: &str) -> io::Result<()> {
        let folder = parent(path);
        let existing = self.existing_ancestor(folder);
        match temporary {
            Some(temporary) => {
                self.dir.create_dir_all(folder)?;
                self.dir.rename(temporary, &self.dir, path)?;
            }
            None => self.remove(path)?,
        }
        let created = folder.ancestors().take_while(|new| *new != existing && !new.as_os_str().is_empty());
        created.chain([existing]).try_for_each(|changed| self.dir.open(changed)?.sync_all())
    }

    pub(crate) fn remove(&self, path: &str) -> io::Result<()> {
        match self.dir.remove_file(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
            other => other,
        }
    }
}

fn parent(path: &str) -> &Path {
    Path::new(path.rsplit_once('/').map_or(".", |(folder, _)| folder))
}
