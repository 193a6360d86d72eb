//! A space's processes: when they start, what they outlive, and when they end.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::process::{self, SIGKILL};
use testkit::{Receiver, WEBHOOK_SECRET, eventually};

use crate::harness::{Machine, assert_has, say, send, words};

fn sleep_at_once(client: &mut testkit::Client) {
    client.call("conversationOpen", json!({"key": "chat", "launch": {"engine": "scripted"}, "sleepAfterMs": 0}));
}

#[test]
fn killing_the_server_or_the_runtime_interrupts_no_turn() {
    let machine = Machine::new();
    let server = machine.start(&[]);
    let mut client = server.connect("ann");
    let turn = send(&mut client, "chat", "say one; wait go; say two");
    client.chunk();
    let address = server.address;
    drop(server);
    process::signal(machine.runtime_of("ann").unwrap(), SIGKILL);
    fs::write(machine.directory_of("ann").join("home/go"), "").unwrap();

    let server = machine.start(&[]);
    assert_eq!(server.address, address);
    let result = server.connect("ann").call("conversationTurn", turn);
    assert_eq!((&result["state"], &result["text"]), (&json!("completed"), &json!("onetwo")));
    assert_has(&machine.scratch.log(), "space adopted");
}

#[test]
fn an_idle_space_stops_and_leaves_no_process() {
    let machine = Machine::new();
    let server = machine.start(&["--stop-after", "200ms"]);
    let mut client = server.connect("ann");
    sleep_at_once(&mut client);
    let turn = send(&mut client, "chat", "say one; wait go; say two");
    client.chunk();
    machine.shell(&mut client, "ann", "echo kept >file; echo gone >/tmp/file; env -i setsid sleep 1000 &");
    let processes = machine.processes_of("ann");
    drop(client);
    fs::write(machine.directory_of("ann").join("home/go"), "").unwrap();
    eventually("no process is left", || processes.iter().all(|(pid, _)| !process::is_alive(*pid)));
    assert_eq!(machine.space("ann")["running"], false);

    let mut client = server.connect("ann");
    assert_eq!(client.call("conversationTurn", turn)["text"], "onetwo");
    assert_eq!(machine.shell(&mut client, "ann", "cat file; ls /tmp/file 2>/dev/null"), "kept\n");
}

#[test]
fn a_space_whose_supervisor_is_killed_ends_whole_and_starts_again() {
    let machine = Machine::new();
    let server = machine.start(&[]);
    let turn = say(&mut server.connect("ann"), "before");
    let processes = machine.processes_of("ann");
    process::signal(processes[0].0, SIGKILL);
    eventually("no process is left", || processes.iter().all(|(pid, _)| !process::is_alive(*pid)));
    assert_eq!(server.connect("ann").call("conversationTurn", turn)["text"], "before");
}

#[test]
fn webhooks_name_the_space_and_wait_for_a_server() {
    let (mut machine, receiver) = (Machine::new(), Receiver::new());
    machine.variables.push(("ALWITH_RUNTIME_WEBHOOK_SECRET", WEBHOOK_SECRET.into()));
    let flags = ["--webhook", &receiver.url(), "--stop-after", "100ms"];
    let server = machine.start(&flags);
    let mut client = server.connect("ann ☃");
    assert!(!machine.shell(&mut client, "ann ☃", "cat /proc/*/environ /proc/*/cmdline").contains(WEBHOOK_SECRET));
    sleep_at_once(&mut client);
    let turn = say(&mut client, "hello");
    let unanswered = receiver.next();
    drop((client, server));

    let _server = machine.start(&flags);
    let post = receiver.next();
    assert_eq!(post.headers["webhook-id"], unanswered.headers["webhook-id"]);
    assert!(post.headers["webhook-signature"].starts_with("v1,"));
    let event = post.answer("204 No Content");
    assert_eq!(event["space"], "ann ☃");
    assert_has(&event["data"].to_string(), turn["turnId"].as_str().unwrap());
    eventually("the space stops", || machine.space("ann ☃")["running"] == false);
}

#[test]
fn limits_and_credentials_are_each_spaces_own() {
    let machine = Machine::new();
    let program = machine.scratch.write("keys", "#!/bin/sh\nprintf '{\"KEY\": \"key-of-%s\"}' \"$(cat)\"\n");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let limits = ["--max-spaces=2", "--max-connections=1", "--max-processes=64"];
    let server = machine.start(&[&["--credentials", program.to_str().unwrap()], &limits[..]].concat());
    let (mut ann, mut bob) = (server.connect("ann"), server.connect("bob"));
    assert_has(&server.refusal("ann"), "--max-connections");
    assert_has(&server.refusal("cy"), "--max-spaces");
    assert_eq!(machine.shell(&mut ann, "ann", "echo $KEY"), "key-of-ann\n");
    let many = "sh -c 'for i in $(seq 100); do sleep 100 & echo $! >>pids; done'; while read p; do kill $p; done <pids";
    assert_has(&machine.shell(&mut ann, "ann", many), "fork");
    assert_eq!(machine.shell(&mut bob, "bob", "echo $KEY"), "key-of-bob\n");
    assert!(!machine.scratch.log().contains("key-of"));
}

#[test]
fn it_runs_as_a_user_that_is_not_root() {
    let mut machine = Machine::new();
    if rustix::process::geteuid().is_root() {
        // That user may not be able to enter the checkout.
        for (path, name) in [(&mut machine.program, "alwith-server"), (&mut machine.agent, "agent")] {
            fs::copy(&path, machine.scratch.path(name)).unwrap();
            *path = machine.scratch.path(name);
        }
        std::os::unix::fs::chown(machine.scratch.root(), Some(4321), Some(4321)).unwrap();
        machine.under = words("setpriv --reuid 4321 --regid 4321 --clear-groups");
    }
    let server = machine.start(&[]);
    let mut client = server.connect("ann");
    say(&mut client, "hello");
    let script = "id -un; mkdir -p locked/in; chmod 0 locked; grep CapEff /proc/self/status";
    assert_eq!(machine.shell(&mut client, "ann", script), "user\nCapEff:\t0000000000000000\n");
    let directory = machine.directory_of("ann");
    machine.run(&["spaces", "stop", "ann"]).unwrap();
    fs::set_permissions(directory.join("home"), fs::Permissions::from_mode(0o444)).unwrap();
    machine.run(&["spaces", "export", "ann", "ann.tar.zst"]).unwrap();
    machine.run(&["spaces", "import", "copy", "ann.tar.zst"]).unwrap();
    fs::remove_dir(directory.join("tmp")).unwrap();
    say(&mut server.connect("ann"), "let in again");
    machine.run(&["spaces", "delete", "ann"]).unwrap();
    assert!(!directory.exists());
}

#[test]
fn without_user_namespaces_it_refuses_and_says_why() {
    let mut machine = Machine::new();
    machine.forbid_user_namespaces();
    let server = machine.start(&[]);
    assert_has(
        &server.refusal("ann"),
        "user namespaces are forbidden here; allow them (sysctl user.max_user_namespaces",
    );
    assert!(server.get("/readyz", "").starts_with("HTTP/1.1 503"));
    assert_eq!(machine.space("ann")["running"], false);
}
