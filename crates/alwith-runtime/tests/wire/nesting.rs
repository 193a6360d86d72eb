//! JSON that is nested as deeply as the runtime takes it. Frames are read as text, since `parse` has a limit too.

use std::ops::RangeInclusive;

use crate::scene::*;

/// From well within what is accepted to past it.
const DEPTHS: RangeInclusive<usize> = 110..=130;

fn nested(depth: usize) -> String {
    format!("{}0{}", "[".repeat(depth), "]".repeat(depth))
}

/// The text of a frame, with arrays of this depth in place of the string `DEEP`.
fn deepen(frame: Value, depth: usize) -> String {
    frame.to_string().replace(r#""DEEP""#, &nested(depth))
}

/// Opens a connection that gets no events: the first one, or the next one of `old`.
fn connect(runtime: &Runtime, old: Option<(&Client, &Value)>) -> (Client, Value) {
    let mut client = runtime.connect();
    let mut params = json!({"client": SECRET, "events": []});
    if let Some((old, journal)) = old {
        client.last_id = old.last_id;
        params["journal"] = journal.clone();
        params["position"] = old.position().into();
    }
    let mut result = client.call("resume", params);
    assert_eq!(result["resumed"], old.is_some());
    (client, result["journal"].take())
}

/// Sends a request at every depth, and gives the id and depth of each that was not refused.
fn send_at_each_depth(client: &mut Client, method: &str, params: Value) -> Vec<(u64, usize)> {
    let mut accepted = Vec::new();
    for depth in DEPTHS {
        client.last_id += 1;
        let id = client.last_id;
        client.write(&deepen(json!({"id": id, "method": method, "params": params}), depth));
        client.catch_up();
        if !client.is_answered(id) {
            accepted.push((id, depth));
        }
    }
    assert!(!accepted.is_empty() && accepted.len() < DEPTHS.count(), "the depths miss the limit: {accepted:?}");
    accepted
}

/// Expects a request that holds arrays of this depth, and answers it.
#[track_caller]
fn serve(puppet: &mut Puppet, method: &str, depth: usize, result: Value) {
    let line = puppet.receive_line();
    assert_mentions(&line, &format!(r#""deep":{}"#, nested(depth)));
    let request = parse(&line.replace(&nested(depth), "0"));
    assert_eq!(request["method"], method);
    puppet.answer(&request, result);
}

#[test]
fn a_deep_prompt_that_waits_in_line_at_a_kill_runs_afterwards() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut old, journal) = connect(&runtime, None);
    let mut puppet = Puppet::with_session(&mut old, "a", 1, "s");
    let (_, first) = open_turn(&mut old, &mut puppet);
    let mut params = prompt_params("s", "go");
    params["prompt"][0]["_meta"] = json!({"deep": "DEEP"});
    let waiting = send_at_each_depth(&mut old, "prompt", params);
    runtime.kill();

    let runtime = sandbox.runtime().ws();
    let (mut client, _) = connect(&runtime, Some((&old, &journal)));
    puppet.answer(&first, json!({"stopReason": "end_turn"}));
    for (id, depth) in waiting {
        serve(&mut puppet, "session/prompt", depth, json!({"stopReason": "end_turn"}));
        assert_eq!(client.result(id)["stopReason"], "end_turn");
    }
}

#[test]
fn a_deep_request_that_waits_for_the_handshake_at_a_kill_runs_afterwards() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut old, journal) = connect(&runtime, None);
    let mut puppet = Puppet::start(&mut old, "a");
    let params = json!({"agentId": "a", "cwd": "/", "meta": {"deep": "DEEP"}});
    let waiting = send_at_each_depth(&mut old, "sessionNew", params);
    let handshake = puppet.expect("initialize");
    runtime.kill();

    let runtime = sandbox.runtime().ws();
    let (mut client, _) = connect(&runtime, Some((&old, &journal)));
    puppet.answer(&handshake, json!({"protocolVersion": 1, "agentCapabilities": {}}));
    for (id, depth) in waiting {
        serve(&mut puppet, "session/new", depth, json!({"sessionId": depth.to_string()}));
        assert_eq!(client.result(id)["sessionId"], depth.to_string());
    }
}

#[test]
fn deep_options_from_an_agent_stop_no_start_and_cost_it_nothing() {
    let updates = [
        json!({"configOptions": [{"id": "c", "type": "select", "_meta": "DEEP"}]}),
        json!({"configOptions": [{"id": "c", "type": "select", "currentValue": "DEEP"}]}),
        json!({"modes": {"currentModeId": "DEEP", "availableModes": []}}),
        json!({"modes": {"currentModeId": "m", "availableModes": [{"id": "m", "name": "DEEP"}]}}),
    ];
    for mut update in updates {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let (mut old, _) = connect(&runtime, None);
        let mut puppet = Puppet::with_session(&mut old, "a", 1, "s");
        for depth in DEPTHS {
            // Once in the result that makes a session, and once in an update.
            let created = old.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
            let request = puppet.expect("session/new");
            let mut result = update.clone();
            result["sessionId"] = format!("created-{depth}").into();
            puppet.stdout(deepen(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}), depth) + "\n");
            while !old.read().starts_with(&format!(r#"{{"id":{created},"#)) {}

            let session = format!("updated-{depth}");
            puppet.new_session(&mut old, "a", &session);
            update["sessionUpdate"] = "config_option_update".into();
            let params = json!({"sessionId": session, "update": update});
            puppet
                .stdout(deepen(json!({"jsonrpc": "2.0", "method": "session/update", "params": params}), depth) + "\n");
        }
        puppet.new_session(&mut old, "a", "last");
        let listed = old.call("sessions", json!({}));
        runtime.kill();

        let runtime = sandbox.runtime().ws();
        let mut client = runtime.connect();
        assert_eq!(client.call("sessions", json!({})), listed);
        client.call("subscribe", json!({"events": []}));
        client.call("attachSession", json!({"sessionId": "s"}));
        let (turn, request) = open_turn(&mut client, &mut puppet);
        puppet.answer(&request, json!({"stopReason": "end_turn"}));
        assert_eq!(client.result(turn)["stopReason"], "end_turn");
    }
}
