//! `attach`: takes a conversation over, and chats.

use std::io::IsTerminal;

use alwith_api::{Conversation, ConversationOpenParams, Reason, ResponseError, RuntimeClient};
use anyhow::{Result, anyhow};
use serde_json::json;

use super::chat::{Chat, Policy};
use super::connect::{Listen, Running};
use super::lookup::{self, Named};
use super::style::{BAD, DIM};
use super::transcript::{Format, Transcript, failure};
use super::{Exit, login};
use crate::calls;

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id or key, a session id, or the start of an id
    session: String,
    #[command(flatten)]
    policy: Policy,
    /// Print each session update as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Frames).await?;
    let conversation = find(&client, &args.session).await?;
    let info = conversation.info().await?;
    let label = format!("terminal-{}", calls::nonce());
    let format = if args.json { Format::Json } else { Format::Terminal };
    let mut chat = Chat::new(&client, Transcript::new(format, &info.engine), args.policy)?;
    let claiming = async {
        match calls::take_over(&client, &conversation, &info, &label, true).await {
            Ok(attached) => Ok(attached),
            Err(error) if error.is_auth_required() => Err(anyhow!("{error}\n{}", login_advice(&conversation).await?)),
            Err(error) if info.agent_id.is_none() && info.session_id.is_some() => {
                Err(anyhow!(error).context(format!("its agent has ended, and {} cannot resume it", info.engine)))
            }
            Err(error) => Err(error.into()),
        }
    };
    let attached = chat.unless_interrupted(claiming).await?;
    chat.transcript.note(DIM, &format!("Attached to {}. Ctrl-C cancels a turn; Ctrl-D leaves.", attached.engine))?;
    chat.join(&conversation, label, attached).await?;
    let outcome = converse(&mut chat, &conversation).await;
    if outcome.as_ref().is_err_and(|error| !error.is::<Exit>()) {
        chat.end_typed_line()?;
    }
    outcome
}

async fn find(client: &RuntimeClient, name: &str) -> Result<Conversation> {
    let by_session = |id: &str| {
        let params = ConversationOpenParams { session_id: Some(id.into()), branch: Some(true), ..Default::default() };
        Conversation::open(client, params)
    };
    // Without a launch, opening makes nothing.
    if let Ok(conversation) = by_session(name).await {
        return Ok(conversation);
    }
    Ok(match lookup::session_or_conversation(client, name).await? {
        Named::Session(session) => by_session(&session.session_id).await?,
        Named::Conversation(info) => lookup::handle(client, &info.conversation_id).await?,
    })
}

async fn login_advice(conversation: &Conversation) -> Result<String> {
    Ok(login::advice_for(&conversation.info().await?))
}

async fn converse(chat: &mut Chat, conversation: &Conversation) -> Result<Exit> {
    let mut exit = Exit::Done;
    while let Some(prompt) = chat.next_prompt().await? {
        chat.transcript.shows_prompts = false;
        let (error, turn_exit) = match chat.send(conversation, &prompt).await {
            Ok((result, exit)) => (login::error_of(&result), exit),
            Err(error) => match error.downcast_ref() {
                Some(error) if spares_the_session(error) => {
                    chat.transcript.note(BAD, &failure(&json!(error)))?;
                    (Some(error.clone()), Exit::Failed)
                }
                _ => return Err(error),
            },
        };
        exit = turn_exit;
        if error.is_some_and(|error| error.is_auth_required()) {
            chat.transcript.note(BAD, &login_advice(conversation).await?)?;
        }
    }
    // Someone at a terminal has seen how each turn went; a script needs to be told about the last.
    Ok(if std::io::stdin().is_terminal() { Exit::Done } else { exit })
}

/// Whether the next prompt may well succeed, as after a rate limit.
fn spares_the_session(error: &ResponseError) -> bool {
    matches!(error.reason(), None | Some(Reason::CancelUnconfirmed)) && error.code != ResponseError::DISCONNECTED
}
