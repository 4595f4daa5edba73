//! A transcript as a log of lines, read by byte offset while it grows, moves or is replaced.

pub(crate) mod agents;
pub(crate) mod fingerprint;
pub(crate) mod lines;
mod mark;

use std::{
    collections::HashSet,
    fs::{self, File, Metadata},
    io,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

pub use agents::AgentName;
use ccmsg_protocol::{ErrorCode, Sid, TranscriptReadResult, WireError};
pub use lines::Anchor;
use mark::Mark;
use parking_lot::Mutex;

use crate::{
    disk::{self, Stamp},
    homes::{Homes, Listed, Locator},
    shared::Shared,
};

type Opened = (File, Metadata);

/// Every transcript that is being read. Readers of one file share a [`Transcript`], and so agree on its id.
pub struct Transcripts {
    homes: Homes,
    marks: PathBuf,
    open: Shared<String, Transcript>,
}

/// One session's or agent's transcript.
pub struct Transcript {
    sid: Sid,
    mark_path: PathBuf,
    state: Mutex<(Locator, Option<Mark>)>,
}

impl Transcripts {
    /// `marks` is a private folder in which file ids are kept.
    pub fn new(homes: &Homes, marks: PathBuf) -> Self {
        Self { homes: homes.clone(), marks, open: Shared::default() }
    }

    /// A session's transcript, which need not exist yet. `guess` is where it is expected.
    pub fn session(&self, sid: &Sid, guess: Option<PathBuf>) -> Arc<Transcript> {
        self.share(sid, sid.to_string(), || Locator::new(&self.homes, sid, guess))
    }

    /// The transcript of an agent below a session.
    pub fn agent(&self, sid: &Sid, agent: &AgentName) -> Result<Arc<Transcript>, WireError> {
        let path = agent.path(&self.homes.require(sid)?.path)?;
        let key = format!("{}.{}", **sid, disk::name(&path));
        let nowhere_else = Homes::new(&[])?;
        Ok(self.share(sid, key, || Locator::new(&nowhere_else, sid, Some(path))))
    }

    fn share(&self, sid: &Sid, key: String, locator: impl FnOnce() -> Locator) -> Arc<Transcript> {
        let mark_path = self.marks.join(&key);
        self.open.get_or(key, || {
            Arc::new(Transcript { sid: sid.clone(), mark_path, state: Mutex::new((locator(), None)) })
        })
    }

    /// Removes the marks of sessions that are gone. Young ones may be waiting for their file.
    pub fn prune(&self, existing: &[Listed]) -> io::Result<()> {
        const YOUNG: Duration = Duration::from_secs(24 * 3600);
        let sids: HashSet<&str> = existing.iter().map(|listed| listed.sid.as_str()).collect();
        for mark in disk::list(&self.marks)? {
            let sid = disk::name(&mark).split('.').next().unwrap_or_default();
            if sid.parse::<Sid>().is_ok()
                && !sids.contains(sid)
                && mark.metadata()?.modified()?.elapsed().is_ok_and(|age| age > YOUNG)
            {
                fs::remove_file(mark)?;
            }
        }
        Ok(())
    }
}

impl Transcript {
    /// Whether the file exists now.
    pub fn exists(&self) -> io::Result<bool> {
        Ok(self.state.lock().0.locate(true)?.is_some())
    }

    /// What to watch in order to hear of the next change.
    pub fn watched(&self) -> Vec<PathBuf> {
        self.state.lock().0.watched()
    }

    /// A page whose lines, offsets and id all belong to one incarnation of the file.
    pub fn read(&self, anchor: Anchor, max_bytes: u64) -> Result<TranscriptReadResult, WireError> {
        const ATTEMPTS: usize = 16;
        for _ in 0..ATTEMPTS {
            match self.try_read(anchor, max_bytes) {
                Ok(Some(page)) => return Ok(page),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Err(ErrorCode::NotFound.because("the transcript of `sid` has been removed"));
                }
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error.into()),
                _ => {}
            }
        }
        Err(ErrorCode::InternalError.because("the transcript keeps being rewritten; try again"))
    }

    /// `None`, or an early end of file, if the file was rewritten during the read.
    fn try_read(&self, anchor: Anchor, max_bytes: u64) -> io::Result<Option<TranscriptReadResult>> {
        let (opened, file_id, size) = self.open()?;
        let (mut range, mut lines, mut intact) = (0..0, Vec::new(), true);
        if let Some((file, before)) = opened {
            (range, lines) = lines::page(&file, size, anchor, max_bytes)?;
            intact = lines.is_empty()
                || Stamp::from(&file.metadata()?) == Stamp::from(&before)
                || self.open()?.1 == file_id;
        }
        let sid = self.sid.clone();
        Ok(intact.then_some(TranscriptReadResult {
            sid,
            lines,
            start: range.start,
            end: range.end,
            size,
            file_id,
        }))
    }

    fn open(&self) -> io::Result<(Option<Opened>, String, u64)> {
        let (locator, mark) = &mut *self.state.lock();
        let mark = match mark {
            Some(mark) => mark,
            none => none.insert(Mark::load(&self.mark_path)?),
        };
        // A file that we knew may be in the middle of a move, so it is worth a second search.
        let mut opened = locator.open(false)?;
        if opened.is_none() && mark.end() > 0 {
            opened = Some(locator.open(true)?.ok_or(io::ErrorKind::NotFound)?);
        }
        if let Some((file, metadata)) = &opened {
            mark.update(file, metadata)?;
        }
        Ok((opened, mark.file_id(), mark.end()))
    }
}
