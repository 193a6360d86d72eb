//! The layer's tables. Only conversations and turns that are under way stay in memory.

use super::rows::{Conversation, Turn};
use crate::core::state::{ConversationKey, Table};

/// What the journal has of conversations that are not in memory.
pub trait Archive {
    fn conversation(&self, key: ConversationKey) -> Option<Conversation>;
    /// The conversation with this key of the application's.
    fn named(&self, name: &str) -> Option<ConversationKey>;
    fn turn(&self, conversation: ConversationKey, id: &str) -> Option<Turn>;
    fn turns_from(&self, conversation: ConversationKey, place: u64) -> Vec<(String, Turn)>;
}

pub struct Tables {
    pub conversations: Table<ConversationKey, Conversation>,
    /// By conversation and id.
    pub turns: Table<(ConversationKey, String), Turn>,
    pub archive: Box<dyn Archive>,
    /// The conversations that have been asked for since the last eviction.
    fetched: Vec<ConversationKey>,
}

impl Tables {
    pub fn new(archive: Box<dyn Archive>) -> Self {
        Self { conversations: Table::default(), turns: Table::default(), archive, fetched: Vec::new() }
    }

    pub fn must_store(&self) -> bool {
        self.conversations.must_store() || self.turns.must_store()
    }

    /// Notes that the changes are stored.
    pub fn stored(&mut self) {
        self.conversations.stored(Conversation::is_busy);
        self.turns.stored(|turn| !turn.state.has_ended());
    }

    /// A conversation, from the journal if need be.
    pub fn fetch(&mut self, key: ConversationKey) -> Option<&Conversation> {
        if !self.conversations.contains_key(&key) && !self.conversations.is_removed(&key) {
            self.conversations.cache(key, self.archive.conversation(key)?);
        }
        self.fetched.push(key);
        self.conversations.get(&key)
    }

    /// Copies of a conversation's turns from `place` on, in their order, be they live or stored.
    pub fn turns_from(&self, key: ConversationKey, place: u64) -> Vec<(String, Turn)> {
        let mut turns = self.archive.turns_from(key, place);
        turns.retain(|(id, _)| !self.turns.contains_key(&(key, id.clone())));
        let live = self.turns.of(key).filter(|(_, turn)| turn.place >= place);
        turns.extend(live.map(|(id, turn)| (id.clone(), turn.clone())));
        turns.sort_by_key(|(_, turn)| turn.place);
        turns
    }

    /// Lets go of the conversations that were fetched, have not changed, and have nothing under way.
    pub fn evict(&mut self) {
        for key in self.fetched.drain(..) {
            if self.conversations.get(&key).is_some_and(|conversation| !conversation.is_busy()) {
                self.conversations.evict(&key);
            }
        }
    }

    /// The conversation with this key of the application's.
    pub fn named(&self, name: &str) -> Option<ConversationKey> {
        let mut unstored = self.conversations.changes();
        let unstored = unstored.find(|(_, row)| row.is_some_and(|it| it.name.as_deref() == Some(name)));
        // What memory says of a conversation is newer than what the journal says.
        let still_has_it = |key: &ConversationKey| match self.conversations.get(key) {
            Some(conversation) => conversation.name.as_deref() == Some(name),
            None => !self.conversations.is_removed(key),
        };
        unstored.map(|(key, _)| *key).or_else(|| self.archive.named(name).filter(still_has_it))
    }
}
