//! Journals that are damaged, foreign, newer or older.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;

use crate::scene::*;

/// The journal of a runtime that ended in order, whose session `s` says `Needle`.
fn stored() -> (Sandbox, PathBuf) {
    let (sandbox, runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    puppet.say("s", "Needle");
    puppet.flush(&mut client);
    runtime.terminate();
    let file = sandbox.path("state/journal.db");
    (sandbox, file)
}

/// Expects the runtime to refuse its journal and to leave every byte of it, and gives the complaint.
#[track_caller]
fn refusal(sandbox: &Sandbox) -> String {
    let read =
        || ["state/journal.db", "state/journal.db-wal"].map(|name| fs::read(sandbox.path(name)).unwrap_or_default());
    let before = read();
    let complaint = sandbox.runtime().args(["--listen", "ws://"]).fails();
    assert!(read() == before, "the journal was changed");
    assert_mentions(&complaint, "journal.db");
    complaint
}

#[test]
fn a_damaged_journal_is_refused_and_left_as_it_is() {
    let (sandbox, file) = stored();
    let whole = fs::read(&file).unwrap();
    let overwritten = |from: usize, to: usize| [&whole[..from], &vec![0xa5; to - from], &whole[to..]].concat();
    let damages = [
        overwritten(0, 100),
        overwritten(100, 4096),
        overwritten(4096, whole.len()),
        whole[..whole.len() / 2].to_vec(),
    ];
    for damaged in damages {
        fs::write(&file, damaged).unwrap();
        assert_mentions(&refusal(&sandbox), "damaged");
    }
    fs::write(&file, whole).unwrap();
    assert_eq!(history_text(&sandbox.runtime().ws().connect().history("s")), "Needle");
}

#[test]
fn damaged_tables_are_refused_too() {
    let damages = ["DELETE FROM meta", "UPDATE meta SET counters = '{'", "DROP TABLE state"];
    let (sandbox, file) = stored();
    let whole = fs::read(&file).unwrap();
    for damage in damages {
        fs::write(&file, &whole).unwrap();
        Connection::open(&file).unwrap().execute_batch(damage).unwrap();
        assert_mentions(&refusal(&sandbox), "move it away");
    }
}

#[test]
fn one_changed_byte_in_a_frame_is_an_error_or_a_gap_and_never_shown() {
    let (sandbox, runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let (away, journal) = resuming(runtime.port());
    puppet.say("s", "Needle");
    puppet.flush(&mut client);
    let other = client.start_session("b", "v1");
    client.turn("b", &other, "say whole");
    runtime.terminate();
    let file = sandbox.path("state/journal.db");
    let mut bytes = fs::read(&file).unwrap();
    Vec::from_iter(memchr::memmem::find_iter(&bytes, "Needle")).into_iter().for_each(|at| bytes[at] = b'W');
    fs::write(&file, bytes).unwrap();

    let runtime = sandbox.runtime().ws();
    let mut client = come_back(runtime.port(), &away, &journal);
    assert_mentions(&client.refused("sessionEvents", json!({"sessionId": "s"}), "storage"), "damaged");
    assert_eq!((client.text(), pluck(client.events("lagged"), "dropped")), ("whole".into(), json!([1])));
    assert_eq!(history_text(&client.history(&other)), "whole");
}

#[test]
fn a_newer_format_is_refused_even_with_a_log_to_recover_and_its_agents_are_left_alone() {
    let (sandbox, runtime, _client, puppet) = puppet_scene(1, &[]);
    runtime.kill();
    let newer = Connection::open(sandbox.path("state/journal.db")).unwrap();
    newer.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    newer.pragma_update(None, "user_version", 99).unwrap();
    drop(newer);
    let complaint = refusal(&sandbox);
    ["format 99", "upgrade"].iter().for_each(|part| assert_mentions(&complaint, part));
    assert!(process::is_alive(puppet.pid()));
}

#[test]
fn the_database_of_another_program_is_refused() {
    for version in [0, 1, 7] {
        let sandbox = Sandbox::new();
        let foreign = Connection::open(sandbox.write("state/journal.db", "")).unwrap();
        foreign.execute_batch(&format!("CREATE TABLE notes (text); PRAGMA user_version = {version}")).unwrap();
        drop(foreign);
        assert_mentions(&refusal(&sandbox), "another program");
    }
}

#[test]
fn a_log_whose_store_is_missing_is_not_thrown_away() {
    let (sandbox, runtime, _client, _puppet) = puppet_scene(1, &[]);
    runtime.kill();
    fs::write(sandbox.path("state/journal.db"), "").unwrap();
    assert_mentions(&refusal(&sandbox), "journal.db-wal");
}
