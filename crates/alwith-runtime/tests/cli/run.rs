//! `run`, and what every command shares.

use serde_json::json;
use testkit::Sandbox;

use crate::shell::{Running, cli, command, finish};

#[test]
fn the_answer_alone_is_on_stdout_and_nothing_is_left_running() {
    let sandbox = Sandbox::new();
    for engine in ["v1", "v2"] {
        assert_eq!(cli(&sandbox, &["run", engine, "say 你好; say 🙂"]).with(0, "").stdout, "你好🙂\n");
    }
    assert_eq!(finish(command(&sandbox, &["run", "v1", "-"]), "say from stdin").stdout, "from stdin\n");
    cli(&sandbox, &["run", "v1", "spawn"]).with(0, "");
    assert_eq!(sandbox.processes(), [0; 0]);
    assert!(!sandbox.path("state").exists(), "the daemon's state directory is not for `run`");
}

#[test]
fn a_permission_is_never_allowed_by_default() {
    let sandbox = Sandbox::new();
    assert_eq!(finish(command(&sandbox, &["run", "v1", "ask"]), "y\n").with(0, "no --allow").stdout, "reject\n");
    assert_eq!(cli(&sandbox, &["run", "v2", "ask", "--deny"]).with(0, "Denied").stdout, "reject\n");
    assert_eq!(cli(&sandbox, &["run", "v2", "ask", "--allow"]).with(0, "Allowed").stdout, "allow\n");
    assert_eq!(cli(&sandbox, &["run", "v2", "form", "--allow"]).with(0, "Declined").stdout, "decline\n");
}

#[test]
fn the_exit_code_tells_how_it_went() {
    let sandbox = Sandbox::new();
    for engine in ["v1", "v2"] {
        assert_eq!(cli(&sandbox, &["run", engine, "fail"]).with(1, "").stderr.matches("the model failed").count(), 1);
        cli(&sandbox, &["run", engine, "fail", "--json"]).with(1, "the model failed");
        cli(&sandbox, &["run", engine, "stop max_tokens"]).with(3, "max_tokens");
        cli(&sandbox, &["run", engine, "stderr last words; exit 9"]).with(1, "last words");
    }
    cli(&sandbox, &["run", "v1", "-"]).with(1, "the prompt is empty");
    cli(&sandbox, &["run", "other", "hi"]).with(1, "known: v1, v2");
    cli(&sandbox, &["run", "v1", "hi", "--cwd", "nowhere"]).with(1, "nowhere");
    cli(&sandbox, &["run", "v1", "hi", "--set", "model=huge"]).with(1, "cannot set model");
    cli(&sandbox, &["run", "v1", "hi", "--set", "model=large"]).with(0, "");
    cli(&sandbox, &["run", "v1", "hi", "--allow", "--deny"]).with(2, "cannot be used with");
    sandbox.write("table.json", "{\r\n\"x\": {\"comand\": \"y\"}}");
    cli(&sandbox, &["run", "x", "hi", "--engines", "table.json"]).with(1, "line 2");
}

#[test]
fn json_has_each_update_and_then_the_result() {
    let lines = cli(&Sandbox::new(), &["run", "v1", "say hi", "--json"]).with(0, "").json_lines();
    assert!(
        lines
            .iter()
            .any(|update| update["sessionUpdate"] == "agent_message_chunk" && update["content"]["text"] == "hi")
    );
    assert_eq!(lines.last().unwrap()["stopReason"], "end_turn");
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let hostile = "\x1b[31mred\x1b]52\x07\u{9b}2J\r\u{202e}\x7f\x1b";
    let text = |text| json!({"type": "text", "text": text});
    let tool = json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": hostile, "status": "completed",
        "content": [{"type": "content", "content": text(hostile)}]});
    let chunk = json!({"sessionUpdate": "agent_message_chunk", "content": text(hostile)});
    let script = format!("update {tool}; update {chunk}; say [2J; stderr {hostile}; exit 1");
    for args in [&["run", "v1", &script][..], &["run", "v1", &script, "--json"]] {
        let ended = cli(&sandbox, args).with(1, "red");
        assert!(ended.stdout.contains("red"), "{ended:?}");
        let acts = |char: char| char.is_control() && char != '\n' || char == '\u{202e}';
        assert!(!ended.stdout.contains(acts) && !ended.stderr.contains(acts), "{ended:?}");
    }
}

#[test]
fn at_a_terminal_it_asks_until_it_has_an_answer_and_ignores_what_was_typed_ahead() {
    let sandbox = Sandbox::new();
    let mut run = Running::at_terminal(command(&sandbox, &["run", "v2", "wait go; ask; ask"]));
    run.write("y\n");
    run.read_to("y\r\n");
    sandbox.write("go", "");
    for line in ["\n", "9\n", "n\n"] {
        run.read_to("y/n: ");
        run.write(line);
    }
    run.read_to("reject\r\n");
    run.read_to("y/n: ");
    run.write("1\n");
    run.read_to("allow\r\n");
    assert_eq!(run.code(), 0);
}

#[test]
fn ctrl_d_at_a_question_denies_it() {
    let sandbox = Sandbox::new();
    let mut run = Running::at_terminal(command(&sandbox, &["run", "v1", "ask"]));
    run.read_to("y/n: ");
    run.write("\x04");
    assert!(run.read_to("reject").starts_with("\r\nDenied:"));
    assert_eq!(run.code(), 0);
}

#[test]
fn a_tool_ends_with_the_start_of_its_terminals_output_or_its_diff() {
    let tool = |id, status, entry| json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "title": id, "status": status, "content": [entry]});
    let terminal = json!({"type": "terminal", "terminalId": "t"});
    let updates = [
        tool("count", "in_progress", terminal.clone()),
        // The numbers from 1 to 9, a line each.
        json!({"sessionUpdate": "terminal_update", "terminalId": "t", "output": {"data": "MQoyCjMKNAo1CjYKNwo4CjkK"}}),
        tool("count", "failed", terminal),
        tool("edit", "completed", json!({"type": "diff", "path": "/f", "oldText": "a\n", "newText": "b\n"})),
    ];
    let script = updates.map(|update| format!("update {update}")).join(";");
    let shown = "▸ count\n✗ count\n  1\n  2\n  3\n  4\n  5\n  6\n  … 3 more\n✓ edit\n  modify /f\n  @@ -1,1 +1,1 @@\n  -a\n  +b\n";
    assert_eq!(cli(&Sandbox::new(), &["run", "v2", &script, "--no-checkpoints"]).stderr, shown);
}

#[test]
fn ctrl_c_cancels_the_turn_and_a_second_one_quits() {
    let sandbox = Sandbox::new();
    let mut run = Running::at_terminal(command(&sandbox, &["run", "v1", "ask; hang"]));
    run.read_to("y/n: ");
    run.write("\x03");
    run.read_to("The turn was cancelled.");
    assert_eq!(run.code(), 130);

    let mut run = Running::at_terminal(command(&sandbox, &["run", "v2", "say begun; stuck"]));
    run.read_to("begun");
    run.write("\x03");
    run.read_to("again quits");
    run.write("\x03");
    assert_eq!(run.code(), 130);
    assert_eq!(sandbox.processes(), [0; 0]);
}

#[test]
fn a_reader_that_leaves_ends_it_quietly() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.command("bash");
    shell.args(["-o", "pipefail", "-c", r#""$0" run v1 'drip 100000 1' | head -c 4"#]).arg(testkit::runtime_binary());
    let ended = finish(shell, "");
    assert_eq!((ended.code, ended.stdout.as_str(), ended.stderr.as_str()), (141, "0 1 ", ""));
}

#[test]
fn the_variables_of_another_runtime_do_not_reach_its_own() {
    let sandbox = Sandbox::new();
    let mut gone = std::process::Command::new("true").spawn().unwrap();
    gone.wait().unwrap();
    let mut run = command(&sandbox, &["run", "v1", "sleep 300; say hello"]);
    run.env("ALWITH_RUNTIME_PARENT_PID", gone.id().to_string());
    assert_eq!(finish(run, "").with(0, "").stdout, "hello\n");
    assert!(!sandbox.path("state").exists());
}
