//! Journals of formats 2 and 3, which every later runtime must open whole. A sample is never made again: a change that
//! fails here needs a migration. That of format 1 is with the tests of the lower levels.

use crate::metrics::metric;
use crate::search::{size_of_index, turns};
use crate::stage::*;
use testkit::Receiver;

/// Written by the scripted agent, and left by a kill while one turn waited for an answer and another behind it. It has
/// blocks, a floor that retention raised, and a conversation of two sessions.
const FORMAT_2: &[u8] = include_bytes!("../wire/journals/format-2.db");

/// Left by a kill under `--max-awake 1`, while one conversation slept, one had a question, and one waited for a place.
/// The search index has all but the last one's prompt. Of three webhook events, the first was delivered.
const FORMAT_3: &[u8] = include_bytes!("../wire/journals/format-3.db");

fn restart_with(stage: &mut Stage, journal: &[u8]) -> Client {
    stage.kill();
    std::fs::remove_dir_all(stage.sandbox.path("state")).unwrap();
    stage.sandbox.write("state/journal.db", journal);
    stage.restart()
}

#[test]
fn a_journal_of_format_2_opens_whole() {
    let (mut stage, _) = stage(&[]);
    let mut client = restart_with(&mut stage, FORMAT_2);
    let [switched, trimmed, cut_off] =
        ["switched", "trimmed", "cut off"].map(|key| client.open_with(json!({"key": key})));

    assert_eq!(client.listed(json!({"labels": {"user": "u7"}})), json!([switched]));
    let conversation = client.get(&switched);
    assert_eq!(fields(&conversation, &["engine", "options"]), json!(["v2", {"model": "large"}]));
    assert_eq!(pluck(items(&conversation["sessions"]), "engine"), json!(["v1", "v2"]));
    let said = client.said_in(&switched);
    assert!(said.starts_with("你好🙂allow") && said.ends_with("again"), "{said}");
    let asked = client.ended(&switched, "asked");
    assert_eq!(json!([asked["text"], asked["answers"][0]["by"]]), json!(["你好🙂allow", "sample"]));

    let history = client.act(&trimmed, "conversationHistory");
    let kept = history_text(&entries(&history));
    assert_eq!((kept.len(), &kept[20_000..], &history["removed"]), (20_005, "xkept", &json!(true)));
    assert_mentions(&history["parts"][0]["settings"].to_string(), "config_option_update");

    assert_eq!(client.ended(&cut_off, "running")["state"], "failed");
    let waited = client.ended(&cut_off, "waiting");
    assert_eq!(outcome(&waited), json!(["failed", "error", "session_forgotten"]));
    assert_eq!(waited["prompt"][0]["text"], "say later");
}

#[test]
fn a_journal_of_format_3_opens_whole() {
    let receiver = Receiver::new();
    let (mut stage, _) = stage_with_webhook(&receiver, &["--max-awake", "1"]);
    let mut client = restart_with(&mut stage, FORMAT_3);
    let [ruled, asking, in_line] = ["ruled", "asking", "in line"].map(|key| client.open_with(json!({"key": key})));

    let settings = fields(&client.get(&ruled), &["state", "rules", "sleepAfterMs"]);
    assert_eq!(settings, json!(["asleep", [{"then": "allow"}], 60_000]));
    assert_eq!(client.ended(&ruled, "judged")["answers"][0]["by"], "rules[0]");
    assert_eq!(client.ended(&asking, "running")["state"], "failed");
    assert_eq!(client.ended(&in_line, "waiting")["text"], "later");

    for (kind, key, turn) in [
        ("turn.ended", "ruled", "judged"),
        ("conversation.requires_action", "asking", "running"),
        ("turn.ended", "asking", "running"),
        ("turn.ended", "in line", "waiting"),
    ] {
        let event = receiver.take();
        assert_eq!(json!([event["type"], event["data"]["key"], event["data"]["turnId"]]), json!([kind, key, turn]));
    }
    eventually("the outbox is empty", || metric(&stage, "alwith_webhook_backlog_bytes") == 0.);

    for (words, turn) in [("数据 CAFE", "delivered"), ("walrus allow", "judged"), ("later", "waiting")] {
        assert_eq!(turns(&mut client, words), json!([turn]), "{words}");
    }
    // Stored terms leave the index only if words are still cut and folded as they were then.
    for id in [ruled, asking, in_line] {
        client.act(&id, "conversationDelete");
    }
    assert_eq!(size_of_index(&mut stage), (0, 0));
}
