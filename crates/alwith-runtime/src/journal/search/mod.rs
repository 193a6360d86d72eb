//! The search index. Titles, prompts and answers are cut into short *passages*, and FTS5 knows which passages have a
//! term. A passage keeps its text, compressed: FTS5 can take terms off the disk only if it is given them again, and a
//! snippet is then had without unpacking a history.
//!
//! A commit only notes in the *backlog* what it has changed. The index follows from there, in steps that are harmless
//! to repeat, so a kill loses nothing and an older journal needs no more than a full backlog.

pub(super) mod backlog;
mod passages;
mod plan;
mod query;
mod snippet;
mod speech;
mod words;

use anyhow::Result;
pub(super) use backlog::Backlog;
pub use plan::Plan;
pub use query::Search;
use rusqlite::{Connection, params};

use super::{Journal, rows, transaction};
use crate::core::state::Erasure;

/// About what a step writes.
const STEP_BYTES: usize = 256 * 1024;

/// Removing a term costs far more than adding it, so a step removes about this many.
const STEP_REMOVED_TERMS: usize = 64;

impl Journal {
    /// Whether anything may have changed since [`Self::begin_indexing`].
    pub fn needs_indexing(&self) -> bool {
        self.backlog.has_grown()
    }

    /// Makes the stored backlog complete, for [`super::Reader::plan_index`].
    pub fn begin_indexing(&mut self) -> Result<()> {
        self.backlog.store(&self.db)
    }

    /// Does one short step of a plan. After an error the plan is of no more use.
    pub fn index(&mut self, plan: &mut Plan) -> Result<()> {
        transaction(&self.db, |db| plan.step(db))?;
        self.wal.wrote(STEP_BYTES);
        if plan.is_done() && plan.changes_passages {
            self.upkeep.freed();
            self.wal.shrink();
        }
        Ok(())
    }
}

/// Takes a step's worth of an erasure out of the index, and tells whether there was any. The title and the waiting
/// prompts of a conversation that lives on go too, and are indexed again if they are still there.
pub(super) fn erase(db: &Connection, erasure: &Erasure) -> Result<bool> {
    let key = erasure.conversation;
    let sessions = serde_json::to_string(&erasure.sessions)?;
    let (first, last) = passages::ids(key).into_inner();
    let some = "SELECT passages.id FROM json_each(?1) JOIN search_passages passages ON session = value
        UNION ALL SELECT id FROM search_passages WHERE session IS NULL AND conversation = ?2
        UNION ALL SELECT id FROM search_passages
          WHERE id BETWEEN ?3 AND ?4 AND NOT EXISTS (SELECT 1 FROM conversations WHERE key = ?2)
        LIMIT 16";
    let found: Vec<u64> = rows::column(db, some, params![sessions, key.0, first, last])?;
    let mut terms = 0;
    for id in &found {
        terms += passages::remove(db, *id)?;
        if terms >= STEP_REMOVED_TERMS {
            break;
        }
    }
    Ok(!found.is_empty())
}

/// Completes an erasure, once no passage is left of it.
pub(super) fn finish_erasure(db: &Connection, erasure: &Erasure) -> Result<()> {
    let forget = "DELETE FROM search_progress WHERE session IN (SELECT value FROM json_each(?1))
        OR (conversation = ?2 AND NOT EXISTS (SELECT 1 FROM conversations WHERE key = ?2))";
    db.prepare_cached(forget)?.execute(params![serde_json::to_string(&erasure.sessions)?, erasure.conversation.0])?;
    backlog::renew(db, erasure.conversation)
}
