//! Setting a session's options, with whichever ACP method the agent has for each.

use alwith_api::SetConfigOptionParams;
use serde_json::{Value, json};

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Options, Reply};
use super::{Core, Notice};

/// What an agent was asked to set.
pub(super) enum Chosen {
    /// The option with this id.
    Option(String, Value),
    /// A v1 agent's mode or model.
    Legacy(String, String),
}

impl Core {
    /// Stores the options of a response, and adds them and its commands to the history for windows that did not see it.
    pub(super) fn options_answered(&mut self, key: AgentKey, id: &str, result: &Value) -> Vec<Value> {
        let options = self.state.sessions.edit_held(id).options.update(result);
        if !options.is_empty() {
            self.synthesize(key, id, json!({"sessionUpdate": "config_option_update", "configOptions": options}));
        }
        if let Some(commands) = result["availableCommands"].as_array() {
            let update = json!({"sessionUpdate": "available_commands_update", "availableCommands": commands});
            self.synthesize(key, id, update);
        }
        options
    }

    pub(super) fn set_option(&mut self, key: AgentKey, caller: Caller, params: SetConfigOptionParams) -> Handled {
        let SetConfigOptionParams { session_id, config_id, value, .. } = params;
        self.check_held(key, &session_id)?;
        let reply = Reply::Wrapped(caller);
        let options = &self.state.sessions[&session_id].options;
        let restores_legacy = caller.is_layer() && !self.agent(key).v2() && options.may_be_legacy(&config_id);
        if options.is_legacy(&config_id) || restores_legacy {
            let params = json!({"sessionId": session_id, format!("{config_id}Id"): value});
            self.call(key, &format!("session/set_{config_id}"), params, reply)?;
        } else {
            let kind = if value.is_boolean() { Some("boolean") } else { self.agent(key).v2().then_some("id") };
            let params = json!({"sessionId": session_id, "configId": config_id, "type": kind, "value": value});
            self.call(key, "session/set_config_option", params, reply)?;
        }
        LATER
    }

    /// The agent has set an option; gives the session's options.
    pub(super) fn option_set(&mut self, key: AgentKey, id: &str, chosen: Option<Chosen>, result: &Value) -> Vec<Value> {
        if self.state.sessions.holder(id) != Some(key) {
            return Vec::new();
        }
        let options = &mut self.state.sessions.edit_held(id).options;
        let mut former = options.values();
        // What the answer lists replaces this. Some answers list nothing.
        if let Some(chosen) = chosen {
            let (field, name, value) = match chosen {
                Chosen::Option(id, value) => ("configId", id, value),
                Chosen::Legacy(category, value) => ("category", category, value.into()),
            };
            options.choose(field, &name, value);
            // It counts as chosen even if it was unlisted or had that value: the next agent may begin with another.
            former.retain(|(id, _)| *id != name);
            former.push((name, Value::Null));
        }
        let options = self.options_answered(key, id, result);
        self.notice_options(id, former);
        options
    }

    /// The agent has changed its options by itself. In mid-turn that is part of the work, such as leaving a mode for
    /// planning, and so it is to last.
    pub(super) fn options_changed(&mut self, id: &str, change: impl FnOnce(&mut Options)) {
        let session = self.state.sessions.edit_held(id);
        let former = session.options.values();
        change(&mut session.options);
        if session.turn.has_prompt() {
            self.notice_options(id, former);
        }
    }

    fn notice_options(&mut self, id: &str, former: Vec<(String, Value)>) {
        let current = self.state.sessions[id].options.values();
        let mut changes = Vec::new();
        for (option, was) in former {
            let value = current.iter().find(|(id, _)| *id == option).map_or(&Value::Null, |(_, value)| value);
            if *value != was {
                changes.push((option, value.clone()));
            }
        }
        if !changes.is_empty() {
            self.notice_of_session(id, Notice::OptionsChosen(id.to_owned(), changes));
        }
    }
}
