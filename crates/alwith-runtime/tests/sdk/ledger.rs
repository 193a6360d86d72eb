//! `AgentRequests`.

use alwith_api::{AgentRequests, Answer, AnswerError, PendingAgentRequest, RequestKind};
use serde_json::{Value, json};

use crate::scene::allow;

fn request(id: impl Into<Value>, method: &str, params: Value) -> PendingAgentRequest {
    PendingAgentRequest { id: id.into(), method: method.into(), params, position: None }
}

fn v1_permission(id: impl Into<Value>) -> PendingAgentRequest {
    let (tool, options) =
        (json!({"toolCallId": "t", "title": "rm"}), json!([{"optionId": "allow", "kind": "allow_once"}]));
    request(id, "session/request_permission", json!({"sessionId": "s", "toolCall": tool, "options": options}))
}

fn ledger(requests: impl IntoIterator<Item = PendingAgentRequest>) -> AgentRequests {
    let mut ledger = AgentRequests::new();
    assert_eq!(ledger.receive_all(requests), []);
    ledger
}

fn outcome(answer: Answer) -> Value {
    answer.outcome.unwrap_or_else(|error| error.code.into())
}

#[test]
fn ids_that_differ_in_type_are_answered_apart_and_once() {
    let mut ledger = ledger([v1_permission(0), v1_permission("0"), v1_permission(0)]);
    let [number, string] = ledger.pending().to_vec().try_into().unwrap();
    assert_eq!((number.kind, number.option_of_kind("allow_once")), (RequestKind::Permission, Some("allow")));
    assert_eq!((&number.params["title"], &number.params["subject"]["type"]), (&json!("rm"), &json!("tool_call")));

    assert!(matches!(ledger.select(&string.key, "other"), Err(AnswerError::NotOffered(_))));
    assert_eq!(ledger.select(&string.key, "allow").unwrap().id, "0");
    assert_eq!(ledger.select(&string.key, "allow"), Err(AnswerError::NotPending));
    assert_eq!(ledger.answer_permission("t", allow()["outcome"].take()), Ok(v1_permission(0).answer(Ok(allow()))));
}

#[test]
fn a_stale_key_cannot_answer_a_newer_request_of_the_same_id() {
    let at = |position| PendingAgentRequest { position: Some(position), ..v1_permission(0) };
    let mut ledger = ledger([at(5)]);
    let stale = ledger.pending()[0].key.clone();
    assert_eq!(ledger.receive_all([at(9), at(5)]), []);
    assert_eq!(ledger.select(&stale, "allow"), Err(AnswerError::NotPending));
    assert_eq!(ledger.cancel_session("s").iter().map(|answer| answer.position).collect::<Vec<_>>(), [Some(9)]);
}

#[test]
fn a_withdrawn_request_is_answered_as_its_version_prescribes() {
    let v2 = request(1, "session/request_permission", json!({"sessionId": "s", "title": "rm", "options": []}));
    let mut ledger = ledger([v1_permission(0), v2, request(2, "elicitation/create", json!({}))]);
    let mut withdraw = |id| ledger.on_notification("$/cancel_request", &json!({"requestId": id})).map(outcome);
    assert_eq!(withdraw(0), Some(json!(-32800)));
    assert_eq!(withdraw(1), Some(json!({"outcome": {"outcome": "cancelled"}})));
    assert_eq!(withdraw(2), Some(json!(-32800)));
    assert_eq!(withdraw(2), None);
}

#[test]
fn stop_ends_one_sessions_questions_and_the_rest_end_in_their_own_ways() {
    let form = request(1, "elicitation/create", json!({"sessionId": "s"}));
    let url = request(2, "elicitation/create", json!({"elicitationId": "e"}));
    let mut ledger = ledger([v1_permission(0), form, url]);
    let answers: Vec<_> = ledger.cancel_session("s").into_iter().map(outcome).collect();
    assert_eq!(answers, [json!({"outcome": {"outcome": "cancelled"}}), json!({"action": "cancel"})]);
    assert_eq!(ledger.pending()[0].session_id, None);
    assert_eq!(ledger.on_notification("elicitation/complete", &json!({"elicitationId": "e"})).unwrap().id, 2);

    assert_eq!(ledger.receive(request(3, "fs/read_text_file", json!({}))).map(outcome), Some(json!(-32601)));
    assert_eq!(ledger.receive_all([v1_permission(4), v1_permission(5)]), []);
    ledger.settled(&json!(4));
    assert_eq!(ledger.pending().len(), 1);
    ledger.release();
    assert_eq!(ledger.pending(), []);
}

#[test]
fn a_key_from_before_a_restart_answers_nothing() {
    let old = ledger([v1_permission(0)]).pending()[0].key.clone();
    assert_eq!(ledger([v1_permission(0)]).select(&old, "allow"), Err(AnswerError::NotPending));
}
