//! Run states: worked out for a session whenever it or its agent changes, and published one by one.

use alwith_api::{MarkReadParams, Reason, RunState, SetSessionTitleParams};

use super::requests::{Handled, now};
use super::state::{AgentKey, ConversationKey};
use super::{Core, Notice, refuse};

impl Core {
    pub(super) fn agent_changed(&mut self, key: AgentKey) {
        for id in self.state.sessions.of(key) {
            self.state.sessions.mark_stale(&id);
        }
        self.notice_of_agent(key, || Notice::Agent);
    }

    /// Brings `state`, `since` and `version` up to date.
    pub(super) fn refresh_run_states(&mut self) {
        while let Some(id) = self.state.sessions.next_stale() {
            let Some(session) = self.state.sessions.get(&id) else { continue };
            let holder = session.agent.filter(|key| self.state.agents.contains_key(key));
            let has_question = holder.is_some_and(|key| self.waits_on_user(key, &id));
            if let Some(key) = holder {
                self.report_for_v1(key, &id, has_question);
            }
            let activity = self.state.sessions[&id].activity(has_question);
            if !self.state.sessions[&id].shows(activity)
                && let Some(session) = self.state.sessions.table.edit(&id)
            {
                session.show(activity, self.clock.now);
            }
            let session = &self.state.sessions[&id];
            if session.exists && session.parent.is_none() {
                self.notices.push((session.conversation, Notice::Session(id)));
            }
        }
    }

    pub(super) fn publish_run_states(&mut self) {
        for id in self.state.sessions.take_unpublished() {
            if self.state.sessions.get(&id).is_some() {
                let run_state = self.run_state(&id);
                self.state.sessions.evict(&id);
                self.out.run_states.push((id, run_state));
            }
        }
    }

    fn run_state(&self, id: &str) -> Option<(ConversationKey, RunState)> {
        let session = self.state.sessions.get(id).filter(|session| session.has_run_state())?;
        let owner = session.agent.and_then(|key| self.owner(key)).map(|(_, name)| name);
        let ports = session.agent.and_then(|key| self.state.agents.get(&key)).map(|agent| agent.ports.clone());
        Some((session.conversation, session.run_state(id, owner.unwrap_or_default(), ports.unwrap_or_default())))
    }

    pub(super) fn mark_read(&mut self, params: &MarkReadParams) -> Handled {
        if let Some(session) = self.state.sessions.edit(&params.session_id)
            && params.version.is_none_or(|seen| seen >= session.version)
        {
            session.clear_attention();
        }
        now(&())
    }

    pub(super) fn set_title(&mut self, params: SetSessionTitleParams) -> Handled {
        let Some(session) = self.state.sessions.edit(&params.session_id).filter(|session| session.exists) else {
            return refuse(Reason::NoSession, format!("there is no session {}", params.session_id));
        };
        session.title = params.title;
        session.keeps_title = params.keep == Some(true);
        now(&())
    }

    pub(super) fn release_execution(&mut self, execution: &str) -> Handled {
        let sessions = self.state.sessions.table.iter();
        let holders = sessions.filter(|(_, session)| session.execution.as_ref().is_some_and(|(id, _)| id == execution));
        let holders = Vec::from_iter(holders.map(|(id, _)| id.clone()));
        for id in &holders {
            if let Some(session) = self.state.sessions.edit(id) {
                session.execution = None;
            }
        }
        now(&!holders.is_empty())
    }
}
