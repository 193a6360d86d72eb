//! What the command line and the ACP bridge both do, as clients of a runtime.

use std::time::Duration;

use alwith_api::{
    AttachInfo, Conversation, ConversationInfo, ConversationOpenParams, Launch, PromptResult, ResponseError,
    RuntimeClient, StoredSession, TurnInfo, WaitsFor,
};
use anyhow::anyhow;
use serde_json::json;

/// How long a client waits for agents to end before it leaves.
pub const GRACE: Duration = Duration::from_secs(10);

/// Every stored session, newest first.
pub async fn sessions(client: &RuntimeClient) -> Result<Vec<StoredSession>, ResponseError> {
    const PAGE: usize = 2_000;
    let mut sessions = Vec::<StoredSession>::new();
    loop {
        let before = sessions.last().map(|session| session.updated_at);
        let call = client.sessions().with(|params| {
            params.before = before;
            params.limit = Some(PAGE as u64);
        });
        let page = call.await?;
        let last = page.len() < PAGE;
        sessions.extend(page);
        if last {
            return Ok(sessions);
        }
    }
}

/// The sessions that `session_id` is a subagent of, from its parent upwards.
pub async fn ancestors(client: &RuntimeClient, session_id: &str) -> Result<Vec<String>, ResponseError> {
    let sessions = sessions(client).await?;
    let parent = |id: &str| sessions.iter().find(|it| it.session_id == id)?.parent_session_id.clone();
    Ok(std::iter::successors(parent(session_id), |id| parent(id)).take(sessions.len()).collect())
}

/// Wakes a conversation, and takes its agent from whoever has it. One that is started now may be offered questionnaires.
pub async fn take_over(
    client: &RuntimeClient,
    conversation: &Conversation,
    info: &ConversationInfo,
    label: &str,
    questionnaires: bool,
) -> Result<AttachInfo, ResponseError> {
    // A restart forgot the launch's secrets. Do without, unless an application will come back for it by its key, or
    // has turns in line that count on them.
    if info.waits_for == Some(WaitsFor::Launch) && info.key.is_none() && info.waiting == 0 {
        let plain = ConversationOpenParams {
            conversation_id: Some(info.conversation_id.clone()),
            launch: Some(Launch::new(&info.engine).cwd(&info.cwd)),
            mcp_servers: Some(Vec::new()),
            ..Default::default()
        };
        client.conversation_open(plain).await?;
    }
    let claim = conversation.claim().with(|params| {
        params.force = Some(true);
        params.questionnaires = Some(questionnaires);
        params.owner = Some(label.to_owned());
    });
    claim.await
}

/// How a conversation's turn ended, as `prompt` would have told it.
pub fn prompt_result(turn: TurnInfo) -> Result<PromptResult, ResponseError> {
    match turn.error {
        Some(error) if turn.rejected => Err(error),
        error => Ok(PromptResult { stop_reason: turn.stop_reason, error: error.map(|it| json!(it)), meta: turn.meta }),
    }
}

/// Why a client cannot go on after its agent's `exit`.
pub fn agent_ended(reason: Option<&str>, stderr: &[String]) -> anyhow::Error {
    if reason == Some("stopped") {
        return anyhow!("the agent has ended: it was stopped");
    }
    anyhow!("the agent has ended{}", stderr.iter().map(|line| format!("\n{line}")).collect::<String>())
}

/// Tells this client's agent or label from those of others.
pub fn nonce() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}
