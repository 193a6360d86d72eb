//! An agent's answers. Every call to a live agent ends in [`Core::call_ended`].

use alwith_api::ResponseError;
use serde_json::Value;

use super::entry::Kind;
use super::log::Logged;
use super::options::Chosen;
use super::state::{AgentKey, Call, Purpose, Reply, Scope};
use super::{Core, Outcome, to_json};
use crate::config::limits::check_values;
use crate::framing::frame;

const INTERNAL_ERROR: i64 = -32603;

/// An ACP id as the tables know it: `1` and `"1"` differ, two spellings of one string do not.
pub fn id_key(id: &str) -> String {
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

/// The result of a call that the runtime has to look into.
fn parse(outcome: &Outcome) -> Result<Value, ResponseError> {
    let result = outcome.as_ref().map_err(Clone::clone)?;
    check_values("the agent's answer", result)?;
    Ok(frame::read(result).unwrap_or_default())
}

impl Core {
    pub(super) fn answered(&mut self, key: AgentKey, line: &str, id: &str, answer: Result<&str, &str>) {
        let id = id_key(id);
        let call = self.state.calls.remove(&(key, id.clone()));
        let is_own = call.as_ref().is_some_and(|call| call.reply != Reply::Inbound);
        let kind = if is_own { Kind::OwnAnswer } else { Kind::Answer };
        let session = self.state.sessions.if_held(key, call.as_ref().and_then(|call| call.purpose.session()));
        // A list of all that the user has ever asked an agent is more than the journal should keep.
        if !call.as_ref().is_some_and(|call| matches!(call.purpose, Purpose::List)) {
            self.log_frame(key, Logged { kind, line, session, ..Logged::default() });
        }
        if let Some(call) = call {
            self.call_ended(key, &id, call, answer.map(str::to_owned).map_err(foreign_error));
        }
    }

    pub(super) fn call_ended(&mut self, key: AgentKey, id: &str, Call { purpose, reply }: Call, mut outcome: Outcome) {
        let is_wrapped = matches!(reply, Reply::Wrapped(_));
        let result = if matches!(purpose, Purpose::Other) { Ok(Value::Null) } else { parse(&outcome) };
        if let Err(error) = &result {
            outcome = Err(error.clone());
        }
        match (purpose, result) {
            (Purpose::Initialize, _) => self.handshake_answered(key, &outcome),
            (Purpose::Create { cwd, draft, continues }, result) => {
                match result.and_then(|result| self.created(key, reply, &result, cwd, draft, continues)) {
                    Ok(session) => {
                        if let Some(caller) = reply.caller() {
                            self.rescope(caller, Scope::of(key, Some(&session)));
                        }
                    }
                    Err(error) => outcome = Err(error),
                }
                self.creation_ended(key, outcome.is_err());
            }
            (Purpose::Open { session }, result) => {
                if is_wrapped && result == Ok(Value::Null) {
                    outcome = Ok("{}".into());
                }
                self.opened(key, reply, &session, result.as_ref().ok());
            }
            (Purpose::Prompt { session }, result) => self.prompt_answered(key, &session, id, result),
            (Purpose::SetOption { session, chosen }, Ok(result)) => {
                let chosen = chosen.and_then(|(id, value)| Some(Chosen::Option(id, frame::read(&value)?)));
                let options = self.option_set(key, &session, chosen, &result);
                if is_wrapped {
                    outcome = Ok(to_json(&options));
                }
            }
            (Purpose::SetLegacy { session, option, value }, Ok(result)) => {
                let options = self.option_set(key, &session, value.map(|value| Chosen::Legacy(option, value)), &result);
                if is_wrapped {
                    outcome = Ok(to_json(&options));
                }
            }
            (Purpose::Close { session }, Ok(_)) => self.closed(key, &session),
            (Purpose::SetOption { .. } | Purpose::SetLegacy { .. } | Purpose::Close { .. }, Err(_)) => {}
            (Purpose::List, result) => self.sessions_listed(key, result),
            (Purpose::Other, _) => {}
        }
        if let Some(caller) = reply.caller() {
            self.respond(caller, outcome);
        }
    }

    /// Fails the callers of some calls, which themselves stay open.
    pub(super) fn abandon_calls(&mut self, key: AgentKey, wanted: impl Fn(&Purpose) -> bool, error: &ResponseError) {
        let calls = self.state.calls.of(key).filter(|(_, call)| wanted(&call.purpose));
        for (id, caller) in Vec::from_iter(calls.filter_map(|(id, call)| Some((id.clone(), call.reply.caller()?)))) {
            if let Some(call) = self.state.calls.edit(&(key, id)) {
                call.reply = Reply::Nobody;
            }
            self.respond(caller, Err(error.clone()));
        }
    }
}
