//! What clients ask of conversations, and what must hold of them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{SESSIONS, pick};
use crate::conversations::Machines;

/// What the stored events have said.
#[derive(Default)]
pub struct Conversations {
    /// The latest of each that exists, by id.
    infos: BTreeMap<String, Value>,
    /// The latest of each turn, by conversation and id.
    turns: BTreeMap<(String, String), Value>,
    /// Those that `conversationDelete` has been answered for.
    deleted: BTreeSet<String>,
    /// The prompts that have reached an agent.
    prompts: BTreeSet<String>,
}

impl Conversations {
    /// Any request about conversations. `unique` is text that no other request has.
    pub fn invent(&self, rng: &mut Rng, unique: &str) -> (&'static str, Value) {
        let launch =
            json!({"engine": pick(rng, &["v1", "v2"]), "env": (rng.u8(..6) == 0).then(|| json!({"KEY": "secret"}))});
        let Some((id, info)) = rng.choice(&self.infos).filter(|_| rng.u8(..8) > 0) else {
            let mut params = json!({"launch": launch, "options": (rng.u8(..6) == 0).then(|| json!({"mode": "auto"}))});
            if rng.u8(..4) == 0 {
                params["rules"] = json!([{"then": pick(rng, &["allow", "deny", "ask"])}]);
            }
            params["sleepAfterMs"] =
                [json!(0), json!(0), json!(1000), json!(null), json!("never")][rng.usize(..5)].clone();
            match rng.u8(..4) {
                0 => params["sessionId"] = pick(rng, &SESSIONS).into(),
                1 if rng.bool() => params["worktree"] = json!({}),
                _ => params["key"] = pick(rng, &["k", "l", "m"]).into(),
            }
            return ("conversationOpen", params);
        };
        let turns =
            Vec::from_iter(self.turns.keys().filter(|(conversation, _)| conversation == id).map(|(_, turn)| turn));
        let turn = rng.choice(turns.iter().rev().take(3)).map_or("none", |turn| turn.as_str());
        let (method, mut params) = match rng.u8(..44) {
            0 => ("conversationDelete", json!({"force": rng.bool()})),
            40 | 41 => ("conversationRewind", json!({"turnId": turn, "files": rng.bool()})),
            42 => ("conversationUndoRewind", json!({})),
            43 => ("conversationCommit", json!({"message": unique})),
            1 => ("conversationStop", json!({})),
            2 | 3 => ("conversationCancel", json!({})),
            4 => ("conversationSwitch", json!({"launch": rng.bool().then_some(launch)})),
            5 => ("conversationClaim", json!({"force": rng.bool()})),
            6 | 7 => ("conversationWake", json!({"wait": true})),
            8 => ("conversationWithdraw", json!({"turnId": turn})),
            9 => ("conversationEdit", json!({"turnId": turn, "prompt": unique})),
            10 => ("conversationReorder", json!({"turnIds": [turn]})),
            11 => ("conversationSetOption", json!({"configId": "mode", "value": "plan"})),
            12 | 13 => ("conversationLogin", json!({"methodId": "key"})),
            14..22 => {
                let question = &info["questions"][0];
                let is_form = question["method"] == "elicitation/create";
                let response =
                    if is_form { json!({"action": "decline"}) } else { json!({"outcome": {"outcome": "cancelled"}}) };
                (
                    "conversationAnswer",
                    json!({"questionId": question["questionId"].as_str().unwrap_or("none"), "response": response}),
                )
            }
            _ => (
                "conversationSend",
                json!({"prompt": unique, "id": unique, "timeoutMs": (rng.u8(..4) == 0).then_some(4000)}),
            ),
        };
        params["conversationId"] = id.as_str().into();
        (method, params)
    }

    /// Takes a stored event, and gives the kind of thing that it shows.
    pub fn happened(&mut self, event: &Value) -> Option<String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        match event["type"].as_str()? {
            "conversationChanged" => {
                let info = &event["conversation"];
                let id = text(&info["conversationId"]);
                assert!(!self.deleted.contains(&id), "{id} was revived");
                let former = self.infos.insert(id, info.clone());
                assert!(former.is_none_or(|former| former["version"].as_u64() < info["version"].as_u64()));
                Some(format!("waits-{}", info["waitsFor"].as_str()?))
            }
            "conversationDeleted" => {
                let id = text(&event["conversationId"]);
                self.infos.remove(&id);
                self.turns.retain(|(conversation, _), _| *conversation != id);
                None
            }
            "turnChanged" => {
                let turn = &event["turn"];
                let former = self.turns.insert((text(&event["conversationId"]), text(&turn["turnId"])), turn.clone());
                if let Some(former) = former.filter(|former| former["state"] != turn["state"]) {
                    let goes_on =
                        former["state"] == "waiting" || (former["state"] == "running" && turn["state"] != "waiting");
                    assert!(goes_on, "{former} became {turn}");
                }
                Some(format!("turn-{}", text(&turn["state"])))
            }
            _ => None,
        }
    }

    /// A request has succeeded.
    pub fn answered(&mut self, request: &Value) {
        let id = request["params"]["conversationId"].as_str().unwrap_or_default().to_owned();
        if request["method"] == "conversationDelete" {
            self.deleted.insert(id);
        } else if request["method"] == "conversationSend" && self.infos.contains_key(&id) {
            let turn = request["params"]["id"].as_str().unwrap().to_owned();
            assert!(self.turns.contains_key(&(id, turn)), "a turn is lost: {request}");
        }
    }

    /// An agent has been given this frame.
    pub fn written(&mut self, frame: &Value) {
        if frame["method"] == "session/prompt" {
            let own_words = frame["params"]["prompt"].as_array().unwrap().last().unwrap().to_string();
            assert!(self.prompts.insert(own_words), "a prompt is run twice: {frame}");
        }
    }

    /// The turns that have not ended, though nothing is said to stand in their way.
    pub fn unfinished(&self) -> Vec<String> {
        let is_live = |turn: &Value| turn["state"] == "waiting" || turn["state"] == "running";
        let stuck = self.turns.iter().filter(|((id, _), turn)| is_live(turn) && self.infos[id]["waitsFor"].is_null());
        stuck.map(|((id, _), turn)| format!("{turn} of {}", self.infos[id])).collect()
    }

    /// After a commit, something leads to each agent that the runtime has started, unless it is being ended.
    pub fn check(&self, machines: &Machines) {
        let state = &machines.core.state;
        for (key, agent) in state.agents.iter().filter(|(_, agent)| agent.managed && agent.stopping.is_none()) {
            let is_waking =
                machines.tables.conversations.values().any(|it| it.waking.iter().any(|it| it.agent == Some(*key)));
            let is_named = self.infos.values().any(|info| info["agentId"] == agent.id);
            let has_owner = machines.core.owner(*key).is_some();
            assert!(is_waking || is_named || has_owner || state.sessions.holds_any(*key), "nothing leads to {agent:?}");
        }
    }
}
