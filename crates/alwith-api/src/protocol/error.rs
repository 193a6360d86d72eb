//! How a request fails.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

wire_structs! {
    /// The `error` of a response: the runtime's own, or an agent's, untouched.
    pub struct ResponseError {
        /// A JSON-RPC error code.
        pub code: i64,
        /// What failed, for people.
        pub message: String,
        /// `{source: "runtime", reason}` when the runtime refused; otherwise whatever the agent gave.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub data: Option<Value>,
    }
}

/// Why the runtime refused a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The engine table has no such engine.
    UnknownEngine,
    /// The agent's process could not be started.
    SpawnFailed,
    /// An agent with this id is still alive.
    AgentRunning,
    /// No live agent has this id.
    NoAgent,
    /// The session is unknown, or this agent does not hold it.
    NoSession,
    /// The agent belongs to somebody else, or to nobody.
    NotOwner,
    /// Another live agent holds the session.
    SessionClaimed,
    /// The agent ended before it answered.
    AgentExited,
    /// The agent's request is not open any more.
    RequestSettled,
    /// The ACP request id is still open, or is one of the runtime's own.
    IdInUse,
    /// The session is in mid-turn.
    TurnRunning,
    /// The agent was told to cancel and has not ended the turn.
    CancelUnconfirmed,
    /// The agent did not answer `initialize` in time.
    HandshakeTimeout,
    /// The request may or may not have taken effect.
    OutcomeUnknown,
    /// A limit was reached; the message names it.
    Limit,
    /// The journal cannot be written or read.
    Storage,
    /// The agent or the runtime has no way to do this.
    Unsupported,
    /// This connection has no login with this id.
    NoLogin,
    /// A login's program has failed, or the agent has not kept the login.
    LoginFailed,
    /// The login was cancelled.
    LoginCancelled,
    /// There is no such conversation, or it was deleted.
    NoConversation,
    /// The conversation has no turn with this id.
    NoTurn,
    /// The conversation's history has nothing at this link, or not any more.
    NoContent,
    /// The agent could not resume the session. `conversationSwitch` goes on in a new one.
    SessionForgotten,
    /// The agent did not open the session in time.
    OpenTimeout,
    /// The agent does not take the value that the conversation has for an option.
    OptionRefused,
    /// The secrets of the conversation's launch went with a restart; `conversationOpen` gives them again.
    LaunchNeeded,
    /// The turn's `timeoutMs` passed.
    TurnTimeout,
    /// The registry could not be read, or an engine could not be installed, updated or removed.
    InstallFailed,
    /// A turn has no checkpoints, or retention has removed them.
    NoCheckpoint,
    /// Something else has changed files that a rewind would restore; `data.paths` names them.
    FilesChanged,
    /// There is no rewind to undo, or not this one.
    NoRewind,
    /// The conversation's worktree holds work that is not committed; `data.paths` names it.
    UncommittedWork,
    /// There is no such file or folder, it cannot be read or written, or it is not among the changes.
    NoFile,
    /// `git` is missing, or has failed.
    GitFailed,
    /// The connection may only watch, or only watch another conversation.
    Forbidden,
}

/// Where agents put the cause in an error's `data`, as JSON pointers. The vectors are in `conformance/errors.json`.
const CAUSE_PATHS: [&str; 7] =
    ["", "/details", "/detail", "/message", "/error", "/error/message", "/additionalDetails"];

/// JSON-RPC's own messages, which name no cause.
const STOCK_MESSAGES: [&str; 3] = ["Internal error", "Invalid params", "Invalid request"];

/// In characters.
const MAX_CAUSE: usize = 2000;

impl ResponseError {
    /// There is no such method.
    pub const UNKNOWN_METHOD: i64 = -32601;
    /// Bad JSON or bad params.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The runtime cannot do it; from an agent, the same code means that authentication is required.
    pub const REFUSED: i64 = -32000;
    /// Made by a client whose connection is gone for good; never on the wire.
    pub const DISCONNECTED: i64 = -32001;

    /// An error without data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// The runtime's refusal.
    pub fn refused(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            code: Self::REFUSED,
            message: message.into(),
            data: Some(json!({"source": "runtime", "reason": reason})),
        }
    }

    /// Why the runtime refused, or `None` if this error is not the runtime's refusal.
    pub fn reason(&self) -> Option<Reason> {
        Reason::deserialize(&self.runtime_data()?["reason"]).ok()
    }

    /// Whether an agent asks for a login.
    pub fn is_auth_required(&self) -> bool {
        self.code == Self::REFUSED && self.runtime_data().is_none()
    }

    /// What `data` says of the cause, unless `message` says it already. `Display` gives both.
    pub fn cause(&self) -> Option<String> {
        let data = self.data.as_ref().filter(|data| !data.is_null() && data["source"] != "runtime")?;
        let words = CAUSE_PATHS.iter().filter_map(|path| data.pointer(path)?.as_str()).map(str::trim_ascii);
        let mut words = words.filter(|words| !words.is_empty()).peekable();
        let cause = if words.peek().is_some() {
            words.find(|words| !self.message.contains(words))?.to_owned()
        } else {
            let has_fields = data.as_object().is_some_and(|fields| !fields.is_empty());
            (has_fields && STOCK_MESSAGES.contains(&self.message.as_str())).then(|| data.to_string())?
        };
        Some(match cause.char_indices().nth(MAX_CAUSE) {
            Some((end, _)) => format!("{}…", &cause[..end]),
            None => cause,
        })
    }

    fn runtime_data(&self) -> Option<&Value> {
        self.data.as_ref().filter(|data| self.code == Self::REFUSED && data["source"] == "runtime")
    }
}

impl fmt::Display for ResponseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause() {
            Some(cause) => write!(f, "{}: {cause}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for ResponseError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_shown_with_its_cause() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance/errors.json");
        for vector in serde_json::from_str::<Vec<Value>>(&std::fs::read_to_string(path).unwrap()).unwrap() {
            let message = vector["message"].as_str().unwrap();
            let error = ResponseError { data: Some(vector["data"].clone()), ..ResponseError::new(-32603, message) };
            assert_eq!(error.to_string(), vector["text"]);
        }
    }
}
