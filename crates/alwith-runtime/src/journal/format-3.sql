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

-- The events that are not delivered yet, in the order of `number`. `id` and `body` are what is posted.
CREATE TABLE outbox (
  number INTEGER PRIMARY KEY,
  conversation INTEGER NOT NULL,
  session TEXT,
  id TEXT NOT NULL,
  body TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_conversation ON outbox (conversation);

-- One row, so that neither the outbox's bound nor a scrape has to add it up.
CREATE TABLE outbox_size (events INTEGER NOT NULL, bytes INTEGER NOT NULL) STRICT;
INSERT INTO outbox_size VALUES (0, 0);
CREATE TRIGGER outbox_grew AFTER INSERT ON outbox BEGIN
  UPDATE outbox_size SET events = events + 1, bytes = bytes + length(CAST(new.body AS BLOB));
END;
CREATE TRIGGER outbox_shrank AFTER DELETE ON outbox BEGIN
  UPDATE outbox_size SET events = events - 1, bytes = bytes - length(CAST(old.body AS BLOB));
END;
