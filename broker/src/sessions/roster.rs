//! Which sessions are connected, and which were. It is kept current whether or not anyone
//! listens, so that after a crash it can say what was running.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{Arc, Once},
    time::Duration,
};

use ccmsg_protocol::{HelloArgs, InstanceId, LastLiveSession, Sid, Topic, now_ms};
use ccmsg_watchers::{
    catalogue::Catalogue,
    registry::{Registry, Running},
    repo::Place,
    status::Glance,
    work::Cancel,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::Sessions;
use crate::{
    budget::{self, Upkeep},
    state::{database::Database, last_live},
};

const KEEP_ENDED_MS: u64 = 7 * 24 * 3600 * 1000;
/// How stale `last_seen_at` can be for an idle session that ended while the broker was down.
const RECORD_EVERY_MS: u64 = 5 * 60 * 1000;
const PACE: Duration = Duration::from_millis(10);

pub(crate) struct Roster {
    scan: Mutex<Scan>,
    greetings: Mutex<HashMap<u64, (Sid, Greeting)>>,
    view: Mutex<Arc<View>>,
    hint: Arc<Notify>,
    changed: watch::Sender<()>,
}

/// The roster at one moment.
#[derive(Default, PartialEq)]
pub(crate) struct View {
    /// Oldest first.
    pub(crate) processes: Vec<Running>,
    pub(crate) connected: BTreeMap<Sid, Connected>,
    /// Newest first.
    pub(crate) ended: Vec<LastLiveSession>,
}

/// A session that runs, or has greeted, or both.
#[derive(Default, PartialEq)]
pub(crate) struct Connected {
    /// Its newest process.
    pub(crate) running: Option<Running>,
    pub(crate) greeting: Option<Greeting>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Greeting {
    pub(crate) hello: Arc<HelloArgs>,
    at: u64,
}

/// Keeps a session that greeted on the roster for as long as it is held.
pub(crate) struct GreetingGuard {
    sessions: Arc<Sessions>,
    connection: u64,
}

struct Scan {
    catalogue: Catalogue,
    instance: InstanceId,
    registry: Registry,
    database: Database,
    /// What the database should hold.
    known: BTreeMap<Sid, last_live::Row>,
    unsaved: Vec<Sid>,
}

impl Sessions {
    /// Rescans whenever a registry or a greeting changes. It runs for as long as the broker.
    pub(crate) async fn keep(self: Arc<Self>) {
        let hint = self.roster.hint.clone();
        let watch = self.watcher.watch(move || hint.notify_one());
        watch.set(self.catalogue.homes().paths().iter().map(|home| Registry::folder(home)).collect());
        loop {
            self.roster.hint.notified().await;
            let sessions = self.clone();
            if let Err(error) = budget::run_upkeep(Upkeep::Fixed, move |_| Ok(sessions.rescan()?)).await {
                tracing::warn!("cannot read the session registry: {error}");
            }
            tokio::time::sleep(PACE).await;
        }
    }

    /// The roster as it is this moment. Blocks.
    pub(crate) fn rescan(&self) -> io::Result<Arc<View>> {
        let mut scan = self.roster.scan.lock();
        let greetings: Vec<(Sid, Greeting)> = self.roster.greetings.lock().values().cloned().collect();
        let view = Arc::new(scan.run(greetings, &self.roster.view())?);
        if std::mem::replace(&mut *self.roster.view.lock(), view.clone()) != view {
            for topic in [Topic::Agents, Topic::Peers, Topic::Sessions, Topic::SessionErrors] {
                self.cells.poke(&topic);
            }
            self.roster.changed.send_replace(());
        }
        Ok(view)
    }

    /// Takes a session off `last_live`, and says whether it was there. Blocks.
    pub(crate) fn forget_ended(&self, sid: &Sid) -> anyhow::Result<bool> {
        self.rescan()?;
        let mut scan = self.roster.scan.lock();
        let listed = scan.known.get(sid).is_some_and(|row| !row.connected);
        if listed {
            last_live::save(&scan.database, [(sid, None)])?;
            scan.known.remove(sid);
        }
        drop(scan);
        self.rescan()?;
        Ok(listed)
    }
}

impl Roster {
    pub(crate) fn load(
        catalogue: &Catalogue,
        instance: &InstanceId,
        database: &Database,
    ) -> anyhow::Result<Self> {
        let scan = Scan {
            catalogue: catalogue.clone(),
            instance: instance.clone(),
            registry: Registry::new(catalogue.homes()),
            known: last_live::load(database, instance)?,
            database: database.clone(),
            unsaved: Vec::new(),
        };
        Ok(Self {
            scan: Mutex::new(scan),
            greetings: Mutex::default(),
            view: Mutex::default(),
            hint: Arc::default(),
            changed: watch::Sender::default(),
        })
    }

    /// Blocks.
    pub(crate) fn note_signalled(&self, entry: &Running) {
        self.scan.lock().registry.note_signalled(entry.clone());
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

impl GreetingGuard {
    pub(crate) fn new(sessions: &Arc<Sessions>, connection: u64, sid: Sid, hello: HelloArgs) -> Self {
        sessions
            .roster
            .greetings
            .lock()
            .insert(connection, (sid, Greeting { hello: Arc::new(hello), at: now_ms() }));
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

impl View {
    pub(crate) fn newest_process(&self, sid: &Sid) -> Option<&Running> {
        self.connected.get(sid)?.running.as_ref()
    }
}

impl Connected {
    /// What the registry and the greeting say of the session, and what its transcript adds.
    pub(crate) fn describe(
        &self,
        sid: &Sid,
        instance: &InstanceId,
        glance: Option<&Glance>,
    ) -> LastLiveSession {
        let (running, hello) =
            (self.running.as_ref(), self.greeting.as_ref().map(|greeting| &*greeting.hello));
        let stated = |field: fn(&HelloArgs) -> &Option<String>| hello.and_then(|hello| field(hello).clone());
        let cwd =
            running.map(|it| it.cwd.clone()).or(stated(|it| &it.cwd)).or_else(|| glance?.fold().cwd.clone());
        let place = Place::of(cwd.as_deref().unwrap_or_default());
        let mut session = LastLiveSession {
            sid: sid.clone(),
            instance: instance.clone(),
            repo: place.repo.or(stated(|it| &it.repo)).unwrap_or_default(),
            ws: place.ws.or(stated(|it| &it.ws)).unwrap_or_default(),
            cwd: cwd.unwrap_or_default(),
            repo_root: place
                .root
                .map(|root| root.to_string_lossy().into_owned())
                .or(stated(|it| &it.repo_root)),
            branch: place.branch.or(stated(|it| &it.branch)),
            config_dir: running.map(|it| it.home.to_string_lossy().into_owned()),
            connected_at: running.map(|it| it.claim.started_at).or(self.greeting.as_ref().map(|it| it.at)),
            last_seen_at: now_ms(),
            title: running.and_then(|it| it.name.clone()).or(stated(|it| &it.title)),
            model: stated(|it| &it.model),
            effort: stated(|it| &it.effort),
            transcript_path: None,
        };
        glance.inspect(|glance| add_transcript(&mut session, glance, self.has_chosen_title()));
        session
    }

    fn has_chosen_title(&self) -> bool {
        self.running.as_ref().is_some_and(|it| it.name.is_some() && !it.name_is_derived)
    }
}

fn add_transcript(session: &mut LastLiveSession, glance: &Glance, has_chosen_title: bool) {
    let fold = glance.fold();
    if !has_chosen_title {
        session.title = fold.title.clone().or(fold.made_up_title.clone()).or(session.title.take());
    }
    if fold.context.model.is_some() {
        (session.model, session.effort) = (fold.context.model.clone(), fold.context.effort.clone());
    }
    session.transcript_path = glance.locator().path().map(|path| path.to_string_lossy().into_owned());
}

impl Scan {
    fn run(&mut self, mut greetings: Vec<(Sid, Greeting)>, before: &View) -> io::Result<View> {
        let processes = self.registry.running()?;
        let mut connected: BTreeMap<Sid, Connected> = BTreeMap::new();
        for process in &processes {
            connected.entry(process.sid.clone()).or_default().running = Some(process.clone());
        }
        greetings.sort_by_key(|(_, greeting)| greeting.at);
        for (sid, greeting) in greetings {
            connected.entry(sid).or_default().greeting = Some(greeting);
        }
        self.record_connected(&connected, before);
        self.record_ended(&connected, before);
        self.save();

        let mut ended: Vec<_> =
            self.known.values().filter(|row| !row.connected).map(|row| row.session.clone()).collect();
        ended.sort_by_key(|session| std::cmp::Reverse(session.last_seen_at));
        Ok(View { processes, connected, ended })
    }

    fn record_connected(&mut self, connected: &BTreeMap<Sid, Connected>, before: &View) {
        let now = now_ms();
        for (sid, session) in connected {
            let known = self.known.get(sid);
            let is_recent = known.is_some_and(|row| row.session.last_seen_at + RECORD_EVERY_MS > now);
            if is_recent && before.connected.get(sid) == Some(session) {
                continue;
            }
            let row = match self.known.remove(sid) {
                // A helper can outlive its session's process, and knows less than the registry did.
                Some(known) if session.running.is_none() && known.session.config_dir.is_some() => {
                    last_live::Row {
                        session: LastLiveSession { last_seen_at: now, ..known.session },
                        connected: true,
                        ..known
                    }
                }
                _ => last_live::Row {
                    session: session.describe(sid, &self.instance, None),
                    connected: true,
                    has_chosen_title: session.has_chosen_title(),
                },
            };
            self.known.insert(sid.clone(), row);
            self.unsaved.push(sid.clone());
        }
    }

    fn record_ended(&mut self, connected: &BTreeMap<Sid, Connected>, before: &View) {
        let now = now_ms();
        self.known.retain(|sid, row| {
            let just_ended = row.connected && !connected.contains_key(sid);
            if just_ended {
                let mut glance = Glance::new(&self.catalogue, sid, None);
                if glance.refresh(true, &Cancel::default()).is_ok() {
                    add_transcript(&mut row.session, &glance, row.has_chosen_title);
                }
                // One that ended while the broker was down was last seen by its last write.
                let seen_at =
                    if before.connected.contains_key(sid) { Some(now) } else { glance.modified_at() };
                row.session.last_seen_at = row.session.last_seen_at.max(seen_at.unwrap_or(0));
                row.connected = false;
            }
            let keep = row.connected || row.session.last_seen_at + KEEP_ENDED_MS > now;
            self.unsaved.extend((just_ended || !keep).then(|| sid.clone()));
            keep
        });
    }

    /// What cannot be saved now, on a full disk say, is tried again at each scan.
    fn save(&mut self) {
        static WARNED: Once = Once::new();
        self.unsaved.sort();
        self.unsaved.dedup();
        if !self.unsaved.is_empty() {
            match last_live::save(&self.database, self.unsaved.iter().map(|sid| (sid, self.known.get(sid)))) {
                Ok(()) => self.unsaved.clear(),
                Err(error) => {
                    WARNED.call_once(|| tracing::warn!("cannot save the list of sessions: {error}"))
                }
            }
        }
    }
}
