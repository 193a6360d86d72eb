//! An application that works with one conversation after another, and never owns an agent.

use std::sync::atomic::Ordering::SeqCst;

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::Sandbox;

use crate::caller::Caller;
use crate::round::{Promise, Round, Talk};

/// The directory of the sandbox in which the agents of conversations record their frames.
pub const RECORDS: &str = "conversation-records";

/// The directory of the sandbox in which all conversations work, and take checkpoints.
const PROJECT: &str = "project";

/// The sandbox's engines, and two that record without arguments of the launch, which a restart would forget.
pub fn engines(sandbox: &Sandbox) -> Value {
    sandbox.write(&format!("{PROJECT}/file"), "text");
    let mut engines = sandbox.engines();
    for name in ["v1", "v2"] {
        let mut engine = engines[name].clone();
        let more = [json!("--last-block"), json!("--record-in"), json!(sandbox.path(RECORDS))];
        engine["args"].as_array_mut().unwrap().extend(more);
        engines[format!("recording-{name}")] = engine;
    }
    engines
}

/// A conversation, as its user knows it.
pub struct Chat {
    pub id: Value,
    pub turns: Vec<Sent>,
    pub deleted: bool,
}

/// A turn, as its user knows it.
pub struct Sent {
    pub id: String,
    /// No other turn has the same.
    pub prompt: String,
    /// Whether the user cancelled, stopped, switched or deleted while it may have been open.
    pub interrupted: bool,
    /// Whether its script makes the agent exit.
    pub exits: bool,
    /// What `conversationTurn` gave; null if the conversation was deleted first.
    pub result: Value,
}

pub struct Talker<'a> {
    pub chats: Vec<Chat>,
    round: &'a Round,
    number: usize,
    caller: Caller<'a>,
}

impl<'a> Talker<'a> {
    pub fn new(round: &'a Round, number: usize, rng: Rng) -> Self {
        Self { chats: Vec::new(), round, number, caller: Caller::new(round, rng) }
    }

    pub fn work(&mut self) {
        while self.chats.is_empty() || !self.round.calm.load(SeqCst) {
            let key = format!("talker{}-{}", self.number, self.chats.len());
            let params = json!({"key": key, "launch": self.launch(), "options": {"model": "large"}});
            let id = self.caller.result("conversationOpen", params)["conversationId"].take();
            let mut chat = Chat { id, turns: Vec::new(), deleted: false };
            if self.round.plan.talk == Talk::Careless {
                self.blunder(&mut chat);
            }
            for _ in 0..self.caller.rng.u8(1..5) {
                self.exchange(&mut chat);
                let found = self.caller.result("conversationOpen", json!({"key": key}))["conversationId"].take();
                self.round.require(Promise::Once, found == chat.id, || format!("{key} was {} and is {found}", chat.id));
            }
            self.finish(&mut chat);
            self.chats.push(chat);
        }
    }

    /// Up to three turns in line, and perhaps something that cuts them short.
    fn exchange(&mut self, chat: &mut Chat) {
        let first = chat.turns.len();
        (0..self.caller.rng.u8(1..=3)).for_each(|_| self.send(chat));
        let interruption = match self.caller.rng.u8(..8) {
            0 => Some("conversationCancel"),
            1 => Some("conversationStop"),
            2 => Some("conversationSwitch"),
            _ => None,
        };
        if let Some(method) = interruption {
            if self.caller.rng.bool() {
                self.collect(&chat.id, &mut chat.turns[first]);
            }
            let params = json!({"conversationId": chat.id, "launch": self.launch()});
            self.caller.result(method, params);
            self.round.count(method, 1);
        }
        for turn in chat.turns[first..].iter_mut().filter(|turn| turn.result.is_null()) {
            turn.interrupted = interruption.is_some();
            self.collect(&chat.id, turn);
        }
    }

    /// Deletes it in mid-turn, stops it, or now and then leaves its agent running.
    fn finish(&mut self, chat: &mut Chat) {
        let params = json!({"conversationId": chat.id});
        if self.round.plan.talk == Talk::Deleting && self.caller.rng.bool() {
            self.send(chat);
            let response = self.caller.call("conversationDelete", params);
            let was_gone = self.caller.repeated && response["error"]["data"]["reason"] == "no_conversation";
            let fair = response["error"].is_null() || was_gone;
            self.round.require(Promise::Once, fair, || format!("a deletion ended as {response}"));
            self.round.count("conversationDelete", 1);
            chat.deleted = true;
        } else if self.caller.rng.u8(..6) > 0 {
            self.caller.result("conversationStop", params);
        }
    }

    /// Sends a prompt a second time under another id, and starts an agent that nothing leads to.
    fn blunder(&mut self, chat: &mut Chat) {
        self.send(chat);
        self.caller.result(
            "conversationSend",
            json!({"conversationId": chat.id, "id": "again", "prompt": chat.turns[0].prompt}),
        );
        self.caller.result("conversationTurn", json!({"conversationId": chat.id, "turnId": "again", "wait": true}));
        self.collect(&chat.id, &mut chat.turns[0]);
        Caller::new(self.round, Rng::new()).call("start", json!({"agentId": "stray", "launch": {"engine": "v1"}}));
    }

    fn send(&mut self, chat: &mut Chat) {
        let id = format!("turn{}", chat.turns.len());
        let mut steps = vec![format!("say <{}-{}-{id}>", self.number, self.chats.len())];
        steps.extend((0..self.caller.rng.u8(1..4)).map(|_| self.step()));
        let exits = self.caller.rng.u8(..12) == 0;
        steps.extend(exits.then(|| "exit 3".into()));
        let prompt = steps.join("; ");
        self.caller.result("conversationSend", json!({"conversationId": chat.id, "id": id, "prompt": prompt}));
        chat.turns.push(Sent { id, prompt, interrupted: false, exits, result: Value::Null });
    }

    fn collect(&mut self, conversation: &Value, turn: &mut Sent) {
        let params = json!({"conversationId": conversation, "turnId": turn.id, "wait": true});
        turn.result = self.caller.result("conversationTurn", params);
    }

    fn step(&mut self) -> String {
        let rng = &mut self.caller.rng;
        match rng.u8(..8) {
            0 | 1 => format!("flood {}", rng.u8(1..20)),
            2 | 3 => format!("drip {} 2", rng.u8(1..12)),
            4 => "ask".into(),
            5 => "form".into(),
            6 => "spawn".into(),
            _ => "stderr grumble".into(),
        }
    }

    fn launch(&mut self) -> Value {
        json!({"engine": format!("recording-v{}", self.caller.rng.u8(1..=2)), "cwd": PROJECT})
    }
}
