//! Reading a conversation's turns across its sessions.

use crate::stage::*;

#[test]
fn pages_of_turns_join_up_across_sessions() {
    for engine in ENGINES {
        let (_stage, mut client) = stage(&[]);
        let id = client.open(engine);
        assert_eq!(client.act(&id, "conversationHistory"), json!({"parts": [], "cursor": null, "removed": false}));
        for prompt in ["a", "b", "c"] {
            client.run(&id, prompt);
        }
        let first = client.get(&id)["sessionId"].take();
        client.act(&id, "conversationSwitch");
        // The scripted agent says the transcript back, so these end in their own word.
        for prompt in [";d", "e"] {
            client.run(&id, prompt);
        }
        let whole = client.act(&id, "conversationHistory");
        let (mut joined, mut cursor) = (Vec::new(), Value::Null);
        for ending in ["de", "bc", "a"] {
            let page = client.call("conversationHistory", on(&id, json!({"turns": 2, "cursor": cursor})));
            assert!(history_text(&entries(&page)).ends_with(ending), "{page}");
            assert_eq!(items(&page["parts"]).len(), 1);
            joined.splice(..0, entries(&page));
            cursor = page["cursor"].clone();
        }
        assert_eq!((joined, cursor), (entries(&whole), Value::Null));
        let alone = client.call("conversationHistory", on(&id, json!({"sessionId": first})));
        assert_eq!(entries(&alone), client.history(text(&first)));
    }
}

#[test]
fn a_cursor_outlasts_the_deletion_of_an_earlier_session() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v2");
    let first = client.run(&id, "a")["sessionId"].take();
    client.act(&id, "conversationSwitch");
    for prompt in [";b", "c", "d"] {
        client.run(&id, prompt);
    }
    let cursor = client.call("conversationHistory", on(&id, json!({"turns": 1})))["cursor"].take();
    client.call("sessionDelete", json!({"sessionId": first}));
    let page = client.call("conversationHistory", on(&id, json!({"turns": 1, "cursor": cursor})));
    assert_eq!(history_text(&entries(&page)), "c");
}

#[test]
fn a_stretch_has_the_settings_before_it_and_live_frames_follow_its_end() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open_with(json!({"launch": {"engine": "v2"}, "options": {"model": "large"}}));
    client.run(&id, "one");
    client.run(&id, "two");
    let part = client.call("conversationHistory", on(&id, json!({"turns": 1})))["parts"][0].take();
    assert_eq!((history_text(items(&part["entries"])), &part["next"]), ("two".into(), &part["end"]));
    assert_numbered(items(&part["entries"]), number(&part["from"]));
    assert_mentions(text(&items(&part["settings"]).last().unwrap()["line"]), r#""currentValue":"large""#);
    client.forget();
    client.run(&id, "three");
    assert_numbered(&client.frames, number(&part["end"]));
}

#[test]
fn a_full_page_says_where_to_read_on() {
    let (_stage, mut client) = stage(&[]);
    client.call("subscribe", json!({"events": []}));
    let id = client.open("v1");
    client.run(&id, &format!("{}last", "image 3000000; ".repeat(7)));
    let part = client.act(&id, "conversationHistory")["parts"][0].take();
    assert!(number(&part["next"]) < number(&part["end"]));
    let params = json!({"sessionId": part["sessionId"], "afterSequence": number(&part["next"]) - 1});
    assert_eq!(history_text(items(&client.call("sessionEvents", params))), "last");
}

#[test]
fn the_session_of_another_conversation_is_not_read() {
    let (_stage, mut client) = stage(&[]);
    let (mine, other) = (client.open("v1"), client.open("v1"));
    let session = client.run(&other, "theirs")["sessionId"].take();
    let error = client.fails("conversationHistory", on(&mine, json!({"sessionId": session})));
    assert_mentions(text(&error["message"]), text(&session));
}
