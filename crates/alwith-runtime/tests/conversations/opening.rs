//! Making, finding and listing conversations.

use crate::stage::*;

#[test]
fn opening_starts_no_agent_and_a_key_finds_it_again() {
    let (mut stage, mut client) = stage(&[]);
    let params = json!({"key": "ticket", "launch": {"engine": "v1", "cwd": "/"}});
    let made = client.call("conversationOpen", params.clone());
    assert_eq!(fields(&made, &["state", "key", "engine", "cwd"]), json!(["asleep", "ticket", "v1", "/"]));
    assert_eq!(fields(&made, &["sessionId", "agentId", "waitsFor"]), json!([null, null, null]));
    assert_eq!(client.call("agents", json!({})), json!([]));
    let id = text(&made["conversationId"]);
    assert_ne!(client.open("v1"), id);

    let mut client = stage.restart();
    assert_eq!(client.open_with(params), id);
    assert_eq!(client.open_with(json!({"conversationId": id})), id);
    let session = client.run(id, "hello")["sessionId"].take();
    assert_eq!(client.open_with(json!({"sessionId": session})), id);
}

#[test]
fn opening_again_merges_labels_and_options_and_keeps_the_engine() {
    let (_stage, mut client) = stage(&[]);
    client.open_with(json!({"key": "k", "launch": {"engine": "v1"},
        "labels": {"a": "1", "b": "2"}, "options": {"model": "large", "mode": "auto"}}));
    client.open_with(json!({"key": "k", "labels": {"b": null}, "options": {"mode": null}}));
    let other = json!({"key": "k", "launch": {"engine": "v2"}, "labels": {"c": "3"}, "options": {"model": "small"}});
    assert_eq!(
        fields(&client.call("conversationOpen", other), &["engine", "labels", "options"]),
        json!(["v1", {"a": "1", "c": "3"}, {"model": "large"}])
    );
}

#[test]
fn the_settings_reach_the_agent() {
    let (stage, mut client) = stage(&[]);
    let server = json!({"name": "tools", "command": "/bin/true", "args": [], "env": []});
    let id = client.open_with(json!({"launch": {"engine": "v2", "cwd": "/usr"}, "acpVersion": 1,
        "mcpServers": [server], "meta": {"mine": 1}, "info": {"name": "app", "version": "7"}}));
    client.run(&id, "hello");
    let received = stage.received();
    let (hello, new) = (&received[0]["params"], &received[1]["params"]);
    assert_eq!(json!([hello["protocolVersion"], hello["clientInfo"]["name"]]), json!([1, "app"]));
    assert_eq!(json!([new["cwd"], new["mcpServers"][0]["name"], new["_meta"]["mine"]]), json!(["/usr", "tools", 1]));
}

#[test]
fn a_title_that_was_set_holds_against_the_agents() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.run(&id, "title theirs");
    assert_eq!(client.get(&id)["title"], "theirs");
    client.call("conversationUpdate", on(&id, json!({"title": "mine"})));
    client.run(&id, "title again");
    assert_eq!(client.get(&id)["title"], "mine");
    client.call("conversationUpdate", on(&id, json!({"title": ""})));
    client.run(&id, "title free");
    assert_eq!(client.get(&id)["title"], "free");
}

#[test]
fn the_list_is_newest_first_in_pages_and_filtered() {
    let (_stage, mut client) = stage(&[]);
    let ids = Vec::from_iter((0..7).map(|number| {
        let labels = json!({"parity": (number % 2).to_string(), "third": (number % 3).to_string()});
        client.open_with(json!({"launch": {"engine": "v1"}, "labels": labels}))
    }));
    let (mut seen, mut cursor) = (Vec::new(), Value::Null);
    for size in [3, 3, 1] {
        let page = client.call("conversations", json!({"limit": 3, "cursor": cursor}));
        assert_eq!(items(&page["items"]).len(), size);
        seen.extend(items(&page["items"]).iter().map(|item| text(&item["conversationId"]).to_owned()));
        cursor = page["cursor"].clone();
    }
    seen.reverse();
    assert_eq!((&seen, cursor), (&ids, Value::Null));
    assert_eq!(client.listed(json!({"labels": {"parity": "1"}})), json!([ids[5], ids[3], ids[1]]));
    assert_eq!(client.listed(json!({"labels": {"parity": "0", "third": "0"}})), json!([ids[6], ids[0]]));
    assert_eq!(client.listed(json!({"labels": {"parity": "%"}})), json!([]));

    client.call("conversationUpdate", on(&ids[3], json!({"labels": {"parity": null}})));
    assert_eq!(client.listed(json!({"labels": {"parity": "1"}})), json!([ids[5], ids[1]]));
    client.run(&ids[2], "hello");
    assert_eq!(client.listed(json!({"state": "idle"})), json!([ids[2]]));
    assert_eq!(items(&client.listed(json!({"state": "asleep"}))).len(), 6);
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    let (_stage, mut client) = stage(&[]);
    let many: serde_json::Map<_, _> = (0..33).map(|number| (number.to_string(), json!("x"))).collect();
    for (mut params, cause) in [
        (json!({"key": ""}), "key"),
        (json!({"key": "k".repeat(513)}), "key"),
        (json!({"key": 7}), "key"),
        (json!({"key": "k", "sessionId": "s"}), "sessionId"),
        (json!({"labels": {"": "x"}}), "label"),
        (json!({"labels": {"n".repeat(129): "x"}}), "label"),
        (json!({"labels": {"user": "v".repeat(1025)}}), "label"),
        (json!({"labels": {"user": 7}}), "label"),
        (json!({"labels": many}), "label"),
        (json!({"meta": {"pad": "x".repeat(70_000)}}), "meta"),
    ] {
        params["launch"] = json!({"engine": "v1"});
        assert_invalid(&mut client, "conversationOpen", params, cause);
    }
    assert_invalid(&mut client, "conversationOpen", json!({}), "launch");
    assert_mentions(text(&client.fails("conversationOpen", json!({"key": "new"}))["message"]), "launch");
    assert_mentions(&client.refused("conversationOpen", json!({"launch": {"engine": "nil"}}), "unknown_engine"), "nil");
    assert_eq!(client.listed(json!({})), json!([]));

    let id = client.open_with(json!({"key": "k".repeat(512), "launch": {"engine": "v1"}}));
    for method in ["conversationOpen", "conversationGet", "conversationWake", "conversationHistory"] {
        assert_mentions(&client.refused(method, on("nonsense", json!({})), "no_conversation"), "nonsense");
    }
    assert_mentions(&client.refused("conversationTurn", on(&id, json!({"turnId": "lost"})), "no_turn"), "lost");
    assert_invalid(&mut client, "conversations", json!({"cursor": "nonsense"}), "cursor");
    assert_invalid(&mut client, "conversations", json!({"state": "bored"}), "state");
    for method in ["conversationTurns", "conversationHistory"] {
        assert_invalid(&mut client, method, on(&id, json!({"cursor": "nonsense"})), "cursor");
    }
    assert_invalid(&mut client, "conversationSend", on(&id, json!({"prompt": "x", "id": ""})), "id");
    assert_invalid(&mut client, "conversationSend", on(&id, json!({"prompt": "x", "id": "i".repeat(513)})), "id");
    assert_invalid(&mut client, "conversationSend", on(&id, json!({"prompt": [7]})), "prompt");
}

#[test]
fn the_sessions_of_the_released_runtime_are_conversations() {
    let sandbox = Sandbox::new();
    sandbox.write("state/journal.db", include_bytes!("../wire/journals/format-1.db"));
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    eventually("the stored agents are given up", || client.call("agents", json!({})) == json!([]));
    let page = client.call("conversations", json!({}));
    assert_eq!(items(&page["items"]).len(), 4);
    for (title, says) in
        [("finished", "你好🙂allow"), ("loaded", "replayed"), ("interrupted", ""), ("streaming", "0 1 2 3 4 ")]
    {
        let listed = items(&page["items"]).iter().find(|item| item["title"] == title).expect(title);
        assert_eq!(fields(listed, &["state", "cwd"]), json!(["asleep", "/project"]), "{title}");
        let id = client.open_with(json!({"sessionId": listed["sessionId"]}));
        assert_eq!(listed["conversationId"], id);
        assert_eq!(client.said_in(&id), says, "{title}");
    }
}

#[test]
fn sessions_that_continue_each_other_are_one_conversation() {
    let (mut stage, mut client) = stage(&[]);
    let first = client.start_session("a", "v1");
    client.turn("a", &first, "one ");
    client.call("stop", json!({"agentId": "a"}));
    client.start("b", "v2", &[]);
    let params = json!({"agentId": "b", "cwd": "/", "meta": {"alwith": {"continues": first}}});
    let second = client.call("sessionNew", params)["sessionId"].take();
    client.turn("b", text(&second), "two");

    let mut client = stage.restart();
    let id = client.open_with(json!({"sessionId": first}));
    assert_eq!(client.listed(json!({})), json!([id]));
    let sessions = json!([
        {"sessionId": first, "engine": "v1", "renamed": false},
        {"sessionId": second, "engine": "v2", "renamed": false},
    ]);
    assert_eq!(fields(&client.get(&id), &["sessions", "engine"]), json!([sessions, "v2"]));
    assert_eq!(client.said_in(&id), "onetwo");
}
