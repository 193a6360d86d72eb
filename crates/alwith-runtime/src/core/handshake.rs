//! `initialize`, asked once per process, and `login`.

use alwith_api::description::{self, Target};
use alwith_api::{InitializeParams, LoginParams, Reason, Request, ResponseError};
use serde_json::{Value, json};

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Handshake, Purpose, Reply};
use super::{Core, Outcome, login_methods, refuse};
use crate::framing::frame;

/// How an agent that knows only version 1 refuses another: as an invalid request, or for invalid params.
pub const VERSION_REFUSALS: [i64; 2] = [-32600, ResponseError::INVALID_PARAMS];

/// What this program calls itself in a handshake.
pub fn own_info() -> Value {
    json!({"name": "alwith-runtime", "version": crate::VERSION})
}

impl Core {
    /// Whether `request` has to wait for the handshake, which is begun here if need be.
    pub(super) fn needs_handshake(&mut self, key: AgentKey, request: &Request) -> Result<bool, ResponseError> {
        let (Target::Agent(_, need) | Target::AgentSession(.., need)) = request.describe().target else {
            return Ok(false);
        };
        match (need, &self.agent(key).handshake) {
            (description::Handshake::Begins, Handshake::NotAsked) => {
                let identity = if let Request::Initialize(params) = request { Some(params) } else { None };
                self.begin_handshake(key, identity.cloned().unwrap_or_default())?;
                Ok(true)
            }
            (description::Handshake::Ignores, _) => Ok(false),
            _ => Ok(self.await_handshake(key)),
        }
    }

    pub(super) fn begin_handshake(&mut self, key: AgentKey, given: InitializeParams) -> Result<(), ResponseError> {
        let info = given.info.unwrap_or_else(own_info);
        let capabilities = given.capabilities.unwrap_or_else(|| json!({}));
        if self.agent(key).offer >= 2 {
            let second_offer = login_methods::handshake_params(1, info.clone(), capabilities.clone());
            self.edit_agent(key).second_offer = Some(second_offer.to_string());
        }
        let params = login_methods::handshake_params(self.agent(key).offer, info, capabilities);
        self.call(key, "initialize", params, Reply::Nobody)
    }

    /// Whether a handshake is under way. If its deadline has passed, whoever waits now gets a new one.
    pub(super) fn await_handshake(&mut self, key: AgentKey) -> bool {
        if matches!(self.agent(key).handshake, Handshake::Asked { deadline: None }) {
            self.handshake_asked(key);
        }
        self.agent(key).is_shaking_hands()
    }

    pub(super) fn handshake_asked(&mut self, key: AgentKey) {
        let deadline = Some(self.clock.deadline(self.config.limits.handshake_timeout));
        self.edit_agent(key).handshake = Handshake::Asked { deadline };
    }

    /// The cached answer to a repeated `initialize`, if there was a first.
    pub(super) fn repeat_handshake(&self, key: AgentKey, params: &Value) -> Result<Option<String>, ResponseError> {
        let agent = self.agent(key);
        let Handshake::Done { version, result } = &agent.handshake else { return Ok(None) };
        if params["protocolVersion"].as_u64().is_some_and(|offer| offer < *version) {
            let message = format!("agent {} has already agreed on ACP version {version}", agent.id);
            return refuse(Reason::Unsupported, message);
        }
        Ok(Some(result.clone()))
    }

    pub(super) fn handshake_answered(&mut self, key: AgentKey, outcome: &Outcome) {
        let is_refused = outcome.as_ref().is_err_and(|error| VERSION_REFUSALS.contains(&error.code));
        let second_offer = self.edit_agent(key).second_offer.take().filter(|_| is_refused);
        if let Some(params) = second_offer.and_then(|params| frame::read(&params))
            && self.call(key, "initialize", params, Reply::Nobody).is_ok()
        {
            return;
        }
        match outcome.clone().and_then(|result| agree(&self.agent(key).id, result)) {
            Ok(handshake) => {
                self.edit_agent(key).handshake = handshake;
                while self.release_next(key, None) {}
                self.ask_for_sessions(key, None);
            }
            Err(error) => {
                self.fail_listing(key, error.clone());
                self.edit_agent(key).handshake = Handshake::NotAsked;
                self.end_waiting(key, None, &Err(error));
            }
        }
    }

    pub(super) fn expire_handshakes(&mut self) {
        for key in Vec::from_iter(self.state.agents.keys().copied()) {
            let Handshake::Asked { deadline: Some(deadline) } = self.agent(key).handshake else { continue };
            if !self.clock.is_due(deadline) {
                continue;
            }
            // The call stays open: a late answer is as good as any.
            self.edit_agent(key).handshake = Handshake::Asked { deadline: None };
            let id = &self.agent(key).id;
            let limit = humantime::format_duration(self.config.limits.handshake_timeout);
            let message = format!("agent {id} did not answer the handshake within {limit} (--handshake-timeout)");
            let error = ResponseError::refused(Reason::HandshakeTimeout, message);
            self.end_waiting(key, None, &Err(error.clone()));
            self.abandon_calls(key, |purpose| matches!(purpose, Purpose::Initialize), &error);
        }
    }

    pub(super) fn login(&mut self, key: AgentKey, caller: Caller, params: LoginParams) -> Handled {
        let handshake = self.agent(key).handshake_result().and_then(frame::read::<Value>).unwrap_or_default();
        let (method, params) = login_methods::request(&handshake, params)?;
        self.call(key, method, params, Reply::Wrapped(caller))?;
        LATER
    }
}

/// The handshake that an agent's `result` completes.
fn agree(agent_id: &str, result: String) -> Result<Handshake, ResponseError> {
    let mut fields: Value = frame::read(&result).unwrap_or_default();
    let version = fields["protocolVersion"].as_u64().unwrap_or(1);
    if version > 2 {
        let message = format!("agent {agent_id} answered with ACP version {version}; only 1 and 2 are known");
        return refuse(Reason::Unsupported, message);
    }
    if version == 2 && !is_in_v2_shape(&fields) {
        // It has echoed the offer. Clients go by this number too, so they are told the true one.
        fields["protocolVersion"] = 1.into();
        return Ok(Handshake::Done { version: 1, result: fields.to_string() });
    }
    Ok(Handshake::Done { version, result })
}

/// v2 calls `capabilities` and `info` what v1 calls `agentCapabilities` and `agentInfo`, and requires `info`.
fn is_in_v2_shape(result: &Value) -> bool {
    result["capabilities"].is_object() || (result["info"].is_object() && result["agentCapabilities"].is_null())
}
