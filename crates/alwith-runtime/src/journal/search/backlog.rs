//! What has changed since it was indexed. Noting a thing again gives it a higher number, so the end of a plan takes
//! only what that plan has seen off the backlog.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{Connection, params};

use crate::conversations::tables::Tables;
use crate::core::entry::Batch;
use crate::core::state::ConversationKey;
use crate::journal::transaction;

/// What the writer knows of the backlog without reading it.
pub struct Backlog {
    has_grown: bool,
    /// The conversations whose agents have spoken outside a turn, as in a replay. A commit of frames stores nothing
    /// else. After a kill, the next change of such a conversation makes up for this list.
    unstored: BTreeSet<ConversationKey>,
}

impl Backlog {
    pub fn new(db: &Connection) -> Result<Self> {
        let has_grown = db.query_row("SELECT EXISTS (SELECT 1 FROM search_backlog)", [], |row| row.get(0))?;
        Ok(Self { has_grown, unstored: BTreeSet::new() })
    }

    pub fn has_grown(&self) -> bool {
        self.has_grown || !self.unstored.is_empty()
    }

    pub fn note_growth(&mut self) {
        self.has_grown = true;
    }

    pub fn note_commit(&mut self, batch: &Batch, tables: &Tables) {
        self.has_grown |= tables.must_store();
        for key in batch.runs.iter().filter(|run| run.label.numbered).map(|run| run.label.conversation) {
            if tables.conversations.get(&key).is_none_or(|conversation| conversation.running.is_none()) {
                self.unstored.insert(key);
            }
        }
    }

    pub fn store(&mut self, db: &Connection) -> Result<()> {
        if !self.unstored.is_empty() {
            transaction(db, |db| self.unstored.iter().try_for_each(|key| add(db, *key, "")))?;
        }
        self.unstored.clear();
        self.has_grown = false;
        Ok(())
    }
}

fn add(db: &Connection, key: ConversationKey, turn: &str) -> Result<()> {
    db.prepare_cached("INSERT INTO search_backlog (conversation, turn) VALUES (?, ?)")?
        .execute(params![key.0, turn])?;
    Ok(())
}

/// Adds the conversations and turns that are being stored.
pub fn add_changes(db: &Connection, tables: &Tables) -> Result<()> {
    for ((key, id), _) in tables.turns.changes() {
        add(db, *key, id)?;
    }
    tables.conversations.changes().try_for_each(|(key, _)| add(db, *key, ""))
}

/// Adds the conversations that show a session.
pub fn add_session(db: &Connection, session: &str) -> Result<()> {
    let add = "INSERT INTO search_backlog (conversation, turn)
        SELECT conversation, '' FROM search_progress WHERE session = ?1
        UNION SELECT conversation, '' FROM sessions WHERE id = ?1";
    db.prepare_cached(add)?.execute([session])?;
    Ok(())
}

/// Replaces a conversation's part of the backlog, which may name erased turns, by what an erasure has left of it.
pub fn renew(db: &Connection, key: ConversationKey) -> Result<()> {
    db.prepare_cached("DELETE FROM search_backlog WHERE conversation = ?")?.execute([key.0])?;
    let add = "INSERT INTO search_backlog (conversation, turn)
        SELECT conversation, id FROM turns WHERE conversation = ?1 AND session IS NULL
        UNION ALL SELECT key, '' FROM conversations WHERE key = ?1";
    db.prepare_cached(add)?.execute([key.0])?;
    Ok(())
}
