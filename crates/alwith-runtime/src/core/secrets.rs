//! Keeps secrets out of what is stored and broadcast.

use alwith_api::{Reason, Request, ResponseError};
use serde_json::{Value, json};

const SECRET_PARAMS: [&str; 3] = ["authenticate", "auth/login", "providers/set"];

/// Takes the secrets out of a frame for an agent, and tells whether it had any. `answers` is the method of the
/// request that the frame answers.
pub fn redact(frame: &mut Value, answers: Option<&str>) -> bool {
    if frame["method"].as_str().is_some_and(|method| SECRET_PARAMS.contains(&method)) {
        return frame
            .get_mut("params")
            .map(|params| *params = json!({"_meta": {"alwith": {"redacted": true}}}))
            .is_some();
    }
    if answers == Some("elicitation/create") {
        return frame
            .get_mut("result")
            .and_then(Value::as_object_mut)
            .and_then(|result| result.shift_remove("content"))
            .is_some();
    }
    match frame.pointer_mut("/params/mcpServers") {
        None | Some(Value::Null) => false,
        Some(Value::Array(servers)) => {
            servers.iter_mut().for_each(|server| *server = json!({"name": server["name"]}));
            !servers.is_empty()
        }
        Some(malformed) => !malformed.take().is_null(),
    }
}

/// Whether a request that has to wait must do so in memory only.
pub fn may_be_in(request: &Request) -> bool {
    let any = |servers: &Option<Vec<Value>>| servers.as_ref().is_some_and(|servers| !servers.is_empty());
    match request {
        Request::Login(_) => true,
        Request::SessionNew(params) => any(&params.mcp_servers),
        Request::SessionLoad(params) | Request::SessionResume(params) | Request::SessionFork(params) => {
            any(&params.mcp_servers)
        }
        Request::AcpRequest(params) => redact(&mut json!({"method": params.method, "params": params.params}), None),
        _ => false,
    }
}

/// The error of a request whose secret went with the runtime that held it.
pub fn lost() -> ResponseError {
    let message =
        "the runtime restarted before the agent got this request, and its secret was not stored; send it again";
    ResponseError::refused(Reason::OutcomeUnknown, message)
}
