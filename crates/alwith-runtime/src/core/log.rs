//! How the core writes entries: frames, events and responses, each labelled with what it is about.

use alwith_api::RuntimeEvent;
use serde_json::{Value, json};

use super::entry::{Kind, Label, Mark, NewEntry};
use super::state::{AgentKey, Caller, Scope};
use super::{Core, Notice, Outcome, to_json};
use crate::framing::frame;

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
    pub mark: Option<Mark>,
}

impl Core {
    /// Appends a frame of an agent, and gives its index.
    pub(super) fn log_frame(&mut self, key: AgentKey, frame: Logged) -> u64 {
        let agent = &self.state.agents[&key];
        let mut entry =
            NewEntry { record: agent.record, text: frame.line, params: frame.params, ..NewEntry::default() };
        entry.label = Label {
            kind: frame.kind,
            agent: agent.id.as_str(),
            name: frame.method,
            request: frame.id,
            agent_key: key,
            conversation: agent.conversation.unwrap_or_default(),
            ..Label::default()
        };
        let counted = frame.session.and_then(|id| self.state.sessions.count_frame(id, frame.numbered, self.clock.now));
        if let Some((session, sequence)) = counted {
            entry.sequence = sequence;
            entry.label.session = frame.session;
            entry.label.conversation = session.conversation;
            entry.label.epoch = session.epoch;
            entry.label.numbered = frame.numbered;
            entry.label.lifecycle = frame.lifecycle && frame.numbered;
            entry.label.mark = frame.mark.filter(|_| frame.numbered);
        }
        self.out.batch.push(self.clock.now, entry)
    }

    /// Appends a `session/update` that the agent did not send.
    pub(super) fn synthesize(&mut self, key: AgentKey, session: &str, mut update: Value) {
        // An agent's `_meta` may have any shape, and indexing a value that is no object would panic.
        for path in ["/_meta", "/_meta/alwith"] {
            if let Some(value) = update.pointer_mut(path).filter(|value| !value.is_object()) {
                *value = Value::Null;
            }
        }
        update["_meta"]["alwith"]["synthetic"] = true.into();
        let method = "session/update";
        let line =
            json!({"jsonrpc": "2.0", "method": method, "params": {"sessionId": session, "update": update}}).to_string();
        let logged = Logged {
            kind: Kind::Synthetic,
            method,
            line: &line,
            params: frame::params_of(&line),
            session: Some(session),
            numbered: true,
            lifecycle: update["sessionUpdate"] == "tool_call_update",
            mark: update["sessionUpdate"].as_str().and_then(Mark::of_setting),
            ..Logged::default()
        };
        self.log_frame(key, logged);
    }

    /// Appends a frame that only `inbound` shows.
    pub(super) fn log_local(&mut self, key: AgentKey, line: &str) {
        self.log_frame(key, Logged { kind: Kind::Local, line, ..Logged::default() });
    }

    pub(super) fn emit(&mut self, scope: &Scope, event: &RuntimeEvent) {
        self.emit_json(scope, &to_json(event));
    }

    pub(super) fn emit_json(&mut self, scope: &Scope, text: &str) {
        // The tag is the first field: `{"type":"<name>",...`.
        let name = text.split('"').nth(3).unwrap_or_default();
        self.log_text(scope, Label { kind: Kind::Event, name, ..Label::default() }, text);
    }

    /// Appends an event or a response.
    fn log_text<'a>(&mut self, scope: &'a Scope, label: Label<&'a str>, text: &'a str) {
        let mut entry = NewEntry { label, text, ..NewEntry::default() };
        entry.label.agent_key = scope.agent.unwrap_or_default();
        entry.label.conversation = scope.conversation.unwrap_or_default();
        if let Some(agent) = scope.agent.and_then(|key| self.state.agents.get(&key)) {
            entry.record = agent.record;
            entry.label.conversation = scope.conversation.or(agent.conversation).unwrap_or_default();
        }
        let session = scope.session.as_deref().and_then(|id| self.state.sessions.fetch(id));
        if let Some(session) = session.filter(|session| session.exists) {
            entry.sequence = session.sequence;
            entry.label.session = scope.session.as_deref();
            entry.label.conversation = session.conversation;
            entry.label.epoch = session.epoch;
        }
        self.out.batch.push(self.clock.now, entry);
    }

    /// Ends a request that changed something. Every such request ends here, once.
    pub(super) fn respond(&mut self, caller: Caller, outcome: Outcome) {
        let key = (caller.client, caller.id);
        let Some(request) = self.state.requests.edit(&key) else { return };
        let mut scope = request.scope.clone();
        let method = request.method;
        match request.twins {
            0 => drop(self.state.requests.remove(&key)),
            _ => request.twins -= 1,
        }
        if caller.is_layer() {
            return self.notices.push((scope.conversation.unwrap_or_default(), Notice::Response(caller.id, outcome)));
        }
        if let Err(error) = &outcome {
            self.report_refusal(caller.client, method, error);
        }
        // An agent's stderr may speak of any of its sessions.
        if outcome.as_ref().is_err_and(|error| error.data.as_ref().is_some_and(|data| data["stderr"].is_array())) {
            scope.session = None;
        }
        let id = caller.id.to_string();
        let label = Label { kind: Kind::Response, request: Some(&*id), client: caller.client, ..Label::default() };
        self.log_text(&scope, label, &response(caller.id, &outcome));
    }
}

/// The frame of a response.
pub fn response(id: u64, outcome: &Outcome) -> String {
    match outcome {
        Ok(result) => format!(r#"{{"id":{id},"result":{result},"error":null}}"#),
        Err(error) => format!(r#"{{"id":{id},"result":null,"error":{}}}"#, to_json(error)),
    }
}
