//! How the core reads what it does not keep in memory.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

use super::rows;
use crate::core::state::{AgentKey, Archive, ConversationKey, Session};

/// The core cannot be told of a failed read. It gets nothing, and the commit of what it decides then fails.
#[derive(Clone)]
pub struct StoredSessions {
    db: Rc<Connection>,
    failure: Rc<Cell<Option<anyhow::Error>>>,
}

impl StoredSessions {
    pub fn new(db: Rc<Connection>) -> Self {
        Self { db, failure: Rc::default() }
    }

    /// Fails if a read has since the last call.
    pub fn check(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn read<T: Default>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> T {
        read(&self.db).unwrap_or_else(|error| {
            self.failure.set(Some(error));
            T::default()
        })
    }
}

impl Archive for StoredSessions {
    fn session(&self, id: &str) -> Option<Session> {
        self.read(|db| rows::session(db, id))
    }

    fn children(&self, id: &str) -> Vec<String> {
        self.read(|db| rows::column(db, "SELECT id FROM sessions WHERE parent = ?", [id]))
    }

    fn agents(&self, conversation: ConversationKey) -> Vec<AgentKey> {
        let select = "SELECT agent FROM conversation_agents WHERE conversation = ?";
        self.read(|db| rows::column(db, select, [conversation.0])).into_iter().map(AgentKey).collect()
    }
}
