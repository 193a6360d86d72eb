//! The compact form of a history folds as the whole history does. `COMPACT_SEED` and `COMPACT_RUNS` choose the seeds.

use alwith_api::session::compact::Compactor;
use alwith_api::session::{Engine, Plain, Policy, Session};
use alwith_api::{Direction, HistoryEntry};
use fastrand::Rng;
use serde_json::{Value, json};

const POLICIES: [&dyn Policy; 6] =
    [&Plain, &Engine::Claude, &Engine::Codex, &Engine::Gemini, &Engine::Opencode, &Engine::Other];

fn pick(rng: &mut Rng, from: Value) -> Value {
    rng.choice(from.as_array().unwrap()).unwrap().clone()
}

/// An update with some of these fields. Now and then one is null, or of the wrong type.
fn some_of(rng: &mut Rng, mut update: Value, fields: Value) -> Value {
    for (name, choices) in fields.as_object().unwrap() {
        match rng.u8(..40) {
            0 => update[name] = Value::Null,
            1 => update[name] = 7.into(),
            2..18 => update[name] = pick(rng, choices.clone()),
            _ => {}
        }
    }
    update
}

fn invent(rng: &mut Rng) -> Value {
    let word = rng.u8(..).to_string();
    let text = json!({"type": "text", "text": word});
    let id = pick(rng, json!(["a", "a", "a", "b"]));
    let metas = json!([
        {"k": {"x": 1}}, {"k": {"x": 1}}, {"k": null}, {"alwith": {"runInBackground": true}},
        {"claudeCode": {"parentToolUseId": "b"}}, {"terminal_info": {"terminal_id": "a"}},
        {"terminal_output": {"terminal_id": "a", "data": "x"}},
    ]);
    let (variants, fixed, optional) = match rng.u8(..20) {
        0..4 => (
            json!(["agent_message_chunk", "agent_message_chunk", "agent_thought_chunk"]),
            json!({"content": pick(rng, json!([text, text, text, {"type": "text", "text": ""}, {"type": "image"}]))}),
            if rng.u8(..4) == 0 { json!({"messageId": [id], "_meta": metas}) } else { json!({}) },
        ),
        4..11 => (
            json!(["tool_call", "tool_call_update", "tool_call_update", "tool_call_update", "tool_call_update"]),
            json!({"toolCallId": id}),
            json!({
                "content": [[{"type": "content", "content": text}], [{"type": "terminal", "terminalId": "a"}]],
                "status": ["pending", "in_progress", "in_progress", "in_progress", "completed", "failed"],
                "title": [word], "rawOutput": [word], "rawInput": [{"command": word}], "_meta": metas,
            }),
        ),
        11 => (json!(["agent_message", "agent_thought"]), json!({"messageId": id}), json!({"content": [[text]]})),
        12 => (
            json!(["terminal_update", "terminal_update", "terminal_output_chunk"]),
            json!({"terminalId": id, "data": "4g=="}),
            json!({"output": [{"data": "aGk="}, {"data": "gqw="}], "command": [word]}),
        ),
        13 | 14 => (
            json!(["plan", "plan_update", "plan_update", "plan_removed"]),
            json!({"entries": [{"content": word}], "planId": id, "plan": {"type": "markdown", "planId": id, "content": word}}),
            json!({}),
        ),
        15 => (
            json!(["usage_update"]),
            json!({"used": rng.u8(..), "size": 999}),
            json!({"cost": [{"amount": rng.u8(..), "currency": "USD"}]}),
        ),
        16 => (
            json!(["available_commands_update", "tool_call_content_chunk", "replay_complete", "novelty"]),
            json!({"availableCommands": [{"name": word}], "toolCallId": id, "content": {"type": "content", "content": text}}),
            json!({}),
        ),
        17 => (
            json!(["user_message"]),
            json!({"messageId": word, "content": [text]}),
            json!({"_meta": [{"alwith": {"synthetic": true}}]}),
        ),
        _ => (
            json!(["state_update"]),
            json!({"state": pick(rng, json!(["running", "idle"]))}),
            json!({"stopReason": ["end_turn", "cancelled"], "background": [[{"type": "terminal", "terminalId": "a"}], []]}),
        ),
    };
    let mut update = some_of(rng, fixed, optional);
    update["sessionUpdate"] = pick(rng, variants);
    update
}

fn entries(updates: impl Iterator<Item = Value>) -> Vec<HistoryEntry> {
    let entry = |(update, sequence): (Value, u64)| HistoryEntry {
        sequence,
        recorded_at: 1000 + 10 * sequence,
        direction: Direction::In,
        line: json!({"method": "session/update", "params": {"update": update}}).to_string(),
        ..HistoryEntry::default()
    };
    updates.zip(0..).map(entry).collect()
}

fn compact(entries: &[HistoryEntry]) -> Vec<HistoryEntry> {
    let mut compactor = Compactor::default();
    for entry in entries {
        compactor.push(entry, entry.line.clone());
    }
    compactor.finish().map(|kept| HistoryEntry { line: kept.line, ..kept.tag.clone() }).collect()
}

fn fold(entries: &[HistoryEntry], policy: &dyn Policy) -> Session {
    let mut session = Session::new("s", "/");
    session.apply_history(entries, policy);
    session
}

#[test]
fn any_stretch_of_a_history_may_be_compact() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, mut left_out) = (setting("COMPACT_SEED", 0), 0);
    for seed in first..first + setting("COMPACT_RUNS", 200) {
        let rng = &mut Rng::with_seed(seed);
        let whole = entries((0..80).map(|_| invent(rng)));
        // What follows the stretch is what a client gets live, when it joins in mid-turn.
        let start = if rng.bool() { 0 } else { rng.usize(..40) };
        let end = rng.usize(40..=whole.len());
        let short = [&whole[..start], &compact(&whole[start..end]), &whole[end..]].concat();
        left_out += whole.len() - short.len();
        for policy in POLICIES {
            let (expected, got) = (json!(fold(&whole, policy)), json!(fold(&short, policy)));
            assert!(expected == got, "with COMPACT_SEED={seed} COMPACT_RUNS=1:\n{expected}\n{got}");
        }
    }
    assert!(left_out > 0, "nothing was made compact");
}

#[test]
fn a_tool_that_sends_its_growing_output_again_and_again_is_given_once() {
    let update = |lines: usize| {
        let content = json!([{"type": "content", "content": {"type": "text", "text": "line\n".repeat(lines)}}]);
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "in_progress", "content": content})
    };
    let short = compact(&entries((1..=300).map(update)));
    assert_eq!(Vec::from_iter(short.iter().map(|entry| entry.line.matches("line").count())), [0, 300]);
}

#[test]
fn chunks_are_joined_at_the_time_of_the_first() {
    let chunk = |text| json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
    assert_eq!(compact(&entries(["数", "据", "库"].into_iter().map(chunk))), entries([chunk("数据库")].into_iter()));
}
