//! `run --worktree`: one turn in a checkout of its own. The running runtime hosts it, since the checkout outlasts the
//! command.

use std::io::{self, Write};

use alwith_api::{ConversationInfo, Worktree};
use anyhow::{Result, anyhow};
use serde_json::json;

use super::chat::Chat;
use super::connect::Listen;
use super::style::{BAD, DIM};
use super::{Exit, detach, login, lookup, sanitize};
use crate::calls;

/// Where a conversation's worktree is, if it has one.
pub fn whereabouts(info: &ConversationInfo) -> Option<String> {
    let Worktree { path, branch, .. } = info.worktree.as_ref()?;
    Some(sanitize::line(&format!("Conversation {} works in {path}, on the branch {branch}.", info.conversation_id)))
}

pub async fn run(args: super::run::Args) -> Result<Exit> {
    let client = args.detaching.runtime.connect(Listen::Frames).await.map_err(|error| {
        match Exit::NoRuntime.is_code_of(&error) {
            true => error.context("--worktree needs the running runtime, which keeps the worktree"),
            false => error,
        }
    })?;
    let info = detach::open(&client, &args, None).await?;
    let conversation = lookup::handle(&client, &info.conversation_id).await?;
    let mut chat = Chat::new(&client, args.transcript(), args.policy)?;
    let label = format!("terminal-{}", calls::nonce());
    let claiming = async {
        match calls::take_over(&client, &conversation, &info, &label, true).await {
            Err(error) if error.is_auth_required() => {
                Err(anyhow!("{error}\n{}", login::advice_for(&conversation.info().await?)))
            }
            claimed => Ok(claimed?),
        }
    };
    let attached = match chat.unless_interrupted(claiming).await {
        Ok(attached) => attached,
        Err(error) => {
            // Nobody has heard of it, and no turn has run.
            let _ = conversation.delete().with(|params| params.force = Some(true)).await;
            return Err(error);
        }
    };
    chat.transcript.note(DIM, &whereabouts(&info).unwrap_or_default())?;
    chat.join(&conversation, label, attached).await?;
    let (result, exit) = chat.send(&conversation, &args.prompt).await?;
    if login::error_of(&result).is_some_and(|error| error.is_auth_required()) {
        chat.transcript.note(BAD, &login::advice_for(&conversation.info().await?))?;
    }
    if args.json {
        let mut result = json!(result);
        result["sessionId"] = chat.session_id.into();
        result["conversationId"] = conversation.id().into();
        result["worktree"] = json!(info.worktree);
        writeln!(io::stdout(), "{}", sanitize::json(&result))?;
    }
    let _ = conversation.mark_read().await;
    Ok(exit)
}
