//! A session's numbered history: its pages, its epochs, and the list of stored sessions.

use crate::scene::*;

fn sequences(client: &mut Client, mut params: Value) -> Vec<u64> {
    params["sessionId"] = "s".into();
    items(&client.call("sessionEvents", params)).iter().map(|entry| number(&entry["sequence"])).collect()
}

fn load(session: &str) -> Value {
    json!({"agentId": "a", "sessionId": session, "cwd": "/"})
}

#[test]
fn history_is_what_was_delivered_live_and_outlives_the_runtime() {
    for engine in ENGINES {
        let (sandbox, runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let turn = client.prompt("a", &session, "flood 20; ask; title t");
        let request = client.event("acpAgentRequest");
        client.call("acpRespond", allow(&request));
        client.result(turn);
        let live: Vec<_> = client.frames.iter().filter(|frame| frame.get("sequence").is_some()).cloned().collect();
        runtime.kill();

        let runtime = sandbox.runtime().ws();
        let mut client = runtime.connect();
        let history = client.history(&session);
        assert_numbered(&history, 0);
        assert_eq!(history.len(), live.len());
        for (entry, event) in history.iter().zip(&live) {
            assert_eq!((&entry["sequence"], &entry["epoch"]), (&event["sequence"], &json!(0)));
            assert_eq!((&event["sessionId"], &event["epoch"]), (&json!(session), &json!(0)));
            assert!(number(&entry["recordedAt"]) > 1_700_000_000_000);
            if event["type"] == "outbound" {
                assert_eq!((text(&entry["direction"]), &entry["line"]), ("out", &event["line"]));
            } else {
                assert_eq!((text(&entry["direction"]), &entry["position"]), ("in", &event["position"]));
                assert_eq!(parse(text(&entry["line"]))["params"], event["params"]);
            }
        }
        let unanswered = history.iter().filter(|entry| entry.get("answer").is_none());
        assert_eq!(client.call("sessionReplay", json!({"sessionId": session})), pluck(unanswered, "line"));
    }
}

#[test]
fn pages_go_both_ways_and_hold_2000_entries() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    client.call("subscribe", json!({"events": ["acpNotification"]}));
    puppet.stdout((chunk_line("x") + "\n").repeat(2500));
    puppet.flush(&mut client);
    for (params, expected) in [
        (json!({}), 0..2000),
        (json!({"limit": 9999}), 0..2000),
        (json!({"afterSequence": -1, "limit": 3}), 0..3),
        (json!({"afterSequence": 0, "limit": 1}), 1..2),
        (json!({"afterSequence": 1999}), 2000..2500),
        (json!({"afterSequence": 2499}), 0..0),
        (json!({"afterSequence": i64::MAX}), 0..0),
        (json!({"beforeSequence": u64::MAX}), 500..2500),
        (json!({"beforeSequence": 1000, "limit": 10}), 990..1000),
        (json!({"beforeSequence": 4}), 0..4),
        (json!({"beforeSequence": 0}), 0..0),
        (json!({"afterSequence": 5, "beforeSequence": 9}), 6..9),
        (json!({"epoch": 1}), 0..0),
        (json!({"epoch": u64::MAX}), 0..0),
    ] {
        assert!(sequences(&mut client, params.clone()).into_iter().eq(expected), "{params}");
    }
}

#[test]
fn a_page_holds_16_mib_but_always_one_entry() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    client.call("subscribe", json!({"events": ["exit"]}));
    for mebibytes in [7, 7, 17, 0] {
        puppet.stdout(chunk_line(&"x".repeat(mebibytes << 20)) + "\n");
    }
    puppet.exit(0);
    client.event("exit");
    assert_eq!(sequences(&mut client, json!({})), [0, 1]);
    assert_eq!(sequences(&mut client, json!({"afterSequence": 1})), [2]);
    assert_eq!(sequences(&mut client, json!({"beforeSequence": 4})), [3]);
}

#[test]
fn answered_requests_never_make_a_page_look_like_the_end() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    for id in 0..3 {
        puppet.ask("s", id);
        let request = client.event("acpAgentRequest");
        client.call("acpRespond", allow(&request));
    }
    puppet.say("s", "after");
    puppet.flush(&mut client);
    assert_eq!(sequences(&mut client, json!({"limit": 1})), [3]);
}

#[test]
fn the_lifecycle_has_prompts_permissions_and_tool_calls() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    open_turn(&mut client, &mut puppet);
    puppet.say("s", "tool_call");
    puppet.update("s", json!({"sessionUpdate": "tool_call", "toolCallId": "t"}));
    puppet.update("s", json!({"sessionUpdate": "tool_call_update", "toolCallId": "t"}));
    puppet.say("s", "more");
    puppet.ask("s", 0);
    puppet.flush(&mut client);
    assert_eq!(
        pluck(items(&client.call("sessionLifecycle", json!({"sessionId": "s"}))), "sequence"),
        json!([0, 2, 3, 5])
    );
    let page = client.call("sessionLifecycle", json!({"sessionId": "s", "afterSequence": 2, "limit": 1}));
    assert_eq!(pluck(items(&page), "sequence"), json!([3]));
}

#[test]
fn a_replay_is_a_new_epoch_with_each_message_once() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        client.turn("a", &session, "say once");
        let original = client.history(&session);
        for epoch in [1, 2] {
            if epoch == 2 {
                client.call("stop", json!({"agentId": "a"}));
                client.start("a", engine, &[]);
            }
            let start = client.frames.len();
            client.call("sessionLoad", load(&session));
            assert_numbered(&client.frames[start..], 0);
            assert_eq!(client.event("epochChanged")["epoch"], epoch);
            assert_eq!(updates(&client, "replay_complete").len(), epoch);
            let history = client.history(&session);
            assert_eq!(history_text(&history), "once");
            assert!(history.iter().all(|entry| entry["epoch"] == epoch));
            assert!(history.iter().any(|entry| text(&entry["line"]).contains("config_option_update")));
        }
        let former = client.call("sessionEvents", json!({"sessionId": session, "epoch": 0}));
        assert_eq!(items(&former), original);

        client.call("sessionResume", load(&session));
        client.turn("a", &session, "say , more");
        let history = client.history(&session);
        assert_numbered(&history, 0);
        assert_eq!((history_text(&history).as_str(), &history[0]["epoch"]), ("once, more", &json!(2)));
    }
}

#[test]
fn a_replay_that_the_agent_completes_is_not_completed_twice() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let call = client.send("sessionLoad", load("s"));
    let request = puppet.expect("session/resume");
    puppet.update("s", json!({"sessionUpdate": "replay_complete"}));
    puppet.update("s", state("idle"));
    puppet.answer(&request, json!({}));
    client.result(call);
    assert_eq!(updates(&client, "replay_complete"), [&json!({"sessionUpdate": "replay_complete"})]);
    assert_eq!(client.run_state("s")["state"], "idle");
}

#[test]
fn a_failed_replay_leaves_the_former_epoch_whole() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    puppet.say("s", "kept");
    client.chunk();
    for (attempt, by_exit) in [(1, false), (2, true)] {
        let call = client.send("sessionLoad", load("s"));
        let request = puppet.expect("session/load");
        puppet.say("s", "half a replay");
        if by_exit {
            puppet.exit(1);
        } else {
            puppet.reject(&request, json!({"code": -32603, "message": "broken"}));
            puppet.say("s", ", and on");
        }
        client.error(call);
        assert_eq!(
            [client.event("epochChanged")["epoch"].take(), client.event("epochChanged")["epoch"].take()],
            [attempt, 0]
        );
        if !by_exit {
            puppet.flush(&mut client);
        }
        let history = client.history("s");
        assert_eq!(history_text(&history), "kept, and on");
        assert_numbered(&history, 0);
    }
}

#[test]
fn a_failed_load_of_an_unknown_session_leaves_no_trace() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    client.start("a", "v1", &[]);
    assert_eq!(client.fails("sessionLoad", load("nothing"))["code"], -32002);
    assert_eq!([client.call("sessions", json!({})), client.call("runStates", json!({}))], [json!([]), json!([])]);
    assert_eq!(client.call("agentForSession", load("nothing")), Value::Null);
}

#[test]
fn a_new_session_under_a_stored_id_starts_a_new_epoch() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    for epoch in [1, 2] {
        puppet.say("s", "old");
        puppet.exit(0);
        client.event("exit");
        puppet = Puppet::start(&mut client, "a");
        puppet.handshake(&mut client, "a", 1);
        let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
        let request = puppet.expect("session/new");
        if epoch == 2 {
            puppet.say("s", "early, ");
        }
        puppet.answer(&request, json!({"sessionId": "s"}));
        client.result(created);
        puppet.say("s", "new");
        puppet.flush(&mut client);
        let history = client.history("s");
        assert_numbered(&history, 0);
        assert_eq!(history_text(&history), if epoch == 2 { "early, new" } else { "new" });
        assert!(history.iter().all(|entry| entry["epoch"] == epoch));
    }
}

#[test]
fn stored_sessions_are_listed_newest_first_in_pages() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let oldest = client.start_session("a", "v1");
    let mut newest_first: Vec<_> = (0..4).map(|_| client.new_session("a")).collect();
    client.turn("a", &oldest, "title revived");
    client.call("stop", json!({"agentId": "a"}));
    newest_first.extend([oldest, client.start_session("b", "v2")]);
    newest_first.reverse();

    let mut listed: Vec<Value> = Vec::new();
    for size in [4, 2, 0] {
        let page = client.call("sessions", json!({"limit": 4, "before": listed.last().map(|last| &last["updatedAt"])}));
        assert_eq!(items(&page).len(), size);
        listed.extend_from_slice(items(&page));
    }
    assert_eq!(pluck(&listed, "sessionId"), json!(newest_first));
    assert_eq!(pluck(&listed[..2], "engine"), json!(["v2", "v1"]));
    assert_eq!(pluck(&listed[..2], "agentId"), json!(["b", null]));
    assert_eq!((text(&listed[1]["title"]), text(&listed[1]["cwd"]), number(&listed[1]["epoch"])), ("revived", "/", 0));
    assert_eq!(listed[1]["length"], client.history(&newest_first[1]).len());
}

#[test]
fn delete_erases_a_session_that_no_agent_holds() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let (doomed, kept) = (client.start_session("a", "v1"), client.new_session("a"));
    client.turn("a", &doomed, "say words-to-forget; title words-to-forget");
    client.turn("a", &kept, "say words-to-keep");
    client.refused("sessionDelete", json!({"sessionId": doomed}), "session_claimed");
    client.call("stop", json!({"agentId": "a"}));
    for _ in 0..2 {
        assert_eq!(client.call("sessionDelete", json!({"sessionId": doomed})), Value::Null);
    }
    assert!(client.history(&doomed).is_empty());
    assert_eq!(client.run_state(&doomed), Value::Null);
    assert_eq!(pluck(items(&client.call("sessions", json!({}))), "sessionId"), json!([kept]));
    runtime.terminate();
    assert!(stores(&sandbox, "words-to-keep") && !stores(&sandbox, "words-to-forget"));
}
