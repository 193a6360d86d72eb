//! Who may act for an agent, and how it changes hands.

use crate::scene::*;

/// The methods that only an agent's owner may call, less those that have a rule of their own.
pub const OWNER_METHODS: [&str; 12] = [
    "initialize",
    "login",
    "sessionNew",
    "sessionLoad",
    "sessionResume",
    "sessionFork",
    "setConfigOption",
    "prompt",
    "cancel",
    "acpRequest",
    "acpNotify",
    "send",
];

fn owner_of(client: &mut Client, session: &str) -> String {
    text(&client.run_state(session)["owner"]).into()
}

#[test]
fn a_watcher_sees_everything_and_can_do_nothing() {
    let (_sandbox, runtime, mut owner, mut puppet) = puppet_scene(1, &[]);
    let mut watcher = runtime.connect();
    watcher.catch_up();
    open_turn(&mut owner, &mut puppet);
    puppet.say("s", "for all");
    puppet.ask("s", 0);
    assert_eq!(watcher.chunk(), "for all");
    assert_eq!(watcher.event("acpAgentRequest"), owner.event("acpAgentRequest"));

    let params = json!({"agentId": "a", "sessionId": "s", "cwd": "/", "prompt": [], "method": "_m", "methodId": "k",
        "configId": "c", "value": "v", "line": r#"{"jsonrpc":"2.0","method":"_m"}"#, "id": 0, "result": {}});
    for method in OWNER_METHODS.into_iter().chain(["acpRespond", "stop", "stopSession", "releaseSession"]) {
        watcher.refused(method, params.clone(), "not_owner");
    }
    assert_eq!(watcher.call("agentForSession", params), "a");
    puppet.expect_nothing(&mut owner, "a");
}

#[test]
fn the_bare_connection_acts_for_its_labels_and_they_not_for_each_other() {
    let (_sandbox, runtime, mut client) = scene(&[]);
    let notify = |owner: Value| json!({"agentId": "a", "method": "_m", "owner": owner});
    client.call("start", json!({"agentId": "a", "launch": {"engine": "v1"}, "owner": "left"}));
    let (labelled, bare) = (client.new_session("a"), client.start_session("b", "v1"));
    let connection = owner_of(&mut client, &bare);
    assert_eq!(owner_of(&mut client, &labelled), format!("{connection}:left"));
    client.call("acpNotify", notify(json!("left")));
    client.call("acpNotify", notify(Value::Null));
    client.refused("acpNotify", notify(json!("right")), "not_owner");
    client.refused("acpNotify", json!({"agentId": "b", "method": "_m", "owner": "left"}), "not_owner");

    let mut other = runtime.connect();
    other.refused("acpNotify", notify(json!("left")), "not_owner");
    other.call("detachOwner", json!({"owner": "left"}));
    client.call("acpNotify", notify(json!("left")));

    client.call("attachSession", json!({"sessionId": labelled, "owner": "right"}));
    client.refused("acpNotify", notify(json!("left")), "not_owner");
    client.call("detachOwner", json!({"owner": "left"}));
    assert_eq!(owner_of(&mut client, &labelled), format!("{connection}:right"));
    client.call("detachOwner", json!({"owner": "right"}));
    assert_eq!([owner_of(&mut client, &labelled), owner_of(&mut client, &bare)], [String::new(), connection]);
}

#[test]
fn initialize_takes_over_an_orphan_only_if_it_has_no_session() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let by =
        |agent: &str, owner: &str| json!({"agentId": agent, "owner": owner, "launch": {"engine": "v1"}, "cwd": "/"});
    client.call("start", by("bare", "old"));
    client.call("start", by("used", "old"));
    client.call("sessionNew", by("used", "old"));
    client.refused("initialize", by("bare", "new"), "not_owner");

    client.call("detachOwner", json!({"owner": "old"}));
    client.refused("initialize", by("used", "new"), "not_owner");
    client.call("initialize", by("bare", "new"));
    client.call("sessionNew", by("bare", "new"));
    client.refused("initialize", by("bare", "old"), "not_owner");
}

#[test]
fn an_orphan_keeps_working_and_anyone_may_stop_it() {
    let (sandbox, runtime, mut owner) = scene(&[]);
    let mut other = runtime.connect();
    let session = owner.start_session("a", "v1");
    owner.prompt("a", &session, "wait gate; say finished");
    other.await_state(&session, "state", "running");
    drop(owner);
    other.await_state(&session, "owner", "");
    sandbox.write("gate", "");
    other.await_state(&session, "state", "done");
    assert_eq!(other.text(), "finished");
    other.refused("prompt", prompt_params(&session, "mine?"), "not_owner");
    other.call("stop", json!({"agentId": "a"}));
    assert_eq!(other.call("agentForSession", json!({"sessionId": session})), Value::Null);
}

#[test]
fn attach_takes_the_whole_agent_and_the_former_owner_still_gets_its_answer() {
    let (_sandbox, runtime, mut former) = scene(&[]);
    former.call("start", json!({"agentId": "a", "launch": {"engine": "v2", "provider": "p"}}));
    let (first, second) = (former.new_session("a"), former.new_session("a"));
    let turn = former.prompt("a", &first, "ask");
    let request = former.event("acpAgentRequest");
    let before = owner_of(&mut former, &first);

    let mut taker = runtime.connect();
    let pending =
        json!({"id": 0, "method": request["method"], "params": request["params"], "position": request["position"]});
    let attached = taker.call("attachSession", json!({"sessionId": second}));
    assert_eq!(attached, json!({"agentId": "a", "engine": "v2", "provider": "p", "pendingAgentRequests": [pending]}));
    let after = owner_of(&mut taker, &first);
    assert_ne!(before, after);
    former.await_state(&first, "owner", after);
    former.refused("acpRespond", allow(&request), "not_owner");
    taker.call("acpRespond", allow(&request));
    assert_eq!(former.result(turn)["stopReason"], "end_turn");

    taker.call("releaseSession", json!({"sessionId": first}));
    assert_eq!(owner_of(&mut taker, &second), "");
    taker.refused("prompt", prompt_params(&first, "mine?"), "not_owner");
}
