//! What the machines tell those who watch the runtime: its log, its metrics and its webhook. A fact counts once the
//! commit that it comes with has succeeded.

use alwith_api::{Reason, ResponseError, TurnState};
use serde_json::Value;

use super::Core;
use super::state::{AgentKey, ClientKey, ConversationKey, Millis, StopCause};
use crate::keeper::protocol::Status;

/// Something that has happened. Only a webhook event may hold words of a user or an agent.
#[derive(Debug)]
pub enum Fact {
    AgentStarted(AgentName),
    /// With the runtime's own words for the cause.
    AgentNotStarted(AgentName, String),
    AgentExited {
        agent: AgentName,
        status: Status,
        stopping: Option<StopCause>,
        fault: Option<String>,
        lived: Millis,
    },
    /// A client's request was refused.
    Refused {
        client: Option<String>,
        method: Option<&'static str>,
        refusal: Refusal,
    },
    /// An agent's request was refused.
    AgentRefused(AgentName, Refusal),
    /// `ran` is `None` for a turn that never went to an agent.
    TurnEnded {
        conversation: String,
        state: TurnState,
        reason: Option<Reason>,
        ran: Option<Millis>,
    },
    Webhook(WebhookEvent),
}

/// What an agent is known by.
#[derive(Debug)]
pub struct AgentName {
    pub id: String,
    pub engine: String,
    pub pid: Option<u32>,
    pub conversation: Option<String>,
}

/// An event for the outbox.
#[derive(Debug)]
pub struct WebhookEvent {
    /// From the one counter, so it orders the events, and an erasure knows which are older than it.
    pub number: u64,
    pub conversation: ConversationKey,
    /// The session whose words it may hold.
    pub session: Option<String>,
    pub kind: &'static str,
    pub at: Millis,
    pub data: Value,
}

/// Why a request was refused. It has nothing of the error's message, which may quote a prompt or a secret.
#[derive(Debug)]
pub enum Refusal {
    UnknownMethod,
    BadParams,
    /// With the flag that sets the limit, if there is one.
    Limit(Option<String>),
    Other(Reason),
}

impl Refusal {
    /// `None` if `error` tells of an agent's failure or end, as against a refusal.
    pub fn of(error: &ResponseError) -> Option<Self> {
        match (error.code, error.reason()) {
            (ResponseError::UNKNOWN_METHOD, _) => Some(Self::UnknownMethod),
            (ResponseError::INVALID_PARAMS, _) => Some(Self::BadParams),
            (_, None | Some(Reason::AgentExited)) => None,
            (_, Some(Reason::Limit)) => Some(Self::Limit(crate::config::limits::flag_in(&error.message))),
            (_, Some(reason)) => Some(Self::Other(reason)),
        }
    }
}

impl Core {
    pub(super) fn report(&mut self, fact: Fact) {
        self.out.facts.push(fact);
    }

    pub(super) fn report_refusal(&mut self, client: ClientKey, method: Option<&'static str>, error: &ResponseError) {
        // Clients look a name up as an id and as a key, so finding nothing is an everyday answer.
        let is_lookup = matches!(method, Some("conversationGet" | "conversationOpen"));
        if is_lookup && error.reason() == Some(Reason::NoConversation) {
            return;
        }
        if let Some(refusal) = Refusal::of(error) {
            let client = self.state.clients.table.get(&client).map(|client| client.name.clone());
            self.report(Fact::Refused { client, method, refusal });
        }
    }

    pub(super) fn report_refusal_to_agent(&mut self, key: AgentKey, error: &ResponseError) {
        if let Some(refusal) = Refusal::of(error) {
            self.report(Fact::AgentRefused(self.name_of(key), refusal));
        }
    }

    /// What a live agent is known by.
    pub fn name_of(&self, key: AgentKey) -> AgentName {
        let agent = self.agent(key);
        AgentName {
            id: agent.id.clone(),
            engine: agent.engine.clone(),
            pid: agent.pid,
            conversation: agent.conversation.map(|key| self.config.conversation_id(key)),
        }
    }
}
