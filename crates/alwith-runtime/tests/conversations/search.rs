//! Finding conversations by their words.

use std::os::unix::process::ExitStatusExt;

use rusqlite::Connection;

use crate::stage::*;

/// The `match` of each conversation that is found.
#[track_caller]
fn matches(client: &mut Client, words: &str) -> Value {
    pluck(items(&client.call("conversations", json!({"text": words}))["items"]), "match")
}

/// The turn of each conversation that is found.
#[track_caller]
pub fn turns(client: &mut Client, words: &str) -> Value {
    pluck(items(&matches(client, words)), "turnId")
}

/// A conversation whose agent has said `chunks` in the turn `first`.
fn answered(stage: &Stage, client: &mut Client, chunks: &[&str]) -> String {
    let (id, mut puppet, prompt) = stage.running(client, 1);
    for chunk in chunks {
        puppet.say("s", chunk);
    }
    end_turn(&mut puppet, 1, &prompt);
    client.ended(&id, "first");
    id
}

/// Kills the runtime, and counts the index's passages and the places of its terms.
pub fn size_of_index(stage: &mut Stage) -> (u64, u64) {
    stage.kill();
    let db = Connection::open(stage.sandbox.path("state/journal.db")).unwrap();
    db.execute_batch("INSERT INTO search_terms (search_terms) VALUES ('integrity-check')").unwrap();
    db.execute_batch("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, search_terms, instance)").unwrap();
    let count = "SELECT (SELECT count(*) FROM search_passages), (SELECT count(*) FROM terms)";
    db.query_row(count, [], |row| row.try_into()).unwrap()
}

#[test]
fn all_words_must_be_somewhere_in_the_title_the_prompts_or_the_answers() {
    for acp in [1, 2] {
        let (stage, mut client) = stage(&[]);
        let (id, mut puppet, prompt) = stage.running(&mut client, acp);
        assert_eq!(turns(&mut client, "go"), json!(["first"]));
        puppet.say("s", "The wal");
        puppet.say("s", "rus\nsleeps.");
        end_turn(&mut puppet, acp, &prompt);
        client.ended(&id, "first");
        assert_eq!(matches(&mut client, "WALRUS"), json!([{"snippet": "The walrus sleeps.", "turnId": "first"}]));

        client.tell(&id, "second", "And the Penguin?");
        let prompt = begin_turn(&mut puppet, acp);
        end_turn(&mut puppet, acp, &prompt);
        client.ended(&id, "second");
        client.call("conversationUpdate", on(&id, json!({"title": "Arctic life"})));
        assert_eq!(matches(&mut client, "arctic"), json!([{"snippet": "Arctic life", "turnId": null}]));
        assert_eq!(turns(&mut client, "penguin"), json!(["second"]));
        assert_eq!(turns(&mut client, "sleeps arctic penguin walrus"), json!(["first"]));
        client.call("conversationUpdate", on(&id, json!({"title": "Polar life"})));
        assert_eq!(turns(&mut client, "polar"), json!([null]));
        for absent in ["arctic", "walrus seal", "wal", "rus"] {
            assert_eq!(turns(&mut client, absent), json!([]), "{absent}");
        }
        assert!(client.get(&id).get("match").is_none());
    }
}

#[test]
fn a_tool_parts_two_words_and_is_not_searched() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, prompt) = stage.running(&mut client, 1);
    let chunk = |text| json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
    puppet.update("s", chunk("checking"));
    puppet.update("s", json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "hammer"}));
    puppet.update("s", chunk("Fou"));
    puppet.update("s", json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed"}));
    puppet.update("s", chunk("nd"));
    end_turn(&mut puppet, 1, &prompt);
    client.ended(&id, "first");
    assert_eq!(matches(&mut client, "checking found")[0]["snippet"], "checking Found");
    assert_eq!(turns(&mut client, "hammer"), json!([]));
}

#[test]
fn words_of_any_script_are_found_and_nothing_is_syntax() {
    let (stage, mut client) = stage(&[]);
    let said = "用Rust写数据库，根据表格。データベースを使う 데이터베이스를 ภาษาไทย Straße CAFÉ Привет हिन्दी src/main.rs NOT near";
    answered(&stage, &mut client, &["用Rust写数", &said["用Rust写数".len()..]]);
    let found = "数据|数据库|库|rust|用rust写|ＲＵＳＴ|表格，数据|ベース|ﾍﾞｰｽ|使う|베이스|ไทย|STRASSE|cafe|cafe\u{301}|пРИВЕТ|हिन्दी\
        |main.rs|NOT|\"near|(rust) *|-rust|^rust:";
    for words in found.split('|') {
        assert_eq!(matches(&mut client, words), json!([{"snippet": said, "turnId": "first"}]), "{words}");
    }
    // It has both pairs of 数据表, but not in a row.
    for words in ["据数", "数据表", "ヘース", "rs.main", "rust OR absent", "rust AND near", "ru*", "terms:rust", "ह"]
    {
        assert_eq!(matches(&mut client, words), json!([]), "{words}");
    }
}

#[test]
fn text_without_a_word_or_with_too_many_is_refused() {
    let (_stage, mut client) = stage(&[]);
    for (text, cause) in [("", "no word"), (" *\"? ", "no word"), (&"x".repeat(1025), "1024"), (&"x ".repeat(33), "32")]
    {
        assert_invalid(&mut client, "conversations", json!({"text": text}), cause);
    }
    assert_invalid(&mut client, "conversations", json!({"text": 7}), "text");
}

#[test]
fn a_search_is_narrowed_and_paged_like_any_list() {
    let (_stage, mut client) = stage(&[]);
    let ids = [("a", "walrus"), ("b", "walrus"), ("a", "seal"), ("a", "walrus")].map(|(user, title)| {
        let id = client.open_with(json!({"launch": {"engine": "v1"}, "labels": {"user": user}}));
        client.call("conversationUpdate", on(&id, json!({"title": title})));
        id
    });
    assert_eq!(client.listed(json!({"text": "walrus", "labels": {"user": "a"}})), json!([ids[3], ids[0]]));
    assert_eq!(client.listed(json!({"text": "walrus", "state": "running"})), json!([]));
    let first = client.call("conversations", json!({"text": "walrus", "state": "asleep", "limit": 2}));
    assert_eq!(pluck(items(&first["items"]), "conversationId"), json!([ids[3], ids[1]]));
    let last = client.call("conversations", json!({"text": "walrus", "limit": 1, "cursor": first["cursor"]}));
    assert_eq!(json!([last["items"][0]["conversationId"], last["cursor"]]), json!([ids[0], null]));
}

#[test]
fn a_prompt_is_found_while_it_waits_as_it_was_edited_and_when_it_was_withdrawn() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, prompt) = stage.running(&mut client, 1);
    client.tell(&id, "edited", "walrus");
    client.tell(&id, "withdrawn", "seal");
    assert_eq!(turns(&mut client, "walrus"), json!(["edited"]));
    client.call("conversationEdit", on(&id, json!({"turnId": "edited", "prompt": "penguin"})));
    client.call("conversationWithdraw", on(&id, json!({"turnId": "withdrawn"})));
    let found = |client: &mut Client| json!(["walrus", "penguin", "seal"].map(|word| turns(client, word)));
    assert_eq!(found(&mut client), json!([[], ["edited"], ["withdrawn"]]));
    end_turn(&mut puppet, 1, &prompt);
    puppet.serve("session/prompt", json!({"stopReason": "end_turn"}));
    client.ended(&id, "edited");
    assert_eq!(found(&mut client), json!([[], ["edited"], ["withdrawn"]]));
}

#[test]
fn a_carried_transcript_does_not_make_old_words_match_the_new_turn() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.tell(&id, "old", "walrus");
    client.ended(&id, "old");
    let switch = client.send("conversationSwitch", on(&id, json!({"launch": {"engine": "puppet"}})));
    let mut puppet = stage.puppet(2);
    puppet.serve("session/new", json!({"sessionId": "s"}));
    client.result(switch);
    client.tell(&id, "new", "penguin");
    let prompt = begin_turn(&mut puppet, 2);
    assert_mentions(&prompt.to_string(), "walrus");
    end_turn(&mut puppet, 2, &prompt);
    client.ended(&id, "new");
    assert_eq!(
        json!(["walrus", "penguin", "transcript"].map(|it| turns(&mut client, it))),
        json!([["old"], ["new"], []])
    );
}

#[test]
fn a_long_answer_has_a_short_snippet_and_a_huge_one_is_found_by_its_ends() {
    let (stage, mut client) = stage(&[]);
    let (filler, unspaced) = ("lorem ipsum ".repeat(15_000), "天地玄黄".repeat(170));
    let chunks =
        [&unspaced, "宇宙洪荒", &unspaced, " early ", &filler, "middle ", &filler, "late walrus ", &filler[..600]];
    answered(&stage, &mut client, &chunks);
    let found = matches(&mut client, "walrus");
    let snippet = text(&found[0]["snippet"]);
    assert!(snippet.len() < 200 && snippet.contains(" ipsum late walrus lorem "), "{snippet}");
    assert!(
        snippet.starts_with("…lorem ") && (snippet.ends_with("lorem…") || snippet.ends_with("ipsum…")),
        "{snippet}"
    );
    assert_mentions(text(&matches(&mut client, "黄宇宙洪荒天")[0]["snippet"]), "玄黄宇宙洪荒天地");
    assert_eq!(json!(["early", "middle"].map(|word| turns(&mut client, word))), json!([["first"], []]));
}

#[test]
fn a_replayed_history_is_found_also_if_it_comes_after_the_response() {
    let (stage, mut client) = stage(&[]);
    let id = client.open_with(json!({"sessionId": "s", "launch": {"engine": "puppet", "cwd": "/"}}));
    let wake = client.send("conversationWake", on(&id, json!({"wait": true})));
    let mut puppet = stage.puppet(1);
    let load = puppet.expect("session/load");
    puppet.update("s", json!({"sessionUpdate": "user_message_chunk", "content": {"type": "text", "text": "walrus"}}));
    puppet.say("s", "seal");
    puppet.answer(&load, json!({}));
    client.result(wake);
    assert_eq!(turns(&mut client, "walrus seal"), json!([null]));
    puppet.say("s", " penguin");
    puppet.flush(&mut client);
    assert_eq!(matches(&mut client, "penguin"), json!([{"snippet": "seal penguin", "turnId": null}]));
}

#[test]
fn a_load_replaces_the_words_of_the_former_history() {
    let (_stage, mut client) = stage(&[]);
    let mut puppet = Puppet::with_session(&mut client, "a", 2, "s");
    puppet.say("s", "walrus");
    puppet.flush(&mut client);
    assert_eq!(turns(&mut client, "walrus"), json!([null]));
    let load = client.send("sessionLoad", json!({"agentId": "a", "sessionId": "s", "cwd": "/"}));
    let request = puppet.expect("session/resume");
    puppet.say("s", "penguin");
    puppet.answer(&request, json!({}));
    client.result(load);
    assert_eq!(json!(["walrus", "penguin"].map(|word| turns(&mut client, word))), json!([[], [null]]));
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be told to die")]
fn the_journals_of_earlier_releases_are_indexed_through_a_kill_at_any_step() {
    let samples: [(&[u8], _); 2] = [
        (include_bytes!("../wire/journals/format-1.db"), [("你好", json!([null])), ("replayed loaded", json!([null]))]),
        // After the switch, the agent said the transcript back.
        (include_bytes!("../wire/journals/format-2.db"), [("你好", json!(["second"])), ("later", json!(["waiting"]))]),
    ];
    for (journal, searches) in samples {
        for step in 1..=2 {
            let sandbox = Sandbox::new();
            sandbox.write("state/journal.db", journal);
            let doomed = sandbox.runtime().env("ALWITH_RUNTIME_CRASH_AT", format!("indexed:{step}")).try_ws();
            assert_eq!(
                doomed.map_or_else(|status| status, |mut runtime| runtime.wait()).signal(),
                Some(process::SIGKILL)
            );
            let runtime = sandbox.runtime().ws();
            for (words, expected) in &searches {
                assert_eq!(&turns(&mut runtime.connect(), words), expected, "{words}, killed after step {step}");
            }
        }
    }
}

#[test]
fn deleting_leaves_no_word_and_no_term() {
    let (mut stage, mut client) = stage(&[]);
    let bystander = client.open("v1");
    client.run(&bystander, "innocent");
    assert_eq!(turns(&mut client, "innocent"), json!(["innocent"]));
    let before = size_of_index(&mut stage);
    assert_eq!(before, (2, 2));
    for method in ["conversationDelete", "sessionDelete"] {
        let mut client = stage.restart();
        let id = client.open("v2");
        client.tell(&id, "goneturn", "goneanswer 数据库 innocent; title gonetitle; flood 3000");
        let session = client.ended(&id, "goneturn")["sessionId"].take();
        client.tell(&id, "running", "hang");
        client.tell(&id, "gonewaiting", "goneprompt");
        client.act(&id, "conversationStop");
        assert_eq!(client.listed(json!({"text": "goneanswer gonetitle goneprompt 数据 2999"})), json!([id]));
        // This one is still on the backlog.
        client.call("conversationUpdate", on(&id, json!({"title": "gonerenamed"})));

        client.call(method, on(&id, json!({"sessionId": session})));
        for word in ["gone", "GONE", "数据"] {
            assert!(!stores(&stage.sandbox, word), "{method} left {word}");
        }
        assert_eq!(client.listed(json!({"text": "innocent"})), json!([bystander]));
        assert_eq!(size_of_index(&mut stage), before);
        // FTS5 has the checksum of a word, of which a page may leave out the first digits.
        assert!(!stores(&stage.sandbox, &format!("{:08x}", crc32fast::hash(b"GONEANSWER"))[2..]));
    }
}

#[test]
fn deleting_one_session_leaves_the_words_of_the_others() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v1");
    let former = client.run(&id, "walrus")["sessionId"].take();
    client.call("conversationSwitch", on(&id, json!({"launch": {"engine": "v2"}, "budget": 0})));
    client.run(&id, "penguin");
    client.call("conversationUpdate", on(&id, json!({"title": "Arctic"})));
    assert_eq!(client.listed(json!({"text": "walrus penguin arctic"})), json!([id]));
    client.call("sessionDelete", json!({"sessionId": former}));
    assert_eq!(
        json!(["walrus", "penguin", "arctic"].map(|it| turns(&mut client, it))),
        json!([[], ["penguin"], [null]])
    );
}

#[test]
fn what_retention_removes_leaves_the_index() {
    let (_stage, mut client) = stage(&["--max-session-history", "1MiB"]);
    client.call("subscribe", json!({"events": []}));
    let id = client.open("v2");
    client.tell(&id, "old", "walrus ; noise 50 16000");
    client.ended(&id, "old");
    assert_eq!(turns(&mut client, "walrus"), json!(["old"]));
    client.tell(&id, "new", "penguin ; noise 50 16000");
    client.ended(&id, "new");
    eventually("the old turn is not found", || turns(&mut client, "walrus") == json!([]));
    assert_eq!(turns(&mut client, "penguin"), json!(["new"]));
}
