-- Paired phones and browsers. Times are Unix milliseconds.
CREATE TABLE devices (
    -- Random, so that neither a later device nor one of another machine has the same.
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    sha256 BLOB NOT NULL UNIQUE,
    view_only INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    last_used_at INTEGER
) STRICT;

CREATE TABLE push_subscriptions (
    endpoint TEXT PRIMARY KEY,
    -- NULL for a browser that signed in with the owner's token.
    device TEXT REFERENCES devices (id) ON DELETE CASCADE,
    -- The browser's keys, in base64url.
    p256dh TEXT NOT NULL,
    auth TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

-- Events that a person has been told of, so that a restart repeats none.
CREATE TABLE told_events (
    id TEXT PRIMARY KEY,
    told_at INTEGER NOT NULL
) STRICT;

-- Values of which there is only one.
CREATE TABLE kept_values (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;
