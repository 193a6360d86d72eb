//! A map that remembers which of its rows the journal has yet to store.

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
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

impl<K: Ord + Clone, V> Table<K, V> {
    /// A row that is about to change.
    pub fn edit<Q: Ord + ToOwned<Owned = K> + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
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
        self.changed.insert(key.clone());
        self.rows.insert(key, row);
    }

    /// Removes a row, from the store too.
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let row = self.rows.remove(key)?;
        self.changed.insert(key.clone());
        Some(row)
    }

    /// Adds a row that the store already has.
    pub fn cache(&mut self, key: K, row: V) {
        self.rows.insert(key, row);
    }

    /// Each changed key, with its row unless that was removed.
    pub fn changes(&self) -> impl Iterator<Item = (&K, Option<&V>)> {
        self.changed.iter().map(|key| (key, self.rows.get(key)))
    }

    /// Notes that the changes are stored, and forgets the changed rows that need not stay in memory.
    pub fn stored(&mut self, stays: impl Fn(&V) -> bool) {
        for key in std::mem::take(&mut self.changed) {
            if self.rows.get(&key).is_some_and(|row| !stays(row)) {
                self.rows.remove(&key);
            }
        }
    }
}

impl<K: Ord + Clone + Default, V> Table<(u64, K), V> {
    /// The rows of one agent, in the order of their keys.
    pub fn of(&self, agent: u64) -> impl Iterator<Item = (&K, &V)> {
        self.rows.range((agent, K::default())..(agent + 1, K::default())).map(|((_, key), row)| (key, row))
    }

    /// Removes and gives those rows of one agent that `wanted` picks.
    pub fn take(&mut self, agent: u64, wanted: impl Fn(&K, &V) -> bool) -> Vec<V> {
        let keys: Vec<_> =
            self.of(agent).filter(|(key, row)| wanted(key, row)).map(|(key, _)| (agent, key.clone())).collect();
        keys.iter().filter_map(|key| self.remove(key)).collect()
    }
}

/// A table as the journal sees it: keys and rows in JSON.
pub trait Stored {
    /// Each changed key, with its row unless that was removed.
    fn encode_changes(&self) -> serde_json::Result<Vec<(String, Option<String>)>>;
    /// Adds a stored row.
    fn decode(&mut self, key: &str, row: &str) -> serde_json::Result<()>;
    /// Notes that the changes are stored.
    fn clear_changes(&mut self);
}

impl<K: Ord + Clone + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Stored for Table<K, V> {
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
        self.changed.clear();
    }
}
