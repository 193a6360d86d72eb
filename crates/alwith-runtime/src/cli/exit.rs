//! The exit codes, and how an error leads to one.

use std::fmt;
use std::io::{self, Write};

use alwith_api::{Reason, ResponseError};

use super::sanitize;

/// How a command ends. As an error, it ends the command at once and without a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    /// A stop reason such as `max_tokens` or `refusal`.
    StoppedEarly = 3,
    /// The turn was cancelled, stopped or withdrawn.
    Cancelled = 4,
    /// The turn's own timeout passed.
    TimedOut = 5,
    NeedsPerson = 6,
    NotFound = 7,
    NoRuntime = 8,
    /// The command gave up waiting, and the turn goes on. `timeout(1)` has the same code.
    StillRunning = 124,
    Interrupted = 130,
    /// Nobody reads stdout any more. A shell shows the same for SIGPIPE.
    Unread = 141,
}

impl Exit {
    /// An error that prints `message`, and ends the command with this code.
    pub fn because(self, message: impl fmt::Display) -> anyhow::Error {
        Failure { exit: self, message: message.to_string() }.into()
    }

    /// Whether `error` was made by [`Exit::because`] with this code.
    pub fn is_code_of(self, error: &anyhow::Error) -> bool {
        error.downcast_ref::<Failure>().is_some_and(|failure| failure.exit == self)
    }

    /// The code for `error`, which is told on stderr.
    pub fn report(error: &anyhow::Error) -> Self {
        if let Some(exit) = error.downcast_ref() {
            return *exit;
        }
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Self::Unread;
        }
        // An error may quote an agent.
        let _ = writeln!(io::stderr(), "alwith-runtime: {}", sanitize::text(&format!("{error:#}")));
        match (error.downcast_ref::<Failure>(), error.downcast_ref::<ResponseError>()) {
            (Some(failure), _) => failure.exit,
            (_, Some(refusal)) if refusal.code == ResponseError::DISCONNECTED => Self::NoRuntime,
            (_, Some(refusal)) if is_not_found(refusal) => Self::NotFound,
            _ => Self::Failed,
        }
    }
}

/// Whether the runtime has refused because what was named does not exist, or not any more.
fn is_not_found(error: &ResponseError) -> bool {
    matches!(error.reason(), Some(Reason::NoConversation | Reason::NoSession | Reason::NoTurn | Reason::RequestSettled))
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {}", *self as u8)
    }
}

#[derive(Debug)]
struct Failure {
    exit: Exit,
    message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Says what a user can do about a conversation that another client has claimed.
pub fn explain_owner(error: ResponseError) -> anyhow::Error {
    match error.reason() {
        Some(Reason::NotOwner) => {
            anyhow::anyhow!("a connected client has claimed this conversation; `alwith-runtime attach` takes it over")
        }
        _ => error.into(),
    }
}
