//! Conversations with a checkout of their own.

use std::fs;
use std::path::Path;

use crate::repository::Repository;
use crate::stage::*;

fn opening(repository: &Repository, folder: &str, base: Option<&str>) -> Value {
    let mut params = repository.opening(folder);
    params["worktree"] = json!({"base": base});
    params
}

#[track_caller]
fn open(client: &mut Client, repository: &Repository) -> (String, Repository) {
    let info = client.call("conversationOpen", opening(repository, "", None));
    (text(&info["conversationId"]).into(), Repository::at(text(&info["cwd"])))
}

#[track_caller]
fn assert_nothing_is_left(stage: &Stage, repository: &Repository) {
    assert_eq!(repository.git("branch --list alwith*"), "");
    assert_eq!(repository.git("worktree list").lines().count(), 1);
    assert_eq!(fs::read_dir(stage.sandbox.path("state/worktrees")).into_iter().flatten().count(), 0);
}

#[test]
fn four_work_in_one_repository_at_once_and_none_sees_anothers_files() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["shared"]);
    let requests = [(); 4].map(|()| client.send("conversationOpen", opening(&repository, "", None)));
    let opened = requests.map(|request| client.result(request));
    for info in &opened {
        let id = text(&info["conversationId"]);
        // The agent looks for this file in its own working directory.
        client.tell(id, "work", &format!("wait {id}; say found"));
    }
    for info in &opened {
        client.until(text(&info["conversationId"]), "state", "running");
    }
    for info in &opened {
        let (id, worktree) = (text(&info["conversationId"]), Repository::at(text(&info["cwd"])));
        worktree.write(id, "mine");
        worktree.write("shared", id);
        assert_eq!(client.ended(id, "work")["text"], "found");
    }
    for info in &opened {
        let (id, worktree) = (text(&info["conversationId"]), Repository::at(text(&info["cwd"])));
        let expected = json!({"path": worktree.top, "branch": format!("alwith/{id}"), "repository": repository.top,
            "base": repository.git("rev-parse HEAD")});
        assert_eq!(info["worktree"], expected);
        assert_eq!(worktree.git("status --short"), format!(" M shared\n?? {id}"));
        let error = client.fails("conversationDelete", on(id, json!({})));
        assert_eq!(fields(&error["data"], &["reason", "paths"]), json!(["uncommitted_work", [id, "shared"]]));
        assert_eq!(fs::read_to_string(worktree.top.join("shared")).unwrap(), id);
    }
    assert_eq!(repository.git("status --short"), "");
    let deletions =
        opened.map(|it| client.send("conversationDelete", on(text(&it["conversationId"]), json!({"force": true}))));
    for deletion in deletions {
        client.result(deletion);
    }
    assert_nothing_is_left(&stage, &repository);
}

#[test]
fn a_subfolder_maps_to_the_same_subfolder_even_if_the_base_lacks_it() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["top"]);
    repository.git("tag -a old -m old");
    repository.git("branch alwith");
    repository.write("my app/中/file", "");
    repository.commit_all();
    for (base, commit, has_file) in [(None, "HEAD", true), (Some("old"), "HEAD~", false)] {
        let info = client.call("conversationOpen", opening(&repository, "my app/中", base));
        let cwd = Path::new(text(&info["cwd"]));
        assert_eq!(cwd, Path::new(text(&info["worktree"]["path"])).join("my app/中"));
        assert_eq!((cwd.is_dir(), cwd.join("file").exists()), (true, has_file));
        assert_eq!(info["worktree"]["base"], repository.git(&format!("rev-parse {commit}")));
    }
}

#[test]
fn one_that_cannot_be_made_says_why_and_leaves_nothing() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &[]);
    let mut refused =
        |params, reason, cause| assert_mentions(&client.refused("conversationOpen", params, reason), cause);
    refused(opening(&repository, "..", None), "git_failed", "is not in a git repository");
    refused(opening(&repository, "gone", None), "no_file", "does not exist");
    refused(opening(&repository, "", None), "git_failed", "has no commit yet");
    repository.write("file", "");
    repository.commit_all();
    for base in ["nowhere", "--orphan", "--all", "HEAD:file", "^HEAD", "HEAD..HEAD"] {
        refused(opening(&repository, "", Some(base)), "git_failed", "is no branch, tag or commit");
    }
    repository.hook("post-checkout", "echo the set-up broke; exit 1");
    refused(opening(&repository, "", None), "git_failed", "the set-up broke");
    assert_eq!(client.listed(json!({})), json!([]));
    assert_nothing_is_left(&stage, &repository);
}

#[test]
fn a_missing_git_is_named() {
    let sandbox = Sandbox::new();
    let repository = Repository::with(&sandbox, &["file"]);
    let runtime = sandbox.runtime().env("PATH", sandbox.path("empty")).ws();
    let message = runtime.connect().refused("conversationOpen", opening(&repository, "", None), "git_failed");
    assert_mentions(&message, "git is not on the runtime's PATH");
}

#[test]
fn the_next_runtime_finishes_one_that_a_kill_cut_short() {
    let (mut stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["file"]);
    let hook = repository.hanging_hook("post-checkout");
    let mut params = opening(&repository, "", None);
    params["key"] = "task".into();
    client.send("conversationOpen", params.clone());
    let hook = hook();
    let mut client = stage.restart();
    let info = client.call("conversationOpen", params);
    assert!(Path::new(text(&info["cwd"])).join("file").exists() && !process::is_alive(hook));
    assert_eq!(repository.git("worktree list").lines().count(), 2);
    client.act(text(&info["conversationId"]), "conversationDelete");
    assert_nothing_is_left(&stage, &repository);
}

#[test]
fn commits_are_never_lost() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["file"]);
    repository.git("config status.showUntrackedFiles no");
    let (id, worktree) = open(&mut client, &repository);
    worktree.write("new/kept", "");
    assert_eq!(client.fails("conversationDelete", on(&id, json!({})))["data"]["paths"], json!(["new/kept"]));
    worktree.commit_all();
    worktree.git("checkout -q --detach");
    worktree.write("stranded", "");
    worktree.commit_all();
    let error = client.fails("conversationDelete", on(&id, json!({})));
    assert_eq!(fields(&error["data"], &["reason", "paths"]), json!(["uncommitted_work", ["stranded"]]));
    client.call("conversationDelete", on(&id, json!({"force": true})));
    assert!(!worktree.top.exists());
    assert_eq!(repository.git(&format!("ls-tree -r --name-only alwith/{id}")), "file\nnew/kept");
}

#[test]
fn commits_that_only_its_submodules_and_nested_repositories_have_keep_it() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["file"]);
    let (id, worktree) = open(&mut client, &repository);
    worktree.git(&format!("-c protocol.file.allow=always submodule -q add {} module", repository.top.display()));
    worktree.git(&format!("clone -q {} nested", repository.top.display()));
    let inner = ["module", "nested"].map(|name| (name, Repository::at(worktree.top.join(name))));
    for (name, inner) in &inner {
        inner.git(&format!("-c user.name=Ada -c user.email=ada@example.com commit -q --allow-empty -m {name}"));
    }
    worktree.commit_all();
    let error = client.fails("conversationDelete", on(&id, json!({})));
    assert_eq!(fields(&error["data"], &["reason", "paths"]), json!(["uncommitted_work", ["module", "nested"]]));
    for (name, inner) in &inner {
        inner.git(&format!("push -q origin HEAD:refs/heads/{name}"));
    }
    client.act(&id, "conversationDelete");
    assert!(!worktree.top.exists());
}

#[test]
fn what_the_user_has_moved_or_deleted_does_not_keep_the_conversation() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["file"]);
    let (id, worktree) = open(&mut client, &repository);
    fs::remove_dir_all(&worktree.top).unwrap();
    client.act(&id, "conversationDelete");
    assert_nothing_is_left(&stage, &repository);

    let (id, worktree) = open(&mut client, &repository);
    repository.git(&format!("worktree move {} ../moved", worktree.top.display()));
    client.act(&id, "conversationDelete");
    assert_eq!(Repository::at(stage.sandbox.path("moved")).git("log --format=%s"), "work");

    let [(kept, unsaved), (forced, unwanted)] = [(); 2].map(|()| open(&mut client, &repository));
    unsaved.write("unsaved", "");
    fs::rename(&repository.top, stage.sandbox.path("elsewhere")).unwrap();
    client.act(&kept, "conversationDelete");
    client.call("conversationDelete", on(&forced, json!({"force": true})));
    assert_eq!((unsaved.top.join("unsaved").exists(), unwanted.top.exists()), (true, false));
    assert_eq!(client.listed(json!({})), json!([]));
}
