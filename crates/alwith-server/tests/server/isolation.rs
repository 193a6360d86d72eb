//! What a space can see and change. Each look is first shown to find what is the space's own.

use std::fs;

use serde_json::json;

use crate::harness::{Machine, SECRET, assert_has, say, send};

#[test]
fn a_space_sees_nothing_of_another_or_of_the_server() {
    let machine = Machine::new();
    let server = machine.start(&[]);
    let (mut ann, mut bob) = (server.connect("ann"), server.connect("../ann"));
    let turn = send(&mut ann, "chat", "listen");
    let port: u16 = ann.call("conversationTurn", turn)["text"].as_str().unwrap().parse().unwrap();
    ann.send("start", json!({"agentId": "a", "launch": {"engine": "sh", "args": ["-c", "cat; : process-of-ann"]}}));
    machine.shell(&mut ann, "ann", "touch file-of-ann /tmp/tmp-of-ann /dev/shm/shm-of-ann");
    let look = "find /home /tmp /run /var /dev/shm; cat /proc/*/cmdline /proc/*/environ /proc/net/tcp";
    let (own, other) = (machine.shell(&mut ann, "ann", look), machine.shell(&mut bob, "../ann", look));
    for mark in ["file-of-ann", "tmp-of-ann", "shm-of-ann", "process-of-ann", &format!(":{port:04X} ")] {
        assert_has(&own, mark);
        assert!(!other.contains(mark), "{mark} shows");
    }
    assert!(!own.contains(SECRET) && !own.contains("TESTKIT_SANDBOX"));
    bob.catch_up();
    assert!(bob.frames.iter().all(|frame| !frame.to_string().contains("listen")));
    assert_eq!(bob.call("conversations", json!({}))["items"], json!([]));

    let dir = machine.dir().display().to_string();
    let tries = format!(
        "touch own && echo wrote own
         for path in /usr/bin/new /etc/new /new /run/alwith/bin/new; do touch $path && echo wrote $path; done
         for path in {dir} /etc/shadow /proc/1/fd/ /proc/1/root/; do ls $path && echo read $path; done
         unshare -Urm mount -o remount,rw,bind /usr && echo remounted"
    );
    assert_eq!(machine.shell(&mut bob, "../ann", &format!("exec 2>/dev/null; {tries}")), "wrote own\n");
    let nested = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo nested";
    assert_eq!(machine.shell(&mut bob, "../ann", nested), "nested\n");
}

#[test]
fn links_and_garbage_harm_only_the_space_that_has_them() {
    let machine = Machine::new();
    let server = machine.start(&[]);
    let (mut ann, mut bob) = (server.connect("ann"), server.connect("bob"));
    let turn = say(&mut bob, "of bob");
    let (bobs, outside) = (machine.directory_of("bob"), machine.scratch.write("outside/file", "of the machine"));
    let script = format!(
        "ln -s {bobs} bob; ln -s {outside} file; ln -s {bobs} /tmp/bob; mkfifo pipe
         cd /var/lib/alwith
         for name in * restored; do rm -rf $name; ln -s {outside} $name; done",
        bobs = bobs.display(),
        outside = outside.display()
    );
    machine.shell(&mut ann, "ann", &script);
    for garbage in ["\0\u{1b}[2J", "{\"id\":", &"[".repeat(100_000)] {
        ann.write(garbage);
    }
    machine.run(&["spaces", "export", "ann", "ann.tar.zst"]).unwrap();
    machine.run(&["spaces", "import", "copy", "ann.tar.zst"]).unwrap();
    for space in ["ann", "copy"] {
        assert_has(&server.refusal(space), "spaces log");
        assert!(machine.directory_of(space).join("home/file").is_symlink());
        machine.run(&["spaces", "delete", space]).unwrap();
    }
    assert_eq!(fs::read_to_string(outside).unwrap(), "of the machine");
    assert_eq!(bob.call("conversationTurn", turn)["text"], "of bob");
    say(&mut server.connect("bob"), "still here");
}

#[test]
fn an_agents_own_files_are_no_changes_for_a_link_to_read() {
    let machine = Machine::new();
    let server = machine.start(&[]);
    let mut client = server.connect("ann");
    let turn = send(&mut client, "chat", "say begun; wait work.txt");
    client.chunk();
    machine.shell(&mut client, "ann", "mkdir .agent; echo key >.agent/login; echo work >work.txt");
    client.call("conversationTurn", turn.clone());
    let changes = client.call("conversationChanges", json!({"conversationId": turn["conversationId"]})).to_string();
    assert!(changes.contains("work.txt") && !changes.contains(".agent"), "{changes}");
}

#[test]
fn the_servers_directory_cannot_be_shown_by_mistake() {
    let machine = Machine::new();
    let root = machine.scratch.root().to_str().unwrap();
    assert_has(&machine.run(&["--mount", root]).unwrap_err(), "could read the server's directory");
    assert_has(&machine.run(&["--ui", root]).unwrap_err(), "would serve the server's directory");
    let _server = machine.start(&[]);
    assert_has(&machine.run(&[]).unwrap_err(), "another server has the directory");
}
