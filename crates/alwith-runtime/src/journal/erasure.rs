//! Removes the entries of deleted sessions, overwriting them as it goes. Each step is short, and finds its work in the
//! store, so an erasure can be cut off and taken up again at any point.

use anyhow::Result;
use rusqlite::{Connection, params};
use serde_json::Value;

use super::history::END;
use super::{outbox, pragma, rows, search, transaction, vacuum_step};
use crate::core::entry::{Kind, Run};
use crate::core::state::Erasure;

/// A step overwrites about this much.
const STEP_BYTES: usize = 1024 * 1024;
const STEP_ROWS: usize = 128;
const STEP_TURNS: usize = 64;

/// Does one step, and tells whether there is more to do.
pub fn step(db: &Connection, erasure: &Erasure) -> Result<bool> {
    // These go first, so that they are not posted while the rest is erased.
    if outbox::erase_some(db, erasure)? {
        return Ok(true);
    }
    let next = next_rows(db, erasure)?;
    if !next.is_empty() {
        transaction(db, |db| erase_rows(db, &next))?;
        return Ok(true);
    }
    let some_turns = "DELETE FROM turns WHERE rowid IN (
        SELECT rowid FROM turns WHERE conversation = ? AND place < ? AND state NOT IN ('waiting', 'running')
        AND (session IS NULL OR session IN (SELECT value FROM json_each(?)) OR conversation NOT IN (SELECT key FROM conversations))
        LIMIT ?)";
    let sessions = serde_json::to_string(&erasure.sessions)?;
    if db.prepare_cached(some_turns)?.execute(params![
        erasure.conversation.0,
        erasure.turns_before,
        sessions,
        STEP_TURNS
    ])? > 0
    {
        return Ok(true);
    }
    if transaction(db, |db| search::erase(db, erasure))? {
        return Ok(true);
    }
    // The retention of earlier releases did not overwrite, so a free page may hold more of the same session.
    if pragma(db, "freelist_count")? > 0 {
        vacuum_step(db)?;
        return Ok(true);
    }
    transaction(db, |db| {
        search::finish_erasure(db, erasure)?;
        db.execute("DELETE FROM conversation_agents WHERE conversation = ?", [erasure.conversation.0])?;
        for session in &erasure.sessions {
            db.prepare_cached("DELETE FROM session_sizes WHERE session = ? AND bytes = 0")?.execute([session])?;
            db.prepare_cached("DELETE FROM session_floors WHERE session = ?")?.execute([session])?;
        }
        Ok(false)
    })
}

/// Damage may leave an index with a row that the log has not. That one is passed over, or no erasure would get past it.
fn next_rows(db: &Connection, erasure: &Erasure) -> Result<Vec<u64>> {
    let of_sessions = "SELECT first FROM json_each(?1) JOIN session_runs runs ON session = value
        WHERE first < ?2 AND EXISTS (SELECT 1 FROM log WHERE log.first = runs.first) LIMIT ?3";
    let sessions = serde_json::to_string(&erasure.sessions)?;
    let found = rows::column(db, of_sessions, params![sessions, erasure.before, STEP_ROWS])?;
    if !found.is_empty() {
        return Ok(found);
    }
    let of_subjects = "SELECT first FROM subject_runs runs
        WHERE subject IN (SELECT agent FROM conversation_agents WHERE conversation = ?1 UNION SELECT ?1) AND first < ?2
        AND EXISTS (SELECT 1 FROM log WHERE log.first = runs.first) LIMIT ?3";
    rows::column(db, of_subjects, params![erasure.conversation.0, erasure.before, STEP_ROWS])
}

/// Erases the first of these rows of the log, as many as make a step.
fn erase_rows(db: &Connection, firsts: &[u64]) -> Result<()> {
    let mut bytes = 0;
    for first in firsts {
        let is_exit = "SELECT size, kind = ?2 AND name = 'exit' FROM log WHERE first = ?1";
        let (size, is_exit): (usize, bool) =
            db.prepare_cached(is_exit)?.query_row(params![first, Kind::Event as u8], |row| row.try_into())?;
        // One frame may be far larger than a step.
        let some_pieces = "DELETE FROM pieces WHERE rowid IN (SELECT rowid FROM pieces WHERE first = ? LIMIT ?)";
        if size > STEP_BYTES && db.prepare_cached(some_pieces)?.execute(params![first, STEP_BYTES / rows::PIECE])? > 0 {
            break;
        }
        let exit = if is_exit { exit_without_stderr(db, *first) } else { None };
        rows::remove_marks(db, *first, END)?;
        rows::remove_row(db, *first)?;
        if let Some(exit) = exit {
            rows::insert_run(db, &exit)?;
        }
        bytes += size;
        if bytes >= STEP_BYTES {
            break;
        }
    }
    Ok(())
}

/// A client that comes back must still learn that an agent has ended, so of an `exit` only the agent's words go.
fn exit_without_stderr(db: &Connection, first: u64) -> Option<Run> {
    let run = rows::runs_at(db, first).ok()?.pop()?.run;
    let mut bare = Run { count: 0, body: Vec::new(), label: run.label.clone(), ..run };
    for entry in run.entries() {
        let mut event: Value = serde_json::from_slice(entry.text).ok()?;
        *event.get_mut("stderr")? = Value::Array(Vec::new());
        bare.append(&event.to_string(), None);
    }
    Some(bare)
}
