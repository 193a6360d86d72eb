//! The built-in engine, which needs no table.

use serde_json::json;
use testkit::Sandbox;

use crate::shell::{Running, command, finish};

fn demo(sandbox: &Sandbox, flags: &[&str]) -> std::process::Command {
    let mut run = command(sandbox, &[&["run", "demo", "What is here?"], flags].concat());
    run.env_remove("ALWITH_RUNTIME_ENGINES");
    run
}

#[test]
fn it_lists_the_directory_only_when_allowed() {
    let sandbox = Sandbox::new();
    sandbox.write("my project/笔记.txt", "");
    let flags = ["--cwd", "my project", "--set", "pace=instant"];
    let allowed = finish(demo(&sandbox, &[&flags[..], &["--allow"]].concat()), "").with(0, "1. Say hello");
    assert!(allowed.stdout.contains("no model and no key") && allowed.stdout.contains("`笔记.txt`"), "{allowed:?}");
    let denied = finish(demo(&sandbox, &flags), "").with(0, "✗ List the working directory");
    assert!(!format!("{denied:?}").contains("笔记"));
}

#[test]
fn it_can_be_cancelled() {
    let sandbox = Sandbox::new();
    let mut run = Running::at_terminal(demo(&sandbox, &[]));
    run.read_to("y/n: ");
    run.write("\x03");
    run.read_to("The turn was cancelled.");
    assert_eq!(run.code(), 130);
}

#[test]
fn a_new_process_resumes_its_session() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().without("ALWITH_RUNTIME_ENGINES").ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "demo");
    client.call("stop", json!({"agentId": "a"}));
    let chat = finish(command(&sandbox, &["attach", &session, "--allow"]), "Once more\n").with(0, "✓ List");
    assert!(chat.stdout.contains("> Once more"), "{chat:?}");
}

#[test]
fn it_takes_what_a_program_would_send_to_a_real_agent() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().without("ALWITH_RUNTIME_ENGINES").ws();
    let mut client = runtime.connect();
    client.call("start", json!({"agentId": "a", "launch": {"engine": "demo"}}));
    let servers = ["http", "sse"].map(|kind| json!({"type": kind, "name": kind, "url": "unused"}));
    let params = json!({"agentId": "a", "cwd": "/", "mcpServers": servers, "additionalDirectories": ["/"],
        "systemPrompt": {"mode": "append", "content": []}});
    let session = client.call("sessionNew", params)["sessionId"].take();
    client
        .call("setConfigOption", json!({"agentId": "a", "sessionId": session, "configId": "pace", "value": "instant"}));
    let prompt = ["image", "audio", "resource"].map(|kind| json!({"type": kind}));
    client.send("prompt", json!({"agentId": "a", "sessionId": session, "prompt": prompt}));
    assert_eq!(client.event("acpAgentRequest")["method"], "session/request_permission");
}
