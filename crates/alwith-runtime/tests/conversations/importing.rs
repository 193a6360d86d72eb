//! Listing the sessions that an agent holds, and making conversations of them.

use std::ops::Range;

use crate::stage::*;

fn list(more: Value) -> Value {
    let mut params = more;
    params["launch"] = json!({"engine": "puppet"});
    params
}

fn import(engine: &str, session: &str) -> Value {
    json!({"sessionId": session, "launch": {"engine": engine, "cwd": "/"}})
}

fn page(numbers: Range<u32>, cursor: Option<&str>) -> Value {
    let session = |number| json!({"sessionId": format!("s{number}"), "cwd": "/", "title": "A title"});
    json!({"sessions": Vec::from_iter(numbers.map(session)), "nextCursor": cursor})
}

#[test]
fn pages_are_cut_from_the_agents_own_and_name_the_conversations() {
    let (stage, mut client) = stage(&[]);
    let id = stage.asleep(&mut client, 2);

    let first = client.send("engineSessions", list(json!({"cwd": "/", "limit": 3})));
    let mut puppet = stage.puppet(2);
    assert_eq!(puppet.serve("session/list", page(0..2, Some("on"))), json!({"cwd": "/"}));
    puppet.say("stray", "about no session of ours");
    assert_eq!(puppet.serve("session/list", page(2..4, Some("further")))["cursor"], "on");
    let first = client.result(first);
    assert_eq!(pluck(items(&first["items"]), "sessionId"), json!(["s0", "s1", "s2"]));
    assert_eq!(client.call("agents", json!({})), json!([]));

    let second = client.send("engineSessions", list(json!({"cursor": first["cursor"], "limit": 3})));
    let mut puppet = stage.puppet(2);
    puppet.serve("session/list", page(0..4, Some("on")));
    let known = json!({"sessionId": "s", "cwd": "/", "updatedAt": "2026-01-02T03:04:05Z"});
    puppet.serve("session/list", json!({"sessions": [{"title": "it has no id"}, known]}));
    assert_eq!(
        client.result(second),
        json!({"cursor": null, "items": [
            {"sessionId": "s3", "cwd": "/", "title": "A title", "updatedAt": null, "conversationId": null},
            {"sessionId": "s", "cwd": "/", "title": "", "updatedAt": "2026-01-02T03:04:05Z", "conversationId": id},
        ]})
    );
    assert_eq!(client.listed(json!({})), json!([id]));
    stage.await_no_agent();
}

#[test]
fn a_listed_title_does_not_outlast_its_conversation() {
    let (stage, mut client) = stage(&[]);
    let id = stage.asleep(&mut client, 2);
    let call = client.send("engineSessions", list(json!({})));
    let mut puppet = stage.puppet(2);
    puppet.serve("session/list", json!({"sessions": [{"sessionId": "s", "cwd": "/", "title": "gone-title"}]}));
    assert_eq!(client.result(call)["items"][0]["title"], "gone-title");
    client.act(&id, "conversationDelete");
    assert!(!stores(&stage.sandbox, "gone-title"));
}

#[test]
fn listings_run_one_at_a_time_beside_a_full_house() {
    let (stage, mut client) = stage(&["--max-awake", "1"]);
    let (_id, _busy, _prompt) = stage.running(&mut client, 2);
    let calls = [(); 3].map(|()| client.send("engineSessions", list(json!({}))));
    for call in calls {
        let mut puppet = stage.puppet(2);
        assert_eq!(items(&client.call("agents", json!({}))).len(), 2);
        puppet.serve("session/list", page(0..1, None));
        assert_eq!(items(&client.result(call)["items"]).len(), 1);
    }
}

#[test]
fn a_listing_that_fails_says_why_and_leaves_no_agent() {
    let (stage, mut client) = stage(&["--open-timeout", "1s"]);
    let of = |engine| json!({"launch": {"engine": engine}});
    assert_mentions(&client.refused("engineSessions", of("v1"), "unsupported"), "cannot list the sessions of v1");
    assert_mentions(&client.refused("engineSessions", of("broken"), "agent_exited"), "giving up");
    client.refused("engineSessions", of("nobody"), "unknown_engine");
    assert_invalid(&mut client, "engineSessions", list(json!({"cursor": "made up"})), "cursor");

    let call = client.send("engineSessions", of("puppet"));
    let mut puppet = stage.puppet(2);
    let request = puppet.expect("session/list");
    puppet.reject(&request, json!({"code": -32000, "message": "Authentication required"}));
    assert_eq!(fields(&client.error(call), &["code", "data"]), json!([-32000, null]));

    let call = client.send("engineSessions", of("puppet"));
    let _silent = stage.puppet(2);
    client.refusal(call, "open_timeout");
    stage.await_no_agent();
}

#[test]
fn a_listing_ends_with_its_agent_also_across_a_restart() {
    let (mut stage, mut client) = stage(&[]);
    client.send("engineSessions", list(json!({})));
    let mut puppet = stage.puppet(2);
    let request = puppet.expect("session/list");
    let _client = stage.restart();
    puppet.answer(&request, page(0..1, None));
    stage.await_no_agent();
}

#[test]
fn an_imported_session_has_its_history_once_is_found_and_carries_on() {
    for acp in [1, 2] {
        let (stage, mut client) = stage(&[]);
        let calls = [(); 2].map(|()| client.send("conversationImport", import("puppet", "s")));
        let mut puppet = stage.puppet(acp);
        let load = puppet.expect(reopening(acp));
        puppet.say("s", "about ");
        if acp == 1 {
            // Some go on with the replay after their answer.
            puppet.answer(&load, json!({}));
            puppet.say("s", "quinces");
        } else {
            puppet.say("s", "quinces");
            puppet.answer(&load, json!({}));
        }
        let [first, second] = calls.map(|call| client.result(call)["conversationId"].take());
        let id = text(&first);
        assert_eq!(client.said_in(id), "about quinces");
        assert_eq!([&second, &client.call("conversationImport", import("puppet", "s"))["conversationId"]], [id; 2]);
        assert_eq!(client.listed(json!({"text": "quinces"})), json!([id]));

        client.tell(id, "next", "go on");
        let prompt = begin_turn(&mut puppet, acp);
        puppet.say("s", " and pears");
        end_turn(&mut puppet, acp, &prompt);
        assert_eq!(client.ended(id, "next")["text"], " and pears");
        client.act(id, "conversationStop");
        assert_eq!(client.call("conversationImport", import("puppet", "s"))["state"], "asleep");
        assert_eq!((client.said_in(id), client.listed(json!({}))), ("about quinces and pears".into(), json!([id])));
    }
}

#[test]
fn an_import_that_fails_says_why_and_leaves_nothing() {
    let (stage, mut client) = stage(&[]);
    assert_invalid(&mut client, "conversationImport", json!({"sessionId": "s", "launch": {"engine": "v1"}}), "cwd");
    for engine in ["v1", "v2", "v1"] {
        let message = client.refused("conversationImport", import(engine, "typo"), "no_session");
        assert_eq!(message, format!("{engine} cannot open a session typo in /: no such session"));
    }
    client.refused("conversationImport", import("broken", "s"), "agent_exited");

    let call = client.send("conversationImport", import("puppet", "s"));
    let mut puppet = stage.puppet(1);
    let load = puppet.expect("session/load");
    puppet.reject(&load, json!({"code": -32000, "message": "Authentication required"}));
    assert_eq!(fields(&client.error(call), &["code", "data"]), json!([-32000, null]));

    let call = client.send("conversationImport", import("puppet", "s"));
    let mut puppet = stage.silent_puppet();
    puppet.serve(
        "initialize",
        json!({"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}}),
    );
    client.refusal(call, "unsupported");
    assert_eq!((client.listed(json!({})), client.call("agents", json!({}))), (json!([]), json!([])));
}
