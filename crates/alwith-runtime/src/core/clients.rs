//! Connecting, leaving, coming back, and taking agents over.

use alwith_api::{ConversationSubscribeParams, ResponseError, ResumeParams};
use sha2::{Digest, Sha256};

use super::entry::POSITIONS_PER_ENTRY;
use super::requests::{Handled, Response, now};
use super::state::{AgentKey, Caller, ClientKey, ConnectionKey, Grant, Interest, Owner, Peer, REMEMBERED, Scope};
use super::{Core, Effect, Job, Resumption, Wanted, invalid};
use crate::config::limits::too_many;

impl Core {
    /// Admits a connection under the owner id `name`.
    pub fn connect(&mut self, name: String, peer: Peer, grant: Grant) -> Result<ConnectionKey, ResponseError> {
        let limit = self.config.limits.max_connections;
        if peer == Peer::Web && self.state.clients.count(Peer::Web) >= limit {
            return Err(too_many("connections", limit, "max-connections"));
        }
        let connection = self.state.counters.next_key();
        self.state.clients.connect(connection, name, peer, grant);
        Ok(connection)
    }

    pub(super) fn disconnect(&mut self, connection: ConnectionKey) {
        if let Some(client) = self.state.clients.disconnect(connection) {
            self.part_from(client);
            self.module_gone(connection);
        }
    }

    pub(super) fn part_from_all_clients(&mut self) {
        let present = self.state.clients.table.iter().filter(|(_, client)| client.left_at.is_none());
        for client in Vec::from_iter(present.map(|(key, _)| *key)) {
            self.part_from(client);
        }
    }

    fn part_from(&mut self, client: ClientKey) {
        if self.state.clients.leave(client, self.clock.now) {
            self.clock.wake_at(self.clock.now + REMEMBERED);
        } else {
            self.forget_client(client);
        }
        self.owner_changed(client);
    }

    fn forget_client(&mut self, client: ClientKey) {
        self.state.clients.table.remove(&client);
        self.state.requests.remove_all(client);
        for agent in self.owned(|owner| owner.client == client) {
            self.refuse_unattended(agent);
        }
    }

    pub(super) fn expire_clients(&mut self) {
        let away = self.state.clients.table.iter().filter_map(|(key, client)| Some((*key, client.left_at?)));
        for (client, left_at) in Vec::from_iter(away) {
            if self.clock.is_due(left_at + REMEMBERED) {
                self.forget_client(client);
            }
        }
    }

    pub(super) fn resume(&mut self, caller: Caller, params: ResumeParams) -> Handled {
        let connection = self.connection_of(caller);
        let newcomer = &self.state.clients.table[&caller.client];
        if newcomer.secret.is_some() || newcomer.highest.is_some() {
            return Err(invalid("resume must be the first request of a connection"));
        }
        if params.client.is_empty() {
            return Err(invalid("bad params for resume: client: expected a random secret"));
        }
        let secret = format!("{:x}", Sha256::digest(&params.client));
        let known = self.state.clients.returning(&secret, &newcomer.grant);
        if let Some(older) = known.and_then(|client| self.state.clients.connection_of(client)) {
            self.state.clients.disconnect(older);
            self.out.effects.push(Effect::Close(older));
        }
        let is_same_journal = params.journal.as_ref() == Some(&self.config.journal);
        let position = params.position.filter(|position| {
            known.is_some() && is_same_journal && position / POSITIONS_PER_ENTRY < self.out.batch.head
        });
        let mut client = caller.client;
        if let Some(known) = known {
            // One of the two goes: the newcomer if the client carries on, else what is remembered of it.
            if position.is_some() {
                self.forget_client(std::mem::replace(&mut client, known));
            } else {
                self.forget_client(known);
            }
            self.owner_changed(known);
        }
        self.state.clients.reconnect(connection, client, secret);
        let resumption = Resumption {
            client,
            journal: self.config.journal.clone(),
            position,
            highest: self.state.clients.table[&client].highest,
            returning: params.journal.is_some(),
            events: params.events,
            interest: self.state.clients.table[&client].interest.clone(),
        };
        Ok(Response::Job(Job::Resume(caller.id, resumption)))
    }

    fn owner_changed(&mut self, client: ClientKey) {
        for agent in self.owned(|owner| owner.client == client) {
            self.agent_changed(agent);
        }
    }

    pub(super) fn attach(&mut self, caller: Caller, holder: Option<AgentKey>, label: Option<String>) -> Handled {
        let Some(key) = holder else { return now(&()) };
        self.set_owner(key, Some(Owner { client: caller.client, label }));
        // The result has the questions of all the agent's sessions.
        self.rescope(caller, Scope::of(key, None));
        now(&self.attach_info(key))
    }

    /// A client hears of conversations from its first request about them on. One that was written before they existed
    /// is so sent nothing that it does not know.
    pub(super) fn note_interest(&mut self, connection: ConnectionKey, client: ClientKey) {
        if self.state.clients.table[&client].interest.is_none() {
            self.set_interest(connection, client, Interest::default());
        }
    }

    pub(super) fn narrow(&mut self, caller: Caller, params: ConversationSubscribeParams) -> Handled {
        // An id of another store is no error: that conversation is gone, as a deleted one is.
        let keys = |ids: Vec<String>| ids.iter().filter_map(|id| self.config.conversation_key(id).ok()).collect();
        let interest = Interest { only: params.conversation_ids.map(keys), list: params.list == Some(true) };
        self.set_interest(self.connection_of(caller), caller.client, interest);
        now(&())
    }

    fn set_interest(&mut self, connection: ConnectionKey, client: ClientKey, interest: Interest) {
        if let Some(client) = self.state.clients.table.edit(&client) {
            client.interest = Some(interest.clone());
        }
        self.out.effects.push(Effect::Subscribe(connection, self.out.batch.head, Wanted::Conversations(interest)));
    }

    pub(super) fn orphan(&mut self, agents: impl IntoIterator<Item = AgentKey>) -> Handled {
        for agent in agents {
            self.set_owner(agent, None);
        }
        now(&())
    }
}
