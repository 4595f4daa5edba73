//! What the catalogue's answers are made of.

use std::{
    ffi::OsStr,
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::Sid;

use crate::{
    disk, packed,
    source::{Source, Stamp, TranscriptId},
    transcript::agents::is_run_id,
};

/// A transcript, and where it is.
#[derive(Clone, Debug)]
pub struct Listed {
    pub id: TranscriptId,
    pub sid: Sid,
    pub home: Arc<Path>,
    pub path: PathBuf,
    pub stamp: Stamp,
    /// Claude Code's own file is gone, and this is the archive's copy.
    pub archived: bool,
    /// A folder for its agents and tool results lies beside it.
    pub(crate) has_folder: bool,
    /// It has another name, and a write through that one raises no event here.
    pub(crate) is_linked: bool,
}

/// Every session's transcript, in no order, and the places that may hold more.
#[derive(Clone, Default)]
pub struct Listing {
    pub transcripts: Vec<Listed>,
    pub unreadable: Vec<Unreadable>,
}

/// A home, folder or file of which nothing can be told.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub path: PathBuf,
    /// A whole sentence that names the path.
    pub cause: String,
}

#[expect(clippy::len_without_is_empty, reason = "it describes a file and holds nothing")]
impl Listed {
    pub(crate) fn new(id: TranscriptId, home: &Arc<Path>, path: PathBuf, stamp: Stamp) -> Self {
        Self {
            sid: id.sid.clone(),
            id,
            home: home.clone(),
            path,
            stamp,
            archived: false,
            has_folder: false,
            is_linked: false,
        }
    }

    /// `None` if the file has just gone.
    pub fn open(&self) -> io::Result<Option<Source>> {
        Source::open(&self.id, &self.path)
    }

    /// The file to show a person, which for an archived transcript is the compressed one.
    pub fn file(&self) -> PathBuf {
        if self.archived { packed::file_of(&self.path) } else { self.path.clone() }
    }

    /// The name of the project folder that a session's transcript is in, or was.
    pub(crate) fn project(&self) -> &OsStr {
        self.path.parent().and_then(Path::file_name).unwrap_or_default()
    }

    /// The workflow run of an agent that belongs to one.
    pub fn run_id(&self) -> Option<&str> {
        self.id.agent.as_ref()?;
        Some(disk::name(self.path.parent()?)).filter(|folder| is_run_id(folder))
    }

    pub fn len(&self) -> u64 {
        self.stamp.len
    }

    /// When it was last written, in Unix milliseconds.
    pub fn modified_at(&self) -> u64 {
        self.stamp.modified_at()
    }
}

impl Unreadable {
    /// `error` must name the path already, as those of [`crate::disk`] do.
    pub(crate) fn new(path: &Path, error: &io::Error) -> Self {
        Self { path: path.to_owned(), cause: error.to_string() }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}
