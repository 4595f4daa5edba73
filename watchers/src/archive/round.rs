//! One round of looking after the archive, and the thread that repeats it.

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use ccmsg_protocol::now_ms;

use super::{Archive, copy::Copy, follow::Following, shelf::Policy};
use crate::{
    catalogue::{Listed, Recency},
    disk::{self, Stamp},
    platform,
    work::{Cancel, Pace},
};

const TICK: Duration = Duration::from_secs(1);
/// A broker that has just started is about to be asked something, and leaves the cores to that.
const FIRST_ROUND_AFTER: Duration = Duration::from_secs(15);
/// A transcript is copied once it has been left alone for this long, or has waited for the second.
const QUIET_MS: u64 = 60_000;
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

/// How closely a round looks.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Depth {
    /// At the sessions whose transcripts have changed.
    Changed,
    /// At the stamp of every file and copy.
    Stamps,
    /// At every byte.
    Bytes,
}

/// What the thread remembers between rounds.
#[derive(Default)]
struct Schedule {
    /// Each transcript's stamp when it was last taken up.
    taken_up: HashMap<PathBuf, Stamp>,
    /// Since when each has been changing with no rest.
    waiting: HashMap<PathBuf, Instant>,
    policies: Vec<Policy>,
}

impl Archive {
    pub(crate) fn look_after(&self, cancel: &Cancel) {
        platform::lower_thread_priority();
        let mut schedule = Schedule::default();
        let mut following_edits = Pace::new(TICK, 20).resting_at_most(Duration::from_secs(60));
        let mut routine = Pace::new(Duration::from_secs(30), 1000)
            .starting_after(FIRST_ROUND_AFTER)
            .resting_at_most(Duration::from_secs(60));
        let mut thorough = Pace::new(Duration::from_secs(600), 1000)
            .starting_after(FIRST_ROUND_AFTER)
            .resting_at_most(Duration::from_secs(3600));
        let mut losses = 0;
        while cancel.check().is_ok() {
            thorough.run(|| {
                schedule.forget_the_taken_up();
                let _ = self.round(Depth::Stamps, cancel, |listed| schedule.is_due(listed));
            });
            routine.run(|| {
                schedule
                    .note_policies(self.catalogue.shelves().served().map(|shelf| shelf.policy().0).collect());
                let _ = self.round(Depth::Changed, cancel, |listed| schedule.is_due(listed));
            });
            // An edit is followed at once, since it may be the scrubbing of a secret.
            if losses != self.catalogue.losses() {
                following_edits.run(|| {
                    losses = self.catalogue.losses();
                    let _ = self.round(Depth::Changed, cancel, |listed| self.has_stale_copy(listed));
                });
            }
            thread::sleep(TICK);
        }
    }

    fn has_stale_copy(&self, listed: &Listed) -> bool {
        let copy = self.catalogue.shelves().of(listed).copy_of(&listed.path);
        !copy.is_current(&listed.stamp) && copy.exists()
    }

    /// Fails only when it is cancelled. Whatever else goes wrong is noted as a problem.
    pub(super) fn round(
        &self,
        depth: Depth,
        cancel: &Cancel,
        mut is_due: impl FnMut(&Listed) -> bool,
    ) -> io::Result<()> {
        let policies = self.prepare_shelves(depth);
        let mut transcripts = self.catalogue.list().transcripts;
        // The oldest are the nearest to the clean-up.
        transcripts.sort_by_key(Listed::modified_at);
        for listed in &transcripts {
            cancel.check()?;
            let outcome = if listed.archived && depth > Depth::Changed {
                self.check(listed, depth, cancel)
            } else if !listed.archived && is_due(listed) {
                self.take_up(listed, policies[&*listed.home], depth, cancel)
            } else {
                continue;
            };
            cancel.check()?;
            self.note(&listed.path, outcome);
        }
        if depth > Depth::Changed {
            self.forget_the_gone(&transcripts);
        }
        Ok(())
    }

    /// Has every vanished transcript judged by the circumstances that held, and then notes the new ones.
    fn prepare_shelves(&self, depth: Depth) -> HashMap<PathBuf, Policy> {
        let shelves = self.catalogue.shelves();
        let identities: Vec<_> = shelves.served().map(|shelf| shelf.projects_identity()).collect();
        self.catalogue.update(if depth > Depth::Changed { Recency::Walked } else { Recency::Now });
        let _working = self.working.lock();
        let mut policies = HashMap::new();
        for (shelf, identity) in shelves.served().zip(identities) {
            let (mut policy, _) = shelf.policy();
            if let (Policy::Keep, Some(identity)) = (policy, identity) {
                let outcome = shelf.note_circumstances(identity, &shelves.workshop);
                if outcome.is_err() {
                    policy = Policy::Paused;
                }
                self.note(&shelf.folder, outcome);
            }
            policies.insert(shelf.home.to_path_buf(), policy);
        }
        policies
    }

    fn take_up(&self, transcript: &Listed, policy: Policy, depth: Depth, cancel: &Cancel) -> io::Result<()> {
        let _working = self.working.lock();
        let shelves = self.catalogue.shelves();
        let shelf = shelves.of(transcript);
        let copy = shelf.copy_of(&transcript.path);
        // The person may have changed their mind since the round began.
        let policy = if shelf.is_turned_off() { Policy::Off } else { policy };
        let is_wanted = match policy {
            Policy::Keep => copy.exists() || !self.is_excluded(transcript),
            Policy::Paused | Policy::Off => copy.exists(),
        };
        if !is_wanted || shelf.problem().is_some() {
            return Ok(());
        }
        let following = Following {
            catalogue: &self.catalogue,
            shelves,
            shelf,
            transcript,
            verify: depth == Depth::Bytes,
            cancel,
        };
        let outcome = if policy == Policy::Off { following.let_go() } else { following.run() };
        match outcome {
            // It was cut shorter meanwhile, and comes up again with its new stamp.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            outcome => disk::if_present(outcome).map(drop),
        }
    }

    /// Looks for damage in a sole copy and those beside it.
    fn check(&self, listed: &Listed, depth: Depth, cancel: &Cancel) -> io::Result<()> {
        let session = Copy(listed.path.clone());
        if session.metadata()?.is_none() {
            self.catalogue.forget_sole_copy(&listed.sid, &listed.path);
        }
        let beside = session.beside()?.into_iter().map(|(_, copy)| copy);
        for copy in beside.chain([session.clone()]) {
            let Some(packed) = disk::if_present(copy.open())? else { continue };
            if depth == Depth::Bytes || !packed.is_untouched() {
                let outcome = packed.unpack_to(&mut io::sink(), cancel);
                if cancel.check().is_ok() {
                    packed.set_untouched(outcome.is_ok());
                }
                outcome.map_err(|error| disk::naming(&copy.file(), error))?;
            }
        }
        Ok(())
    }
}

impl Schedule {
    fn is_due(&mut self, listed: &Listed) -> bool {
        if self.taken_up.get(&listed.path) == Some(&listed.stamp) {
            return false;
        }
        let is_quiet = now_ms().abs_diff(listed.modified_at()) > QUIET_MS;
        let waiting_since = self.waiting.entry(listed.path.clone()).or_insert_with(Instant::now);
        let is_due = is_quiet || waiting_since.elapsed() > LONGEST_WAIT;
        if is_due {
            self.waiting.remove(&listed.path);
            self.taken_up.insert(listed.path.clone(), listed.stamp);
        }
        is_due
    }

    fn note_policies(&mut self, policies: Vec<Policy>) {
        if self.policies != policies {
            self.policies = policies;
            self.forget_the_taken_up();
        }
    }

    /// Makes every transcript due again, and forgets those that are gone.
    fn forget_the_taken_up(&mut self) {
        self.taken_up.clear();
        self.waiting.retain(|_, since| since.elapsed() < 2 * LONGEST_WAIT);
    }
}
