//! Conversations go on when clients leave and the runtime is killed.

use crate::stage::*;

#[test]
fn three_turns_outlast_their_client_and_the_runtime() {
    for engine in ENGINES {
        let (mut stage, mut client) = stage(&[]);
        let id = client.open_with(json!({"key": "ticket", "launch": {"engine": engine}}));
        let first = format!("one; wait {}; more", stage.sandbox.path("gate").display());
        for (turn, prompt) in [("1", first.as_str()), ("2", "two"), ("3", "three")] {
            client.tell(&id, turn, prompt);
        }
        drop(client);
        eventually("the first turn runs", || !stage.prompts().is_empty());
        let mut client = stage.restart();
        stage.sandbox.write("gate", "");
        let found = client.open_with(json!({"key": "ticket"}));
        for (turn, says) in [("1", "onemore"), ("2", "two"), ("3", "three")] {
            assert_eq!(fields(&client.ended(&found, turn), &["state", "text"]), json!(["completed", says]));
        }
        assert_eq!(stage.prompts(), [&first, "two", "three"]);
    }
}

#[test]
fn a_turn_that_waited_at_an_orderly_end_runs_on_the_next_runtime() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let ids = ENGINES.map(|engine| client.open(engine));
    for id in &ids {
        client.tell(id, "running", "ask");
        client.question(id);
        client.tell(id, "waiting", "two");
    }
    runtime.terminate();

    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    for id in &ids {
        assert_eq!(
            fields(&client.ended(id, "waiting"), &["state", "text", "error"]),
            json!(["completed", "two", null])
        );
        assert_eq!(client.ended(id, "running")["state"], "failed");
    }
}

#[test]
fn a_prompt_runs_though_its_client_and_the_runtime_die_while_the_agent_starts() {
    let (mut stage, mut client) = stage(&[]);
    let id = client.open("puppet");
    client.tell(&id, "t", "go");
    drop(client);
    let mut puppet = stage.puppet(1);
    let new = puppet.expect("session/new");
    drop(stage.restart());
    puppet.answer(&new, json!({"sessionId": "s"}));
    puppet.serve("session/prompt", json!({"stopReason": "end_turn"}));

    let mut client = stage.connect();
    assert_eq!(client.ended(&id, "t")["state"], "completed");
    assert_eq!(pluck(items(&client.call("agents", json!({}))), "agentId"), json!([client.get(&id)["agentId"]]));
    client.act(&id, "conversationStop");
    stage.await_no_agent();
}

#[test]
fn a_turn_whose_agent_went_with_the_runtime_fails_and_the_next_wakes_by_itself() {
    let (mut stage, mut client) = stage(&["--linger", "0"]);
    let id = client.open("v2");
    client.tell(&id, "1", "begun; hang");
    client.tell(&id, "2", "two");
    client.chunk();
    let agent = text(&client.get(&id)["agentId"]).to_owned();
    let pid = client.pid(&agent);
    process::signal(stage.pid(), process::SIGKILL);
    await_gone(&[pid]);
    drop(stage.restart());
    eventually("the second turn runs with no client", || stage.prompts().len() == 2);
    let mut client = stage.connect();
    assert_eq!(fields(&client.ended(&id, "1"), &["state", "text"]), json!(["failed", "begun"]));
    assert_eq!(client.ended(&id, "2")["text"], "two");
    assert_eq!(stage.prompts(), ["begun; hang", "two"]);
}

#[test]
fn a_timeout_outlasts_a_restart() {
    let (mut stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.run(&id, "warm");
    client.call("conversationSend", on(&id, json!({"id": "t", "prompt": "hang", "timeoutMs": 700})));
    assert_eq!(stage.restart().ended(&id, "t")["state"], "timed_out");
}

#[test]
fn secrets_are_never_stored_and_are_asked_for_after_a_restart() {
    let server = json!({"name": "m", "command": "/bin/true", "args": [], "env": [{"name": "K", "value": "hush-hush"}]});
    for (settings, says) in [
        (json!({"launch": {"engine": "v1", "env": {"KEY": "hush-hush"}}}), true),
        (json!({"launch": {"engine": "v1", "args": ["hush-hush"]}}), false),
        (json!({"launch": {"engine": "v1"}, "mcpServers": [server]}), false),
    ] {
        let (mut stage, mut client) = stage(&[]);
        let id = client.open_with(settings.clone());
        client.run(&id, "before");
        let mut client = stage.restart();
        assert_eq!(client.run(&id, "still awake")["state"], "completed");
        client.act(&id, "conversationStop");
        assert_eq!(fields(&client.get(&id), &["state", "waitsFor"]), json!(["asleep", "launch"]));
        client.refused("conversationWake", on(&id, json!({"wait": true})), "launch_needed");
        client.tell(&id, "t", "env KEY");
        assert_eq!(fields(&client.get(&id), &["state", "waitsFor"]), json!(["requires_action", "launch"]));
        assert!(!stores(&stage.sandbox, "hush-hush") && !stage.sandbox.log().contains("hush-hush"), "{settings}");

        client.open_with(on(&id, settings));
        assert_eq!(client.ended(&id, "t")["text"], if says { "hush-hush" } else { "unset" });
    }
}
