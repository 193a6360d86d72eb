//! Finds the WebSocket runtime that is running on this machine.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ConnectOptions, RuntimeClient};

/// What a WebSocket runtime writes into its state directory, so that the user's programs can reach it.
#[derive(Serialize, Deserialize)]
#[doc(hidden)] // For the runtime; applications have `RuntimeClient::connect_local`.
pub struct Endpoint {
    pub url: String,
    pub token: String,
    pub pid: u32,
}

impl Endpoint {
    pub const FILE: &str = "endpoint.json";

    /// Where a WebSocket runtime keeps its state unless told otherwise.
    pub fn default_directory() -> io::Result<PathBuf> {
        let homeless = || io::Error::new(ErrorKind::NotFound, "there is no home directory; set ALWITH_RUNTIME_JOURNAL");
        Ok(directories::BaseDirs::new().ok_or_else(homeless)?.data_local_dir().join("alwith-runtime"))
    }

    fn read(directory: &Path) -> io::Result<Self> {
        let path = directory.join(Self::FILE);
        let endpoint = std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        endpoint.map_err(|error| match error.kind() {
            ErrorKind::NotFound => none_runs(&format!("there is no {}", path.display())),
            kind => io::Error::new(kind, format!("cannot read {}: {error}", path.display())),
        })
    }
}

impl RuntimeClient {
    /// Connects to the user's running runtime, through `endpoint.json` in its state directory. That is
    /// `ALWITH_RUNTIME_JOURNAL` if it is set. If none runs, the error's kind is `NotFound`.
    pub async fn connect_local() -> io::Result<Self> {
        Self::connect_local_with(None, ConnectOptions::default()).await
    }

    /// [`connect_local`](Self::connect_local) with another state directory, or other timeouts.
    pub async fn connect_local_with(directory: Option<&Path>, options: ConnectOptions) -> io::Result<Self> {
        let exported = || std::env::var_os("ALWITH_RUNTIME_JOURNAL").filter(|path| !path.is_empty()).map(PathBuf::from);
        let directory = directory.map(Path::to_owned).or_else(exported).map_or_else(Endpoint::default_directory, Ok)?;
        let Endpoint { url, token, .. } = Endpoint::read(&directory)?;
        Self::connect_with(&url, &token, options).await.map_err(|error| match error.kind() {
            ErrorKind::ConnectionRefused => none_runs(&format!("the last one, at {url}, is gone")),
            _ => error,
        })
    }
}

fn none_runs(evidence: &str) -> io::Error {
    let advice =
        "start one with `alwith-runtime daemon start`, or in the foreground with `alwith-runtime --listen ws://`";
    let message = format!("no runtime is running ({evidence}); {advice}");
    io::Error::new(ErrorKind::NotFound, message)
}
