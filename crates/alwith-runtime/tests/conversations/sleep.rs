//! An idle agent is stopped, and one that has any work is not.

use std::fs;

use crate::stage::*;

pub fn open_sleeper(client: &mut Client, engine: &str, after: impl Into<Value>) -> String {
    client.open_with(json!({"launch": {"engine": engine, "cwd": "/"}, "sleepAfterMs": after.into()}))
}

fn sleep_at_once(client: &mut Client, id: &str) {
    client.call("conversationUpdate", on(id, json!({"sleepAfterMs": 0})));
}

/// Asserts that these keep their agents while a conversation that became idle later falls asleep.
#[track_caller]
fn assert_awake(client: &mut Client, ids: &[&str]) {
    let agents = Vec::from_iter(ids.iter().map(|id| client.get(id)["agentId"].take()));
    let witness = open_sleeper(client, "v1", 300);
    client.run(&witness, "hello");
    client.until(&witness, "state", "asleep");
    for (id, agent) in ids.iter().zip(agents) {
        assert!(agent.is_string(), "{id} has no agent");
        assert_eq!(client.get(id)["agentId"], agent);
    }
}

#[test]
fn an_idle_agent_sleeps_and_the_next_prompt_wakes_it_with_its_options() {
    for engine in ENGINES {
        let (stage, mut client) = stage(&[]);
        let launch = json!({"engine": engine, "cwd": "/"});
        let id = client.open_with(json!({"launch": launch, "sleepAfterMs": 50, "options": {"model": "large"}}));
        let session = client.run(&id, "one")["sessionId"].take();
        let asleep = client.until(&id, "state", "asleep");
        assert_eq!(fields(&asleep, &["agentId", "failed", "error", "unread"]), json!([null, false, null, true]));
        assert_eq!(client.event("exit")["stopped"], true);
        stage.await_no_agent();

        assert_eq!(fields(&client.run(&id, "two"), &["text", "sessionId"]), json!(["two", session]));
        assert_eq!(client.said_in(&id), "onetwo");
        assert_eq!(stage.received().iter().filter(|frame| frame["params"]["value"] == "large").count(), 2);
    }
}

#[test]
fn only_a_conversation_that_conversation_open_made_sleeps_by_default() {
    let (_stage, mut client) = stage(&[]);
    let made = client.open("v1");
    assert_eq!(client.get(&made)["sleepAfterMs"], 900_000);
    let session = client.start_session("a", "v1");
    assert_eq!(client.call("conversationOpen", json!({"sessionId": session}))["sleepAfterMs"], "never");

    for time in [json!("never"), json!(u64::MAX), json!(5)] {
        client.call("conversationUpdate", on(&made, json!({"sleepAfterMs": time})));
        client.run(&made, &time.to_string());
        assert_eq!(client.act(&made, "conversationOpen")["sleepAfterMs"], time);
    }
    client.until(&made, "state", "asleep");
}

#[test]
fn a_bad_time_is_refused_by_name() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v1");
    for time in [json!(-1), json!(1.5), json!("15min"), json!(true), json!({})] {
        for cause in ["sleepAfterMs", r#"milliseconds, 0 or more, or "never""#] {
            assert_invalid(&mut client, "conversationOpen", on(&id, json!({"sleepAfterMs": time})), cause);
            assert_invalid(&mut client, "conversationUpdate", on(&id, json!({"sleepAfterMs": time})), cause);
        }
    }
    assert_eq!(client.get(&id)["sleepAfterMs"], 900_000);
}

#[test]
fn a_turn_a_question_and_an_owner_each_keep_it_awake_until_they_are_gone() {
    let (stage, mut client) = stage(&[]);
    let [turn, question, owned] = [(); 3].map(|()| open_sleeper(&mut client, "v2", 0));
    client.tell(&turn, "t", "hang");
    client.until(&turn, "state", "running");
    client.tell(&question, "t", "ask");
    let asked = client.question(&question);
    let mut owner = stage.connect();
    owner.act(&owned, "conversationClaim");
    assert_awake(&mut client, &[&turn, &question, &owned]);

    client.act(&turn, "conversationCancel");
    client.call("conversationAnswer", on(&question, json!({"questionId": asked["questionId"], "response": "allow"})));
    drop(owner);
    for id in [turn, question, owned] {
        client.until(&id, "state", "asleep");
    }
}

#[test]
fn what_a_turn_left_running_keeps_it_awake_until_that_ends() {
    let (mut stage, mut client) = stage(&[]);
    let [command, server] = [(); 2].map(|()| open_sleeper(&mut client, "v1", 0));
    let pids = client.run(&command, "spawn")["text"].take();
    client.run(&server, "listen");
    assert_awake(&mut client, &[&command, &server]);
    let mut client = stage.restart();
    assert_awake(&mut client, &[&command, &server]);

    text(&pids).split(' ').for_each(|pid| process::signal(pid.parse().unwrap(), process::SIGKILL));
    client.until(&command, "state", "asleep");
    assert_eq!(client.get(&server)["state"], "idle");
}

#[test]
fn a_background_task_keeps_it_awake_until_it_is_done() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, _) = stage.running(&mut client, 2);
    let mut ended = idle("end_turn");
    ended["background"] = json!([{"type": "tool_call", "toolCallId": "build"}]);
    puppet.update("s", ended);
    client.ended(&id, "first");
    sleep_at_once(&mut client, &id);
    assert_awake(&mut client, &[&id]);
    puppet.update("s", json!({"sessionUpdate": "state_update", "state": "idle", "background": []}));
    client.until(&id, "state", "asleep");
}

#[test]
fn what_an_agent_started_before_its_first_turn_does_not_keep_it_awake() {
    let sandbox = Sandbox::new();
    let args = json!(["-c", r#"sleep 600 & exec "$0""#, testkit::agent_binary()]);
    let engines = json!({"wrapped": {"command": "sh", "args": args}});
    let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).ws();
    let mut client = runtime.connect();
    let id = open_sleeper(&mut client, "wrapped", "never");
    client.run(&id, "hello");
    assert_eq!(sandbox.processes().len(), 4, "the runtime, a keeper, the agent and its helper");
    sleep_at_once(&mut client, &id);
    client.until(&id, "state", "asleep");
}

#[test]
fn an_agent_that_could_not_take_up_its_session_again_stays_awake() {
    let (stage, mut client) = stage(&[]);
    let id = open_sleeper(&mut client, "puppet", 0);
    client.tell(&id, "t", "go");
    let mut puppet = stage.silent_puppet();
    puppet.serve("initialize", json!({"protocolVersion": 1}));
    puppet.serve("session/new", json!({"sessionId": "s"}));
    puppet.serve("session/prompt", json!({"stopReason": "end_turn"}));
    client.ended(&id, "t");
    assert_awake(&mut client, &[&id]);
}

#[test]
fn an_agent_that_waits_for_a_login_sleeps_unless_it_has_an_owner() {
    let (stage, mut client) = stage(&[]);
    let id = open_sleeper(&mut client, "locked", 0);
    let mut owner = stage.connect();
    owner.fails("conversationClaim", on(&id, json!({})));
    assert_awake(&mut client, &[&id]);
    drop(owner);
    let asleep = client.until(&id, "agentId", Value::Null);
    assert_eq!(fields(&asleep, &["waitsFor", "failed"]), json!(["login", false]));
}

#[test]
fn an_agent_that_serves_another_conversation_too_stays_awake() {
    let (_stage, mut client) = stage(&[]);
    let id = client.open("v1");
    let agent = client.act(&id, "conversationClaim")["agentId"].take();
    let other = client.new_session(text(&agent));
    client.call("releaseSession", json!({"sessionId": other}));
    sleep_at_once(&mut client, &id);
    assert_awake(&mut client, &[&id]);

    let other = client.open_with(json!({"sessionId": other}));
    client.act(&other, "conversationStop");
    client.until(&id, "state", "asleep");
}

#[test]
fn the_deadline_outlasts_a_restart_unless_the_secrets_are_gone() {
    let (mut stage, mut client) = stage(&[]);
    let launch = json!({"engine": "v1", "cwd": "/", "env": {"KEY": "secret"}});
    let secret = client.open_with(json!({"launch": launch, "sleepAfterMs": 0}));
    client.run(&secret, "hello");
    client.until(&secret, "state", "asleep");
    client.tell(&secret, "again", "env KEY; hang");
    client.frame("it speaks", |frame| said(frame) == Some("secret"));
    let plain = open_sleeper(&mut client, "v1", 1500);
    client.run(&plain, "hello");

    let mut client = stage.restart();
    client.act(&secret, "conversationCancel");
    client.until(&plain, "state", "asleep");
    assert_awake(&mut client, &[&secret]);
    client.call("conversationOpen", on(&secret, json!({"launch": launch})));
    assert_eq!(client.until(&secret, "state", "asleep")["waitsFor"], Value::Null);
}

#[test]
fn prompts_that_race_with_falling_asleep_each_run_once() {
    let (stage, mut client) = stage(&[]);
    let id = open_sleeper(&mut client, "v2", 0);
    let prompts = Vec::from_iter((0..12).map(|number| format!("p{number}")));
    for (number, prompt) in prompts.iter().enumerate() {
        assert_eq!(client.run(&id, prompt)["text"], *prompt);
        std::thread::sleep(std::time::Duration::from_millis(number.pow(2) as u64));
    }
    assert_eq!(stage.prompts(), prompts);
}

#[test]
fn an_agent_has_time_to_save_when_it_falls_asleep_or_is_stopped() {
    for way in ["sleep", "conversationStop", "stop", "end"] {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let mut client = runtime.connect();
        let saved = sandbox.path("saved");
        let id = client.open_with(json!({"launch": {"engine": "v1", "cwd": "/", "args": ["--saves", saved]}}));
        client.run(&id, "hello");
        let agent = client.get(&id)["agentId"].take();
        match way {
            "sleep" => {
                sleep_at_once(&mut client, &id);
                client.until(&id, "state", "asleep");
            }
            "end" => runtime.terminate(),
            _ => drop(client.call(way, on(&id, json!({"agentId": agent})))),
        }
        assert_eq!(fs::read_to_string(saved).ok().as_deref(), Some("saved"), "{way}");
    }
}

#[test]
fn an_agent_that_will_not_fall_asleep_is_killed_by_its_keeper() {
    let (stage, mut client) = stage(&[]);
    let launch = json!({"engine": "puppet", "cwd": "/", "args": ["--stubborn"]});
    let id = client.open_with(json!({"launch": launch, "sleepAfterMs": 0}));
    client.act(&id, "conversationWake");
    let mut puppet = stage.puppet(2);
    puppet.serve("session/new", json!({"sessionId": "s"}));
    assert_eq!(client.event("exit")["signal"], "SIGKILL");
    assert_eq!(client.events("exit")[0]["reason"], Value::Null, "its keeper was given up on");
}
