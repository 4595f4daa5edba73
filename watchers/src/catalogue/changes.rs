//! Which paths in the project folders have changed, from the system's file events.
//!
//! [`crate::watch`] gives hints that name no path and repeats them all, which at one interest for each
//! project would keep an idle broker busy.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use notify::{
    EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
    event::{ModifyKind, RemoveKind},
};
use parking_lot::{Condvar, Mutex};

use crate::disk;

/// On macOS one watch covers a tree for nothing, and each further one restarts the stream.
const WATCHES_TREES: bool = cfg!(target_os = "macos");
/// Past this, events count as lost and the folders are read instead.
const FLUSH_WITHIN: Duration = Duration::from_millis(250);

pub(super) struct Changes {
    inbox: Arc<Inbox>,
    watches: Mutex<Watches>,
    /// One flush at a time, so that an echo belongs to the one who waits for it.
    flushing: Mutex<()>,
}

/// What has happened since it was last taken.
#[derive(Default)]
pub(super) struct Changed {
    /// Each path, and whether it was seen being deleted, as opposed to moved or unmounted.
    pub(super) paths: HashMap<PathBuf, bool>,
    /// Events were lost, so anything may have.
    pub(super) anything: bool,
}

struct Inbox {
    /// A folder of our own. Events arrive in order, so its event follows all earlier ones.
    sounding_board: PathBuf,
    state: Mutex<State>,
    echo: Condvar,
    pressing: Condvar,
}

#[derive(Default)]
struct State {
    changed: Changed,
    /// Something other than a write has happened.
    is_pressing: bool,
    echoed: bool,
}

struct Watches {
    system: Option<RecommendedWatcher>,
    heard: HashSet<PathBuf>,
    /// Folders whose changes will not be heard.
    unheard: HashSet<PathBuf>,
}

impl Changes {
    pub(super) fn start(own_folder: &Path) -> Self {
        let inbox = Arc::new(Inbox {
            sounding_board: own_folder.to_owned(),
            state: Mutex::default(),
            echo: Condvar::new(),
            pressing: Condvar::new(),
        });
        let receiver = inbox.clone();
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let system =
            RecommendedWatcher::new(move |event| receiver.receive(event), config).and_then(|mut system| {
                system.watch(own_folder, RecursiveMode::NonRecursive)?;
                Ok(system)
            });
        let watches = Watches { system: system.ok(), heard: HashSet::new(), unheard: HashSet::new() };
        Self { inbox, watches: Mutex::new(watches), flushing: Mutex::new(()) }
    }

    /// Watches a home's `projects` folder. Call it again when another folder has taken that place.
    pub(super) fn watch_projects(&self, projects: &Path) {
        let mode = if WATCHES_TREES { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        self.watches.lock().renew(projects, mode);
    }

    /// Watches one project's folder, unless it is watched already and cannot be another one by now.
    pub(super) fn watch_project(&self, folder: &Path, may_be_another: bool) {
        let mut watches = self.watches.lock();
        if (may_be_another || !watches.heard.contains(folder)) && (!WATCHES_TREES || folder.is_symlink()) {
            watches.renew(folder, RecursiveMode::NonRecursive);
        }
    }

    /// Waits for the events of all that has happened so far.
    pub(super) fn flush(&self) {
        let _alone = self.flushing.lock();
        let hears_all = self.watches.lock().hears_all();
        self.inbox.state.lock().echoed = false;
        // Setting a time takes no room, so this works on a full disk too.
        let sounded = hears_all
            && File::open(&self.inbox.sounding_board)
                .and_then(|folder| folder.set_modified(SystemTime::now()))
                .is_ok();
        let mut state = self.inbox.state.lock();
        if sounded {
            self.inbox.echo.wait_while_for(&mut state, |state| !state.echoed, FLUSH_WITHIN);
        }
        state.changed.anything |= !state.echoed;
    }

    pub(super) fn take(&self) -> Changed {
        std::mem::take(&mut self.inbox.state.lock().changed)
    }

    /// Returns early once something other than a write has happened.
    pub(super) fn wait(&self, at_most: Duration) {
        let mut state = self.inbox.state.lock();
        self.inbox.pressing.wait_while_for(&mut state, |state| !state.is_pressing, at_most);
        state.is_pressing = false;
    }

    /// Ends the current or the next [`Changes::wait`].
    pub(super) fn interrupt(&self) {
        self.inbox.state.lock().is_pressing = true;
        self.inbox.pressing.notify_all();
    }
}

impl Inbox {
    fn receive(&self, event: notify::Result<notify::Event>) {
        let mut state = self.state.lock();
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            state.changed.anything = true;
            return;
        };
        let is_deletion = matches!(event.kind, EventKind::Remove(RemoveKind::File | RemoveKind::Folder));
        let is_write = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)));
        for path in event.paths {
            if path.starts_with(&self.sounding_board) {
                state.echoed |= path == self.sounding_board;
                self.echo.notify_all();
            } else {
                state.is_pressing |= !is_write;
                *state.changed.paths.entry(path).or_default() |= is_deletion;
            }
        }
        if state.is_pressing {
            self.pressing.notify_all();
        }
    }
}

impl Watches {
    fn renew(&mut self, folder: &Path, mode: RecursiveMode) {
        let Some(system) = &mut self.system else { return };
        if self.heard.remove(folder) {
            // Fails when it went with its folder.
            let _ = system.unwatch(folder);
        }
        self.unheard.remove(folder);
        // One that cannot be opened has nothing to hear, and its parent tells when that changes.
        if folder.read_dir().is_err() {
            return;
        }
        let is_heard = !disk::is_on_network(folder) && system.watch(folder, mode).is_ok();
        if is_heard { &mut self.heard } else { &mut self.unheard }.insert(folder.to_owned());
    }

    fn hears_all(&self) -> bool {
        self.system.is_some() && self.unheard.is_empty()
    }
}
