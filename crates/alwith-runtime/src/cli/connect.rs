//! How a command gets to a runtime.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use alwith_api::{ConnectOptions, RuntimeClient};
use anyhow::{Result, anyhow};

use super::Exit;
use crate::config::engines::Engines;
use crate::config::state_dir;

/// Enough for a restart or an upgrade, and not so long that a command seems to hang on a runtime that was ended.
const RECONNECT: Duration = Duration::from_secs(60);
const TOKEN: &str = "ALWITH_RUNTIME_TOKEN";

/// The WebSocket runtime that is running already.
#[derive(clap::Args)]
pub struct Running {
    /// The runtime's state directory, which holds endpoint.json [default: the user's data directory]
    #[arg(long, env = "ALWITH_RUNTIME_JOURNAL", value_name = "DIR")]
    journal: Option<PathBuf>,
    /// Connect to this ws:// address instead, with the token in ALWITH_RUNTIME_TOKEN
    #[arg(long)]
    pub url: Option<String>,
}

impl Running {
    pub fn at(directory: &Path) -> Self {
        Self { journal: Some(directory.to_owned()), url: None }
    }

    pub fn at_url(url: &str) -> Self {
        Self { journal: None, url: Some(url.to_owned()) }
    }

    /// Its state directory, unless it is reached by its address.
    pub fn directory(&self) -> Result<Option<PathBuf>> {
        self.url.is_none().then(|| state_directory(self.journal.as_deref())).transpose()
    }

    pub async fn connect(&self, listen: Listen) -> Result<RuntimeClient> {
        let mut options = ConnectOptions::default();
        options.give_up_after = RECONNECT;
        let client = match &self.url {
            Some(url) => {
                let token = std::env::var(TOKEN).map_err(|_| anyhow!("--url needs the token in {TOKEN}"))?;
                RuntimeClient::connect_with(url, &token, options).await
            }
            None => RuntimeClient::connect_local_with(self.journal.as_deref(), options).await,
        };
        let client = client.map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => Exit::NoRuntime.because(error),
            _ => error.into(),
        })?;
        listen.subscribe(client).await
    }
}

/// The absolute path of the state directory that `--journal` names, or of the default one.
pub fn state_directory(journal: Option<&Path>) -> Result<PathBuf> {
    journal.map_or_else(state_dir::default_path, |path| Ok(std::path::absolute(path)?))
}

/// A stdio runtime that lasts as long as the command.
#[derive(clap::Args)]
pub struct Private {
    /// The engine table, as JSON [default: the JSON in ALWITH_RUNTIME_ENGINES, else demo, the installed agents and those on PATH]
    #[arg(long, value_name = "FILE")]
    engines: Option<PathBuf>,
}

impl Private {
    pub fn has_table_file(&self) -> bool {
        self.engines.is_some()
    }

    pub fn has_default_engines(&self) -> bool {
        !Engines::is_fixed(self.engines.as_deref())
    }

    pub async fn spawn(&self, listen: Listen) -> Result<RuntimeClient> {
        let set = crate::install::VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
        self.spawn_with(listen, set.collect()).await
    }

    /// Starts it with these settings, since it inherits none but the engine table.
    pub async fn spawn_with(&self, listen: Listen, variables: Vec<(&str, String)>) -> Result<RuntimeClient> {
        let executable = std::env::current_exe()?;
        // A mistyped table is told more plainly here than as the last words of a runtime.
        Engines::load(self.engines.as_deref(), &executable)?;
        let mut command = tokio::process::Command::new(executable);
        if let Some(file) = &self.engines {
            command.arg("--engines").arg(file);
        }
        // The daemon's modules might answer this command's questions.
        command.env_remove("ALWITH_MODULES_DIR").stderr(Stdio::piped());
        command.env_remove("ALWITH_RUNTIME_WEBHOOK").envs(variables);
        // Ctrl-C is for this command, which cancels the turn. On Windows the runtime has a console of its own.
        #[cfg(unix)]
        command.process_group(0);
        listen.subscribe(RuntimeClient::spawn(command).await?).await
    }
}

/// The events that a command needs. The second includes the first.
#[derive(Clone, Copy)]
pub enum Listen {
    /// That an agent has ended.
    Exits,
    /// What agents say and ask.
    Frames,
    /// How an install is getting on, and nothing else.
    Installs,
}

impl Listen {
    async fn subscribe(self, client: RuntimeClient) -> Result<RuntimeClient> {
        let events: &[&str] = match self {
            Self::Exits => &["exit"],
            Self::Frames => &["acpNotification", "requestSettled"],
            Self::Installs => &["engineProgress"],
        };
        client.subscribe(Some(events)).await?;
        Ok(client)
    }
}
