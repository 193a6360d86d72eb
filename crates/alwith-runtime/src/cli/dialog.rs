//! Puts one of an agent's questions to the user, a line at a time.

use std::collections::VecDeque;

use alwith_api::session::{Diff, Tool};
use alwith_api::{PendingRequest, RequestKind};
use serde_json::{Map, Value, json};

use super::sanitize;
use super::tools::content_text;
use super::transcript::indent;

pub struct Dialog {
    pub request: PendingRequest,
    /// The tool call that a permission is about.
    tool: Value,
    /// A questionnaire's fields that are still to ask, with their schemas.
    fields: VecDeque<(String, Value)>,
    content: Map<String, Value>,
}

impl Dialog {
    pub fn new(request: PendingRequest, known: Option<&Tool>) -> Self {
        let properties = request.params["requestedSchema"]["properties"].as_object().cloned().unwrap_or_default();
        let subject = &request.params["subject"];
        let mut tool = subject["toolCall"].as_object().cloned().unwrap_or_default();
        tool.retain(|_, value| !value.is_null());
        // A request need not repeat what earlier updates said of its tool.
        if let Some(known) = known {
            tool.entry("title").or_insert_with(|| json!(known.title));
            tool.entry("rawInput").or_insert_with(|| known.raw_input.clone());
            tool.entry("content").or_insert_with(|| json!(known.content));
            tool.entry("locations").or_insert_with(|| json!(known.locations));
        }
        Self { request, tool: tool.into(), fields: properties.into_iter().collect(), content: Map::new() }
    }

    /// What is asked.
    pub fn title(&self) -> String {
        let params = &self.request.params;
        // A v1 request has no title but its tool's.
        let of_tool = self.tool["title"].as_str();
        let own = params["title"].as_str().or(params["message"].as_str()).filter(|title| !title.is_empty());
        let title = if params["toolCall"].is_object() { of_tool.or(own) } else { own.or(of_tool) };
        sanitize::line(title.unwrap_or_default())
    }

    /// The title, with the command or the files if it does not name them.
    pub fn summary(&self) -> String {
        let title = self.title();
        let subjects = self.command().map_or_else(|| self.paths().collect(), |command| vec![command]);
        match sanitize::line(&subjects.join(", ")) {
            subject if title.contains(&subject) => title,
            subject => format!("{title} ({subject})"),
        }
    }

    /// All that the user should know before answering, uncut.
    pub fn details(&self) -> String {
        let params = &self.request.params;
        let content = self.tool["content"].as_array().map_or(&[][..], Vec::as_slice);
        let input = match (self.command(), &self.tool["rawInput"]) {
            (Some(command), _) => format!("$ {command}"),
            _ if content.iter().filter_map(Diff::read).any(|diff| diff.patch.is_some()) => String::new(),
            (_, input) if input.is_null() || *input == json!({}) => self.paths().collect::<Vec<_>>().join("\n"),
            (_, input) => input.to_string(),
        };
        let texts = [&params["description"], &params["url"]].into_iter().filter_map(Value::as_str);
        let details = texts.map(str::to_owned).chain([input, content_text(content)]);
        indent(&details.filter(|detail| !detail.is_empty()).collect::<Vec<_>>().join("\n"), 2)
    }

    fn command(&self) -> Option<&str> {
        self.request.params["subject"]["command"].as_str().or(self.tool["rawInput"]["command"].as_str())
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.tool["locations"].as_array().into_iter().flatten().filter_map(|location| location["path"].as_str())
    }

    /// The choices, and the words before the cursor.
    pub fn question(&self) -> String {
        let numbered = |choices: Vec<(Value, String)>| -> String {
            choices
                .iter()
                .zip(1..)
                .map(|((_, name), number)| format!("  {number}) {}\n", sanitize::line(name)))
                .collect()
        };
        match (self.request.kind, self.fields.front()) {
            (RequestKind::Permission, _) => format!("{}Choose a number, or y/n: ", numbered(self.options())),
            (_, None) => "Send this answer? y/n: ".into(),
            (_, Some((name, schema))) => {
                let label = sanitize::line(schema["description"].as_str().or(schema["title"].as_str()).unwrap_or(name));
                let hint = match schema["type"].as_str() {
                    Some("boolean") => " (y/n)",
                    Some("array") => " (numbers, with spaces between)",
                    _ => "",
                };
                format!("{}{label}{hint}: ", numbered(choices(schema)))
            }
        }
    }

    /// Takes a typed line, and gives the response once there is one. Otherwise there is a question to ask (again).
    pub fn hear(&mut self, line: &str) -> Option<Value> {
        let line = line.trim();
        if self.request.kind == RequestKind::Permission {
            return match yes_or_no(line) {
                Some(true) => self.allowance(),
                Some(false) => Some(self.refusal()),
                None => pick(&self.options(), line).map(selected),
            };
        }
        let Some((name, schema)) = self.fields.front() else {
            return Some(match yes_or_no(line)? {
                true if self.request.params["mode"] == "url" => json!({"action": "accept"}),
                true => json!({"action": "accept", "content": self.content}),
                false => self.refusal(),
            });
        };
        let required = self.request.params["requestedSchema"]["required"].as_array();
        if !line.is_empty() {
            self.content.insert(name.clone(), field_value(schema, line)?);
        } else if required.is_some_and(|required| required.iter().any(|field| field == name)) {
            return None;
        }
        self.fields.pop_front();
        None
    }

    /// Allows this once. A standing permission is only ever granted by its number.
    pub fn allowance(&self) -> Option<Value> {
        self.request.option_of_kind("allow_once").map(selected)
    }

    pub fn refusal(&self) -> Value {
        match (self.request.kind, self.request.option_of_kind("reject_once")) {
            (RequestKind::Elicitation, _) => json!({"action": "decline"}),
            (_, Some(option)) => selected(option),
            (_, None) => json!({"outcome": {"outcome": "cancelled"}}),
        }
    }

    fn options(&self) -> Vec<(Value, String)> {
        let options = self.request.params["options"].as_array().into_iter().flatten();
        options.map(|option| (option["optionId"].clone(), option["name"].as_str().unwrap_or_default().into())).collect()
    }
}

fn selected(option: impl Into<Value>) -> Value {
    json!({"outcome": {"outcome": "selected", "optionId": option.into()}})
}

fn yes_or_no(line: &str) -> Option<bool> {
    match line.to_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

fn pick(choices: &[(Value, String)], number: &str) -> Option<Value> {
    choices.get(number.parse::<usize>().ok()?.checked_sub(1)?).map(|(value, _)| value.clone())
}

/// The values that a field may take, with their names.
fn choices(schema: &Value) -> Vec<(Value, String)> {
    let schema = schema.get("items").unwrap_or(schema);
    let listed = ["oneOf", "anyOf", "enum"].iter().find_map(|list| schema[list].as_array()).into_iter().flatten();
    let choice = |choice: &Value| {
        let name = choice["title"].as_str().or(choice.as_str()).unwrap_or_default();
        (choice.get("const").unwrap_or(choice).clone(), name.to_owned())
    };
    listed.map(choice).collect()
}

fn field_value(schema: &Value, line: &str) -> Option<Value> {
    let choices = choices(schema);
    match schema["type"].as_str()? {
        "boolean" => yes_or_no(line).map(Value::from),
        "integer" => line.parse::<i64>().ok().map(Value::from),
        "number" => line.parse().ok().map(Value::Number),
        "array" => line.split_whitespace().map(|number| pick(&choices, number)).collect(),
        _ if choices.is_empty() => Some(line.into()),
        _ => pick(&choices, line),
    }
}
