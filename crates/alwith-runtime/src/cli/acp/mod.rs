//! `acp`: an ACP v1 agent on stdio whose sessions live in the running runtime, and so outlive the editor.

mod bridge;
mod host;
mod requests;
mod terminal_login;
mod v1;
mod view;

use anyhow::Result;

use super::connect::{self, Listen, Running};
use super::{Exit, input};

#[derive(clap::Args)]
pub struct Args {
    /// An engine of the running runtime
    engine: String,
    /// What an editor appends for a login in a terminal. The engine's command is run with it, here
    #[arg(value_name = "LOGIN_ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    login_args: Vec<String>,
    /// The engine table for such a login [default: the JSON in ALWITH_RUNTIME_ENGINES, else the agents on PATH]
    #[arg(long, value_name = "FILE")]
    engines: Option<std::path::PathBuf>,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    if !args.login_args.is_empty() {
        return terminal_login::run(&args.engine, args.engines.as_deref(), args.login_args);
    }
    let host = host::Host::new(args.runtime.connect(Listen::RunStates).await?, args.engine);
    let serving = async {
        // An editor that was killed could not clear up after itself.
        host.stop_idle_agents().await?;
        let bridge = bridge::Bridge::new(host.clone());
        host.start().await?;
        bridge.serve().await
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        signalled = input::termination() => Ok(signalled?),
    };
    let _ = tokio::time::timeout(connect::GRACE, host.stop_idle_agents()).await;
    outcome.map(|()| Exit::Done)
}
