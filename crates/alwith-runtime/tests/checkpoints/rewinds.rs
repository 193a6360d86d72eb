//! A rewind never loses work.

use crate::project::*;

#[test]
fn what_somebody_else_changed_stops_a_rewind_and_survives_a_forced_one() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    let write_all = |folder: &Path, content: &str| {
        for it in ["between", "since", "undone", "plain"] {
            put(folder, it, content);
        }
    };
    write_all(&folder, "0");
    let first = project.turn(&mut chat, |folder| write_all(folder, "1"));
    put(&folder, "between", "mine");
    project.turn(&mut chat, |folder| write_all(folder, "2"));
    for (name, content) in [("since", "mine"), ("undone", "0"), ("unrelated", "mine")] {
        put(&folder, name, content);
    }
    let latest = tree_of(&folder);
    assert_eq!(project.conflicts(&chat, &first), json!(["between", "since"]));
    assert_tree(&folder, &latest, "after the refusal");

    let forced = project.client.call("conversationRewind", chat.rewinding(&first, true));
    assert_eq!(paths(&forced), json!(["between", "plain", "since"]));
    assert_eq!(["between", "since", "unrelated"].map(|name| read(&folder, name)), ["0", "0", "mine"]);
    project.undo(&chat);
    assert_tree(&folder, &latest, "after the undoing");
}

#[test]
fn what_is_ignored_at_either_end_is_no_change_and_stays() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    for (name, content) in [(".gitignore", "secrets/\n"), ("secrets/key", "old"), ("notes", "old")] {
        put(&folder, name, content);
    }
    let turn = project.turn(&mut chat, |folder| {
        for (name, content) in [(".gitignore", "notes\n"), ("secrets/key", "new"), ("notes", "new")] {
            put(folder, name, content);
        }
    });
    assert_eq!(paths(&turn), json!([".gitignore"]));
    project.rewind(&chat, &turn);
    assert_eq!([".gitignore", "secrets/key", "notes"].map(|name| read(&folder, name)), ["secrets/\n", "new", "new"]);
}

#[test]
fn a_rewind_that_makes_a_file_ignored_can_be_undone() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    put(&folder, ".gitignore", "out/\n");
    put(&folder, "out/file", "old");
    let first = project.turn(&mut chat, |folder| put(folder, ".gitignore", ""));
    project.turn(&mut chat, |folder| {
        for name in ["out/file", "out/deep/new"] {
            put(folder, name, "new");
        }
    });
    let latest = tree_of(&folder);
    project.rewind(&chat, &first);
    assert_eq!(read(&folder, "out/file"), "old");
    project.undo(&chat);
    assert_tree(&folder, &latest, "after the undoing");
}

#[test]
fn a_folder_in_the_way_keeps_its_ignored_files_even_by_force() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    put(&folder, ".gitignore", "*.log\n");
    put(&folder, "thing", "a file");
    let turn = project.turn(&mut chat, |folder| {
        fs::remove_file(folder.join("thing")).unwrap();
        put(folder, "thing/code", "");
        put(folder, "thing/only.log", "precious");
    });
    assert_eq!(project.conflicts(&chat, &turn), json!(["thing/only.log"]));
    assert_eq!(paths(&project.client.call("conversationRewind", chat.rewinding(&turn, true))), json!(["thing/code"]));
    assert_eq!(read(&folder, "thing/only.log"), "precious");
}

#[test]
fn nothing_is_written_through_a_link_that_has_replaced_a_folder() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    put(&folder, "src/file", "old");
    let turn = project.turn(&mut chat, |folder| put(folder, "src/file", "new"));
    fs::rename(folder.join("src"), project.sandbox.path("outside")).unwrap();
    symlink("../outside", folder.join("src")).unwrap();
    assert_eq!(project.conflicts(&chat, &turn), json!(["src", "src/file"]));
    project.client.call("conversationRewind", chat.rewinding(&turn, true));
    assert_eq!([read(&folder, "src/file"), read(project.sandbox.root(), "outside/file")], ["old", "new"]);
    project.undo(&chat);
    assert!(folder.join("src").is_symlink());
}

#[test]
fn what_is_written_after_a_kill_is_not_overwritten_by_the_next_runtime() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    let write_all = |folder: &Path, content: &str| {
        for name in ["a", "b", "c", "d"] {
            put(folder, name, content);
        }
    };
    write_all(&folder, "old");
    let turn = project.turn(&mut chat, |folder| write_all(folder, "new"));
    project.restart(&[], &[("ALWITH_RUNTIME_CRASH_AT", "restoring:3")]);
    project.client.send("conversationRewind", chat.rewinding(&turn, false));
    project.runtime.wait();
    assert_eq!((read(&folder, "a"), read(&folder, "b"), tree_of(&folder).len()), ("old".into(), "new".into(), 5));
    put(&folder, "b", "mine");
    project.restart(&[], &[]);
    eventually("the rewind is finished", || !project.client.call("conversationGet", chat.params())["rewind"].is_null());
    assert_eq!(["a", "b", "c", "d"].map(|name| read(&folder, name)), ["old", "mine", "old", "old"]);
    assert_eq!(tree_of(&folder).len(), 4);
}

#[test]
fn a_rewind_that_fails_puts_back_what_it_had_restored() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    let write_all = |folder: &Path, content: &str| {
        for name in ["a", "locked/file"] {
            put(folder, name, content);
        }
    };
    write_all(&folder, "old");
    let turn = project.turn(&mut chat, |folder| {
        write_all(folder, "new");
        put(folder, "made/here", "");
        chmod(folder.join("made"), 0o555);
    });
    chmod(folder.join("locked"), 0o555);
    let latest = tree_of(&folder);
    let error = project.client.fails("conversationRewind", chat.rewinding(&turn, false));
    assert_mentions(text(&error["message"]), "cannot restore \"locked/file\": Permission denied");
    assert_tree(&folder, &latest, "after the failure");
    chmod(folder.join("locked"), 0o755);
    assert_eq!(paths(&project.rewind(&chat, &turn)), json!(["a", "locked/file", "made/here"]));
}
