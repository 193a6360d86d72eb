//! Frames from an agent: each is stored as it is, and then the few that mean something to the runtime are acted on.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Core;
use super::entry::Kind;
use super::log::Logged;
use super::state::{AgentKey, ToolUpdate};
use crate::config::limits::check_values;
use crate::framing::frame::{self, Body, Frame, MethodCall};

#[derive(Deserialize)]
struct Notification<U> {
    update: U,
}

/// The update in the params of `session/update`. Fields that `U` does not name are skipped, not built.
fn read_update<U: DeserializeOwned>(params: Option<&str>) -> Option<U> {
    // What is too much to read has been passed on all the same.
    let params = params.filter(|params| check_values("", params).is_ok())?;
    frame::read::<Notification<U>>(params).map(|notification| notification.update)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UserMessage {
    message_id: String,
}

impl Core {
    pub(super) fn receive(&mut self, key: AgentKey, Frame { line, id, body }: Frame) {
        #[cfg(debug_assertions)]
        assert!(self.config.panic_on.as_ref().is_none_or(|text| !line.contains(text)), "a frame that is to panic");
        match (body, id) {
            (Body::Call(call), None) => self.notification(key, line, &call),
            (Body::Call(call), Some(id)) => self.question(key, line, id, &call),
            (Body::Answer(answer), id) => self.answered(key, line, id.unwrap_or("null"), answer),
        }
        self.refresh_run_states();
    }

    fn notification(&mut self, key: AgentKey, line: &str, call: &MethodCall) {
        let is_update = call.method == "session/update";
        let session = self.session_of_frame(key, call, is_update);
        let kind = call.update.as_deref().unwrap_or_default();
        let logged = Logged {
            kind: Kind::Notification,
            method: &call.method,
            id: None,
            line,
            params: call.params,
            session,
            numbered: is_update,
            lifecycle: matches!(kind, "tool_call" | "tool_call_update"),
        };
        self.log_frame(key, logged);
        if let Some(session) = session.filter(|_| is_update) {
            self.updated(key, session, kind, call.params);
        } else if call.method == "$/cancel_request"
            && let Some(params) = call.params.filter(|params| check_values("", params).is_ok())
        {
            self.withdrawn(key, &frame::read::<Value>(params).unwrap_or_default()["requestId"]);
        }
    }

    /// Most updates change nothing that must be stored, and so look before they edit.
    fn updated(&mut self, key: AgentKey, id: &str, kind: &str, params: Option<&str>) {
        let whole = || read_update::<Value>(params).filter(Value::is_object);
        let sessions = &mut self.state.sessions;
        match kind {
            "agent_message_chunk" | "agent_thought_chunk" | "agent_message" | "agent_thought"
                if sessions[id].turn.awaits_speech() =>
            {
                sessions.edit_held(id).turn.spoke();
            }
            "user_message" | "user_message_chunk" => {
                if let Some(UserMessage { message_id }) = read_update(params)
                    && sessions[id].turn.awaits_echo(&message_id)
                {
                    sessions.edit_held(id).turn.echoed(&message_id);
                }
            }
            "tool_call" | "tool_call_update" | "terminal_update" => {
                if let Some(tool) = read_update(params) {
                    self.tool_updated(id, &tool);
                }
            }
            "state_update" if self.state.agents[&key].v2() => {
                if let Some(update) = whole() {
                    self.state_reported(key, id, &update);
                }
            }
            "session_info_update" => {
                if let Some(title) = whole().as_ref().and_then(|update| update.get("title")) {
                    sessions.edit_held(id).take_agents_title(title.as_str().unwrap_or_default());
                }
            }
            "config_option_update" => {
                if let Some(update) = whole() {
                    sessions.edit_held(id).options.update(&update);
                }
            }
            "current_mode_update" => {
                if let Some(mode) = whole().as_ref().and_then(|update| update["currentModeId"].as_str()) {
                    sessions.edit_held(id).options.choose("mode", mode);
                }
            }
            "subagent_update" => {
                if let Some(update) = whole() {
                    self.child_announced(key, id, &update);
                }
            }
            "replay_complete" => {
                if let Some(opening) = &mut sessions.edit_held(id).opening {
                    opening.complete = true;
                }
            }
            _ => {}
        }
    }

    fn tool_updated(&mut self, id: &str, tool: &ToolUpdate) {
        let sessions = &mut self.state.sessions;
        if let Some((title, session)) = tool.title.as_ref().zip(sessions.table.advance(id)) {
            session.background.remember_title(&tool.id, title);
        }
        if sessions[id].background.is_changed_by(tool, sessions[id].opening.is_some()) {
            sessions.edit_held(id).background.tool_updated(tool, self.clock.now);
        }
    }
}
