//! Clients that stall, break off and come back.

use crate::scene::*;

/// A runtime behind a proxy, and a resuming client that owns the puppet `a` with the session `s`.
fn behind_a_proxy(flags: &[&str]) -> (Sandbox, Runtime, Proxy, Client, Value, Puppet) {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(flags).ws();
    let proxy = Proxy::new(runtime.port());
    let (mut client, journal) = resuming(proxy.port());
    let puppet = Puppet::with_session(&mut client, "a", 1, "s");
    (sandbox, runtime, proxy, client, journal, puppet)
}

#[test]
fn a_reader_that_stalls_through_a_flood_gets_it_all_and_holds_up_nobody() {
    const FRAMES: usize = 500_000;
    let (_sandbox, runtime, mut owner) = scene(&["--silence-timeout", "1h"]);
    owner.call("subscribe", json!({"events": []}));
    let mut puppet = Puppet::with_session(&mut owner, "a", 2, "s");
    let mut stalled = runtime.connect();
    stalled.call("subscribe", json!({"events": ["acpNotification"]}));

    let mut peaks = Vec::new();
    for first in (0..FRAMES).step_by(FRAMES / 10) {
        puppet.stdout(String::from_iter((first..first + FRAMES / 10).map(|n| chunk_line(&format!("{n} ")) + "\n")));
        let echo = owner.send("acpRequest", json!({"agentId": "a", "method": "_echo"}));
        puppet.serve("_echo", json!({}));
        owner.result(echo);
        peaks.push(process::peak_memory(runtime.pid()));
    }
    // The last eight tenths are 60 MB.
    assert!(peaks[9] < peaks[1] + 24, "memory grew with the backlog: {peaks:?} MiB");
    for number in 0..FRAMES {
        let frame = stalled.read();
        assert!(frame.contains(&format!(r#""text":"{number} ""#)), "frame {number} is {frame}");
    }
}

#[test]
fn a_prompt_that_was_cut_off_before_the_runtime_read_it_runs_once() {
    let (_sandbox, _runtime, proxy, mut old, journal, mut puppet) = behind_a_proxy(&[]);
    proxy.hold_requests();
    let id = old.prompt("a", "s", "go");
    proxy.cut();

    let mut client = come_back(proxy.port(), &old, &journal);
    repeat(&mut client, id, "prompt", prompt_params("s", "go"));
    puppet.serve("session/prompt", json!({"stopReason": "end_turn"}));
    assert_eq!(client.result(id)["stopReason"], "end_turn");
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn a_prompt_that_was_cut_off_after_the_runtime_read_it_runs_once_and_is_answered_once() {
    for ends_meanwhile in [false, true] {
        let (_sandbox, runtime, proxy, mut old, journal, mut puppet) = behind_a_proxy(&[]);
        let (id, request) = open_turn(&mut old, &mut puppet);
        puppet.say("s", "before ");
        old.chunk();
        proxy.cut();
        let mut watcher = runtime.connect();
        puppet.say("s", "meanwhile");
        if ends_meanwhile {
            puppet.answer(&request, json!({"stopReason": "end_turn"}));
        }
        puppet.flush(&mut watcher);

        let mut client = come_back(proxy.port(), &old, &journal);
        repeat(&mut client, id, "prompt", prompt_params("s", "go"));
        client.catch_up();
        if !ends_meanwhile {
            puppet.answer(&request, json!({"stopReason": "end_turn"}));
        }
        assert_eq!(client.result(id)["stopReason"], "end_turn");
        puppet.expect_nothing(&mut client, "a");
        assert_eq!(client.frames.iter().filter(|frame| frame["id"] == id).count(), 1);
        assert_eq!(client.text(), "before meanwhile");
        assert_numbered(&client.frames, 0);
    }
}

#[test]
fn a_repeat_of_what_was_answered_before_the_break_has_an_unknown_outcome_and_no_effect() {
    let (_sandbox, _runtime, proxy, mut old, journal, mut puppet) = behind_a_proxy(&[]);
    let (id, request) = open_turn(&mut old, &mut puppet);
    puppet.answer(&request, json!({"stopReason": "end_turn"}));
    old.result(id);
    proxy.cut();
    let mut client = come_back(proxy.port(), &old, &journal);
    repeat(&mut client, id, "prompt", prompt_params("s", "go"));
    client.refusal(id, "outcome_unknown");
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn the_older_socket_is_closed_and_its_end_takes_nothing_from_the_new_one() {
    let (_sandbox, runtime, proxy, mut old, journal, mut puppet) = behind_a_proxy(&[]);
    let owner = old.run_state("s")["owner"].clone();
    proxy.stall();
    old.prompt("a", "s", "held up in the network");
    let mut client = come_back(runtime.port(), &old, &journal);
    proxy.release();
    old.read_to_end();
    drop(old);
    assert_eq!(client.run_state("s")["owner"], owner);
    puppet.expect_nothing(&mut client, "a");
}

#[test]
fn a_silent_peer_is_dropped_and_can_come_back_and_a_quiet_one_stays() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(["--silence-timeout", "4s"]).ws();
    let proxy = Proxy::new(runtime.port());
    let (mut silent, journal) = resuming(proxy.port());
    let session = silent.start_session("a", "v1");
    let owner = silent.run_state(&session)["owner"].clone();
    // Its last request is the older of the two, and only the pongs of its library follow.
    let mut quiet = runtime.connect();
    quiet.catch_up();
    silent.catch_up();
    proxy.stall();
    quiet.await_state(&session, "owner", "");
    quiet.catch_up();
    let mut back = come_back(runtime.port(), &silent, &journal);
    assert_eq!(back.run_state(&session)["owner"], owner);
}

#[test]
fn what_another_attached_meanwhile_stays_with_it() {
    let (_sandbox, runtime, proxy, mut old, journal, _puppet) = behind_a_proxy(&[]);
    let mut second = Puppet::with_session(&mut old, "b", 2, "t");
    proxy.cut();
    let mut other = runtime.connect();
    other.call("attachSession", json!({"sessionId": "s"}));
    let mut client = come_back(proxy.port(), &old, &journal);
    client.refused("prompt", prompt_params("s", "go"), "not_owner");
    second.expect_nothing(&mut client, "b");
    assert_eq!(items(&client.events("runStates").pop().unwrap()["sessions"]).len(), 2);
}

#[test]
fn a_client_that_comes_back_to_a_wiped_runtime_is_told_and_misses_nothing() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut old, journal) = resuming(runtime.port());
    let session = old.start_session("a", "v1");
    old.turn("a", &session, "flood 200");
    runtime.terminate();
    std::fs::remove_dir_all(sandbox.path("state")).unwrap();

    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    client.last_id = old.last_id;
    let result = client.call("resume", json!({"client": SECRET, "journal": journal, "position": old.position()}));
    assert_eq!(result["resumed"], false);
    assert_ne!(result["journal"], journal);
    let session = client.start_session("a", "v1");
    client.turn("a", &session, "flood 3");
    assert!(client.position() < old.position());
    assert_eq!(client.text(), counted(3));
    assert_numbered(&client.frames, 0);
}

#[test]
fn resume_needs_the_secret_a_position_that_exists_and_the_first_place() {
    let (_sandbox, runtime, _proxy, mut old, journal, mut puppet) = behind_a_proxy(&[]);
    let mut stranger = runtime.connect();
    let result = stranger.call("resume", json!({"client": "another", "journal": journal, "position": old.position()}));
    assert_eq!(result["resumed"], false);
    stranger.refused("prompt", prompt_params("s", "go"), "not_owner");
    puppet.expect_nothing(&mut old, "a");

    assert_mentions(text(&old.fails("resume", json!({"client": SECRET}))["message"]), "first request");
    assert_mentions(text(&runtime.connect().fails("resume", json!({"client": ""}))["message"]), "client");
    let ahead = json!({"client": SECRET, "journal": journal, "position": u64::MAX});
    assert_eq!(runtime.connect().call("resume", ahead)["resumed"], false);
}

#[test]
fn what_was_missed_is_filtered_by_the_events_of_resume() {
    let (_sandbox, runtime, proxy, old, journal, mut puppet) = behind_a_proxy(&[]);
    proxy.cut();
    let mut watcher = runtime.connect();
    puppet.say("s", "missed");
    puppet.flush(&mut watcher);
    let mut client = runtime.connect();
    client.last_id = old.last_id;
    let params = json!({"client": SECRET, "journal": journal, "position": old.position(), "events": ["inbound"]});
    client.call("resume", params);
    client.forget();
    client.catch_up();
    assert!(client.frames.iter().all(|frame| frame["type"] == "inbound" || frame["result"] == "pong"));
    assert_eq!(said(&parse(lines_of(client.events("inbound"))[0])), Some("missed"));
}
