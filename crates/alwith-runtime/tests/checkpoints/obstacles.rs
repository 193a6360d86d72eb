//! Whatever keeps a checkpoint from being taken is named, and the turn runs all the same.

use crate::project::*;

#[track_caller]
fn assert_unrecorded(turn: &Value, cause: &str) {
    assert_eq!(turn["files"], Value::Null);
    assert_mentions(text(&turn["filesNote"]), cause);
}

#[test]
fn without_git_turns_run_and_conversations_are_deleted() {
    let mut project = Project::new(&[]);
    project.restart(&[], &[("PATH", "/nowhere")]);
    let mut chat = project.open();
    let turn = project.turn(&mut chat, |folder| put(folder, "file", ""));
    assert_unrecorded(&turn, "git is not on the runtime's PATH");
    project.client.refused("conversationRewind", chat.rewinding(&turn, false), "no_checkpoint");
    project.client.call("conversationDelete", chat.params());
    assert_eq!(project.stores(), [""; 0].map(PathBuf::from));
}

#[test]
fn a_huge_folder_is_refused_by_the_name_of_its_limit_before_anything_is_stored() {
    for [flag, value] in [["--max-checkpoint-files", "20"], ["--max-checkpoint-size", "20KiB"]] {
        let mut project = Project::new(&[flag, value]);
        for number in 0..30 {
            put(&project.folder, format!("many/{number}"), [0; 1024]);
        }
        let mut chat = project.open();
        assert_unrecorded(&project.turn(&mut chat, |_| {}), flag);
        assert!(project.stores().is_empty());
        put(&project.folder, ".gitignore", "many\n");
        assert_eq!(paths(&project.turn(&mut chat, |folder| put(folder, "file", ""))), json!(["file"]));
    }
}

#[test]
fn an_oversized_file_is_named_when_it_changes_and_never_restored() {
    let mut project = Project::new(&["--max-checkpoint-file-size", "10"]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    put(&folder, "always", "more than ten bytes");
    put(&folder, "grows", "small");
    let first = project.turn(&mut chat, |folder| put(folder, "grows", "more than ten bytes"));
    assert_eq!(paths(&first), json!([]));
    assert_eq!(first["filesNote"], "Changes to files larger than --max-checkpoint-file-size are left out: \"grows\".");
    assert_eq!(project.turn(&mut chat, |folder| put(folder, "later", "small"))["filesNote"], Value::Null);
    put(&folder, "later", "more than ten bytes");
    let latest = tree_of(&folder);
    assert_eq!(project.conflicts(&chat, &first), json!(["later"]));
    project.client.call("conversationRewind", chat.rewinding(&first, true));
    assert_tree(&folder, &latest, "after the rewind");
}

#[test]
fn what_is_unreadable_is_named_and_never_restored() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    put(&folder, "closed/file", "kept");
    let turn = project.turn(&mut chat, |folder| {
        put(folder, "secret", "kept");
        put(folder, "plain", "");
        chmod(folder.join("secret"), 0);
        chmod(folder.join("closed"), 0);
    });
    assert_eq!(paths(&turn), json!(["plain"]));
    assert_eq!(turn["filesNote"], "Changes to what the runtime cannot read are left out: \"closed\", \"secret\".");
    assert_eq!(paths(&project.rewind(&chat, &turn)), json!(["plain"]));
    assert_eq!(project.turn(&mut chat, |_| {})["filesNote"], turn["filesNote"]);
    let opening = project.turn(&mut chat, |folder| {
        for it in ["secret", "closed"] {
            chmod(folder.join(it), 0o700);
        }
    });
    project.rewind(&chat, &opening);
    assert_eq!([read(&folder, "secret"), read(&folder, "closed/file")], ["kept", "kept"]);
}

#[test]
fn a_full_disk_costs_one_turn_its_checkpoint_and_leaves_nothing_behind() {
    let mut project = Project::new(&[]);
    let mut chat = project.open();
    process::limit_file_size(project.runtime.pid(), Some(4 << 20));
    let turn = project.turn(&mut chat, |folder| put(folder, "large", noise(5 << 20, 1)));
    assert_unrecorded(&turn, "git cannot store the checkpoint");
    assert!(files(&project.stores()[0]).iter().all(|file| file.metadata().unwrap().len() < 1 << 20));
    process::limit_file_size(project.runtime.pid(), None);
    assert_eq!(paths(&project.turn(&mut chat, |folder| put(folder, "small", ""))), json!(["small"]));
}

#[test]
fn lost_objects_cost_only_the_turns_that_had_them() {
    let mut project = Project::new(&[]);
    put(&project.folder, "old", "old");
    let mut chat = project.open();
    let lost = project.turn(&mut chat, |folder| put(folder, "lost", "lost"));
    for pack in files(&project.stores()[0].join("objects")) {
        fs::remove_file(pack).unwrap();
    }
    project.client.refused("conversationChanges", chat.params(), "no_checkpoint");
    project.client.refused("conversationRewind", chat.rewinding(&lost, false), "no_checkpoint");
    put(&project.folder, "mine", "");
    let turn = project.turn(&mut chat, |folder| put(folder, "old", "new"));
    project.rewind(&chat, &turn);
    assert_eq!(read(&project.folder, "old"), "old");
}
