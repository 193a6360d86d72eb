//! How this program presents itself to an agent, and its user to the history.

use alwith_api::{ResponseError, RuntimeClient};
use serde_json::{Value, json};

use crate::core::own_info;

/// What this program offers an agent.
pub fn capabilities() -> Value {
    json!({"elicitation": {"form": {}}})
}

/// Who the history is to say has answered a question.
pub fn user_name() -> String {
    let mut named = ["USER", "LOGNAME", "USERNAME"].iter().filter_map(|name| std::env::var(name).ok());
    named.find(|name| !name.is_empty()).unwrap_or_else(|| "the command line".into())
}

/// Shakes hands with an agent as this program.
pub async fn introduce(client: &RuntimeClient, agent_id: &str) -> Result<Value, ResponseError> {
    let call = client.initialize(agent_id).with(|params| {
        params.info = Some(own_info());
        params.capabilities = Some(capabilities());
    });
    call.await
}
