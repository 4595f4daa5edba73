//! Digests on disk. A file here that is missing, damaged, stale or of another version is rebuilt,
//! so the folder can be removed at any time.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Once,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::UNIX_EPOCH,
};

use parking_lot::RwLock;
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{Digest, Reading};
use crate::{disk, source::TranscriptId, transcript::progress::Progress};

/// Ends the name of a file that is still being written.
const UNFINISHED: &str = ".partial";

/// A digest worth keeping. Its bulk travels as raw bytes beside the serialised rest.
pub(crate) trait Cached: Digest + Default + Serialize + DeserializeOwned {
    /// The file extension. Its number rises whenever the layout or the rules of reading change.
    const FORMAT: &'static str;

    fn bulk(&mut self) -> [&[u8]; 2];
    fn restore(&mut self, first: Vec<u8>, second: &[u8]);
}

/// A private folder of digests, one file for each transcript and format.
#[derive(Clone)]
pub struct Cache {
    pub(super) folder: Arc<Path>,
    /// A reader found its transcript edited, so files of other formats are false too.
    pub(super) is_suspect: Arc<AtomicBool>,
    /// The catalogue's count of losses when it was last tidied, or `u64::MAX` before that.
    pub(super) tidied_at: Arc<AtomicU64>,
    /// Shared by writers. Whoever holds it alone knows that unfinished files are left over.
    writing: Arc<RwLock<()>>,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder: folder.into(),
            is_suspect: Arc::default(),
            tidied_at: Arc::new(u64::MAX.into()),
            writing: Arc::default(),
        }
    }

    /// What is stored for a transcript, or a reading that has not begun.
    pub(crate) fn load<D: Cached>(&self, transcript: &TranscriptId) -> Reading<D> {
        read(&self.path::<D>(transcript)).and_then(decode).unwrap_or_default()
    }

    /// Whether anything is stored for a transcript, current or not.
    pub(crate) fn has<D: Cached>(&self, transcript: &TranscriptId) -> bool {
        self.path::<D>(transcript).exists()
    }

    /// Stores a reading once it is `worth` bytes ahead of what is stored. Failure only costs speed.
    /// Call it after every catching up, since it also removes what has turned out to be false.
    pub(crate) fn save<D: Cached>(&self, transcript: &TranscriptId, reading: &mut Reading<D>, worth: u64) {
        static WARNED: Once = Once::new();
        if reading.take_restarted() {
            let _ = fs::remove_file(self.path::<D>(transcript));
            self.is_suspect.store(true, Relaxed);
        }
        if reading.unsaved >= worth.max(1) {
            reading.unsaved = 0;
            if let Err(error) = self.write(transcript, reading) {
                let folder = self.folder.display();
                WARNED.call_once(|| tracing::warn!("cannot write the cache in {folder}: {error}"));
            }
        }
    }

    /// Removes the file if it is one that a killed broker left unfinished. Says whether it is unfinished.
    pub(super) fn remove_if_left_over(&self, path: &Path) -> bool {
        let is_unfinished = disk::name(path).ends_with(UNFINISHED);
        if is_unfinished {
            let _alone = self.writing.write();
            let _ = fs::remove_file(path);
        }
        is_unfinished
    }

    fn path<D: Cached>(&self, transcript: &TranscriptId) -> PathBuf {
        self.folder.join(format!("{transcript}.{}", D::FORMAT))
    }

    /// The bulk and the head, then the bulk's two lengths and a checksum. That makes syncing needless.
    fn write<D: Cached>(&self, transcript: &TranscriptId, reading: &mut Reading<D>) -> io::Result<()> {
        let head = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), &reading.progress, &reading.digest))?;
        let [first, second] = reading.digest.bulk();
        let lengths = [first, second].map(|part| (part.len() as u64).to_le_bytes());
        let mut rest = [second, &head, lengths.as_flattened()].concat();
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(first);
        checksum.update(&rest);
        rest.extend(checksum.finalize().to_le_bytes());

        let _writing = self.writing.read();
        disk::create_private(&self.folder)?;
        let prefix = format!("{transcript}.");
        let mut file =
            tempfile::Builder::new().prefix(&prefix).suffix(UNFINISHED).tempfile_in(&self.folder)?;
        file.write_all(first)?;
        file.write_all(&rest)?;
        // Tidying checks a file against its transcript unless that last changed at this time.
        let is_checked = !reading.awaits_check();
        let holds_until = if is_checked { reading.stamp().changed_at() } else { UNIX_EPOCH };
        file.as_file().set_modified(holds_until)?;
        file.persist(self.path::<D>(transcript))?;
        Ok(())
    }
}

/// How far the digest in a file had read, whatever its format. `None` if the file is of no use.
pub(super) fn progress_in(path: &Path) -> Option<Progress> {
    let bytes = read(path)?;
    let (progress, IgnoredAny) = Parts::of(&bytes)?.head()?;
    Some(progress)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let (mut file, metadata) = disk::open(path).ok()?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize).ok()?;
    io::Read::read_to_end(&mut file, &mut bytes).ok()?;
    Some(bytes)
}

fn decode<D: Cached>(mut bytes: Vec<u8>) -> Option<Reading<D>> {
    let parts = Parts::of(&bytes)?;
    let (progress, mut digest) = parts.head::<D>()?;
    // The first part is nearly all of the file, so it keeps the buffer.
    let second = parts.second.to_vec();
    bytes.truncate(parts.first_len);
    digest.restore(bytes, &second);
    Some(Reading { digest, progress, ..Reading::default() })
}

struct Parts<'a> {
    first_len: usize,
    second: &'a [u8],
    head: &'a [u8],
}

impl<'a> Parts<'a> {
    fn of(bytes: &'a [u8]) -> Option<Self> {
        let (rest, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(rest) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let (rest, second_len) = rest.split_last_chunk()?;
        let (rest, first_len) = rest.split_last_chunk()?;
        let first_len = u64::from_le_bytes(*first_len) as usize;
        let (second, head) =
            rest.get(first_len..)?.split_at_checked(u64::from_le_bytes(*second_len) as usize)?;
        Some(Self { first_len, second, head })
    }

    fn head<D: DeserializeOwned>(&self) -> Option<(Progress, D)> {
        let (version, progress, digest): (&str, _, _) = serde_json::from_slice(self.head).ok()?;
        (version == env!("CARGO_PKG_VERSION")).then_some((progress, digest))
    }
}
