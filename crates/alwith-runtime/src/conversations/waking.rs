//! Making an agent ready: its start, the handshake, and its session.

use alwith_api::{
    InitializeParams, Launch, Reason, Request, ResponseError, SessionNewParams, SessionOpenParams, StartParams,
};
use serde_json::{Value, json};

use super::commands::Reply;
use super::driver::Driver;
use super::rows::{Switch, Until, WakeStep, Waking, read};
use super::settings::launch_needed;
use crate::core::state::{AgentKey, Caller, Millis};
use crate::core::{Directive, Outcome, to_json};
use crate::framing::frame;

/// Some agents replay a session after they have answered. The first prompt waits until they have been silent this long,
/// since what follows it counts as its answer.
const SILENCE: Millis = 100;

/// It waits this long for the replay of an agent that cannot resume without one, if that has not begun.
const REPLAY_BEGINS_WITHIN: Millis = 750;

/// What an application offers, and with it the optional updates that the session fold understands.
fn with_folded_updates(capabilities: Option<Value>) -> Value {
    let mut offered =
        json!({"plan": {}, "subagents": {}, "session": {"compaction": {}, "configOptions": {"boolean": {}}}});
    for (name, value) in capabilities.iter().filter_map(Value::as_object).flatten() {
        match value.as_object().filter(|_| name == "session") {
            Some(session) => offered["session"].as_object_mut().expect("made above").extend(session.clone()),
            None if name == "session" => {}
            None => offered[name] = value.clone(),
        }
    }
    offered
}

impl Driver<'_> {
    /// A client wants the agent ready, and may wait for that.
    pub fn ask_to_wake(&mut self, waiter: Option<(Caller, Until)>) -> Reply {
        self.it.wants_wake = true;
        // A prompt is about to come, so an agent that is awake already begins its idle time anew.
        self.it.idle = None;
        self.try_again();
        let Some((caller, until)) = waiter else { return Reply::Null };
        self.wait(caller, until);
        Reply::Later
    }

    /// Whatever stood in the way may have been mended outside the runtime.
    pub fn try_again(&mut self) {
        self.try_options_again();
        if self.it.logging_in.is_some() || self.it.login.take().is_none() {
            return;
        }
        // An agent reads its credentials when it starts.
        if let Some(agent) = self.waking_agent() {
            self.it.claim = self.it.claim.take().or(self.core.state.agents[&agent].owner.clone());
            self.abandon_waking();
        }
    }

    /// Starts an agent for its current session, if nothing stands in the way.
    pub fn wake(&mut self) {
        if self.it.login.is_some() && self.it.logging_in.is_none() {
            return;
        }
        let Some(launch) = self.whole_launch().filter(|_| !self.lacks_secrets()) else {
            return self.refuse_waiters(&launch_needed(&self.it));
        };
        if self.take_place() {
            self.start_agent(launch, None);
        }
    }

    pub fn start_agent(&mut self, launch: Launch, switch: Option<Switch>) {
        self.warm_up_checkpoints();
        let request = self.next_number();
        let agent_id = format!("{}-{request}-{:.6}", launch.engine, self.core.config().store);
        let params = Box::new(StartParams { agent_id: agent_id.clone(), launch, owner: None });
        self.direct(Directive::Start { id: request, params, acp_version: self.it.settings.acp_version });
        let agent = self.core.agent_named(&agent_id).filter(|key| self.core.state.agents[key].managed);
        self.it.waking =
            Some(Waking { agent, step: WakeStep::Start, request, since: self.now(), switch, began_here: true });
        self.apply_claim();
    }

    /// Gives the agent to the client that has claimed it.
    pub fn apply_claim(&mut self) {
        let agent = self.agent().filter(|(_, agent)| agent.stopping.is_none()).map(|(key, _)| key);
        if let Some(agent) = agent
            && let Some(owner) = self.it.claim.take()
        {
            self.direct(Directive::SetOwner(agent, owner));
        }
    }

    pub fn set_step(&mut self, step: WakeStep, request: u64) {
        let now = self.now();
        if let Some(waking) = &mut self.it.waking {
            waking.step = step;
            waking.request = request;
            waking.since = now;
        }
    }

    pub fn wake_step_ended(&mut self, outcome: Outcome) {
        let Some(Waking { agent, step, .. }) = self.it.waking else { return };
        let (agent, result) = match (agent, outcome) {
            (_, Err(error)) => return self.wake_step_failed(error),
            (Some(agent), Ok(result)) if self.core.state.agents.contains_key(&agent) => (agent, result),
            // It has answered and ended at once. `advance_waking` says so.
            _ => return self.set_step(WakeStep::Settle, 0),
        };
        match step {
            WakeStep::Start => {
                let settings = &self.it.settings;
                let mut offered = with_folded_updates(read(&settings.capabilities));
                let is_claimed = self.it.claim.is_some() || self.core.owner(agent).is_some();
                if is_claimed && self.it.claim_has_questionnaires && offered["elicitation"].is_null() {
                    offered["elicitation"] = json!({"form": {}});
                }
                crate::core::login_methods::offer_terminal(&mut offered);
                let capabilities = Some(offered);
                let params = InitializeParams { info: read(&settings.info), capabilities, ..Default::default() };
                let request = self.ask(agent, Request::Initialize(params));
                self.set_step(WakeStep::Handshake, request);
            }
            WakeStep::Handshake if self.it.logging_in.is_some() && self.waking_agent().is_some() => {
                self.set_step(WakeStep::Login, 0);
            }
            WakeStep::Handshake => self.open_session(agent),
            WakeStep::Create | WakeStep::Resume => self.session_opened(agent, step, &result),
            WakeStep::Place | WakeStep::Login | WakeStep::Settle => {}
        }
    }

    /// Has the waking agent resume the current session, or make one.
    pub fn open_session(&mut self, agent: AgentKey) {
        let Some(mcp_servers) = self.mcp_servers() else {
            let error = launch_needed(&self.it);
            return if self.waking_agent().is_some() { self.abandon_waking() } else { self.fail_waking(&error) };
        };
        let switch = self.it.waking.as_ref().and_then(|waking| waking.switch.as_ref());
        let settings = &self.it.settings;
        let cwd = switch.map_or(&settings.launch, |switch| &switch.launch).cwd.clone().unwrap_or_default();
        let mut params = SessionOpenParams {
            cwd,
            mcp_servers: Some(mcp_servers),
            additional_directories: settings.additional_directories.clone(),
            meta: read(&settings.meta),
            ..SessionOpenParams::default()
        };
        let (step, request) = match self.it.session().filter(|_| switch.is_none()) {
            Some(session) => {
                params.session_id.clone_from(&session.id);
                let has_history = self.core.state.sessions.fetch(&session.id).is_some_and(|it| it.sequence > 0);
                let wants_replay =
                    !has_history && (self.core.state.agents[&agent].can_load() || self.it.import.is_some());
                (
                    WakeStep::Resume,
                    if wants_replay { Request::SessionLoad(params) } else { Request::SessionResume(params) },
                )
            }
            None => {
                let SessionOpenParams { cwd, mcp_servers, additional_directories, meta, .. } = params;
                let params = SessionNewParams { cwd, mcp_servers, additional_directories, meta, ..Default::default() };
                (WakeStep::Create, Request::SessionNew(params))
            }
        };
        let request = self.ask(agent, request);
        self.set_step(step, request);
    }

    fn session_opened(&mut self, agent: AgentKey, step: WakeStep, result: &str) {
        let result: Value = frame::read(result).unwrap_or_default();
        let named = result["sessionId"].as_str().filter(|id| self.core.state.sessions.holder(id) == Some(agent));
        self.commit_switch();
        self.it.agent = Some(agent);
        self.it.login = None;
        self.set_step(WakeStep::Settle, 0);
        if let Some(id) = named.filter(|id| step == WakeStep::Create || self.it.session().is_none_or(|it| it.id != *id))
        {
            let former = self.it.sessions.last().map(|former| former.id.clone());
            self.add_session(id);
            if step == WakeStep::Create {
                self.direct(Directive::Continues(id.to_owned(), former));
            } else {
                self.it.renamed.push(id.to_owned());
            }
            // An agent would otherwise name the new session after the transcript.
            if !self.it.title.is_empty() {
                self.give_title_to_session(step == WakeStep::Create || self.it.keeps_title);
            }
        }
    }

    fn wake_step_failed(&mut self, error: ResponseError) {
        let Some(Waking { agent, step, began_here, ref switch, .. }) = self.it.waking else { return };
        let is_switch = switch.is_some();
        let agent = agent.filter(|agent| self.core.state.agents.contains_key(agent));
        let went_with_runtime = (!began_here || self.core.is_ending())
            && matches!(error.reason(), Some(Reason::SpawnFailed | Reason::AgentExited | Reason::OutcomeUnknown));
        let was_taken = step == WakeStep::Resume && error.reason() == Some(Reason::SessionClaimed);
        if !is_switch && (went_with_runtime || (was_taken && self.holder().is_some())) {
            return self.abandon_waking();
        }
        // `unsupported` from an agent that can open the session is about a setting, such as an MCP server.
        let can_open =
            agent.map(|agent| &self.core.state.agents[&agent]).is_some_and(|it| it.can_resume() || it.can_load());
        let is_forgotten = step == WakeStep::Resume
            && (error.reason().is_none() || (error.reason() == Some(Reason::Unsupported) && !can_open));
        match agent {
            Some(agent) if error.is_auth_required() => {
                self.commit_switch();
                self.set_step(WakeStep::Login, 0);
                self.need_login(Some(agent), &error);
            }
            _ if step == WakeStep::Resume && self.it.import.is_some() => self.fail_waking(&self.not_imported(error)),
            // Most agents store a session only from its first prompt on.
            Some(agent) if is_forgotten && self.is_draft() => {
                self.it.needs_new_session = true;
                self.open_session(agent);
            }
            _ if is_forgotten => self.fail_waking(&self.forgotten(error)),
            _ => self.fail_waking(&error),
        }
    }

    fn is_draft(&mut self) -> bool {
        self.it.session().and_then(|it| self.core.state.sessions.fetch(&it.id)).is_some_and(|session| session.draft)
    }

    fn forgotten(&self, cause: ResponseError) -> ResponseError {
        let engine = &self.it.settings.launch.engine;
        let message = format!(
            "{engine} cannot resume its session: {cause}. The history is kept; conversationSwitch goes on in a new session"
        );
        let mut error = ResponseError::refused(Reason::SessionForgotten, message);
        if let Some(data) = &mut error.data {
            data["cause"] = json!(cause);
        }
        error
    }

    /// Looks at the time, and at whether the agent is still there.
    pub fn advance_waking(&mut self) {
        let Some(Waking { agent: Some(key), step, since, .. }) = self.it.waking else { return };
        let Some(agent) = self.core.state.agents.get(&key) else {
            // In the other steps, its end has failed a request.
            match step {
                WakeStep::Login => self.it.waking = None,
                _ => self.wake_step_failed(self.core.no_agent_any_more(key)),
            }
            return;
        };
        let limit = self.core.config().limits.open_timeout;
        // The replay of a session that is being imported becomes its history.
        let imported = self.it.session().filter(|_| self.it.import.is_some());
        let imported = imported.and_then(|it| self.core.state.sessions.get(&it.id));
        let replayed_at = imported.map(|session| session.last_activity_at).or(agent.replayed_at);
        match step {
            WakeStep::Create | WakeStep::Resume => {
                // A long replay is no silence.
                let last_sign = since.max(replayed_at.unwrap_or_default());
                if self.layer.clock.is_due(last_sign + limit.as_millis() as u64) {
                    let limit = humantime::format_duration(limit);
                    let message =
                        format!("agent {} did not open its session within {limit} (--open-timeout)", agent.id);
                    self.fail_waking(&ResponseError::refused(Reason::OpenTimeout, message));
                }
            }
            WakeStep::Settle => {
                let settled_at = match replayed_at {
                    Some(at) if imported.is_some() && !agent.v2() => {
                        (at.max(since) + REPLAY_BEGINS_WITHIN).min(since + limit.as_millis() as u64)
                    }
                    _ if !agent.is_replaying => since,
                    Some(at) => (at.max(since) + SILENCE).min(since + limit.as_millis() as u64),
                    None if agent.can_resume() => since + SILENCE,
                    None => since + REPLAY_BEGINS_WITHIN,
                };
                let gives_up_at = since + limit.as_millis() as u64;
                if self.layer.clock.is_due(settled_at)
                    && (self.knows_own_processes(key) || self.layer.clock.is_due(gives_up_at))
                {
                    self.it.waking = None;
                }
            }
            WakeStep::Place | WakeStep::Start | WakeStep::Handshake | WakeStep::Login => {}
        }
    }

    /// Gives up the agent that is waking, and leaves the turns waiting.
    pub fn abandon_waking(&mut self) {
        if let Some(agent) = self.it.waking.take().and_then(|waking| waking.agent) {
            self.stop_agent(agent);
        }
    }

    /// The agent cannot be made ready.
    pub fn fail_waking(&mut self, error: &ResponseError) {
        let switch = self.it.waking.as_mut().and_then(|waking| waking.switch.take());
        self.abandon_waking();
        if let Some(switch) = switch {
            self.edit_secrets(|secrets| secrets.next_launch = None);
            return self.respond(switch.caller, Err(error.clone()));
        }
        self.set_error(error);
        self.it.claim = None;
        self.fail_login(error);
        self.refuse_waiters(error);
        self.fail_waiting(error);
    }

    /// Tells those who wait for a ready agent that there will be none for now.
    pub fn refuse_waiters(&mut self, error: &ResponseError) {
        self.it.wants_wake = false;
        self.answer_waiters(Until::Awake, &Err(error.clone()));
        self.answer_waiters(Until::Claimed, &Err(error.clone()));
        self.import_failed(error);
    }

    pub fn became_ready(&mut self, agent: AgentKey) {
        self.it.wants_wake = false;
        if !self.it.failed {
            self.it.error = None;
        }
        self.answer_waiters(Until::Awake, &Ok("null".into()));
        self.import_succeeded();
        if self.it.waiters.iter().any(|waiter| waiter.until == Until::Claimed) {
            self.answer_waiters(Until::Claimed, &Ok(to_json(&self.core.attach_info(agent))));
        }
    }
}
