//! The queue of turns, and the ways in which one ends.

use crate::stage::*;

#[test]
fn a_turn_has_its_own_text_and_times() {
    for engine in ENGINES {
        let (_stage, mut client) = stage(&[]);
        let id = client.open(engine);
        client.run(&id, "earlier");
        let blocks = json!([{"type": "text", "text": "flood 3; stop max_tokens"}]);
        let sent = client.call("conversationSend", on(&id, json!({"prompt": blocks})));
        let turn = client.ended(&id, text(&sent["turnId"]));
        assert_eq!(outcome(&turn), json!(["completed", "max_tokens", null]));
        assert_eq!(fields(&turn, &["text", "usage", "cost", "prompt"]), json!(["0 1 2 ", null, null, null]));
        assert!(["createdAt", "startedAt", "endedAt"].map(|time| number(&turn[time])).is_sorted());
        assert_eq!(pluck(client.events("promptAccepted"), "token"), json!(["earlier", sent["turnId"]]));

        assert_eq!(fields(&client.get(&id), &["state", "unread", "failed"]), json!(["idle", true, false]));
        client.call("markRead", json!({"sessionId": turn["sessionId"]}));
        assert_eq!(client.get(&id)["unread"], false);
    }
}

#[test]
fn sending_again_under_an_id_sends_nothing() {
    let (mut stage, mut client) = stage(&[]);
    let id = client.open("v1");
    for _ in 0..2 {
        client.tell(&id, "running", "ask");
        client.tell(&id, "waiting", "two");
        client.question(&id);
    }
    let params = on(&id, json!({"questionId": client.question(&id)["questionId"], "response": "allow"}));
    client.call("conversationAnswer", params);
    let ended = client.ended(&id, "waiting");

    let mut client = stage.restart();
    client.tell(&id, "waiting", "two");
    assert_eq!(client.ended(&id, "waiting"), ended);
    let other = on(&id, json!({"id": "waiting", "prompt": "other"}));
    assert_mentions(&client.refused("conversationSend", other, "id_in_use"), "waiting");
    client.run(&id, "three");
    assert_eq!(stage.prompts(), ["ask", "two", "three"]);
    let another = client.open("v1");
    client.tell(&another, "waiting", "other");
}

#[test]
fn waiting_turns_can_be_withdrawn_edited_and_reordered() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("v2");
    let gate = format!("wait {}", stage.sandbox.path("gate").display());
    client.tell(&id, "first", &gate);
    for turn in ["a", "b", "c", "d"] {
        client.tell(&id, turn, turn);
    }
    assert_eq!(client.until(&id, "turnId", "first")["waiting"], 4);
    assert_eq!(client.call("conversationWithdraw", on(&id, json!({"turnId": "b"}))), true);
    assert_eq!(client.call("conversationWithdraw", on(&id, json!({"turnId": "first"}))), false);
    client.call("conversationEdit", on(&id, json!({"turnId": "a", "prompt": "edited"})));
    client.refused("conversationEdit", on(&id, json!({"turnId": "first", "prompt": "late"})), "turn_running");
    client.call("conversationReorder", on(&id, json!({"turnIds": ["d", "first", "c"]})));
    let waiting = client.call("conversationTurns", on(&id, json!({"state": "waiting"})));
    assert_eq!(pluck(items(&waiting["items"]), "turnId"), json!(["a", "c", "d"]));

    stage.sandbox.write("gate", "");
    client.ended(&id, "a");
    assert_eq!(stage.prompts(), [&gate, "d", "c", "edited"]);
    let page = client.call("conversationTurns", on(&id, json!({"state": "completed", "limit": 3})));
    assert_eq!(pluck(items(&page["items"]), "turnId"), json!(["a", "c", "d"]));
    let rest = client.call("conversationTurns", on(&id, json!({"state": "completed", "cursor": page["cursor"]})));
    assert_eq!(json!([pluck(items(&rest["items"]), "turnId"), rest["cursor"]]), json!([["first"], null]));
}

#[test]
fn an_edited_prompt_has_the_room_of_the_one_that_it_replaces() {
    let (stage, mut client) = stage(&["--max-input", "65536"]);
    let id = client.open("v2");
    client.tell(&id, "first", &format!("wait {}", stage.sandbox.path("gate").display()));
    client.until(&id, "turnId", "first");
    client.tell(&id, "large", &"a".repeat(50_000));
    client.tell(&id, "small", "b");
    let edit = |turn: &str| on(&id, json!({"turnId": turn, "prompt": "c".repeat(40_000)}));
    client.call("conversationEdit", edit("large"));
    client.refused("conversationEdit", edit("small"), "limit");
}

#[test]
fn cancel_and_stop_of_either_level_give_the_waiting_turns_back() {
    for engine in ENGINES {
        for (method, ending) in [
            ("conversationCancel", "cancelled"),
            ("conversationStop", "stopped"),
            ("cancel", "cancelled"),
            ("stop", "stopped"),
        ] {
            let (stage, mut client) = stage(&[]);
            let id = client.open(engine);
            for (turn, prompt) in [("first", "begun; hang"), ("second", "two"), ("third", "three")] {
                client.tell(&id, turn, prompt);
            }
            client.chunk();
            if method.starts_with("conversation") {
                client.act(&id, method);
            } else {
                client.act(&id, "conversationClaim");
                let now = client.get(&id);
                client.call(method, json!({"agentId": now["agentId"], "sessionId": now["sessionId"]}));
            }
            let first = client.ended(&id, "first");
            assert_eq!(fields(&first, &["state", "stopReason", "text"]), json!([ending, ending, "begun"]), "{method}");
            assert_eq!(outcome(&client.ended(&id, "third")), json!(["withdrawn", "cancelled", null]), "{method}");
            let back = client.call("conversationTurns", on(&id, json!({"state": "withdrawn"})));
            let prompts = Vec::from_iter(items(&back["items"]).iter().map(|turn| text(&turn["prompt"][0]["text"])));
            assert_eq!(prompts, ["three", "two"]);
            assert_eq!(client.get(&id)["failed"], false);
            client.run(&id, "after");
            assert_eq!(stage.prompts(), ["begun; hang", "after"], "{method}");
        }
    }
}

#[test]
fn a_timeout_a_crash_and_a_failure_differ_and_the_next_turn_runs() {
    for engine in ENGINES {
        let (_stage, mut client) = stage(&[]);
        let id = client.open(engine);
        client.run(&id, "warm");
        for (prompt, timeout, expected) in [
            ("hang", Some(200), json!(["timed_out", "timeout", "turn_timeout"])),
            ("stderr dying; exit 3", None, json!(["failed", "error", "agent_exited"])),
            ("fail", None, json!(["failed", "error", null])),
            ("refuse", None, json!(["failed", "error", null])),
        ] {
            client.call("conversationSend", on(&id, json!({"id": prompt, "prompt": prompt, "timeoutMs": timeout})));
            let turn = client.ended(&id, prompt);
            assert_eq!(outcome(&turn), expected, "{engine}: {prompt}");
            assert_eq!(fields(&client.get(&id), &["failed", "error"]), json!([true, turn["error"]]), "{prompt}");
        }
        client.tell(&id, "crash", "sleep 50; exit 1");
        assert_eq!(client.run(&id, "next")["text"], "next");
        assert_eq!(fields(&client.get(&id), &["failed", "error"]), json!([false, null]));
    }
}

#[test]
fn a_timeout_counts_from_when_the_turn_is_first_in_line() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.tell(&id, "slow", "sleep 600");
    client.call("conversationSend", on(&id, json!({"id": "timed", "prompt": "hang", "timeoutMs": 300})));
    let timed = client.ended(&id, "timed");
    assert_eq!(timed["state"], "timed_out");
    assert!(number(&timed["endedAt"]) >= number(&client.ended(&id, "slow")["endedAt"]) + 250, "{timed}");
}

#[test]
fn an_agent_that_cannot_start_fails_all_waiting_turns() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("puppet");
    client.tell(&id, "one", "one");
    client.tell(&id, "two", "two");
    let mut puppet = stage.silent_puppet();
    puppet.stderr("no licence\n");
    puppet.exit(3);
    for name in ["one", "two"] {
        let turn = client.ended(&id, name);
        assert_eq!(json!([turn["state"], turn["prompt"][0]["text"]]), json!(["failed", name]));
        assert_mentions(text(&turn["error"]["message"]), "no licence");
    }
    client.until(&id, "state", "asleep");
}

#[test]
fn a_turn_waits_for_a_place_among_the_agents() {
    let (_stage, mut client) = stage(&["--max-agents", "1"]);
    let (first, second) = (client.open("v1"), client.open("v1"));
    client.run(&first, "hello");
    client.tell(&second, "t", "at last");
    assert_eq!(client.until(&second, "waitsFor", "place")["state"], "starting");
    client.act(&first, "conversationStop");
    assert_eq!(client.ended(&second, "t")["text"], "at last");
}

#[test]
fn a_turn_costs_what_the_running_total_rose_by() {
    let total = |amount: f64| {
        let cost = json!({"amount": amount, "currency": "USD"});
        format!("update {}", json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost}))
    };
    for engine in ENGINES {
        let (mut stage, mut client) = stage(&[]);
        let id = client.open(engine);
        let cost = client.run(&id, &format!("{}; {}", total(0.25), total(0.5)))["cost"].take();
        assert_eq!(cost, json!({"amount": 0.5, "currency": "USD"}));
        assert_eq!(client.run(&id, "silent")["cost"], Value::Null);
        let mut client = stage.restart();
        assert_eq!(client.run(&id, &total(2.0))["cost"]["amount"], 1.5);
        // The next process counts from nothing.
        client.act(&id, "conversationStop");
        assert_eq!(client.run(&id, &total(0.125))["cost"]["amount"], 0.125);
        // This one goes on from that total, and the one after it has lost what this one added.
        client.act(&id, "conversationStop");
        assert_eq!(client.run(&id, &total(1.125))["cost"]["amount"], 1.0);
        client.run(&id, "exit 3");
        assert_eq!(client.run(&id, &total(0.375))["cost"]["amount"], 0.25);
    }
}

#[test]
fn a_turn_has_the_usage_that_ended_it() {
    let usage = json!({"inputTokens": 3, "outputTokens": 4, "totalTokens": 7});
    for acp in [1, 2] {
        let (stage, mut client) = stage(&[]);
        let (id, mut puppet, prompt) = stage.running(&mut client, acp);
        let mut end = idle("end_turn");
        end["usage"] = usage.clone();
        match acp {
            1 => puppet.answer(&prompt, json!({"stopReason": "end_turn", "usage": usage})),
            _ => puppet.update("s", end),
        }
        assert_eq!(client.ended(&id, "first")["usage"], usage);
    }
}

#[test]
fn a_prompt_of_the_session_methods_is_a_turn_too() {
    let (_stage, mut client) = stage(&[]);
    let session = client.start_session("a", "v2");
    client.turn("a", &session, "hello");
    let id = client.open_with(json!({"sessionId": session}));
    let turns = client.act(&id, "conversationTurns");
    assert_eq!(pluck(items(&turns["items"]), "state"), json!(["completed"]));
    assert_eq!(client.ended(&id, text(&turns["items"][0]["turnId"]))["text"], "hello");
}
