-- With `connected_at`, the process that last ran it. A session that takes over that process carries it on.
ALTER TABLE sessions ADD COLUMN pid INTEGER;
-- The id under which it went on.
ALTER TABLE sessions ADD COLUMN continued_in TEXT;
-- When the last turn finished that a person has looked at.
ALTER TABLE sessions ADD COLUMN seen_turn_at INTEGER;
-- Its transcript holds no conversation to resume.
ALTER TABLE sessions ADD COLUMN is_empty INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN last_reply TEXT;
ALTER TABLE sessions ADD COLUMN context_tokens INTEGER;
ALTER TABLE sessions ADD COLUMN todos_done INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN todos_total INTEGER NOT NULL DEFAULT 0;
