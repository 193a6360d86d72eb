//! The ways out: cancel, stop and delete. None of them waits for an agent to answer.

use alwith_api::{Reason, ResponseError, RuntimeEvent, TurnState};

use super::commands::Reply;
use super::driver::Driver;
use super::rows::{Configuring, Conversation, Import, Until, WorktreeState};
use crate::core::state::{AgentKey, Caller};
use crate::core::{Directive, foreign_error, no_conversation, to_json};

pub(super) fn deleted(conversation: &Conversation) -> ResponseError {
    no_conversation(&conversation.id)
}

fn stopped(conversation: &Conversation) -> ResponseError {
    let message = format!("the agent of conversation {} was stopped", conversation.id);
    let mut error = ResponseError::refused(Reason::AgentExited, message);
    if let Some(data) = &mut error.data {
        data["stopped"] = true.into();
    }
    error
}

impl Driver<'_> {
    pub fn cancel(&mut self) -> Reply {
        self.withdraw_all();
        self.cancel_running(None);
        Reply::Null
    }

    pub fn stop(&mut self, caller: Caller) -> Reply {
        self.withdraw_all();
        self.let_agents_go(&stopped(&self.it));
        self.wait(caller, Until::Stopped);
        Reply::Later
    }

    /// `stop` or `stopSession` is ending one of its agents.
    pub fn stopped_from_below(&mut self) {
        let is_stopping = |agent: AgentKey| self.core.state.agents.get(&agent).is_none_or(|it| it.stopping.is_some());
        if self.holder().or(self.waking_agent()).is_some_and(is_stopping) {
            self.withdraw_all();
            self.let_agents_go(&stopped(&self.it));
        }
    }

    /// Ends all that it has under way with agents. Whoever waits for a ready one is given `error`.
    pub fn let_agents_go(&mut self, error: &ResponseError) {
        self.abort_switch(error);
        self.abandon_waking();
        self.fail_login(error);
        self.refuse_waiters(error);
        self.it.claim = None;
        self.it.login = None;
        self.it.configuring = Configuring::default();
        if let Some(running) = &mut self.it.running {
            running.verdict.get_or_insert(TurnState::Stopped);
        }
        for agent in self.core.agents_of(self.key) {
            self.let_agent_go(agent);
        }
    }

    /// Stops an agent, unless it serves other conversations too. Then this one only leaves it.
    pub fn let_agent_go(&mut self, agent: AgentKey) {
        let is_shared = self.core.conversations_of(agent).iter().any(|other| *other != self.key);
        if !is_shared || self.core.state.agents[&agent].stopping.is_some() {
            return self.stop_agent(agent);
        }
        let sessions = &self.core.state.sessions;
        let held = sessions.held_in(self.key).filter(|id| sessions.holder(id) == Some(agent));
        for id in Vec::from_iter(held.map(str::to_owned)) {
            if self.core.state.sessions.get(&id).is_some_and(|session| session.turn.is_running()) {
                self.direct(Directive::Cancel(id.clone()));
            }
            self.direct(Directive::Release(id));
        }
    }

    pub fn stop_agent(&mut self, agent: AgentKey) {
        if self.core.state.agents.contains_key(&agent) && !self.it.leaving.contains(&agent) {
            self.direct(Directive::Stop(agent));
            self.it.leaving.push(agent);
        }
    }

    /// An agent that was started for it and has lost its session, as by `session/close`, could never be found again.
    pub fn stop_spare_agent(&mut self) {
        let Some(agent) = self.it.agent else { return };
        if !self.core.state.agents.contains_key(&agent) {
            self.it.agent = None;
            self.it.configuring.is_refused = false;
        } else if !self.core.state.sessions.holds_any(agent) && self.core.owner(agent).is_none() {
            self.stop_agent(agent);
        }
    }

    pub fn delete(&mut self, caller: Caller) {
        self.withdraw_all();
        self.let_agents_go(&deleted(&self.it));
        self.it.name = None;
        self.it.deleter = Some(caller);
        self.give_up_closing_checkpoint("the conversation was deleted");
    }

    /// Deletes a conversation that could not be made as it was asked for.
    pub fn discard(&mut self) {
        if self.it.deleter.is_none() {
            let nobody = Caller::layer(self.next_number());
            self.delete(nobody);
        }
    }

    /// Erases it once its agents are gone, since their last words are to go with it.
    pub fn finish_deletion(&mut self) {
        if let Some(caller) = self.it.deleter.filter(|_| self.it.leaving.is_empty())
            && self.has_forgotten_folder()
        {
            self.direct(Directive::Erase(caller));
            self.remove();
        }
    }

    /// Takes it out of the tables, and says so. Its stored turns go with its entries.
    pub fn remove(&mut self) {
        if let Some(Import::Failed(error)) = self.it.import.take() {
            self.answer_waiters(Until::Imported, &Err(foreign_error(&error.0)));
        }
        if let WorktreeState::Failed(error) = &self.it.checkout {
            self.answer_waiters(Until::Opened, &Err(foreign_error(&error.0)));
        }
        // If its last session was deleted, nobody waits for its folder's part.
        if let Some(chore) = self.it.chore.take() {
            self.respond(chore.caller, Err(deleted(&self.it)));
        }
        self.has_forgotten_folder();
        for waiter in std::mem::take(&mut self.it.waiters) {
            let outcome = if waiter.until == Until::Stopped { Ok("null".into()) } else { Err(deleted(&self.it)) };
            self.respond(waiter.caller, outcome);
        }
        self.tables.turns.remove_all(self.key);
        self.layer.secrets.remove(&self.key);
        self.is_gone = true;
        let event = RuntimeEvent::ConversationDeleted { conversation_id: self.it.id.clone(), position: None };
        self.direct(Directive::Emit(to_json(&event)));
    }
}
