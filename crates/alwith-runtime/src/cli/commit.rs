//! `commit`: commits a conversation's changes to the repository that it works in.

use std::io::{self, Write};

use anyhow::Result;

use super::connect::{Listen, Running};
use super::{Exit, exit, files, lookup, sanitize};

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id, key or session id, or the start of an id
    conversation: String,
    /// Files and folders, relative to the conversation's folder [default: what its turns changed, or all in a worktree]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// The commit's message, or - to read it from stdin
    #[arg(long, short, allow_hyphen_values = true)]
    message: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let message = if args.message == "-" { io::read_to_string(io::stdin())? } else { args.message };
    let client = args.runtime.connect(Listen::Exits).await?;
    let conversation = lookup::open(&client, &args.conversation).await?;
    let paths = (!args.paths.is_empty()).then_some(args.paths);
    let made = conversation.commit(message).with(|params| params.paths = paths).await.map_err(exit::explain_owner)?;
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&made))?;
    } else {
        let branch = sanitize::line(made.branch.as_deref().unwrap_or("a detached HEAD"));
        writeln!(io::stdout(), "{}", made.commit)?;
        writeln!(io::stderr(), "Committed {} to {branch}.", files::count(made.paths.len(), "file"))?;
    }
    Ok(Exit::Done)
}
