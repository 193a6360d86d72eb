//! What a conversation is doing and what it waits for, worked out from both machines.

use alwith_api::{ConversationState, WaitsFor};
use serde_json::Value;

use super::driver::Driver;
use super::rows::{Json, Status};
use crate::core::id_key;
use crate::core::state::AgentKey;
use crate::framing::frame;

/// Every change of a conversation repeats its questions, so they are bounded.
const MAX_QUESTIONS: usize = 16;
const MAX_PARAMS_BYTES: usize = 256 * 1024;

impl Driver<'_> {
    pub fn refresh_status(&mut self) {
        self.refresh_questions();
        let questions = std::mem::take(&mut self.it.status.questions);
        let waits_for = if questions.is_empty() { self.obstacle() } else { Some(WaitsFor::Question) };
        let question_keys = std::mem::take(&mut self.it.status.question_keys);
        let agent = self.agent();
        self.it.status = Status {
            state: self.state(waits_for),
            waits_for,
            agent_id: agent.map(|(_, agent)| agent.id.clone()),
            owner: agent.and_then(|(key, _)| self.core.owner(key)).map(|(_, name)| name),
            waiting: self.waiting().count() as u64,
            questions,
            question_keys,
            unread: self.it.status.unread,
        };
    }

    fn refresh_questions(&mut self) {
        let status = &self.it.status;
        // An agent may have thousands open, and a further one changes nothing in a list that is full.
        let is_open = |(agent, name, position): &(AgentKey, String, u64)| {
            self.core.state.questions.get(&(*agent, name.clone())).is_some_and(|it| it.position == *position)
        };
        if status.question_keys.len() == MAX_QUESTIONS && status.question_keys.iter().all(is_open) {
            return;
        }
        let open = self.core.questions_of(self.key).into_iter();
        let shown = Vec::from_iter(open.filter(|(_, question)| !self.is_held(question)).take(MAX_QUESTIONS));
        let status = &mut self.it.status;
        status.questions.clear();
        status.question_keys.clear();
        for (agent, question) in shown {
            let params = Some(&question.line).filter(|line| line.len() <= MAX_PARAMS_BYTES);
            let params = params.and_then(|line| frame::params_of(line)).map(|params| Json(params.to_owned()));
            status.questions.push((question.info(self.core.config().question_id(question), Value::Null), params));
            status.question_keys.push((agent, id_key(&question.id), question.position));
        }
    }

    /// What keeps it from getting a ready agent.
    fn obstacle(&self) -> Option<WaitsFor> {
        let has_no_agent = self.agent().is_none() && self.it.waking.is_none();
        if self.it.login.is_some() {
            Some(WaitsFor::Login)
        } else if self.it.configuring.is_refused {
            Some(WaitsFor::Options)
        } else if has_no_agent && self.lacks_secrets() {
            Some(WaitsFor::Launch)
        } else if self.it.ticket.is_some() && self.it.running.is_none() {
            Some(WaitsFor::Place)
        } else {
            None
        }
    }

    fn state(&self, waits_for: Option<WaitsFor>) -> ConversationState {
        let session = self.it.session().filter(|_| self.holder().is_some()).map(|it| &self.core.state.sessions[&it.id]);
        let is_running = self.it.current_turn().is_some() || session.is_some_and(|session| session.turn.is_running());
        match waits_for {
            Some(WaitsFor::Launch) if !self.wants_agent() => ConversationState::Asleep,
            Some(WaitsFor::Place) => ConversationState::Starting,
            Some(_) => ConversationState::RequiresAction,
            None if is_running => ConversationState::Running,
            None if self.it.waking.is_some() || self.wants_agent() => ConversationState::Starting,
            None if session.is_some() => ConversationState::Idle,
            None => ConversationState::Asleep,
        }
    }
}
