//! `send`: puts a prompt in a conversation's queue. It takes nothing over, and answers no question.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use alwith_api::{Conversation, ConversationState, TurnHandle};
use anyhow::Result;
use serde_json::json;

use super::connect::{Listen, Running};
use super::wait::{self, Waiting};
use super::{Exit, exit, lookup, sanitize, values};

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id, key or session id, or the start of an id
    conversation: String,
    /// What to ask, or - to read it from stdin
    prompt: String,
    #[command(flatten)]
    sending: Sending,
    /// Then wait for the turn, as `wait` does
    #[arg(long, short)]
    wait: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

#[derive(clap::Args)]
pub struct Sending {
    /// The turn's id; sending the same prompt under it again runs nothing
    #[arg(long)]
    pub id: Option<String>,
    /// End the turn if it takes longer than this, from when it is first in the queue
    #[arg(long, value_name = "TIME", value_parser = values::timeout)]
    pub timeout: Option<Duration>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let prompt = values::prompt(&args.prompt)?;
    let client = args.runtime.connect(Listen::Exits).await?;
    let conversation = lookup::open(&client, &args.conversation).await?;
    let turn = send(&conversation, &prompt, args.sending).await?;
    if args.wait {
        return wait::wait(&client, &conversation, turn, Waiting::default(), args.json).await;
    }
    print_receipt(&conversation, &turn, args.json, turn.id()).await
}

pub async fn send(conversation: &Conversation, prompt: &str, sending: Sending) -> Result<TurnHandle> {
    let mut turn = conversation.send(prompt);
    if let Some(id) = sending.id {
        turn = turn.id(id);
    }
    if let Some(timeout) = sending.timeout {
        turn = turn.timeout(timeout);
    }
    turn.await.map_err(exit::explain_owner)
}

/// Says that a turn is stored: with `id`, which is for a script to keep, or in JSON.
pub async fn print_receipt(conversation: &Conversation, turn: &TurnHandle, as_json: bool, id: &str) -> Result<Exit> {
    let info = conversation.info().await?;
    let mut receipt = json!({
        "conversationId": conversation.id(),
        "key": info.key,
        "turnId": turn.id(),
        "waitsFor": info.waits_for,
    });
    if let Some(worktree) = &info.worktree {
        receipt["worktree"] = json!(worktree);
    }
    writeln!(io::stdout(), "{}", if as_json { sanitize::json(&receipt) } else { sanitize::line(id) })?;
    let name = conversation.id();
    if info.state == ConversationState::RequiresAction {
        writeln!(
            io::stderr(),
            "The turn is queued, but somebody has to act first: `alwith-runtime wait {name}` says how."
        )?;
    } else if io::stdout().is_terminal() && !as_json {
        writeln!(
            io::stderr(),
            "`alwith-runtime wait {name}` gives the answer, and `logs {name} --follow` shows the work."
        )?;
    }
    Ok(Exit::Done)
}
