//! An operator's commands for the spaces of one machine.

use std::fs;

use serde_json::json;

use crate::harness::{Machine, assert_has, say, send};

#[test]
fn a_space_moves_to_another_server_and_its_open_turns_do_not_run() {
    let (here, there) = (Machine::new(), Machine::new());
    let (server, other) = (here.start(&[]), there.start(&[]));
    let mut client = server.connect("ann");
    let journal = client.call("resume", json!({"client": "a client of the test"}))["journal"].take();
    let done = say(&mut client, "before");
    here.shell(
        &mut client,
        "ann",
        "printf '#!/bin/sh\necho ran\n' >tool; chmod +x tool; ln -s tool link; ln tool twin",
    );
    let (open, waiting) = (send(&mut client, "chat", "say begun; hang"), send(&mut client, "chat", "say never"));
    while client.chunk() != "begun" {}
    here.scratch.write("no-archive", "text");
    for mistake in ["export ann nowhere/ann.tar.zst", "export ann dir", "import ann no-archive --replace"] {
        here.run(&Vec::from_iter(["spaces"].into_iter().chain(mistake.split(' ')))).unwrap_err();
        client.catch_up();
    }
    let archive = there.scratch.path("ann.tar.zst");
    here.run(&["spaces", "export", "ann", archive.to_str().unwrap()]).unwrap();
    assert_eq!(here.space("ann")["running"], false);

    let bytes = fs::read(&archive).unwrap();
    there.scratch.write("cut.tar.zst", &bytes[..bytes.len() - 2]);
    assert_has(&there.run(&["spaces", "import", "ann", "cut.tar.zst"]).unwrap_err(), "damaged, cut short");
    there.run(&["spaces", "import", "ann", "ann.tar.zst"]).unwrap();
    assert_has(&there.run(&["spaces", "import", "ann", "ann.tar.zst"]).unwrap_err(), "--replace");
    let mut client = other.connect("ann");
    assert_ne!(client.call("resume", json!({"client": "a client of the test"}))["journal"], journal);
    assert_eq!(client.call("conversationTurn", done)["text"], "before");
    for turn in [open, waiting] {
        let result = client.call("conversationTurn", turn);
        assert!(result["state"] == "failed" && result["text"] != "never", "{result}");
    }
    say(&mut client, "after");
    assert_eq!(there.shell(&mut client, "ann", "echo echo too >>twin; ./link"), "ran\ntoo\n");
}

#[test]
fn spaces_are_listed_stopped_and_deleted_whatever_their_names() {
    let machine = Machine::new();
    let not_the_servers = machine.scratch.write("dir/programs/thesis/main.c", "");
    let server = machine.start(&[]);
    assert!(not_the_servers.exists());
    let name = "../\u{1b}[2J安";
    let mut client = server.connect(name);
    say(&mut client, "hello");
    machine.shell(&mut client, name, "head -c 3000000 /dev/urandom >large");
    drop(server.connect(""));
    let space = machine.space(name);
    assert!(space["diskBytes"].as_u64() > Some(3_000_000) && space["memoryBytes"].as_u64() > Some(0), "{space}");
    let table = machine.run(&["spaces", "list"]).unwrap();
    assert!(table.contains('安') && !table.contains('\u{1b}'), "{table:?}");
    assert_has(&machine.run(&["spaces", "log", name]).unwrap(), "runtime started");
    assert_has(&machine.run(&["spaces", "stop", "nobody"]).unwrap_err(), "there is no space");

    machine.run(&["spaces", "export", name, "copy.tar.zst"]).unwrap();
    client.read_to_end();
    assert_has(&machine.run(&["spaces", "import", name, "copy.tar.zst", "--replace"]).unwrap(), "former data");
    assert_has(&machine.run(&["spaces", "list", "--aside"]).unwrap(), "安");
    machine.run(&["spaces", "export", name, "aside.tar.zst", "--aside"]).unwrap();
    machine.run(&["spaces", "import", name, "aside.tar.zst", "--replace"]).unwrap();
    assert!(machine.directory_of(name).join("home/large").exists());
    machine.run(&["spaces", "delete", name]).unwrap();
    let mut left = walkdir::WalkDir::new(machine.dir()).into_iter().flatten();
    assert!(left.all(|entry| entry.file_name() != "large"));
    assert_eq!(machine.space("")["running"], true);
    assert_eq!(server.connect(name).call("conversations", json!({}))["items"], json!([]));
}

#[test]
fn an_archive_of_format_1_opens() {
    let machine = Machine::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/samples/space-1.tar.zst");
    machine.run(&["spaces", "import", "ann", sample]).unwrap();
    let server = machine.start(&[]);
    let mut client = server.connect("ann");
    let id = client.call("conversationOpen", json!({"key": "chat"}))["conversationId"].take();
    assert_eq!(client.call("conversationTurn", json!({"conversationId": id, "turnId": "first"}))["text"], "hello");

    fs::write(machine.directory_of("ann").join("space.json"), r#"{"format": 2}"#).unwrap();
    assert_has(&server.refusal("ann"), "cannot use its disk");
    assert_has(&machine.scratch.log(), "needs a newer alwith-server");
}
