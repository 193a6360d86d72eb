//! Requests that wait their turn: for the handshake, or in a session's line of prompts.

use alwith_api::Request;

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Waiting};
use super::{Core, Outcome, secrets, to_json};

impl Core {
    /// Puts `request` in the line of `session`, or in that of the handshake.
    pub(super) fn wait(&mut self, key: AgentKey, caller: Caller, request: Request, session: Option<String>) -> Handled {
        let bytes = to_json(&request).len();
        self.check_room(key, bytes)?;
        let agent = self.state.agents.edit(&key).expect("a live agent");
        agent.unread += bytes;
        let (request, secret) =
            if secrets::may_be_in(&request) { (None, Some(request)) } else { (Some(request), None) };
        self.state.waiting.insert((key, agent.next_number()), Waiting { caller, request, secret, session, bytes });
        LATER
    }

    fn next_in_line(&mut self, key: AgentKey, session: Option<&str>) -> Option<Waiting> {
        let (&number, _) = self.state.waiting.of(key).find(|(_, waiting)| waiting.session.as_deref() == session)?;
        let waiting = self.state.waiting.remove(&(key, number))?;
        self.state.agents.edit(&key)?.unread -= waiting.bytes;
        Some(waiting)
    }

    /// Acts on the first request of a line, and tells whether there was one.
    pub(super) fn release_next(&mut self, key: AgentKey, session: Option<&str>) -> bool {
        let Some(Waiting { caller, request, secret, .. }) = self.next_in_line(key, session) else { return false };
        let handled =
            request.or(secret).ok_or_else(secrets::lost).and_then(|request| self.perform(key, caller, request));
        self.conclude(caller, handled);
        true
    }

    /// Answers every request of a line alike.
    pub(super) fn end_waiting(&mut self, key: AgentKey, session: Option<&str>, outcome: &Outcome) {
        while let Some(waiting) = self.next_in_line(key, session) {
            self.respond(waiting.caller, outcome.clone());
        }
    }
}
