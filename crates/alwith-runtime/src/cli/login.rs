//! Notices that an agent lacks a login, and says how to give it one.

use alwith_api::{
    ClientEvent, ConversationInfo, Events, LoginKind, LoginMethod, PromptResult, ResponseError, RuntimeClient,
    RuntimeEvent,
};
use serde_json::Value;

use crate::login::status::{self, Status};

/// What to do when an agent wants a login. `methods` are those that it offers.
pub fn advice(engine: &str, methods: &[LoginMethod]) -> String {
    let mut advice = format!(
        "Log in with {engine}'s own command line or `alwith-runtime login {engine}`, or put its API key in the environment."
    );
    // The command line takes no gateway.
    for method in methods.iter().filter(|method| method.kind != LoginKind::Gateway) {
        let description = method.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        advice += &format!("\n- {}{description}", method.name);
    }
    advice
}

/// [`advice`] for a conversation's agent.
pub fn advice_for(info: &ConversationInfo) -> String {
    advice(&info.engine, info.login.as_ref().map(|login| login.methods.as_slice()).unwrap_or_default())
}

/// Why a turn broke. A logged-out Claude accepts the prompt, and asks for a login only here.
pub fn error_of(result: &PromptResult) -> Option<ResponseError> {
    serde_json::from_value(result.error.clone()?).ok()
}

/// Whether an agent that has opened a session is logged in, which Claude need not be; `None` if it cannot tell.
pub async fn is_logged_in(
    client: &RuntimeClient,
    events: &mut Events,
    agent_id: &str,
    handshake: &Value,
) -> Option<bool> {
    let asking = async {
        if status::can_be_asked(handshake) {
            let answer = client.acp_request(agent_id, status::METHOD, serde_json::json!({})).await.ok()?;
            return Status::from_answer(&answer).logged_in;
        }
        let mut status = None;
        while let Some(event) = events.recv_arrived().await {
            status = status_in(event, agent_id).or(status);
        }
        while status.is_none() && status::is_announced(handshake) {
            status = status_in(events.recv().await?, agent_id);
        }
        status.map_or(Some(true), |status| status.logged_in)
    };
    tokio::time::timeout(status::ANNOUNCEMENT_WAIT, asking).await.ok()?
}

fn status_in(event: ClientEvent, agent: &str) -> Option<Status> {
    match event {
        ClientEvent::Runtime(RuntimeEvent::AcpNotification { agent_id, method, params, .. }) if agent_id == agent => {
            Status::from_announcement(&method, &params)
        }
        _ => None,
    }
}
