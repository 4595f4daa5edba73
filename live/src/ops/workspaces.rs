//! `live_workspace_add` and `live_workspace_remove`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::*;

use crate::{Live, engine::real_dir, workspace::Workspace};

impl Live {
    /// Serves a folder from now on, also after a restart. Adding it again changes nothing.
    pub fn workspace_add(&self, args: LiveWorkspaceAddArgs) -> Result<LiveWorkspaceAddResult, WireError> {
        let LiveWorkspaceAddArgs { name, dir, .. } = args;
        let dir = match (Path::new(&dir).strip_prefix("~"), self.shared.guard.home_folder()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(dir),
        };
        if !dir.is_absolute() {
            let msg = format!("{} must be an absolute path, or start with ~/", dir.display());
            return Err(ErrorCode::InvalidArgs.because(msg));
        }
        let dir = real_dir(&dir, &self.shared.guard)?;
        let mut removed = self.registering.lock();
        let workspace = match self.workspace(&name) {
            Ok(known) if known.dir == dir => known,
            Ok(known) => {
                return Err(
                    ErrorCode::InvalidArgs.because(format!("the name {} is taken by {}", *name, known.dir))
                );
            }
            Err(_) => match removed.iter().position(|old| old.name == name && old.dir == dir) {
                Some(index) => removed.swap_remove(index),
                None => Arc::new(Workspace::open(&self.shared, name.clone(), dir, false)?),
            },
        };
        workspace.store.set_remembered(true)?;
        self.workspaces.write().insert(name.clone(), workspace.clone());
        drop(removed);
        (self.on_change)(&name);
        Ok(LiveWorkspaceAddResult { workspace: workspace.row() })
    }

    /// Stops serving a workspace. Its rows stay, so revisions go on rising if it is added again.
    pub fn workspace_remove(
        &self,
        args: LiveWorkspaceRemoveArgs,
    ) -> Result<LiveWorkspaceRemoveResult, WireError> {
        let mut removed = self.registering.lock();
        let workspace = self.workspace(&args.name)?;
        if workspace.configured {
            let msg = "this workspace comes from --workspace or the config file; remove it there and restart";
            return Err(ErrorCode::InvalidState.because(msg));
        }
        workspace.store.set_remembered(false)?;
        removed.extend(self.workspaces.write().remove(&args.name));
        drop(removed);
        (self.on_change)(&args.name);
        Ok(LiveWorkspaceRemoveResult {})
    }
}
