//! Keeps what a permission request says of its tool. Some agents announce a tool while the model is still writing its
//! input, and give that only in the request, so the history would never show what ran.

use serde_json::{Value, json};

use super::Core;
use super::state::{AgentKey, PERMISSION, Question};

impl Core {
    /// Updates the tool that `question` is about, if that has shown no input and the request has some.
    pub(super) fn keep_tool_input(&mut self, key: AgentKey, question: &Question) {
        let Some(session) = question.session.as_deref().filter(|_| question.method == PERMISSION) else { return };
        let params = question.params();
        let Some(tool) = params.pointer("/subject/toolCall").or(params.get("toolCall")) else { return };
        let has_input = !tool["rawInput"].is_null() && tool["rawInput"] != json!({});
        let Some(id) = tool["toolCallId"].as_str().filter(|_| has_input) else { return };
        let sessions = &mut self.state.sessions;
        if sessions.holder(session) != Some(key) || !sessions.edit_held(session).tools_without_input.take(id) {
            return;
        }
        let mut update = json!({"sessionUpdate": "tool_call_update", "toolCallId": id});
        for field in ["title", "kind", "rawInput", "locations"] {
            if tool[field] != Value::Null {
                update[field] = tool[field].clone();
            }
        }
        self.synthesize(key, session, update);
    }
}
