//! Deleting a conversation.

use crate::stage::*;

#[test]
fn no_word_is_left_on_disk_and_nothing_revives_it() {
    let (mut stage, mut client) = stage(&[]);
    let bystander = client.open("v1");
    client.run(&bystander, "innocent");
    let params = json!({"key": "gone-key", "launch": {"engine": "v1"},
        "labels": {"gone-name": "gone-value"}, "meta": {"note": "gone-meta"}});
    let id = client.open_with(params.clone());
    client.tell(&id, "gone-turn", "gone-answer; stderr gone-stderr; title gone-heading; ask");
    let question = client.question(&id)["questionId"].take();
    client.call("conversationAnswer", on(&id, json!({"questionId": question, "response": "allow", "by": "gone-by"})));
    client.ended(&id, "gone-turn");
    client.call("conversationUpdate", on(&id, json!({"title": "gone-title"})));
    let switch = client.send("conversationSwitch", on(&id, json!({"launch": {"engine": "puppet"}})));
    let mut puppet = stage.puppet(1);
    puppet.serve("session/new", json!({"sessionId": "s"}));
    client.result(switch);
    client.tell(&id, "running", "gone-prompt");
    puppet.expect("session/prompt");
    puppet.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": "child"}));
    puppet.say("child", "gone-subagent");
    puppet.flush(&mut client);
    client.tell(&id, "waiting", "gone-waiting");
    let awaited = client.send("conversationTurn", on(&id, json!({"turnId": "waiting", "wait": true})));
    assert!(stores(&stage.sandbox, "gone-waiting") && stores(&stage.sandbox, "gone-subagent"));

    client.act(&id, "conversationDelete");
    client.response(awaited);
    assert!(!process::is_alive(puppet.pid()));
    let words = "key name value meta turn answer stderr heading by title prompt subagent waiting".split(' ');
    assert_eq!(Vec::from_iter(words.filter(|word| stores(&stage.sandbox, &format!("gone-{word}")))), [""; 0]);
    for mut client in [client, stage.connect()] {
        client.refused("conversationSend", on(&id, json!({"prompt": "late"})), "no_conversation");
        client.refused("conversationOpen", on(&id, json!({"launch": {"engine": "v1"}})), "no_conversation");
    }
    let mut client = stage.restart();
    assert_eq!((client.listed(json!({})), client.said_in(&bystander)), (json!([bystander]), "innocent".into()));
    assert_eq!(items(&client.call("sessions", json!({}))).len(), 1);
    let fresh = client.open_with(params);
    assert_ne!(fresh, id);
    assert_eq!(client.act(&fresh, "conversationTurns")["items"], json!([]));
}

#[test]
fn what_a_resuming_client_was_told_is_erased_too() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut client, _) = resuming(runtime.port());
    let id = client.open_with(json!({"key": "gone-key", "launch": {"engine": "v1"}, "labels": {"a": "gone-label"}}));
    client.run(&id, "gone-answer");
    client.listed(json!({}));
    client.said_in(&id);
    client.act(&id, "conversationDelete");
    assert!(!stores(&sandbox, "gone-"));
}

#[test]
fn deleting_its_only_session_deletes_it_until_the_agent_loads_that_again() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v1");
    let session = client.run(&id, "hello")["sessionId"].take();
    client.act(&id, "conversationStop");
    client.call("sessionDelete", json!({"sessionId": session}));
    assert_eq!(client.event("conversationDeleted")["conversationId"], id);
    client.refused("conversationGet", on(&id, json!({})), "no_conversation");
    assert_eq!(client.open_with(json!({"sessionId": session, "launch": {"engine": "v1", "cwd": "/"}})), id);
    client.call("conversationWake", on(&id, json!({"wait": true})));
    assert_eq!(client.said_in(&id), "hello");
}

#[test]
fn an_agent_that_outlives_it_does_not_revive_it() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, prompt) = stage.running(&mut client, 1);
    end_turn(&mut puppet, 1, &prompt);
    let agent = client.act(&id, "conversationClaim")["agentId"].take();
    let made = client.send("sessionNew", json!({"agentId": agent, "cwd": "/"}));
    puppet.serve("session/new", json!({"sessionId": "other"}));
    client.result(made);
    client.act(&id, "conversationDelete");

    puppet.say("unheard-of", "stray");
    client.frame("it speaks", |frame| said(frame) == Some("stray"));
    client.refused("conversationGet", on(&id, json!({})), "no_conversation");
}
