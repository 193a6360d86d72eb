-- The journal, format 1.

-- One row. `head` is the index of the next entry at the time of the last snapshot: `state`, `sessions`,
-- `session_runs` and `session_sizes` account for the entries before it, and later ones are rolled forward on opening.
CREATE TABLE meta (store TEXT NOT NULL, head INTEGER NOT NULL, counters TEXT NOT NULL) STRICT;

-- A row is a run of entries: see entry.rs. The body comes last, so that reading the other columns skips it.
CREATE TABLE log (
  first INTEGER PRIMARY KEY,
  count INTEGER NOT NULL,
  at INTEGER NOT NULL,
  kind INTEGER NOT NULL,
  agent TEXT NOT NULL,
  name TEXT NOT NULL,
  request TEXT,
  client INTEGER NOT NULL,
  session TEXT,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  numbered INTEGER NOT NULL,
  lifecycle INTEGER NOT NULL,
  keeper INTEGER NOT NULL,
  record INTEGER NOT NULL,
  checksum INTEGER NOT NULL,
  size INTEGER NOT NULL,
  answer TEXT,
  body BLOB NOT NULL
) STRICT;

-- The rest of a body that is shorter than its `size`. SQLite copies a value twice on its way in, so none is large.
CREATE TABLE pieces (first INTEGER NOT NULL, number INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (first, number)) STRICT;
CREATE TRIGGER remove_pieces AFTER DELETE ON log BEGIN DELETE FROM pieces WHERE first = old.first; END;

-- An index of `log` that is filled at each snapshot, so that a lone frame's commit writes one page and not several.
CREATE TABLE session_runs (
  session TEXT NOT NULL,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  first INTEGER NOT NULL,
  numbered INTEGER NOT NULL,
  lifecycle INTEGER NOT NULL,
  PRIMARY KEY (session, epoch, sequence, first)
) STRICT, WITHOUT ROWID;

CREATE TABLE session_sizes (session TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The core's tables, as JSON: see core/state.rs.
CREATE TABLE state (name TEXT NOT NULL, key TEXT NOT NULL, row TEXT NOT NULL, PRIMARY KEY (name, key)) STRICT;

-- `updated_at` is null for a session that is not listed.
CREATE TABLE sessions (id TEXT PRIMARY KEY, resident INTEGER NOT NULL, updated_at INTEGER, row TEXT NOT NULL) STRICT;
CREATE INDEX sessions_by_time ON sessions (updated_at);
CREATE INDEX resident_sessions ON sessions (id) WHERE resident;
