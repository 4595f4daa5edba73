-- A name that is pointed at another folder is another workspace, with a history of its own.
CREATE TABLE live_workspaces (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL,
    dir        TEXT NOT NULL,
    remembered INTEGER NOT NULL DEFAULT 0,
    session    TEXT,
    UNIQUE (name, dir)
) STRICT;

-- `sha256` is null while the file is missing.
CREATE TABLE live_documents (
    workspace INTEGER NOT NULL,
    path      TEXT NOT NULL,
    revision  INTEGER NOT NULL,
    sha256    TEXT,
    PRIMARY KEY (workspace, path)
) STRICT, WITHOUT ROWID;

-- A request with its preview. Saving replaces the row, so rowids are in order of last change.
CREATE TABLE live_turns (
    workspace  INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    request_id TEXT NOT NULL UNIQUE,
    preview_id TEXT NOT NULL UNIQUE,
    undecided  INTEGER NOT NULL,
    steers     TEXT,
    turn       TEXT NOT NULL
) STRICT;
CREATE INDEX live_turns_by_workspace ON live_turns (workspace, undecided);

-- Whole files, so they go as soon as their preview is decided.
CREATE TABLE live_patch_files (
    workspace  INTEGER NOT NULL,
    preview_id TEXT NOT NULL,
    variant_id TEXT NOT NULL,
    path       TEXT NOT NULL,
    content    TEXT NOT NULL
) STRICT;

-- One row for each file of an edit: `entry` is what history shows, `delta` what a revert needs.
CREATE TABLE live_edits (
    id          INTEGER PRIMARY KEY,
    workspace   INTEGER NOT NULL,
    edit_id     TEXT NOT NULL,
    path        TEXT NOT NULL,
    reverted_by TEXT,
    entry       TEXT NOT NULL,
    delta       TEXT NOT NULL
) STRICT;
CREATE INDEX live_edits_by_id ON live_edits (edit_id);
CREATE INDEX live_edits_by_path ON live_edits (workspace, path);

CREATE TABLE live_receipts (
    workspace   INTEGER NOT NULL,
    owner       TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    edit_id     TEXT NOT NULL,
    revision    INTEGER NOT NULL,
    PRIMARY KEY (workspace, owner, key)
) STRICT, WITHOUT ROWID;

-- The commit in progress, if any.
CREATE TABLE live_journal (
    workspace INTEGER PRIMARY KEY,
    phase     TEXT NOT NULL,
    plan      TEXT NOT NULL
) STRICT;
