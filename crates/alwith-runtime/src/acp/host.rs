//! The bridge's dealings with the runtime: starting its agent, opening sessions, and clearing up.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use alwith_api::{
    Activity, AttachInfo, Conversation, ConversationInfo, ConversationOpenParams, ConversationState,
    ConversationsParams, FollowOptions, Follower, Launch, PendingAgentRequest, Reason, ResponseError, RuntimeClient,
};
use serde_json::{Value, json};

use crate::calls;

/// Begins the id of every agent that a bridge started.
const PREFIX: &str = "editor-";

/// The label of a conversation that a bridge woke. Its value is the id of the agent that was started for that.
const WOKEN: &str = "alwith.editorAgent";

/// ACP's code for a session that is not there.
const NOT_FOUND: i64 = -32002;

#[derive(Clone)]
pub struct Host {
    pub client: RuntimeClient,
    pub engine: String,
    /// The id of this bridge's own agent, and the label under which it owns any.
    pub name: String,
    introduction: Rc<RefCell<Introduction>>,
}

/// What the editor told this bridge's own agent, which an agent that is woken for it needs too.
#[derive(Default)]
struct Introduction {
    offer: Value,
    login: Value,
}

/// A session that is ready to be shown to the editor.
pub struct Opened {
    pub agent_id: String,
    pub speaks_v2: bool,
    /// Whether its agent was started for this editor.
    pub woken: bool,
    pub conversation: Conversation,
    /// Gives the history first.
    pub follower: Follower,
    pub pending: Vec<PendingAgentRequest>,
}

impl Host {
    pub fn new(client: RuntimeClient, engine: String) -> Self {
        Self { client, engine, name: format!("{PREFIX}{}", calls::nonce()), introduction: Rc::default() }
    }

    pub async fn start(&self, cwd: Option<String>) -> anyhow::Result<()> {
        let launch = Launch { cwd, ..Launch::new(&self.engine) };
        Ok(self.client.start(&self.name, launch).with(|params| params.owner = Some(self.name.clone())).await?)
    }

    pub async fn initialize(self, wire_id: Value, params: Value) -> Result<Value, ResponseError> {
        let mut capabilities = params["clientCapabilities"].as_object().cloned().unwrap_or_default();
        // A turn that reads files or runs commands through the editor could not outlive it.
        capabilities.retain(|name, _| name != "fs" && name != "terminal");
        let mut offer = json!({"protocolVersion": 1, "clientCapabilities": capabilities});
        if let Some(info) = [&params["clientInfo"], &params["info"]].into_iter().find(|info| info.is_object()) {
            offer["clientInfo"] = info.clone();
        }
        self.introduction.borrow_mut().offer = offer.clone();
        self.client.acp_request(&self.name, "initialize", offer).with(|request| request.id = Some(wire_id)).await?;
        // The runtime's copy has the version that the agent truly speaks.
        let mut result = self.client.initialize(&self.name).await?;
        // The runtime's history serves these for any agent.
        let mut agent = result["agentCapabilities"].as_object().cloned().unwrap_or_default();
        let mut session = result["agentCapabilities"]["sessionCapabilities"].as_object().cloned().unwrap_or_default();
        session.insert("list".into(), json!({}));
        agent.extend([("loadSession".into(), true.into()), ("sessionCapabilities".into(), session.into())]);
        if result.is_object() {
            result["agentCapabilities"] = agent.into();
        }
        Ok(result)
    }

    pub fn remember_login(&self, params: &Value) {
        self.introduction.borrow_mut().login = params.clone();
    }

    /// Whether the editor has offered to follow the sessions of subagents.
    pub fn shows_subagents(&self) -> bool {
        self.introduction.borrow().offer["clientCapabilities"]["subagents"].is_object()
    }

    /// Has the agent delete a session, and then erases the runtime's copy, which is what the editor's list is made of.
    pub async fn delete(self, wire_id: Value, session_id: String, params: Value) -> Result<Value, ResponseError> {
        let holder = self.client.agent_for_session(&session_id).await?;
        let call = self.client.acp_request(holder.as_ref().unwrap_or(&self.name), "session/delete", params);
        let result = match call.with(|request| request.id = Some(wire_id)).await {
            // Most agents never store a session that had no prompt.
            Err(error) if error.code == NOT_FOUND && holder.is_none() => json!({}),
            outcome => outcome?,
        };
        self.client.session_delete(session_id).await?;
        Ok(result)
    }

    /// Takes over the conversation that a session belongs to, which the runtime wakes if it has to.
    pub async fn open(self, session_id: String, params: Value, replay: bool) -> Result<Opened, ResponseError> {
        let found = ConversationOpenParams { session_id: Some(session_id.clone()), ..Default::default() };
        let (conversation, is_new) = match Conversation::open(&self.client, found.clone()).await {
            Ok(conversation) => {
                // A session of this engine is resumed itself, even if its conversation has gone on in another.
                let sessions = conversation.info().await?.sessions;
                let is_ours = sessions.iter().any(|it| it.session_id == session_id && it.engine == self.engine);
                let found = ConversationOpenParams { branch: Some(is_ours), ..found };
                (Conversation::open(&self.client, found).await?, false)
            }
            // The agent may know a session that the runtime does not.
            Err(_) => {
                let missing = || ResponseError::new(ResponseError::INVALID_PARAMS, "cwd is missing");
                let launch = Some(Launch::new(&self.engine).cwd(params["cwd"].as_str().ok_or_else(missing)?));
                let sleep_after_ms = Some(alwith_api::SleepAfter::Never);
                let params = ConversationOpenParams { launch, sleep_after_ms, checkpoints: Some(false), ..found };
                (Conversation::open(&self.client, params).await?, true)
            }
        };
        let info = conversation.info().await?;
        let woken = info.agent_id.is_none() || info.login.is_some();
        let claimed = match woken {
            true => self.wake(&conversation, &info, &params).await,
            false => calls::take_over(&self.client, &conversation, &info, &self.name, false).await,
        };
        if is_new && claimed.is_err() {
            conversation.delete().await?;
        }
        let AttachInfo { agent_id, pending_agent_requests: pending, .. } =
            claimed.map_err(|error| match error.reason() {
                Some(Reason::SessionForgotten) => ResponseError::new(NOT_FOUND, error.message),
                _ => error,
            })?;
        let speaks_v2 = self.client.initialize(&agent_id).await?["protocolVersion"] != 1;
        let mut options = FollowOptions::default();
        options.turns = if replay { u64::MAX } else { 1 };
        options.replay = true;
        // An editor folds by rules of its own, and cannot follow a link.
        options.compact = false;
        options.max_inline = None;
        let follower = conversation.follow_with(options).await?;
        Ok(Opened { agent_id, speaks_v2, woken, conversation, follower, pending })
    }

    /// Starts an agent that is as the editor expects: ACP v1, with its capabilities, its servers and its login.
    async fn wake(
        &self,
        conversation: &Conversation,
        info: &ConversationInfo,
        params: &Value,
    ) -> Result<AttachInfo, ResponseError> {
        if info.engine != self.engine {
            let message =
                format!("session {} belongs to the engine {}, not {}", params["sessionId"], info.engine, self.engine);
            return Err(ResponseError::new(NOT_FOUND, message));
        }
        let offer = self.introduction.borrow().offer.clone();
        let settings = ConversationOpenParams {
            conversation_id: Some(conversation.id().to_owned()),
            mcp_servers: params["mcpServers"].as_array().cloned(),
            additional_directories: serde_json::from_value(params["additionalDirectories"].clone()).ok(),
            meta: params.get("_meta").cloned(),
            info: offer.get("clientInfo").cloned(),
            capabilities: offer.get("clientCapabilities").cloned(),
            acp_version: Some(1),
            ..Default::default()
        };
        let info = self.client.conversation_open(settings).await?;
        let mut claimed = calls::take_over(&self.client, conversation, &info, &self.name, false).await;
        if let Some(agent_id) = conversation.info().await?.agent_id {
            // With no room for the label, the agent merely outlasts the editor.
            let _ = conversation.set_label(WOKEN, Some(&agent_id)).await;
        }
        let login = self.introduction.borrow().login.clone();
        if let (Err(error), Some(method_id)) = (&claimed, login["methodId"].as_str())
            && error.is_auth_required()
        {
            conversation.login(method_id).with(|params| params.meta = login.get("_meta").cloned()).await?;
            claimed = conversation.claim().with(|params| params.owner = Some(self.name.clone())).await;
        }
        claimed
    }

    /// This engine's sessions in the runtime, wherever they were begun.
    pub async fn list(self, params: Value) -> Result<Value, ResponseError> {
        let mut sessions = calls::sessions(&self.client).await?;
        sessions.retain(|session| {
            session.engine == self.engine && params["cwd"].as_str().is_none_or(|cwd| cwd == session.cwd)
        });
        let sessions = sessions.iter().map(|session| {
            let updated = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(session.updated_at));
            let title = Some(&session.title).filter(|title| !title.is_empty());
            json!({"sessionId": session.session_id, "cwd": session.cwd, "title": title, "updatedAt": updated.to_string()})
        });
        Ok(json!({"sessions": sessions.collect::<Vec<_>>()}))
    }

    /// Stops the agents that bridges started and that have nothing to do and nothing unread, so that closing editors
    /// leaves no pile of processes. One without a session shows no owner; if it is another's, the runtime refuses.
    pub async fn stop_idle_agents(&self) -> Result<(), ResponseError> {
        let client = &self.client;
        let (agents, sessions, states) =
            tokio::try_join!(client.agents(), calls::sessions(client), client.run_states())?;
        let wanted = states.iter().filter(|state| {
            let is_anothers = !state.owner.is_empty() && !state.owner.ends_with(&self.name);
            is_anothers || state.state != Activity::Idle || !state.tasks.is_empty()
        });
        let holders = wanted.filter_map(|state| sessions.iter().find(|session| session.session_id == state.session_id));
        let in_use: Vec<_> = holders.filter_map(|session| session.agent_id.as_ref()).collect();
        let woken = self.woken_agents().await?;
        let is_ours = |id: &&String| id.starts_with(PREFIX) || woken.contains(id);
        let idle = agents.iter().map(|agent| &agent.agent_id).filter(is_ours).filter(|id| !in_use.contains(id));
        futures_util::future::join_all(idle.map(|id| client.stop(id))).await;
        Ok(())
    }

    /// The agents that the runtime started for bridges, and that have no turn.
    async fn woken_agents(&self) -> Result<Vec<String>, ResponseError> {
        let mut woken = Vec::new();
        for state in [ConversationState::Idle, ConversationState::RequiresAction] {
            let params = ConversationsParams { state: Some(state), limit: Some(1_000), ..Default::default() };
            for info in self.client.conversations(params).await?.items {
                woken.extend(info.agent_id.filter(|id| info.waiting == 0 && info.labels.get(WOKEN) == Some(id)));
            }
        }
        Ok(woken)
    }
}
