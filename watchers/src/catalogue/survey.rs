//! Brings the index up to date: what to look at again, given what has changed.

use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Listing,
    changes::{Changed, Changes},
    index::Index,
    walk,
};

/// More changed project folders than this are cheaper to take in together.
const MANY_FOLDERS: usize = 32;

/// One config home, as it is being followed.
pub(super) struct Survey {
    home: Arc<Path>,
    projects: PathBuf,
    /// The device and inode of `projects` at the last look, which no event need report: a folder above
    /// it may be mounted, moved or closed. `None` before the first look.
    identity: Option<Result<(u64, u64), std::io::ErrorKind>>,
}

impl Survey {
    pub(super) fn new(home: &Path) -> Self {
        Self { home: home.into(), projects: home.join("projects"), identity: None }
    }

    pub(super) fn update(&mut self, index: &mut Index, changes: &Changes, changed: &Changed) {
        let identity = self.projects.metadata().map(|folder| (folder.dev(), folder.ino()));
        let identity = Some(identity.map_err(|error| error.kind()));
        let is_another_folder = identity != self.identity || changed.paths.contains_key(&self.projects);
        self.identity = identity;

        let mut folders = BTreeSet::new();
        let mut files = BTreeSet::new();
        for path in changed.paths.keys() {
            let Ok(below) = path.strip_prefix(&self.projects) else { continue };
            let mut parts = below.iter();
            match (parts.next(), parts.next()) {
                (Some(project), None) => drop(folders.insert(self.projects.join(project))),
                (Some(project), Some(entry)) => {
                    // The folder beside a transcript has the same name, without the extension.
                    files.insert(self.projects.join(project).join(entry).with_extension("jsonl"));
                }
                (None, _) => {}
            }
        }

        // Each watch is set before its folder is read, so that nothing falls between the two.
        if is_another_folder {
            changes.watch_projects(&self.projects);
        }
        if is_another_folder || changed.anything || folders.len() > MANY_FOLDERS {
            let found = walk::home_watching(&self.home, |folder| {
                changes.watch_project(folder, is_another_folder || folders.contains(folder));
            });
            index.replace_folder(&self.projects, found, changed);
            return;
        }
        for folder in &folders {
            changes.watch_project(folder, true);
            let mut found = Listing::default();
            walk::project(&self.home, folder, &mut found);
            index.replace_folder(folder, found, changed);
        }
        for file in &files {
            if let Some(sid) = walk::sid_of(file) {
                let found = walk::file(&self.home, &sid, file);
                index.replace(file, &[sid], found, changed);
            }
        }
    }
}
