//! Looking after many conversations: `ps` with filters, `logs` with times and stderr, `rm` and `prune`.

use serde_json::{Value, json};
use testkit::{Puppet, Sandbox, eventually};

use crate::shell::{Running, cli, command, detach};

/// The keys that `ps` lists, in order of the alphabet.
fn keys(sandbox: &Sandbox, flags: &[&str]) -> String {
    let rows = cli(sandbox, &[&["ps", "--json"], flags].concat()).with(0, "").json();
    let mut keys = Vec::from_iter(rows.as_array().unwrap().iter().filter_map(|row| row["key"].as_str()));
    keys.sort();
    keys.join(" ")
}

/// Three conversations: `asleep`, `asking`, and `unplaced`, which waits for a place and so has no session.
fn three(sandbox: &Sandbox) -> testkit::Runtime {
    let runtime = sandbox.runtime().args(["--max-agents", "1"]).ws();
    sandbox.write("shop/web/file", "");
    detach(sandbox, "asleep", "say hi", &["--label", "team=a", "--cwd", "shop/web"]);
    cli(sandbox, &["wait", "asleep"]).with(0, "");
    cli(sandbox, &["stop", "asleep"]).with(0, "");
    detach(sandbox, "asking", "ask", &["--label", "team=a", "--label", "urgent=yes"]);
    cli(sandbox, &["wait", "asking"]).with(6, "");
    detach(sandbox, "unplaced", "say hi", &["--label", "team=b"]);
    runtime
}

#[test]
fn ps_filters_and_shows_age_and_folder() {
    let sandbox = Sandbox::new();
    let _runtime = three(&sandbox);
    assert_eq!(keys(&sandbox, &[]), "asking unplaced");
    assert_eq!(keys(&sandbox, &["--label", "team=a"]), "asking asleep");
    assert_eq!(keys(&sandbox, &["--label", "team=a", "--label", "urgent=yes"]), "asking");
    assert_eq!(keys(&sandbox, &["--state", "asleep", "--state", "starting"]), "asleep unplaced");
    assert_eq!(keys(&sandbox, &["--cwd", "shop"]), "asleep");
    assert_eq!(keys(&sandbox, &["--engine", "v1"]), "");
    assert_eq!(keys(&sandbox, &["--older-than", "1h"]), "");
    cli(&sandbox, &["ps", "--state", "busy"]).with(2, "requires_action");

    let mut ps = Running::at_terminal(command(&sandbox, &["ps", "--cwd", "shop"]));
    let mut words = || Vec::from_iter(ps.read_to("\n").split_whitespace().map(str::to_owned));
    assert_eq!(words(), ["CONVERSATION", "STATE", "ENGINE", "AGE", "FOLDER", "TITLE"]);
    let row = words();
    assert_eq!([&row[0], &row[1], &row[2], &row[4]], ["asleep", "asleep", "v2", "~/shop/web"]);
    assert!(row[3].ends_with(['s', 'm']), "{row:?}");
}

#[test]
fn prune_needs_a_filter_and_spares_what_is_at_work() {
    let sandbox = Sandbox::new();
    let _runtime = three(&sandbox);
    for flags in [&["prune"][..], &["prune", "--force"], &["prune", "--engine", "v2"], &["prune", "--older-than", "30"]]
    {
        cli(&sandbox, flags).with(2, "--older-than");
    }
    cli(&sandbox, &["prune", "--older-than", "1d"]).with(0, "No conversation matches");
    cli(&sandbox, &["prune", "--label", "team=a", "--label", "team=b", "--force"]).with(0, "No conversation matches");
    let plan = cli(&sandbox, &["prune", "--older-than", "0s", "--dry-run", "--json"]).with(0, "it is at work").json();
    let outcomes = plan.as_array().unwrap().iter().map(|row| json!([row["key"], row["outcome"]]));
    assert_eq!(
        Value::from_iter(outcomes),
        json!([["unplaced", "kept"], ["asking", "kept"], ["asleep", "would_remove"]])
    );
    assert_eq!(keys(&sandbox, &["--all"]), "asking asleep unplaced");

    assert!(cli(&sandbox, &["prune", "--label", "team=a"]).with(0, "Kept").stdout.ends_with("(asleep)\n"));
    assert_eq!(keys(&sandbox, &["--all"]), "asking unplaced");
    cli(&sandbox, &["prune", "--label", "team=a", "--force"]).with(0, "");
    assert_eq!(keys(&sandbox, &["--all"]), "unplaced");
}

#[test]
fn rm_removes_nothing_for_a_wrong_name_and_nothing_in_use_without_force() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let owned = client.start_session("a", "v1");
    let id = detach(&sandbox, "job", "say hi", &[]);
    cli(&sandbox, &["wait", "job"]).with(0, "");
    cli(&sandbox, &["rm", "job", "other"]).with(7, "other");
    assert_eq!(keys(&sandbox, &["--all"]), "job");
    let ended = cli(&sandbox, &["rm", "job", &id, &owned]).with(1, "belongs to a connected client");
    assert_eq!(ended.stdout, format!("Removed {id} (job)\n"));
    cli(&sandbox, &["rm", &owned, "--force"]).with(0, "");
    assert_eq!(cli(&sandbox, &["ps", "--all", "--json"]).json(), json!([]));
}

#[test]
fn logs_tells_the_times_and_goes_through_every_session() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let id = detach(&sandbox, "job", "say one", &[]);
    let started = cli(&sandbox, &["wait", "job", "--json"]).with(0, "").json()["startedAt"].as_u64().unwrap();
    runtime.connect().call("conversationSwitch", json!({"conversationId": id, "launch": {"engine": "v1"}}));
    cli(&sandbox, &["send", "job", "; say two", "--wait"]).with(0, "");
    let log = cli(&sandbox, &["logs", "job", "--times"]).with(0, "").stdout;
    assert_eq!(log.matches("## Agent · ").count(), 2, "{log}");
    let time = humantime::parse_rfc3339(log.lines().next().unwrap().strip_prefix("## User · ").unwrap()).unwrap();
    assert!(time.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs().abs_diff(started / 1000) <= 5, "{log}");
}

#[test]
fn stderr_outlasts_its_agents_and_a_restart() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    detach(&sandbox, "other", "stderr not ours", &[]);
    detach(&sandbox, "job", "stderr first\x1b[2J; exit 1", &[]);
    cli(&sandbox, &["send", "job", "stderr second; exit 1", "--wait"]).with(1, "second");
    assert_eq!(cli(&sandbox, &["logs", "job", "--stderr"]).with(0, "").stdout, "first\nsecond\n");
    runtime.terminate();
    let _runtime = sandbox.runtime().ws();
    let lines = cli(&sandbox, &["logs", "job", "--stderr", "--json"]).with(0, "").json_lines();
    assert_eq!((lines.len(), &lines[1]["line"]), (2, &json!("second")));
    assert!(lines[0]["recordedAt"].as_u64() > Some(0));
}

#[test]
fn long_stderr_comes_in_pages_with_no_line_lost() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let mut puppet = Puppet::with_session(&mut client, "a", 2, "s");
    let written: String = (0..5_000).map(|number| format!("line {number:.>500}\n")).collect();
    puppet.stderr(&written);
    puppet.exit(1);
    client.event("exit");
    assert!(cli(&sandbox, &["logs", "s", "--stderr"]).with(0, "").stdout == written);
    let size = |name| std::fs::metadata(sandbox.path(name)).map_or(0, |file| file.len() as usize);
    eventually("it is compressed", || size("state/journal.db") + size("state/journal.db-wal") < written.len() / 2);
    assert!(cli(&sandbox, &["logs", "s", "--stderr"]).with(0, "").stdout == written);

    let id = client.call("conversationOpen", json!({"sessionId": "s"}))["conversationId"].clone();
    let error = client.fails("conversationStderr", json!({"conversationId": id, "cursor": "stderr-0-0"}));
    assert!(error["message"].as_str().unwrap().contains("cursor"), "{error}");
}
