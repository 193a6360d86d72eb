//! The daemon's flags.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;

use super::listening::Address;
use crate::config::limits::{self, Limits};

/// How to run the daemon.
#[derive(Debug, Args)]
pub struct Options {
    /// Where to listen: stdio://, ws://[host:port], unix://PATH, or fd://N for an inherited Unix socket
    #[arg(long, value_name = "URL", default_value = "stdio://")]
    pub listen: String,
    /// The engine table, as JSON [default: the JSON in ALWITH_RUNTIME_ENGINES, else demo, the installed agents and those on PATH]
    #[arg(long, value_name = "FILE")]
    pub(super) engines: Option<PathBuf>,
    /// The WebSocket token; other users can see a flag, so prefer the variable [default: a random one, kept]
    #[arg(long, env = "ALWITH_RUNTIME_TOKEN", hide_env_values = true)]
    pub(super) token: Option<String>,
    /// The address when ws:// names none
    #[arg(long, env = "ALWITH_RUNTIME_ADDR", value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    pub(super) addr: String,
    /// The state directory [default: the user's data directory, or a temporary one for stdio://]
    #[arg(long, env = "ALWITH_RUNTIME_JOURNAL", value_name = "DIR")]
    pub journal: Option<PathBuf>,
    /// End in order when this process is gone
    #[arg(long, env = "ALWITH_RUNTIME_PARENT_PID", value_name = "PID")]
    pub(super) parent_pid: Option<u32>,
    /// Where modules are found
    #[arg(long, env = "ALWITH_MODULES_DIR", value_name = "DIR")]
    pub(super) modules_dir: Option<PathBuf>,
    /// Accepted, without effect: run states live in the state directory
    #[arg(long, env = "ALWITH_RUNTIME_ATTENTION", value_name = "PATH")]
    pub(super) attention: Option<PathBuf>,
    /// On an orderly end, leave the agents to the next runtime (not with stdio://)
    #[arg(long)]
    pub(super) keep_agents: bool,
    /// How long agents wait for a runtime that is gone [default: 10min, or 0 for stdio://]
    #[arg(long, value_name = "TIME", value_parser = limits::duration)]
    pub(super) linger: Option<Duration>,
    /// Serve this built UI from the same socket (not with stdio://)
    #[arg(long, value_name = "DIR")]
    pub(super) ui: Option<PathBuf>,
    /// End in order after this long with no connection, no agent, no work and nothing to deliver (not with stdio://)
    #[arg(long, value_name = "TIME", value_parser = limits::duration)]
    pub(super) exit_when_idle: Option<Duration>,
    /// Keep webhook events for somebody to collect at /outbox, and post none (unix:// and fd:// only)
    #[arg(long, conflicts_with = "webhook", help_heading = "Webhooks")]
    pub(super) webhook_outbox: bool,
    #[command(flatten)]
    pub(super) install: crate::install::Options,
    #[command(flatten)]
    pub(super) log: crate::logging::Options,
    #[command(flatten)]
    pub(super) webhook: crate::webhook::Options,
    #[command(flatten)]
    pub(super) limits: Limits,
}

impl Options {
    pub(super) fn is_stdio(&self) -> bool {
        self.listen == "stdio://"
    }

    /// Where to listen for WebSockets; `None` for stdio. Call it before any file is opened, which could get the number
    /// that `fd://` names.
    pub(super) fn address(&self) -> Result<Option<Address>> {
        let address = (!self.is_stdio()).then(|| Address::parse(&self.listen, &self.addr)).transpose()?;
        ensure!(
            address.is_some() || !(self.keep_agents || self.ui.is_some() || self.exit_when_idle.is_some()),
            "--keep-agents, --exit-when-idle and --ui need --listen ws://, unix:// or fd://"
        );
        ensure!(
            !self.webhook_outbox || !matches!(address, None | Some(Address::Tcp(_))),
            "--webhook-outbox needs --listen unix:// or fd://"
        );
        Ok(address)
    }
}
