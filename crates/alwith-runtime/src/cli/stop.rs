//! `stop`: ends an agent and everything that it started.

use std::io::{self, Write};

use alwith_api::{Activity, ConversationInfo, ConversationParams, ConversationState, Reason, RuntimeClient};
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::connect::{Listen, Running};
use super::lookup::{self, Named};
use super::{Exit, sanitize};
use crate::calls;

#[derive(clap::Args)]
pub struct Args {
    /// An agent id, a conversation's id or key, a session id, or the start of either id
    target: String,
    /// Stop it even if a connected client owns it, or another of its sessions is at work
    #[arg(long, short)]
    force: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let agent_id = if client.agents().await?.iter().any(|agent| agent.agent_id == args.target) {
        Some(stop_agent(&client, args.target, args.force).await?)
    } else {
        match lookup::session_or_conversation(&client, &args.target).await? {
            Named::Conversation(info) => stop_conversation(&client, *info, args.force).await?,
            Named::Session(session) => {
                let agent_id =
                    session.agent_id.with_context(|| format!("session {} has no live agent", session.session_id))?;
                if !args.force {
                    spare_others(&client, &agent_id, &session.session_id).await?;
                }
                Some(stop_agent(&client, agent_id, args.force).await?)
            }
        }
    };
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&json!({"agentId": agent_id})))?;
    }
    Ok(Exit::Done)
}

/// Says what a cancelled turn has left running, if anything, and how to end it.
pub fn advice_on_leftovers(info: &ConversationInfo) -> Option<String> {
    let names = Vec::from_iter(info.left_running.iter().map(|it| format!("{} (pid {})", it.program, it.pid)));
    let (names, id) = (sanitize::line(&names.join(", ")), &info.conversation_id);
    (!names.is_empty()).then(|| format!("Still running after a cancel: {names}. To end it: alwith-runtime stop {id}"))
}

/// Also withdraws its waiting turns, which is all there is to do while it has no agent yet. Gives the agent's id.
async fn stop_conversation(client: &RuntimeClient, info: ConversationInfo, force: bool) -> Result<Option<String>> {
    let conversation_id = info.conversation_id;
    ensure!(info.state != ConversationState::Asleep, "conversation {conversation_id} has no live agent");
    if info.owner.is_some() {
        ensure!(force, "conversation {conversation_id} belongs to a connected client; --force stops it all the same");
        client.attach_session(info.session_id.unwrap_or_default()).await?;
    }
    client.conversation_stop(ConversationParams { conversation_id, owner: None }).await?;
    Ok(info.agent_id)
}

async fn stop_agent(client: &RuntimeClient, agent_id: String, force: bool) -> Result<String> {
    if force {
        let sessions = calls::sessions(client).await?;
        if let Some(held) = sessions.iter().find(|session| session.agent_id.as_ref() == Some(&agent_id)) {
            client.attach_session(&held.session_id).await?;
        }
    }
    match client.stop(&agent_id).await {
        Err(error) if error.reason() == Some(Reason::NotOwner) => match force {
            true => {
                bail!("agent {agent_id} belongs to a connected client, and has no session by which to take it over")
            }
            false => bail!("agent {agent_id} belongs to a connected client; --force stops it all the same"),
        },
        stopped => stopped?,
    }
    Ok(agent_id)
}

/// Whoever names one session does not mean to cut short the turn of another.
async fn spare_others(client: &RuntimeClient, agent_id: &str, session_id: &str) -> Result<()> {
    let (sessions, states) = tokio::try_join!(calls::sessions(client), client.run_states())?;
    let others = sessions.iter().filter(|it| it.session_id != session_id && it.parent_session_id.is_none());
    for other in others.filter(|it| it.agent_id.as_deref() == Some(agent_id)).map(|it| &it.session_id) {
        let state = states.iter().find(|state| state.session_id == *other && state.interruption.is_none());
        if state.is_some_and(|state| matches!(state.state, Activity::Running | Activity::RequiresAction)) {
            bail!("agent {agent_id} is also at work in session {other}; --force stops it all the same");
        }
    }
    Ok(())
}
