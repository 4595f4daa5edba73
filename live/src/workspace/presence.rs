//! Which agent is attached, and whether it is there. Its lock is never held across IO.

use std::sync::Arc;

use ccmsg_protocol::{ErrorCode, LiveSession};
use parking_lot::Mutex;

use crate::{
    Agent,
    engine::Clock,
    error::{Result, refuse},
    limits,
};

/// Keeps an agent present until it is dropped, which starts the lease and never blocks.
#[must_use = "presence lasts only while this is held"]
pub struct Presence {
    seat: Arc<Seat>,
    tenure: u64,
}

/// The place of a workspace's one agent.
pub(crate) struct Seat {
    clock: Clock,
    occupant: Mutex<Occupant>,
}

#[derive(Default)]
struct Occupant {
    session: Option<LiveSession>,
    /// Rises when the agent changes, so that the last one's guards stop counting.
    tenure: u64,
    guards: usize,
    lease_end: u64,
    /// What the topics were last told.
    announced: bool,
}

impl Occupant {
    fn is_present(&self, now: u64) -> bool {
        self.guards > 0 || now < self.lease_end
    }

    fn renew(&mut self, now: u64) {
        self.lease_end = now + limits::LEASE.as_millis() as u64;
    }

    fn session_of(&self, agent: &Agent) -> Result<&LiveSession> {
        match &self.session {
            Some(session) if agent.owns(session) => Ok(session),
            _ => refuse(
                ErrorCode::Forbidden,
                "this agent is not the one attached to this workspace; attach first",
            ),
        }
    }
}

impl Seat {
    pub(super) fn new(session: Option<LiveSession>, clock: Clock) -> Self {
        Self { clock, occupant: Mutex::new(Occupant { session, ..Occupant::default() }) }
    }

    pub(crate) fn session(&self) -> Option<LiveSession> {
        self.occupant.lock().session.clone()
    }

    pub(crate) fn is_present(&self) -> bool {
        self.occupant.lock().is_present((self.clock)())
    }

    /// Whether presence has begun or ended since this was last asked.
    pub(crate) fn take_news(&self) -> bool {
        let mut occupant = self.occupant.lock();
        let present = occupant.is_present((self.clock)());
        std::mem::replace(&mut occupant.announced, present) != present
    }

    pub(crate) fn give_to(&self, agent: &Agent, session: LiveSession) {
        let mut occupant = self.occupant.lock();
        if occupant.session_of(agent).is_err() {
            occupant.tenure += 1;
            occupant.guards = 0;
        }
        occupant.session = Some(session);
        occupant.renew((self.clock)());
    }

    /// Refuses any agent but the attached one, whose call is a sign of life.
    pub(crate) fn admit(&self, agent: &Agent) -> Result<LiveSession> {
        let mut occupant = self.occupant.lock();
        let session = occupant.session_of(agent)?.clone();
        occupant.renew((self.clock)());
        Ok(session)
    }

    pub(crate) fn hold(self: &Arc<Self>, agent: &Agent) -> Result<Presence> {
        let mut occupant = self.occupant.lock();
        occupant.session_of(agent)?;
        occupant.guards += 1;
        Ok(Presence { seat: self.clone(), tenure: occupant.tenure })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let mut occupant = self.seat.occupant.lock();
        if occupant.tenure == self.tenure {
            occupant.guards -= 1;
            occupant.renew((self.seat.clock)());
        }
    }
}
