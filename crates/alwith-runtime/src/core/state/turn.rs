//! The turn of one session: its prompts, their end and a cancel, alike in both ACP versions. It is told what happened
//! and gives the [`Step`]s that follow.

#[cfg(test)]
mod tests;

use alwith_api::session::PromptTracker;
use alwith_api::{Activity, ResponseError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Caller, Millis};

/// JSON-RPC's code for a request that was cancelled.
pub const REQUEST_CANCELLED: i64 = -32800;

/// The result of a prompt that was cancelled before the agent could say so.
pub const CANCELLED: &str = r#"{"stopReason":"cancelled","_meta":null}"#;

/// The end of a turn that broke.
pub fn broken(error: &ResponseError) -> Value {
    json!({"stopReason": "error", "error": error})
}

/// The end of a turn that the runtime has to call cancelled itself.
pub fn cancelled() -> Value {
    json!({"stopReason": "cancelled"})
}

/// The end of a turn whose agent was stopped.
pub fn stopped() -> Value {
    json!({"stopReason": "cancelled", "_meta": {"alwith": {"stopped": true}}})
}

/// A prompt that went to the agent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prompt {
    /// Its ACP id.
    pub call: String,
    /// The caller of `prompt`; a raw prompt has none.
    pub caller: Option<Caller>,
    pub token: Option<String>,
}

/// A cancel that the agent has yet to act on.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Cancel {
    /// Gone once it has passed.
    deadline: Option<Millis>,
    /// Whether the runtime answers the turn's questions; after a raw cancel the application does.
    answers_questions: bool,
}

/// Something to do for the session.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Add this update to its history, in the agent's name.
    Synthesize(Value),
    /// Say that a prompt has become this user message.
    Accept { message_id: String, token: Option<String> },
    /// Answer the questions that the turn still has open.
    CancelQuestions,
    /// The turn has ended, and left something to read.
    End,
    /// The prompt with this ACP id has had its turn, which ended so; or it was refused.
    Finish(String, Result<Value, ResponseError>),
    /// Answer a caller of `prompt`.
    Respond(Caller, Result<String, ResponseError>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    /// For a v1 agent, `reported` is what the runtime has reported in its name.
    tracker: PromptTracker<Prompt>,
    cancel: Option<Cancel>,
}

impl Turn {
    pub fn is_running(&self) -> bool {
        self.has_prompt() || self.tracker.reported != Activity::Idle
    }

    pub fn has_prompt(&self) -> bool {
        self.tracker.prompts().next().is_some()
    }

    /// Whether the next prompt in line may go. Work that the agent began by itself does not hold it up.
    pub fn takes_prompt(&self) -> bool {
        !self.has_prompt() && self.cancel.is_none()
    }

    /// Whether it is said to wait for the user, and has not been cancelled since.
    pub fn reports_waiting(&self) -> bool {
        self.tracker.reported == Activity::RequiresAction && self.cancel.is_none()
    }

    /// A prompt has gone to a v1 agent, and so is part of the conversation.
    pub fn prompt_v1(&mut self, mut prompt: Prompt, message_id: String, content: Value) -> Vec<Step> {
        let token = prompt.token.take();
        self.tracker.sent(prompt);
        let message = json!({"sessionUpdate": "user_message", "messageId": message_id, "content": content});
        vec![Step::Synthesize(message), Step::Accept { message_id, token }]
    }

    /// A prompt has gone to a v2 agent, which will say when it is part of the conversation.
    pub fn prompt_v2(&mut self, prompt: Prompt) {
        self.tracker.sent(prompt);
    }

    /// The state that a v2 agent would have reported by now, if a v1 turn has yet to show it.
    pub fn unreported_state(&self, has_question: bool) -> Option<Activity> {
        let state = if has_question { Activity::RequiresAction } else { Activity::Running };
        (self.has_prompt() && self.tracker.reported != state).then_some(state)
    }

    /// A `state_update` other than `idle`, be it the agent's or synthetic.
    pub fn report(&mut self, state: Activity) {
        self.tracker.reported = state;
    }

    /// A v1 agent has answered a prompt, which ends the turn unless a raw prompt has joined it.
    pub fn answered_v1(&mut self, call: &str, answer: Result<Value, ResponseError>) -> Vec<Step> {
        let Some(prompt) = self.tracker.settled(|prompt| prompt.call == call) else { return Vec::new() };
        let end = answer.as_ref().map_or_else(broken, Value::clone);
        let mut steps = Vec::new();
        if !self.has_prompt() {
            self.tracker.reported = Activity::Idle;
            let update = if self.conceals_cancel(&end) { after_cancel(idle(&end)) } else { idle(&end) };
            steps.extend([Step::CancelQuestions, Step::Synthesize(update), Step::End]);
        }
        let end = match answer {
            Err(error) if is_refusal(&error) => Err(error),
            _ => Ok(end),
        };
        self.finish(steps, [prompt], &end)
    }

    /// A v2 agent has answered a prompt: with a receipt, or with a refusal.
    pub fn answered_v2(&mut self, call: &str, answer: Result<Value, ResponseError>) -> Vec<Step> {
        let is_it = |prompt: &Prompt| prompt.call == call;
        let Some(prompt) = self.tracker.unanswered(is_it) else { return Vec::new() };
        let end = match answer {
            Ok(receipt) => {
                let message_id = receipt["messageId"].as_str().unwrap_or_default();
                let steps = vec![Step::Accept { message_id: message_id.to_owned(), token: prompt.token.take() }];
                return match self.tracker.received(is_it, message_id) {
                    Some((prompt, end)) => self.finish(steps, [prompt], &Ok(end)),
                    None => steps,
                };
            }
            // The cancel came before the prompt was inserted. That is no refusal.
            Err(error) if error.code == REQUEST_CANCELLED && self.cancel.is_some() => Ok(cancelled()),
            Err(error) => Err(error),
        };
        let prompt = self.tracker.settled(is_it);
        self.finish(Vec::new(), prompt, &end)
    }

    /// A v2 agent has sent `idle`.
    pub fn idle(&mut self, update: &Value) -> Vec<Step> {
        let Some(ended) = self.tracker.idle(update, self.cancel.is_some()) else { return Vec::new() };
        let mut steps = vec![Step::End, Step::CancelQuestions];
        if self.conceals_cancel(update) {
            steps.push(Step::Synthesize(after_cancel(idle(&Value::Null))));
        }
        self.finish(steps, ended, &Ok(update.clone()))
    }

    /// Whether the turn was cancelled, and `end` reads as if its work had been done.
    fn conceals_cancel(&self, end: &Value) -> bool {
        self.cancel.is_some() && !matches!(end["stopReason"].as_str(), Some("cancelled" | "error" | "_error"))
    }

    pub fn awaits_echo(&self, message_id: &str) -> bool {
        self.tracker.awaits_echo(message_id)
    }

    pub fn echoed(&mut self, message_id: &str) {
        self.tracker.echoed(message_id);
    }

    pub fn awaits_speech(&self) -> bool {
        self.tracker.awaits_speech()
    }

    pub fn spoke(&mut self) {
        self.tracker.spoke();
    }

    /// `session/cancel` has gone to the agent.
    pub fn cancel(&mut self, deadline: Millis, answers_questions: bool) {
        if self.is_running() {
            let cancel = self.cancel.get_or_insert(Cancel { deadline: Some(deadline), answers_questions });
            cancel.answers_questions |= answers_questions;
        }
    }

    /// Whether a question that comes now has crossed a cancel, and is to be answered at once.
    pub fn cancels_questions(&self) -> bool {
        self.cancel.is_some_and(|cancel| cancel.answers_questions)
    }

    pub fn cancel_deadline(&self) -> Option<Millis> {
        self.cancel?.deadline
    }

    /// Whether the agent has let the deadline of a cancel pass.
    pub fn ignores_cancel(&self) -> bool {
        self.cancel.is_some_and(|cancel| cancel.deadline.is_none())
    }

    /// The deadline of the cancel has passed. The turn runs on, but nobody waits for it any more.
    pub fn give_up(&mut self, error: &ResponseError) -> Vec<Step> {
        if let Some(cancel) = &mut self.cancel {
            cancel.deadline = None;
        }
        let callers = self.tracker.prompts_mut().filter_map(|prompt| prompt.caller.take());
        callers.map(|caller| Step::Respond(caller, Err(error.clone()))).collect()
    }

    /// Ends a turn that the agent never will. Gives its `idle`, and its prompts.
    pub fn cut(&mut self, end: &Value) -> Option<(Value, Vec<Prompt>)> {
        if !self.is_running() {
            return None;
        }
        self.cancel = None;
        Some((idle(end), self.tracker.clear()))
    }

    fn finish(
        &mut self,
        mut steps: Vec<Step>,
        prompts: impl IntoIterator<Item = Prompt>,
        end: &Result<Value, ResponseError>,
    ) -> Vec<Step> {
        for prompt in prompts {
            steps.push(Step::Finish(prompt.call, end.clone()));
            let outcome = end.as_ref().map(prompt_result).map_err(Clone::clone);
            steps.extend(prompt.caller.map(|caller| Step::Respond(caller, outcome)));
        }
        if !self.is_running() {
            self.cancel = None;
            if !steps.contains(&Step::CancelQuestions) {
                steps.push(Step::CancelQuestions);
            }
        }
        steps
    }
}

/// Whether a v1 agent's error says that the prompt was not taken, as against a turn that broke.
fn is_refusal(error: &ResponseError) -> bool {
    matches!(error.code, -32000 | -32002 | -32602..=-32600)
}

/// The `idle` that stands for `end`.
fn idle(end: &Value) -> Value {
    let mut update = json!({"sessionUpdate": "state_update", "state": "idle"});
    for field in ["stopReason", "usage", "error", "_meta"] {
        if !end[field].is_null() {
            update[field] = end[field].clone();
        }
    }
    update
}

/// An `idle` that also says that its turn was cancelled. An agent's `_meta` may have any shape.
fn after_cancel(mut idle: Value) -> Value {
    if !idle["_meta"].is_object() {
        idle["_meta"] = json!({});
    }
    idle["_meta"]["alwith"] = json!({"cancelled": true});
    idle
}

/// The result of `prompt`, from a v1 response or a v2 `idle`.
fn prompt_result(end: &Value) -> String {
    let mut result = json!({"stopReason": end["stopReason"], "_meta": end["_meta"]});
    if !end["error"].is_null() {
        result["error"] = end["error"].clone();
    }
    result.to_string()
}
