//! Makes files and database change together, whenever the process dies.
//!
//! A commit and the recovery from one end in the same function, [`Context::settle`].

use ccmsg_protocol::{LiveCommitResult, LiveEdit};

use super::{
    Delta, Receipt, Write, crash,
    landing::{Landing, Progress},
};
use crate::{
    error::Result,
    workspace::{Context, Turn},
};

/// Everything that a commit will record, written down before any file is touched.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) files: Vec<PlannedFile>,
    pub(crate) receipt: Option<Receipt>,
    pub(crate) turn: Option<Turn>,
}

#[derive(Clone)]
pub(crate) struct PlannedFile {
    pub(crate) entry: LiveEdit,
    pub(crate) delta: Delta,
    pub(crate) temporary: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// No file is in place, and temporary ones may exist.
    Staging,
    /// Every temporary file was complete, and some files may be in place.
    Prepared,
    /// The commit was given up, and files that are in place are being put back.
    Undoing,
}

#[derive(Debug)]
pub(super) enum Settled {
    Landed,
    /// Nothing of it is left. `rescued` names the copies of other people's saves that had to be made.
    GivenUp {
        rescued: Vec<String>,
    },
}

impl Plan {
    pub(crate) fn result(&self) -> LiveCommitResult {
        let first = &self.files[0].entry;
        LiveCommitResult { edit_id: first.edit_id.clone(), revision: first.revision }
    }
}

impl PlannedFile {
    fn is_changed(&self) -> bool {
        self.entry.sha256_before != self.entry.sha256_after
    }
}

impl Context<'_> {
    pub(super) fn carry_out(&mut self, plan: &Plan, writes: &[Write]) -> Result<Settled> {
        let _writing = self.shared.writing.lock();
        for file in plan.files.iter().filter(|file| file.is_changed()) {
            self.folder.check_replaceable(&file.entry.path)?;
        }
        self.state.unsettled = true;
        self.store.open_journal(plan)?;
        crash::at(crash::JOURNALED);
        if let Err(error) = self.prepare(plan, writes) {
            self.settle(plan, Phase::Staging)?;
            return Err(error);
        }
        self.settle(plan, Phase::Prepared)
    }

    /// Completes or undoes a commit that was cut short.
    pub(crate) fn recover(&mut self) -> Result<()> {
        let _writing = self.shared.writing.lock();
        if let Some((phase, plan)) = self.store.journal()? {
            let settled = self.settle(&plan, phase)?;
            tracing::info!(edit = plan.result().edit_id, ?settled, "recovered an interrupted commit");
        }
        self.state.unsettled = false;
        Ok(())
    }

    fn prepare(&self, plan: &Plan, writes: &[Write]) -> Result<()> {
        for (file, write) in plan.files.iter().zip(writes).filter(|(file, _)| file.is_changed()) {
            if let Some(text) = &write.after {
                self.folder.stage(&file.temporary, &write.path, text)?;
                crash::at(crash::STAGED);
            }
        }
        self.store.set_phase(Phase::Prepared)?;
        crash::at(crash::PREPARED);
        Ok(())
    }

    fn settle(&mut self, plan: &Plan, phase: Phase) -> Result<Settled> {
        let landed = if phase == Phase::Prepared { self.roll_forward(plan) } else { Ok(false) };
        if !matches!(landed, Ok(true)) {
            let rescued = self.roll_back(plan, phase)?;
            self.state.unsettled = false;
            return landed.map(|_| Settled::GivenUp { rescued });
        }
        self.tidy(plan)?;
        crash::at(crash::LANDED);
        self.store.record(plan)?;
        crash::at(crash::RECORDED);
        for file in &plan.files {
            self.state.note_revision(&file.entry.path, file.entry.revision);
        }
        self.state.note_edit(plan.result().edit_id);
        self.state.remember(plan.turn.clone());
        self.state.unsettled = false;
        Ok(Settled::Landed)
    }

    /// Moves the remaining files into place. False if someone has saved one of them first.
    fn roll_forward(&self, plan: &Plan) -> Result<bool> {
        let mut waiting = Vec::new();
        for landing in self.landings(plan) {
            match landing.progress()? {
                Progress::Waiting => waiting.push(landing),
                Progress::Landed => {}
                Progress::Overtaken => return Ok(false),
            }
        }
        crash::at(crash::CHECKED);
        for landing in waiting {
            let is_sound = landing.land()?;
            crash::at(crash::RENAMED);
            if !is_sound {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn roll_back(&self, plan: &Plan, phase: Phase) -> Result<Vec<String>> {
        let mut rescued = Vec::new();
        if phase != Phase::Staging {
            self.store.set_phase(Phase::Undoing)?;
            for landing in self.landings(plan) {
                if landing.put_back()? {
                    crash::at(crash::RESTORED);
                }
                rescued.extend(landing.rescue()?);
            }
            self.store.set_phase(Phase::Staging)?;
        }
        self.tidy(plan)?;
        self.store.abandon_journal()?;
        Ok(rescued)
    }

    fn tidy(&self, plan: &Plan) -> Result<()> {
        self.landings(plan).try_for_each(|landing| landing.tidy())
    }

    fn landings<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = Landing<'a>> {
        let changed = plan.files.iter().filter(|file| file.is_changed());
        changed.map(|file| Landing { folder: &self.folder, file })
    }
}
