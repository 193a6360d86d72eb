//! Folds SQLite's write-ahead log into the store on a thread of its own, since that means waiting for the disk.
//! SQLite calls that a checkpoint. It has nothing to do with the checkpoints of a conversation's folder.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, ErrorCode};

use super::open;

/// A checkpoint follows about this much writing.
const EVERY_BYTES: usize = 16 * 1024 * 1024;

/// What a commit writes besides its entries: a page or two.
const COMMIT_BYTES: usize = 6 * 1024;

/// The log starts again from its beginning only if a checkpoint catches up with the writer. Past this many pages the
/// writer is held for the last few of them, which bounds the log and the time to recover it after a crash.
const LONGEST_LOG: i64 = 16 * 1024;

/// The same for a writer that waits for checkpoints. The log is to be cut back afterwards, and a short one is cut sooner.
const PACED_LOG: i64 = 4 * 1024;

/// The log's file is cut back when no checkpoint has been asked for in this long.
const QUIET: Duration = Duration::from_millis(500);

/// How soon to try again to empty the log, if a reader or a full disk is in the way.
const RETRY: Duration = Duration::from_millis(20);

type Done = Box<dyn FnOnce() + Send>;

enum Wish {
    /// Make a checkpoint, and then call this.
    Checkpoint(Option<Done>),
    /// Cut the file back when all is quiet.
    Shrink,
    /// Cut it back now, and then call this.
    Empty(Done),
}

/// The writer's handle on that thread.
pub struct Wal {
    /// The thread takes all that waits at once, so little ever does.
    wishes: Sender<Wish>,
    thread: JoinHandle<()>,
    written: usize,
}

impl Wal {
    pub fn start(path: &Path, durable: bool) -> Result<Self> {
        let (wishes, queue) = mpsc::channel();
        let path = path.to_owned();
        let thread = std::thread::Builder::new().name("checkpoint".into()).spawn(move || {
            if let Err(error) = serve(&path, durable, &queue) {
                tracing::error!(cause = %error, "checkpoints have stopped");
            }
        })?;
        Ok(Self { wishes, thread, written: 0 })
    }

    /// Notes a commit.
    pub fn wrote(&mut self, bytes: usize) {
        self.written += bytes + COMMIT_BYTES;
        if self.written >= EVERY_BYTES {
            self.written = 0;
            let _ = self.wishes.send(Wish::Checkpoint(None));
        }
    }

    /// Asks for space that was freed to be given back to the disk.
    pub fn shrink(&self) {
        let _ = self.wishes.send(Wish::Shrink);
    }

    /// Calls `done` after a checkpoint.
    pub fn catch_up(&self, done: Done) {
        self.wish(Wish::Checkpoint(Some(done)));
    }

    /// Calls `done` once the log's file has been empty.
    pub fn empty_log(&self, done: Done) {
        self.wish(Wish::Empty(done));
    }

    fn wish(&self, wish: Wish) {
        // If the thread has failed, it has said so. Nobody is to wait for it for ever.
        if let Err(mpsc::SendError(Wish::Checkpoint(Some(done)) | Wish::Empty(done))) = self.wishes.send(wish) {
            std::thread::spawn(done);
        }
    }

    /// Waits for a last checkpoint.
    pub fn finish(self) {
        drop(self.wishes);
        let _ = self.thread.join();
    }
}

fn serve(path: &Path, durable: bool, queue: &Receiver<Wish>) -> Result<()> {
    let mut next = queue.recv().map_err(RecvTimeoutError::from);
    if next.is_err() && !durable {
        return Ok(());
    }
    let log = Log::open(path, durable)?;
    let mut waiting: Vec<Done> = Vec::new();
    let mut last_length = None;
    loop {
        let mut is_settled = false;
        match next {
            Ok(first) => {
                let mut checkpoints = Vec::new();
                for wish in std::iter::once(first).chain(queue.try_iter()) {
                    match wish {
                        Wish::Checkpoint(done) => checkpoints.push(done),
                        Wish::Shrink => {}
                        Wish::Empty(done) => waiting.push(done),
                    }
                }
                if !checkpoints.is_empty() {
                    log.bound(if checkpoints.iter().any(Option::is_some) { PACED_LOG } else { LONGEST_LOG });
                }
                for done in checkpoints.into_iter().flatten() {
                    done();
                }
            }
            // Cutting the file back holds the writer, so it is left until the log has stopped growing.
            Err(RecvTimeoutError::Timeout) => {
                let length = Some(log.catch_up());
                is_settled = std::mem::replace(&mut last_length, length) == length;
            }
            Err(RecvTimeoutError::Disconnected) => {
                log.checkpoint("TRUNCATE");
                return Ok(());
            }
        }
        if (is_settled || !waiting.is_empty()) && log.empty() {
            for done in waiting.drain(..) {
                done();
            }
            next = queue.recv().map_err(RecvTimeoutError::from);
        } else {
            next = queue.recv_timeout(if waiting.is_empty() { QUIET } else { RETRY });
        }
    }
}

/// The write-ahead log, as this thread sees it.
struct Log {
    db: Connection,
    /// Never closed: closing any descriptor of a file drops every POSIX lock that this process has on it.
    store: ManuallyDrop<File>,
    durable: bool,
}

impl Log {
    fn open(path: &Path, durable: bool) -> Result<Self> {
        let db = open::companion(path)?;
        db.busy_timeout(Duration::from_millis(20))?;
        db.pragma_update(None, "synchronous", if durable { "NORMAL" } else { "OFF" })?;
        Ok(Self { db, store: ManuallyDrop::new(File::options().write(true).open(path)?), durable })
    }

    /// Copies what it can without holding the writer, and gives the length of the log in pages.
    fn catch_up(&self) -> i64 {
        let pages = self.checkpoint("PASSIVE").unwrap_or_default();
        // SQLite syncs the store only when it has caught up, which would be while the writer is held.
        if self.durable {
            let _ = self.store.sync_data();
        }
        pages
    }

    fn bound(&self, pages: i64) {
        // Each round leaves less for the next, and so for the one that holds the writer.
        if self.catch_up() > pages && self.catch_up().min(self.catch_up()) > pages {
            self.checkpoint("RESTART");
        }
    }

    /// Tells whether the file is empty now.
    fn empty(&self) -> bool {
        self.catch_up();
        self.catch_up();
        self.checkpoint("TRUNCATE").is_some()
    }

    /// Gives the length of the log in pages. A failure, such as a full disk, leaves the log whole for the next try.
    fn checkpoint(&self, mode: &str) -> Option<i64> {
        let outcome = self.db.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.try_into());
        if let Err(error) = &outcome
            && !matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
        {
            tracing::error!(cause = %error, "cannot make a checkpoint");
        }
        outcome.ok().and_then(|(is_busy, pages): (bool, i64)| (!is_busy).then_some(pages))
    }
}
