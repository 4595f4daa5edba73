//! Lets one caller at a time type into each pane.

use std::{collections::BTreeSet, time::Duration};

use ccmsg_protocol::WireError;
use parking_lot::{Condvar, Mutex};

const WAIT_AT_MOST: Duration = Duration::from_secs(60);

/// A server's socket and a pane's id.
type Place = (String, String);

static TAKEN: Mutex<BTreeSet<Place>> = Mutex::new(BTreeSet::new());
static RELEASED: Condvar = Condvar::new();

/// The sole right to type into one pane, for as long as it is held.
pub(crate) struct Typist(Place);

impl Typist {
    /// Waits for the pane to be free. An inbox and a session being started are taken in the same way.
    pub(crate) fn wait_for(socket: &str, pane: &str) -> Result<Self, WireError> {
        let place = (socket.to_owned(), pane.to_owned());
        let mut taken = TAKEN.lock();
        RELEASED.wait_while_for(&mut taken, |taken| taken.contains(&place), WAIT_AT_MOST);
        if !taken.insert(place.clone()) {
            return Err(super::refusal("other requests are still at work on it"));
        }
        Ok(Self(place))
    }
}

impl Drop for Typist {
    fn drop(&mut self) {
        TAKEN.lock().remove(&self.0);
        RELEASED.notify_all();
    }
}
