CREATE TABLE agent_tokens (
    name TEXT PRIMARY KEY,
    sha256 BLOB NOT NULL UNIQUE,
    -- A JSON array of names.
    workspaces TEXT NOT NULL,
    may_write INTEGER NOT NULL,
    sid TEXT,
    created_at INTEGER NOT NULL
) STRICT;
