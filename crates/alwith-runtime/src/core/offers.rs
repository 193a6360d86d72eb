//! Refuses what ACP lets a client send only to an agent that has offered to take it. Leaving it out instead would have
//! the agent answer a question that nobody asked.

use alwith_api::{Reason, ResponseError, SessionOpenParams};
use serde_json::Value;

use super::refuse;
use super::state::Agent;

/// The type of a content block, the capability that it needs, and what people call it.
const OPTIONAL_CONTENT: [(&str, &str, &str); 4] = [
    ("image", "image", "images"),
    ("audio", "audio", "audio"),
    ("resource", "embeddedContext", "embedded resources"),
    ("skill", "skill", "skills"),
];

pub(super) fn check_prompt(agent: &Agent, prompt: &[Value]) -> Result<(), ResponseError> {
    for (kind, capability, name) in OPTIONAL_CONTENT {
        let Some(at) = prompt.iter().position(|block| block["type"] == kind) else { continue };
        let v1 = format!("/agentCapabilities/promptCapabilities/{capability}");
        if !agent.can(&v1, &format!("/capabilities/session/prompt/{capability}")) {
            let message =
                format!("{} does not take {name} in a prompt; send it again without block {}", agent.engine, at + 1);
            return refuse(Reason::Unsupported, message);
        }
    }
    Ok(())
}

pub(super) fn check_session(agent: &Agent, params: &SessionOpenParams) -> Result<(), ResponseError> {
    if params.additional_directories.as_ref().is_some_and(|list| !list.is_empty()) && !takes_directories(agent) {
        let message = format!("{} does not take additionalDirectories; leave it out", agent.engine);
        return refuse(Reason::Unsupported, message);
    }
    Ok(())
}

/// Whether the agent takes `additionalDirectories` in the requests that open a session.
pub(super) fn takes_directories(agent: &Agent) -> bool {
    agent.can(
        "/agentCapabilities/sessionCapabilities/additionalDirectories",
        "/capabilities/session/additionalDirectories",
    )
}
