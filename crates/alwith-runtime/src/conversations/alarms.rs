//! When each conversation next wants to be looked at, so that one's deadline costs the others nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::state::{ConversationKey, Millis};

#[derive(Default)]
pub(super) struct Alarms {
    by_time: BTreeSet<(Millis, ConversationKey)>,
    by_key: BTreeMap<ConversationKey, Millis>,
}

impl Alarms {
    /// Keeps the earlier of this and the conversation's former alarm. When that comes, it asks again for any later one.
    pub fn set(&mut self, key: ConversationKey, time: Millis) {
        let alarm = self.by_key.entry(key).or_insert(time);
        self.by_time.remove(&(*alarm, key));
        *alarm = time.min(*alarm);
        self.by_time.insert((*alarm, key));
    }

    pub fn clear(&mut self, key: ConversationKey) {
        if let Some(time) = self.by_key.remove(&key) {
            self.by_time.remove(&(time, key));
        }
    }

    pub fn next(&self) -> Option<Millis> {
        self.by_time.first().map(|(time, _)| *time)
    }

    /// Takes an alarm that has come.
    pub fn take_due(&mut self, now: Millis) -> Option<ConversationKey> {
        let (_, key) = *self.by_time.first().filter(|(time, _)| *time <= now)?;
        self.clear(key);
        Some(key)
    }
}
