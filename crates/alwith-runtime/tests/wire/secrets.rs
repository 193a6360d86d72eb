//! Secrets reach the agent, and no file, log, event or command line.

use std::fs;

use crate::scene::*;

const SECRET: &str = "hunter2-secret";

#[track_caller]
fn assert_kept_out(sandbox: &Sandbox, client: &mut Client) {
    client.catch_up();
    client.history("s");
    for frame in &client.frames {
        assert!(!frame.to_string().contains(SECRET), "{frame}");
    }
    assert!(stores(sandbox, "session/new") && !stores(sandbox, SECRET));
    assert!(!sandbox.log().contains(SECRET));
    for pid in sandbox.processes() {
        assert!(!fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default().contains(SECRET));
    }
}

fn servers() -> Value {
    json!([
        {"name": "local", "command": format!("/{SECRET}"), "args": [SECRET], "env": [{"name": "KEY", "value": SECRET}]},
        {"name": "remote", "type": "http", "url": SECRET, "headers": [{"name": "Authorization", "value": SECRET}]},
    ])
}

#[test]
fn the_wrapped_methods_keep_secrets_out() {
    for acp in [1, 2] {
        let (sandbox, _runtime, mut client) = scene(&[]);
        let mut puppet =
            Puppet::launch(&mut client, json!({"agentId": "a", "launch": {"engine": "v1", "env": {"KEY": SECRET}}}));
        assert_eq!(puppet.process["env"]["KEY"], SECRET);

        // These two wait for the handshake, which is another place to hold a secret.
        let login = client.send("login", json!({"agentId": "a", "methodId": "key", "meta": {"key": SECRET}}));
        let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/", "mcpServers": servers()}));
        client.catch_up();
        let capabilities = json!({"loadSession": true, "sessionCapabilities": {"resume": {}, "fork": {}},
            "mcpCapabilities": {"http": true}, "session": {"fork": {}, "mcp": {"stdio": {}, "http": {}}}});
        puppet.serve(
            "initialize",
            json!({"protocolVersion": acp, "agentCapabilities": capabilities, "capabilities": capabilities}),
        );
        let params = puppet.serve(if acp == 1 { "authenticate" } else { "auth/login" }, json!({}));
        assert_eq!(params, json!({"methodId": "key", "_meta": {"key": SECRET}}));
        assert_eq!(puppet.serve("session/new", json!({"sessionId": "s"}))["mcpServers"][1], servers()[1]);
        [login, created].into_iter().for_each(|call| _ = client.result(call));

        for method in ["sessionLoad", "sessionResume", "sessionFork"] {
            let call =
                client.send(method, json!({"agentId": "a", "sessionId": "s", "cwd": "/", "mcpServers": servers()}));
            let request = puppet.receive();
            assert_eq!(request["params"]["mcpServers"][1], servers()[1]);
            puppet.answer(&request, json!({"sessionId": "copy"}));
            client.result(call);
        }
        let outbound = parse(text(&client.events("outbound").pop().unwrap()["line"]));
        assert_eq!(outbound["params"]["mcpServers"], json!([{"name": "local"}, {"name": "remote"}]));

        puppet.send(json!({"id": 0, "method": "elicitation/create", "params": {"sessionId": "s", "mode": "form"}}));
        client.event("acpAgentRequest");
        let result = json!({"action": "accept", "content": {"password": SECRET}});
        client.call("acpRespond", json!({"agentId": "a", "id": 0, "result": result}));
        assert_eq!(puppet.receive()["result"], result);
        assert_kept_out(&sandbox, &mut client);
    }
}

#[test]
fn raw_traffic_keeps_secrets_out() {
    let (sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let requests = ["authenticate", "auth/login", "providers/set"].map(|method| (method, json!({"key": SECRET})));
    let with_servers = ["session/new", "session/load", "session/resume", "session/fork"]
        .map(|method| (method, json!({"sessionId": "s", "cwd": "/", "mcpServers": servers()})));
    for (method, params) in requests.into_iter().chain(with_servers) {
        let request = json!({"id": 1, "method": method, "params": params});
        let mut wrapped = request.clone();
        wrapped["agentId"] = "a".into();
        for (way, call) in [("send", raw(request)), ("acpRequest", wrapped.clone()), ("acpNotify", wrapped)] {
            client.send(way, call);
            let received = puppet.expect(method);
            assert_eq!(received["params"], params);
            if way != "acpNotify" {
                puppet.reject(&received, json!({"code": -32603, "message": "no"}));
            }
            puppet.flush(&mut client);
        }
    }
    let escaped = format!(r#"{{"jsonrpc":"2.0","id":2,"method":"providers\/set","params":{{"key":"{SECRET}"}}}}"#);
    client.call("send", json!({"agentId": "a", "line": escaped}));
    assert_eq!(puppet.receive_line(), escaped);

    puppet.send(json!({"id": 0, "method": "elicitation/create", "params": {"mode": "form", "requestId": 2}}));
    client.event("acpAgentRequest");
    client.call("send", raw(json!({"id": 0, "result": {"action": "accept", "content": {"password": SECRET}}})));
    assert_eq!(puppet.receive()["result"]["content"]["password"], SECRET);
    assert_kept_out(&sandbox, &mut client);
}

#[test]
fn a_refused_request_leaves_no_secret_behind() {
    let (sandbox, _runtime, mut client, _puppet) = puppet_scene(1, &[]);
    let start = |agent: &str, cwd: &str| json!({"agentId": agent, "launch": {"engine": "v1", "cwd": cwd, "env": {"KEY": SECRET}}});
    client.refused("start", start("a", "/"), "agent_running");
    client.refused("start", start("b", "/no/such/folder"), "spawn_failed");
    client.refused("login", json!({"agentId": "b", "methodId": "key", "meta": {"key": SECRET}}), "no_agent");
    client.fails("send", json!({"agentId": "a", "line": format!(r#"{{"method":"authenticate","params":"{SECRET}"#)}));
    assert_kept_out(&sandbox, &mut client);
}

#[test]
fn neither_the_token_nor_the_secret_of_a_client_is_in_the_journal() {
    let (sandbox, runtime, _) = scene(&[]);
    let (mut client, _) = resuming(runtime.port());
    client.start_session("a", "v1");
    runtime.terminate();
    assert!(!stores(&sandbox, TOKEN) && !stores(&sandbox, "the-secret-of-this-client"));
    assert!(!sandbox.log().contains(TOKEN));
}
