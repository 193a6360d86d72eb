//! One surface over ACP v1 and v2: how a turn begins, waits in line, is cancelled and ends.

use crate::scene::*;

/// A word for each frame that a client sees of a turn.
fn outline(frames: &[Value]) -> Vec<&str> {
    let words = frames.iter().filter_map(|frame| match frame["type"].as_str() {
        Some("acpNotification") => {
            let update = &frame["params"]["update"];
            update["state"].as_str().or(update["sessionUpdate"].as_str())
        }
        Some("wire" | "inbound" | "runStates") => None,
        Some(other) => Some(other),
        None => Some("response"),
    });
    words.collect()
}

#[test]
fn a_v1_turn_is_told_as_v2_would_tell_it() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let start = client.frames.len();
    let content = json!([{"type": "text", "text": "你好"}]);
    let params = json!({"agentId": "a", "sessionId": "s", "prompt": content, "meta": {"k": 1}, "token": "mine"});
    let turn = client.send("prompt", params);
    let prompt = puppet.expect("session/prompt");
    assert_eq!(prompt["params"], json!({"sessionId": "s", "prompt": content, "_meta": {"k": 1}}));
    puppet.say("s", "hi");
    let usage = json!({"totalTokens": 3, "inputTokens": 1, "outputTokens": 2});
    puppet.answer(&prompt, json!({"stopReason": "max_tokens", "usage": usage, "_meta": {"cost": 2}}));
    assert_eq!(client.result(turn), json!({"stopReason": "max_tokens", "_meta": {"cost": 2}}));

    let expected = ["outbound", "user_message", "promptAccepted", "running", "agent_message_chunk", "idle", "response"];
    assert_eq!(outline(&client.frames[start..]), expected);
    let accepted = client.event("promptAccepted");
    let (message, states) = (updates(&client, "user_message")[0], updates(&client, "state_update"));
    assert_eq!((&message["content"], &message["messageId"]), (&content, &accepted["messageId"]));
    assert_eq!((text(&accepted["token"]), text(&accepted["sessionId"])), ("mine", "s"));
    assert_eq!((&states[1]["stopReason"], &states[1]["usage"]), (&json!("max_tokens"), &usage));
    assert!([message, states[0], states[1]].iter().all(|update| update["_meta"]["alwith"]["synthetic"] == true));
    assert!(!lines_of([client.events("wire"), client.events("inbound")].concat()).concat().contains("synthetic"));
    assert_eq!(pluck(&client.history("s"), "direction"), json!(["out", "in", "in", "in", "in"]));
}

#[test]
fn both_versions_report_the_same_states_around_a_question() {
    for (engine, step) in ENGINES.into_iter().flat_map(|engine| [(engine, "ask"), (engine, "form")]) {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let turn = client.prompt("a", &session, step);
        let request = client.event("acpAgentRequest");
        client.call("acpRespond", allow(&request));
        assert_eq!(client.result(turn), json!({"stopReason": "end_turn", "_meta": null}));
        assert_eq!(
            pluck(updates(&client, "state_update"), "state"),
            json!(["running", "requires_action", "running", "idle"])
        );
        assert_eq!(
            pluck(updates(&client, "user_message"), "messageId"),
            pluck(client.events("promptAccepted"), "messageId")
        );
        assert_eq!(client.events("promptAccepted").len(), 1);
    }
}

#[test]
fn a_v2_turn_ends_with_the_first_change_to_idle_after_its_prompt_went_in() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    // Unprompted work ends before the prompt is inserted.
    puppet.update("s", state("running"));
    puppet.update("s", idle("refusal"));
    puppet.answer(&prompt, json!({"messageId": "m"}));
    puppet.update("s", state("idle"));
    puppet.update("s", state("running"));
    puppet.update("s", state("unknown"));
    puppet.flush(&mut client);
    assert!(!client.is_answered(turn));
    assert_eq!(client.run_state("s")["state"], "running");
    assert_eq!(client.event("promptAccepted")["messageId"], "m");

    puppet.update("s", json!({"sessionUpdate": "state_update", "state": "idle", "_meta": {"k": 1}}));
    assert_eq!(client.result(turn), json!({"stopReason": null, "_meta": {"k": 1}}));
}

#[test]
fn a_v2_turn_that_runs_before_its_response_ends_as_well() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    puppet.update("s", state("running"));
    puppet.answer(&prompt, json!({"messageId": "m"}));
    puppet.update("s", idle("end_turn"));
    assert_eq!(client.result(turn)["stopReason"], "end_turn");

    // The echo shows that the prompt went in, so this turn is over before its response comes.
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    puppet.update("s", json!({"sessionUpdate": "user_message", "messageId": "n", "content": []}));
    puppet.update("s", state("running"));
    puppet.update("s", idle("max_tokens"));
    puppet.answer(&prompt, json!({"messageId": "n"}));
    assert_eq!(client.result(turn)["stopReason"], "max_tokens");
}

#[test]
fn a_refused_prompt_fails_and_a_broken_turn_resolves() {
    for acp in [1, 2] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(acp, &[]);
        for code in [-32000, -32002, -32600, -32601, -32602, -32603, -32001, 400] {
            let (turn, prompt) = open_turn(&mut client, &mut puppet);
            let error = json!({"code": code, "message": "no", "data": {"why": [code]}});
            puppet.reject(&prompt, error.clone());
            if acp == 1 && [-32603, -32001, 400].contains(&code) {
                assert_eq!(client.result(turn), json!({"stopReason": "error", "error": error, "_meta": null}));
                assert_eq!(updates(&client, "state_update").pop().unwrap()["error"], error);
            } else {
                assert_eq!(client.error(turn), error);
            }
            assert_ne!(client.run_state("s")["state"], "running");
        }
        let session = client.start_session("b", "v2");
        let broken = client.turn("b", &session, "fail");
        assert_eq!((text(&broken["stopReason"]), text(&broken["error"]["message"])), ("error", "the model failed"));
    }
}

#[test]
fn prompts_wait_in_line_and_a_raw_one_goes_straight_through() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let turns = ["1", "2", "3"].map(|text| client.prompt("a", "s", text));
    let mut prompt = puppet.expect("session/prompt");
    let params = json!({"sessionId": "s", "prompt": []});
    let steering = client.send("acpRequest", json!({"agentId": "a", "method": "session/prompt", "params": params}));
    assert_eq!(puppet.serve("session/prompt", json!({"stopReason": "end_turn"})), params);
    client.result(steering);
    assert_eq!(client.run_state("s")["state"], "running");

    for (turn, expected) in turns.into_iter().zip(["1", "2", "3"]) {
        if expected != "1" {
            prompt = puppet.expect("session/prompt");
        }
        assert_eq!(prompt["params"]["prompt"][0]["text"], expected);
        puppet.expect_nothing(&mut client, "a");
        puppet.answer(&prompt, json!({"stopReason": expected}));
        assert_eq!(client.result(turn)["stopReason"], expected);
    }
}

#[test]
fn cancel_ends_the_turn_and_those_in_line_and_the_next_one_works() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let cancel = json!({"agentId": "a", "sessionId": session});
        client.call("cancel", cancel.clone());
        let turns = ["say first; hang", "never", "never"].map(|script| client.prompt("a", &session, script));
        client.chunk();
        assert_eq!(client.call("cancel", cancel), Value::Null);
        turns.into_iter().for_each(|turn| assert_eq!(client.result(turn)["stopReason"], "cancelled"));
        assert_eq!(client.turn("a", &session, "say , next")["stopReason"], "end_turn");
        assert_eq!(client.text(), "first, next");
    }
}

#[test]
fn an_unconfirmed_cancel_fails_prompts_until_the_turn_really_ends() {
    for acp in [1, 2] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(acp, &["--cancel-timeout", "200ms"]);
        let (turn, prompt) = open_turn(&mut client, &mut puppet);
        if acp == 2 {
            puppet.answer(&prompt, json!({"messageId": "m"}));
            puppet.update("s", state("running"));
        }
        client.call("cancel", json!({"agentId": "a", "sessionId": "s"}));
        let hopeful = client.prompt("a", "s", "next");
        assert_eq!(puppet.expect("session/cancel")["params"], json!({"sessionId": "s"}));
        client.refusal(turn, "cancel_unconfirmed");
        client.refusal(hopeful, "cancel_unconfirmed");
        client.refused("prompt", prompt_params("s", "again"), "cancel_unconfirmed");
        assert_eq!(client.run_state("s")["state"], "running");

        match acp {
            1 => puppet.answer(&prompt, json!({"stopReason": "cancelled"})),
            _ => puppet.update("s", idle("cancelled")),
        }
        client.await_state("s", "state", "done");
        open_turn(&mut client, &mut puppet);
        assert_eq!(client.frames.iter().filter(|frame| frame.get("type").is_none() && frame["id"] == turn).count(), 1);
    }
}

#[test]
fn a_v2_prompt_that_is_cancelled_before_it_went_in_resolves_as_cancelled() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let error = json!({"code": -32800, "message": "Request cancelled"});
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    puppet.reject(&prompt, error.clone());
    assert_eq!(client.error(turn)["code"], -32800);

    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    client.call("cancel", json!({"agentId": "a", "sessionId": "s"}));
    puppet.reject(&prompt, error);
    assert_eq!(client.result(turn)["stopReason"], "cancelled");
    assert_eq!(client.run_state("s")["state"], "idle");
}

#[test]
fn an_idle_that_reports_on_background_work_ends_no_turn() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    puppet.answer(&prompt, json!({"messageId": "m"}));
    puppet.update("s", json!({"sessionUpdate": "tool_call_update", "toolCallId": "old", "status": "completed"}));
    puppet.update("s", idle("refusal"));
    puppet.update("s", state("running"));
    puppet.update("s", idle("end_turn"));
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
}

#[test]
fn an_error_without_a_message_keeps_its_code() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    puppet.reject(&prompt, json!({"code": -32602}));
    assert_eq!(client.error(turn)["code"], -32602);
}
