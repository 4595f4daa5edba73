//! Digests on disk. A file here that is missing, damaged, stale or of another version is rebuilt,
//! so the folder can be removed at any time.

use std::{
    collections::HashSet,
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::{ffi::OsStrExt, fs::DirBuilderExt},
    path::{Path, PathBuf},
    sync::Once,
};

use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::xxh3_64;

use super::{Digest, Reading};
use crate::{disk, homes::Listed};

/// A digest worth keeping. Its bulk travels as raw bytes beside the serialised rest.
pub(crate) trait Cached: Digest + Serialize + DeserializeOwned {
    /// The file extension. Its number rises whenever the layout or the rules of reading change.
    const FORMAT: &'static str;

    fn bulk(&mut self) -> [&[u8]; 2];
    fn restore(&mut self, bulk: [&[u8]; 2]);
}

/// A private folder of digests, one file for each transcript and format.
#[derive(Clone)]
pub struct Cache(PathBuf);

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// What is stored for a transcript, or a reading that has not begun.
    pub(crate) fn load<D: Cached>(&self, transcript: &Path) -> Reading<D> {
        fs::read(self.path::<D>(transcript)).ok().and_then(|bytes| decode(&bytes)).unwrap_or_default()
    }

    /// Stores a reading once it is `worth` bytes ahead of what is stored. Failure only costs speed.
    pub(crate) fn save<D: Cached>(&self, transcript: &Path, reading: &mut Reading<D>, worth: u64) {
        static WARNED: Once = Once::new();
        if reading.unsaved >= worth.max(1) {
            reading.unsaved = 0;
            if let Err(error) = self.write(transcript, reading) {
                WARNED
                    .call_once(|| tracing::warn!("cannot write the cache in {}: {error}", self.0.display()));
            }
        }
    }

    /// Removes whatever came from a transcript that is gone.
    pub fn prune(&self, existing: &[Listed]) -> io::Result<()> {
        let kept: HashSet<String> = existing.iter().map(|listed| stem(&listed.path)).collect();
        for path in disk::list(&self.0)? {
            if !kept.contains(disk::name(&path).split('.').next().unwrap_or_default()) {
                disk::if_present(fs::remove_file(path))?;
            }
        }
        Ok(())
    }

    fn path<D: Cached>(&self, transcript: &Path) -> PathBuf {
        self.0.join(format!("{}.{}", stem(transcript), D::FORMAT))
    }

    /// Three parts, each after its length, then a checksum. That makes syncing needless.
    fn write<D: Cached>(&self, transcript: &Path, reading: &mut Reading<D>) -> io::Result<()> {
        let head = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), reading.upto, &reading.digest))?;
        let [first, second] = reading.digest.bulk();
        let mut bytes = Vec::with_capacity(head.len() + first.len() + second.len() + 28);
        for part in [&head, first, second] {
            bytes.extend((part.len() as u64).to_le_bytes());
            bytes.extend(part);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());

        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let mut file =
            tempfile::Builder::new().prefix(&format!("{}.", stem(transcript))).tempfile_in(&self.0)?;
        file.write_all(&bytes)?;
        file.persist(self.path::<D>(transcript))?;
        Ok(())
    }
}

fn stem(transcript: &Path) -> String {
    format!("{:016x}", xxh3_64(transcript.as_os_str().as_bytes()))
}

fn decode<D: Cached>(bytes: &[u8]) -> Option<Reading<D>> {
    let (mut rest, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(rest) == u32::from_le_bytes(*checksum)).then_some(())?;
    let mut part = || {
        let (len, after) = rest.split_first_chunk()?;
        rest = after;
        rest.split_off(..u64::from_le_bytes(*len) as usize)
    };
    let (version, upto, mut digest): (&str, _, D) = serde_json::from_slice(part()?).ok()?;
    digest.restore([part()?, part()?]);
    (version == env!("CARGO_PKG_VERSION")).then_some(Reading { digest, upto, unsaved: 0 })
}
