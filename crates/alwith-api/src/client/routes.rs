//! Finds the receivers that follow one conversation, so that an event costs the same however many others are open.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::inbox::Inbox;
use super::{ClientEvent, RuntimeClient};
use crate::RuntimeEvent;

/// A receiver's claim to the events of one conversation, and of the sessions that it names. Dropping it ends that.
pub(crate) struct Route {
    pub(super) client: RuntimeClient,
    pub(super) conversation_id: String,
    pub(super) inbox: Arc<Inbox>,
}

impl Route {
    /// Adds a session's frames, from now on.
    pub fn add_session(&self, session_id: &str) {
        self.client.hub().edit_routes(|routes| add(&mut routes.sessions, session_id, &self.inbox));
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.client.hub().edit_routes(|routes| routes.remove(&self.inbox));
        self.client.hub().resubscribe();
    }
}

type Table = HashMap<String, Vec<Arc<Inbox>>>;

#[derive(Default)]
pub(super) struct Routes {
    conversations: Table,
    sessions: Table,
}

impl Routes {
    pub fn add(&mut self, route: &Route) {
        add(&mut self.conversations, &route.conversation_id, &route.inbox);
    }

    fn remove(&mut self, inbox: &Arc<Inbox>) {
        for table in [&mut self.conversations, &mut self.sessions] {
            table.retain(|_, inboxes| {
                inboxes.retain(|other| !Arc::ptr_eq(other, inbox));
                !inboxes.is_empty()
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.conversations.is_empty()
    }

    pub fn conversation_ids(&self) -> BTreeSet<String> {
        self.conversations.keys().cloned().collect()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Inbox>> {
        self.conversations.values().flatten()
    }

    pub fn deliver(&self, event: &Arc<ClientEvent>, bytes: usize, count: u64) {
        use RuntimeEvent::*;
        let inboxes = match &**event {
            ClientEvent::Runtime(
                AcpNotification { session_id: Some(id), .. }
                | AcpAgentRequest { session_id: Some(id), .. }
                | Outbound { session_id: Some(id), .. }
                | EpochChanged { session_id: id, .. },
            ) => self.sessions.get(id),
            ClientEvent::Runtime(ConversationChanged { conversation, .. }) => {
                self.conversations.get(&conversation.conversation_id)
            }
            ClientEvent::Runtime(ConversationDeleted { conversation_id, .. } | TurnChanged { conversation_id, .. }) => {
                self.conversations.get(conversation_id)
            }
            ClientEvent::Runtime(Exit { .. } | Lagged { .. }) | ClientEvent::Closed { .. } => {
                for inbox in self.all() {
                    inbox.push(event, bytes, count);
                }
                return;
            }
            _ => None,
        };
        for inbox in inboxes.into_iter().flatten() {
            inbox.push(event, bytes, count);
        }
    }
}

fn add(table: &mut Table, id: &str, inbox: &Arc<Inbox>) {
    let inboxes = table.entry(id.to_owned()).or_default();
    if !inboxes.iter().any(|other| Arc::ptr_eq(other, inbox)) {
        inboxes.push(inbox.clone());
    }
}
