//! Opens the store: checks that it is ours and of a known format before anything is written, then migrates it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, OpenFlags};

use crate::core::state::Counters;
use crate::core::to_json;
use crate::system::fault_injection;

/// Each script leads from the format of its index to the next.
const MIGRATIONS: [&str; 3] =
    [include_str!("format-1.sql"), include_str!("format-2.sql"), include_str!("format-3.sql")];

/// "ALWJ", in the file's header.
const APPLICATION_ID: u32 = 0x414c_574a;

/// The writer only ever waits for the last step of a checkpoint, which is short.
const BUSY_PAUSE: Duration = Duration::from_micros(100);
const BUSY_TRIES: i32 = 200_000;

/// The connection that writes. A store that is not `durable` is deleted with its runtime, so it is never synced.
pub fn writer(path: &Path, durable: bool) -> Result<Connection> {
    // SQLite would delete such a log, which holds the last commits of a store that may yet be put back.
    let log = path.with_extension("db-wal");
    let is_empty = |path: &Path| path.metadata().map_or(true, |file| file.len() == 0);
    if is_empty(path) && !is_empty(&log) {
        bail!("it is missing or empty, but {} is not; put it back, or move that away too", log.display());
    }
    let mut db = connect(path)?;
    // Closing would otherwise fold the write-ahead log into a store that we are about to refuse.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.busy_handler(Some(|tries| {
        std::thread::sleep(BUSY_PAUSE);
        tries < BUSY_TRIES
    }))?;
    let header = |name| db.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let application = header("application_id")?;
    let format = header("user_version")? as usize;
    let tables: u32 = db.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    if application != APPLICATION_ID && (tables > 0 || format > 0) {
        bail!("it is a database of another program");
    }
    if format > MIGRATIONS.len() {
        bail!(
            "it has the newer format {format}, and this runtime knows formats up to {}; upgrade alwith-runtime",
            MIGRATIONS.len()
        );
    }
    db.pragma_update(None, "synchronous", if durable { "NORMAL" } else { "OFF" })?;
    if format == 0 {
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
    }
    // Whatever frees a page must overwrite it. Otherwise the row that gets the page next may keep some of the old text
    // behind its own end, where no erasure finds it.
    db.execute_batch("PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -1024; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")?;
    db.set_prepared_statement_cache_capacity(128);
    if format < MIGRATIONS.len() {
        migrate(&db, format)?;
    }
    Ok(db)
}

/// Leads from `format` to today's in one transaction, so that a kill at any point leaves the store as it was.
fn migrate(db: &Connection, format: usize) -> Result<()> {
    let migration = db.unchecked_transaction()?;
    for script in &MIGRATIONS[format..] {
        let mut statements = Batch::new(&migration, script);
        while let Some(mut statement) = statements.next()? {
            statement.execute([])?;
            fault_injection::pass("migrating");
        }
    }
    if format == 0 {
        let store = uuid::Uuid::new_v4().simple().to_string();
        migration.execute("INSERT INTO meta VALUES (?, 1, ?, 1)", [store, to_json(&Counters::default())])?;
    }
    migration.pragma_update(None, "application_id", APPLICATION_ID)?;
    migration.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(migration.commit()?)
}

/// A further connection to a store that [`writer`] has opened.
pub fn companion(path: &Path) -> rusqlite::Result<Connection> {
    let db = connect(path)?;
    db.execute_batch("PRAGMA cache_size = -256")?;
    db.set_prepared_statement_cache_capacity(48);
    Ok(db)
}

/// The store is one process's, so on Unix its connections lock it once and share the log's index in plain memory. That
/// spares every commit its system calls for locks.
fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags_and_vfs(path, flags, if cfg!(unix) { "unix-excl" } else { "win32" })?;
    // On macOS a plain sync leaves the order of writes to the drive, and a checkpoint depends on that order.
    db.pragma_update(None, "checkpoint_fullfsync", true)?;
    Ok(db)
}
