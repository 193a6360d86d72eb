//! `doctor`: tries each engine as far as a new session.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use alwith_api::{AgentError, Agents, Launch, Reason, ResponseError, RuntimeClient};
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::Value;

use super::connect::{Listen, Private};
use super::style::{BAD, DIM, GOOD};
use super::{Exit, columns, input, login, sanitize};
use crate::calls;
use crate::config::engines::WELL_KNOWN;
use crate::config::limits;
use crate::core::{login_methods, own_info};
use crate::text::indent;

#[derive(clap::Args)]
pub struct Args {
    /// The engines to try [default: all]
    #[arg(value_name = "ENGINE")]
    names: Vec<String>,
    /// How long each engine may take
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = limits::duration)]
    timeout: Duration,
    /// Print an array of JSON objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Private,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    engine: String,
    status: Status,
    detail: String,
    advice: Option<String>,
    /// Known once it has shaken hands.
    can: Option<Abilities>,
    logged_in: Option<bool>,
}

#[derive(Serialize)]
struct Abilities {
    /// Carry a session on in a new process.
    resume: bool,
    /// List the sessions that it holds.
    list: bool,
    images: bool,
}

impl Abilities {
    fn of(handshake: &Value) -> Option<Self> {
        if handshake["protocolVersion"] == 2 {
            let session = &handshake["capabilities"]["session"];
            let images = session["prompt"]["image"].is_object();
            return Some(Self { resume: session.is_object(), list: session.is_object(), images });
        }
        let can = &handshake["agentCapabilities"];
        handshake.is_object().then(|| Self {
            resume: can["loadSession"] == true || can["sessionCapabilities"]["resume"].is_object(),
            list: can["sessionCapabilities"]["list"].is_object(),
            images: can["promptCapabilities"]["image"] == true,
        })
    }
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Failed,
    /// A well-known engine that is not installed, which is no fault unless it was asked for.
    Absent,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.spawn(Listen::Frames).await?;
    let outcome = tokio::select! {
        outcome = examine_all(&client, &args) => outcome,
        Ok(()) = input::termination() => Ok(Exit::Interrupted),
    };
    client.close(calls::GRACE).await;
    outcome
}

async fn examine_all(client: &RuntimeClient, args: &Args) -> Result<Exit> {
    let offered: Vec<String> = client.engines().await?.into_iter().map(|engine| engine.name).collect();
    let well_known = WELL_KNOWN.iter().filter(|_| args.runtime.has_default_engines());
    let absent = well_known.map(|(name, ..)| name.to_string()).filter(|name| !offered.contains(name));
    let mut names = args.names.clone();
    if names.is_empty() {
        names.extend(offered.iter().cloned().chain(absent));
    }
    ensure!(!names.is_empty(), "the engine table is empty");
    let width = columns::width_for(&names);
    let cwd = tempfile::tempdir()?;
    let mut findings = Vec::new();
    for engine in names {
        let finding = match absence(&engine, &args.runtime).filter(|_| !offered.contains(&engine)) {
            Some((detail, advice)) => {
                Finding { engine, status: Status::Absent, detail, advice: Some(advice), can: None, logged_in: None }
            }
            None => examine(client, engine, cwd.path(), args.timeout).await,
        };
        if !args.json {
            finding.print(width)?;
        }
        findings.push(finding);
    }
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&findings))?;
    }
    let tolerated = if args.names.is_empty() { Status::Absent } else { Status::Ok };
    let sound = findings.iter().all(|finding| finding.status == Status::Ok || finding.status == tolerated);
    Ok(if sound { Exit::Done } else { Exit::Failed })
}

async fn examine(client: &RuntimeClient, engine: String, cwd: &Path, timeout: Duration) -> Finding {
    let agents = Agents::new(client.clone(), own_info());
    let mut handshake = Value::Null;
    let mut events = client.events();
    let trial = async {
        let agent = agents.start(&engine, Launch::new(&engine).cwd(cwd.to_string_lossy())).await?;
        handshake = agent.initialized().clone();
        Ok(client.session_new(&engine, cwd).await?)
    };
    let mut outcome = tokio::time::timeout(timeout, trial).await;
    let logged_in = match &outcome {
        Ok(Ok(_)) => login::is_logged_in(client, &mut events, &engine, &handshake).await,
        Ok(Err(AgentError::Request(error))) if error.is_auth_required() => Some(false),
        _ => None,
    };
    if matches!(outcome, Ok(Ok(_))) && logged_in == Some(false) {
        let message = "a login is needed: the agent says that it is logged out";
        outcome = Ok(Err(ResponseError::new(ResponseError::REFUSED, message).into()));
    }
    let can = Abilities::of(&handshake);
    let _ = client.stop(&engine).await;
    let (detail, advice) = match outcome {
        Ok(Ok(_)) => {
            return Finding { engine, status: Status::Ok, detail: identity(&handshake), advice: None, can, logged_in };
        }
        Ok(Err(error)) => (AgentError::to_string(&error), advice(&engine, &error, &handshake)),
        Err(_) if handshake.is_null() => (
            format!("no answer to the handshake in {timeout:?}"),
            "Check that its command starts in ACP mode (such as `gemini --acp`), or raise --timeout.".into(),
        ),
        Err(_) => (format!("no new session in {timeout:?}"), "Check its network and login, or raise --timeout.".into()),
    };
    Finding { engine, status: Status::Failed, detail, advice: Some(advice), can, logged_in }
}

fn identity(handshake: &Value) -> String {
    let info = handshake.get("info").unwrap_or(&handshake["agentInfo"]);
    let words: Vec<_> = [&info["name"], &info["version"]].into_iter().filter_map(Value::as_str).collect();
    format!("{} (ACP v{})", words.join(" "), handshake["protocolVersion"]).trim().to_owned()
}

fn advice(engine: &str, error: &AgentError, handshake: &Value) -> String {
    let reason = match error {
        AgentError::Request(error) if error.is_auth_required() => {
            return login::advice(engine, &login_methods::offered(handshake));
        }
        AgentError::Request(error) => error.reason(),
        AgentError::Gone(_) => Some(Reason::AgentExited),
    };
    match reason {
        Some(Reason::SpawnFailed) => install_advice(engine),
        Some(Reason::UnknownEngine) => "Add it to the engine table (--engines FILE or ALWITH_RUNTIME_ENGINES).".into(),
        Some(Reason::AgentExited) => "Run its command by hand, and check its args and env in the engine table.".into(),
        _ if handshake.is_null() => {
            "If it cannot negotiate, hold it to v1 with \"acpVersion\": 1 in the engine table.".into()
        }
        _ => "That is the agent's own error; check its configuration.".into(),
    }
}

/// Why a well-known engine would be missing from the default table, and what to do about it.
pub fn absence(engine: &str, runtime: &Private) -> Option<(String, String)> {
    let (_, command, ..) = WELL_KNOWN.iter().find(|(name, ..)| *name == engine && runtime.has_default_engines())?;
    Some((format!("{command} is not on PATH"), install_advice(engine)))
}

fn install_advice(engine: &str) -> String {
    match WELL_KNOWN.iter().find(|(name, ..)| *name == engine) {
        Some((.., command)) => {
            format!("Install it with `alwith-runtime engines install {engine}`, or `{command}`.")
        }
        None => "Install it, or correct its command in the engine table.".into(),
    }
}

impl Finding {
    fn print(&self, width: usize) -> io::Result<()> {
        let (style, mark) = match self.status {
            Status::Ok => (GOOD, '✓'),
            Status::Failed => (BAD, '✗'),
            Status::Absent => (DIM, '-'),
        };
        let word = |answer: Option<bool>| answer.map_or("unknown", |answer| if answer { "yes" } else { "no" });
        let abilities = self.can.as_ref().map(|can| {
            let [resume, list, images] = [can.resume, can.list, can.images].map(Some).map(word);
            format!("resume: {resume}, list: {list}, images: {images}, logged in: {}", word(self.logged_in))
        });
        let text = [Some(&self.detail), abilities.as_ref(), self.advice.as_ref()]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>();
        let text = indent(&sanitize::text(&text.join("\n")), width + 4);
        writeln!(
            anstream::stdout(),
            "{style}{mark} {}{style:#}  {}",
            columns::fit(&sanitize::line(&self.engine), width),
            text.trim_start()
        )
    }
}
