//! Connections that may only watch, and those that may only watch one conversation.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use alwith_api::{Request, RuntimeEvent};
use serde::de::DeserializeOwned;

use crate::hosting::connect;
use crate::stage::*;

const WATCH: (&str, &str) = ("Alwith-Access", "watch");

/// The methods that any connection may call.
const FOR_ANYBODY: &str = "access conversations conversationSubscribe ownerId ping resume runStates subscribe version";
/// Those that need the conversation to be one that it may watch.
const FOR_ITS_WATCHERS: &str = "agentForSession conversationChanges conversationContent conversationDiff \
    conversationGet conversationHistory conversationOpen conversationQuestion conversationTurn conversationTurns \
    sessionEvents sessionLifecycle sessionReplay";
const FOR_WATCHERS_OF_ALL: &str = "agents conversationFiles conversationStderr engineRegistry engines findFiles \
    folders installedEngines modules sessions";
const FOR_FULL_ACCESS: &str = "acpNotify acpRequest acpRespond attachSession cancel conversationAnswer \
    conversationCancel conversationClaim conversationCommit conversationDelete conversationEdit conversationImport \
    conversationLogin conversationReorder conversationRewind conversationSend conversationSetOption conversationStop \
    conversationSwitch conversationUndoRewind conversationUpdate conversationWake conversationWithdraw detachOwner \
    engineInstall engineLogin engineLoginCancel engineLoginRead engineLoginStatus engineLoginWrite engineLogout \
    engineRemove engineSessions engineUpdate initialize login markRead prompt releaseExecution releaseSession send \
    sessionDelete sessionFork sessionLoad sessionNew sessionResume setConfigOption setSessionTitle setSlowMode \
    shutdown start stop stopSession";

/// The events that the watchers of a conversation get of it.
const EVENTS_FOR_ITS_WATCHERS: &str = "acpAgentRequest acpNotification conversationChanged conversationDeleted \
    epochChanged exit inbound outbound promptAccepted requestSettled runStates turnChanged wire";
const EVENTS_FOR_WATCHERS_OF_ALL: &str = "module stderr";
/// These are about the connection itself or its own request, or go to no connection.
const EVENTS_OF_NO_CONVERSATION: &str = "engineProgress lagged ready";

fn words(lists: &[&str]) -> BTreeSet<String> {
    lists.iter().flat_map(|list| list.split_whitespace()).map(Into::into).collect()
}

/// The names of all variants of a wire enum, which serde lists when it meets another.
fn variants<T: DeserializeOwned>(tag: &str) -> BTreeSet<String> {
    let error = serde_json::from_value::<T>(json!({tag: "?"})).err().unwrap().to_string();
    error.split('`').skip(3).step_by(2).map(Into::into).collect()
}

fn limited(sandbox: &Sandbox, id: &str) -> Client {
    connect(sandbox, &[WATCH, ("Alwith-Conversation", id)])
}

/// Params that every method takes. Its agent and its engine do not exist.
fn params(method: &str, conversation: &str, session: &str) -> Value {
    let mut params = json!({
        "conversationId": conversation, "sessionId": session, "agentId": "none", "launch": {"engine": "none"},
        "turnId": "private", "turnIds": [], "questionId": "q", "response": {}, "prompt": [], "cwd": ".",
        "id": "none", "loginId": "none", "methodId": "none", "configId": "model", "value": "large", "method": "_echo",
        "line": "{}", "owner": "label", "title": "title", "executionId": "none", "delayMs": 0, "client": SECRET,
        "path": ".", "query": "", "message": "message", "uri": "none",
    });
    match method {
        "conversationOpen" => params["sessionId"] = Value::Null,
        "conversationImport" => params["conversationId"] = Value::Null,
        _ => {}
    }
    params
}

fn response(mut client: Client, method: &str, params: Value) -> Value {
    let id = client.send(method, params);
    client.response(id)
}

fn is_forbidden(response: &Value) -> bool {
    response["error"]["data"]["reason"] == "forbidden"
}

/// Where the journal ends.
fn head(sandbox: &Sandbox) -> Value {
    connect(sandbox, &[]).call("resume", json!({"client": "another"}))["position"].take()
}

#[test]
fn every_method_keeps_to_its_access() {
    let known = words(&[FOR_ANYBODY, FOR_ITS_WATCHERS, FOR_WATCHERS_OF_ALL, FOR_FULL_ACCESS]);
    assert_eq!(variants::<Request>("method"), known, "state here who may call each method");

    let (sandbox, registry) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let _runtime = sandbox.runtime().args(["--registry", &format!("http://{}", registry.local_addr().unwrap())]).unix();
    let mut client = connect(&sandbox, &[]);
    let (id, other) = (client.open("v1"), client.open("v1"));
    client.run(&id, "private");
    let session = text(&client.get(&id)["sessionId"]).to_owned();
    let unknown = id.replacen('c', "c99", 1);
    client.act(&id, "conversationStop");

    for method in &known {
        let call = |client| response(client, method, params(method, &id, &session));
        let before = head(&sandbox);
        let allowed =
            [call(connect(&sandbox, &[WATCH])), call(limited(&sandbox, &id)), call(limited(&sandbox, &other))];
        let expected = [
            words(&[FOR_ANYBODY, FOR_ITS_WATCHERS, FOR_WATCHERS_OF_ALL]).contains(method),
            words(&[FOR_ANYBODY, FOR_ITS_WATCHERS]).contains(method),
            words(&[FOR_ANYBODY]).contains(method),
        ];
        assert_eq!(allowed.each_ref().map(|response| !is_forbidden(response)), expected, "{method}: {allowed:?}");
        assert_eq!(head(&sandbox), before, "{method} has stored something");
        if expected[0] {
            let full = call(connect(&sandbox, &[]));
            assert_eq!(allowed[0]["error"], full["error"], "{method}");
            if words(&[FOR_ITS_WATCHERS]).contains(method) && method != "conversationOpen" {
                assert_eq!([&allowed[0], &allowed[1]], [&full, &full], "{method}");
            }
        }
        let [.., stranger] = allowed;
        assert!(![&id, &session, "private"].iter().any(|word| stranger.to_string().contains(word)), "{stranger}");
        if !expected[2] {
            assert_eq!(response(limited(&sandbox, &other), method, params(method, &unknown, "unknown")), stranger);
        }
    }
    assert!(is_forbidden(&response(connect(&sandbox, &[WATCH]), "modules/any/thing", json!({}))));

    client.act(&id, "conversationDelete");
    for method in words(&[FOR_FULL_ACCESS]) {
        let response = response(connect(&sandbox, &[]), &method, params(&method, &id, &session));
        assert!(!is_forbidden(&response), "{method}: {response}");
    }
}

#[test]
fn every_event_keeps_to_its_access() {
    let known = words(&[EVENTS_FOR_ITS_WATCHERS, EVENTS_FOR_WATCHERS_OF_ALL, EVENTS_OF_NO_CONVERSATION]);
    assert_eq!(variants::<RuntimeEvent>("type"), known, "state here who gets each event");

    let sandbox = Sandbox::new();
    sandbox.write("modules/m/alwith-module.json", r#"{"name": "m", "version": "1.0.0", "entry": {"default": "run"}}"#);
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wire/module.sh"), sandbox.path("modules/m/run")).unwrap();
    let module = r#"while read -r line; do case "$line" in '{"type":"exit"'*) echo '{"type":"seen"}';; esac; done"#;
    let _runtime = sandbox.runtime().env("ALWITH_MODULES_DIR", "modules").env("SCRIPT", module).unix();
    let mut client = connect(&sandbox, &[]);
    let servers = json!([{"name": "tools", "command": "/bin/true", "args": ["a-secret"], "env": []}]);
    let launch = json!({"engine": "v1", "cwd": "/", "env": {"KEY": "a-secret"}});
    let (id, other) = (client.open_with(json!({"launch": launch, "mcpServers": servers})), client.open("v1"));
    // The key 0 labels what belongs to no conversation.
    let of_nothing = format!("c0-{}", id.split_once('-').unwrap().1);
    let mut listeners = [
        (connect(&sandbox, &[]), words(&[EVENTS_FOR_ITS_WATCHERS, EVENTS_FOR_WATCHERS_OF_ALL])),
        (connect(&sandbox, &[WATCH]), words(&[EVENTS_FOR_ITS_WATCHERS, EVENTS_FOR_WATCHERS_OF_ALL])),
        (limited(&sandbox, &id), words(&[EVENTS_FOR_ITS_WATCHERS])),
        (limited(&sandbox, &other), words(&[])),
        (limited(&sandbox, &of_nothing), words(&[])),
    ];
    for (listener, _) in &mut listeners {
        listener.call("subscribe", json!({"events": known}));
        listener.call("conversationSubscribe", json!({"conversationIds": [id, other, of_nothing], "list": true}));
    }

    client.tell(&id, "turn", "stderr grumbling; ask");
    let question = client.question(&id)["questionId"].take();
    client.call("conversationAnswer", on(&id, json!({"questionId": question, "response": allowed()})));
    let session = client.ended(&id, "turn")["sessionId"].take();
    let agent = client.act(&id, "conversationClaim")["agentId"].take();
    client.call("sessionLoad", json!({"agentId": agent, "sessionId": session, "cwd": "/"}));
    client.call("acpRequest", json!({"agentId": agent, "method": "_echo", "params": {"of": "no-session"}}));
    client.act(&id, "conversationStop");
    client.event("module");
    listeners.iter_mut().for_each(|(listener, _)| listener.catch_up());
    client.act(&id, "conversationDelete");

    for (number, (mut listener, expected)) in listeners.into_iter().enumerate() {
        listener.catch_up();
        let kinds = listener.frames.iter().filter_map(|frame| frame["type"].as_str()).filter(|kind| *kind != "lagged");
        assert_eq!(BTreeSet::from_iter(kinds.map(str::to_owned)), expected, "listener {number}");
        let all = json!(listener.frames).to_string();
        assert!(!all.contains("a-secret"));
        assert_eq!(all.contains("no-session"), expected.contains("stderr"));
    }
}

#[test]
fn a_watcher_finds_only_what_exists_and_what_it_may_watch() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().unix();
    let mut client = connect(&sandbox, &[]);
    let launch = json!({"engine": "v1", "cwd": "/"});
    let [own, other] = ["own", "other"].map(|key| client.open_with(json!({"key": key, "launch": launch})));
    let [session, others] = [&own, &other].map(|id| client.run(id, "walrus")["sessionId"].take());
    let (mut watcher, mut link) = (connect(&sandbox, &[WATCH]), limited(&sandbox, &own));

    for filter in [json!({}), json!({"text": "walrus"}), json!({"limit": 1})] {
        assert_eq!(link.listed(filter), json!([own]));
    }
    assert_eq!(watcher.listed(json!({"text": "walrus"})), json!([other, own]));
    assert_eq!(pluck(items(&link.call("runStates", json!({}))), "sessionId"), json!([session]));

    for finder in [&mut watcher, &mut link] {
        assert_eq!(finder.open_with(json!({"key": "own", "labels": {"a": "b"}})), own);
        assert_eq!(finder.open_with(json!({"sessionId": session})), own);
        for making in [json!({"launch": launch}), json!({"key": "new", "launch": launch})] {
            finder.refused("conversationOpen", making, "forbidden");
        }
    }
    assert_eq!(client.get(&own)["labels"], json!({}));
    watcher.refused("conversationOpen", json!({"key": "new"}), "no_conversation");
    let beyond = [json!({"key": "other"}), json!({"key": "new"}), json!({"sessionId": others})];
    let messages = beyond.map(|params| link.refused("conversationOpen", params, "forbidden"));
    assert_eq!(BTreeSet::from(messages).len(), 1);
}

#[test]
fn a_client_comes_back_only_with_the_access_that_it_had() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().unix();
    let (mut client, mut maker) = (connect(&sandbox, &[]), connect(&sandbox, &[]));
    let (own, other) = (maker.open("v1"), maker.open("v1"));
    let mut start = client.call("resume", json!({"client": SECRET}));
    start["client"] = SECRET.into();
    client.run(&other, "private");

    // The secret of a client with full access neither ends its connection nor gives its responses.
    for mut watcher in [connect(&sandbox, &[WATCH]), limited(&sandbox, &own)] {
        assert_eq!(watcher.call("resume", start.clone())["resumed"], false);
        watcher.refused("conversationStop", on(&own, json!({})), "forbidden");
    }
    client.run(&own, "shared");
    runtime.kill();

    let _runtime = sandbox.runtime().unix();
    let mut link = limited(&sandbox, &own);
    assert_eq!(link.call("resume", start.clone())["resumed"], true);
    link.catch_up();
    assert_eq!(link.text(), "shared");
    assert!(!json!(link.frames).to_string().contains("private"));
    link.refused("conversationGet", on(&other, json!({})), "forbidden");
    assert_eq!(limited(&sandbox, &other).call("resume", start.clone())["resumed"], false);
    assert_eq!(connect(&sandbox, &[]).call("resume", start)["resumed"], true);
}
