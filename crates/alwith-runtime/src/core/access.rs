//! Who may do what. A watcher's requests pass [`Core::watch`] and all others [`Core::authorize`]. Both go by the table
//! of methods alone.

use alwith_api::description::{Access, Target};
use alwith_api::{Reason, Request, ResponseError};

use super::state::{AgentKey, ClientKey, ConversationKey, Owner, Peer, Scope};
use super::{Core, refuse};

impl Core {
    /// Finds what `request` is about, and refuses it if `client` may not do that.
    pub(super) fn authorize(&self, client: ClientKey, peer: Peer, request: &Request) -> Result<Scope, ResponseError> {
        let description = request.describe();
        let scope = self.find_target(description.target)?;
        match (description.access, scope.agent) {
            (Access::Anybody | Access::Watch | Access::WatchAll | Access::ActOrFind(_) | Access::Act, _) => {}
            (Access::Host, _) if peer == Peer::Host => {}
            (Access::Host, _) => {
                let message = format!("unknown runtime method {}", request.method());
                return Err(ResponseError::new(ResponseError::UNKNOWN_METHOD, message));
            }
            (Access::Owner(label), Some(agent)) => self.check_owner(agent, client, label)?,
            (Access::Owner(_), None) => {
                if let Target::Agent(id, _) | Target::AgentSession(id, ..) = description.target {
                    return Err(self.no_agent(id));
                }
            }
            (Access::OwnerIfAny(label), Some(agent)) => self.check_owner_if_any(agent, client, label)?,
            (Access::OwnerIfAny(label), None) => {
                if let Some(conversation) = scope.conversation {
                    self.check_may_act(conversation, client, label)?;
                }
            }
        }
        Ok(scope)
    }

    /// The live agent and the session that `target` names.
    pub(super) fn find_target(&self, target: Target) -> Result<Scope, ResponseError> {
        let (agent, session) = match target {
            Target::Runtime | Target::Connection => (None, None),
            // A request to a conversation outlasts its agents.
            Target::Conversation(id) => return self.config.conversation_key(id).map(Scope::of_conversation),
            Target::Agent(id, _) => (self.agent_named(id), None),
            Target::AgentSession(id, session, _) => (self.agent_named(id), Some(session)),
            Target::Session(session) => (self.state.sessions.holder(session), Some(session)),
            Target::Question(agent, id, position) => {
                let agent = self.agent_named(agent);
                (agent, self.open_question(agent, id, position)?.session.as_deref())
            }
        };
        Ok(Scope { agent, session: session.map(Into::into), conversation: None })
    }

    /// Refuses a client if another has claimed the conversation's agent.
    pub fn check_may_act(
        &self,
        conversation: ConversationKey,
        client: ClientKey,
        label: &Option<String>,
    ) -> Result<(), ResponseError> {
        self.agents_of(conversation).into_iter().try_for_each(|agent| self.check_owner_if_any(agent, client, label))
    }

    fn check_owner_if_any(
        &self,
        agent: AgentKey,
        client: ClientKey,
        label: &Option<String>,
    ) -> Result<(), ResponseError> {
        if self.owner(agent).is_some() { self.check_owner(agent, client, label) } else { Ok(()) }
    }

    /// The agent's owner and its owner id, unless it is an orphan.
    pub fn owner(&self, agent: AgentKey) -> Option<(&Owner, String)> {
        let owner = self.state.agents.get(&agent)?.owner.as_ref()?;
        Some((owner, self.state.clients.name_of(owner)?))
    }

    /// The bare connection may act for all its labels; labels may not act for each other.
    fn check_owner(&self, agent: AgentKey, client: ClientKey, label: &Option<String>) -> Result<(), ResponseError> {
        let id = &self.agent(agent).id;
        match self.owner(agent) {
            Some((owner, _)) if owner.client == client && (label.is_none() || *label == owner.label) => Ok(()),
            Some((_, name)) => {
                refuse(Reason::NotOwner, format!("agent {id} belongs to {name}; attachSession takes it over"))
            }
            None => refuse(Reason::NotOwner, format!("agent {id} has no owner; attachSession takes it over")),
        }
    }

    /// An orphan changes hands by one of its sessions. One that has none goes to whoever shakes hands with it.
    pub(super) fn take_over_if_sessionless(&mut self, agent: AgentKey, owner: Owner) {
        let is_a_clients = self.state.agents.get(&agent).is_some_and(|agent| !agent.managed);
        if is_a_clients && self.owner(agent).is_none() && !self.state.sessions.holds_any(agent) {
            self.set_owner(agent, Some(owner));
        }
    }

    pub(super) fn set_owner(&mut self, agent: AgentKey, owner: Option<Owner>) {
        self.edit_agent(agent).owner = owner;
        self.refuse_unattended(agent);
        self.agent_changed(agent);
    }

    /// The agents that `wanted` picks by their owner.
    pub(super) fn owned(&self, wanted: impl Fn(&Owner) -> bool) -> Vec<AgentKey> {
        let owned = self.state.agents.iter().filter(|(_, agent)| agent.owner.as_ref().is_some_and(&wanted));
        owned.map(|(key, _)| *key).collect()
    }
}
