//! Puts one of an agent's questions to the user, a line at a time.

use std::collections::VecDeque;

use alwith_api::session::{Diff, Kind, Tool};
use alwith_api::{AgentRequests, ConversationSnapshot, PendingAgentRequest, PendingRequest, QuestionInfo, RequestKind};
use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::form::{Form, numbered, offered, pick, yes_or_no};
use crate::text::{content_text, indent, sanitize};

pub const PERMISSION: &str = "session/request_permission";

/// A question in the one shape that both versions of ACP are given.
pub fn request(method: &str, params: Value) -> Result<PendingRequest> {
    let mut ledger = AgentRequests::new();
    let _ = ledger.receive(PendingAgentRequest { method: method.into(), params, ..Default::default() });
    ledger.pending().first().cloned().with_context(|| format!("{method} is no question that this program knows"))
}

/// The id of the tool call that a request is about.
pub fn tool_id(request: &PendingRequest) -> &Value {
    let subject = &request.params["subject"];
    subject["toolCall"].get("toolCallId").unwrap_or(&subject["toolCallId"])
}

/// What earlier updates said of that tool, which may be a subagent's.
pub fn tool_in<'a>(conversation: &'a ConversationSnapshot, request: &PendingRequest) -> Option<&'a Tool> {
    conversation.session_of(request.session_id.as_ref()?)?.items.find(Kind::Tool, tool_id(request).as_str()?)?.tool()
}

pub struct Dialog {
    pub request: PendingRequest,
    /// The tool call that a permission is about.
    tool: Value,
    pub form: Form,
    /// The names of the form's fields that are still to ask.
    fields: VecDeque<String>,
    content: Map<String, Value>,
}

impl Dialog {
    pub fn new(request: PendingRequest, known: Option<&Tool>) -> Self {
        let form = Form::new(&request.params);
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
        Self { request, tool: tool.into(), fields: form.names().cloned().collect(), form, content: Map::new() }
    }

    pub fn of_question(question: &QuestionInfo, conversation: &ConversationSnapshot) -> Result<Self> {
        let request = request(&question.method, question.params.clone())?;
        let known = tool_in(conversation, &request);
        Ok(Self::new(request, known))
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
        match (self.request.kind, self.fields.front()) {
            (RequestKind::Permission, _) if self.has_several("allow_once") || self.has_several("reject_once") => {
                format!("{}Choose a number: ", numbered(&self.options()))
            }
            (RequestKind::Permission, _) => format!("{}Choose a number, or y/n: ", numbered(&self.options())),
            (_, None) => "Send this answer? y/n: ".into(),
            (_, Some(name)) => self.form.question(name),
        }
    }

    /// All options or fields at once, with the names that flags take for them.
    pub fn overview(&self) -> String {
        let line = |(id, name): (Value, String)| {
            sanitize::line(&format!("--option {}: {name}", id.as_str().unwrap_or_default())) + "\n"
        };
        self.options().into_iter().map(line).collect::<String>() + &self.form.overview()
    }

    /// Takes a typed line, and gives the response once there is one. Otherwise there is a question to ask (again).
    pub fn hear(&mut self, line: &str) -> Option<Value> {
        let line = line.trim();
        if self.request.kind == RequestKind::Permission {
            return match yes_or_no(line) {
                Some(true) => self.allowance(),
                Some(false) if self.has_several("reject_once") => None,
                Some(false) => Some(self.refusal()),
                None => pick(&self.options(), line).map(selected),
            };
        }
        let Some(name) = self.fields.front() else {
            return if yes_or_no(line)? { self.form.accept(self.content.clone()).ok() } else { Some(self.refusal()) };
        };
        if !line.is_empty() {
            self.content.insert(name.clone(), self.form.read(name, line).ok()?);
        } else if self.form.requires(name) {
            return None;
        }
        self.fields.pop_front();
        None
    }

    /// Allows this once. A standing permission is only ever granted by its number.
    pub fn allowance(&self) -> Option<Value> {
        self.request.option_of_kind("allow_once").map(selected)
    }

    /// Whether there are options of one kind to choose between, which no flag may do.
    pub fn has_several(&self, kind: &str) -> bool {
        let options = self.request.params["options"].as_array().into_iter().flatten();
        options.filter(|option| option["kind"] == kind).count() > 1
    }

    pub fn refusal(&self) -> Value {
        match (self.request.kind, self.request.option_of_kind("reject_once")) {
            (RequestKind::Elicitation, _) => json!({"action": "decline"}),
            (_, Some(option)) => selected(option),
            (_, None) => json!({"outcome": {"outcome": "cancelled"}}),
        }
    }

    /// Chooses an option by its id or its number.
    pub fn choose(&self, option: &str) -> Result<Value, String> {
        let options = self.options();
        let chosen = offered(&options, option).or_else(|| pick(&options, option));
        chosen
            .map(selected)
            .ok_or_else(|| format!("there is no option {option:?}; there are:\n{}", self.overview().trim_end()))
    }

    /// What a response comes to, in a word or two.
    pub fn verdict(&self, response: &Value) -> &'static str {
        let mut options = self.request.params["options"].as_array().into_iter().flatten();
        let chosen = options.find(|option| option["optionId"] == response["outcome"]["optionId"]);
        match chosen.map_or(&response["action"], |option| &option["kind"]).as_str() {
            Some("allow_once") => "Allowed",
            Some("allow_always") => "Allowed always",
            Some("reject_once") => "Denied",
            Some("reject_always") => "Denied always",
            Some("decline") => "Declined",
            None | Some("cancel") => "Cancelled",
            Some(_) => "Answered",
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
