//! An application that starts one agent after another, talks with it, and ends it.

use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use testkit::process;

use crate::audit::Record;
use crate::killer::Killer;
use crate::link::Link;
use crate::round::{Promise, comes};

/// One agent process, as its user knows it.
#[derive(Default)]
pub struct Life {
    pub agent: String,
    /// The file in which the agent records its frames.
    pub record: PathBuf,
    /// The response to its `start`.
    pub start: Value,
    pub session: Option<String>,
    /// Whether it was ended in mid-turn, so that the last frames either way need not have arrived.
    pub cut_short: bool,
    /// A word found in one request only, and whether the response says that the agent acted on it.
    pub marks: Vec<(String, bool)>,
}

pub struct User<'a> {
    pub link: Link<'a>,
    pub lives: Vec<Life>,
    life: Life,
}

fn reason(response: &Value) -> &str {
    response["error"]["data"]["reason"].as_str().unwrap_or_default()
}

impl<'a> User<'a> {
    pub fn new(link: Link<'a>) -> Self {
        Self { link, lives: Vec::new(), life: Life::default() }
    }

    pub fn work(&mut self) {
        while !self.link.round.calm.load(SeqCst) {
            let talked = self.begin().and_then(|()| (0..self.link.rng.u8(1..6)).try_for_each(|_| self.exchange()));
            self.life.cut_short = talked.is_none() || self.link.rng.u8(..3) == 0;
            if talked.is_some() && self.life.cut_short {
                self.end_in_mid_turn();
            }
            self.end();
        }
    }

    /// With no runtime to take its output, an agent must be made to wait. What it says is audited with the rest.
    pub fn flood_during_outage(&mut self, killer: &mut Killer) {
        const MIB: u64 = 1024 * 1024;
        let round = self.link.round;
        self.begin().expect("an agent starts while nothing is killed");
        let (turn, record) = (self.prompt("wait outage; flood 300 10000"), self.life.record.clone());
        let prompted = comes(|| {
            self.link.read();
            fs::read_to_string(&record).unwrap().contains("wait outage")
        });
        assert!(prompted);
        killer.restart(|| {
            round.sandbox.write("outage", "");
            let size = || fs::metadata(&record).unwrap().len();
            let mut said = 0;
            let rests = comes(|| {
                thread::sleep(Duration::from_millis(100));
                std::mem::replace(&mut said, size()) == said && said > MIB / 2
            });
            round.require(Promise::Bounded, rests && said < 2 * MIB, || format!("a keeper took {said} bytes"));
        });
        self.life.cut_short = self.settle(turn, |response| response["result"]["stopReason"] == "end_turn").is_none();
        self.end();
    }

    fn begin(&mut self) -> Option<()> {
        let (agent, round) = (format!("{}-{}", self.link.name, self.lives.len()), self.link.round);
        let (record, engine) =
            (round.sandbox.path(&format!("records/{agent}")), ["v1", "v2"][self.link.rng.usize(..2)]);
        let params = json!({"agentId": agent, "launch": {"engine": engine, "args": ["--record", record]}});
        self.life = Life { agent, record, ..Life::default() };
        let response = self.link.call("start", params);
        self.life.start = response.clone();
        // A runtime that dies between the commit and the spawn takes `launch.env` with it.
        if reason(&response) == "spawn_failed" {
            round.count("starts that a kill made fail", 1);
            return None;
        }
        round.require(Promise::Once, response["error"].is_null(), || format!("a start ended as {response}"));
        let id = self.send("sessionNew", json!({"cwd": "/"}));
        let response = self.settle(id, |response| response["result"]["sessionId"].is_string())?;
        self.life.session = Some(response["result"]["sessionId"].as_str()?.into());
        Some(())
    }

    /// A prompt or two in line, a request beside them, and perhaps a cancel.
    fn exchange(&mut self) -> Option<()> {
        let mut turns = Vec::new();
        for _ in 0..self.link.rng.u8(1..=2) {
            let script = Vec::from_iter((0..self.link.rng.u8(1..5)).map(|_| self.step())).join("; ");
            turns.push((self.prompt(&script), self.life.marks.len() - 1));
        }
        let (mark, echo) = (self.mark(), self.life.marks.len() - 1);
        let id = self.send("acpRequest", json!({"method": "_echo", "params": {"mark": mark}}));
        self.settle(id, |response| response["result"]["mark"] == mark)?;
        self.life.marks[echo].1 = true;
        let cancels = self.link.rng.u8(..5) == 0;
        if cancels {
            let id = self.send("cancel", json!({"sessionId": self.life.session}));
            self.settle(id, |response| response["error"].is_null())?;
        }
        for (id, mark) in turns {
            let ran = |response: &Value| response["result"]["stopReason"] == "end_turn";
            let response = self
                .settle(id, |response| ran(response) || (cancels && response["result"]["stopReason"] == "cancelled"))?;
            self.life.marks[mark].1 = ran(&response);
            self.link.round.count("turns", 1);
        }
        Some(())
    }

    fn step(&mut self) -> String {
        let rng = &mut self.link.rng;
        match rng.u8(..12) {
            0 | 1 => format!("flood {}", rng.u8(1..60)),
            2 => format!("flood {} 4000", rng.u8(1..20)),
            3 => format!("drip {} 2", rng.u8(1..12)),
            4 => format!("image {}", rng.u32(..150_000)),
            5 | 6 => "ask".into(),
            7 => "form".into(),
            8 => "spawn".into(),
            9 => "stderr grumble".into(),
            10 => format!("title number {}", rng.u8(..)),
            _ => r#"update {"z":[1e300,-0.0,"\u0000\u2028é🦀"],"sessionUpdate":"_unheard_of","a":null}"#.into(),
        }
    }

    fn end_in_mid_turn(&mut self) {
        let exits = self.link.rng.bool();
        let turn = self.prompt(if exits { "spawn; flood 20; exit 3" } else { "spawn; drip 100000 1" });
        if !exits {
            (0..self.link.rng.u8(..40)).for_each(|_| self.link.read());
            self.link.call("stop", json!({"agentId": self.life.agent}));
        }
        self.settle(turn, |response| reason(response) == "agent_exited");
    }

    fn end(&mut self) {
        let (life, round) = (std::mem::take(&mut self.life), self.link.round);
        let response = self.link.call("stop", json!({"agentId": life.agent}));
        round.require(Promise::Once, response["error"].is_null(), || format!("a stop ended as {response}"));
        // Another program may have been given such a pid since, but not in this sandbox.
        for pid in Record::read(&life.record).pids.into_iter().filter(|pid| process::is_alive(*pid)) {
            let gone = !round.sandbox.processes().contains(&pid);
            round.require(Promise::NoLeak, gone, || format!("process {pid} outlives agent {}", life.agent));
        }
        // These are the responses to answers. One may have crossed a cancel, or lost its secret in a kill.
        for response in std::mem::take(&mut self.link.responses).into_values() {
            let fair = response["error"].is_null()
                || ["request_settled", "agent_exited"].contains(&reason(&response))
                || response["error"]["message"].as_str().is_some_and(|why| why.contains("its secret was not stored"));
            round.require(Promise::Once, fair, || format!("an answer to {} ended as {response}", life.agent));
        }
        self.lives.push(life);
    }

    fn mark(&mut self) -> String {
        let mark = format!("<mark{}>", self.life.marks.len());
        self.life.marks.push((mark.clone(), false));
        mark
    }

    fn prompt(&mut self, script: &str) -> u64 {
        let text = format!("say {}; {script}", self.mark());
        self.send("prompt", json!({"sessionId": self.life.session, "prompt": [{"type": "text", "text": text}]}))
    }

    fn send(&mut self, method: &str, mut params: Value) -> u64 {
        params["agentId"] = self.life.agent.as_str().into();
        self.link.send(method, params)
    }

    /// Answers the agent's questions until request `id` ends. `None` if it hangs or does not end as `expected`.
    fn settle(&mut self, id: u64, expected: impl Fn(&Value) -> bool) -> Option<Value> {
        let (agent, round) = (self.life.agent.as_str(), self.link.round);
        let response = self.link.wait(id, round.plan.patience, |link| {
            while let Some(question) = link.questions.pop_front() {
                let result = match question["method"].as_str() {
                    _ if question["agentId"] != agent => continue,
                    Some("elicitation/create") => json!({"action": "accept", "content": {"name": "a secret"}}),
                    _ => json!({"outcome": {"outcome": "selected", "optionId": "allow"}}),
                };
                let (id, position) = (&question["id"], &question["position"]);
                link.send("acpRespond", json!({"agentId": agent, "id": id, "position": position, "result": result}));
            }
        })?;
        round.require(Promise::Once, expected(&response), || format!("a request to {agent} ended as {response}"));
        Some(response).filter(expected)
    }
}
