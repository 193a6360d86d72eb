//! An agent's wish for a login, and granting it.

use alwith_api::{ConversationLoginParams, LoginInfo, LoginParams, Reason, Request, ResponseError};

use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::rows::{LoggingIn, Until, WakeStep};
use crate::core::state::{AgentKey, Caller};
use crate::core::{Outcome, login_methods};
use crate::framing::frame;

impl Driver<'_> {
    pub fn need_login(&mut self, agent: Option<AgentKey>, error: &ResponseError) {
        let handshake = agent.and_then(|agent| frame::read(self.core.state.agents[&agent].handshake_result()?));
        let methods = login_methods::offered(&handshake.unwrap_or_default());
        let mut message = format!("{:.4096}", error.to_string());
        if methods.is_empty() {
            let engine = &self.it.settings.launch.engine;
            message += &format!(". Log in with {engine}'s own command line, or give it a key, and then try again");
        }
        self.it.login = Some(LoginInfo { message, methods });
        self.refuse_waiters(error);
    }

    pub fn log_in(&mut self, caller: Caller, params: ConversationLoginParams) -> Handled {
        if self.agent().is_none() && self.lacks_secrets() {
            return Err(super::settings::launch_needed(&self.it));
        }
        // A login that waits for a browser may never end, and must not keep the user from trying another way.
        self.fail_login(&ResponseError::refused(Reason::RequestSettled, "another login has taken its place"));
        let ConversationLoginParams { method_id, key, gateway, meta, .. } = params;
        let login = LoginParams { method_id, key, gateway, meta, ..LoginParams::default() };
        self.edit_secrets(|secrets| secrets.login = Some(login));
        self.it.logging_in = Some(LoggingIn { caller, request: None });
        self.it.wants_wake |= self.agent().is_none();
        Ok(Reply::Later)
    }

    /// Passes a login on, once there is an agent that has shaken hands.
    pub fn advance_login(&mut self) {
        if self.it.logging_in.as_ref().is_none_or(|login| login.request.is_some()) {
            return;
        }
        if self.secrets().is_none_or(|secrets| secrets.login.is_none()) {
            let message = "the runtime restarted before the login, and its secret was not stored; try it again";
            return self.fail_login(&ResponseError::refused(Reason::OutcomeUnknown, message));
        }
        let agent = self.agent().filter(|(_, agent)| agent.handshake_result().is_some() && agent.stopping.is_none());
        let Some((agent, _)) = agent else {
            self.it.wants_wake = true;
            return;
        };
        if let Some(params) = self.edit_secrets(|secrets| secrets.login.take()) {
            let request = self.ask(agent, Request::Login(params));
            if let Some(login) = &mut self.it.logging_in {
                login.request = Some(request);
            }
        }
    }

    pub fn login_answered(&mut self, outcome: Outcome) {
        let waits_for_it = self.it.waking.as_ref().is_some_and(|waking| waking.step == WakeStep::Login);
        let waking = self.waking_agent().filter(|_| waits_for_it);
        if let Err(error) = outcome {
            if waking.is_some() && self.it.login.is_none() {
                self.need_login(waking, &error);
            }
            self.it.wants_wake &= self.it.login.is_none();
            return self.fail_login(&error);
        }
        let Some(login) = self.it.logging_in.take() else { return };
        self.it.login = None;
        self.ask_to_wake(Some((login.caller, Until::Awake)));
        if let Some(agent) = waking {
            self.open_session(agent);
        }
    }

    /// Its engine has been logged in to from outside, which is what it waits for.
    pub fn engine_logged_in(&mut self) {
        if self.waking_agent().is_some() {
            self.ask_to_wake(None);
        } else {
            self.try_again();
        }
    }

    pub fn fail_login(&mut self, error: &ResponseError) {
        if let Some(login) = self.it.logging_in.take() {
            self.edit_secrets(|secrets| secrets.login = None);
            self.respond(login.caller, Err(error.clone()));
        }
    }
}
