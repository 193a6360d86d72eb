//! History after a long time: compressed, given in compact form, and removed by whole turns.

use rusqlite::Connection;

use crate::stage::*;

const MIB: u64 = 1024 * 1024;

fn disk_used(stage: &Stage) -> u64 {
    files(&stage.sandbox.path("state")).iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

fn quiet(flags: &[&str]) -> (Stage, Client) {
    let (stage, mut client) = stage(flags);
    client.call("subscribe", json!({"events": []}));
    (stage, client)
}

/// The results of all the reads of a session's frames, as they come on the wire.
fn reads(client: &mut Client, session: &str) -> Vec<Value> {
    let pages = [
        json!({}),
        json!({"includeAnswered": true}),
        json!({"afterSequence": 7, "limit": 300}),
        json!({"beforeSequence": 500, "limit": 490, "includeAnswered": true}),
    ];
    let mut results = vec![client.call("sessionReplay", json!({"sessionId": session}))];
    for mut page in pages {
        page["sessionId"] = session.into();
        results.extend(["sessionEvents", "sessionLifecycle"].map(|method| client.call(method, page.clone())));
    }
    results
}

#[test]
fn every_read_gives_the_same_bytes_after_compression() {
    let (mut stage, mut client) = stage(&[]);
    let (away, journal) = resuming(stage.port());
    let mut witness = stage.connect();
    let ids = ["v1", "v2"].map(|engine| client.open(engine));
    for id in &ids {
        client.tell(id, "asks", "ask");
        let question = client.question(id);
        let answer = json!({"questionId": question["questionId"], "response": allowed(), "by": "Ann"});
        client.call("conversationAnswer", on(id, answer));
        client.tell(id, "talks", "say 数据🙂; flood 400 8000; resend 60");
    }
    let sessions = ids.clone().map(|id| text(&client.ended(&id, "talks")["sessionId"]).to_owned());
    let before = sessions.clone().map(|session| reads(&mut client, &session));
    witness.call("ping", json!({}));

    eventually("the history is compressed", || disk_used(&stage) < MIB);
    assert!(sessions.clone().map(|session| reads(&mut client, &session)) == before);
    let mut back = come_back(stage.port(), &away, &journal);
    back.call("ping", json!({}));
    assert!(back.events("lagged").is_empty());
    assert!(back.events("acpNotification") == witness.events("acpNotification"));
    let mut client = stage.restart();
    assert!(sessions.map(|session| reads(&mut client, &session)[1..5].to_vec()) == before.map(|it| it[1..5].to_vec()));
}

#[test]
fn a_damaged_block_is_reported_to_every_reader_and_can_be_deleted() {
    let (mut stage, mut client) = quiet(&[]);
    let (away, journal) = resuming(stage.port());
    let id = client.open("v2");
    let session = client.run(&id, "flood 400 8000")["sessionId"].take();
    client.act(&id, "conversationStop");
    eventually("the history is compressed", || disk_used(&stage) < MIB);
    stage.kill();
    let db = Connection::open(stage.sandbox.path("state/journal.db")).unwrap();
    let damage = "UPDATE log SET body = zeroblob(length(body))
        WHERE first = (SELECT first FROM blocks JOIN log USING (first) WHERE numbered ORDER BY first LIMIT 1 OFFSET 2)";
    assert_eq!(db.execute(damage, []), Ok(1));
    drop(db);

    let mut client = stage.restart();
    for (method, params) in
        [("sessionEvents", json!({"sessionId": session})), ("conversationHistory", on(&id, json!({})))]
    {
        let error = client.fails(method, params);
        assert_eq!(error["data"]["reason"], "storage");
        assert_mentions(text(&error["message"]), "damaged at entry");
    }
    let mut back = come_back(stage.port(), &away, &journal);
    back.event("exit");
    assert_eq!(back.events("lagged").len(), 1);
    client.act(&id, "conversationDelete");
    stage.kill();
    let db = Connection::open(stage.sandbox.path("state/journal.db")).unwrap();
    let left = "SELECT (SELECT count(*) FROM log WHERE session IS NOT NULL) + (SELECT count(*) FROM session_marks)";
    assert_eq!(db.query_row(left, [], |row| row.get(0)), Ok(0));
}

#[test]
fn no_word_of_a_deleted_conversation_is_left_in_the_pages_that_the_blocks_of_another_took_over() {
    let (stage, mut client) = quiet(&[]);
    let (deleted, kept) = (client.open("v2"), client.open("v2"));
    // Only blocks of certain sizes leave the end of a page unused, so these have many sizes.
    for turn in 0..40 {
        let name = turn.to_string();
        client.tell(&deleted, &name, &format!("say {}; flood 64", "secretword ".repeat(4000)));
        client.ended(&deleted, &name);
        client.run(&kept, &format!("noise 64 {}", 2100 + 7 * turn));
    }
    eventually("the history is compressed", || disk_used(&stage) < 5 * MIB);
    client.act(&deleted, "conversationDelete");
    assert!(!stores(&stage.sandbox, "secretword"));
}

#[test]
fn a_tool_that_resends_its_output_pushes_nothing_out_and_opens_small() {
    let (stage, mut client) = quiet(&["--max-session-history", "4MiB"]);
    let id = client.open("v2");
    client.run(&id, "say first");
    client.run(&id, "resend 700");
    eventually("the history is compressed", || disk_used(&stage) < 2 * MIB);
    let history = client.call("conversationHistory", on(&id, json!({"compact": true})));
    assert_eq!((history_text(&entries(&history)), &history["removed"]), ("first".into(), &json!(false)));
    assert_eq!(history.to_string().matches("line 699:").count(), 1);
    assert_eq!(history.to_string().matches("line 0:").count(), 1);
}

#[test]
fn retention_removes_whole_turns_keeps_the_settings_and_says_so() {
    for (engine, flag) in [("v1", "--max-session-history"), ("v2", "--max-history")] {
        let (stage, mut client) = quiet(&[flag, "2MiB"]);
        let id = client.open(engine);
        client.run(&id, r#"update {"sessionUpdate":"available_commands_update","availableCommands":[{"name":"old"}]}"#);
        assert_eq!(client.act(&id, "conversationHistory")["removed"], false);
        for turn in 0..40 {
            client.tell(&id, &turn.to_string(), "noise 10 16000");
        }
        let session = client.ended(&id, "39")["sessionId"].take();
        eventually("the old turns are removed", || disk_used(&stage) < 5 * MIB / 2);

        let history = client.act(&id, "conversationHistory");
        assert_eq!(fields(&history, &["removed", "cursor"]), json!([true, null]));
        assert_mentions(&history["parts"][0]["settings"].to_string(), "old");
        let kept = entries(&history);
        let turns = kept.iter().filter(|entry| entry["direction"] == "out").count();
        assert!((8..20).contains(&turns), "{turns} turns are kept");
        assert_eq!(history_text(&kept).len(), turns * 160_000);
        assert_eq!(client.history(text(&session))[0], kept[0]);
        assert_eq!(fields(&client.ended(&id, "0"), &["state", "text"]), json!(["completed", null]));
        assert_eq!(text(&client.ended(&id, "39")["text"]).len(), 160_000);
    }
}

#[test]
fn only_a_turn_that_is_over_the_limit_by_itself_loses_frames() {
    let (stage, mut client) = quiet(&["--max-session-history", "1MiB"]);
    let id = client.open("v2");
    client.run(&id, "say first");
    client.run(&id, "noise 300 16000; say last");
    eventually("the turn is cut", || disk_used(&stage) < 3 * MIB / 2);
    let history = client.act(&id, "conversationHistory");
    let said = history_text(&entries(&history));
    assert!(history["removed"] == true && said.ends_with("last") && said.len() > 500_000, "{} bytes", said.len());
}

fn is_cut(client: &mut Client, id: &str) -> bool {
    client.call("conversationHistory", on(id, json!({"turns": 1})))["removed"] == true
}

/// Fills a limit of 2 MiB in a new conversation, until that has lost turns itself.
fn overfill(client: &mut Client) {
    let id = client.open("v2");
    for turn in 0..14 {
        client.tell(&id, &turn.to_string(), "noise 15 16000");
    }
    client.ended(&id, "13");
    eventually("it has lost turns", || is_cut(client, &id));
}

#[test]
fn a_running_turn_and_its_subagent_outlast_the_newer_turns_of_others() {
    let (stage, mut client) = quiet(&["--max-history", "2MiB"]);
    let id = client.open("puppet");
    client.tell(&id, "first", "go");
    let mut puppet = stage.puppet(2);
    let request = puppet.expect("session/new");
    puppet.update("s", json!({"sessionUpdate": "available_commands_update", "availableCommands": []}));
    puppet.answer(&request, json!({"sessionId": "s"}));
    begin_turn(&mut puppet, 2);
    puppet.say("s", "begun");
    puppet.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": "child"}));
    puppet.say("child", "found");
    overfill(&mut client);
    assert!(!is_cut(&mut client, &id));
    assert_eq!(client.said_in(&id), "begun");
    assert_eq!(history_text(&client.history("child")), "found");
}

#[test]
fn the_subagent_of_a_former_agent_is_spared_with_its_conversation() {
    let (stage, mut client) = quiet(&["--max-history", "2MiB"]);
    let (id, mut puppet, prompt) = stage.running(&mut client, 2);
    puppet.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": "child"}));
    puppet.say("child", "found");
    end_turn(&mut puppet, 2, &prompt);
    client.ended(&id, "first");
    client.act(&id, "conversationStop");
    client.act(&id, "conversationWake");
    let mut woken = stage.puppet(2);
    woken.serve("session/resume", json!({}));
    client.call("conversationWake", on(&id, json!({"wait": true})));

    let ended = client.open("v2");
    client.run(&ended, "noise 100 16000");
    client.act(&ended, "conversationStop");
    let live = client.open("v2");
    client.run(&live, "noise 100 16000");
    eventually("the ended one is removed", || is_cut(&mut client, &ended));
    assert!(!is_cut(&mut client, &id));
    assert_eq!(history_text(&client.history("child")), "found");
}

#[test]
fn a_removal_that_a_kill_cut_short_costs_no_further_turn() {
    let (mut stage, mut client) = quiet(&["--max-history", "4MiB"]);
    let id = client.open("v2");
    client.run(&id, "noise 100 16000");
    client.run(&id, "say kept");
    client.act(&id, "conversationStop");
    stage.kill();
    let raise =
        "INSERT INTO session_floors SELECT session, epoch, max(sequence), '[]' FROM session_marks WHERE mark = 0";
    assert_eq!(Connection::open(stage.sandbox.path("state/journal.db")).unwrap().execute(raise, []), Ok(1));

    let mut client = stage.restart();
    let session = client.get(&id)["sessionId"].take();
    let other = client.open("v2");
    client.run(&other, "noise 270 16000");
    eventually("the first turn is removed", || {
        client.call("sessionEvents", json!({"sessionId": session, "limit": 1}))[0]["sequence"] != 0
    });
    assert_eq!(client.said_in(&id), "kept");
}

#[test]
fn history_and_transcript_begin_after_the_turns_that_a_later_session_has_lost() {
    let (_stage, mut client) = quiet(&["--max-session-history", "1MiB"]);
    let id = client.open("v2");
    let first = client.run(&id, "say first")["sessionId"].take();
    client.act(&id, "conversationSwitch");
    client.run(&id, ";noise 100 16000");
    client.run(&id, "say last");
    eventually("the large turn is cut", || is_cut(&mut client, &id));

    let history = client.act(&id, "conversationHistory");
    assert_eq!((items(&history["parts"]).len(), &history["cursor"]), (1, &Value::Null));
    assert!(history_text(&entries(&history)).ends_with("last"));
    let alone = client.call("conversationHistory", on(&id, json!({"sessionId": first})));
    assert_eq!(history_text(&entries(&alone)), "first");
    client.call("conversationSwitch", on(&id, json!({"budget": 2_000_000})));
    let mut carried = Value::Null;
    eventually("the transcript is made", || {
        carried = client.get(&id)["carried"].take();
        carried.is_string()
    });
    assert!(text(&carried).starts_with("(Earlier parts are left out.)") && !text(&carried).contains("say first"));
}

#[test]
fn stderr_has_a_limit_of_its_own_and_pushes_out_no_conversation() {
    let (stage, mut client) = quiet(&["--max-history", "4MiB"]);
    let id = client.open("v2");
    client.run(&id, "say first");
    client.run(&id, "grumble 600 16000; say second");
    client.act(&id, "conversationStop");
    eventually("the stderr is removed", || disk_used(&stage) < MIB);
    let history = client.act(&id, "conversationHistory");
    assert_eq!((history_text(&entries(&history)), &history["removed"]), ("firstsecond".into(), &json!(false)));
}

#[test]
fn a_large_image_or_output_is_a_link_that_only_its_conversation_can_follow() {
    let (_stage, mut client) = quiet(&[]);
    let (id, other) = (client.open("v1"), client.open("v1"));
    client.run(&id, "image 50000; image 100; resend 200");
    let history = client.call("conversationHistory", on(&id, json!({"compact": true, "maxInline": 10_000})));
    assert!(history.to_string().len() < 10_000);
    let updates = entries(&history).into_iter().map(|entry| parse(text(&entry["line"]))["params"]["update"].take());
    let blocks = updates.flat_map(|update| [update["content"].clone(), update["content"][0]["content"].clone()]);
    let links = Vec::from_iter(blocks.filter(|block| block["_meta"]["alwith"]["deferred"] == true));
    assert_eq!(pluck(&links, "name"), json!(["image", "text"]));

    let follow = |id: &str, link: &Value| on(id, json!({"uri": link["uri"]}));
    let image = client.call("conversationContent", follow(&id, &links[0]));
    assert_eq!(image, json!({"type": "image", "mimeType": "image/png", "data": "A".repeat(50_000)}));
    let output = client.call("conversationContent", follow(&id, &links[1]));
    assert!(text(&output["text"]).starts_with(text(&links[1]["description"])));
    assert_eq!(text(&output["text"]).lines().count(), 200);
    assert_eq!(client.fails("conversationContent", follow(&other, &links[0]))["data"]["reason"], "no_content");
    assert_invalid(&mut client, "conversationContent", on(&id, json!({"uri": "file:///etc/passwd"})), "uri");
}
