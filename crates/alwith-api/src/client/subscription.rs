//! Decides which events a connection asks for: what the application chose, and what its conversations need.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{ConversationSubscribeParams, SubscribeParams};

const TYPES: &str = "subscribe";
const CONVERSATIONS: &str = "conversationSubscribe";
const CONVERSATION_EVENTS: [&str; 4] = ["acpNotification", "conversationChanged", "conversationDeleted", "turnChanged"];

/// Who listens on a connection that has opened a conversation.
pub(super) struct Listeners {
    pub conversation_ids: BTreeSet<String>,
    /// Whether anything else does, such as a receiver of all events or an `Agent`.
    pub others: bool,
}

#[derive(Default)]
pub(super) struct Subscription {
    chosen_types: SubscribeParams,
    chosen_conversations: ConversationSubscribeParams,
    /// The params of each method as the runtime has them.
    sent_types: Value,
    sent_conversations: Value,
}

impl Subscription {
    pub fn is_set_by(method: &str) -> bool {
        matches!(method, TYPES | CONVERSATIONS)
    }

    /// Notes the application's own request, and gives the params to send if they have to be others.
    pub fn choose(&mut self, method: &str, params: &str, listeners: Option<&Listeners>) -> Option<Value> {
        if method == TYPES {
            self.chosen_types = serde_json::from_str::<Option<_>>(params).ok()?.unwrap_or_default();
            self.sent_types = self.types(listeners?);
            Some(self.sent_types.clone())
        } else {
            self.chosen_conversations = serde_json::from_str::<Option<_>>(params).ok()?.unwrap_or_default();
            self.sent_conversations = self.conversations(listeners?);
            Some(self.sent_conversations.clone())
        }
    }

    /// The requests that bring the runtime up to date.
    pub fn changes(&mut self, listeners: &Listeners) -> Vec<(&'static str, Value)> {
        let types = self.types(listeners);
        let conversations = self.conversations(listeners);
        let mut requests = Vec::new();
        for (method, sent, wanted) in
            [(CONVERSATIONS, &mut self.sent_conversations, conversations), (TYPES, &mut self.sent_types, types)]
        {
            if *sent != wanted {
                sent.clone_from(&wanted);
                requests.push((method, wanted));
            }
        }
        requests
    }

    /// The runtime could not resume this client, and so has forgotten its conversations.
    pub fn forget_sent(&mut self) {
        self.sent_types = Value::Null;
        self.sent_conversations = Value::Null;
    }

    fn types(&self, listeners: &Listeners) -> Value {
        let events = joined(&self.chosen_types.events, CONVERSATION_EVENTS.map(String::from).into(), listeners);
        json!(SubscribeParams { events })
    }

    fn conversations(&self, listeners: &Listeners) -> Value {
        let chosen = &self.chosen_conversations;
        let conversation_ids = joined(&chosen.conversation_ids, listeners.conversation_ids.clone(), listeners);
        json!(ConversationSubscribeParams { conversation_ids, ..chosen.clone() })
    }
}

/// `None` stands for all, which is what other listeners get unless the application has chosen less.
fn joined(chosen: &Option<Vec<String>>, mut needed: BTreeSet<String>, listeners: &Listeners) -> Option<Vec<String>> {
    if chosen.is_none() && listeners.others {
        return None;
    }
    needed.extend(chosen.iter().flatten().cloned());
    Some(needed.into_iter().collect())
}
