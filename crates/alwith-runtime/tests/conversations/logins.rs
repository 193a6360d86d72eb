//! Agents that want a login.

use crate::stage::*;

#[test]
fn turns_wait_for_a_login() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("locked");
    client.tell(&id, "t", "hello");
    let waiting = client.until(&id, "waitsFor", "login");
    assert_eq!(fields(&waiting, &["state", "waiting"]), json!(["requires_action", 1]));
    assert_eq!(pluck(items(&waiting["login"]["methods"]), "id"), json!(["key"]));
    client.fails("conversationLogin", on(&id, json!({"methodId": "wrong"})));
    client.call("conversationLogin", on(&id, json!({"methodId": "key", "meta": {"key": "hush-hush"}})));
    assert_eq!(client.ended(&id, "t")["text"], "hello");
    assert_eq!(client.get(&id)["login"], Value::Null);
    assert!(!stores(&stage.sandbox, "hush-hush"));
}

#[test]
fn a_claim_holds_though_the_agent_wants_a_login() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("locked");
    assert_mentions(text(&client.fails("conversationClaim", on(&id, json!({})))["message"]), "Authentication required");
    stage.connect().refused("conversationLogin", on(&id, json!({"methodId": "key"})), "not_owner");
    client.call("conversationLogin", on(&id, json!({"methodId": "key"})));
    assert_eq!(client.get(&id)["state"], "idle");
}

#[test]
fn a_login_that_a_resume_wants_is_no_forgotten_session() {
    let (stage, mut client) = stage(&[]);
    let id = stage.asleep(&mut client, 1);
    client.tell(&id, "t", "go on");
    let mut puppet = stage.puppet(1);
    let load = puppet.expect("session/load");
    puppet.reject(&load, json!({"code": -32000, "message": "Authentication required"}));
    assert_eq!(client.until(&id, "waitsFor", "login")["waiting"], 1);
}

#[test]
fn a_turn_that_ends_for_lack_of_a_login_says_so_and_how() {
    let error = json!({"code": -32000, "message": "Authentication required"});
    for acp in [1, 2] {
        let (stage, mut client) = stage(&[]);
        let (id, mut puppet, prompt) = stage.running(&mut client, acp);
        let mut end = idle("error");
        end["error"] = error.clone();
        match acp {
            1 => puppet.reject(&prompt, error.clone()),
            _ => puppet.update("s", end),
        }
        assert_eq!(client.ended(&id, "first")["state"], "failed");
        let login = client.get(&id)["login"].take();
        assert_mentions(text(&login["message"]), "Authentication required");
        assert_eq!(pluck(items(&login["methods"]), "id"), json!(["key"]));
    }
}
