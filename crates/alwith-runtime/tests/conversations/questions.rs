//! Permission requests and questionnaires.

use crate::stage::*;

fn answer(id: &str, question: &Value, response: Value) -> Value {
    on(id, json!({"questionId": question["questionId"], "response": response}))
}

#[test]
fn the_first_answer_wins_and_the_history_keeps_who_gave_it() {
    for engine in ENGINES {
        let (stage, mut client) = stage(&[]);
        let id = client.open(engine);
        client.tell(&id, "t", "ask");
        let question = client.question(&id);
        assert_eq!(client.get(&id)["state"], "requires_action");
        assert_eq!(
            fields(&question, &["method", "title", "kind", "command", "paths"]),
            json!(["session/request_permission", "Do the thing", "execute", null, null])
        );
        assert_invalid(&mut client, "conversationAnswer", answer(&id, &question, json!("perhaps")), "allow, reject");
        let mut first = answer(&id, &question, json!("reject"));
        first["by"] = "Ada".into();
        stage.connect().call("conversationAnswer", first);
        client.refused("conversationAnswer", answer(&id, &question, allowed()), "request_settled");

        let turn = client.ended(&id, "t");
        assert_eq!(turn["text"], "reject");
        let kept = fields(&turn["answers"][0], &["questionId", "choice", "by"]);
        assert_eq!(kept, json!([question["questionId"], "reject", "Ada"]));
        assert!(entries(&client.act(&id, "conversationHistory")).iter().any(|entry| entry["answeredBy"] == "Ada"));
    }
}

#[test]
fn an_id_names_one_question_through_restarts_of_anything() {
    let (mut stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.tell(&id, "1", "ask");
    let old = client.question(&id);
    let mut client = stage.restart();
    assert_eq!(client.question(&id), old);
    client.act(&id, "conversationStop");
    assert_eq!(client.get(&id)["questions"], json!([]));

    let mut client = stage.restart();
    client.tell(&id, "2", "ask");
    let new = client.question(&id);
    assert_ne!(new["questionId"], old["questionId"]);
    client.refused("conversationAnswer", answer(&id, &old, json!("allow")), "request_settled");
    let other = client.open("v1");
    client.fails("conversationAnswer", answer(&other, &new, json!("allow")));
    client.call("conversationAnswer", answer(&id, &new, json!("reject")));
    assert_eq!(client.ended(&id, "2")["text"], "reject");
}

#[test]
fn a_question_is_laid_over_the_tool_that_it_names() {
    let (mut stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 1);
    let tool = json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Clean up", "kind": "execute",
        "rawInput": {"command": ["rm", "-r", "old build"]}});
    puppet.update("s", tool);
    let locations = json!([{"path": "src/a.rs"}, {"path": "/etc/b"}]);
    puppet.update("s", json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "locations": locations}));
    let options = json!([{"optionId": "allow", "name": "Allow", "kind": "allow_once"}]);
    let params = json!({"sessionId": "s", "toolCall": {"toolCallId": "t"}, "options": options});
    puppet.send(json!({"id": 1, "method": "session/request_permission", "params": params}));
    let expected = json!(["Clean up", "execute", "rm -r 'old build'", ["/src/a.rs", "/etc/b"]]);
    assert_eq!(fields(&client.question(&id), &["title", "kind", "command", "paths"]), expected);
    assert_eq!(fields(&stage.restart().question(&id), &["title", "kind", "command", "paths"]), expected);
}

#[test]
fn large_params_are_fetched_apart() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 1);
    let params = json!({"sessionId": "s", "options": [], "toolCall": {"toolCallId": "t"}, "pad": "x".repeat(300_000)});
    puppet.send(json!({"id": 1, "method": "session/request_permission", "params": params}));
    let listed = client.question(&id);
    assert!(listed.to_string().len() < 10_000);
    assert!(
        client.call("conversationQuestion", on(&id, json!({"questionId": listed["questionId"]})))["params"] == params
    );
}

#[test]
fn what_is_filled_in_reaches_the_agent_and_is_not_stored() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("v2");
    client.tell(&id, "t", "form");
    let question = client.question(&id);
    assert_eq!(fields(&question, &["method", "title"]), json!(["elicitation/create", "Who are you?"]));
    let response = json!({"action": "accept", "content": {"name": "hush-hush"}});
    client.call("conversationAnswer", answer(&id, &question, response.clone()));
    assert_eq!(client.ended(&id, "t")["answers"][0]["choice"], "accept");
    assert!(stage.received().iter().any(|frame| frame["result"] == response));
    assert!(!stores(&stage.sandbox, "hush-hush"));
}

#[test]
fn a_request_that_is_no_question_is_refused_while_nobody_owns_the_agent() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 1);
    let write = |id: u8| json!({"id": id, "method": "fs/write_text_file", "params": {"sessionId": "s", "path": "/a"}});
    puppet.send(write(1));
    assert_eq!(puppet.receive()["error"]["code"], -32601);

    let agent = client.act(&id, "conversationClaim")["agentId"].take();
    puppet.send(write(2));
    puppet.flush(&mut client);
    puppet.expect_nothing(&mut client, text(&agent));
    assert_eq!(client.get(&id)["questions"], json!([]));
}

#[test]
fn a_conversation_lists_its_sixteen_oldest_questions_and_the_next_moves_up() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 1);
    (0..18).for_each(|number| puppet.ask("s", number));
    puppet.flush(&mut client);
    let before = pluck(items(&client.get(&id)["questions"]), "questionId");
    let second = json!({"questionId": before[1]});
    client.call("conversationAnswer", answer(&id, &second, json!({"outcome": {"outcome": "cancelled"}})));
    let after = pluck(items(&client.get(&id)["questions"]), "questionId");
    assert_eq!((items(&before).len(), items(&after).len()), (16, 16));
    assert_eq!((&after[0], &items(&after)[1..15]), (&before[0], &items(&before)[2..]));
}
