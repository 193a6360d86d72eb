//! Which agent holds which session, the epochs of its history, and its deletion.

use alwith_api::{Reason, ResponseError, RuntimeEvent};
use serde_json::Value;

use super::requests::{Handled, LATER, now};
use super::state::turn::{self, CANCELLED};
use super::state::{AgentKey, Caller, ConversationKey, Erasure, Scope, Session, Work};
use super::{Core, Notice, refuse};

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
        let mut conversation = session.conversation;
        if is_new {
            // A session that was deleted comes back to the conversation that it had.
            if conversation == ConversationKey::default() {
                let started_for = agent.conversation.filter(|_| agent.managed);
                conversation = started_for.unwrap_or_else(|| self.state.counters.next_key());
            }
            session.created_at = self.clock.now;
            session.since = self.clock.now;
            session.last_activity_at = self.clock.now;
        }
        agent.conversation.get_or_insert(conversation);
        self.state.sessions.join(id, conversation);
        if anew || is_new {
            let session = self.state.sessions.edit_held(id);
            session.begin_epoch();
            if session.epoch > 0 {
                self.announce_epoch(key, id);
            }
        }
        self.stamp(id);
        self.state.sessions.edit_held(id)
    }

    /// Puts a held session into another conversation.
    pub(super) fn move_session(&mut self, id: &str, conversation: ConversationKey) {
        let former = self.state.sessions.join(id, conversation);
        if former != conversation {
            self.notices.push((former, Notice::SessionMoved(id.to_owned())));
            let agent = self.state.sessions.holder(id).and_then(|key| self.state.agents.edit(&key));
            if let Some(agent) = agent.filter(|agent| !agent.managed && agent.conversation == Some(former)) {
                agent.conversation = Some(conversation);
            }
        }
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
        for caller in self.lose_agent(key, id, &turn::cancelled(), None) {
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
        if let Some((idle, prompts)) = session.turn.cut(end) {
            if session.parent.is_none() {
                session.interruption = interruption.map(Into::into);
            }
            self.synthesize(key, id, idle);
            for prompt in prompts {
                self.notice_turn_end(id, prompt.call, Ok(end.clone()));
                callers.extend(prompt.caller);
            }
        }
        self.state.sessions.release(id);
        callers
    }

    /// Takes a session from an agent that lives on, and closes whatever that agent still asks about it.
    pub(super) fn let_go(&mut self, id: &str) {
        if let Some(holder) = self.state.sessions.holder(id) {
            self.closed(holder, id);
            self.refuse_questions(holder, id);
        }
    }

    /// Forgets a session and its subagents at once, and answers when their entries have left the disk too.
    pub(super) fn delete_session(&mut self, caller: Caller, id: &str) -> Handled {
        self.check_unclaimed(None, id)?;
        let Some(session) = self.state.sessions.fetch(id) else { return now(&()) };
        let conversation = session.conversation;
        self.notices.push((conversation, Notice::SessionDeleted(id.to_owned())));
        let sessions = self.state.sessions.family(id);
        self.erase(caller, conversation, sessions);
        LATER
    }

    pub(super) fn erase_conversation(&mut self, caller: Caller, conversation: ConversationKey) {
        let sessions = self.state.sessions.all_in(conversation);
        // Nothing may be labelled with the conversation after this.
        if let Some(request) = self.state.requests.edit(&(caller.client, caller.id)) {
            request.scope = Scope::default();
        }
        self.erase(caller, conversation, sessions.clone());
        for id in &sessions {
            if let Some(session) = self.state.sessions.edit(id) {
                session.conversation = ConversationKey::default();
            }
        }
        self.reassign_agents(conversation);
    }

    /// An agent that outlives its conversation goes to another that it serves. Else the next session that it spoke of
    /// would bring the deleted one back.
    fn reassign_agents(&mut self, deleted: ConversationKey) {
        let own = self.state.agents.iter().filter(|(_, agent)| agent.conversation == Some(deleted));
        for key in Vec::from_iter(own.map(|(key, _)| *key)) {
            self.edit_agent(key).conversation = self.conversations_of(key).into_iter().find(|other| *other != deleted);
        }
    }

    fn erase(&mut self, caller: Caller, conversation: ConversationKey, sessions: Vec<String>) {
        for id in &sessions {
            self.let_go(id);
            self.state.sessions.wipe(id);
        }
        for key in self.state.sessions.archive.agents(conversation) {
            self.recent_exits.retain(|exit| exit.key != key);
            if let Some(agent) = self.state.agents.edit(&key) {
                agent.stderr.clear();
            }
        }
        let turns_before = self.state.counters.next_key();
        let erasure = Erasure { sessions, conversation, before: self.out.batch.head, turns_before };
        self.ask_for_work(caller, Work::Erase(erasure));
    }
}
