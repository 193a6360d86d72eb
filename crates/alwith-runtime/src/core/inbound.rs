//! Frames from an agent: each is stored as it is, and then the few that mean something to the runtime are acted on.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Core;
use super::entry::{Kind, Mark};
use super::log::Logged;
use super::state::{AgentKey, Cost, MAX_ID_BYTES, ToolUpdate};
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

#[derive(Deserialize)]
struct UsageUpdate {
    cost: Cost,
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
        let kind = call.update.as_deref().unwrap_or_default();
        let setting = Mark::of_setting(kind);
        if is_update && setting.is_none() && self.agent(key).is_replaying {
            return self.replayed(key, line, kind);
        }
        let session = self.session_of_frame(key, call, is_update);
        let begins_turn = is_update && session.is_some_and(|id| self.begins_turn(id, kind));
        let logged = Logged {
            kind: Kind::Notification,
            method: &call.method,
            id: None,
            line,
            params: call.params,
            session,
            numbered: is_update,
            lifecycle: matches!(kind, "tool_call" | "tool_call_update"),
            mark: if begins_turn { Some(Mark::Turn) } else { setting },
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

    /// Stores a frame that is no part of any history.
    fn replayed(&mut self, key: AgentKey, line: &str, kind: &str) {
        self.log_frame(key, Logged { kind: Kind::Replayed, line, ..Logged::default() });
        // These come after any resume, and say nothing of a replay.
        if !matches!(kind, "state_update" | "usage_update" | "session_info_update")
            && let Some(agent) = self.state.agents.advance(&key)
        {
            agent.replayed_at = Some(self.clock.now);
        }
    }

    /// Whether an update is the start of a user's message that no prompt accounts for, as in a replay.
    fn begins_turn(&mut self, id: &str, kind: &str) -> bool {
        let is_user = matches!(kind, "user_message" | "user_message_chunk");
        if self.state.sessions[id].is_in_user_message == is_user {
            return false;
        }
        let Some(session) = self.state.sessions.table.advance(id) else { return false };
        session.is_in_user_message = is_user;
        is_user && !session.turn.has_prompt()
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
                    self.options_changed(id, |options| drop(options.update(&update)));
                }
            }
            "current_mode_update" => {
                if let Some(mode) = whole().as_ref().and_then(|update| update["currentModeId"].as_str()) {
                    self.options_changed(id, |options| options.choose("category", "mode", mode.into()));
                }
            }
            "usage_update" => {
                if let Some(UsageUpdate { cost }) = read_update(params)
                    && cost.currency.len() <= MAX_ID_BYTES
                {
                    let session = sessions.edit_held(id);
                    let former = session.cost.as_ref().filter(|former| former.currency == cost.currency);
                    let began_at = former.map_or(0.0, |former| former.beginning_of(key, cost.amount));
                    session.cost = Some(Cost { sequence: session.sequence, agent: Some(key), began_at, ..cost });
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
        let Some(session) = sessions.table.advance(id) else { return };
        session.tools_without_input.tool_updated(tool, session.tools.get(&tool.id).is_none());
        session.tools.remember(&tool.id, tool.details());
        if session.background.is_changed_by(tool, &session.tools, session.opening.is_some()) {
            let session = sessions.edit_held(id);
            session.background.tool_updated(tool, &session.tools, self.clock.now);
        }
    }
}
