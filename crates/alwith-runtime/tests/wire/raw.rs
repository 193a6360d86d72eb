//! Applications that speak ACP themselves, through `send`, `acpRequest` and `acpNotify`.

use crate::scene::*;

/// Waits for the agent's answer to a raw request.
#[track_caller]
fn answer(client: &mut Client, id: Value) -> Value {
    let answers = |event: &Value| {
        let frames = items(&event["lines"]).iter().map(|line| parse(text(line)));
        frames.into_iter().find(|frame| frame["id"] == id && frame.get("method").is_none())
    };
    answers(&client.frame("a raw answer", |frame| frame["type"] == "inbound" && answers(frame).is_some())).unwrap()
}

#[test]
fn send_writes_its_line_verbatim() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let mut puppet = Puppet::start(&mut client, "a");
    let line = r#"{ "method" : "_m", "params":{"n":1.50,"s":"\u00e9"},"jsonrpc":"2.0" }"#;
    assert_eq!(client.call("send", json!({"agentId": "a", "line": line})), Value::Null);
    assert_eq!(puppet.receive_line(), line);
    assert_eq!(client.event("outbound")["line"], line);
    let wire = client.event("wire");
    assert_eq!((&wire["outbound"], &wire["lines"]), (&json!(true), &json!([line])));

    for line in ["", "hello", "42", "[]", &format!("{line}\n{line}"), "{\n\"method\":\"_m\"}"] {
        assert_eq!(client.fails("send", json!({"agentId": "a", "line": line}))["code"], -32602, "{line}");
    }
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn raw_traffic_drives_history_and_run_states() {
    for (engine, version) in [("v1", 1), ("v2", 2)] {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        client.start("a", engine, &[]);
        client.call("send", raw(json!({"id": 1, "method": "initialize", "params": {"protocolVersion": version}})));
        assert_eq!(answer(&mut client, json!(1))["result"]["protocolVersion"], version);
        client
            .call("send", raw(json!({"id": 2, "method": "session/new", "params": {"cwd": "/raw", "mcpServers": []}})));
        let session = text(&answer(&mut client, json!(2))["result"]["sessionId"]).to_owned();
        assert_eq!(client.run_state(&session)["cwd"], "/raw");

        let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": "ask"}]});
        client.call("send", raw(json!({"id": 3, "method": "session/prompt", "params": params})));
        let request = client.event("acpAgentRequest");
        client.await_state(&session, "state", "requires_action");
        let reply = raw(json!({"id": request["id"], "result": allowed()}));
        client.call("send", reply.clone());
        client.event("requestSettled");
        client.refused("send", reply, "request_settled");
        client.await_state(&session, "state", "done");
        assert!(answer(&mut client, json!(3))["result"].is_object());

        let history = client.history(&session);
        assert_numbered(&history, 0);
        assert_eq!(history_text(&history), "allow");
        assert_eq!(updates(&client, "user_message").len(), 1);
        assert_eq!(client.turn("a", &session, "wrapped")["stopReason"], "end_turn");
    }
}

#[test]
fn inbound_lacks_the_answers_to_the_runtime_and_wire_has_everything() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    assert!(client.events("inbound").is_empty());
    assert_eq!(pluck(client.events("wire"), "outbound"), json!([true, false, true, false]));
    client.call("send", raw(json!({"id": 1, "method": "_m"})));
    puppet.serve("_m", json!("yours"));
    assert_eq!(answer(&mut client, json!(1))["result"], "yours");
}

#[test]
fn a_repeated_initialize_is_answered_from_the_cache_unless_it_offers_less() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let cached = client.call("initialize", json!({"agentId": "a"}));
    let request = |version: u8| json!({"agentId": "a", "id": "again", "method": "initialize", "params": {"protocolVersion": version}});
    assert_eq!(client.call("acpRequest", request(2)), cached);
    client.call("send", raw(request(2)));
    assert_eq!(answer(&mut client, json!("again"))["result"], cached);
    client.refused("acpRequest", request(1), "unsupported");
    client.refused("send", raw(request(1)), "unsupported");
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn a_chosen_id_is_used_on_the_wire_and_guarded_while_open() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    client.start_session("a", "v1");
    let hang = |id: &Value| json!({"agentId": "a", "method": "_hang", "id": id});
    for id in [json!(7), json!("7"), json!(7)] {
        let call = client.send("acpRequest", hang(&id));
        client.refused("acpRequest", hang(&id), "id_in_use");
        client.refused("send", raw(hang(&id)), "id_in_use");
        client.call("acpNotify", json!({"agentId": "a", "method": "$/cancel_request", "params": {"requestId": id}}));
        assert_eq!(client.error(call)["code"], -32800);
    }
    client.refused("acpRequest", hang(&json!("alwith-99")), "id_in_use");
    client.refused("send", raw(hang(&json!("alwith-99"))), "id_in_use");
    assert_eq!(client.fails("acpRequest", hang(&json!({})))["code"], -32602);
    let params = json!({"nested": [1.5, "你好", null]});
    assert_eq!(client.call("acpRequest", json!({"agentId": "a", "method": "_echo", "params": params})), params);
}

#[test]
fn a_raw_load_is_held_to_the_same_rules() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let _other = Puppet::with_session(&mut client, "b", 1, "theirs");
    open_turn(&mut client, &mut puppet);
    for (session, reason) in [("s", "turn_running"), ("theirs", "session_claimed")] {
        let load =
            json!({"agentId": "a", "id": 1, "method": "session/load", "params": {"sessionId": session, "cwd": "/"}});
        client.refused("acpRequest", load.clone(), reason);
        client.refused("send", raw(load), reason);
    }
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn a_write_that_fails_reaches_the_caller_and_inbound() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let mut puppet =
        Puppet::launch(&mut client, json!({"agentId": "a", "launch": {"engine": "v1", "args": ["--deaf"]}}));
    puppet.close_stdin();
    puppet.flush(&mut client);
    assert_eq!(client.fails("send", raw(json!({"method": "_m"})))["code"], -32000);
    let report = parse(lines_of(client.events("inbound")).pop().unwrap());
    assert_eq!(report["method"], "_alwith/runtimeError");
    assert!(report["params"]["message"].is_string());
    assert_eq!(client.fails("initialize", json!({"agentId": "a"}))["code"], -32000);
}
