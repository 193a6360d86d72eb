//! The agents of one application: at most one process for each id.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, broadcast};

use super::events::announces;
use super::handle::{stop, while_alive};
use crate::client::agent_process::AgentProcess;
use crate::client::lock;
use crate::{Agent, AgentError, AgentEvents, AgentPort, AttachInfo, Launch, Reason, ResponseError, RuntimeClient};

/// Starts, takes over and replaces agents. Calls for one id run one after another, and a start or a replace that
/// has begun finishes even if its future is dropped. Clones share their agents.
pub struct Agents<P = RuntimeClient> {
    roster: Arc<Roster<P>>,
    info: Value,
    capabilities: Option<Value>,
}

struct Roster<P> {
    port: Arc<P>,
    live: Mutex<HashMap<String, Member<P>>>,
    queues: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    exits: broadcast::Sender<Agent<P>>,
}

struct Member<P> {
    process: Arc<AgentProcess>,
    /// `None` once released. The process stays, so that a replace still waits for its exit.
    agent: Option<Agent<P>>,
}

/// An agent that was taken over.
#[derive(Debug)]
#[non_exhaustive]
pub struct Attached<P = RuntimeClient> {
    /// The agent.
    pub agent: Agent<P>,
    /// What it is waiting for.
    pub info: AttachInfo,
    /// What it has said since the attach began. A request is here or in `info`, never both or neither.
    pub events: AgentEvents,
}

impl<P: AgentPort> Agents<P> {
    /// `info` is the application's `{name, version}`, which agents get in the handshake.
    pub fn new(port: P, info: Value) -> Self {
        let port = Arc::new(port);
        let exits = broadcast::Sender::new(1_024);
        let roster = Roster { port, live: Mutex::default(), queues: Mutex::default(), exits };
        Self { roster: Arc::new(roster), info, capabilities: None }
    }

    /// Offers ACP client capabilities in the handshake.
    #[must_use]
    pub fn with_capabilities(self, capabilities: Value) -> Self {
        Self { capabilities: Some(capabilities), ..self }
    }

    /// The port that it works through.
    pub fn port(&self) -> &P {
        &self.roster.port
    }

    /// Starts an agent and shakes hands. A live id is an error. If the handshake fails, the process is stopped.
    pub async fn start(&self, agent_id: &str, launch: Launch) -> Result<Agent<P>, AgentError> {
        let agents = self.clone();
        let id = agent_id.to_owned();
        self.run_locked(agent_id, async move {
            if agents.process(&id).is_some() {
                return Err(ResponseError::refused(Reason::AgentRunning, format!("agent {id} is still running")).into());
            }
            agents.launch(&id, launch).await
        })
        .await
    }

    /// Stops the process that has this id, if any, waits until it is gone, and starts another.
    pub async fn replace(&self, agent_id: &str, launch: Launch) -> Result<Agent<P>, AgentError> {
        let agents = self.clone();
        let id = agent_id.to_owned();
        self.run_locked(agent_id, async move {
            match agents.process(&id) {
                Some(process) => stop(agents.port(), &process).await?,
                None => agents.port().stop(&id).await?,
            }
            agents.launch(&id, launch).await
        })
        .await
    }

    /// Takes over the agent that holds a session, whose questions are then yours; `None` if no live agent does.
    /// The same process gives the same [`Agent`].
    pub async fn attach(&self, session_id: &str) -> Result<Option<Attached<P>>, AgentError> {
        let hub = self.port().event_hub();
        let events = hub.events();
        let Some(info) = self.port().attach_session(session_id).await? else { return Ok(None) };
        let process = hub.process(&info.agent_id);
        hub.narrow(&events, &process);
        let _guard = self.lock_id(&info.agent_id).await;
        // A replace that was ahead in the queue has ended the process, and with it the hold on the session.
        if process.ended().is_some() {
            return Ok(None);
        }
        let agent = match self.get(&info.agent_id) {
            Some(agent) => agent,
            None => match self.shake_hands(&process, info.engine.clone()).await {
                Err(error) if is_absence(&error) => return Ok(None),
                agent => agent?,
            },
        };
        let mut events = agent.wrap(events);
        // Without a position, only an event that is here already can be told from a later request of the same id.
        let told = info.pending_agent_requests.iter().filter(|request| {
            request.position.is_some() || events.events.inbox.holds(|event| announces(event, request))
        });
        events.told = told.cloned().collect();
        Ok(Some(Attached { agent, info, events }))
    }

    /// The live agent with this id, unless it was released.
    pub fn get(&self, agent_id: &str) -> Option<Agent<P>> {
        lock(&self.roster.live).get(agent_id)?.agent.clone().filter(|agent| agent.gone().is_none())
    }

    /// Lets go of an agent without stopping it: its receivers end, and its exit is not reported.
    pub fn release(&self, agent: &Agent<P>) {
        agent.release();
        if let Some(member) = lock(&self.roster.live).get_mut(agent.agent_id()) {
            member.agent.take_if(|held| held == agent);
        }
    }

    /// Each agent as it exits, from now on. A receiver that falls 1,024 behind is told how many it missed.
    pub fn exits(&self) -> broadcast::Receiver<Agent<P>> {
        self.roster.exits.subscribe()
    }

    fn process(&self, agent_id: &str) -> Option<Arc<AgentProcess>> {
        lock(&self.roster.live)
            .get(agent_id)
            .map(|member| member.process.clone())
            .filter(|process| process.ended().is_none())
    }

    async fn lock_id(&self, agent_id: &str) -> OwnedMutexGuard<()> {
        let queue = {
            let mut queues = lock(&self.roster.queues);
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = queues.get(agent_id).and_then(Weak::upgrade).unwrap_or_default();
            queues.insert(agent_id.to_owned(), Arc::downgrade(&queue));
            queue
        };
        queue.lock_owned().await
    }

    /// Work that stopped halfway would leave a process that nobody holds, so it runs as a task.
    async fn run_locked<T: Send + 'static>(&self, agent_id: &str, work: impl Future<Output = T> + Send + 'static) -> T {
        let guard = self.lock_id(agent_id).await;
        let task = tokio::spawn(async move {
            let _guard = guard;
            work.await
        });
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    async fn launch(&self, agent_id: &str, launch: Launch) -> Result<Agent<P>, AgentError> {
        let hub = self.port().event_hub();
        let engine = launch.engine.clone();
        // An exit during `start` is the new process's, or a predecessor's that this application never held.
        // The handshake tells which.
        let early = hub.process(agent_id);
        self.port().start(agent_id, launch).await?;
        let process = hub.process(agent_id);
        let error = match self.shake_hands(&process, engine).await {
            Ok(agent) => return Ok(agent),
            Err(error) => error,
        };
        let _ = match early.ended() {
            Some(gone) if is_absence(&error) => return Err(AgentError::Gone(process.ended().unwrap_or(gone))),
            Some(_) => self.port().stop(agent_id).await.map_err(AgentError::from),
            None => stop(self.port(), &process).await,
        };
        Err(error)
    }

    async fn shake_hands(&self, process: &Arc<AgentProcess>, engine: String) -> Result<Agent<P>, AgentError> {
        let handshake = || self.port().initialize(&process.agent_id, self.info.clone(), self.capabilities.clone());
        let initialized = while_alive(process, handshake).await?;
        let agent = Agent::of(self.roster.port.clone(), process.clone(), engine, initialized);
        let member = Member { process: process.clone(), agent: Some(agent.clone()) };
        let former = lock(&self.roster.live).insert(process.agent_id.clone(), member);
        let watched = former.as_ref().is_some_and(|former| Arc::ptr_eq(&former.process, process));
        self.roster.report(former);
        if !watched {
            tokio::spawn(Roster::watch(Arc::downgrade(&self.roster), process.clone()));
        }
        Ok(agent)
    }
}

impl<P: AgentPort> Roster<P> {
    async fn watch(roster: Weak<Self>, process: Arc<AgentProcess>) {
        process.wait_for_end().await;
        let Some(roster) = roster.upgrade() else { return };
        let mut live = lock(&roster.live);
        if live.get(&process.agent_id).is_some_and(|member| Arc::ptr_eq(&member.process, &process)) {
            roster.report(live.remove(&process.agent_id));
        }
    }

    /// Whoever takes an ended agent off the roster reports it, so that happens once.
    fn report(&self, member: Option<Member<P>>) {
        if let Some(agent) = member.and_then(|member| member.agent) {
            let _ = self.exits.send(agent);
        }
    }
}

fn is_absence(error: &AgentError) -> bool {
    match error {
        AgentError::Gone(_) => true,
        AgentError::Request(error) => error.reason() == Some(Reason::NoAgent),
    }
}

impl<P> Clone for Agents<P> {
    fn clone(&self) -> Self {
        Self { roster: self.roster.clone(), info: self.info.clone(), capabilities: self.capabilities.clone() }
    }
}

impl<P> fmt::Debug for Agents<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Agents").field(&lock(&self.roster.live).keys()).finish()
    }
}
