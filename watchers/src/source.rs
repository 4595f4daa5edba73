//! A transcript's bytes, wherever they are kept.

use std::{fmt, fs::File, io, ops::Range, os::unix::fs::FileExt, path::Path, sync::Arc};

use ccmsg_protocol::Sid;

pub use crate::disk::Stamp;
use crate::{
    disk,
    packed::{self, Packed},
    transcript::lines::last_line_end,
};

/// Which transcript it is. This stays the same when the file moves or is archived.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TranscriptId {
    pub sid: Sid,
    /// The id of an agent below the session.
    pub agent: Option<String>,
    /// Tells apart older files that bear the same session id.
    pub(crate) duplicate: Option<u32>,
}

/// Bytes by offset, a length and an identity. The length is the one it had when it was opened.
#[derive(Clone)]
pub struct Source {
    id: TranscriptId,
    path: Arc<Path>,
    stamp: Stamp,
    bytes: Arc<Bytes>,
}

enum Bytes {
    Live(File),
    Archived(Packed),
}

impl TranscriptId {
    pub fn session(sid: &Sid) -> Self {
        Self { sid: sid.clone(), agent: None, duplicate: None }
    }

    /// Whether it is the transcript that the session's id stands for.
    pub fn is_primary(&self) -> bool {
        self.agent.is_none() && self.duplicate.is_none()
    }

    /// The transcript of an agent below this session.
    pub fn agent(&self, agent_id: &str) -> Self {
        Self { agent: Some(agent_id.to_owned()), ..self.clone() }
    }

    /// The session of a file whose name begins with a transcript's id.
    pub(crate) fn sid_in(file_name: &str) -> Option<Sid> {
        file_name.split(['.', '+', '~']).next()?.parse().ok()
    }
}

/// Safe as a file name, and begins with the session's id.
impl fmt::Display for TranscriptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sid)?;
        if let Some(duplicate) = self.duplicate {
            write!(f, "~{duplicate:08x}")?;
        }
        if let Some(agent) = &self.agent {
            write!(f, "+{agent}")?;
        }
        Ok(())
    }
}

impl Source {
    /// `None` if nothing is at `path`. A file that is there but cannot be read is an error.
    pub fn open(id: &TranscriptId, path: &Path) -> io::Result<Option<Self>> {
        let opened = if packed::is_packed(path) {
            Packed::open(path).map(|packed| (packed.stamp(), Bytes::Archived(packed)))
        } else {
            disk::open(path).map(|(file, metadata)| (Stamp::from(&metadata), Bytes::Live(file)))
        };
        let source =
            |(stamp, bytes)| Self { id: id.clone(), path: path.into(), stamp, bytes: Arc::new(bytes) };
        Ok(disk::if_present(opened)?.map(source))
    }

    pub fn is_archived(&self) -> bool {
        matches!(*self.bytes, Bytes::Archived(_))
    }

    pub fn id(&self) -> &TranscriptId {
        &self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    pub fn len(&self) -> u64 {
        self.stamp.len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// When it was last written, in Unix milliseconds.
    pub fn modified_at(&self) -> u64 {
        self.stamp.modified_at()
    }

    /// The end of the last complete line.
    pub fn lines_end(&self) -> io::Result<u64> {
        Ok(last_line_end(self, 0..self.len())?.unwrap_or(0))
    }

    /// Fails with `UnexpectedEof` if the file has been cut shorter since it was opened.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let read = match &*self.bytes {
            Bytes::Live(file) => file.read_exact_at(buffer, offset),
            Bytes::Archived(packed) => packed.read_exact_at(buffer, offset),
        };
        read.map_err(|error| disk::naming(&self.path, error))
    }

    /// Continues the CRC-32 `so_far` over a range.
    pub(crate) fn checksum(&self, range: Range<u64>, so_far: u32) -> io::Result<u32> {
        const STEP: u64 = 128 << 10;
        if let Bytes::Archived(packed) = &*self.bytes {
            return packed.checksum(range, so_far).map_err(|error| disk::naming(&self.path, error));
        }
        let mut hasher = crc32fast::Hasher::new_with_initial(so_far);
        let mut buffer = vec![0; (range.end - range.start).min(STEP) as usize];
        for at in range.clone().step_by(STEP as usize) {
            let step = &mut buffer[..(range.end - at).min(STEP) as usize];
            self.read_exact_at(step, at)?;
            hasher.update(step);
        }
        Ok(hasher.finalize())
    }

    /// The same file, with the length and times that it has now.
    pub fn refreshed(&self) -> io::Result<Self> {
        let stamp = match &*self.bytes {
            Bytes::Live(file) => Stamp::from(&file.metadata()?),
            Bytes::Archived(_) => self.stamp,
        };
        Ok(Self { stamp, ..self.clone() })
    }
}
