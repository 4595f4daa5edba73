//! Keeps track of a transcript that may not exist yet, and may move to another project folder.

use std::{
    io,
    path::{Path, PathBuf},
};

use ccmsg_protocol::Sid;

use super::{Catalogue, Recency};
use crate::{
    disk, packed,
    source::{Source, TranscriptId},
};

pub struct Locator {
    catalogue: Catalogue,
    id: TranscriptId,
    path: Option<PathBuf>,
    present: bool,
}

impl Locator {
    /// For a session's own transcript. `guess` is where it is expected.
    pub fn new(catalogue: &Catalogue, sid: &Sid, guess: Option<PathBuf>) -> Self {
        Self::of(catalogue, TranscriptId::session(sid), guess)
    }

    /// For a session's transcript or an agent's.
    pub fn of(catalogue: &Catalogue, id: TranscriptId, guess: Option<PathBuf>) -> Self {
        Self { catalogue: catalogue.clone(), id, path: guess, present: false }
    }

    /// The transcript's path. Unless `urgent`, one that was already missing may be found a moment late.
    pub fn locate(&mut self, urgent: bool) -> io::Result<Option<&Path>> {
        let was_present = self.present;
        self.present = match &self.path {
            // A copy gives way to its transcript when that comes back.
            Some(path) if !packed::is_packed(path) => disk::stamp(path)?.is_some(),
            _ => false,
        };
        if !self.present
            && let Some(path) = self.search(urgent || was_present)?
        {
            self.path = Some(path);
            self.present = true;
        }
        Ok(self.path())
    }

    fn search(&self, urgent: bool) -> io::Result<Option<PathBuf>> {
        let sid = &self.id.sid;
        let found =
            if urgent { self.catalogue.find(sid) } else { self.catalogue.find_as_of(sid, Recency::Heard) };
        let Some(session) = found? else { return Ok(None) };
        if self.id.agent.is_none() {
            return Ok(Some(session.path));
        }
        let agents = self.catalogue.agents(&session)?;
        Ok(agents.into_iter().find(|agent| agent.id == self.id).map(|agent| agent.path))
    }

    /// Opens the transcript, wherever it is now. `None` if there is none.
    pub fn open(&mut self, urgent: bool) -> io::Result<Option<Source>> {
        if let Some(source) = self.open_where_it_was()?.filter(|source| !source.is_archived()) {
            return Ok(Some(source));
        }
        self.locate(urgent)?;
        self.open_where_it_was()
    }

    fn open_where_it_was(&self) -> io::Result<Option<Source>> {
        self.path().map_or(Ok(None), |path| Source::open(&self.id, path))
    }

    /// Where the transcript was when last looked for.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref().filter(|_| self.present)
    }

    /// What to watch in order to hear of the transcript's next change.
    pub fn watched(&self) -> Vec<PathBuf> {
        let homes = if self.present { &[] } else { self.catalogue.homes().paths() };
        self.path.iter().cloned().chain(homes.iter().map(|home| home.join("projects"))).collect()
    }
}
