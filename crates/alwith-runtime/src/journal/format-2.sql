-- From format 1 to format 2. Every entry can now be found by what it is about, so that it can be filtered and erased.
--
-- A row of the core's tables that is no JSON is left as it is, for `load` to deal with.

-- Conversations: each stored session begins one, and a subagent's session joins its parent's.

ALTER TABLE sessions ADD COLUMN parent TEXT;
ALTER TABLE sessions ADD COLUMN conversation INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET parent = row ->> 'parent' WHERE json_valid(row);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;

UPDATE sessions SET conversation = (SELECT counters ->> 'key' FROM meta) + rowid;
UPDATE meta SET counters = json_set(counters, '$.key', (SELECT coalesce(max(conversation), counters ->> 'key') FROM sessions));
WITH RECURSIVE family (id, conversation) AS (
  SELECT id, conversation FROM sessions WHERE parent IS NULL
  UNION SELECT sessions.id, family.conversation FROM sessions JOIN family ON sessions.parent = family.id
)
UPDATE sessions SET conversation = family.conversation FROM family WHERE family.id = sessions.id AND parent IS NOT NULL;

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
INSERT INTO subject_runs
  SELECT keeper, first FROM log
  WHERE first < (SELECT head FROM meta) AND session IS NULL AND (keeper != 0 OR kind = 1 OR name = 'exit');
INSERT INTO conversation_agents SELECT DISTINCT conversation, 0 FROM sessions;
INSERT OR IGNORE INTO conversation_agents
  SELECT sessions.conversation, keeper
  FROM (SELECT DISTINCT session, keeper FROM log) JOIN sessions ON sessions.id = session;

-- The core's tables.

-- A client's open requests become rows of their own, each with the agent that has its caller.
INSERT INTO state
  WITH open (client, id, caller, count) AS (
    SELECT state.key, ids.value, '{"client":' || state.key || ',"id":' || (state.row -> ids.fullkey) || '}', count(*)
    FROM state, json_each(iif(name = 'client' AND json_valid(row), row, '{}'), '$.open') ids
    GROUP BY 3
  )
  SELECT 'request', '[' || client || ',' || (caller -> 'id') || ']', json_object('twins', count - 1, 'scope', json_object('agent', coalesce(
    (SELECT iif(name = 'agent', key + 0, key ->> 0) FROM state WHERE name != 'relay' AND instr(row, caller)),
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
