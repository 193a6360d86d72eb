//! The little that [`Agents`](crate::Agents) needs of a runtime.

use serde_json::Value;

use crate::{Answer, AttachInfo, EventHub, Launch, PromptResult, ResponseError, RuntimeClient};

/// A way to reach agents. [`RuntimeClient`] is one; an application's tests can write their own with `async fn`s.
///
/// A port emits `AcpNotification`, `AcpAgentRequest` and `Exit` into its hub, and may leave their optional fields
/// out. `Exit` may come before or after `stop` returns.
pub trait AgentPort: Send + Sync + 'static {
    /// Where its events come from; the same hub every time.
    fn event_hub(&self) -> &EventHub;

    /// Starts a process.
    fn start(&self, agent_id: &str, launch: Launch) -> impl Future<Output = Result<(), ResponseError>> + Send;

    /// Ends a process. It is no error if there is none.
    fn stop(&self, agent_id: &str) -> impl Future<Output = Result<(), ResponseError>> + Send;

    /// Takes over the agent that holds a session, if one does.
    fn attach_session(
        &self,
        session_id: &str,
    ) -> impl Future<Output = Result<Option<AttachInfo>, ResponseError>> + Send;

    /// Gives the result of the agent's handshake.
    fn initialize(
        &self,
        agent_id: &str,
        info: Value,
        capabilities: Option<Value>,
    ) -> impl Future<Output = Result<Value, ResponseError>> + Send;

    /// Sends an ACP request and gives the agent's answer.
    fn acp_request(
        &self,
        agent_id: &str,
        method: &str,
        params: Option<Value>,
    ) -> impl Future<Output = Result<Value, ResponseError>> + Send;

    /// Sends an ACP notification.
    fn acp_notify(
        &self,
        agent_id: &str,
        method: &str,
        params: Option<Value>,
    ) -> impl Future<Output = Result<(), ResponseError>> + Send;

    /// Answers a request of the agent.
    fn acp_respond(&self, agent_id: &str, answer: Answer) -> impl Future<Output = Result<(), ResponseError>> + Send;

    /// Runs a turn to its end. Unless a port knows better, that is v1's response, or the v2 `idle` that
    /// [`PromptTracker`](crate::session::PromptTracker) picks.
    fn prompt(
        &self,
        agent_id: &str,
        session_id: &str,
        prompt: Vec<Value>,
    ) -> impl Future<Output = Result<PromptResult, ResponseError>> + Send {
        super::turn::run(self, agent_id, session_id, prompt)
    }
}

impl AgentPort for RuntimeClient {
    fn event_hub(&self) -> &EventHub {
        self.hub()
    }

    async fn start(&self, agent_id: &str, launch: Launch) -> Result<(), ResponseError> {
        self.start(agent_id, launch).await
    }

    async fn stop(&self, agent_id: &str) -> Result<(), ResponseError> {
        self.stop(agent_id).await
    }

    async fn attach_session(&self, session_id: &str) -> Result<Option<AttachInfo>, ResponseError> {
        self.attach_session(session_id).await
    }

    async fn initialize(
        &self,
        agent_id: &str,
        info: Value,
        capabilities: Option<Value>,
    ) -> Result<Value, ResponseError> {
        let call = self.initialize(agent_id).with(|params| {
            params.info = Some(info);
            params.capabilities = capabilities;
        });
        call.await
    }

    async fn acp_request(&self, agent_id: &str, method: &str, params: Option<Value>) -> Result<Value, ResponseError> {
        self.acp_request(agent_id, method, params).await
    }

    async fn acp_notify(&self, agent_id: &str, method: &str, params: Option<Value>) -> Result<(), ResponseError> {
        self.acp_notify(agent_id, method, params).await
    }

    async fn acp_respond(&self, agent_id: &str, answer: Answer) -> Result<(), ResponseError> {
        let Answer { id, outcome, position } = answer;
        let error = outcome.as_ref().err().cloned();
        let call = self.acp_respond(agent_id, id, outcome.ok()).with(|params| {
            params.error = error;
            params.position = position;
        });
        call.await
    }

    async fn prompt(
        &self,
        agent_id: &str,
        session_id: &str,
        prompt: Vec<Value>,
    ) -> Result<PromptResult, ResponseError> {
        self.prompt(agent_id, session_id, prompt).await
    }
}
