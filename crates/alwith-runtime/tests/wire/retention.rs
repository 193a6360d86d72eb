//! What is removed when history passes a limit, and how clients hear of it.

use crate::scene::*;

const MIB: u64 = 1024 * 1024;

fn disk_used(sandbox: &Sandbox) -> u64 {
    files(&sandbox.path("state")).iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

/// Has a new agent say what takes about this much space in a session, with `client` deaf to it.
fn fill(client: &mut Client, agent: &str, mib: u64) -> String {
    client.call("subscribe", json!({"events": []}));
    let session = client.start_session(agent, "v2");
    client.turn(agent, &session, &format!("noise {} 16000", mib * 85));
    session
}

fn oldest(client: &mut Client, session: &str) -> Option<u64> {
    client.call("sessionEvents", json!({"sessionId": session, "limit": 1}))[0]["sequence"].as_u64()
}

#[test]
fn a_session_past_its_limit_loses_its_oldest_frames_and_no_other_session_does() {
    let (sandbox, _runtime, mut client) = scene(&["--max-session-history", "2MiB"]);
    let small = fill(&mut client, "small", 1);
    let large = fill(&mut client, "large", 12);
    eventually("the space is given back", || disk_used(&sandbox) < 4 * MIB);

    let kept = client.history(&large);
    let first = number(&kept[0]["sequence"]);
    assert!(first > 0 && kept.len() > 64, "{} are kept from {first}", kept.len());
    assert_numbered(&kept, first);
    assert_eq!(parse(text(&kept.last().unwrap()["line"]))["params"]["update"]["state"], "idle");
    assert_eq!(oldest(&mut client, &small), Some(0));
}

#[test]
fn past_the_total_sessions_without_an_agent_go_first_and_the_disk_is_given_back() {
    let (sandbox, _runtime, mut client) = scene(&["--max-history", "8MiB"]);
    let live = fill(&mut client, "live", 2);
    let ended = fill(&mut client, "ended", 4);
    client.call("stop", json!({"agentId": "ended"}));
    assert_eq!(oldest(&mut client, &ended), Some(0));
    let newest = fill(&mut client, "newest", 3);
    eventually("the ended session is trimmed", || oldest(&mut client, &ended) != Some(0));
    assert_eq!([oldest(&mut client, &live), oldest(&mut client, &newest)], [Some(0), Some(0)]);

    fill(&mut client, "flood", 24);
    eventually("the live ones are trimmed", || oldest(&mut client, &live).is_none());
    eventually("the space is given back", || disk_used(&sandbox) <= 8 * MIB + 4096);
    // What was removed is still counted, so that a client can tell.
    let listed = client.call("sessions", json!({}));
    assert!(items(&listed).len() == 4 && items(&listed).iter().all(|session| number(&session["length"]) > 128));
}

#[test]
fn a_lower_limit_takes_effect_at_the_next_start() {
    let (sandbox, runtime, mut client) = scene(&[]);
    fill(&mut client, "a", 8);
    runtime.terminate();
    assert!(disk_used(&sandbox) > 8 * MIB);
    let _runtime = sandbox.runtime().args(["--max-session-history", "1MiB"]).ws();
    eventually("the space is given back", || disk_used(&sandbox) < 2 * MIB);
}

#[test]
fn erasing_a_session_gives_its_space_back() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    let session = fill(&mut client, "a", 8);
    client.call("stop", json!({"agentId": "a"}));
    client.call("sessionDelete", json!({"sessionId": session}));
    eventually("the space is given back", || disk_used(&sandbox) < MIB);
}

#[test]
fn a_reader_that_retention_overtakes_is_told_before_every_jump() {
    let (_sandbox, runtime, mut client) = scene(&["--max-session-history", "1MiB", "--silence-timeout", "1h"]);
    let mut slow = runtime.connect();
    slow.call("subscribe", json!({"events": ["acpNotification"]}));
    let session = fill(&mut client, "a", 40);
    let last = client.history(&session).pop().unwrap()["sequence"].take();
    slow.frame("the last frame", |frame| frame["sequence"] == last);

    // The prompt has a sequence, but is no notification.
    let (mut next, mut dropped, mut jumps) = (None, 0, 0);
    for frame in &slow.frames {
        dropped += frame["dropped"].as_u64().unwrap_or(0);
        let Some(sequence) = frame["sequence"].as_u64().filter(|_| said(frame).is_some()) else { continue };
        let missed = sequence - next.unwrap_or(sequence);
        assert!(missed <= dropped, "{missed} are missing before {sequence}, and {dropped} were reported");
        (next, dropped, jumps) = (Some(sequence + 1), 0, jumps + missed.min(1));
    }
    assert!(jumps > 0, "the reader was never overtaken");
}

#[test]
fn an_open_question_and_an_undelivered_response_outlast_retention() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(["--max-history", "2MiB"]).ws();
    let (mut away, journal) = resuming(runtime.port());
    let mut puppet = Puppet::with_session(&mut away, "a", 1, "s");
    let (turn, _) = open_turn(&mut away, &mut puppet);
    let call = away.send("acpRequest", json!({"agentId": "a", "method": "_slow"}));
    let slow = puppet.expect("_slow");
    let mut other = runtime.connect();
    puppet.say("s", "soon removed");
    puppet.ask("s", 5);
    puppet.answer(&slow, json!("owed"));
    puppet.flush(&mut other);
    // A running turn gives way only to other running turns, so these never end.
    other.call("subscribe", json!({"events": []}));
    for agent in ["b", "c", "d", "e"] {
        let session = other.start_session(agent, "v2");
        other.prompt(agent, &session, "noise 85 16000; hang");
    }
    eventually("only the question is left", || other.history("s").len() == 1);
    runtime.kill();

    let runtime = sandbox.runtime().ws();
    let mut client = come_back(runtime.port(), &away, &journal);
    assert_eq!(client.result(call), "owed");
    let question = client.event("acpAgentRequest");
    client.call("acpRespond", allow(&question));
    assert_eq!(puppet.receive()["id"], 5);
    assert!(
        !client.events("lagged").is_empty() && !client.text().contains("soon removed") && !client.is_answered(turn)
    );
}

#[test]
fn a_client_that_was_away_is_told_of_what_was_erased() {
    let (_sandbox, runtime, mut client) = scene(&[]);
    let (away, journal) = resuming(runtime.port());
    let session = client.start_session("a", "v2");
    client.turn("a", &session, "say private");
    client.call("stop", json!({"agentId": "a"}));
    client.call("sessionDelete", json!({"sessionId": session}));
    let mut back = come_back(runtime.port(), &away, &journal);
    back.event("exit");
    assert!(!back.events("lagged").is_empty());
    assert!(!json!(back.frames).to_string().contains("private"));
}
