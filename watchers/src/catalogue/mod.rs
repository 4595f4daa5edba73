//! The one answer to "which sessions exist, and where is this transcript?".
//!
//! It keeps an index of the homes, corrects it by file events before each answer, and stores it with
//! each session's facts, so that listing and naming read no transcript twice.

mod archived;
mod changes;
mod facts;
mod index;
mod listed;
mod locator;
mod names;
mod naming;
mod stored;
mod survey;
pub mod walk;

use std::{
    fs::DirBuilder,
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use ccmsg_protocol::{ErrorCode, Sid, WireError};
use changes::Changes;
pub use facts::Facts;
use index::{Index, Session};
pub use listed::{Listed, Listing, Unreadable};
pub use locator::Locator;
pub use names::Name;
pub use naming::Named;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use survey::Survey;

use crate::{archive::Shelves, digest::Reading, disk, homes::Homes, source::Source, work::Cancel};

#[derive(Clone)]
pub struct Catalogue(Arc<Parts>);

struct Parts {
    homes: Homes,
    /// Its own, in the state folder.
    folder: PathBuf,
    changes: Changes,
    shelves: Shelves,
    /// `None` until it is first needed, so that the broker starts at once.
    state: Mutex<Option<State>>,
    saving: Mutex<()>,
}

struct State {
    index: Index,
    surveys: Vec<Survey>,
}

/// How recent an answer must be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recency {
    /// As of the events that have arrived.
    Heard,
    /// As of this call.
    Now,
    /// As of this call, trusting no event.
    Walked,
}

impl Catalogue {
    /// `state` is the broker's state folder.
    pub fn open(homes: &Homes, state: &Path) -> Self {
        let folder = disk::resolve(&state.join("catalogue"));
        // Without it nothing is stored and every answer reads the folders.
        let _ = DirBuilder::new().mode(0o700).create(&folder);
        let changes = Changes::start(&folder);
        Self(Arc::new(Parts {
            homes: homes.clone(),
            folder,
            changes,
            shelves: Shelves::open(homes, state.join("archive")),
            state: Mutex::new(None),
            saving: Mutex::new(()),
        }))
    }

    pub fn homes(&self) -> &Homes {
        &self.0.homes
    }

    /// Every session's transcript as it is now.
    pub fn list(&self) -> Listing {
        self.list_where(|_| true)
    }

    /// As [`Catalogue::list`], without the cost of copying those that are not wanted.
    pub fn list_where(&self, is_wanted: impl Fn(&Listed) -> bool) -> Listing {
        let index = self.index(Recency::Now);
        let files = index.sessions.values().flat_map(Session::transcripts).filter(|listed| is_wanted(listed));
        let mut listing = Listing { transcripts: files.cloned().collect(), unreadable: index.unreadable() };
        drop(index);
        for listed in listing.transcripts.iter_mut().filter(|listed| listed.is_linked) {
            if let Ok(Some(stamp)) = disk::stamp(&listed.path) {
                listed.stamp = stamp;
            }
        }
        listing
    }

    /// The places of which nothing can be told.
    pub fn unreadable(&self) -> Vec<Unreadable> {
        self.index(Recency::Now).unreadable()
    }

    /// A session's transcript; the most recently written, should there be several. `None` means that
    /// none is known, and an error that one is, in a place that cannot be looked at.
    pub fn find(&self, sid: &Sid) -> io::Result<Option<Listed>> {
        if let Ok(Some(listed)) = self.find_as_of(sid, Recency::Heard) {
            return Ok(Some(listed));
        }
        self.find_as_of(sid, Recency::Now)
    }

    fn find_as_of(&self, sid: &Sid, recency: Recency) -> io::Result<Option<Listed>> {
        let Some(listed) = self.index(recency).find(sid)? else { return Ok(None) };
        Ok(disk::stamp(&listed.path)?.map(|stamp| Listed { stamp, ..listed }))
    }

    /// As [`Catalogue::find`] for each of many sessions, as of this call. It asks the system only once.
    pub fn finder(&self) -> impl Fn(&Sid) -> io::Result<Option<Listed>> {
        self.update(Recency::Now);
        |sid| self.index_as_it_is().find(sid)
    }

    /// As [`Catalogue::find`], for an op that cannot do without the transcript.
    pub fn require(&self, sid: &Sid) -> Result<Listed, WireError> {
        self.find(sid)?.ok_or_else(|| self.none_found(sid, ErrorCode::NotFound))
    }

    /// The error for a session that was not found: `unknown`, unless it may be where nobody can look.
    pub fn none_found(&self, sid: &Sid, unknown: ErrorCode) -> WireError {
        let index = self.index(Recency::Heard);
        match index.unreadable.iter().find(|(place, _)| walk::sid_of(place).is_none()) {
            Some((_, cause)) => ErrorCode::InternalError
                .because(format!("cannot tell whether session {} exists: {cause}", **sid)),
            None => unknown.because(format!("no session has the id {}", **sid)),
        }
    }

    /// A session's transcript, opened.
    pub fn source(&self, sid: &Sid) -> Result<Source, WireError> {
        self.require(sid)?.open()?.ok_or_else(|| self.none_found(sid, ErrorCode::NotFound))
    }

    /// The transcripts of all agents below a session.
    pub fn agents(&self, session: &Listed) -> io::Result<Vec<Listed>> {
        if session.has_folder { walk::agents(session) } else { Ok(Vec::new()) }
    }

    /// A transcript's current facts. It reads only what has not been read before.
    pub fn facts(&self, listed: &Listed, cancel: &Cancel) -> io::Result<Facts> {
        let mut reading = Reading::default();
        if listed.id.is_primary()
            && let Some(session) = self.index_as_it_is().sessions.get(&listed.sid)
        {
            reading = session.facts.clone();
        }
        if reading.is_current(&listed.stamp) {
            return Ok(reading.digest);
        }
        let Some(source) = listed.open()? else { return Ok(Facts::default()) };
        reading.catch_up(&source, cancel)?;
        let facts = reading.digest.clone();
        self.keep(listed, reading);
        Ok(facts)
    }

    /// Takes the facts that another reader gathered on its way, so that they need no reading.
    pub(crate) fn learn<D>(&self, listed: &Listed, reading: &Reading<D>, facts: &Facts) {
        self.keep(listed, reading.beside(facts.clone()));
    }

    fn keep(&self, listed: &Listed, facts: Reading<Facts>) {
        if listed.id.is_primary() {
            self.index_as_it_is().take_facts(&listed.sid, facts);
        }
    }

    /// Whether the session has a transcript, within reach or not.
    pub(crate) fn knows(&self, sid: &Sid) -> bool {
        self.index_as_it_is().sessions.contains_key(sid)
    }

    pub(crate) fn update(&self, recency: Recency) {
        drop(self.index(recency));
    }

    /// Rises whenever a transcript is deleted or rewritten.
    pub(crate) fn losses(&self) -> u64 {
        self.index_as_it_is().losses
    }

    /// The sessions whose transcript has been deleted or rewritten since this was last called.
    pub fn take_rewritten(&self) -> Vec<Sid> {
        self.index_as_it_is().rewritten.drain().collect()
    }

    /// Returns early once a transcript has come, gone or been touched.
    pub(crate) fn wait_for_change(&self, at_most: Duration) {
        self.0.changes.wait(at_most);
    }

    /// Ends the current or the next [`Catalogue::wait_for_change`].
    pub(crate) fn interrupt(&self) {
        self.0.changes.interrupt();
    }

    /// Stores the index if it has changed by more than appends, which cost little to read again.
    pub fn save(&self) -> io::Result<()> {
        let _alone = self.0.saving.lock();
        let bytes = match &mut *self.0.state.lock() {
            Some(State { index, .. }) if index.is_unsaved => {
                index.is_unsaved = false;
                stored::encode(index)
            }
            _ => return Ok(()),
        };
        stored::write(&self.0.folder, &bytes)
    }

    fn index(&self, recency: Recency) -> MappedMutexGuard<'_, Index> {
        let changes = &self.0.changes;
        if recency != Recency::Heard {
            changes.flush();
        }
        MutexGuard::map(self.0.state.lock(), |state| {
            let State { index, surveys } = state.get_or_insert_with(|| State {
                index: stored::load(&self.0.folder, self.homes()).with_copies(self.shelves().list()),
                surveys: self.homes().paths().iter().map(|home| Survey::new(home)).collect(),
            });
            let mut changed = changes.take();
            changed.anything |= recency == Recency::Walked;
            // No event tells that descriptors are to be had again, or that a link leads somewhere again.
            for place in index.unreadable.keys().filter(|place| place.is_file() || place.read_dir().is_ok()) {
                changed.paths.entry(place.clone()).or_default();
            }
            for survey in surveys {
                survey.update(index, changes, &changed);
            }
            index.settle(self.shelves());
            index
        })
    }

    /// Asks the system nothing, for what is done once for each of many sessions.
    fn index_as_it_is(&self) -> MappedMutexGuard<'_, Index> {
        match MutexGuard::try_map(self.0.state.lock(), |state| state.as_mut().map(|state| &mut state.index)) {
            Ok(index) => index,
            Err(unloaded) => {
                drop(unloaded);
                self.index(Recency::Heard)
            }
        }
    }
}
