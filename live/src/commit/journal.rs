//! Makes files and database change together, whenever the process dies.
//!
//! A commit and the recovery from one end in the same function, [`Context::settle`].

use std::io;

use ccmsg_protocol::{LiveCommitResult, LiveEdit};
use serde::{Deserialize, Serialize};

use super::{Delta, Receipt, Write, crash};
use crate::{
    error::{Result, unless_refused},
    hunk,
    workspace::{Context, Turn},
};

/// Everything that a commit will record, written down before any file is touched.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) files: Vec<PlannedFile>,
    pub(crate) receipt: Option<Receipt>,
    pub(crate) turn: Option<Turn>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedFile {
    pub(crate) entry: LiveEdit,
    pub(crate) delta: Delta,
    pub(super) temporary: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// No file is in place, and temporary ones may exist.
    Staging,
    /// Every temporary file was complete, so one that is gone has been moved into place.
    Prepared,
    /// The commit was given up, and files that are in place are being put back.
    Undoing,
}

impl Plan {
    pub(crate) fn result(&self) -> LiveCommitResult {
        let first = &self.files[0].entry;
        LiveCommitResult { edit_id: first.edit_id.clone(), revision: first.revision }
    }

    fn changed_files(&self) -> impl Iterator<Item = &PlannedFile> {
        self.files.iter().filter(|file| file.is_changed())
    }
}

impl PlannedFile {
    fn is_changed(&self) -> bool {
        self.entry.sha256_before != self.entry.sha256_after
    }

    /// `None` if the file is to be removed.
    fn staged(&self) -> Option<&str> {
        self.entry.sha256_after.as_ref().map(|_| self.temporary.as_str())
    }

    /// A name of its own, because whether `temporary` exists is evidence.
    fn temporary_for_undo(&self) -> String {
        format!("{}.undo", self.temporary)
    }
}

impl Context<'_> {
    /// Whether the plan landed. If not, nothing has changed.
    pub(super) fn carry_out(&mut self, plan: &Plan, writes: &[Write]) -> Result<bool> {
        let _writing = self.shared.writing.lock();
        self.state.unsettled = true;
        self.store.open_journal(plan)?;
        crash::at(crash::JOURNALED);
        let prepared = self.prepare(plan, writes);
        let landed = self.settle(plan, if prepared.is_ok() { Phase::Prepared } else { Phase::Staging })?;
        prepared.map(|()| landed)
    }

    /// Completes or undoes a commit that was cut short.
    pub(crate) fn recover(&mut self) -> Result<()> {
        let _writing = self.shared.writing.lock();
        if let Some((phase, plan)) = self.store.journal()? {
            let landed = self.settle(&plan, phase)?;
            tracing::info!(edit = plan.result().edit_id, landed, "recovered an interrupted commit");
        }
        self.state.unsettled = false;
        Ok(())
    }

    fn prepare(&self, plan: &Plan, writes: &[Write]) -> Result<()> {
        for (file, write) in plan.files.iter().zip(writes).filter(|(file, _)| file.is_changed()) {
            if let Some(text) = &write.after {
                self.folder.stage(&file.temporary, &write.path, text).map_err(|error| {
                    io::Error::new(error.kind(), format!("{} cannot be written: {error}", write.path))
                })?;
                crash::at(crash::STAGED);
            }
        }
        self.store.set_phase(Phase::Prepared)?;
        crash::at(crash::PREPARED);
        Ok(())
    }

    fn settle(&mut self, plan: &Plan, phase: Phase) -> Result<bool> {
        let landed = if phase == Phase::Prepared { self.roll_forward(plan) } else { Ok(false) };
        if matches!(landed, Ok(true)) {
            crash::at(crash::LANDED);
            self.store.record(plan)?;
            crash::at(crash::RECORDED);
            for file in &plan.files {
                self.state.note_revision(&file.entry.path, file.entry.revision);
            }
            self.state.remember(plan.turn.clone());
        } else {
            self.roll_back(plan, phase)?;
        }
        self.state.unsettled = false;
        landed
    }

    /// Moves the remaining files into place, unless that would overwrite someone's edit.
    fn roll_forward(&self, plan: &Plan) -> Result<bool> {
        let mut remaining = Vec::new();
        for file in plan.changed_files() {
            match (self.is_waiting(file), self.holds(&file.entry.path, &file.entry.sha256_before)?) {
                (true, true) => remaining.push(file),
                // It landed, and may have been edited since.
                (false, false) => {}
                // Someone changed the file, or took the temporary one away.
                _ => return Ok(false),
            }
        }
        let are_several = plan.changed_files().nth(1).is_some();
        for file in remaining {
            // Syncing the files before it took long enough for someone to save this one.
            if are_several && !self.holds(&file.entry.path, &file.entry.sha256_before)? {
                return Ok(false);
            }
            self.folder.land(file.staged(), &file.entry.path)?;
            crash::at(crash::RENAMED);
        }
        Ok(true)
    }

    fn roll_back(&self, plan: &Plan, phase: Phase) -> Result<()> {
        if phase != Phase::Staging {
            self.store.set_phase(Phase::Undoing)?;
            for file in plan.changed_files() {
                if !self.is_waiting(file) && self.holds(&file.entry.path, &file.entry.sha256_after)? {
                    self.restore(file)?;
                    crash::at(crash::RESTORED);
                }
            }
            self.store.set_phase(Phase::Staging)?;
        }
        for file in plan.changed_files() {
            for temporary in [&file.temporary, &file.temporary_for_undo()] {
                if self.folder.metadata(temporary).is_some() {
                    self.folder.remove(temporary)?;
                }
            }
        }
        self.store.abandon_journal()
    }

    fn restore(&self, file: &PlannedFile) -> Result<()> {
        let path = &file.entry.path;
        if file.entry.sha256_before.is_none() {
            return Ok(self.folder.land(None, path)?);
        }
        let written = self.folder.read_text(path)?.unwrap_or_default();
        if let Some(original) = hunk::apply(&written, &hunk::invert(&file.delta.hunks)) {
            let temporary = file.temporary_for_undo();
            self.folder.stage(&temporary, path, &original)?;
            self.folder.land(Some(&temporary), path)?;
        }
        Ok(())
    }

    fn is_waiting(&self, file: &PlannedFile) -> bool {
        self.folder.metadata(file.staged().unwrap_or(&file.entry.path)).is_some()
    }

    fn holds(&self, path: &str, sha256: &Option<String>) -> Result<bool> {
        Ok(unless_refused(self.folder.hash(path))?.as_ref() == Some(sha256))
    }
}
