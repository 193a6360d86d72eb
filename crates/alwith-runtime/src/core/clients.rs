//! Clients and what they own: connecting, coming back, and the owner check.

use alwith_api::{Reason, ResponseError, ResumeParams};
use sha2::{Digest, Sha256};

use super::state::{AgentKey, Caller, Client, ClientKey, ConnectionKey, Millis, Owner};
use super::{Core, Effect, Job, Resumption, invalid, refuse};
use crate::config::limits::too_many;
use crate::core::entry::POSITIONS_PER_ENTRY;

/// How long a client that can come back is remembered after it has left.
pub const REMEMBERED: Millis = 60 * 60 * 1000;

impl Core {
    /// Admits a connection under the owner id `name`.
    pub fn connect(&mut self, name: String) -> Result<ConnectionKey, ResponseError> {
        let (limit, modules) =
            (self.config.limits.max_connections, self.modules.values().filter(|module| module.alive));
        if name.starts_with("web-") && self.connections.len() - modules.count() >= limit {
            return Err(too_many("connections", limit, "max-connections"));
        }
        let key = self.next_key();
        self.state.clients.insert(key, Client { name, connection: Some(key), ..Client::default() });
        self.connections.insert(key, key);
        Ok(key)
    }

    pub(super) fn disconnect(&mut self, connection: ConnectionKey) {
        let Some(key) = self.connections.remove(&connection) else { return };
        self.part_from(key);
        self.module_gone(connection);
    }

    pub(super) fn part_from_all_clients(&mut self) {
        let present = self.state.clients.iter().filter(|(_, client)| client.left_at.is_none());
        Vec::from_iter(present.map(|(key, _)| *key)).into_iter().for_each(|key| self.part_from(key));
    }

    fn part_from(&mut self, key: ClientKey) {
        match self.state.clients.edit(&key) {
            Some(client) if client.secret.is_some() => {
                (client.connection, client.left_at) = (None, Some(self.now));
                self.due(self.now + REMEMBERED);
            }
            _ => _ = self.state.clients.remove(&key),
        }
        self.owner_changed(key);
    }

    pub(super) fn expire_clients(&mut self) {
        let away = self.state.clients.iter().filter_map(|(key, client)| Some((*key, client.left_at?)));
        for (key, left_at) in Vec::from_iter(away) {
            if self.due(left_at + REMEMBERED) {
                self.state.clients.remove(&key);
            }
        }
    }

    pub(super) fn resume(
        &mut self,
        connection: ConnectionKey,
        id: u64,
        params: ResumeParams,
    ) -> Result<(), ResponseError> {
        let own = self.connections[&connection];
        let fresh = &self.state.clients[&own];
        if fresh.secret.is_some() || fresh.highest.is_some() {
            return Err(invalid("resume must be the first request of a connection"));
        }
        if params.client.is_empty() {
            return Err(invalid("bad params for resume: client: expected a random secret"));
        }
        let secret = Some(format!("{:x}", Sha256::digest(&params.client)));
        let known = self.state.clients.iter().find(|(_, client)| client.secret == secret).map(|(key, _)| *key);
        if let Some(older) = known.and_then(|key| self.state.clients[&key].connection) {
            self.connections.remove(&older);
            self.out.effects.push(Effect::Close(older));
        }
        let position = params.position.filter(|position| {
            known.is_some()
                && params.journal.as_ref() == Some(&self.config.journal)
                && position / POSITIONS_PER_ENTRY < self.out.batch.head
        });
        let (kept, dropped) = if position.is_some() { (known.unwrap_or(own), Some(own)) } else { (own, known) };
        self.connections.insert(connection, kept);
        let client = self.state.clients.edit(&kept).expect("both clients exist");
        (client.secret, client.connection, client.left_at) = (secret, Some(connection), None);
        let highest = client.highest;
        dropped.and_then(|key| self.state.clients.remove(&key));
        known.into_iter().for_each(|key| self.owner_changed(key));
        self.out.state_changed = true;
        let (journal, returning) = (self.config.journal.clone(), params.journal.is_some());
        let resumption = Resumption { client: kept, journal, position, highest, returning, events: params.events };
        self.out.effects.push(Effect::Job(connection, Job::Resume(id, resumption)));
        Ok(())
    }

    /// After a roll-back, a client is owed only the responses that the stored state still holds callers for.
    pub(super) fn recount_open_requests(&mut self) {
        let state = &self.state;
        let mut callers: Vec<Caller> = state.calls.values().filter_map(|call| call.reply.caller()).collect();
        callers.extend(state.agents.values().flat_map(|agent| agent.starter.iter().chain(&agent.stoppers)));
        callers.extend(state.sessions.values().flat_map(|session| &session.prompts).filter_map(|prompt| prompt.caller));
        callers.extend(state.inputs.values().filter_map(|input| input.receipt));
        callers.extend(state.waiting.values().map(|waiting| waiting.caller));
        callers.extend(state.relays.values().map(|relay| relay.caller));
        for key in Vec::from_iter(self.state.clients.keys().copied()) {
            if let Some(client) = self.state.clients.edit(&key) {
                client.open = callers.iter().filter(|caller| caller.client == key).map(|caller| caller.id).collect();
            }
        }
    }

    /// The agent's owner, unless it is an orphan.
    pub(super) fn owner(&self, agent: AgentKey) -> Option<(&Owner, &Client)> {
        let owner = self.state.agents.get(&agent)?.owner.as_ref()?;
        Some((owner, self.state.clients.get(&owner.client).filter(|client| client.connection.is_some())?))
    }

    pub(super) fn owner_name(&self, agent: AgentKey) -> String {
        match self.owner(agent) {
            Some((Owner { label: Some(label), .. }, client)) => format!("{}:{label}", client.name),
            Some((_, client)) => client.name.clone(),
            None => String::new(),
        }
    }

    /// The bare connection may act for all its labels; labels may not act for each other.
    pub(super) fn check_owner(
        &self,
        agent: AgentKey,
        client: ClientKey,
        label: &Option<String>,
    ) -> Result<(), ResponseError> {
        let id = &self.state.agents[&agent].id;
        match self.owner(agent) {
            Some((owner, _)) if owner.client == client && (label.is_none() || *label == owner.label) => Ok(()),
            Some(_) => refuse(
                Reason::NotOwner,
                format!("agent {id} belongs to {}; attachSession takes it over", self.owner_name(agent)),
            ),
            None => refuse(Reason::NotOwner, format!("agent {id} has no owner; attachSession takes it over")),
        }
    }

    pub(super) fn set_owner(&mut self, agent: AgentKey, owner: Option<Owner>) {
        if let Some(held) = self.state.agents.edit(&agent) {
            held.owner = owner;
        }
        self.agent_changed(agent);
    }

    /// The agents that `wanted` picks by their owner.
    pub(super) fn owned(&self, wanted: impl Fn(&Owner) -> bool) -> Vec<AgentKey> {
        self.state
            .agents
            .iter()
            .filter(|(_, agent)| agent.owner.as_ref().is_some_and(&wanted))
            .map(|(key, _)| *key)
            .collect()
    }

    fn owner_changed(&mut self, client: ClientKey) {
        self.owned(|owner| owner.client == client).into_iter().for_each(|agent| self.agent_changed(agent));
    }
}
