//! The frames of a connection: requests, responses, their errors and their order.

use crate::scene::*;

#[test]
fn a_malformed_request_gets_its_cause_and_the_connection_carries_on() {
    let (_sandbox, _runtime, over_socket) = scene(&[]);
    let other = Sandbox::new();
    let (_runtime, over_stdio) = other.runtime().stdio();
    let nested = format!(r#"{{"id":8,"method":"acpNotify","params":{{"params":{}"#, "[".repeat(100_000));
    let cases = [
        ("not json", 0, ""),
        ("[]", 0, ""),
        ("42", 0, ""),
        (r#"{"method":"ping"}"#, 0, "id"),
        (r#"{"id":-1,"method":"ping"}"#, 0, "id"),
        (r#"{"id":"1","method":"ping"}"#, 0, "id"),
        (r#"{"id":1}"#, 1, "method"),
        (r#"{"id":2,"method":7}"#, 2, "method"),
        (r#"{"id":3,"method":"stop"}"#, 3, "agentId"),
        (r#"{"id":4,"method":"stop","params":{"agentId":4}}"#, 4, "agentId"),
        (r#"{"id":5,"method":"start","params":{"agentId":"a","launch":{"engine":"v1","args":[1]}}}"#, 5, "launch.args"),
        (r#"{"id":6,"method":"sessionEvents","params":{"sessionId":"s","limit":-1}}"#, 6, "limit"),
        (r#"{"id":7,"method":"prompt","params":{"agentId":"a","sessionId":"s","prompt":"hi"}}"#, 7, "prompt"),
        (&nested, 8, "bad JSON"),
    ];
    for mut client in [over_socket, over_stdio] {
        for (line, id, cause) in cases {
            client.write(line);
            let error = client.error(id);
            assert_eq!(error["code"], -32602, "{line:.80}");
            assert_mentions(text(&error["message"]), cause);
        }
        client.last_id = 10;
        let unknown = client.fails("frobnicate", json!({}));
        assert_eq!(unknown, json!({"code": -32601, "message": "unknown runtime method frobnicate", "data": null}));
        client.catch_up();
    }
}

#[test]
fn ids_are_any_u64_and_unknown_or_null_params_are_ignored() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let launch = json!({"engine": "v1", "cwd": null, "args": null, "env": null, "providerConfig": null, "colour": 1});
    repeat(&mut client, u64::MAX, "start", json!({"agentId": "a", "launch": launch, "owner": null, "extra": {}}));
    assert_eq!(client.result(u64::MAX), Value::Null);
    // A client that does not resume may choose its ids freely.
    for id in [0, 5, 5, 2] {
        repeat(&mut client, id, "sessionNew", json!({"agentId": "a", "cwd": "/", "meta": null}));
        client.result(id);
    }
    assert_eq!(items(&client.call("runStates", Value::Null)).len(), 4);
}

#[test]
fn one_message_may_hold_several_requests_which_start_in_order() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let start = json!({"id": 1, "method": "start", "params": {"agentId": "a", "launch": {"engine": "v1"}}});
    let new = json!({"id": 2, "method": "sessionNew", "params": {"agentId": "a", "cwd": "/"}});
    client.write(&format!("{start}\r\n\n{new}\n"));
    client.result(1);
    assert!(client.result(2)["sessionId"].is_string());
    assert!(!client.is_answered(0));
}

#[test]
fn a_read_sees_the_change_that_was_sent_before_it() {
    let (_sandbox, _runtime, mut client, _puppet) = puppet_scene(1, &[]);
    for title in (0..50).map(|number| format!("title {number}")) {
        client.send("setSessionTitle", json!({"sessionId": "s", "title": title}));
        let (states, stored) = (client.send("runStates", json!({})), client.send("sessions", json!({})));
        assert_eq!(client.result(states)[0]["title"], title);
        assert_eq!(client.result(stored)[0]["title"], title);
    }
}

#[test]
fn a_response_follows_the_events_before_it_and_positions_rise() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        client.turn("a", &session, "flood 500");
        assert_eq!(client.text(), counted(500));
        assert_eq!(client.events("runStates").pop().unwrap()["sessions"][0]["state"], "done");
        client.call("stop", json!({"agentId": "a"}));
        assert_eq!(client.events("exit").len(), 1);

        let stored = client.frames.iter().filter(|frame| frame["type"] != "runStates");
        let positions: Vec<_> = stored.map(|frame| number(&frame["position"])).collect();
        assert!(positions.is_sorted_by(|earlier, later| earlier < later));
    }
}

#[test]
fn subscribe_chooses_event_types_for_one_connection() {
    let (_sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let mut watcher = runtime.connect();
    for (events, expected) in [
        (json!([]), json!([])),
        (json!(["inbound", "aTypeOfTheFuture"]), json!(["inbound"])),
        (Value::Null, json!(["wire", "inbound", "acpNotification"])),
    ] {
        watcher.call("subscribe", json!({"events": events}));
        watcher.forget();
        puppet.flush(&mut client);
        watcher.catch_up();
        let events = watcher.frames.iter().filter(|frame| frame.get("type").is_some_and(|kind| kind != "runStates"));
        assert_eq!(pluck(events, "type"), expected);
    }
}

#[test]
fn an_agent_or_session_that_is_not_there_is_said_so() {
    let (_sandbox, _runtime, mut client, _puppet) = puppet_scene(1, &[]);
    let params = json!({"agentId": "nobody", "sessionId": "s", "cwd": "/", "prompt": [], "method": "_m",
        "methodId": "k", "configId": "c", "value": "v", "line": r#"{"jsonrpc":"2.0","method":"_m"}"#});
    for method in crate::owners::OWNER_METHODS {
        assert_mentions(&client.refused(method, params.clone(), "no_agent"), "nobody");
    }
    let params = json!({"agentId": "a", "sessionId": "nothing", "prompt": [], "configId": "c", "value": "v"});
    for method in ["prompt", "setConfigOption"] {
        assert_mentions(&client.refused(method, params.clone(), "no_session"), "nothing");
    }
    for method in ["stop", "stopSession", "attachSession", "agentForSession", "markRead"] {
        assert_eq!(client.call(method, json!({"agentId": "nobody", "sessionId": "nothing"})), Value::Null, "{method}");
    }
    for method in ["sessionEvents", "sessionLifecycle", "sessionReplay"] {
        assert_eq!(client.call(method, json!({"sessionId": "nothing"})), json!([]));
    }
}

#[test]
fn slow_mode_spaces_frames_out_until_it_is_turned_off() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    client.call("setSlowMode", json!({"delayMs": 50}));
    puppet.expect_nothing(&mut client, "a");
    let begun = std::time::Instant::now();
    puppet.stdout((chunk_line("x") + "\n").repeat(4));
    puppet.flush(&mut client);
    assert!(begun.elapsed().as_millis() >= 4 * 50);

    client.call("setSlowMode", json!({"delayMs": 3_600_000}));
    puppet.expect_nothing(&mut client, "a");
    puppet.say("s", "held");
    puppet.say("s", " back");
    client.call("setSlowMode", json!({"delayMs": 0}));
    puppet.flush(&mut client);
    assert_eq!(client.text(), "xxxxheld back");

    client.call("setSlowMode", json!({"delayMs": 3_600_000}));
    puppet.expect_nothing(&mut client, "a");
    puppet.say("s", "last");
    client.call("stop", json!({"agentId": "a"}));
}

#[test]
fn a_subscription_holds_from_the_request_that_follows_it_even_behind_reads() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    client.call("subscribe", json!({"events": []}));
    client.forget();
    let notify = |method| json!({"agentId": "a", "method": method});
    let requests = [
        ("sessions", json!({})),
        ("sessions", json!({})),
        ("acpNotify", notify("_before")),
        ("subscribe", json!({"events": ["outbound"]})),
        ("acpNotify", notify("_during")),
        ("subscribe", json!({"events": []})),
        ("acpNotify", notify("_after")),
    ];
    let lines =
        (900..).zip(requests).map(|(id, (method, params))| json!({"id": id, "method": method, "params": params}));
    client.write(&String::from_iter(lines.map(|line| format!("{line}\n"))));
    ["_before", "_during", "_after"].into_iter().for_each(|method| _ = puppet.expect(method));
    client.catch_up();
    let shown = client.events("outbound").into_iter().map(|event| parse(text(&event["line"]))["method"].take());
    assert_eq!(Vec::from_iter(shown), ["_during"]);
}

#[test]
fn run_states_are_never_answered_with_older_ones_than_were_shown() {
    let (_sandbox, _runtime, mut client, _puppet) = puppet_scene(1, &[]);
    let title = json!({"id": 901, "method": "setSessionTitle", "params": {"sessionId": "s", "title": "new"}});
    client.write(&format!("{}\n{title}", json!({"id": 900, "method": "runStates"})));
    let answered = client.result(900);
    assert_eq!(answered[0]["title"], client.events("runStates").last().unwrap()["sessions"][0]["title"]);
}

#[test]
fn a_request_to_an_agent_that_has_just_died_says_how() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let mut puppet = Puppet::start(&mut client, "a");
    puppet.stderr("missing API key\n");
    puppet.exit(3);
    client.event("exit");
    let message = client.refused("sessionNew", json!({"agentId": "a", "cwd": "/"}), "no_agent");
    ["code 3", "missing API key"].iter().for_each(|part| assert_mentions(&message, part));
}
