//! An agent that answers in any order and says things unasked, with the keeper that holds its records.

use std::collections::BTreeSet;

use alwith_api::Launch;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{SESSIONS, parse, pick};
use crate::core::Input;
use crate::core::state::{Agent, AgentKey};
use crate::keeper::protocol::{Record, Status};
use crate::system::scan::{Scan, ScannedProcess};

#[derive(Default)]
pub struct Process {
    pub id: String,
    pub stopping: bool,
    pub ended: bool,
    /// Whether a turn has left a command running.
    pub runs_command: bool,
    v2: bool,
    records: Vec<Record>,
    /// Whether the keeper vanishes after its records.
    lost: bool,
    linked: bool,
    delivered: usize,
    taken: u64,
    /// The requests that it has yet to answer.
    calls: Vec<Value>,
    /// Its own requests that have had no answer.
    questions: BTreeSet<u64>,
    /// The sessions that it has made or resumed.
    sessions: BTreeSet<String>,
    /// The session that it was last spoken to about.
    session: Option<String>,
}

impl Process {
    pub fn new(agent: &Agent, launch: &Launch, rng: &mut Rng) -> Self {
        let ended = rng.u8(..10) == 0;
        let records = vec![if ended { Record::NotStarted("no such file".into()) } else { Record::Started(2) }];
        Self { id: agent.id.clone(), v2: launch.engine == "v2", ended, records, ..Self::default() }
    }

    /// What the runtime hears next, with at most `limit` records.
    pub fn news(&mut self, key: AgentKey, limit: usize) -> Vec<Input> {
        let mut news = Vec::from_iter((!self.linked).then_some(Input::Linked(key, self.taken)));
        self.linked = true;
        for record in self.records[self.delivered..].iter().take(limit) {
            self.delivered += 1;
            news.push(Input::Record(key, self.delivered as u64, record.clone()));
        }
        news.extend((self.lost && self.delivered == self.records.len()).then(|| Input::KeeperLost(key, "lost".into())));
        news
    }

    /// A new runtime has the records up to `stored`.
    pub fn rewind(&mut self, stored: u64) {
        self.linked = false;
        self.delivered = stored as usize;
    }

    pub fn take(&mut self, number: u64, line: &str) {
        assert!(number > self.taken, "input {number} comes after {}", self.taken);
        self.taken = number;
        self.record(Record::Written(number));
        let frame = parse(line.as_bytes());
        self.session = frame["params"]["sessionId"].as_str().map(Into::into).or(self.session.take());
        self.sessions.extend(self.session.clone());
        match (frame.get("method"), frame.get("id")) {
            (Some(_), Some(_)) => self.calls.push(frame),
            (None, Some(id)) => assert!(self.questions.remove(&id.as_u64().unwrap()), "a second answer: {line}"),
            _ => {}
        }
    }

    pub fn act(&mut self, rng: &mut Rng) {
        let session = self.session.clone().filter(|_| rng.u8(..5) > 0).unwrap_or_else(|| pick(rng, &SESSIONS).into());
        match rng.u16(..200) {
            0 => self.exit(),
            1 => {
                self.lost |= !self.ended;
                self.ended = true;
            }
            2..100 if self.stopping => self.exit(),
            2..100 if !self.calls.is_empty() => {
                let (call, fails) = (self.calls.remove(rng.usize(..self.calls.len())), rng.u8(..8) == 0);
                self.answer(&call, fails, rng);
            }
            100..120 => {
                let (id, method) =
                    (self.records.len(), pick(rng, &["session/request_permission", "elicitation/create"]));
                self.questions.insert(id as u64);
                self.say(json!({"id": id, "method": method, "params": {"sessionId": session}}));
            }
            120..125 => {
                let id = rng.choice(&self.questions);
                self.say(json!({"method": "$/cancel_request", "params": {"requestId": id}}));
            }
            125..160 if self.v2 => self.report(&session, pick(rng, &["running", "requires_action", "idle", "idle"])),
            160..165 => self.record(Record::Stderr(b"grumble\n".into())),
            165..168 => {
                self.update(&session, json!({"sessionUpdate": "subagent_update", "sessionId": pick(rng, &SESSIONS)}))
            }
            _ => self.update(&session, json!({"sessionUpdate": "agent_message_chunk"})),
        }
    }

    /// Does all that it was asked.
    pub fn oblige(&mut self, rng: &mut Rng) {
        self.obey_stop();
        for call in std::mem::take(&mut self.calls) {
            self.answer(&call, false, rng);
        }
        let known = self.sessions.iter().cloned().chain(SESSIONS.map(Into::into));
        for session in Vec::from_iter(known.filter(|_| self.v2)) {
            self.report(&session, "running");
            self.report(&session, "idle");
        }
    }

    /// Its own process, a helper's, and the command if it runs one.
    pub fn scan(&self) -> Scan {
        let pids = [2, 3].into_iter().chain(self.runs_command.then_some(4));
        Scan { processes: pids.map(|pid| ScannedProcess { pid, ..Default::default() }).collect(), ports: vec![80] }
    }

    pub fn obey_stop(&mut self) {
        if self.stopping {
            self.exit();
        }
    }

    fn exit(&mut self) {
        self.record(Record::Exited(Status { code: Some(1), signal: None }));
        self.ended = true;
    }

    fn answer(&mut self, call: &Value, fails: bool, rng: &mut Rng) {
        if fails {
            return self.say(
                json!({"id": call["id"], "error": {"code": pick(rng, &[-32602, -32603, -32000]), "message": "no"}}),
            );
        }
        if call["method"] == "session/prompt" {
            self.runs_command = rng.u8(..4) == 0;
        }
        let result = match call["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": 1 + u8::from(self.v2),
                "capabilities": {"session": {"fork": {}}},
                "agentCapabilities": {"loadSession": true},
            }),
            "session/new" | "session/fork" if rng.bool() => json!({"sessionId": pick(rng, &SESSIONS)}),
            "session/new" | "session/fork" => json!({"sessionId": rng.u32(..).to_string()}),
            "session/load" | "session/resume" if rng.u8(..8) == 0 => json!({"sessionId": rng.u32(..).to_string()}),
            _ => json!({"stopReason": "end_turn", "messageId": "m"}),
        };
        self.say(json!({"id": call["id"], "result": result}));
    }

    fn report(&mut self, session: &str, state: &str) {
        self.update(session, json!({"sessionUpdate": "state_update", "state": state}));
    }

    fn update(&mut self, session: &str, update: Value) {
        self.say(json!({"method": "session/update", "params": {"sessionId": session, "update": update}}));
    }

    fn say(&mut self, mut frame: Value) {
        frame["jsonrpc"] = "2.0".into();
        self.record(Record::Stdout(format!("{frame}\n").into()));
    }

    fn record(&mut self, record: Record) {
        if !self.ended {
            self.records.push(record);
        }
    }
}
