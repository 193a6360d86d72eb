//! Frames on their way to an agent: numbered, stored until its pipe takes them, and sent again after a restart.

use alwith_api::{Reason, ResponseError};
use serde_json::json;

use super::state::{AgentKey, Millis, Reply, Write};
use super::{Core, Effect, secrets, to_json};
use crate::config::limits::too_large;

/// How long the writer of a raw frame waits to hear whether the write worked. An agent that is not reading gets the
/// frame later, or never; neither may hang its owner.
const RECEIPT: Millis = 1000;

impl Core {
    /// Whether the agent can be given `bytes` more.
    pub(super) fn check_room(&mut self, key: AgentKey, bytes: usize) -> Result<(), ResponseError> {
        let agent = self.agent(key);
        if let Some(why) = agent.stdin_closed.clone() {
            return Err(self.report_write_failure(key, &why));
        }
        let limit = self.config.limits.max_input;
        if agent.queued_bytes + bytes > limit {
            return Err(too_large(&format!("the unread input of agent {}", agent.id), limit, "max-input"));
        }
        Ok(())
    }

    pub(super) fn queue_write(&mut self, key: AgentKey, mut write: Write) {
        let is_stalled = self.state.writes.of(key).next().is_some_and(|(_, oldest)| oldest.at + RECEIPT <= write.at);
        if let Some(caller) = write.receipt.take_if(|_| is_stalled) {
            self.respond(caller, Ok("null".into()));
        } else if write.receipt.is_some() {
            self.clock.wake_at(write.at + RECEIPT);
        }
        let agent = self.edit_agent(key);
        let number = agent.next_number();
        agent.queued_bytes += write.bytes;
        if agent.linked {
            self.out.effects.extend(write.text().map(|line| Effect::Write(key, number, line)));
        }
        self.state.writes.insert((key, number), write);
    }

    fn remove_write(&mut self, key: AgentKey, number: u64) -> Option<Write> {
        let write = self.state.writes.remove(&(key, number))?;
        self.state.agents.advance(&key)?.queued_bytes -= write.bytes;
        Some(write)
    }

    fn oldest_write(&self, key: AgentKey) -> Option<u64> {
        self.state.writes.of(key).next().map(|(number, _)| *number)
    }

    pub(super) fn written(&mut self, key: AgentKey, up_to: u64) {
        while let Some(number) = self.oldest_write(key).filter(|number| *number <= up_to) {
            if let Some(caller) = self.remove_write(key, number).and_then(|write| write.receipt) {
                self.respond(caller, Ok("null".into()));
            }
        }
    }

    pub(super) fn write_failed(&mut self, key: AgentKey, why: &str) {
        self.edit_agent(key).stdin_closed = Some(why.to_owned());
        let error = self.report_write_failure(key, why);
        while let Some(write) = self.oldest_write(key).and_then(|number| self.remove_write(key, number)) {
            self.fail_write(key, write, &error);
        }
    }

    fn report_write_failure(&mut self, key: AgentKey, why: &str) -> ResponseError {
        let message = format!("cannot write to agent {}, which has closed its stdin: {why}", self.agent(key).id);
        let notice = json!({"jsonrpc": "2.0", "method": "_alwith/runtimeError", "params": {"message": message}});
        self.log_local(key, &notice.to_string());
        ResponseError::refused(Reason::AgentExited, message)
    }

    /// Sends what a keeper has not taken. What held a secret is gone if another runtime queued it.
    pub(super) fn resend_writes(&mut self, key: AgentKey, taken: u64) {
        let untaken = self.state.writes.of(key).filter(|(number, _)| **number > taken);
        let mut lost = Vec::new();
        for (number, line) in Vec::from_iter(untaken.map(|(number, write)| (*number, write.text()))) {
            match line {
                Some(line) => self.out.effects.push(Effect::Write(key, number, line)),
                None => lost.extend(self.remove_write(key, number)),
            }
        }
        for mut write in lost {
            if let Some(question) = write.reopen.take() {
                self.reopen(key, question);
            }
            self.fail_write(key, write, &secrets::lost());
        }
    }

    fn fail_write(&mut self, key: AgentKey, write: Write, error: &ResponseError) {
        if let Some(caller) = write.receipt {
            self.respond(caller, Err(error.clone()));
        }
        let Some(id) = write.call else { return };
        let Some(call) = self.state.calls.remove(&(key, id.clone())) else { return };
        if call.reply == Reply::Inbound {
            self.log_local(key, &format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, to_json(error)));
        }
        self.call_ended(key, &id, call, Err(error.clone()));
    }

    pub(super) fn expire_receipts(&mut self) {
        let awaited = self.state.writes.iter().filter(|(_, write)| write.receipt.is_some());
        for (key, at) in Vec::from_iter(awaited.map(|(key, write)| (*key, write.at))) {
            if self.clock.is_due(at + RECEIPT)
                && let Some(caller) = self.state.writes.edit(&key).and_then(|write| write.receipt.take())
            {
                self.respond(caller, Ok("null".into()));
            }
        }
    }

    pub(super) fn recount_queued_bytes(&mut self) {
        for key in Vec::from_iter(self.state.agents.keys().copied()) {
            let writes = self.state.writes.of(key).map(|(_, write)| write.bytes);
            let bytes = writes.chain(self.state.waiting.of(key).map(|(_, waiting)| waiting.bytes)).sum();
            if let Some(agent) = self.state.agents.advance(&key) {
                agent.queued_bytes = bytes;
            }
        }
    }
}
