//! Rules that answer permission requests.

use crate::stage::*;

fn set_rules(client: &mut Client, id: &str, rules: Value) {
    client.call("conversationUpdate", on(id, json!({"rules": rules})));
}

/// Has the puppet ask about `tool`, with an option of each of these kinds, named after it.
fn ask_with(puppet: &mut Puppet, number: u64, mut tool: Value, kinds: &[&str]) {
    tool["toolCallId"] = tool["toolCallId"].as_str().map_or(format!("t{number}"), str::to_owned).into();
    let options = Vec::from_iter(kinds.iter().map(|kind| json!({"optionId": kind, "name": kind, "kind": kind})));
    let params = json!({"sessionId": "s", "toolCall": tool, "options": options});
    puppet.send(json!({"id": number, "method": "session/request_permission", "params": params}));
}

fn ask(puppet: &mut Puppet, number: u64, tool: Value) {
    ask_with(puppet, number, tool, &["allow_always", "allow_once", "reject_always", "reject_once"]);
}

fn shell(command: impl Into<Value>) -> Value {
    json!({"kind": "execute", "rawInput": {"command": command.into()}})
}

/// The id of the next request that is answered, and the chosen option.
#[track_caller]
fn answered(puppet: &mut Puppet) -> Value {
    let frame = puppet.receive();
    json!([frame["id"], frame["result"]["outcome"]["optionId"]])
}

#[test]
fn a_rule_answers_and_nobody_is_ever_asked() {
    for (engine, then, said) in [("v1", "allow", "allow"), ("v2", "deny", "reject")] {
        let (_stage, mut client) = stage(&[]);
        let rules = json!([{"kind": "edit", "then": "ask"}, {"kind": "execute", "then": then}]);
        let id = client.open_with(json!({"launch": {"engine": engine, "cwd": "/"}, "rules": rules}));
        assert_eq!(client.get(&id)["rules"], rules);
        let turn = client.run(&id, "ask");
        assert_eq!(turn["text"], said);
        assert_eq!(fields(&turn["answers"][0], &["choice", "by"]), json!([said, "rules[1]"]));
        assert!(entries(&client.act(&id, "conversationHistory")).iter().any(|entry| entry["answeredBy"] == "rules[1]"));
        let first = client.frame("it needs a person, or is idle", |frame| {
            let it = &frame["conversation"];
            it["state"] == "requires_action" || it["questions"][0].is_object() || it["unread"] == true
        });
        assert_eq!(fields(&first["conversation"], &["state", "questions"]), json!(["idle", []]));
    }
}

#[test]
fn the_first_match_decides_and_the_rest_is_left_to_a_person() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 1);
    let rules = json!([
        {"command": "rm", "then": "deny"},
        {"command": "npm test --update", "then": "ask"},
        {"command": "npm test", "then": "allow"},
    ]);
    set_rules(&mut client, &id, rules);
    ask(&mut puppet, 1, shell("npm test --update"));
    ask(&mut puppet, 2, shell("npm test > f"));
    ask_with(&mut puppet, 3, shell("npm test 3"), &["allow_always", "reject_once"]);
    ask_with(&mut puppet, 4, shell("npm test 4"), &["allow_once", "allow_once", "reject_once"]);
    ask_with(&mut puppet, 5, shell("rm 5"), &["allow_once", "reject_always"]);
    ask(&mut puppet, 6, shell("npm test; rm -r x"));
    ask(&mut puppet, 7, shell(json!(["bash", "-lc", "npm test"])));
    assert_eq!([answered(&mut puppet), answered(&mut puppet)], [json!([6, "reject_once"]), json!([7, "allow_once"])]);
    let left = pluck(items(&client.get(&id)["questions"]), "command");
    assert_eq!(left, json!(["npm test --update", "npm test > f", "npm test 3", "npm test 4", "rm 5"]));
}

#[test]
fn a_questionnaire_is_never_ruled_on() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open_with(json!({"launch": {"engine": "v2", "cwd": "/"}, "rules": [{"then": "deny"}]}));
    client.tell(&id, "t", "form");
    assert_eq!(client.question(&id)["method"], "elicitation/create");
}

#[test]
fn new_rules_apply_to_open_questions_also_under_an_owner() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 1);
    client.act(&id, "conversationClaim");
    ask(&mut puppet, 1, shell("ls"));
    let question = client.question(&id);
    set_rules(&mut client, &id, json!([{"command": "rm", "then": "deny"}]));
    assert_eq!(client.get(&id)["questions"], json!([question]));

    let mut stranger = stage.connect();
    stranger.fails("conversationUpdate", on(&id, json!({"rules": [{"then": "deny"}]})));
    stranger.call("conversationOpen", on(&id, json!({"rules": [{"then": "deny"}]})));
    client.call("conversationOpen", on(&id, json!({"rules": [{"command": "ls", "then": "allow"}]})));
    assert_eq!(answered(&mut puppet), json!([1, "allow_once"]));

    set_rules(&mut client, &id, json!([]));
    ask(&mut puppet, 2, shell("ls -l"));
    assert_eq!(client.question(&id)["command"], "ls -l");
}

#[test]
fn rules_work_with_no_client_and_through_restarts() {
    let (mut stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 1);
    set_rules(&mut client, &id, json!([{"command": "ls", "then": "allow"}]));
    drop(client);
    ask(&mut puppet, 0, shell("ls"));
    assert_eq!(answered(&mut puppet), json!([0, "allow_once"]));

    // The runtime is killed with some judged, one under way, and some not yet seen.
    (1..=40).for_each(|number| ask(&mut puppet, number, shell("ls")));
    assert_eq!(answered(&mut puppet), json!([1, "allow_once"]));
    stage.kill();
    ask(&mut puppet, 41, shell("ls"));
    drop(stage.restart());
    for number in 2..=41 {
        assert_eq!(answered(&mut puppet), json!([number, "allow_once"]));
    }
    let turn = stage.connect().call("conversationTurn", on(&id, json!({"turnId": "first"})));
    assert_eq!(items(&turn["answers"]).len(), 42);
}

#[test]
fn a_move_is_judged_by_both_ends_wherever_the_agent_names_them() {
    let (stage, mut client) = stage(&[]);
    let cwd = stage.sandbox.path("project");
    std::fs::create_dir(&cwd).unwrap();
    let rules = json!([{"paths": "cwd", "then": "allow"}, {"then": "deny"}]);
    let id = client.open_with(json!({"launch": {"engine": "puppet", "cwd": cwd}, "rules": rules}));
    client.tell(&id, "t", "go");
    let mut puppet = stage.puppet(1);
    puppet.serve("session/new", json!({"sessionId": "s"}));
    begin_turn(&mut puppet, 1);
    for (to, expected) in [("b", "allow_once"), ("../b", "reject_once")] {
        // As Codex does.
        let content = json!([{"type": "diff", "path": to, "oldText": "", "newText": ""}]);
        puppet
            .update("s", json!({"sessionUpdate": "tool_call", "toolCallId": to, "title": "Edit", "content": content}));
        let tools = [
            json!({"toolCallId": to, "kind": "edit", "locations": [{"path": "a"}]}),
            json!({"kind": "edit", "rawInput": {"files": [{"filePath": "a", "movePath": to}]}}),
            json!({"kind": "move", "content": [{"type": "diff", "changes": [{"path": "a", "oldPath": to}]}]}),
        ];
        for tool in tools {
            ask(&mut puppet, 1, tool.clone());
            assert_eq!(answered(&mut puppet), json!([1, expected]), "{tool}");
        }
    }
}

#[test]
fn a_bad_rule_is_refused_by_its_index_and_changes_nothing() {
    let (_stage, mut client) = stage(&[]);
    let good = json!({"kind": "read", "then": "allow"});
    let launch = json!({"engine": "v1", "cwd": "/"});
    let id = client.open_with(json!({"launch": launch, "rules": [good]}));
    let command = |command: Value| json!({"command": command, "then": "allow"});
    let bad = [
        (json!({"comand": "ls", "then": "allow"}), "rules[1].comand: unknown field `comand`"),
        (json!({"kind": "write", "then": "allow"}), "rules[1].kind: unknown variant `write`, expected one of `read`"),
        (json!({"then": "reject"}), "rules[1].then: unknown variant `reject`"),
        (json!({"kind": "edit"}), "rules[1]: missing field `then`"),
        (json!({"paths": "/tmp", "then": "allow"}), "rules[1].paths: unknown variant `/tmp`, expected `cwd`"),
        (json!("allow"), "rules[1]: invalid type"),
        (json!({"kind": "execute", "paths": "cwd", "then": "allow"}), "rules[1]: it would never match"),
        (json!({"command": "ls", "paths": "cwd", "then": "allow"}), "leave out `paths`"),
        (json!({"kind": "read", "command": "cat", "then": "allow"}), "leave out `kind`"),
        (command(Value::Null), "rules[1].command: expected a string"),
        (command(" ".into()), "rules[1].command: it is empty"),
        (command("npm *".into()), "'*' is shell syntax"),
        (command("ls && pwd".into()), "'&' is shell syntax"),
        (command("echo 'a".into()), "rules[1].command: it ends within a quote"),
        (command("CI=1 npm test".into()), "not the assignment \"CI=1\""),
        (command("a".repeat(1025).into()), "rules[1].command: expected at most 1024 bytes"),
    ];
    for (rule, cause) in bad {
        assert_invalid(&mut client, "conversationOpen", json!({"launch": launch, "rules": [good, rule]}), cause);
        assert_invalid(&mut client, "conversationUpdate", on(&id, json!({"title": "x", "rules": [good, rule]})), cause);
    }
    assert_invalid(&mut client, "conversationUpdate", on(&id, json!({"rules": vec![&good; 257]})), "at most 256");
    let large = vec![command("a".repeat(1000).into()); 100];
    assert_invalid(&mut client, "conversationUpdate", on(&id, json!({"rules": large})), "rules exceeds the limit");
    assert_eq!(fields(&client.get(&id), &["title", "rules"]), json!(["", [good]]));
    assert_eq!(client.listed(json!({})), json!([id]));
}
