//! An agent's permission requests and questionnaires: each gets one answer, and no dialog is left or comes back.

use crate::scene::*;

fn pending(client: &mut Client, session: &str) -> Value {
    pluck(items(&client.call("attachSession", json!({"sessionId": session}))["pendingAgentRequests"]), "id")
}

fn questions_in(page: &Value) -> Vec<&Value> {
    items(page).iter().filter(|entry| text(&entry["line"]).contains("session/request_permission")).collect()
}

fn form(id: u64) -> Value {
    json!({"id": id, "method": "elicitation/create", "params": {"sessionId": "s", "mode": "form", "message": "?"}})
}

#[test]
fn a_reloaded_page_sees_an_open_permission_once_and_an_answered_one_never() {
    for engine in ENGINES {
        let (_sandbox, runtime, mut page) = scene(&[]);
        let session = page.start_session("a", engine);
        page.prompt("a", &session, "ask");
        let request = page.event("acpAgentRequest");
        drop(page);

        let mut page = runtime.connect();
        assert_eq!(pending(&mut page, &session), json!([0]));
        let history = page.call("sessionEvents", json!({"sessionId": session}));
        assert_eq!(pluck(questions_in(&history), "position"), json!([request["position"]]));
        page.call("acpRespond", allow(&request));
        assert_eq!(page.chunk(), "allow");
        assert!(page.events("acpAgentRequest").is_empty());

        let mut page = runtime.connect();
        assert_eq!(pending(&mut page, &session), json!([]));
        for method in ["sessionEvents", "sessionLifecycle"] {
            assert!(questions_in(&page.call(method, json!({"sessionId": session}))).is_empty());
            let whole = page.call(method, json!({"sessionId": session, "includeAnswered": true}));
            assert_eq!(pluck(questions_in(&whole), "answer"), json!([allowed()]));
        }
    }
}

#[test]
fn of_two_windows_one_answers_and_the_other_is_told() {
    let (_sandbox, runtime, mut first, mut puppet) = puppet_scene(1, &[]);
    let mut second = runtime.connect();
    second.catch_up();
    puppet.ask("s", 0);
    let answer = allow(&first.event("acpAgentRequest"));
    let ids = [first.send("acpRespond", answer.clone()), first.send("acpRespond", answer.clone())];
    first.result(ids[0]);
    first.refusal(ids[1], "request_settled");
    let settled = second.event("requestSettled");
    assert_eq!((&settled["agentId"], &settled["id"]), (&json!("a"), &json!(0)));
    second.refused("acpRespond", answer, "request_settled");
    assert_eq!(puppet.receive()["result"], allowed());
    puppet.expect_nothing(&mut first, "a");
    assert_eq!(first.events("requestSettled").len(), 1);
}

#[test]
fn no_way_of_ending_a_turn_leaves_a_dialog() {
    for (acp, ending) in [1, 2].into_iter().flat_map(|acp| ["cancel", "error", "exit", "stop"].map(|how| (acp, how))) {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(acp, &[]);
        let (turn, prompt) = open_turn(&mut client, &mut puppet);
        if acp == 2 {
            puppet.answer(&prompt, json!({"messageId": "m"}));
            puppet.update("s", state("running"));
            puppet.update("s", state("requires_action"));
        }
        puppet.ask("s", 0);
        puppet.send(form(1));
        puppet.flush(&mut client);
        assert_eq!(client.run_state("s")["state"], "requires_action");

        match (ending, acp) {
            ("cancel", _) => _ = client.call("cancel", json!({"agentId": "a", "sessionId": "s"})),
            ("error", 1) => puppet.reject(&prompt, json!({"code": -32603, "message": "broken"})),
            ("error", _) => puppet.update("s", idle("error")),
            ("exit", _) => puppet.exit(1),
            _ => _ = client.call("stop", json!({"agentId": "a"})),
        }
        assert_eq!([client.event("requestSettled")["id"].take(), client.event("requestSettled")["id"].take()], [0, 1]);
        if matches!(ending, "cancel" | "error") {
            let mut received: Vec<_> = (0..if ending == "cancel" { 3 } else { 2 }).map(|_| puppet.receive()).collect();
            received.retain(|frame| frame["method"] != "session/cancel");
            assert_eq!(
                pluck(&received, "result"),
                json!([{"outcome": {"outcome": "cancelled"}}, {"action": "cancel"}])
            );
            assert_eq!(pending(&mut client, "s"), json!([]));
        }
        match (ending, acp) {
            ("cancel", 1) => puppet.answer(&prompt, json!({"stopReason": "cancelled"})),
            ("cancel", _) => puppet.update("s", idle("cancelled")),
            _ => {}
        }
        client.response(turn);
        let state = client.run_state("s");
        assert!(state["state"] != "requires_action" || state["interruption"] == "agent exited", "{ending}: {state}");
        assert!(questions_in(&client.call("sessionEvents", json!({"sessionId": "s"}))).is_empty());
        assert_eq!(
            pluck(questions_in(&client.history("s").into()), "answer"),
            json!([{"outcome": {"outcome": "cancelled"}}])
        );
    }
}

#[test]
fn cancel_leaves_a_background_request_of_v2_open() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    puppet.ask("s", "background");
    client.event("acpAgentRequest");
    let (turn, prompt) = open_turn(&mut client, &mut puppet);
    puppet.answer(&prompt, json!({"messageId": "m"}));
    puppet.update("s", state("running"));
    puppet.flush(&mut client);
    client.call("cancel", json!({"agentId": "a", "sessionId": "s"}));
    puppet.expect("session/cancel");
    puppet.update("s", idle("cancelled"));
    client.result(turn);
    assert_eq!(pending(&mut client, "s"), json!(["background"]));
}

#[test]
fn one_session_streams_while_another_of_the_same_agent_waits() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let (waiting, streaming) = (client.start_session("a", engine), client.new_session("a"));
        let turn = client.prompt("a", &waiting, "ask");
        let request = client.event("acpAgentRequest");
        client.turn("a", &streaming, "flood 100");
        client.call("cancel", json!({"agentId": "a", "sessionId": streaming}));
        assert_eq!(client.run_state(&waiting)["state"], "requires_action");
        client.call("acpRespond", allow(&request));
        client.result(turn);
        assert_eq!(client.text(), counted(100) + "allow");
    }
}

#[test]
fn a_late_answer_does_not_approve_a_newer_request_of_the_same_id() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    puppet.ask("s", 0);
    let old = client.event("acpAgentRequest");
    client.call("acpRespond", allow(&old));
    puppet.receive();
    puppet.ask("s", 0);
    let new = client.event("acpAgentRequest");
    client.refused("acpRespond", allow(&old), "request_settled");
    puppet.expect_nothing(&mut client, "a");

    client.call("stop", json!({"agentId": "a"}));
    client.refused("acpRespond", allow(&new), "request_settled");
    let mut successor = Puppet::with_session(&mut client, "a", 1, "t");
    successor.ask("t", 0);
    client.event("acpAgentRequest");
    client.refused("acpRespond", allow(&new), "request_settled");
    successor.expect_nothing(&mut client, "a");
}

#[test]
fn a_withdrawn_request_gets_the_answer_of_its_version() {
    let cancelled = [json!({"outcome": {"outcome": "cancelled"}}), Value::Null, Value::Null];
    for (acp, results) in [(1, [const { Value::Null }; 3]), (2, cancelled)] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(acp, &[]);
        puppet.ask("s", 0);
        puppet.send(form(1));
        puppet.send(json!({"id": 2, "method": "_other"}));
        for (id, result) in results.iter().enumerate() {
            puppet.send(json!({"method": "$/cancel_request", "params": {"requestId": id}}));
            let answer = puppet.receive();
            assert_eq!((&answer["id"], &answer["result"]), (&json!(id), result));
            assert_eq!(answer["error"]["code"] == -32800, result.is_null());
            assert_eq!(client.event("requestSettled")["id"], id);
            client.refused("acpRespond", json!({"agentId": "a", "id": id, "result": {}}), "request_settled");
        }
        puppet.send(json!({"method": "$/cancel_request", "params": {"requestId": 0}}));
        puppet.flush(&mut client);
        puppet.expect_nothing(&mut client, "a");
    }
}
