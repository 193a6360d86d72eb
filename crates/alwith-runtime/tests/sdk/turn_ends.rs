//! The default `AgentPort::prompt`, against the vectors of `conformance/turn-ends.json`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use alwith_api::*;
use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// A port does not see `session/cancel`, so it takes each `cancelled` after the receipt for the prompt's own.
const NOT_APPLICABLE: &str = "a cancel may end a turn that never began";

/// Answers each prompt when the test says so.
#[derive(Clone, Default)]
struct Port {
    hub: Arc<EventHub>,
    receipts: Arc<Mutex<HashMap<String, oneshot::Sender<Value>>>>,
}

impl AgentPort for Port {
    fn event_hub(&self) -> &EventHub {
        &self.hub
    }

    async fn acp_request(&self, _: &str, _: &str, params: Option<Value>) -> Result<Value, ResponseError> {
        let name = params.unwrap()["prompt"][0]["text"].as_str().unwrap().to_owned();
        let (sender, receipt) = oneshot::channel();
        self.receipts.lock().unwrap().insert(name, sender);
        Ok(receipt.await.unwrap())
    }

    async fn start(&self, _: &str, _: Launch) -> Result<(), ResponseError> {
        unreachable!()
    }

    async fn stop(&self, _: &str) -> Result<(), ResponseError> {
        unreachable!()
    }

    async fn attach_session(&self, _: &str) -> Result<Option<AttachInfo>, ResponseError> {
        unreachable!()
    }

    async fn initialize(&self, _: &str, _: Value, _: Option<Value>) -> Result<Value, ResponseError> {
        unreachable!()
    }

    async fn acp_notify(&self, _: &str, _: &str, _: Option<Value>) -> Result<(), ResponseError> {
        unreachable!()
    }

    async fn acp_respond(&self, _: &str, _: Answer) -> Result<(), ResponseError> {
        unreachable!()
    }
}

impl Port {
    /// Does what the agent does in one step of a vector.
    fn play(&self, step: &str) {
        let update = match step.split_once(' ').unwrap_or((step, "")) {
            ("receipt", name) => {
                let receipt = self.receipts.lock().unwrap().remove(name).unwrap();
                return receipt.send(json!({"messageId": name})).unwrap();
            }
            ("echo", name) => json!({"sessionUpdate": "user_message", "messageId": name}),
            ("chunk", _) => json!({"sessionUpdate": "agent_message_chunk"}),
            ("tool", _) => json!({"sessionUpdate": "tool_call_update"}),
            (state, "") => json!({"sessionUpdate": "state_update", "state": state}),
            (state, reason) => json!({"sessionUpdate": "state_update", "state": state, "stopReason": reason}),
        };
        let params = json!({"sessionId": "s", "update": update});
        let event = json!({"type": "acpNotification", "agentId": "a", "method": "session/update", "params": params});
        self.hub.emit(serde_json::from_value::<RuntimeEvent>(event).unwrap());
    }
}

/// Plays the steps. Those joined by `, ` happen before any prompt is looked at again.
fn check(vector: &str, steps: &[&str]) {
    let port = Port::default();
    let agent = Agent::new(port.clone(), "a", "x", json!({}));
    let mut open = BTreeMap::new();
    let mut latest_reason = "";
    for step in steps {
        let (actions, expected) = step.split_once(" -> ").unwrap_or((step, ""));
        for action in actions.split(", ") {
            if let Some(reason) = action.strip_prefix("idle") {
                latest_reason = reason.trim();
            }
            match action.strip_prefix("send ") {
                Some(name) => drop(open.insert(name, agent.prompt("s", name).boxed_local())),
                None => port.play(action),
            }
        }
        let mut ended = Vec::new();
        open.retain(|name, turn| {
            let Some(result) = turn.now_or_never() else { return true };
            ended.push(match result.unwrap().stop_reason.unwrap_or_default() {
                reason if reason == latest_reason => name.to_string(),
                reason => format!("{name}:{reason}"),
            });
            false
        });
        assert_eq!(ended.join(" "), expected, "{vector}, at {step:?}");
    }
}

#[test]
fn a_port_ends_turns_as_the_vectors_say() {
    let vectors: Vec<Value> = serde_json::from_str(include_str!("../../../../conformance/turn-ends.json")).unwrap();
    for vector in vectors.iter().filter(|vector| vector["name"] != NOT_APPLICABLE) {
        let steps = vector["steps"].as_array().unwrap().iter().map(|step| step.as_str().unwrap());
        check(vector["name"].as_str().unwrap(), &Vec::from_iter(steps));
    }
}

#[test]
fn a_port_believes_a_cancelled_turn_that_never_began() {
    check("cancelled", &["send a", "receipt a", "idle cancelled -> a"]);
}

#[test]
fn a_receipt_that_arrives_with_other_frames_is_placed_by_its_echo() {
    check("no echo", &["send a", "receipt a, running, idle end_turn -> a"]);
    check(
        "another turn first",
        &["send a", "running, idle refusal, echo a, receipt a", "running", "idle end_turn -> a"],
    );
}
