//! An agent's life: its start, the records of its keeper, and its end.

use alwith_api::{AgentInfo, Reason, ResponseError, RuntimeEvent, StartParams};

use super::requests::{Handled, LATER};
use super::state::{Agent, AgentKey, Caller, Owner};
use super::{Core, Effect, invalid, refuse};
use crate::config::limits::{too_large, too_many};
use crate::framing::frame::{self, Piece};
use crate::framing::lines;
use crate::keeper::protocol::{Record, Status};

const LAST_LINES: usize = 20;
const LAST_LINE_BYTES: usize = 1024;
const LAST_EXITS: usize = 16;

const AGENT_EXITED: &str = "agent exited";
const RUNTIME_RESTARTED: &str = "runtime restarted";

impl Core {
    pub(super) fn agent_named(&self, id: &str) -> Option<AgentKey> {
        self.state.agents.iter().find(|(_, agent)| agent.id == id).map(|(key, _)| *key)
    }

    /// An agent that dies at its start is often gone before the next request, which then has to say why.
    pub(super) fn no_agent(&self, id: &str) -> ResponseError {
        let mut error = ResponseError::refused(Reason::NoAgent, format!("no agent {id} is running"));
        if let Some((_, exit)) = self.exits.iter().find(|(ended, _)| ended == id) {
            error.message += &format!("; {}", exit.message);
            error.data.iter_mut().zip(&exit.data).for_each(|(data, exit)| data["stderr"] = exit["stderr"].clone());
        }
        error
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
                uptime_secs: self.now.saturating_sub(agent.started_at) / 1000,
                ..AgentInfo::default()
            })
        };
        self.state.agents.iter().filter_map(|(key, agent)| Some((*key, info(agent)?))).collect()
    }

    pub(super) fn start(&mut self, caller: Caller, params: StartParams) -> Handled {
        let StartParams { agent_id: id, mut launch, owner: label } = params;
        if launch.provider_config.is_some() {
            return refuse(
                Reason::Unsupported,
                "launch.providerConfig is not supported; give the engine its settings in launch.env",
            );
        }
        if launch.args.iter().flatten().chain(&launch.cwd).any(|text| text.contains('\0')) {
            return Err(invalid("bad params for start: launch.args and launch.cwd cannot hold a NUL character"));
        }
        let Some(&offer) = self.config.engines.get(&launch.engine) else {
            let known = Vec::from_iter(self.config.engines.keys().map(String::as_str)).join(", ");
            return refuse(Reason::UnknownEngine, format!("unknown engine {}; known: {known}", launch.engine));
        };
        if self.agent_named(&id).is_some() {
            return refuse(Reason::AgentRunning, format!("agent {id} is still running"));
        }
        if self.state.agents.len() >= self.config.limits.max_agents {
            return Err(too_many("agents", self.config.limits.max_agents, "max-agents"));
        }
        if self.ending {
            return refuse(
                Reason::SpawnFailed,
                format!("cannot start engine {}: the runtime is ending", launch.engine),
            );
        }
        launch.cwd = Some(self.absolute(launch.cwd.as_deref().unwrap_or(".")));
        self.exits.retain(|(ended, _)| *ended != id);
        let agent = Agent {
            id,
            engine: launch.engine.clone(),
            provider: launch.provider.clone(),
            model: launch.model.clone(),
            connection: launch.connection.clone(),
            started_at: self.now,
            owner: Some(Owner { client: caller.client, label }),
            offer,
            starter: Some(caller),
            ..Agent::default()
        };
        let key = self.next_key();
        self.state.agents.insert(key, agent);
        self.out.effects.push(Effect::Spawn(key, Box::new(launch)));
        LATER
    }

    pub(super) fn stop(&mut self, key: AgentKey) {
        let Some(agent) = self.state.agents.edit(&key) else { return };
        agent.stopping = true;
        if agent.linked {
            self.out.effects.push(Effect::Stop(key));
        }
    }

    pub(super) fn linked(&mut self, key: AgentKey, taken: u64) {
        let Some(agent) = self.state.agents.edit(&key) else { return };
        agent.linked = true;
        let stopping = agent.stopping;
        self.resend_inputs(key, taken);
        if stopping {
            self.stop(key);
        }
    }

    pub(super) fn set_ports(&mut self, key: AgentKey, ports: Vec<u16>) {
        if self.state.agents.get(&key).is_some_and(|agent| agent.ports != ports) {
            self.state.agents.edit(&key).expect("just seen").ports = ports;
            self.agent_changed(key);
        }
    }

    pub(super) fn record(&mut self, key: AgentKey, number: u64, record: Record) {
        let Some(agent) = self.state.agents.edit(&key).filter(|agent| number > agent.record) else { return };
        agent.record = number;
        self.out.state_changed |= !matches!(record, Record::Stdout(_) | Record::Stderr(_) | Record::Written(_));
        match record {
            Record::Started(pid) => {
                agent.pid = Some(pid);
                agent.starter.take().into_iter().for_each(|starter| self.respond(starter, Ok("null".into())));
            }
            Record::Stdout(bytes) => lines::lines(&lines::text(bytes)).for_each(|line| {
                frame::pieces(line, |piece| match piece {
                    Piece::Frame(frame) => self.receive(key, frame),
                    Piece::Noise(line) => self.print(key, line, Some("stdout")),
                });
            }),
            Record::Stderr(bytes) => lines::lines(&lines::text(bytes)).for_each(|line| self.print(key, line, None)),
            Record::Written(number) => self.written(key, number),
            Record::WriteFailed(why) => self.write_failed(key, &why),
            Record::TooLong(limit) => {
                agent.fault = Some(too_large("a frame that it wrote", limit, "max-frame").message)
            }
            Record::NotStarted(why) => self.not_started(key, &why),
            Record::Exited(status) => {
                self.exited(key, status, if self.ending { RUNTIME_RESTARTED } else { AGENT_EXITED })
            }
            Record::Unknown => {}
        }
    }

    fn print(&mut self, key: AgentKey, line: &str, stream: Option<&str>) {
        let Some(agent) = self.state.agents.edit(&key) else { return };
        let cut = |bytes: usize| line[..line.floor_char_boundary(bytes)].to_owned();
        if stream.is_none() && !line.trim().is_empty() {
            if agent.stderr.len() == LAST_LINES {
                agent.stderr.pop_front();
            }
            agent.stderr.push_back(cut(LAST_LINE_BYTES));
        }
        let (agent_id, line) = (agent.id.clone(), cut(self.config.limits.max_stderr_line));
        self.emit(Some(key), &RuntimeEvent::Stderr { agent_id, line, stream: stream.map(Into::into), position: None });
    }

    pub(super) fn keeper_lost(&mut self, key: AgentKey, why: String) {
        let Some(agent) = self.state.agents.edit(&key) else { return };
        self.out.state_changed = true;
        if agent.pid.is_none() {
            return self.not_started(key, &why);
        }
        agent.fault = Some(why);
        let interruption = if agent.linked { AGENT_EXITED } else { RUNTIME_RESTARTED };
        self.exited(key, Status::default(), interruption);
    }

    fn not_started(&mut self, key: AgentKey, why: &str) {
        let message = format!("cannot start engine {}: {why}", self.state.agents[&key].engine);
        self.remove_agent(key, &ResponseError::refused(Reason::SpawnFailed, message), AGENT_EXITED, None);
    }

    fn exited(&mut self, key: AgentKey, Status { code, signal }: Status, interruption: &str) {
        let agent = &self.state.agents[&key];
        let (agent_id, stderr, reason) = (agent.id.clone(), Vec::from(agent.stderr.clone()), agent.fault.clone());
        let mut message = format!("agent {agent_id} exited");
        match (&code, &signal) {
            (Some(code), _) => message += &format!(" with code {code}"),
            (None, Some(signal)) => message += &format!(" on {signal}"),
            (None, None) => {}
        }
        if self.handshake_is_open(key) {
            message += " before it answered the handshake";
        }
        message.extend(reason.iter().map(|reason| format!(": {reason}")));
        message.extend(stderr.iter().map(|line| format!("\n{line}")));
        let mut error = ResponseError::refused(Reason::AgentExited, message);
        error.data.iter_mut().for_each(|data| data["stderr"] = stderr.clone().into());
        if !agent.stopping {
            self.exits.push_front((agent_id.clone(), error.clone()));
            self.exits.truncate(LAST_EXITS);
        }
        // Clients that know nothing of `reason` still show these lines.
        let stderr =
            stderr.into_iter().chain(reason.iter().map(|reason| format!("alwith-runtime: {reason}"))).collect();
        let exit = RuntimeEvent::Exit { agent_id, code, signal, stderr, reason, position: None };
        self.remove_agent(key, &error, interruption, Some(exit));
    }

    /// Ends all that was open with the agent. Its `exit` follows its last frame and precedes the responses.
    fn remove_agent(&mut self, key: AgentKey, error: &ResponseError, interruption: &str, exit: Option<RuntimeEvent>) {
        self.drop_questions(key);
        self.undo_guesses(key, true);
        let mut callers = Vec::new();
        for session in self.sessions_of(key) {
            callers.extend(self.lose_agent(key, &session, error, interruption));
        }
        callers.extend(self.state.calls.take(key, |_, _| true).iter().filter_map(|call| call.reply.caller()));
        callers.extend(self.state.inputs.take(key, |_, _| true).iter().filter_map(|input| input.receipt));
        callers.extend(self.state.waiting.take(key, |_, _| true).iter().map(|waiting| waiting.caller));
        let Some(agent) = self.state.agents.remove(&key) else { return };
        exit.inspect(|exit| self.emit(None, exit));
        agent.starter.into_iter().chain(callers).for_each(|caller| self.respond(caller, Err(error.clone())));
        agent.stoppers.into_iter().for_each(|caller| self.respond(caller, Ok("null".into())));
        self.out.effects.push(Effect::Release(key));
    }
}
