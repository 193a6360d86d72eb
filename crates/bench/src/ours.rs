//! The runtime with its default settings, and a client that subscribes as the SDK does.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Bytes, ClientRequestBuilder, Message, WebSocket};

use crate::agent::Load;
use crate::process::Process;
use crate::tally::Feed;

const TOKEN: &str = "bench";
pub const PATIENCE: Duration = Duration::from_secs(120);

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

/// A WebSocket to a relay on loopback.
pub struct Socket {
    socket: WebSocket<TcpStream>,
    message: Bytes,
    last_id: u64,
}

impl Socket {
    pub fn open(port: u16, protocols: &[&str]) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let request = ClientRequestBuilder::new(format!("ws://127.0.0.1:{port}/").parse()?);
        let request = protocols.iter().fold(request, |request, protocol| request.with_sub_protocol(*protocol));
        // The buffer is zeroed for every read, so a large one would slow each lone frame.
        let config = WebSocketConfig::default().max_frame_size(None).read_buffer_size(16 * 1024);
        let (socket, _) = tungstenite::client::client_with_config(request, stream, Some(config))?;
        Ok(Self { socket, message: Bytes::new(), last_id: 0 })
    }

    pub fn send(&mut self, frame: &Value) -> Result<()> {
        Ok(self.socket.send(Message::text(frame.to_string()))?)
    }

    /// Sends a request to the runtime.
    pub fn ask(&mut self, method: &str, params: Value) -> Result<()> {
        self.last_id += 1;
        self.send(&json!({"id": self.last_id, "method": method, "params": params}))
    }

    /// Passes over events until the next response.
    pub fn response(&mut self) -> Result<&[u8]> {
        while !self.next()?.starts_with(br#"{"id""#) {}
        Ok(&self.message)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.ask(method, params)?;
        let mut response: Value = serde_json::from_slice(self.response()?)?;
        ensure!(response["error"].is_null(), "{method} failed: {}", response["error"]);
        Ok(response["result"].take())
    }

    /// Starts an agent with a session, and gives the params that prompt it.
    pub fn start(&mut self, id: &str, load: Load) -> Result<Value> {
        self.call("start", json!({"agentId": id, "launch": {"engine": "bench", "args": load.arguments()}}))?;
        let session = self.call("sessionNew", json!({"agentId": id, "cwd": "/"}))?;
        Ok(json!({"agentId": id, "sessionId": session["sessionId"], "prompt": [{"type": "text", "text": "go"}]}))
    }
}

impl Feed for Socket {
    fn next(&mut self) -> Result<&[u8]> {
        self.message = self.socket.read()?.into_data();
        Ok(&self.message)
    }
}

/// A running runtime, which ends in order with this value.
pub struct Runtime {
    pub process: Process,
    port: u16,
    home: TempDir,
}

impl Runtime {
    pub fn start(flags: &[&str]) -> Result<Self> {
        // Beside the executable, since a temporary directory may be in memory.
        let home = tempfile::tempdir_in(std::env::current_exe()?.parent().context("no directory")?)?;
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
        let binary = std::env::var_os("ALWITH_TEST_RUNTIME").unwrap_or(own.with_file_name("alwith-runtime").into());
        let mut command = Process::command(binary, home.path());
        command.env("ALWITH_RUNTIME_ENGINES", json!({"bench": {"command": own}}).to_string());
        command.env("ALWITH_RUNTIME_TOKEN", TOKEN).args(["--listen", "ws://"]).args(flags);
        let mut process = Process(command.stdout(Stdio::piped()).stderr(Stdio::inherit()).spawn()?);
        let mut ready = String::new();
        BufReader::new(process.0.stdout.take().context("no stdout")?).read_line(&mut ready)?;
        let port = serde_json::from_str::<Value>(&ready)?["port"].as_u64().context("the runtime did not start")?;
        Ok((process, port as u16))
    }

    pub fn connect(&self, events: &[&str]) -> Result<Socket> {
        let mut socket = Socket::open(self.port, &["alwith-runtime-v1", &format!("alwith-auth.{TOKEN}")])?;
        let client = format!("client-at-{}", socket.socket.get_ref().local_addr()?);
        socket.call("resume", json!({"client": client, "events": events}))?;
        Ok(socket)
    }

    /// The runtime and the keepers that it started.
    pub fn pids(&self) -> Result<Vec<u32>> {
        Ok([vec![self.process.0.id()], self.process.children()?].concat())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.process.end(libc::SIGTERM);
    }
}
