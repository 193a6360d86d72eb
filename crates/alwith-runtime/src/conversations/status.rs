//! What a conversation is doing and what it waits for, worked out from both machines.

use alwith_api::{ConversationState, QuestionInfo, WaitsFor};
use serde_json::Value;

use super::driver::Driver;
use super::rows::{Json, Status};
use crate::framing::frame;

/// Every change of a conversation repeats its questions, so they are bounded.
const MAX_QUESTIONS: usize = 16;
const MAX_PARAMS_BYTES: usize = 256 * 1024;

impl Driver<'_> {
    pub fn refresh_status(&mut self) {
        let questions = self.open_questions();
        let waits_for = if questions.is_empty() { self.obstacle() } else { Some(WaitsFor::Question) };
        let agent = self.agent();
        self.it.status = Status {
            state: self.state(waits_for),
            waits_for,
            agent_id: agent.map(|(_, agent)| agent.id.clone()),
            owner: agent.and_then(|(key, _)| self.core.owner(key)).map(|(_, name)| name),
            waiting: self.waiting().count() as u64,
            questions,
            unread: self.it.status.unread,
        };
    }

    fn open_questions(&self) -> Vec<(QuestionInfo, Option<Json>)> {
        let open = self.core.questions_of(self.key).into_iter().take(MAX_QUESTIONS);
        open.map(|(_, question)| {
            let params = Some(&question.line).filter(|line| line.len() <= MAX_PARAMS_BYTES);
            let params = params.and_then(|line| frame::params_of(line)).map(|params| Json(params.to_owned()));
            (question.info(self.core.config().question_id(question), Value::Null), params)
        })
        .collect()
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
        } else if has_no_agent && self.wants_agent() && !self.has_place() {
            Some(WaitsFor::Place)
        } else {
            None
        }
    }

    fn state(&self, waits_for: Option<WaitsFor>) -> ConversationState {
        let session = self.it.session().filter(|_| self.holder().is_some()).map(|it| &self.core.state.sessions[&it.id]);
        let is_running = self.it.running.is_some() || session.is_some_and(|session| session.turn.is_running());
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
