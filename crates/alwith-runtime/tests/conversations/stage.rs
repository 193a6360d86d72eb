//! A runtime whose engines need no arguments, since those would be secrets, and the requests that many tests make.

use std::fs;
use std::net::TcpListener;

pub use crate::scene::*;

/// A runtime with the scripted engines `v1` and `v2`, `locked` (which wants a login), `broken` (which exits at once)
/// and `puppet`.
pub struct Stage {
    runtime: Option<Runtime>,
    listener: TcpListener,
    flags: Vec<String>,
    pub sandbox: Sandbox,
}

/// Starts a runtime with these flags, and a client of it.
#[track_caller]
pub fn stage(flags: &[&str]) -> (Stage, Client) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = flags.iter().map(|flag| flag.to_string()).collect();
    let mut stage = Stage { runtime: None, listener, flags, sandbox: Sandbox::new() };
    let client = stage.restart();
    (stage, client)
}

impl Stage {
    /// Kills the runtime, starts another, and gives a new client.
    #[track_caller]
    pub fn restart(&mut self) -> Client {
        self.kill();
        let (store, record) = (self.sandbox.path("conversations"), self.sandbox.path("record"));
        let engine = |args: Value| json!({"command": testkit::agent_binary(), "args": args});
        let engines = json!({
            "v1": engine(json!(["--acp", "1", "--store", store, "--record", record])),
            "v2": engine(json!(["--acp", "2", "--store", store, "--record", record])),
            "locked": engine(json!(["--auth"])),
            "broken": engine(json!(["--exit", "3"])),
            "puppet": engine(json!(["--puppet", self.listener.local_addr().unwrap().to_string()])),
        });
        let launcher = self.sandbox.runtime().args(&self.flags).env("ALWITH_RUNTIME_ENGINES", engines.to_string());
        self.runtime = Some(launcher.env("ALWITH_RUNTIME_WEBHOOK_SECRET", testkit::WEBHOOK_SECRET).ws());
        self.connect()
    }

    #[track_caller]
    pub fn connect(&self) -> Client {
        self.runtime.as_ref().unwrap().connect()
    }

    pub fn kill(&mut self) {
        self.runtime = None;
    }

    pub fn port(&self) -> u16 {
        self.runtime.as_ref().unwrap().port()
    }

    pub fn pid(&self) -> u32 {
        self.runtime.as_ref().unwrap().pid()
    }

    /// Waits for the runtime to start a puppet.
    #[track_caller]
    pub fn silent_puppet(&self) -> Puppet {
        Puppet::accept(&self.listener)
    }

    /// The same, and answers its handshake. On v1 it can load a session but not resume one.
    #[track_caller]
    pub fn puppet(&self, acp: u8) -> Puppet {
        let mut puppet = self.silent_puppet();
        let result = match acp {
            1 => json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true},
                "authMethods": [{"id": "key", "name": "Key"}]}),
            _ => json!({"protocolVersion": 2, "info": {"name": "puppet", "version": "1"},
                "capabilities": {"session": {}}, "authMethods": [{"type": "agent", "methodId": "key", "name": "Key"}]}),
        };
        puppet.serve("initialize", result);
        puppet
    }

    /// A new conversation whose puppet holds the session `s`, and the `session/prompt` of its running turn `first`.
    #[track_caller]
    pub fn running(&self, client: &mut Client, acp: u8) -> (String, Puppet, Value) {
        let id = client.open("puppet");
        client.tell(&id, "first", "go");
        let mut puppet = self.puppet(acp);
        puppet.serve("session/new", json!({"sessionId": "s"}));
        let prompt = begin_turn(&mut puppet, acp);
        (id, puppet, prompt)
    }

    /// A conversation that is asleep after one turn, in which a puppet said `kept` in the session `s`.
    #[track_caller]
    pub fn asleep(&self, client: &mut Client, acp: u8) -> String {
        let (id, mut puppet, prompt) = self.running(client, acp);
        puppet.say("s", "kept");
        end_turn(&mut puppet, acp, &prompt);
        client.ended(&id, "first");
        client.act(&id, "conversationStop");
        id
    }

    /// The frames that the scripted agents say they got, in order.
    pub fn received(&self) -> Vec<Value> {
        let record = fs::read_to_string(self.sandbox.path("record")).unwrap_or_default();
        let entries = record.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(parse);
        entries.filter(|entry| entry["direction"] == "out").map(|entry| parse(text(&entry["line"]))).collect()
    }

    /// The last block of each prompt that the scripted agents got.
    pub fn prompts(&self) -> Vec<String> {
        let prompts = self.received().into_iter().filter(|frame| frame["method"] == "session/prompt");
        prompts.map(|frame| text(&items(&frame["params"]["prompt"]).last().unwrap()["text"]).to_owned()).collect()
    }

    /// Waits until the runtime is the only process.
    #[track_caller]
    pub fn await_no_agent(&self) {
        eventually("no agent is left", || self.sandbox.processes() == [self.pid()]);
    }
}

/// Expects a prompt, and accepts it if the version has such a step.
#[track_caller]
pub fn begin_turn(puppet: &mut Puppet, acp: u8) -> Value {
    let prompt = puppet.expect("session/prompt");
    if acp == 2 {
        let (session, message) = (text(&prompt["params"]["sessionId"]), format!("u{}{}", puppet.pid(), prompt["id"]));
        let content = &prompt["params"]["prompt"];
        puppet.update(session, json!({"sessionUpdate": "user_message", "messageId": message, "content": content}));
        puppet.answer(&prompt, json!({"messageId": message}));
        puppet.update(session, state("running"));
    }
    prompt
}

/// Ends the turn of this prompt well.
pub fn end_turn(puppet: &mut Puppet, acp: u8, prompt: &Value) {
    match acp {
        1 => puppet.answer(prompt, json!({"stopReason": "end_turn"})),
        _ => puppet.update(text(&prompt["params"]["sessionId"]), idle("end_turn")),
    }
}

/// How [`Stage::puppet`] is asked to open a stored session.
pub fn reopening(acp: u8) -> &'static str {
    if acp == 1 { "session/load" } else { "session/resume" }
}

/// These params, for the conversation `id`.
pub fn on(id: &str, mut params: Value) -> Value {
    params["conversationId"] = id.into();
    params
}

/// Some fields of an object, as an array.
pub fn fields(object: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| object[name].clone()).collect()
}

/// A turn's state, stop reason and the runtime's reason for its error.
pub fn outcome(turn: &Value) -> Value {
    json!([turn["state"], turn["stopReason"], turn["error"]["data"]["reason"]])
}

/// The entries of all parts of a page of history.
pub fn entries(history: &Value) -> Vec<Value> {
    items(&history["parts"]).iter().flat_map(|part| items(&part["entries"])).cloned().collect()
}

/// Asserts that a request is refused as bad input, with a message that holds `cause`.
#[track_caller]
pub fn assert_invalid(client: &mut Client, method: &str, params: Value, cause: &str) {
    let error = client.fails(method, params);
    assert!(error["code"] == -32602 || error["data"]["reason"] == "limit", "{error}");
    assert_mentions(text(&error["message"]), cause);
}

/// The requests of a client that works with conversations.
pub trait Converse {
    /// Makes a conversation, and gives its id.
    #[track_caller]
    fn open(&mut self, engine: &str) -> String;
    /// The same. The system's own folders, which tests name when any will do, get no checkpoints.
    #[track_caller]
    fn open_with(&mut self, params: Value) -> String;
    /// Calls a method that takes only the id.
    #[track_caller]
    fn act(&mut self, id: &str, method: &str) -> Value;
    #[track_caller]
    fn get(&mut self, id: &str) -> Value;
    /// Sends a prompt as the turn `turn`.
    #[track_caller]
    fn tell(&mut self, id: &str, turn: &str, prompt: &str);
    /// Waits for the end of a turn, and gives the turn.
    #[track_caller]
    fn ended(&mut self, id: &str, turn: &str) -> Value;
    /// Runs a prompt as a turn of the same name, and gives the turn.
    #[track_caller]
    fn run(&mut self, id: &str, prompt: &str) -> Value;
    /// Waits until a conversation has `value` in `field`, and gives the conversation.
    #[track_caller]
    fn until(&mut self, id: &str, field: &str, value: impl Into<Value>) -> Value;
    /// Waits until a conversation has a question, and gives it.
    #[track_caller]
    fn question(&mut self, id: &str) -> Value;
    /// What the agents said in a conversation's history.
    #[track_caller]
    fn said_in(&mut self, id: &str) -> String;
    /// The ids on the first page of the list.
    #[track_caller]
    fn listed(&mut self, filter: Value) -> Value;
}

impl Converse for Client {
    fn open(&mut self, engine: &str) -> String {
        self.open_with(json!({"launch": {"engine": engine, "cwd": "/"}}))
    }

    fn open_with(&mut self, mut params: Value) -> String {
        if params["launch"]["cwd"] == "/" || params["launch"]["cwd"] == "/usr" {
            params["checkpoints"] = false.into();
        }
        text(&self.call("conversationOpen", params)["conversationId"]).into()
    }

    fn act(&mut self, id: &str, method: &str) -> Value {
        self.call(method, on(id, json!({})))
    }

    fn get(&mut self, id: &str) -> Value {
        self.act(id, "conversationGet")
    }

    fn tell(&mut self, id: &str, turn: &str, prompt: &str) {
        assert_eq!(self.call("conversationSend", on(id, json!({"id": turn, "prompt": prompt})))["turnId"], turn);
    }

    fn ended(&mut self, id: &str, turn: &str) -> Value {
        self.call("conversationTurn", on(id, json!({"turnId": turn, "wait": true})))
    }

    fn run(&mut self, id: &str, prompt: &str) -> Value {
        self.tell(id, prompt, prompt);
        self.ended(id, prompt)
    }

    fn until(&mut self, id: &str, field: &str, value: impl Into<Value>) -> Value {
        let (value, now) = (value.into(), self.get(id));
        if now[field] == value {
            return now;
        }
        let mut event = self.frame(&format!("{field} became {value} in {now}"), |frame| {
            let changed = &frame["conversation"];
            changed["conversationId"] == id
                && changed["version"].as_u64() > now["version"].as_u64()
                && changed[field] == value
        });
        event["conversation"].take()
    }

    fn question(&mut self, id: &str) -> Value {
        self.until(id, "waitsFor", "question")["questions"][0].take()
    }

    fn said_in(&mut self, id: &str) -> String {
        history_text(&entries(&self.act(id, "conversationHistory")))
    }

    fn listed(&mut self, filter: Value) -> Value {
        pluck(items(&self.call("conversations", filter)["items"]), "conversationId")
    }
}

/// A runtime that posts to `receiver` and has these further flags, and a client of it.
#[track_caller]
pub fn stage_with_webhook(receiver: &testkit::Receiver, flags: &[&str]) -> (Stage, Client) {
    stage(&[&["--webhook", &receiver.url()], flags].concat())
}
