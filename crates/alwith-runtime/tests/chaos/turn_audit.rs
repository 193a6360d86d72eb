//! Compares the turns of conversations with the agents' own records, and looks for agents that nothing leads to.

use std::collections::HashMap;
use std::fs;
use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::{parse, said};

use crate::caller::Caller;
use crate::round::{Promise, Round, comes};
use crate::talker::{Chat, RECORDS, Sent};

/// Is in the report of a prompt that agents got more than once.
pub const RAN_TWICE: &str = "ran more than once";
/// Is in the report of an agent that belongs to no conversation.
pub const STRAY: &str = "no conversation leads to";

/// What an agent says that it did with a prompt.
#[derive(Debug, Default)]
struct Run {
    text: String,
    stop_reason: Option<String>,
}

/// The runs of every prompt that an agent of a conversation got.
fn read_runs(round: &Round) -> HashMap<String, Vec<Run>> {
    let mut runs: HashMap<String, Vec<Run>> = HashMap::new();
    for file in fs::read_dir(round.sandbox.path(RECORDS)).into_iter().flatten() {
        let record = String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).into_owned();
        let mut current: Option<&mut Run> = None;
        // An agent that was killed may have left half an entry.
        for entry in record.split_inclusive('\n').filter(|entry| entry.ends_with('\n')) {
            let frame = parse(parse(entry)["line"].as_str().unwrap());
            if frame["method"] == "session/prompt" {
                let prompt = frame["params"]["prompt"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap();
                let of_prompt = runs.entry(prompt.into()).or_default();
                of_prompt.push(Run::default());
                current = of_prompt.last_mut();
            } else if frame["method"] == "initialize" {
                // The pid, and so the file, has gone to another agent.
                current = None;
            } else if let Some(run) = current.as_mut().filter(|run| run.stop_reason.is_none()) {
                run.text.push_str(said(&frame).unwrap_or_default());
                let ending = frame.get("result").unwrap_or(&frame["params"]["update"]);
                run.stop_reason = ending["stopReason"].as_str().map(String::from);
            }
        }
    }
    runs
}

/// Whether the agent's record, and what the user did, bear out how a turn ended.
fn is_borne_out(turn: &Sent, run: Option<&Run>) -> bool {
    let text = turn.result["text"].as_str().unwrap_or_default();
    match (turn.result["state"].as_str(), run) {
        (Some("completed"), Some(run)) => {
            run.text == text && run.stop_reason.as_deref() == turn.result["stopReason"].as_str()
        }
        (Some("failed"), Some(run)) => turn.exits && run.text == text,
        (Some("cancelled" | "stopped"), Some(run)) => turn.interrupted && run.text.starts_with(text),
        (Some("cancelled" | "stopped" | "withdrawn"), None) => turn.interrupted && text.is_empty(),
        _ => false,
    }
}

/// Every turn ran at most once, in its order, and ended as its agent says; and the runtime still tells the same.
pub fn turns<'a>(round: &Round, chats: impl Iterator<Item = &'a Chat>) {
    let (mut runs, mut caller) = (read_runs(round), Caller::new(round, Rng::new()));
    for chat in chats {
        for turn in &chat.turns {
            let (runs, name) =
                (runs.remove(&turn.prompt).unwrap_or_default(), format!("{} `{}`", chat.id, turn.prompt));
            round.require(Promise::Once, runs.len() <= 1, || format!("{name} {RAN_TWICE}: {runs:?}"));
            if chat.deleted && turn.result.is_null() {
                continue;
            }
            round.require(Promise::Once, is_borne_out(turn, runs.first()), || {
                format!("{name} ended as {}, and its agent did {runs:?}", turn.result)
            });
            let again = caller.call("conversationTurn", json!({"conversationId": chat.id, "turnId": turn.id}));
            let gone = again["error"]["data"]["reason"] == "no_conversation";
            let same = if chat.deleted { gone } else { again["result"] == turn.result };
            round.require(Promise::Stored, same, || format!("{name} was {} and is {again}", turn.result));
            round.count(&format!("turns of conversations, {}", turn.result["state"].as_str().unwrap_or("open")), 1);
        }
        let in_order = chat.turns.iter().filter_map(|turn| turn.result["startedAt"].as_u64()).is_sorted();
        round.require(Promise::Once, in_order, || format!("the turns of {} ran out of order", chat.id));
        round.count("conversations", 1);
    }
    round.require(Promise::Once, runs.is_empty(), || format!("nobody sent {:?}", runs.keys()));
}

/// Once the users have ended their own agents, each that is left must be a conversation's. Stops them all.
pub fn stop_agents(round: &Round) {
    let mut caller = Caller::new(round, Rng::new());
    let idle = caller.result("conversations", json!({"state": "idle", "limit": 1000}));
    for conversation in idle["items"].as_array().into_iter().flatten() {
        caller.result("conversationStop", json!({"conversationId": conversation["conversationId"]}));
    }
    // An agent may still be on its way out.
    let (deadline, mut left) = (Instant::now() + round.plan.patience, Value::Null);
    comes(|| {
        left = caller.result("agents", json!({}));
        left == json!([]) || Instant::now() > deadline
    });
    for agent in left.as_array().into_iter().flatten() {
        round.require(Promise::NoLeak, false, || format!("{STRAY} {agent}"));
        caller.call("stop", json!({"agentId": agent["agentId"]}));
    }
}
