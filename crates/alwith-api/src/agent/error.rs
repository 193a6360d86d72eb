//! How an operation on an agent fails.

use std::fmt;

use crate::ResponseError;

/// An agent's process has ended, or can no longer be reached.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentGoneError {
    /// The name that the application gave the agent.
    pub agent_id: String,
    /// Its exit code.
    pub code: Option<i32>,
    /// The signal that ended it, such as `"SIGKILL"`.
    pub signal: Option<String>,
    /// Its last lines of stderr.
    pub stderr: Vec<String>,
    /// What else is known, such as that the connection to the runtime ended.
    pub reason: Option<String>,
}

impl AgentGoneError {
    /// Whether a client ended it with `stop`, so that its signal or code says nothing about the agent.
    pub fn was_stopped(&self) -> bool {
        self.reason.as_deref() == Some("stopped")
    }
}

impl fmt::Display for AgentGoneError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.was_stopped() {
            return write!(f, "agent {} was stopped", self.agent_id);
        }
        write!(f, "agent {} is gone", self.agent_id)?;
        match (&self.signal, self.code) {
            (Some(signal), _) => write!(f, " ({signal})")?,
            (None, Some(code)) => write!(f, " (exit code {code})")?,
            (None, None) => {}
        }
        if let Some(reason) = &self.reason {
            write!(f, ": {reason}")?;
        }
        self.stderr.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}

impl std::error::Error for AgentGoneError {}

/// Why an operation on an agent failed.
#[derive(Debug, Clone, PartialEq)]
pub enum AgentError {
    /// The process ended first.
    Gone(AgentGoneError),
    /// The agent or the runtime refused.
    Request(ResponseError),
}

impl From<ResponseError> for AgentError {
    fn from(error: ResponseError) -> Self {
        Self::Request(error)
    }
}

impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gone(gone) => gone.fmt(f),
            Self::Request(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for AgentError {}
