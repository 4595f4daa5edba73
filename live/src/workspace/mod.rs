//! One workspace: its lock, and the state that the topics show.

mod documents;
mod presence;
mod turn;
mod turns;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::{LiveData, LiveRequestsData, LiveWorkspace, WorkspaceName};
use parking_lot::Mutex;

pub use self::presence::Presence;
pub(crate) use self::{documents::TextFile, turn::Turn};
use self::{documents::Watched, presence::Seat};
use crate::{engine::Shared, error::Result, folder::Folder, store::Store};

pub(crate) struct Workspace {
    pub(crate) name: WorkspaceName,
    pub(crate) dir: String,
    /// Named at start-up, as opposed to added at run time.
    pub(crate) configured: bool,
    pub(crate) store: Store,
    pub(crate) seat: Arc<Seat>,
    state: Mutex<State>,
}

/// A copy of the current rows, so that a topic's value costs no query.
#[derive(Default)]
pub(crate) struct State {
    /// In order of last change.
    turns: Vec<Turn>,
    last_seq: u64,
    last_edit_id: Option<String>,
    /// Least recently read first.
    watched: Vec<Watched>,
    /// The time that the broker was down is not held against an agent.
    opened_at: u64,
    /// The journal may hold a commit that was cut short.
    pub(crate) unsettled: bool,
    /// The topics have news.
    pub(crate) changed: bool,
}

/// What an op works with while it holds the workspace's lock.
pub(crate) struct Context<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) store: &'a Store,
    pub(crate) seat: &'a Seat,
    pub(crate) state: &'a mut State,
    pub(crate) folder: Folder,
    pub(crate) now: u64,
}

impl Workspace {
    /// Loads a workspace and recovers it. One whose folder is away is recovered once it is back.
    pub(crate) fn open(shared: &Shared, name: WorkspaceName, dir: String, configured: bool) -> Result<Self> {
        let store = shared.database.store(&name, &dir)?;
        let mut state = State {
            last_seq: store.last_seq()?,
            last_edit_id: store.edit_ids(None, None, 1)?.pop(),
            opened_at: (shared.clock)(),
            unsettled: true,
            ..State::default()
        };
        state.remember(store.current_turns()?);
        let seat = Arc::new(Seat::new(store.session()?, shared.clock.clone()));
        let workspace = Self { name, dir, configured, store, seat, state: Mutex::new(state) };
        if let (Err(error), _) = workspace.run(shared, |context| context.watch_undecided()) {
            tracing::warn!(workspace = workspace.name.as_str(), %error, "a workspace is not usable yet");
        }
        Ok(workspace)
    }

    /// Runs an op after any overdue recovery and expiry. Also says whether the topics have news.
    pub(crate) fn run<T>(
        &self,
        shared: &Shared,
        op: impl FnOnce(&mut Context) -> Result<T>,
    ) -> (Result<T>, bool) {
        let mut state = self.state.lock();
        let result = self.folder(shared).and_then(|folder| {
            let now = (shared.clock)();
            let mut context =
                Context { shared, store: &self.store, seat: &self.seat, state: &mut state, folder, now };
            if context.state.unsettled {
                context.recover()?;
            }
            context.expire()?;
            op(&mut context)
        });
        (result, std::mem::take(&mut state.changed) | self.seat.take_news())
    }

    /// Opened for each op, so that a folder that was replaced is followed.
    pub(crate) fn folder(&self, shared: &Shared) -> Result<Folder> {
        Folder::open(Path::new(&self.dir), &shared.guard)
    }

    pub(crate) fn row(&self) -> LiveWorkspace {
        LiveWorkspace {
            name: self.name.clone(),
            dir: self.dir.clone(),
            attached: self.seat.is_present(),
            app: None,
            proxy: None,
        }
    }

    pub(crate) fn view(&self) -> LiveData {
        let state = self.state.lock();
        let turns = state.turns_by_seq();
        LiveData {
            workspace: self.name.clone(),
            attached: self.seat.is_present(),
            session: self.seat.session(),
            requests: turns.iter().map(|turn| turn.request.clone()).collect(),
            previews: turns.iter().map(|turn| turn.preview.clone()).collect(),
            documents: state.documents(),
            last_edit_id: state.last_edit_id.clone(),
        }
    }

    pub(crate) fn requests_view(&self) -> LiveRequestsData {
        let requests = self.state.lock().turns_by_seq().iter().map(|turn| turn.request.clone()).collect();
        LiveRequestsData { workspace: self.name.clone(), requests }
    }

    pub(crate) fn watched_paths(&self) -> Vec<PathBuf> {
        self.state
            .lock()
            .documents()
            .iter()
            .map(|document| Path::new(&self.dir).join(&document.path))
            .collect()
    }
}
