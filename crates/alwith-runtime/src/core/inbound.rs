//! Frames from an agent: each is stored as it is, and then the few that mean something to the runtime are acted on.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Core;
use super::log::Logged;
use super::state::AgentKey;
use crate::config::limits::check_values;
use crate::core::entry::Kind;
use crate::framing::frame::{self, Body, Call, Frame};

#[derive(Deserialize)]
struct Notification<U> {
    update: U,
}

/// The update in the params of `session/update`. Fields that `U` does not name are skipped, not built.
fn update<U: DeserializeOwned>(params: Option<&str>) -> Option<U> {
    frame::read::<Notification<U>>(params?).map(|notification| notification.update)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UserMessage {
    message_id: String,
}

impl Core {
    pub(super) fn receive(&mut self, key: AgentKey, Frame { line, id, body }: Frame) {
        match (body, id) {
            (Body::Call(call), None) => self.notification(key, line, &call),
            (Body::Call(call), Some(id)) => self.question(key, line, id, &call),
            (Body::Answer(answer), id) => self.answered(key, line, id.unwrap_or("null"), answer),
        }
        self.refresh_run_states();
    }

    fn notification(&mut self, key: AgentKey, line: &str, call: &Call) {
        let numbered = call.method == "session/update";
        let session = call
            .session
            .as_deref()
            .filter(|id| self.held(key, Some(id)).is_some() || (numbered && self.discover(key, id)));
        let kind = call.update.as_deref().unwrap_or_default();
        let lifecycle = matches!(kind, "tool_call" | "tool_call_update");
        let (method, params) = (&*call.method, call.params);
        self.log_frame(
            key,
            Logged { kind: Kind::Notification, method, id: None, line, params, session, numbered, lifecycle },
        );
        // What is too much to read is passed on all the same.
        let params = params.filter(|params| check_values("", params).is_ok());
        if let Some(session) = session.filter(|_| numbered) {
            self.updated(key, session, kind, params);
        } else if method == "$/cancel_request" {
            params.and_then(frame::read::<Value>).inspect(|params| self.withdrawn(key, &params["requestId"]));
        }
    }

    fn updated(&mut self, key: AgentKey, id: &str, kind: &str, params: Option<&str>) {
        match kind {
            "agent_message_chunk" | "agent_thought_chunk" | "agent_message" | "agent_thought" => {
                return self.worked(id);
            }
            "tool_call" | "tool_call_update" | "terminal_update" => {
                update(params).into_iter().for_each(|tool| self.tool_updated(id, tool));
                return;
            }
            "user_message" | "user_message_chunk" => {
                update(params).into_iter().for_each(|UserMessage { message_id }| self.echoed(id, message_id));
                return;
            }
            "state_update"
            | "session_info_update"
            | "config_option_update"
            | "current_mode_update"
            | "subagent_update"
            | "replay_complete" => {}
            _ => return,
        }
        let Some(mut update) = update::<Value>(params).filter(Value::is_object) else { return };
        self.out.state_changed = true;
        match kind {
            "state_update" if self.state.agents[&key].v2() => self.state_reported(key, id, &update),
            "session_info_update" => {
                if let Some(title) = update.get("title").filter(|_| !self.state.sessions[id].keeps_title) {
                    let _ = self.set_title(id, title.as_str().unwrap_or_default().into(), false);
                }
            }
            "config_option_update" => self.store_options(id, &update),
            "current_mode_update" => self.set_legacy_option(id, "mode", update["currentModeId"].take()),
            "subagent_update" => self.child_announced(key, id, &update),
            "replay_complete" => self.replay_completed(id),
            _ => {}
        }
    }
}
