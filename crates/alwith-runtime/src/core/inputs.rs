//! Frames on their way to an agent: numbered, stored until its pipe takes them, and sent again after a restart.

use std::time::Duration;

use alwith_api::{Reason, ResponseError};
use serde_json::json;

use super::state::{AgentKey, Input, Reply};
use super::{Core, Effect, secrets, to_json};
use crate::config::limits::too_large;

/// How long the writer of a raw frame waits to hear whether the write worked. An agent that is not reading gets the
/// frame later, or never; neither may hang its owner.
const RECEIPT: Duration = Duration::from_secs(1);

impl Core {
    /// Whether the agent can be given `bytes` more.
    pub(super) fn check_room(&mut self, key: AgentKey, bytes: usize) -> Result<(), ResponseError> {
        let (agent, limit) = (&self.state.agents[&key], self.config.limits.max_input);
        if let Some(why) = agent.stdin_closed.clone() {
            return Err(self.report_write_failure(key, &why));
        }
        if agent.unread + bytes > limit {
            return Err(too_large(&format!("the unread input of agent {}", agent.id), limit, "max-input"));
        }
        Ok(())
    }

    pub(super) fn queue_input(&mut self, key: AgentKey, mut input: Input) {
        let stalled = self
            .state
            .inputs
            .of(key)
            .next()
            .is_some_and(|(_, oldest)| oldest.at + RECEIPT.as_millis() as u64 <= self.now);
        if let Some(caller) = input.receipt.take_if(|_| stalled) {
            self.respond(caller, Ok("null".into()));
        } else if input.receipt.is_some() {
            self.deadline(RECEIPT);
        }
        let agent = self.state.agents.edit(&key).expect("a live agent");
        let number = agent.next_number();
        agent.unread += input.bytes;
        if let Some(line) = input.line.as_ref().or(input.secret.as_ref()).filter(|_| agent.linked) {
            self.out.effects.push(Effect::Write(key, number, line.clone()));
        }
        self.state.inputs.insert((key, number), input);
        self.out.state_changed = true;
    }

    fn remove_input(&mut self, key: AgentKey, number: u64) -> Option<Input> {
        let input = self.state.inputs.remove(&(key, number))?;
        self.state.agents.edit(&key)?.unread -= input.bytes;
        Some(input)
    }

    fn oldest_input(&self, key: AgentKey) -> Option<u64> {
        self.state.inputs.of(key).next().map(|(number, _)| *number)
    }

    pub(super) fn written(&mut self, key: AgentKey, up_to: u64) {
        while let Some(number) = self.oldest_input(key).filter(|number| *number <= up_to) {
            if let Some(caller) = self.remove_input(key, number).and_then(|input| input.receipt) {
                self.respond(caller, Ok("null".into()));
            }
        }
    }

    pub(super) fn write_failed(&mut self, key: AgentKey, why: &str) {
        self.state.agents.edit(&key).expect("a live agent").stdin_closed = Some(why.to_owned());
        let error = self.report_write_failure(key, why);
        while let Some(input) = self.oldest_input(key).and_then(|number| self.remove_input(key, number)) {
            self.fail_input(key, input, &error);
        }
    }

    fn report_write_failure(&mut self, key: AgentKey, why: &str) -> ResponseError {
        let message =
            format!("cannot write to agent {}, which has closed its stdin: {why}", self.state.agents[&key].id);
        self.log_local(
            key,
            &json!({"jsonrpc": "2.0", "method": "_alwith/runtimeError", "params": {"message": message}}).to_string(),
        );
        ResponseError::refused(Reason::AgentExited, message)
    }

    /// Sends what a keeper has not taken. What held a secret is gone if another runtime queued it.
    pub(super) fn resend_inputs(&mut self, key: AgentKey, taken: u64) {
        let untaken = self.state.inputs.of(key).filter(|(number, _)| **number > taken);
        let untaken: Vec<_> =
            untaken.map(|(number, input)| (*number, input.line.clone().or(input.secret.clone()))).collect();
        let mut lost = Vec::new();
        for (number, line) in untaken {
            match line {
                Some(line) => self.out.effects.push(Effect::Write(key, number, line)),
                None => lost.extend(self.remove_input(key, number)),
            }
        }
        for mut input in lost {
            self.out.state_changed = true;
            input.reopen.take().into_iter().for_each(|question| self.reopen(key, question));
            self.fail_input(key, input, &secrets::lost());
        }
    }

    fn fail_input(&mut self, key: AgentKey, input: Input, error: &ResponseError) {
        input.receipt.into_iter().for_each(|caller| self.respond(caller, Err(error.clone())));
        let Some((id, call)) =
            input.call.and_then(|id| self.state.calls.remove(&(key, id.clone())).map(|call| (id, call)))
        else {
            return;
        };
        if call.reply == Reply::Inbound {
            self.log_local(key, &format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, to_json(error)));
        }
        self.call_ended(key, &id, call, Err(error.clone()));
    }

    pub(super) fn expire_receipts(&mut self) {
        let awaited = self.state.inputs.iter().filter(|(_, input)| input.receipt.is_some());
        for (key, at) in Vec::from_iter(awaited.map(|(key, input)| (*key, input.at))) {
            if self.due(at + RECEIPT.as_millis() as u64)
                && let Some(caller) = self.state.inputs.edit(&key).and_then(|input| input.receipt.take())
            {
                self.respond(caller, Ok("null".into()));
            }
        }
    }
}
