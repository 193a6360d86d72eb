//! The runtime with its default settings, and a client that subscribes as the SDK does.

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

use crate::files;
use crate::process::Process;
use crate::socket::Socket;

const TOKEN: &str = "bench";

/// What the TypeScript client subscribes to when it has no listener for a bulky event.
pub const SDK_EVENTS: &[&str] = &[
    "acpNotification",
    "acpAgentRequest",
    "outbound",
    "exit",
    "runStates",
    "module",
    "lagged",
    "promptAccepted",
    "requestSettled",
    "epochChanged",
];

/// A running runtime, which ends in order with this value.
pub struct Runtime {
    pub process: Process,
    port: u16,
    home: TempDir,
}

impl Runtime {
    pub fn start(flags: &[&str]) -> Result<Self> {
        let home = files::scratch_directory()?;
        let (process, port) = Self::spawn(&home, flags)?;
        Ok(Self { process, port, home })
    }

    /// Starts a successor on the same journal.
    pub fn start_again(&mut self) -> Result<()> {
        (self.process, self.port) = Self::spawn(&self.home, &[])?;
        Ok(())
    }

    fn spawn(home: &TempDir, flags: &[&str]) -> Result<(Process, u16)> {
        let own = std::env::current_exe()?;
        let binary = files::executable("ALWITH_TEST_RUNTIME", "alwith-runtime")?;
        let mut command = Process::command(binary, home.path());
        command.env("ALWITH_RUNTIME_ENGINES", json!({"bench": {"command": own}}).to_string());
        command.env("ALWITH_RUNTIME_TOKEN", TOKEN).args(["--listen", "ws://"]).args(flags);
        Process::start_listening(&mut command)
    }

    pub fn connect(&self, events: &[&str]) -> Result<Socket> {
        Socket::resume(self.port, TOKEN, events)
    }

    /// The runtime and the keepers that it started.
    pub fn pids(&self) -> Result<Vec<u32>> {
        Ok([vec![self.process.0.id()], crate::process::children(self.process.0.id())?].concat())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.process.end(libc::SIGTERM);
    }
}
