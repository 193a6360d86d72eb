//! Who may act on a conversation, and agents that serve several.

use crate::stage::*;

#[test]
fn two_clients_send_answer_and_cancel_and_see_the_same() {
    for engine in ENGINES {
        let (stage, mut desk) = stage(&[]);
        let mut phone = stage.connect();
        let params = json!({"key": "k", "launch": {"engine": engine}});
        let id = desk.open_with(params.clone());
        assert_eq!(phone.open_with(params), id);
        desk.tell(&id, "1", "ask");
        let question = phone.question(&id);
        phone.call("conversationAnswer", on(&id, json!({"questionId": question["questionId"], "response": "allow"})));
        phone.tell(&id, "2", "begun; hang");
        assert_eq!([desk.chunk(), desk.chunk()], ["allow", "begun"]);
        desk.act(&id, "conversationCancel");
        assert_eq!(phone.ended(&id, "2")["state"], "cancelled");

        let now = desk.get(&id);
        assert_eq!((&phone.get(&id), &now["owner"]), (&now, &Value::Null));
        assert_eq!(desk.events("acpNotification"), phone.events("acpNotification"));
        for client in [&mut desk, &mut phone] {
            client.frame("the last change", |frame| frame["conversation"] == now);
        }
    }
}

#[test]
fn only_the_owner_may_act_until_it_leaves() {
    let (stage, mut owner) = stage(&[]);
    let mut other = stage.connect();
    let id = owner.open("v1");
    owner.tell(&id, "t", "ask");
    let question = owner.question(&id);
    owner.call("attachSession", json!({"sessionId": question["sessionId"]}));
    assert!(other.get(&id)["owner"].is_string());
    let params = json!({"prompt": "x", "turnId": "t", "turnIds": [], "questionId": question["questionId"],
        "response": "allow", "configId": "model", "value": "large", "title": "x", "methodId": "key"});
    for verb in ["Send", "Withdraw", "Edit", "Reorder", "Answer", "Update", "SetOption"]
        .into_iter()
        .chain(["Wake", "Login", "Switch", "Claim", "Cancel", "Stop", "Delete"])
    {
        other.refused(&format!("conversation{verb}"), on(&id, params.clone()), "not_owner");
    }
    assert_eq!(other.call("conversationOpen", on(&id, json!({"labels": {"a": "b"}})))["labels"], json!({}));
    owner.refused("conversationCancel", on(&id, json!({"owner": "window"})), "not_owner");

    let claimed = other.call("conversationClaim", on(&id, json!({"force": true})));
    assert_eq!(items(&claimed["pendingAgentRequests"]).len(), 1);
    owner.refused("conversationCancel", on(&id, json!({})), "not_owner");
    drop(other);
    owner.until(&id, "owner", Value::Null);
    owner.call("conversationAnswer", on(&id, params));
    assert_eq!(owner.ended(&id, "t")["text"], "allow");
}

#[test]
fn a_shared_agent_ends_with_its_last_conversation() {
    for method in ["conversationStop", "conversationDelete"] {
        let (stage, mut client) = stage(&[]);
        let sessions = [client.start_session("a", "v1"), client.new_session("a")];
        let [first, second] = sessions.map(|session| client.open_with(json!({"sessionId": session})));
        client.tell(&first, "t", "stderr mumbled; begun; hang");
        client.chunk();
        client.event("stderr");
        client.act(&first, method);
        assert_eq!(client.run(&second, "hello")["text"], "hello");
        assert_eq!(client.get(&second)["agentId"], "a");
        assert!(stage.received().iter().any(|frame| frame["method"] == "session/cancel"));
        if method == "conversationStop" {
            assert_eq!(client.ended(&first, "t")["state"], "stopped");
            assert_eq!(client.get(&first)["state"], "asleep");
        } else {
            eventually("its stderr is erased", || !stores(&stage.sandbox, "mumbled"));
        }
        client.act(&second, method);
        stage.await_no_agent();
    }
}
