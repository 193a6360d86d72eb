//! Says in ACP v1 what a v2 agent, or the runtime on behalf of a v1 agent, said in v2.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::text::{content_text, indent};

/// Translates the updates of one session.
#[derive(Default)]
pub struct Downgrade {
    announced_tools: HashSet<String>,
    /// The message whose content the editor got last. v1 cannot replace it.
    last_message: Value,
}

impl Downgrade {
    /// The v1 updates for one of v2, which may be none.
    pub fn update(&mut self, mut update: Value) -> Vec<Value> {
        let Some(kind) = update["sessionUpdate"].as_str().map(str::to_owned) else { return Vec::new() };
        match kind.as_str() {
            "user_message" | "agent_message" | "agent_thought" => {
                let id = update["messageId"].take();
                let blocks = update["content"].as_array().filter(|_| id != self.last_message).into_iter().flatten();
                let chunk =
                    |block| json!({"sessionUpdate": format!("{kind}_chunk"), "messageId": id, "content": block});
                return blocks.map(chunk).collect();
            }
            "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk" => {
                self.last_message = update["messageId"].clone();
            }
            "tool_call_update" => {
                downgrade_tool(&mut update);
                if self.announced_tools.insert(update["toolCallId"].to_string()) {
                    update["sessionUpdate"] = "tool_call".into();
                    update["title"] = update["title"].as_str().unwrap_or("Tool").into();
                }
            }
            "plan_update" if update["plan"]["entries"].is_array() => {
                update = json!({"sessionUpdate": "plan", "entries": update["plan"]["entries"]});
            }
            "config_option_update" => update["configOptions"] = options(update["configOptions"].take()),
            "available_commands_update" | "session_info_update" | "usage_update" => {}
            _ => return Vec::new(),
        }
        vec![update]
    }
}

/// A v1 diff needs whole files, so v2's patch becomes a block of code. Its terminals have no v1 shape at all.
fn downgrade_tool(tool: &mut Value) {
    let Some(tool) = tool.as_object_mut() else { return };
    tool.retain(|_, value| !value.is_null());
    if let Some(Value::Array(content)) = tool.get_mut("content") {
        for entry in content.iter_mut().filter(|entry| entry["type"] == "diff") {
            let text = indent(&content_text(std::slice::from_ref(entry)), 4);
            *entry = json!({"type": "content", "content": {"type": "text", "text": text}});
        }
        content.retain(|entry| entry["type"] == "content");
    }
    if tool.get("status").is_some_and(|status| status == "cancelled") {
        tool["status"] = "failed".into();
    }
}

pub fn options(mut options: Value) -> Value {
    for option in options.as_array_mut().into_iter().flatten() {
        rename(option, "configId", "id");
        let groups = option.get_mut("options").and_then(Value::as_array_mut);
        for group in groups.into_iter().flatten() {
            rename(group, "groupId", "group");
        }
    }
    options
}

fn rename(object: &mut Value, from: &str, to: &str) {
    if let Some(value) = object.as_object_mut().and_then(|object| object.remove(from)) {
        object[to] = value;
    }
}

/// v1 always asks about a tool call.
pub fn permission(params: &mut Value) {
    if !params.is_object() || params["toolCall"].is_object() {
        return;
    }
    let subject = &params["subject"];
    let mut tool = match &subject["toolCall"] {
        tool @ Value::Object(_) => tool.clone(),
        _ => json!({"toolCallId": subject["toolCallId"].as_str().unwrap_or("permission"), "rawInput": subject}),
    };
    if tool["title"].is_null() {
        tool["title"] = params["title"].clone();
    }
    downgrade_tool(&mut tool);
    params["toolCall"] = tool;
}
