//! `doctor`.

use serde_json::json;
use testkit::{Sandbox, agent_binary, parse};

use crate::shell::{cli, command, finish};

#[test]
fn each_fault_gets_its_cause_and_its_remedy() {
    let sandbox = Sandbox::new();
    let agent = |args: &[&str]| json!({"command": agent_binary(), "args": args});
    let table = json!({"sound": agent(&["--acp", "2"]), "missing": {"command": "no-such-agent"},
        "quitter": agent(&["--exit", "3"]), "locked": agent(&["--auth"]), "mute": agent(&["--deaf"])});
    sandbox.write("table.json", table.to_string());
    let doctor = |args: &[&str]| cli(&sandbox, &[&["doctor", "--engines", "table.json"], args].concat());

    for (engine, timeout, cause, remedy) in [
        ("missing", "60", "not on PATH", "Install it"),
        ("quitter", "60", "giving up", "by hand"),
        ("locked", "60", "Authentication required", "Log in"),
        ("mute", "200ms", "no answer to the handshake", "ACP mode"),
        ("unlisted", "60", "unknown engine", "engine table"),
    ] {
        let findings = parse(&doctor(&[engine, "--json", "--timeout", timeout]).with(1, "").stdout);
        let has = |field: &str, words| findings[0][field].as_str().unwrap().contains(words);
        assert!(has("status", "failed") && has("detail", cause) && has("advice", remedy), "{findings}");
    }
    let report =
        "✓ sound  scripted-agent 1.0.0 (ACP v2)\n         resume: yes, list: yes, images: no, logged in: yes\n";
    assert_eq!(doctor(&["sound"]).with(0, "").stdout, report);
    let locked = parse(&doctor(&["locked", "--json"]).stdout)[0].take();
    assert_eq!((&locked["can"]["resume"], &locked["loggedIn"]), (&json!(true), &json!(false)));
    assert_eq!(sandbox.processes(), [0; 0]);
}

#[test]
fn an_agent_that_is_not_installed_is_a_fault_only_when_asked_for() {
    let sandbox = Sandbox::new();
    for (args, code) in [(&["doctor"][..], 0), (&["doctor", "codex"], 1)] {
        let mut doctor = command(&sandbox, args);
        doctor.env_remove("ALWITH_RUNTIME_ENGINES").env("PATH", sandbox.root());
        let report = finish(doctor, "").with(code, "").stdout;
        assert!(report.contains("npm install -g @agentclientprotocol/codex-acp"), "{report}");
        assert_eq!(report.contains("✓ demo"), code == 0);
    }
    let mut run = command(&sandbox, &["run", "codex", "hi"]);
    run.env_remove("ALWITH_RUNTIME_ENGINES").env("PATH", sandbox.root());
    finish(run, "").with(1, "codex-acp is not on PATH. Install it with");
}

#[test]
fn a_very_long_name_is_reported_like_any_other() {
    let ended = cli(&Sandbox::new(), &["doctor", &"x".repeat(70_000)]).with(1, "");
    assert!(ended.stdout.starts_with("✗ xxx"), "{:.200}", ended.stdout);
}
