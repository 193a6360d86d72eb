//! The two ways in which an agent says whether it is logged in: ACP's `auth/status`, and an older notification.

use std::time::Duration;

use serde_json::Value;

pub const METHOD: &str = "auth/status";

/// Claude gives its own look at its login up after 5 s, and then says nothing.
pub const ANNOUNCEMENT_WAIT: Duration = Duration::from_secs(6);

/// What an agent says of its login.
#[derive(Default)]
pub struct Status {
    pub logged_in: Option<bool>,
    pub account: Option<String>,
}

fn capabilities(handshake: &Value) -> &Value {
    handshake.get("capabilities").unwrap_or(&handshake["agentCapabilities"])
}

/// Whether it answers [`METHOD`].
pub fn can_be_asked(handshake: &Value) -> bool {
    capabilities(handshake)["auth"]["status"].is_object()
}

/// Whether it tells its status unasked, by the time that it has opened a session or soon after.
pub fn is_announced(handshake: &Value) -> bool {
    capabilities(handshake)["_meta"]["authStatus"].is_object()
}

impl Status {
    pub fn plain(logged_in: bool) -> Self {
        Self { logged_in: Some(logged_in), account: None }
    }

    /// From the result of [`METHOD`].
    pub fn from_answer(answer: &Value) -> Self {
        let logged_in = match answer["state"].as_str() {
            Some("authenticated" | "not_required") => Some(true),
            Some("unauthenticated") => Some(false),
            _ => None,
        };
        let active = answer["accounts"].as_array().into_iter().flatten().find(|account| account["active"] != false);
        Self { logged_in, account: active.and_then(|account| account["label"].as_str()).map(Into::into) }
    }

    /// From a notification, if it is about that.
    pub fn from_announcement(method: &str, params: &Value) -> Option<Self> {
        let status = params.get("authStatus").filter(|_| method == "_auth/status_update")?;
        let logged_in = status["kind"] != "none";
        let account = status["label"].as_str().filter(|_| logged_in).map(Into::into);
        Some(Self { logged_in: Some(logged_in), account })
    }
}
