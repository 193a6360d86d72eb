//! Keeps secrets out of what is stored and broadcast.

use alwith_api::description::Secrets;
use alwith_api::{Reason, ResponseError};
use serde_json::{Value, json};

use super::state::QUESTIONNAIRE;
use crate::framing::frame;

const SECRET_PARAMS: [&str; 3] = ["authenticate", "auth/login", "providers/set"];

/// Takes the secrets out of a frame for an agent, and tells whether it had any. `answers` is the method of the
/// request that the frame answers.
pub fn redact(frame: &mut Value, answers: Option<&str>) -> bool {
    if frame["method"].as_str().is_some_and(|method| SECRET_PARAMS.contains(&method)) {
        let Some(params) = frame.get_mut("params") else { return false };
        *params = json!({"_meta": {"alwith": {"redacted": true}}});
        return true;
    }
    if answers == Some(QUESTIONNAIRE) {
        return frame
            .get_mut("result")
            .and_then(Value::as_object_mut)
            .and_then(|result| result.shift_remove("content"))
            .is_some();
    }
    match frame.pointer_mut("/params/mcpServers") {
        None | Some(Value::Null) => false,
        Some(Value::Array(servers)) => {
            for server in servers.iter_mut() {
                *server = json!({"name": server["name"]});
            }
            !servers.is_empty()
        }
        Some(malformed) => !malformed.take().is_null(),
    }
}

/// Whether `params` hold a secret at any of `places`, so that their request must wait in memory only.
pub fn are_in(params: &str, places: Secrets) -> bool {
    let read = |json: &str| frame::read::<Value>(json);
    // What cannot be read cannot be shown to be harmless.
    match places {
        Secrets::None => false,
        Secrets::At(pointers) => read(params).is_none_or(|params| {
            let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
            pointers.iter().filter_map(|pointer| params.pointer(pointer)).any(|value| !is_empty(value))
        }),
        Secrets::AsFrame => read(params).is_none_or(|mut frame| redact(&mut frame, None)),
        Secrets::InLine(pointer) => {
            let frame = read(params).and_then(|params| read(params.pointer(pointer)?.as_str()?));
            frame.is_none_or(|mut frame| redact(&mut frame, None))
        }
    }
}

/// The error of a request whose secret went with the runtime that held it.
pub fn lost() -> ResponseError {
    let message =
        "the runtime restarted before the agent got this request, and its secret was not stored; send it again";
    ResponseError::refused(Reason::OutcomeUnknown, message)
}
