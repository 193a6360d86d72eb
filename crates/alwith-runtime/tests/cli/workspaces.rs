//! `diff`, `rewind`, `commit` and `run --worktree`.

use std::fs;
use std::path::Path;

use serde_json::json;
use testkit::{Sandbox, eventually};

use crate::shell::{Running, cli, command, detach, finish};

#[track_caller]
fn git(sandbox: &Sandbox, args: &[&str], stdin: &str) -> String {
    let mut git = sandbox.command("git");
    git.args(["-C", "project"]).args(args);
    finish(git, stdin).with(0, "").stdout.trim_end().into()
}

/// Makes `project` a repository with one commit, of `a.txt`.
pub fn make_repository(sandbox: &Sandbox) {
    sandbox.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n");
    sandbox.write("project/a.txt", "one\n");
    for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "first"]] {
        git(sandbox, args, "");
    }
}

/// Runs the turn `id` of the conversation `job`, during which these files are written. Gives what `wait` says on stderr.
fn turn(sandbox: &Sandbox, id: &str, files: &[(&str, &str)]) -> String {
    detach(sandbox, "job", &format!("wait ../{id}; say done"), &["--cwd", "project", "--id", id]);
    eventually("it runs", || cli(sandbox, &["wait", "job", "--timeout", "0"]).stderr.contains("still running"));
    for (name, content) in files {
        sandbox.write(&format!("project/{name}"), content);
    }
    sandbox.write(id, "");
    let waited = cli(sandbox, &["wait", "job"]).with(0, "");
    assert_eq!(waited.stdout, "done\n");
    waited.stderr
}

fn read(sandbox: &Sandbox, name: &str) -> Option<String> {
    fs::read_to_string(sandbox.path("project").join(name)).ok()
}

#[test]
fn diff_gives_git_a_patch_and_a_terminal_safe_text() {
    const ODD: &str = "red \x1b[31m\r\nno end";
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    make_repository(&sandbox);
    assert_eq!(turn(&sandbox, "first", &[("a.txt", "two\n")]), "Changed a.txt (+1 -1).\n");
    turn(&sandbox, "second", &[("a.txt", "two\nthree\n"), ("my docs/中.txt", ODD), ("empty", ""), ("image", "\0")]);
    let diff = |flags: &[&str]| cli(&sandbox, &[&["diff", "job"], flags].concat());
    let listed = "M a.txt (+2 -1)\nA empty (+0 -0)\nA image (binary)\nA my docs/中.txt (+2 -0)\n";
    assert_eq!(diff(&["--stat"]).with(0, "").stdout, listed);
    assert_eq!(diff(&["--stat", "--turn", "fir"]).stdout, "M a.txt (+1 -1)\n");
    assert_eq!(diff(&["--stat", "./my docs/"]).stdout, "A my docs/中.txt (+2 -0)\n");
    let file = diff(&["a.txt", "--turn", "second", "--json"]).json()["files"][0].take();
    assert!(file["added"] == 1 && file["patch"].as_str().unwrap().ends_with(" two\n+three\n"), "{file}");
    diff(&["my"]).with(7, "not among the changes");
    diff(&["--turn", "third"]).with(7, "no turn");

    let patch = diff(&[]).with(0, "image is binary").stdout;
    git(&sandbox, &["stash", "--include-untracked"], "");
    git(&sandbox, &["apply"], &patch);
    let applied = ["a.txt", "empty", "my docs/中.txt"].map(|name| read(&sandbox, name).unwrap());
    assert_eq!(applied, ["two\nthree\n", "", ODD]);
    let shown = Running::at_terminal(command(&sandbox, &["diff", "job"])).read_to("no end");
    assert!(!shown.contains('\x1b') && shown.contains("+red \u{fffd}[31m"), "{shown}");
}

#[test]
fn rewind_goes_back_a_turn_at_a_time_and_logs_marks_what_is_undone() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    sandbox.write("project/a.txt", "one\n");
    turn(&sandbox, "first", &[("a.txt", "two\n")]);
    turn(&sandbox, "second", &[("b.txt", "new\n")]);
    let rewind = |flags: &[&str]| cli(&sandbox, &[&["rewind", "job"], flags].concat());
    rewind(&["--undo"]).with(7, "no rewind");
    assert_eq!(rewind(&[]).with(0, "Undid 1 turn, and restored 1 file").stdout, "D b.txt (+0 -1)\n");
    sandbox.write("project/a.txt", "mine\n");
    rewind(&["--files-only"]).with(1, "a.txt").with(1, "--force");
    assert_eq!(rewind(&["--files-only", "--force", "--json"]).json()["turnIds"], json!(["first"]));
    assert_eq!((read(&sandbox, "a.txt").unwrap(), read(&sandbox, "b.txt")), ("one\n".into(), None));
    rewind(&["--files-only"]).with(7, "no turn to undo");

    let logs = cli(&sandbox, &["logs", "job"]).with(0, "").stdout;
    let first = "done\n\n- Turn first (files undone): Changed a.txt (+1 -1).\n\n## User";
    assert!(logs.contains(first) && logs.ends_with("- Turn second (undone): Changed b.txt (+1 -0).\n"), "{logs}");
    let turns = cli(&sandbox, &["diff", "job", "--turns"]).stdout;
    assert!(turns.starts_with("first  ") && turns.ends_with("(undone) Changed b.txt (+1 -0).\n"), "{turns}");

    rewind(&["--undo"]).with(0, "Brought back 1 turn");
    assert_eq!(rewind(&["--turn", "first", "--messages-only"]).with(0, "Undid 1 turn").stdout, "");
    assert_eq!(read(&sandbox, "a.txt").unwrap(), "mine\n");
}

#[test]
fn commit_takes_what_the_turns_changed() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    make_repository(&sandbox);
    sandbox.write("project/mine", "");
    turn(&sandbox, "first", &[("a.txt", "two\n"), ("b.txt", ""), ("c.txt", "")]);
    let made = cli(&sandbox, &["commit", "job", "b.txt", "-m", "one", "--json"]).with(0, "").json();
    assert_eq!(made["paths"], json!(["b.txt"]));
    let made = finish(command(&sandbox, &["commit", "job", "-m", "-"]), "two").with(0, "Committed 2 files to main.");
    assert_eq!(git(&sandbox, &["log", "-1", "--format=%H %s"], ""), format!("{} two", made.stdout.trim()));
    assert_eq!(git(&sandbox, &["status", "--short"], ""), "?? mine");
    cli(&sandbox, &["commit", "job", "-m", "three"]).with(1, "nothing to commit");
}

#[test]
fn run_names_the_changed_files_on_stderr_unless_it_takes_no_checkpoints() {
    for (flags, told) in [(&[][..], "Changed new (+1 -0).\n"), (&["--no-checkpoints"], "")] {
        let sandbox = Sandbox::new();
        sandbox.write("project/old", "");
        let prompt = "say ready; wait new";
        let mut run = command(&sandbox, &[&["run", "v2", prompt, "--cwd", "project"], flags].concat());
        run.stderr(fs::File::create(sandbox.path("stderr")).unwrap());
        let mut run = Running::piped(run);
        run.read_to("ready");
        fs::rename(sandbox.write("new", "line\n"), sandbox.path("project/new")).unwrap();
        assert_eq!((run.read_to("\n").as_str(), run.code()), ("\n", 0));
        assert_eq!(fs::read_to_string(sandbox.path("stderr")).unwrap().trim_start(), told);
    }
}

#[test]
fn run_makes_a_worktree_whose_uncommitted_work_only_force_removes() {
    let sandbox = Sandbox::new();
    make_repository(&sandbox);
    let run =
        |flags: &[&str]| cli(&sandbox, &[&["run", "v2", "say hi", "--cwd", "project", "--worktree"], flags].concat());
    run(&[]).with(8, "--worktree needs the running runtime");
    let runtime = sandbox.runtime().ws();
    run(&["--base", "nowhere"]).with(1, "is no branch, tag or commit");
    assert_eq!(run(&["--base", "main"]).with(0, "on the branch alwith/c").stdout, "hi\n");
    let flags = ["--detach", "--key", "job", "--no-checkpoints"];
    let id = run(&flags).with(0, "on the branch alwith/c").stdout.trim().to_owned();
    let worktree = run(&[&flags[..], &["--json"]].concat()).with(0, "").json()["worktree"].take();
    assert_eq!(worktree["branch"], format!("alwith/{id}"));
    cli(&sandbox, &["wait", "job"]).with(0, "");
    assert_eq!(runtime.connect().call("conversationGet", json!({"conversationId": id}))["checkpoints"], false);
    cli(&sandbox, &["rewind", "job"]).with(1, "--messages-only");

    let unsaved = Path::new(worktree["path"].as_str().unwrap()).join("unsaved");
    fs::write(&unsaved, "").unwrap();
    cli(&sandbox, &["rm", "job"]).with(1, "uncommitted work (unsaved)");
    let pruned = cli(&sandbox, &["prune", "--older-than", "0s", "--json"]).with(0, "--force").json();
    assert_eq!([&pruned[0]["outcome"], &pruned[1]["outcome"]], ["kept", "removed"]);
    assert!(unsaved.exists());
    cli(&sandbox, &["rm", "job", "--force"]).with(0, "");
    assert_eq!((unsaved.exists(), git(&sandbox, &["branch"], "")), (false, "* main".into()));
}
