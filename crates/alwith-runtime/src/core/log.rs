//! How the core writes entries: frames, events and responses.

use alwith_api::RuntimeEvent;
use serde_json::{Value, json};

use super::state::{AgentKey, Caller};
use super::{Core, Outcome, to_json};
use crate::core::entry::{Kind, Label, NewEntry};
use crate::framing::frame::{Body, Frame};

/// A frame on its way into the journal.
#[derive(Default)]
pub(super) struct Logged<'a> {
    pub kind: Kind,
    pub method: &'a str,
    pub id: Option<&'a str>,
    pub line: &'a str,
    pub params: Option<&'a str>,
    /// A session that the agent holds.
    pub session: Option<&'a str>,
    /// Whether it takes that session's next sequence.
    pub numbered: bool,
    pub lifecycle: bool,
}

impl Core {
    /// Appends a frame of `agent`, and gives its index.
    pub(super) fn log_frame(&mut self, key: AgentKey, frame: Logged) -> u64 {
        let Logged { kind, method, id, line, params, session, numbered, lifecycle } = frame;
        let agent = &self.state.agents[&key];
        let mut label =
            Label { kind, agent: agent.id.as_str(), name: method, request: id, keeper: key, ..Label::default() };
        let mut sequence = 0;
        if let Some(held) = session.and_then(|id| self.state.sessions.edit(id)) {
            label = Label { session, epoch: held.epoch, numbered, lifecycle: lifecycle && numbered, ..label };
            sequence = held.sequence;
            held.sequence += u64::from(numbered);
            held.last_activity_at = self.now;
        }
        self.out.batch.push(self.now, NewEntry { label, sequence, record: agent.record, text: line, params })
    }

    /// Appends a `session/update` that the agent did not send.
    pub(super) fn synthesize(&mut self, key: AgentKey, session: &str, mut update: Value) {
        // An agent's `_meta` may have any shape, and indexing a value that is no object would panic.
        for path in ["/_meta", "/_meta/alwith"] {
            update.pointer_mut(path).filter(|value| !value.is_object()).map(Value::take);
        }
        update["_meta"]["alwith"]["synthetic"] = true.into();
        let method = "session/update";
        let line =
            json!({"jsonrpc": "2.0", "method": method, "params": {"sessionId": session, "update": update}}).to_string();
        let (params, session) = (params_of(&line), Some(session));
        self.log_frame(
            key,
            Logged { kind: Kind::Synthetic, method, line: &line, params, session, numbered: true, ..Logged::default() },
        );
    }

    /// Appends a frame that only `inbound` shows.
    pub(super) fn log_local(&mut self, key: AgentKey, line: &str) {
        self.log_frame(key, Logged { kind: Kind::Local, line, ..Logged::default() });
    }

    /// Appends an event, which may come from the output of an agent.
    pub(super) fn emit(&mut self, from: Option<AgentKey>, event: &RuntimeEvent) {
        let text = to_json(event);
        // The tag is the first field: `{"type":"<name>",...`.
        let name = text.split('"').nth(3).unwrap_or_default();
        self.emit_json(from, name, &text);
    }

    pub(super) fn emit_json(&mut self, from: Option<AgentKey>, name: &str, text: &str) {
        let (keeper, record) =
            from.and_then(|key| Some((key, self.state.agents.get(&key)?.record))).unwrap_or_default();
        let label = Label { kind: Kind::Event, name, keeper, ..Label::default() };
        self.out.batch.push(self.now, NewEntry { label, record, text, ..NewEntry::default() });
    }

    /// Ends a request that changed something. Every such request ends here, once.
    pub(super) fn respond(&mut self, caller: Caller, outcome: Outcome) {
        let Some(client) = self.state.clients.edit(&caller.client) else { return };
        let Some(open) = client.open.iter().position(|id| *id == caller.id) else { return };
        client.open.remove(open);
        let (id, text) = (caller.id.to_string(), response(caller.id, &outcome));
        let label =
            Label { kind: Kind::Response, request: Some(id.as_str()), client: caller.client, ..Label::default() };
        self.out.batch.push(self.now, NewEntry { label, text: &text, ..NewEntry::default() });
        self.out.state_changed = true;
    }
}

/// The params inside a frame that is known to be a call.
pub(super) fn params_of(line: &str) -> Option<&str> {
    match Frame::parse(line)?.body {
        Body::Call(call) => call.params,
        Body::Answer(_) => None,
    }
}

/// The frame of a response.
pub fn response(id: u64, outcome: &Outcome) -> String {
    match outcome {
        Ok(result) => format!(r#"{{"id":{id},"result":{result},"error":null}}"#),
        Err(error) => format!(r#"{{"id":{id},"result":null,"error":{}}}"#, to_json(error)),
    }
}
