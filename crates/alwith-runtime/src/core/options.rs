//! A session's options, in v2's shape whichever version the agent speaks.

use alwith_api::SetConfigOptionParams;
use serde_json::{Value, json};

use super::Core;
use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Purpose, Reply};

/// What v1 keeps outside its options: the option's id, the result's field, and in it the current value, the list of
/// choices and a choice's id.
const LEGACY: [(&str, &str, [&str; 4]); 2] = [
    ("mode", "Mode", ["modes", "currentModeId", "availableModes", "id"]),
    ("model", "Model", ["models", "currentModelId", "availableModels", "modelId"]),
];

fn is_legacy(option: &Value) -> bool {
    option["_meta"]["alwith"]["legacy"] == true
}

fn in_v2_shape(mut option: Value) -> Value {
    let rename = |value: &mut Value, old, new: &str| {
        if let Some(fields) = value.as_object_mut().filter(|fields| !fields.contains_key(new))
            && let Some(id) = fields.shift_remove(old)
        {
            fields.shift_insert(0, new.into(), id);
        }
    };
    rename(&mut option, "id", "configId");
    option
        .get_mut("options")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .for_each(|choice| rename(choice, "group", "groupId"));
    option
}

fn legacy_options(result: &Value) -> impl Iterator<Item = Value> {
    LEGACY.into_iter().filter_map(|(id, name, [field, current, list, value])| {
        let choice = |choice: &Value| json!({"value": choice[value], "name": choice["name"], "description": choice["description"]});
        let choices: Vec<Value> = result[field][list].as_array()?.iter().map(choice).collect();
        Some(json!({
            "configId": id, "name": name, "category": id, "type": "select",
            "currentValue": result[field][current], "options": choices, "_meta": {"alwith": {"legacy": true}},
        }))
    })
}

impl Core {
    /// Takes the options and modes in a response or an update. What it does not mention stays.
    pub(super) fn store_options(&mut self, id: &str, source: &Value) {
        let Some(session) = self.session(id) else { return };
        let (former_legacy, former): (Vec<_>, Vec<_>) =
            std::mem::take(&mut session.options).into_iter().partition(is_legacy);
        let options = &mut session.options;
        *options =
            source["configOptions"].as_array().map_or(former, |given| given.iter().cloned().map(in_v2_shape).collect());
        for legacy in legacy_options(source).chain(former_legacy) {
            if !options
                .iter()
                .any(|option| option["category"] == legacy["category"] || option["configId"] == legacy["configId"])
            {
                options.push(legacy);
            }
        }
    }

    /// Stores the options of a response, and adds them to the history for windows that did not see it.
    pub(super) fn options_answered(&mut self, key: AgentKey, id: &str, result: &Value) {
        self.store_options(id, result);
        let options = &self.state.sessions[id].options;
        if !options.is_empty() {
            self.synthesize(key, id, json!({"sessionUpdate": "config_option_update", "configOptions": options}));
        }
    }

    pub(super) fn set_legacy_option(&mut self, id: &str, category: &str, value: Value) {
        let option = self
            .session(id)
            .and_then(|session| session.options.iter_mut().find(|option| option["category"] == category));
        option.filter(|_| value.is_string()).into_iter().for_each(|option| option["currentValue"] = value.clone());
    }

    pub(super) fn set_option(&mut self, key: AgentKey, caller: Caller, params: SetConfigOptionParams) -> Handled {
        let SetConfigOptionParams { session_id, config_id, value, .. } = params;
        self.check_held(key, &session_id)?;
        let legacy = self.state.sessions[&session_id]
            .options
            .iter()
            .any(|option| option["configId"] == config_id && is_legacy(option));
        let (method, params) = if legacy {
            (format!("session/set_{config_id}"), json!({"sessionId": session_id, format!("{config_id}Id"): value}))
        } else {
            let kind = if value.is_boolean() { Some("boolean") } else { self.state.agents[&key].v2().then_some("id") };
            (
                "session/set_config_option".into(),
                json!({"sessionId": session_id, "configId": config_id, "type": kind, "value": value}),
            )
        };
        self.call(key, &method, params, Reply::Wrapped(caller))?;
        LATER
    }

    /// The agent has set an option; gives the session's options.
    pub(super) fn option_set(&mut self, key: AgentKey, purpose: Purpose, result: &Value) -> Vec<Value> {
        let (Purpose::SetOption { session } | Purpose::SetLegacy { session, .. }) = &purpose else { return Vec::new() };
        if self.holder(session) != Some(key) {
            return Vec::new();
        }
        if let Purpose::SetLegacy { option, value, .. } = &purpose {
            self.set_legacy_option(session, option, value.clone());
        }
        self.options_answered(key, session, result);
        self.state.sessions[session].options.clone()
    }
}
