//! `attach` and `acp` on conversations that the runtime keeps, and what the commands say of a missing login.

use serde_json::{Value, json};
use testkit::{Client, Puppet, Sandbox, agent_binary};

use crate::shell::{Running, cli, command, finish};

fn open(client: &mut Client, launch: Value) -> String {
    let opened = client.call("conversationOpen", json!({"key": "job", "launch": launch, "checkpoints": false}));
    opened["conversationId"].as_str().unwrap().into()
}

#[test]
fn attach_finds_a_conversation_by_key_or_id_and_keeps_its_mode_in_a_new_agent() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let id = open(&mut client, json!({"engine": "v1", "cwd": "/", "args": ["--record", sandbox.path("frames")]}));
    assert_eq!(finish(command(&sandbox, &["attach", "job"]), "say one\n").with(0, "").stdout, "one\n");
    client.call("conversationSetOption", json!({"conversationId": id, "configId": "mode", "value": "auto"}));
    client.call("conversationStop", json!({"conversationId": id}));
    sandbox.write("frames", "");

    assert_eq!(finish(command(&sandbox, &["attach", &id]), "say two\n").with(0, "").stdout, "one\ntwo\n");
    let frames = std::fs::read_to_string(sandbox.path("frames")).unwrap();
    let (before_prompt, _) = frames.split_once("session/prompt").unwrap();
    assert!(before_prompt.lines().any(|line| line.contains("session/set_") && line.contains("auto")), "{frames}");

    cli(&sandbox, &["attach", "no-such-key"]).with(1, "no session");
    assert_eq!(client.call("conversations", json!({}))["items"].as_array().unwrap().len(), 1);
}

#[test]
fn attach_resumes_a_session_whose_launch_a_restart_has_forgotten() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    client.start("a", "v1", &["word"]);
    let session = client.new_session("a");
    client.turn("a", &session, "say past");
    client.call("stop", json!({"agentId": "a"}));
    runtime.kill();
    let _runtime = sandbox.runtime().ws();
    assert_eq!(finish(command(&sandbox, &["attach", &session]), "say on\n").with(0, "").stdout, "past\non\n");
}

#[test]
fn a_question_that_names_only_a_subagents_tool_has_that_tools_title() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
    puppet.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": "child"}));
    puppet.update("child", json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Delete the build"}));
    let options = json!([{"optionId": "no", "name": "No", "kind": "reject_once"}]);
    let params = json!({"sessionId": "child", "toolCall": {"toolCallId": "t"}, "options": options});
    puppet.send(json!({"id": 0, "method": "session/request_permission", "params": params}));
    client.event("acpAgentRequest");
    cli(&sandbox, &["attach", "s", "--deny"]).with(0, "Denied: Delete the build");
}

#[test]
fn attach_says_that_earlier_turns_were_removed() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(["--max-session-history", "1MiB"]).ws();
    let mut client = runtime.connect();
    let id = open(&mut client, json!({"engine": "v2", "cwd": "/"}));
    client.call("conversationSend", json!({"conversationId": id, "prompt": "noise 150 16000", "id": "t"}));
    client.call("conversationTurn", json!({"conversationId": id, "turnId": "t", "wait": true}));
    testkit::eventually("the turn is cut", || {
        client.call("conversationHistory", json!({"conversationId": id}))["removed"] == true
    });
    cli(&sandbox, &["attach", "job"]).with(0, "Earlier turns were removed");
}

#[test]
fn attach_says_how_to_log_in() {
    let sandbox = Sandbox::new();
    let engines = json!({"locked": {"command": agent_binary(), "args": ["--auth"]}});
    let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).ws();
    open(&mut runtime.connect(), json!({"engine": "locked", "cwd": "/"}));
    cli(&sandbox, &["attach", "job"]).with(1, "Log in with locked's own command line");
}

#[test]
fn an_editor_loads_a_session_across_a_switch_and_its_agent_ends_with_the_editor() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let id = open(&mut client, json!({"engine": "v1", "cwd": "/"}));
    client.call("conversationSend", json!({"conversationId": id, "prompt": "say first", "id": "t"}));
    let turn = client.call("conversationTurn", json!({"conversationId": id, "turnId": "t", "wait": true}));
    let session = &turn["sessionId"];
    client.call("conversationSwitch", json!({"conversationId": id, "launch": {"engine": "v2"}}));
    client.call("conversationStop", json!({"conversationId": id}));

    let mut editor = Running::piped(command(&sandbox, &["acp", "v2"]));
    let mut ask = |id: &str, method: &str, params| {
        editor.write(&format!("{}\n", json!({"id": id, "method": method, "params": params})));
        editor.read_to(&format!(r#""id":"{id}","result""#))
    };
    ask("a", "initialize", json!({"protocolVersion": 1}));
    let history = ask("b", "session/load", json!({"sessionId": session, "cwd": "/", "mcpServers": []}));
    assert!(history.contains(r#""text":"first""#), "{history}");
    let prompt = json!([{"type": "text", "text": "; say second"}]);
    let updates = ask("c", "session/prompt", json!({"sessionId": session, "prompt": prompt}));
    assert!(updates.lines().any(|line| line.contains(&session.to_string()) && line.contains("second")), "{updates}");
    editor.close_stdin();
    assert_eq!(editor.code(), 0);
    assert_eq!(client.call("agents", json!({})), json!([]));
}
