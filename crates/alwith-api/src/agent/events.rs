//! What one agent process says.

use serde_json::Value;
use tokio::sync::watch;

use crate::{ClientEvent, Events, PendingAgentRequest, RuntimeEvent};

/// Something that an [`Agent`](crate::Agent) said, or that happened to what it said.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum AgentEvent {
    /// An ACP notification, such as `session/update`.
    Notification {
        /// The ACP method.
        method: String,
        /// The ACP params.
        params: Value,
    },
    /// The agent asks something.
    Request(PendingAgentRequest),
    /// A request of the agent is not open any more, whoever ended it.
    Settled {
        /// The ACP request id, in its own JSON type.
        id: Value,
    },
    /// Part of a session's history was missed and cannot be fetched.
    Gap {
        /// The ACP session.
        session_id: String,
        /// The first missing sequence.
        from: u64,
        /// The last missing sequence.
        to: u64,
    },
}

/// A receiver of one process's events, with the order and the bounds of [`Events`]. It never hears the next process
/// of the same id. Its methods are cancel safe.
#[derive(Debug)]
pub struct AgentEvents {
    pub(super) events: Events,
    pub(super) released: watch::Receiver<bool>,
    /// Requests that the application has from an attach, and so must not get here.
    pub(super) told: Vec<PendingAgentRequest>,
}

impl AgentEvents {
    /// The next event, or `None` once the agent is gone or released.
    pub async fn recv(&mut self) -> Option<AgentEvent> {
        loop {
            let event = tokio::select! {
                biased;
                Ok(_) = self.released.wait_for(|released| *released) => return None,
                event = self.events.recv() => event?,
            };
            if let Some(event) = self.translate(event) {
                return Some(event);
            }
        }
    }

    /// The next event among those that have arrived already, or `None`. Call it after a request's answer to get
    /// everything that came before that answer.
    pub async fn recv_arrived(&mut self) -> Option<AgentEvent> {
        while !*self.released.borrow() {
            let event = self.events.recv_arrived().await?;
            if let Some(event) = self.translate(event) {
                return Some(event);
            }
        }
        None
    }

    fn translate(&mut self, event: ClientEvent) -> Option<AgentEvent> {
        if let Some(told) = self.told.iter().position(|request| announces(&event, request)) {
            self.told.swap_remove(told);
            return None;
        }
        Some(match event {
            ClientEvent::Runtime(RuntimeEvent::AcpNotification { method, params, .. }) => {
                AgentEvent::Notification { method, params }
            }
            ClientEvent::Runtime(RuntimeEvent::AcpAgentRequest { id, method, params, position, .. }) => {
                AgentEvent::Request(PendingAgentRequest { id, method, params, position })
            }
            ClientEvent::Runtime(RuntimeEvent::RequestSettled { id, .. }) => AgentEvent::Settled { id },
            ClientEvent::Gap { session_id, from, to } => AgentEvent::Gap { session_id, from, to },
            _ => return None,
        })
    }
}

/// Whether `event` is the one by which the agent asked `request`.
pub(super) fn announces(event: &ClientEvent, request: &PendingAgentRequest) -> bool {
    matches!(event, ClientEvent::Runtime(RuntimeEvent::AcpAgentRequest { id, position, .. })
        if *id == request.id && *position == request.position)
}
