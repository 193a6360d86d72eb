//! Whatever an agent puts on its pipes.

use std::thread;
use std::time::Duration;

use crate::scene::*;

#[test]
fn a_stdout_line_that_is_no_frame_is_reported_and_the_turn_goes_on() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    for noise in ["Loaded cached credentials.", "42", "null", r#"{"level":"info"}"#, "[1,2]", r#"{"jsonrpc":"2.0","me"#]
    {
        puppet.stdout(format!("{noise}\n"));
        let event = client.event("stderr");
        assert_eq!((text(&event["line"]), text(&event["stream"]), text(&event["agentId"])), (noise, "stdout", "a"));
    }
    puppet.stderr(b"not \xff UTF-8\r\n");
    let event = client.event("stderr");
    assert_eq!((text(&event["line"]), event.get("stream")), ("not \u{fffd} UTF-8", None));
    puppet.answer(&prompt, json!({"stopReason": "end_turn"}));
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
}

#[test]
fn a_frame_behind_terminal_sequences_is_delivered() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    for prefix in ["\x1b]0;hi\x07", "\x1b]0;{title}\x1b\\", "\x1b[2K\x1b[0m", "\u{feff}", "  "] {
        puppet.stdout(format!("{prefix}{}\n", chunk_line("ok")));
        assert_eq!(client.chunk(), "ok", "{prefix:?}");
    }
    assert_eq!(client.call("sessionReplay", json!({"sessionId": "s"})), json!(vec![chunk_line("ok"); 5]));
}

#[test]
fn crlf_blank_lines_and_a_missing_last_newline_change_nothing() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    let answer = json!({"jsonrpc": "2.0", "id": prompt["id"], "result": {"stopReason": "end_turn"}});
    puppet.stdout(format!("\r\n{}\r\n\n \n{}\n\r\n{answer}", chunk_line("1"), chunk_line("2")));
    puppet.exit(0);
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
    assert_eq!(client.event("exit")["code"], 0);
    assert_eq!(lines_of(client.events("inbound")), [chunk_line("1"), chunk_line("2")]);
    assert!(client.events("stderr").is_empty());
}

#[test]
fn text_cut_in_mid_character_arrives_whole() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let line = chunk_line("你好🙂\u{2028}!") + "\n";
    let (mut rest, mut start) = (line.as_bytes(), 0);
    for cut in [line.find('好').unwrap() + 1, line.find('🙂').unwrap() + 2, line.len()] {
        let piece;
        (piece, rest) = rest.split_at(cut - start);
        start = cut;
        puppet.stdout(piece);
        // Only makes it likely that the pieces are read apart.
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(client.chunk(), "你好🙂\u{2028}!");
    assert_eq!(client.history("s").len(), 1);
}

#[test]
fn a_lone_surrogate_is_delivered_and_stored_as_it_was_written() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let line = chunk_line(r"cut \ud83d");
    puppet.stdout(format!("{line}\n"));
    let event = std::iter::repeat_with(|| client.read()).find(|frame| frame.contains("acpNotification")).unwrap();
    assert_mentions(&event, r#""cut \ud83d""#);
    assert_eq!(client.history("s")[0]["line"], line);

    // The runtime reads a title itself, and a client may write one too.
    client.call("subscribe", json!({"events": ["runStates"]}));
    let update = r#"{"sessionId":"s","update":{"sessionUpdate":"session_info_update","title":"t\ud83d"}}"#;
    puppet.stdout(format!("{{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{update}}}\n"));
    client.await_state("s", "title", "t\u{fffd}");
    client.write(r#"{"id":99,"method":"setSessionTitle","params":{"sessionId":"s","title":"u\udc00"}}"#);
    client.await_state("s", "title", "u\u{fffd}");
}

#[test]
fn a_frame_is_never_rewritten() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let params = r#"{ "update" : {"z":1.0,"big":123456789012345678901234567890,"sessionUpdate":"novel","e":"\u00e9\/"}, "sessionId":"\u0073" }"#;
    let line = format!(r#"{{"params": {params}, "extra":true,"method":"session/update","jsonrpc":"2.0"}}"#);
    puppet.stdout(format!("{line}\n"));
    let frames = [client.read(), client.read(), client.read()];
    assert_eq!([parse(&frames[0])["lines"].take(), parse(&frames[1])["lines"].take()], [json!([line]), json!([line])]);
    assert_mentions(&frames[2], params);
    assert_eq!(client.history("s")[0]["line"], line);
}

#[test]
fn a_30_mb_frame_is_delivered_and_stored_while_another_agent_streams() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    client.call("subscribe", json!({"events": ["acpNotification"]}));
    let (large, small) = (client.start_session("a", "v1"), client.start_session("b", "v2"));
    let turns = [client.prompt("a", &large, "image 30000000"), client.prompt("b", &small, "drip 50 5")];
    turns.into_iter().for_each(|turn| assert_eq!(client.result(turn)["stopReason"], "end_turn"));
    assert_eq!(client.text(), counted(50));

    let size = |frame: &Value| frame["params"]["update"]["content"]["data"].as_str().map(str::len);
    assert_eq!(client.frames.iter().find_map(size), Some(30_000_000));
    assert_eq!(client.history(&large).iter().find_map(|entry| size(&parse(text(&entry["line"])))), Some(30_000_000));
}

#[test]
fn a_frame_that_goes_out_in_pieces_arrives_whole_in_each_event() {
    let (sandbox, _runtime, socket) = scene(&[]);
    let (_stdio, pipes) = sandbox.runtime().without("ALWITH_RUNTIME_JOURNAL").stdio();
    for mut client in [socket, pipes] {
        let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
        let line = chunk_line(&r#"你🙂\"\\é"#.repeat(100_000));
        puppet.stdout(format!("{line}\n"));
        assert!(client.chunk() == "你🙂\"\\é".repeat(100_000));
        for event in ["wire", "inbound"] {
            assert!(lines_of(client.events(event)).last() == Some(&line.as_str()), "{event} differs");
        }
    }
}

#[test]
fn ten_megabytes_of_stderr_never_block_the_handshake() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    client.start("a", "v1", &["--noisy", "10000000"]);
    client.new_session("a");
    client.call("stop", json!({"agentId": "a"}));
    assert_eq!(client.events("stderr").len(), 10_000);
}

#[test]
fn each_request_is_answered_under_its_own_id_and_type() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    let echo = client.send("acpRequest", json!({"agentId": "a", "method": "_echo", "id": 0}));
    let echoed = puppet.expect("_echo");
    let ids = [json!(0), json!("0"), json!("a1"), json!(-1), prompt["id"].clone()];
    for _each_id_again in 0..2 {
        ids.iter().for_each(|id| puppet.ask("s", id.clone()));
        ids.iter().for_each(|id| assert_eq!(client.event("acpAgentRequest")["id"], *id));
        for id in ids.iter().rev() {
            client.call("acpRespond", json!({"agentId": "a", "id": id, "result": {"for": id}}));
            assert_eq!(puppet.receive(), json!({"jsonrpc": "2.0", "id": id, "result": {"for": id}}));
            assert_eq!(client.event("requestSettled")["id"], *id);
        }
    }
    assert!(!client.is_answered(turn) && !client.is_answered(echo));
    puppet.answer(&echoed, json!("mine"));
    assert_eq!(client.result(echo), "mine");
}

#[test]
fn what_is_not_understood_passes_through_and_a_batch_is_split() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let batch = [
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": "novel"}}}),
        json!({"jsonrpc": "2.0", "method": "_note"}),
        json!({"jsonrpc": "2.0", "method": "session/update", "params": [1, 2]}),
        json!({"jsonrpc": "2.0", "id": 1, "method": "_question", "params": {"sessionId": "s"}}),
        json!({"jsonrpc": "2.0", "id": "never asked", "result": null}),
    ];
    puppet.stdout(format!("{}\n", json!(batch)));
    puppet.flush(&mut client);
    assert_eq!(lines_of(client.events("inbound"))[..5], batch.each_ref().map(Value::to_string));
    let notifications = client.events("acpNotification");
    assert_eq!(pluck(notifications.clone(), "params"), json!([batch[0]["params"], null, [1, 2], null]));
    assert_eq!(pluck(notifications, "sequence"), json!([0, null, null, null]));

    let question = client.event("acpAgentRequest");
    assert_eq!(
        (text(&question["method"]), text(&question["sessionId"]), question.get("sequence")),
        ("_question", "s", None)
    );
    let error = json!({"code": -32601, "message": "no", "data": [1]});
    client.call("acpRespond", json!({"agentId": "a", "id": 1, "error": error}));
    assert_eq!(puppet.receive(), json!({"jsonrpc": "2.0", "id": 1, "error": error}));
}

#[test]
fn updates_before_the_session_exists_and_after_the_turn_are_in_history() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let mut puppet = Puppet::start(&mut client, "a");
    puppet.handshake(&mut client, "a", 1);
    let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    let request = puppet.expect("session/new");
    puppet.say("s", "early ");
    puppet.answer(&request, json!({"sessionId": "s"}));
    client.result(created);
    let (_, prompt) = open_turn(&mut client, &mut puppet);
    puppet.say("s", "during ");
    puppet.answer(&prompt, json!({"stopReason": "end_turn"}));
    puppet.say("s", "late");
    puppet.flush(&mut client);

    let history = client.history("s");
    assert_eq!(history_text(&history), "early during late");
    assert_numbered(&history, 0);
    assert_numbered(&client.frames, 0);
    assert_eq!(client.run_state("s")["state"], "done");
}

#[test]
fn an_authentication_error_reaches_the_caller_and_a_login_cures_it() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        client.start("a", engine, &["--auth"]);
        let error = client.fails("sessionNew", json!({"agentId": "a", "cwd": "/"}));
        assert_eq!(
            error,
            json!({"code": -32000, "message": "Authentication required", "data": {"from": "scripted-agent"}})
        );
        assert_eq!(client.call("login", json!({"agentId": "a", "methodId": "key"})), json!({}));
        client.new_session("a");
    }
}

#[test]
fn an_answer_of_the_wrong_shape_still_ends_the_call() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    for answer in
        [json!({"result": null}), json!({"result": {"sessionId": 7}}), json!({"error": "just text"}), json!({})]
    {
        let created = client.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
        let mut frame = answer.clone();
        frame["id"] = puppet.expect("session/new")["id"].take();
        puppet.send(frame);
        let response = client.response(created);
        let error = &response["error"];
        assert!(error.is_null() || error["code"].is_i64() && error["message"].is_string(), "{answer}: {response}");
    }
    assert_eq!(pluck(items(&client.call("runStates", json!({}))), "sessionId"), json!(["s"]));
}
