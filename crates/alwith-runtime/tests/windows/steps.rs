//! The steps that these tests share, beside those of the tests for Linux.

pub use crate::stage::*;

/// Makes a conversation that works in `cwd`, and gives its id.
#[track_caller]
pub fn open(client: &mut Client, cwd: &std::path::Path, engine: &str) -> String {
    client.open_with(json!({"launch": {"engine": engine, "cwd": cwd}, "checkpoints": false}))
}

/// Waits for a turn to complete, and gives its text.
#[track_caller]
pub fn answer(client: &mut Client, id: &str, turn: &str) -> String {
    let turn = client.ended(id, turn);
    assert_eq!(turn["state"], "completed", "{turn}");
    text(&turn["text"]).into()
}

/// The same for a prompt that is sent first.
#[track_caller]
pub fn answer_to(client: &mut Client, id: &str, prompt: &str) -> String {
    client.tell(id, prompt, prompt);
    answer(client, id, prompt)
}

/// The pid of a conversation's agent.
#[track_caller]
pub fn pid_of(client: &mut Client, id: &str) -> u32 {
    let conversation = client.get(id);
    client.pid(text(&conversation["agentId"]))
}

/// Has the agent start an orphan and a child. Gives the keeper, the agent and those two.
#[track_caller]
pub fn grow_tree_in(client: &mut Client, id: &str) -> [u32; 4] {
    let said = answer_to(client, id, "spawn");
    let (orphan, child) = said.split_once(' ').unwrap();
    let agent = pid_of(client, id);
    let tree = [process::parent(agent), agent, orphan.parse().unwrap(), child.parse().unwrap()];
    assert!(tree.into_iter().all(process::is_alive));
    tree
}
