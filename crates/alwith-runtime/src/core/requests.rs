//! The way of a request: repeats, limits, the owner check, then its handler.

use std::time::Duration;

use alwith_api::{AttachInfo, EngineInfo, Reason, Request, ResponseError, VersionResult};
use serde_json::json;

use super::state::{AgentKey, Caller, ClientKey, ConnectionKey, Owner};
use super::{Core, Effect, Job, Message, Query, refuse, to_json};
use crate::config::limits::too_many;

/// A handler's result: the response now, or `None` if it kept the caller for later.
pub(super) type Handled = Result<Option<String>, ResponseError>;

pub(super) fn null() -> Handled {
    Ok(Some("null".into()))
}

pub(super) const LATER: Handled = Ok(None);

impl Core {
    pub(super) fn message(&mut self, connection: ConnectionKey, message: Message) {
        let Some(&client) = self.connections.get(&connection) else { return };
        match message {
            Message::Request(id, request) => match *request {
                Request::Resume(params) => {
                    if let Err(error) = self.resume(connection, id, params) {
                        self.assign(connection, Job::Reply(id, Err(error)));
                    }
                }
                Request::Subscribe(params) => {
                    self.out.effects.push(Effect::Subscribe(connection, params.events));
                    self.assign(connection, Job::Reply(id, Ok("null".into())));
                }
                Request::Shutdown(_) => {
                    self.assign(connection, Job::Reply(id, Ok("null".into())));
                    self.out.effects.push(Effect::Shutdown);
                }
                request => match self.read_only(id, &request) {
                    Some(job) => self.assign(connection, job),
                    None => {
                        // These three are how a client gets its other requests to end.
                        let frees = matches!(request, Request::Stop(_) | Request::Cancel(_) | Request::AcpRespond(_));
                        self.admit(connection, Caller { client, id }, frees, |core, caller| {
                            core.change(caller, request)
                        });
                    }
                },
            },
            Message::ModuleCall { id, path, params } => {
                self.admit(connection, Caller { client, id }, false, |core, caller| core.relay(caller, &path, &params));
            }
            Message::ModuleAnswer(id, outcome) => self.module_answer(connection, id, outcome),
            Message::ModuleEvent(event) => self.module_event(connection, &event),
            Message::Refused(id, error) => self.assign(connection, Job::Reply(id, Err(error))),
        }
    }

    /// Whether a message needs nothing stored for its answer.
    pub fn leaves_no_entry(&self, connection: ConnectionKey, message: &Message) -> bool {
        match message {
            Message::Request(id, _) | Message::ModuleCall { id, .. } if self.is_repeat(connection, *id) => true,
            Message::Request(id, request) => {
                matches!(**request, Request::Resume(_) | Request::Subscribe(_) | Request::Shutdown(_))
                    || self.read_only(*id, request).is_some()
            }
            Message::Refused(..) => true,
            _ => false,
        }
    }

    /// Whether a client that has come back is repeating a request that already took effect.
    fn is_repeat(&self, connection: ConnectionKey, id: u64) -> bool {
        let client = self.connections.get(&connection).and_then(|key| self.state.clients.get(key));
        client.is_some_and(|client| client.secret.is_some() && Some(id) <= client.highest)
    }

    fn assign(&mut self, connection: ConnectionKey, job: Job) {
        self.out.effects.push(Effect::Job(connection, job));
    }

    fn read_only(&self, id: u64, request: &Request) -> Option<Job> {
        let reply = |result| Job::Reply(id, Ok(result));
        Some(match request {
            Request::Ping(_) => reply(to_json("pong")),
            Request::Version(_) => reply(to_json(&VersionResult { version: crate::VERSION.into(), local: None })),
            Request::Engines(_) => {
                reply(to_json(&Vec::from_iter(self.config.engines.keys().cloned().map(|name| EngineInfo { name }))))
            }
            Request::Modules(_) => reply(to_json(&Vec::from_iter(self.modules.values()))),
            Request::RunStates(_) => Job::RunStates(id, self.run_states()),
            Request::AgentForSession(params) => {
                reply(to_json(&self.holder(&params.session_id).map(|agent| &self.state.agents[&agent].id)))
            }
            Request::Agents(_) => Job::Read(id, Query::Agents(self.agent_infos())),
            Request::SessionEvents(params) => Job::Read(id, Query::Events(params.clone())),
            Request::SessionLifecycle(params) => Job::Read(id, Query::Lifecycle(params.clone())),
            Request::SessionReplay(params) => Job::Read(id, Query::Replay(params.session_id.clone())),
            Request::Sessions(params) => Job::Read(id, Query::Sessions(params.clone())),
            _ => return None,
        })
    }

    /// Lets a request that changes something take effect once.
    fn admit(
        &mut self,
        connection: ConnectionKey,
        caller: Caller,
        frees: bool,
        act: impl FnOnce(&mut Self, Caller) -> Handled,
    ) {
        let (limit, repeat) = (self.config.limits.max_requests, self.is_repeat(connection, caller.id));
        let Some(client) = self.state.clients.edit(&caller.client) else { return };
        if repeat {
            if !client.open.contains(&caller.id) {
                self.assign(connection, Job::Repeat(caller.id));
            }
            return;
        }
        let full = client.open.len() >= if frees { limit.saturating_mul(2).max(64) } else { limit };
        client.highest = client.highest.max(Some(caller.id));
        client.open.push(caller.id);
        self.out.state_changed = true;
        let handled = if full { Err(too_many("open requests", limit, "max-requests")) } else { act(self, caller) };
        self.conclude(caller, handled);
    }

    pub(super) fn conclude(&mut self, caller: Caller, handled: Handled) {
        if let Some(outcome) = handled.transpose() {
            self.respond(caller, outcome);
        }
    }

    fn change(&mut self, caller: Caller, request: Request) -> Handled {
        let owner = |label| Some(Owner { client: caller.client, label });
        match request {
            Request::Start(params) => self.start(caller, params),
            Request::Stop(_) | Request::StopSession(_) => {
                let Some(agent) = self.stop_target(caller.client, &request)? else { return null() };
                self.state.agents.edit(&agent).into_iter().for_each(|agent| agent.stoppers.push(caller));
                self.stop(agent);
                LATER
            }
            Request::AttachSession(params) => {
                let Some(key) = self.holder(&params.session_id) else { return null() };
                self.set_owner(key, owner(params.owner));
                let agent = &self.state.agents[&key];
                let (agent_id, engine, provider) = (agent.id.clone(), agent.engine.clone(), agent.provider.clone());
                Ok(Some(to_json(&AttachInfo { agent_id, engine, provider, pending_agent_requests: self.pending(key) })))
            }
            Request::ReleaseSession(params) => {
                if let Some(agent) = self.holder(&params.session_id) {
                    self.check_owner(agent, caller.client, &params.owner)?;
                    self.set_owner(agent, None);
                }
                null()
            }
            Request::DetachOwner(params) => {
                let detached = owner(Some(params.owner));
                self.owned(|owner| Some(owner) == detached.as_ref())
                    .into_iter()
                    .for_each(|agent| self.set_owner(agent, None));
                null()
            }
            Request::MarkRead(params) => self.mark_read(&params),
            Request::SetSessionTitle(params) => {
                self.set_title(&params.session_id, params.title, params.keep == Some(true))
            }
            Request::ReleaseExecution(params) => Ok(Some(self.release_execution(&params.execution_id).to_string())),
            Request::SessionDelete(params) => self.delete_session(&params.session_id),
            Request::SetSlowMode(params) => {
                self.out.effects.push(Effect::Pace(Duration::from_millis(params.delay_ms)));
                null()
            }
            Request::AcpRespond(params) => self.acp_respond(caller, params),
            request => {
                let agent = self.owned_agent(caller.client, &request)?;
                self.perform(agent, caller, request)
            }
        }
    }

    /// The agent that a request for its owner is about.
    fn owned_agent(&self, client: ClientKey, request: &Request) -> Result<AgentKey, ResponseError> {
        let (id, label) = match request {
            Request::Initialize(params) => (&params.agent_id, &params.owner),
            Request::Login(params) => (&params.agent_id, &params.owner),
            Request::SessionNew(params) => (&params.agent_id, &params.owner),
            Request::SessionLoad(params) | Request::SessionResume(params) | Request::SessionFork(params) => {
                (&params.agent_id, &params.owner)
            }
            Request::SetConfigOption(params) => (&params.agent_id, &params.owner),
            Request::Prompt(params) => (&params.agent_id, &params.owner),
            Request::Cancel(params) => (&params.agent_id, &params.owner),
            Request::AcpRequest(params) => (&params.agent_id, &params.owner),
            Request::AcpNotify(params) => (&params.agent_id, &params.owner),
            Request::Send(params) => (&params.agent_id, &params.owner),
            other => return refuse(Reason::Unsupported, format!("this runtime has no handler for {}", other.method())),
        };
        let agent = self.agent_named(id).ok_or_else(|| self.no_agent(id))?;
        self.check_owner(agent, client, label).map(|()| agent)
    }

    /// The agent that a `stop` or `stopSession` may end, if there is one.
    fn stop_target(&self, client: ClientKey, request: &Request) -> Result<Option<AgentKey>, ResponseError> {
        let (agent, label) = match request {
            Request::Stop(params) => (self.agent_named(&params.agent_id), &params.owner),
            Request::StopSession(params) => (self.holder(&params.session_id), &params.owner),
            _ => return Ok(None),
        };
        agent
            .filter(|agent| self.owner(*agent).is_some())
            .map_or(Ok(()), |agent| self.check_owner(agent, client, label))?;
        Ok(agent)
    }

    /// What a `stop` or a `cancel` does when nothing can be stored.
    pub fn unstored_effect(
        &self,
        connection: ConnectionKey,
        request: &Request,
    ) -> Result<Option<Effect>, ResponseError> {
        let Some(&client) = self.connections.get(&connection) else { return Ok(None) };
        let Request::Cancel(params) = request else { return Ok(self.stop_target(client, request)?.map(Effect::Stop)) };
        let frame = json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": params.session_id}});
        Ok(Some(Effect::Write(self.owned_agent(client, request)?, 0, frame.to_string().into())))
    }

    /// Acts on a request whose owner check has passed, now or when its wait is over.
    pub(super) fn perform(&mut self, agent: AgentKey, caller: Caller, request: Request) -> Handled {
        if self.needs_handshake(agent, &request)? {
            return self.wait(agent, caller, request, None);
        }
        match request {
            Request::Initialize(_) => Ok(self.handshake_result(agent)),
            Request::Login(params) => self.login(agent, caller, params),
            Request::SessionNew(params) => self.session_new(agent, caller, params),
            Request::SessionLoad(params) => self.session_open(agent, caller, params, true),
            Request::SessionResume(params) => self.session_open(agent, caller, params, false),
            Request::SessionFork(params) => self.session_fork(agent, caller, params),
            Request::SetConfigOption(params) => self.set_option(agent, caller, params),
            Request::Prompt(params) => self.prompt(agent, caller, params),
            Request::Cancel(params) => self.cancel(agent, &params.session_id),
            Request::AcpRequest(params) => self.acp_request(agent, caller, params),
            Request::AcpNotify(params) => self.acp_notify(agent, caller, params),
            Request::Send(params) => self.send(agent, caller, &params.line),
            other => unreachable!("{} has no agent to act on", other.method()),
        }
    }
}
