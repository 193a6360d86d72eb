//! An agent whose every byte the test dictates.
//!
//! The agent connects to the test, sends one line about itself, and from then on passes its stdin through. It obeys
//! the orders `stdout N` and `stderr N`, each followed by N bytes, `close-stdin 0`, `close-stdout 0` and `exit CODE`.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::{Client, DEADLINE, eventually, parse};

/// The test's end of an agent started with `--puppet`. The agent exits when this is dropped.
pub struct Puppet {
    /// The agent's `{pid, args, env, cwd}`.
    pub process: Value,
    stream: BufReader<TcpStream>,
}

impl Puppet {
    /// Starts one under the id `agent`, with nothing said yet.
    #[track_caller]
    pub fn start(client: &mut Client, agent: &str) -> Self {
        Self::launch(client, json!({"agentId": agent, "launch": {"engine": "v1"}}))
    }

    /// Starts one with these params of `start`, whose engine is the scripted agent.
    #[track_caller]
    pub fn launch(client: &mut Client, mut params: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut args = params["launch"]["args"].as_array().cloned().unwrap_or_default();
        args.extend([json!("--puppet"), json!(listener.local_addr().unwrap().to_string())]);
        params["launch"]["args"] = args.into();
        client.call("start", params);
        Self::accept(&listener)
    }

    /// Waits for one that was started by other means, with the address of `listener`.
    #[track_caller]
    pub fn accept(listener: &TcpListener) -> Self {
        listener.set_nonblocking(true).unwrap();
        let mut accepted = None;
        eventually("the puppet calls", || {
            accepted = listener.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.set_write_timeout(Some(DEADLINE)).unwrap();
        let mut puppet = Self { process: Value::Null, stream: BufReader::new(stream) };
        puppet.process = puppet.receive();
        puppet
    }

    /// Starts one that has agreed on ACP version `acp` and holds `session`.
    #[track_caller]
    pub fn with_session(client: &mut Client, agent: &str, acp: u8, session: &str) -> Self {
        let mut puppet = Self::start(client, agent);
        puppet.handshake(client, agent, acp);
        puppet.new_session(client, agent, session);
        puppet
    }

    /// Runs the handshake, offering to load, resume and fork.
    #[track_caller]
    pub fn handshake(&mut self, client: &mut Client, agent: &str, acp: u8) {
        let id = client.send("initialize", json!({"agentId": agent}));
        let result = match acp {
            1 => json!({"protocolVersion": 1, "agentCapabilities":
                {"loadSession": true, "sessionCapabilities": {"resume": {}, "fork": {}}}}),
            _ => json!({"protocolVersion": 2, "info": {"name": "puppet", "version": "1"},
                "capabilities": {"session": {"fork": {}}}}),
        };
        self.serve("initialize", result);
        client.result(id);
    }

    /// Creates a session with this id.
    #[track_caller]
    pub fn new_session(&mut self, client: &mut Client, agent: &str, session: &str) {
        let id = client.send("sessionNew", json!({"agentId": agent, "cwd": "/work"}));
        self.serve("session/new", json!({"sessionId": session}));
        client.result(id);
    }

    /// The agent's process id.
    pub fn pid(&self) -> u32 {
        self.process["pid"].as_u64().unwrap() as u32
    }

    /// The next line of the agent's stdin, exactly, less its newline.
    #[track_caller]
    pub fn receive_line(&mut self) -> String {
        let mut line = String::new();
        self.stream.read_line(&mut line).expect("the agent receives a line");
        assert_eq!(line.pop(), Some('\n'), "the agent's input ended");
        line
    }

    /// The next frame that the agent received.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        parse(&self.receive_line())
    }

    /// The next frame, which must have this method.
    #[track_caller]
    pub fn expect(&mut self, method: &str) -> Value {
        let frame = self.receive();
        assert_eq!(frame["method"], method, "the agent received {frame}");
        frame
    }

    /// Expects a request, answers it, and gives its params.
    #[track_caller]
    pub fn serve(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.expect(method);
        self.answer(&request, result);
        request["params"].take()
    }

    /// Proves that nothing has been sent to the agent, by sending a marker that must come next.
    #[track_caller]
    pub fn expect_nothing(&mut self, owner: &mut Client, agent: &str) {
        owner.call("acpNotify", json!({"agentId": agent, "method": "_marker"}));
        self.expect("_marker");
    }

    /// Waits until `client` has read everything that the agent wrote so far.
    #[track_caller]
    pub fn flush(&mut self, client: &mut Client) {
        self.send(json!({"method": "_marker"}));
        client.frame("the agent's marker", |frame| frame["type"] == "acpNotification" && frame["method"] == "_marker");
        client.catch_up();
    }

    /// Writes a frame, adding `jsonrpc`.
    pub fn send(&mut self, mut frame: Value) {
        frame["jsonrpc"] = "2.0".into();
        self.stdout(format!("{frame}\n"));
    }

    /// Answers a request.
    pub fn answer(&mut self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result}));
    }

    /// Answers a request with an error.
    pub fn reject(&mut self, request: &Value, error: Value) {
        self.send(json!({"id": request["id"], "error": error}));
    }

    /// Sends a session update.
    pub fn update(&mut self, session: &str, update: Value) {
        self.send(json!({"method": "session/update", "params": {"sessionId": session, "update": update}}));
    }

    /// Sends a chunk of the agent's message.
    pub fn say(&mut self, session: &str, text: &str) {
        self.update(
            session,
            json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}),
        );
    }

    /// Asks permission under this request id.
    pub fn ask(&mut self, session: &str, id: impl Into<Value>) {
        let options = json!([{"optionId": "allow", "name": "Allow", "kind": "allow_once"}]);
        let params =
            json!({"sessionId": session, "title": "May I?", "toolCall": {"toolCallId": "t"}, "options": options});
        self.send(json!({"id": id.into(), "method": "session/request_permission", "params": params}));
    }

    /// Has the agent write these bytes to stdout, in one write.
    pub fn stdout(&mut self, bytes: impl AsRef<[u8]>) {
        self.order("stdout", bytes.as_ref().len(), bytes.as_ref());
    }

    /// Has the agent write these bytes to stderr.
    pub fn stderr(&mut self, bytes: impl AsRef<[u8]>) {
        self.order("stderr", bytes.as_ref().len(), bytes.as_ref());
    }

    /// Has the agent close its stdin, and live on. It must have been started with `--deaf`.
    pub fn close_stdin(&mut self) {
        self.order("close-stdin", 0, &[]);
    }

    /// Has the agent close its stdout, and live on.
    pub fn close_stdout(&mut self) {
        self.order("close-stdout", 0, &[]);
    }

    /// Has the agent exit.
    pub fn exit(&mut self, code: u8) {
        self.order("exit", code.into(), &[]);
    }

    fn order(&mut self, verb: &str, number: usize, bytes: &[u8]) {
        // An agent that the runtime stops in mid-write is for the test to notice, by the events.
        let _ = self.stream.get_mut().write_all(&[format!("{verb} {number}\n").as_bytes(), bytes].concat());
    }
}
