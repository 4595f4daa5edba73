//! Careful reads of files that another program owns, or of their [packed](crate::packed) copies.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, DirBuilder, File, Metadata},
    io::{self, Read},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use ccmsg_protocol::{limits, unix_ms};
use rustix::{fs::OFlags, io::Errno};

use crate::packed::{self, Packed};

/// No system opens a longer path.
pub(crate) const PATH_BYTES: usize = 4096;

/// Opens a regular file. A FIFO or a device is refused without waiting on it.
pub(crate) fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let opened = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path);
    let file = opened.map_err(|error| naming(path, error))?;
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
    if packed::is_packed(path) {
        let packed = Packed::open(path)?;
        bytes.resize(packed.stamp().len.min(limits::RECORD_BYTES) as usize, 0);
        packed.read_exact_at(&mut bytes, 0).map_err(|error| naming(path, error))?;
        return Ok(bytes);
    }
    open(path)?.0.take(limits::RECORD_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The error as a sentence that names the path. Every way of not being there becomes `NotFound`.
pub(crate) fn naming(path: &Path, error: io::Error) -> io::Error {
    let kind = if is_absence(&error) { io::ErrorKind::NotFound } else { error.kind() };
    io::Error::new(kind, format!("cannot read {}: {error}", path.display()))
}

fn is_absence(error: &io::Error) -> bool {
    let errno = Errno::from_io_error(error);
    error.kind() == io::ErrorKind::NotFound
        || matches!(errno, Some(Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG | Errno::NXIO | Errno::SRCH))
}

/// `None` for what is not there. Any other error means "cannot tell", and stays an error.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absence(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// As [`if_present`], where what is closed to us is none of our business.
pub(crate) fn if_permitted<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
        other => if_present(other),
    }
}

/// `None` unless a regular file is there.
pub(crate) fn stamp(path: &Path) -> io::Result<Option<Stamp>> {
    if packed::is_packed(path) {
        return if_present(Packed::open(path).map(|packed| packed.stamp()));
    }
    let metadata = if_present(path.metadata()).map_err(|error| naming(path, error))?;
    Ok(metadata.filter(Metadata::is_file).as_ref().map(Stamp::from))
}

/// A folder's entries in name order; none if it is absent.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = list_plainly(folder)?;
    if !packed::is_packed(folder) {
        return Ok(paths);
    }
    Ok(paths.into_iter().map(|file| packed::path_of(&file).unwrap_or(file)).collect())
}

/// As [`list`], with packed files under their own names.
pub(crate) fn list_plainly(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let read = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = if_present(read()).map_err(|error| naming(folder, error))?.unwrap_or_default();
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// Makes a folder, and those above it, for its owner alone.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Whether other machines write there too, of which no file event tells.
pub(crate) fn is_on_network(path: &Path) -> bool {
    let Ok(system) = rustix::fs::statfs(path) else { return false };
    #[cfg(target_os = "linux")]
    {
        // NFS, SMB, CIFS, SMB2, 9P and FUSE.
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x6573_5546].contains(&(system.f_type as u32))
    }
    #[cfg(not(target_os = "linux"))]
    {
        const MNT_LOCAL: u64 = 0x1000;
        system.f_flags as u64 & MNT_LOCAL == 0
    }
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
pub struct Stamp {
    pub(crate) inode: u64,
    pub(crate) len: u64,
    pub(crate) modified: (i64, i64),
    pub(crate) changed: (i64, i64),
    /// When the file was made, or else last written, where the system does not say.
    pub(crate) born: (i64, i64),
}

impl Stamp {
    /// When anything was last done to the file. Unlike the time of writing, nobody can set this.
    pub(crate) fn changed_at(&self) -> SystemTime {
        let (seconds, nanos) = self.changed;
        UNIX_EPOCH + Duration::new(seconds.clamp(0, 1 << 40) as u64, nanos.clamp(0, 999_999_999) as u32)
    }

    /// In Unix milliseconds.
    pub(crate) fn modified_at(&self) -> u64 {
        let (seconds, nanos) = self.modified;
        u64::try_from(seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000)).unwrap_or(0)
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            len: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            born: born(file).unwrap_or((file.mtime(), file.mtime_nsec())),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

pub(crate) fn born(file: &Metadata) -> Option<(i64, i64)> {
    let since_epoch = file.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some((since_epoch.as_secs() as i64, since_epoch.subsec_nanos().into()))
}

/// Parsed small files, each read again only after it changed. Paths count as spelled, which is quicker.
pub(crate) struct Memo<T>(HashMap<OsString, (Stamp, T), foldhash::fast::RandomState>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> Memo<T> {
    /// A file that does not parse keeps its earlier value, since it may be half rewritten.
    pub(crate) fn get(
        &mut self,
        path: &Path,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> io::Result<Option<&T>> {
        let key = path.as_os_str();
        let Some(stamp) = stamp(path)? else {
            self.0.remove(key);
            return Ok(None);
        };
        if self.0.get(key).is_none_or(|(known, _)| *known != stamp)
            && let Some(value) = if_present(read(path))?.as_deref().and_then(parse)
        {
            self.0.insert(key.to_owned(), (stamp, value));
        }
        Ok(self.0.get(key).map(|(_, value)| value))
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Path) -> bool) {
        self.0.retain(|path, _| keep(Path::new(path)));
    }
}
