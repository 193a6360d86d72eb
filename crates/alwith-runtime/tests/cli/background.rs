//! `daemon start`, `status` and `stop`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::{Sandbox, eventually, process};

use crate::shell::{Running, cli, command, detach};

#[test]
fn it_outlives_its_terminal_and_ends_in_order() {
    let sandbox = Sandbox::new();
    assert_eq!(
        cli(&sandbox, &["daemon", "status", "--json"]).with(8, "daemon start").json(),
        json!({"running": false})
    );
    let mut terminal = Running::at_terminal(command(&sandbox, &["daemon", "start", "--max-agents", "1"]));
    terminal.read_to("Started at ws://127.0.0.1:");
    assert_eq!(terminal.code(), 0);
    drop(terminal);

    detach(&sandbox, "first", "ask", &[]);
    cli(&sandbox, &["wait", "first"]).with(6, "");
    detach(&sandbox, "second", "say hi", &[]);
    let status = cli(&sandbox, &["daemon", "status", "--json"]).with(0, "").json();
    let states = json!({"starting": 1, "running": 0, "requires_action": 1, "idle": 0});
    assert_eq!((&status["agents"], &status["conversations"]), (&json!(1), &states), "its flag holds");
    let pid = status["pid"].as_u64().unwrap() as u32;
    // SAFETY: it only reads.
    assert_eq!(unsafe { libc::getsid(pid as i32) }, pid as i32);
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("state"), mode("state/runtime.log")), (0o700, 0o600));

    cli(&sandbox, &["daemon", "stop"]).with(1, "2 conversations are at work");
    assert!(process::is_alive(pid));
    assert_eq!(cli(&sandbox, &["daemon", "stop", "--force", "--json"]).with(0, "").json()["stopped"], true);
    assert!(!process::is_alive(pid));
    eventually("its agent ends too", || sandbox.processes().is_empty());
    assert_eq!(cli(&sandbox, &["daemon", "stop", "--json"]).with(0, "").json()["stopped"], false);
}

#[test]
fn starts_that_race_agree_on_one_runtime() {
    let sandbox = Sandbox::new();
    let start = || cli(&sandbox, &["daemon", "start", "--json"]).with(0, "").json();
    let reports = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(start)).map(|it| it.join().unwrap()));
    assert_eq!(reports.iter().filter(|report| report["started"] == true).count(), 1);
    assert!(reports.iter().all(|report| report["pid"] == reports[0]["pid"]), "{reports:?}");
    assert_eq!(sandbox.processes().len(), 1);
}

#[test]
fn one_in_the_foreground_counts_and_one_that_was_killed_does_not() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let report = cli(&sandbox, &["daemon", "start", "--json"]).with(0, "").json();
    assert_eq!((&report["started"], &report["pid"]), (&json!(false), &json!(runtime.pid())));
    runtime.kill();
    cli(&sandbox, &["daemon", "status"]).with(8, "is gone");
    assert_eq!(cli(&sandbox, &["daemon", "stop"]).with(0, "").stdout, "No runtime is running.\n");
    assert_eq!(cli(&sandbox, &["daemon", "start", "--json"]).with(0, "").json()["started"], true);
    cli(&sandbox, &["daemon", "stop"]).with(0, "");
}

#[test]
fn a_start_that_fails_gives_its_own_reason() {
    let sandbox = Sandbox::new();
    cli(&sandbox, &["daemon", "start", "--engines", "missing.json"]).with(1, "missing.json");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("ws://{}", taken.local_addr().unwrap());
    let ended = cli(&sandbox, &["daemon", "start", "--listen", &address]).with(1, "cannot listen on");
    assert!(!ended.stderr.contains("missing.json"), "{ended:?}");
    cli(&sandbox, &["daemon", "start", "--listen", "stdio://"]).with(2, "ws://");
    cli(&sandbox, &["daemon", "start", "--max-agents", "many"]).with(2, "--max-agents");
    assert_eq!(sandbox.processes(), [0; 0]);
}

#[test]
fn a_log_that_has_grown_too_large_is_moved_aside() {
    let sandbox = Sandbox::new();
    let log = sandbox.write("state/runtime.log", "an old line\n".repeat(800_000));
    cli(&sandbox, &["daemon", "start"]).with(0, "");
    eventually("the log is emptied", || fs::metadata(&log).unwrap().len() < 10_000);
    assert!(fs::metadata(sandbox.path("state/runtime.log.1")).unwrap().len() >= 9_600_000);
}

#[test]
fn a_task_that_never_sleeps_keeps_its_place_and_the_next_is_told_so() {
    let sandbox = Sandbox::new();
    cli(&sandbox, &["daemon", "start", "--max-awake", "1", "--log-format", "json"]).with(0, "");
    let id = detach(&sandbox, "first", "say one", &["--sleep-after", "never"]);
    cli(&sandbox, &["wait", &id]).with(0, "");
    detach(&sandbox, "second", "say two", &["--sleep-after", "1h"]);
    cli(&sandbox, &["wait", "second", "--timeout", "0"]).with(124, "for a place");
    assert_eq!(cli(&sandbox, &["search", "one", "--json"]).with(0, "").json()[0]["sleepAfterMs"], "never");
    cli(&sandbox, &["stop", "first"]).with(0, "");
    assert_eq!(cli(&sandbox, &["wait", "second"]).with(0, "").stdout, "two\n");
    cli(&sandbox, &["daemon", "stop"]).with(0, "");
    let log = fs::read_to_string(sandbox.path("state/runtime.log")).unwrap();
    assert!(log.contains("runtime started") && log.lines().all(|line| testkit::parse(line).is_object()), "{log}");
}
