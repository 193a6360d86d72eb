//! An open request from an agent.

use alwith_api::{PendingAgentRequest, QuestionInfo};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Session, ToolDetails};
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
    #[serde(default)]
    pub details: ToolDetails,
    /// The agent has taken it back, so its answer says nothing about the tool.
    #[serde(skip)]
    pub is_withdrawn: bool,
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

    /// Works out what it is about, from its params and from what its session has said of that tool before.
    pub fn examine(&mut self, session: Option<&Session>) {
        let params = self.params();
        self.subjects = SUBJECTS.iter().filter_map(|path| Some(params.pointer(path)?.as_str()?.to_owned())).collect();
        if self.method == PERMISSION {
            self.details = ToolDetails::of_permission(&params);
            if let Some(known) = session.and_then(|session| self.subjects.iter().find_map(|id| session.tools.get(id))) {
                self.details.add_paths_of(known);
                self.details.lay_over(known);
            }
            self.details.resolve_paths(session.map_or("", |session| &session.cwd));
        }
        let own_title = params["title"].as_str().or(params["message"].as_str());
        self.details.title = self.details.title.take().or(own_title.map(super::session::cut_title));
    }

    /// It in one shape for all agents, with `params` in place of its own.
    pub fn info(&self, question_id: String, params: Value) -> QuestionInfo {
        let ToolDetails { title, kind, command, paths } = self.details.clone();
        let (method, session_id) = (self.method.clone(), self.session.clone());
        QuestionInfo { question_id, method, session_id, title, kind, command, paths, params }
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
