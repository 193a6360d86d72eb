//! A map that knows which of its rows the journal has yet to store, and whether that can wait.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Reads like its map; every way to change it notes the key.
#[derive(Debug)]
pub struct Table<K, V> {
    rows: BTreeMap<K, V>,
    changed: BTreeSet<K>,
    must_store: bool,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), changed: BTreeSet::new(), must_store: false }
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

impl<K: Ord + Clone, V> Table<K, V> {
    /// A row that is about to change. The next commit stores it.
    pub fn edit<Q: Ord + ToOwned<Owned = K> + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.must_store |= self.rows.contains_key(key);
        self.advance(key)
    }

    /// A row that is about to change in a way that a restart reads off the log, or does without. Storing it can wait,
    /// which is what makes the commit of a lone frame one insert.
    pub fn advance<Q: Ord + ToOwned<Owned = K> + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let row = self.rows.get_mut(key)?;
        if !self.changed.contains(key) {
            self.changed.insert(key.to_owned());
        }
        Some(row)
    }

    /// Adds or replaces a row.
    pub fn insert(&mut self, key: K, row: V) {
        self.must_store = true;
        self.changed.insert(key.clone());
        self.rows.insert(key, row);
    }

    /// Removes a row, from the store too.
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let row = self.rows.remove(key)?;
        self.must_store = true;
        self.changed.insert(key.clone());
        Some(row)
    }

    /// Adds a row that the store already has.
    pub fn cache(&mut self, key: K, row: V) {
        self.rows.insert(key, row);
    }

    /// Whether the store still has a row that has been removed.
    pub fn is_removed(&self, key: &K) -> bool {
        self.changed.contains(key) && !self.rows.contains_key(key)
    }

    /// Forgets a row that the store has as it is.
    pub fn evict(&mut self, key: &K) {
        if !self.changed.contains(key) {
            self.rows.remove(key);
        }
    }

    /// Whether it has a change that the next commit must store.
    pub fn must_store(&self) -> bool {
        self.must_store
    }

    /// Each changed key, with its row unless that was removed.
    pub fn changes(&self) -> impl Iterator<Item = (&K, Option<&V>)> {
        self.changed.iter().map(|key| (key, self.rows.get(key)))
    }

    /// Notes that the changes are stored, and forgets the changed rows that need not stay in memory.
    pub fn stored(&mut self, stays: impl Fn(&V) -> bool) {
        self.must_store = false;
        for key in std::mem::take(&mut self.changed) {
            if self.rows.get(&key).is_some_and(|row| !stays(row)) {
                self.rows.remove(&key);
            }
        }
    }
}

impl<Group: Ord + Copy, K: Ord + Clone + Default, V> Table<(Group, K), V> {
    /// The rows of one agent or client, in the order of their keys.
    pub fn of(&self, group: Group) -> impl Iterator<Item = (&K, &V)> {
        let from_its_first = self.rows.range((group, K::default())..);
        from_its_first.take_while(move |((other, _), _)| *other == group).map(|((_, key), row)| (key, row))
    }

    /// Removes the rows of one agent or client.
    pub fn remove_all(&mut self, group: Group) {
        let keys: Vec<_> = self.of(group).map(|(key, _)| (group, key.clone())).collect();
        for key in keys {
            self.remove(&key);
        }
    }
}

/// A table as the journal sees it: keys and rows in JSON.
pub trait Stored {
    /// Whether it has a change that the next commit must store.
    fn must_store(&self) -> bool;
    /// Each changed key, with its row unless that was removed.
    fn encode_changes(&self) -> serde_json::Result<Vec<(String, Option<String>)>>;
    /// Adds a stored row.
    fn decode(&mut self, key: &str, row: &str) -> serde_json::Result<()>;
    /// Notes that the changes are stored.
    fn clear_changes(&mut self);
}

impl<K: Ord + Clone + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Stored for Table<K, V> {
    fn must_store(&self) -> bool {
        self.must_store
    }

    fn encode_changes(&self) -> serde_json::Result<Vec<(String, Option<String>)>> {
        self.changes()
            .map(|(key, row)| Ok((serde_json::to_string(key)?, row.map(serde_json::to_string).transpose()?)))
            .collect()
    }

    fn decode(&mut self, key: &str, row: &str) -> serde_json::Result<()> {
        self.cache(serde_json::from_str(key)?, serde_json::from_str(row)?);
        Ok(())
    }

    fn clear_changes(&mut self) {
        self.must_store = false;
        self.changed.clear();
    }
}
