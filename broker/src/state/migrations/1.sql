-- Sessions that are connected, or were in the last days. Times are Unix milliseconds.
CREATE TABLE sessions (
    sid TEXT PRIMARY KEY,
    -- Still set after a crash, which is how the next start knows what was running.
    connected INTEGER NOT NULL,
    has_chosen_title INTEGER NOT NULL,
    last_seen_at INTEGER NOT NULL,
    connected_at INTEGER,
    cwd TEXT NOT NULL,
    repo TEXT NOT NULL,
    ws TEXT NOT NULL,
    repo_root TEXT,
    branch TEXT,
    config_dir TEXT,
    transcript_path TEXT,
    title TEXT,
    model TEXT,
    effort TEXT
) STRICT;

CREATE TABLE agent_tokens (
    name TEXT PRIMARY KEY,
    sha256 BLOB NOT NULL UNIQUE,
    -- A JSON array of names.
    workspaces TEXT NOT NULL,
    may_write INTEGER NOT NULL,
    sid TEXT,
    created_at INTEGER NOT NULL
) STRICT;
