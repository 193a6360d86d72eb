//! Modules: how they are found, what passes through them, and what they cannot harm.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use crate::scene::*;

/// Installs a module whose entry `run` runs the shell script in the variable `SCRIPT`.
fn install(sandbox: &Sandbox, directory: &str, manifest: &str) {
    sandbox.write(&format!("modules/{directory}/alwith-module.json"), manifest);
    symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wire/module.sh"),
        sandbox.path(&format!("modules/{directory}/run")),
    )
    .unwrap();
}

fn manifest(name: &str) -> Value {
    json!({"name": name, "version": "1.2.3", "entry": {"default": "run"}})
}

/// A runtime with the module `@acme/m`, which is a puppet, and a client.
fn module_scene(flags: &[&str]) -> (Sandbox, Runtime, Client, Puppet) {
    let (sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    install(&sandbox, "@acme/m", &manifest("@acme/m").to_string());
    let script = format!("exec '{}' --puppet {}", testkit::agent_binary().display(), listener.local_addr().unwrap());
    let runtime = sandbox.runtime().env("ALWITH_MODULES_DIR", "modules").env("SCRIPT", script).args(flags).ws();
    let (client, module) = (runtime.connect(), Puppet::accept(&listener));
    (sandbox, runtime, client, module)
}

/// The next frame for the module that is no event.
#[track_caller]
fn next(module: &mut Puppet) -> Value {
    std::iter::repeat_with(|| module.receive()).find(|frame| frame.get("type").is_none()).unwrap()
}

fn write(module: &mut Puppet, frame: Value) {
    module.stdout(format!("{frame}\n"));
}

#[test]
fn good_modules_are_listed_and_broken_ones_are_logged_and_skipped() {
    let sandbox = Sandbox::new();
    let with = |name, field: &str, value: Value| {
        let mut manifest = manifest(name);
        manifest[field] = value;
        manifest.to_string()
    };
    let target = json!({env!("ALWITH_TARGET"): "run", "default": "absent"});
    install(&sandbox, "@scope/one", &format!("\u{feff}{}\r\n", with("one", "entry", target)));
    let full = json!({"name": "模块", "version": "2.0.0", "entry": {"default": "./run"}, "runtime": ">=0.0.1",
        "persistent": true, "capabilities": ["policy"]});
    install(&sandbox, "模块 二", &full.to_string());
    let broken = [
        ("future", with("future", "runtime", json!(">=999.0.0")), ">=999.0.0"),
        ("elsewhere", with("elsewhere", "entry", json!({"other-target": "run"})), "no entry"),
        ("missing", with("missing", "entry", json!({"default": "absent"})), "absent"),
        ("twin", manifest("one").to_string(), "another module is named one"),
        ("typo", "{\n\"name\": ,}".into(), "line 2"),
    ];
    broken.iter().for_each(|(directory, manifest, _)| install(&sandbox, directory, manifest));
    fs::create_dir(sandbox.path("modules/no-module")).unwrap();

    let script =
        r#"echo "$ALWITH_MODULE_NAME is in ${PWD##*/}, token ${ALWITH_RUNTIME_TOKEN:-none}" >&2; cat >/dev/null"#;
    let runtime = sandbox.runtime().args(["--modules-dir", "modules"]).env("SCRIPT", script).ws();
    let listed = json!([
        {"name": "one", "version": "1.2.3", "persistent": false, "capabilities": [], "alive": true},
        {"name": "模块", "version": "2.0.0", "persistent": true, "capabilities": ["policy"], "alive": true},
    ]);
    assert_eq!(runtime.connect().call("modules", json!({})), listed);
    for (directory, _, cause) in broken {
        let log = sandbox.log();
        assert_mentions(
            log.lines().find(|line| line.contains(&format!("modules/{directory}:"))).unwrap_or(&log),
            cause,
        );
    }
    eventually("its stderr is passed through", || sandbox.log().contains("模块 is in 模块 二, token none"));
}

#[test]
fn calls_reach_a_module_and_its_answers_and_events_come_back_as_they_are() {
    let (_sandbox, _runtime, mut client, mut module) = module_scene(&[]);
    let calls =
        [client.send("modules/@acme/m/rules/add", json!([1, "二"])), client.send("modules/@acme/m/x", json!({}))];
    let (first, second) = (next(&mut module), next(&mut module));
    assert_eq!((&first["method"], &first["params"]), (&json!("rules/add"), &json!([1, "二"])));
    // Its own request may have the id of one that it has yet to answer.
    write(&mut module, json!({"id": first["id"], "method": "ping"}));
    assert_eq!(next(&mut module)["result"], "pong");
    let error = json!({"code": 17, "message": "no", "data": {"why": 1}});
    write(&mut module, json!({"id": second["id"], "error": error}));
    write(&mut module, json!({"type": "decided", "allow": true}));
    write(&mut module, json!({"id": first["id"], "result": {"count": 1}, "error": null}));
    assert_eq!((client.error(calls[1]), client.result(calls[0])), (error, json!({"count": 1})));
    let event = client.event("module");
    assert_eq!((&event["module"], &event["event"]), (&json!("@acme/m"), &json!({"type": "decided", "allow": true})));
    assert_eq!(client.fails("modules/other/x", json!({}))["code"], -32601);
}

#[test]
fn a_module_that_crashes_fails_its_calls_and_orphans_its_agents() {
    let (sandbox, _runtime, mut client, mut module) = module_scene(&[]);
    write(&mut module, json!({"id": 1, "method": "start", "params": {"agentId": "a", "launch": {"engine": "v1"}}}));
    write(&mut module, json!({"id": 2, "method": "sessionNew", "params": {"agentId": "a", "cwd": "/"}}));
    assert_eq!(next(&mut module)["id"], 1);
    let session = text(&next(&mut module)["result"]["sessionId"]).to_owned();
    assert_eq!(client.run_state(&session)["owner"], "module:@acme/m");

    let call = client.send("modules/@acme/m/x", json!({}));
    next(&mut module);
    process::signal(module.pid(), process::SIGKILL);
    assert_mentions(&client.refusal(call, "outcome_unknown"), "@acme/m");
    assert_eq!(client.call("modules", json!({}))[0]["alive"], false);
    assert_mentions(&client.refused("modules/@acme/m/x", json!({}), "unsupported"), "exited");
    eventually("its end is logged", || sandbox.log().contains("module @acme/m ended: signal: 9"));
    assert_eq!(client.run_state(&session)["owner"], "");
    client.call("attachSession", json!({"sessionId": session}));
    assert_eq!(client.turn("a", &session, "hello")["stopReason"], "end_turn");
}

#[test]
fn a_module_that_hangs_fails_the_call_and_its_late_answer_is_dropped() {
    let (_sandbox, _runtime, mut client, mut module) = module_scene(&["--module-timeout", "200ms"]);
    let call = client.send("modules/@acme/m/x", json!({}));
    let request = next(&mut module);
    assert_mentions(&client.refusal(call, "limit"), "--module-timeout");
    write(&mut module, json!({"id": request["id"], "result": "late"}));
    write(&mut module, json!({"type": "awake"}));
    client.event("module");
    assert_eq!(client.frames.iter().filter(|frame| frame["id"] == call).count(), 1);
}

#[test]
fn a_module_that_stops_reading_holds_up_nobody_and_is_ended_with_the_runtime() {
    let (_sandbox, runtime, mut client, module) = module_scene(&["--max-input", "1MB"]);
    process::signal(module.pid(), process::SIGSTOP);
    let session = client.start_session("a", "v2");
    client.turn("a", &session, "flood 300 1000");
    let [first, second] = [0, 1].map(|_| client.send("modules/@acme/m/x", json!("x".repeat(600_000))));
    assert_mentions(&client.refusal(second, "limit"), "--max-input");
    assert!(!client.is_answered(first));
    runtime.terminate();
    await_gone(&[module.pid()]);
}

#[test]
fn what_a_module_garbles_is_refused_to_it_alone() {
    let (_sandbox, _runtime, mut client, mut module) = module_scene(&[]);
    module.stdout(
        "starting up...\n{\"id\":1,\"method\":\"shutdown\"}\n{\"id\":12345,\"result\":1}\n{\"type\":\"fine\"}\n",
    );
    assert_eq!([next(&mut module), next(&mut module)].map(|frame| frame["error"]["code"].clone()), [-32602, -32601]);
    assert_eq!(client.event("module")["event"]["type"], "fine");
    assert_eq!(client.frames.len(), 1);
}

#[test]
fn what_a_module_started_ends_with_it_even_while_it_holds_the_pipes() {
    let sandbox = Sandbox::new();
    install(&sandbox, "m", &manifest("m").to_string());
    let runtime = sandbox.runtime().args(["--modules-dir", "modules"]).env("SCRIPT", "sleep 600 & exit 1").ws();
    let mut client = runtime.connect();
    eventually("it is seen to be dead", || client.call("modules", json!({}))[0]["alive"] == false);
    eventually("only the runtime is left", || sandbox.processes() == [runtime.pid()]);
}
