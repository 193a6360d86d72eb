//! A journal of format 2, which every later runtime must open whole. The sample is never made again: a change that fails
//! here needs a migration. That of format 1 is with the tests of the lower levels.

use crate::stage::*;

/// Written by the scripted agent, and left by a kill while one turn waited for an answer and another behind it. It has
/// blocks, a floor that retention raised, and a conversation of two sessions.
const FORMAT_2: &[u8] = include_bytes!("../wire/journals/format-2.db");

#[test]
fn a_journal_of_format_2_opens_whole() {
    let (mut stage, _) = stage(&[]);
    stage.kill();
    std::fs::remove_dir_all(stage.sandbox.path("state")).unwrap();
    stage.sandbox.write("state/journal.db", FORMAT_2);
    let mut client = stage.restart();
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
