//! A transcript's bytes, wherever they are kept.

use std::{fmt, fs::File, io, os::unix::fs::FileExt, path::Path, sync::Arc};

use ccmsg_protocol::Sid;

pub use crate::disk::Stamp;
use crate::{disk, transcript::lines::last_line_end};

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
    file: Arc<File>,
}

impl TranscriptId {
    pub fn session(sid: &Sid) -> Self {
        Self { sid: sid.clone(), agent: None, duplicate: None }
    }

    /// The transcript of an agent below this session.
    pub fn agent(&self, agent_id: &str) -> Self {
        Self { agent: Some(agent_id.to_owned()), ..self.clone() }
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
        let Some((file, metadata)) = disk::if_present(disk::open(path))? else { return Ok(None) };
        Ok(Some(Self { id: id.clone(), path: path.into(), stamp: Stamp::from(&metadata), file: file.into() }))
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
        self.file.read_exact_at(buffer, offset).map_err(|error| disk::naming(&self.path, error))
    }

    /// The same file, with the length and times that it has now.
    pub fn refreshed(&self) -> io::Result<Self> {
        Ok(Self { stamp: Stamp::from(&self.file.metadata()?), ..self.clone() })
    }
}
