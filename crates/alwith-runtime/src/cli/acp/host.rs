//! The bridge's dealings with the runtime: starting its agent, opening sessions, and clearing up.

use std::time::{Duration, UNIX_EPOCH};

use alwith_api::{Activity, Launch, PendingAgentRequest, ResponseError, RuntimeClient, SessionOpenParams};
use serde_json::{Value, json};

use crate::cli::connect;

/// Begins the id of every agent that a bridge started.
const PREFIX: &str = "editor-";

#[derive(Clone)]
pub struct Host {
    pub client: RuntimeClient,
    pub engine: String,
    /// The id of this bridge's own agent, and the label under which it owns any.
    pub name: String,
}

/// A session that is ready to be shown to the editor.
pub struct Opened {
    pub agent_id: String,
    pub speaks_v2: bool,
    pub result: Value,
    pub pending: Vec<PendingAgentRequest>,
}

impl Host {
    pub fn new(client: RuntimeClient, engine: String) -> Self {
        Self { client, engine, name: format!("{PREFIX}{}", connect::nonce()) }
    }

    pub async fn start(&self) -> anyhow::Result<()> {
        let launch = Launch::new(&self.engine).cwd(std::env::current_dir()?.to_string_lossy());
        Ok(self.client.start(&self.name, launch).with(|params| params.owner = Some(self.name.clone())).await?)
    }

    pub async fn initialize(self, params: Value) -> Result<Value, ResponseError> {
        let mut capabilities = params["clientCapabilities"].as_object().cloned().unwrap_or_default();
        // A turn that reads files or runs commands through the editor could not outlive it.
        capabilities.retain(|name, _| name != "fs" && name != "terminal");
        let mut offer = json!({"protocolVersion": 1, "clientCapabilities": capabilities});
        if let Some(info) = [&params["clientInfo"], &params["info"]].into_iter().find(|info| info.is_object()) {
            offer["clientInfo"] = info.clone();
        }
        let mut result = self.client.acp_request(&self.name, "initialize", offer).await?;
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

    /// Takes over the live agent that holds a session, or else has this bridge's agent open it.
    pub async fn open(self, session_id: String, params: Value) -> Result<Opened, ResponseError> {
        let Self { client, engine, name } = &self;
        let attach = client.attach_session(&session_id).with(|params| params.owner = Some(name.clone()));
        if let Some(attached) = attach.await? {
            let speaks_v2 = client.initialize(&attached.agent_id).await?["protocolVersion"] != 1;
            let agent_id = attached.agent_id;
            let pending = attached.pending_agent_requests;
            return Ok(Opened { agent_id, speaks_v2, result: json!({}), pending });
        }
        let cwd = params["cwd"]
            .as_str()
            .ok_or_else(|| ResponseError::new(ResponseError::INVALID_PARAMS, "cwd is missing"))?;
        let call = match connect::sessions(client).await?.iter().find(|stored| stored.session_id == session_id) {
            Some(stored) if stored.engine != *engine => {
                let message = format!("session {session_id} belongs to the engine {}, not {engine}", stored.engine);
                return Err(ResponseError::new(-32002, message));
            }
            Some(_) => client.session_resume(name, &session_id, cwd),
            None => client.session_load(name, &session_id, cwd),
        };
        let pass_on = |open: &mut SessionOpenParams| {
            open.mcp_servers = params["mcpServers"].as_array().cloned();
            open.additional_directories = serde_json::from_value(params["additionalDirectories"].clone()).ok();
            open.meta = params.get("_meta").cloned();
        };
        let result = call.with(pass_on).await?;
        Ok(Opened { agent_id: name.clone(), speaks_v2: false, result, pending: Vec::new() })
    }

    /// This engine's sessions in the runtime, wherever they were begun.
    pub async fn list(self, params: Value) -> Result<Value, ResponseError> {
        let mut sessions = connect::sessions(&self.client).await?;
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
    /// leaves no pile of processes. The runtime refuses for those that another client owns.
    pub async fn stop_idle_agents(&self) -> Result<(), ResponseError> {
        let client = &self.client;
        let (agents, sessions, states) =
            tokio::try_join!(client.agents(), connect::sessions(client), client.run_states())?;
        let wanted = states.iter().filter(|state| state.state != Activity::Idle || !state.tasks.is_empty());
        let holders = wanted.filter_map(|state| sessions.iter().find(|session| session.session_id == state.session_id));
        let working: Vec<_> = holders.filter_map(|session| session.agent_id.as_ref()).collect();
        let idle =
            agents.iter().map(|agent| &agent.agent_id).filter(|id| id.starts_with(PREFIX) && !working.contains(id));
        futures_util::future::join_all(idle.map(|id| client.stop(id))).await;
        Ok(())
    }
}
