//! An open request from an agent.

use alwith_api::PendingAgentRequest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::framing::frame;

pub const PERMISSION: &str = "session/request_permission";
pub const QUESTIONNAIRE: &str = "elicitation/create";

/// Where either version says what a request is about.
const SUBJECTS: [&str; 6] = [
    "/toolCall/toolCallId",
    "/subject/toolCall/toolCallId",
    "/subject/toolCallId",
    "/subject/terminalId",
    "/toolCallId",
    "/sessionId",
];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    /// Its id, as the agent wrote it.
    pub id: String,
    pub method: String,
    /// The whole frame.
    pub line: String,
    pub session: Option<String>,
    /// The session whose turn was running when it was asked.
    pub turn: Option<String>,
    /// The tool calls, terminals and child sessions that it is about.
    pub subjects: Vec<String>,
    /// The entry that first recorded it.
    pub index: u64,
    /// The position of its latest event.
    pub position: u64,
}

impl Question {
    /// Whether a person is to answer it, as against the application.
    pub fn is_for_user(&self) -> bool {
        self.method == PERMISSION || self.method == QUESTIONNAIRE
    }

    pub fn params(&self) -> Value {
        frame::params_of(&self.line).and_then(frame::read).unwrap_or_default()
    }

    pub fn find_subjects(&mut self) {
        let params = self.params();
        self.subjects = SUBJECTS.iter().filter_map(|path| Some(params.pointer(path)?.as_str()?.to_owned())).collect();
    }

    /// The result that says that nobody chose.
    pub fn cancelled(&self) -> Value {
        if self.method == PERMISSION {
            json!({"outcome": {"outcome": "cancelled"}})
        } else {
            json!({"action": "cancel"})
        }
    }

    pub fn listing(&self) -> PendingAgentRequest {
        PendingAgentRequest {
            id: frame::read(&self.id).unwrap_or_default(),
            method: self.method.clone(),
            params: self.params(),
            position: Some(self.position),
        }
    }
}
