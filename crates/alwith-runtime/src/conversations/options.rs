//! The options, such as model and mode, that every agent of a conversation is given. No prompt runs without them.

use std::collections::BTreeMap;

use alwith_api::{ConversationOptionParams, Reason, Request, ResponseError, SetConfigOptionParams};
use serde_json::Value;

use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::rows::{Configuring, Until};
use super::settings::merge_options;
use crate::core::state::{AgentKey, Caller};
use crate::core::{Outcome, invalid};

/// Setting one option may reset another, which then gets a second try.
const TRIES: usize = 2;

impl Driver<'_> {
    pub fn set_option(&mut self, caller: Caller, params: ConversationOptionParams) -> Handled {
        if !params.value.is_string() && !params.value.is_boolean() {
            return Err(invalid("bad params for conversationSetOption: value: expected a string or a boolean"));
        }
        let change = Some(BTreeMap::from([(params.config_id.clone(), params.value.clone())]));
        let options = merge_options("conversationSetOption", &self.it.options, &change)?;
        let is_ready = |agent: &AgentKey| self.it.waking.is_none() && self.core.state.agents[agent].stopping.is_none();
        match self.holder().filter(is_ready).filter(|_| self.it.configuring.request.is_none()) {
            // What the agent then reports is stored, by `options_chosen`.
            Some(agent) => {
                let request = self.ask_to_set(agent, params.config_id, params.value);
                self.wait(caller, Until::Response(request));
                self.it.opening = None;
                Ok(Reply::Later)
            }
            None => {
                self.replace_options(options);
                Ok(Reply::Null)
            }
        }
    }

    pub fn replace_options(&mut self, options: BTreeMap<String, Value>) {
        if options != self.it.options {
            self.it.options = options;
            self.it.opening = None;
            self.it.wants_wake |= self.holder().is_some();
            self.try_options_again();
        }
    }

    pub fn try_options_again(&mut self) {
        if self.it.configuring.request.is_none() {
            self.it.configuring = Configuring::default();
        }
    }

    pub fn options_chosen(&mut self, session: &str, values: Vec<(String, Value)>) {
        // While the stored ones are being set, the agent passes through values that nobody chose.
        if self.it.configuring.request.is_some() || self.it.session().is_none_or(|current| current.id != session) {
            return;
        }
        let changes =
            values.into_iter().filter(|(_, value)| !value.is_array() && !value.is_object() && !value.is_number());
        if let Ok(options) = merge_options("", &self.it.options, &Some(changes.collect())) {
            self.it.options = options;
            self.try_options_again();
        }
    }

    fn ask_to_set(&mut self, agent: AgentKey, config_id: String, value: Value) -> u64 {
        let session_id = self.it.session().map(|session| session.id.clone()).unwrap_or_default();
        self.ask(
            agent,
            Request::SetConfigOption(SetConfigOptionParams { session_id, config_id, value, ..Default::default() }),
        )
    }

    /// Whether the agent has all the stored values. If not, it is asked to set the next.
    pub fn has_set_options(&mut self, agent: AgentKey) -> bool {
        if let Some((_, deadline)) = self.it.configuring.request {
            if self.layer.clock.is_due(deadline) {
                self.it.configuring.request = None;
                self.refuse_option("it did not answer in time (--open-timeout)");
            }
            return false;
        }
        // A value that a client has just chosen must be heard of first.
        if self.it.configuring.is_refused || self.it.waiters.iter().any(|it| matches!(it.until, Until::Response(_))) {
            return false;
        }
        let Some(id) = self.next_option_to_set() else {
            self.it.configuring = Configuring::default();
            return true;
        };
        let tries = self.it.configuring.tried.iter().filter(|tried| **tried == id).count();
        self.it.configuring.tried.push(id.clone());
        if tries == TRIES {
            self.refuse_option("it keeps another value");
        } else {
            let request = self.ask_to_set(agent, id.clone(), self.it.options[&id].clone());
            let deadline = self.layer.clock.deadline(self.core.config().limits.open_timeout);
            self.it.configuring.request = Some((request, deadline));
        }
        false
    }

    /// The first that differs, in the agent's own order. One that it does not list has to be taken on its word.
    fn next_option_to_set(&self) -> Option<String> {
        if self.it.options.is_empty() {
            return None;
        }
        let listed = self.core.state.sessions[&self.it.session()?.id].options.values();
        let differs = |(id, value): &&(String, Value)| self.it.options.get(id).is_some_and(|wanted| wanted != value);
        let is_unlisted = |id: &&String| listed.iter().all(|(listed, _)| listed != *id);
        let untried = || self.it.options.keys().filter(is_unlisted).find(|id| !self.it.configuring.tried.contains(id));
        listed.iter().find(differs).map(|(id, _)| id).or_else(untried).cloned()
    }

    pub fn option_answered(&mut self, outcome: Outcome) {
        self.it.configuring.request = None;
        match outcome {
            Ok(_) => {}
            Err(error) if error.reason() == Some(Reason::AgentExited) => {
                self.it.configuring = Configuring::default();
                if !self.core.is_ending() {
                    self.fail_waking(&error);
                }
            }
            Err(error) => self.refuse_option(&error.to_string()),
        }
    }

    /// The option that was tried last cannot be set.
    fn refuse_option(&mut self, why: &str) {
        let Some((id, value)) = self.it.configuring.tried.last().and_then(|id| self.it.options.get_key_value(id))
        else {
            return;
        };
        let engine = &self.it.settings.launch.engine;
        let message =
            format!("{engine} cannot set the option {id} to {value}: {why:.1024}. Choose another value, or remove it");
        let error = ResponseError::refused(Reason::OptionRefused, message);
        self.it.configuring.is_refused = true;
        self.set_error(&error);
        self.refuse_waiters(&error);
    }
}
