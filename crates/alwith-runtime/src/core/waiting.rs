//! Requests that wait their turn: for the handshake, or in a session's line of prompts.

use alwith_api::Request;

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Waiting};
use super::{Core, Outcome, secrets};

impl Core {
    /// Puts `request` in the line of `session`, or in that of the handshake.
    pub(super) fn wait(&mut self, key: AgentKey, caller: Caller, request: &Request, session: Option<&str>) -> Handled {
        let params = request.params();
        let bytes = params.len();
        self.check_room(key, bytes)?;
        let mut waiting = Waiting {
            caller,
            method: request.method().into(),
            params: None,
            secret: None,
            session: session.map(Into::into),
            bytes,
        };
        if secrets::are_in(&params, request.describe().secrets) {
            waiting.secret = Some(params);
        } else {
            waiting.params = Some(params);
        }
        let agent = self.edit_agent(key);
        agent.queued_bytes += bytes;
        let number = agent.next_number();
        self.state.waiting.insert((key, number), waiting);
        LATER
    }

    pub(super) fn next_in_line(&mut self, key: AgentKey, session: Option<&str>) -> Option<Waiting> {
        let (&number, _) = self.state.waiting.of(key).find(|(_, waiting)| waiting.session.as_deref() == session)?;
        let waiting = self.state.waiting.remove(&(key, number))?;
        self.state.agents.advance(&key)?.queued_bytes -= waiting.bytes;
        Some(waiting)
    }

    /// Acts on the first request of a line, and tells whether there was one.
    pub(super) fn release_next(&mut self, key: AgentKey, session: Option<&str>) -> bool {
        let Some(waiting) = self.next_in_line(key, session) else { return false };
        self.release(Some(key), waiting);
        true
    }

    /// Acts on a request that has left its line.
    pub(super) fn release(&mut self, agent: Option<AgentKey>, waiting: Waiting) {
        let params = waiting.params.or(waiting.secret).ok_or_else(secrets::lost);
        let request = params.and_then(|params| Request::parse(&waiting.method, &params));
        let handled = request.and_then(|request| self.perform(waiting.caller, agent, request));
        self.conclude(waiting.caller, handled);
    }

    /// Answers every request of a line alike.
    pub(super) fn end_waiting(&mut self, key: AgentKey, session: Option<&str>, outcome: &Outcome) {
        while let Some(waiting) = self.next_in_line(key, session) {
            self.respond(waiting.caller, outcome.clone());
        }
    }
}
