//! Committing a conversation's changes to the user's repository.

use std::fs;
use std::os::unix::fs::symlink;

use crate::repository::Repository;
use crate::stage::*;

const COMMIT: &str = "conversationCommit";

fn of(id: &str, paths: &[&str]) -> Value {
    on(id, json!({"message": "#1 --amend it", "paths": paths}))
}

#[test]
fn only_the_named_files_are_committed_and_what_else_is_staged_stays() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["app/edited", "app/deleted", "app/a.txt", "app/was", "top"]);
    let id = client.open_with(repository.opening("app"));
    for name in ["top", "app/a.txt", "app/staged"] {
        repository.write(name, "staged\n");
    }
    repository.git("add -A");
    fs::remove_file(repository.top.join("app/deleted")).unwrap();
    fs::remove_file(repository.top.join("app/was")).unwrap();
    for name in ["top", "app/edited", "app/*.txt", "app/-n 中\n", "app/was/file", "app/folder/file", "app/loose"] {
        repository.write(name, "new\n");
    }
    let paths = ["edited", "deleted", "*.txt", "-n 中\n", "came and went", "was", "was/file", "./folder/"];
    let result = client.call(COMMIT, of(&id, &paths));
    let committed = ["*.txt", "-n 中\n", "deleted", "edited", "folder/file", "was", "was/file"];
    assert_eq!(result, json!({"commit": repository.git("rev-parse HEAD"), "branch": "main", "paths": committed}));
    assert_eq!(repository.git("status --short"), "M  app/a.txt\nA  app/staged\nMM top\n?? app/loose");
    assert_eq!(repository.git("log -1 --format=%an:%s"), "Ada:#1 --amend it");
    assert_mentions(&client.refused(COMMIT, of(&id, &paths), "git_failed"), "nothing to commit");
    assert_mentions(&client.refused(COMMIT, of(&id, &[]), "git_failed"), "nothing to commit");
}

#[test]
fn no_path_leads_out_of_the_folder() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["app/was/file", "other/secret"]);
    let id = client.open_with(repository.opening("app"));
    repository.write("other/secret", "changed");
    fs::remove_dir_all(repository.top.join("app/was")).unwrap();
    symlink("../other", repository.top.join("app/was")).unwrap();
    for path in ["../other/secret", "was/secret", "", repository.top.join("other/secret").to_str().unwrap()] {
        assert_invalid(&mut client, COMMIT, of(&id, &[path]), "within the conversation's folder");
    }
    assert_eq!(client.call(COMMIT, of(&id, &["was", "was/file"]))["paths"], json!(["was", "was/file"]));
    assert_eq!(repository.git("status --short"), " M other/secret");
}

#[test]
fn a_first_commit_takes_fifty_thousand_paths() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &[]);
    let id = client.open_with(repository.opening(""));
    repository.write("left", "");
    repository.git("add left");
    let paths = Vec::from_iter((0..50_000).map(|number| format!("{}/{number}", number / 1000)));
    for (number, path) in paths.iter().enumerate() {
        // Links to one file are made many times faster than files.
        match number % 1000 {
            0 => repository.write(path, ""),
            at => fs::hard_link(repository.top.join(&paths[number - at]), repository.top.join(path)).unwrap(),
        }
    }
    let result = client.call(COMMIT, on(&id, json!({"message": "first", "paths": paths})));
    assert_eq!((items(&result["paths"]).len(), repository.git("status --short")), (50_000, "A  left".into()));
}

#[test]
fn in_a_worktree_all_is_committed_and_then_it_can_be_deleted() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["app/file", "top"]);
    let mut params = repository.opening("app");
    params["worktree"] = json!({});
    let info = client.call("conversationOpen", params);
    let (id, worktree) = (text(&info["conversationId"]), Repository::at(text(&info["worktree"]["path"])));
    for (name, content) in [("app/new", ""), ("top", "changed"), (".gitignore", "*.log"), ("app/build.log", "")] {
        worktree.write(name, content);
    }
    let result = client.call(COMMIT, on(id, json!({"message": "all"})));
    assert_eq!(result["paths"], json!(["../.gitignore", "new", "../top"]));
    client.act(id, "conversationDelete");
    assert_eq!(repository.git(&format!("rev-parse {}", text(&result["branch"]))), result["commit"]);
    assert!(!worktree.top.exists());
}

#[test]
fn a_refusal_says_why_and_leaves_the_index_as_it_was() {
    let (stage, mut client) = stage(&["--git-timeout", "2s"]);
    let repository = Repository::with(&stage.sandbox, &["file"]);
    let id = client.open_with(repository.opening(""));
    repository.write("new.js", "");
    let index = || fs::read(repository.top.join(".git/index")).unwrap();
    let before = index();
    let mut refused = |cause| {
        assert_mentions(&client.refused(COMMIT, of(&id, &["new.js"]), "git_failed"), cause);
        assert!(index() == before && repository.git("rev-list --count HEAD") == "1");
    };
    repository.hook("pre-commit", "echo untidy: $(git diff --cached --name-only -- '*.js'); exit 1");
    refused("untidy: new.js");
    let hook = repository.hanging_hook("pre-commit");
    refused("was ended after 2s (--git-timeout)");
    assert!(!process::is_alive(hook()));
    repository.write(".git/MERGE_HEAD", &repository.git("rev-parse HEAD"));
    refused("during a merge");
    repository.git("config user.useConfigOnly true");
    repository.git("config --unset user.email");
    refused("set user.name and user.email");
}

#[test]
fn what_a_hook_adds_is_committed_and_what_it_leaves_running_is_not_waited_for() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["file"]);
    let id = client.open_with(repository.opening(""));
    repository.write("file", "untidy");
    repository.hook("pre-commit", "echo tidy > file; touch made; git add file made; sleep 600 &");
    assert_eq!(client.call(COMMIT, of(&id, &["file"]))["paths"], json!(["file", "made"]));
    assert_eq!((repository.git("show HEAD:file"), repository.git("status --short")), ("tidy".into(), "".into()));
}

#[test]
fn commits_at_the_same_time_keep_each_others_files() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["file"]);
    let ids = [(); 4].map(|()| client.open_with(repository.opening("")));
    let requests = ids.map(|id| {
        repository.write(&id, "");
        client.send(COMMIT, of(&id, &[&id]))
    });
    assert_eq!(requests.map(|request| items(&client.result(request)["paths"]).len()), [1; 4]);
    assert_eq!(repository.git("status --short"), "");
}

#[test]
fn a_kill_before_or_after_the_commit_makes_it_once() {
    for hook in ["pre-commit", "post-commit"] {
        let (mut stage, mut client) = stage(&[]);
        let repository = Repository::with(&stage.sandbox, &["file"]);
        let id = client.open_with(repository.opening(""));
        repository.write("file", "changed");
        let hook = repository.hanging_hook(hook);
        client.send(COMMIT, of(&id, &["file"]));
        let hook = hook();
        stage.restart();
        eventually("the commit is finished", || repository.git("--no-optional-locks status --short").is_empty());
        assert!(repository.git("rev-list --count HEAD") == "2" && !process::is_alive(hook));
    }
}
