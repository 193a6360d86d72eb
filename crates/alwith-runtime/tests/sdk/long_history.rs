//! What a `Follower` reads of a long or bulky history.

use alwith_api::*;
use serde_json::{Value, json};
use testkit::Sandbox;

use crate::conversations::{open, outline, say};
use crate::scene::{connect, run};

async fn replayed(chat: &Conversation, edit: impl FnOnce(&mut FollowOptions)) -> (Value, Vec<Value>) {
    let mut options = FollowOptions::default();
    options.replay = true;
    edit(&mut options);
    let mut follower = chat.follow_with(options).await.unwrap();
    let turns = json!(follower.snapshot().turns());
    let mut updates = Vec::new();
    while let Some(change) = follower.recv_arrived().await.unwrap() {
        if let ConversationChange::Update { update, .. } = change {
            updates.push(update);
        }
    }
    (turns, updates)
}

#[test]
fn history_is_read_in_compact_form_and_shows_the_same() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let chat = open(&connect(&runtime).await, "job", Launch::new("v2")).await;
        say(&chat, "flood 100; resend 100").await;
        let (compact_turns, compact) = replayed(&chat, |_| {}).await;
        let (full_turns, full) = replayed(&chat, |options| options.compact = false).await;
        assert_eq!(compact_turns, full_turns);
        assert!(compact.len() < 20 && full.len() > 200, "{} and {} updates", compact.len(), full.len());
    });
}

#[test]
fn a_large_image_is_fetched_when_it_is_wanted() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let chat = open(&connect(&runtime).await, "job", Launch::new("v1")).await;
        say(&chat, "image 300000").await;
        let (_, updates) = replayed(&chat, |_| {}).await;
        let link = updates.iter().map(|update| &update["content"]).find(|block| is_deferred(block)).unwrap();
        let image = chat.fetch_content(link["uri"].as_str().unwrap()).await.unwrap();
        assert_eq!(image["data"], "A".repeat(300_000));
        let (_, inline) = replayed(&chat, |options| options.max_inline = None).await;
        assert!(inline.iter().any(|update| update["content"] == image));
    });
}

#[test]
fn the_snapshot_tells_that_earlier_turns_were_removed() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().args(["--max-session-history", "1MiB"]).ws();
        let chat = open(&connect(&runtime).await, "job", Launch::new("v2")).await;
        say(&chat, "say first").await;
        assert!(!chat.follow().await.unwrap().snapshot().earlier_removed());
        let follower = loop {
            say(&chat, "noise 20 16000").await;
            let follower = chat.follow().await.unwrap();
            if !outline(follower.snapshot().turns())[0].starts_with("[say first]") {
                break follower;
            }
        };
        assert!(follower.snapshot().earlier_removed());
    });
}

#[test]
fn damage_in_the_history_of_a_subagent_is_reported() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let mut app = runtime.connect();
        let mut puppet = testkit::Puppet::with_session(&mut app, "a", 2, "parent");
        puppet.update("parent", json!({"sessionUpdate": "subagent_update", "sessionId": "child"}));
        puppet.say("child", "found");
        puppet.flush(&mut app);
        runtime.kill();
        let damage = "UPDATE log SET body = zeroblob(length(body)) WHERE session = 'child' AND numbered";
        assert_eq!(rusqlite::Connection::open(sandbox.path("state/journal.db")).unwrap().execute(damage, []), Ok(1));

        let runtime = sandbox.runtime().ws();
        let params = ConversationOpenParams { session_id: Some("parent".into()), ..Default::default() };
        let chat = Conversation::open(&connect(&runtime).await, params).await.unwrap();
        assert_eq!(chat.follow().await.unwrap_err().reason(), Some(Reason::Storage));
    });
}
