//! The stored rows of sessions that are or lately were connected. The migrations describe the columns.

use ccmsg_protocol::Sid;
use rusqlite::{Row, named_params};

use super::database::Database;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredSession {
    pub(crate) sid: Sid,
    pub(crate) connected: bool,
    pub(crate) connected_at: Option<u64>,
    pub(crate) last_seen_at: u64,
    pub(crate) pid: Option<u32>,
    pub(crate) continued_in: Option<Sid>,
    pub(crate) seen_turn_at: Option<u64>,

    pub(crate) cwd: String,
    pub(crate) repo: String,
    pub(crate) ws: String,
    pub(crate) repo_root: Option<String>,
    pub(crate) branch: Option<String>,
    pub(crate) config_dir: Option<String>,

    pub(crate) transcript_path: Option<String>,
    pub(crate) is_empty: bool,
    pub(crate) title: Option<String>,
    /// Whether a person gave the title, so that the transcript's does not replace it.
    pub(crate) has_chosen_title: bool,
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    pub(crate) last_reply: Option<String>,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) todos_done: u64,
    pub(crate) todos_total: u64,
}

impl StoredSession {
    /// A session of which only the id is known.
    pub(crate) fn new(sid: &Sid) -> Self {
        Self {
            sid: sid.clone(),
            connected: false,
            connected_at: None,
            last_seen_at: 0,
            pid: None,
            continued_in: None,
            seen_turn_at: None,
            cwd: String::new(),
            repo: String::new(),
            ws: String::new(),
            repo_root: None,
            branch: None,
            config_dir: None,
            transcript_path: None,
            is_empty: false,
            title: None,
            has_chosen_title: false,
            model: None,
            effort: None,
            last_reply: None,
            context_tokens: None,
            todos_done: 0,
            todos_total: 0,
        }
    }

    fn read(row: &Row<'_>) -> anyhow::Result<Self> {
        let continued_in: Option<String> = row.get("continued_in")?;
        Ok(Self {
            sid: row.get::<_, String>("sid")?.parse()?,
            connected: row.get("connected")?,
            connected_at: row.get("connected_at")?,
            last_seen_at: row.get("last_seen_at")?,
            pid: row.get("pid")?,
            continued_in: continued_in.map(|sid| sid.parse()).transpose()?,
            seen_turn_at: row.get("seen_turn_at")?,
            cwd: row.get("cwd")?,
            repo: row.get("repo")?,
            ws: row.get("ws")?,
            repo_root: row.get("repo_root")?,
            branch: row.get("branch")?,
            config_dir: row.get("config_dir")?,
            transcript_path: row.get("transcript_path")?,
            is_empty: row.get("is_empty")?,
            title: row.get("title")?,
            has_chosen_title: row.get("has_chosen_title")?,
            model: row.get("model")?,
            effort: row.get("effort")?,
            last_reply: row.get("last_reply")?,
            context_tokens: row.get("context_tokens")?,
            todos_done: row.get("todos_done")?,
            todos_total: row.get("todos_total")?,
        })
    }
}

pub(crate) fn load(database: &Database) -> anyhow::Result<Vec<StoredSession>> {
    let connection = database.lock();
    let mut statement = connection.prepare("SELECT * FROM sessions")?;
    statement.query_and_then([], StoredSession::read)?.collect()
}

/// Stores each row, or deletes the sid that comes without one.
pub(crate) fn save<'a>(
    database: &Database,
    changes: impl IntoIterator<Item = (&'a Sid, Option<&'a StoredSession>)>,
) -> rusqlite::Result<()> {
    // These come from files, which may hold a number too large for SQLite.
    let storable = |number: Option<u64>| number.map(|number| number.min(i64::MAX as u64));
    let mut connection = database.lock();
    let transaction = connection.transaction()?;
    for (sid, session) in changes {
        let Some(session) = session else {
            transaction.execute("DELETE FROM sessions WHERE sid = ?", [sid.as_str()])?;
            continue;
        };
        let mut upsert = transaction.prepare_cached(
            "INSERT OR REPLACE INTO sessions (
                 sid, connected, connected_at, last_seen_at, pid, continued_in, seen_turn_at,
                 cwd, repo, ws, repo_root, branch, config_dir, transcript_path, is_empty,
                 title, has_chosen_title, model, effort, last_reply, context_tokens, todos_done, todos_total)
             VALUES (
                 :sid, :connected, :connected_at, :last_seen_at, :pid, :continued_in, :seen_turn_at,
                 :cwd, :repo, :ws, :repo_root, :branch, :config_dir, :transcript_path, :is_empty,
                 :title, :has_chosen_title, :model, :effort, :last_reply, :context_tokens, :done, :total)",
        )?;
        upsert.execute(named_params! {
            ":sid": sid.as_str(),
            ":connected": session.connected,
            ":connected_at": storable(session.connected_at),
            ":last_seen_at": storable(Some(session.last_seen_at)),
            ":pid": session.pid,
            ":continued_in": session.continued_in.as_ref().map(|sid| sid.as_str()),
            ":seen_turn_at": session.seen_turn_at,
            ":cwd": session.cwd,
            ":repo": session.repo,
            ":ws": session.ws,
            ":repo_root": session.repo_root,
            ":branch": session.branch,
            ":config_dir": session.config_dir,
            ":transcript_path": session.transcript_path,
            ":is_empty": session.is_empty,
            ":title": session.title,
            ":has_chosen_title": session.has_chosen_title,
            ":model": session.model,
            ":effort": session.effort,
            ":last_reply": session.last_reply,
            ":context_tokens": storable(session.context_tokens),
            ":done": session.todos_done,
            ":total": session.todos_total,
        })?;
    }
    transaction.commit()
}
