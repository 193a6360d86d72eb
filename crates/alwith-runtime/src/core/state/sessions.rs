//! All sessions. Only those that are in use stay in memory, and nothing here walks through the others.

use std::collections::BTreeSet;
use std::ops::Index;

use super::{AgentKey, ConversationKey, Millis, Session, Table, Undo};

/// What the journal has of sessions that are not in memory. The answers depend on nothing but what the core stored.
pub trait Archive {
    fn session(&self, id: &str) -> Option<Session>;
    /// The subagents' sessions that `id` announced.
    fn children(&self, id: &str) -> Vec<String>;
    /// The sessions of a conversation, its subagents' included.
    fn sessions_in(&self, conversation: ConversationKey) -> Vec<String>;
    /// The agents that have served a conversation.
    fn agents(&self, conversation: ConversationKey) -> Vec<AgentKey>;
}

pub struct Sessions {
    pub table: Table<String, Session>,
    pub archive: Box<dyn Archive>,
    held: BTreeSet<(AgentKey, String)>,
    /// The same by conversation.
    held_in: BTreeSet<(ConversationKey, String)>,
    /// Those of them that have an `undo`.
    discovered: BTreeSet<(AgentKey, String)>,
    /// Those whose `state` is to be worked out again.
    stale: BTreeSet<String>,
    /// Those whose run state is to be published.
    unpublished: BTreeSet<String>,
    /// Those of which only the time of the last frame is unpublished.
    active: Vec<String>,
}

impl Index<&str> for Sessions {
    type Output = Session;

    fn index(&self, id: &str) -> &Session {
        &self.table[id]
    }
}

impl Sessions {
    pub(super) fn new(archive: Box<dyn Archive>) -> Self {
        Self {
            table: Table::default(),
            archive,
            held: BTreeSet::new(),
            held_in: BTreeSet::new(),
            discovered: BTreeSet::new(),
            stale: BTreeSet::new(),
            unpublished: BTreeSet::new(),
            active: Vec::new(),
        }
    }

    /// Adds a stored session that is in use or has a run state.
    pub fn load(&mut self, id: String, session: Session) {
        self.held.extend(session.agent.map(|agent| (agent, id.clone())));
        self.held_in.extend(session.agent.map(|_| (session.conversation, id.clone())));
        self.discovered.extend(session.agent.filter(|_| session.undo.is_some()).map(|agent| (agent, id.clone())));
        self.stale.insert(id.clone());
        self.table.cache(id, session);
    }

    /// A session that is in memory.
    pub fn get(&self, id: &str) -> Option<&Session> {
        self.table.get(id)
    }

    /// A session, from the journal if need be.
    pub fn fetch(&mut self, id: &str) -> Option<&Session> {
        if !self.table.contains_key(id) {
            self.table.cache(id.to_owned(), self.archive.session(id)?);
            // That is also when it is let go of again.
            self.unpublished.insert(id.to_owned());
        }
        self.table.get(id)
    }

    /// A session that is about to change, from the journal if need be.
    pub fn edit(&mut self, id: &str) -> Option<&mut Session> {
        self.fetch(id)?;
        self.mark_stale(id);
        self.table.edit(id)
    }

    /// The same for a session that an agent holds.
    pub fn edit_held(&mut self, id: &str) -> &mut Session {
        self.edit(id).expect("a held session is in memory")
    }

    /// Notes a frame of a session, and gives the session's next sequence before it.
    pub fn count_frame(&mut self, id: &str, numbered: bool, now: Millis) -> Option<(&Session, u64)> {
        let session = self.table.advance(id)?;
        let sequence = session.sequence;
        session.sequence += u64::from(numbered);
        session.last_activity_at = now;
        if !std::mem::replace(&mut session.has_unpublished_activity, true) {
            self.active.push(id.to_owned());
        }
        Some((session, sequence))
    }

    pub fn holder(&self, id: &str) -> Option<AgentKey> {
        self.table.get(id)?.agent
    }

    /// `id`, if this agent holds that session.
    pub fn if_held<'a>(&self, agent: AgentKey, id: Option<&'a str>) -> Option<&'a str> {
        id.filter(|id| self.holder(id) == Some(agent))
    }

    /// The sessions that one agent holds.
    pub fn of(&self, agent: AgentKey) -> Vec<String> {
        let from_its_first = self.held.range((agent, String::new())..);
        from_its_first.take_while(|(holder, _)| *holder == agent).map(|(_, id)| id.clone()).collect()
    }

    pub fn holds_any(&self, agent: AgentKey) -> bool {
        self.held.range((agent, String::new())..).next().is_some_and(|(holder, _)| *holder == agent)
    }

    /// The sessions of a conversation that an agent holds.
    pub fn held_in(&self, conversation: ConversationKey) -> impl Iterator<Item = &str> {
        let from_its_first = self.held_in.range((conversation, String::new())..);
        from_its_first.take_while(move |(other, _)| *other == conversation).map(|(_, id)| id.as_str())
    }

    /// Every session of a conversation, live or stored.
    pub fn all_in(&self, conversation: ConversationKey) -> Vec<String> {
        let mut ids = self.archive.sessions_in(conversation);
        ids.retain(|id| !self.table.contains_key(id));
        ids.extend(self.table.iter().filter(|(_, it)| it.conversation == conversation).map(|(id, _)| id.clone()));
        ids
    }

    /// Puts a held session into a conversation, and gives the one that it was in.
    pub fn join(&mut self, id: &str, conversation: ConversationKey) -> ConversationKey {
        let former = std::mem::replace(&mut self.edit_held(id).conversation, conversation);
        self.held_in.remove(&(former, id.to_owned()));
        self.held_in.insert((conversation, id.to_owned()));
        former
    }

    /// Every session that an agent holds.
    pub fn held(&self) -> Vec<(AgentKey, String)> {
        self.held.iter().cloned().collect()
    }

    /// Gives a session to an agent, and makes its row if there is none.
    pub fn hold(&mut self, id: &str, agent: AgentKey) -> &mut Session {
        if self.fetch(id).is_none() {
            self.table.insert(id.to_owned(), Session::default());
        }
        self.held.insert((agent, id.to_owned()));
        let session = self.edit_held(id);
        session.agent = Some(agent);
        session
    }

    /// Has a session that does not exist join `conversation` when it comes to.
    pub fn reserve(&mut self, id: &str, conversation: ConversationKey) {
        match self.edit(id) {
            Some(session) if session.exists => {}
            Some(session) => session.conversation = conversation,
            None => self.table.insert(id.to_owned(), Session { conversation, ..Session::default() }),
        }
    }

    /// Notes how to put back a session that was taken for one that `agent` is creating.
    pub fn note_discovery(&mut self, agent: AgentKey, id: &str, undo: Undo) {
        self.edit_held(id).undo = Some(undo);
        self.discovered.insert((agent, id.to_owned()));
    }

    /// The sessions of `agent` that have an `undo`, which the caller is to take.
    pub fn take_discovered(&mut self, agent: AgentKey) -> Vec<String> {
        self.discovered.extract_if(.., |(holder, _)| *holder == agent).map(|(_, id)| id).collect()
    }

    /// Takes a session from its agent, with all that lasts only as long as that process.
    pub fn release(&mut self, id: &str) {
        let Some(agent) = self.holder(id) else { return };
        self.held.remove(&(agent, id.to_owned()));
        self.held_in.remove(&(self[id].conversation, id.to_owned()));
        self.discovered.remove(&(agent, id.to_owned()));
        let session = self.edit_held(id);
        session.agent = None;
        session.agent_id = None;
        session.provisional = false;
        session.undo = None;
        session.turn = Default::default();
        session.background = Default::default();
        session.options = Default::default();
        session.tools = Default::default();
        session.tools_without_input = Default::default();
    }

    /// Leaves nothing of a session but its id and its count of epochs.
    pub fn wipe(&mut self, id: &str) {
        self.release(id);
        if let Some(session) = self.edit(id) {
            session.wipe();
        }
    }

    /// `id` and its subagents' sessions, at any depth.
    pub fn family(&mut self, id: &str) -> Vec<String> {
        let in_memory = self.table.iter().filter_map(|(child, it)| Some((it.parent.clone()?, child.clone())));
        let in_memory: BTreeSet<(String, String)> = in_memory.collect();
        let mut found = BTreeSet::new();
        let mut next = vec![id.to_owned()];
        while let Some(parent) = next.pop() {
            if !found.insert(parent.clone()) {
                continue;
            }
            let unstored = in_memory.range((parent.clone(), String::new())..).take_while(|(it, _)| *it == parent);
            next.extend(unstored.map(|(_, child)| child.clone()));
            // What memory says of a session is newer than what the journal says.
            next.extend(self.archive.children(&parent).into_iter().filter(|child| !self.table.contains_key(child)));
        }
        found.into_iter().collect()
    }

    /// The session whose running turn a request in session `id` is part of: that one, or its topmost busy ancestor.
    pub fn turn_over(&self, id: &str) -> Option<String> {
        const DEEPEST: usize = 64;
        let ancestors = std::iter::successors(Some(id), |id| self.get(id)?.parent.as_deref()).take(DEEPEST);
        ancestors.filter(|id| self.get(id).is_some_and(|session| session.turn.is_running())).last().map(Into::into)
    }

    /// Notes that something has changed on which a session's run state depends.
    pub fn mark_stale(&mut self, id: &str) {
        if !self.stale.contains(id) {
            self.stale.insert(id.to_owned());
        }
    }

    pub fn next_stale(&mut self) -> Option<String> {
        let id = self.stale.pop_first()?;
        self.unpublished.insert(id.clone());
        Some(id)
    }

    /// Has the next publication bring every `last_activity_at` up to date.
    pub fn publish_activity(&mut self) {
        for id in std::mem::take(&mut self.active) {
            if let Some(session) = self.table.advance(&id) {
                session.has_unpublished_activity = false;
                self.unpublished.insert(id);
            }
        }
    }

    /// The sessions whose run state is to be published now.
    pub fn take_unpublished(&mut self) -> BTreeSet<String> {
        if !self.unpublished.is_empty() {
            self.publish_activity();
        }
        std::mem::take(&mut self.unpublished)
    }

    /// Lets go of a session that is stored and not in use.
    pub fn evict(&mut self, id: &String) {
        if self.get(id).is_some_and(|session| !session.is_in_use()) {
            self.table.evict(id);
        }
    }
}
