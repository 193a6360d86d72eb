//! Agents that outlive their runtime, and those that nobody comes back for.

use crate::scene::*;

/// Starts a runtime again, and has `old` come back to it.
fn succeed(sandbox: &Sandbox, old: &Client, journal: &Value) -> (Runtime, Client) {
    let runtime = sandbox.runtime().ws();
    let client = come_back(runtime.port(), old, journal);
    (runtime, client)
}

#[test]
fn a_turn_survives_two_kills_one_in_the_stream_and_one_with_a_permission_open() {
    for engine in ENGINES {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let (mut client, journal) = resuming(runtime.port());
        let session = client.start_session("a", engine);
        let (pid, script) = (client.pid("a"), "drip 300 1; ask");
        let turn = client.prompt("a", &session, script);
        client.chunk();
        runtime.kill();

        let (runtime, mut client) = succeed(&sandbox, &client, &journal);
        repeat(&mut client, turn, "prompt", prompt_params(&session, script));
        let request = client.event("acpAgentRequest");
        runtime.kill();

        let (_runtime, mut client) = succeed(&sandbox, &client, &journal);
        repeat(&mut client, turn, "prompt", prompt_params(&session, script));
        let state = client.run_state(&session);
        assert_eq!((&state["state"], &state["interruption"]), (&json!("requires_action"), &Value::Null));
        client.call("acpRespond", allow(&request));
        assert_eq!(client.result(turn)["stopReason"], "end_turn");
        assert_eq!(client.pid("a"), pid);
        assert_eq!(client.text(), counted(300) + "allow");
        assert_eq!(client.events("acpAgentRequest").len(), 1);
        assert_numbered(&client.frames, 0);
        assert_eq!(history_text(&client.history(&session)), counted(300) + "allow");
    }
}

#[test]
fn what_an_agent_does_while_no_runtime_is_there_arrives_with_its_exit() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut client, journal) = resuming(runtime.port());
    let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
    let (turn, request) = open_turn(&mut client, &mut puppet);
    runtime.kill();
    puppet.say("s", "alone");
    puppet.answer(&request, json!({"stopReason": "max_tokens"}));
    puppet.stderr("last words\n");
    puppet.exit(3);
    await_gone(&[puppet.pid()]);

    let (_runtime, mut client) = succeed(&sandbox, &client, &journal);
    assert_eq!(client.result(turn)["stopReason"], "max_tokens");
    let exit = client.event("exit");
    assert_eq!((&exit["code"], &exit["stderr"]), (&json!(3), &json!(["last words"])));
    assert_eq!(client.text(), "alone");
    assert_eq!(client.run_state("s")["state"], "done");
}

#[test]
fn a_client_that_never_resumes_attaches_after_a_kill_and_finds_the_question() {
    let (sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (_, prompt) = open_turn(&mut client, &mut puppet);
    puppet.ask("s", "q");
    let request = client.event("acpAgentRequest");
    runtime.kill();

    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    assert_eq!(client.run_state("s")["owner"], "");
    let pending = client.call("attachSession", json!({"sessionId": "s"}))["pendingAgentRequests"].take();
    assert_eq!((pluck(items(&pending), "id"), &pending[0]["position"]), (json!(["q"]), &request["position"]));
    client.call("acpRespond", allow(&request));
    assert_eq!(puppet.receive(), json!({"jsonrpc": "2.0", "id": "q", "result": allowed()}));
    puppet.answer(&prompt, json!({"stopReason": "end_turn"}));
    client.await_state("s", "state", "done");
    // The handshake is still cached.
    assert_eq!(client.call("initialize", json!({"agentId": "a"}))["protocolVersion"], 1);
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn prompts_in_line_and_open_calls_keep_their_places_across_a_kill() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut client, journal) = resuming(runtime.port());
    let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
    let (first, request) = open_turn(&mut client, &mut puppet);
    let second = client.prompt("a", "s", "next");
    let call = client.send("acpRequest", json!({"agentId": "a", "method": "_slow"}));
    let slow = puppet.expect("_slow");
    runtime.kill();

    let (_runtime, mut client) = succeed(&sandbox, &client, &journal);
    puppet.expect_nothing(&mut client, "a");
    puppet.answer(&slow, json!(7));
    puppet.answer(&request, json!({"stopReason": "end_turn"}));
    assert_eq!(puppet.serve("session/prompt", json!({"stopReason": "refusal"}))["prompt"][0]["text"], "next");
    assert_eq!(client.result(call), 7);
    assert_eq!(client.result(first)["stopReason"], "end_turn");
    assert_eq!(client.result(second)["stopReason"], "refusal");
}

#[test]
fn a_request_whose_secret_died_with_the_runtime_has_an_unknown_outcome() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut client, journal) = resuming(runtime.port());
    let mut puppet = Puppet::start(&mut client, "a");
    let servers = json!([{"name": "db", "command": "db", "args": [], "env": [{"name": "KEY", "value": "hush"}]}]);
    let opening = client.send("sessionNew", json!({"agentId": "a", "cwd": "/", "mcpServers": servers}));
    let handshake = puppet.expect("initialize");
    runtime.kill();
    let (_runtime, mut client) = succeed(&sandbox, &client, &journal);
    puppet.answer(&handshake, json!({"protocolVersion": 1}));
    client.refusal(opening, "outcome_unknown");
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn keep_agents_hands_a_turn_to_a_successor_which_can_end_the_whole_tree() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(["--keep-agents"]).ws();
    let (mut client, journal) = resuming(runtime.port());
    let session = client.start_session("a", "v2");
    let tree = grow_tree(&mut client, &session);
    let turn = client.prompt("a", &session, "ask");
    let request = client.event("acpAgentRequest");
    runtime.terminate();
    assert!(tree.iter().all(|&pid| process::is_alive(pid)));

    let (runtime, mut client) = succeed(&sandbox, &client, &journal);
    client.call("acpRespond", allow(&request));
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
    runtime.terminate();
    await_gone(&tree);
}

#[test]
fn an_executable_that_is_replaced_under_a_running_runtime_still_starts_agents() {
    let sandbox = Sandbox::new();
    let installed = sandbox.path("installed");
    let install = || {
        assert!(sandbox.command("cp").arg(testkit::runtime_binary()).arg("next").status().unwrap().success());
        std::fs::rename(sandbox.path("next"), &installed).unwrap();
    };
    install();
    let mut launcher = sandbox.runtime();
    launcher.command = sandbox.command(&installed);
    let runtime = launcher.env("ALWITH_RUNTIME_TOKEN", TOKEN).ws();
    install();
    runtime.connect().start_session("a", "v1");
}

#[test]
fn agents_that_nobody_comes_back_for_end_and_their_turns_show_the_interruption() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(["--linger", "200ms"]).ws();
    let (mut client, journal) = resuming(runtime.port());
    let resting = client.start_session("b", "v2");
    let session = client.start_session("a", "v1");
    let tree = grow_tree(&mut client, &session);
    let turn = client.prompt("a", &session, "ask");
    let request = client.event("acpAgentRequest");
    runtime.kill();
    await_gone(&tree);
    eventually("nothing is left", || sandbox.processes().is_empty());

    let (_runtime, mut client) = succeed(&sandbox, &client, &journal);
    client.refusal(turn, "agent_exited");
    assert_eq!(client.event("requestSettled")["id"], request["id"]);
    let state = client.run_state(&session);
    assert_eq!((&state["state"], &state["interruption"]), (&json!("requires_action"), &json!("runtime restarted")));
    assert_eq!(client.run_state(&resting), Value::Null);
    assert_eq!(client.events("exit").len(), 2);
    assert_eq!(client.call("agents", json!({})), json!([]));
    client.start_session("a", "v1");
}

#[test]
fn a_successor_that_came_in_time_keeps_the_agents_past_the_linger() {
    let (sandbox, runtime, mut client, mut puppet) = puppet_scene(2, &["--linger", "5s"]);
    client.catch_up();
    runtime.kill();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    // That something does not happen takes time to see.
    std::thread::sleep(std::time::Duration::from_secs(6));
    puppet.flush(&mut client);
}

#[test]
fn an_orderly_end_in_mid_turn_is_an_interruption_too() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let session = client.start_session("a", "v2");
    let turn = client.prompt("a", &session, "say begun; hang");
    client.chunk();
    runtime.terminate();
    client.refusal(turn, "agent_exited");
    let runtime = sandbox.runtime().ws();
    assert_eq!(runtime.connect().run_state(&session)["interruption"], "runtime restarted");
}

#[test]
fn a_keeper_that_was_killed_with_its_runtime_has_its_tree_swept_by_the_next() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let session = client.start_session("a", "v1");
    let tree = grow_tree(&mut client, &session);
    runtime.kill();
    process::signal(tree[0], process::SIGKILL);
    await_gone(&tree[..1]);
    let runtime = sandbox.runtime().ws();
    await_gone(&tree);
    let mut client = runtime.connect();
    eventually("the agent is forgotten", || client.call("agents", json!({})) == json!([]));
}

#[test]
fn keepers_whose_journal_was_moved_away_are_dismissed() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let session = client.start_session("a", "v1");
    let tree = grow_tree(&mut client, &session);
    runtime.kill();
    let journal =
        files(&sandbox.path("state")).into_iter().filter(|file| file.to_string_lossy().contains("journal.db"));
    journal.for_each(|file| std::fs::remove_file(file).unwrap());
    let _runtime = sandbox.runtime().ws();
    await_gone(&tree);
}
