//! How the two machines read what they do not keep in memory.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

use super::{conversation_rows, rows};
use crate::conversations::rows::{Conversation, Turn};
use crate::conversations::tables;
use crate::core::state::{AgentKey, Archive, ConversationKey, Session};

/// The core cannot be told of a failed read. It gets nothing, and the commit of what it decides then fails.
#[derive(Clone)]
pub struct StoredRows {
    db: Rc<Connection>,
    failure: Rc<Cell<Option<anyhow::Error>>>,
}

impl StoredRows {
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

impl Archive for StoredRows {
    fn session(&self, id: &str) -> Option<Session> {
        self.read(|db| rows::session(db, id))
    }

    fn children(&self, id: &str) -> Vec<String> {
        self.read(|db| rows::column(db, "SELECT id FROM sessions WHERE parent = ?", [id]))
    }

    fn sessions_in(&self, conversation: ConversationKey) -> Vec<String> {
        self.read(|db| rows::column(db, "SELECT id FROM sessions WHERE conversation = ?", [conversation.0]))
    }

    fn agents(&self, conversation: ConversationKey) -> Vec<AgentKey> {
        let select = "SELECT agent FROM conversation_agents WHERE conversation = ?";
        self.read(|db| rows::column(db, select, [conversation.0])).into_iter().map(AgentKey).collect()
    }
}

impl tables::Archive for StoredRows {
    fn conversation(&self, key: ConversationKey) -> Option<Conversation> {
        self.read(|db| conversation_rows::conversation(db, key))
    }

    fn named(&self, name: &str) -> Option<ConversationKey> {
        self.read(|db| conversation_rows::named(db, name))
    }

    fn turn(&self, conversation: ConversationKey, id: &str) -> Option<Turn> {
        self.read(|db| conversation_rows::turn(db, conversation, id))
    }

    fn turns_from(&self, conversation: ConversationKey, place: u64) -> Vec<(String, Turn)> {
        self.read(|db| conversation_rows::turns_from(db, conversation, place))
    }
}
