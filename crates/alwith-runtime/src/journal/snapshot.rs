//! The core's tables in the store, and the indexes of the log that are written with them.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::archive::StoredRows;
use super::rows;
use crate::core::state::{AgentKey, Damage, State};

/// What the last snapshot holds.
pub struct Loaded {
    pub state: State,
    /// The first entry that it does not account for.
    pub head: u64,
    /// The rows of `state` that could not be read, by name and key.
    pub damaged_rows: Vec<(String, String)>,
}

/// Reads the last snapshot. A row that cannot be read is noted for the core, and never keeps it from starting.
pub fn load(db: &Connection, archive: StoredRows) -> Result<Loaded> {
    let (head, counters): (u64, String) = db.query_row("SELECT head, counters FROM meta", [], |row| row.try_into())?;
    let mut state = State::new(serde_json::from_str(&counters)?, Box::new(archive));
    let mut damaged_rows = Vec::new();
    for (name, table) in state.tables() {
        let mut select = db.prepare_cached("SELECT key, row FROM state WHERE name = ?")?;
        let mut found = select.query([name])?;
        while let Some(row) = found.next()? {
            let key = rows::text(row, 0)?;
            if table.decode(&key, &rows::text(row, 1)?).is_err() {
                tracing::error!(table = name, %key, "a row of the journal is damaged");
                damaged_rows.push((name.to_owned(), key.into_owned()));
            }
        }
    }
    for (name, key) in &damaged_rows {
        state.note_damage(name, key);
    }
    let mut select = db.prepare("SELECT id, row FROM sessions WHERE resident")?;
    let mut found = select.query([])?;
    while let Some(row) = found.next()? {
        let id: String = row.get(0)?;
        match serde_json::from_str(&rows::text(row, 1)?) {
            Ok(session) => state.sessions.load(id, session),
            Err(_) => state.damage.push(Damage::Session(id)),
        }
    }
    Ok(Loaded { state, head, damaged_rows })
}

/// Brings `state` from entry `head` to the end of the log. Gives the index of the next entry, and the rows passed.
pub fn roll_forward(db: &Connection, state: &mut State, mut head: u64) -> Result<(u64, usize)> {
    let mut later = db.prepare(
        "SELECT first + count, at, keeper, record, session, epoch, sequence + count * numbered FROM log WHERE first >= ?",
    )?;
    let mut rows = 0;
    for row in later.query_map([head], |row| row.try_into())? {
        let (end, at, agent, record, session, epoch, sequence): (u64, u64, u64, u64, Option<String>, u64, u64) = row?;
        if let Some(agent) = state.agents.advance(&AgentKey(agent)) {
            agent.record = agent.record.max(record);
        }
        if let Some(session) = session.and_then(|id| state.sessions.table.advance(&id))
            && session.epoch == epoch
        {
            session.sequence = sequence;
            session.last_activity_at = at;
        }
        head = end;
        rows += 1;
    }
    Ok((head, rows))
}

/// Writes the rows that have changed, as the state before entry `head`.
pub fn write(db: &Connection, state: &mut State, head: u64) -> Result<()> {
    for (name, table) in state.tables() {
        for (key, row) in table.encode_changes()? {
            match row {
                Some(row) => put_row(db, name, &key, &row)?,
                None => remove_row(db, name, &key)?,
            }
        }
    }
    for (id, session) in state.sessions.table.changes() {
        if let Some(session) = session {
            rows::put_session(db, id, session)?;
        }
    }
    let counters = serde_json::to_string(&state.counters)?;
    db.prepare_cached("UPDATE meta SET head = ?, counters = ?")?.execute(params![head, counters])?;
    Ok(())
}

fn put_row(db: &Connection, name: &str, key: &str, row: &str) -> rusqlite::Result<()> {
    let put = "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET row = excluded.row";
    db.prepare_cached(put)?.execute([name, key, row]).map(drop)
}

pub fn remove_row(db: &Connection, name: &str, key: &str) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM state WHERE name = ? AND key = ?")?.execute([name, key]).map(drop)
}

/// Tells the tables that what [`write`] wrote is committed.
pub fn mark_stored(state: &mut State) {
    for (_, table) in state.tables() {
        table.clear_changes();
    }
    state.sessions.table.stored(|session| session.is_in_use());
}

/// What a snapshot has added to a session, and the size that it has now.
pub struct Growth {
    pub session: String,
    pub added: u64,
    pub size: u64,
}

/// Indexes the rows from `from` on.
pub fn index_runs(db: &Connection, from: u64) -> Result<Vec<Growth>> {
    let statements = [
        "INSERT INTO session_runs
         SELECT session, epoch, sequence, first, numbered, lifecycle FROM log WHERE first >= ? AND session IS NOT NULL",
        "INSERT INTO subject_runs SELECT iif(keeper, keeper, conversation), first FROM log
         WHERE first >= ? AND session IS NULL AND (keeper OR conversation)",
        "INSERT OR IGNORE INTO conversation_agents
         SELECT conversation, keeper FROM log WHERE first >= ? AND keeper AND conversation",
    ];
    for statement in statements {
        db.prepare_cached(statement)?.execute([from])?;
    }
    let sums = "SELECT session, sum(size) FROM log WHERE first >= ? AND session IS NOT NULL GROUP BY session";
    let add = "INSERT INTO session_sizes VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes RETURNING bytes";
    let mut growth = Vec::new();
    for sum in db.prepare_cached(sums)?.query_map([from], |row| <(String, u64)>::try_from(row))? {
        let (session, added) = sum?;
        let size = db.prepare_cached(add)?.query_row(params![session, added], |row| row.get(0))?;
        growth.push(Growth { session, added, size });
    }
    Ok(growth)
}
