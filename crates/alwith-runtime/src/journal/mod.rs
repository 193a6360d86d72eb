//! One append-only log in SQLite, with the core's tables written in the same transactions. It decides nothing.
//!
//! Most commits hold frames and nothing else. What those change in the core's tables (a session's sequence, the last
//! record of a keeper) is in the rows of the log too, so the tables are written only at a *snapshot*: when something
//! else changed, or now and then.

mod checkpoint;
mod history;
mod open;
mod reader;
mod retention;
mod rows;

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use checkpoint::Checkpointer;
pub use reader::Reader;
use retention::Retention;
use rusqlite::{Connection, params};

use crate::config::limits::Limits;
use crate::core::state::State;
use crate::core::{Amendment, Archive, Output};

/// A snapshot follows this many rows for each live agent, which bounds both its share of the work and the rows that
/// a reader or a restart has to scan.
const SNAPSHOT_ROWS_PER_AGENT: usize = 64;
const SNAPSHOT_ROWS: usize = 512;
const SNAPSHOT_BYTES: usize = 4 * 1024 * 1024;

/// The writing end of the journal.
pub struct Journal {
    db: Rc<Connection>,
    /// Names this store; a wiped directory gets another.
    pub store: String,
    /// The first entry that the last snapshot does not account for.
    snapshot_head: u64,
    rows_since_snapshot: usize,
    bytes_since_snapshot: usize,
    snapshot_bytes: usize,
    /// Why a session could not be fetched for the core, whose decisions since must then not be stored.
    archive_error: Rc<Cell<Option<anyhow::Error>>>,
    retention: Retention,
    checkpointer: Checkpointer,
}

impl Journal {
    /// Opens or creates the store at `path`.
    pub fn open(path: &Path, durable: bool, limits: &Limits) -> Result<Self> {
        let db = open::writer(path, durable)?;
        let store = db.query_row("SELECT store FROM meta", [], |row| row.get(0))?;
        Ok(Self {
            db: Rc::new(db),
            store,
            snapshot_head: 0,
            rows_since_snapshot: 0,
            bytes_since_snapshot: 0,
            snapshot_bytes: SNAPSHOT_BYTES.min(limits.max_session_history.min(limits.max_history) / 4),
            archive_error: Rc::default(),
            retention: Retention::new(limits),
            checkpointer: Checkpointer::start(path, durable)?,
        })
    }

    /// The core's state as of the last commit, and the index of the next entry.
    pub fn load(&mut self) -> Result<(State, u64)> {
        let mut state = State::default();
        let (mut head, counters): (u64, String) =
            self.db.query_row("SELECT head, counters FROM meta", [], |row| row.try_into())?;
        state.counters = serde_json::from_str(&counters)?;
        self.snapshot_head = head;
        for (name, table) in state.tables() {
            for row in self
                .db
                .prepare_cached("SELECT key, row FROM state WHERE name = ?")?
                .query_map([name], |row| row.try_into())?
            {
                let (key, row): (String, String) = row?;
                table.decode(&key, &row).with_context(|| format!("the row of {name} {key} is damaged"))?;
            }
        }
        for id in
            self.db.prepare("SELECT id FROM sessions WHERE resident")?.query_map([], |row| row.get::<_, String>(0))?
        {
            let id = id?;
            rows::session(&self.db, &id)?.into_iter().for_each(|session| state.sessions.cache(id.clone(), session));
        }
        let mut later = self.db.prepare("SELECT first + count, at, keeper, record, session, epoch, sequence + count * numbered FROM log WHERE first >= ?")?;
        for row in later.query_map([head], |row| row.try_into())? {
            let (end, at, keeper, record, session, epoch, sequence): (u64, u64, u64, u64, Option<String>, u64, u64) =
                row?;
            head = end;
            state.agents.edit(&keeper).into_iter().for_each(|agent| agent.record = agent.record.max(record));
            if let Some(session) =
                session.and_then(|id| state.sessions.edit(&id)).filter(|session| session.epoch == epoch)
            {
                (session.sequence, session.last_activity_at) = (sequence, at);
            }
            self.rows_since_snapshot += 1;
        }
        Ok((state, head))
    }

    /// How the core fetches a session that it does not keep in memory.
    pub fn archive(&self) -> Archive {
        let (db, failure) = (self.db.clone(), self.archive_error.clone());
        Box::new(move |id| rows::session(&db, id).map_err(|error| failure.set(Some(error))).ok()?)
    }

    /// Stores `output` and the state that goes with it, all or nothing.
    pub fn commit(&mut self, output: &Output, state: &mut State) -> Result<()> {
        self.archive_error.take().map_or(Ok(()), Err)?;
        let batch = &output.batch;
        if batch.runs.is_empty() && !output.state_changed {
            return Ok(());
        }
        self.rows_since_snapshot += batch.runs.len();
        self.bytes_since_snapshot += batch.bytes;
        let snapshot = output.state_changed
            || self.rows_since_snapshot >= SNAPSHOT_ROWS.max(SNAPSHOT_ROWS_PER_AGENT * state.agents.len())
            || self.bytes_since_snapshot >= self.snapshot_bytes;
        let mut sizes = Vec::new();
        match &batch.runs[..] {
            [run] if !snapshot && run.body.len() <= rows::PIECE => rows::insert_run(&self.db, run)?,
            runs => transaction(&self.db, |db| {
                runs.iter().try_for_each(|run| rows::insert_run(db, run))?;
                if snapshot {
                    sizes = index_runs(db, self.snapshot_head)?;
                    write_state(db, state, batch.head)?;
                }
                output.amendments.iter().try_for_each(|amendment| amend(db, amendment))
            })?,
        }
        if snapshot {
            (self.snapshot_head, self.rows_since_snapshot, self.bytes_since_snapshot) = (batch.head, 0, 0);
            state.tables().into_iter().for_each(|(_, table)| table.clear_changes());
            state.sessions.stored(|session| session.resident());
            self.retention.grew(sizes);
        }
        self.checkpointer.wrote(batch.bytes);
        if output.amendments.iter().any(|amendment| matches!(amendment, Amendment::Erase(..))) {
            self.checkpointer.shrink();
        }
        Ok(())
    }

    /// Whether [`Self::tidy`] has work.
    pub fn is_untidy(&self) -> bool {
        self.retention.has_work()
    }

    /// Does one short step of retention.
    pub fn tidy(&mut self, state: &State, now: u64) -> Result<()> {
        if self.retention.step(&self.db, state, self.snapshot_head, now)? {
            self.checkpointer.wrote(retention::STEP_BYTES);
            self.checkpointer.shrink();
        }
        Ok(())
    }

    /// Whether a commit of `bytes` would fit now.
    pub fn has_room(&mut self, bytes: usize) -> bool {
        self.checkpointer.shrink();
        // Rolled back, so the room is there to be used again: a full cache spills its pages to the disk all the same.
        let probe = || -> rusqlite::Result<()> {
            let trial = self.db.unchecked_transaction()?;
            trial.execute("INSERT INTO state VALUES ('probe', '', printf('%.*c', ?, ' '))", [bytes + 128 * 1024])?;
            trial.cache_flush()
        };
        probe().is_ok()
    }

    /// Folds the write-ahead log into the store, so that the next start has nothing to recover.
    pub fn close(self) {
        self.checkpointer.finish();
    }
}

fn transaction(db: &Connection, work: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
    let run = |sql| db.prepare_cached(sql)?.execute([]).map(drop);
    run("BEGIN IMMEDIATE")?;
    let outcome = work(db).and_then(|()| Ok(run("COMMIT")?));
    if !db.is_autocommit() {
        run("ROLLBACK")?;
    }
    outcome
}

/// Indexes the rows from `from` on, and gives the new size of each session that they belong to.
fn index_runs(db: &Connection, from: u64) -> Result<Vec<(String, u64)>> {
    let index = "INSERT INTO session_runs
        SELECT session, epoch, sequence, first, numbered, lifecycle FROM log WHERE first >= ? AND session IS NOT NULL";
    if db.prepare_cached(index)?.execute([from])? == 0 {
        return Ok(Vec::new());
    }
    let sizes = "INSERT INTO session_sizes
        SELECT session, sum(size) FROM log WHERE first >= ? AND session IS NOT NULL GROUP BY session
        ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes RETURNING session, bytes";
    Ok(db.prepare_cached(sizes)?.query_map([from], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

fn write_state(db: &Connection, state: &mut State, head: u64) -> Result<()> {
    for (name, table) in state.tables() {
        for (key, row) in table.encode_changes()? {
            match row {
                Some(row) => db
                    .prepare_cached("INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET row = excluded.row")?
                    .execute([name, &key, &row])?,
                None => db.prepare_cached("DELETE FROM state WHERE name = ? AND key = ?")?.execute([name, &key])?,
            };
        }
    }
    for (id, session) in state.sessions.changes().filter_map(|(id, session)| Some((id, session?))) {
        let values = params![
            id,
            session.resident(),
            session.exists.then_some(session.updated_at),
            serde_json::to_string(session)?
        ];
        db.prepare_cached("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)")?.execute(values)?;
    }
    db.prepare_cached("UPDATE meta SET head = ?, counters = ?")?
        .execute(params![head, serde_json::to_string(&state.counters)?])?;
    Ok(())
}

fn amend(db: &Connection, amendment: &Amendment) -> Result<()> {
    match amendment {
        Amendment::Answer(index, answer) => {
            db.prepare_cached("UPDATE log SET answer = ? WHERE first = ?")?.execute(params![answer, index])?;
        }
        Amendment::Erase(session, before) => {
            let runs = "FROM session_runs WHERE session = ?1 AND first < ?2";
            db.execute(&format!("DELETE FROM log WHERE first IN (SELECT first {runs})"), params![session, before])?;
            db.execute(&format!("DELETE {runs}"), params![session, before])?;
            db.execute("DELETE FROM session_sizes WHERE session = ?", [session])?;
        }
    }
    Ok(())
}
