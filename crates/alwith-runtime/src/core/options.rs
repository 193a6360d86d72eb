//! Setting a session's options, with whichever ACP method the agent has for each.

use alwith_api::SetConfigOptionParams;
use serde_json::{Value, json};

use super::Core;
use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Reply};

impl Core {
    /// Stores the options of a response, and adds them to the history for windows that did not see it.
    pub(super) fn options_answered(&mut self, key: AgentKey, id: &str, result: &Value) -> Vec<Value> {
        let options = self.state.sessions.edit_held(id).options.update(result);
        if !options.is_empty() {
            self.synthesize(key, id, json!({"sessionUpdate": "config_option_update", "configOptions": options}));
        }
        options
    }

    pub(super) fn set_option(&mut self, key: AgentKey, caller: Caller, params: SetConfigOptionParams) -> Handled {
        let SetConfigOptionParams { session_id, config_id, value, .. } = params;
        self.check_held(key, &session_id)?;
        let reply = Reply::Wrapped(caller);
        if self.state.sessions[&session_id].options.is_legacy(&config_id) {
            let params = json!({"sessionId": session_id, format!("{config_id}Id"): value});
            self.call(key, &format!("session/set_{config_id}"), params, reply)?;
        } else {
            let kind = if value.is_boolean() { Some("boolean") } else { self.agent(key).v2().then_some("id") };
            let params = json!({"sessionId": session_id, "configId": config_id, "type": kind, "value": value});
            self.call(key, "session/set_config_option", params, reply)?;
        }
        LATER
    }

    /// The agent has set an option; gives the session's options. A v1 agent's answer does not say which mode or model
    /// it has set, so `chosen` does.
    pub(super) fn option_set(
        &mut self,
        key: AgentKey,
        id: &str,
        chosen: Option<(&str, &str)>,
        result: &Value,
    ) -> Vec<Value> {
        if self.state.sessions.holder(id) != Some(key) {
            return Vec::new();
        }
        if let Some((category, value)) = chosen {
            self.state.sessions.edit_held(id).options.choose(category, value);
        }
        self.options_answered(key, id, result)
    }
}
