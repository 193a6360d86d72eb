//! Groups a session's items into turns, with tools under their parents.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{Item, Kind, Meta, Notice, Policy, Session, TurnError};

/// A prompt and what came of it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Turn<'a> {
    /// The user's message, if the turn has one.
    pub prompt: Option<&'a Item>,
    /// What the agent did, in order of arrival.
    pub entries: Vec<TurnEntry<'a>>,
    /// The tokens that it took.
    pub usage: Option<&'a Meta>,
    /// The time of its first item.
    pub started_at: u64,
    /// None while it is open, or waits in the queue.
    pub ended_at: Option<u64>,
    /// Why it ended.
    pub stop_reason: Option<&'a str>,
    /// Why it failed. Unlike the session's `error`, this stays.
    pub error: Option<&'a TurnError>,
    /// What the agent told the user beside the conversation.
    #[serde(skip_serializing_if = "<[Notice]>::is_empty")]
    pub notices: &'a [Notice],
    /// The runtime's record of it, with its id, its changed files and whether it is undone. Only a conversation's
    /// snapshot has this, and not for a turn that an agent has replayed or begun by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub info: Option<&'a crate::TurnInfo>,
}

/// One thing in a turn.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TurnEntry<'a> {
    /// The item itself.
    pub item: &'a Item,
    /// For a tool, the tools that ran under it.
    pub children: Vec<TurnEntry<'a>>,
}

impl Serialize for TurnEntry<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<'a> {
            #[serde(flatten)]
            item: &'a Item,
            #[serde(skip_serializing_if = "Option::is_none")]
            children: Option<&'a [TurnEntry<'a>]>,
        }
        Flat { item: self.item, children: self.item.tool().map(|_| &self.children[..]) }.serialize(serializer)
    }
}

/// Nothing bounds the depth of the tree, so it is taken apart without recursion.
impl Drop for TurnEntry<'_> {
    fn drop(&mut self) {
        while let Some(mut child) = self.children.pop() {
            self.children.append(&mut child.children);
        }
    }
}

/// The order of turns: those that have begun by their number, and then waiting prompts by their position.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Begun(usize),
    Waiting(usize),
}

impl Session {
    /// The session's turns, oldest first; prompts that wait in the queue come last.
    pub fn turns(&self, policy: &dyn Policy) -> Vec<Turn<'_>> {
        let mut turns = BTreeMap::new();
        for (position, (item, entry)) in self.items.iter().zip(self.top_level(policy)).enumerate() {
            let place = item.turn.map_or(Place::Waiting(position), Place::Begun);
            let turn = turns.entry(place).or_insert_with(|| self.empty_turn(item.turn, item.at));
            match turn.prompt {
                None if item.kind() == Kind::User => turn.prompt = Some(item),
                _ => turn.entries.extend(entry),
            }
        }
        // An agent does not echo a prompt that a hook has blocked, so a notice may be all that a turn has.
        for (number, record) in self.turn_records.iter().enumerate() {
            if let Some(notice) = record.notices.first() {
                turns.entry(Place::Begun(number)).or_insert_with(|| self.empty_turn(Some(number), notice.at));
            }
        }
        let is_shown = |turn: &Turn| turn.prompt.is_some() || !turn.entries.is_empty() || !turn.notices.is_empty();
        turns.into_values().filter(is_shown).collect()
    }

    fn empty_turn(&self, number: Option<usize>, started_at: u64) -> Turn<'_> {
        let record = number.and_then(|number| self.turn_records.get(number));
        Turn {
            prompt: None,
            entries: Vec::new(),
            usage: record.and_then(|record| record.usage.as_ref()),
            started_at,
            ended_at: record.and_then(|record| record.ended_at),
            stop_reason: record.and_then(|record| record.stop_reason.as_deref()),
            error: record.and_then(|record| record.error.as_ref()),
            notices: record.map_or(&[], |record| &record.notices),
            info: None,
        }
    }

    /// The number of one of its turns; none for a prompt that waits in the queue.
    #[cfg(feature = "client")]
    pub(crate) fn number_of(&self, turn: &Turn) -> Option<usize> {
        match turn.prompt.or(turn.entries.first().map(|entry| entry.item)) {
            Some(item) => item.turn,
            None => self.turn_records.iter().rposition(|record| std::ptr::eq(&record.notices[..], turn.notices)),
        }
    }

    /// The entry of each item, or none for a tool that went under its parent.
    fn top_level(&self, policy: &dyn Policy) -> Vec<Option<TurnEntry<'_>>> {
        let mut renamed: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, item) in self.items.iter().enumerate() {
            if let (Kind::Tool, Some(id)) = (item.kind(), &item.former_id) {
                renamed.entry(id).or_default().push(position);
            }
        }
        // The tool that had the id in the child's turn, or else the first to have it.
        let parent_of = |item: &Item| {
            let id = policy.parent_of(item.tool_ref()?)?;
            let is_there = |position: &usize| self.items[*position].turn <= item.turn;
            let newest = self.items.position(Kind::Tool, id);
            let Some(namesakes) = renamed.get(id) else { return newest };
            newest.filter(is_there).or_else(|| Some(namesakes[namesakes.partition_point(is_there).saturating_sub(1)]))
        };
        let parents: Vec<_> = self.items.iter().map(parent_of).collect();
        let mut entries: Vec<_> =
            self.items.iter().map(|item| Some(TurnEntry { item, children: Vec::new() })).collect();
        let mut unbuilt = vec![0_usize; parents.len()];
        parents.iter().flatten().for_each(|&parent| unbuilt[parent] += 1);

        // From the leaves up. What is left over is exactly the members of cycles, which stay at the top level.
        let mut ready: Vec<_> = (0..parents.len()).filter(|&position| unbuilt[position] == 0).collect();
        while let Some(position) = ready.pop() {
            let Some(parent) = parents[position] else { continue };
            let child = entries[position].take().map(in_order);
            if let Some(entry) = &mut entries[parent] {
                entry.children.extend(child);
            }
            unbuilt[parent] -= 1;
            if unbuilt[parent] == 0 {
                ready.push(parent);
            }
        }
        entries.into_iter().map(|entry| entry.map(in_order)).collect()
    }
}

fn in_order(mut entry: TurnEntry) -> TurnEntry {
    entry.children.sort_by_key(|child| child.item.at);
    entry
}
