//! A client that knows the frames and nothing else, so that tests see exactly what is on the wire.

use std::collections::HashSet;
use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{BufRead, Read, Write};
use std::net::{SocketAddr, TcpStream};
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::process::ChildStdin;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientRequestBuilder, Error, Message, WebSocket};

use crate::DEADLINE;

/// Parses a frame, or panics with its text.
#[track_caller]
pub fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line:.300}"))
}

/// The text of an `agent_message_chunk`, given as an event or as an ACP frame.
pub fn said(frame: &Value) -> Option<&str> {
    let update = &frame["params"]["update"];
    update["content"]["text"].as_str().filter(|_| update["sessionUpdate"] == "agent_message_chunk")
}

trait Stream: Read + Write + Send + Sync {
    fn wait_at_most(&self, time: Duration);
}

impl Stream for TcpStream {
    fn wait_at_most(&self, time: Duration) {
        self.set_read_timeout(Some(time)).unwrap();
    }
}

#[cfg(unix)]
impl Stream for UnixStream {
    fn wait_at_most(&self, time: Duration) {
        self.set_read_timeout(Some(time)).unwrap();
    }
}

enum Transport {
    Socket(Box<WebSocket<Box<dyn Stream>>>),
    Pipes(Option<ChildStdin>, Receiver<String>),
}

/// One connection. It reads only while a method waits, so a client that is left alone is a stalled reader.
pub struct Client {
    /// Every frame that a waiting method has read, in order.
    pub frames: Vec<Value>,
    /// The id of the latest request.
    pub last_id: u64,
    /// The code and the reason of the close frame that was read.
    pub closed_with: Option<(u16, String)>,
    /// The indexes of the frames that a wait has returned.
    taken: HashSet<usize>,
    transport: Transport,
}

impl Client {
    /// Connects to a port on loopback; the error describes the refusal.
    pub fn connect(port: u16, token: &str) -> Result<Self, String> {
        Self::connect_at(([127, 0, 0, 1], port).into(), token)
    }

    /// The same for an address in a network of the test's own.
    pub fn connect_at(address: SocketAddr, token: &str) -> Result<Self, String> {
        let stream = TcpStream::connect(address).map_err(|error| error.to_string())?;
        stream.set_nodelay(true).unwrap();
        stream.set_write_timeout(Some(DEADLINE)).unwrap();
        let request = ClientRequestBuilder::new(format!("ws://{address}/").parse().unwrap())
            .with_sub_protocol("alwith-runtime-v1")
            .with_sub_protocol(format!("alwith-auth.{token}"));
        Self::upgrade(request, Box::new(stream))
    }

    /// Connects to a Unix socket, with these further headers.
    #[cfg(unix)]
    pub fn connect_unix(path: &std::path::Path, headers: &[(&str, &str)]) -> Result<Self, String> {
        let stream = UnixStream::connect(path).map_err(|error| error.to_string())?;
        stream.set_write_timeout(Some(DEADLINE)).unwrap();
        let request =
            ClientRequestBuilder::new("ws://localhost/".parse().unwrap()).with_sub_protocol("alwith-runtime-v1");
        let request = headers.iter().fold(request, |request, (name, value)| request.with_header(*name, *value));
        Self::upgrade(request, Box::new(stream))
    }

    fn upgrade(request: ClientRequestBuilder, stream: Box<dyn Stream>) -> Result<Self, String> {
        stream.wait_at_most(DEADLINE);
        let config = WebSocketConfig::default().max_frame_size(None).max_message_size(None);
        let (socket, _) =
            tungstenite::client::client_with_config(request, stream, Some(config)).map_err(|e| e.to_string())?;
        Ok(Self::new(Transport::Socket(Box::new(socket))))
    }

    pub(crate) fn over_pipes(stdin: ChildStdin, stdout: impl BufRead + Send + 'static) -> Self {
        let (sender, lines) = mpsc::sync_channel(16);
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self::new(Transport::Pipes(Some(stdin), lines))
    }

    fn new(transport: Transport) -> Self {
        Self { frames: Vec::new(), last_id: 0, closed_with: None, taken: HashSet::new(), transport }
    }

    /// Carries on from the frames that another connection has read, as a client does after a break.
    pub fn inherit(&mut self, old: &Self) {
        (self.frames, self.taken) = (old.frames.clone(), old.taken.clone());
    }

    /// Forgets the frames that have been read so far.
    pub fn forget(&mut self) {
        self.frames.clear();
        self.taken.clear();
    }

    /// Sends one message or line as it is, and tells whether the connection took it.
    pub fn write(&mut self, text: &str) -> bool {
        match &mut self.transport {
            Transport::Socket(socket) => socket.send(Message::text(text)).is_ok(),
            Transport::Pipes(stdin, _) => {
                stdin.as_mut().is_some_and(|stdin| stdin.write_all(format!("{text}\n").as_bytes()).is_ok())
            }
        }
    }

    /// Ends a stdio runtime's input, and goes on holding its output.
    pub fn close_stdin(&mut self) {
        if let Transport::Pipes(stdin, _) = &mut self.transport {
            *stdin = None;
        }
    }

    /// Reads the text of one frame without keeping it.
    pub fn read_within(&mut self, patience: Duration) -> Result<String, RecvTimeoutError> {
        let deadline = Instant::now() + patience;
        match &mut self.transport {
            Transport::Pipes(_, lines) => lines.recv_timeout(patience),
            Transport::Socket(socket) => loop {
                let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
                socket.get_ref().wait_at_most(left);
                match socket.read() {
                    Ok(Message::Text(text)) => return Ok(text.to_string()),
                    Ok(Message::Binary(_)) => panic!("the runtime sent a binary message"),
                    Ok(Message::Close(frame)) => {
                        self.closed_with = frame.map(|frame| (frame.code.into(), frame.reason.to_string()))
                    }
                    Ok(_) => {}
                    Err(Error::Io(error)) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                    Err(_) => return Err(RecvTimeoutError::Disconnected),
                }
                if Instant::now() >= deadline {
                    return Err(RecvTimeoutError::Timeout);
                }
            },
        }
    }

    /// Reads the text of the next frame without keeping it.
    #[track_caller]
    pub fn read(&mut self) -> String {
        self.read_within(DEADLINE).expect("another frame comes")
    }

    /// Keeps reading until the runtime ends the connection.
    #[track_caller]
    pub fn read_to_end(&mut self) {
        loop {
            match self.read_within(DEADLINE) {
                Ok(line) => self.frames.push(parse(&line)),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => panic!("the connection stays open"),
            }
        }
    }

    /// Waits for the first matching frame that no wait has returned yet.
    #[track_caller]
    pub fn frame(&mut self, what: &str, matches: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + DEADLINE;
        for index in 0.. {
            if index == self.frames.len() {
                let left = deadline.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout);
                match left.and_then(|left| self.read_within(left)) {
                    Ok(line) => self.frames.push(parse(&line)),
                    Err(_) => break,
                }
            }
            if matches(&self.frames[index]) && self.taken.insert(index) {
                return self.frames[index].clone();
            }
        }
        let why = if Instant::now() < deadline { "the connection ended" } else { "time ran out" };
        let last = self.frames[self.frames.len().saturating_sub(12)..].iter().map(Value::to_string);
        let last: Vec<_> = last.map(|frame| format!("{frame:.400}")).collect();
        panic!("{why} before {what}; the last frames:\n{}", last.join("\n"));
    }

    /// Sends a request, and gives its id.
    #[track_caller]
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": params});
        assert!(self.write(&request.to_string()), "the connection ended before {method} was sent");
        self.last_id
    }

    /// Waits for the whole response to a request.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.frame(&format!("the response to {id}"), |frame| is_response(frame, id))
    }

    /// Whether a response has been read so far.
    pub fn is_answered(&self, id: u64) -> bool {
        self.frames.iter().any(|frame| is_response(frame, id))
    }

    /// Waits for a request to succeed.
    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let mut response = self.response(id);
        assert_eq!(response.get("error"), Some(&Value::Null), "request {id} failed");
        response.get_mut("result").expect("a response has both keys").take()
    }

    /// Waits for a request to fail, and gives its error.
    #[track_caller]
    pub fn error(&mut self, id: u64) -> Value {
        let mut response = self.response(id);
        assert!(response["error"].is_object(), "request {id} succeeded: {:.300}", response.to_string());
        assert_eq!(response.get("result"), Some(&Value::Null));
        response["error"].take()
    }

    /// Waits for the runtime to refuse a request for `reason`, and gives the message.
    #[track_caller]
    pub fn refusal(&mut self, id: u64, reason: &str) -> String {
        let error = self.error(id);
        let data = &error["data"];
        assert!(
            error["code"] == -32000 && data["source"] == "runtime" && data["reason"] == reason,
            "not {reason}: {error}"
        );
        error["message"].as_str().unwrap().into()
    }

    /// [`Self::send`], then [`Self::result`].
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result(id)
    }

    /// [`Self::send`], then [`Self::error`].
    #[track_caller]
    pub fn fails(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.error(id)
    }

    /// [`Self::send`], then [`Self::refusal`].
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value, reason: &str) -> String {
        let id = self.send(method, params);
        self.refusal(id, reason)
    }

    /// Reads every event that has happened so far, since a response never overtakes one.
    #[track_caller]
    pub fn catch_up(&mut self) {
        assert_eq!(self.call("ping", json!({})), "pong");
    }

    /// Waits for the next event of a type.
    #[track_caller]
    pub fn event(&mut self, kind: &str) -> Value {
        self.frame(&format!("the event {kind}"), |frame| frame["type"] == kind)
    }

    /// The events of a type that have been read so far.
    pub fn events(&self, kind: &str) -> Vec<&Value> {
        self.frames.iter().filter(|frame| frame["type"] == kind).collect()
    }

    /// Waits for the next chunk of an agent's message, and gives its text.
    #[track_caller]
    pub fn chunk(&mut self) -> String {
        said(&self.frame("a chunk", |frame| said(frame).is_some())).unwrap().into()
    }

    /// The chunks that have been read so far, joined.
    pub fn text(&self) -> String {
        self.frames.iter().filter_map(said).collect()
    }

    /// The highest position that has been read so far.
    pub fn position(&self) -> u64 {
        self.frames.iter().filter_map(|frame| frame["position"].as_u64()).max().unwrap_or(0)
    }

    /// Starts an agent with flags after the engine's own, and gives its pid.
    #[track_caller]
    pub fn start(&mut self, agent: &str, engine: &str, args: &[&str]) -> u32 {
        self.call("start", json!({"agentId": agent, "launch": {"engine": engine, "args": args}}));
        self.pid(agent)
    }

    /// The pid of a live agent.
    #[track_caller]
    pub fn pid(&mut self, agent: &str) -> u32 {
        let agents = self.call("agents", json!({}));
        let listed = agents.as_array().unwrap().iter().find(|listed| listed["agentId"] == agent);
        listed.expect("the agent is listed")["pid"].as_u64().unwrap() as u32
    }

    /// Creates a session, and gives its id.
    #[track_caller]
    pub fn new_session(&mut self, agent: &str) -> String {
        self.call("sessionNew", json!({"agentId": agent, "cwd": "/"}))["sessionId"].as_str().unwrap().into()
    }

    /// Starts an agent and creates a session on it.
    #[track_caller]
    pub fn start_session(&mut self, agent: &str, engine: &str) -> String {
        self.call("start", json!({"agentId": agent, "launch": {"engine": engine}}));
        self.new_session(agent)
    }

    /// Sends a `prompt`, and gives the request's id.
    #[track_caller]
    pub fn prompt(&mut self, agent: &str, session: &str, text: &str) -> u64 {
        self.send("prompt", json!({"agentId": agent, "sessionId": session, "prompt": [{"type": "text", "text": text}]}))
    }

    /// Runs a turn to its end, and gives its result.
    #[track_caller]
    pub fn turn(&mut self, agent: &str, session: &str, text: &str) -> Value {
        let id = self.prompt(agent, session, text);
        self.result(id)
    }

    /// Asks for a session's run state; null if it has none.
    #[track_caller]
    pub fn run_state(&mut self, session: &str) -> Value {
        let states = self.call("runStates", json!({}));
        states.as_array().unwrap().iter().find(|state| state["sessionId"] == session).cloned().unwrap_or_default()
    }

    /// Waits until the newest `runStates` event shows `value` in a session's `field`, and gives that run state.
    #[track_caller]
    pub fn await_state(&mut self, session: &str, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        loop {
            let newest = self.events("runStates").pop().and_then(|event| event["sessions"].as_array());
            let state = newest.into_iter().flatten().find(|state| state["sessionId"] == session);
            if let Some(state) = state.filter(|state| state[field] == value) {
                return state.clone();
            }
            self.frame(&format!("{field} of {session} became {value}"), |frame| frame["type"] == "runStates");
        }
    }

    /// Reads every page of a session's history, answered requests included.
    #[track_caller]
    pub fn history(&mut self, session: &str) -> Vec<Value> {
        let mut entries: Vec<Value> = Vec::new();
        loop {
            let after = entries.last().map(|entry| &entry["sequence"]);
            let params = json!({"sessionId": session, "afterSequence": after, "includeAnswered": true});
            match self.call("sessionEvents", params) {
                Value::Array(page) if page.is_empty() => return entries,
                Value::Array(page) => entries.extend(page),
                other => panic!("not a page: {other}"),
            }
        }
    }
}

fn is_response(frame: &Value, id: u64) -> bool {
    frame.get("type").is_none() && frame["id"] == id
}
