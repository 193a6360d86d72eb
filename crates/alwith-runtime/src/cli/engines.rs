//! `engines`: lists, installs, updates and removes the agents of the ACP registry.

use std::io::{self, IsTerminal, Write};

use alwith_api::{
    Call, Checksum, ClientEvent, InstallResult, InstallStep, Reason, RegistryAgent, RegistryAgentParams, ResponseError,
    RuntimeClient, RuntimeEvent,
};
use anyhow::Result;
use bytesize::ByteSize;
use clap::Subcommand;
use serde_json::{Value, json};

use super::connect::{Listen, Private, Running};
use super::{Exit, columns, input, sanitize};
use crate::calls;
use crate::install;

#[derive(Subcommand)]
pub enum Action {
    /// List the registry's agents, and which are installed
    List {
        /// Only the installed ones, without asking the registry
        #[arg(long)]
        installed: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Install agents; one that is installed keeps its version
    Install {
        /// Ids in the registry, or the names of their engines
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Bring installed agents to the registry's version
    Update {
        /// Ids in the registry, or the names of their engines [default: all]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Remove installed agents; those that are running go on
    Remove {
        /// Ids in the registry, or the names of their engines
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        shared: Shared,
    },
}

#[derive(clap::Args)]
pub struct Shared {
    /// Print JSON: one value for a list, else a line for each step and each result
    #[arg(long)]
    json: bool,
    /// Have the runtime at this ws:// address do it, by its own settings, with the token in ALWITH_RUNTIME_TOKEN
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    options: install::Options,
    #[command(flatten)]
    runtime: Private,
}

/// A runtime of the command's own does the work. One that is running on this machine finds the outcome on disk.
pub async fn run(action: Action) -> Result<Exit> {
    let (Action::List { shared, .. }
    | Action::Install { shared, .. }
    | Action::Update { shared, .. }
    | Action::Remove { shared, .. }) = &action;
    shared.options.check()?;
    let client = match &shared.url {
        Some(url) => Running::at_url(url).connect(Listen::Installs).await?,
        None => shared.runtime.spawn_with(Listen::Installs, shared.options.variables()).await?,
    };
    let outcome = tokio::select! {
        outcome = perform(&client, &action, shared.json) => outcome,
        Ok(()) = input::termination() => Ok(Exit::Interrupted),
    };
    client.close(calls::GRACE).await;
    outcome
}

async fn perform(client: &RuntimeClient, action: &Action, json: bool) -> Result<Exit> {
    let ids = match action {
        Action::List { installed: true, .. } => return list_installed(client, json).await,
        Action::List { .. } => return list(client, json).await,
        Action::Update { ids, .. } if ids.is_empty() => {
            client.installed_engines().await?.into_iter().map(|engine| engine.id).collect()
        }
        Action::Install { ids, .. } | Action::Update { ids, .. } | Action::Remove { ids, .. } => ids.clone(),
    };
    if ids.is_empty() && !json {
        writeln!(io::stdout(), "Nothing is installed.")?;
    }
    // One that fails does not hold up the others.
    let mut exit = Exit::Done;
    for id in &ids {
        let outcome = match action {
            Action::Install { .. } => follow(client, client.engine_install(id), json).await.map(changed),
            Action::Update { .. } => follow(client, client.engine_update(id), json).await.map(changed),
            _ => follow(client, client.engine_remove(id), json).await.and_then(|was| removed(id, was)),
        };
        match outcome {
            Ok((value, _)) if json => writeln!(io::stdout(), "{}", sanitize::json(&value))?,
            Ok((_, words)) => writeln!(io::stdout(), "{}", sanitize::text(&words))?,
            Err(error) => {
                if json {
                    writeln!(io::stdout(), "{}", sanitize::json(&json!({"id": id, "error": error})))?;
                }
                exit = Exit::report(&match error.reason() {
                    Some(Reason::UnknownEngine) => Exit::NotFound.because(error),
                    _ => error.into(),
                });
            }
        }
    }
    Ok(exit)
}

/// Shows a request's progress until it is answered.
async fn follow<R: serde::de::DeserializeOwned>(
    client: &RuntimeClient,
    mut call: Call<RegistryAgentParams, R>,
    json: bool,
) -> Result<R, ResponseError> {
    const CLEAR_LINE: &str = "\r\x1b[K";
    let redraws = !json && cfg!(unix) && io::stderr().is_terminal();
    let mut events = client.events();
    let mut last = None;
    while let Some(event) = events.recv_during(&mut call).await {
        let ClientEvent::Runtime(event @ RuntimeEvent::EngineProgress { id, step, bytes, total }) = &event else {
            continue;
        };
        let words = sanitize::line(&format!("{id}: {}", doing(*step, *bytes, *total, redraws)));
        let is_new = last.replace(*step) != Some(*step);
        let _ = match (json, redraws) {
            (true, _) => writeln!(io::stdout(), "{}", sanitize::json(event)),
            (_, true) => write!(io::stderr(), "{CLEAR_LINE}{words}"),
            _ if is_new => writeln!(io::stderr(), "{words}"),
            _ => Ok(()),
        };
    }
    if redraws {
        let _ = write!(io::stderr(), "{CLEAR_LINE}");
    }
    call.await
}

fn doing(step: InstallStep, bytes: Option<u64>, total: Option<u64>, counts: bool) -> String {
    let size =
        |bytes: Option<u64>, before: &str| bytes.map(|it| format!("{before}{}", ByteSize(it))).unwrap_or_default();
    match step {
        InstallStep::Waiting => "waiting for another change to it".into(),
        InstallStep::Resolving => "reading the registry".into(),
        InstallStep::Downloading if counts => format!("downloading{}{}", size(bytes, " "), size(total, " of ")),
        InstallStep::Downloading => format!("downloading{}", size(total, " ")),
        InstallStep::Unpacking => "unpacking".into(),
        _ => "installing its package".into(),
    }
}

/// The result as JSON, and in words.
fn changed(result: InstallResult) -> (Value, String) {
    let InstallResult { installed, changed, previous } = &result;
    let (engine, version) = (&installed.engine, &installed.version);
    let mut words = match previous {
        _ if !changed => format!("{engine} {version} is installed already."),
        Some(previous) if previous != version => format!("Updated {engine} from {previous} to {version}."),
        _ => format!("Installed {engine} {version}. Try it: alwith-runtime run {engine} \"Hello\""),
    };
    match installed.checksum {
        Checksum::None if *changed => words += "\nThe registry gives no checksum for it, so it was not verified.",
        Checksum::Sha256 if *changed => words += "\nIts SHA-256 checksum was verified.",
        _ => {}
    }
    (json!(result), words)
}

fn removed(id: &str, was_installed: bool) -> Result<(Value, String), ResponseError> {
    if !was_installed {
        return Err(ResponseError::refused(Reason::UnknownEngine, format!("{id} is not installed")));
    }
    Ok((json!({"id": id, "removed": true}), format!("Removed {id}.")))
}

/// A word of the wire, such as `npx`, as a table shows it.
fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or("-").replace('_', " ")
}

async fn list(client: &RuntimeClient, json: bool) -> Result<Exit> {
    let listing = client.engine_registry().await?;
    if json {
        writeln!(io::stdout(), "{}", sanitize::json(&listing))?;
        return Ok(Exit::Done);
    }
    let row = |agent: RegistryAgent| {
        let about = agent.unavailable.map_or(agent.description, |why| format!("Cannot be installed: {why}"));
        let installed = agent.installed.unwrap_or_else(|| "-".into());
        let cells = [agent.engine, agent.version, installed, word(agent.distribution), word(agent.checksum), about];
        Vec::from_iter(cells.iter().map(|cell| sanitize::line(cell)))
    };
    let headings = ["ENGINE", "VERSION", "INSTALLED", "FROM", "CHECKSUM", "ABOUT"];
    columns::print_table(&headings, listing.agents.into_iter().map(row))?;
    for why in listing.skipped {
        writeln!(io::stderr(), "Left out {}", sanitize::line(&why))?;
    }
    Ok(Exit::Done)
}

async fn list_installed(client: &RuntimeClient, json: bool) -> Result<Exit> {
    let engines = client.installed_engines().await?;
    if json {
        writeln!(io::stdout(), "{}", sanitize::json(&engines))?;
        return Ok(Exit::Done);
    }
    let rows = engines.into_iter().map(|it| {
        let cells = [it.engine, it.version, word(it.distribution), word(it.checksum), it.name];
        Vec::from_iter(cells.iter().map(|cell| sanitize::line(cell)))
    });
    columns::print_table(&["ENGINE", "VERSION", "FROM", "CHECKSUM", "NAME"], rows)?;
    Ok(Exit::Done)
}
