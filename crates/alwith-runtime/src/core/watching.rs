//! What a client that only watches may ask. Nothing of its requests is stored, not even a refusal.

use alwith_api::description::{Access, Target};
use alwith_api::{AccessInfo, AccessLevel, ConversationOpenParams, Reason, Request, ResponseError};

use super::requests::{Handled, Response};
use super::state::{Caller, ClientKey, ConversationKey, Grant};
use super::{Config, Core, Job, Query, invalid, refuse};

/// No conversation ever gets this key.
const NOBODYS: ConversationKey = ConversationKey(i64::MAX as u64);

pub(super) fn only_watches(method: &str) -> ResponseError {
    ResponseError::refused(Reason::Forbidden, format!("{method} needs full access, and this connection may only watch"))
}

/// It is the same whether or not what was asked for exists.
fn only_watches_one() -> ResponseError {
    ResponseError::refused(
        Reason::Forbidden,
        "this connection may only watch one conversation, and this goes beyond it",
    )
}

impl Config {
    /// The one conversation that `grant` shows; `None` if it shows all.
    pub fn only_conversation_of(&self, grant: &Grant) -> Option<ConversationKey> {
        match grant {
            Grant::Full | Grant::Watch => None,
            Grant::WatchOne(id) => Some(self.conversation_key(id).unwrap_or(NOBODYS)),
        }
    }
}

impl Core {
    fn grant(&self, client: ClientKey) -> &Grant {
        &self.state.clients.table[&client].grant
    }

    pub(super) fn is_watcher(&self, client: ClientKey) -> bool {
        *self.grant(client) != Grant::Full
    }

    pub(super) fn only_conversation_of(&self, client: ClientKey) -> Option<ConversationKey> {
        self.config.only_conversation_of(self.grant(client))
    }

    pub(super) fn access_info(&self, client: ClientKey) -> AccessInfo {
        let (level, conversation_id) = match self.grant(client) {
            Grant::Full => (AccessLevel::Full, None),
            Grant::Watch => (AccessLevel::Watch, None),
            Grant::WatchOne(id) => (AccessLevel::Watch, Some(id.clone())),
        };
        AccessInfo { level, conversation_id }
    }

    /// Handles a watcher's request, as far as its row in the table of methods allows.
    pub(super) fn watch(&mut self, caller: Caller, request: Request) -> Handled {
        let description = request.describe();
        match description.access {
            Access::Anybody => {}
            Access::Watch => self.check_may_watch(caller.client, description.target)?,
            Access::WatchAll => self.check_may_watch(caller.client, Target::Runtime)?,
            Access::ActOrFind(params) => {
                return Ok(Response::Job(Job::Read(caller.id, self.find_only(caller.client, params)?)));
            }
            Access::Act | Access::OwnerIfAny(_) | Access::Owner(_) | Access::Host => {
                return Err(only_watches(request.method()));
            }
        }
        let agent = self.find_target(description.target)?.agent;
        self.dispatch(caller, agent, request)
    }

    fn check_may_watch(&mut self, client: ClientKey, target: Target) -> Result<(), ResponseError> {
        let Some(only) = self.only_conversation_of(client) else { return Ok(()) };
        let is_its_own = match target {
            Target::Conversation(id) => matches!(self.grant(client), Grant::WatchOne(own) if own == id),
            Target::Session(id) => self.conversation_of_session(id) == Some(only),
            Target::Runtime | Target::Connection => false,
            // An agent may serve other conversations too.
            Target::Agent(..) | Target::AgentSession(..) | Target::Question(..) => false,
        };
        if is_its_own { Ok(()) } else { Err(only_watches_one()) }
    }

    fn conversation_of_session(&mut self, id: &str) -> Option<ConversationKey> {
        let session = self.state.sessions.fetch(id)?;
        Some(session.conversation).filter(|key| *key != ConversationKey::default())
    }

    /// The read that stands in for a watcher's `conversationOpen`. The settings in `params` have no effect.
    fn find_only(&mut self, client: ClientKey, params: &ConversationOpenParams) -> Result<Query, ResponseError> {
        let cannot_make = || only_watches("making a conversation");
        if params.branch == Some(true) {
            return Err(cannot_make());
        }
        match (&params.conversation_id, &params.key, &params.session_id) {
            (None, None, None) => Err(cannot_make()),
            (Some(id), None, None) => {
                self.check_may_watch(client, Target::Conversation(id))?;
                Ok(Query::Conversation(self.config.conversation_key(id)?, id.clone()))
            }
            (None, Some(name), None) => {
                let only = self.only_conversation_of(client);
                let otherwise = match (only, &params.launch) {
                    (Some(_), _) => only_watches_one(),
                    (None, Some(_)) => cannot_make(),
                    (None, None) => ResponseError::refused(
                        Reason::NoConversation,
                        format!("no conversation has the key {name:.100}"),
                    ),
                };
                Ok(Query::Named { name: name.clone(), only, otherwise })
            }
            (None, None, Some(id)) => {
                self.check_may_watch(client, Target::Session(id))?;
                match (self.conversation_of_session(id), &params.launch) {
                    (Some(key), _) => Ok(Query::Conversation(key, self.config.conversation_id(key))),
                    (None, Some(_)) => Err(cannot_make()),
                    (None, None) => refuse(Reason::NoSession, format!("the runtime has no session {id:.100}")),
                }
            }
            _ => Err(invalid("bad params for conversationOpen: give only one of conversationId, key and sessionId")),
        }
    }
}
