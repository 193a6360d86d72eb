//! A journal of each released format, which every later runtime must open whole. The samples are never made again: a
//! change that fails here needs a migration.

use std::os::unix::process::ExitStatusExt;

use crate::containment::damage;
use crate::scene::*;

/// Written by the scripted agent and a client called `sample`, and left with `--keep-agents` while two agents were at
/// work. It has a body in pieces, two epochs, rows after the last snapshot, and open requests of both directions.
pub const FORMAT_1: &[u8] = include_bytes!("journals/format-1.db");

#[test]
fn a_journal_of_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("state/journal.db", FORMAT_1);
    assert_format_1_is_whole(&sandbox.runtime().ws());
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be told to die")]
fn a_kill_after_any_statement_of_the_migration_loses_nothing() {
    for statement in 1.. {
        let sandbox = Sandbox::new();
        sandbox.write("state/journal.db", FORMAT_1);
        match sandbox.runtime().env("ALWITH_RUNTIME_CRASH_AT", format!("migrating:{statement}")).try_ws() {
            Ok(survivor) => {
                assert!(statement > 1, "no migration ran");
                return assert_format_1_is_whole(&survivor);
            }
            Err(status) => assert_eq!(status.signal(), Some(process::SIGKILL)),
        }
        eprintln!("killed after statement {statement}");
        assert_format_1_is_whole(&sandbox.runtime().ws());
    }
}

#[test]
fn a_damaged_key_does_not_stop_the_migration() {
    for table in ["client", "waiting"] {
        let sandbox = Sandbox::new();
        sandbox.write("state/journal.db", FORMAT_1);
        damage(&sandbox, &format!("UPDATE state SET key = key || 'x' WHERE name = '{table}'"));
        let runtime = sandbox.runtime().ws();
        assert_eq!(items(&runtime.connect().call("sessions", json!({}))).len(), 4, "{table}");
    }
}

fn assert_format_1_is_whole(runtime: &Runtime) {
    let mut client = runtime.connect();
    eventually("the stored agents are given up", || client.call("agents", json!({})) == json!([]));
    let sessions = client.call("sessions", json!({}));
    assert_eq!(items(&sessions).len(), 4);
    let titled = |title: &str| items(&sessions).iter().find(|session| session["title"] == title).expect(title);

    let restarted = json!(["requires_action", "runtime restarted"]);
    for (title, says, run_state) in [
        ("finished", "你好🙂allow", json!(["done", null])),
        ("loaded", "replayed", json!([null, null])),
        ("interrupted", "", restarted.clone()),
        ("streaming", "0 1 2 3 4 ", restarted),
    ] {
        let (session, id) = (titled(title), text(&titled(title)["sessionId"]));
        let (history, state) = (client.history(id), client.run_state(id));
        assert_numbered(&history, 0);
        assert_eq!((history.len() as u64, text(&session["cwd"])), (number(&session["length"]), "/project"), "{title}");
        assert_eq!(history_text(&history), says);
        assert_eq!(json!([state["state"], state["interruption"]]), run_state, "{title}");
    }
    let finished = client.history(text(&titled("finished")["sessionId"]));
    assert!(finished.iter().any(|entry| text(&entry["line"]).contains(&"A".repeat(270_000))));
    assert!(finished.iter().any(|entry| entry["answer"] == allowed()));
    let loaded = titled("loaded");
    let former = client.call("sessionEvents", json!({"sessionId": loaded["sessionId"], "epoch": 0}));
    assert_eq!((number(&loaded["epoch"]), history_text(items(&former))), (1, "replayed".into()));

    // Every entry is read back from the first position on, and new ones follow.
    let (mut reader, journal) = resuming(runtime.port());
    reader.frames = vec![json!({"position": 2})];
    let mut reader = come_back(runtime.port(), &reader, &journal);
    let session = reader.start_session("a", "v2");
    reader.turn("a", &session, "say new");
    assert_eq!(reader.text(), "你好🙂allowreplayedreplayed0 1 2 3 4 new");
    assert_eq!((reader.events("exit").len(), reader.events("lagged").len()), (5, 0));
}
