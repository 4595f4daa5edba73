//! Gives each incarnation of a transcript an id that outlives the broker.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use ccmsg_protocol::Sid;
use dashmap::DashMap;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::progress::{Check, Progress};
use crate::{
    disk,
    source::{Source, TranscriptId},
};

/// A mark is rewritten in place by one write, which is cheap enough for every append.
const STORED_BYTES: usize = 512;
/// A mark younger than this may be waiting for its transcript's first line.
const YOUNG: Duration = Duration::from_secs(24 * 3600);

/// A private folder of marks.
pub(crate) struct Marks {
    folder: PathBuf,
    /// Those that could not be written, as on a full disk. They last as long as the broker runs.
    unwritten: DashMap<TranscriptId, Vec<u8>>,
}

/// A file's id, and what was in the file when that id last held.
pub(super) struct Mark {
    marks: Arc<Marks>,
    transcript: TranscriptId,
    state: State,
    file: Option<File>,
}

#[derive(Serialize, Deserialize)]
struct State {
    id: u64,
    progress: Progress,
}

impl Marks {
    pub(super) fn new(folder: PathBuf) -> Arc<Self> {
        Arc::new(Self { folder, unwritten: DashMap::new() })
    }

    /// A mark that is lost only makes clients start their streams again.
    pub(super) fn load(self: &Arc<Self>, transcript: &TranscriptId) -> io::Result<Mark> {
        let stored = match self.unwritten.get(transcript) {
            Some(bytes) => Some(bytes.clone()),
            None => disk::read(&self.path(transcript)).ok(),
        };
        let stored: Option<State> = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let is_new = stored.is_none();
        let state = match stored {
            Some(state) => state,
            None => State { id: new_id()?, progress: Progress::default() },
        };
        let mut mark = Mark { marks: self.clone(), transcript: transcript.clone(), state, file: None };
        if is_new {
            mark.save();
        }
        Ok(mark)
    }

    /// Removes the marks of sessions that are gone.
    pub(crate) fn prune(&self, is_known: impl Fn(&Sid) -> bool) -> io::Result<()> {
        for path in disk::list(&self.folder)? {
            let is_gone = TranscriptId::sid_in(disk::name(&path)).is_some_and(|sid| !is_known(&sid));
            if is_gone && path.metadata()?.modified()?.elapsed().is_ok_and(|age| age > YOUNG) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn path(&self, transcript: &TranscriptId) -> PathBuf {
        self.folder.join(transcript.to_string())
    }

    fn create(&self, transcript: &TranscriptId) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut options = File::options();
        options.write(true).create(true).mode(0o600).custom_flags(OFlags::NONBLOCK.bits() as i32);
        options.open(self.path(transcript))
    }
}

impl Mark {
    pub(super) fn file_id(&self) -> String {
        format!("{:016x}", self.state.id)
    }

    pub(super) fn end(&self) -> u64 {
        self.state.progress.end()
    }

    pub(super) fn update(&mut self, source: &Source) -> io::Result<()> {
        let State { id, progress } = &mut self.state;
        if progress.is_current(&source.stamp()) {
            return Ok(());
        }
        let look = progress.look(source, Check::Soon)?;
        if look.replaced {
            *id = new_id()?;
        }
        progress.advance(source, &look, u64::MAX, |range, so_far| source.checksum(range, so_far))?;
        self.save();
        Ok(())
    }

    fn save(&mut self) {
        let mut bytes = serde_json::to_vec(&self.state).unwrap_or_default();
        bytes.resize(STORED_BYTES, b' ');
        if self.file.is_none() {
            self.file = self.marks.create(&self.transcript).ok();
        }
        if self.file.as_ref().is_some_and(|file| file.write_all_at(&bytes, 0).is_ok()) {
            self.marks.unwritten.remove(&self.transcript);
        } else {
            self.marks.unwritten.insert(self.transcript.clone(), bytes);
        }
    }
}

fn new_id() -> io::Result<u64> {
    getrandom::u64().map_err(io::Error::other)
}
