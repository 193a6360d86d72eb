//! The engine table, and how an engine and a launch make a process.

use std::fs;
use std::os::unix::fs::symlink;

use testkit::agent_binary;

use crate::scene::*;

const TABLE: &str = "ALWITH_RUNTIME_ENGINES";

fn names(client: &mut Client) -> Vec<String> {
    let mut names: Vec<String> =
        items(&client.call("engines", json!({}))).iter().map(|e| text(&e["name"]).into()).collect();
    names.sort();
    names
}

#[test]
fn the_table_is_exactly_what_is_on_offer() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    assert_eq!(names(&mut client), ["v1", "v2"]);
    let message = client.refused("start", json!({"agentId": "a", "launch": {"engine": "demo"}}), "unknown_engine");
    assert_eq!(message, "unknown engine demo; known: v1, v2");
}

#[test]
fn without_a_table_there_is_demo_and_what_is_on_the_path() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("bin")).unwrap();
    symlink(agent_binary(), sandbox.path("bin/codex-acp")).unwrap();
    let (_runtime, mut client) = sandbox.runtime().without(TABLE).env("PATH", sandbox.path("bin")).stdio();
    assert_eq!(names(&mut client), ["codex", "demo"]);
    client.start_session("a", "codex");
    client.start_session("b", "demo");
}

#[test]
fn a_file_from_a_windows_editor_with_chinese_paths_works() {
    let sandbox = Sandbox::new();
    let command = sandbox.path("我的 代理");
    symlink(agent_binary(), &command).unwrap();
    let table = serde_json::to_string_pretty(&json!({"代理": {"command": command}})).unwrap();
    let file = sandbox.write("配置 目录/引擎.json", format!("\u{feff}{}\r\n", table.replace('\n', "\r\n")));
    let (_runtime, mut client) = sandbox.runtime().args(["--engines".as_ref(), file.as_os_str()]).stdio();
    assert_eq!(names(&mut client), ["代理"]);
    client.start_session("a", "代理");
}

#[test]
fn a_mistyped_table_names_the_line_and_the_cause() {
    let sandbox = Sandbox::new();
    let cases = [
        (r#""x": {"command": "a",}"#, "trailing comma"),
        (r#""x": {"comand": "a"}"#, "comand"),
        (r#""x": {"args": []}"#, "command"),
        (r#""x": {"command": "a", "args": "--acp"}"#, "x.args"),
        (r#""x": {"command": "a", "env": {"PORT": 80}}"#, "x.env.PORT"),
        (r#""x": {"command": "a", "acpVersion": "1"}"#, "acpVersion"),
        (r#""x": {"command": "a", "acpVersion": 3}"#, "x: acpVersion must be 1 or 2"),
        (r#""x": {"command": " "}"#, "command is empty"),
        (r#""x": ["a", "--acp"]"#, "an object with a command"),
        (r#""fine": {"command": "b"}"#, "twice"),
        (r#""x": {"command": "C:\Users\a.exe"}"#, r"\\ for each \"),
        (r#""x": {"command": “a”}"#, "straight quotes"),
        (r#"// "x": {"command": "a"}"#, "no comments"),
    ];
    for (entry, cause) in cases {
        let table = format!("{{\n\"fine\": {{\"command\": \"a\"}},\n{entry}\n}}");
        sandbox.write("engines.json", &table);
        let from_file = sandbox.runtime().args(["--engines", "engines.json"]).fails();
        let from_variable = sandbox.runtime().env(TABLE, &table).fails();
        for (complaint, source) in [(from_file, "engines.json"), (from_variable, TABLE)] {
            [source, "line 3", cause].iter().for_each(|part| assert_mentions(&complaint, part));
        }
    }
    sandbox.write("engines.json", Vec::from_iter("\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes)));
    assert_mentions(&sandbox.runtime().args(["--engines", "engines.json"]).fails(), "line 1 is in another encoding");
    assert_mentions(&sandbox.runtime().args(["--engines", "absent.json"]).fails(), "absent.json");
}

#[test]
fn an_engine_can_be_held_to_v1() {
    let sandbox = Sandbox::new();
    let mut engines = sandbox.engines();
    engines["v2"]["acpVersion"] = 1.into();
    let (_runtime, mut client) = sandbox.runtime().env(TABLE, engines.to_string()).stdio();
    client.start("a", "v2", &[]);
    assert_eq!(client.call("initialize", json!({"agentId": "a"}))["protocolVersion"], 1);
}

#[test]
fn arguments_and_environment_are_layered_and_ours_stay_out() {
    let sandbox = Sandbox::new();
    let env = json!({"B": "engine", "C": "engine", "D": "engine"});
    let table = json!({"e": {"command": agent_binary(), "args": ["first"], "env": env}});
    let mut launcher = sandbox.runtime().env(TABLE, table.to_string()).env("ALWITH_RUNTIME_FUTURE", "x");
    launcher.command.envs([("A", "runtime"), ("B", "runtime"), ("API_KEY", "sk-1")]);
    let runtime = launcher.ws();
    let cwd = sandbox.path("工作 目录");
    fs::create_dir(&cwd).unwrap();

    let launch = json!({"engine": "e", "cwd": cwd, "args": ["two words", "$HOME;"], "env": {"D": "launch"},
        "envRemove": ["API_KEY", "C", "D"]});
    let puppet = Puppet::launch(&mut runtime.connect(), json!({"agentId": "a", "launch": launch}));
    assert_eq!(items(&puppet.process["args"])[..3], ["first", "two words", "$HOME;"]);
    assert_eq!(puppet.process["cwd"], json!(cwd));
    let env = &puppet.process["env"];
    let seen: Value = ["A", "B", "C", "D", "API_KEY"].iter().map(|&name| env[name].clone()).collect();
    assert_eq!(seen, json!(["runtime", "engine", null, "launch", null]));
    assert!(!env.to_string().contains("ALWITH_RUNTIME_") && !env.to_string().contains(TOKEN), "{env}");
}

#[test]
fn agents_lists_the_process_with_its_labels() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let launch = json!({"engine": "v1", "provider": "p", "model": "m", "connection": "c"});
    let puppet = Puppet::launch(&mut client, json!({"agentId": "a", "launch": launch}));
    let agents = client.call("agents", json!({}));
    let [agent] = items(&agents) else { panic!("{agents}") };
    let labels: Value =
        ["agentId", "provider", "model", "connection"].iter().map(|&field| agent[field].clone()).collect();
    assert_eq!(labels, json!(["a", "p", "m", "c"]));
    assert_eq!(agent["pid"], puppet.pid());
    assert!(agent["cpu"].is_number() && agent["memMb"].as_f64().unwrap() > 0.0 && agent["uptimeSecs"].is_u64());
}

#[test]
fn a_provider_config_is_unsupported() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let params = json!({"agentId": "a", "launch": {"engine": "v1", "providerConfig": {}}});
    assert_mentions(&client.refused("start", params, "unsupported"), "providerConfig");
    assert_eq!(client.call("agents", json!({})), json!([]));
}
