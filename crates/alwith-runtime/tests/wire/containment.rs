//! A damaged row, or a frame that the runtime cannot handle, costs one agent at most.

use rusqlite::Connection;

use crate::scene::*;

/// What a killed runtime left: the agent `a` with a row in each table, and the agent `b` in mid-turn with none but
/// its own.
struct Killed {
    client: Client,
    journal: Value,
    /// The requests to `a` that have no response yet.
    open: [u64; 3],
    a: Puppet,
    b: Puppet,
}

fn kill_in_mid_turn(sandbox: &Sandbox) -> Killed {
    let runtime = sandbox.runtime().ws();
    let (mut client, journal) = resuming(runtime.port());
    let mut b = Puppet::with_session(&mut client, "b", 2, "t");
    b.update("t", state("running"));
    b.say("t", "before ");
    b.flush(&mut client);

    let mut a = Puppet::with_session(&mut client, "a", 1, "s");
    let (turn, _) = open_turn(&mut client, &mut a);
    a.say("s", "kept");
    a.ask("s", 1);
    client.event("acpAgentRequest");
    let in_line = client.prompt("a", "s", "next");
    process::signal(a.pid(), process::SIGSTOP);
    let unread = client.send("acpRequest", json!({"agentId": "a", "method": "_x", "params": ["x".repeat(200_000)]}));
    client.catch_up();
    runtime.kill();
    Killed { client, journal, open: [turn, in_line, unread], a, b }
}

#[track_caller]
pub fn damage(sandbox: &Sandbox, statement: &str) {
    let changed = Connection::open(sandbox.path("state/journal.db")).unwrap().execute(statement, []).unwrap();
    assert!(changed > 0, "no row for {statement}");
}

#[track_caller]
fn assert_b_carries_on(client: &mut Client, b: &mut Puppet) {
    b.say("t", "after");
    b.update("t", idle("end_turn"));
    client.await_state("t", "state", "done");
    let history = client.history("t");
    assert_numbered(&history, 0);
    assert_eq!(history_text(&history), "before after");
}

#[track_caller]
fn assert_s_is_listed_and_readable(client: &mut Client) {
    let listed = pluck(items(&client.call("sessions", json!({}))), "sessionId");
    assert!(items(&listed).contains(&json!("s")), "{listed}");
    assert_eq!(history_text(&client.history("s")), "kept");
}

#[test]
fn a_damaged_row_of_an_agent_stops_that_agent_and_ends_its_requests() {
    let rows = [
        r#"name = 'agent' AND row LIKE '%"a"%'"#,
        "name = 'call'",
        "name = 'question'",
        "name = 'input'",
        "name = 'waiting'",
    ];
    for row in rows {
        eprintln!("damaging {row}");
        let sandbox = Sandbox::new();
        let mut killed = kill_in_mid_turn(&sandbox);
        damage(&sandbox, &format!("UPDATE state SET row = '[' WHERE {row}"));

        let runtime = sandbox.runtime().ws();
        let mut client = come_back(runtime.port(), &killed.client, &killed.journal);
        await_gone(&[killed.a.pid()]);
        for id in killed.open {
            client.error(id);
        }
        assert_b_carries_on(&mut client, &mut killed.b);
        assert_eq!(pluck(items(&client.call("agents", json!({}))), "agentId"), json!(["b"]));
        assert_s_is_listed_and_readable(&mut client);
        runtime.kill();
        assert_s_is_listed_and_readable(&mut sandbox.runtime().ws().connect());
    }
}

#[test]
fn a_damaged_row_that_belongs_to_no_agent_costs_none() {
    let damages = [
        "UPDATE state SET row = '[' WHERE name = 'client'",
        "INSERT INTO state (name, key, row) VALUES ('relay', '999', '[')",
        "INSERT INTO state (name, key, row) VALUES ('agent', '999', '[')",
        "INSERT INTO state (name, key, row) VALUES ('call', '[', '[')",
    ];
    for statement in damages {
        eprintln!("running {statement}");
        let sandbox = Sandbox::new();
        let mut killed = kill_in_mid_turn(&sandbox);
        damage(&sandbox, statement);

        let runtime = sandbox.runtime().ws();
        let mut client = runtime.connect();
        client.catch_up();
        assert_b_carries_on(&mut client, &mut killed.b);
        assert_eq!(client.pid("a"), killed.a.pid());
        assert_s_is_listed_and_readable(&mut client);
    }
}

#[test]
fn a_live_session_whose_row_is_damaged_is_still_listed_and_readable() {
    let sandbox = Sandbox::new();
    let mut killed = kill_in_mid_turn(&sandbox);
    damage(&sandbox, "UPDATE sessions SET row = '[' WHERE id = 's'");

    let runtime = sandbox.runtime().ws();
    let mut client = come_back(runtime.port(), &killed.client, &killed.journal);
    await_gone(&[killed.a.pid()]);
    for id in killed.open {
        client.error(id);
    }
    assert_b_carries_on(&mut client, &mut killed.b);
    assert_s_is_listed_and_readable(&mut client);
}

#[test]
fn a_stored_session_whose_row_is_damaged_is_still_listed_and_readable() {
    let (sandbox, runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    puppet.say("s", "kept");
    puppet.flush(&mut client);
    runtime.terminate();
    damage(&sandbox, "UPDATE sessions SET row = '[' WHERE id = 's'");
    assert_s_is_listed_and_readable(&mut sandbox.runtime().ws().connect());
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be told to panic")]
fn a_frame_that_makes_the_core_panic_costs_its_agent_only() {
    for while_no_runtime_runs in [false, true] {
        let sandbox = Sandbox::new();
        let launch = || sandbox.runtime().env("ALWITH_RUNTIME_PANIC_ON", "poison").ws();
        let mut runtime = launch();
        let (mut client, journal) = resuming(runtime.port());
        let other = client.start_session("b", "v2");
        let stream = client.send(
            "prompt",
            json!({"agentId": "b", "sessionId": other,
            "prompt": [{"type": "text", "text": "drip 300 2; wait gate; say end"}]}),
        );
        let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
        let (turn, _) = open_turn(&mut client, &mut puppet);
        puppet.say("s", "kept");
        puppet.flush(&mut client);
        let frames = format!("{}\n", chunk_line("poison"));
        if while_no_runtime_runs {
            runtime.kill();
            puppet.stdout(frames);
            runtime = launch();
            client = come_back(runtime.port(), &client, &journal);
        } else {
            puppet.stdout(frames);
        }
        let exit = client.event("exit");
        assert_eq!(exit["agentId"], "a");
        assert!(!text(&exit["reason"]).is_empty() && exit["stopped"].is_null(), "{exit}");
        client.refusal(turn, "agent_exited");
        await_gone(&[puppet.pid()]);

        runtime.kill();
        let runtime = launch();
        let mut client = come_back(runtime.port(), &client, &journal);
        sandbox.write("gate", "");
        assert_eq!(client.result(stream)["stopReason"], "end_turn");
        let of_other: Vec<_> = client.frames.iter().filter(|frame| frame["agentId"] == "b").collect();
        assert_numbered(of_other.iter().copied(), 0);
        assert_eq!(String::from_iter(of_other.into_iter().filter_map(said)), counted(300) + "end");
        assert_eq!(history_text(&client.history(&other)), counted(300) + "end");
        assert!(history_text(&client.history("s")).starts_with("kept"));
    }
}
