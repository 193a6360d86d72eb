//! `--max-awake`: who gets a place, and who makes room.

use crate::sleep::open_sleeper;
use crate::stage::*;

#[test]
fn the_longest_idle_agent_makes_room() {
    let (_stage, mut client) = stage(&["--max-awake", "2"]);
    let [first, second, third] = [(); 3].map(|()| client.open("v1"));
    client.run(&first, "one");
    client.run(&second, "two");
    client.run(&first, "one again");
    assert_eq!(client.run(&third, "three")["text"], "three");
    let states = [first, second, third].map(|id| client.get(&id)["state"].take());
    assert_eq!(states, ["idle", "asleep", "idle"]);
}

#[test]
fn waking_an_idle_agent_begins_its_idle_time_anew() {
    let (_stage, mut client) = stage(&["--max-awake", "2"]);
    let [first, second, third] = [(); 3].map(|()| client.open("v1"));
    client.run(&first, "one");
    client.run(&second, "two");
    client.call("conversationWake", on(&first, json!({"wait": true})));
    client.run(&third, "three");
    let states = [first, second, third].map(|id| client.get(&id)["state"].take());
    assert_eq!(states, ["idle", "asleep", "idle"]);
}

#[test]
fn an_agent_that_waits_for_a_login_makes_room_and_its_turn_is_kept() {
    let (_stage, mut client) = stage(&["--max-awake", "1"]);
    let [locked, other] = ["locked", "v1"].map(|engine| client.open(engine));
    client.tell(&locked, "t", "hello");
    client.until(&locked, "waitsFor", "login");
    assert_eq!(client.run(&other, "two")["text"], "two");
    assert_eq!(fields(&client.get(&locked), &["agentId", "waitsFor", "waiting"]), json!([null, "login", 1]));

    client.call("conversationLogin", on(&locked, json!({"methodId": "key"})));
    assert_eq!(client.ended(&locked, "t")["text"], "hello");
}

#[test]
fn one_that_has_work_or_may_never_sleep_is_passed_over() {
    let (_stage, mut client) = stage(&["--max-awake", "3"]);
    let never = open_sleeper(&mut client, "v1", "never");
    let [server, idle, late] = [(); 3].map(|()| client.open("v1"));
    for (id, prompt) in [(&never, "hello"), (&server, "listen"), (&idle, "hello"), (&late, "hello")] {
        client.run(id, prompt);
    }
    let states = [never, server, idle, late].map(|id| client.get(&id)["state"].take());
    assert_eq!(states, ["idle", "idle", "asleep", "idle"]);
}

#[test]
fn places_go_in_the_order_of_asking_also_after_a_restart() {
    let (mut stage, mut client) = stage(&["--max-awake", "1"]);
    let ids = Vec::from_iter((0..6).map(|_| client.open("v1")));
    client.tell(&ids[0], "t", "hang");
    client.until(&ids[0], "state", "running");
    for number in [4, 2, 5, 1, 3] {
        client.tell(&ids[number], "t", &number.to_string());
        assert_eq!(fields(&client.get(&ids[number]), &["state", "waitsFor"]), json!(["starting", "place"]));
    }
    client.act(&ids[4], "conversationCancel");
    client.act(&ids[5], "conversationDelete");

    let mut client = stage.restart();
    client.act(&ids[0], "conversationCancel");
    assert_eq!(client.ended(&ids[3], "t")["text"], "3");
    assert_eq!(stage.prompts(), ["hang", "2", "1", "3"]);
}

#[test]
fn an_agent_that_is_still_stopping_holds_its_place() {
    let (stage, mut client) = stage(&["--max-awake", "1"]);
    let saved = stage.sandbox.path("saved");
    let slow = client.open_with(json!({"launch": {"engine": "v1", "cwd": "/", "args": ["--saves", saved]}}));
    client.run(&slow, "hello");
    let agent = client.get(&slow)["agentId"].take();
    let pid = client.pid(text(&agent));
    let next = client.open("puppet");
    client.tell(&next, "t", "go");
    let _puppet = stage.silent_puppet();
    assert!(saved.exists() && !process::is_alive(pid));
}

#[test]
fn the_wait_for_a_place_does_not_count_against_a_turns_timeout() {
    let (_stage, mut client) = stage(&["--max-awake", "1"]);
    let [first, second] = [(); 2].map(|()| client.open("v1"));
    client.call("conversationSend", on(&first, json!({"id": "t", "prompt": "hang", "timeoutMs": 4000})));
    client.call("conversationSend", on(&second, json!({"id": "t", "prompt": "in time", "timeoutMs": 3000})));
    assert_eq!(client.ended(&first, "t")["state"], "timed_out");
    assert_eq!(client.ended(&second, "t")["text"], "in time");
}

#[test]
fn a_switch_with_no_room_ends_the_former_agent_first_and_keeps_its_place() {
    let (stage, mut client) = stage(&["--max-awake", "1"]);
    let [id, other] = [(); 2].map(|()| client.open("v1"));
    client.tell(&id, "t", "hang");
    let agent = client.until(&id, "state", "running")["agentId"].take();
    let pid = client.pid(text(&agent));
    client.tell(&other, "t", "later");

    let switch = client.send("conversationSwitch", on(&id, json!({"launch": {"engine": "puppet"}})));
    let mut puppet = stage.puppet(1);
    assert!(!process::is_alive(pid));
    assert_eq!(client.get(&other)["waitsFor"], "place");
    puppet.serve("session/new", json!({"sessionId": "s"}));
    client.result(switch);
    assert_eq!(client.ended(&id, "t")["state"], "cancelled");
    assert_eq!(client.ended(&other, "t")["text"], "later");
}

#[test]
fn a_switch_of_a_sleeping_conversation_waits_in_line() {
    let (_stage, mut client) = stage(&["--max-awake", "1"]);
    let [id, busy] = [(); 2].map(|()| client.open("v1"));
    client.run(&id, "hello");
    client.tell(&busy, "t", "hang");
    client.until(&busy, "state", "running");
    let switch = client.send("conversationSwitch", on(&id, json!({"launch": {"engine": "v2"}})));
    client.until(&id, "waitsFor", "place");
    client.act(&busy, "conversationCancel");
    client.result(switch);
    assert_eq!(client.get(&id)["engine"], "v2");
}

#[test]
fn a_bad_limit_is_refused_by_name() {
    for limit in ["0", "many", "1.5"] {
        let said = Sandbox::new().runtime().args(["--max-awake", limit]).fails();
        ["--max-awake", "1 or more"].iter().for_each(|part| assert_mentions(&said, part));
    }
}
