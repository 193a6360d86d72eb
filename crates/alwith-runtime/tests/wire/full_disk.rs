//! A journal that cannot be written.

use std::fs;

use crate::scene::*;

/// Lets no write of the runtime through, and waits until it has noticed.
fn block_writes(runtime: &Runtime, client: &mut Client) {
    process::limit_file_size(runtime.pid(), Some(0));
    let message = client.refused("setSessionTitle", json!({"sessionId": "s", "title": "unstored"}), "storage");
    assert_mentions(&message, "cannot write the journal");
}

fn await_room(client: &mut Client) {
    eventually("the journal is written again", || {
        let id = client.send("releaseExecution", json!({"executionId": "none"}));
        client.response(id)["error"].is_null()
    });
}

#[test]
fn nothing_unstored_is_shown_or_done_and_all_of_it_follows_when_there_is_room() {
    let (_sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (turn, request) = open_turn(&mut client, &mut puppet);
    puppet.say("s", "before ");
    client.chunk();
    block_writes(&runtime, &mut client);
    puppet.say("s", "during ");
    client.refused("prompt", prompt_params("s", "never"), "storage");
    client.refused("start", json!({"agentId": "b", "launch": {"engine": "v1"}}), "storage");
    assert_eq!(history_text(&runtime.connect().history("s")), "before ");
    assert_eq!((client.run_state("s")["title"].take(), client.text()), (json!(""), "before ".into()));

    process::limit_file_size(runtime.pid(), None);
    puppet.say("s", "after");
    puppet.answer(&request, json!({"stopReason": "end_turn"}));
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
    assert_eq!(client.text(), "before during after");
    assert_numbered(&client.frames, 0);
    assert_eq!(history_text(&client.history("s")), "before during after");
    puppet.expect_nothing(&mut client, "a");
    assert_eq!(items(&client.call("agents", json!({}))).len(), 1);
}

#[test]
fn cancel_and_stop_still_act() {
    let (_sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (turn, request) = open_turn(&mut client, &mut puppet);
    let other = client.start("b", "v1", &[]);
    block_writes(&runtime, &mut client);
    client.call("cancel", json!({"agentId": "a", "sessionId": "s"}));
    puppet.expect("session/cancel");
    puppet.answer(&request, json!({"stopReason": "cancelled"}));
    client.call("stop", json!({"agentId": "b"}));
    assert!(!process::is_alive(other));

    process::limit_file_size(runtime.pid(), None);
    assert_eq!(client.result(turn)["stopReason"], "cancelled");
    assert_eq!(client.event("exit")["agentId"], "b");
}

#[test]
fn an_answer_that_was_refused_leaves_its_question_open() {
    let (_sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    open_turn(&mut client, &mut puppet);
    puppet.ask("s", 1);
    let question = client.event("acpAgentRequest");
    process::limit_file_size(runtime.pid(), Some(0));
    client.refused("acpRespond", allow(&question), "storage");
    process::limit_file_size(runtime.pid(), None);
    await_room(&mut client);
    puppet.expect_nothing(&mut client, "a");
    client.call("acpRespond", allow(&question));
    assert_eq!(puppet.receive()["result"], allowed());
}

#[test]
fn a_runtime_that_is_killed_meanwhile_loses_nothing_either() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut old, journal) = resuming(runtime.port());
    let mut puppet = Puppet::with_session(&mut old, "a", 1, "s");
    let (turn, request) = open_turn(&mut old, &mut puppet);
    block_writes(&runtime, &mut old);
    puppet.say("s", "during");
    puppet.answer(&request, json!({"stopReason": "end_turn"}));
    runtime.kill();
    let runtime = sandbox.runtime().ws();
    let mut client = come_back(runtime.port(), &old, &journal);
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
    assert_eq!(client.text(), "during");
}

#[test]
fn an_orderly_end_still_ends_the_agents() {
    let (sandbox, runtime, mut client, _puppet) = puppet_scene(1, &[]);
    block_writes(&runtime, &mut client);
    runtime.terminate();
    eventually("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn a_flood_that_fills_a_real_disk_goes_on_when_space_is_freed() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("state")).unwrap();
    let on_small_disk = || {
        let mut command = sandbox.command("unshare");
        let script = r#"mount -t tmpfs -o size=24m tmpfs state && exec "$@""#;
        command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]);
        command
    };
    if !on_small_disk().arg("true").status().is_ok_and(|status| status.success()) {
        assert!(std::env::var_os("CI").is_none(), "this test needs `unshare` and user namespaces");
        return eprintln!("SKIPPED: a small disk needs `unshare` and user namespaces");
    }
    let mut launcher = sandbox.runtime();
    launcher.command = on_small_disk();
    let runtime = launcher.args([testkit::runtime_binary()]).env("ALWITH_RUNTIME_TOKEN", TOKEN).ws();
    let ballast = format!("/proc/{}/cwd/ballast", runtime.pid());
    fs::write(&ballast, vec![1; 22 * 1024 * 1024]).unwrap();

    let mut client = runtime.connect();
    client.call("subscribe", json!({"events": ["acpNotification"]}));
    let session = client.start_session("a", "v1");
    let turn = client.prompt("a", &session, "flood 600 10000");
    eventually("the disk is full", || {
        let id = client.send("markRead", json!({"sessionId": session}));
        let error = client.response(id)["error"].take();
        error["data"]["reason"] == "storage" && text(&error["message"]).contains("full")
    });
    assert_mentions(&sandbox.log(), "cannot write the journal");
    fs::remove_file(ballast).unwrap();
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
    let words = |text: &str| text.split_whitespace().map(|word| format!("{word} ")).collect::<String>();
    assert_eq!(words(&client.text()), counted(600));
    assert_eq!(words(&history_text(&client.history(&session))), counted(600));
}
