//! `run`: one turn, in a runtime of its own.

use std::io::{self, Write};
use std::path::PathBuf;

use alwith_api::{Launch, Reason, ResponseError, RuntimeClient};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::chat::{Chat, Policy};
use super::connect::{self, Listen, Private};
use super::transcript::{BAD, Format, Transcript};
use super::{Exit, doctor, login, sanitize};

const AGENT: &str = "run";

#[derive(clap::Args)]
pub struct Args {
    /// The engine to start; `demo` needs no model or key
    engine: String,
    /// What to ask, or - to read it from stdin
    prompt: String,
    /// The agent's working directory
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// Set one of the session's options first, such as model=NAME or mode=plan
    #[arg(long = "set", value_name = "OPTION=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    #[command(flatten)]
    policy: Policy,
    /// Print each session update as a line of JSON, and then the result
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Private,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(option, value)| (option.into(), value.into())).ok_or("it has no =")
}

pub async fn run(mut args: Args) -> Result<Exit> {
    if args.prompt == "-" {
        args.prompt = io::read_to_string(io::stdin()).context("cannot read the prompt from stdin")?;
    }
    ensure!(!args.prompt.trim().is_empty(), "the prompt is empty");
    let client = args.runtime.spawn(Listen::Frames).await?;
    let outcome = converse(&client, args).await;
    client.close(connect::GRACE).await;
    outcome
}

async fn converse(client: &RuntimeClient, args: Args) -> Result<Exit> {
    let mut transcript = Transcript::new(if args.json { Format::Json } else { Format::Terminal }, &args.engine);
    transcript.shows_prompts = false;
    let mut chat = Chat::new(client, transcript, args.policy)?;
    let cwd = std::path::absolute(&args.cwd)?;
    let opening = async {
        let started = client.start(AGENT, Launch::new(&args.engine).cwd(cwd.to_string_lossy())).await;
        started.map_err(|error| match doctor::absence(&args.engine, &args.runtime) {
            Some((cause, advice)) if error.reason() == Some(Reason::UnknownEngine) => anyhow!("{cause}. {advice}"),
            _ => error.into(),
        })?;
        let handshake = connect::introduce(client, AGENT).await?;
        let session =
            client.session_new(AGENT, &cwd).await.map_err(|error| explain(error, &args.engine, &handshake))?;
        for (option, value) in &args.settings {
            let value = value.parse().map_or_else(|_| json!(value), Value::Bool);
            let set = client.set_config_option(AGENT, &session.session_id, option, value).await;
            set.with_context(|| format!("cannot set {option}"))?;
        }
        Ok((session.session_id, handshake))
    };
    let (session_id, handshake) = chat.unless_interrupted(opening).await?;
    chat.agent_id = AGENT.into();
    chat.session_id = session_id;
    let (result, exit) = chat.prompt(&args.prompt).await.map_err(|error| match error.downcast() {
        Ok(error) => explain(error, &args.engine, &handshake),
        Err(error) => error,
    })?;
    if login::error_of(&result).is_some_and(|error| error.is_auth_required()) {
        chat.transcript.note(BAD, &login::advice(&args.engine, &handshake["authMethods"]))?;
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
        true => anyhow!("{error}\n{}", login::advice(engine, &handshake["authMethods"])),
        false => error.into(),
    }
}
