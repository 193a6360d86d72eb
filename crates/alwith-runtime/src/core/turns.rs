//! Prompts and cancels: what each session's [`Turn`](super::state::turn::Turn) is told, and the steps that follow.

use alwith_api::{Activity, PromptParams, Reason, Request, ResponseError, RuntimeEvent};
use serde_json::{Value, json};

use super::outbound::{Outgoing, message};
use super::requests::{Handled, LATER};
use super::state::turn::{CANCELLED, Prompt, Step};
use super::state::{AgentKey, Caller, Purpose, Reply, Scope};
use super::{Core, Notice, offers};

impl Core {
    pub(super) fn prompt(&mut self, key: AgentKey, caller: Caller, params: PromptParams) -> Handled {
        let id = params.session_id.clone();
        self.check_held(key, &id)?;
        offers::check_prompt(self.agent(key), &params.prompt)?;
        if self.state.sessions[&id].turn.ignores_cancel() {
            return Err(self.cancel_unconfirmed(&id));
        }
        if !self.takes_prompt(&id) {
            return self.wait(key, caller, &Request::Prompt(params), Some(&id));
        }
        let acp = json!({"sessionId": id, "prompt": params.prompt, "_meta": params.meta});
        let outgoing = Outgoing { token: params.token, ..self.own_request(key, "session/prompt", acp) };
        self.request(key, outgoing, Reply::Wrapped(caller))?;
        LATER
    }

    fn takes_prompt(&self, id: &str) -> bool {
        self.state.sessions.get(id).is_none_or(|session| session.turn.takes_prompt() && session.opening.is_none())
    }

    /// Starts the next prompt in line, if the session is free.
    pub(super) fn next_prompt(&mut self, key: AgentKey, id: &str) {
        while self.takes_prompt(id) && self.release_next(key, Some(id)) {}
    }

    /// A prompt has gone to the agent, by `prompt` or raw.
    pub(super) fn begin_turn(&mut self, key: AgentKey, id: &str, prompt: Prompt, mut params: Value) {
        self.stamp(id);
        let mut moment = self.moment(id);
        moment.sequence -= 1;
        let request = prompt.caller.filter(|caller| caller.is_layer()).map(|caller| caller.id);
        self.notice_of_session(id, Notice::TurnBegan { call: prompt.call.clone(), request, moment });
        self.edit_agent(key).is_replaying = false;
        self.edit_agent(key).has_worked = true;
        let agent = &self.state.agents[&key];
        let session = self.state.sessions.edit_held(id);
        session.draft = false;
        session.clear_attention();
        let text = |field: &str| params["_meta"]["alwith"][field].as_str().map(str::to_owned);
        if let Some(execution) = text("executionId") {
            session.execution = Some((execution, text("executionRole")));
        }
        if agent.v2() {
            return session.turn.prompt_v2(prompt);
        }
        // No other write has the number of this prompt's.
        let message_id = format!("alwith-{}-{}", key.0, agent.counter);
        let steps = session.turn.prompt_v1(prompt, message_id, params["prompt"].take());
        self.take_steps(key, id, steps);
        self.report_for_v1(key, id, self.waits_on_user(key, id));
    }

    /// Adds the `running` or `requires_action` that a v2 agent would have sent by now.
    pub(super) fn report_for_v1(&mut self, key: AgentKey, id: &str, has_question: bool) {
        if !self.agent(key).v2()
            && let Some(state) = self.state.sessions[id].turn.unreported_state(has_question)
        {
            self.state.sessions.edit_held(id).turn.report(state);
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
        if self.state.sessions.holder(id) != Some(key) {
            return;
        }
        let v2 = self.agent(key).v2();
        let turn = &mut self.state.sessions.edit_held(id).turn;
        let steps = if v2 { turn.answered_v2(call, answer) } else { turn.answered_v1(call, answer) };
        self.take_steps(key, id, steps);
        self.next_prompt(key, id);
    }

    /// A v2 agent's `state_update`.
    pub(super) fn state_reported(&mut self, key: AgentKey, id: &str, update: &Value) {
        let session = self.state.sessions.edit_held(id);
        session.background.report(&update["background"], &session.tools, self.clock.now);
        let state = match update["state"].as_str() {
            Some("running") => Activity::Running,
            Some("requires_action") => Activity::RequiresAction,
            Some("idle") => {
                let steps = session.turn.idle(update);
                self.take_steps(key, id, steps);
                return self.next_prompt(key, id);
            }
            _ => return,
        };
        session.turn.report(state);
        session.clear_attention();
        if !self.agent(key).has_worked {
            self.edit_agent(key).has_worked = true;
        }
    }

    fn take_steps(&mut self, key: AgentKey, id: &str, steps: Vec<Step>) {
        for step in steps {
            match step {
                Step::Synthesize(update) => self.synthesize(key, id, update),
                Step::Accept { message_id, token } => {
                    let agent_id = self.agent(key).id.clone();
                    let event = RuntimeEvent::PromptAccepted {
                        agent_id,
                        session_id: id.into(),
                        message_id,
                        token,
                        position: None,
                    };
                    self.emit(&Scope::of(key, Some(id)), &event);
                }
                Step::CancelQuestions => self.cancel_questions(key, id, false),
                Step::End => {
                    self.stamp(id);
                    let session = self.state.sessions.edit_held(id);
                    session.unread |= session.parent.is_none() && session.opening.is_none();
                }
                Step::Finish(call, end) => self.notice_turn_end(id, call, end),
                Step::Respond(caller, outcome) => self.respond(caller, outcome),
            }
        }
    }

    pub(super) fn notice_turn_end(&mut self, id: &str, call: String, end: Result<Value, ResponseError>) {
        self.notice_of_session(id, Notice::TurnEnded { call, end, moment: self.moment(id) });
    }

    pub(super) fn cancel_for_client(&mut self, key: AgentKey, id: &str) -> Result<(), ResponseError> {
        self.cancel(key, id)?;
        if self.state.sessions.holder(id) == Some(key) {
            self.notice_of_session(id, Notice::Cancelled);
        }
        Ok(())
    }

    pub(super) fn cancel(&mut self, key: AgentKey, id: &str) -> Result<(), ResponseError> {
        self.notify(key, Outgoing::new(cancel_frame(id)))
    }

    /// `session/cancel` has gone to the agent.
    pub(super) fn cancelled(&mut self, key: AgentKey, id: &str, answers_questions: bool) {
        self.end_waiting(key, Some(id), &Ok(CANCELLED.into()));
        let deadline = self.clock.deadline(self.config.limits.cancel_timeout);
        self.state.sessions.edit_held(id).turn.cancel(deadline, answers_questions);
        if answers_questions {
            self.cancel_questions(key, id, !self.agent(key).v2());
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
        for (key, id) in self.state.sessions.held() {
            if !self.state.sessions[&id].turn.cancel_deadline().is_some_and(|deadline| self.clock.is_due(deadline)) {
                continue;
            }
            let error = self.cancel_unconfirmed(&id);
            let steps = self.state.sessions.edit_held(&id).turn.give_up(&error);
            self.take_steps(key, &id, steps);
            self.abandon_calls(key, |purpose| matches!(purpose, Purpose::Prompt { session } if *session == id), &error);
            self.end_waiting(key, Some(&id), &Err(error));
        }
    }
}

/// The notification that cancels the turn of `session`.
pub fn cancel_frame(session: &str) -> Value {
    message(None, "session/cancel", Some(json!({"sessionId": session})))
}
