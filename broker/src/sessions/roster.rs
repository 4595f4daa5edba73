//! Which sessions are connected, and which were. It is kept current whether or not anyone
//! listens, so that after a crash it can say what was running.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::Arc,
};

use ccmsg_protocol::{HelloArgs, Sid, now_ms};
use ccmsg_watchers::{
    homes::Homes,
    registry::{Check, Registry, Running, Scan},
    work::Cancel,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{
    Sessions,
    ledger::{Ledger, Past},
    presence::{Greeting, Presence, add_transcript},
    state::State,
    succession,
};
use crate::state::{database::Database, sessions::StoredSession};

/// How stale `last_seen_at` can be for an idle session that ended while the broker was down.
const RECORD_EVERY_MS: u64 = 5 * 60 * 1000;

pub(crate) struct Roster {
    /// Held for a whole scan.
    pub(super) scanning: Mutex<(Registry, Ledger)>,
    /// By connection.
    greetings: Mutex<HashMap<u64, (Sid, Greeting)>>,
    view: Mutex<Arc<View>>,
    pub(super) hint: Arc<Notify>,
    changed: watch::Sender<()>,
}

/// The roster at one moment.
#[derive(Default)]
pub(crate) struct View {
    /// Oldest first.
    pub(crate) processes: Vec<Arc<Running>>,
    /// The sessions that run, or have greeted, or both.
    pub(crate) connected: BTreeMap<Sid, Arc<State>>,
    pub(crate) past: Arc<Past>,
    /// Why sessions may be missing.
    pub(crate) cannot_tell: Vec<String>,
}

/// Keeps a session that greeted on the roster for as long as it is held.
pub(crate) struct GreetingGuard {
    sessions: Arc<Sessions>,
    connection: u64,
}

impl Sessions {
    /// The roster as it is this moment. Blocks.
    pub(crate) fn rescan(&self) -> Arc<View> {
        self.rescan_with(Check::Thorough)
    }

    pub(super) fn rescan_with(&self, check: Check) -> Arc<View> {
        let (registry, ledger) = &mut *self.roster.scanning.lock();
        let before = self.roster.view();
        let scan = registry.scan(check);
        let mut present = self.who_is_present(&scan, ledger, &before);
        succession::link(&scan, &present, ledger, &self.statuses);
        self.record_ended(&present, ledger, &before);

        let mut connected = BTreeMap::new();
        for (sid, presence) in &mut present {
            let known = before.connected.get(sid).cloned();
            let state = known.unwrap_or_else(|| State::new(self, sid, presence.running.as_deref()));
            record_connected(&state, presence, ledger);
            connected.insert(sid.clone(), state);
        }
        ledger.save();
        let past = ledger.past();
        for (sid, mut presence) in present {
            presence.previous_sids = past.previous_sids(&sid);
            // A move to the background copies the last turn, which stays seen.
            let mut ids = std::iter::once(&sid).chain(presence.previous_sids.iter().rev());
            presence.seen_turn_at = ids.find_map(|sid| ledger.get(sid)?.seen_turn_at);
            connected[&sid].set_presence(presence);
        }

        let cannot_tell = scan.doubts.into_iter().map(|doubt| doubt.cause).collect();
        let view = Arc::new(View { processes: scan.running, connected, past, cannot_tell });
        *self.roster.view.lock() = view.clone();
        if !view.is_like(&before) {
            self.roster.changed.send_replace(());
            self.announce_roster(&before, &view);
        }
        view
    }

    /// Takes a session off the ended list, and says whether it was there. Blocks.
    pub(crate) fn forget_ended(&self, sid: &Sid) -> anyhow::Result<bool> {
        self.rescan();
        let was_listed = self.roster.scanning.lock().1.forget(sid)?;
        self.rescan();
        Ok(was_listed)
    }

    /// Notes that a person has looked at the turn that finished at this time. Blocks.
    pub(super) fn note_seen(&self, sid: &Sid, turn_at: u64) {
        self.roster.scanning.lock().1.change(sid, |row| row.seen_turn_at = Some(turn_at));
        self.rescan_with(Check::Quick);
    }

    fn who_is_present(&self, scan: &Scan, ledger: &Ledger, before: &View) -> BTreeMap<Sid, Presence> {
        let mut present: BTreeMap<Sid, Presence> = BTreeMap::new();
        let on_their_way =
            scan.parked.iter().filter(|parked| succession::is_on_its_way(parked, scan, ledger));
        for process in on_their_way.chain(&scan.running) {
            let presence = present.entry(process.sid.clone()).or_default();
            presence.running = Some(process.clone());
            presence.doubt = scan.doubt_about_entry(process).map(str::to_owned);
            if process.is_waiting() && process.parked.is_none() {
                presence.waiting.get_or_insert_with(|| process.clone());
            }
        }
        let mut greetings: Vec<(Sid, Greeting)> = self.roster.greetings.lock().values().cloned().collect();
        greetings.sort_by_key(|(_, greeting)| greeting.at);
        for (sid, greeting) in greetings.into_iter().filter(|(sid, _)| !scan.spares.contains(sid)) {
            present.entry(sid).or_default().greeting = Some(greeting);
        }
        // One that ran when the broker stopped has not been seen to end while its entry is out of reach.
        for row in ledger.connected().filter(|_| !scan.doubts.is_empty()) {
            let doubt = row.config_dir.as_ref().and_then(|home| scan.doubt_about(Path::new(home), row.pid));
            if doubt.is_some() && before.newest_process(&row.sid).is_none() {
                present.entry(row.sid.clone()).or_default().doubt = doubt.map(str::to_owned);
            }
        }
        present
    }

    fn record_ended(&self, present: &BTreeMap<Sid, Presence>, ledger: &mut Ledger, before: &View) {
        let ended: Vec<_> =
            ledger.connected().filter(|row| !present.contains_key(&row.sid)).cloned().collect();
        for row in ended {
            let mut row = StoredSession { connected: false, ..Arc::unwrap_or_clone(row) };
            let state = before.connected.get(&row.sid);
            if let Some(state) = state {
                state.add_place(&mut row);
                row.last_seen_at = now_ms();
            }
            let status = self.statuses.get(&row.sid, None);
            let overview = status.current(true, &Cancel::default()).map(|current| current.overview().clone());
            if let Ok(overview) = &overview {
                add_transcript(&mut row, overview);
                row.continued_in = row.continued_in.or(overview.outline.continued_in.clone());
                if state.is_none() {
                    // It ended while the broker was down, and was last seen by its last write.
                    row.last_seen_at = row.last_seen_at.max(overview.modified_at.unwrap_or(0));
                }
            }
            succession::unlink_if_empty(&row, ledger);
            ledger.put(row);
        }
    }
}

/// Stores what is known of a connected session, if that has changed or was stored long ago.
fn record_connected(state: &State, presence: &mut Presence, ledger: &mut Ledger) {
    let now = now_ms();
    let stored = ledger.get(&state.sid).cloned();
    if presence.running.is_none() {
        presence.remembered = stored.clone().filter(|row| row.config_dir.is_some());
    }
    let recent =
        stored.as_deref().filter(|row| row.connected && row.last_seen_at.abs_diff(now) < RECORD_EVERY_MS);
    let earlier = state.presence();
    if recent.is_some() && earlier.running == presence.running && earlier.greeting == presence.greeting {
        return;
    }
    let mut row = presence.describe(&state.sid, &state.place_of(presence.cwd().unwrap_or_default()));
    row.seen_turn_at = stored.as_ref().and_then(|stored| stored.seen_turn_at);
    row.last_seen_at = recent.map_or(now, |recent| recent.last_seen_at);
    if recent != Some(&row) {
        ledger.put(StoredSession { last_seen_at: now, ..row });
    }
}

impl Roster {
    pub(super) fn load(homes: &Homes, database: &Database) -> anyhow::Result<Self> {
        Ok(Self {
            scanning: Mutex::new((Registry::new(homes), Ledger::load(database)?)),
            greetings: Mutex::default(),
            view: Mutex::default(),
            hint: Arc::default(),
            changed: watch::Sender::default(),
        })
    }

    /// Blocks.
    pub(crate) fn note_signalled(&self, entry: &Running) {
        self.scanning.lock().0.note_signalled(entry.clone());
    }

    /// Tells of each change of the view.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// The roster as last scanned.
    pub(crate) fn view(&self) -> Arc<View> {
        self.view.lock().clone()
    }
}

impl View {
    pub(crate) fn newest_process(&self, sid: &Sid) -> Option<&Running> {
        self.processes.iter().rfind(|process| process.sid == *sid).map(Arc::as_ref)
    }

    /// The state of a connected session, unless it has gone on under a new id and only a helper stays.
    pub(crate) fn state(&self, sid: &Sid) -> Option<&Arc<State>> {
        self.connected.get(sid).filter(|_| self.past.successor(sid).is_none())
    }

    fn is_like(&self, other: &Self) -> bool {
        self.processes == other.processes
            && self.connected.keys().eq(other.connected.keys())
            && Arc::ptr_eq(&self.past, &other.past)
            && self.cannot_tell == other.cannot_tell
    }
}

impl GreetingGuard {
    pub(crate) fn new(sessions: &Arc<Sessions>, connection: u64, sid: Sid, hello: HelloArgs) -> Self {
        let greeting = Greeting { hello: Arc::new(hello), at: now_ms() };
        sessions.roster.greetings.lock().insert(connection, (sid, greeting));
        sessions.roster.hint.notify_one();
        Self { sessions: sessions.clone(), connection }
    }
}

impl Drop for GreetingGuard {
    fn drop(&mut self) {
        self.sessions.roster.greetings.lock().remove(&self.connection);
        self.sessions.roster.hint.notify_one();
    }
}
