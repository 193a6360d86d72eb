//! `wait`: waits until a turn has ended or needs a person, and tells which. It takes nothing over.

use std::io::{self, Write};
use std::time::Duration;

use alwith_api::{
    Conversation, ConversationInfo, ConversationSnapshot, ConversationState, ConversationTurnsParams, FollowOptions,
    Follower, RuntimeClient, TurnHandle, TurnInfo, TurnState, WaitsFor,
};
use anyhow::Result;
use serde_json::json;

use super::connect::{Listen, Running};
use super::transcript::{failure, notice};
use super::{Exit, answer, files, login, lookup, sanitize};
use crate::config::limits;
use crate::core::word;

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id, key or session id, or the start of an id
    conversation: String,
    /// The turn to wait for [default: the last in the queue]
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
    /// Print the turn as a JSON object, with what it waits for
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

#[derive(clap::Args, Default)]
pub struct Waiting {
    /// Give up after this long, and leave the turn running; 0 only looks
    #[arg(long, value_name = "TIME", value_parser = limits::duration)]
    timeout: Option<Duration>,
    /// Keep waiting when a person is needed, since somebody else will act
    #[arg(long)]
    until_end: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let conversation = lookup::open(&client, &args.conversation).await?;
    let turn = match args.turn {
        Some(id) => conversation.turn(id),
        None => last_turn(&client, &conversation).await?,
    };
    wait(&client, &conversation, turn, args.waiting, args.json).await
}

/// The turn that will end last; or if none is under way, the last in the queue.
pub async fn last_turn(client: &RuntimeClient, conversation: &Conversation) -> Result<TurnHandle> {
    let id = conversation.id();
    for state in [Some(TurnState::Waiting), Some(TurnState::Running), None] {
        let params = ConversationTurnsParams { conversation_id: id.into(), state, limit: Some(1), cursor: None };
        if let Some(turn) = client.conversation_turns(params).await?.items.pop() {
            return Ok(conversation.turn(turn.turn_id));
        }
    }
    Err(Exit::NotFound.because(format!("conversation {id} has no turn")))
}

/// Follows the conversation from its last turn, which has the tools that its questions are about.
pub async fn follow_last_turn(conversation: &Conversation) -> Result<Follower> {
    let mut options = FollowOptions::default();
    options.turns = 1;
    options.max_inline = None;
    Ok(conversation.follow_with(options).await?)
}

pub async fn wait(
    client: &RuntimeClient,
    conversation: &Conversation,
    handle: TurnHandle,
    waiting: Waiting,
    as_json: bool,
) -> Result<Exit> {
    let mut follower = follow_last_turn(conversation).await?;
    let needs_person = |now: &ConversationSnapshot| now.info.state == ConversationState::RequiresAction;
    let turn = tokio::select! {
        biased;
        turn = handle.result() => turn?,
        seen = follower.wait_for(|now| needs_person(now) && !waiting.until_end) => {
            seen?;
            handle.info().await?
        }
        () = tokio::time::sleep(waiting.timeout.unwrap_or(Duration::MAX)) => handle.info().await?,
    };
    while turn.state.has_ended() && follower.recv_arrived().await?.is_some() {}
    let now = follower.snapshot();
    let (exit, news) = match ending(&turn, &now.info) {
        Some(ending) => ending,
        None if needs_person(now) && !waiting.until_end => (Exit::NeedsPerson, need(conversation, now).await?),
        None if now.info.waits_for == Some(WaitsFor::Place) => {
            (Exit::StillRunning, "The turn is still waiting for a place among the agents.".into())
        }
        None => (Exit::StillRunning, format!("The turn is still {}.", word(&turn.state))),
    };
    if as_json {
        let mut report = json!(turn);
        report["conversationId"] = conversation.id().into();
        report["waitsFor"] = json!(now.info.waits_for);
        report["questions"] = json!(now.info.questions);
        report["login"] = json!(now.info.login);
        writeln!(io::stdout(), "{}", sanitize::json(&report))?;
    } else if let Some(text) = turn.text.as_deref().filter(|text| turn.state.has_ended() && !text.is_empty()) {
        writeln!(io::stdout(), "{}", sanitize::text(text.strip_suffix('\n').unwrap_or(text)))?;
    } else if turn.text.is_none() {
        writeln!(io::stderr(), "The turn's text was removed to save space.")?;
    }
    for told in turn.notices.iter().filter(|_| !as_json) {
        writeln!(io::stderr(), "{}", sanitize::text(&notice(&told.title, told.description.as_deref())))?;
    }
    if let Some(summary) = files::summary(&turn).filter(|_| !as_json) {
        let undone = if turn.files_undone { " A rewind has taken that back." } else { "" };
        writeln!(io::stderr(), "{summary}{undone}")?;
    }
    if !news.is_empty() {
        writeln!(io::stderr(), "{}", sanitize::text(&news))?;
    }
    // Whoever has read an earlier turn's answer has not read the last.
    if turn.state.has_ended() && last_turn(client, conversation).await.is_ok_and(|last| last.id() == handle.id()) {
        let _ = conversation.mark_read().await;
    }
    Ok(exit)
}

/// The code and the words for a turn that has ended.
fn ending(turn: &TurnInfo, info: &ConversationInfo) -> Option<(Exit, String)> {
    Some(match (turn.state, turn.stop_reason.as_deref()) {
        (TurnState::Waiting | TurnState::Running, _) => return None,
        (TurnState::Completed, None | Some("end_turn")) => (Exit::Done, String::new()),
        (TurnState::Completed, Some(reason)) => (Exit::StoppedEarly, format!("The turn ended early: {reason}")),
        (TurnState::TimedOut, _) => (Exit::TimedOut, "The turn timed out.".into()),
        (TurnState::Cancelled | TurnState::Stopped | TurnState::Withdrawn, _) => {
            (Exit::Cancelled, format!("The turn was {}.", word(&turn.state)))
        }
        _ if turn.error.as_ref().is_some_and(|error| error.is_auth_required()) => {
            (Exit::Failed, format!("{}\n{}", failure(&json!(turn.error)), login::advice_for(info)))
        }
        _ => (Exit::Failed, failure(&json!(turn.error))),
    })
}

/// What a person has to do.
async fn need(conversation: &Conversation, now: &ConversationSnapshot) -> Result<String> {
    let info = &now.info;
    Ok(match info.waits_for {
        Some(WaitsFor::Question) => answer::describe_open(conversation, now).await?,
        Some(WaitsFor::Login) => {
            format!("The agent wants a login. {}\nThe next `send` tries again.", login::advice_for(info))
        }
        Some(WaitsFor::Launch) => {
            "A restart has forgotten the secrets of its launch, so its application has to open it again.".into()
        }
        _ => {
            let cause = info.error.as_ref().map_or("the runtime gave no reason".into(), ToString::to_string);
            format!("The turn cannot begin: {cause}")
        }
    })
}
