//! A client that remembers nothing of its connection: after any break it is a new one, and asks again.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::{Client, DEADLINE, parse};

use crate::round::{Promise, Round, comes};

pub struct Caller<'a> {
    round: &'a Round,
    pub rng: Rng,
    /// Whether the last call was sent more than once.
    pub repeated: bool,
    socket: Option<Client>,
}

/// Sends a request on a connection that may have ended, and gives its id.
fn request(socket: &mut Client, method: &str, params: &Value) -> u64 {
    socket.last_id += 1;
    socket.write(&json!({"id": socket.last_id, "method": method, "params": params}).to_string());
    socket.last_id
}

/// Answers the open questions of a conversation. One that was answered already is refused, which does no harm.
fn answer_questions(socket: &mut Client, conversation: &Value) {
    for question in conversation["questions"].as_array().into_iter().flatten() {
        let response = match question["method"].as_str() {
            Some("elicitation/create") => json!({"action": "accept", "content": {"name": "a secret"}}),
            _ => json!("allow"),
        };
        let (id, question) = (&conversation["conversationId"], &question["questionId"]);
        request(
            socket,
            "conversationAnswer",
            &json!({"conversationId": id, "questionId": question, "response": response}),
        );
    }
}

impl<'a> Caller<'a> {
    pub fn new(round: &'a Round, rng: Rng) -> Self {
        Self { round, rng, repeated: false, socket: None }
    }

    /// The response to a request; null if none comes. Meanwhile it answers the questions of the request's conversation.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let deadline = Instant::now() + DEADLINE;
        self.repeated = false;
        while Instant::now() < deadline {
            if let Some(response) = self.try_call(method, &params, deadline) {
                return response;
            }
            self.socket = None;
            self.repeated = true;
            self.round.count("returns as a new client", 1);
        }
        self.round.require(Promise::Answered, false, || format!("no response came to {method} {params}"));
        Value::Null
    }

    /// The result of a request that must succeed.
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.call(method, params.clone());
        self.round.require(Promise::Once, response["error"].is_null(), || format!("{method} {params}: {response}"));
        response["result"].take()
    }

    fn try_call(&mut self, method: &str, params: &Value, deadline: Instant) -> Option<Value> {
        if self.socket.is_none() {
            self.connect();
        }
        let (socket, conversation) = (self.socket.as_mut()?, &params["conversationId"]);
        if method == "conversationTurn" {
            request(socket, "conversationGet", &json!({"conversationId": conversation}));
        }
        let id = request(socket, method, params);
        if !self.round.calm.load(SeqCst) && self.rng.u8(..12) == 0 {
            return None;
        }
        loop {
            let frame = parse(&socket.read_within(deadline.checked_duration_since(Instant::now())?).ok()?);
            if frame.get("type").is_none() && frame["id"] == id {
                return Some(frame);
            }
            let shown = frame.get("conversation").unwrap_or(&frame["result"]);
            if shown["conversationId"] == *conversation {
                answer_questions(socket, shown);
            }
        }
    }

    fn connect(&mut self) {
        let connected = comes(|| {
            let port = Some(self.round.port.load(SeqCst)).filter(|port| *port != 0);
            self.socket = port.and_then(|port| Client::connect(port, &self.round.token).ok());
            self.socket.is_some()
        });
        assert!(connected, "a new client cannot connect");
        if let Some(socket) = &mut self.socket {
            request(socket, "subscribe", &json!({"events": ["conversationChanged"]}));
        }
    }
}
