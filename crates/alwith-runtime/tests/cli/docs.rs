//! docs/cli.md, held against the program.

use serde_json::json;
use testkit::{Sandbox, parse, runtime_binary};

use crate::shell::{cli, finish};

const DOCS: &str = include_str!("../../../../docs/cli.md");

#[test]
fn every_sample_runs() {
    let sandbox = Sandbox::new();
    let demo = json!({"command": runtime_binary(), "args": ["demo-agent"]});
    let engines = json!({"demo": demo, "claude": sandbox.engines()["v2"]}).to_string();
    let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", &engines).ws();
    let session = runtime.connect().start_session("a", "claude");
    sandbox.write("question.md", "say an answer");
    crate::workspaces::make_repository(&sandbox);

    let samples: String = DOCS.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    let mut bash = sandbox.command("bash");
    bash.args(["-e", "-o", "pipefail", "-c", &format!("PATH=$0:$PATH\n{samples}complete -p alwith-runtime")]);
    bash.arg(runtime_binary().parent().unwrap()).env("SESSION", &session).env("ALWITH_RUNTIME_ENGINES", engines);
    let stdout = finish(bash, "").with(0, "").stdout;
    assert!(stdout.contains("> What is here?") && stdout.contains("✓ claude"), "{stdout}");
    let read = |name| std::fs::read_to_string(sandbox.path(name)).unwrap();
    assert_eq!(read("answer.md"), "an answer\n");
    assert!(read("transcript.md").starts_with("## User\n\nCarry on\n"));
    assert_eq!(parse(&cli(&sandbox, &["ps", "--all", "--json"]).stdout)[0]["agentId"], json!(null));
}

#[test]
fn help_completions_and_the_docs_cover_every_command() {
    let sandbox = Sandbox::new();
    let script = cli(&sandbox, &["completions", "bash"]).with(0, "").stdout;
    assert!(!script.contains("demo-agent"), "a hidden command is offered");
    let mut bash = sandbox.command("bash");
    bash.arg(sandbox.write("completions.sh", &script));
    finish(bash, "").with(0, "");
    for name in ["run", "ps", "attach", "logs", "search", "stop", "doctor", "login", "logout", "acp", "completions"] {
        let help = cli(&sandbox, &[name, "--help"]).with(0, "").stdout;
        assert!(DOCS.contains(&format!("alwith-runtime {name}")), "{name} is not documented");
        for flag in help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--help") {
            let flag = flag.trim_end_matches(|char: char| !char.is_alphabetic());
            assert!(script.contains(flag) && DOCS.contains(flag), "{name} {flag}");
        }
    }
}

#[test]
fn the_docs_cover_the_flags_of_the_commands_for_unattended_work() {
    let sandbox = Sandbox::new();
    for name in ["send", "wait", "answer", "diff", "rewind", "commit", "rm", "prune", "daemon status", "daemon stop"] {
        let help = cli(&sandbox, &Vec::from_iter(name.split(' ').chain(["--help"]))).with(0, "").stdout;
        assert!(DOCS.contains(&format!("`{name}`")), "{name} is not documented");
        for flag in help.split_whitespace().filter(|word| word.starts_with("--")) {
            assert!(DOCS.contains(flag.trim_end_matches(|char: char| !char.is_alphabetic())), "{name} {flag}");
        }
    }
}
