//! Keepers that live and do not answer.

use crate::scene::*;

/// Starts the agent `a`, which resists SIGTERM, and freezes its keeper. Gives the ids of both processes.
fn freeze_a_keeper(client: &mut Client) -> [u32; 2] {
    let agent = client.start("a", "v1", &["--stubborn"]);
    client.new_session("a");
    let keeper = process::parent(agent);
    process::signal(keeper, process::SIGSTOP);
    [keeper, agent]
}

#[test]
fn stop_ends_a_deaf_keeper_and_its_tree_even_behind_input_that_it_does_not_take() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let tree = freeze_a_keeper(&mut client);
    client.send("send", raw(json!({"method": "_fill", "params": {"pad": "x".repeat(4 << 20)}})));
    client.call("stop", json!({"agentId": "a"}));
    await_gone(&tree);
    client.start_session("a", "v1");
}

#[test]
fn an_orderly_end_leaves_no_deaf_keeper() {
    let (_sandbox, runtime, mut client) = scene(&[]);
    let tree = freeze_a_keeper(&mut client);
    runtime.terminate();
    await_gone(&tree);
}

#[test]
fn a_runtime_starts_beside_a_deaf_keeper_and_can_stop_it() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let tree = freeze_a_keeper(&mut client);
    runtime.kill();
    let runtime = sandbox.runtime().ws();
    runtime.connect().call("stop", json!({"agentId": "a"}));
    await_gone(&tree);
}

#[test]
fn slow_mode_is_no_deafness() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    client.call("setSlowMode", json!({"delayMs": 10_000}));
    puppet.say("s", "last words");
    client.call("stop", json!({"agentId": "a"}));
    assert_eq!(client.chunk(), "last words");
}
