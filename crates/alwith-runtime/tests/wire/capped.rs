//! The default limits, at and beyond their bounds, with the memory of the runtime and of each keeper capped.
//! An allocation past the cap ends the process, and with it the test.

use crate::scene::*;

const MIB: usize = 1024 * 1024;
const FRAME: usize = 64 * MIB;
const CAP: usize = 1024 * MIB;

/// The puppet is the agent `a`, with the session `s`.
fn capped() -> (Sandbox, Runtime, Client, Puppet) {
    let (sandbox, runtime, mut client) = scene(&[]);
    process::limit_memory(runtime.pid(), CAP as u64);
    client.call("subscribe", json!({"events": ["acpNotification", "exit", "stderr"]}));
    let puppet = Puppet::with_session(&mut client, "a", 1, "s");
    (sandbox, runtime, client, puppet)
}

/// Gives more than the cap, with no newline.
fn endless(mut write: impl FnMut(&str)) {
    let piece = "x".repeat(8 * MIB);
    (0..=CAP / piece.len()).for_each(|_| write(&piece));
}

/// A `send` with the id 900, exactly `bytes` long.
fn send_of(bytes: usize) -> String {
    let line = |pad: &str| format!(r#"{{\"jsonrpc\":\"2.0\",\"method\":\"_big\",\"params\":\"{pad}\"}}"#);
    sized(bytes, |pad| format!(r#"{{"id":900,"method":"send","params":{{"agentId":"a","line":"{}"}}}}"#, line(pad)))
}

#[test]
fn an_agent_fills_a_frame_and_then_never_ends_its_line() {
    let (_sandbox, _runtime, mut client, mut puppet) = capped();
    puppet.stdout(sized(FRAME, chunk_line) + "\n");
    assert_eq!(client.chunk().len(), FRAME - chunk_line("").len());
    client.forget();
    assert_mentions(&client.refused("sessionReplay", json!({"sessionId": "s"}), "limit"), "--max-replay");
    assert_eq!(history_text(&client.history("s")).len(), FRAME - chunk_line("").len());
    client.forget();
    endless(|piece| puppet.stdout(piece));
    assert_mentions(text(&client.event("exit")["reason"]), "--max-frame");
}

#[test]
fn a_line_of_stderr_is_longer_than_the_cap() {
    let (_sandbox, _runtime, mut client, mut puppet) = capped();
    endless(|piece| puppet.stderr(piece));
    puppet.stderr("\nnext\n");
    assert_eq!(text(&client.event("stderr")["line"]).len(), 64 * 1024);
    assert_eq!(client.event("stderr")["line"], "next");
}

#[test]
fn full_frames_wait_for_an_agent_that_does_not_read() {
    let (_sandbox, runtime, mut client, puppet) = capped();
    process::signal(puppet.pid(), process::SIGSTOP);
    for _ in 0..2 {
        client.write(&send_of(FRAME));
        client.result(900);
    }
    for (bytes, flag) in [(FRAME, "--max-input"), (FRAME + 1, "--max-frame"), (2 * FRAME + 16 * MIB, "--max-frame")] {
        client.write(&send_of(bytes));
        assert_mentions(&client.refusal(900, "limit"), flag);
    }
    let mut greedy = runtime.connect();
    greedy.write(&ping_of(2 * FRAME + 16 * MIB + 1));
    greedy.read_to_end();
    client.call("stop", json!({"agentId": "a"}));
}

#[test]
fn a_request_on_stdio_is_longer_than_the_cap() {
    let sandbox = Sandbox::new();
    let (runtime, mut client) = sandbox.runtime().stdio();
    process::limit_memory(runtime.pid(), CAP as u64);
    client.write(&ping_of(CAP + 1));
    assert_mentions(&client.refusal(900, "limit"), "--max-frame");
    client.write(&ping_of(FRAME));
    assert_eq!(client.result(900), "pong");
}

#[test]
fn a_frame_holds_nothing_but_tiny_values() {
    let (_sandbox, _runtime, mut client, mut puppet) = capped();
    let dense = format!("[{}[]]", "[],".repeat(FRAME / 3 - 100));
    client.write(&format!(
        r#"{{"id":900,"method":"acpNotify","params":{{"agentId":"a","method":"_x","params":{dense}}}}}"#
    ));
    assert_mentions(&client.refusal(900, "limit"), "JSON values");
    puppet.stdout(format!("{{\"id\":1,\"method\":\"session/request_permission\",\"params\":{dense}}}\n"));
    assert_mentions(text(&puppet.receive()["error"]["message"]), "JSON values");
    client.call("subscribe", json!({"events": ["acpNotification"]}));
    puppet.stdout(dense + "\n");
    puppet.flush(&mut client);
}

#[test]
fn every_seat_and_then_every_open_request_is_taken() {
    let (_sandbox, runtime, mut client, mut puppet) = capped();
    let mut seated: Vec<_> = (1..1024).map(|_| runtime.connect()).collect();
    assert!(Client::connect(runtime.port(), TOKEN).is_err_and(|refusal| refusal.contains("503")));
    // None of them reads. A debug build would take a minute to fill the sockets of all.
    seated.truncate(32);

    (0..=4096).for_each(|id| puppet.ask("s", id));
    let answer = puppet.receive();
    assert_eq!(answer["id"], 4096);
    assert_mentions(text(&answer["error"]["message"]), "--max-requests");
    let request = json!({"agentId": "a", "method": "_unanswered"});
    (0..4096).for_each(|_| _ = client.send("acpRequest", request.clone()));
    assert_mentions(&client.refused("acpRequest", request, "limit"), "--max-requests");
}

#[test]
fn every_agent_is_started() {
    let (_sandbox, runtime, mut client, _puppet) = capped();
    let start = |id: u32| json!({"agentId": id.to_string(), "launch": {"engine": "v1"}});
    for id in 1..1024 {
        client.call("start", start(id));
        client.forget();
    }
    assert_mentions(&client.refused("start", start(1024), "limit"), "--max-agents");
    runtime.terminate();
}
