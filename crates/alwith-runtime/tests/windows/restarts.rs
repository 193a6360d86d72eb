//! Keepers outlive a runtime, and the next one finds them.

use std::fs;

use crate::steps::*;

#[test]
fn the_agent_of_a_killed_runtime_is_adopted_in_mid_turn() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let journal = |client: &mut Client| client.call("resume", json!({"client": SECRET}))["journal"].take();
    let (port, name) = (runtime.port(), journal(&mut runtime.connect()));
    let id = open(&mut client, sandbox.root(), "v1");
    client.tell(&id, "t", "say before; wait go; say after");
    assert_eq!(client.chunk(), "before");
    let agent = pid_of(&mut client, &id);
    runtime.kill();
    sandbox.write("go", "");

    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    assert_eq!(answer(&mut client, &id, "t"), "beforeafter");
    assert_eq!(pid_of(&mut client, &id), agent);
    assert!(name.is_string());
    assert_eq!((runtime.port(), journal(&mut runtime.connect())), (port, name));
    assert_eq!(answer_to(&mut client, &id, "more"), "more");
}

#[test]
fn a_keeper_that_no_journal_knows_is_sent_away() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let id = open(&mut client, sandbox.root(), "v1");
    let tree = grow_tree_in(&mut client, &id);
    runtime.kill();
    for file in ["journal.db", "journal.db-wal", "journal.db-shm"] {
        let _ = fs::remove_file(sandbox.path("state").join(file));
    }
    let runtime = sandbox.runtime().ws();
    assert_eq!(runtime.connect().call("agents", json!({})), json!([]));
    await_gone(&tree);
}

#[test]
fn a_second_runtime_names_the_one_that_holds_the_directory() {
    let (sandbox, runtime, _client) = scene(&[]);
    let refusal = sandbox.runtime().args(["--listen", "ws://"]).fails();
    assert!(refusal.contains(&format!("(pid {})", runtime.pid())), "{refusal}");
}
