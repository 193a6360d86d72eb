//! The runtime's log.

use std::io::{BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::process::Stdio;

use crate::metrics::metric;
use crate::stage::*;

const JSON: [&str; 2] = ["--log-format", "json"];

/// The lines of a JSON log that have this message.
fn logged(sandbox: &Sandbox, message: &str) -> Vec<Value> {
    let log = sandbox.log();
    let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole_lines.map(parse).filter(|line| line["message"] == message).collect()
}

/// Some fields of each of those.
fn told(sandbox: &Sandbox, message: &str, names: &[&str]) -> Value {
    logged(sandbox, message).iter().map(|line| fields(line, names)).collect()
}

#[test]
fn each_start_adoption_and_exit_has_one_line() {
    let sandbox = Sandbox::new();
    let first = sandbox.runtime().args(JSON).ws();
    let mut client = first.connect();
    let id = client.open("v1");
    client.run(&id, "hello");
    let agent = client.get(&id)["agentId"].take();
    let pid = client.pid(text(&agent));
    first.kill();

    let second = sandbox.runtime().args(JSON).ws();
    let mut client = second.connect();
    client.run(&id, "exit 3");
    let other = client.start("b", "v2", &[]);
    client.refused("start", json!({"agentId": "c", "launch": {"engine": "v1", "cwd": "/nowhere"}}), "spawn_failed");
    second.terminate();

    assert_eq!(told(&sandbox, "runtime started", &["level", "after_crash"]), json!([["info", false], ["info", true]]));
    let names = ["agent", "engine", "pid", "conversation"];
    assert_eq!(told(&sandbox, "agent started", &names), json!([[agent, "v1", pid, id], ["b", "v2", other, null]]));
    assert_eq!(told(&sandbox, "agent adopted", &names), json!([[agent, "v1", pid, id]]));
    assert_eq!(told(&sandbox, "agent exited", &["pid", "stopped"]), json!([[pid, false], [other, true]]));
    assert_eq!(logged(&sandbox, "agent exited")[0]["code"], 3);
    assert_mentions(text(&logged(&sandbox, "agent did not start")[0]["cause"]), "/nowhere");
    assert_eq!(told(&sandbox, "turn failed", &["conversation", "reason"]), json!([[id, "agent_exited"]]));
    assert_eq!(told(&sandbox, "runtime ended", &["cause"]), json!([["signal"]]));
    humantime::parse_rfc3339(text(&logged(&sandbox, "runtime ended")[0]["time"])).unwrap();
}

#[test]
fn falling_asleep_is_no_failure() {
    let (stage, mut client) = stage(&JSON);
    let id = client.open_with(json!({"launch": {"engine": "v2"}, "sleepAfterMs": 0}));
    client.run(&id, "hello");
    eventually("it has exited", || !logged(&stage.sandbox, "agent exited").is_empty());
    assert_eq!(told(&stage.sandbox, "agent exited", &["stopped", "asleep"]), json!([[true, true]]));
    assert_eq!(metric(&stage, "alwith_agent_failures_total"), 0.);
}

#[test]
fn refusals_say_who_what_and_why() {
    let (stage, mut client) = stage(&[&JSON[..], &["--max-connections", "1", "--max-agents", "1"]].concat());
    assert!(Client::connect(stage.port(), "wrong").is_err() && Client::connect(stage.port(), TOKEN).is_err());
    let connections = told(&stage.sandbox, "connection refused", &["reason", "limit"]);
    assert_eq!(connections, json!([["bad_token", null], ["limit", "--max-connections"]]));
    assert_mentions(text(&logged(&stage.sandbox, "connection refused")[0]["peer"]), "127.0.0.1:");

    client.start("a", "v1", &[]);
    client.fails("start", json!({"agentId": "b", "launch": {"engine": "v1"}}));
    client.fails("nonsense", json!({}));
    client.fails("conversationSend", json!({"conversationId": "c1-absent", "prompt": "hello"}));
    // A lookup that finds nothing has its answer, and is no refusal.
    client.refused("conversationGet", json!({"conversationId": "c1-absent"}), "no_conversation");
    client.refused("conversationOpen", json!({"key": "absent"}), "no_conversation");
    client.fails("conversations", json!({"cursor": "nonsense"}));
    let expected = json!([
        ["start", "limit", "--max-agents"],
        [null, "unknown_method", null],
        ["conversationSend", "no_conversation", null],
        [null, "bad_params", null],
    ]);
    assert_eq!(told(&stage.sandbox, "request refused", &["method", "reason", "limit"]), expected);
    assert_eq!(logged(&stage.sandbox, "request refused")[0]["client"], client.call("ownerId", json!({})));
}

#[test]
fn a_flood_of_refusals_is_counted_and_hides_no_other_line() {
    let (sandbox, runtime, mut client) = scene(&JSON);
    for _ in 0..500 {
        client.fails("nonsense", json!({}));
    }
    client.fails("start", json!({"agentId": "a", "launch": {"engine": "absent"}}));
    runtime.terminate();
    let refusals = logged(&sandbox, "request refused");
    assert!(refusals.len() < 50, "{}", refusals.len());
    assert_eq!(refusals.last().unwrap()["reason"], "unknown_engine");
    let left_out: u64 = logged(&sandbox, "lines left out").iter().map(|line| number(&line["count"])).sum();
    assert_eq!(refusals.len() as u64 + left_out, 501);
}

#[test]
fn no_prompt_or_secret_is_logged_though_errors_quote_them() {
    for format in ["text", "json"] {
        let (stage, mut client) = stage(&["--log-level", "debug", "--log-format", format]);
        let id = client.open_with(json!({"key": "hush", "launch": {"engine": "v1", "env": {"KEY": "hush"}}}));
        let crash = client.run(&id, "title hush; stderr hush; exit 1");
        assert_mentions(text(&crash["error"]["message"]), "hush");
        for (method, params) in [
            ("hush", json!({})),
            ("conversationSend", on(&id, json!({"prompt": "go", "timeoutMs": "hush"}))),
            ("conversationTurn", on(&id, json!({"turnId": "hush"}))),
            ("start", json!({"agentId": "a", "launch": {"engine": "v1", "env": "KEY=hush"}})),
        ] {
            assert_mentions(text(&client.fails(method, params)["message"]), "hush");
        }
        let absent = json!({"engine": "v1", "cwd": "/nowhere", "args": ["hush"], "env": {"KEY": "hush"}});
        client.fails("start", json!({"agentId": "a", "launch": absent}));

        // An agent's error may look like the runtime's own.
        let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
        let (turn, prompt) = open_turn(&mut client, &mut puppet);
        let data = json!({"source": "runtime", "reason": "limit"});
        puppet.reject(&prompt, json!({"code": -32000, "message": "too much (--hush)", "data": data}));
        client.error(turn);
        assert!(Client::connect(stage.port(), "hush").is_err());

        let log = stage.sandbox.log();
        assert!(log.matches("refused").count() >= 6 && log.contains("agent exited"), "{log}");
        assert!(!log.contains("hush") && !log.contains(TOKEN), "{log}");
    }
}

#[test]
fn no_value_can_forge_a_line_or_a_field() {
    let name = "a pid=1\n2030-01-01T00:00:00.000Z ERROR forged\r\u{1b}[2J\u{85}\u{2028}\u{202e}\"";
    for format in ["text", "json"] {
        let (sandbox, _runtime, mut client) = scene(&["--log-format", format]);
        client.start(name, "v1", &[]);
        client.start(&"long".repeat(5000), "v1", &[]);
        let log = sandbox.log();
        let lines = Vec::from_iter(log.lines());
        assert!(lines.len() == 3 && lines[2].len() < 1000, "{log}");
        assert!(lines[1].is_ascii() && !lines[1].contains(char::is_control), "{log}");
        match format {
            "json" => assert_eq!(parse(lines[1])["agent"], name),
            _ => assert_mentions(lines[1], r#" INFO  agent started agent="a pid=1\n2030"#),
        }
    }
}

#[test]
fn a_stdio_runtime_is_quiet_unless_asked() {
    for (flags, is_quiet) in [(&[][..], true), (&["--log-level", "info"], false)] {
        let sandbox = Sandbox::new();
        let (runtime, mut client) = sandbox.runtime().args(flags).stdio();
        let id = client.open("v1");
        client.run(&id, "exit 1");
        client.fails("nonsense", json!({}));
        runtime.terminate();
        assert_eq!(sandbox.log().is_empty(), is_quiet, "{}", sandbox.log());
    }
}

#[test]
fn a_failed_start_is_a_line_of_json_too() {
    let said = Sandbox::new().runtime().args(JSON).args(["--listen", "nonsense"]).fails();
    assert_eq!(fields(&parse(&said), &["level", "message"]), json!(["error", "runtime failed"]));
    assert_mentions(text(&parse(&said)["cause"]), "cannot listen");
}

/// Restarts the runtime on a journal in which every `write`, such as `DELETE ON turns`, fails.
fn restart_with_fault(stage: &mut Stage, write: &str) -> Client {
    stage.kill();
    let fault = format!("CREATE TRIGGER fault BEFORE {write} BEGIN SELECT raise(ABORT, 'a bad sector'); END");
    rusqlite::Connection::open(stage.sandbox.path("state/journal.db")).unwrap().execute_batch(&fault).unwrap();
    stage.restart()
}

#[test]
fn a_commit_that_fails_has_a_fixed_message_and_its_cause() {
    let (mut stage, _) = stage(&JSON);
    let mut client = restart_with_fault(&mut stage, "INSERT ON conversations");
    assert_eq!(client.fails("conversationOpen", json!({"launch": {"engine": "v1"}}))["data"]["reason"], "storage");
    let line = logged(&stage.sandbox, "cannot write the journal").pop().unwrap();
    assert_eq!(line["level"], "error");
    assert_mentions(text(&line["cause"]), "a bad sector");
}

#[test]
fn an_index_that_cannot_be_written_is_a_warning_and_holds_up_nothing() {
    let (mut stage, _) = stage(&JSON);
    let mut client = restart_with_fault(&mut stage, "INSERT ON search_passages");
    let id = client.open("v1");
    client.run(&id, "hello");
    assert_eq!(client.listed(json!({"text": "hello"})), json!([]));
    let line = logged(&stage.sandbox, "cannot update the search index").pop().unwrap();
    assert_eq!(line["level"], "warn");
    assert_mentions(text(&line["cause"]), "a bad sector");
    assert_eq!(client.run(&id, "again")["state"], "completed");
}

#[test]
fn an_erasure_that_keeps_failing_is_an_error() {
    let (mut stage, mut client) = stage(&["--log-format", "json", "--log-level", "error"]);
    let id = stage.asleep(&mut client, 1);
    let mut client = restart_with_fault(&mut stage, "DELETE ON turns");
    client.send("conversationDelete", on(&id, json!({})));
    eventually("it is logged", || stage.sandbox.log().ends_with('\n'));
    let line = parse(&stage.sandbox.log());
    assert_eq!(fields(&line, &["level", "message"]), json!(["error", "cannot erase what was deleted"]));
    assert_mentions(text(&line["cause"]), "a bad sector");
}

#[test]
fn a_log_that_nobody_reads_does_not_stop_the_runtime() {
    let sandbox = Sandbox::new();
    let (_unread, stderr) = std::io::pipe().unwrap();
    // SAFETY: it only resizes a pipe that is open.
    assert!(unsafe { libc::fcntl(stderr.as_raw_fd(), libc::F_SETPIPE_SZ, 4096) } > 0);
    let mut command = sandbox.runtime().args(["--listen", "ws://"]).command;
    let mut runtime = command.stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
    let ready = parse(&BufReader::new(runtime.stdout.take().unwrap()).lines().next().unwrap().unwrap());
    let mut client = Client::connect(number(&ready["port"]) as u16, TOKEN).unwrap();
    let name = "long".repeat(200);
    for _ in 0..6 {
        client.start(&name, "v1", &[]);
        client.call("stop", json!({"agentId": name}));
    }
    process::signal(runtime.id(), process::SIGTERM);
    assert!(runtime.wait().unwrap().success());
}
