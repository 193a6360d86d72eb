//! Starting and ending the runtime: both listeners, the token, the state directory.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::scene::*;

fn upgrade(port: u16, path: &str, protocols: &str) -> String {
    let headers = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
        Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
    let offer = if protocols.is_empty() { String::new() } else { format!("Sec-WebSocket-Protocol: {protocols}\r\n") };
    http_get(port, path, &format!("{headers}{offer}"))
}

fn endpoint(sandbox: &Sandbox) -> Value {
    parse(&fs::read_to_string(sandbox.path("state/endpoint.json")).unwrap())
}

#[test]
fn stdio_is_the_default_and_its_owner_is_stdio() {
    for flags in [&[][..], &["--listen", "stdio://"]] {
        let sandbox = Sandbox::new();
        let (runtime, mut client) = sandbox.runtime().args(flags).stdio();
        assert_eq!(runtime.ready, json!({"type": "ready", "transport": "stdio"}));
        let session = client.start_session("a", "v1");
        assert_eq!(client.turn("a", &session, "hello")["stopReason"], "end_turn");
        assert_eq!(client.run_state(&session)["owner"], "stdio");
    }
}

#[test]
fn a_websocket_runtime_says_where_it_is_and_answers_probes() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let (port, url) = (runtime.port(), format!("ws://127.0.0.1:{}", runtime.port()));
    assert_eq!(runtime.ready, json!({"type": "ready", "transport": "ws", "url": url, "port": port}));
    assert_eq!(endpoint(&sandbox), json!({"url": url, "token": TOKEN, "pid": runtime.pid()}));
    for probe in ["/healthz", "/readyz"] {
        let response = http_get(port, probe, "");
        assert!(response.starts_with("HTTP/1.1 200") && response.ends_with("\r\n\r\nok"), "{response}");
    }
    let session = client.start_session("a", "v1");
    let owner = client.run_state(&session)["owner"].take();
    assert!(text(&owner).strip_prefix("web-").is_some_and(|id| id.len() == 36), "{owner}");
}

#[test]
fn only_both_subprotocols_open_the_socket_and_a_refusal_reveals_nothing() {
    let (_sandbox, runtime, _) = scene(&[]);
    let accepted = upgrade(runtime.port(), "/", &format!("alwith-auth.{TOKEN}, alwith-runtime-v1"));
    assert!(accepted.starts_with("HTTP/1.1 101"), "{accepted}");
    assert_mentions(&accepted, "sec-websocket-protocol: alwith-runtime-v1\r\n");

    let with = |token: &str| format!("alwith-runtime-v1, alwith-auth.{token}");
    let tokens = ["", "wrong", &TOKEN[..TOKEN.len() - 1], &format!("{TOKEN}x"), &TOKEN.to_uppercase()].map(with);
    let halves = [String::new(), "alwith-runtime-v1".into(), format!("alwith-auth.{TOKEN}")];
    for offer in tokens.iter().chain(&halves) {
        let refused = upgrade(runtime.port(), "/", offer);
        assert!(refused.starts_with("HTTP/1.1 401"), "{offer}: {refused}");
        assert!(!refused.contains("alwith") && !refused.contains(env!("CARGO_PKG_VERSION")), "{refused}");
    }
    assert!(!upgrade(runtime.port(), "/elsewhere", &with(TOKEN)).starts_with("HTTP/1.1 101"));
}

#[test]
fn without_a_token_one_is_made_and_kept_as_is_the_port() {
    let sandbox = Sandbox::new();
    let start = || sandbox.runtime().without("ALWITH_RUNTIME_TOKEN").ws();
    let first = start();
    let (port, token) = (first.port(), endpoint(&sandbox)["token"].take());
    assert!(text(&token).len() >= 16);
    assert!(Client::connect(port, TOKEN).is_err());
    first.terminate();

    let second = start();
    assert_eq!(second.port(), port);
    Client::connect(port, text(&token)).unwrap().catch_up();
    assert!(!sandbox.log().contains(text(&token)));
}

#[test]
fn a_previous_port_that_is_taken_gives_way_to_another() {
    let (sandbox, runtime, _) = scene(&[]);
    let port = runtime.port();
    runtime.terminate();
    let _taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let runtime = sandbox.runtime().ws();
    assert_ne!(runtime.port(), port);
    runtime.connect().catch_up();
}

#[test]
fn an_address_comes_from_the_url_the_flag_or_the_variable() {
    let sandbox = Sandbox::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let in_url = sandbox.runtime().args(["--listen", &format!("ws://{address}")]);
    let in_flag = sandbox.runtime().args(["--listen", "ws://", "--addr", &address]);
    let in_variable = sandbox.runtime().args(["--listen", "ws://"]).env("ALWITH_RUNTIME_ADDR", &address);
    for launcher in [in_url, in_flag, in_variable] {
        assert_mentions(&launcher.fails(), &address);
    }
    let url_wins = sandbox.runtime().env("ALWITH_RUNTIME_ADDR", &address).args(["--listen", "ws://127.0.0.1:0"]);
    url_wins.start().connect().catch_up();
}

#[test]
fn a_token_that_is_unusable_or_too_weak_is_refused_at_start() {
    let sandbox = Sandbox::new();
    for token in ["has a space", "has,comma", "padding==", "令牌"] {
        let complaint = sandbox.runtime().args(["--listen", "ws://", "--token", token]).fails();
        assert_mentions(&complaint, "token");
        assert!(!complaint.contains(token), "{complaint}");
    }
    let exposed = sandbox.runtime().args(["--listen", "ws://0.0.0.0:0", "--token", "fifteen-letters"]);
    assert_mentions(&exposed.fails(), "16");
    let on_loopback = sandbox.runtime().args(["--token", "short"]).ws();
    Client::connect(on_loopback.port(), "short").unwrap().catch_up();
}

#[test]
fn a_mistyped_flag_is_named() {
    let sandbox = Sandbox::new();
    for [flag, value] in [["--listen", "tcp://"], ["--max-frame", "lots"], ["--linger", "-"], ["--parent-pid", "x"]] {
        assert_mentions(&sandbox.runtime().args([flag, value]).fails(), flag);
    }
}

#[test]
fn the_version_flag_prints_what_the_method_reports() {
    let sandbox = Sandbox::new();
    let (_runtime, mut client) = sandbox.runtime().env("ALWITH_RUNTIME_ATTENTION", "ignored").stdio();
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(client.call("version", Value::Null), json!({"version": version, "local": null}));
    let printed = sandbox.command(testkit::runtime_binary()).arg("--version").output().unwrap();
    assert_eq!(String::from_utf8(printed.stdout).unwrap().split_whitespace().last(), Some(version));
    assert!(!sandbox.path("ignored").exists());
}

#[test]
fn a_second_runtime_on_one_directory_names_the_first() {
    let (sandbox, runtime, mut client) = scene(&[]);
    for flags in [&["--listen", "ws://"][..], &[]] {
        assert_mentions(&sandbox.runtime().args(flags).fails(), &runtime.pid().to_string());
    }
    assert_eq!(endpoint(&sandbox)["pid"], runtime.pid());
    client.start_session("a", "v1");
}

#[test]
fn state_is_private_to_the_user() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    client.start_session("a", "v1");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&sandbox.path("state")), 0o700);
    let files = files(&sandbox.path("state"));
    assert!(files.len() >= 3);
    files.iter().for_each(|file| assert_eq!(mode(file), 0o600, "{file:?}"));
}

#[test]
fn without_a_directory_stdio_leaves_nothing_and_a_websocket_uses_the_data_directory() {
    let sandbox = Sandbox::new();
    let journals = || files(sandbox.root()).into_iter().filter(|file| file.ends_with("journal.db")).collect::<Vec<_>>();
    let (mut runtime, mut client) = sandbox.runtime().without("ALWITH_RUNTIME_JOURNAL").stdio();
    client.start_session("a", "v1");
    assert_eq!(journals().len(), 1);
    client.close_stdin();
    assert!(runtime.wait().success());
    assert!(journals().is_empty());

    sandbox.runtime().without("ALWITH_RUNTIME_JOURNAL").ws().terminate();
    assert!(journals()[0].starts_with(sandbox.path(".local/share")));
}

#[test]
fn stdio_ends_in_order_on_eof_and_on_shutdown() {
    for by_method in [false, true] {
        let sandbox = Sandbox::new();
        let (mut runtime, mut client) = sandbox.runtime().stdio();
        let session = client.start_session("a", "v1");
        let tree = grow_tree(&mut client, &session);
        if by_method {
            assert_eq!(client.call("shutdown", Value::Null), Value::Null);
        } else {
            client.close_stdin();
        }
        assert!(runtime.wait().success());
        assert!(!tree[1..].iter().any(|&pid| process::is_alive(pid)));
        await_gone(&tree);
    }
}

#[test]
fn stdio_ends_in_order_when_its_terminal_closes_and_leaves_no_journal() {
    let sandbox = Sandbox::new();
    let (mut runtime, mut client) = sandbox.runtime().without("ALWITH_RUNTIME_JOURNAL").stdio();
    client.start("a", "v1", &[]);
    let has_journal = || files(sandbox.root()).iter().any(|file| file.ends_with("journal.db"));
    assert!(has_journal());
    process::signal(runtime.pid(), process::SIGHUP);
    client.event("exit");
    assert!(runtime.wait().success() && !has_journal());
}

#[test]
fn requests_written_just_before_eof_are_answered() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.runtime().command;
    let mut runtime = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    runtime
        .stdin
        .take()
        .unwrap()
        .write_all(b"{\"id\":1,\"method\":\"ping\"}\r\n\n{\"id\":2,\"method\":\"sessions\"}")
        .unwrap();
    let output = String::from_utf8(runtime.wait_with_output().unwrap().stdout).unwrap();
    let responses: Vec<_> = output.lines().map(parse).filter(|frame| frame.get("id").is_some()).collect();
    assert_eq!(pluck(&responses, "result"), json!(["pong", []]));
}

#[test]
fn stdio_ends_even_when_nobody_reads_its_stdout() {
    for by_method in [false, true] {
        let sandbox = Sandbox::new();
        let (mut runtime, mut client) = sandbox.runtime().stdio();
        let session = client.start_session("a", "v1");
        let agent = client.pid("a");
        client.prompt("a", &session, "flood 300 10000; hang");
        let conversation = sandbox.path(&format!("conversations/{session}.ndjson"));
        eventually("the pipe is full", || conversation.metadata().unwrap().len() > 3_000_000);
        if by_method {
            client.send("shutdown", Value::Null);
        } else {
            client.close_stdin();
        }
        assert!(runtime.wait().success());
        assert!(!process::is_alive(agent));
    }
}

#[test]
fn a_websocket_runtime_ends_on_a_signal_and_not_on_shutdown() {
    for signal in [process::SIGTERM, process::SIGINT] {
        let (sandbox, mut runtime, mut client) = scene(&[]);
        assert_eq!(client.fails("shutdown", Value::Null)["code"], -32601);
        let session = client.start_session("a", "v2");
        grow_tree(&mut client, &session);
        let turn = client.prompt("a", &session, "say here; hang");
        client.chunk();
        process::signal(runtime.pid(), signal);
        client.refusal(turn, "agent_exited");
        client.read_to_end();
        assert!(runtime.wait().success());
        eventually("nothing is left", || sandbox.processes().is_empty());
        assert!(!sandbox.path("state/endpoint.json").exists());
    }
}

#[test]
fn it_ends_in_order_when_the_named_parent_is_gone() {
    let sandbox = Sandbox::new();
    let mut parent = sandbox.command("sleep").arg("600").spawn().unwrap();
    let mut runtime = sandbox.runtime().env("ALWITH_RUNTIME_PARENT_PID", parent.id().to_string()).ws();
    let agent = runtime.connect().start("a", "v1", &[]);
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert!(runtime.wait().success());
    assert!(!process::is_alive(agent));
}

#[test]
fn a_ui_is_served_beside_the_socket_and_nothing_outside_it() {
    let sandbox = Sandbox::new();
    sandbox.write("ui/index.html", "<h1>页面</h1>");
    sandbox.write("ui/assets/app.js", "export {}");
    sandbox.write("private.txt", "not for the web");
    let runtime = sandbox.runtime().args(["--ui", "ui"]).ws();
    let page = http_get(runtime.port(), "/", "");
    assert!(page.starts_with("HTTP/1.1 200") && page.ends_with("<h1>页面</h1>"), "{page}");
    assert_mentions(&page, "content-security-policy: default-src");
    assert!(!page.contains(TOKEN) && !page.contains("unsafe-eval"), "{page}");
    assert_mentions(&http_get(runtime.port(), "/assets/app.js", ""), "content-type: text/javascript");
    for path in ["/../private.txt", "/%2e%2e/private.txt", "/assets/..%2f..%2fprivate.txt"] {
        assert!(!http_get(runtime.port(), path, "").contains("not for the web"), "{path}");
    }
    assert!(upgrade(runtime.port(), "/", "alwith-runtime-v1").starts_with("HTTP/1.1 401"));
    runtime.connect().catch_up();
    runtime.terminate();
    assert_mentions(&sandbox.runtime().args(["--listen", "ws://", "--ui", "no-such-ui"]).fails(), "no-such-ui");
}
