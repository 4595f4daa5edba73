//! Digests on disk. A file here that is missing, damaged, stale or of another version is rebuilt,
//! so the folder can be removed at any time.

use std::{
    collections::HashSet,
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    sync::Once,
};

use ccmsg_protocol::Sid;
use serde::{Serialize, de::DeserializeOwned};

use super::{Digest, Reading};
use crate::{catalogue::Listed, disk, source::TranscriptId};

/// A digest worth keeping. Its bulk travels as raw bytes beside the serialised rest.
pub(crate) trait Cached: Digest + Default + Serialize + DeserializeOwned {
    /// The file extension. Its number rises whenever the layout or the rules of reading change.
    const FORMAT: &'static str;

    fn bulk(&mut self) -> [&[u8]; 2];
    fn restore(&mut self, first: Vec<u8>, second: &[u8]);
}

/// A private folder of digests, one file for each transcript and format.
#[derive(Clone)]
pub struct Cache(PathBuf);

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// What is stored for a transcript, or a reading that has not begun.
    pub(crate) fn load<D: Cached>(&self, transcript: &TranscriptId) -> Reading<D> {
        fs::read(self.path::<D>(transcript)).ok().and_then(decode).unwrap_or_default()
    }

    /// Stores a reading once it is `worth` bytes ahead of what is stored. Failure only costs speed.
    pub(crate) fn save<D: Cached>(&self, transcript: &TranscriptId, reading: &mut Reading<D>, worth: u64) {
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
        let kept: HashSet<&str> = existing.iter().map(|listed| listed.sid.as_str()).collect();
        for path in disk::list(&self.0)? {
            let sid = disk::name(&path).split(['.', '+', '~']).next().unwrap_or_default();
            // The first release named its files by 16 hex digits.
            let is_ours =
                sid.parse::<Sid>().is_ok() || (sid.len() == 16 && u64::from_str_radix(sid, 16).is_ok());
            if is_ours && !kept.contains(sid) {
                disk::if_present(fs::remove_file(path))?;
            }
        }
        Ok(())
    }

    fn path<D: Cached>(&self, transcript: &TranscriptId) -> PathBuf {
        self.0.join(format!("{transcript}.{}", D::FORMAT))
    }

    /// The bulk and the head, then the bulk's two lengths and a checksum. That makes syncing needless.
    fn write<D: Cached>(&self, transcript: &TranscriptId, reading: &mut Reading<D>) -> io::Result<()> {
        let head = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), reading.upto, &reading.digest))?;
        let [first, second] = reading.digest.bulk();
        let lengths = [first, second].map(|part| (part.len() as u64).to_le_bytes());
        let mut rest = [second, &head, lengths.as_flattened()].concat();
        let mut checksum = crc32fast::Hasher::new();
        [first, &rest].iter().for_each(|part| checksum.update(part));
        rest.extend(checksum.finalize().to_le_bytes());

        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let mut file = tempfile::Builder::new().prefix(&format!("{transcript}.")).tempfile_in(&self.0)?;
        file.write_all(first)?;
        file.write_all(&rest)?;
        file.persist(self.path::<D>(transcript))?;
        Ok(())
    }
}

fn decode<D: Cached>(mut bytes: Vec<u8>) -> Option<Reading<D>> {
    let (rest, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(rest) == u32::from_le_bytes(*checksum)).then_some(())?;
    let (rest, second_len) = rest.split_last_chunk()?;
    let first_len = u64::from_le_bytes(*rest.last_chunk()?) as usize;
    let (second, head) =
        rest.get(first_len..rest.len() - 8)?.split_at_checked(u64::from_le_bytes(*second_len) as usize)?;
    let (version, upto, mut digest): (&str, _, D) = serde_json::from_slice(head).ok()?;
    (version == env!("CARGO_PKG_VERSION")).then_some(())?;
    // The first part is nearly all of the file, so it keeps the buffer.
    let second = second.to_vec();
    bytes.truncate(first_len);
    digest.restore(bytes, &second);
    Some(Reading { digest, upto, unsaved: 0 })
}
