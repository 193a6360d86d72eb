//! The reading end of the journal. Every read blocks, so it belongs off the core's thread.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use alwith_api::{Reason, ResponseError, SessionsParams};
use anyhow::Result;
use rusqlite::Connection;

use super::history::PAGE_ENTRIES;
use super::{open, rows};
use crate::core::entry::Run;
use crate::core::{Outcome, to_json};

/// How much a cursor that is behind reads at once.
const READ_BYTES: usize = 192 * 1024;

/// How many connections are kept between reads.
const IDLE_CONNECTIONS: usize = 2;

/// Reads the journal, from any thread.
pub struct Reader {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Reader {
    /// A reader of the store at `path`, which it opens when first asked.
    pub fn new(path: PathBuf) -> Self {
        Self { path, idle: Mutex::default() }
    }

    /// Runs `read` on one state of the store. An error that is no refusal already becomes `storage`.
    pub(super) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T, ResponseError> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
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
                ResponseError::refused(Reason::Storage, format!("cannot read the journal: {error:#}"))
            })
        })
    }

    /// The next runs that have an entry from `from` up to `before`; none if all were removed.
    pub fn runs(&self, from: u64, before: u64) -> Result<Vec<Run>, ResponseError> {
        self.read(|db| {
            let start = "coalesce((SELECT max(first) FROM log WHERE first <= ?1), 0)";
            let mut select = db.prepare_cached(&format!(
                "SELECT * FROM log WHERE first >= {start} AND first < ?2 AND first + count > ?1"
            ))?;
            let mut found = select.query([from, before])?;
            let mut runs = Vec::new();
            let mut bytes = 0;
            while bytes < READ_BYTES
                && let Some(row) = found.next()?
            {
                let run = match rows::run(db, row) {
                    Ok(run) => run,
                    // The cursor reports it as it does any hole.
                    Err(error) => {
                        tracing::error!("{error:#}");
                        continue;
                    }
                };
                bytes += run.body.len() + size_of::<Run>();
                runs.push(run);
            }
            Ok(runs)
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
