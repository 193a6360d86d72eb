//! Follows one prompt to the end of its turn, for a port that has only ACP's own frames to go by.

use std::collections::VecDeque;
use std::pin::pin;

use futures_util::future::poll_immediate;
use serde_json::{Value, json};

use crate::session::PromptTracker;
use crate::{AgentPort, ClientEvent, Events, PromptResult, Reason, ResponseError, RuntimeEvent};

/// A port does not see `session/cancel`. Waiting for ever on a turn that was cancelled before it began would be worse
/// than believing a repeated `cancelled`.
const MAY_BE_CANCELLED: bool = true;

/// Sends a prompt, and waits for v1's response or for the v2 `idle` that [`PromptTracker`] picks.
pub(super) async fn run<P: AgentPort + ?Sized>(
    port: &P,
    agent_id: &str,
    session_id: &str,
    prompt: Vec<Value>,
) -> Result<PromptResult, ResponseError> {
    let process = port.event_hub().process(agent_id);
    let mut updates = Updates { events: port.event_hub().events_of(&process), session_id, held: VecDeque::new() };
    let mut tracker = PromptTracker::default();
    tracker.reported = process.activity(session_id);
    tracker.sent(());

    let params = json!({"sessionId": session_id, "prompt": prompt});
    let mut request = pin!(port.acp_request(agent_id, "session/prompt", Some(params)));
    let answer = loop {
        let update = tokio::select! {
            biased;
            answer = &mut request => break answer?,
            Some(update) = updates.next() => update,
        };
        // Only an update that is in hand while the request is still open surely came before the answer.
        if let Some(answer) = poll_immediate(&mut request).await {
            updates.held.push_back(update);
            break answer?;
        }
        tracker.accept(&update, MAY_BE_CANCELLED);
    };
    let Some(message_id) = answer.get("messageId").filter(|_| answer.get("stopReason").is_none()) else {
        return Ok(result(&answer));
    };

    for update in updates.arrived_before_echo(message_id).await {
        tracker.accept(&update, MAY_BE_CANCELLED);
    }
    if let Some(((), idle)) = tracker.received(|()| true, message_id.as_str().unwrap_or_default()) {
        return Ok(result(&idle));
    }
    while let Some(update) = updates.next().await {
        if !tracker.accept(&update, MAY_BE_CANCELLED).is_empty() {
            return Ok(result(&update));
        }
    }
    Err(ResponseError::refused(Reason::AgentExited, format!("agent {agent_id} ended in mid-turn")))
}

/// The updates of one session.
struct Updates<'a> {
    events: Events,
    session_id: &'a str,
    /// Those that were read ahead.
    held: VecDeque<Value>,
}

impl Updates<'_> {
    async fn next(&mut self) -> Option<Value> {
        while self.held.is_empty() {
            let event = self.events.recv().await?;
            self.held.extend(update_of(event, self.session_id));
        }
        self.held.pop_front()
    }

    /// Updates that arrive together with a receipt may have come before it or after. Those ahead of the prompt's echo
    /// belong to earlier work.
    async fn arrived_before_echo(&mut self, message_id: &Value) -> Vec<Value> {
        while let Some(event) = self.events.recv_arrived().await {
            self.held.extend(update_of(event, self.session_id));
        }
        let echo = self.held.iter().position(|update| update["messageId"] == *message_id);
        self.held.drain(..echo.unwrap_or(0)).collect()
    }
}

fn update_of(event: ClientEvent, session_id: &str) -> Option<Value> {
    match event {
        ClientEvent::Runtime(RuntimeEvent::AcpNotification { method, mut params, .. })
            if method == "session/update" && params["sessionId"] == session_id =>
        {
            Some(params["update"].take())
        }
        _ => None,
    }
}

fn result(end: &Value) -> PromptResult {
    PromptResult {
        stop_reason: end["stopReason"].as_str().map(str::to_owned),
        error: end.get("error").cloned(),
        meta: end.get("_meta").cloned(),
    }
}
