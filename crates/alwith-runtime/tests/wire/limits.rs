//! Each limit, at its bound and one past it.

use crate::scene::*;

#[test]
fn a_request_may_fill_a_frame_and_no_more() {
    let sandbox = Sandbox::new();
    let flags = ["--max-frame", "4096"];
    let (_stdio, over_pipes) = sandbox.runtime().args(flags).without("ALWITH_RUNTIME_JOURNAL").stdio();
    let runtime = sandbox.runtime().args(flags).ws();
    for mut client in [over_pipes, runtime.connect()] {
        for (bytes, ending) in [(4096, ""), (4096, "\r")] {
            client.write(&(ping_of(bytes) + ending));
            assert_eq!(client.result(900), "pong");
        }
        for bytes in [4097, 1_000_000] {
            client.write(&ping_of(bytes));
            assert_mentions(&client.refusal(900, "limit"), "--max-frame");
        }
        client.catch_up();
    }
}

#[test]
fn a_message_far_beyond_a_frame_costs_its_socket_and_nothing_else() {
    let (_sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &["--max-frame", "4096"]);
    let mut greedy = runtime.connect();
    greedy.write(&ping_of(17 * 1024 * 1024));
    greedy.read_to_end();
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn an_agent_may_fill_a_frame_and_is_stopped_for_one_byte_more() {
    for ending in ["\n", ""] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &["--max-frame", "100000"]);
        let mut other = Puppet::with_session(&mut client, "b", 2, "t");
        let (turn, _) = open_turn(&mut client, &mut puppet);
        puppet.stdout(sized(100_000, chunk_line) + "\n");
        assert_eq!(client.chunk().len(), 100_000 - chunk_line("").len());
        puppet.stdout(sized(100_001, chunk_line) + ending);
        assert_mentions(text(&client.event("exit")["reason"]), "--max-frame");
        assert_mentions(&client.refusal(turn, "agent_exited"), "--max-frame");
        assert_eq!(updates(&client, "agent_message_chunk").len(), 1);
        other.expect_nothing(&mut client, "b");
    }
}

#[test]
fn a_line_of_stderr_is_cut_at_64_kib_between_characters() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (full, wide) = ("e".repeat(65_536), "你".repeat(30_000));
    puppet.stderr(format!("{full}\n{full}more\n{wide}\nnext\n"));
    for expected in [&full, &full, &wide[..65_535], "next"] {
        assert!(client.event("stderr")["line"] == expected, "not the line of {} bytes", expected.len());
    }
}

#[test]
fn unread_input_is_refused_past_its_limit_and_taken_again_once_read() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &["--max-input", "1000000"]);
    let frame = |bytes| {
        let line = sized(bytes, |pad| format!(r#"{{"jsonrpc":"2.0","method":"_big","params":"{pad}"}}"#));
        json!({"agentId": "a", "line": line})
    };
    assert_mentions(&client.refused("send", frame(1_000_001), "limit"), "--max-input");
    process::signal(puppet.pid(), process::SIGSTOP);
    client.call("send", frame(600_000));
    client.call("send", frame(400_000));
    assert_mentions(&client.refused("send", frame(100), "limit"), "--max-input");
    client.refused("prompt", prompt_params("s", "go"), "limit");
    assert_eq!(client.run_state("s")["state"], "idle");

    process::signal(puppet.pid(), process::SIGCONT);
    assert_eq!([puppet.receive_line().len(), puppet.receive_line().len()], [600_000, 400_000]);
    eventually("there is room", || {
        let id = client.send("send", frame(1_000_000));
        client.response(id)["error"].is_null()
    });
    assert_eq!(puppet.receive_line().len(), 1_000_000);
}

#[test]
fn agents_are_refused_past_their_limit_until_one_ends() {
    let (_sandbox, _runtime, mut client) = scene(&["--max-agents", "2"]);
    let start = |id| json!({"agentId": id, "launch": {"engine": "v1"}});
    let [a, b, c] = ["a", "b", "c"].map(|id| client.send("start", start(id)));
    assert_mentions(&client.refusal(c, "limit"), "--max-agents");
    assert_eq!([client.result(a), client.result(b)], [Value::Null, Value::Null]);
    client.call("stop", json!({"agentId": "a"}));
    client.call("start", start("c"));
}

#[test]
fn connections_are_refused_past_their_limit_until_one_ends() {
    let (_sandbox, runtime, mut first) = scene(&["--max-connections", "2"]);
    let second = runtime.connect();
    let upgrade = format!(
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
         Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: alwith-runtime-v1, alwith-auth.{TOKEN}\r\n"
    );
    let refusal = http_get(runtime.port(), "/", &upgrade);
    ["503", r#""reason":"limit""#, "--max-connections"].iter().for_each(|part| assert_mentions(&refusal, part));
    assert!(http_get(runtime.port(), "/healthz", "").ends_with("ok"));
    first.catch_up();
    drop(second);
    eventually("there is a seat", || Client::connect(runtime.port(), TOKEN).is_ok());
}

#[test]
fn open_requests_are_refused_past_their_limit_but_not_those_that_end_them() {
    let (_sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &["--max-requests", "3"]);
    let (turn, request) = open_turn(&mut client, &mut puppet);
    let waiting = [client.prompt("a", "s", "second"), client.prompt("a", "s", "third")];
    assert_mentions(&client.refused("prompt", prompt_params("s", "fourth"), "limit"), "--max-requests");
    runtime.connect().start_session("b", "v1");

    puppet.ask("s", 1);
    let question = client.event("acpAgentRequest");
    client.call("acpRespond", allow(&question));
    client.call("cancel", json!({"agentId": "a", "sessionId": "s"}));
    puppet.answer(&request, json!({"stopReason": "cancelled"}));
    for id in [turn, waiting[0], waiting[1]] {
        assert_eq!(client.result(id)["stopReason"], "cancelled");
    }
    client.call("markRead", json!({"sessionId": "s"}));
}

#[test]
fn an_agent_that_asks_too_much_at_once_is_answered_with_the_limit() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &["--max-requests", "3"]);
    (1..=4).for_each(|id| puppet.ask("s", id));
    let answer = puppet.receive();
    assert_eq!(answer["id"], 4);
    assert_mentions(text(&answer["error"]["message"]), "--max-requests");
    let pending = client.call("attachSession", json!({"sessionId": "s"}))["pendingAgentRequests"].take();
    assert_eq!(pluck(items(&pending), "id"), json!([1, 2, 3]));
}

#[test]
fn the_open_requests_of_an_agent_may_fill_one_frame_together() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &["--max-frame", "10000"]);
    let request = |id, bytes| sized(bytes, |pad| format!(r#"{{"id":{id},"method":"_big","params":"{pad}"}}"#)) + "\n";
    puppet.stdout(request(1, 6000) + &request(2, 4001) + &request(3, 4000));
    let answer = puppet.receive();
    assert_eq!(answer["id"], 2);
    assert_mentions(text(&answer["error"]["message"]), "--max-frame");
    puppet.flush(&mut client);
    let pending = client.call("attachSession", json!({"sessionId": "s"}))["pendingAgentRequests"].take();
    assert_eq!(pluck(items(&pending), "id"), json!([1, 3]));
}

#[test]
fn json_of_too_many_values_is_refused_where_it_must_be_read_and_passed_on_elsewhere() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    client.call("subscribe", json!({"events": ["requestSettled"]}));
    let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
    // The params are one value, and so is each of their three fields.
    let notify = |params: &str| {
        format!(r#"{{"id":900,"method":"acpNotify","params":{{"agentId":"a","method":"_x","params":{params}}}}}"#)
    };
    client.write(&notify(&zeros(499_997)));
    assert_mentions(&client.refusal(900, "limit"), "500000 JSON values");
    for fits in [zeros(499_996), json!("\\\",".repeat(500_000)).to_string()] {
        client.write(&notify(&fits));
        assert!(puppet.receive_line().contains(&fits));
        client.result(900);
    }

    let dense = zeros(500_000);
    client.refused("send", json!({"agentId": "a", "line": format!(r#"{{"method":"_x","params":{dense}}}"#)}), "limit");
    puppet.stdout(format!("{{\"id\":1,\"method\":\"session/request_permission\",\"params\":{dense}}}\n"));
    assert_mentions(text(&puppet.receive()["error"]["message"]), "JSON values");
    assert_eq!(client.event("requestSettled")["id"], 1);

    let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    let passed = client.send("acpRequest", json!({"agentId": "a", "method": "_x"}));
    for request in [puppet.receive(), puppet.receive()] {
        puppet.stdout(format!("{{\"id\":{},\"result\":{dense}}}\n", request["id"]));
    }
    client.refusal(created, "limit");
    assert_eq!(items(&client.result(passed)).len(), 500_000);
}

#[test]
fn reads_that_pile_up_behind_a_stalled_reader_are_all_answered() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    client.write(&String::from_iter((1..=20_000).map(|id| format!("{{\"id\":{id},\"method\":\"ping\"}}\n"))));
    for id in 1..=20_000 {
        assert_eq!(parse(&client.read())["id"], id);
    }
}

#[test]
fn a_replay_may_fill_its_limit_and_past_it_points_to_pages() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let session = client.start_session("a", "v2");
    client.turn("a", &session, "flood 50");
    let params = json!({"sessionId": session});
    let whole = client.call("sessionReplay", params.clone());
    let bytes = whole.to_string().len();
    runtime.terminate();

    let runtime = sandbox.runtime().args(["--max-replay", &bytes.to_string()]).ws();
    assert_eq!(runtime.connect().call("sessionReplay", params.clone()), whole);
    runtime.terminate();
    let runtime = sandbox.runtime().args(["--max-replay", &(bytes - 1).to_string()]).ws();
    let mut client = runtime.connect();
    let message = client.refused("sessionReplay", params, "limit");
    ["--max-replay", "sessionEvents"].iter().for_each(|part| assert_mentions(&message, part));
    assert_eq!(history_text(&client.history(&session)), counted(50));
}

#[test]
fn a_handshake_that_takes_too_long_fails_its_waiters_and_a_late_answer_counts() {
    let (_sandbox, _runtime, mut client) = scene(&["--handshake-timeout", "200ms"]);
    let mut puppet = Puppet::start(&mut client, "a");
    let opening = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    let handshake = puppet.expect("initialize");
    assert_mentions(&client.refusal(opening, "handshake_timeout"), "--handshake-timeout");
    puppet.answer(&handshake, json!({"protocolVersion": 1}));
    puppet.flush(&mut client);
    puppet.new_session(&mut client, "a", "s");
}

#[test]
fn the_defaults_are_those_that_the_manual_gives() {
    let sandbox = Sandbox::new();
    let help = sandbox.command(testkit::runtime_binary()).arg("--help").output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    let manual = include_str!("../../../../docs/running.md");
    let limits: Vec<&str> = help.split_once("Limits:").unwrap().1.split(" --").skip(1).collect();
    assert_eq!(limits.len(), 13);
    for limit in limits {
        let flag = limit.split(' ').next().unwrap();
        let default = limit.split_once("[default: ").unwrap().1.split(']').next().unwrap();
        let row = manual.lines().find(|line| line.starts_with(&format!("| `--{flag}` |")));
        let documented = row.unwrap_or_else(|| panic!("--{flag} has no row")).split('|').nth(2).unwrap();
        assert!(documented.replace([' ', ','], "").starts_with(default), "--{flag}: {default} or {documented}");
    }
}
