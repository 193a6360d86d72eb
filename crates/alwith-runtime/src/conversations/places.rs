//! The line of conversations that wait for a place among the agents, and who is to make room for them.

use std::collections::{BTreeMap, BTreeSet};

use super::Machines;
use super::driver::Driver;
use super::tables::Tables;
use crate::core::Core;
use crate::core::state::{AgentKey, ConversationKey, Millis};

/// The ticket of a conversation that has ended its own agent to have that place again.
pub(super) const FIRST: u64 = 0;

/// An index of what the conversations' rows say.
#[derive(Default)]
pub(super) struct Places {
    /// By ticket.
    line: BTreeSet<(u64, ConversationKey)>,
    sleepers: BTreeMap<ConversationKey, Sleeper>,
}

/// A conversation whose idle agent holds a place.
pub(super) struct Sleeper {
    pub is_being_scanned: bool,
    /// When it may be asked again, having been found at work.
    pub not_before: Millis,
    pub lacks_secrets: bool,
    pub idle_since: Millis,
}

/// Whether `--max-awake` counts this agent. It does until the agent's whole tree is gone.
pub(super) fn holds_a_place(core: &Core, agent: AgentKey) -> bool {
    core.state.agents.get(&agent).is_some_and(|agent| agent.managed)
}

fn is_below_max_awake(core: &Core) -> bool {
    let awake = core.state.agents.values().filter(|agent| agent.managed);
    core.config().limits.max_awake.is_none_or(|limit| awake.count() < limit)
}

fn is_one_free(core: &Core) -> bool {
    core.state.agents.len() < core.config().limits.max_agents && is_below_max_awake(core)
}

impl Places {
    /// The sleepers follow as their conversations are looked at.
    pub fn load(tables: &Tables) -> Self {
        let line = tables.conversations.iter().filter_map(|(key, it)| Some((it.ticket?, *key)));
        Self { line: line.collect(), sleepers: BTreeMap::new() }
    }

    pub fn update(&mut self, key: ConversationKey, former: Option<u64>, ticket: Option<u64>, sleeper: Option<Sleeper>) {
        if let Some(former) = former {
            self.line.remove(&(former, key));
        }
        self.line.extend(ticket.map(|ticket| (ticket, key)));
        match sleeper {
            Some(sleeper) => self.sleepers.insert(key, sleeper),
            None => self.sleepers.remove(&key),
        };
    }

    fn first(&self) -> Option<ConversationKey> {
        self.line.first().map(|(_, key)| *key)
    }

    /// How many more agents would have to sleep for all who wait to have a place under `--max-awake`.
    pub fn shortage(&self, core: &Core) -> usize {
        let Some(limit) = core.config().limits.max_awake.filter(|_| !self.line.is_empty()) else { return 0 };
        let staying = core.state.agents.values().filter(|agent| agent.managed && agent.stopping.is_none());
        (self.line.len() + staying.count()).saturating_sub(limit)
    }

    /// The longest idle conversation, if one more is to sleep. Those that were found at work come last, and in turn.
    fn next_sleeper(&self, core: &Core) -> Option<ConversationKey> {
        let shortage = self.shortage(core);
        if shortage == 0 || shortage <= self.sleepers.values().filter(|it| it.is_being_scanned).count() {
            return None;
        }
        let ready = self.sleepers.iter().filter(|(_, it)| !it.is_being_scanned && it.not_before <= core.now());
        ready.min_by_key(|(_, it)| (it.not_before, it.lacks_secrets, it.idle_since)).map(|(key, _)| *key)
    }
}

impl Machines {
    /// Takes one step towards a place for those who wait, and tells whether there was one to take.
    pub(super) fn share_places(&mut self) -> bool {
        let places = &self.layer.places;
        if let Some(key) = places.first().filter(|_| is_one_free(&self.core)) {
            self.drive(key, Driver::advance);
            return self.layer.places.first() != Some(key);
        }
        let Some(key) = places.next_sleeper(&self.core) else { return false };
        self.drive(key, Driver::look_at_idle_agent);
        self.layer.places.next_sleeper(&self.core) != Some(key)
    }
}

impl Driver<'_> {
    /// Whether it may start an agent now. If not, it stands in line for as long as each `advance` asks again.
    pub fn take_place(&mut self) -> bool {
        let is_next = self.layer.places.first().is_none_or(|first| first == self.key);
        self.stands_in_line = !(is_next && is_one_free(self.core));
        if self.stands_in_line && self.it.ticket.is_none() {
            self.it.ticket = Some(self.next_number());
            self.reset_turn_timeout();
        }
        !self.stands_in_line
    }

    /// Whether `--max-awake` leaves room for a second agent of this conversation, at nobody's cost.
    pub fn has_spare_place(&self) -> bool {
        self.core.config().limits.max_awake.is_none()
            || (is_below_max_awake(self.core) && self.layer.places.first().is_none())
    }
}
