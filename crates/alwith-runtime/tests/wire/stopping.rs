//! A stop in mid-turn, and how it differs from a crash and from the runtime's end.

use crate::scene::*;

/// The last `state_update` in a session's history, which must be an `idle`.
#[track_caller]
fn last_idle(client: &mut Client, session: &str) -> Value {
    let history = client.history(session);
    let mut updates = history.iter().map(|entry| parse(text(&entry["line"]))["params"]["update"].clone());
    let last = updates.rfind(|update| update["sessionUpdate"] == "state_update").unwrap();
    assert_eq!(last["state"], "idle");
    last
}

#[test]
fn a_stop_in_mid_turn_cancels_the_turn_and_is_no_interruption() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let turn = client.prompt("a", &session, "stderr own words; say begun; stuck");
        client.chunk();
        client.call("stop", json!({"agentId": "a"}));

        let error = client.error(turn);
        assert_eq!(error["message"], "agent a was stopped");
        assert_eq!(json!([error["data"]["reason"], error["data"]["stopped"]]), json!(["agent_exited", true]));
        let exit = client.event("exit");
        assert_eq!(json!([exit["stopped"], exit["reason"], exit["stderr"]]), json!([true, null, ["own words"]]));
        let idle = last_idle(&mut client, &session);
        assert_eq!(idle["stopReason"], "cancelled");
        assert_eq!(
            json!([idle["_meta"]["alwith"]["stopped"], idle["_meta"]["alwith"]["synthetic"]]),
            json!([true, true])
        );
        assert!(!idle.to_string().contains("error"), "{idle}");
        let run_state = client.run_state(&session);
        assert!(run_state["interruption"].is_null() && run_state["state"] != "requires_action", "{run_state}");
    }
}

#[test]
fn a_crash_in_mid_turn_is_no_stop() {
    for engine in ENGINES {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let turn = client.prompt("a", &session, "say begun; stuck");
        client.chunk();
        process::signal(client.pid("a"), process::SIGTERM);

        let error = client.error(turn);
        assert_mentions(text(&error["message"]), "SIGTERM");
        assert_eq!(json!([error["data"]["reason"], error["data"]["stopped"]]), json!(["agent_exited", null]));
        assert_eq!(client.event("exit")["reason"], Value::Null);
        let idle = last_idle(&mut client, &session).to_string();
        assert!(idle.contains("error") && !idle.contains(r#""stopped""#), "{idle}");
        assert_eq!(client.run_state(&session)["interruption"], "agent exited");
    }
}

#[test]
fn the_runtimes_end_in_mid_turn_is_no_stop() {
    for engine in ENGINES {
        let (sandbox, runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        client.prompt("a", &session, "say begun; stuck");
        client.chunk();
        runtime.terminate();

        let runtime = sandbox.runtime().ws();
        let mut client = runtime.connect();
        let idle = last_idle(&mut client, &session).to_string();
        assert!(idle.contains("error") && !idle.contains(r#""stopped""#), "{idle}");
        assert_eq!(client.run_state(&session)["interruption"], "runtime restarted");
    }
}
