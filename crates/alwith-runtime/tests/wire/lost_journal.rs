//! A journal that is deleted or replaced under a running runtime, and what the probes say of storage.

use std::fs;

use crate::scene::*;

fn delete_directory(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.path("state")).unwrap();
}

fn replace_directory(sandbox: &Sandbox) {
    fs::rename(sandbox.path("state"), sandbox.path("former")).unwrap();
    sandbox.write("state/journal.db", fs::read(sandbox.path("former/journal.db")).unwrap());
}

fn delete_file(sandbox: &Sandbox) {
    fs::remove_file(sandbox.path("state/journal.db")).unwrap();
}

fn replace_file(sandbox: &Sandbox) {
    fs::copy(sandbox.path("state/journal.db"), sandbox.path("copy.db")).unwrap();
    fs::rename(sandbox.path("copy.db"), sandbox.path("state/journal.db")).unwrap();
}

/// The status code of a probe.
fn probe(runtime: &Runtime, path: &str) -> u16 {
    http_get(runtime.port(), path, "").split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn it_is_a_storage_failure_and_stop_still_acts() {
    for lose in [delete_directory, replace_directory, delete_file, replace_file] {
        let (sandbox, runtime, mut client) = scene(&[]);
        let session = client.start_session("a", "v1");
        let agent = client.pid("a");
        lose(&sandbox);
        client.refused("prompt", prompt_params(&session, "say unstored"), "storage");
        client.refused("setSessionTitle", json!({"sessionId": session, "title": "unstored"}), "storage");
        assert_eq!((probe(&runtime, "/readyz"), probe(&runtime, "/healthz")), (503, 200));
        client.call("stop", json!({"agentId": "a"}));
        assert!(!process::is_alive(agent));
        assert_eq!(client.text(), "");
    }
}

#[test]
fn a_runtime_that_gets_no_request_is_not_ready_either() {
    let (sandbox, runtime, _client) = scene(&[]);
    delete_directory(&sandbox);
    eventually("it is not ready", || probe(&runtime, "/readyz") == 503);
}

#[test]
fn its_end_leaves_a_successors_files_and_agents_alone() {
    let (sandbox, former, _client, puppet) = puppet_scene(1, &[]);
    delete_directory(&sandbox);
    let successor = sandbox.runtime().ws();
    let mut client = successor.connect();
    let session = client.start_session("a", "v1");
    former.terminate();
    await_gone(&[puppet.pid()]);

    let endpoint = fs::read_to_string(sandbox.path("state/endpoint.json")).expect("endpoint.json is still there");
    assert_eq!(parse(&endpoint)["pid"], successor.pid());
    client.turn("a", &session, "say one");
    successor.kill();
    let third = sandbox.runtime().ws();
    let mut client = third.connect();
    client.call("attachSession", json!({"sessionId": session}));
    client.turn("a", &session, "say two");
    assert_eq!(history_text(&client.history(&session)), "onetwo");
}

#[test]
fn a_runtime_is_not_ready_while_its_disk_is_full() {
    let (_sandbox, runtime, mut client, _puppet) = puppet_scene(1, &[]);
    process::limit_file_size(runtime.pid(), Some(0));
    client.refused("setSessionTitle", json!({"sessionId": "s", "title": "unstored"}), "storage");
    assert_eq!((probe(&runtime, "/readyz"), probe(&runtime, "/healthz")), (503, 200));
    process::limit_file_size(runtime.pid(), None);
    eventually("it is ready again", || probe(&runtime, "/readyz") == 200);
}
