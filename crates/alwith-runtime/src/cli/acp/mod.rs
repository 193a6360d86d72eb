//! `acp`: an ACP v1 agent on stdio whose sessions live in the running runtime, and so outlive the editor.

mod terminal_login;

use std::io::Write;

use anyhow::Result;

use super::connect::{Listen, Running};
use super::{Exit, input};
use crate::acp::{self, Editor};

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
    let client = args.runtime.connect(Listen::Exits).await?;
    let cwd = std::env::current_dir()?.to_string_lossy().into_owned();
    let mut editor = Editor::new(input::lines(), |line| std::io::stdout().write_all(line.as_bytes()));
    acp::serve(client, args.engine, Some(cwd), &mut editor, input::termination()).await?;
    Ok(Exit::Done)
}
