//! The handshake, and opening and configuring sessions on either ACP version.

use crate::scene::*;

fn open(session: &str) -> Value {
    json!({"agentId": "a", "sessionId": session, "cwd": "/work"})
}

#[test]
fn the_handshake_offers_both_versions_once_and_is_then_cached() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let mut puppet = Puppet::start(&mut client, "a");
    let (info, fs) = (json!({"name": "app", "version": "9"}), json!({"readTextFile": true}));
    let params = json!({"agentId": "a", "info": info, "capabilities": {"fs": fs}});
    let calls = [client.send("initialize", params.clone()), client.send("initialize", params.clone())];
    let result = json!({"protocolVersion": 1, "novel": [1]});
    let offer = puppet.serve("initialize", result.clone());
    assert_eq!((&offer["protocolVersion"], &offer["info"], &offer["clientInfo"]), (&json!(2), &info, &info));
    assert_eq!((&offer["capabilities"]["fs"], &offer["clientCapabilities"]["fs"]), (&fs, &fs));
    calls.into_iter().for_each(|call| assert_eq!(client.result(call), result));
    assert_eq!(client.call("initialize", params), result);
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn a_session_method_does_the_handshake_and_passes_its_params_on() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let mut puppet = Puppet::start(&mut client, "a");
    let servers = json!([{"name": "m", "command": "/m", "args": [], "env": []}]);
    let created = client.send(
        "sessionNew",
        json!({"agentId": "a", "cwd": "/工作", "mcpServers": servers, "meta": {"k": 1},
        "additionalDirectories": ["/more"], "systemPrompt": {"type": "append"}}),
    );
    let offered = json!({"sessionCapabilities": {"additionalDirectories": {}}});
    let offer = puppet.serve("initialize", json!({"protocolVersion": 1, "agentCapabilities": offered}));
    for capabilities in [&offer["capabilities"], &offer["clientCapabilities"]] {
        assert!(
            capabilities.is_object() && capabilities["fs"].is_null() && capabilities["terminal"].is_null(),
            "{offer}"
        );
    }
    assert!(offer["info"]["name"].is_string());
    let result = json!({"sessionId": "s", "novel": true});
    assert_eq!(
        puppet.serve("session/new", result.clone()),
        json!({"cwd": "/工作", "mcpServers": servers, "_meta": {"k": 1},
        "additionalDirectories": ["/more"], "systemPrompt": {"type": "append"}})
    );
    assert_eq!(client.result(created), result);

    client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    assert_eq!(puppet.expect("session/new")["params"], json!({"cwd": "/", "mcpServers": []}));
}

#[test]
fn a_failed_handshake_fails_whoever_waits_for_it_and_can_be_tried_again() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let mut puppet = Puppet::start(&mut client, "a");
    let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    let (request, error) = (puppet.expect("initialize"), json!({"code": -32603, "message": "not yet", "data": 1}));
    puppet.reject(&request, error.clone());
    assert_eq!(client.error(created), error);

    let call = client.send("initialize", json!({"agentId": "a"}));
    puppet.serve("initialize", json!({"protocolVersion": 3}));
    assert_mentions(&client.refusal(call, "unsupported"), "3");
}

#[test]
fn load_resume_and_fork_use_what_the_agent_has() {
    let v1 = |capabilities| json!({"protocolVersion": 1, "agentCapabilities": capabilities});
    let (load, resume) = (v1(json!({"loadSession": true})), v1(json!({"sessionCapabilities": {"resume": {}}})));
    let both = v1(json!({"loadSession": true, "sessionCapabilities": {"resume": {}, "fork": {}}}));
    let (neither, v2) = (v1(json!({})), json!({"protocolVersion": 2, "capabilities": {"session": {}}}));
    let (start, null) = (json!({"type": "start"}), Value::Null);
    let cases = [
        (&both, "sessionLoad", &null, Some(("session/load", &null))),
        (&both, "sessionResume", &null, Some(("session/resume", &null))),
        (&both, "sessionResume", &start, Some(("session/load", &null))),
        (&both, "sessionFork", &null, Some(("session/fork", &null))),
        (&load, "sessionResume", &null, Some(("session/load", &null))),
        (&load, "sessionFork", &null, None),
        (&resume, "sessionLoad", &null, None),
        (&neither, "sessionResume", &null, None),
        (&v2, "sessionLoad", &null, Some(("session/resume", &start))),
        (&v2, "sessionResume", &null, Some(("session/resume", &null))),
        (&v2, "sessionResume", &start, Some(("session/resume", &start))),
        (&v2, "sessionFork", &null, None),
    ];
    let (_sandbox, _runtime, mut client) = scene(&[]);
    for (handshake, method, replay_from, expected) in cases {
        let mut puppet = Puppet::start(&mut client, "a");
        let call =
            client.send(method, json!({"agentId": "a", "sessionId": "s", "cwd": "/work", "replayFrom": replay_from}));
        puppet.serve("initialize", handshake.clone());
        if let Some((acp_method, replay_from)) = expected {
            let held = if method == "sessionFork" { "copy" } else { "s" };
            let params = puppet.serve(acp_method, if held == "copy" { json!({"sessionId": held}) } else { json!({}) });
            assert_eq!(
                (text(&params["sessionId"]), &params["replayFrom"]),
                ("s", replay_from),
                "{method} on {handshake}"
            );
            client.result(call);
            assert_eq!(client.call("agentForSession", json!({"sessionId": held})), "a");
            assert_eq!(client.call("agentForSession", json!({"sessionId": "s"})).is_null(), held == "copy");
        } else {
            client.refusal(call, "unsupported");
        }
        client.call("stop", json!({"agentId": "a"}));
    }
}

#[test]
fn a_session_in_mid_turn_or_in_other_hands_cannot_be_loaded() {
    for engine in ENGINES {
        let (sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        client.start("b", engine, &[]);
        let turn = client.prompt("a", &session, "say one; wait gate; say , two");
        client.chunk();
        for method in ["sessionLoad", "sessionResume"] {
            assert_mentions(&client.refused(method, open(&session), "turn_running"), &session);
            client.refused(method, json!({"agentId": "b", "sessionId": session, "cwd": "/"}), "session_claimed");
        }
        sandbox.write("gate", "");
        client.result(turn);
        assert_eq!(history_text(&client.history(&session)), "one, two");
    }
}

#[test]
fn a_new_session_whose_id_another_agent_holds_is_refused_and_kept_apart() {
    let (_sandbox, _runtime, mut client, mut holder) = puppet_scene(1, &[]);
    holder.say("s", "mine");
    client.chunk();
    let mut intruder = Puppet::start(&mut client, "b");
    intruder.handshake(&mut client, "b", 1);
    let created = client.send("sessionNew", json!({"agentId": "b", "cwd": "/"}));
    intruder.serve("session/new", json!({"sessionId": "s"}));
    client.refusal(created, "session_claimed");
    intruder.say("s", "theirs");
    let event = client.frame("the other agent speaks", |frame| said(frame) == Some("theirs"));
    assert_eq!((event.get("sessionId"), event.get("sequence")), (None, None));
    assert_eq!(history_text(&client.history("s")), "mine");
    assert_eq!(client.call("agentForSession", open("s")), "a");
}

#[test]
fn a_closed_session_is_free_for_another_agent() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let session = client.start_session("b", "v2");
    client.call("acpRequest", json!({"agentId": "b", "method": "session/close", "params": {"sessionId": session}}));
    assert_eq!(client.call("agentForSession", open(&session)), Value::Null);
    client.start("a", "v1", &[]);
    client.call("sessionResume", open(&session));
}

#[test]
fn options_and_modes_reach_history_in_one_shape() {
    for (engine, ids) in [("v1", json!(["model", "mode"])), ("v2", json!(["model"]))] {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let first = parse(text(&client.history(&session)[0]["line"]))["params"]["update"].take();
        assert_eq!(
            (text(&first["sessionUpdate"]), &first["_meta"]["alwith"]["synthetic"]),
            ("config_option_update", &json!(true))
        );
        assert_eq!(pluck(items(&first["configOptions"]), "configId"), ids);

        let set = |id: &str, value: &str| json!({"agentId": "a", "sessionId": session, "configId": id, "value": value});
        let mut options = client.call("setConfigOption", set("model", "large"));
        assert_eq!((pluck(items(&options), "configId"), text(&options[0]["currentValue"])), (ids, "large"));
        assert_eq!(client.fails("setConfigOption", set("model", "huge"))["message"], "no such value");
        if engine == "v1" {
            options = client.call("setConfigOption", set("mode", "auto"));
            assert_eq!(pluck(items(&options), "currentValue"), json!(["large", "auto"]));
            assert_eq!(options[1]["_meta"]["alwith"]["legacy"], true);
        }
        assert_eq!(updates(&client, "config_option_update").pop().unwrap()["configOptions"], options);
    }
}

#[test]
fn an_option_is_set_in_the_form_of_its_version() {
    for (acp, value, kind) in [
        (1, json!("x"), Value::Null),
        (1, json!(true), json!("boolean")),
        (2, json!("x"), json!("id")),
        (2, json!(true), json!("boolean")),
    ] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(acp, &[]);
        let call =
            client.send("setConfigOption", json!({"agentId": "a", "sessionId": "s", "configId": "c", "value": value}));
        let params = puppet.serve("session/set_config_option", json!({"configOptions": []}));
        assert_eq!((text(&params["configId"]), &params["value"], &params["type"]), ("c", &value, &kind));
        assert_eq!(client.result(call), json!([]));
    }
}

#[test]
fn a_late_update_during_another_sessions_creation_leaves_a_stored_one_as_it_was() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    puppet.say("s", "kept");
    let close = json!({"agentId": "a", "method": "session/close", "params": {"sessionId": "s"}});
    let closed = client.send("acpRequest", close);
    puppet.serve("session/close", json!({}));
    client.result(closed);
    let (history, listing) = (client.history("s"), client.call("sessions", json!({}))[0].take());

    let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/elsewhere"}));
    let request = puppet.expect("session/new");
    puppet.update("s", json!({"sessionUpdate": "session_info_update", "title": "late"}));
    puppet.say("t", "early");
    puppet.answer(&request, json!({"sessionId": "t"}));
    client.result(created);
    assert_eq!((client.history("s"), client.call("sessions", json!({}))[1].take()), (history, listing));
    assert_eq!(history_text(&client.history("t")), "early");
}

#[test]
fn a_creation_that_fails_leaves_no_session() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    let request = puppet.expect("session/new");
    puppet.say("ghost", "early");
    puppet.reject(&request, json!({"code": -32603, "message": "no"}));
    client.error(created);
    for list in ["sessions", "runStates"] {
        assert_eq!(pluck(items(&client.call(list, json!({}))), "sessionId"), json!(["s"]));
    }
}
