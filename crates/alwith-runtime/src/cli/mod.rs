//! The command line. Every command is an ordinary client of a runtime, through `alwith-api`.

mod account;
mod acp;
mod answer;
mod attach;
mod chat;
pub mod columns;
mod commit;
mod connect;
mod daemon;
mod detach;
mod dialog;
mod diff;
mod doctor;
mod engines;
mod exit;
mod files;
mod filter;
mod form;
mod history;
mod identity;
mod import;
mod input;
mod keyboard;
mod login;
mod logs;
mod lookup;
mod ps;
mod raw_mode;
mod remove;
mod rewind;
mod run;
mod search;
mod send;
mod stop;
mod style;
mod tools;
mod transcript;
mod turn_notes;
mod values;
mod wait;
mod worktree;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};

use self::exit::Exit;
use crate::text::sanitize;

const TURN_CODES: &str = "Exit codes: 0 done, 1 failure, 2 bad usage, 3 the agent stopped early, 4 cancelled or stopped, \
    5 the turn timed out, 6 a person is needed, 7 not found, 8 no runtime, 124 the turn is still under way";

/// What a user can ask for, beside running the daemon.
#[derive(Subcommand)]
pub enum Command {
    /// Run one turn of an agent: here, or with --detach in the running runtime
    #[command(
        after_help = "Exit codes: 0 the turn ended, 1 failure, 2 bad usage, 3 the agent stopped early, 8 no runtime for --detach or --worktree, 130 Ctrl-C"
    )]
    Run(Box<run::Args>),
    /// Start a runtime in the background, show its status, or end it
    #[command(subcommand)]
    Daemon(daemon::Action),
    /// Put a prompt in a conversation's queue, and take nothing over
    #[command(after_help = TURN_CODES)]
    Send(send::Args),
    /// Wait until a turn has ended or needs a person, and print its answer
    #[command(after_help = TURN_CODES)]
    Wait(wait::Args),
    /// Answer a conversation's open question, and take nothing over
    #[command(after_help = TURN_CODES)]
    Answer(answer::Args),
    /// List the conversations and agents of the running runtime
    Ps(ps::Args),
    /// Take a conversation over, and chat
    Attach(attach::Args),
    /// Print a conversation's history, or its agents' stderr
    Logs(logs::Args),
    /// Show what a conversation's turns have done to the files
    Diff(diff::Args),
    /// Go back to before a turn, in the files and in what the agent knows
    Rewind(rewind::Args),
    /// Commit a conversation's changes to its git repository
    Commit(commit::Args),
    /// Find conversations by words in their titles, prompts and answers
    Search(search::Args),
    /// List the sessions that an engine's agent holds, such as those begun in its own command line
    Sessions(import::SessionsArgs),
    /// Make a conversation of such a session, with its history
    Import(import::ImportArgs),
    /// End an agent and everything that it started
    Stop(stop::Args),
    /// Erase conversations, with all their history
    Rm(remove::RmArgs),
    /// Erase the conversations that have an age or a label
    Prune(remove::PruneArgs),
    /// List, install, update or remove agents of the ACP registry
    #[command(subcommand)]
    Engines(engines::Action),
    /// Log in to an engine, or tell whether it is logged in
    #[command(after_help = "Exit codes: 0 done, 1 failure, 2 bad usage, 6 logged out (with --status), 130 Ctrl-C")]
    Login(account::LoginArgs),
    /// Have an engine forget its login
    Logout(account::Target),
    /// Try each engine as far as a new session, and say how to mend what fails
    Doctor(doctor::Args),
    /// Be an editor's ACP agent, hosted by the running runtime
    Acp(acp::Args),
    /// Print a shell's completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Whether scripts count on it to exit with 1 for a name that is unknown and for a runtime that is missing.
    fn has_one_failure_code(&self) -> bool {
        match self {
            Self::Run(args) => !args.detaching.detach && !args.worktree,
            other => matches!(
                other,
                Self::Ps(_) | Self::Attach(_) | Self::Logs(_) | Self::Stop(_) | Self::Doctor(_) | Self::Acp(_)
            ),
        }
    }
}

/// Runs a command, and reports its failure on stderr.
pub fn run(command: Command) -> ExitCode {
    let has_one_failure_code = command.has_one_failure_code();
    let outcome = match command {
        Command::Daemon(daemon::Action::Start(args)) if args.be_daemon => daemon::be_daemon(*args),
        command => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(dispatch(command)))
        }
    };
    let exit = match outcome.unwrap_or_else(|error| Exit::report(&error)) {
        Exit::NotFound | Exit::NoRuntime if has_one_failure_code => Exit::Failed,
        exit => exit,
    };
    ExitCode::from(exit as u8)
}

async fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(*args).await,
        Command::Daemon(action) => daemon::run(action).await,
        Command::Send(args) => send::run(args).await,
        Command::Wait(args) => wait::run(args).await,
        Command::Answer(args) => answer::run(args).await,
        Command::Rm(args) => remove::rm(args).await,
        Command::Prune(args) => remove::prune(args).await,
        Command::Ps(args) => ps::run(args).await,
        Command::Attach(args) => attach::run(args).await,
        Command::Logs(args) => logs::run(args).await,
        Command::Diff(args) => diff::run(args).await,
        Command::Rewind(args) => rewind::run(args).await,
        Command::Commit(args) => commit::run(args).await,
        Command::Search(args) => search::run(args).await,
        Command::Sessions(args) => import::sessions(args).await,
        Command::Import(args) => import::import(args).await,
        Command::Stop(args) => stop::run(args).await,
        Command::Engines(action) => engines::run(action).await,
        Command::Login(args) => account::login(args).await,
        Command::Logout(target) => account::logout(target).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Acp(args) => acp::run(args).await,
        Command::Completions { shell } => {
            // The generator would offer the program's hidden commands too, and panics when a write fails.
            let daemon = crate::daemon::Options::augment_args(clap::Command::new("alwith-runtime"));
            let mut program = Command::augment_subcommands(daemon).version(crate::VERSION);
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut program, "alwith-runtime", &mut script);
            io::stdout().write_all(&script)?;
            Ok(Exit::Done)
        }
    }
}
