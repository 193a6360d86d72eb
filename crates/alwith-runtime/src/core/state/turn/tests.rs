//! The turn alone, with no core around it.

use super::*;
use crate::core::state::ClientKey;

fn caller(name: &str) -> Caller {
    Caller { client: ClientKey(1), id: name.as_bytes()[0].into() }
}

fn prompt(name: &str) -> Prompt {
    Prompt { call: name.into(), caller: Some(caller(name)), token: None }
}

/// Who was answered, and with which stop reason or error code.
fn responses(steps: Vec<Step>) -> Vec<(Caller, Value)> {
    let response = |step| match step {
        Step::Respond(caller, Ok(result)) => {
            Some((caller, serde_json::from_str::<Value>(&result).unwrap()["stopReason"].take()))
        }
        Step::Respond(caller, Err(error)) => Some((caller, error.code.into())),
        _ => None,
    };
    steps.into_iter().filter_map(response).collect()
}

fn running_v1() -> Turn {
    let mut turn = Turn::default();
    turn.prompt_v1(prompt("a"), "m".into(), json!([]));
    turn.report(Activity::Running);
    turn
}

#[test]
fn a_v2_turn_ends_as_the_conformance_vectors_say() {
    let vectors: Vec<Value> =
        serde_json::from_str(include_str!("../../../../../../conformance/turn-ends.json")).unwrap();
    assert!(!vectors.is_empty());
    for vector in vectors {
        let mut turn = Turn::default();
        let mut latest = Value::Null;
        for step in vector["steps"].as_array().unwrap().iter().map(|step| step.as_str().unwrap()) {
            let (action, ends) = step.split_once(" -> ").unwrap_or((step, ""));
            let (verb, argument) = action.split_once(' ').unwrap_or((action, ""));
            let mut steps = Vec::new();
            match verb {
                "send" => turn.prompt_v2(prompt(argument)),
                "receipt" => steps = turn.answered_v2(argument, Ok(json!({"messageId": argument}))),
                "echo" => turn.echoed(argument),
                "chunk" => turn.spoke(),
                "running" => turn.report(Activity::Running),
                "requires_action" => turn.report(Activity::RequiresAction),
                "cancel" => turn.cancel(1, true),
                "idle" => {
                    latest = Some(argument).filter(|reason| !reason.is_empty()).into();
                    steps = turn.idle(&json!({"stopReason": latest}));
                }
                "tool" | "unknown" => {}
                other => panic!("unknown step {other}"),
            }
            let expected = ends.split_whitespace().map(|end| match end.split_once(':') {
                Some((name, reason)) => (caller(name), reason.into()),
                None => (caller(end), latest.clone()),
            });
            assert_eq!(responses(steps), Vec::from_iter(expected), "{}, at {step}", vector["name"]);
            turn = serde_json::from_str(&serde_json::to_string(&turn).unwrap()).unwrap();
        }
        assert!(!turn.is_running(), "{}", vector["name"]);
    }
}

#[test]
fn a_v1_response_closes_the_questions_and_shows_the_end_before_it_answers() {
    let mut turn = running_v1();
    let steps = turn.answered_v1("a", Ok(json!({"stopReason": "end_turn"})));
    let idle = json!({"sessionUpdate": "state_update", "state": "idle", "stopReason": "end_turn"});
    assert_eq!(steps[..3], [Step::CancelQuestions, Step::Synthesize(idle), Step::End]);
    assert_eq!(responses(steps), [(caller("a"), "end_turn".into())]);
    assert!(turn.takes_prompt() && !turn.is_running());
}

#[test]
fn a_v1_refusal_fails_the_prompt_and_any_other_error_ends_its_turn() {
    for (code, outcome) in [(-32000, json!(-32000)), (-32602, json!(-32602)), (-32603, json!("error"))] {
        let steps = running_v1().answered_v1("a", Err(ResponseError::new(code, "no")));
        assert_eq!(responses(steps), [(caller("a"), outcome)]);
    }
}

#[test]
fn a_v1_turn_that_was_steered_ends_with_its_last_response() {
    let mut turn = running_v1();
    turn.prompt_v1(prompt("b"), "n".into(), json!([]));
    assert!(!turn.answered_v1("a", Ok(json!({}))).contains(&Step::End));
    assert!(turn.answered_v1("b", Ok(json!({}))).contains(&Step::End));
}

#[test]
fn an_ignored_cancel_answers_the_caller_once_and_holds_the_line_until_the_turn_ends() {
    let mut turn = running_v1();
    turn.cancel(10, true);
    turn.cancel(20, false);
    assert_eq!((turn.cancel_deadline(), turn.cancels_questions()), (Some(10), true));
    assert_eq!(responses(turn.give_up(&ResponseError::new(7, "late"))), [(caller("a"), 7.into())]);
    assert!(turn.ignores_cancel() && !turn.takes_prompt());
    assert_eq!(responses(turn.answered_v1("a", Ok(json!({})))), []);
    assert!(!turn.ignores_cancel() && turn.takes_prompt());
}

#[test]
fn a_cancel_with_no_turn_leaves_no_trace() {
    let mut turn = Turn::default();
    turn.cancel(10, true);
    assert!(turn.takes_prompt() && turn.cut(&stopped()).is_none());
}
