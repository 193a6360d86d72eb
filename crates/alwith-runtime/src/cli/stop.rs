//! `stop`: ends an agent and everything that it started.

use alwith_api::Reason;
use anyhow::{Context, Result, bail};

use super::Exit;
use super::reach::{self, Running};

#[derive(clap::Args)]
pub struct Args {
    /// An agent id, a session id, or the start of a session id
    target: String,
    /// Stop it even if a connected client owns it
    #[arg(long, short)]
    force: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect().await?;
    let agent_id = if client.agents().await?.iter().any(|agent| agent.agent_id == args.target) {
        args.target
    } else {
        let session = reach::find_session(&client, &args.target).await?;
        session.agent_id.with_context(|| format!("session {} has no live agent", session.session_id))?
    };
    if args.force {
        let sessions = reach::sessions(&client).await?;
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
