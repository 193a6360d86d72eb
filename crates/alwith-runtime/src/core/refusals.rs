//! Notes in a session's history that a tool was refused its permission. Agents call such a tool failed, or say nothing.

use serde_json::{Value, json};

use super::Core;
use super::state::{AgentKey, PERMISSION, Question};

/// What `answer` does to the tool that a request with these `params` is about, unless it lets that run.
fn refusal(params: &Value, answer: &Value) -> Option<&'static str> {
    let outcome = &answer["outcome"];
    if outcome["outcome"] == "cancelled" {
        return Some("cancelled");
    }
    let chosen = params["options"].as_array()?.iter().find(|option| option["optionId"] == outcome["optionId"])?;
    matches!(chosen["kind"].as_str()?, "reject_once" | "reject_always").then_some("denied")
}

impl Core {
    /// The open request `name` has been given `answer`.
    pub(super) fn note_refusal(&mut self, key: AgentKey, name: &str, answer: &Value) {
        let question = self.state.questions.get(&(key, name.to_owned()));
        if let Some((session, update)) = question.and_then(|question| self.refusal_update(key, question, answer)) {
            self.synthesize(key, &session, update);
        }
    }

    fn refusal_update(&self, key: AgentKey, question: &Question, answer: &Value) -> Option<(String, Value)> {
        let session = question.session.as_ref().filter(|_| question.method == PERMISSION && !question.is_withdrawn)?;
        if self.state.sessions.holder(session) != Some(key) {
            return None;
        }
        let params = question.params();
        let paths = ["/toolCall/toolCallId", "/subject/toolCall/toolCallId", "/subject/toolCallId"];
        let tool = paths.iter().find_map(|path| params.pointer(path)?.as_str())?;
        let mut update = json!({
            "sessionUpdate": "tool_call_update",
            "toolCallId": tool,
            "status": "cancelled",
            "_meta": {"alwith": {"refusal": refusal(&params, answer)?}},
        });
        // Some agents describe a tool only in the request.
        if self.state.sessions[session].tools.get(tool).is_none() {
            for (field, value) in [("title", &question.details.title), ("kind", &question.details.kind)] {
                if let Some(value) = value {
                    update[field] = value.as_str().into();
                }
            }
        }
        Some((session.clone(), update))
    }
}
