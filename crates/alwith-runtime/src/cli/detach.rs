//! `run --detach`: gives a task to the running runtime, and returns.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use alwith_api::{ConversationInfo, ConversationOpenParams, Launch, Reason, ResponseError, RuntimeClient, SleepAfter};
use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::connect::{Listen, Running};
use super::send::{self, Sending};
use super::{Exit, identity, lookup, values, worktree};
use crate::config::limits;

#[derive(clap::Args)]
#[group(id = "detaching")]
#[command(next_help_heading = "In the background")]
pub struct Args {
    /// Give the task to the running runtime, print the conversation's id, and return
    #[arg(long, short, conflicts_with = "engines")]
    pub detach: bool,
    /// A name of your own for the conversation; one that has it already is carried on
    #[arg(long, requires = "detach")]
    key: Option<String>,
    /// Label the conversation; may be repeated
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = values::pair, requires = "detach")]
    labels: Vec<(String, String)>,
    /// A JSON list of rules that answer permission requests; --allow or --deny then decides the rest
    #[arg(long, value_name = "FILE", requires = "detach")]
    rules: Option<PathBuf>,
    /// End the turn if it takes longer than this
    #[arg(long, value_name = "TIME", value_parser = values::timeout, requires = "detach")]
    timeout: Option<Duration>,
    /// Stop the agent after this long without work, or `never`; the next prompt wakes it [default: 15min]
    #[arg(long, value_name = "TIME", value_parser = sleep_after, requires = "detach")]
    sleep_after: Option<SleepAfter>,
    /// The turn's id; with --key, repeating the command then runs nothing twice
    #[arg(long, requires = "key")]
    id: Option<String>,
    #[command(flatten)]
    pub runtime: Running,
}

fn sleep_after(text: &str) -> Result<SleepAfter, String> {
    if text == "never" { Ok(SleepAfter::Never) } else { limits::duration(text).map(SleepAfter::from) }
}

pub async fn run(args: super::run::Args) -> Result<Exit> {
    let own = &args.detaching;
    let rules = rules(&args)?;
    let client = own.runtime.connect(Listen::Exits).await?;
    let info = open(&client, &args, rules).await?;
    let conversation = lookup::handle(&client, &info.conversation_id).await?;
    if let Some(whereabouts) = worktree::whereabouts(&info).filter(|_| !args.json) {
        writeln!(io::stderr(), "{whereabouts}")?;
    }
    let sending = Sending { id: own.id.clone(), timeout: own.timeout };
    let turn = send::send(&conversation, &args.prompt, sending).await?;
    send::print_receipt(&conversation, &turn, args.json, conversation.id()).await
}

/// Makes the conversation that the flags describe, or finds it by their key.
pub async fn open(
    client: &RuntimeClient,
    args: &super::run::Args,
    rules: Option<Vec<Value>>,
) -> Result<ConversationInfo> {
    let own = &args.detaching;
    let cwd = std::path::absolute(args.cwd.as_deref().unwrap_or(".".as_ref()))?;
    // Nobody would be there to hear of it later.
    ensure!(own.runtime.url.is_some() || cwd.is_dir(), "there is no directory {}", cwd.display());
    let by_key = |key| ConversationOpenParams { key: Some(key), ..Default::default() };
    let known = match own.key.clone() {
        Some(key) => match client.conversation_open(by_key(key)).await {
            Err(error) if error.reason() == Some(Reason::NoConversation) => None,
            opened => Some(opened?),
        },
        None => None,
    };
    if let Some(ConversationInfo { conversation_id, engine, .. }) = &known {
        ensure!(*engine == args.engine, "that key names conversation {conversation_id}, whose engine is {engine}");
    }

    // What is null stays as it is, so a conversation that is carried on keeps its directory and its secrets.
    let launch = (known.is_none() || args.cwd.is_some()).then(|| Launch::new(&args.engine).cwd(cwd.to_string_lossy()));
    let params = json!({
        "key": own.key,
        "launch": launch,
        "capabilities": known.is_none().then(identity::capabilities),
        "labels": Map::from_iter(own.labels.iter().map(|(name, value)| (name.clone(), json!(value)))),
        "options": Map::from_iter(args.settings.iter().map(|(id, value)| (id.clone(), values::option(value)))),
        "rules": rules,
        "sleepAfterMs": own.sleep_after,
        "checkpoints": args.no_checkpoints.then_some(false),
        "worktree": args.worktree.then(|| json!({"base": args.base})),
    });
    // The rules go as they were written, for the runtime to say what is wrong with one.
    let opened = client.request("conversationOpen", Some(params)).await.map_err(without_position)?;
    Ok(serde_json::from_value(opened)?)
}

/// The parser's line and column are the request's, and would be taken for those of the file of rules.
fn without_position(mut error: ResponseError) -> ResponseError {
    if let Some((cause, column)) = error.message.rsplit_once(" at line 1 column ")
        && column.parse::<usize>().is_ok()
    {
        error.message = cause.to_owned();
    }
    error
}

/// The rules of the file, and behind them the one that `--allow` or `--deny` stands for.
fn rules(args: &super::run::Args) -> Result<Option<Vec<Value>>> {
    let mut rules = match &args.detaching.rules {
        Some(file) => match values::json_file(file)? {
            Value::Array(rules) => Some(rules),
            _ => anyhow::bail!("{} must hold a list of rules", file.display()),
        },
        None => None,
    };
    if args.policy.allow || args.policy.deny {
        rules.get_or_insert_default().push(json!({"then": if args.policy.allow { "allow" } else { "deny" }}));
    }
    Ok(rules)
}
