//! Turns: one at a time per session, and ending the same way in both ACP versions.

use alwith_api::{Activity, PromptParams, Reason, Request, ResponseError, RuntimeEvent};
use serde_json::{Value, json};

use super::answers::REQUEST_CANCELLED;
use super::outbound::{Outgoing, message};
use super::requests::{Handled, LATER, null};
use super::state::{AgentKey, Caller, Cancel, Prompt, Purpose, Reply};
use super::{Core, Outcome};

/// The result of a prompt that was cancelled before the agent could say so.
pub(super) const CANCELLED: &str = r#"{"stopReason":"cancelled","_meta":null}"#;

/// More user messages than this before one prompt's response cannot all be its echo.
const ECHOES: usize = 64;

/// The end of a turn that broke.
pub(super) fn broken(error: &ResponseError) -> Value {
    json!({"stopReason": "error", "error": error})
}

/// The result of `prompt`, from a v1 response or a v2 `idle`.
fn prompt_result(end: &Value) -> String {
    let mut result = json!({"stopReason": end["stopReason"], "_meta": end["_meta"]});
    if let Some(error) = end.get("error").filter(|error| !error.is_null()) {
        result["error"] = error.clone();
    }
    result.to_string()
}

impl Core {
    pub(super) fn prompt(&mut self, key: AgentKey, caller: Caller, params: PromptParams) -> Handled {
        self.check_held(key, &params.session_id)?;
        let id = params.session_id.clone();
        if self.state.sessions[&id].cancel.is_some_and(|cancel| cancel.deadline.is_none()) {
            return Err(self.cancel_unconfirmed(&id));
        }
        if !self.takes_prompt(&id) {
            return self.wait(key, caller, Request::Prompt(params), Some(id));
        }
        let acp = json!({"sessionId": id, "prompt": params.prompt, "_meta": params.meta});
        self.call(key, "session/prompt", acp, Reply::Wrapped(caller))?;
        self.accept(key, &id, params.token);
        LATER
    }

    fn takes_prompt(&self, id: &str) -> bool {
        self.state
            .sessions
            .get(id)
            .is_none_or(|session| session.prompts.is_empty() && session.opening.is_none() && session.cancel.is_none())
    }

    /// Starts the next prompt in line, if the session is free.
    pub(super) fn next_prompt(&mut self, key: AgentKey, id: &str) {
        while self.takes_prompt(id) && self.release_next(key, Some(id)) {}
    }

    /// A prompt has gone to the agent, by `prompt` or raw.
    pub(super) fn begin_turn(
        &mut self,
        key: AgentKey,
        id: &str,
        call: &str,
        caller: Option<Caller>,
        mut params: Value,
    ) {
        self.stamp(id);
        let Some(session) = self.session(id) else { return };
        session.prompts.push(Prompt { call: call.to_owned(), caller, token: None, inserted: false, worked: false });
        (session.draft, session.unread, session.interruption) = (false, false, None);
        let text = |field: &str| params["_meta"]["alwith"][field].as_str().map(str::to_owned);
        if let Some(execution) = text("executionId") {
            session.execution = Some((execution, text("executionRole")));
        }
        if !self.state.agents[&key].v2() {
            let update = json!({"sessionUpdate": "user_message", "messageId": self.message_id(key), "content": params["prompt"].take()});
            self.synthesize(key, id, update);
        }
        if caller.is_none() {
            self.accept(key, id, None);
        }
    }

    /// A v1 prompt is part of the conversation once it is sent; a v2 prompt once the agent says so.
    fn accept(&mut self, key: AgentKey, id: &str, token: Option<String>) {
        if self.state.agents[&key].v2() {
            self.session(id)
                .and_then(|session| session.prompts.last_mut())
                .into_iter()
                .for_each(|prompt| prompt.token.clone_from(&token));
        } else {
            self.announce_prompt(key, id, self.message_id(key), token);
            self.report_for_v1(key, id);
        }
    }

    /// The id of the user message that stands for the v1 prompt just sent: no other input has its number.
    fn message_id(&self, key: AgentKey) -> String {
        format!("alwith-{key}-{}", self.state.agents[&key].counter)
    }

    fn announce_prompt(&mut self, key: AgentKey, id: &str, message_id: String, token: Option<String>) {
        let agent_id = self.state.agents[&key].id.clone();
        self.emit(
            Some(key),
            &RuntimeEvent::PromptAccepted { agent_id, session_id: id.into(), message_id, token, position: None },
        );
    }

    /// Adds the `running` or `requires_action` that a v2 agent would have sent by now.
    pub(super) fn report_for_v1(&mut self, key: AgentKey, id: &str) {
        let state = if self.waits_on_user(key, id) { Activity::RequiresAction } else { Activity::Running };
        let session = &self.state.sessions[id];
        if !self.state.agents[&key].v2() && !session.prompts.is_empty() && session.reported != state {
            self.session(id).into_iter().for_each(|session| session.reported = state);
            self.synthesize(key, id, json!({"sessionUpdate": "state_update", "state": state}));
        }
    }

    pub(super) fn prompt_answered(
        &mut self,
        key: AgentKey,
        id: &str,
        call: &str,
        answer: Result<Value, ResponseError>,
    ) {
        let v2 = self.state.agents[&key].v2();
        let Some(session) = self.session(id).filter(|session| session.agent == Some(key)) else { return };
        let Some(at) = session.prompts.iter().position(|prompt| prompt.call == call && !prompt.inserted) else {
            return;
        };
        let outcome = match answer {
            Ok(result) if v2 => {
                let message_id = result["messageId"].as_str().unwrap_or_default().to_owned();
                // A quick agent may have ended the turn before it answered.
                let ended =
                    session.echoes.iter_mut().find(|(echo, _)| *echo == message_id).and_then(|(_, end)| end.take());
                session.prompts[at].inserted = true;
                let token = session.prompts[at].token.take();
                self.announce_prompt(key, id, message_id, token);
                let Some(ended) = ended else { return };
                Ok(ended)
            }
            // The cancel came before the prompt was inserted. That is no refusal.
            Err(error) if v2 && error.code == REQUEST_CANCELLED && session.cancel.is_some() => Ok(CANCELLED.into()),
            Err(error) if v2 => Err(error),
            answer => {
                let end = answer.as_ref().map_or_else(broken, Value::clone);
                if session.prompts.len() == 1 {
                    self.cancel_questions(key, id, false);
                    self.synthesize_idle(key, id, &end);
                    self.turn_ended(id);
                }
                match answer {
                    Err(error) if matches!(error.code, -32000 | -32002 | -32602..=-32600) => Err(error),
                    _ => Ok(prompt_result(&end)),
                }
            }
        };
        let prompt = self.state.sessions.edit(id).expect("it is held").prompts.remove(at);
        self.finish_prompts(key, id, vec![prompt], &outcome);
    }

    fn synthesize_idle(&mut self, key: AgentKey, id: &str, end: &Value) {
        let mut update = json!({"sessionUpdate": "state_update", "state": "idle"});
        for field in ["stopReason", "usage", "error", "_meta"] {
            end.get(field).filter(|value| !value.is_null()).into_iter().for_each(|value| update[field] = value.clone());
        }
        self.synthesize(key, id, update);
    }

    fn turn_ended(&mut self, id: &str) {
        self.stamp(id);
        let Some(session) = self.session(id) else { return };
        session.reported = Activity::Idle;
        session.unread |= session.parent.is_none() && session.opening.is_none();
    }

    fn finish_prompts(&mut self, key: AgentKey, id: &str, prompts: Vec<Prompt>, outcome: &Outcome) {
        prompts.into_iter().filter_map(|prompt| prompt.caller).for_each(|caller| self.respond(caller, outcome.clone()));
        let Some(session) = self.session(id) else { return };
        if session.prompts.iter().all(|prompt| prompt.inserted) {
            session.echoes.clear();
        }
        if !session.busy() {
            session.cancel = None;
            self.cancel_questions(key, id, false);
        }
        self.next_prompt(key, id);
    }

    /// Ends a turn that the agent never will, and gives those who waited for it.
    pub(super) fn cut_turn(&mut self, key: AgentKey, id: &str, end: Value) -> Vec<Caller> {
        let Some(session) = self.session(id).filter(|session| session.busy()) else { return Vec::new() };
        let prompts = std::mem::take(&mut session.prompts);
        self.synthesize_idle(key, id, &end);
        prompts.into_iter().filter_map(|prompt| prompt.caller).collect()
    }

    /// A v2 agent has sent a user message, which may be the echo of a prompt that it has yet to answer.
    pub(super) fn echoed(&mut self, id: &str, message_id: String) {
        let session = &self.state.sessions[id];
        let awaited = session.prompts.iter().any(|prompt| !prompt.inserted);
        if awaited && session.echoes.len() < ECHOES && session.echoes.iter().all(|(echo, _)| *echo != message_id) {
            self.session(id).into_iter().for_each(|session| session.echoes.push((message_id.clone(), None)));
        }
    }

    /// The agent has spoken, so the next `idle` is no repeat even if it never said `running`. Updates of tools prove
    /// nothing, since they may be background work.
    pub(super) fn worked(&mut self, id: &str) {
        let session = &self.state.sessions[id];
        if session.reported == Activity::Idle && session.prompts.iter().any(|prompt| prompt.inserted && !prompt.worked)
        {
            self.session(id)
                .into_iter()
                .flat_map(|session| &mut session.prompts)
                .for_each(|prompt| prompt.worked = prompt.inserted);
        }
    }

    /// A v2 agent's `state_update`.
    pub(super) fn state_reported(&mut self, key: AgentKey, id: &str, update: &Value) {
        self.background_reported(id, &update["background"]);
        let Some(session) = self.session(id) else { return };
        match update["state"].as_str() {
            Some("idle") => {}
            Some(state @ ("running" | "requires_action")) => {
                session.reported = if state == "running" { Activity::Running } else { Activity::RequiresAction };
                (session.unread, session.interruption) = (false, None);
                return;
            }
            _ => return,
        }
        let confirms_cancel = session.cancel.is_some() && update["stopReason"] == "cancelled";
        let worked = session.prompts.iter().any(|prompt| prompt.inserted && (prompt.worked || confirms_cancel));
        if session.reported == Activity::Idle && !worked {
            return;
        }
        let result = prompt_result(update);
        session.echoes.iter_mut().for_each(|(_, end)| _ = end.get_or_insert_with(|| result.clone()));
        let ended = session.prompts.extract_if(.., |prompt| prompt.inserted).collect();
        self.turn_ended(id);
        self.cancel_questions(key, id, false);
        self.finish_prompts(key, id, ended, &Ok(result));
    }

    pub(super) fn cancel(&mut self, key: AgentKey, id: &str) -> Handled {
        self.notify(
            key,
            Outgoing { frame: message(None, "session/cancel", Some(json!({"sessionId": id}))), ..Outgoing::default() },
        )?;
        null()
    }

    /// `session/cancel` has gone to the agent.
    pub(super) fn cancelled(&mut self, key: AgentKey, id: &str, answers_questions: bool) {
        self.end_waiting(key, Some(id), &Ok(CANCELLED.into()));
        let deadline = Some(self.deadline(self.config.limits.cancel_timeout));
        if let Some(session) = self.session(id).filter(|session| session.busy()) {
            session.cancel.get_or_insert(Cancel { deadline, answers_questions }).answers_questions |= answers_questions;
        }
        if answers_questions {
            self.cancel_questions(key, id, !self.state.agents[&key].v2());
        }
    }

    fn cancel_unconfirmed(&self, id: &str) -> ResponseError {
        let limit = humantime::format_duration(self.config.limits.cancel_timeout);
        let message = format!(
            "the agent has not ended the turn of session {id} {limit} after it was cancelled; wait, or stop it"
        );
        ResponseError::refused(Reason::CancelUnconfirmed, message)
    }

    pub(super) fn expire_cancels(&mut self) {
        let cancels = self
            .state
            .sessions
            .iter()
            .filter_map(|(id, session)| Some((id.clone(), session.agent?, session.cancel?.deadline?)));
        for (id, key, deadline) in Vec::from_iter(cancels) {
            if !self.due(deadline) {
                continue;
            }
            let error = self.cancel_unconfirmed(&id);
            let Some(session) = self.session(&id) else { continue };
            session.cancel.iter_mut().for_each(|cancel| cancel.deadline = None);
            for caller in Vec::from_iter(session.prompts.iter_mut().filter_map(|prompt| prompt.caller.take())) {
                self.respond(caller, Err(error.clone()));
            }
            self.abandon_calls(key, |purpose| matches!(purpose, Purpose::Prompt { session } if *session == id), &error);
            self.end_waiting(key, Some(&id), &Err(error));
        }
    }
}
