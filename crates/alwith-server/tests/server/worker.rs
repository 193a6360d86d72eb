//! A client at work in one space. It comes back as PROTOCOL.md says, through any gateway. It drops no repeat and fills no
//! gap, so that it cannot hide what the server does.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::{Client, DEADLINE, parse, said};

use crate::harness::token;

/// How long a request may stay open while it is calm. Under faults it may wait for as long as they last.
const PATIENCE: Duration = DEADLINE.saturating_mul(2);

#[derive(Default)]
pub struct Shared {
    pub is_over: AtomicBool,
    pub turns: AtomicU64,
    pub chunks: AtomicU64,
    pub resumptions: AtomicU64,
}

pub struct Worker<'a> {
    space: String,
    gateways: &'a [SocketAddr],
    shared: &'a Shared,
    rng: Rng,
    socket: Option<Client>,
    journal: Value,
    position: Value,
    last_id: u64,
    last_refusal: String,
}

impl<'a> Worker<'a> {
    pub fn new(space: String, gateways: &'a [SocketAddr], shared: &'a Shared, rng: Rng) -> Self {
        let (journal, position, last_refusal) = (Value::Null, Value::Null, String::new());
        Self { space, gateways, shared, rng, socket: None, journal, position, last_id: 0, last_refusal }
    }

    /// Runs turns until the run is over, and panics if one is not whole.
    pub fn work(mut self) {
        self.call("start", json!({"agentId": "a", "launch": {"engine": "scripted"}}));
        let session = self.call("sessionNew", json!({"agentId": "a", "cwd": "/"})).0["sessionId"].take();
        loop {
            let count = self.rng.usize(1..400);
            let script = if self.rng.u8(..8) == 0 { format!("flood {count} 4000") } else { format!("drip {count} 10") };
            let prompt = json!({"agentId": "a", "sessionId": session, "prompt": [{"type": "text", "text": script}]});
            let (result, chunks) = self.call("prompt", prompt);
            assert_eq!(result["stopReason"], "end_turn", "in {}", self.space);
            assert_eq!(chunks, Vec::from_iter(0..count), "in {}", self.space);
            self.shared.turns.fetch_add(1, SeqCst);
            self.shared.chunks.fetch_add(count as u64, SeqCst);
            if self.shared.is_over.load(SeqCst) {
                return;
            }
        }
    }

    /// The result, and the numbers that the agent has said meanwhile.
    fn call(&mut self, method: &str, params: Value) -> (Value, Vec<usize>) {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": params}).to_string();
        self.socket.take_if(|socket| !socket.write(&request));
        let (mut chunks, mut since) = (Vec::new(), Instant::now());
        loop {
            if !self.shared.is_over.load(SeqCst) {
                since = Instant::now();
            }
            assert!(since.elapsed() < PATIENCE, "{method} never ends in {}: {}", self.space, self.last_refusal);
            let Some(mut frame) = self.read() else {
                std::thread::sleep(Duration::from_millis(100));
                self.resume(&request);
                continue;
            };
            if frame["position"].is_u64() {
                assert!(frame["position"].as_u64() > self.position.as_u64(), "{} went back to {frame}", self.space);
                self.position = frame["position"].clone();
            }
            chunks.extend(said(&frame).map(|text| text.trim().parse::<usize>().unwrap()));
            assert_ne!(frame["type"], "lagged");
            if frame.get("type").is_none() {
                assert!(frame["id"] == self.last_id && frame["error"].is_null(), "{} got {frame}", self.space);
                return (frame["result"].take(), chunks);
            }
        }
    }

    /// A socket that neither gives a frame nor ends is a fault of the server's.
    fn read(&mut self) -> Option<Value> {
        match self.socket.as_mut()?.read_within(DEADLINE) {
            Ok(text) => Some(parse(&text)),
            Err(error) => {
                assert_eq!(
                    error,
                    std::sync::mpsc::RecvTimeoutError::Disconnected,
                    "the socket of {} hangs",
                    self.space
                );
                self.last_refusal = self.socket.take()?.closed_with.unwrap_or_default().1;
                None
            }
        }
    }

    fn resume(&mut self, open_request: &str) -> Option<()> {
        let gateway = self.gateways[self.rng.usize(..self.gateways.len())];
        self.socket = Client::connect_at(gateway, &token(&self.space)).ok();
        let (client, events) = (format!("the worker of {}", self.space), ["acpNotification"]);
        let params = json!({"client": client, "journal": self.journal, "position": self.position, "events": events});
        self.socket.as_mut()?.write(&json!({"id": 0, "method": "resume", "params": params}).to_string());
        let result = std::iter::from_fn(|| self.read()).find(|frame| frame.get("type").is_none())?["result"].take();
        if self.journal.is_null() {
            (self.journal, self.position) = (result["journal"].clone(), result["position"].clone());
        } else {
            assert_eq!(result["journal"], self.journal, "{} is served by another copy", self.space);
            assert_eq!(result["resumed"], true, "{} is not resumed", self.space);
            self.shared.resumptions.fetch_add(1, SeqCst);
        }
        self.socket.as_mut()?.write(open_request).then_some(())
    }
}
