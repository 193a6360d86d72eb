//! `stop`: ends an agent and everything that it started.

use alwith_api::{Activity, Reason, RuntimeClient};
use anyhow::{Context, Result, bail};

use super::Exit;
use super::connect::{self, Listen, Running};

#[derive(clap::Args)]
pub struct Args {
    /// An agent id, a session id, or the start of a session id
    target: String,
    /// Stop it even if a connected client owns it, or another of its sessions is at work
    #[arg(long, short)]
    force: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let agent_id = if client.agents().await?.iter().any(|agent| agent.agent_id == args.target) {
        args.target
    } else {
        let session = connect::find_session(&client, &args.target).await?;
        let agent_id = session.agent_id.with_context(|| format!("session {} has no live agent", session.session_id))?;
        if !args.force {
            spare_others(&client, &agent_id, &session.session_id).await?;
        }
        agent_id
    };
    if args.force {
        let sessions = connect::sessions(&client).await?;
        if let Some(held) = sessions.iter().find(|session| session.agent_id.as_ref() == Some(&agent_id)) {
            client.attach_session(&held.session_id).await?;
        }
    }
    match client.stop(&agent_id).await {
        Err(error) if error.reason() == Some(Reason::NotOwner) => match args.force {
            true => {
                bail!("agent {agent_id} belongs to a connected client, and has no session by which to take it over")
            }
            false => bail!("agent {agent_id} belongs to a connected client; --force stops it all the same"),
        },
        stopped => stopped?,
    }
    Ok(Exit::Done)
}

/// Whoever names one session does not mean to cut short the turn of another.
async fn spare_others(client: &RuntimeClient, agent_id: &str, session_id: &str) -> Result<()> {
    let (sessions, states) = tokio::try_join!(connect::sessions(client), client.run_states())?;
    let others = sessions.iter().filter(|it| it.session_id != session_id && it.parent_session_id.is_none());
    for other in others.filter(|it| it.agent_id.as_deref() == Some(agent_id)).map(|it| &it.session_id) {
        let state = states.iter().find(|state| state.session_id == *other && state.interruption.is_none());
        if state.is_some_and(|state| matches!(state.state, Activity::Running | Activity::RequiresAction)) {
            bail!("agent {agent_id} is also at work in session {other}; --force stops it all the same");
        }
    }
    Ok(())
}
