//! `rm` and `prune`: erase conversations, but none that is in use unless they are told to.

use std::collections::HashSet;
use std::io::{self, Write};

use alwith_api::{
    ConversationDeleteParams, ConversationInfo, ConversationState, ConversationsParams, Reason, RuntimeClient,
};
use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::connect::{Listen, Running};
use super::filter::{Filter, Subject};
use super::{Exit, lookup, sanitize};

/// Erasures that are under way together share their waits for the disk.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct RmArgs {
    /// Each a conversation's id, key or session id, or the start of an id
    #[arg(required = true, value_name = "CONVERSATION")]
    conversations: Vec<String>,
    #[command(flatten)]
    removal: Removal,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("age-or-label").args(["older_than", "labels"]).required(true).multiple(true))]
pub struct PruneArgs {
    #[command(flatten)]
    removal: Removal,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
struct Removal {
    /// Also remove what is at work, belongs to a connected client, or has uncommitted work in its worktree
    #[arg(long, short)]
    force: bool,
    /// Only tell what would be removed
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Print an array of JSON objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

enum Outcome {
    Removed,
    WouldRemove,
    /// It is in use, in this way.
    Kept(String),
    Failed(String),
}

pub async fn rm(args: RmArgs) -> Result<Exit> {
    let client = args.removal.runtime.connect(Listen::Exits).await?;
    // One name that is wrong removes nothing.
    let mut named = Vec::<ConversationInfo>::new();
    for name in &args.conversations {
        let info = lookup::conversation(&client, name).await?;
        if named.iter().all(|other| other.conversation_id != info.conversation_id) {
            named.push(info);
        }
    }
    let outcomes = args.removal.run(&client, &named, None).await?;
    let is_left = outcomes.iter().any(|outcome| matches!(outcome, Outcome::Kept(_) | Outcome::Failed(_)));
    Ok(if is_left { Exit::Failed } else { Exit::Done })
}

pub async fn prune(args: PruneArgs) -> Result<Exit> {
    let client = args.removal.runtime.connect(Listen::Exits).await?;
    let labelled = ConversationsParams { labels: Some(args.filter.labels()), ..Default::default() };
    let mut picked = lookup::conversations(&client, labelled).await?;
    picked.retain(|info| args.filter.takes(&Subject::of(info)));
    if picked.is_empty() && !args.removal.json {
        writeln!(io::stderr(), "No conversation matches.")?;
    }
    let outcomes = args.removal.run(&client, &picked, Some(&args.filter)).await?;
    Ok(if outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed(_))) { Exit::Failed } else { Exit::Done })
}

impl Removal {
    /// Removes each conversation that may be removed, and tells of each as it goes.
    async fn run(
        &self,
        client: &RuntimeClient,
        all: &[ConversationInfo],
        filter: Option<&Filter>,
    ) -> Result<Vec<Outcome>> {
        let states = client.run_states().await?;
        let serving = states.into_iter().filter(|it| !it.tasks.is_empty() || !it.listening_ports.is_empty());
        let serving = &HashSet::from_iter(serving.map(|it| it.session_id));
        let removals =
            stream::iter(all).map(|info| async move { (info, self.remove(client, info, filter, serving).await) });
        let mut removals = removals.buffered(AT_ONCE);
        let mut outcomes = Vec::new();
        let mut rows = Vec::new();
        while let Some((info, outcome)) = removals.next().await {
            let outcome = outcome.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")));
            let (word, verb, reason) = match &outcome {
                Outcome::Removed => ("removed", "Removed", None),
                Outcome::WouldRemove => ("would_remove", "Would remove", None),
                Outcome::Kept(reason) => ("kept", "Kept", Some(reason.as_str())),
                Outcome::Failed(cause) => ("failed", "Could not remove", Some(cause.as_str())),
            };
            let name = info.key.iter().chain([&info.title]).find(|name| !name.is_empty());
            let name = name.map(|name| format!(" ({name:.60})")).unwrap_or_default();
            let line = sanitize::line(&format!("{verb} {}{name}", info.conversation_id));
            match reason {
                Some(reason) => writeln!(io::stderr(), "{line}: {}", sanitize::line(reason))?,
                None if !self.json => writeln!(io::stdout(), "{line}")?,
                None => {}
            }
            let ConversationInfo { conversation_id, key, title, .. } = info;
            rows.push(json!({"conversationId": conversation_id, "key": key, "title": title, "outcome": word, "reason": reason}));
            outcomes.push(outcome);
        }
        if self.json {
            writeln!(io::stdout(), "{}", sanitize::json(&rows))?;
        }
        if !self.force && outcomes.iter().any(|outcome| matches!(outcome, Outcome::Kept(_))) {
            writeln!(io::stderr(), "--force also removes what is in use, and uncommitted work.")?;
        }
        Ok(outcomes)
    }

    /// `serving` has the sessions with a background task or a listening port.
    async fn remove(
        &self,
        client: &RuntimeClient,
        listed: &ConversationInfo,
        filter: Option<&Filter>,
        serving: &HashSet<String>,
    ) -> Result<Outcome> {
        // A long list is old by the time that its end is reached.
        let info = match lookup::info(client, &listed.conversation_id).await {
            Err(error) if error.reason() == Some(Reason::NoConversation) => return Ok(Outcome::Removed),
            info => info?,
        };
        if filter.is_some_and(|filter| !filter.takes(&Subject::of(&info))) {
            return Ok(Outcome::Kept("it has changed meanwhile".into()));
        }
        if let Some(reason) = use_of(&info, serving).filter(|_| !self.force) {
            return Ok(Outcome::Kept(reason.into()));
        }
        if self.dry_run {
            return Ok(Outcome::WouldRemove);
        }
        if let Some(session_id) = info.session_id.filter(|_| info.owner.is_some()) {
            client.attach_session(session_id).await?;
        }
        let params =
            ConversationDeleteParams { conversation_id: info.conversation_id, force: Some(self.force), owner: None };
        match client.conversation_delete(params).await {
            Ok(()) => Ok(Outcome::Removed),
            Err(error) if error.reason() == Some(Reason::UncommittedWork) => Ok(Outcome::Kept(error.message)),
            Err(error) => Err(error.into()),
        }
    }
}

fn use_of(info: &ConversationInfo, serving: &HashSet<String>) -> Option<&'static str> {
    if info.waiting > 0 || !matches!(info.state, ConversationState::Asleep | ConversationState::Idle) {
        Some("it is at work")
    } else if info.owner.is_some() {
        Some("it belongs to a connected client")
    } else if info.session_id.as_ref().is_some_and(|id| serving.contains(id)) {
        Some("it runs a server or a background task")
    } else {
        None
    }
}
