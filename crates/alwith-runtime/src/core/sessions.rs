//! Which agent holds which session, and the epochs of its history.

use alwith_api::{Activity, Reason, ResponseError, RuntimeEvent};
use serde_json::{Value, json};

use super::requests::{Handled, null};
use super::state::{AgentKey, Caller, Session};
use super::turns::{CANCELLED, broken};
use super::{Amendment, Core, refuse};

impl Core {
    /// A session that is about to change, fetched from the journal if need be.
    pub(super) fn session(&mut self, id: &str) -> Option<&mut Session> {
        if !self.state.sessions.contains_key(id) {
            self.state.sessions.cache(id.to_owned(), (self.archive)(id)?);
        }
        self.stale.insert(id.to_owned());
        self.out.state_changed = true;
        self.state.sessions.edit(id)
    }

    pub(super) fn holder(&self, id: &str) -> Option<AgentKey> {
        self.state.sessions.get(id)?.agent
    }

    /// `id`, if this agent holds that session.
    pub(super) fn held<'a>(&self, key: AgentKey, id: Option<&'a str>) -> Option<&'a str> {
        id.filter(|id| self.holder(id) == Some(key))
    }

    pub(super) fn check_held(&self, key: AgentKey, id: &str) -> Result<(), ResponseError> {
        if self.holder(id) == Some(key) {
            return Ok(());
        }
        let agent = &self.state.agents[&key].id;
        refuse(Reason::NoSession, format!("agent {agent} does not hold session {id}; create, load or resume it first"))
    }

    pub(super) fn check_unclaimed(&self, key: Option<AgentKey>, id: &str) -> Result<(), ResponseError> {
        match self.holder(id).filter(|holder| Some(*holder) != key) {
            Some(holder) => refuse(
                Reason::SessionClaimed,
                format!("session {id} is held by agent {}", self.state.agents[&holder].id),
            ),
            None => Ok(()),
        }
    }

    pub(super) fn sessions_of(&self, key: AgentKey) -> Vec<String> {
        self.state.sessions.iter().filter(|(_, session)| session.agent == Some(key)).map(|(id, _)| id.clone()).collect()
    }

    /// Moves a session to the top of the list.
    pub(super) fn stamp(&mut self, id: &str) {
        let stamp = self.now.max(self.state.counters.stamp + 1);
        self.state.counters.stamp = stamp;
        self.session(id).into_iter().for_each(|session| session.updated_at = stamp);
    }

    /// Gives a session to an agent. Its history starts again if `anew`, or if there is none.
    pub(super) fn claim(&mut self, key: AgentKey, id: &str, anew: bool) -> &mut Session {
        if self.session(id).is_none() {
            self.state.sessions.insert(id.to_owned(), Session::blank(0));
        }
        self.stamp(id);
        let (agent, now) = (&self.state.agents[&key], self.now);
        let session = self.state.sessions.edit(id).expect("just made");
        (session.agent, session.agent_id, session.engine) = (Some(key), Some(agent.id.clone()), agent.engine.clone());
        let existed = std::mem::replace(&mut session.exists, true);
        if !existed {
            (session.created_at, session.since, session.last_activity_at) = (now, now, now);
        }
        if anew || !existed {
            (session.epoch, session.sequence) = (session.epochs, 0);
            session.epochs += 1;
            if session.epoch > 0 {
                self.announce_epoch(key, id);
            }
        }
        self.state.sessions.edit(id).expect("just made")
    }

    pub(super) fn announce_epoch(&mut self, key: AgentKey, id: &str) {
        let (agent_id, epoch) = (self.state.agents[&key].id.clone(), self.state.sessions[id].epoch);
        self.emit(Some(key), &RuntimeEvent::EpochChanged { agent_id, session_id: id.into(), epoch, position: None });
    }

    /// The agent has answered `session/new` or `session/fork`.
    pub(super) fn created(
        &mut self,
        key: AgentKey,
        result: &Value,
        cwd: String,
        draft: bool,
        continues: Option<String>,
    ) -> Result<(), ResponseError> {
        let Some(id) = result["sessionId"].as_str() else {
            return refuse(
                Reason::NoSession,
                format!("agent {} answered without a sessionId", self.state.agents[&key].id),
            );
        };
        self.check_unclaimed(Some(key), id)?;
        let known = self.state.sessions.get(id).filter(|session| session.agent.is_some());
        if known.is_some_and(|session| !session.provisional && (session.busy() || session.opening.is_some())) {
            return refuse(
                Reason::SessionClaimed,
                format!("the agent gave a new session the id {id}, which is in use"),
            );
        }
        let begun = known.is_some_and(|session| session.provisional);
        let session = self.claim(key, id, !begun);
        (session.provisional, session.cwd, session.draft) = (false, cwd, draft);
        (session.unread, session.interruption, session.continues) = (false, None, continues);
        self.options_answered(key, id, result);
        Ok(())
    }

    pub(super) fn child_announced(&mut self, key: AgentKey, parent: &str, update: &Value) {
        let Some(id) = update["sessionId"].as_str().filter(|id| *id != parent) else { return };
        let (cwd, opening) = (self.state.sessions[parent].cwd.clone(), &self.state.sessions[parent].opening);
        if self.holder(id).is_none() {
            let child = self.claim(key, id, opening.as_ref().is_some_and(|opening| opening.replay));
            child.cwd = update["cwd"].as_str().map_or(cwd, Into::into);
        }
        if let Some(child) = self.session(id).filter(|child| child.agent == Some(key)) {
            (child.parent, child.provisional) = (Some(parent.to_owned()), false);
            if let Some(title) = update["title"].as_str() {
                child.title = title.to_owned();
                self.remember_title(parent, id, title);
            }
        }
    }

    /// The agent has closed a session at the application's request.
    pub(super) fn closed(&mut self, key: AgentKey, id: &str) {
        if self.holder(id) != Some(key) {
            return;
        }
        self.end_waiting(key, Some(id), &Ok(CANCELLED.into()));
        self.cancel_questions(key, id, true);
        self.abort_opening(key, id);
        for caller in self.cut_turn(key, id, json!({"stopReason": "cancelled"})) {
            self.respond(caller, Ok(CANCELLED.into()));
        }
        self.release(id);
    }

    /// The session's agent is gone; gives those who waited for its turn.
    pub(super) fn lose_agent(
        &mut self,
        key: AgentKey,
        id: &str,
        error: &ResponseError,
        interruption: &str,
    ) -> Vec<Caller> {
        self.abort_opening(key, id);
        if let Some(session) = self.session(id).filter(|session| session.busy() && session.parent.is_none()) {
            session.interruption = Some(interruption.to_owned());
        }
        let callers = self.cut_turn(key, id, broken(error));
        self.release(id);
        callers
    }

    pub(super) fn release(&mut self, id: &str) {
        let Some(session) = self.session(id) else { return };
        (session.agent, session.agent_id, session.provisional, session.guess) = (None, None, false, None);
        (session.reported, session.cancel) = (Activity::Idle, None);
        session.echoes.clear();
        session.declared_tasks.clear();
        session.reported_tasks.clear();
        session.options.clear();
    }

    pub(super) fn set_title(&mut self, id: &str, title: String, keep: bool) -> Handled {
        match self.session(id).filter(|session| session.exists) {
            Some(session) => (session.title, session.keeps_title) = (title, keep),
            None => return refuse(Reason::NoSession, format!("there is no session {id}")),
        }
        null()
    }

    pub(super) fn delete_session(&mut self, id: &str) -> Handled {
        self.check_unclaimed(None, id)?;
        if let Some(session) = self.session(id) {
            *session = Session::blank(session.epochs);
            self.out.amendments.push(Amendment::Erase(id.to_owned(), self.out.batch.head));
        }
        null()
    }
}
