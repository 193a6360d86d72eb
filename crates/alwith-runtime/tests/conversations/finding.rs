//! Finding files by a fuzzy name, and listing folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::repository::Repository;
use crate::stage::*;

#[track_caller]
fn found(client: &mut Client, cwd: &Path, query: &str) -> Value {
    pluck(items(&client.call("findFiles", json!({"cwd": cwd, "query": query}))["items"]), "path")
}

#[test]
fn the_best_match_comes_first_with_its_address() {
    let (stage, mut client) = stage(&[]);
    for name in ["main/other.rs", "src/main.rs", "my/animal/index.rs", "README.md", "a b/设计#1%.md"] {
        stage.sandbox.write(&format!("work/{name}"), "");
    }
    let cwd = stage.sandbox.path("work");
    assert_eq!(found(&mut client, &cwd, "main")[0], "src/main.rs");
    assert_eq!(found(&mut client, &cwd, "readme"), json!(["README.md"]));
    assert_eq!(found(&mut client, &cwd, "!main"), json!([]));
    let id = client.open_with(json!({"launch": {"engine": "v1", "cwd": cwd}}));
    let uri = format!("file://{}/a%20b/%E8%AE%BE%E8%AE%A1%231%25.md", cwd.display());
    let expected = json!({"items": [{"path": "a b/设计#1%.md", "uri": uri}], "complete": true});
    assert_eq!(client.call("conversationFiles", on(&id, json!({"query": "设计"}))), expected);
    let top = client.call("conversationFiles", on(&id, json!({"query": "", "limit": 1})));
    assert_eq!(pluck(items(&top["items"]), "path"), json!(["README.md"]));
    assert_invalid(&mut client, "findFiles", json!({"cwd": cwd, "query": "a".repeat(2000)}), "1024 bytes");
}

#[test]
fn what_is_ignored_or_lies_outside_is_left_out() {
    let (stage, mut client) = stage(&[]);
    let repository = Repository::with(&stage.sandbox, &["app/.hidden"]);
    stage.sandbox.write(".gitignore", "*.log\n.hidden\nproject\n");
    stage.sandbox.write("build.log", "");
    stage.sandbox.write("outside/secret", "");
    repository.write(".gitignore", "*.tmp\n");
    repository.write("app/scratch.tmp", "");
    for (target, name) in [("../../outside", "folder"), ("../../outside/secret", "file"), (".hidden", "within")] {
        symlink(target, repository.top.join("app").join(name)).unwrap();
    }
    assert_eq!(found(&mut client, &repository.top, ""), json!([".gitignore", "app/.hidden", "app/within"]));
    assert_eq!(found(&mut client, &repository.top.join("app"), ""), json!([".hidden", "within"]));
    // This is no repository, and holds the state directory.
    assert_eq!(found(&mut client, stage.sandbox.root(), ""), json!([".gitignore", "outside/secret"]));
    assert_eq!(found(&mut client, &stage.sandbox.path("state"), "journal")[0], "journal.db");
}

#[test]
fn a_new_file_is_found_soon_in_a_small_folder_and_in_a_large_one() {
    for count in [1, 10_000] {
        let (stage, mut client) = stage(&[]);
        let (first, cwd) = (stage.sandbox.write("work/first", ""), stage.sandbox.path("work"));
        (0..count).for_each(|number| fs::hard_link(&first, cwd.join(number.to_string())).unwrap());
        assert_eq!(found(&mut client, &cwd, "fresh"), json!([]));
        fs::rename(&first, cwd.join("fresh")).unwrap();
        eventually("the file is found", || found(&mut client, &cwd, "f") == json!(["fresh"]));
        let all = client.call("findFiles", json!({"cwd": cwd, "query": "", "limit": u64::MAX}));
        assert_eq!(items(&all["items"]).len(), 1000.min(count + 1));
    }
}

#[test]
fn a_folder_past_the_limit_says_so_and_still_has_its_top() {
    let (stage, mut client) = stage(&[]);
    let cwd = stage.sandbox.path("home");
    // Long names reach the limit on memory with few files.
    let first = stage.sandbox.write(&format!("home/deep/{}first", format!("{}/", "x".repeat(250)).repeat(14)), "");
    (0..5000).for_each(|number| fs::hard_link(&first, first.with_file_name(number.to_string())).unwrap());
    (0..19).for_each(|number| drop(stage.sandbox.write(&format!("home/{number}/notes"), "")));
    let result = client.call("findFiles", json!({"cwd": cwd, "query": ""}));
    let notes = items(&result["items"]).iter().filter(|file| text(&file["path"]).ends_with("notes"));
    assert_eq!((notes.count(), &result["complete"]), (19, &json!(false)));
}

#[test]
fn folders_are_listed_and_a_bad_one_says_why() {
    let (stage, mut client) = stage(&[]);
    let top = Repository::with(&stage.sandbox, &["b/file", "C/file", "file"]).top;
    symlink("b", top.join("a")).unwrap();
    symlink("loop", top.join("loop")).unwrap();
    let listing = client.call("folders", json!({"path": "~/project/b/.."}));
    assert_eq!(fields(&listing, &["path", "parent", "repository"]), json!([top, stage.sandbox.root(), true]));
    assert_eq!(pluck(items(&listing["items"]), "name"), json!([".git", "a", "b", "C"]));
    assert_eq!(listing["items"][1]["path"], json!(top.join("a")));
    assert_eq!(client.call("folders", json!({}))["repository"], false);
    for (name, why) in [("file", "is a file"), ("gone", "does not exist"), ("loop", "cannot be read")] {
        assert_mentions(&client.refused("folders", json!({"path": top.join(name)}), "no_file"), why);
        assert_mentions(&client.refused("findFiles", json!({"cwd": top.join(name), "query": ""}), "no_file"), why);
    }
}
