//! `attach`: takes a conversation over, and chats.

use std::io::IsTerminal;

use alwith_api::{Conversation, ConversationOpenParams, Reason, ResponseError, RuntimeClient};
use anyhow::{Result, anyhow};
use serde_json::json;

use super::chat::{Chat, Policy};
use super::connect::{self, Listen, Running};
use super::transcript::{BAD, DIM, Format, Transcript, failure};
use super::{Exit, login};

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id or key, a session id, or the start of a session id
    session: String,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Frames).await?;
    let conversation = find(&client, &args.session).await?;
    let info = conversation.info().await?;
    let label = format!("terminal-{}", connect::nonce());
    let mut chat = Chat::new(&client, Transcript::new(Format::Terminal, &info.engine), args.policy)?;
    let claiming = async {
        match connect::take_over(&client, &conversation, &info, &label).await {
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
    let name_given = || Some(name.to_owned());
    let by_session = |session_id| ConversationOpenParams { session_id, branch: Some(true), ..Default::default() };
    let by_id = ConversationOpenParams { conversation_id: name_given(), ..Default::default() };
    let by_key = ConversationOpenParams { key: name_given(), ..Default::default() };
    // Without a launch, opening makes nothing.
    for params in [by_session(name_given()), by_id, by_key] {
        if let Ok(conversation) = Conversation::open(client, params).await {
            return Ok(conversation);
        }
    }
    let session = connect::find_session(client, name).await?;
    Ok(Conversation::open(client, by_session(Some(session.session_id))).await?)
}

async fn login_advice(conversation: &Conversation) -> Result<String> {
    let info = conversation.info().await?;
    Ok(login::advice(&info.engine, &json!(info.login.map(|login| login.methods))))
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
