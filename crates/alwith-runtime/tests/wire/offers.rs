//! An agent is sent only what it has offered to take.

use crate::scene::*;

/// A puppet that has answered the handshake with these capabilities.
fn offering(client: &mut Client, acp: u8, capabilities: Value, launch: Value) -> Puppet {
    let mut puppet = Puppet::launch(client, json!({"agentId": "a", "launch": launch}));
    let call = client.send("initialize", json!({"agentId": "a"}));
    let field = if acp == 1 { "agentCapabilities" } else { "capabilities" };
    puppet.serve("initialize", json!({"protocolVersion": acp, field: capabilities}));
    client.result(call);
    puppet
}

fn session(field: &str, value: Value) -> Value {
    json!({"agentId": "a", "cwd": "/", field: value})
}

#[test]
fn content_and_directories_that_were_not_offered_are_refused_and_not_sent() {
    let v1 = json!({"promptCapabilities": {"audio": true, "image": false}});
    for (acp, capabilities) in [(1, v1), (2, json!({"session": {"prompt": {"audio": {}}}}))] {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let mut puppet = offering(&mut client, acp, capabilities, json!({"engine": "v1"}));
        let refusal = client.refused("sessionNew", session("additionalDirectories", json!(["/more"])), "unsupported");
        assert_mentions(&refusal, "additionalDirectories");
        let created = client.send("sessionNew", session("additionalDirectories", json!([])));
        assert_eq!(puppet.serve("session/new", json!({"sessionId": "s"})), json!({"cwd": "/", "mcpServers": []}));
        client.result(created);

        let prompt =
            |kind| json!({"agentId": "a", "sessionId": "s", "prompt": [{"type": "resource_link"}, {"type": kind}]});
        assert_mentions(&client.refused("prompt", prompt("image"), "unsupported"), "images");
        assert_mentions(&client.refused("prompt", prompt("resource"), "unsupported"), "block 2");
        client.send("prompt", prompt("audio"));
        assert_eq!(puppet.expect("session/prompt")["params"]["prompt"], prompt("audio")["prompt"]);
    }
}

#[test]
fn an_mcp_server_of_a_type_that_was_not_offered_is_named_without_its_secrets() {
    let v2 = json!({"session": {"mcp": {"http": {}}}});
    for (acp, capabilities, refused) in
        [(1, json!({"mcpCapabilities": {"http": true}}), ["sse", "acp"]), (2, v2, ["sse", "stdio"])]
    {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let mut puppet = offering(&mut client, acp, capabilities, json!({"engine": "v1"}));
        let with = |kind| session("mcpServers", json!([{"name": "tickets", "type": kind, "url": "hush"}]));
        for kind in refused {
            let message = client.refused("sessionNew", with(kind), "unsupported");
            assert!(message.contains("tickets") && message.contains(kind) && !message.contains("hush"), "{message}");
        }
        for kind in ["http", "_custom"] {
            client.send("sessionNew", with(kind));
            assert_eq!(puppet.expect("session/new")["params"]["mcpServers"][0]["type"], kind);
        }
    }
}

#[test]
fn the_command_of_an_mcp_server_is_looked_up_as_the_agent_would() {
    for (acp, capabilities) in [(1, json!({})), (2, json!({"session": {"mcp": {"stdio": {}}}}))] {
        let (sandbox, _runtime, mut client) = scene(&[]);
        for directory in ["agents", "servers"] {
            std::fs::create_dir(sandbox.path(directory)).unwrap();
            std::os::unix::fs::symlink("/bin/sh", sandbox.path(directory).join("tool")).unwrap();
        }
        let launch = json!({"engine": "v1", "env": {"PATH": sandbox.path("agents")}});
        let mut puppet = offering(&mut client, acp, capabilities, launch);
        let with = |command: &str, env: Value| json!({"agentId": "a", "cwd": sandbox.root(), "mcpServers": [{"name": "tickets", "command": command, "env": env}]});
        for (command, env, found) in [
            ("tool", json!([]), "agents/tool"),
            ("tool", json!([{"name": "PATH", "value": "servers"}]), "servers/tool"),
            ("servers/tool", json!([]), "servers/tool"),
        ] {
            client.send("sessionNew", with(command, env));
            assert_eq!(puppet.expect("session/new")["params"]["mcpServers"][0]["command"], json!(sandbox.path(found)));
        }
        let missing = client.send("sessionNew", with("absent", json!([])));
        match acp {
            1 => assert_eq!(puppet.expect("session/new")["params"]["mcpServers"][0]["command"], "absent"),
            _ => assert_mentions(text(&client.error(missing)["message"]), r#""tickets" is not on PATH"#),
        }
    }
}
