//! The session fold, against the vectors that the TypeScript one runs too.

mod compact;
mod script;

use std::fs;
use std::path::Path;

use alwith_api::session::{Engine, Plain, Session, SessionStore, ToolStatus};
use alwith_api::{Direction, HistoryEntry};
use serde_json::{Value, json};

/// `actual` with only the object keys that `expected` names. An empty object, or one under `$exactly`, is kept whole.
fn cut_to(expected: &Value, actual: &Value) -> Value {
    match (expected, actual) {
        (Value::Object(keys), _) if keys.contains_key("$exactly") => json!({"$exactly": actual}),
        (Value::Object(keys), Value::Object(fields)) if !keys.is_empty() => {
            keys.iter().filter_map(|(key, each)| Some((key.clone(), cut_to(each, fields.get(key)?)))).collect()
        }
        (Value::Array(members), Value::Array(all)) => {
            all.iter().enumerate().map(|(i, each)| cut_to(members.get(i).unwrap_or(&Value::Null), each)).collect()
        }
        _ => actual.clone(),
    }
}

#[test]
fn passes_the_conformance_vectors() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../conformance/session");
    let mut passed = 0;
    for file in fs::read_dir(directory).unwrap() {
        let vectors: Vec<Value> = serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        for vector in vectors {
            let check = |expected: &Value, actual: Value| {
                let actual = cut_to(expected, &actual);
                assert!(actual == *expected, "{}:\nexpected {expected}\n     got {actual}", vector["name"]);
            };
            check(&vector["expect"], script::run(&vector, check));
            passed += 1;
        }
    }
    assert!(passed > 0, "no vectors were found");
}

#[test]
fn nests_tools_deeper_than_the_stack() {
    let mut session = Session::new("s", "/");
    for depth in 1..=30_000 {
        let meta = json!({"claudeCode": {"parentToolUseId": (depth - 1).to_string()}});
        session.apply(&json!({"sessionUpdate": "tool_call", "toolCallId": depth.to_string(), "_meta": meta}), &Plain);
    }
    session.apply(&json!({"sessionUpdate": "state_update", "state": "idle"}), &Engine::Claude);

    let turns = session.turns(&Engine::Claude);
    let chain: Vec<_> = std::iter::successors(turns[0].entries.first(), |entry| entry.children.first()).collect();
    assert_eq!(chain.len(), 30_000);
    assert!(chain.iter().all(|entry| entry.item.tool().unwrap().status == ToolStatus::Completed));
}

#[test]
fn shows_half_a_surrogate_pair_in_history_as_a_replacement_character() {
    let update = r#"{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"a\ud83d"}}"#;
    let line = format!(r#"{{"method":"session/update","params":{{"update":{update}}}}}"#);
    let entry = HistoryEntry { line, direction: Direction::In, ..HistoryEntry::default() };
    assert_eq!(SessionStore::new(Plain).accept_history("s", [&entry]).items[0].text(), "a\u{fffd}");
}

#[test]
fn keeps_only_the_last_copy_of_growing_output() {
    let mut session = Session::new("s", "/");
    let mut output = String::new();
    for _ in 0..5_000 {
        output.push('.');
        let content = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
        session.apply(&json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "content": content}), &Plain);
    }
    assert!((5_000..7_000).contains(&json!(session).to_string().len()));
}
