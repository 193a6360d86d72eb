//! Carries on from a journal with rows that cannot be read. Such a row costs the agent that it belonged to at most.

use std::collections::BTreeSet;

use alwith_api::Reason;

use super::state::{Agent, AgentKey, Caller, Damage};
use super::{Core, refuse};

const WHY: &str = "what the journal had stored about it was damaged";

impl Core {
    pub(super) fn repair(&mut self) {
        let mut untracked = self.agents_without_a_row();
        for damage in std::mem::take(&mut self.state.damage) {
            match damage {
                Damage::Agent(key) => untracked.extend([key]),
                Damage::Session(id) => {
                    let requests = self.state.requests.values().filter(|it| it.scope.session.as_ref() == Some(&id));
                    untracked.extend(requests.filter_map(|request| request.scope.agent));
                    // This stores what could be salvaged of it.
                    self.state.sessions.edit(&id);
                }
                Damage::Other => self.fail_requests_without_agent(),
            }
        }
        for key in untracked {
            if !self.state.agents.contains_key(&key) {
                // A stand-in, so that it ends as any agent does.
                let sessions = self.state.sessions.of(key);
                let id = sessions.iter().find_map(|id| self.state.sessions[id].agent_id.clone());
                self.state.agents.insert(key, Agent { id: id.unwrap_or_default(), ..Agent::default() });
            }
            self.give_up_on(key, WHY.into());
        }
        self.recount_queued_bytes();
    }

    /// The agents that other rows speak of, and that have none of their own.
    fn agents_without_a_row(&self) -> BTreeSet<AgentKey> {
        let state = &self.state;
        let mut named = BTreeSet::from_iter(state.sessions.held().into_iter().map(|(agent, _)| agent));
        named.extend(state.calls.keys().chain(state.questions.keys()).map(|(agent, _)| *agent));
        named.extend(state.writes.keys().chain(state.waiting.keys()).map(|(agent, _)| *agent));
        named.extend(state.requests.values().filter_map(|request| request.scope.agent));
        named.retain(|agent| !state.agents.contains_key(agent));
        named
    }

    /// Any of these may have been waiting on the row that is lost.
    fn fail_requests_without_agent(&mut self) {
        let open = self.state.requests.iter().filter(|(_, request)| request.scope.agent.is_none());
        for caller in Vec::from_iter(open.map(|(&(client, id), _)| Caller { client, id })) {
            self.respond(caller, refuse(Reason::OutcomeUnknown, format!("this request is lost: {WHY}")));
        }
    }
}
