//! A session's items, with the tables that find one without a search.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Deref;

use serde::{Deserialize, Serialize, Serializer};

use super::{Item, Kind};

/// A session's items, in order of arrival. It reads as a slice.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Vec<Item>")]
pub struct Items {
    list: Vec<Item>,
    positions: HashMap<Kind, HashMap<String, usize>>,
    /// The position of each turn's prompt.
    prompts: BTreeMap<usize, usize>,
    /// The positions of prompts that await their echo.
    pending: BTreeSet<usize>,
    /// The positions of open tools.
    open: BTreeSet<usize>,
}

impl Items {
    /// The item of this kind and id.
    pub fn find(&self, kind: Kind, id: &str) -> Option<&Item> {
        self.position(kind, id).map(|position| &self.list[position])
    }

    pub(super) fn position(&self, kind: Kind, id: &str) -> Option<usize> {
        self.positions.get(&kind)?.get(id).copied()
    }

    pub(super) fn prompt_of(&self, turn: usize) -> Option<usize> {
        self.prompts.get(&turn).copied()
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = usize> {
        self.pending.iter().copied()
    }

    pub(super) fn open_tools(&self) -> impl Iterator<Item = usize> {
        self.open.iter().copied()
    }

    /// An id that no item of this kind has.
    pub(super) fn fresh_id(&self, kind: Kind) -> String {
        let mut number = self.list.len();
        while self.position(kind, &format!("item:{number}")).is_some() {
            number += 1;
        }
        format!("item:{number}")
    }

    pub(super) fn push(&mut self, item: Item) -> usize {
        self.list.push(item);
        self.index(self.list.len() - 1);
        self.list.len() - 1
    }

    /// Changes an item in any way but its id, its turn and its echo, which take [`Self::replace`].
    pub(super) fn edit(&mut self, position: usize, change: impl FnOnce(&mut Item)) {
        change(&mut self.list[position]);
        let Some(tool) = self.list[position].tool() else { return };
        if tool.status.is_final() {
            self.open.remove(&position);
        } else {
            self.open.insert(position);
        }
    }

    /// Replaces several items in one step, so that they can trade ids.
    pub(super) fn replace(&mut self, changes: Vec<(usize, Item)>) {
        for (position, _) in &changes {
            self.unindex(*position);
        }
        for (position, item) in changes {
            self.list[position] = item;
            self.index(position);
        }
    }

    pub(super) fn remove(&mut self, position: usize) {
        (position..self.list.len()).for_each(|moved| self.unindex(moved));
        self.list.remove(position);
        (position..self.list.len()).for_each(|moved| self.index(moved));
    }

    fn index(&mut self, position: usize) {
        let item = &self.list[position];
        self.positions.entry(item.kind()).or_default().insert(item.id.clone(), position);
        if item.tool().is_some_and(|tool| !tool.status.is_final()) {
            self.open.insert(position);
        }
        if item.is_pending() {
            self.pending.insert(position);
        }
        if let (Kind::User, Some(turn)) = (item.kind(), item.turn) {
            self.prompts.insert(turn, position);
        }
    }

    fn unindex(&mut self, position: usize) {
        let item = &self.list[position];
        self.positions.entry(item.kind()).or_default().remove(&item.id);
        self.open.remove(&position);
        self.pending.remove(&position);
        if let (Kind::User, Some(turn)) = (item.kind(), item.turn) {
            self.prompts.remove(&turn);
        }
    }
}

impl From<Vec<Item>> for Items {
    fn from(list: Vec<Item>) -> Self {
        let mut items = Self { list, ..Self::default() };
        (0..items.len()).for_each(|position| items.index(position));
        items
    }
}

impl Deref for Items {
    type Target = [Item];

    fn deref(&self) -> &[Item] {
        &self.list
    }
}

impl<'a> IntoIterator for &'a Items {
    type Item = &'a Item;
    type IntoIter = std::slice::Iter<'a, Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.iter()
    }
}

impl PartialEq for Items {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl Serialize for Items {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.list.serialize(serializer)
    }
}
