//! The command line: the server itself, and an operator's commands. Those work whether or not the server runs.

mod hosts;
mod listing;
mod spaces;
mod token;

use std::io;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::serve;

/// Gives each user a runtime of their own, in a sandbox. Without a command, it runs as the server.
///
/// The runtime's limits apply to each space.
#[derive(Parser)]
#[command(name = crate::NAME, version, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    server: serve::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Print a token for a space
    Token(token::Options),
    /// List, stop, export, import and delete spaces
    #[command(subcommand)]
    Spaces(spaces::Command),
    /// List, close, open and forget the hosts of a cluster
    #[command(subcommand)]
    Hosts(hosts::Command),
}

pub fn run() -> Result<()> {
    // SAFETY: there is no other thread yet.
    unsafe { alwith_runtime::embedding::unset_empty_settings() };
    raise_open_file_limit();
    let given = Arguments::command().get_matches();
    let arguments = Arguments::from_arg_matches(&given)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let ended = runtime.block_on(async {
        match arguments.command {
            None => serve::run(arguments.server, &given).await,
            Some(Command::Token(options)) => token::run(options),
            Some(Command::Spaces(command)) => spaces::run(command).await,
            Some(Command::Hosts(command)) => hosts::run(command).await,
        }
    });
    // A webhook's post may be under way.
    runtime.shutdown_background();
    match ended {
        // A reader such as `head` has had enough.
        Err(error) if is_broken_pipe(&error) => Ok(()),
        ended => ended,
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Each connection takes two descriptors, and each running space one or two.
fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
}
