//! The reading end of the journal. Every read blocks, so it belongs off the core's thread.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use alwith_api::{Reason, ResponseError, SessionsParams};
use anyhow::Result;
use rusqlite::Connection;

use super::blocks::KIND;
use super::history::PAGE_ENTRIES;
use super::rows::StoredRun;
use super::{open, rows};
use crate::core::entry::Run;
use crate::core::{Outcome, to_json};
use crate::logging;
use crate::mutex::locked;

/// How much a cursor that is behind reads at once.
const READ_BYTES: usize = 192 * 1024;

/// The same where blocks have to be unpacked. Those of many sessions may overlap, and each read unpacks them all.
const UNPACKED_BYTES: usize = 2 * 1024 * 1024;

/// How many connections are kept between reads.
const IDLE_CONNECTIONS: usize = 2;

/// Reads the journal, from any thread.
pub struct Reader {
    pub(super) path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Reader {
    /// A reader of the store at `path`, which it opens when first asked.
    pub fn new(path: PathBuf) -> Self {
        Self { path, idle: Mutex::default() }
    }

    /// Runs `read` on one state of the store. An error that is no refusal already becomes `storage`.
    pub(super) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T, ResponseError> {
        let idle = || locked(&self.idle);
        let attempt = || {
            let kept = idle().pop();
            let db = kept.map_or_else(|| open::companion(&self.path), Ok)?;
            let result = read(&*db.unchecked_transaction()?);
            let mut idle = idle();
            if idle.len() < IDLE_CONNECTIONS {
                idle.push(db);
            }
            result
        };
        attempt().map_err(|error| {
            error.downcast().unwrap_or_else(|error| {
                tracing::error!(cause = logging::cause(&error), "cannot read the journal");
                ResponseError::refused(Reason::Storage, format!("cannot read the journal: {error:#}"))
            })
        })
    }

    /// The next runs that have an entry from `from` up to `before`; none if all were removed.
    pub fn runs(&self, from: u64, before: u64) -> Result<Vec<Run>, ResponseError> {
        self.read(|db| {
            let packed = "SELECT first FROM blocks INDEXED BY blocks_by_end WHERE end > ? AND first < ? ORDER BY first";
            let packed: Vec<u64> = rows::column(db, packed, [from, before])?;
            let room = if packed.is_empty() { READ_BYTES } else { UNPACKED_BYTES };
            let mut found = Earliest { from, before, room, runs: BTreeMap::new(), bytes: 0 };
            let start = "SELECT max(first) FROM log WHERE first <= ?1";
            let mut select = db.prepare_cached(&format!(
                "SELECT * FROM log WHERE first >= coalesce(({start}), 0) AND first < ?2 AND first + count > ?1 AND kind != {KIND}"
            ))?;
            for first in packed {
                if first < found.before {
                    found.add(rows::runs_at(db, first));
                }
            }
            let mut plain = select.query([from, found.before])?;
            while let Some(row) = plain.next()?
                && row.get::<_, u64>(0)? < found.before
            {
                found.add(rows::runs(db, row));
            }
            Ok(found.runs.into_values().collect())
        })
    }

    /// The result of `sessions`.
    pub fn sessions(&self, params: &SessionsParams) -> Outcome {
        self.read(|db| {
            let limit = params.limit.unwrap_or(100).min(PAGE_ENTRIES as u64);
            let before = params.before.unwrap_or(u64::MAX).min(i64::MAX as u64);
            let newest = "SELECT id FROM sessions WHERE updated_at < ? ORDER BY updated_at DESC LIMIT ?";
            let mut page = Vec::new();
            for id in rows::column::<String>(db, newest, [before, limit])? {
                page.extend(rows::session(db, &id)?.map(|session| session.listing(id)));
            }
            let later = "SELECT session, epoch, max(sequence + count) FROM log
                WHERE first >= (SELECT head FROM meta) AND numbered GROUP BY session, epoch";
            for row in db.prepare_cached(later)?.query_map([], |row| row.try_into())? {
                let (id, epoch, length): (String, u64, u64) = row?;
                if let Some(session) = page.iter_mut().find(|it| it.session_id == id && it.epoch == epoch) {
                    session.length = length;
                }
            }
            Ok(to_json(&page))
        })
    }
}

/// The earliest runs of a stretch of the log that fit into `room`, from rows in any order.
struct Earliest {
    from: u64,
    /// Comes down as runs are left out.
    before: u64,
    room: usize,
    runs: BTreeMap<u64, Run>,
    bytes: usize,
}

impl Earliest {
    fn add(&mut self, row: Result<Vec<StoredRun>>) {
        let weight = |run: &Run| run.body.len() + size_of::<Run>();
        // The cursor reports a damaged row as it does any hole.
        let row = row.inspect_err(|error| tracing::error!(cause = logging::cause(error), "cannot read the journal"));
        for StoredRun { run, .. } in row.unwrap_or_default() {
            if run.end() > self.from && run.first < self.before {
                self.bytes += weight(&run);
                self.runs.insert(run.first, run);
            }
        }
        while self.bytes >= self.room
            && let Some(last) = self.runs.last_entry()
        {
            if self.bytes - weight(last.get()) < self.room {
                self.before = last.get().end();
                break;
            }
            self.bytes -= weight(&last.remove());
        }
    }
}
