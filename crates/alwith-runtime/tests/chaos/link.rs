//! A client that comes back as PROTOCOL.md says, over a connection that it mistreats. It drops no repeat and fills no
//! gap, so that it cannot hide what the runtime does.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::RecvTimeoutError;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::{Client, DEADLINE, parse};

use crate::round::{Promise, Round, Talk, comes};

const EVENTS: [&str; 7] =
    ["wire", "acpNotification", "acpAgentRequest", "requestSettled", "promptAccepted", "stderr", "exit"];

/// Whether an event is about an agent that the runtime started, and not one of the users.
fn is_of_a_conversation(event: &Value) -> bool {
    event["agentId"].as_str().is_some_and(|agent| !agent.starts_with("user"))
}

pub struct Link<'a> {
    pub round: &'a Round,
    pub name: String,
    pub rng: Rng,
    /// The text of every stored event that it was given, in order.
    pub events: Vec<String>,
    /// The requests of agents that it was given and nobody has looked at.
    pub questions: VecDeque<Value>,
    /// The responses that nobody has collected.
    pub responses: BTreeMap<u64, Value>,
    socket: Option<Client>,
    /// A socket that it has walked away from without closing it.
    abandoned: Option<Client>,
    journal: Value,
    position: Option<u64>,
    last_id: u64,
    unanswered: BTreeMap<u64, String>,
}

impl<'a> Link<'a> {
    pub fn join(round: &'a Round, name: &str, rng: Rng) -> Self {
        let mut link = Self {
            round,
            name: name.into(),
            rng,
            events: Vec::new(),
            questions: VecDeque::new(),
            responses: BTreeMap::new(),
            socket: None,
            abandoned: None,
            journal: Value::Null,
            position: None,
            last_id: 0,
            unanswered: BTreeMap::new(),
        };
        link.connect();
        link
    }

    fn connect(&mut self) {
        let connected = comes(|| {
            self.socket = self.resume();
            self.socket.is_some()
        });
        assert!(connected, "{} cannot connect", self.name);
    }

    fn resume(&mut self) -> Option<Client> {
        let port = Some(self.round.port.load(SeqCst)).filter(|port| *port != 0)?;
        let mut socket = Client::connect(port, &self.round.token).ok()?;
        self.last_id += 1;
        let params = json!({"client": self.name, "journal": self.journal, "position": self.position, "events": EVENTS});
        socket.write(&json!({"id": self.last_id, "method": "resume", "params": params}).to_string()).then_some(())?;
        // What comes before the response is for a client that does not resume.
        let response = loop {
            let frame = parse(&socket.read_within(DEADLINE).ok()?);
            if frame.get("type").is_none() {
                break frame;
            }
        };
        let result = &response["result"];
        assert_eq!(result["resumed"], self.position.is_some(), "{} got {response}", self.name);
        self.round.count("resumptions", usize::from(self.position.is_some()));
        self.journal = result["journal"].clone();
        self.position = self.position.or(result["position"].as_u64());
        self.unanswered.values().all(|request| socket.write(request)).then_some(socket)
    }

    /// Sends a request, now or after the next break, and gives its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": params}).to_string();
        self.mistreat(40);
        self.socket.take_if(|socket| !socket.write(&request));
        self.unanswered.insert(self.last_id, request);
        self.round.count("requests", 1);
        self.mistreat(40);
        self.last_id
    }

    /// Does one of three things to the connection, each one time in `odds`.
    fn mistreat(&mut self, odds: u32) {
        if self.socket.is_none() || self.round.calm.load(SeqCst) {
            return;
        }
        match self.rng.u32(..odds) {
            0 => {
                self.socket = None;
                self.round.count("sockets cut", 1);
            }
            1 => {
                self.abandoned = self.socket.take();
                self.round.count("sockets left half open", 1);
            }
            2 => {
                // The long stall outlasts the journal's tail in memory.
                let longest = if self.rng.u8(..8) == 0 { 1200 } else { 50 };
                thread::sleep(Duration::from_millis(self.rng.u64(..longest)));
                self.round.count("stalls", 1);
            }
            _ => {}
        }
    }

    /// Handles the next frame, if one comes soon.
    pub fn read(&mut self) {
        self.mistreat(1500);
        let Some(socket) = &mut self.socket else { return self.connect() };
        match socket.read_within(Duration::from_millis(50)) {
            Ok(text) => self.handle(text),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => self.socket = None,
        }
    }

    fn handle(&mut self, text: String) {
        let (frame, round, name) = (parse(&text), self.round, &self.name);
        round.progress.fetch_add(1, SeqCst);
        if let position @ Some(_) = frame["position"].as_u64() {
            round.require(Promise::Once, position > self.position, || format!("{name} went back to {text:.300}"));
            self.position = position;
        }
        match frame["type"].as_str() {
            None => {
                let id = frame["id"].as_u64().unwrap();
                let awaited = self.unanswered.remove(&id).is_some();
                round.require(Promise::Once, awaited, || format!("{name} got a second response: {text:.300}"));
                self.responses.insert(id, frame);
            }
            // What a deletion erases, one client has read and another has not.
            Some(kind) if round.plan.talk == Talk::Deleting && (kind == "lagged" || is_of_a_conversation(&frame)) => {}
            Some(kind) => {
                round.require(Promise::Once, EVENTS.contains(&kind), || format!("{name} got {text:.300}"));
                self.questions.extend((kind == "acpAgentRequest").then_some(frame.clone()));
                self.events.push(text);
            }
        }
    }

    /// Reads, and calls `meanwhile` after each frame, until request `id` is answered or `patience` runs out.
    pub fn wait(&mut self, id: u64, patience: Duration, mut meanwhile: impl FnMut(&mut Self)) -> Option<Value> {
        let deadline = Instant::now() + patience;
        while self.unanswered.contains_key(&id) && Instant::now() < deadline {
            self.read();
            meanwhile(self);
        }
        let response = self.responses.remove(&id);
        let hangs = || format!("{} got no response to {:.400}", self.name, self.unanswered[&id]);
        self.round.require(Promise::Answered, response.is_some(), hangs);
        response
    }

    /// The response to a request that no agent has to answer.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.wait(id, DEADLINE, |_| {}).unwrap_or_default()
    }

    /// Reads all that has happened, since a response never overtakes an event.
    pub fn catch_up(&mut self) {
        self.call("ping", json!({}));
        let open = &self.unanswered;
        self.round.require(Promise::Answered, open.is_empty(), || format!("{} still awaits {open:?}", self.name));
    }

    /// Only reads, and falls far behind.
    pub fn watch(&mut self) {
        while !self.round.calm.load(SeqCst) {
            self.mistreat(300);
            self.read();
        }
    }
}
