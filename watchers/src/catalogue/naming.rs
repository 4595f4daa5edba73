//! Finds the sessions that a name fits.

use std::io;

use ccmsg_protocol::{NamedBy, Sid};

use super::{Catalogue, Facts, Listed, Name, Recency, Unreadable, names::Names};
use crate::work::Cancel;

/// The sessions that a name fits, of those that have a transcript.
pub struct Named {
    pub sessions: Vec<(Sid, NamedBy)>,
    /// Where more may be.
    pub unreadable: Vec<Unreadable>,
}

impl Catalogue {
    /// Transcripts whose facts have never been read. Whoever reads them whole for another purpose
    /// spares [`Catalogue::named`] the work.
    pub fn never_read(&self) -> Vec<Listed> {
        let unread = self.index(Recency::Now).unread();
        unread.into_iter().filter(|unread| unread.is_first_reading).map(|unread| unread.listed).collect()
    }

    /// The transcripts of the sessions whose id begins so. It reads none.
    pub fn with_id_from(&self, start: &str) -> Vec<Listed> {
        let index = self.index(Recency::Now);
        let sessions = index.sessions.iter().filter(|(sid, _)| sid.starts_with(start));
        sessions.filter_map(|(_, session)| session.listed().cloned()).collect()
    }

    /// Reads whatever facts are behind, and then looks at every session.
    pub fn named(&self, name: &Name, cancel: &Cancel) -> io::Result<Named> {
        let unread = self.index(Recency::Now).unread();
        let mut unreadable = Vec::new();
        for listed in unread.into_iter().map(|unread| unread.listed) {
            cancel.check()?;
            if let Err(error) = self.facts(&listed, cancel) {
                unreadable.push(Unreadable::new(&listed.path, &error));
            }
        }
        let index = &mut *self.index_as_it_is();
        unreadable.extend(index.unreadable());
        let names = index.names.get_or_insert_with(|| {
            let mut names = Names::default();
            for (sid, session) in &index.sessions {
                names.add(sid, session.facts.digest.name(), session.facts.digest.cwd.as_deref());
            }
            names
        });
        let sessions = names.named(name).filter_map(|(sid, how)| Some((sid.parse().ok()?, how))).collect();
        Ok(Named { sessions, unreadable })
    }

    /// Whether all of a home's sessions are there.
    pub fn is_whole_home(&self, place: &Unreadable) -> bool {
        self.homes().paths().iter().any(|home| place.path == home.join("projects"))
    }

    /// A session's facts as they were last read, and whether it is archived.
    pub fn remembered(&self, sid: &Sid) -> Option<(Facts, bool)> {
        let index = self.index_as_it_is();
        let session = index.sessions.get(sid)?;
        Some((session.facts.digest.clone(), session.listed().is_some_and(|listed| listed.archived)))
    }

    /// Keeps the facts that have been read once current, so that no title outlives its transcript's.
    pub(crate) fn read_on(&self) {
        let unread = self.index(Recency::Heard).unread();
        for unread in unread.iter().filter(|unread| !unread.is_first_reading) {
            // Whoever asks for this session next is told of the error.
            let _ = self.facts(&unread.listed, &Cancel::default());
        }
    }
}
