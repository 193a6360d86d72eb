//! One agent process.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;

use crate::client::agent_process::AgentProcess;
use crate::{
    AgentError, AgentEvents, AgentGoneError, AgentPort, Answer, Content, Events, PromptResult, Reason, ResponseError,
    RuntimeClient,
};

/// One process. When it exits, its open and later requests fail with [`AgentError::Gone`], and it never reaches
/// the next process of the same id. Clones are equal, and dropping them stops nothing.
pub struct Agent<P = RuntimeClient>(Arc<Inner<P>>);

struct Inner<P> {
    port: Arc<P>,
    process: Arc<AgentProcess>,
    engine: String,
    initialized: Value,
    released: watch::Sender<bool>,
}

impl<P: AgentPort> Agent<P> {
    /// Stands for the process that has `agent_id` now. [`Agents`](crate::Agents) is the usual way to get one.
    pub fn new(port: P, agent_id: &str, engine: impl Into<String>, initialized: Value) -> Self {
        let process = port.event_hub().process(agent_id);
        Self::of(Arc::new(port), process, engine.into(), initialized)
    }

    pub(super) fn of(port: Arc<P>, process: Arc<AgentProcess>, engine: String, initialized: Value) -> Self {
        Self(Arc::new(Inner { port, process, engine, initialized, released: watch::Sender::new(false) }))
    }

    /// The name that the application gave it.
    pub fn agent_id(&self) -> &str {
        &self.0.process.agent_id
    }

    /// The engine that it was started from.
    pub fn engine(&self) -> &str {
        &self.0.engine
    }

    /// The result of its handshake.
    pub fn initialized(&self) -> &Value {
        &self.0.initialized
    }

    /// What it says from now on.
    pub fn events(&self) -> AgentEvents {
        self.wrap(self.0.port.event_hub().events_of(&self.0.process))
    }

    /// How it ended, or `None` while it runs.
    pub fn gone(&self) -> Option<AgentGoneError> {
        self.0.process.ended()
    }

    /// Waits for its end.
    pub async fn exited(&self) -> AgentGoneError {
        self.0.process.wait_for_end().await
    }

    /// Sends an ACP request and gives ACP's own answer, so a v2 `session/prompt` returns once it is inserted.
    pub async fn request(&self, method: &str, params: impl Into<Option<Value>>) -> Result<Value, AgentError> {
        let params = params.into();
        while_alive(&self.0.process, || self.0.port.acp_request(self.agent_id(), method, params)).await
    }

    /// Sends an ACP notification.
    pub async fn notify(&self, method: &str, params: impl Into<Option<Value>>) -> Result<(), AgentError> {
        let params = params.into();
        while_alive(&self.0.process, || self.0.port.acp_notify(self.agent_id(), method, params)).await
    }

    /// Answers one of its requests. It is no error if somebody was quicker.
    pub async fn respond(&self, answer: Answer) -> Result<(), AgentError> {
        match while_alive(&self.0.process, || self.0.port.acp_respond(self.agent_id(), answer)).await {
            Err(AgentError::Request(error)) if error.reason() == Some(Reason::RequestSettled) => Ok(()),
            outcome => outcome,
        }
    }

    /// Runs a turn to its end, in either version of ACP.
    pub async fn prompt(&self, session_id: &str, content: impl Into<Content>) -> Result<PromptResult, AgentError> {
        let prompt = content.into().0;
        while_alive(&self.0.process, || self.0.port.prompt(self.agent_id(), session_id, prompt)).await
    }

    /// Ends it and waits until it is gone.
    pub async fn stop(&self) -> Result<(), AgentError> {
        stop(&*self.0.port, &self.0.process).await
    }

    pub(super) fn wrap(&self, events: Events) -> AgentEvents {
        AgentEvents { events, released: self.0.released.subscribe(), told: Vec::new() }
    }

    pub(super) fn release(&self) {
        self.0.released.send_replace(true);
    }
}

/// Makes a call only while the process lives, and waits no longer than it does.
pub(super) async fn while_alive<T, F>(process: &AgentProcess, call: impl FnOnce() -> F) -> Result<T, AgentError>
where
    F: Future<Output = Result<T, ResponseError>>,
{
    if let Some(gone) = process.ended() {
        return Err(AgentError::Gone(gone));
    }
    let error = tokio::select! {
        biased;
        outcome = call() => match outcome {
            Ok(result) => return Ok(result),
            Err(error) => error,
        },
        gone = process.wait_for_end() => return Err(AgentError::Gone(gone)),
    };
    Err(match error.reason() {
        Some(Reason::AgentExited) => AgentError::Gone(process.wait_for_end().await),
        Some(Reason::NoAgent) => process.ended().map_or(error.into(), AgentError::Gone),
        _ if error.code == ResponseError::DISCONNECTED => process.ended().map_or(error.into(), AgentError::Gone),
        _ => error.into(),
    })
}

pub(super) async fn stop(port: &impl AgentPort, process: &AgentProcess) -> Result<(), AgentError> {
    if process.ended().is_none() {
        port.stop(&process.agent_id).await?;
        process.wait_for_end().await;
    }
    Ok(())
}

impl<P> Clone for Agent<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P> PartialEq for Agent<P> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<P> Eq for Agent<P> {}

impl<P> fmt::Debug for Agent<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("agent_id", &self.0.process.agent_id).field("engine", &self.0.engine).finish()
    }
}
