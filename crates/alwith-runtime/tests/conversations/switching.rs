//! Going on with another engine.

use crate::stage::*;

#[test]
fn a_switch_keeps_the_id_and_the_history_and_brings_a_transcript_once() {
    let (mut stage, mut client) = stage(&[]);
    let id = client.open_with(json!({"key": "k", "launch": {"engine": "v1", "cwd": "/usr"}}));
    client.tell(&id, "1", "remember this; hang");
    client.chunk();
    let switch = client.send("conversationSwitch", on(&id, json!({"launch": {"engine": "puppet"}})));
    let mut puppet = stage.puppet(2);
    let new = puppet.expect("session/new");
    assert_eq!((text(&new["params"]["cwd"]), client.get(&id)["turnId"].take()), ("/usr", json!("1")));
    puppet.answer(&new, json!({"sessionId": "s"}));
    client.result(switch);
    assert_eq!(client.ended(&id, "1")["state"], "cancelled");
    assert_eq!(items(&client.call("agents", json!({}))).len(), 1);

    let mut client = stage.restart();
    let now = client.call("conversationOpen", json!({"key": "k", "launch": {"engine": "v1"}}));
    assert_eq!(fields(&now, &["conversationId", "engine", "sessionId"]), json!([id, "puppet", "s"]));
    assert_mentions(text(&now["carried"]), "remember this");
    for (turn, blocks) in [("2", 2), ("3", 1)] {
        client.tell(&id, turn, "next");
        let prompt = begin_turn(&mut puppet, 2);
        let sent = items(&prompt["params"]["prompt"]);
        assert_eq!((sent.len(), text(&sent[blocks - 1]["text"])), (blocks, "next"));
        assert_eq!(text(&sent[0]["text"]).contains(text(&now["carried"])), turn == "2");
        puppet.say("s", turn);
        end_turn(&mut puppet, 2, &prompt);
        client.ended(&id, turn);
    }
    assert_eq!((client.get(&id)["carried"].take(), client.listed(json!({}))), (Value::Null, json!([id])));
    let history = client.act(&id, "conversationHistory");
    assert_eq!(pluck(items(&history["parts"]), "engine"), json!(["v1", "puppet"]));
    assert_eq!(history_text(&entries(&history)), "remember this23");
}

#[test]
fn a_switch_that_fails_changes_nothing() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.tell(&id, "t", "begun; hang");
    client.chunk();
    let kept = ["engine", "sessions", "agentId", "turnId", "state", "carried", "options"];
    let before = fields(&client.get(&id), &kept);
    for engine in ["broken", "unheard-of"] {
        client
            .fails("conversationSwitch", on(&id, json!({"launch": {"engine": engine}, "options": {"model": "large"}})));
        assert_eq!(fields(&client.get(&id), &kept), before);
    }
    assert_eq!(client.listed(json!({})), json!([id]));
}

#[test]
fn a_switch_takes_options_a_budget_and_a_claim() {
    let (stage, mut client) = stage(&[]);
    let id = client.open_with(json!({"launch": {"engine": "v1"}, "options": {"mode": "auto"}}));
    client.run(&id, "flood 2000");
    let params = json!({"launch": {"engine": "v2"}, "options": {"model": "large"}, "budget": 1000, "claim": true});
    client.call("conversationSwitch", on(&id, params));
    let now = client.get(&id);
    assert_eq!(now["options"], json!({"model": "large"}));
    assert!(text(&now["carried"]).len() < 2000, "{now}");
    stage.connect().refused("conversationStop", on(&id, json!({})), "not_owner");
}
