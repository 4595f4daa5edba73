//! A session's status: its fold, joined with the files that change without any new record.

mod glance;
mod tree;
mod workflow;

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::{ExternalFile, SessionStatusData, Sid};
pub use glance::Glance;
use parking_lot::{Mutex, MutexGuard};

use crate::{
    catalogue::{Catalogue, Locator},
    digest::{Cache, Reading},
    disk,
    files::editor_folders,
    fold::Fold,
    registry::Running,
    repo,
    shared::Shared,
    work::Cancel,
};

/// Folding less than this again is about as quick as loading a checkpoint.
const CHECKPOINT_BYTES: u64 = 4 << 20;

/// Every session that is being followed. Each is folded once, however many ask.
pub struct Statuses {
    catalogue: Catalogue,
    cache: Cache,
    open: Shared<Sid, Status>,
}

/// One session's status, kept current incrementally.
pub struct Status(Mutex<Followed>);

/// A [`Status`] that has just caught up with its transcript.
pub struct Current<'a>(MutexGuard<'a, Followed>);

struct Followed {
    sid: Sid,
    locator: Locator,
    cache: Cache,
    /// Stands in until the transcript names a directory.
    registry_cwd: Option<String>,
    reading: Option<Reading<Fold>>,
    resolved: HashMap<String, PathBuf>,
    runs: workflow::Runs,
    tree: tree::Tree,
    watched: Vec<PathBuf>,
}

impl Statuses {
    pub fn new(catalogue: &Catalogue, cache: &Cache) -> Self {
        Self { catalogue: catalogue.clone(), cache: cache.clone(), open: Shared::default() }
    }

    /// Reads nothing yet. `running` is the session's registry entry, if it has one.
    pub fn get(&self, sid: &Sid, running: Option<&Running>) -> Arc<Status> {
        self.open.get_or(sid.clone(), || {
            Arc::new(Status(Mutex::new(Followed {
                sid: sid.clone(),
                locator: Locator::new(&self.catalogue, sid, running.map(Running::likely_transcript)),
                cache: self.cache.clone(),
                registry_cwd: running.map(|running| running.cwd.clone()),
                reading: None,
                resolved: HashMap::new(),
                runs: workflow::Runs::default(),
                tree: tree::Tree::default(),
                watched: Vec::new(),
            })))
        })
    }
}

impl Status {
    /// Folds whatever is new. `urgent` searches afresh for a transcript that has been missing.
    pub fn current(&self, urgent: bool, cancel: &Cancel) -> io::Result<Current<'_>> {
        let mut followed = self.0.lock();
        let Followed { locator, cache, reading, .. } = &mut *followed;
        if let Some(source) = locator.open(urgent)? {
            let reading = reading.get_or_insert_with(|| cache.load(source.id()));
            reading.catch_up(&source, cancel)?;
            cache.save(source.id(), reading, CHECKPOINT_BYTES.max(reading.end() / 100));
        }
        Ok(Current(followed))
    }
}

impl Current<'_> {
    /// `None` until the transcript exists.
    pub fn fold(&self) -> Option<&Fold> {
        self.0.reading.as_ref().map(|reading| &reading.digest)
    }

    /// The folder that `contained` reads stay in: the top of the repository, or else the working directory.
    pub fn root(&self) -> Option<PathBuf> {
        let cwd = self.cwd()?;
        Some(repo::root(&cwd).map_or(cwd.clone(), Path::to_owned))
    }

    /// The whole value of the `session_status` topic.
    pub fn snapshot(&mut self, cancel: &Cancel) -> io::Result<SessionStatusData> {
        let (cwd, root) = (self.cwd(), self.root());
        let Followed { sid, locator, reading, resolved, runs, tree, watched, .. } = &mut *self.0;
        let empty = Fold::default();
        let fold = reading.as_ref().map_or(&empty, |reading| &reading.digest);
        *watched = locator.watched().into_iter().chain(cwd.clone()).collect();

        let mut workflows = fold.tasks.workflows();
        let agent_tree = match locator.path().map(|transcript| transcript.with_extension("")) {
            Some(folder) => {
                let runs = runs.read(&folder, watched)?;
                for workflow in &mut workflows {
                    if let Some(run) = workflow.run_id.as_ref().and_then(|run_id| runs.get(run_id)) {
                        (workflow.phases, workflow.agents) = (run.phases.clone(), run.agents.clone());
                    }
                }
                tree.read(sid, &folder, fold, &runs, cancel)?
            }
            None => tree::empty(),
        };
        Ok(SessionStatusData {
            sid: sid.clone(),
            todos: fold.todos.list(),
            workflows,
            background: fold.tasks.background(),
            teammates: fold.team.list(),
            agent_tree,
            external_files: external_files(fold, root.as_deref(), resolved),
            workspace_folders: cwd.as_deref().map_or(Ok(Vec::new()), editor_folders::read)?,
            context: fold.context.usage(),
            api_error: fold.api_error.clone(),
            state: None,
            title: None,
            cwd: None,
            waiting_for: None,
            waiting_since: None,
            ask: None,
            continued_in: None,
            display_states: Default::default(),
            cannot_tell: None,
        })
    }

    /// What the last snapshot was read from.
    pub fn watched(&self) -> Vec<PathBuf> {
        self.0.watched.clone()
    }

    /// A relative directory would be taken from the broker's own, so it counts as none.
    pub(crate) fn stated_cwd(&self) -> Option<&Path> {
        let cwd = self.fold().and_then(|fold| fold.cwd.as_ref()).or(self.0.registry_cwd.as_ref());
        cwd.map(Path::new).filter(|cwd| cwd.is_absolute())
    }

    fn cwd(&self) -> Option<PathBuf> {
        self.stated_cwd().map(disk::resolve)
    }
}

fn external_files(
    fold: &Fold,
    root: Option<&Path>,
    resolved: &mut HashMap<String, PathBuf>,
) -> Vec<ExternalFile> {
    for path in fold.files.keys() {
        if !resolved.contains_key(path) {
            resolved.insert(path.clone(), disk::resolve(Path::new(path)));
        }
    }
    let mut listed = HashSet::new();
    fold.files
        .iter()
        .map(|(path, origin)| (&resolved[path], *origin))
        .filter(|(path, _)| !root.is_some_and(|root| path.starts_with(root)) && listed.insert(*path))
        .map(|(path, origin)| ExternalFile { path: path.to_string_lossy().into_owned(), origin })
        .collect()
}
