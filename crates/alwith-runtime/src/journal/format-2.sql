-- From format 1 to format 2. Every entry can now be found by what it is about, so that it can be filtered and erased.
--
-- A row of the core's tables that is no JSON is left as it is, for `load` to deal with.

-- Each stored session begins a conversation. A subagent's joins that of its parent, and one that goes on from another
-- session joins that one's.

ALTER TABLE sessions ADD COLUMN parent TEXT;
ALTER TABLE sessions ADD COLUMN conversation INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET parent = row ->> 'parent' WHERE json_valid(row);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;

UPDATE sessions SET conversation = (SELECT counters ->> 'key' FROM meta) + rowid;
UPDATE meta SET counters = json_set(counters, '$.key', (SELECT coalesce(max(conversation), counters ->> 'key') FROM sessions));
CREATE TEMP TABLE origins (id TEXT PRIMARY KEY, origin TEXT);
INSERT INTO origins SELECT id, coalesce(parent, iif(json_valid(row), row ->> 'continues', NULL)) FROM sessions;
UPDATE origins SET origin = NULL WHERE origin NOT IN (SELECT id FROM sessions WHERE updated_at IS NOT NULL);
CREATE INDEX origins_by_origin ON origins (origin);
WITH RECURSIVE family (id, conversation) AS (
  SELECT id, conversation FROM origins JOIN sessions USING (id) WHERE origin IS NULL
  UNION SELECT origins.id, family.conversation FROM family JOIN origins ON origins.origin = family.id
)
UPDATE sessions SET conversation = family.conversation FROM family WHERE family.id = sessions.id;
DROP TABLE origins;
CREATE INDEX sessions_by_conversation ON sessions (conversation);

-- The log. Its older rows keep 0 here, since rewriting them would copy the whole history.

ALTER TABLE log ADD COLUMN conversation INTEGER NOT NULL DEFAULT 0;

-- An index of the rows that belong to no session. `subject` is the key of their agent, or else of their conversation.
-- Like `session_runs`, it is filled at each snapshot.
CREATE TABLE subject_runs (subject INTEGER NOT NULL, first INTEGER NOT NULL, PRIMARY KEY (subject, first)) STRICT, WITHOUT ROWID;

-- The agents that have served each conversation. Their rows in `subject_runs` are erased with it.
CREATE TABLE conversation_agents (
  conversation INTEGER NOT NULL,
  agent INTEGER NOT NULL,
  PRIMARY KEY (conversation, agent)
) STRICT, WITHOUT ROWID;

-- Format 1 does not say what a response or an `exit` is about. They count as agent 0's, which served every session.
-- A response that holds a stop reason at most is left out, since a client that is away may yet come for it.
INSERT INTO subject_runs
  WITH loose AS (
    -- An entry's text follows a header of 12 bytes.
    SELECT keeper, first, iif(kind = 1 AND count = 1, CAST(substr(body, 13) AS TEXT), '') AS response FROM log
    WHERE first < (SELECT head FROM meta) AND session IS NULL AND (keeper != 0 OR kind = 1 OR name = 'exit')
  )
  SELECT keeper, first FROM loose
  WHERE iif(json_valid(response), json_remove(response, '$.id', '$.result.stopReason'), '')
    NOT IN ('{"result":null,"error":null}', '{"result":{},"error":null}', '{"result":{"_meta":null},"error":null}');
INSERT INTO conversation_agents SELECT DISTINCT conversation, 0 FROM sessions;
INSERT OR IGNORE INTO conversation_agents
  SELECT sessions.conversation, keeper
  FROM (SELECT DISTINCT session, keeper FROM log) JOIN sessions ON sessions.id = session;

-- The core's tables.

-- A client's open requests become rows of their own, each with the agent that has its caller.
INSERT INTO state
  WITH open (client, id, caller, count) AS (
    SELECT state.key, ids.value, '{"client":' || state.key || ',"id":' || (state.row -> ids.fullkey) || '}', count(*)
    FROM state, json_each(iif(name = 'client' AND json_valid(state.key) AND json_valid(row), row, '{}'), '$.open') ids
    GROUP BY 3
  )
  SELECT 'request', '[' || client || ',' || (caller -> 'id') || ']', json_object('twins', count - 1, 'scope', json_object('agent', coalesce(
    (SELECT iif(name = 'agent', key + 0, key ->> 0) FROM state WHERE name != 'relay' AND json_valid(key) AND instr(row, caller)),
    (SELECT row ->> 'agent' FROM sessions WHERE resident AND json_valid(row) AND instr(row, caller))
  )))
  FROM open;
UPDATE state SET row = json_remove(row, '$.open') WHERE name = 'client' AND json_valid(row);

UPDATE state SET row = json_remove(json_set(row, '$.stopping', iif(row ->> 'stopping', 'Asked', NULL)), '$.unread')
  WHERE name = 'agent' AND json_valid(row);

-- JSON from outside is kept as text.
UPDATE state SET row = json_remove(json_set(row,
    '$.method', coalesce(row ->> '$.request.method', ''),
    '$.params', (row -> '$.request.params') || ''), '$.request')
  WHERE name = 'waiting' AND json_valid(row);
UPDATE state SET row = json_set(row, '$.purpose.SetLegacy.value', NULL)
  WHERE name = 'call' AND json_valid(row) AND json_type(row, '$.purpose.SetLegacy.value') != 'text';

UPDATE sessions SET row = json_remove(json_set(row,
    '$.conversation', conversation,
    '$.undo', row -> 'guess',
    '$.options', (row -> 'options') || '',
    '$.background', json_object('declared', row -> 'declared_tasks', 'reported', row -> 'reported_tasks'),
    '$.turn', json_object('cancel', row -> 'cancel', 'tracker',
      json_object('reported', row -> 'reported', 'prompts', row -> 'prompts', 'echoes', row -> 'echoes'))),
    '$.guess', '$.declared_tasks', '$.reported_tasks', '$.cancel', '$.reported', '$.prompts', '$.echoes')
  WHERE json_valid(row);

-- Who has answered a request.
ALTER TABLE log ADD COLUMN answered_by TEXT;

-- The runs that have a mark: see core/entry.rs. A run of format 1 may hold more than the update that it is marked for.
CREATE TABLE session_marks (
  session TEXT NOT NULL,
  epoch INTEGER NOT NULL,
  mark INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  PRIMARY KEY (session, epoch, mark, sequence)
) STRICT, WITHOUT ROWID;
INSERT OR IGNORE INTO session_marks SELECT session, epoch, 0, sequence FROM log WHERE kind = 6 AND numbered;
INSERT OR IGNORE INTO session_marks
  WITH settings (mark, word) AS (
    VALUES (1, '"config_option_update"'), (2, '"current_mode_update"'), (3, '"available_commands_update"')
  )
  SELECT session, epoch, mark, sequence FROM log CROSS JOIN settings
  WHERE numbered AND NOT lifecycle AND instr(body, CAST(word AS BLOB));

-- Conversations and their turns, as JSON: see conversations/rows.rs. `name` is the application's key, and `updated_at`
-- is null for one that is being deleted. A new runtime loads those that are `resident`.
CREATE TABLE conversations (
  key INTEGER PRIMARY KEY,
  name TEXT UNIQUE,
  state TEXT NOT NULL,
  updated_at INTEGER,
  resident INTEGER NOT NULL,
  row TEXT NOT NULL
) STRICT;
CREATE INDEX conversations_by_time ON conversations (updated_at);
CREATE INDEX conversations_by_state ON conversations (state, updated_at);
CREATE INDEX resident_conversations ON conversations (key) WHERE resident;

CREATE TABLE conversation_labels (
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  updated_at INTEGER NOT NULL,
  conversation INTEGER NOT NULL,
  PRIMARY KEY (name, value, updated_at, conversation)
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_conversation ON conversation_labels (conversation);

CREATE TABLE turns (
  conversation INTEGER NOT NULL,
  id TEXT NOT NULL,
  state TEXT NOT NULL,
  place INTEGER NOT NULL,
  session TEXT,
  row TEXT NOT NULL,
  UNIQUE (conversation, id)
) STRICT;
CREATE INDEX turns_by_place ON turns (conversation, place);
CREATE INDEX live_turns ON turns (conversation, place) WHERE state IN ('waiting', 'running');

-- The last session of each is the current one, and gives it its engine, directory and title.
INSERT INTO conversations
  WITH listed AS (
    SELECT id, conversation, updated_at, iif(json_valid(row), row, '{}') AS row,
      row_number() OVER (PARTITION BY conversation ORDER BY iif(json_valid(row), row ->> 'created_at', 0) DESC, rowid DESC) AS age
    FROM sessions WHERE updated_at IS NOT NULL AND parent IS NULL
  ), grouped AS (
    SELECT conversation, max(updated_at) AS updated_at, coalesce(min(row ->> 'created_at'), 0) AS created_at, json_group_array(
      json_object('id', id, 'epoch', coalesce(row ->> 'epoch', 0), 'engine', coalesce(row ->> 'engine', '')) ORDER BY age DESC
    ) AS sessions
    FROM listed GROUP BY conversation
  )
  SELECT conversation, NULL, 'asleep', grouped.updated_at, 0, json_object(
    'id', format('c%d-%.6s', conversation, (SELECT store FROM meta)),
    'title', coalesce(row ->> 'title', ''),
    'settings', json_object('launch', json_object('engine', coalesce(row ->> 'engine', ''), 'cwd', row ->> 'cwd')),
    'sessions', json(sessions),
    'status', json_object('unread', json(iif(row ->> 'unread', 'true', 'false'))),
    'failed', json(iif(row ->> 'interruption' IS NULL, 'false', 'true')),
    'created_at', created_at,
    'updated_at', grouped.updated_at
  )
  FROM grouped JOIN listed USING (conversation) WHERE age = 1;

-- Compression: see blocks.rs. It has dealt with the rows of the log before `packed`.
ALTER TABLE meta ADD COLUMN packed INTEGER NOT NULL DEFAULT 0;

-- The rows of the log that are blocks. `end` is the index after a block's last entry, and `bytes` is its size unpacked.
CREATE TABLE blocks (
  first INTEGER PRIMARY KEY,
  end INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  entries INTEGER NOT NULL,
  stderr_size INTEGER
) STRICT;
CREATE INDEX blocks_by_end ON blocks (end);
CREATE INDEX stderr_blocks ON blocks (first, stderr_size) WHERE stderr_size IS NOT NULL;

-- Where a history begins after retention, and the settings that it had there: see floors.rs.
CREATE TABLE session_floors (
  session TEXT PRIMARY KEY,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  settings TEXT NOT NULL
) STRICT;
