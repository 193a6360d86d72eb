//! Which agent holds which session, the epochs of its history, and its deletion.

use alwith_api::{Reason, ResponseError, RuntimeEvent};
use serde_json::{Value, json};

use super::requests::{Handled, now};
use super::state::turn::CANCELLED;
use super::state::{AgentKey, Caller, Erasure, Scope, Session, Work};
use super::{Core, refuse};

impl Core {
    pub(super) fn check_held(&self, key: AgentKey, id: &str) -> Result<(), ResponseError> {
        if self.state.sessions.holder(id) == Some(key) {
            return Ok(());
        }
        let agent = &self.agent(key).id;
        refuse(Reason::NoSession, format!("agent {agent} does not hold session {id}; create, load or resume it first"))
    }

    pub(super) fn check_unclaimed(&self, key: Option<AgentKey>, id: &str) -> Result<(), ResponseError> {
        match self.state.sessions.holder(id).filter(|holder| Some(*holder) != key) {
            Some(holder) => {
                refuse(Reason::SessionClaimed, format!("session {id} is held by agent {}", self.agent(holder).id))
            }
            None => Ok(()),
        }
    }

    /// Moves a session to the top of the list.
    pub(super) fn stamp(&mut self, id: &str) {
        let stamp = self.state.counters.next_stamp(self.clock.now);
        self.state.sessions.edit_held(id).updated_at = stamp;
    }

    /// Gives a session to an agent. Its history starts again if `anew`, or if there is none.
    pub(super) fn claim(&mut self, key: AgentKey, id: &str, anew: bool) -> &mut Session {
        let agent = self.state.agents.edit(&key).expect("a live agent");
        let session = self.state.sessions.hold(id, key);
        session.agent_id = Some(agent.id.clone());
        session.engine.clone_from(&agent.engine);
        let is_new = !std::mem::replace(&mut session.exists, true);
        if is_new {
            session.conversation = self.state.counters.next_key();
            session.created_at = self.clock.now;
            session.since = self.clock.now;
            session.last_activity_at = self.clock.now;
        }
        agent.conversation.get_or_insert(session.conversation);
        if anew || is_new {
            session.begin_epoch();
            if session.epoch > 0 {
                self.announce_epoch(key, id);
            }
        }
        self.stamp(id);
        self.state.sessions.edit_held(id)
    }

    pub(super) fn announce_epoch(&mut self, key: AgentKey, id: &str) {
        let event = RuntimeEvent::EpochChanged {
            agent_id: self.agent(key).id.clone(),
            session_id: id.into(),
            epoch: self.state.sessions[id].epoch,
            position: None,
        };
        self.emit(&Scope::of(key, Some(id)), &event);
    }

    /// The agent has closed a session at the application's request.
    pub(super) fn closed(&mut self, key: AgentKey, id: &str) {
        if self.state.sessions.holder(id) != Some(key) {
            return;
        }
        self.end_waiting(key, Some(id), &Ok(CANCELLED.into()));
        self.cancel_questions(key, id, true);
        for caller in self.lose_agent(key, id, &json!({"stopReason": "cancelled"}), None) {
            self.respond(caller, Ok(CANCELLED.into()));
        }
    }

    /// Takes a session from its agent. A running turn gets `end`; gives those who waited for it.
    pub(super) fn lose_agent(
        &mut self,
        key: AgentKey,
        id: &str,
        end: &Value,
        interruption: Option<&str>,
    ) -> Vec<Caller> {
        self.abort_opening(key, id);
        let session = self.state.sessions.edit_held(id);
        let mut callers = Vec::new();
        if let Some((idle, waiting)) = session.turn.cut(end) {
            if session.parent.is_none() {
                session.interruption = interruption.map(Into::into);
            }
            self.synthesize(key, id, idle);
            callers = waiting;
        }
        self.state.sessions.release(id);
        callers
    }

    /// Forgets a session and its subagents at once, and answers when their entries have left the disk too.
    pub(super) fn delete_session(&mut self, caller: Caller, id: &str) -> Handled {
        self.check_unclaimed(None, id)?;
        let Some(session) = self.state.sessions.fetch(id) else { return now(&()) };
        let conversation = session.conversation;
        let sessions = self.state.sessions.family(id);
        for id in &sessions {
            if let Some(holder) = self.state.sessions.holder(id) {
                self.closed(holder, id);
                self.refuse_questions(holder, id);
            }
            self.state.sessions.wipe(id);
        }
        for key in self.state.sessions.archive.agents(conversation) {
            self.recent_exits.retain(|exit| exit.key != key);
            if let Some(agent) = self.state.agents.edit(&key) {
                agent.stderr.clear();
            }
        }
        self.ask_for_work(caller, Work::Erase(Erasure { sessions, conversation, before: self.out.batch.head }))
    }
}
