//! Turns, and the ways in which an engine is started.

use std::fs;

use crate::steps::*;

#[test]
fn a_turn_asks_floods_and_is_found_again() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    for engine in ["v1", "v2"] {
        let id = open(&mut client, sandbox.root(), engine);
        client.tell(&id, "first", "say 你好 ; ask");
        let question = client.question(&id)["questionId"].take();
        client.call("conversationAnswer", json!({"conversationId": id, "questionId": question, "response": "allow"}));
        assert_eq!(answer(&mut client, &id, "first"), "你好allow");

        // More than a pipe holds, and more than a keeper sends without an acknowledgement.
        client.forget();
        answer_to(&mut client, &id, "flood 1500 1000");
        let text = client.text();
        assert!(text.split_whitespace().eq((0..1500).map(|number| number.to_string())));
    }
    assert_eq!(client.call("conversations", json!({"text": "你好"}))["items"].as_array().unwrap().len(), 2);
}

#[test]
fn a_cmd_engine_runs_from_a_path_with_spaces_and_chinese() {
    let sandbox = Sandbox::new();
    // What npm writes for a package's command.
    let shim = sandbox.write("我的 工具/my agent.cmd", "@ECHO off\r\n\"%~dp0agent.exe\" %*\r\n");
    let tools = shim.parent().unwrap();
    fs::copy(testkit::agent_binary(), tools.join("agent.exe")).unwrap();
    let project = sandbox.path("我的 项目");
    fs::create_dir(&project).unwrap();
    let engines = json!({
        "by-path": {"command": shim, "args": ["--record", "记录 1.txt"]},
        "by-name": {"command": "my agent", "args": ["--record", "记录 2.txt"], "env": {"Path": tools}},
    });
    let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).ws();
    let mut client = runtime.connect();

    for (engine, record) in [("by-path", "记录 1.txt"), ("by-name", "记录 2.txt")] {
        let id = open(&mut client, &project, engine);
        assert_eq!(answer_to(&mut client, &id, "say 你好"), "你好");
        assert!(fs::read_to_string(project.join(record)).unwrap().contains("你好"));
        client.act(&id, "conversationStop");
        eventually("no agent is left", || sandbox.processes() == [runtime.pid()]);
    }
}
