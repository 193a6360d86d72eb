//! `run --detach`, `send`, `wait` and `answer`, which take nothing over.

use serde_json::json;
use testkit::{Puppet, Sandbox, agent_binary, runtime_binary};

use crate::shell::{Running, cli, command, detach, finish};

#[test]
fn a_task_runs_on_its_own_and_is_found_by_each_of_its_names() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let id = detach(&sandbox, "job", "wait go; say 好\x1b[2J", &["--label", "a=b=c", "--set", "model=large"]);
    assert_eq!(cli(&sandbox, &["wait", &id, "--timeout", "0"]).with(124, "still").stdout, "");
    sandbox.write("go", "");
    let turn = cli(&sandbox, &["wait", &id, "--json"]).with(0, "").json();
    assert_eq!((&turn["state"], &turn["conversationId"]), (&json!("completed"), &json!(id)));
    for name in ["job", turn["sessionId"].as_str().unwrap(), id.split('-').next().unwrap(), &id[..id.len() - 2]] {
        assert_eq!(cli(&sandbox, &["wait", name]).with(0, "").stdout, "好\n");
    }
    for name in ["jo", "c", "s", ""] {
        cli(&sandbox, &["wait", name]).with(7, "no conversation");
    }
    let info = runtime.connect().call("conversationGet", json!({"conversationId": id}));
    assert_eq!((&info["labels"], &info["options"]["model"]), (&json!({"a": "b=c"}), &json!("large")));
    assert_eq!((&info["owner"], &info["unread"]), (&json!(null), &json!(false)));
}

#[test]
fn a_key_carries_on_in_its_own_directory_and_an_id_runs_once() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    sandbox.write("project/file", "");
    let id = detach(&sandbox, "job", "say one", &["--cwd", "project", "--id", "first"]);
    assert_eq!(detach(&sandbox, "job", "say one", &["--id", "first"]), id);
    let sent = finish(command(&sandbox, &["send", "job", "-", "--json"]), "say two").with(0, "").json();
    assert_eq!(cli(&sandbox, &["send", "job", "say three", "--wait"]).with(0, "").stdout, "three\n");
    assert_eq!(cli(&sandbox, &["wait", "job", "--turn", sent["turnId"].as_str().unwrap()]).stdout, "two\n");
    let mut client = runtime.connect();
    assert_eq!(client.call("conversationTurns", json!({"conversationId": id}))["items"].as_array().unwrap().len(), 3);
    assert_eq!(client.call("conversationGet", json!({"conversationId": id}))["cwd"], json!(sandbox.path("project")));
    cli(&sandbox, &["run", "--detach", "v1", "hi", "--key", "job"]).with(1, "whose engine is v2");
}

#[test]
fn each_ending_has_its_own_exit_code() {
    let sandbox = Sandbox::new();
    for args in
        [&["run", "--detach", "v1", "hi"][..], &["send", "x", "hi"], &["wait", "x"], &["answer", "x"], &["rm", "x"]]
    {
        cli(&sandbox, args).with(8, "daemon start");
    }
    let _runtime = sandbox.runtime().ws();
    detach(&sandbox, "job", "fail", &[]);
    cli(&sandbox, &["wait", "job"]).with(1, "the model failed");
    cli(&sandbox, &["send", "job", "stop max_tokens", "--wait"]).with(3, "max_tokens");
    cli(&sandbox, &["send", "job", "hang", "--timeout", "50ms", "--wait"]).with(5, "timed out");
    cli(&sandbox, &["send", "job", "ask", "--timeout", "200ms"]).with(0, "");
    cli(&sandbox, &["wait", "job", "--until-end"]).with(5, "timed out");
    cli(&sandbox, &["send", "job", "ask", "--wait"]).with(6, "alwith-runtime answer");
    cli(&sandbox, &["stop", "job"]).with(0, "");
    cli(&sandbox, &["wait", "job"]).with(4, "stopped");
    cli(&sandbox, &["send", "job", "stderr last words; exit 9", "--wait"]).with(1, "last words");
    cli(&sandbox, &["wait", "job", "--turn", "other"]).with(7, "other");
    cli(&sandbox, &["answer", "job", "--allow"]).with(7, "no open question");
    cli(&sandbox, &["send", "job", " "]).with(1, "the prompt is empty");
    cli(&sandbox, &["send", "job", "hi", "--timeout", "0"]).with(2, "no limit");
    cli(&sandbox, &["run", "v1", "hi", "--key", "k"]).with(2, "--detach");
    cli(&sandbox, &["run", "--detach", "v1", "hi", "--label", "a"]).with(2, "no =");
    cli(&sandbox, &["run", "--detach", "v1", "hi", "--label", "=a"]).with(1, "labels");
    cli(&sandbox, &["run", "--detach", "v1", "hi", "--cwd", "nowhere"]).with(1, "nowhere");
    cli(&sandbox, &["run", "--detach", "other", "hi"]).with(1, "known: v1, v2");
}

#[test]
fn a_follow_up_leaves_the_question_open_and_the_history_says_who_answered() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    detach(&sandbox, "job", "ask", &["--id", "first"]);
    let asked = cli(&sandbox, &["wait", "job", "--json"]).with(6, "--question").json();
    let question = asked["questions"][0]["questionId"].as_str().unwrap();
    let mut bot = Running::piped(command(&sandbox, &["wait", "job", "--turn", "first", "--until-end"]));
    let mut log = Running::piped(command(&sandbox, &["logs", "job", "--follow"]));
    log.read_to("- Asked: ");

    cli(&sandbox, &["send", "job", "ask"]).with(0, "somebody has to act");
    cli(&sandbox, &["answer", "job"]).with(2, "no flag gives an answer");
    cli(&sandbox, &["answer", "job", "--option", "maybe"]).with(2, "reject: ");
    cli(&sandbox, &["answer", "job", "--question", question, "--allow", "--by", "ada", "--wait"]).with(6, "Allowed");
    assert_eq!((bot.read_to("\n").as_str(), bot.code()), ("allow\n", 0));
    log.read_to("- Allowed by ada: ");
    cli(&sandbox, &["answer", "job", "--question", question, "--allow"]).with(7, "");

    let mut answer = command(&sandbox, &["answer", "job", "--deny", "--wait"]);
    answer.env("USER", "bob");
    assert_eq!(finish(answer, "").with(0, "Denied").stdout, "reject\n");
    cli(&sandbox, &["stop", "job"]).with(0, "");
    assert_eq!(log.code(), 0);
    let log = cli(&sandbox, &["logs", "job"]).stdout;
    assert!(log.contains("- Allowed by ada: ") && log.contains("- Denied by bob: ") && !log.contains("Asked"), "{log}");
}

#[test]
fn a_claimed_conversation_is_left_to_its_owner() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "v1");
    client.prompt("a", &session, "ask");
    let owner = client.await_state(&session, "state", "requires_action")["owner"].clone();
    cli(&sandbox, &["wait", &session]).with(6, "");
    cli(&sandbox, &["send", &session, "hi"]).with(1, "has claimed");
    cli(&sandbox, &["answer", &session, "--allow"]).with(1, "has claimed");
    assert_eq!(client.run_state(&session)["owner"], owner);
}

#[test]
fn answer_asks_at_a_terminal_and_leaving_answers_nothing() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    detach(&sandbox, "job", "ask", &[]);
    cli(&sandbox, &["wait", "job"]).with(6, "");
    for (keys, words, code) in [("\x04", "still open", 6), ("\x03", "still open", 130), ("y\n", "allow\r\n", 0)] {
        let mut answer = Running::at_terminal(command(&sandbox, &["answer", "job", "--wait"]));
        answer.read_to("y/n: ");
        answer.write(keys);
        answer.read_to(words);
        assert_eq!(answer.code(), code);
    }
}

#[test]
fn a_questionnaire_is_checked_before_it_is_sent() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let mut puppet = Puppet::with_session(&mut client, "a", 2, "s");
    client.call("releaseSession", json!({"sessionId": "s"}));
    let fields = json!({"name": {"type": "string"}, "age": {"type": "integer"}, "pet": {"type": "string", "enum": ["cat", "dog"]}});
    let schema = json!({"properties": fields, "required": ["name"]});
    let params = json!({"sessionId": "s", "mode": "form", "message": "Who?", "requestedSchema": schema});
    for id in 0..2 {
        puppet.send(json!({"id": id, "method": "elicitation/create", "params": params}));
        client.event("acpAgentRequest");
    }
    let listed = cli(&sandbox, &["answer", "s", "--deny"]).with(2, "name (string, required)").stderr;
    let first = listed.split("answer c").nth(1).unwrap().split(' ').nth(2).unwrap();
    let answer = |flags: &[&str]| cli(&sandbox, &[&["answer", "s", "--question", first], flags].concat());
    answer(&["--allow"]).with(2, "this is a questionnaire");
    answer(&["--field", "age=7"]).with(2, "name is required");
    answer(&["--field", "name=x", "--field", "age=old"]).with(2, "integer");
    answer(&["--field", "nom=x"]).with(2, "the fields are name, age, pet");
    answer(&["--field", "name=小明", "--field", "age=7", "--field", "pet=dog"]).with(0, "Answered: Who?");
    assert_eq!(
        puppet.receive()["result"],
        json!({"action": "accept", "content": {"name": "小明", "age": 7, "pet": "dog"}})
    );

    let form = |content| finish(command(&sandbox, &["answer", "s", "--form", "-"]), content);
    form(r#"{"name": "x", "pet": "fish"}"#).with(2, "2) dog");
    form(r#"{"name": "x"}"#).with(0, "");
    assert_eq!(puppet.receive()["result"]["content"], json!({"name": "x"}));
}

#[test]
fn wait_says_how_to_log_in() {
    let sandbox = Sandbox::new();
    let engines = json!({"v2": {"command": agent_binary(), "args": ["--auth"]}});
    let _runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).ws();
    detach(&sandbox, "job", "say hi", &[]);
    assert_eq!(cli(&sandbox, &["wait", "job", "--json"]).with(6, "Log in with v2's own").json()["waitsFor"], "login");
}

#[test]
fn wait_carries_on_across_a_crash_and_a_reader_may_leave() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    detach(&sandbox, "job", "ask; wait go; noise 40 16000", &[]);
    cli(&sandbox, &["wait", "job"]).with(6, "");
    let mut waiting = Running::at_terminal(command(&sandbox, &["answer", "job", "--allow", "--wait"]));
    waiting.read_to("Allowed");
    runtime.kill();
    sandbox.write("go", "");
    let _runtime = sandbox.runtime().ws();
    waiting.read_to("allow");
    assert_eq!(waiting.code(), 0);

    for name in ["wait", "logs"] {
        let mut shell = sandbox.command("bash");
        shell.args(["-o", "pipefail", "-c", r#""$0" $1 job | head -c 1"#]).arg(runtime_binary()).arg(name);
        let ended = finish(shell, "");
        assert_eq!((ended.code, ended.stderr.as_str()), (141, ""));
    }
}

#[test]
fn rules_come_from_a_file_and_a_flag_decides_the_rest() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    sandbox.write("rules.json", concat!("\u{feff}", r#"[{"kind": "fetch", "then": "deny"}]"#, "\r\n"));
    detach(&sandbox, "job", "ask", &["--rules", "rules.json", "--allow"]);
    assert_eq!(cli(&sandbox, &["wait", "job"]).with(0, "").stdout, "allow\n");
    assert!(cli(&sandbox, &["logs", "job"]).stdout.contains("Allowed by rules[1]"));
    let incomplete = ("[{}]", "rules[0]: missing field `then`\n");
    for (rules, cause) in
        [(r#"[{"then": "permit"}]"#, "permit"), incomplete, ("{}", "a list of rules"), ("[", "not JSON")]
    {
        sandbox.write("rules.json", rules);
        cli(&sandbox, &["run", "--detach", "v2", "ask", "--rules", "rules.json"]).with(1, cause);
    }
    assert_eq!(cli(&sandbox, &["ps", "--all", "--json"]).json().as_array().unwrap().len(), 1);
}
