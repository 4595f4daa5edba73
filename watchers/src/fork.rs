//! Where a forked session stops being a copy of its ancestor.

use std::{collections::HashSet, io, time::SystemTime};

use ccmsg_protocol::{ForkOrigin, Sid, WireError};

use crate::{
    catalogue::{Catalogue, Listed},
    digest::{Digest, Reading, Seen},
    record::Record,
    work::Cancel,
};

/// From this version on, a copied reply says where it came from.
const MARKS_COPIES_SINCE: [u64; 3] = [2, 1, 328];

/// `None` for a session that is no fork, or whose ancestor's transcript is gone.
pub fn origin(catalogue: &Catalogue, sid: &Sid, cancel: &Cancel) -> Result<Option<ForkOrigin>, WireError> {
    let listed = catalogue.require(sid)?;
    let fork = Lineage::read(&listed, cancel)?;
    if fork.uuids.is_empty() || (fork.sources.is_empty() && fork.opens_with_its_own_reply == Some(true)) {
        return Ok(None);
    }
    // The marks name the last session that had a turn of its own.
    let mut best: Option<(usize, Sid)> = None;
    if let Some(named) =
        fork.sources.last().and_then(|named| named.parse::<Sid>().ok()).filter(|it| it != sid)
    {
        let Some(ancestor) = catalogue.find(&named)? else { return Ok(None) };
        best = Some((fork.run_shared_with(&Lineage::read(&ancestor, cancel)?), named));
    }
    // One that had none, or any in a version that leaves no marks, shows by sharing a longer run.
    let mut siblings = catalogue.list().transcripts;
    siblings.retain(|sibling| sibling.path.parent() == listed.path.parent() && born(sibling) < born(&listed));
    siblings.sort_by_cached_key(born);
    for sibling in siblings {
        let run_so_far = best.as_ref().map_or(0, |(run, _)| *run);
        if run_so_far == fork.uuids.len() || fork.own_reply_at.is_some_and(|at| run_so_far >= at) {
            break;
        }
        let other = Lineage::read(&sibling, cancel)?;
        let is_descendant =
            other.sources.contains(sid) || (fork.sources.is_empty() && !other.sources.is_empty());
        let run = fork.run_shared_with(&other);
        if run > run_so_far && !is_descendant {
            best = Some((run, sibling.sid));
        }
    }
    Ok(best.filter(|(run, _)| *run > 0).map(|(run, sid)| ForkOrigin {
        sid,
        boundary_uuid: fork.uuids[run - 1].1.clone(),
        copied: run as u64,
    }))
}

#[derive(Default)]
struct Lineage {
    /// Each record id with its hash, in file order.
    uuids: Vec<(u64, String)>,
    seen: Seen,
    /// The sessions that copied records name, in file order.
    sources: Vec<String>,
    /// Whether the first reply is unmarked although its version would have marked a copy.
    opens_with_its_own_reply: Option<bool>,
    /// The place of the first such reply, which no copied run can pass.
    own_reply_at: Option<usize>,
}

impl Lineage {
    fn read(transcript: &Listed, cancel: &Cancel) -> io::Result<Self> {
        let mut reading = Reading::default();
        if let Some(source) = transcript.open()? {
            reading.catch_up(&source, cancel)?;
        }
        Ok(reading.digest)
    }

    /// By membership and not position, since forking a compacted session reorders what it keeps.
    fn run_shared_with(&self, other: &Self) -> usize {
        let theirs: HashSet<u64> = other.uuids.iter().map(|(key, _)| *key).collect();
        self.uuids.iter().take_while(|(key, _)| theirs.contains(key)).count()
    }
}

impl Digest for Lineage {
    fn apply(&mut self, record: &Record<'_>) {
        let Some(uuid) = Seen::key(record.uuid).zip(record.uuid.string()) else { return };
        if !self.seen.is_new(record.uuid) {
            return;
        }
        let source = record.copied_from.string();
        if record.is_real_reply() {
            let version = record.version.text().unwrap_or_default();
            let own = source.is_none()
                && version.split('.').map(|it| it.parse().unwrap_or(0)).ge(MARKS_COPIES_SINCE);
            self.opens_with_its_own_reply.get_or_insert(own);
            self.own_reply_at = self.own_reply_at.or(own.then_some(self.uuids.len()));
        }
        self.sources.extend(source.filter(|source| self.sources.last() != Some(source)));
        self.uuids.push(uuid);
    }
}

fn born(transcript: &Listed) -> Option<SystemTime> {
    let metadata = transcript.path.metadata().ok()?;
    metadata.created().or_else(|_| metadata.modified()).ok()
}
