//! Line editing, history and questionnaires, at a real terminal.

use std::fs;

use serde_json::json;
use testkit::{Puppet, Sandbox, agent_binary, parse};

use crate::shell::{Running, cli, command, detach, finish};

const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";

/// The editor turns bracketed paste on as it begins, and off as it ends.
const EDITING: &str = "\x1b[?2004h";
const DONE_EDITING: &str = "\x1b[?2004l";

/// Types at the next prompt, and waits for the line that the agent answers with.
#[track_caller]
fn exchange(chat: &mut Running, keys: &str, answer: &str) {
    chat.read_to(EDITING);
    chat.write(keys);
    chat.read_to(DONE_EDITING);
    chat.read_to(&format!("\n{answer}\r\n"));
}

#[test]
fn a_line_can_be_edited_and_the_history_is_the_conversations_own() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    detach(&sandbox, "job", "say earlier", &[]);
    cli(&sandbox, &["wait", "job"]).with(0, "");
    let mut chat = Running::at_terminal(command(&sandbox, &["attach", "job"]));
    exchange(&mut chat, &format!("ay 你界{LEFT}世\x01s\r"), "你世界");
    exchange(&mut chat, &format!("{UP}!\r"), "你世界!");
    exchange(&mut chat, &format!("{UP}{UP}{UP} again\r"), "earlier again");
    exchange(&mut chat, "\x1b[200~say a;\nsay b\x1b[201~\r", "ab");
    chat.read_to(EDITING);
    chat.write("never sent\x03");
    exchange(&mut chat, "say last\r", "last");
    chat.read_to(EDITING);
    chat.write("\x04");
    assert_eq!(chat.code(), 0);
    assert!(!cli(&sandbox, &["logs", "job"]).stdout.contains("never sent"));
}

#[test]
fn an_answer_to_a_questionnaire_is_neither_recalled_nor_stored() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    detach(&sandbox, "job", "say hi", &[]);
    cli(&sandbox, &["wait", "job"]).with(0, "");
    let mut attach = command(&sandbox, &["attach", "job"]);
    attach.env("USER", "ada");
    let mut chat = Running::at_terminal(attach);
    chat.read_to(EDITING);
    chat.write("form\r");
    for (question, answer) in [("name: ", "hunter2\n"), ("y/n: ", "y\n")] {
        chat.read_to(question);
        chat.write(answer);
    }
    chat.read_to("accept");
    chat.read_to(EDITING);
    assert_eq!(cli(&sandbox, &["wait", "job", "--json"]).json()["answers"][0]["by"], "ada");
    chat.write(UP);
    chat.read_to("form");
    chat.write(UP);
    assert!(!chat.read_to("say hi").contains("hunter2"));
    let mut grep = sandbox.command("grep");
    grep.args(["-rl", "-D", "skip", "hunter2", "."]);
    assert_eq!(finish(grep, "").with(1, "").stdout, "");
}

#[test]
fn a_question_sets_a_begun_line_aside_and_that_answers_nothing() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
    let mut chat = Running::at_terminal(command(&sandbox, &["attach", "s"]));
    chat.read_to(EDITING);
    chat.write("yes");
    chat.read_to("yes");
    puppet.ask("s", 0);
    chat.read_to("y/n: ");
    chat.write("n\n");
    assert_eq!(puppet.receive()["result"]["outcome"]["outcome"], "cancelled");
    chat.read_to("> yes");
    puppet.say("s", "by the way");
    chat.read_to("by the way");
    chat.read_to("> yes");
    chat.write(" please\r");
    assert_eq!(puppet.expect("session/prompt")["params"]["prompt"][0]["text"], "yes please");
}

#[test]
fn the_terminal_gets_its_modes_back_when_the_chat_is_taken_over() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let session = client.start_session("a", "v1");
    let mut shell = sandbox.command("bash");
    shell.args(["-c", r#"modes=$(stty -g); "$0" attach $1; [ "$modes" = "$(stty -g)" ]"#]);
    shell.arg(testkit::runtime_binary()).arg(&session);
    let mut chat = Running::at_terminal(shell);
    chat.read_to(EDITING);
    client.call("attachSession", json!({"sessionId": session}));
    chat.read_to("taken this session over");
    assert_eq!(chat.code(), 0);
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let session = runtime.connect().start_session("a", "v1");
    let mut attach = command(&sandbox, &["attach", &session]);
    attach.env("TERM", "dumb");
    let mut chat = Running::at_terminal(attach);
    let mut shown = chat.read_to("> ");
    chat.write("flood 2\n");
    shown += &chat.read_to("0 1 ");
    assert!(!shown.contains('\x1b'), "{shown:?}");
}

#[test]
fn run_and_attach_offer_questionnaires_and_an_applications_own_offer_stays() {
    let sandbox = Sandbox::new();
    let frames = sandbox.path("frames");
    let args = json!(["--record", frames, "--store", sandbox.path("store")]);
    let engines = json!({"v2": {"command": agent_binary(), "args": args}}).to_string();
    let offer = || {
        let recorded = fs::read_to_string(&frames).unwrap();
        let mut frames = recorded.lines().map(|entry| parse(parse(entry)["line"].as_str().unwrap()));
        frames.rfind(|frame| frame["method"] == "initialize").unwrap()["params"]["clientCapabilities"]["elicitation"]
            .clone()
    };
    let mut run = command(&sandbox, &["run", "v2", "form"]);
    run.env("ALWITH_RUNTIME_ENGINES", &engines);
    let mut run = Running::at_terminal(run);
    for (question, answer) in [("name: ", "Ada\n"), ("y/n: ", "y\n")] {
        run.read_to(question);
        run.write(answer);
    }
    run.read_to("accept");
    assert_eq!((run.code(), offer()), (0, json!({"form": {}})));

    let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", &engines).ws();
    runtime
        .connect()
        .call("conversationOpen", json!({"key": "bot", "launch": {"engine": "v2", "cwd": "/"}, "checkpoints": false}));
    cli(&sandbox, &["attach", "bot"]).with(0, "");
    assert_eq!(offer(), json!({"form": {}}));
    cli(&sandbox, &["stop", "bot", "--force"]).with(0, "");
    cli(&sandbox, &["send", "bot", "say hi", "--wait"]).with(0, "");
    assert_eq!(offer(), json!(null));
    detach(&sandbox, "job", "say hi", &[]);
    cli(&sandbox, &["wait", "job"]).with(0, "");
    assert_eq!(offer(), json!({"form": {}}));
}
