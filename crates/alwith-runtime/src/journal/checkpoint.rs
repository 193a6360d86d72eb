//! Folds SQLite's write-ahead log into the store on a thread of its own, since that means waiting for the disk.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;

use super::open;

/// A checkpoint follows about this much writing.
const EVERY_BYTES: usize = 16 * 1024 * 1024;

/// What a commit writes besides its entries: a page or two.
const COMMIT_BYTES: usize = 6 * 1024;

/// The log starts again from its beginning only if a checkpoint catches up with the writer. Past this many pages the
/// writer is held for the last few of them, which bounds the log and the time to recover it after a crash.
const LONGEST_LOG: i64 = 16 * 1024;

/// The log's file is cut back when no checkpoint has been asked for in this long.
const QUIET: Duration = Duration::from_millis(500);

/// The writer's handle on that thread.
pub struct Checkpointer {
    /// `true` asks for a checkpoint now; `false` only for the file to be cut back when all is quiet.
    wake: SyncSender<bool>,
    thread: JoinHandle<()>,
    written: usize,
}

impl Checkpointer {
    pub fn start(path: &Path, durable: bool) -> Result<Self> {
        let ((wake, woken), path) = (mpsc::sync_channel(2), path.to_owned());
        let work = move || {
            _ = work(path, durable, &woken).inspect_err(|error| tracing::error!("checkpoints have stopped: {error}"))
        };
        Ok(Self { wake, thread: std::thread::Builder::new().name("checkpoint".into()).spawn(work)?, written: 0 })
    }

    /// Notes a commit.
    pub fn wrote(&mut self, bytes: usize) {
        self.written += bytes + COMMIT_BYTES;
        if self.written >= EVERY_BYTES && self.wake.try_send(true).is_ok() {
            self.written = 0;
        }
    }

    /// Asks for space that was freed to be given back to the disk.
    pub fn shrink(&self) {
        let _ = self.wake.try_send(false);
    }

    /// Waits for a last checkpoint.
    pub fn finish(self) {
        drop(self.wake);
        let _ = self.thread.join();
    }
}

fn work(path: PathBuf, durable: bool, woken: &Receiver<bool>) -> Result<()> {
    let mut next = woken.recv().map_err(RecvTimeoutError::from);
    if next.is_err() && !durable {
        return Ok(());
    }
    let db = open::companion(&path)?;
    db.busy_timeout(Duration::from_millis(20))?;
    db.pragma_update(None, "synchronous", if durable { "NORMAL" } else { "OFF" })?;
    // Never closed: closing any descriptor of a file drops every POSIX lock that this process has on it.
    let file = std::mem::ManuallyDrop::new(File::options().write(true).open(&path)?);
    let catch_up = || {
        let pages = checkpoint(&db, "PASSIVE");
        // SQLite syncs the store only when it has caught up, which would be while the writer is held.
        durable.then(|| file.sync_data());
        pages
    };
    let mut last_length = None;
    loop {
        match next {
            Ok(true) => {
                // Each round leaves less for the next, and so for the one that holds the writer.
                if catch_up() > LONGEST_LOG && catch_up().min(catch_up()) > LONGEST_LOG {
                    checkpoint(&db, "RESTART");
                }
            }
            Ok(false) => {}
            // Cutting the file back holds the writer, so it is left until the log has stopped growing.
            Err(RecvTimeoutError::Timeout) if last_length.replace(catch_up()) != last_length => {}
            Err(RecvTimeoutError::Timeout) => {
                checkpoint(&db, "TRUNCATE");
                next = woken.recv().map_err(RecvTimeoutError::from);
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => {
                checkpoint(&db, "TRUNCATE");
                return Ok(());
            }
        }
        next = woken.recv_timeout(QUIET);
    }
}

/// Gives the length of the log in pages. A failure, such as a full disk, leaves the log whole for the next try.
fn checkpoint(db: &Connection, mode: &str) -> i64 {
    db.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.get(1)).unwrap_or_default()
}
