//! `attach`: takes a session over, and chats.

use std::io::IsTerminal;

use alwith_api::{Launch, Reason, ResponseError, RuntimeClient, StoredSession};
use anyhow::{Context, Result};
use serde_json::json;

use super::Exit;
use super::chat::{Chat, Policy};
use super::connect::{self, Listen, Running};
use super::transcript::{BAD, DIM, Format, Transcript, failure};

#[derive(clap::Args)]
pub struct Args {
    /// A session id, or the start of one
    session: String,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::RunStates).await?;
    let session = connect::find_session(&client, &args.session).await?;
    let label = format!("terminal-{}", connect::nonce());
    let mut chat = Chat::new(&client, Transcript::new(Format::Terminal, &session.engine), args.policy)?;
    if session.agent_id.is_none() {
        chat.unless_interrupted(revive(&client, &session, &label)).await?;
    }
    let attach = client.attach_session(&session.session_id).with(|params| params.owner = Some(label.clone()));
    let attached = attach.await?.context("the agent has just ended; attach again to start another")?;
    chat.agent_id = attached.agent_id;
    chat.session_id = session.session_id;
    chat.transcript.note(DIM, &format!("Attached to {}. Ctrl-C cancels a turn; Ctrl-D leaves.", attached.engine))?;
    chat.join(label, attached.pending_agent_requests).await?;
    let outcome = converse(&mut chat).await;
    if outcome.as_ref().is_err_and(|error| !error.is::<Exit>()) {
        chat.end_typed_line()?;
    }
    outcome
}

async fn converse(chat: &mut Chat) -> Result<Exit> {
    let mut exit = Exit::Done;
    while let Some(prompt) = chat.next_prompt().await? {
        chat.transcript.shows_prompts = false;
        exit = match chat.turn(&prompt).await {
            Ok((_, exit)) => exit,
            Err(error) => match error.downcast_ref() {
                Some(error) if spares_the_session(error) => {
                    chat.transcript.note(BAD, &failure(&json!(error)))?;
                    Exit::Failed
                }
                _ => return Err(error),
            },
        };
    }
    // Someone at a terminal has seen how each turn went; a script needs to be told about the last.
    Ok(if std::io::stdin().is_terminal() { Exit::Done } else { exit })
}

/// Whether the next prompt may well succeed, as after a rate limit.
fn spares_the_session(error: &ResponseError) -> bool {
    matches!(error.reason(), None | Some(Reason::CancelUnconfirmed)) && error.code != ResponseError::DISCONNECTED
}

/// Starts another agent for a session whose own is gone.
async fn revive(client: &RuntimeClient, session: &StoredSession, agent_id: &str) -> Result<()> {
    client.start(agent_id, Launch::new(&session.engine).cwd(&session.cwd)).await?;
    let resuming = async {
        connect::introduce(client, agent_id).await?;
        client.session_resume(agent_id, &session.session_id, &session.cwd).await
    };
    if let Err(error) = resuming.await {
        client.stop(agent_id).await?;
        return Err(error).with_context(|| format!("its agent has ended, and {} cannot resume it", session.engine));
    }
    Ok(())
}
