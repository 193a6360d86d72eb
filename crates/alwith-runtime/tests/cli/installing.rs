//! Listing, installing, updating and removing engines, beside running agents and through kills.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use testkit::{Client, eventually};

use crate::registry::{Site, binary, entry, script};
use crate::shell::{Running, finish};

fn names(client: &mut Client) -> Vec<String> {
    let engines = client.call("engines", json!({}));
    engines.as_array().unwrap().iter().map(|engine| engine["name"].as_str().unwrap().into()).collect()
}

fn await_step(client: &mut Client, step: &str) -> Value {
    client.frame(step, |frame| frame["type"] == "engineProgress" && frame["step"] == step)
}

#[test]
fn entries_that_are_not_understood_do_not_spoil_the_list() {
    let site = Site::new();
    let url = site.serve("/agent", script("1").as_bytes());
    let sound = json!({"archive": url, "cmd": "agent"});
    let with = |id, field: &str, value: Value| {
        let mut target = sound.clone();
        target[field] = value;
        binary(id, "1", target)
    };
    let package = |id, kind: &str, package| entry(id, "1", json!({kind: {"package": package}}));
    let unavailable = [
        (with("climbs", "cmd", json!("../../x")), "leaves its directory"),
        (with("absolute", "cmd", json!("/bin/sh")), "leaves its directory"),
        (with("nameless", "cmd", json!("./")), "names no file"),
        (with("local", "archive", json!("file:///agent")), "must begin with http"),
        (with("xz", "archive", json!(format!("{url}.tar.xz"))), ".xz file"),
        (with("sum", "sha256", json!("abc")), "64 hexadecimal"),
        (with("args", "args", json!("--acp")), "args"),
        (with("demo", "args", json!([])), "engine table"),
        (entry("future", "1", json!({"docker": {}})), "no distribution for linux-"),
        (package("range", "npx", "a@^1.0.0"), "exact version"),
        (package("flag", "npx", "--global@1.0.0"), "exact version"),
        (package("folder", "npx", "../a@1.0.0"), "exact version"),
        (package("any", "uvx", "a==1.*"), "exact version"),
    ];
    let mut good = binary("good", "1", sound.clone());
    good["description"] = json!("red \u{1b}]0;title\u{7}\nline");
    good["license"] = json!({"unknown": "shape"});
    let mut agents = vec![json!(7), json!({"id": "bare"}), binary("../up", "1", sound.clone())];
    agents.extend([binary("v", "../1", sound.clone()), good.clone(), good]);
    agents.extend(unavailable.iter().map(|(entry, _)| entry.clone()));
    site.list(&agents);

    let listing = site.cli(&["engines", "list", "--json"]).with(0, "").json();
    assert_eq!(listing["skipped"].as_array().unwrap().len(), 5, "{listing}");
    let listed = |id: &Value| listing["agents"].as_array().unwrap().iter().find(|agent| agent["id"] == *id).unwrap();
    for (entry, why) in &unavailable {
        assert!(listed(&entry["id"])["unavailable"].as_str().unwrap().contains(why), "{}", listed(&entry["id"]));
    }
    assert_eq!(listed(&json!("good"))["checksum"], "none");
    let table = site.cli(&["engines", "list"]).with(0, "good is listed twice").stdout;
    assert!(!table.contains('\u{1b}') && table.lines().count() == unavailable.len() + 2, "{table}");
    site.cli(&["engines", "install", "climbs"]).with(1, "leaves its directory");
    site.cli(&["engines", "install", "../up"]).with(7, "no usable entry");
    site.cli(&["engines", "remove", ".."]).with(7, "not installed");
    assert!(site.requests("/agent").is_empty());

    site.serve("/registry.json", b"<html>");
    site.cli(&["engines", "list"]).with(1, "not a list of agents");
    site.cli(&["engines", "list", "--registry", "nowhere"]).with(1, "--registry");
}

#[test]
fn a_running_runtime_fetches_nothing_unasked_and_offers_what_a_command_installs() {
    let site = Site::new();
    site.publish("a", "1");
    let runtime = site.runtime().ws();
    let mut client = runtime.connect();
    let message = client.refused("start", json!({"agentId": "x", "launch": {"engine": "a"}}), "unknown_engine");
    assert!(message.contains("`alwith-runtime engines install a`"), "{message}");
    assert!(site.requests("/").is_empty());

    site.cli(&["engines", "install", "a"]).with(0, "");
    assert!(names(&mut client).contains(&"a".into()));
    client.start_session("x", "a");

    // Only an update changes the version.
    site.publish("a", "2");
    assert_eq!(client.call("engineInstall", json!({"id": "a"}))["changed"], false);
    assert_eq!((site.version_of("a"), site.requests("/").len()), ("1".into(), 2));
    let mut remote = site.command(&["engines", "update", "--url", runtime.url()]);
    remote.env("ALWITH_RUNTIME_TOKEN", testkit::TOKEN).env("HOME", site.sandbox.path("elsewhere"));
    assert!(finish(remote, "").with(0, "").stdout.starts_with("Updated a from 1 to 2."));
    assert_eq!(site.cli(&["engines", "update"]).with(0, "").stdout, "a 2 is installed already.\n");
}

#[test]
fn a_fixed_table_installs_nothing_unless_that_is_allowed() {
    let site = Site::new();
    site.publish("a", "1");
    site.cli(&["engines", "install", "a"]).with(0, "");
    let (runtime, mut client) = site.fixed_runtime().stdio();
    for method in ["engineRegistry", "engineInstall", "engineUpdate", "engineRemove"] {
        assert!(client.refused(method, json!({"id": "a"}), "unsupported").contains("--allow-install"));
    }
    assert_eq!(names(&mut client), ["v1", "v2"]);
    runtime.kill();

    site.publish("b", "1");
    let (_runtime, mut client) = site.fixed_runtime().args(["--allow-install"]).stdio();
    client.call("engineInstall", json!({"id": "b"}));
    assert_eq!(names(&mut client), ["a", "b", "v1", "v2"]);
    site.publish("v1", "1");
    assert!(client.refused("engineInstall", json!({"id": "v1"}), "install_failed").contains("engine table"));
}

#[test]
fn a_well_known_name_stands_for_its_id_and_comes_before_the_path() {
    let site = Site::new();
    let found = site.sandbox.write("bin/claude-agent-acp", script("on-path"));
    std::fs::set_permissions(found, PermissionsExt::from_mode(0o755)).unwrap();
    site.publish("claude-acp", "1");
    let (_runtime, mut client) = site.runtime().env("PATH", site.sandbox.path("bin")).stdio();
    let installed = client.call("engineInstall", json!({"id": "claude"}))["installed"].clone();
    assert_eq!((&installed["id"], &installed["engine"]), (&json!("claude-acp"), &json!("claude")));
    assert_eq!(names(&mut client), ["claude", "demo"]);
    assert_eq!(site.version_of("claude-acp"), "1");

    let mut ask = |agent| {
        let session = client.start_session(agent, "claude");
        client.prompt(agent, &session, "env VERSION");
        client.chunk()
    };
    assert_eq!(ask("x"), "1");
    site.cli(&["engines", "remove", "claude"]).with(0, "");
    assert_eq!(ask("y"), "on-path");
}

#[test]
fn other_well_known_engines_are_installed_by_their_names() {
    let site = Site::new();
    for (engine, id) in [("copilot", "github-copilot-cli"), ("qwen", "qwen-code"), ("vibe", "mistral-vibe")] {
        site.publish(id, "1");
        let said = site.cli(&["engines", "install", engine]).with(0, "").stdout;
        assert!(said.starts_with(&format!("Installed {engine} 1.")), "{said}");
        assert_eq!(site.version_of(engine), "1");
    }
}

#[test]
fn a_running_agent_keeps_its_files_through_an_update_a_removal_and_a_crash() {
    let site = Site::new();
    site.publish("a", "1");
    let runtime = site.runtime().ws();
    let mut client = runtime.connect();
    client.call("engineInstall", json!({"id": "a"}));
    let session = client.start_session("old", "a");
    let first = site.directories("a");

    site.publish("a", "2");
    assert_eq!(client.call("engineUpdate", json!({"id": "a"}))["previous"], "1");
    assert_eq!(site.version_of("a"), "2");
    client.turn("old", &session, "env VERSION; env ALWITH_RUNTIME_IN_USE");
    assert_eq!(client.text(), "1unset");

    runtime.kill();
    site.cli(&["engines", "remove", "a"]).with(0, "");
    assert_eq!(site.directories("a"), first);
    assert!(first[0].join("files/agent").exists());

    let runtime = site.runtime().ws();
    let mut client = runtime.connect();
    client.call("attachSession", json!({"sessionId": session}));
    assert_eq!(client.turn("old", &session, "say still here")["stopReason"], "end_turn");
    client.call("stop", json!({"agentId": "old"}));
    eventually("its files go with the next change", || {
        client.call("engineRemove", json!({"id": "a"})) == false && site.directories("a").is_empty()
    });
}

#[test]
fn a_conversation_without_an_agent_wakes_with_what_is_installed_then() {
    let site = Site::new();
    site.publish("a", "1");
    site.cli(&["engines", "install", "a"]).with(0, "");
    let _runtime = site.runtime().ws();
    site.cli(&["run", "--detach", "a", "say hello", "--key", "k"]).with(0, "");
    site.cli(&["wait", "k"]).with(0, "");
    site.cli(&["stop", "k"]).with(0, "");

    site.cli(&["engines", "remove", "a"]).with(0, "");
    site.cli(&["send", "k", "env VERSION", "--wait"]).with(1, "engines install a");
    site.publish("a", "2");
    site.cli(&["engines", "install", "a"]).with(0, "");
    assert_eq!(site.cli(&["send", "k", "env VERSION", "--wait"]).with(0, "").stdout, "2\n");
}

#[test]
fn of_two_installs_at_once_one_downloads_and_neither_holds_up_its_connection() {
    let site = Site::new();
    site.publish("a", "1");
    site.hold(Some("/1.tgz"));
    let runtime = site.runtime().ws();
    let (mut client, mut bystander) = (runtime.connect(), runtime.connect());
    let first = client.send("engineInstall", json!({"id": "a"}));
    assert!(await_step(&mut client, "downloading")["total"].as_u64() > Some(0));
    let mut second = Running::piped(site.command(&["engines", "install", "a", "--json"]));
    second.read_to(r#""step":"waiting""#);
    client.start_session("x", "demo");

    let waiting = Vec::from_iter((1..16).map(|_| client.send("engineInstall", json!({"id": "a"}))));
    client.refused("engineInstall", json!({"id": "a"}), "limit");
    site.hold(None);
    assert_eq!(client.result(first)["changed"], true);
    second.read_to(r#""changed":false"#);
    assert!(waiting.into_iter().all(|id| client.result(id)["changed"] == false));
    assert_eq!((second.code(), site.requests("/1.tgz").len()), (0, 1));
    bystander.catch_up();
    assert!(bystander.events("engineProgress").is_empty());
}

#[test]
fn a_kill_at_any_step_leaves_a_version_that_works() {
    let site = Site::new();
    site.publish("a", "0");
    site.cli(&["engines", "install", "a"]).with(0, "");
    for (version, point) in [("1", "downloaded"), ("2", "fetched"), ("3", "installed")] {
        site.publish("a", version);
        let (mut runtime, mut client) = site.runtime().env("ALWITH_RUNTIME_CRASH_AT", format!("{point}:1")).stdio();
        client.send("engineUpdate", json!({"id": "a"}));
        assert!(!runtime.wait().success());
        assert_eq!(site.version_of("a"), if point == "installed" { version } else { "0" });
    }

    site.publish("a", "4");
    site.hold(Some("/4.tgz"));
    let (runtime, mut client) = site.runtime().stdio();
    client.send("engineUpdate", json!({"id": "a"}));
    await_step(&mut client, "downloading");
    runtime.kill();
    assert_eq!(site.version_of("a"), "3");
    site.hold(None);
    site.cli(&["engines", "update"]).with(0, "");
    assert_eq!((site.version_of("a"), site.directories("a").len()), ("4".into(), 1));
}

/// What format 1 stores. Every later runtime must run it.
const FORMAT_1: &str = r#"{
  "format": 1,
  "name": "An agent",
  "version": "1.2.3",
  "distribution": "binary",
  "checksum": "sha256",
  "directory": "5f0c1a7e9b3d4c2f8a6e0d1b2c3a4f5e",
  "command": "bin/agent",
  "args": ["--acp", "1"],
  "env": {"FROM": "the sample"}
}"#;

#[test]
fn format_1_opens_and_a_later_format_is_left_alone() {
    let site = Site::new();
    let write = |name: &str, text: &str| site.sandbox.write(site.store().join("a").join(name).to_str().unwrap(), text);
    write("installed.json", FORMAT_1);
    write("5f0c1a7e9b3d4c2f8a6e0d1b2c3a4f5e/in-use.lock", "");
    let agent = write("5f0c1a7e9b3d4c2f8a6e0d1b2c3a4f5e/files/bin/agent", &script("1.2.3"));
    std::fs::set_permissions(&agent, PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(site.cli(&["run", "a", "env FROM"]).with(0, "").stdout, "the sample\n");
    assert_eq!(
        site.cli(&["engines", "list", "--installed", "--json"]).json(),
        json!([{"id": "a", "engine": "a", "name": "An agent", "version": "1.2.3", "distribution": "binary", "checksum": "sha256"}])
    );

    write("installed.json", r#"{"format": 2}"#);
    site.cli(&["run", "a", "hello"]).with(1, "format 2");
    site.cli(&["engines", "update", "a"]).with(1, "format 2");
    assert!(agent.exists());

    // Files that were deleted are fetched again.
    write("installed.json", FORMAT_1);
    std::fs::remove_file(agent).unwrap();
    site.publish("a", "2");
    site.cli(&["engines", "install", "a"]).with(0, "");
    assert_eq!(site.version_of("a"), "2");
}

#[test]
fn the_samples_of_the_docs_run() {
    let docs = include_str!("../../../../docs/engines.md");
    let site = Site::new();
    site.publish("gemini", "1");
    let samples: String = docs.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    let mut bash = site.sandbox.command("bash");
    bash.args(["-e", "-c", &format!("PATH=$0:$PATH\n{samples}")]).arg(testkit::runtime_binary().parent().unwrap());
    bash.env_remove("ALWITH_RUNTIME_ENGINES").env("ALWITH_RUNTIME_REGISTRY", format!("{}/registry.json", site.url));
    assert!(finish(bash, "").with(0, "").stdout.ends_with("Removed gemini.\n"));
    for action in ["list", "install", "update", "remove"] {
        let help = site.cli(&["engines", action, "--help"]).with(0, "").stdout;
        for flag in help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(docs.contains(flag), "{action} {flag}");
        }
    }
}
