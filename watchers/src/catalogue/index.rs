//! What is known of every session, and how a look at the disk changes it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use ccmsg_protocol::Sid;

use super::{Facts, Listed, Listing, Unreadable, changes::Changed, names::Names, walk};
use crate::{archive::Shelves, digest::Reading, source::Stamp};

#[derive(Default)]
pub(super) struct Index {
    pub(super) sessions: HashMap<Sid, Session>,
    /// The cause, for each place of which nothing can be told.
    pub(super) unreadable: BTreeMap<PathBuf, String>,
    /// Sessions whose facts may be behind their transcript.
    pub(super) behind: HashSet<Sid>,
    /// Built on demand, and dropped when a session or its name changes.
    pub(super) names: Option<Names>,
    /// Rises whenever a transcript is deleted or rewritten.
    pub(super) losses: u64,
    /// The sessions of those transcripts, until they are taken.
    pub(super) rewritten: HashSet<Sid>,
    /// It differs from the stored one by more than appends.
    pub(super) is_unsaved: bool,
    /// Sessions whose files have changed, until [`Index::settle`].
    touched: HashSet<Sid>,
    /// Files that are gone, each with whether its deletion was reported. Likewise.
    lost: Vec<(Listed, bool)>,
}

#[derive(Default)]
pub(super) struct Session {
    /// Nearly always one. The most recently written comes first.
    pub(super) files: Vec<Listed>,
    /// Files as they were last seen, in places that cannot be looked at now.
    pub(super) away: Vec<Listed>,
    /// Sole copies in the archive.
    pub(super) archived: Vec<Listed>,
    /// Of the transcript that its id stands for.
    pub(super) facts: Reading<Facts>,
}

/// A transcript whose facts need reading.
pub(super) struct Unread {
    pub(super) listed: Listed,
    pub(super) is_first_reading: bool,
}

impl Session {
    /// The transcript that the session's id stands for.
    pub(super) fn listed(&self) -> Option<&Listed> {
        self.files.first().or_else(|| self.archived.first().filter(|_| self.away.is_empty()))
    }

    /// That one and its duplicates. A copy whose transcript has come back is none.
    pub(super) fn transcripts(&self) -> impl Iterator<Item = &Listed> {
        let is_back = |copy: &Listed| {
            self.files.iter().any(|file| file.home == copy.home && file.project() == copy.project())
        };
        self.files.iter().chain(self.archived.iter().filter(move |copy| !is_back(copy)))
    }
}

impl Index {
    /// Takes in a session as an earlier run left it, to be corrected by the first look at the disk.
    pub(super) fn restore(&mut self, sid: Sid, files: Vec<Listed>, facts: Reading<Facts>) {
        self.touched.insert(sid.clone());
        self.sessions.insert(sid, Session { files, facts, ..Session::default() });
    }

    /// Likewise for what the archive holds, so that each transcript which has a copy is either found or missed.
    pub(super) fn with_copies(mut self, copies: Listing) -> Self {
        self.unreadable.extend(copies.unreadable.into_iter().map(|place| (place.path, place.cause)));
        for listed in copies.transcripts {
            self.touched.insert(listed.sid.clone());
            let session = self.sessions.entry(listed.sid.clone()).or_default();
            if listed.archived {
                session.archived.push(listed);
            } else if session.files.iter().all(|known| known.path != listed.path) {
                session.files.push(listed);
            }
        }
        self
    }

    pub(super) fn take_sole_copy(&mut self, copy: Listed) {
        self.touched.insert(copy.sid.clone());
        let archived = &mut self.sessions.entry(copy.sid.clone()).or_default().archived;
        archived.retain(|known| known.path != copy.path);
        archived.push(copy);
    }

    pub(super) fn forget_sole_copy(&mut self, sid: &Sid, path: &Path) {
        if let Some(session) = self.sessions.get_mut(sid) {
            session.archived.retain(|known| known.path != path);
            self.touched.insert(sid.clone());
            self.note_loss(sid);
        }
    }

    /// Takes in what was `found` by looking at all of `place`: a home's `projects`, or one project.
    pub(super) fn replace_folder(&mut self, place: &Path, found: Listing, changed: &Changed) {
        let is_inside = |listed: &Listed| is_within(&listed.path, place);
        let had_some =
            |(_, session): &(&Sid, &Session)| session.files.iter().chain(&session.away).any(is_inside);
        let sids: Vec<Sid> = self.sessions.iter().filter(had_some).map(|(sid, _)| sid.clone()).collect();
        self.replace(place, &sids, found, changed);
    }

    /// Likewise where `place` can only have held files of `sids`.
    pub(super) fn replace(&mut self, place: &Path, sids: &[Sid], found: Listing, changed: &Changed) {
        self.unreadable.retain(|path, _| !is_within(path, place));
        self.unreadable.extend(found.unreadable.into_iter().map(|place| (place.path, place.cause)));
        let present: HashSet<_> = found.transcripts.iter().map(|listed| listed.path.as_os_str()).collect();
        let is_missing = |listed: &mut Listed| {
            is_within(&listed.path, place) && !present.contains(listed.path.as_os_str())
        };
        for sid in sids {
            let Some(session) = self.sessions.get_mut(sid) else { continue };
            let mut missing: Vec<Listed> = session.files.extract_if(.., is_missing).collect();
            missing.extend(session.away.extract_if(.., is_missing));
            for listed in missing {
                let was_deleted = changed.paths.get(&listed.path) == Some(&true);
                self.take_missing(listed, was_deleted);
            }
        }
        drop(present);
        for listed in found.transcripts {
            self.take_found(listed);
        }
    }

    fn take_missing(&mut self, listed: Listed, was_deleted: bool) {
        self.touched.insert(listed.sid.clone());
        if !was_deleted && self.is_out_of_reach(&listed.path) {
            self.sessions.entry(listed.sid.clone()).or_default().away.push(listed);
        } else {
            self.note_loss(&listed.sid);
            self.lost.push((listed, was_deleted));
        }
    }

    fn note_loss(&mut self, sid: &Sid) {
        self.losses += 1;
        self.rewritten.insert(sid.clone());
        self.is_unsaved = true;
    }

    /// Whether a file that cannot be found may well be there. That is so under a folder that cannot be
    /// read, behind a link that leads nowhere, and when its home has no `projects` folder at all.
    fn is_out_of_reach(&mut self, file: &Path) -> bool {
        let places: Vec<&Path> = file.ancestors().take(3).collect();
        if places.iter().any(|place| self.unreadable.contains_key(*place)) {
            return true;
        }
        let is_away = |place: &&Path| !place.exists() && (place.is_symlink() || Some(place) == places.last());
        let Some(place) = places.iter().copied().rev().find(is_away) else { return false };
        let cause = format!("{} held sessions and is not there now", place.display());
        self.unreadable.insert(place.to_owned(), cause);
        true
    }

    fn take_found(&mut self, listed: Listed) {
        let session = self.sessions.entry(listed.sid.clone()).or_default();
        let is_same = |known: &Listed| known.path.as_os_str() == listed.path.as_os_str();
        session.away.retain(|known| !is_same(known));
        let Some(known) = session.files.iter_mut().find(|known| is_same(known)) else {
            self.touched.insert(listed.sid.clone());
            self.names = None;
            self.is_unsaved = true;
            session.files.reserve_exact(1);
            session.files.push(listed);
            return;
        };
        let before = known.stamp;
        let sid = listed.sid.clone();
        let now = listed.stamp;
        *known = Listed { id: known.id.clone(), ..listed };
        if now != before {
            let has_only_grown = now.inode == before.inode && now.len > before.len;
            if !has_only_grown && before != Stamp::default() {
                self.note_loss(&sid);
            }
            self.touched.insert(sid);
        }
    }

    /// Ends a round of changes. A file that moved has been both missed and found by now.
    pub(super) fn settle(&mut self, shelves: &Shelves) {
        for (lost, was_deleted) in std::mem::take(&mut self.lost) {
            let remaining = self.sessions.get(&lost.sid).map_or(&[][..], |session| &session.files);
            if let Some(copy) = shelves.settle(&lost, was_deleted, remaining) {
                self.take_sole_copy(copy);
            }
        }
        for sid in std::mem::take(&mut self.touched) {
            let Some(session) = self.sessions.get_mut(&sid) else { continue };
            session.files.sort_by_key(|listed| Reverse(listed.stamp.modified));
            session.archived.sort_by_key(|listed| Reverse(listed.stamp.modified));
            for (rank, listed) in session.files.iter_mut().chain(&mut session.archived).enumerate() {
                let of_path = || crc32fast::hash(listed.path.as_os_str().as_encoded_bytes());
                listed.id.duplicate = (rank > 0).then(of_path);
            }
            if session.listed().is_some() {
                self.behind.insert(sid);
                continue;
            }
            self.names = None;
            self.behind.remove(&sid);
            if session.away.is_empty() {
                self.sessions.remove(&sid);
            }
        }
    }

    /// Keeps facts that were read, unless they are older than those that it has.
    pub(super) fn take_facts(&mut self, sid: &Sid, mut facts: Reading<Facts>) {
        let Some(session) = self.sessions.get_mut(sid) else { return };
        let is_current = session.listed().is_some_and(|listed| facts.is_current(&listed.stamp));
        if !is_current && facts.stamp().changed_at() < session.facts.stamp().changed_at() {
            return;
        }
        let restarted = facts.take_restarted();
        let (old, new) = (&session.facts.digest, &facts.digest);
        if old.name() != new.name() || old.cwd != new.cwd {
            self.names = None;
            self.is_unsaved = true;
        }
        self.is_unsaved |= session.facts.end() == 0 && facts.end() > 0;
        if is_current && !facts.awaits_check() {
            self.behind.remove(sid);
        } else {
            self.behind.insert(sid.clone());
        }
        session.facts = facts;
        if restarted {
            self.note_loss(sid);
        }
    }

    /// The transcript that an id stands for. An error if it is in a place that cannot be looked at.
    pub(super) fn find(&self, sid: &Sid) -> io::Result<Option<Listed>> {
        let session = self.sessions.get(sid);
        if let Some(listed) = session.and_then(Session::listed) {
            return Ok(Some(listed.clone()));
        }
        let was_in = |place: &Path| match session {
            Some(session) => session.away.iter().any(|listed| listed.path.starts_with(place)),
            None => walk::sid_of(place).as_ref() == Some(sid),
        };
        match self.unreadable.iter().find(|(place, _)| was_in(place)) {
            Some((_, cause)) => Err(io::Error::other(cause.clone())),
            None => Ok(None),
        }
    }

    /// The transcripts whose facts need reading.
    pub(super) fn unread(&mut self) -> Vec<Unread> {
        let mut unread = Vec::new();
        self.behind.retain(|sid| {
            let Some(session) = self.sessions.get(sid) else { return false };
            let Some(listed) = session.listed() else { return false };
            if session.facts.is_current(&listed.stamp) {
                return session.facts.awaits_check();
            }
            unread.push(Unread {
                listed: listed.clone(),
                is_first_reading: session.facts.stamp() == Stamp::default(),
            });
            true
        });
        unread
    }

    pub(super) fn unreadable(&self) -> Vec<Unreadable> {
        self.unreadable
            .iter()
            .map(|(path, cause)| Unreadable { path: path.clone(), cause: cause.clone() })
            .collect()
    }
}

/// As `Path::starts_with`, for paths that are spelled alike. It is many times quicker.
fn is_within(path: &Path, place: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(place.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/'))
}
