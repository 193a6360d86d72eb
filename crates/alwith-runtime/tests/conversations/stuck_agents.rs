//! The ways out work whatever the agent leaves unanswered.

use crate::stage::*;

const STEPS: [&str; 3] = ["initialize", "session/new", "session/load"];

/// A conversation whose turn `t` waits for a puppet that will never answer `step`.
fn stuck_at(stage: &Stage, client: &mut Client, step: &str) -> (String, Puppet) {
    let id = if step == "session/load" { stage.asleep(client, 1) } else { client.open("puppet") };
    client.tell(&id, "t", "waiting");
    let mut puppet = if step == "initialize" { stage.silent_puppet() } else { stage.puppet(1) };
    puppet.expect(step);
    (id, puppet)
}

#[test]
fn stop_ends_it() {
    for step in STEPS {
        let (stage, mut client) = stage(&[]);
        let (id, puppet) = stuck_at(&stage, &mut client, step);
        assert_eq!(client.get(&id)["state"], "starting");
        let wake = client.send("conversationWake", on(&id, json!({"wait": true})));
        client.act(&id, "conversationStop");
        assert!(!process::is_alive(puppet.pid()), "{step}");
        client.error(wake);
        assert_eq!(client.ended(&id, "t")["state"], "withdrawn");
        assert_eq!(fields(&client.get(&id), &["state", "failed"]), json!(["asleep", false]), "{step}");
    }
}

#[test]
fn a_switch_goes_on_without_it() {
    for step in STEPS {
        let (stage, mut client) = stage(&[]);
        let (id, puppet) = stuck_at(&stage, &mut client, step);
        client.call("conversationSwitch", on(&id, json!({"launch": {"engine": "v2"}})));
        assert!(!process::is_alive(puppet.pid()), "{step}");
        assert_eq!(client.run(&id, "hello")["state"], "completed", "{step}");
    }
}

#[test]
fn delete_ends_it() {
    for step in STEPS {
        let (stage, mut client) = stage(&[]);
        let (id, _puppet) = stuck_at(&stage, &mut client, step);
        client.act(&id, "conversationDelete");
        stage.await_no_agent();
        assert_eq!(client.listed(json!({})), json!([]));
    }
}

#[test]
fn stop_and_delete_end_a_switch_that_hangs() {
    for method in ["conversationStop", "conversationDelete"] {
        let (stage, mut client) = stage(&[]);
        let id = client.open("v1");
        client.run(&id, "hello");
        let switch = client.send("conversationSwitch", on(&id, json!({"launch": {"engine": "puppet"}})));
        let mut puppet = stage.puppet(1);
        puppet.expect("session/new");
        client.act(&id, method);
        client.error(switch);
        stage.await_no_agent();
    }
}

#[test]
fn opening_has_a_time_limit() {
    for (step, reason) in STEPS.into_iter().zip(["handshake_timeout", "open_timeout", "open_timeout"]) {
        let (stage, mut client) = stage(&["--open-timeout", "2s", "--handshake-timeout", "2s"]);
        let (id, _puppet) = stuck_at(&stage, &mut client, step);
        assert_eq!(outcome(&client.ended(&id, "t")), json!(["failed", "error", reason]), "{step}");
        stage.await_no_agent();
    }
}

#[test]
fn an_agent_that_ignores_a_cancel_is_stopped() {
    for engine in ENGINES {
        let (_stage, mut client) = stage(&["--cancel-timeout", "200ms"]);
        let id = client.open(engine);
        client.tell(&id, "t", "begun; stuck");
        client.chunk();
        client.act(&id, "conversationCancel");
        assert_eq!(client.run(&id, "next")["text"], "next");
        assert_eq!(client.ended(&id, "t")["state"], "cancelled");
        assert_eq!(client.events("exit").len(), 1);
    }
}
