//! The running turn: giving it to the agent, its time limit, and its outcome.

use alwith_api::session::transcript;
use alwith_api::{PromptParams, Reason, Request, ResponseError, TurnCost, TurnState};
use serde_json::{Value, json};

use super::driver::Driver;
use super::rows::{Carry, Json, Running, Span, Turn, read};
use crate::core::state::{AgentKey, Cost};
use crate::core::{Directive, Moment, Outcome, foreign_error};

/// Whether a prompt is a slash command, which an agent knows only at the start of a prompt.
fn is_command(prompt: &[Value]) -> bool {
    let first_word = prompt.first().and_then(|block| block["text"].as_str()?.split_whitespace().next());
    first_word.and_then(|word| word.strip_prefix('/')).is_some_and(|name| !name.is_empty() && !name.contains('/'))
}

/// A turn's own cost, from what its session had cost before it and after.
fn cost_of_turn(before: Option<Cost>, after: Option<Cost>, span: &Span, usage: &Value) -> Option<TurnCost> {
    let after = after.filter(|cost| cost.sequence > span.from)?;
    let has_used_tokens = usage["totalTokens"].as_u64().is_some_and(|tokens| tokens > 0);
    let has_gone_on = |before: &Cost| {
        // A new process that has worked and still names the same total has lost that total.
        let must_rise = has_used_tokens && before.agent != after.agent;
        before.currency == after.currency
            && (before.amount < after.amount || (before.amount == after.amount && !must_rise))
    };
    let amount = after.amount - before.filter(has_gone_on).map_or(after.began_at, |before| before.amount);
    // The difference of two sums has noise in its last digits.
    Some(TurnCost { amount: (amount * 1e12).round() / 1e12, currency: after.currency })
}

fn timed_out(turn: &Turn) -> ResponseError {
    let limit = humantime::format_duration(std::time::Duration::from_millis(turn.timeout_ms.unwrap_or_default()));
    ResponseError::refused(Reason::TurnTimeout, format!("the turn did not end within {limit} (timeoutMs)"))
}

/// Gives a turn its outcome, with the stop reason that goes with `state` unless the agent's is to stand.
fn close(turn: &mut Turn, state: TurnState, error: Option<&ResponseError>, now: u64) {
    turn.state = state;
    turn.ended_at = Some(now);
    turn.error = error.map(Json::of);
    match state {
        TurnState::Failed => turn.stop_reason = Some("error".into()),
        TurnState::Cancelled | TurnState::Withdrawn => turn.stop_reason = Some("cancelled".into()),
        TurnState::Stopped => turn.stop_reason = Some("stopped".into()),
        TurnState::TimedOut => {
            turn.stop_reason = Some("timeout".into());
            turn.error = Some(Json::of(&timed_out(turn)));
        }
        _ => {}
    }
}

impl Driver<'_> {
    /// Gives a ready agent the first waiting turn, if its session is free.
    pub fn start_next_turn(&mut self, agent: AgentKey) {
        let (Some(id), Some(session)) = (self.first_waiting().cloned(), self.it.session()) else { return };
        let session_id = session.id.clone();
        let turn = &self.core.state.sessions[&session_id].turn;
        // An agent that ignores a cancel has the prompt refused at once, which is better than a wait without end.
        if self.it.running.is_some() || !self.has_transcript_ready() || !(turn.takes_prompt() || turn.ignores_cancel())
        {
            return;
        }
        let Some(files) = self.files_before_turn() else { return };
        let now = self.now();
        let Some(turn) = self.edit_turn(&id, false) else { return };
        turn.files = files;
        turn.state = TurnState::Running;
        turn.started_at = Some(now);
        let mut prompt: Vec<Value> = read(&turn.prompt).unwrap_or_default();
        let meta = read(&turn.prompt_meta);
        let mut brings_transcript = false;
        if let Carry::Ready(text) = &self.it.carry
            && !is_command(&prompt)
        {
            prompt.insert(0, json!({"type": "text", "text": transcript::wrap(text)}));
            brings_transcript = true;
        }
        let params = PromptParams { session_id, prompt, meta, token: Some(id.clone()), ..PromptParams::default() };
        let request = Some(self.ask(agent, Request::Prompt(params)));
        self.it.running = Some(Running { brings_transcript, ..Running::new(id, request) });
    }

    /// A prompt has gone to the agent.
    pub fn turn_began(&mut self, call: String, request: Option<u64>, moment: Moment) {
        self.session_changed(&moment.session);
        if self.it.running.is_none() && self.it.session().is_some_and(|session| session.id == moment.session) {
            self.give_up_closing_checkpoint("the next prompt went to the agent before the folder was recorded");
            self.it.opening = None;
            let turn = Turn { state: TurnState::Running, started_at: Some(self.now()), ..Turn::default() };
            let turn = self.add_turn(None, turn);
            self.it.running = Some(Running::new(turn, request));
        }
        // A raw prompt may join a turn that is running, and is then part of it.
        let Some(running) = self.it.running.as_mut().filter(|it| it.request == request && it.call.is_none()) else {
            return;
        };
        running.call = Some(call);
        running.cost_before = moment.cost;
        let id = running.turn.clone();
        if let Some(turn) = self.edit_turn(&id, false) {
            turn.span = Some(Span { session: moment.session, epoch: moment.epoch, from: moment.sequence, end: None });
            turn.prompt = None;
            turn.prompt_meta = None;
        }
        self.note_overlaps(Some(&id));
        self.it.failed = false;
        self.it.error = None;
    }

    pub fn turn_ended(&mut self, call: &str, end: Result<Value, ResponseError>, moment: Moment) {
        let turns = &self.tables.turns;
        let is_it = |running: &mut Running| {
            let span = turns.get(&(self.key, running.turn.clone())).and_then(|turn| turn.span.as_ref());
            running.call.as_deref() == Some(call) && span.is_none_or(|span| span.session == moment.session)
        };
        let Some(running) = self.it.running.take_if(is_it) else { return };
        let was_refused = end.is_err();
        let end = end.unwrap_or_else(|error| crate::core::state::turn::broken(&error));
        let has_failed = matches!(end["stopReason"].as_str(), Some("error" | "_error"));
        let error = has_failed.then(|| match &end["error"] {
            Value::Null => ResponseError::new(-32603, "the agent ended the turn with an error, and gave no cause"),
            error => foreign_error(&error.to_string()),
        });
        let state = match running.verdict {
            Some(verdict) => verdict,
            None if end["_meta"]["alwith"]["stopped"] == true => TurnState::Stopped,
            None if has_failed => TurnState::Failed,
            None if end["stopReason"] == "cancelled" => TurnState::Cancelled,
            None => TurnState::Completed,
        };
        if let Some(turn) = self.edit_turn(&running.turn, false) {
            turn.stop_reason = end["stopReason"].as_str().map(|reason| format!("{reason:.1024}"));
            turn.usage = Json::unless_null(&end["usage"]);
            turn.meta = Json::unless_null(&end["_meta"]);
            turn.rejected = was_refused || error.as_ref().is_some_and(|it| it.reason() == Some(Reason::AgentExited));
            if let Some(span) = &mut turn.span {
                span.end = Some(moment.sequence);
                turn.cost = cost_of_turn(running.cost_before, moment.cost, span, &end["usage"]);
            }
        }
        // An agent may forget the prompt of a turn that broke, so the transcript then goes with the next one too.
        if running.brings_transcript && !has_failed && state != TurnState::Stopped {
            self.it.carry = Carry::Nothing;
        }
        if matches!(state, TurnState::Cancelled | TurnState::TimedOut) || running.was_cancelled {
            self.watch_for_leftovers();
        }
        self.close_turn(&running.turn, state, error.as_ref().filter(|_| state == TurnState::Failed));
    }

    /// The layer's `prompt` has been answered, though its turn has not ended: it never began, or the agent has let a
    /// cancel pass.
    pub fn prompt_failed(&mut self, outcome: Outcome) {
        let Some(running) = self.it.running.take() else { return };
        let error = outcome.err();
        let mut state =
            running.verdict.unwrap_or(if error.is_some() { TurnState::Failed } else { TurnState::Cancelled });
        let ignores_cancel = error.as_ref().is_some_and(|error| error.reason() == Some(Reason::CancelUnconfirmed));
        if let Some(agent) = self.holder().filter(|agent| ignores_cancel && self.core.owner(*agent).is_none()) {
            // Nobody is there to decide, and the next turn needs an agent that listens.
            self.let_agent_go(agent);
            if running.call.is_some() {
                state = running.verdict.unwrap_or(TurnState::Cancelled);
            }
        }
        let end = self.it.session().and_then(|it| self.core.state.sessions.get(&it.id)).map(|it| it.sequence);
        if let Some(turn) = self.edit_turn(&running.turn, true) {
            turn.rejected = state == TurnState::Failed;
            if let Some(span) = &mut turn.span {
                span.end = end;
            }
        }
        self.close_turn(&running.turn, state, error.as_ref().filter(|_| state == TurnState::Failed));
    }

    /// A session that has gone to another conversation takes the end of its turn there.
    pub fn end_turn_of_moved_session(&mut self, session: &str) {
        let turns = &self.tables.turns;
        let is_in_it = |running: &mut Running| {
            let span = turns.get(&(self.key, running.turn.clone())).and_then(|turn| turn.span.as_ref());
            span.is_some_and(|span| span.session == session)
        };
        if let Some(running) = self.it.running.take_if(is_in_it) {
            let message = format!("its agent has given the session {session:.100} to another conversation");
            let error = ResponseError::refused(Reason::SessionForgotten, message);
            self.close_turn(&running.turn, TurnState::Failed, Some(&error));
        }
    }

    /// Ends a turn that has not gone to the agent. It keeps its prompt.
    pub fn end_unrun(&mut self, id: &str, state: TurnState, error: Option<&ResponseError>) {
        if let Some(turn) = self.edit_turn(id, true) {
            turn.rejected = error.is_some();
        }
        self.end_turn(id, state, error);
    }

    pub fn end_turn(&mut self, id: &str, state: TurnState, error: Option<&ResponseError>) {
        let now = self.now();
        let Some(turn) = self.edit_turn(id, false) else { return };
        close(turn, state, error, now);
        let stored_error = turn.error.clone();
        self.report_turn_end(id);
        if state == TurnState::Withdrawn {
            return;
        }
        self.it.error = stored_error;
        self.it.failed = matches!(state, TurnState::Failed | TurnState::TimedOut);
        self.stamp();
        if let Some(error) = error.filter(|error| error.is_auth_required()) {
            self.need_login(self.holder(), error);
        }
    }

    /// Ends the running turn as `verdict` says, unless it is being ended already.
    pub fn cancel_running(&mut self, verdict: Option<TurnState>) {
        if let Some(running) = &mut self.it.running {
            running.verdict = running.verdict.or(verdict);
            running.was_cancelled = true;
        }
        if let Some(session) = self.it.session().filter(|_| self.holder().is_some()) {
            self.direct(Directive::Cancel(session.id.clone()));
        }
    }

    /// The time that a turn waits for a place does not count.
    pub fn reset_turn_timeout(&mut self) {
        if let Some(id) = self.first_waiting().cloned()
            && let Some(turn) = self.tables.turns.edit(&(self.key, id))
        {
            turn.deadline = None;
        }
    }

    /// Starts the clock of the turn that is first in the queue, and ends that turn when its time is up.
    pub fn check_turn_timeout(&mut self) {
        // The clock stands still while it waits for a place.
        while self.it.ticket.is_none() || self.it.running.is_some() {
            let running = self.it.running.as_ref();
            let Some(id) = running.map(|running| &running.turn).or(self.first_waiting()).cloned() else { return };
            let key = (self.key, id.clone());
            let Some(timeout) = self.tables.turns.get(&key).and_then(|turn| turn.timeout_ms) else { return };
            if running.is_some_and(|running| running.verdict.is_some()) {
                return;
            }
            let deadline = self.tables.turns[&key].deadline.unwrap_or(self.now().saturating_add(timeout));
            if self.tables.turns[&key].deadline.is_none()
                && let Some(turn) = self.tables.turns.edit(&key)
            {
                turn.deadline = Some(deadline);
            }
            if !self.layer.clock.is_due(deadline) {
                return;
            }
            if self.it.running.is_some() {
                return self.cancel_running(Some(TurnState::TimedOut));
            }
            self.end_unrun(&id, TurnState::TimedOut, None);
        }
    }
}
