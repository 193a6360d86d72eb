//! `alwith-server` with its default settings: alone, or as a gateway and a host on one NATS server.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::files;
use crate::ours::SDK_EVENTS;
use crate::process::{Process, clock};
use crate::socket::{PATIENCE, Socket};

/// Its spaces are stopped with this value.
pub struct Server {
    /// The gateway, and then, in a cluster, the host and NATS.
    processes: Vec<Process>,
    port: u16,
    home: TempDir,
    /// How long the host took to be ready.
    pub start: Duration,
}

impl Server {
    /// One process, with so many stopped spaces on its disk.
    pub fn alone(stopped: usize) -> Result<Self> {
        let mut server = Self::with_spaces(stopped)?;
        server.start_host(&[])?;
        Ok(server)
    }

    pub fn cluster(stopped: usize) -> Result<Self> {
        let mut server = Self::with_spaces(stopped)?;
        let program = testkit::nats_binary().context("nats-server is not installed")?;
        let mut command = Process::command(program, server.home.path());
        let (port, began) = (TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(), clock());
        command.args(["--jetstream", "--store_dir", "nats", "--addr", "127.0.0.1", "--port", &port.to_string()]);
        server.processes.push(Process(command.spawn()?));
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            ensure!(clock() - began < PATIENCE, "NATS did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
        let nats = format!("--nats=nats://127.0.0.1:{port}");
        server.start_host(&[&nats, "--role=host"])?;
        let (gateway, port) =
            Process::start_listening(server.command()?.args([&nats, "--role=gateway", "--log-level=error"]))?;
        server.processes.insert(0, gateway);
        server.port = port;
        Ok(server)
    }

    /// They are written as the server would, since starting each would take a quarter of an hour.
    fn with_spaces(stopped: usize) -> Result<Self> {
        let home = files::scratch_directory()?;
        for name in (0..stopped).map(|number| format!("stopped-{number}")) {
            let space = home.path().join(format!("dir/spaces/{:.32x}", Sha256::digest(&name)));
            ["home", "state", "tmp"].iter().try_for_each(|folder| fs::create_dir_all(space.join(folder)))?;
            fs::write(space.join("space.json"), json!({"format": 1, "name": name, "generation": 1}).to_string())?;
        }
        Ok(Self { processes: Vec::new(), port: 0, home, start: Duration::ZERO })
    }

    fn start_host(&mut self, flags: &[&str]) -> Result<()> {
        let (mut command, own, began) = (self.command()?, std::env::current_exe()?, clock());
        command.env("ALWITH_RUNTIME_ENGINES", json!({"bench": {"command": own}}).to_string());
        let (host, port) =
            Process::start_listening(command.args(["--dir=dir", "--log-level=error", "--mount"]).arg(own).args(flags))?;
        self.processes.insert(0, host);
        (self.port, self.start) = (port, clock() - began);
        Ok(())
    }

    fn command(&self) -> Result<Command> {
        let binary = files::executable("ALWITH_TEST_SERVER", "alwith-server")?;
        let mut command = Process::command(binary, self.home.path());
        command.env("ALWITH_SERVER_SECRET", "the-secret-of-the-benchmark-is-this-long");
        Ok(command)
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command()?.args(arguments).stdout(std::process::Stdio::piped()).output()?;
        ensure!(output.status.success(), "{arguments:?} failed");
        Ok(String::from_utf8(output.stdout)?.trim().into())
    }

    pub fn token(&self, space: &str) -> Result<String> {
        self.run(&["token", space])
    }

    /// Returns once the space's runtime has answered.
    pub fn connect_with(&self, token: &str) -> Result<Socket> {
        Socket::resume(self.port, token, SDK_EVENTS)
    }

    pub fn connect(&self, space: &str) -> Result<Socket> {
        self.connect_with(&self.token(space)?)
    }

    pub fn stop_spaces(&self) -> Result<()> {
        self.run(&["spaces", "stop", "--all", "--dir=dir"]).map(drop)
    }

    /// The gateway's, and then, in a cluster, the host's and NATS's.
    pub fn pids(&self) -> Vec<u32> {
        self.processes.iter().map(|process| process.0.id()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.processes.clear();
        let _ = self.stop_spaces();
    }
}
