//! The command line. Every command is an ordinary client of a runtime, through `alwith-api`.

mod acp;
mod attach;
mod chat;
mod columns;
mod connect;
mod dialog;
mod doctor;
mod input;
mod login;
mod logs;
mod ps;
mod run;
mod sanitize;
mod search;
mod stop;
mod tools;
mod transcript;

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};

/// What a user can ask for, beside running the daemon.
#[derive(Subcommand)]
pub enum Command {
    /// Run one turn of an agent, with no daemon
    #[command(
        after_help = "Exit codes: 0 the turn ended, 1 failure, 2 bad usage, 3 the agent stopped early, 130 Ctrl-C"
    )]
    Run(run::Args),
    /// List the sessions and agents of the running runtime
    Ps(ps::Args),
    /// Take a conversation over, and chat
    Attach(attach::Args),
    /// Print a session's history as Markdown or JSON
    Logs(logs::Args),
    /// Find conversations by words in their titles, prompts and answers
    Search(search::Args),
    /// End an agent and everything that it started
    Stop(stop::Args),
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

/// How a command ends. As an error, it ends the command at once and without a message.
#[derive(Debug, Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    /// A stop reason such as `max_tokens` or `refusal`.
    StoppedEarly = 3,
    Interrupted = 130,
    /// Nobody reads stdout any more. A shell shows the same for SIGPIPE.
    Unread = 141,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {}", *self as u8)
    }
}

/// Runs a command, and reports its failure on stderr.
pub fn run(command: Command) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(dispatch(command)));
    let exit = outcome.or_else(anyhow::Error::downcast).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Exit::Unread;
        }
        // An error may quote an agent.
        let _ = writeln!(io::stderr(), "alwith-runtime: {}", sanitize::text(&format!("{error:#}")));
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

async fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(args).await,
        Command::Ps(args) => ps::run(args).await,
        Command::Attach(args) => attach::run(args).await,
        Command::Logs(args) => logs::run(args).await,
        Command::Search(args) => search::run(args).await,
        Command::Stop(args) => stop::run(args).await,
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
