//! The one answer to "which sessions exist, and where is this transcript?".

mod facts;
mod listed;
mod locator;
pub mod walk;

use std::{cmp::Reverse, collections::HashSet, io, path::Path, sync::Arc};

use ccmsg_protocol::{ErrorCode, Sid, WireError};
pub use facts::Facts;
pub use listed::{Listed, Listing, Unreadable};
pub use locator::Locator;

use crate::{
    digest::Reading,
    disk,
    homes::Homes,
    source::{Source, TranscriptId},
    work::Cancel,
};

#[derive(Clone)]
pub struct Catalogue(Arc<Homes>);

impl Catalogue {
    /// `state` is the broker's state folder.
    pub fn open(homes: &Homes, _state: &Path) -> Self {
        Self(Arc::new(homes.clone()))
    }

    pub fn homes(&self) -> &Homes {
        &self.0
    }

    /// Every session's transcript as it is now.
    pub fn list(&self) -> Listing {
        let mut all = Listing::default();
        for home in self.homes().paths() {
            let listing = walk::home(&home.as_path().into());
            all.transcripts.extend(listing.transcripts);
            all.unreadable.extend(listing.unreadable);
        }
        all.transcripts.sort_by_key(|listed| Reverse(listed.stamp.modified));
        let mut met = HashSet::new();
        for listed in &mut all.transcripts {
            if !met.insert(listed.sid.clone()) {
                listed.id.duplicate = Some(crc32fast::hash(listed.path.as_os_str().as_encoded_bytes()));
            }
        }
        all
    }

    /// A session's transcript; the most recently written, should there be several. `None` means that
    /// it has none, and an error that this cannot be told.
    pub fn find(&self, sid: &Sid) -> io::Result<Option<Listed>> {
        let name = format!("{}.jsonl", **sid);
        let mut copies = Vec::new();
        for home in self.homes().paths() {
            for project in disk::list(&home.join("projects"))? {
                let path = project.join(&name);
                if let Some(stamp) = disk::stamp(&path)? {
                    copies.push(Listed::new(TranscriptId::session(sid), &home.as_path().into(), path, stamp));
                }
            }
        }
        Ok(copies.into_iter().max_by_key(|copy| copy.stamp.modified))
    }

    /// As [`Catalogue::find`], for an op that cannot do without the transcript.
    pub fn require(&self, sid: &Sid) -> Result<Listed, WireError> {
        self.find(sid)?.ok_or_else(|| no_transcript(sid))
    }

    /// A session's transcript, opened.
    pub fn source(&self, sid: &Sid) -> Result<Source, WireError> {
        self.require(sid)?.open()?.ok_or_else(|| no_transcript(sid))
    }

    /// The transcripts of all agents below a session.
    pub fn agents(&self, session: &Listed) -> io::Result<Vec<Listed>> {
        walk::agents(session)
    }

    /// A transcript's current facts.
    pub fn facts(&self, listed: &Listed, cancel: &Cancel) -> io::Result<Facts> {
        let mut reading = Reading::<Facts>::default();
        if let Some(source) = listed.open()? {
            reading.catch_up(&source, cancel)?;
        }
        Ok(reading.digest)
    }

    /// Takes the facts that another reader gathered on its way, so that they need no reading.
    #[allow(dead_code)]
    pub(crate) fn learn<D>(&self, _listed: &Listed, _reading: &Reading<D>, _facts: &Facts) {}
}

fn no_transcript(sid: &Sid) -> WireError {
    ErrorCode::NotFound.because(format!("session {} has no transcript", **sid))
}
