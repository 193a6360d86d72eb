//! A session's options, in v2's shape whichever version the agent speaks.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::framing::frame;

/// Options that are larger than this are passed on and not kept.
const MAX_BYTES: usize = 4 * 1024 * 1024;

/// Something that v1 keeps outside its options, and the names of its fields there.
struct Legacy {
    id: &'static str,
    name: &'static str,
    field: &'static str,
    current: &'static str,
    choices: &'static str,
    choice_id: &'static str,
}

const LEGACY: [Legacy; 2] = [
    Legacy {
        id: "mode",
        name: "Mode",
        field: "modes",
        current: "currentModeId",
        choices: "availableModes",
        choice_id: "id",
    },
    Legacy {
        id: "model",
        name: "Model",
        field: "models",
        current: "currentModelId",
        choices: "availableModels",
        choice_id: "modelId",
    },
];

impl Legacy {
    /// Its option, if `source` has its field.
    fn option(&self, source: &Value) -> Option<Value> {
        let given = &source[self.field];
        let choice =
            |it: &Value| json!({"value": it[self.choice_id], "name": it["name"], "description": it["description"]});
        let choices: Vec<Value> = given[self.choices].as_array()?.iter().map(choice).collect();
        Some(json!({
            "configId": self.id, "name": self.name, "category": self.id, "type": "select",
            "currentValue": given[self.current], "options": choices, "_meta": {"alwith": {"legacy": true}},
        }))
    }
}

fn is_legacy(option: &Value) -> bool {
    option["_meta"]["alwith"]["legacy"] == true
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if let Some(fields) = object.as_object_mut().filter(|fields| !fields.contains_key(new))
        && let Some(value) = fields.shift_remove(old)
    {
        fields.shift_insert(0, new.into(), value);
    }
}

fn in_v2_shape(mut option: Value) -> Value {
    rename(&mut option, "id", "configId");
    if let Some(choices) = option.get_mut("options").and_then(Value::as_array_mut) {
        for choice in choices {
            rename(choice, "group", "groupId");
        }
    }
    option
}

/// The list of options, as JSON text.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Options(String);

impl Options {
    pub fn list(&self) -> Vec<Value> {
        frame::read(&self.0).unwrap_or_default()
    }

    /// Takes the options and modes in a response or an update, and gives the list. What it does not mention stays.
    pub fn update(&mut self, source: &Value) -> Vec<Value> {
        let (former_legacy, mut options): (Vec<_>, Vec<_>) = self.list().into_iter().partition(is_legacy);
        if let Some(given) = source["configOptions"].as_array() {
            options = given.iter().cloned().map(in_v2_shape).collect();
        }
        for legacy in LEGACY.iter().filter_map(|legacy| legacy.option(source)).chain(former_legacy) {
            let is_same = |it: &Value| it["category"] == legacy["category"] || it["configId"] == legacy["configId"];
            if !options.iter().any(is_same) {
                options.push(legacy);
            }
        }
        self.keep(&options);
        options
    }

    /// Each option's id and current value, in the agent's order.
    pub fn values(&self) -> Vec<(String, Value)> {
        let value = |mut option: Value| Some((option["configId"].as_str()?.to_owned(), option["currentValue"].take()));
        self.list().into_iter().filter_map(value).collect()
    }

    /// Sets the current value of the option whose `field` is `name`.
    pub fn choose(&mut self, field: &str, name: &str, value: Value) {
        let mut options = self.list();
        if let Some(option) = options.iter_mut().find(|option| option[field] == name) {
            option["currentValue"] = value;
            self.keep(&options);
        }
    }

    /// Whether `id` may be a v1 agent's mode or model, which it has not listed this time.
    pub fn may_be_legacy(&self, id: &str) -> bool {
        LEGACY.iter().any(|legacy| legacy.id == id) && self.list().iter().all(|option| option["configId"] != id)
    }

    /// Whether a v1 agent has a method of its own for setting this option.
    pub fn is_legacy(&self, id: &str) -> bool {
        self.list().iter().any(|option| option["configId"] == id && is_legacy(option))
    }

    fn keep(&mut self, options: &[Value]) {
        self.0 = serde_json::to_string(options).ok().filter(|json| json.len() <= MAX_BYTES).unwrap_or_default();
    }
}
