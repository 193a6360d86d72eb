-- From format 2 to format 3, which keeps what unattended work needs.

-- Search: see search/mod.rs.

-- A piece of what can be found, as zstd. The upper bits of `id` are its conversation. It is from the turn that begins at
-- `sequence` of `session`; or without a session, from the prompt of a `turn` that has not run, or else from the title.
CREATE TABLE search_passages (
  id INTEGER PRIMARY KEY,
  conversation INTEGER NOT NULL,
  session TEXT,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  turn TEXT,
  text BLOB NOT NULL
) STRICT;
CREATE INDEX passages_by_origin ON search_passages (session, conversation, epoch, sequence, turn);

-- The terms of each passage. `contentless_delete` would only hide deleted terms until some later merge.
CREATE VIRTUAL TABLE search_terms USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = 'ascii');
INSERT INTO search_terms (search_terms, rank) VALUES ('secure-delete', 1);

-- A history is indexed up to `end`. Its last turn, which may yet grow, begins at `sequence`.
CREATE TABLE search_progress (
  session TEXT NOT NULL,
  conversation INTEGER NOT NULL,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  end INTEGER NOT NULL,
  PRIMARY KEY (session, conversation, epoch)
) STRICT, WITHOUT ROWID;
CREATE INDEX progress_by_conversation ON search_progress (conversation);

-- What has changed since it was indexed: a turn's prompt, or with '' a title or a history. The highest number is next.
CREATE TABLE search_backlog (
  number INTEGER PRIMARY KEY,
  conversation INTEGER NOT NULL,
  turn TEXT NOT NULL,
  UNIQUE (conversation, turn) ON CONFLICT REPLACE
) STRICT;
INSERT INTO search_backlog (conversation, turn) SELECT conversation, id FROM turns WHERE session IS NULL;
INSERT INTO search_backlog (conversation, turn) SELECT key, '' FROM conversations ORDER BY updated_at;

-- Webhooks.
