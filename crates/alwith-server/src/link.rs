//! What a gateway gets when it asks for a space: a stream of bytes to its runtime, or a refusal.

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A WebSocket to a space's runtime, after its handshake. Nothing outside the space reads its frames.
pub struct Link {
    pub stream: Box<dyn Stream>,
    /// Whatever counts this connection, until it is dropped.
    pub _counted: Box<dyn Send>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// There is no room for a new space.
    Full,
    /// The space has too many connections.
    Limit,
    /// An operator is working on the space.
    Busy,
    Sandbox,
    /// The space's runtime does not answer as one.
    Runtime,
    Storage,
    /// The space's host does not answer.
    Away,
    /// The directory of a cluster cannot be read, or is not whole.
    Directory,
    /// Another host has the space than was thought.
    Moved,
}

impl Reason {
    /// For the log and the metrics.
    pub fn word(self) -> String {
        alwith_runtime::embedding::word(&self)
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { reason: self, message: message.into() }
    }
}

/// Why a client with a good token is not served now. The client is shown the first 123 bytes of the message.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
}

impl Refusal {
    /// The cause names paths of the server, so only the log gets it.
    pub fn storage(error: anyhow::Error) -> Self {
        tracing::error!(cause = format!("{error:#}"), "cannot use the disk");
        Reason::Storage.because("the server cannot use its disk; its log says why")
    }

    pub fn directory(error: anyhow::Error) -> Self {
        tracing::warn!(cause = format!("{error:#}"), "cannot use the directory");
        Reason::Directory.because("the directory of spaces is out of reach; turns go on, so try again")
    }
}
