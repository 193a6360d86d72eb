//! A response that is gone from the journal by the time a slow client comes to it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use crate::scene::*;

/// Has the agent say this many megabytes, and waits until they are stored.
fn flood(puppet: &mut Puppet, watcher: &mut Client, megabytes: usize) {
    puppet.stdout((chunk_line(&"x".repeat(100_000)) + "\n").repeat(10 * megabytes));
    puppet.send(json!({"id": megabytes, "method": "_marker"}));
    watcher.event("acpAgentRequest");
}

/// Lets a client fall so far behind that the response to its prompt, which says `Needle`, is on the disk only. After
/// `lose` has dealt with that, the client reads on.
fn assert_outcome_unknown_after(lose: impl Fn(&Sandbox, &mut Client)) {
    let (sandbox, runtime, mut slow, mut puppet) = puppet_scene(1, &["--silence-timeout", "1h"]);
    let mut watcher = runtime.connect();
    watcher.call("subscribe", json!({"events": ["acpAgentRequest"]}));
    let (turn, request) = open_turn(&mut slow, &mut puppet);
    flood(&mut puppet, &mut watcher, 24);
    puppet.reject(&request, json!({"code": -32603, "message": "Needle"}));
    flood(&mut puppet, &mut watcher, 8);
    lose(&sandbox, &mut watcher);

    slow.refusal(turn, "outcome_unknown");
    slow.catch_up();
    let response = slow.frames.iter().position(|frame| frame["id"] == turn && frame["type"].is_null());
    let before = &slow.frames[..response.unwrap()];
    assert!(before.iter().any(|frame| frame["type"] == "lagged"));
    assert_eq!(slow.frames.iter().filter(|frame| frame["id"] == turn && frame["type"].is_null()).count(), 1);
}

#[test]
fn a_request_whose_response_is_damaged_has_an_unknown_outcome() {
    assert_outcome_unknown_after(|sandbox, _| {
        // The log comes first, since its pages may be copied to the database meanwhile.
        eventually("every copy is damaged", || {
            for path in ["state/journal.db-wal", "state/journal.db"].map(|name| sandbox.path(name)) {
                let file = File::options().write(true).open(&path).unwrap();
                for at in memchr::memmem::find_iter(&fs::read(&path).unwrap(), "Needle") {
                    file.write_all_at(b"W", at as u64).unwrap();
                }
            }
            !stores(sandbox, "Needle")
        });
    });
}

#[test]
fn a_request_whose_response_was_erased_has_an_unknown_outcome() {
    assert_outcome_unknown_after(|_, other| {
        other.call("attachSession", json!({"sessionId": "s"}));
        other.call("stop", json!({"agentId": "a"}));
        other.call("sessionDelete", json!({"sessionId": "s"}));
    });
}
