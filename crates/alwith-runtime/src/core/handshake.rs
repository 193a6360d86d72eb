//! `initialize`, asked once per process, and `login`.

use alwith_api::{InitializeParams, LoginParams, Reason, Request, ResponseError};
use serde_json::{Value, json};

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Handshake, Purpose, Reply};
use super::{Core, Outcome, refuse};
use crate::framing::frame::{self, Body, Frame};

impl Core {
    /// Whether `request` has to wait for the handshake, which is begun here if need be.
    pub(super) fn needs_handshake(&mut self, key: AgentKey, request: &Request) -> Result<bool, ResponseError> {
        let (begins, waits) = match request {
            Request::Send(params) => {
                let is_initialize =
                    |frame: Frame| matches!(frame.body, Body::Call(call) if call.method == "initialize");
                (false, self.handshake_is_open(key) && Frame::parse(params.line.trim()).is_some_and(is_initialize))
            }
            Request::AcpNotify(_) => (false, false),
            Request::AcpRequest(_) | Request::Prompt(_) | Request::Cancel(_) | Request::SetConfigOption(_) => {
                (false, true)
            }
            _ => (true, true),
        };
        match self.state.agents[&key].handshake {
            Handshake::NotAsked if begins => {
                let given = if let Request::Initialize(params) = request {
                    params.clone()
                } else {
                    InitializeParams::default()
                };
                let info = given.info.unwrap_or_else(|| json!({"name": "alwith-runtime", "version": crate::VERSION}));
                let capabilities = given.capabilities.unwrap_or_else(|| json!({}));
                let version = self.state.agents[&key].offer;
                let mut params =
                    json!({"protocolVersion": version, "clientInfo": info, "clientCapabilities": capabilities});
                if version >= 2 {
                    (params["info"], params["capabilities"]) = (info, capabilities);
                }
                self.call(key, "initialize", params, Reply::Nobody)?;
            }
            Handshake::Asked { deadline: None } if waits => self.handshake_asked(key),
            Handshake::Asked { .. } if waits => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn handshake_asked(&mut self, key: AgentKey) {
        let deadline = Some(self.deadline(self.config.limits.handshake_timeout));
        self.set_handshake(key, Handshake::Asked { deadline });
    }

    fn set_handshake(&mut self, key: AgentKey, handshake: Handshake) {
        self.state.agents.edit(&key).expect("a live agent").handshake = handshake;
    }

    pub(super) fn handshake_is_open(&self, key: AgentKey) -> bool {
        matches!(self.state.agents[&key].handshake, Handshake::Asked { .. })
    }

    pub(super) fn handshake_result(&self, key: AgentKey) -> Option<String> {
        match &self.state.agents[&key].handshake {
            Handshake::Done { result, .. } => Some(result.clone()),
            _ => None,
        }
    }

    /// The cached answer to a repeated `initialize`, if there was a first.
    pub(super) fn repeat_handshake(&self, key: AgentKey, params: &Value) -> Handled {
        let agent = &self.state.agents[&key];
        match &agent.handshake {
            Handshake::Done { version, .. }
                if params["protocolVersion"].as_u64().is_some_and(|offer| offer < *version) =>
            {
                refuse(Reason::Unsupported, format!("agent {} has already agreed on ACP version {version}", agent.id))
            }
            _ => Ok(self.handshake_result(key)),
        }
    }

    /// Whether the agent's handshake has this capability, by its JSON pointer in each version.
    pub(super) fn capable(&self, key: AgentKey, v1: &str, v2: &str) -> bool {
        let result: Option<Value> = self.handshake_result(key).as_deref().and_then(frame::read);
        let found =
            result.as_ref().and_then(|result| result.pointer(if self.state.agents[&key].v2() { v2 } else { v1 }));
        found.is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }

    pub(super) fn handshake_answered(&mut self, key: AgentKey, outcome: &Outcome) {
        let agreed = outcome.clone().and_then(|result| {
            let version =
                frame::read::<Value>(&result).and_then(|result| result["protocolVersion"].as_u64()).unwrap_or(1);
            if version > 2 {
                let id = &self.state.agents[&key].id;
                return refuse(
                    Reason::Unsupported,
                    format!("agent {id} answered with ACP version {version}; only 1 and 2 are known"),
                );
            }
            Ok(Handshake::Done { version, result })
        });
        match agreed {
            Ok(handshake) => {
                self.set_handshake(key, handshake);
                while self.release_next(key, None) {}
            }
            Err(error) => {
                self.set_handshake(key, Handshake::NotAsked);
                self.end_waiting(key, None, &Err(error));
            }
        }
    }

    pub(super) fn expire_handshakes(&mut self) {
        let asked = self.state.agents.iter().filter_map(|(key, agent)| match agent.handshake {
            Handshake::Asked { deadline } => Some((*key, deadline?)),
            _ => None,
        });
        for (key, deadline) in Vec::from_iter(asked) {
            if !self.due(deadline) {
                continue;
            }
            // The call stays open: a late answer is as good as any.
            self.set_handshake(key, Handshake::Asked { deadline: None });
            let (id, limit) =
                (&self.state.agents[&key].id, humantime::format_duration(self.config.limits.handshake_timeout));
            let message = format!("agent {id} did not answer the handshake within {limit} (--handshake-timeout)");
            let error = ResponseError::refused(Reason::HandshakeTimeout, message);
            self.end_waiting(key, None, &Err(error.clone()));
            self.abandon_calls(key, |purpose| matches!(purpose, Purpose::Initialize), &error);
        }
    }

    pub(super) fn login(&mut self, key: AgentKey, caller: Caller, params: LoginParams) -> Handled {
        let method = if self.state.agents[&key].v2() { "auth/login" } else { "authenticate" };
        self.call(key, method, json!({"methodId": params.method_id, "_meta": params.meta}), Reply::Wrapped(caller))?;
        LATER
    }
}
