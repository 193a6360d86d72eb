//! An agent's life: its start, the records of its keeper, and its end.

use std::ffi::OsString;
use std::time::Duration;

use alwith_api::{AgentInfo, Reason, ResponseError, RuntimeEvent, StartParams};

use super::requests::{Handled, LATER, now};
use super::state::{Agent, AgentKey, Caller, Owner, Scope, StopCause, turn};
use super::{Core, Effect, Fact, Notice, refuse};
use crate::config::limits::{too_large, too_many};
use crate::framing::frame::{self, Piece};
use crate::framing::lines;
use crate::keeper::protocol::{Record, Status};

const RECENT_EXITS: usize = 16;

/// How long a stopped agent may take to save its state and leave, once its stdin has ended.
pub const STOP_GRACE: Duration = Duration::from_secs(2);

/// The same for one that falls asleep, for which a person is seldom waiting.
const SLEEP_GRACE: Duration = Duration::from_secs(5);

/// What a run state says has cut a turn short.
const AGENT_EXITED: &str = "agent exited";
const RUNTIME_RESTARTED: &str = "runtime restarted";

/// An agent that ended by itself a moment ago.
pub(super) struct RecentExit {
    pub key: AgentKey,
    id: String,
    error: ResponseError,
}

impl Core {
    pub fn agent_named(&self, id: &str) -> Option<AgentKey> {
        self.state.agents.iter().find(|(_, agent)| agent.id == id).map(|(key, _)| *key)
    }

    pub(super) fn recent_exit(&self, id: &str) -> Option<&RecentExit> {
        self.recent_exits.iter().find(|exit| exit.id == id)
    }

    /// An agent that dies at its start is often gone before the next request, which then has to say why.
    pub(super) fn no_agent(&self, id: &str) -> ResponseError {
        let mut error = ResponseError::refused(Reason::NoAgent, format!("no agent {id} is running"));
        if let Some(exit) = self.recent_exit(id) {
            error.message += &format!("; {}", exit.error.message);
            if let (Some(data), Some(exit)) = (&mut error.data, &exit.error.data) {
                data["stderr"] = exit["stderr"].clone();
            }
        }
        error
    }

    /// How an agent has just ended.
    pub fn no_agent_any_more(&self, key: AgentKey) -> ResponseError {
        let exit = self.recent_exits.iter().find(|exit| exit.key == key).map(|exit| exit.error.clone());
        exit.unwrap_or_else(|| ResponseError::refused(Reason::AgentExited, "the agent has ended"))
    }

    pub(super) fn agent_infos(&self) -> Vec<(AgentKey, AgentInfo)> {
        let info = |agent: &Agent| {
            Some(AgentInfo {
                agent_id: agent.id.clone(),
                engine: agent.engine.clone(),
                pid: agent.pid?,
                provider: agent.provider.clone(),
                model: agent.model.clone(),
                connection: agent.connection.clone(),
                uptime_secs: self.clock.now.saturating_sub(agent.started_at) / 1000,
                ..AgentInfo::default()
            })
        };
        self.state.agents.iter().filter_map(|(key, agent)| Some((*key, info(agent)?))).collect()
    }

    pub(super) fn start(&mut self, caller: Caller, params: StartParams) -> Handled {
        self.start_agent(caller, params).and(LATER)
    }

    pub(super) fn start_agent(&mut self, caller: Caller, params: StartParams) -> Result<AgentKey, ResponseError> {
        let StartParams { agent_id: id, mut launch, owner: label } = params;
        let offer = self.config.check_launch("start", &launch)?;
        if self.agent_named(&id).is_some() {
            return refuse(Reason::AgentRunning, format!("agent {id} is still running"));
        }
        if self.state.agents.len() >= self.config.limits.max_agents {
            return Err(too_many("agents", self.config.limits.max_agents, "max-agents"));
        }
        if self.ending {
            let message = format!("cannot start engine {}: the runtime is ending", launch.engine);
            return refuse(Reason::SpawnFailed, message);
        }
        launch.cwd = Some(self.config.absolute(launch.cwd.as_deref().unwrap_or(".")));
        self.recent_exits.retain(|exit| exit.id != id);
        let agent = Agent {
            id,
            engine: launch.engine.clone(),
            provider: launch.provider.clone(),
            model: launch.model.clone(),
            connection: launch.connection.clone(),
            started_at: self.clock.now,
            owner: Some(Owner { client: caller.client, label }),
            offer,
            starter: Some(caller),
            ..Agent::default()
        };
        let key = self.state.counters.next_key();
        self.state.agents.insert(key, agent);
        self.rescope(caller, Scope::of(key, None));
        self.out.effects.push(Effect::Spawn(key, Box::new(launch)));
        Ok(key)
    }

    /// The handler of `stop` and `stopSession`.
    pub(super) fn stop_for(&mut self, caller: Caller, agent: Option<AgentKey>) -> Handled {
        let Some(key) = agent else { return now(&()) };
        self.edit_agent(key).stoppers.push(caller);
        self.stop_for_client(key);
        LATER
    }

    pub(super) fn stop_for_client(&mut self, key: AgentKey) {
        self.notice_of_agent(key, || Notice::Stopped);
        self.stop(key, StopCause::Asked);
    }

    pub(super) fn stop(&mut self, key: AgentKey, cause: StopCause) {
        let Some(agent) = self.state.agents.edit(&key) else { return };
        let cause = *agent.stopping.get_or_insert(cause);
        self.out.effects.extend(self.grace(key, cause).map(|grace| Effect::Grace(key, grace)));
        self.out.effects.push(Effect::Stop(key));
    }

    /// Some agents go on with a turn after their stdin has ended, so one that is stopped at work gets no extra time.
    fn grace(&self, key: AgentKey, cause: StopCause) -> Option<Duration> {
        let sessions = &self.state.sessions;
        match cause {
            _ if self.agent(key).listing.is_some() => None,
            StopCause::Sleep => Some(SLEEP_GRACE),
            StopCause::Asked if sessions.of(key).iter().any(|id| sessions[id].turn.is_running()) => None,
            StopCause::Asked | StopCause::RuntimeEnding => Some(STOP_GRACE),
            StopCause::Untracked => None,
        }
    }

    /// Stops an agent that the runtime cannot follow any more.
    pub(super) fn give_up_on(&mut self, key: AgentKey, why: String) {
        if let Some(agent) = self.state.agents.edit(&key) {
            agent.fault = Some(why);
            agent.stopping = Some(StopCause::Untracked);
            self.stop(key, StopCause::Untracked);
        }
    }

    pub(super) fn linked(&mut self, key: AgentKey, taken: u64) {
        let Some(agent) = self.state.agents.advance(&key) else { return };
        agent.linked = true;
        let stopping = agent.stopping;
        self.resend_writes(key, taken);
        if let Some(cause) = stopping {
            self.stop(key, cause);
        }
    }

    pub(super) fn set_search_path(&mut self, key: AgentKey, path: OsString) {
        if let Some(agent) = self.state.agents.advance(&key) {
            agent.search_path = Some(path);
        }
    }

    pub(super) fn set_ports(&mut self, key: AgentKey, ports: Vec<u16>) {
        if let Some(agent) = self.state.agents.advance(&key).filter(|agent| agent.ports != ports) {
            agent.ports = ports;
            self.agent_changed(key);
        }
    }

    pub(super) fn record(&mut self, key: AgentKey, number: u64, record: Record) {
        let Some(agent) = self.state.agents.advance(&key).filter(|agent| number > agent.record) else { return };
        agent.record = number;
        let is_tracked = agent.stopping != Some(StopCause::Untracked);
        match record {
            Record::Started(pid) => {
                let agent = self.edit_agent(key);
                agent.pid = Some(pid);
                if let Some(starter) = agent.starter.take() {
                    self.respond(starter, Ok("null".into()));
                }
                self.report(Fact::AgentStarted(self.name_of(key)));
                self.begin_listing(key);
            }
            Record::Stdout(bytes) if is_tracked => {
                for line in lines::lines(&lines::text(bytes)) {
                    frame::pieces(line, |piece| match piece {
                        Piece::Frame(frame) => self.receive(key, frame),
                        Piece::Noise(line) => self.print(key, line, Some("stdout")),
                    });
                }
            }
            Record::Stderr(bytes) if is_tracked => {
                for line in lines::lines(&lines::text(bytes)) {
                    if let Some(agent) = self.state.agents.advance(&key) {
                        agent.remember_stderr(line);
                    }
                    self.print(key, line, None);
                }
            }
            Record::Written(number) => self.written(key, number),
            Record::WriteFailed(why) => self.write_failed(key, &why),
            Record::TooLong(limit) => {
                self.edit_agent(key).fault = Some(too_large("a frame that it wrote", limit, "max-frame").message);
            }
            Record::NotStarted(why) => self.not_started(key, &why),
            Record::Exited(status) => self.exited(key, status, self.ending),
            Record::Stdout(_) | Record::Stderr(_) | Record::Unknown => {}
        }
    }

    fn print(&mut self, key: AgentKey, line: &str, stream: Option<&str>) {
        let event = RuntimeEvent::Stderr {
            agent_id: self.agent(key).id.clone(),
            line: line[..line.floor_char_boundary(self.config.limits.max_stderr_line)].to_owned(),
            stream: stream.map(Into::into),
            position: None,
        };
        self.emit(&Scope::of(key, None), &event);
    }

    pub(super) fn keeper_lost(&mut self, key: AgentKey, why: String) {
        let Some(agent) = self.state.agents.edit(&key) else { return };
        if agent.starter.is_some() {
            return self.not_started(key, &why);
        }
        agent.fault.get_or_insert(why);
        let went_with_runtime = !agent.linked;
        self.exited(key, Status::default(), went_with_runtime);
    }

    fn not_started(&mut self, key: AgentKey, why: &str) {
        self.report(Fact::AgentNotStarted(self.name_of(key), why.into()));
        let message = format!("cannot start engine {}: {why}", self.agent(key).engine);
        self.remove_agent(key, &ResponseError::refused(Reason::SpawnFailed, message), AGENT_EXITED, None);
    }

    fn exited(&mut self, key: AgentKey, status: Status, went_with_runtime: bool) {
        let agent = self.agent(key);
        self.report(Fact::AgentExited {
            agent: self.name_of(key),
            status: status.clone(),
            stopping: agent.stopping,
            fault: agent.fault.clone(),
            lived: self.clock.now.saturating_sub(agent.started_at),
        });
        let agent = self.agent(key);
        let error = agent.exit_error(&status);
        let event = agent.exit_event(status);
        if matches!(agent.stopping, None | Some(StopCause::Untracked)) {
            self.recent_exits.push_front(RecentExit { key, id: agent.id.clone(), error: error.clone() });
            self.recent_exits.truncate(RECENT_EXITS);
        }
        let interruption = if went_with_runtime { RUNTIME_RESTARTED } else { AGENT_EXITED };
        self.remove_agent(key, &error, interruption, Some(event));
    }

    /// Ends all that was open with the agent. Its `exit` follows its last frame and precedes the responses.
    fn remove_agent(&mut self, key: AgentKey, error: &ResponseError, interruption: &str, exit: Option<String>) {
        self.notice_of_agent(key, || Notice::Agent);
        self.notices.push((Default::default(), Notice::PlaceFreed));
        self.drop_questions(key);
        self.undo_discoveries(key, true);
        for session in self.state.sessions.of(key) {
            if self.agent(key).was_asked_to_stop() {
                self.lose_agent(key, &session, &turn::stopped(), None);
            } else {
                self.lose_agent(key, &session, &turn::broken(error), Some(interruption));
            }
        }
        self.state.calls.remove_all(key);
        self.state.writes.remove_all(key);
        if let Some(exit) = exit {
            self.emit_json(&Scope::of(key, None), &exit);
        }
        let next_listings = self.close_listing(key);
        self.state.waiting.remove_all(key);
        let mut stoppers = std::mem::take(&mut self.edit_agent(key).stoppers);
        let mut failed = Vec::new();
        for (&(client, id), request) in self.state.requests.iter().filter(|(_, it)| it.scope.agent == Some(key)) {
            failed.extend(std::iter::repeat_n(Caller { client, id }, 1 + request.twins as usize));
        }
        for stopper in &stoppers {
            if let Some(at) = failed.iter().position(|caller| caller == stopper) {
                failed.remove(at);
            }
        }
        for caller in failed {
            self.respond(caller, Err(error.clone()));
        }
        for caller in stoppers.drain(..) {
            self.respond(caller, Ok("null".into()));
        }
        self.state.agents.remove(&key);
        self.out.effects.push(Effect::Release(key));
        for waiting in next_listings {
            self.release(None, waiting);
        }
    }
}
