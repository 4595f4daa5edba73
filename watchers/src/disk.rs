//! Careful reads of files that another program owns.

use std::{
    collections::HashMap,
    fs::{self, File, Metadata},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

use ccmsg_protocol::{limits, unix_ms};
use rustix::{fs::OFlags, io::Errno};

/// No system opens a longer path.
pub(crate) const PATH_BYTES: usize = 4096;

/// Opens a regular file. A FIFO or a device is refused without waiting on it.
pub(crate) fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok((file, metadata))
    } else {
        Err(io::Error::new(io::ErrorKind::NotFound, format!("{} is not a regular file", path.display())))
    }
}

/// Reads a small file whole.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.0.take(limits::RECORD_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `None` for a file that is absent, closed to us or otherwise unusable, so that one bad entry costs
/// only itself. Running out of descriptors or memory must not be mistaken for that.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM)) =>
        {
            Err(error)
        }
        other => Ok(other.ok()),
    }
}

/// A folder's entries in name order; none if it is absent.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = if_present(fs::read_dir(folder))?.into_iter().flatten();
    let mut paths = entries.map_while(|entry| Some(entry.ok()?.path())).collect::<Vec<_>>();
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// The last component, or nothing if it is not text.
pub(crate) fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn modified_at(metadata: &Metadata) -> u64 {
    metadata.modified().map_or(0, unix_ms)
}

/// Resolves the links of an absolute path as far as it exists, and the rest by spelling.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    for known in path.ancestors().take_while(|_| path.as_os_str().len() <= PATH_BYTES) {
        let Ok(mut resolved) = known.canonicalize() else { continue };
        for part in path.components().skip(known.components().count()) {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                other => resolved.push(other),
            }
        }
        return resolved;
    }
    path.to_owned()
}

/// Differs after any write to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    pub(crate) len: u64,
    pub(crate) modified: (i64, i64),
    changed: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            len: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// Parsed small files, each read again only after it changed.
pub(crate) struct Memo<T>(HashMap<PathBuf, (Stamp, T)>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Memo<T> {
    /// A file that does not parse keeps its earlier value, since it may be half rewritten.
    pub(crate) fn get(
        &mut self,
        path: &Path,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> io::Result<Option<&T>> {
        let Some(metadata) = if_present(path.metadata())? else {
            self.0.remove(path);
            return Ok(None);
        };
        let stamp = Stamp::from(&metadata);
        if self.0.get(path).is_none_or(|(known, _)| *known != stamp)
            && let Some(value) = if_present(read(path))?.as_deref().and_then(parse)
        {
            self.0.insert(path.to_owned(), (stamp, value));
        }
        Ok(self.0.get(path).map(|(_, value)| value))
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Path) -> bool) {
        self.0.retain(|path, _| keep(path));
    }
}
