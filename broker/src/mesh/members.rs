//! The other brokers, as far as this one has heard. Plain state: the time is passed in.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use ccmsg_protocol::{InstanceId, InstanceInfo};
use tokio_util::sync::CancellationToken;

use super::{
    message::{Card, Subject},
    seal::Run,
};

pub(super) const BEAT_EVERY: Duration = Duration::from_secs(2);
pub(super) const LOST_AFTER: Duration = Duration::from_secs(6);
/// NATS's word that nobody listens is not authenticated, so the member gets this long to deny it.
pub(super) const DENY_BOUNCE_WITHIN: Duration = Duration::from_millis(500);
const FORGET_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub(super) struct Members {
    by_instance: BTreeMap<InstanceId, Member>,
    /// Those that were lost or found since this was last taken.
    pub(super) changed: Vec<InstanceId>,
}

struct Member {
    run: Run,
    card: Card,
    lost_at: Instant,
    /// Anything to all that is numbered lower than its card is a replay.
    card_sequence: u64,
    /// Cancelled once an answer from it can no longer be expected.
    tenure: CancellationToken,
}

/// How to reach a member now.
pub(super) struct Contact {
    pub(super) run: Run,
    pub(super) clock_ms: u64,
    pub(super) tenure: CancellationToken,
}

impl Members {
    pub(super) fn list(&self) -> impl Iterator<Item = InstanceInfo> {
        self.by_instance.iter().map(|(id, it)| InstanceInfo {
            id: id.clone(),
            host: it.card.host.clone(),
            reachable: it.is_reachable(),
        })
    }

    pub(super) fn contact(&self, instance: &InstanceId) -> Option<Contact> {
        let member = self.by_instance.get(instance).filter(|member| member.is_reachable())?;
        Some(Contact { run: member.run, clock_ms: member.card.clock_ms, tenure: member.tenure.clone() })
    }

    /// The reachable members that run a session, or serve a workspace.
    pub(super) fn active(&self, subject: &Subject) -> Vec<InstanceId> {
        let holders = self.by_instance.iter().filter(|(_, member)| {
            member.is_reachable()
                && match subject {
                    Subject::Session(sid) => member.card.running.contains(sid),
                    Subject::Workspace(name) => member.card.workspaces.contains(name),
                }
        });
        holders.map(|(instance, _)| instance.clone()).collect()
    }

    pub(super) fn admit(&mut self, run: Run, sequence: u64, card: Card, now: Instant) {
        let instance = card.instance.clone();
        let tenure = match self.by_instance.remove(&instance) {
            Some(known)
                if known.is_reachable() && known.run == run && known.card.connections == card.connections =>
            {
                known.tenure
            }
            earlier => {
                self.changed.push(instance.clone());
                earlier.inspect(|earlier| earlier.tenure.cancel());
                CancellationToken::new()
            }
        };
        self.by_instance.insert(
            instance,
            Member { run, card, lost_at: now + LOST_AFTER, card_sequence: sequence, tenure },
        );
    }

    /// Notes a sign of life, and returns the tenure of the reachable member that gave it.
    pub(super) fn heard(&mut self, run: Run, sequence: u64, now: Instant) -> Option<CancellationToken> {
        let member = self.reachable(run).filter(|member| sequence >= member.card_sequence)?;
        member.lost_at = now + LOST_AFTER;
        Some(member.tenure.clone())
    }

    /// Takes a member's beat, and says whether its card is still the one held.
    pub(super) fn beat(&mut self, run: Run, card_version: u64, clock_ms: u64) -> bool {
        self.reachable(run).is_some_and(|member| {
            member.card.clock_ms = clock_ms;
            member.card.version >= card_version
        })
    }

    /// Counts a member as lost from then on, unless it is heard from. False if that was no news.
    pub(super) fn doubt(&mut self, run: Run, lost_at: Instant) -> bool {
        self.reachable(run)
            .filter(|member| lost_at < member.lost_at)
            .map(|member| member.lost_at = lost_at)
            .is_some()
    }

    pub(super) fn lose_all(&mut self, now: Instant) {
        self.by_instance.values_mut().for_each(|member| member.lost_at = member.lost_at.min(now));
    }

    /// Applies the time, and returns when it next should be.
    pub(super) fn expire(&mut self, now: Instant) -> Option<Instant> {
        self.by_instance.retain(|instance, member| {
            let forgotten = now >= member.lost_at + FORGET_AFTER;
            if forgotten || (now >= member.lost_at && member.is_reachable()) {
                member.tenure.cancel();
                self.changed.push(instance.clone());
            }
            !forgotten
        });
        self.by_instance.values().filter(|member| member.is_reachable()).map(|member| member.lost_at).min()
    }

    fn reachable(&mut self, run: Run) -> Option<&mut Member> {
        self.by_instance.values_mut().find(|member| member.run == run && member.is_reachable())
    }
}

impl Member {
    fn is_reachable(&self) -> bool {
        !self.tenure.is_cancelled()
    }
}
