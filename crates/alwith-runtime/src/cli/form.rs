//! The fields of a questionnaire: how each is asked, and what it takes.

use serde_json::{Map, Value, json};

use super::sanitize;

pub struct Form {
    /// The schema of each field, by its name.
    fields: Map<String, Value>,
    required: Vec<Value>,
    /// It is filled in elsewhere, at a URL.
    is_elsewhere: bool,
}

impl Form {
    /// The form in the params of a request. Those of a permission make an empty one.
    pub fn new(params: &Value) -> Self {
        let schema = &params["requestedSchema"];
        Self {
            fields: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: schema["required"].as_array().cloned().unwrap_or_default(),
            is_elsewhere: params["mode"] == "url",
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.fields.keys()
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required.iter().any(|field| field == name)
    }

    /// A field's choices, and the words before the cursor.
    pub fn question(&self, name: &str) -> String {
        let schema = &self.fields[name];
        let hint = match schema["type"].as_str() {
            Some("boolean") => " (y/n)",
            Some("array") => " (numbers, with spaces between)",
            _ => "",
        };
        format!("{}{}{hint}: ", numbered(&choices(schema)), sanitize::line(label(schema).unwrap_or(name)))
    }

    /// A line for each field, and under it its choices.
    pub fn overview(&self) -> String {
        let describe = |(name, schema): (&String, &Value)| {
            let need = if self.requires(name) { ", required" } else { "" };
            let label = label(schema).map(|label| format!(": {label}")).unwrap_or_default();
            let line = format!("{name} ({}{need}){label}", schema["type"].as_str().unwrap_or("string"));
            format!("{}\n{}", sanitize::line(&line), numbered(&choices(schema)))
        };
        self.fields.iter().map(describe).collect()
    }

    /// The value that `text` stands for in a field. A choice is given by its number or by its value.
    pub fn read(&self, name: &str, text: &str) -> Result<Value, String> {
        let schema = self.schema(name)?;
        let choices = choices(schema);
        let choose = |text: &str| pick(&choices, text).or_else(|| offered(&choices, text));
        let value = match schema["type"].as_str() {
            Some("boolean") => yes_or_no(text).or(text.parse().ok()).map(Value::from),
            Some("integer") => text.parse::<i64>().ok().map(Value::from),
            Some("number") => text.parse().ok().map(Value::Number),
            Some("array") => text.split_whitespace().map(choose).collect(),
            _ if choices.is_empty() => Some(text.into()),
            _ => choose(text),
        };
        value.ok_or_else(|| mismatch(name, schema))
    }

    /// The response that sends `content`, unless the form does not take that.
    pub fn accept(&self, content: Map<String, Value>) -> Result<Value, String> {
        for (name, value) in &content {
            let schema = self.schema(name)?;
            if !fits(schema, value) {
                return Err(mismatch(name, schema));
            }
        }
        if let Some(name) = self.names().find(|name| self.requires(name) && !content.contains_key(*name)) {
            return Err(format!("the field {name} is required"));
        }
        Ok(if self.is_elsewhere {
            json!({"action": "accept"})
        } else {
            json!({"action": "accept", "content": content})
        })
    }

    fn schema(&self, name: &str) -> Result<&Value, String> {
        let known = || Vec::from_iter(self.names().cloned()).join(", ");
        self.fields.get(name).ok_or_else(|| format!("there is no field {name:?}; the fields are {}", known()))
    }
}

fn label(schema: &Value) -> Option<&str> {
    schema["description"].as_str().or(schema["title"].as_str())
}

/// It never quotes the value, which may be a secret.
fn mismatch(name: &str, schema: &Value) -> String {
    match &choices(schema)[..] {
        [] => format!("the field {name} takes a value of the type {}", schema["type"].as_str().unwrap_or("string")),
        choices => format!("the field {name} takes only these:\n{}", numbered(choices).trim_end()),
    }
}

fn fits(schema: &Value, value: &Value) -> bool {
    let choices = choices(schema);
    let is_offered = |value: &Value| choices.is_empty() || choices.iter().any(|(choice, _)| choice == value);
    match schema["type"].as_str() {
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("array") => value.as_array().is_some_and(|values| values.iter().all(is_offered)),
        Some("string") => value.is_string() && is_offered(value),
        _ => is_offered(value),
    }
}

/// The values that a field may take, with their names.
fn choices(schema: &Value) -> Vec<(Value, String)> {
    let schema = schema.get("items").unwrap_or(schema);
    let listed = ["oneOf", "anyOf", "enum"].iter().find_map(|list| schema[list].as_array()).into_iter().flatten();
    let choice = |choice: &Value| {
        let value = choice.get("const").unwrap_or(choice);
        let name = choice["title"].as_str().or(value.as_str()).map_or_else(|| value.to_string(), str::to_owned);
        (value.clone(), name)
    };
    listed.map(choice).collect()
}

/// A line for each choice.
pub fn numbered(choices: &[(Value, String)]) -> String {
    choices.iter().zip(1..).map(|((_, name), number)| format!("  {number}) {}\n", sanitize::line(name))).collect()
}

/// The choice that [`numbered`] gave this number.
pub fn pick(choices: &[(Value, String)], number: &str) -> Option<Value> {
    choices.get(number.parse::<usize>().ok()?.checked_sub(1)?).map(|(value, _)| value.clone())
}

/// The choice whose value is `text`.
pub fn offered(choices: &[(Value, String)], text: &str) -> Option<Value> {
    choices.iter().map(|(value, _)| value).find(|value| *value == text).cloned()
}

pub fn yes_or_no(line: &str) -> Option<bool> {
    match line.to_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}
