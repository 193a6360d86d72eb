//! The chosen model and mode hold for every agent of a conversation.

use crate::stage::*;

/// What the last scripted agent was told to set before its first prompt.
fn set_before_the_prompt(stage: &Stage) -> Vec<String> {
    let received = stage.received();
    let last = received.rsplit(|frame| frame["method"] == "initialize").next().unwrap();
    let early = last.iter().take_while(|frame| frame["method"] != "session/prompt").map(|frame| &frame["params"]);
    let values = early.filter_map(|params| params["value"].as_str().or(params["modeId"].as_str()));
    let mut values = Vec::from_iter(values.map(String::from));
    values.sort();
    values
}

#[test]
fn options_are_set_before_the_first_prompt_of_every_agent() {
    let (mut stage, mut client) = stage(&[]);
    let id = client.open_with(json!({"launch": {"engine": "v1"}, "options": {"mode": "auto"}}));
    client.call("conversationWake", on(&id, json!({"wait": true})));
    client.call("conversationSetOption", on(&id, json!({"configId": "model", "value": "large"})));
    for prompt in ["one", "two"] {
        client.act(&id, "conversationStop");
        client = stage.restart();
        client.run(&id, prompt);
        assert_eq!(set_before_the_prompt(&stage), ["auto", "large"]);
    }
}

#[test]
fn an_option_that_was_set_with_the_session_methods_holds_too() {
    let (stage, mut client) = stage(&[]);
    let session = client.start_session("a", "v2");
    client
        .call("setConfigOption", json!({"agentId": "a", "sessionId": session, "configId": "model", "value": "large"}));
    client.call("stop", json!({"agentId": "a"}));
    let id = client.open_with(json!({"sessionId": session}));
    client.run(&id, "hello");
    assert_eq!(set_before_the_prompt(&stage), ["large"]);
}

#[test]
fn a_mode_that_the_agent_changed_in_mid_turn_holds() {
    let (stage, mut client) = stage(&[]);
    let id = client.open_with(json!({"launch": {"engine": "v1"}, "options": {"mode": "ask"}}));
    client.run(&id, r#"update {"sessionUpdate":"current_mode_update","currentModeId":"auto"}"#);
    assert_eq!(client.get(&id)["options"]["mode"], "auto");
    client.act(&id, "conversationStop");
    client.run(&id, "hello");
    assert_eq!(set_before_the_prompt(&stage), ["auto"]);
}

#[test]
fn a_value_that_a_live_agent_refuses_is_not_stored() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v2");
    client.run(&id, "hello");
    let error = client.fails("conversationSetOption", on(&id, json!({"configId": "model", "value": "huge"})));
    assert_mentions(text(&error["message"]), "no such value");
    assert_eq!(fields(&client.get(&id), &["state", "options"]), json!(["idle", {}]));
}

#[test]
fn a_prompt_waits_while_an_option_cannot_be_set() {
    for (engine, remedy) in [("v1", json!("large")), ("v2", Value::Null)] {
        let (stage, mut client) = stage(&[]);
        let id = client.open_with(json!({"launch": {"engine": engine}, "options": {"model": "huge"}}));
        client.tell(&id, "t", "hello");
        let waiting = client.until(&id, "waitsFor", "options");
        assert_eq!(fields(&waiting, &["state", "waiting"]), json!(["requires_action", 1]));
        assert_mentions(text(&waiting["error"]["message"]), "model");
        client.refused("conversationWake", on(&id, json!({"wait": true})), "option_refused");
        assert!(stage.prompts().is_empty());
        client.call("conversationUpdate", on(&id, json!({"options": {"model": remedy}})));
        assert_eq!(client.ended(&id, "t")["text"], "hello");
    }
}
