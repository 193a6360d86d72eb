//! `ps`, `logs`, `stop` and `attach`, which find the running runtime.

use serde_json::json;
use testkit::{Puppet, Sandbox, TOKEN, parse, process};

use crate::shell::{Running, cli, command, finish};

#[test]
fn without_a_runtime_they_say_how_to_start_one() {
    let sandbox = Sandbox::new();
    for args in [&["ps"][..], &["logs", "s"], &["stop", "s"], &["attach", "s"], &["acp", "v1"]] {
        cli(&sandbox, args).with(1, "--listen ws://");
    }
    let runtime = sandbox.runtime().ws();
    let mut wrong = command(&sandbox, &["ps", "--url", runtime.url()]);
    wrong.env("ALWITH_RUNTIME_TOKEN", "not-the-token");
    finish(wrong, "").with(1, "refused the token");
    runtime.kill();
    cli(&sandbox, &["ps"]).with(1, "is gone); start one");
}

#[test]
fn ps_lists_what_lives_or_wants_attention() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let old = client.start_session("old", "v1");
    client.call("stop", json!({"agentId": "old"}));
    let session = client.start_session("a", "v2");
    client.prompt("a", &session, "title Plans\x1b[2J; ask");
    client.await_state(&session, "state", "requires_action");
    client.start("bare", "v1", &[]);

    let rows = parse(&cli(&sandbox, &["ps", "--json"]).with(0, "").stdout);
    let listed = |field| rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect::<Vec<_>>();
    assert_eq!(listed("sessionId"), [json!(session), json!(null)]);
    assert_eq!(listed("pid"), [client.pid("a"), client.pid("bare")]);

    let mut remote = command(&sandbox, &["ps", "--all", "--journal", "elsewhere", "--url", runtime.url()]);
    remote.env("ALWITH_RUNTIME_TOKEN", TOKEN);
    let table = finish(remote, "").with(0, "").stdout;
    let row = table.lines().find(|row| row.starts_with(&session)).unwrap();
    assert!(row.contains("requires_action  v2") && row.ends_with(" Plans") && table.contains(&old), "{table}");
}

#[test]
fn logs_prints_markdown_or_json_and_follows_to_the_agents_end() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "v1");
    client.turn("a", &session, "say one");
    client.turn("a", &session, "flood 2");
    let markdown = "## User\n\nsay one\n\n## Agent\n\none\n\n## User\n\nflood 2\n\n## Agent\n\n0 1 \n";
    assert_eq!(cli(&sandbox, &["logs", &session[..3]]).with(0, "").stdout, markdown);
    assert_eq!(cli(&sandbox, &["logs", &session, "--json"]).json_lines(), client.history(&session));

    let mut follow = Running::piped(command(&sandbox, &["logs", &session, "--follow"]));
    follow.read_to("0 1 ");
    client.turn("a", &session, "flood 3");
    assert_eq!(follow.read_to("2 "), "\n\n## User\n\nflood 3\n\n## Agent\n\n0 1 2 ");
    client.call("stop", json!({"agentId": "a"}));
    assert_eq!(follow.code(), 0);

    client.start_session("b", "v1");
    cli(&sandbox, &["logs", "s"]).with(1, "2 sessions begin");
    cli(&sandbox, &["logs", "x"]).with(1, "no session");
}

#[test]
fn stop_needs_force_only_for_an_agent_that_somebody_owns() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let (owned, orphan) = (client.start_session("a", "v1"), client.start_session("b", "v1"));
    let pids = [client.pid("a"), client.pid("b")];
    client.call("releaseSession", json!({"sessionId": orphan}));

    cli(&sandbox, &["stop", &owned]).with(1, "--force");
    cli(&sandbox, &["stop", &orphan]).with(0, "");
    assert_eq!(pids.map(process::is_alive), [true, false]);
    cli(&sandbox, &["stop", "a", "--force"]).with(0, "");
    assert!(!process::is_alive(pids[0]));
    cli(&sandbox, &["stop", &owned]).with(1, "no live agent");
}

#[test]
fn attach_answers_an_open_question_chats_and_leaves_a_turn_running() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "v1");
    let turn = client.prompt("a", &session, "flood 3; ask");
    client.event("acpAgentRequest");

    let mut chat = Running::at_terminal(command(&sandbox, &["attach", &session]));
    assert_eq!(chat.read_to("y/n: ").matches("0 1 2 ").count(), 1);
    chat.write("y\n");
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
    chat.read_to("allow\r\n");
    chat.read_to("> ");
    chat.write("flood 2; hang\n");
    chat.read_to("0 1 ");
    chat.write("\x03");
    chat.read_to("The turn was cancelled.");
    chat.read_to("> ");
    chat.write("flood 4; hang\n");
    chat.read_to("2 3 ");
    chat.write("\x04");
    assert_eq!(chat.code(), 0);
    assert_eq!(client.await_state(&session, "owner", "")["state"], "running");

    let mut chat = Running::at_terminal(command(&sandbox, &["attach", &session]));
    chat.read_to("2 3 ");
    client.call("attachSession", json!({"sessionId": session}));
    chat.read_to("taken this session over");
    assert_eq!(chat.code(), 1);
}

#[test]
fn attach_takes_a_scripts_prompts_in_turn_and_revives_an_agent_that_is_gone() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "v2");
    client.turn("a", &session, "say past");
    client.call("stop", json!({"agentId": "a"}));
    let chat =
        finish(command(&sandbox, &["attach", &session]), "say one\r\nsay two; fail\n").with(1, "the model failed");
    assert_eq!(chat.stdout, "past\none\ntwo\n");
    let stored = cli(&sandbox, &["logs", &session, "--json"]).stdout;
    assert!(stored.contains(r#"say one\""#), "a Windows line ending is no part of the prompt: {stored}");
}

#[test]
fn a_failed_turn_is_told_once_and_the_chat_goes_on() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    for engine in ["v1", "v2"] {
        let session = client.start_session(engine, engine);
        let chat = finish(command(&sandbox, &["attach", &session]), "fail\nrefuse\nsay on\n").with(0, "is refused");
        assert_eq!((chat.stdout.as_str(), chat.stderr.matches("the model failed").count()), ("on\n", 1));
        assert!(cli(&sandbox, &["logs", &session]).stdout.contains("The turn failed: the model failed"));
    }
}

#[test]
fn attach_and_logs_carry_on_across_a_crash_and_ctrl_c_works_meanwhile() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let session = runtime.connect().start_session("a", "v1");
    let mut follow = Running::piped(command(&sandbox, &["logs", &session, "--follow"]));
    let mut chat = Running::at_terminal(command(&sandbox, &["attach", &session]));
    chat.read_to("> ");
    chat.write("flood 2; wait go; flood 3; hang\n");
    chat.read_to("0 1 ");
    follow.read_to("0 1 ");
    runtime.kill();
    chat.read_to("waiting for it to come back");
    sandbox.write("go", "");
    let runtime = sandbox.runtime().ws();
    chat.read_to("1 2 ");
    assert_eq!(follow.read_to("2 "), "0 1 2 ");

    runtime.kill();
    chat.read_to("waiting for it to come back");
    chat.write("\x03");
    chat.read_to("again quits");
    chat.write("\x03");
    assert_eq!(chat.code(), 130);
}

#[test]
fn a_question_shows_the_whole_edit_that_an_earlier_update_described() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
    let diff = json!({"type": "diff", "path": "/f", "newText": "line\n".repeat(20) + "last\n"});
    let update = json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Write f", "content": [diff]});
    puppet.send(json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}));
    let options = json!([{"optionId": "always", "name": "Always", "kind": "allow_always"}]);
    let params = json!({"sessionId": "s", "toolCall": {"toolCallId": "t"}, "options": options});
    puppet.send(json!({"id": 0, "method": "session/request_permission", "params": params}));
    client.event("acpAgentRequest");

    let mut chat = Running::at_terminal(command(&sandbox, &["attach", "s"]));
    let question = chat.read_to("y/n: ");
    assert!(question.contains("? Write f\r\n  add /f") && question.contains("+last"), "{question}");
    chat.write("y\n");
    chat.read_to("y/n: ");
    chat.write("n\n");
    assert_eq!(puppet.receive()["result"]["outcome"]["outcome"], "cancelled", "y grants no standing permission");
}

#[test]
fn attach_fills_in_a_questionnaire() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let mut puppet = Puppet::with_session(&mut client, "a", 2, "s");
    let properties = json!({"name": {"type": "string"}, "age": {"type": "integer"}, "note": {"type": "string"},
        "pets": {"type": "array", "items": {"anyOf": [{"const": "c", "title": "Cat"}, {"const": "d", "title": "Dog"}]}}});
    let schema = json!({"properties": properties, "required": ["name"]});
    let params = json!({"sessionId": "s", "mode": "form", "message": "Who?", "requestedSchema": schema});
    puppet.send(json!({"id": 0, "method": "elicitation/create", "params": params}));

    let mut chat = Running::at_terminal(command(&sandbox, &["attach", "s"]));
    let lines = [
        ("name: ", ""),
        ("name: ", "小明"),
        ("age: ", "old"),
        ("age: ", "7"),
        ("note: ", ""),
        ("): ", "2 1"),
        ("y/n: ", "y"),
    ];
    for (question, answer) in lines {
        chat.read_to(question);
        chat.write(&format!("{answer}\n"));
    }
    let content = json!({"name": "小明", "age": 7, "pets": ["d", "c"]});
    assert_eq!(puppet.receive()["result"], json!({"action": "accept", "content": content}));
}

#[test]
fn naming_one_session_neither_answers_for_another_nor_stops_its_turn() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let (named, other) = (client.start_session("a", "v1"), client.new_session("a"));
    client.prompt("a", &other, "ask");
    client.event("acpAgentRequest");

    cli(&sandbox, &["attach", &named, "--allow"]).with(0, &format!("Session {other} of this agent waits"));
    assert_eq!(client.await_state(&other, "owner", "")["state"], "requires_action");
    cli(&sandbox, &["stop", &named]).with(1, &format!("at work in session {other}"));
    cli(&sandbox, &["stop", &other]).with(0, "");
}

#[test]
fn ps_cuts_what_is_too_wide_for_the_terminal() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "v1");
    client.turn("a", &session, &format!("title {}", "宽".repeat(70_000)));

    let mut ps = command(&sandbox, &["ps"]);
    ps.env("COLUMNS", "120");
    let table = finish(ps, "").with(0, "").stdout;
    let row = table.lines().nth(1).unwrap();
    let columns = row.chars().count() + row.matches('宽').count();
    assert!(row.ends_with("宽…") && (119..=120).contains(&columns), "{row}");
}

#[test]
fn a_turn_that_stop_ended_reads_as_stopped() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "v1");
    client.prompt("a", &session, "ask");
    client.await_state(&session, "state", "requires_action");
    cli(&sandbox, &["stop", "a", "--force"]).with(0, "");
    let log = cli(&sandbox, &["logs", &session]).with(0, "").stdout;
    assert!(log.ends_with("The turn was stopped.\n"), "{log}");
}

#[test]
fn the_bridge_says_that_its_agent_was_stopped() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut editor = Running::at_terminal(command(&sandbox, &["acp", "v1"]));
    let mut ask = |id: u64, method: &str, params, answer: &str| {
        editor.write(&format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})));
        editor.read_to(answer);
    };
    ask(1, "initialize", json!({"protocolVersion": 1}), "agentCapabilities");
    ask(2, "session/new", json!({"cwd": "/", "mcpServers": []}), "sessionId");
    let agents = runtime.connect().call("agents", json!({}));
    cli(&sandbox, &["stop", agents[0]["agentId"].as_str().unwrap(), "--force"]).with(0, "");
    editor.read_to("it was stopped");
}
