//! What a program that holds a runtime needs of it: a Unix socket, an end when it is idle, its webhook events, and a
//! start on a restored copy.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use crate::stage::*;

/// Longer than the `--exit-when-idle` of these tests, to show that a runtime stays.
const OVER_IDLE: Duration = Duration::from_millis(900);
const IDLE: [&str; 2] = ["--exit-when-idle", "600ms"];

/// Connects to the runtime that `Launcher::unix` has started.
#[track_caller]
pub fn connect(sandbox: &Sandbox, headers: &[(&str, &str)]) -> Client {
    Client::connect_unix(&sandbox.path("socket"), headers).unwrap()
}

/// Sends a request such as `GET /`.
fn ask(sandbox: &Sandbox, request: &str) -> UnixStream {
    let mut stream = UnixStream::connect(sandbox.path("socket")).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(format!("{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
    stream
}

fn answer(mut stream: UnixStream) -> String {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_unix_socket_is_private_and_takes_the_place_of_a_stale_one_only() {
    let sandbox = Sandbox::new();
    let (path, listen) = (sandbox.path("socket"), ["--listen", "unix://socket"]);
    let runtime = sandbox.runtime().unix();
    let url = format!("unix://{}", path.display());
    assert_eq!(runtime.ready, json!({"type": "ready", "transport": "unix", "url": url}));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_mentions(&sandbox.runtime().args(listen).args(["--journal", "other"]).fails(), "in use");
    runtime.kill();

    let runtime = sandbox.runtime().unix();
    connect(&sandbox, &[]).catch_up();
    runtime.terminate();
    assert!(!path.exists());

    sandbox.write("socket", "kept");
    assert_mentions(&sandbox.runtime().args(listen).fails(), "no socket");
    assert_eq!(fs::read_to_string(path).unwrap(), "kept");
    assert_mentions(&sandbox.runtime().args(["--listen", &format!("unix://{}", "x".repeat(200))]).fails(), "too long");
}

#[test]
fn an_inherited_socket_is_served_and_reaches_no_child() {
    for number in [0, 7] {
        let sandbox = Sandbox::new();
        let listener = OwnedFd::from(UnixListener::bind(sandbox.path("socket")).unwrap());
        let socket = fs::read_link(format!("/proc/self/fd/{}", listener.as_raw_fd())).unwrap();
        let mut launcher = sandbox.runtime().args(["--listen", &format!("fd://{number}")]).stdin(listener);
        if number != 0 {
            let move_stdin = move || {
                // SAFETY: the child's stdin is open, and its stdout takes that place.
                unsafe { (libc::dup2(0, number), libc::dup2(1, 0)) };
                Ok(())
            };
            // SAFETY: `dup2` may be called after a fork.
            unsafe { launcher.command.pre_exec(move_stdin) };
        }
        let runtime = launcher.start();
        assert_eq!(runtime.ready, json!({"type": "ready", "transport": "unix"}));
        connect(&sandbox, &[]).start_session("a", "v1");
        let holds_it = |pid: &u32| {
            let mut open = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
            open.any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == socket))
        };
        assert_eq!(Vec::from_iter(sandbox.processes().into_iter().filter(holds_it)), [runtime.pid()]);
        assert_ne!(fs::read_link(format!("/proc/{}/fd/0", runtime.pid())).unwrap(), socket);
    }
    let sandbox = Sandbox::new();
    let tcp = OwnedFd::from(TcpListener::bind("127.0.0.1:0").unwrap());
    assert_mentions(&sandbox.runtime().args(["--listen", "fd://0"]).stdin(tcp).fails(), "no Unix socket");
    assert_mentions(&sandbox.runtime().args(["--listen", "fd://999"]).fails(), "not open");
}

#[test]
fn the_upgrade_on_a_unix_socket_states_the_access() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().unix();
    let (full, watch) = (("Alwith-Access", "full"), ("Alwith-Access", "watch"));
    let one = |id| ("Alwith-Conversation", id);
    let access = |headers: &[_]| connect(&sandbox, headers).call("access", json!({}));
    assert_eq!([access(&[]), access(&[full])], [json!({"level": "full"}), json!({"level": "full"})]);
    assert_eq!(access(&[watch]), json!({"level": "watch"}));
    assert_eq!(access(&[watch, one("c1%2D%C3%A9")]), json!({"level": "watch", "conversationId": "c1-é"}));
    let unknown = ("Alwith-Access", "all");
    for bad in [&[unknown][..], &[one("c1")], &[full, one("c1")], &[watch, one("%FF")], &[watch, one("")]] {
        assert_mentions(&Client::connect_unix(&sandbox.path("socket"), bad).err().unwrap(), "400");
    }
    runtime.kill();

    let runtime = sandbox.runtime().ws();
    let upgrade = format!(
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
        Sec-WebSocket-Protocol: alwith-runtime-v1, alwith-auth.{TOKEN}\r\nAlwith-Access: all\r\n"
    );
    assert_mentions(&http_get(runtime.port(), "/", &upgrade), "HTTP/1.1 101");
}

#[test]
fn an_idle_runtime_ends_once_its_agents_are_gone_and_its_events_are_collected() {
    let sandbox = Sandbox::new();
    assert_mentions(&sandbox.runtime().args(["--listen", "ws://", "--webhook-outbox"]).fails(), "unix://");
    assert_mentions(&sandbox.runtime().args(IDLE).fails(), "--exit-when-idle");
    let mut runtime = sandbox.runtime().args(IDLE).args(["--webhook-outbox"]).unix();
    let mut stays = |why: &str| {
        std::thread::sleep(OVER_IDLE);
        assert!(!runtime.has_ended(), "it has ended in spite of {why}");
    };
    let mut client = connect(&sandbox, &[]);
    stays("a connection");
    let id = client.open("v1");
    client.call("conversationWake", on(&id, json!({"wait": true})));
    drop(client);
    stays("an agent");

    let (waiting, mut client) = (ask(&sandbox, "GET /outbox"), connect(&sandbox, &[]));
    client.run(&id, "one");
    assert_mentions(&answer(waiting), r#""turnId":"one""#);
    client.run(&id, "two");
    client.act(&id, "conversationStop");
    drop(client);
    stays("events that are not collected");
    assert_mentions(&answer(ask(&sandbox, "DELETE /outbox/all")), "HTTP/1.1 400");
    for turn in ["one", "two"] {
        let event = answer(ask(&sandbox, "GET /outbox"));
        assert_mentions(&event, &format!(r#""turnId":"{turn}""#));
        assert_mentions(&event, "webhook-id: msg_");
        let number = event.lines().find_map(|line| line.strip_prefix("alwith-event-number: ")).unwrap();
        assert_mentions(&answer(ask(&sandbox, &format!("DELETE /outbox/{number}"))), "HTTP/1.1 204");
    }
    let _is_no_use = ask(&sandbox, "GET /outbox");
    assert!(runtime.wait().success());
}

#[test]
fn a_restored_copy_runs_none_of_its_open_turns_and_has_another_journal() {
    let (mut stage, mut client) = stage(&[]);
    let journal = |stage: &Stage| stage.connect().call("resume", json!({"client": SECRET}))["journal"].take();
    let (original, id) = (journal(&stage), client.open("v1"));
    client.run(&id, "first");
    client.tell(&id, "open", "say begun; hang");
    client.tell(&id, "waiting", "never");
    client.frame("the turn began", |frame| said(frame) == Some("begun"));
    let session = client.get(&id)["sessionId"].take();
    stage.kill();

    // The original's agent lives on, and is not the copy's.
    fs::remove_dir_all(stage.sandbox.path("state/keepers")).unwrap();
    let originals = stage.sandbox.processes();
    stage.sandbox.write("state/restored", "a-word\n");
    let dying = stage.sandbox.runtime().env("ALWITH_RUNTIME_CRASH_AT", "committed:1");
    assert!(dying.try_ws().is_err());
    let mut client = stage.restart();
    assert_eq!(outcome(&client.ended(&id, "open")), json!(["failed", "error", "agent_exited"]));
    assert_eq!(outcome(&client.ended(&id, "waiting")), json!(["failed", "error", "outcome_unknown"]));
    assert_eq!(client.call("agents", json!({})), json!([]));
    assert!(originals.into_iter().all(process::is_alive));
    let restored = journal(&stage);
    assert_ne!(restored, original);

    // The word counts once.
    let go = stage.sandbox.path("go");
    let later = format!("say again; wait {}", go.display());
    client.tell(&id, "later", &later);
    client.frame("the turn began", |frame| said(frame) == Some("again"));
    let mut client = stage.restart();
    fs::write(go, "").unwrap();
    assert_eq!(fields(&client.ended(&id, "later"), &["state", "sessionId"]), json!(["completed", session]));
    assert_eq!(journal(&stage), restored);
    assert_eq!(stage.prompts(), ["first", "say begun; hang", &later]);
}
