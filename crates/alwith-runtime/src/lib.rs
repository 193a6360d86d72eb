//! `alwith-runtime`, a daemon that hosts ACP agents and keeps their sessions. docs/architecture.md is the map.
//!
//! This library is the inside of the binary, and promises nothing: applications use `alwith-api`.

mod acp;
mod calls;
mod cli;
mod config;
mod conversations;
mod core;
mod daemon;
mod demo;
#[doc(hidden)]
pub mod embedding;
mod framing;
mod http_client;
mod hub;
mod install;
mod journal;
mod keeper;
mod link;
mod logging;
mod login;
mod metrics;
mod mutex;
mod rules;
mod server;
#[cfg(test)]
mod simulation;
mod system;
mod text;
mod web;
mod webhook;
mod workspace;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Hosts ACP agents and keeps their sessions. Without a command, it runs as the daemon.
#[derive(Parser)]
#[command(name = "alwith-runtime", version, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    daemon: daemon::Options,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Cli(Box<cli::Command>),
    /// The built-in `demo` engine
    #[command(hide = true)]
    DemoAgent,
}

/// Runs the program with this process's arguments.
#[doc(hidden)]
pub fn main() -> ExitCode {
    system::memory::tune();
    #[cfg(windows)]
    system::windows::keep_stdio_from_children();
    hub::abort_on_panic();
    // A keeper is told apart first, so that it never pays for the memory of the parser below.
    let words = Vec::from_iter(std::env::args_os().skip(1));
    if let [command, tag] = &words[..]
        && command == "keeper"
    {
        // SAFETY: there is no other thread yet.
        let _in_use = unsafe { config::installed::InUse::for_keeper() };
        if let Err(error) = keeper::run(&tag.to_string_lossy()) {
            println!("{error}");
            return ExitCode::FAILURE;
        }
        return ExitCode::SUCCESS;
    }
    if let [command, tag] = &words[..]
        && command == keeper::login::COMMAND
    {
        let code = keeper::login::run(&tag.to_string_lossy()).inspect_err(|error| eprintln!("{error:#}"));
        std::process::exit(code.unwrap_or(127));
    }
    // SAFETY: there is no other thread yet.
    unsafe { embedding::unset_empty_settings() };
    let arguments = Arguments::parse();
    let ended = match arguments.command {
        Some(Command::Cli(command)) => return cli::run(*command),
        Some(Command::DemoAgent) => demo::run(),
        None => daemon::run(arguments.daemon),
    };
    if let Err(error) = ended {
        logging::fatal("alwith-runtime", &error);
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
