//! One append-only log in SQLite, with the core's tables written in the same transactions. It decides nothing.
//!
//! Most commits hold frames and nothing else. What those change in the core's tables (a session's sequence, the last
//! record of a keeper) is in the rows of the log too, so the tables are written only at a *snapshot*: when something
//! else changed, or now and then.

mod abridged;
mod archive;
mod blocks;
mod conversation_files;
mod conversation_history;
mod conversation_reads;
mod conversation_rows;
mod erasure;
mod floors;
mod history;
mod large_values;
mod open;
mod outbox;
mod packing;
mod reader;
mod removal;
mod retention;
mod rows;
mod search;
mod snapshot;
mod spoken;
mod stderr;
mod totals;
mod upkeep;
mod wal;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, ensure};
use archive::StoredRows;
pub use packing::{Packed, PackingJob};
pub use reader::Reader;
use rusqlite::{Connection, params};
use search::Backlog;
pub use search::{Plan, Search};
pub use totals::Totals;
use upkeep::Upkeep;
use wal::Wal;

use crate::config::limits::Limits;
use crate::conversations::tables::Tables;
use crate::conversations::{Machines, Stored};
use crate::core::Output;
use crate::core::state::{Counters, Erasure};
use crate::metrics::METRICS;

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
    /// Its files, and what each was when it was opened.
    files: [(PathBuf, Option<FileId>); 2],
    /// The first entry that the last snapshot does not account for.
    snapshot_head: u64,
    rows_since_snapshot: usize,
    bytes_since_snapshot: usize,
    snapshot_bytes: usize,
    /// The rows of `state` that could not be read, by name and key. The next snapshot removes them.
    damaged_rows: Vec<(String, String)>,
    archive: StoredRows,
    upkeep: Upkeep,
    backlog: Backlog,
    wal: Wal,
    is_durable: bool,
    /// How many bytes of webhook events are kept; `None` if none are stored.
    outbox_limit: Option<usize>,
}

impl Journal {
    /// Opens or creates the store at `path`.
    pub fn open(path: &Path, durable: bool, limits: &Limits) -> Result<Self> {
        let db = Rc::new(open::writer(path, durable)?);
        Ok(Self {
            store: db.query_row("SELECT store FROM meta", [], |row| row.get(0))?,
            files: [path.to_owned(), path.with_extension("db-wal")].map(|path| (path.clone(), file_id(&path))),
            snapshot_head: 0,
            rows_since_snapshot: 0,
            bytes_since_snapshot: 0,
            snapshot_bytes: SNAPSHOT_BYTES.min(limits.max_session_history.min(limits.max_history) / 4),
            damaged_rows: Vec::new(),
            archive: StoredRows::new(db.clone()),
            upkeep: Upkeep::new(&db, limits)?,
            backlog: Backlog::new(&db)?,
            wal: Wal::start(path, durable)?,
            is_durable: durable,
            outbox_limit: None,
            db,
        })
    }

    /// Which copy of the store the last commit was made in.
    pub fn copy(&self) -> Result<Option<u64>> {
        let counters: String = self.db.query_row("SELECT counters FROM meta", [], |row| row.get(0))?;
        Ok(serde_json::from_str::<Counters>(&counters)?.copy)
    }

    /// The state of both machines as of the last commit.
    pub fn load(&mut self) -> Result<Stored> {
        let mut loaded = snapshot::load(&self.db, self.archive.clone())?;
        self.snapshot_head = loaded.head;
        self.damaged_rows = loaded.damaged_rows;
        let (head, rows) = snapshot::roll_forward(&self.db, &mut loaded.state, loaded.head)?;
        self.rows_since_snapshot = rows;
        let mut conversations = Tables::new(Box::new(self.archive.clone()));
        conversation_rows::load(&self.db, &mut conversations)?;
        Ok(Stored { core: loaded.state, conversations, head })
    }

    /// Stores `output` and the state that goes with it, all or nothing.
    pub fn commit(&mut self, output: &Output, machines: &mut Machines) -> Result<()> {
        self.archive.check()?;
        let batch = &output.batch;
        let state = &mut machines.core.state;
        let must_store = state.must_store() || machines.tables.must_store();
        if batch.runs.is_empty() && !must_store {
            return Ok(());
        }
        self.backlog.note_commit(batch, &machines.tables);
        let began = Instant::now();
        self.rows_since_snapshot += batch.runs.len();
        self.bytes_since_snapshot += batch.bytes;
        let is_snapshot = must_store
            || self.rows_since_snapshot >= SNAPSHOT_ROWS.max(SNAPSHOT_ROWS_PER_AGENT * state.agents.len())
            || self.bytes_since_snapshot >= self.snapshot_bytes;
        match &batch.runs[..] {
            _ if is_snapshot => self.commit_with_snapshot(output, machines)?,
            [run] if run.body.len() <= rows::PIECE && run.label.mark.is_none() => rows::insert_run(&self.db, run)?,
            runs => transaction(&self.db, |db| Ok(runs.iter().try_for_each(|run| rows::insert_run(db, run))?))?,
        }
        self.wal.wrote(batch.bytes);
        METRICS.commit_seconds.observe(began.elapsed().as_secs_f64());
        Ok(())
    }

    fn commit_with_snapshot(&mut self, output: &Output, machines: &mut Machines) -> Result<()> {
        self.check_in_place()?;
        let mut dropped_events = 0;
        let growth =
            transaction(&self.db, |db| {
                for run in &output.batch.runs {
                    rows::insert_run(db, run)?;
                }
                for noted in &output.answers {
                    db.prepare_cached("UPDATE log SET answer = ?, answered_by = ? WHERE first = ?")?
                        .execute(params![noted.answer, noted.by, noted.index])?;
                }
                for (name, key) in &self.damaged_rows {
                    snapshot::remove_row(db, name, key)?;
                }
                snapshot::write(db, &mut machines.core.state, output.batch.head)?;
                conversation_rows::write(db, &machines.tables)?;
                search::backlog::add_changes(db, &machines.tables)?;
                if let Some(limit) = self.outbox_limit {
                    dropped_events = outbox::add(db, &output.facts, limit)?;
                }
                snapshot::index_runs(db, self.snapshot_head)
            })?;
        outbox::report_dropped(dropped_events);
        self.snapshot_head = output.batch.head;
        self.rows_since_snapshot = 0;
        self.damaged_rows.clear();
        snapshot::mark_stored(&mut machines.core.state);
        machines.tables.stored();
        self.upkeep.grew(growth, std::mem::take(&mut self.bytes_since_snapshot));
        Ok(())
    }

    /// Fails if the store has been deleted or replaced. SQLite would go on writing to a file that nobody can open.
    pub fn check_in_place(&self) -> Result<()> {
        for (path, opened) in &self.files {
            let is_in_place = opened.is_none() || file_id(path) == *opened;
            ensure!(is_in_place, "{} was deleted or replaced; restart the runtime", path.display());
        }
        Ok(())
    }

    /// Does one short step of an erasure, and tells whether there is more to do. [`Self::scrub`] completes it.
    pub fn erase(&mut self, erasure: &Erasure) -> Result<bool> {
        self.backlog.note_growth();
        erasure::step(&self.db, erasure)
    }

    /// Calls `done`, on another thread, once the disk has what has been written by now.
    pub fn catch_up(&self, done: impl FnOnce() + Send + 'static) {
        self.wal.catch_up(Box::new(done));
    }

    /// Calls `done`, on another thread, once the write-ahead log holds nothing that has been deleted by now.
    pub fn scrub(&self, done: impl FnOnce() + Send + 'static) {
        self.wal.empty_log(Box::new(done));
    }

    /// Whether a commit of `bytes` would fit now.
    pub fn has_room(&mut self, bytes: usize) -> bool {
        self.wal.shrink();
        // Rolled back, so the room is there to be used again: a full cache spills its pages to the disk all the same.
        let probe = || -> rusqlite::Result<()> {
            let trial = self.db.unchecked_transaction()?;
            trial.execute("INSERT INTO state VALUES ('probe', '', printf('%.*c', ?, ' '))", [bytes + 128 * 1024])?;
            trial.cache_flush()
        };
        self.check_in_place().is_ok() && probe().is_ok()
    }

    /// Folds the write-ahead log into the store, so that the next start has nothing to recover.
    pub fn close(self) {
        self.wal.finish();
    }

    /// Lets the store grow no further, or again.
    #[cfg(test)]
    pub fn set_full(&self, full: bool) {
        // `max_page_count` alone would let through whatever fits into a page that is there.
        self.db.pragma_update(None, "query_only", full).unwrap();
    }
}

fn transaction<T>(db: &Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let run = |sql| db.prepare_cached(sql)?.execute([]).map(drop);
    run("BEGIN IMMEDIATE")?;
    let outcome = work(db).and_then(|result| Ok(run("COMMIT").map(|()| result)?));
    if !db.is_autocommit() {
        run("ROLLBACK")?;
    }
    outcome
}

fn used_bytes(db: &Connection) -> rusqlite::Result<u64> {
    Ok((pragma(db, "page_count")? - pragma(db, "freelist_count")?) * pragma(db, "page_size")?)
}

fn pragma(db: &Connection, name: &str) -> rusqlite::Result<u64> {
    db.pragma_query_value(None, name, |row| row.get(0))
}

/// Gives some of the store's free pages back to the file system.
fn vacuum_step(db: &Connection) -> rusqlite::Result<()> {
    // Each page that it frees is a row of the statement.
    db.prepare_cached("PRAGMA incremental_vacuum(128)")?.query_map([], |_| Ok(()))?.try_for_each(|page| page)
}

/// A file's device and inode. Opening the file to compare it would drop SQLite's locks on it.
type FileId = (u64, u64);

#[cfg(unix)]
fn file_id(path: &Path) -> Option<FileId> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Windows lets nobody delete a file that SQLite has open.
#[cfg(windows)]
fn file_id(_path: &Path) -> Option<FileId> {
    None
}
