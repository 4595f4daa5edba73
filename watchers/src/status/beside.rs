//! The files that change a status without any new record: those of agents, workflows and editor workspaces.
//! They are read again only after a hint, so an append to the transcript costs no look at them.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use ccmsg_protocol::{SessionStatusData, WorkspaceFolder};

use super::{
    Current,
    tree::{Agents, Tree},
    workflow::{Run, Runs},
};
use crate::{
    files::editor_folders,
    fold::Fold,
    watch::{Watch, Watcher},
    work::Cancel,
};

/// The session's directory can be large, so sweeps list it only this often.
const LIST_UNHEARD_EVERY: Duration = Duration::from_secs(30);

/// For one session, while someone follows its status.
pub struct Beside {
    /// The folder beside the transcript, as last read.
    folder: Option<PathBuf>,
    is_stale: Arc<AtomicBool>,
    watch: Watch,
    run_files: Runs,
    runs: BTreeMap<String, Run>,
    tree: Tree,
    agents: Agents,
    workspace: WorkspaceFiles,
}

/// The editor workspace files in the session's directory.
struct WorkspaceFiles {
    watcher: Watcher,
    watch: Watch,
    listed: Option<(PathBuf, Instant)>,
    files: Vec<PathBuf>,
}

impl Beside {
    /// `hint` is called when a snapshot may have changed.
    pub fn new(watcher: &Watcher, hint: impl Fn() + Clone + Send + Sync + 'static) -> Self {
        let workspace_watch = watcher.watch(hint.clone());
        let is_stale = Arc::new(AtomicBool::new(true));
        let flag = is_stale.clone();
        let watch = watcher.watch(move || {
            flag.store(true, Relaxed);
            hint();
        });
        Self {
            folder: None,
            is_stale,
            watch,
            run_files: Runs::default(),
            runs: BTreeMap::new(),
            tree: Tree::default(),
            agents: Agents::default(),
            workspace: WorkspaceFiles {
                watcher: watcher.clone(),
                watch: workspace_watch,
                listed: None,
                files: Vec::new(),
            },
        }
    }

    /// All that files say of the session. `afresh` trusts no hint.
    pub fn snapshot(
        &mut self,
        current: &mut Current<'_>,
        afresh: bool,
        cancel: &Cancel,
    ) -> io::Result<SessionStatusData> {
        let external_files = current.external_files();
        let workspace_folders = match current.cwd() {
            Some(cwd) => self.workspace.folders(&cwd, afresh)?,
            None => Vec::new(),
        };
        let empty = Fold::default();
        let fold = current.fold().unwrap_or(&empty);
        let folder = current.overview().path.as_ref().map(|transcript| transcript.with_extension(""));
        let was_hinted = self.is_stale.swap(false, Relaxed);
        if afresh || was_hinted || folder != self.folder {
            // Taken, so that a failure has the folder read again.
            self.folder = None;
            self.read(current, folder.as_deref(), fold, cancel)?;
            self.folder = folder;
        }

        let mut workflows = fold.tasks.workflows();
        for workflow in &mut workflows {
            if let Some(run) = workflow.run_id.as_ref().and_then(|run_id| self.runs.get(run_id)) {
                workflow.phases = run.phases.clone();
                workflow.agents = run.agents.clone();
            }
        }
        Ok(SessionStatusData {
            sid: current.0.sid.clone(),
            todos: fold.todos.list(),
            workflows,
            background: fold.tasks.background(),
            teammates: fold.team.list(),
            agent_tree: self.agents.arrange(fold, &self.runs),
            external_files,
            workspace_folders,
            context: fold.context.usage(),
            api_error: fold.api_error.clone(),
            state: None,
            title: None,
            cwd: None,
            waiting_for: None,
            waiting_since: None,
            ask: None,
            continued_in: None,
            display_states: BTreeMap::new(),
            cannot_tell: None,
        })
    }

    fn read(
        &mut self,
        current: &Current<'_>,
        folder: Option<&Path>,
        fold: &Fold,
        cancel: &Cancel,
    ) -> io::Result<()> {
        let mut watched = Vec::new();
        self.runs = BTreeMap::new();
        self.agents = Agents::default();
        if let Some(folder) = folder {
            self.runs = self.run_files.read(folder, &mut watched)?;
            self.agents = self.tree.read(&current.0.sid, folder, fold, &self.runs, cancel)?;
        }
        self.watch.set(watched);
        Ok(())
    }
}

impl WorkspaceFiles {
    fn folders(&mut self, cwd: &Path, afresh: bool) -> io::Result<Vec<WorkspaceFolder>> {
        self.watch.set(vec![cwd.join(format!("*.{}", editor_folders::EXTENSION))]);
        let was_heard = self.watch.take_heard();
        let is_recent = match &self.listed {
            Some((listed, at)) => listed == cwd && at.elapsed() < LIST_UNHEARD_EVERY,
            None => false,
        };
        if afresh || was_heard || !is_recent || self.watcher.is_polling() {
            self.listed = None;
            self.files = editor_folders::files(cwd)?;
            self.listed = Some((cwd.to_owned(), Instant::now()));
        }
        editor_folders::read(cwd, &self.files)
    }
}
