//! Every frame for an agent passes here, whether the runtime or the application wrote it, so both are checked,
//! tracked and stored alike.

use std::sync::Arc;

use alwith_api::{AcpNotifyParams, AcpRequestParams, Reason, Request, ResponseError, SendParams};
use serde_json::{Value, json};

use super::entry::{Kind, Mark};
use super::log::Logged;
use super::requests::{Handled, LATER, Response, now};
use super::state::turn::Prompt;
use super::state::{AgentKey, Call, Caller, Purpose, Question, Reply, Write};
use super::{Core, Notice, invalid, refuse, secrets};
use crate::config::limits::{check_values, too_many};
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
    /// For a prompt: what `promptAccepted` echoes.
    pub token: Option<String>,
}

impl Outgoing<'_> {
    pub(super) fn new(frame: Value) -> Self {
        Self { frame, ..Self::default() }
    }

    pub(super) fn line(&self) -> Arc<str> {
        self.verbatim.map_or_else(|| self.frame.to_string().into(), Into::into)
    }
}

/// A request, or without an id a notification.
pub(super) fn message(id: Option<Value>, method: &str, params: Option<Value>) -> Value {
    let fields = [("jsonrpc", Some(json!("2.0"))), ("id", id), ("method", Some(method.into())), ("params", params)];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

impl Core {
    /// Sends a request of the runtime's own.
    pub(super) fn call(
        &mut self,
        key: AgentKey,
        method: &str,
        params: Value,
        reply: Reply,
    ) -> Result<(), ResponseError> {
        let outgoing = self.own_request(key, method, params);
        self.request(key, outgoing, reply)
    }

    /// A request of the runtime's own; `null` params are left out.
    pub(super) fn own_request(&mut self, key: AgentKey, method: &str, mut params: Value) -> Outgoing<'static> {
        if let Some(params) = params.as_object_mut() {
            params.retain(|_, value| !value.is_null());
        }
        Outgoing::new(message(Some(self.own_id(key)), method, Some(params)))
    }

    fn own_id(&mut self, key: AgentKey) -> Value {
        format!("{OWN_PREFIX}{}", self.edit_agent(key).next_number()).into()
    }

    pub(super) fn acp_request(&mut self, key: AgentKey, caller: Caller, params: AcpRequestParams) -> Handled {
        if params.method == "initialize"
            && let Some(cached) = self.repeat_handshake(key, params.params.as_ref().unwrap_or(&Value::Null))?
        {
            return Ok(Response::Now(cached));
        }
        let id = match params.id {
            Some(id) => self.check_id(key, &id).map(|()| id)?,
            None => self.own_id(key),
        };
        self.request(key, Outgoing::new(message(Some(id), &params.method, params.params)), Reply::Verbatim(caller))?;
        LATER
    }

    pub(super) fn acp_notify(&mut self, key: AgentKey, caller: Caller, params: AcpNotifyParams) -> Handled {
        let frame = message(None, &params.method, params.params);
        self.notify(key, Outgoing { receipt: Some(caller), ..Outgoing::new(frame) })?;
        LATER
    }

    pub(super) fn send(&mut self, key: AgentKey, caller: Caller, params: SendParams) -> Handled {
        let line = params.line.trim_end_matches(['\r', '\n']);
        check_values("the line", line)?;
        let Some(frame) = frame::read(line).filter(|frame: &Value| frame.is_object() && !line.contains('\n')) else {
            return Err(invalid("bad params for send: line: expected one JSON-RPC object on one line"));
        };
        let is_initialize = frame["method"] == "initialize";
        if is_initialize && self.await_handshake(key) {
            return self.wait(key, caller, &Request::Send(params), None);
        }
        let has_method = frame["method"].is_string();
        let id = frame.get("id").filter(|id| !id.is_null()).cloned();
        let outgoing = Outgoing { verbatim: Some(line), receipt: Some(caller), ..Outgoing::new(frame) };
        match id {
            Some(id) if has_method => {
                self.check_id(key, &id)?;
                if is_initialize && let Some(cached) = self.repeat_handshake(key, &outgoing.frame["params"])? {
                    self.log_local(key, &format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{cached}}}"#));
                    return now(&());
                }
                self.request(key, outgoing, Reply::Inbound)?;
            }
            Some(id) => {
                self.open_question(Some(key), &id, None)?;
                self.check_room(key, line.len())?;
                self.answer(key, &id.to_string(), outgoing);
            }
            None if has_method => self.notify(key, outgoing)?,
            None => return Err(invalid("bad params for send: line: the frame has neither a method nor an id")),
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
            return refuse(Reason::IdInUse, format!("request {id} to agent {} is still open", self.agent(key).id));
        }
        Ok(())
    }

    pub(super) fn request(
        &mut self,
        key: AgentKey,
        mut outgoing: Outgoing,
        mut reply: Reply,
    ) -> Result<(), ResponseError> {
        let line = outgoing.line();
        self.check_room(key, line.len())?;
        // A client's own limit covers the calls that have a caller.
        let limit = self.config.limits.max_requests;
        if reply == Reply::Inbound && self.state.calls.of(key).nth(limit.saturating_sub(1)).is_some() {
            return Err(too_many("open requests to one agent", limit, "max-requests"));
        }
        let id = outgoing.frame["id"].to_string();
        let purpose = self.begin_call(key, &outgoing.frame, reply)?;
        if let Purpose::Prompt { session } = &purpose {
            let mut prompt = Prompt { call: id.clone(), caller: None, token: outgoing.token.take() };
            // The caller of `prompt` waits for the turn, which in v2 outlasts the call.
            if let Reply::Wrapped(caller) = reply {
                prompt.caller = Some(caller);
                reply = Reply::Nobody;
            }
            let params = outgoing.frame["params"].clone();
            self.transmit(key, outgoing, line, Some(id.clone()));
            self.begin_turn(key, session, prompt, params);
        } else {
            self.transmit(key, outgoing, line, Some(id.clone()));
        }
        self.state.calls.insert((key, id), Call { purpose, reply });
        Ok(())
    }

    /// Prepares for the answer to the request in `frame`, and tells what that answer will mean.
    fn begin_call(&mut self, key: AgentKey, frame: &Value, reply: Reply) -> Result<Purpose, ResponseError> {
        let params = &frame["params"];
        let named = params["sessionId"].as_str();
        let held = self.state.sessions.if_held(key, named).map(str::to_owned);
        let cwd = params["cwd"].as_str().unwrap_or_default();
        let legacy = |session, option: &str, field: &str| Purpose::SetLegacy {
            session,
            option: option.into(),
            value: params[field].as_str().map(Into::into),
        };
        Ok(match (frame["method"].as_str().unwrap_or_default(), named, held) {
            ("initialize", ..) => {
                self.handshake_asked(key);
                Purpose::Initialize
            }
            (method @ ("session/new" | "session/fork"), ..) => {
                self.edit_agent(key).is_replaying = false;
                let continues = params["_meta"]["alwith"]["continues"].as_str().map(Into::into);
                Purpose::Create { cwd: cwd.into(), draft: method == "session/new", continues }
            }
            (method @ ("session/load" | "session/resume"), Some(session), _) => {
                let replays = method == "session/load" || !params["replayFrom"].is_null();
                let stored = self.state.sessions.fetch(session).filter(|session| session.exists);
                // The journal is the record: when the runtime wakes an agent, no replay takes its place.
                let keeps_history = reply.is_for_layer() && stored.is_some_and(|session| session.sequence > 0);
                self.begin_opening(key, session, cwd, replays && !keeps_history)?;
                self.edit_agent(key).is_replaying = keeps_history;
                Purpose::Open { session: session.into() }
            }
            ("session/prompt", _, Some(session)) => Purpose::Prompt { session },
            ("session/set_config_option", _, Some(session)) => {
                let chosen = params["configId"].as_str().map(|id| (id.to_owned(), params["value"].to_string()));
                Purpose::SetOption { session, chosen }
            }
            ("session/set_mode", _, Some(session)) => legacy(session, "mode", "modeId"),
            ("session/set_model", _, Some(session)) => legacy(session, "model", "modelId"),
            ("session/close" | "session/delete", _, Some(session)) => Purpose::Close { session },
            ("session/list", ..) if self.agent(key).listing.is_some() => Purpose::List,
            _ => Purpose::Other,
        })
    }

    pub(super) fn notify(&mut self, key: AgentKey, outgoing: Outgoing) -> Result<(), ResponseError> {
        let line = outgoing.line();
        let is_cancel = outgoing.frame["method"] == "session/cancel";
        if let Err(error) = self.check_room(key, line.len()) {
            // A cancel is how an owner gets out of a full line of prompts.
            let passes = is_cancel && line.len() < 1024 && self.state.writes.of(key).next().is_none();
            if !passes || error.reason() != Some(Reason::Limit) {
                return Err(error);
            }
        }
        let session = self.state.sessions.if_held(key, outgoing.frame["params"]["sessionId"].as_str());
        let cancelled = session.filter(|_| is_cancel).map(str::to_owned);
        let is_raw = outgoing.receipt.is_some();
        self.transmit(key, outgoing, line, None);
        if let Some(session) = cancelled {
            if is_raw {
                self.notice_of_session(&session, Notice::Cancelled);
            }
            self.cancelled(key, &session, !is_raw);
        }
        Ok(())
    }

    /// Stores a frame without its secrets, and queues it whole.
    pub(super) fn transmit(&mut self, key: AgentKey, outgoing: Outgoing, line: Arc<str>, call: Option<String>) {
        let Outgoing { mut frame, receipt, answers, .. } = outgoing;
        let has_secret = secrets::redact(&mut frame, answers.as_ref().map(|question| question.method.as_str()));
        let redacted = has_secret.then(|| frame.to_string());
        let method = frame["method"].as_str().unwrap_or_default();
        let session = match &answers {
            Some(question) => question.session.as_deref(),
            None => frame["params"]["sessionId"].as_str(),
        };
        let logged = Logged {
            kind: Kind::Outbound,
            method,
            line: redacted.as_deref().unwrap_or(&line),
            session: self.state.sessions.if_held(key, session),
            numbered: method == "session/prompt" && call.is_some(),
            lifecycle: true,
            mark: Some(Mark::Turn),
            ..Logged::default()
        };
        self.log_frame(key, logged);
        let mut write =
            Write { line: None, secret: None, bytes: line.len(), at: self.clock.now, receipt, call, reopen: None };
        if has_secret {
            write.secret = Some(line);
            write.reopen = answers;
        } else {
            write.line = Some(line);
        }
        self.queue_write(key, write);
    }
}
