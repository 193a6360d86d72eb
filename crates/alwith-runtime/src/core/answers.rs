//! An agent's answers. Every call to a live agent ends in [`Core::call_ended`].

use alwith_api::ResponseError;
use serde_json::Value;

use super::log::Logged;
use super::state::{AgentKey, Call, Purpose, Reply};
use super::{Core, Outcome, to_json};
use crate::config::limits::check_values;
use crate::core::entry::Kind;
use crate::framing::frame;

const INTERNAL_ERROR: i64 = -32603;
pub(super) const REQUEST_CANCELLED: i64 = -32800;

/// An ACP id as the tables know it: `1` and `"1"` differ, two spellings of one string do not.
pub(super) fn id_key(id: &str) -> String {
    frame::read::<Value>(id).map_or_else(|| id.to_owned(), |id| id.to_string())
}

/// An agent's or a module's `error`, which a careless one may give in any shape.
pub fn foreign_error(json: &str) -> ResponseError {
    let refusal = check_values("the error in the answer", json).err();
    refusal.or_else(|| frame::read(json)).unwrap_or_else(|| {
        let code = frame::read::<Value>(json).and_then(|error| error["code"].as_i64());
        ResponseError::new(code.unwrap_or(INTERNAL_ERROR), json)
    })
}

impl Core {
    pub(super) fn answered(&mut self, key: AgentKey, line: &str, id: &str, answer: Result<&str, &str>) {
        let id = id_key(id);
        let call = self.state.calls.remove(&(key, id.clone()));
        let kind =
            if call.as_ref().is_none_or(|call| call.reply == Reply::Inbound) { Kind::Answer } else { Kind::OwnAnswer };
        self.log_frame(key, Logged { kind, line, ..Logged::default() });
        if let Some(call) = call {
            self.call_ended(key, &id, call, answer.map(str::to_owned).map_err(foreign_error));
        }
    }

    pub(super) fn call_ended(&mut self, key: AgentKey, id: &str, Call { purpose, reply }: Call, mut outcome: Outcome) {
        self.out.state_changed = true;
        let wrapped = matches!(reply, Reply::Wrapped(_));
        let mut result = None;
        if !matches!(purpose, Purpose::Other) {
            outcome = outcome.and_then(|result| check_values("the agent's answer", &result).map(|()| result));
            result = outcome.as_deref().ok().map(|result| frame::read::<Value>(result).unwrap_or_default());
        }
        match (purpose, result) {
            (Purpose::Initialize, _) => self.handshake_answered(key, &outcome),
            (Purpose::Create { cwd, draft, continues }, result) => {
                outcome =
                    result.map_or(Ok(()), |result| self.created(key, &result, cwd, draft, continues)).and(outcome);
                self.creation_ended(key, outcome.is_err());
            }
            (Purpose::Open { session }, result) => {
                if wrapped && result == Some(Value::Null) {
                    outcome = Ok("{}".into());
                }
                self.opened(key, &session, result.as_ref());
            }
            (Purpose::Prompt { session }, result) => {
                self.prompt_answered(key, &session, id, outcome.clone().map(|_| result.unwrap_or_default()));
            }
            (purpose @ (Purpose::SetOption { .. } | Purpose::SetLegacy { .. }), Some(result)) => {
                let options = self.option_set(key, purpose, &result);
                outcome = if wrapped { Ok(to_json(&options)) } else { outcome };
            }
            (Purpose::Close { session }, Some(_)) => self.closed(key, &session),
            _ => {}
        }
        if let Some(caller) = reply.caller() {
            self.respond(caller, outcome);
        }
    }

    /// Fails the callers of some calls, which themselves stay open.
    pub(super) fn abandon_calls(&mut self, key: AgentKey, wanted: impl Fn(&Purpose) -> bool, error: &ResponseError) {
        let calls = self.state.calls.of(key).filter(|(_, call)| wanted(&call.purpose));
        for (id, caller) in Vec::from_iter(calls.filter_map(|(id, call)| Some((id.clone(), call.reply.caller()?)))) {
            self.state.calls.edit(&(key, id)).into_iter().for_each(|call| call.reply = Reply::Nobody);
            self.respond(caller, Err(error.clone()));
        }
    }
}
