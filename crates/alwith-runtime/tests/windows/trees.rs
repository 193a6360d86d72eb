//! All that an agent starts is seen, and ends with it.

use crate::steps::*;

#[test]
fn a_stop_ends_the_whole_tree() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    let id = open(&mut client, sandbox.root(), "v1");
    let tree = grow_tree_in(&mut client, &id);
    client.act(&id, "conversationStop");
    await_gone(&tree);
}

#[test]
fn the_tree_ends_with_its_agent_and_with_its_keeper() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    for victim in [0, 1] {
        let id = open(&mut client, sandbox.root(), "v1");
        let tree = grow_tree_in(&mut client, &id);
        process::kill(tree[victim]);
        client.event("exit");
        await_gone(&tree);
        assert_eq!(answer_to(&mut client, &id, "again"), "again");
    }
}

#[test]
fn a_stdio_runtime_takes_its_agents_along_when_its_input_ends() {
    let sandbox = Sandbox::new();
    let (mut runtime, mut client) = sandbox.runtime().without("ALWITH_RUNTIME_JOURNAL").stdio();
    let id = open(&mut client, sandbox.root(), "v2");
    let tree = grow_tree_in(&mut client, &id);
    client.close_stdin();
    client.read_to_end();
    assert!(runtime.wait().success());
    await_gone(&tree);
}

#[test]
fn a_runtime_ends_with_the_process_that_it_is_to_watch() {
    let sandbox = Sandbox::new();
    let mut parent = sandbox.command(testkit::agent_binary()).arg("--deaf").spawn().unwrap();
    let mut runtime = sandbox.runtime().env("ALWITH_RUNTIME_PARENT_PID", parent.id().to_string()).ws();
    let mut client = runtime.connect();
    let id = open(&mut client, sandbox.root(), "v1");
    let tree = grow_tree_in(&mut client, &id);
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert!(runtime.wait().success());
    await_gone(&tree);
}

#[test]
fn an_orphan_keeps_its_agent_awake_which_then_sleeps_and_wakes() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    let [busy, witness] = [(); 2].map(|()| open(&mut client, sandbox.root(), "v1"));
    let [keeper, agent, orphan, child] = grow_tree_in(&mut client, &busy);
    process::kill(child);
    await_gone(&[child]);
    let agents = client.call("agents", json!({}));
    let listed = items(&agents).iter().find(|listed| listed["pid"] == agent).unwrap();
    assert!(listed["memMb"].as_f64().unwrap() > 0.0);
    let session = client.get(&busy)["sessionId"].take();

    answer_to(&mut client, &witness, "hello");
    for id in [&busy, &witness] {
        client.call("conversationUpdate", json!({"conversationId": id, "sleepAfterMs": 0}));
    }
    client.until(&witness, "state", "asleep");
    assert_eq!(client.get(&busy)["state"], "idle");

    process::kill(orphan);
    client.until(&busy, "state", "asleep");
    await_gone(&[keeper, agent]);
    assert_eq!(answer_to(&mut client, &busy, "awake"), "awake");
    assert_eq!(client.get(&busy)["sessionId"], session);
}

#[test]
#[ignore = "Wine does not tell which process holds a port"]
fn an_orphans_port_is_listed() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    let id = open(&mut client, sandbox.root(), "v1");
    grow_tree_in(&mut client, &id);
    let session = client.get(&id)["sessionId"].take();
    eventually("the orphan's port is listed", || {
        client.run_state(session.as_str().unwrap())["listeningPorts"].as_array().is_some_and(|ports| ports.len() == 1)
    });
}
