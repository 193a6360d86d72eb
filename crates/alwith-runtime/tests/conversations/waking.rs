//! A new agent takes up the session, and the history stays as it was.

use crate::stage::*;

fn replay(puppet: &mut Puppet) {
    let content = json!({"type": "text", "text": "replayed"});
    puppet.update("s", json!({"sessionUpdate": "user_message_chunk", "content": content}));
    puppet.say("s", "replayed");
    puppet.update("s", json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "replayed"}));
    puppet.update("s", json!({"sessionUpdate": "plan", "entries": [{"content": "replayed"}]}));
}

#[test]
fn what_an_agent_replays_changes_nothing_whenever_it_comes() {
    for acp in [1, 2] {
        for when in ["before", "after", "never"] {
            let (stage, mut client) = stage(&[]);
            let id = stage.asleep(&mut client, acp);
            let before = client.act(&id, "conversationHistory");
            client.forget();
            client.act(&id, "conversationWake");
            let mut puppet = stage.puppet(acp);
            let request = puppet.expect(reopening(acp));
            if when == "before" {
                replay(&mut puppet);
            }
            puppet.answer(&request, json!({}));
            client.until(&id, "state", "idle");
            if when == "after" {
                replay(&mut puppet);
            }
            let commands = json!([{"name": "fresh", "description": ""}]);
            puppet.update("s", json!({"sessionUpdate": "available_commands_update", "availableCommands": commands}));
            puppet.flush(&mut client);

            client.tell(&id, "second", "go on");
            let prompt = begin_turn(&mut puppet, acp);
            puppet.say("s", " new");
            end_turn(&mut puppet, acp, &prompt);
            assert_eq!(client.ended(&id, "second")["text"], " new");
            let after = client.act(&id, "conversationHistory");
            assert_eq!(after["parts"][0]["epoch"], before["parts"][0]["epoch"]);
            assert!(entries(&after).starts_with(&entries(&before)), "v{acp}, {when}");
            assert_numbered(&entries(&after), 0);
            assert!(after.to_string().contains("fresh") && !after.to_string().contains("replayed"), "v{acp}, {when}");
            assert!(!json!(client.events("acpNotification")).to_string().contains("replayed"));
            assert_eq!(json!(client.events("inbound")).to_string().contains("replayed"), when != "never");
            assert!(client.events("epochChanged").is_empty());
        }
    }
}

#[test]
fn a_replay_that_goes_on_after_a_restart_changes_nothing_either() {
    let (mut stage, mut client) = stage(&[]);
    let id = stage.asleep(&mut client, 1);
    client.tell(&id, "second", "go on");
    let mut puppet = stage.puppet(1);
    let load = puppet.expect("session/load");
    replay(&mut puppet);
    let mut client = stage.restart();
    replay(&mut puppet);
    puppet.answer(&load, json!({}));
    puppet.serve("session/prompt", json!({"stopReason": "end_turn"}));
    assert_eq!(client.ended(&id, "second")["text"], "");
    assert_eq!(client.said_in(&id), "kept");
}

#[test]
fn the_replay_of_a_session_that_only_the_agent_has_becomes_the_history() {
    for acp in [1, 2] {
        let (stage, mut client) = stage(&[]);
        let id = client.open_with(json!({"sessionId": "s", "launch": {"engine": "puppet", "cwd": "/"}}));
        let wake = client.send("conversationWake", on(&id, json!({"wait": true})));
        let mut puppet = stage.puppet(acp);
        let request = puppet.expect(reopening(acp));
        assert_eq!(request["params"]["replayFrom"].is_object(), acp == 2);
        replay(&mut puppet);
        puppet.answer(&request, json!({}));
        client.result(wake);
        assert_eq!(client.said_in(&id), "replayed");
    }
}

#[test]
fn a_forgotten_session_fails_the_turns_and_a_switch_carries_on() {
    for engine in ENGINES {
        let (stage, mut client) = stage(&[]);
        let id = client.open(engine);
        let session = client.run(&id, "kept")["sessionId"].take();
        client.act(&id, "conversationStop");
        std::fs::remove_dir_all(stage.sandbox.path("conversations")).unwrap();
        let turn = client.run(&id, "lost");
        assert_eq!(outcome(&turn), json!(["failed", "error", "session_forgotten"]));
        assert_mentions(text(&turn["error"]["message"]), "no such session");
        assert_eq!((client.said_in(&id), client.get(&id)["sessionId"].take()), ("kept".into(), session));
        stage.await_no_agent();

        client.act(&id, "conversationSwitch");
        assert_mentions(text(&client.get(&id)["carried"]), "kept");
        assert_eq!(client.run(&id, "again")["state"], "completed");
        assert_eq!(stage.prompts(), ["kept", "again"]);
    }
}

#[test]
fn a_session_that_was_never_prompted_is_replaced() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.call("conversationWake", on(&id, json!({"wait": true})));
    client.act(&id, "conversationStop");
    std::fs::remove_dir_all(stage.sandbox.path("conversations")).unwrap();
    assert_eq!(client.run(&id, "hello")["text"], "hello");
    assert_eq!(client.listed(json!({})), json!([id]));
}

#[test]
fn a_session_that_resumes_under_another_id_is_followed() {
    for acp in [1, 2] {
        let (stage, mut client) = stage(&[]);
        let id = stage.asleep(&mut client, acp);
        client.tell(&id, "second", "go on");
        let mut puppet = stage.puppet(acp);
        puppet.serve(reopening(acp), json!({"sessionId": "renamed"}));
        let prompt = begin_turn(&mut puppet, acp);
        assert_eq!(prompt["params"]["sessionId"], "renamed");
        puppet.say("renamed", " new");
        end_turn(&mut puppet, acp, &prompt);
        assert_eq!(client.ended(&id, "second")["text"], " new");
        assert_eq!((client.said_in(&id), client.listed(json!({}))), ("kept new".into(), json!([id])));

        client.act(&id, "conversationStop");
        client.act(&id, "conversationWake");
        assert_eq!(stage.puppet(acp).expect(reopening(acp))["params"]["sessionId"], "renamed");
    }
}

#[test]
fn what_the_agent_does_not_take_fails_the_turn_and_costs_neither_prompt_nor_session() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v2");
    client.run(&id, "say one");
    let image = json!([{"type": "image", "mimeType": "image/png", "data": "AAAA"}]);
    client.call("conversationSend", on(&id, json!({"id": "image", "prompt": image})));
    let turn = client.ended(&id, "image");
    assert_eq!((outcome(&turn), &turn["prompt"]), (json!(["failed", "error", "unsupported"]), &image));

    client.act(&id, "conversationStop");
    client.open_with(on(&id, json!({"additionalDirectories": ["/more"]})));
    assert_eq!(outcome(&client.run(&id, "say no")), json!(["failed", "error", "unsupported"]));
    client.open_with(on(&id, json!({"additionalDirectories": []})));
    assert_eq!(client.run(&id, "say two")["text"], "two");
    assert_eq!(items(&client.get(&id)["sessions"]).len(), 1);
}
