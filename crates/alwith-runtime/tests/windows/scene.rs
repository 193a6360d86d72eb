//! The steps that the tests share.

pub use serde_json::{Value, json};
pub use testkit::{Client, Runtime, Sandbox, eventually, parse, process};

/// A WebSocket runtime, and a client of it.
#[track_caller]
pub fn scene() -> (Sandbox, Runtime, Client) {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let client = runtime.connect();
    (sandbox, runtime, client)
}

/// Makes a conversation in the sandbox, and gives its id.
#[track_caller]
pub fn open(client: &mut Client, sandbox: &Sandbox, engine: &str) -> Value {
    let params = json!({"launch": {"engine": engine, "cwd": sandbox.root()}, "checkpoints": false});
    client.call("conversationOpen", params)["conversationId"].take()
}

/// Sends a prompt as the turn `turn`.
#[track_caller]
pub fn send(client: &mut Client, id: &Value, turn: &str, prompt: &str) {
    client.call("conversationSend", json!({"conversationId": id, "id": turn, "prompt": prompt}));
}

/// Waits for a turn to complete, and gives its text.
#[track_caller]
pub fn answer(client: &mut Client, id: &Value, turn: &str) -> String {
    let turn = client.call("conversationTurn", json!({"conversationId": id, "turnId": turn, "wait": true}));
    assert_eq!(turn["state"], "completed", "{turn}");
    turn["text"].as_str().unwrap().into()
}

#[track_caller]
pub fn run(client: &mut Client, id: &Value, prompt: &str) -> String {
    send(client, id, prompt, prompt);
    answer(client, id, prompt)
}

#[track_caller]
pub fn get(client: &mut Client, id: &Value) -> Value {
    client.call("conversationGet", json!({"conversationId": id}))
}

/// The live agent of a conversation, as `agents` lists it.
#[track_caller]
pub fn agent_of(client: &mut Client, id: &Value) -> Value {
    let agent = get(client, id)["agentId"].take();
    let agents = client.call("agents", json!({}));
    agents.as_array().unwrap().iter().find(|listed| listed["agentId"] == agent).expect("it has an agent").clone()
}

pub fn pid_of(value: &Value) -> u32 {
    value["pid"].as_u64().unwrap() as u32
}

/// Has the agent start an orphan and a child. Gives the keeper, the agent and those two.
#[track_caller]
pub fn grow_tree(client: &mut Client, id: &Value) -> [u32; 4] {
    let said = run(client, id, "spawn");
    let (orphan, child) = said.split_once(' ').unwrap();
    let agent = pid_of(&agent_of(client, id));
    let tree = [process::parent(agent), agent, orphan.parse().unwrap(), child.parse().unwrap()];
    assert!(tree.into_iter().all(process::is_alive));
    tree
}

#[track_caller]
pub fn await_gone(pids: &[u32]) {
    eventually("the processes are gone", || !pids.iter().copied().any(process::is_alive));
}
