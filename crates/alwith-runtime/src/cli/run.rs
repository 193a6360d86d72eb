//! `run`: one turn, in a runtime of its own unless it is detached.

use std::io::{self, Write};
use std::path::PathBuf;

use alwith_api::{Conversation, ConversationOpenParams, Launch, Reason, ResponseError, RuntimeClient};
use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::chat::{Chat, Policy};
use super::connect::{Listen, Private};
use super::style::BAD;
use super::transcript::{Format, Transcript};
use super::{Exit, detach, doctor, identity, login, sanitize, values, worktree};
use crate::calls;
use crate::core::login_methods;

const AGENT: &str = "run";

#[derive(clap::Args)]
pub struct Args {
    /// The engine to start; `demo` needs no model or key
    pub engine: String,
    /// What to ask, or - to read it from stdin
    pub prompt: String,
    /// The agent's working directory [default: .]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Set one of the session's options first, such as model=NAME or mode=plan
    #[arg(long = "set", value_name = "OPTION=VALUE", value_parser = values::pair)]
    pub settings: Vec<(String, String)>,
    /// Work in a new git worktree and branch, which the running runtime keeps
    #[arg(long, conflicts_with = "engines")]
    pub worktree: bool,
    /// The branch, tag or commit at which the worktree begins [default: HEAD]
    #[arg(long, value_name = "REF", requires = "worktree")]
    pub base: Option<String>,
    /// Do not record the files before and after each turn, so that no change can be shown or rewound
    #[arg(long)]
    pub no_checkpoints: bool,
    #[command(flatten)]
    pub policy: Policy,
    /// Print each session update as a line of JSON, and then the result
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    runtime: Private,
    #[command(flatten)]
    pub detaching: detach::Args,
}

impl Args {
    pub fn transcript(&self) -> Transcript {
        let mut transcript = Transcript::new(if self.json { Format::Json } else { Format::Terminal }, &self.engine);
        transcript.shows_prompts = false;
        transcript
    }
}

pub async fn run(mut args: Args) -> Result<Exit> {
    args.prompt = values::prompt(&args.prompt)?;
    if args.detaching.detach {
        return detach::run(args).await;
    }
    if args.worktree {
        return worktree::run(args).await;
    }
    if args.detaching.runtime.url.is_some() {
        return Err(Exit::Usage.because("--url needs --detach or --worktree"));
    }
    let client = args.runtime.spawn(Listen::Frames).await?;
    let outcome = converse(&client, args).await;
    client.close(calls::GRACE).await;
    outcome
}

async fn converse(client: &RuntimeClient, args: Args) -> Result<Exit> {
    let mut chat = Chat::new(client, args.transcript(), args.policy)?;
    let cwd = std::path::absolute(args.cwd.as_deref().unwrap_or(".".as_ref()))?;
    let opening = async {
        let started = client.start(AGENT, Launch::new(&args.engine).cwd(cwd.to_string_lossy())).await;
        started.map_err(|error| match doctor::absence(&args.engine, &args.runtime) {
            Some((cause, advice)) if error.reason() == Some(Reason::UnknownEngine) => anyhow!("{cause}. {advice}"),
            _ => error.into(),
        })?;
        let handshake = identity::introduce(client, AGENT).await?;
        let session =
            client.session_new(AGENT, &cwd).await.map_err(|error| explain(error, &args.engine, &handshake))?;
        for (option, value) in &args.settings {
            let set = client.set_config_option(AGENT, &session.session_id, option, values::option(value)).await;
            set.with_context(|| format!("cannot set {option}"))?;
        }
        Ok((session.session_id, handshake))
    };
    let (session_id, handshake) = chat.unless_interrupted(opening).await?;
    chat.agent_id = AGENT.into();
    chat.session_id = session_id;
    let outcome = if args.no_checkpoints {
        chat.prompt(&args.prompt).await
    } else {
        // Only a conversation's own turns have checkpoints.
        let session_id = Some(chat.session_id.clone());
        let params = ConversationOpenParams { session_id, checkpoints: Some(true), ..Default::default() };
        chat.send(&Conversation::open(client, params).await?, &args.prompt).await
    };
    let (result, exit) = outcome.map_err(|error| match error.downcast() {
        Ok(error) => explain(error, &args.engine, &handshake),
        Err(error) => error,
    })?;
    if login::error_of(&result).is_some_and(|error| error.is_auth_required()) {
        chat.transcript.note(BAD, &login::advice(&args.engine, &login_methods::offered(&handshake)))?;
    }
    if args.json {
        let mut result = json!(result);
        result["sessionId"] = chat.session_id.into();
        writeln!(io::stdout(), "{}", sanitize::json(&result))?;
    }
    Ok(exit)
}

fn explain(error: ResponseError, engine: &str, handshake: &Value) -> anyhow::Error {
    match error.is_auth_required() {
        true => anyhow!("{error}\n{}", login::advice(engine, &login_methods::offered(handshake))),
        false => error.into(),
    }
}
