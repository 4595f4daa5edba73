//! The stored list of sessions that are or lately were connected.

use std::collections::BTreeMap;

use ccmsg_protocol::{InstanceId, LastLiveSession, Sid};
use rusqlite::params;

use super::database::Database;

pub(crate) struct Row {
    pub(crate) session: LastLiveSession,
    pub(crate) connected: bool,
    /// Whether a person gave the title, so that the transcript's does not replace it.
    pub(crate) has_chosen_title: bool,
}

pub(crate) fn load(database: &Database, instance: &InstanceId) -> anyhow::Result<BTreeMap<Sid, Row>> {
    let connection = database.lock();
    let mut statement = connection.prepare("SELECT * FROM sessions")?;
    let rows = statement.query_and_then([], |row| {
        let session = LastLiveSession {
            sid: row.get::<_, String>("sid")?.parse()?,
            instance: instance.clone(),
            last_seen_at: row.get("last_seen_at")?,
            connected_at: row.get("connected_at")?,
            cwd: row.get("cwd")?,
            repo: row.get("repo")?,
            ws: row.get("ws")?,
            repo_root: row.get("repo_root")?,
            branch: row.get("branch")?,
            config_dir: row.get("config_dir")?,
            transcript_path: row.get("transcript_path")?,
            title: row.get("title")?,
            model: row.get("model")?,
            effort: row.get("effort")?,
        };
        let (connected, has_chosen_title) = (row.get("connected")?, row.get("has_chosen_title")?);
        Ok((session.sid.clone(), Row { session, connected, has_chosen_title }))
    })?;
    rows.collect()
}

/// Stores each row, or deletes the sid that comes without one.
pub(crate) fn save<'a>(
    database: &Database,
    changes: impl IntoIterator<Item = (&'a Sid, Option<&'a Row>)>,
) -> rusqlite::Result<()> {
    let mut connection = database.lock();
    let transaction = connection.transaction()?;
    for (sid, row) in changes {
        let Some(Row { session: it, connected, has_chosen_title }) = row else {
            transaction.execute("DELETE FROM sessions WHERE sid = ?", [sid.as_str()])?;
            continue;
        };
        let mut upsert = transaction.prepare_cached(
            "INSERT OR REPLACE INTO sessions (sid, connected, has_chosen_title, last_seen_at, connected_at, cwd,
                 repo, ws, repo_root, branch, config_dir, transcript_path, title, model, effort)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        upsert.execute(params![
            sid.as_str(),
            connected,
            has_chosen_title,
            it.last_seen_at,
            it.connected_at.map(|at| at.min(i64::MAX as u64)),
            it.cwd,
            it.repo,
            it.ws,
            it.repo_root,
            it.branch,
            it.config_dir,
            it.transcript_path,
            it.title,
            it.model,
            it.effort,
        ])?;
    }
    transaction.commit()
}
