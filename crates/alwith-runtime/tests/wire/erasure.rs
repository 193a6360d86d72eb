//! What is left of a deleted session in the state directory: none of its words.

use crate::containment::damage;
use crate::formats::FORMAT_1;
use crate::scene::*;

/// What [`converse`] says, each in another place.
const WORDS: [&str; 14] = [
    "word-in-a-prompt",
    "word-in-a-chunk",
    "word-in-the-agents-title",
    "word-in-the-users-title",
    "word-in-a-permission",
    "word-in-a-turns-result",
    "word-in-a-turns-error",
    "word-in-a-raw-result",
    "word-in-a-raw-error",
    "word-in-an-option",
    "word-in-stderr",
    "word-in-a-subagents-title",
    "word-of-a-child",
    "word-of-a-great-grandchild",
];

/// Has the agent `a` say all of [`WORDS`] in the session `s` and its subagents, and then exit.
fn converse(client: &mut Client, puppet: &mut Puppet) {
    let turn = client.prompt("a", "s", "word-in-a-prompt");
    let request = puppet.expect("session/prompt");
    puppet.say("s", "word-in-a-chunk");
    puppet.update("s", json!({"sessionUpdate": "session_info_update", "title": "word-in-the-agents-title"}));
    for (parent, child) in [("s", "child"), ("child", "grandchild"), ("grandchild", "great-grandchild")] {
        let title = "word-in-a-subagents-title";
        puppet.update(parent, json!({"sessionUpdate": "subagent_update", "sessionId": child, "title": title}));
        puppet.say(child, &format!("word-of-a-{child}"));
    }
    let tool = json!({"toolCallId": "t", "title": "word-in-a-permission"});
    let params = json!({"sessionId": "s", "toolCall": tool, "options": []});
    puppet.send(json!({"id": 1, "method": "session/request_permission", "params": params}));
    client.event("acpAgentRequest");
    assert_mentions(&client.call("attachSession", json!({"sessionId": "s"})).to_string(), "word-in-a-permission");
    client.call("acpRespond", json!({"agentId": "a", "id": 1, "result": allowed()}));
    puppet.receive();
    puppet.answer(&request, json!({"stopReason": "end_turn", "_meta": {"note": "word-in-a-turns-result"}}));
    client.result(turn);
    client.call("setSessionTitle", json!({"sessionId": "s", "title": "word-in-the-users-title"}));

    let (turn, request) = open_turn(client, puppet);
    puppet.reject(&request, json!({"code": -32603, "message": "word-in-a-turns-error"}));
    client.response(turn);

    let about_s = json!({"agentId": "a", "method": "_about", "params": {"sessionId": "s"}});
    let call = client.send("acpRequest", about_s.clone());
    puppet.serve("_about", json!({"note": "word-in-a-raw-result"}));
    client.result(call);
    let call = client.send("acpRequest", about_s);
    let request = puppet.expect("_about");
    puppet.reject(&request, json!({"code": -32603, "message": "word-in-a-raw-error"}));
    client.error(call);

    let call = client.send("setConfigOption", json!({"agentId": "a", "sessionId": "s", "configId": "c", "value": "v"}));
    puppet.serve("session/set_config_option", json!({"configOptions": [{"id": "c", "name": "word-in-an-option"}]}));
    client.result(call);

    // The error of a turn that an exit cuts short quotes stderr too.
    let (turn, _) = open_turn(client, puppet);
    puppet.stderr("word-in-stderr\n");
    puppet.exit(3);
    assert_eq!(client.event("exit")["stderr"], json!(["word-in-stderr"]));
    client.refusal(turn, "agent_exited");
}

fn stored<'a>(sandbox: &Sandbox, words: &[&'a str]) -> Vec<&'a str> {
    words.iter().copied().filter(|word| stores(sandbox, word)).collect()
}

fn listed(client: &mut Client) -> Value {
    pluck(items(&client.call("sessions", json!({}))), "sessionId")
}

/// Starts an agent that streams until the test ends, so that the write-ahead log is never at rest.
fn keep_streaming(runtime: &Runtime) -> (Client, String) {
    let mut client = runtime.connect();
    let session = client.start_session("streamer", "v1");
    client.prompt("streamer", &session, "say word-to-keep; drip 1000000 5");
    client.chunk();
    client.call("subscribe", json!({"events": []}));
    (client, session)
}

#[test]
fn no_word_is_left_once_the_delete_is_answered_while_another_agent_streams() {
    let (sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (_streamer, kept) = keep_streaming(&runtime);
    converse(&mut client, &mut puppet);
    assert_eq!(stored(&sandbox, &WORDS), WORDS);

    client.call("sessionDelete", json!({"sessionId": "s"}));
    assert_eq!(stored(&sandbox, &WORDS), [""; 0]);
    assert_eq!(listed(&mut client), json!([kept]));
    for session in ["s", "child", "grandchild", "great-grandchild"] {
        assert!(client.history(session).is_empty(), "{session}");
    }
    let history = client.history(&kept);
    assert_numbered(&history, 0);
    assert!(history_text(&history).starts_with("word-to-keep0 "));
}

#[test]
fn a_client_that_was_away_gets_the_exit_without_its_stderr_and_no_word() {
    let (_sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (away, journal) = resuming(runtime.port());
    converse(&mut client, &mut puppet);
    client.call("sessionDelete", json!({"sessionId": "s"}));

    let mut back = come_back(runtime.port(), &away, &journal);
    let exit = back.event("exit");
    assert_eq!(json!([exit["agentId"], exit["code"], exit["stderr"]]), json!(["a", 3, []]));
    back.catch_up();
    let delivered = Value::from(back.frames).to_string();
    assert_eq!(Vec::from_iter(WORDS.into_iter().filter(|word| delivered.contains(word))), [""; 0]);
}

#[test]
fn a_session_from_a_journal_of_format_1_leaves_no_word_either() {
    let sandbox = Sandbox::new();
    sandbox.write("state/journal.db", FORMAT_1);
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    eventually("the stored agents are given up", || client.call("agents", json!({})) == json!([]));
    let _streamer = keep_streaming(&runtime);
    let sessions = client.call("sessions", json!({}));
    let image = "A".repeat(100);
    for (title, words) in [
        ("finished", vec!["title finished", r#""finished""#, "你好", &image]),
        ("loaded", vec![r#""loaded""#, r#""replayed""#]),
        ("interrupted", vec!["title interrupted", r#""interrupted""#, "Do the thing", "say in line"]),
        ("streaming", vec!["title streaming", r#""streaming""#]),
    ] {
        assert!(stores(&sandbox, words[0]), "{title} went with another session");
        let session = items(&sessions).iter().find(|session| session["title"] == title).expect(title);
        client.call("sessionDelete", json!({"sessionId": session["sessionId"]}));
        assert_eq!(stored(&sandbox, &words), [""; 0]);
    }
}

#[test]
fn a_delete_that_a_kill_cuts_short_is_finished_by_the_next_runtime_or_has_not_begun() {
    for wait_until_unlisted in [false, true] {
        let (sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
        client.call("subscribe", json!({"events": ["acpAgentRequest", "exit"]}));
        // Enough to take the runtime many steps.
        puppet.stdout((chunk_line(&"word-in-a-chunk ".repeat(1000)) + "\n").repeat(1000));
        converse(&mut client, &mut puppet);
        let length = client.history("child").len();
        let (mut watcher, _) = keep_streaming(&runtime);
        client.send("sessionDelete", json!({"sessionId": "s"}));
        if wait_until_unlisted {
            while items(&listed(&mut watcher)).contains(&json!("s")) {}
        }
        runtime.kill();

        let runtime = sandbox.runtime().ws();
        let mut client = runtime.connect();
        if items(&listed(&mut client)).contains(&json!("s")) {
            assert!(!wait_until_unlisted, "the session came back");
            assert_eq!(stored(&sandbox, &WORDS), WORDS);
            assert_eq!(client.history("child").len(), length);
        } else {
            assert_eq!(items(&listed(&mut client)).len(), 1, "only the streamer's session is left");
            eventually("the words are gone", || stored(&sandbox, &WORDS).is_empty());
        }
    }
}

#[test]
fn deleting_a_session_of_format_1_spares_the_plain_responses_that_a_client_has_yet_to_collect() {
    let sandbox = Sandbox::new();
    sandbox.write("state/journal.db", FORMAT_1);
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let sessions = client.call("sessions", json!({}));
    let loaded = items(&sessions).iter().find(|session| session["title"] == "loaded").unwrap();
    client.call("sessionDelete", json!({"sessionId": loaded["sessionId"]}));

    // In the sample, request 4 is the prompt of another session, and 6 is a `stop`.
    let mut away = runtime.connect();
    away.last_id = 100;
    let journal = resuming(runtime.port()).1;
    away.call("resume", json!({"client": "sample", "journal": journal, "position": 2}));
    away.catch_up();
    let result = |id: u64| {
        let response = away.frames.iter().find(|frame| frame["id"] == id && frame["type"].is_null());
        response.map(|response| response["result"].clone())
    };
    assert_eq!(result(4), Some(json!({"stopReason": "end_turn", "_meta": null})));
    assert_eq!(result(6), Some(Value::Null));
}

#[test]
fn a_lost_or_damaged_row_of_the_log_does_not_hold_up_a_delete() {
    for statement in [
        "DELETE FROM log WHERE first = (SELECT min(first) FROM session_runs)",
        "DELETE FROM log WHERE first = (SELECT min(first) FROM subject_runs)",
        "UPDATE log SET sequence = sequence + 64 WHERE first = (SELECT min(first) FROM session_runs)",
    ] {
        let (sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
        converse(&mut client, &mut puppet);
        runtime.kill();
        damage(&sandbox, statement);

        let runtime = sandbox.runtime().ws();
        runtime.connect().call("sessionDelete", json!({"sessionId": "s"}));
        assert_eq!(stored(&sandbox, &WORDS), [""; 0], "{statement}");
    }
}
