//! Links a session's old id to its new one.
//!
//! After `/clear` the same process goes on under a new id. After a move to the background the old process
//! is parked, and names the job whose process goes on.

use std::{collections::BTreeMap, sync::Arc};

use ccmsg_protocol::{Sid, now_ms};
use ccmsg_watchers::{
    registry::{Running, Scan},
    repo::Checkout,
    status::Statuses,
    work::Cancel,
};

use super::{ledger::Ledger, presence::Presence};
use crate::state::sessions::StoredSession;

/// How long a job may take to start.
const MOVE_WITHIN_MS: u64 = 30_000;

/// Whether a parked session's job has yet to start. Until it has, the session has not ended.
pub(super) fn is_on_its_way(parked: &Running, scan: &Scan, ledger: &Ledger) -> bool {
    let parked_at = parked.parked.as_ref().and_then(|parked| parked.at);
    parked_at.is_some_and(|at| at.abs_diff(now_ms()) < MOVE_WITHIN_MS)
        && job_of(parked, scan).is_none()
        && ledger.get(&parked.sid).is_none_or(|row| row.connected && row.continued_in.is_none())
}

/// Notes the successor of each session that has lost its process to one.
pub(super) fn link(scan: &Scan, present: &BTreeMap<Sid, Presence>, ledger: &mut Ledger, statuses: &Statuses) {
    let has_process = |sid: &Sid| present.get(sid).is_some_and(|presence| presence.running.is_some());
    for parked in scan.parked.iter().filter(|parked| !has_process(&parked.sid)) {
        let Some(job) = job_of(parked, scan) else { continue };
        let row = match ledger.get(&parked.sid) {
            Some(row) if row.continued_in.is_some() || !ran_in(row, parked) => continue,
            Some(row) => StoredSession::clone(row),
            None => first_row(parked),
        };
        ledger.put(StoredSession { continued_in: Some(job.sid.clone()), ..row });
    }

    let orphans = ledger.connected().filter(|row| row.continued_in.is_none() && !has_process(&row.sid));
    for row in orphans.cloned().collect::<Vec<_>>() {
        if let Some(heir) = scan.running.iter().find(|process| ran_in(&row, process))
            && ledger.get(&heir.sid).is_none_or(|known| known.pid.is_none())
            && !is_older(heir, &row.sid, statuses)
        {
            ledger.change(&row.sid, |row| row.continued_in = Some(heir.sid.clone()));
        }
    }
}

/// A successor that ended with nothing said must not hide the conversation before it.
pub(super) fn unlink_if_empty(ended: &StoredSession, ledger: &mut Ledger) {
    if ended.is_empty && ended.continued_in.is_none() && ended.pid.is_some() {
        for sid in ledger.predecessors(&ended.sid) {
            ledger.change(&sid, |row| row.continued_in = None);
        }
    }
}

fn job_of<'a>(parked: &Running, scan: &'a Scan) -> Option<&'a Arc<Running>> {
    let job_id = &parked.parked.as_ref()?.job_id;
    scan.running.iter().find(|process| process.home == parked.home && process.job_id.as_ref() == Some(job_id))
}

fn ran_in(row: &StoredSession, process: &Running) -> bool {
    row.pid == Some(process.claim.pid) && row.connected_at == Some(process.claim.started_at)
}

/// `/resume` and `/branch` also change a process's id, but to that of a conversation with a past of its own.
fn is_older(heir: &Running, old: &Sid, statuses: &Statuses) -> bool {
    let replied_between = |sid: &Sid, running: Option<&Running>| {
        let status = statuses.get(sid, running);
        status.current(true, &Cancel::default()).ok()?.overview().outline.replied_between
    };
    match (replied_between(&heir.sid, Some(heir)), replied_between(old, None)) {
        (Some((heirs_first, _)), Some((_, last))) => heirs_first < last,
        _ => false,
    }
}

/// For a session that was parked before the broker saw it run.
fn first_row(parked: &Arc<Running>) -> StoredSession {
    let presence = Presence { running: Some(parked.clone()), ..Presence::default() };
    let row = presence.describe(&parked.sid, Checkout::default().place_of(&parked.cwd));
    StoredSession { last_seen_at: now_ms(), ..row }
}
