//! What is recorded, and how it is shown.

use std::os::unix::net::UnixListener;

use crate::project::*;

#[test]
fn changes_have_their_status_and_lines_without_a_repository_and_without_a_commit() {
    for is_repository in [false, true] {
        let mut project = Project::new(&[]);
        if is_repository {
            project.git(&["init", "-q"]);
        }
        for name in ["edited", "gone", "private", "touched"] {
            put(&project.folder, name, "one\ntwo\n");
        }
        let mut chat = project.open();
        let turn = project.turn(&mut chat, |folder| {
            put(folder, "edited", "one\n2\n3\n");
            put(folder, "new/图 片", b"\0\x01");
            put(folder, "touched", "one\ntwo\n");
            fs::remove_file(folder.join("gone")).unwrap();
            chmod(folder.join("private"), 0o600);
        });
        let file =
            |path, status, added, removed| json!({"path": path, "status": status, "added": added, "removed": removed});
        let expected = json!([
            file("edited", "modified", Some(2), Some(1)),
            file("gone", "deleted", Some(0), Some(2)),
            file("new/图 片", "added", None, None),
            file("private", "modified", Some(0), Some(0)),
        ]);
        assert_eq!((&turn["files"], &turn["filesNote"]), (&expected, &Value::Null));
        assert_eq!(paths(&project.turn(&mut chat, |_| {})), json!([]));
    }
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let mut project = Project::new(&[]);
    let mut chat = project.open();
    let write = |folder: &Path, content: &str| {
        put(folder, "file", content);
        fs::File::open(folder.join("file")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    for content in ["a", "b", "c", "d"] {
        assert_eq!(paths(&project.turn(&mut chat, |folder| write(folder, content))), json!(["file"]));
    }
}

#[test]
fn git_applies_the_patches_of_all_turns_together() {
    let mut project = Project::new(&[]);
    let folder = project.folder.clone();
    for name in ["a b", "gone", "script", "to-link", "back"] {
        put(&folder, name, "one\r\ntwo\n");
    }
    let mut chat = project.open();
    let first = project.turn(&mut chat, |folder| {
        put(folder, "a b", "one\r\nno end");
        put(folder, "back", "for a while");
        put(folder, "中/\"new\"\n", "first\n");
        put(folder, "empty", "");
        chmod(folder.join("script"), 0o755);
    });
    project.turn(&mut chat, |folder| {
        put(folder, "back", "one\r\ntwo\n");
        put(folder, "中/\"new\"\n", "second\n");
        fs::remove_file(folder.join("gone")).unwrap();
        fs::remove_file(folder.join("to-link")).unwrap();
        symlink("script", folder.join("to-link")).unwrap();
    });
    let changed = paths(&project.client.call("conversationChanges", chat.params()));
    assert_eq!(changed, json!(["a b", "empty", "gone", "script", "to-link", "中/\"new\"\n"]));
    let patches = items(&changed).iter().map(|path| text(&project.diff(&chat, text(path))["patch"]).to_owned());
    let patches = String::from_iter(patches);
    for path in ["back", "../state/lock", "中"] {
        project.client.refused("conversationDiff", json!({"conversationId": chat.id, "path": path}), "no_file");
    }
    let expected = tree_of(&folder);
    project.rewind(&chat, &first);
    project.git(&["apply", project.sandbox.write("all.patch", patches).to_str().unwrap()]);
    assert_tree(&folder, &expected, "after the patches");
}

#[test]
fn a_binary_file_and_a_huge_change_have_no_patch() {
    let mut project = Project::new(&[]);
    let mut chat = project.open();
    project.turn(&mut chat, |folder| {
        put(folder, "binary", b"\0");
        put(folder, "huge", format!("{}\n", "x".repeat(999)).repeat(2200));
    });
    assert_eq!(project.diff(&chat, "binary"), json!({"path": "binary", "kind": "binary", "patch": null}));
    assert_eq!(project.diff(&chat, "huge"), json!({"path": "huge", "kind": "too_large", "patch": null}));
}

#[test]
fn ignores_what_git_ignores() {
    let mut project = Project::new(&[]);
    project.git(&["init", "-q"]);
    project.sandbox.write(".config/git/ignore", "*.global\n");
    put(&project.folder, ".git/info/exclude", "*.local\n");
    put(&project.folder, ".gitignore", "*.log\n/top\n/app/dist/\n{a,b}\n");
    put(&project.folder, "app/.gitignore", "!kept.log\ndeep/*.o\n");
    let mut chat = project.open_in(&project.folder.join("app"));
    let turn = project.turn(&mut chat, |folder| {
        let names = "x.global x.local x.log kept.log top dist/x sub/dist/x deep/x.o sub/deep/x.o .env a {a,b}";
        for name in names.split(' ') {
            put(&folder.join("app"), name, "");
        }
    });
    let by_git = project.git(&["-C", "app", "ls-files", "--others", "--exclude-standard", ":!.gitignore"]);
    assert_eq!(paths(&turn), json!(Vec::from_iter(by_git.lines())));
    assert_eq!(items(&turn["files"]).len(), 6);
}

#[test]
fn leaves_out_the_state_directory_sockets_and_the_git_of_a_nested_repository() {
    let mut project = Project::new(&["--log-level", "error"]);
    project.sandbox.write(".gitignore", "runtime.log\n");
    let root = project.sandbox.root().to_owned();
    let mut chat = project.open_in(&root);
    let turn = project.turn(&mut chat, |folder| {
        put(folder, "inner/.git/HEAD", "ref: refs/heads/main\n");
        put(folder, "inner/file", "");
        put(folder, "module/.git", "gitdir: elsewhere\n");
        put(&root, "state/other", "");
        UnixListener::bind(folder.join("socket")).unwrap();
    });
    assert_eq!(paths(&turn), json!(["project/inner/file"]));
    project.rewind(&chat, &turn);
    let left = Vec::from_iter(tree_of(&project.folder).into_keys());
    assert_eq!(left, ["inner", "inner/.git", "inner/.git/HEAD", "module", "module/.git", "socket"].map(PathBuf::from));
}

#[test]
fn a_folder_that_an_outer_repository_ignores_is_recorded_all_the_same() {
    let mut project = Project::new(&[]);
    project.sandbox.write(".git/HEAD", "");
    project.sandbox.write(".gitignore", "*\n");
    for name in ["project", "state/worktrees/one"] {
        let cwd = project.sandbox.write(&format!("{name}/old"), "").with_file_name("");
        let mut chat = project.open_in(&cwd);
        assert_eq!(paths(&project.turn(&mut chat, |_| put(&cwd, "new", ""))), json!(["new"]));
    }
}
