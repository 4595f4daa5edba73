//! Gives each incarnation of a transcript an id that outlives the broker.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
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
/// Of a file at first sight. The rest follows in the background, so that its end can be shown at once.
const FIRST_CHECKED_BYTES: u64 = 32 << 20;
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
    /// The id under which the rest is being checksummed.
    completing: Option<u64>,
}

/// The beginning of a file, which its mark does not cover yet.
pub(super) struct Gap {
    id: u64,
    pub(super) len: u64,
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
        let mut mark =
            Mark { marks: self.clone(), transcript: transcript.clone(), state, file: None, completing: None };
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
        disk::create_private(&self.folder)?;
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
        // What was never checksummed can be vouched for only while that is under way, and the file only grows.
        let has_gap = progress.start() > 0;
        let is_beyond_proof =
            has_gap && (self.completing != Some(*id) || source.len() <= progress.stamp().len);
        if is_beyond_proof {
            *progress = Progress::default();
        }
        let look = progress.look(source, Check::Soon)?;
        if look.replaced || is_beyond_proof {
            *id = new_id()?;
        }
        let window = if source.is_archived() { u64::MAX } else { FIRST_CHECKED_BYTES };
        progress.advance(source, &look, window, |range, so_far| source.checksum(range, so_far))?;
        self.save();
        Ok(())
    }

    /// The gap, unless there is none or someone has already taken it to fill.
    pub(super) fn take_gap(&mut self) -> Option<Gap> {
        let gap = Gap { id: self.state.id, len: self.state.progress.start() };
        if gap.len == 0 || self.completing == Some(gap.id) {
            return None;
        }
        self.completing = Some(gap.id);
        Some(gap)
    }

    pub(super) fn fill(&mut self, gap: &Gap, checksum: io::Result<u32>) {
        if gap.id != self.state.id {
            return;
        }
        self.completing = None;
        if let Ok(checksum) = checksum {
            self.state.progress.extend_to_the_start(checksum);
            self.save();
        }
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
