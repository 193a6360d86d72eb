//! A `Conversation`'s files.

use std::fs;

use alwith_api::*;
use serde_json::{Value, json};
use testkit::Sandbox;

use crate::conversations::settled;
use crate::scene::{connect, run};

/// A conversation in the repository `project`, which has no commit.
pub async fn open(client: &RuntimeClient, sandbox: &Sandbox, engine: &str) -> Conversation {
    sandbox.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
    assert!(sandbox.command("git").args(["init", "-q", "project"]).output().unwrap().status.success());
    let launch = Some(Launch::new(engine).cwd(sandbox.path("project").to_string_lossy()));
    Conversation::open(client, ConversationOpenParams { launch, ..Default::default() }).await.unwrap()
}

/// Runs the turn `name`, during which a file of that name is made.
pub async fn make_file(chat: &Conversation, sandbox: &Sandbox, name: &str) {
    let mut follower = chat.follow().await.unwrap();
    let turn = chat.send(format!("wait {name}; say made")).id(name).await.unwrap();
    follower
        .wait_for(|now| now.turns().last().and_then(|it| it.info).is_some_and(|it| it.turn_id == name))
        .await
        .unwrap();
    fs::rename(sandbox.write(name, "text\n"), sandbox.path("project").join(name)).unwrap();
    turn.result().await.unwrap();
}

/// Each turn's id, its first file, and whether it is undone.
fn records(snapshot: &ConversationSnapshot) -> Vec<Value> {
    let record = |info: &TurnInfo| {
        let file = info.files.as_ref().unwrap().first().map(|file| &file.path);
        json!([info.turn_id, file, info.files_undone && info.messages_undone])
    };
    snapshot.turns().iter().map(|turn| record(turn.info.unwrap())).collect()
}

#[test]
fn each_turn_of_a_snapshot_has_its_files_whether_it_came_live_or_with_an_earlier_page() {
    for engine in ["v1", "v2"] {
        run(async {
            let sandbox = Sandbox::new();
            let runtime = sandbox.runtime().ws();
            let chat = open(&connect(&runtime).await, &sandbox, engine).await;
            let mut live = chat.follow().await.unwrap();
            make_file(&chat, &sandbox, "a").await;
            make_file(&chat, &sandbox, "b").await;
            chat.rewind("b").await.unwrap();
            let mut expected = vec![json!(["a", "a", false]), json!(["b", "b", true])];
            // More than the first page of records.
            for number in 0..22 {
                chat.send("say hi").id(number.to_string()).await.unwrap().result().await.unwrap();
                expected.push(json!([number.to_string(), null, false]));
            }
            assert_eq!(records(settled(&chat, &mut live).await), expected);

            let mut options = FollowOptions::default();
            options.turns = 1;
            let mut late = chat.follow_with(options).await.unwrap();
            assert_eq!(records(late.snapshot()), expected[23..]);
            while late.snapshot().has_earlier() {
                late.load_earlier(5).await.unwrap();
            }
            assert_eq!(records(late.snapshot()), expected);
            chat.undo_rewind().await.unwrap();
            assert_eq!(records(settled(&chat, &mut late).await)[1], json!(["b", "b", false]));
        });
    }
}

#[test]
fn a_worktree_with_uncommitted_work_is_deleted_only_by_force() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let client = connect(&runtime).await;
        let first = open(&client, &sandbox, "v2").await;
        sandbox.write("project/notes.md", "");
        first.commit("first").with(|params| params.paths = Some(vec![".".into()])).await.unwrap();
        let launch = Some(Launch::new("v2").cwd(first.info().await.unwrap().cwd));
        let params = ConversationOpenParams { launch, worktree: Some(Default::default()), ..Default::default() };
        let chat = Conversation::open(&client, params).await.unwrap();
        chat.set_checkpoints(false).await.unwrap();
        let info = chat.info().await.unwrap();
        let found = chat.find_files("nts").await.unwrap().items;
        assert_eq!((&found[0].uri, info.checkpoints), (&format!("file://{}/notes.md", info.cwd), false));
        fs::write(format!("{}/notes.md", info.cwd), "unsaved").unwrap();
        assert_eq!(chat.delete().await.unwrap_err().reason(), Some(Reason::UncommittedWork));
        chat.delete().with(|params| params.force = Some(true)).await.unwrap();
        assert!(!fs::exists(info.cwd).unwrap());
    });
}
