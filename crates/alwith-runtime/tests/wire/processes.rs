//! The life of an agent's process tree.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::scene::*;

#[test]
fn stop_ends_the_whole_tree_before_it_answers() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let bystander = client.start("b", "v1", &[]);
    client.start("a", "v1", &["--stubborn"]);
    let session = client.new_session("a");
    let tree = grow_tree(&mut client, &session);
    let stops =
        [client.send("stopSession", json!({"sessionId": session})), client.send("stop", json!({"agentId": "a"}))];
    stops.into_iter().for_each(|stop| assert_eq!(client.result(stop), Value::Null));
    assert!(!tree[1..].iter().any(|&pid| process::is_alive(pid)));
    assert_eq!(pluck(client.events("exit"), "signal"), json!(["SIGKILL"]));
    await_gone(&tree);
    assert!(process::is_alive(bystander));
}

#[test]
fn an_agent_that_dies_is_gone_although_its_children_hold_its_stdout() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let tree = grow_tree(&mut client, &session);
        let hanging = client.send("acpRequest", json!({"agentId": "a", "method": "_hang"}));
        let turn = client.prompt("a", &session, "say last words; stderr out of cheese; exit 3");
        let waiting = client.prompt("a", &session, "never");

        let error = client.error(turn);
        assert_eq!(
            (&error["data"]["reason"], &error["data"]["stderr"]),
            (&json!("agent_exited"), &json!(["out of cheese"]))
        );
        assert_mentions(text(&error["message"]), "out of cheese");
        client.refusal(hanging, "agent_exited");
        client.refusal(waiting, "agent_exited");
        let exit = client.event("exit");
        assert_eq!(
            (&exit["code"], &exit["signal"], &exit["stderr"]),
            (&json!(3), &Value::Null, &json!(["out of cheese"]))
        );
        assert!(
            client.events("acpNotification").iter().all(|event| number(&event["position"]) < number(&exit["position"]))
        );
        assert_eq!(client.chunk(), "last words");
        let ending = updates(&client, "state_update").pop().unwrap();
        assert_eq!((text(&ending["stopReason"]), text(&ending["error"]["data"]["reason"])), ("error", "agent_exited"));
        await_gone(&tree);
    }
}

#[test]
fn an_agent_that_closes_its_stdout_has_not_exited() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    puppet.close_stdout();
    puppet.stderr("still here\n");
    client.event("stderr");
    puppet.expect_nothing(&mut client, "a");
    assert!(client.events("exit").is_empty());
    puppet.exit(4);
    assert_eq!(client.event("exit")["code"], 4);
}

#[test]
fn a_failed_start_names_its_cause_and_frees_the_id() {
    let sandbox = Sandbox::new();
    let mut engines = sandbox.engines();
    engines["absent"] = json!({"command": "no-such-agent"});
    engines["plain"] = json!({"command": sandbox.write("plain.txt", "not a program")});
    let (_runtime, mut client) = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).stdio();
    for (launch, cause) in [
        (json!({"engine": "absent"}), "no-such-agent"),
        (json!({"engine": "plain"}), "plain.txt"),
        (json!({"engine": "v1", "cwd": sandbox.path("no-such-folder")}), "no-such-folder"),
        (json!({"engine": "v1", "cwd": sandbox.path("plain.txt")}), "plain.txt"),
    ] {
        assert_mentions(&client.refused("start", json!({"agentId": "a", "launch": launch}), "spawn_failed"), cause);
    }
    let with_nul = json!({"agentId": "a", "launch": {"engine": "v1", "args": ["a\0b"]}});
    assert_mentions(text(&client.fails("start", with_nul)["message"]), "launch.args");
    assert!(client.events("exit").is_empty());

    let mut puppet = Puppet::start(&mut client, "a");
    let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    puppet.expect("initialize");
    puppet.stderr("no licence");
    puppet.exit(7);
    let message = client.refusal(created, "agent_exited");
    ["no licence", "7"].iter().for_each(|part| assert_mentions(&message, part));
}

#[test]
fn two_starts_of_one_id_make_one_process() {
    let (sandbox, runtime, first) = scene(&[]);
    let mut clients = [first, runtime.connect()];
    let params = json!({"agentId": "a", "launch": {"engine": "v1"}});
    let ids = clients.each_mut().map(|client| client.send("start", params.clone()));
    let mut errors: Vec<_> =
        clients.iter_mut().zip(ids).map(|(client, id)| client.response(id)["error"].take()).collect();
    errors.retain(|error| !error.is_null());
    assert_eq!(pluck(&errors, "message"), json!(["agent a is still running"]));
    assert_eq!(errors[0]["data"]["reason"], "agent_running");
    assert_eq!(sandbox.processes().len(), 3, "the runtime, a keeper and an agent");
}

#[test]
fn twenty_replacements_never_mix_two_processes() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    for round in 0..20 {
        let pid = client.start("a", ENGINES[round % 2], &[]);
        let session = client.new_session("a");
        let turn = client.prompt("a", &session, "drip 100000 1");
        client.frame("the agent speaks", |frame| frame["sessionId"] == session && said(frame).is_some());
        client.call("stop", json!({"agentId": "a"}));
        assert!(!process::is_alive(pid));
        client.refusal(turn, "agent_exited");
        assert_eq!(client.events("exit").len(), round + 1);
    }
    let lives = client.frames.split(|frame| frame["type"] == "exit");
    for life in lives {
        let mut sessions: Vec<_> = life.iter().filter_map(|frame| frame["sessionId"].as_str()).collect();
        sessions.dedup();
        assert!(sessions.len() <= 1, "{sessions:?}");
    }
}

#[test]
fn a_stop_right_behind_a_start_leaves_nothing() {
    let (sandbox, runtime, mut client) = scene(&[]);
    for _ in 0..10 {
        let start = client.send("start", json!({"agentId": "a", "launch": {"engine": "v1"}}));
        client.call("stop", json!({"agentId": "a"}));
        client.response(start);
    }
    eventually("only the runtime is left", || sandbox.processes() == [runtime.pid()]);
}

#[test]
fn an_agent_that_never_reads_disturbs_nobody_and_can_be_stopped() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    client.start("deaf", "v1", &["--deaf"]);
    let unread =
        client.send("acpRequest", json!({"agentId": "deaf", "method": "_echo", "params": ["x".repeat(1_000_000)]}));
    let session = client.start_session("a", "v1");
    assert_eq!(client.turn("a", &session, "hello")["stopReason"], "end_turn");
    client.call("stop", json!({"agentId": "deaf"}));
    client.refusal(unread, "agent_exited");
}

#[test]
fn odd_paths_and_ids_all_work() {
    let sandbox = Sandbox::new();
    let state = sandbox.path(&format!("状态 目录/{}/{}", "d".repeat(100), "e".repeat(100)));
    let command = sandbox.path("代理 程序");
    symlink(testkit::agent_binary(), &command).unwrap();
    let engines = json!({"v1": {"command": command}}).to_string();
    let start = || sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", &engines).env("ALWITH_RUNTIME_JOURNAL", &state).ws();
    let runtime = start();
    let mut client = runtime.connect();
    let ids = ["../x", "a/b\\c", "代理 \"1\"\n", "--help", "nul\0", "'; DROP TABLE runs; --", &"long".repeat(500)];
    let mut puppets = ids.map(|id| Puppet::with_session(&mut client, id, 1, id));
    runtime.kill();

    let runtime = start();
    let mut client = runtime.connect();
    for (id, puppet) in ids.iter().zip(&mut puppets) {
        assert_eq!(client.call("attachSession", json!({"sessionId": id}))["agentId"], *id);
        puppet.say(id, "hello");
        puppet.flush(&mut client);
        assert_eq!(history_text(&client.history(id)), "hello");
    }
    assert!(!state.join("x").exists() && !state.join("../x").exists());
}

#[test]
fn no_agent_outlives_a_killed_stdio_runtime() {
    let sandbox = Sandbox::new();
    let (runtime, mut client) = sandbox.runtime().stdio();
    client.start("a", "v1", &["--stubborn"]);
    let session = client.new_session("a");
    let tree = grow_tree(&mut client, &session);
    runtime.kill();
    await_gone(&tree);
}

#[test]
fn no_agent_outlives_the_killed_host_of_a_stdio_runtime() {
    let sandbox = Sandbox::new();
    let start = json!({"id": 1, "method": "start", "params": {"agentId": "a", "launch": {"engine": "v1", "args": ["--stubborn"]}}});
    let mut host = sandbox.command("sh");
    let mut host =
        host.args(["-c", r#"echo "$0"; exec sleep 600"#, &start.to_string()]).stdout(Stdio::piped()).spawn().unwrap();
    let mut command = sandbox.runtime().command;
    let mut runtime = command.stdin(host.stdout.take().unwrap()).stdout(Stdio::null()).spawn().unwrap();
    eventually("host, runtime, keeper and agent run", || sandbox.processes().len() == 4);
    host.kill().unwrap();
    host.wait().unwrap();
    eventually("nothing is left", || sandbox.processes().is_empty());
    assert!(runtime.wait().unwrap().success());
}

#[test]
fn an_orphan_whose_variables_cannot_be_read_is_swept_after_a_killed_keeper() {
    let sandbox = Sandbox::new();
    let script = r#"(env -i /bin/sleep 120 & echo $! > orphan); exec "$0""#;
    let engines = json!({"e": {"command": "sh", "args": ["-c", script, testkit::agent_binary()]}});
    let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).ws();
    let mut client = runtime.connect();
    client.start_session("a", "e");
    let orphan = std::fs::read_to_string(sandbox.path("orphan")).unwrap().trim().parse().unwrap();
    eventually("it has lost its variables", || !sandbox.processes().contains(&orphan));
    assert!(process::is_alive(orphan));
    process::kill(process::parent(client.pid("a")));
    await_gone(&[orphan]);
}

#[test]
fn a_killed_keeper_is_an_exit_and_its_tree_is_swept() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    client.start("a", "v1", &["--stubborn"]);
    let session = client.new_session("a");
    let tree = grow_tree(&mut client, &session);
    let turn = client.prompt("a", &session, "hang");
    client.await_state(&session, "state", "running");
    process::signal(tree[0], process::SIGKILL);
    client.refusal(turn, "agent_exited");
    assert_mentions(text(&client.event("exit")["reason"]), "keeper");
    await_gone(&tree);
    client.start_session("a", "v1");
}
