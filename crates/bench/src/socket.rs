//! A WebSocket client, and the requests that the runtime takes over it.

use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Bytes, ClientRequestBuilder, Message, WebSocket};

use crate::agent::Load;
use crate::tally::Feed;

pub const PATIENCE: Duration = Duration::from_secs(120);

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

    /// A client of a runtime that subscribes to `events`.
    pub fn resume(port: u16, token: &str, events: &[&str]) -> Result<Self> {
        let mut socket = Self::open(port, &["alwith-runtime-v1", &format!("alwith-auth.{token}")])?;
        socket.call("resume", json!({"client": format!("client-{:032x}", fastrand::u128(..)), "events": events}))?;
        Ok(socket)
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
        self.result(method)
    }

    /// Sends all of these requests at once, and gives the results in the order of their coming.
    pub fn call_all(&mut self, method: &str, params: Vec<Value>) -> Result<Vec<Value>> {
        let count = params.len();
        for params in params {
            self.ask(method, params)?;
        }
        (0..count).map(|_| self.result(method)).collect()
    }

    fn result(&mut self, method: &str) -> Result<Value> {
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
