//! Every frame for an agent passes here, whether the runtime or the application wrote it, so both are checked,
//! tracked and stored alike.

use std::sync::Arc;

use alwith_api::{AcpNotifyParams, AcpRequestParams, Reason, ResponseError};
use serde_json::{Value, json};

use super::log::Logged;
use super::requests::{Handled, LATER, null};
use super::state::{AgentKey, Call, Caller, Input, Purpose, Question, Reply};
use super::{Core, invalid, refuse, secrets};
use crate::config::limits::{check_values, too_many};
use crate::core::entry::Kind;
use crate::framing::frame;

/// The ACP ids that the runtime makes begin so.
const OWN_PREFIX: &str = "alwith-";

/// A frame for an agent.
#[derive(Default)]
pub(super) struct Outgoing<'a> {
    pub frame: Value,
    /// The text to write, where it must be exactly this.
    pub verbatim: Option<&'a str>,
    /// Who waits to hear that it was written.
    pub receipt: Option<Caller>,
    /// The request that it answers.
    pub answers: Option<Question>,
}

impl Core {
    /// Sends a request of the runtime's own; `null` params are left out.
    pub(super) fn call(
        &mut self,
        key: AgentKey,
        method: &str,
        mut params: Value,
        reply: Reply,
    ) -> Result<(), ResponseError> {
        params.as_object_mut().into_iter().for_each(|params| params.retain(|_, value| !value.is_null()));
        let id = self.own_id(key);
        self.request(key, Outgoing { frame: message(Some(id), method, Some(params)), ..Outgoing::default() }, reply)
    }

    fn own_id(&mut self, key: AgentKey) -> Value {
        format!("{OWN_PREFIX}{}", self.state.agents.edit(&key).expect("a live agent").next_number()).into()
    }

    pub(super) fn acp_request(&mut self, key: AgentKey, caller: Caller, params: AcpRequestParams) -> Handled {
        if params.method == "initialize"
            && let Some(cached) = self.repeat_handshake(key, params.params.as_ref().unwrap_or(&Value::Null))?
        {
            return Ok(Some(cached));
        }
        let id = match params.id {
            Some(id) => self.check_id(key, &id).map(|()| id)?,
            None => self.own_id(key),
        };
        let frame = message(Some(id), &params.method, params.params);
        self.request(key, Outgoing { frame, ..Outgoing::default() }, Reply::Verbatim(caller))?;
        LATER
    }

    pub(super) fn acp_notify(&mut self, key: AgentKey, caller: Caller, params: AcpNotifyParams) -> Handled {
        let frame = message(None, &params.method, params.params);
        self.notify(key, Outgoing { frame, receipt: Some(caller), ..Outgoing::default() })?;
        LATER
    }

    pub(super) fn send(&mut self, key: AgentKey, caller: Caller, line: &str) -> Handled {
        let line = line.trim_end_matches(['\r', '\n']);
        check_values("the line", line)?;
        let frame = frame::read(line).filter(|frame: &Value| frame.is_object() && !line.contains('\n'));
        let frame =
            frame.ok_or_else(|| invalid("bad params for send: line: expected one JSON-RPC object on one line"))?;
        let (method, id) =
            (frame["method"].as_str().map(str::to_owned), frame.get("id").filter(|id| !id.is_null()).cloned());
        let outgoing = Outgoing { frame, verbatim: Some(line), receipt: Some(caller), answers: None };
        match (method, id) {
            (Some(method), Some(id)) => {
                self.check_id(key, &id)?;
                if method == "initialize"
                    && let Some(cached) = self.repeat_handshake(key, &outgoing.frame["params"])?
                {
                    self.log_local(key, &format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{cached}}}"#));
                    return null();
                }
                self.request(key, outgoing, Reply::Inbound)?;
            }
            (Some(_), None) => self.notify(key, outgoing)?,
            (None, Some(id)) => {
                let id = self.open_question(Some(key), &id, None)?;
                self.check_room(key, line.len())?;
                self.answer(key, &id, outgoing);
            }
            (None, None) => return Err(invalid("bad params for send: line: the frame has neither a method nor an id")),
        }
        LATER
    }

    fn check_id(&self, key: AgentKey, id: &Value) -> Result<(), ResponseError> {
        if !id.is_string() && !id.is_number() {
            return Err(invalid("bad params: id: expected a string or a number"));
        }
        if id.as_str().is_some_and(|id| id.starts_with(OWN_PREFIX)) {
            return refuse(Reason::IdInUse, format!("ids that begin with {OWN_PREFIX:?} are the runtime's own"));
        }
        if self.state.calls.contains_key(&(key, id.to_string())) {
            return refuse(
                Reason::IdInUse,
                format!("request {id} to agent {} is still open", self.state.agents[&key].id),
            );
        }
        Ok(())
    }

    fn request(&mut self, key: AgentKey, outgoing: Outgoing, mut reply: Reply) -> Result<(), ResponseError> {
        let line = outgoing.line();
        self.check_room(key, line.len())?;
        // A client's own limit covers the calls that have a caller.
        let limit = self.config.limits.max_requests;
        if reply == Reply::Inbound && self.state.calls.of(key).nth(limit.saturating_sub(1)).is_some() {
            return Err(too_many("open requests to one agent", limit, "max-requests"));
        }
        let (id, params) = (outgoing.frame["id"].to_string(), &outgoing.frame["params"]);
        let (session, cwd) = (params["sessionId"].as_str(), params["cwd"].as_str().unwrap_or_default());
        let held = self.held(key, session).map(str::to_owned);
        let legacy = |session, option: &str, field| Purpose::SetLegacy {
            session,
            option: option.into(),
            value: params[field].clone(),
        };
        let purpose = match (outgoing.frame["method"].as_str().unwrap_or_default(), session, held) {
            ("initialize", ..) => {
                self.handshake_asked(key);
                Purpose::Initialize
            }
            (method @ ("session/new" | "session/fork"), ..) => {
                let continues = params["_meta"]["alwith"]["continues"].as_str().map(Into::into);
                Purpose::Create { cwd: cwd.into(), draft: method == "session/new", continues }
            }
            (method @ ("session/load" | "session/resume"), Some(session), _) => {
                self.begin_opening(key, session, cwd, method == "session/load" || !params["replayFrom"].is_null())?;
                Purpose::Open { session: session.into() }
            }
            ("session/prompt", _, Some(session)) => Purpose::Prompt { session },
            ("session/set_config_option", _, Some(session)) => Purpose::SetOption { session },
            ("session/set_mode", _, Some(session)) => legacy(session, "mode", "modeId"),
            ("session/set_model", _, Some(session)) => legacy(session, "model", "modelId"),
            ("session/close" | "session/delete", _, Some(session)) => Purpose::Close { session },
            _ => Purpose::Other,
        };
        let turn = matches!(purpose, Purpose::Prompt { .. }).then(|| params.clone());
        self.transmit(key, outgoing, line, Some(id.clone()));
        if let (Purpose::Prompt { session }, Some(params)) = (&purpose, turn) {
            // The caller of `prompt` waits for the turn, which in v2 outlasts the call.
            let caller = if let Reply::Wrapped(caller) = reply { Some(caller) } else { None };
            reply = if caller.is_some() { Reply::Nobody } else { reply };
            self.begin_turn(key, session, &id, caller, params);
        }
        self.state.calls.insert((key, id), Call { purpose, reply });
        Ok(())
    }

    pub(super) fn notify(&mut self, key: AgentKey, outgoing: Outgoing) -> Result<(), ResponseError> {
        let line = outgoing.line();
        let is_cancel = outgoing.frame["method"] == "session/cancel";
        // A cancel is how an owner gets out of a full line of prompts.
        self.check_room(key, line.len()).or_else(|error| {
            let passes = is_cancel && line.len() < 1024 && self.state.inputs.of(key).next().is_none();
            if passes && error.reason() == Some(Reason::Limit) { Ok(()) } else { Err(error) }
        })?;
        let cancelled =
            self.held(key, outgoing.frame["params"]["sessionId"].as_str()).filter(|_| is_cancel).map(str::to_owned);
        let raw = outgoing.receipt.is_some();
        self.transmit(key, outgoing, line, None);
        cancelled.inspect(|session| self.cancelled(key, session, !raw));
        Ok(())
    }

    /// Stores a frame without its secrets, and queues it whole.
    pub(super) fn transmit(&mut self, key: AgentKey, outgoing: Outgoing, line: Arc<str>, call: Option<String>) {
        let Outgoing { mut frame, receipt, answers, .. } = outgoing;
        let secret = secrets::redact(&mut frame, answers.as_ref().map(|question| question.method.as_str()));
        let redacted = secret.then(|| frame.to_string());
        let method = frame["method"].as_str().unwrap_or_default();
        let session =
            answers.as_ref().map_or(frame["params"]["sessionId"].as_str(), |question| question.session.as_deref());
        let (session, numbered) = (self.held(key, session), method == "session/prompt" && call.is_some());
        let shown = redacted.as_deref().unwrap_or(&line);
        self.log_frame(
            key,
            Logged {
                kind: Kind::Outbound,
                method,
                line: shown,
                session,
                numbered,
                lifecycle: true,
                ..Logged::default()
            },
        );
        let (bytes, reopen) = (line.len(), answers.filter(|_| secret));
        let (line, secret) = if secret { (None, Some(line)) } else { (Some(line), None) };
        self.queue_input(key, Input { line, secret, bytes, at: self.now, receipt, call, reopen });
    }
}

impl Outgoing<'_> {
    pub(super) fn line(&self) -> Arc<str> {
        self.verbatim.map_or_else(|| self.frame.to_string().into(), Into::into)
    }
}

/// A request, or without an id a notification.
pub(super) fn message(id: Option<Value>, method: &str, params: Option<Value>) -> Value {
    let fields = [("jsonrpc", Some(json!("2.0"))), ("id", id), ("method", Some(method.into())), ("params", params)];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
