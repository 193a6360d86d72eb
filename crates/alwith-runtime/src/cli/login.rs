//! Notices that an agent lacks a login, and says how to give it one.

use std::time::Duration;

use alwith_api::{ClientEvent, ConversationInfo, Events, PromptResult, ResponseError, RuntimeEvent};
use serde_json::Value;

/// Claude gives its own look at its login up after 5 s, and then says nothing.
const STATUS_WAIT: Duration = Duration::from_secs(6);

/// What to do when an agent wants a login. `methods` are those that it offers.
pub fn advice(engine: &str, methods: &Value) -> String {
    let mut advice = format!("Log in with {engine}'s own command line, or put its API key in the environment.");
    for method in methods.as_array().into_iter().flatten() {
        let words: Vec<_> = [&method["name"], &method["description"]].into_iter().filter_map(Value::as_str).collect();
        advice += &format!("\n- {}", words.join(": "));
    }
    advice
}

/// [`advice`] for a conversation's agent.
pub fn advice_for(info: &ConversationInfo) -> String {
    advice(&info.engine, &serde_json::json!(info.login.as_ref().map(|login| &login.methods)))
}

/// Why a turn broke. A logged-out Claude accepts the prompt, and asks for a login only here.
pub fn error_of(result: &PromptResult) -> Option<ResponseError> {
    serde_json::from_value(result.error.clone()?).ok()
}

/// Fails if an agent that has opened a session says that it is logged out, as Claude and Codex do unasked.
pub async fn check_status(events: &mut Events, agent_id: &str, handshake: &Value) -> Result<(), ResponseError> {
    let mut status = None;
    while let Some(event) = events.recv_arrived().await {
        status = status_in(event, agent_id).or(status);
    }
    let capabilities = handshake.get("capabilities").unwrap_or(&handshake["agentCapabilities"]);
    if status.is_none() && capabilities["_meta"]["authStatus"].is_object() {
        let waiting = async {
            while status.is_none()
                && let Some(event) = events.recv().await
            {
                status = status_in(event, agent_id);
            }
        };
        let _ = tokio::time::timeout(STATUS_WAIT, waiting).await;
    }
    match status {
        Some(status) if status["kind"] == "none" => {
            Err(ResponseError::new(ResponseError::REFUSED, "a login is needed: the agent says that it is logged out"))
        }
        _ => Ok(()),
    }
}

fn status_in(event: ClientEvent, agent: &str) -> Option<Value> {
    match event {
        ClientEvent::Runtime(RuntimeEvent::AcpNotification { agent_id, method, params, .. })
            if agent_id == agent && method == "_auth/status_update" =>
        {
            params.get("authStatus").cloned()
        }
        _ => None,
    }
}
