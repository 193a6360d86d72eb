//! How long checkpoints are kept, and in what form.

use crate::project::*;

const SAMPLE: &str = "tests/checkpoints/format-1";

/// All that the stores hold, unpacked.
fn stored_text(project: &Project) -> String {
    let objects = |store: &PathBuf| {
        project.git(&["--git-dir", store.to_str().unwrap(), "cat-file", "--batch-all-objects", "--batch"])
    };
    project.stores().iter().map(objects).collect()
}

fn stored_bytes(project: &Project) -> u64 {
    let packs = project.stores().into_iter().filter_map(|store| store.join("objects/pack").read_dir().ok());
    packs.flatten().filter_map(|pack| pack.ok()?.metadata().ok()).map(|it| it.len()).sum()
}

#[test]
fn a_deleted_conversation_takes_its_contents_along_and_leaves_those_of_others() {
    let mut project = Project::new(&[]);
    let (mut leaving, mut staying) = (project.open(), project.open());
    put(&project.folder, "file", "shared words");
    project.turn(&mut leaving, |folder| put(folder, "password", "hunter2"));
    fs::remove_file(project.folder.join("password")).unwrap();
    let turn = project.turn(&mut staying, |folder| put(folder, "file", "later words"));
    assert_eq!((project.stores().len(), stored_text(&project).contains("hunter2")), (1, true));

    project.client.call("conversationDelete", leaving.params());
    let left = stored_text(&project);
    assert!(!left.contains("hunter2") && !left.contains("password"));
    project.rewind(&staying, &turn);
    assert_eq!(read(&project.folder, "file"), "shared words");
    project.client.call("conversationDelete", staying.params());
    assert!(project.stores().is_empty());
}

#[test]
fn the_oldest_checkpoints_go_when_they_take_half_of_the_history() {
    let mut project = Project::new(&["--max-history", "4MiB"]);
    let mut chat = project.open();
    let turns = Vec::from_iter((0..12).map(|seed| project.turn(&mut chat, |it| put(it, "file", noise(250_000, seed)))));
    eventually("the checkpoints are within their limit", || stored_bytes(&project) <= 2 << 20);
    let refusal = project.client.refused("conversationRewind", chat.rewinding(&turns[0], false), "no_checkpoint");
    assert_mentions(&refusal, "--max-history");
    let changes = project.client.call("conversationChanges", chat.params());
    assert_mentions(text(&changes["note"]), "--max-history has dropped");
    project.rewind(&chat, &turns[10]);
    assert!(fs::read(project.folder.join("file")).unwrap() == noise(250_000, 9));
}

#[test]
fn checkpoints_leave_less_room_for_the_rest_of_the_history() {
    let mut project = Project::new(&["--max-history", "8MiB"]);
    let mut chat = project.open();
    for seed in 0..3 {
        project.turn(&mut chat, |folder| put(folder, "file", noise(1_200_000, seed)));
    }
    // A new runtime knows their size without taking one. These words alone would fit, at about 5.5 MB compressed.
    project.restart(&["--max-history", "8MiB"], &[]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..110 {
        let words = String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(64 * 1024));
        chat.puppet.as_mut().unwrap().update(&chat.id, json!({"sessionUpdate": "noise", "words": words}));
    }
    let oldest = json!({"sessionId": chat.id, "limit": 1});
    eventually("the oldest entries are removed", || {
        project.client.call("sessionEvents", oldest.clone())[0]["sequence"] != 0
    });
}

#[test]
fn many_turns_leave_few_packs_and_all_can_be_taken_back() {
    let mut project = Project::new(&[]);
    let mut chat = project.open();
    let turns = Vec::from_iter((0..40).map(|number| project.turn(&mut chat, |it| put(it, number.to_string(), "new"))));
    let packs = project.stores()[0].join("objects/pack");
    eventually("the packs are joined", || packs.read_dir().unwrap().count() < 2 * 32);
    assert_eq!(items(&project.rewind(&chat, &turns[0])["files"]).len(), 40);
    assert!(tree_of(&project.folder).is_empty());
}

/// The same files give the same checkpoints, so the sample's objects and list can stand in for the ones just made.
#[test]
fn a_store_of_format_1_is_read() {
    let mut project = Project::new(&[]);
    let (folder, mut chat) = (project.folder.clone(), project.open());
    for (name, content) in [(".gitignore", "*.log\n"), ("src/文件", "old\n"), ("a.log", "")] {
        put(&folder, name, content);
        chmod(folder.join(name), 0o640);
    }
    chmod(folder.join("src"), 0o750);
    symlink("src/文件", folder.join("link")).unwrap();
    let before = tree_of(&folder);
    let turn = project.turn(&mut chat, |folder| {
        fs::remove_dir_all(folder.join("src")).unwrap();
        fs::remove_file(folder.join("link")).unwrap();
    });
    let (store, sample) = (project.stores().remove(0), Path::new(env!("CARGO_MANIFEST_DIR")).join(SAMPLE));
    for pack in files(&store.join("objects")) {
        fs::remove_file(pack).unwrap();
    }
    for pack in files(&sample.join("pack")) {
        fs::copy(&pack, store.join("objects/pack").join(pack.file_name().unwrap())).unwrap();
    }
    fs::copy(sample.join("list"), &files(&store.join("conversations"))[0]).unwrap();
    project.restart(&[], &[]);
    assert_mentions(text(&project.diff(&chat, "src/文件")["patch"]), "@@ -1 +0,0 @@\n-old\n");
    project.rewind(&chat, &turn);
    assert_tree(&folder, &before, "after the rewind");
}
