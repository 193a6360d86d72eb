//! A client that asks for anything, sensible or not.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{AGENTS, SESSIONS, pick};
use crate::core::state::{ClientKey, ConnectionKey, State};

#[derive(Default)]
pub struct Client {
    /// With which it comes back, if it does.
    pub secret: Option<&'static str>,
    pub key: ClientKey,
    pub connection: ConnectionKey,
    /// Its last request, if it may repeat it.
    pub latest: Option<String>,
    last_id: u64,
}

impl Client {
    pub fn new(secret: Option<&'static str>) -> Self {
        Self { secret, ..Self::default() }
    }

    pub fn request(&mut self, method: &str, params: Value) -> String {
        self.last_id += 1;
        let line = json!({"id": self.last_id, "method": method, "params": params}).to_string();
        self.latest = self.secret.map(|_| line.clone());
        line
    }

    /// Mostly about what it owns. `state` only guides the choice.
    pub fn invent(&self, rng: &mut Rng, state: &State) -> (&'static str, Value) {
        let own = state.agents.iter().filter(|(_, agent)| agent.owner.iter().any(|owner| owner.client == self.key));
        let own = rng.choice(Vec::from_iter(own)).filter(|_| rng.u8(..8) > 0);
        let (key, agent) =
            own.map_or_else(|| (Default::default(), pick(rng, &AGENTS)), |(key, agent)| (*key, agent.id.as_str()));
        let held = Vec::from_iter(state.sessions.table.iter().filter(|(_, session)| session.agent == Some(key)));
        let held = rng.choice(held).filter(|_| rng.u8(..8) > 0);
        let session = held.map_or_else(|| pick(rng, &SESSIONS), |(id, _)| id.as_str());
        let question = rng.choice(Vec::from_iter(state.questions.of(key))).map_or(0, |(id, _)| id.parse().unwrap());
        let prompt = json!([{"type": "text", "text": format!("{}.{}", self.key.0, self.last_id)}]);
        let acp = json!({"sessionId": session, "cwd": "/", "prompt": prompt});
        let raw = pick(rng, &["session/prompt", "session/load", "session/new", "session/close", "_other"]);

        let (method, mut params) = match rng.u8(if own.is_some() { 0..40 } else { 0..14 }) {
            0..3 => ("start", json!({"launch": {"engine": pick(rng, &["v1", "v2"])}})),
            3 if rng.u8(..3) == 0 => (pick(rng, &["stop", "stopSession"]), json!({})),
            3 | 4 => (pick(rng, &["releaseSession", "markRead", "sessionDelete"]), json!({})),
            5 | 6 => ("attachSession", json!({})),
            7 | 14..17 => ("sessionNew", json!({"mcpServers": rng.bool().then(|| [json!({"name": "secret"})])})),
            8 | 17 => (pick(rng, &["sessionLoad", "sessionResume", "sessionFork"]), json!({})),
            9 | 18..21 => ("cancel", json!({})),
            10 | 21..27 => ("acpRespond", json!({"id": question, "result": {"action": "accept", "content": {}}})),
            11 | 27 => ("acpRequest", json!({"method": raw, "params": acp})),
            12 | 28 => {
                let frame = match rng.u8(..3) {
                    0 => json!({"jsonrpc": "2.0", "id": question, "result": {}}),
                    1 => json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}),
                    _ => json!({"jsonrpc": "2.0", "id": rng.u8(..3), "method": raw, "params": acp}),
                };
                ("send", json!({"line": frame.to_string()}))
            }
            _ => ("prompt", json!({"prompt": prompt})),
        };
        params["agentId"] = agent.into();
        params["sessionId"] = session.into();
        params["cwd"] = "/".into();
        params["owner"] = (rng.u8(..20) == 0).then_some("window").into();
        (method, params)
    }
}
