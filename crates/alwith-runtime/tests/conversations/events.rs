//! What a connection is told of conversations.

use crate::stage::*;

const KINDS: [&str; 3] = ["conversationChanged", "conversationDeleted", "turnChanged"];

fn kinds_heard(client: &mut Client) -> [bool; 3] {
    client.catch_up();
    KINDS.map(|kind| !client.events(kind).is_empty())
}

#[test]
fn the_events_come_to_those_who_name_them_or_use_conversations() {
    let (stage, mut client) = stage(&[]);
    let (mut unaware, mut named) = (stage.connect(), stage.connect());
    unaware.catch_up();
    named.call("subscribe", json!({"events": KINDS}));
    let id = client.open("v1");
    client.run(&id, "hello");
    client.act(&id, "conversationDelete");
    assert_eq!([&mut client, &mut named, &mut unaware].map(kinds_heard), [[true; 3], [true; 3], [false; 3]]);

    let turns = Vec::from_iter(named.events("turnChanged").into_iter().map(|event| &event["turn"]));
    assert!(turns.iter().all(|turn| turn["text"].is_null()));
    assert!(turns.iter().map(|turn| number(&turn["version"])).is_sorted_by(|older, newer| older < newer));
    assert_eq!(turns.last().unwrap()["state"], "completed");
    let versions = named.events("conversationChanged").into_iter().map(|event| &event["conversation"]["version"]);
    assert!(versions.map(number).is_sorted_by(|older, newer| older < newer));
    assert_eq!(pluck(named.events("conversationDeleted"), "conversationId"), json!([id]));
}

#[test]
fn a_client_that_shows_one_conversation_receives_nothing_of_the_others() {
    let (stage, mut client) = stage(&[]);
    let shown = client.open("v1");
    let (mut narrow, mut lister) = (stage.connect(), stage.connect());
    narrow.call("conversationSubscribe", json!({"conversationIds": [shown]}));
    lister.call("conversationSubscribe", json!({"conversationIds": [shown], "list": true}));
    for engine in ENGINES {
        let other = client.open(engine);
        client.run(&other, "flood 50; stderr grumble; exit 1");
    }
    let session = client.start_session("a", "v1");
    client.turn("a", &session, "flood 50");
    for (listener, also) in [(&mut narrow, "runStates"), (&mut lister, "conversationChanged")] {
        listener.catch_up();
        let mut kinds = listener.frames.iter().filter_map(|frame| frame["type"].as_str());
        assert_eq!(kinds.find(|kind| !["runStates", also].contains(kind)), None);
    }
    assert_eq!(kinds_heard(&mut lister), [true, false, false]);

    client.run(&shown, "stderr mine; hello");
    assert_eq!((narrow.chunk(), narrow.event("stderr")["line"].take()), ("hello".into(), json!("mine")));
    client.call("conversationSwitch", on(&shown, json!({"launch": {"engine": "v2"}})));
    client.run(&shown, ";switched");
    narrow.call("conversationSubscribe", json!({}));
    client.turn("a", &session, " and all");
    narrow.catch_up();
    assert!(narrow.text().ends_with("switchedand all"));
}

#[test]
fn the_narrowing_outlasts_a_resume() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut old, journal) = resuming(runtime.port());
    let (shown, other) = (old.open("v1"), old.open("v1"));
    old.call("conversationSubscribe", json!({"conversationIds": [shown]}));
    runtime.kill();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    client.run(&other, "theirs");
    client.run(&shown, "mine");
    let mut back = come_back(runtime.port(), &old, &journal);
    back.catch_up();
    assert_eq!(back.text(), "mine");
}
