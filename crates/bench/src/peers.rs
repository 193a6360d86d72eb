//! The relays under comparison, each brought to the same point: an agent with a session, and clients that listen.

use std::any::Any;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::Load;
use crate::ours::{Runtime, SDK_EVENTS};
use crate::process::{Process, clock};
use crate::socket::{PATIENCE, Socket};
use crate::tally::Feed;

#[derive(Clone, Copy, PartialEq)]
pub enum Relay {
    Ours,
    Pipe,
    Websocketd,
    SandboxAgent,
}

impl Relay {
    pub const ALL: [Self; 4] = [Self::Ours, Self::Pipe, Self::Websocketd, Self::SandboxAgent];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "alwith-runtime",
            Self::Pipe => "direct pipe",
            Self::Websocketd => "websocketd",
            Self::SandboxAgent => "sandbox-agent",
        }
    }

    /// Starts the turn of a fresh agent behind a fresh relay.
    pub fn prompt(self, load: Load, clients: usize) -> Result<Turn> {
        match self {
            Self::Ours => Turn::ours(Runtime::start(&[])?, load, 1, clients),
            Self::Pipe => pipe(load),
            Self::Websocketd => websocketd(load),
            Self::SandboxAgent => sandbox_agent(load, clients),
        }
    }
}

/// A turn that has just begun.
pub struct Turn {
    pub feeds: Vec<Box<dyn Feed>>,
    /// The relay's own processes.
    pub pids: Vec<u32>,
    pub began_at: Duration,
    pub cpu_before: Duration,
    _relay: Box<dyn Any>,
}

impl Turn {
    fn about_to_begin(pids: Vec<u32>, relay: impl Any) -> Self {
        let cpu_before = crate::process::cpu(&pids);
        Self { feeds: Vec::new(), pids, began_at: clock(), cpu_before, _relay: Box::new(relay) }
    }

    pub fn ours(runtime: Runtime, load: Load, agents: usize, clients: usize) -> Result<Self> {
        let mut owner = runtime.connect(SDK_EVENTS)?;
        let prompts = (0..agents).map(|id| owner.start(&id.to_string(), load)).collect::<Result<Vec<_>>>()?;
        let mut feeds = Vec::<Box<dyn Feed>>::new();
        for _ in 1..clients {
            feeds.push(Box::new(runtime.connect(SDK_EVENTS)?));
        }
        let turn = Self::about_to_begin(runtime.pids()?, runtime);
        ensure!(turn.pids.len() == agents + 1, "not every keeper is measured");
        prompts.into_iter().try_for_each(|prompt| owner.ask("prompt", prompt))?;
        feeds.push(Box::new(owner));
        Ok(Self { feeds, ..turn })
    }

    /// The turn of a fresh agent behind a relay that the caller keeps.
    pub fn through(mut socket: Socket, load: Load) -> Result<Self> {
        let prompt = socket.start(&format!("agent-{}", fastrand::u64(..)), load)?;
        let turn = Self::about_to_begin(Vec::new(), ());
        socket.ask("prompt", prompt)?;
        Ok(Self { feeds: vec![Box::new(socket)], ..turn })
    }
}

/// `initialize`, `session/new` and `session/prompt`.
fn requests() -> [Value; 3] {
    let prompt = json!({"sessionId": "s", "prompt": [{"type": "text", "text": "go"}]});
    [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "session/new", "params": {"cwd": "/", "mcpServers": []}}),
        json!({"jsonrpc": "2.0", "id": 3, "method": "session/prompt", "params": prompt}),
    ]
}

struct Lines<R>(BufReader<R>, Vec<u8>);

impl<R: Read> Lines<R> {
    fn new(reader: R) -> Self {
        Self(BufReader::with_capacity(64 * 1024, reader), Vec::new())
    }
}

impl<R: Read + Send> Feed for Lines<R> {
    fn next(&mut self) -> Result<&[u8]> {
        self.1.clear();
        ensure!(self.0.read_until(b'\n', &mut self.1)? > 0, "the stream ended before the turn");
        Ok(&self.1)
    }
}

fn pipe(load: Load) -> Result<Turn> {
    let mut command = Process::command(std::env::current_exe()?, Path::new("/"));
    let mut agent = Process(command.args(load.arguments()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    let (mut stdin, stdout) = agent.0.stdin.take().zip(agent.0.stdout.take()).context("no pipes")?;
    let (mut lines, [initialize, new, prompt]) = (Lines::new(stdout), requests());
    for request in [initialize, new] {
        writeln!(stdin, "{request}")?;
        lines.next()?;
    }
    let turn = Turn::about_to_begin(Vec::new(), agent);
    stdin.write_all(format!("{prompt}\n").as_bytes())?;
    Ok(Turn { feeds: vec![Box::new(lines)], ..turn })
}

/// A peer that listens.
pub struct Peer {
    pub process: Process,
    /// How long it took to get there.
    pub start: Duration,
    port: u16,
    _home: TempDir,
}

impl Peer {
    pub fn start(relay: Relay, load: Load) -> Result<Self> {
        let (home, own) = (tempfile::tempdir()?, std::env::current_exe()?);
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut command;
        if relay == Relay::Websocketd {
            let binary = which::which("websocketd").context("websocketd is not on PATH; install Debian's package")?;
            command = Process::command(binary, home.path());
            command.args(["--address=127.0.0.1", &format!("--port={port}")]).arg(own).args(load.arguments());
        } else {
            // Its agents are a fixed list, so ours stands in for the launcher of one.
            let launcher = home.path().join(".local/share/sandbox-agent/bin/agent_processes/mock-acp");
            fs::create_dir_all(launcher.with_file_name(""))?;
            fs::write(&launcher, format!("#!/bin/sh\nexec \"$BENCH\" {}\n", load.arguments().join(" ")))?;
            let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
            let binary = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join(format!("peers/node_modules/@sandbox-agent/cli-linux-{arch}/bin/sandbox-agent"));
            for file in [&launcher, &binary] {
                let executable = fs::set_permissions(file, fs::Permissions::from_mode(0o755));
                executable.with_context(|| format!("cannot use {}", file.display()))?;
            }
            command = Process::command(binary, home.path());
            command.env("SANDBOX_AGENT_REQUIRE_PREINSTALL", "1").env("BENCH", own);
            command.args([
                "server",
                "--no-token",
                "--no-telemetry",
                "--host",
                "127.0.0.1",
                "--port",
                &port.to_string(),
            ]);
        }
        let ready = || match relay {
            Relay::Websocketd => TcpStream::connect(("127.0.0.1", port)).is_ok(),
            _ => http().get(format!("http://127.0.0.1:{port}/v1/health")).call().is_ok(),
        };
        let (began, process) = (clock(), Process(command.spawn()?));
        while !ready() {
            ensure!(clock() - began < PATIENCE, "{} did not start", relay.name());
            std::thread::sleep(Duration::from_micros(250));
        }
        Ok(Self { process, start: clock() - began, port, _home: home })
    }
}

fn websocketd(load: Load) -> Result<Turn> {
    let peer = Peer::start(Relay::Websocketd, load)?;
    let (mut socket, [initialize, new, prompt]) = (Socket::open(peer.port, &[])?, requests());
    for request in [initialize, new] {
        socket.send(&request)?;
        socket.next()?;
    }
    let turn = Turn::about_to_begin(vec![peer.process.0.id()], peer);
    socket.send(&prompt)?;
    Ok(Turn { feeds: vec![Box::new(socket)], ..turn })
}

fn http() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().into()
}

fn sandbox_agent(load: Load, clients: usize) -> Result<Turn> {
    let peer = Peer::start(Relay::SandboxAgent, load)?;
    let url = format!("http://127.0.0.1:{}/v1/acp/bench?agent=mock", peer.port);
    let post = |url: &str, request: Value| http().post(url).content_type("application/json").send(request.to_string());
    let [initialize, new, prompt] = requests();
    post(&url, initialize)?;
    post(&url, new)?;
    let mut feeds = Vec::<Box<dyn Feed>>::new();
    for _ in 0..clients {
        let stream = http().get(&url).header("accept", "text/event-stream").call()?;
        feeds.push(Box::new(Lines::new(stream.into_body().into_reader())));
    }
    let turn = Turn::about_to_begin(vec![peer.process.0.id()], peer);
    // The response comes on the stream too.
    std::thread::spawn(move || post(&url, prompt));
    Ok(Turn { feeds, ..turn })
}
