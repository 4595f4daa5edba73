//! The journal, and what a finished commit leaves: history, receipts and revisions.

use ccmsg_protocol::{LiveCommitResult, LiveEdit};
use rusqlite::{Connection, OptionalExtension};
use serde_json::to_string as json;

use super::{Store, execute};
use crate::{
    commit::{Delta, Phase, Plan, Receipt},
    error::Result,
};

impl Store {
    pub(crate) fn open_journal(&self, plan: &Plan) -> Result<()> {
        let row = (self.workspace, json(&Phase::Staging)?, json(plan)?);
        self.write(|db| execute(db, "INSERT INTO live_journal VALUES (?, ?, ?)", row))
    }

    pub(crate) fn set_phase(&self, phase: Phase) -> Result<()> {
        let row = (json(&phase)?, self.workspace);
        self.write(|db| execute(db, "UPDATE live_journal SET phase = ? WHERE workspace = ?", row))
    }

    pub(crate) fn journal(&self) -> Result<Option<(Phase, Plan)>> {
        let sql = "SELECT json_array(json(phase), json(plan)) FROM live_journal WHERE workspace = ?";
        Ok(self.records(sql, [self.workspace])?.pop())
    }

    pub(crate) fn abandon_journal(&self) -> Result<()> {
        self.write(|db| self.clear_journal(db))
    }

    /// Turns the journal into everything that must agree with the files, in one transaction.
    pub(crate) fn record(&self, plan: &Plan) -> Result<()> {
        self.write(|db| {
            for file in &plan.files {
                let entry = &file.entry;
                self.put_document(db, &entry.path, entry.revision, entry.sha256_after.as_deref())?;
                let row = (self.workspace, &entry.edit_id, &entry.path, json(entry)?, json(&file.delta)?);
                let sql =
                    "INSERT INTO live_edits (workspace, edit_id, path, entry, delta) VALUES (?, ?, ?, ?, ?)";
                execute(db, sql, row)?;
                let sql = "UPDATE live_edits SET reverted_by = ? WHERE edit_id = ?";
                execute(db, sql, (&entry.edit_id, &entry.reverts))?;
            }
            if let Some(Receipt { owner, key, fingerprint }) = &plan.receipt {
                let LiveCommitResult { edit_id, revision } = plan.result();
                let row = (self.workspace, owner, key, fingerprint, edit_id, revision);
                execute(db, "INSERT INTO live_receipts VALUES (?, ?, ?, ?, ?, ?)", row)?;
            }
            self.put_turns(db, plan.turn.as_slice())?;
            self.clear_journal(db)
        })
    }

    fn clear_journal(&self, db: &Connection) -> Result<()> {
        execute(db, "DELETE FROM live_journal WHERE workspace = ?", [self.workspace])
    }

    /// The fingerprint and the answer of the commit that first used this key.
    pub(crate) fn first_use(&self, receipt: &Receipt) -> Result<Option<(String, LiveCommitResult)>> {
        let sql = "SELECT fingerprint, edit_id, revision FROM live_receipts
                   WHERE workspace = ? AND owner = ? AND key = ?";
        let found =
            self.connection.lock().query_row(sql, (self.workspace, &receipt.owner, &receipt.key), |row| {
                let (fingerprint, edit_id, revision) = row.try_into()?;
                Ok((fingerprint, LiveCommitResult { edit_id, revision }))
            });
        Ok(found.optional()?)
    }

    /// Each file of an edit.
    pub(crate) fn edit(&self, edit_id: &str) -> Result<Vec<(LiveEdit, Delta)>> {
        let sql = "SELECT json_array(json_set(entry, '$.reverted_by', reverted_by), json(delta))
                   FROM live_edits WHERE workspace = ? AND edit_id = ? ORDER BY id";
        self.records(sql, (self.workspace, edit_id))
    }

    /// A file's edits, newest first.
    pub(crate) fn history(&self, path: &str, before: Option<&str>, limit: u64) -> Result<Vec<LiveEdit>> {
        let sql = "SELECT json_set(entry, '$.reverted_by', reverted_by) FROM live_edits
                   WHERE workspace = ?1 AND path = ?2 AND (?3 ISNULL OR id < (
                       SELECT min(id) FROM live_edits WHERE workspace = ?1 AND edit_id = ?3))
                   ORDER BY id DESC LIMIT ?4";
        self.records(sql, (self.workspace, path, before, limit))
    }
}
