//! `Conversation`, on the scripted agent.

use alwith_api::*;
use serde_json::{Value, json};
use testkit::{Sandbox, parse};

use crate::scene::{connect, counted, run};

pub async fn open(client: &RuntimeClient, key: &str, launch: impl Into<Option<Launch>>) -> Conversation {
    let launch = launch.into().map(|launch| launch.cwd("/"));
    let params =
        ConversationOpenParams { key: Some(key.into()), launch, checkpoints: Some(false), ..Default::default() };
    Conversation::open(client, params).await.unwrap()
}

pub async fn say(chat: &Conversation, prompt: &str) -> String {
    let turn = chat.send(prompt).await.unwrap().result().await.unwrap();
    assert_eq!(turn.state, TurnState::Completed, "{turn:?}");
    turn.text.unwrap()
}

/// Each turn as `[prompt]answer`.
pub fn outline(turns: Vec<session::Turn>) -> Vec<String> {
    let line = |turn: &session::Turn| {
        let answer: String = turn.entries.iter().map(|entry| entry.item.text()).collect();
        format!("[{}]{answer}", turn.prompt.map(|prompt| prompt.text()).unwrap_or_default())
    };
    turns.iter().map(line).collect()
}

/// Reads all that has happened so far, and gives the snapshot.
pub async fn settled<'a>(chat: &Conversation, follower: &'a mut Follower) -> &'a ConversationSnapshot {
    let version = chat.info().await.unwrap().version;
    follower.wait_for(|snapshot| snapshot.info.version >= version).await.unwrap();
    while follower.recv_arrived().await.unwrap().is_some() {}
    follower.snapshot()
}

/// All that a snapshot shows, less the times, which each client takes from its own clock.
fn drawn(snapshot: &ConversationSnapshot) -> Value {
    fn timeless(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|name, _| !["at", "startedAt", "endedAt"].contains(&name.as_str()));
                fields.values_mut().for_each(timeless);
            }
            Value::Array(items) => items.iter_mut().for_each(timeless),
            _ => {}
        }
    }
    let options = snapshot.session().map(|session| &session.config_options);
    let mut drawn = json!([snapshot.info, snapshot.waiting, snapshot.turns(), options]);
    timeless(&mut drawn);
    drawn
}

fn prompts(turns: &[TurnInfo]) -> Vec<String> {
    turns.iter().map(|turn| session::text_of(turn.prompt.as_ref().unwrap())).collect()
}

#[test]
fn three_turns_outlive_their_client_and_a_kill_of_the_runtime() {
    run(async {
        let sandbox = Sandbox::new();
        let record = sandbox.path("frames");
        let engines = json!({"v2": {"command": testkit::agent_binary(), "args": ["--acp", "2", "--record", record]}});
        let launch = || sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).ws();
        let runtime = launch();
        let client = connect(&runtime).await;
        let chat = open(&client, "job", Launch::new("v2")).await;
        let first = format!("say one; wait {}", sandbox.path("go").display());
        let scripts = [first.as_str(), "say two", "say three"];
        for (id, script) in ["1", "2", "3"].into_iter().zip(scripts) {
            chat.send(script).id(id).await.unwrap();
        }
        let mut follower = chat.follow().await.unwrap();
        follower.wait_for(|snapshot| outline(snapshot.turns()).concat().ends_with("]one")).await.unwrap();
        client.close(testkit::DEADLINE).await;
        runtime.kill();
        sandbox.write("go", "");

        let runtime = launch();
        let chat = open(&connect(&runtime).await, "job", None).await;
        chat.send("say two").id("2").await.unwrap();
        for (id, text) in [("1", "one"), ("2", "two"), ("3", "three")] {
            let turn = chat.turn(id).result().await.unwrap();
            assert_eq!((turn.state, turn.text.as_deref()), (TurnState::Completed, Some(text)));
        }
        let frames = std::fs::read_to_string(&record).unwrap();
        let frames = frames.lines().map(|line| parse(parse(line)["line"].as_str().unwrap()));
        let prompted = frames.filter(|frame| frame["method"] == "session/prompt");
        assert_eq!(prompted.map(|frame| frame["params"]["prompt"][0]["text"].clone()).collect::<Vec<_>>(), scripts);
    });
}

#[test]
fn two_clients_share_a_conversation_across_a_switch_and_end_with_the_same_snapshot() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let desktop = open(&connect(&runtime).await, "chat", Launch::new("v1")).await;
        let phone = open(&connect(&runtime).await, "chat", None).await;
        let mut on_desktop = desktop.follow().await.unwrap();
        let mut on_phone = phone.follow().await.unwrap();

        let asking = desktop.send("ask").await.unwrap();
        let asked = on_phone.wait_for(|snapshot| !snapshot.info.questions.is_empty()).await.unwrap();
        let question = asked.info.questions[0].question_id.clone();
        phone.answer(&question, "allow").with(|params| params.by = Some("phone".into())).await.unwrap();
        assert_eq!(desktop.answer(&question, "reject").await.unwrap_err().reason(), Some(Reason::RequestSettled));
        assert_eq!(asking.result().await.unwrap().answers[0].by, "phone");

        let hanging = phone.send("say busy; hang").await.unwrap();
        on_desktop.wait_for(|snapshot| outline(snapshot.turns()).concat().ends_with("]busy")).await.unwrap();
        for id in ["a", "b", "c"] {
            phone.send(id).id(id).await.unwrap();
        }
        desktop.edit("a", "edited").await.unwrap();
        desktop.reorder(["c"]).await.unwrap();
        assert!(desktop.withdraw("b").await.unwrap());
        assert_eq!(prompts(&settled(&phone, &mut on_phone).await.waiting), ["c", "edited"]);
        assert_eq!(prompts(&desktop.cancel().await.unwrap()), ["c", "edited"]);
        assert_eq!(hanging.result().await.unwrap().state, TurnState::Cancelled);

        phone.switch(Launch::new("v2")).await.unwrap();
        desktop.send("; say after").await.unwrap().result().await.unwrap();
        desktop.set_title("Ours").await.unwrap();
        phone.set_label("user", Some("u7")).await.unwrap();
        phone.set_option("model", "large").await.unwrap();
        let rules = [alwith_api::Rule::deny().command("git push")];
        phone.set_rules(rules.clone()).await.unwrap();
        phone.mark_read().await.unwrap();

        let snapshot = settled(&desktop, &mut on_desktop).await;
        let info = &snapshot.info;
        assert_eq!((&*info.conversation_id, &*info.engine, &*info.title), (phone.id(), "v2", "Ours"));
        assert_eq!((&info.owner, info.unread, &*info.labels["user"]), (&None, false, "u7"));
        assert_eq!(info.rules, rules);
        let turns = outline(snapshot.turns());
        assert_eq!(turns[..2], ["[ask]allow", "[say busy; hang]busy"]);
        assert!(turns.len() == 3 && turns[2].starts_with("[; say after]"), "{turns:?}");
        assert_eq!(drawn(settled(&phone, &mut on_phone).await), drawn(snapshot));
        assert_eq!(drawn(phone.follow().await.unwrap().snapshot()), drawn(snapshot));

        desktop.delete().await.unwrap();
        assert_eq!(on_phone.wait_for(|_| false).await.unwrap_err().reason(), Some(Reason::NoConversation));
    });
}

#[test]
fn a_follower_gets_each_update_once_through_a_kill_and_a_new_agent() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let chat = open(&connect(&runtime).await, "chat", Launch::new("v1")).await;
        let mut follower = chat.follow().await.unwrap();
        let turn = chat.send("drip 200 2").await.unwrap();
        follower.wait_for(|snapshot| outline(snapshot.turns()).concat().contains(" 20 ")).await.unwrap();
        runtime.kill();
        let _runtime = sandbox.runtime().ws();
        let mut late = chat.follow().await.unwrap();
        turn.result().await.unwrap();
        chat.stop().await.unwrap();
        say(&chat, "say again").await;
        let expected = [format!("[drip 200 2]{}", counted(200)), "[say again]again".into()];
        assert_eq!(outline(settled(&chat, &mut follower).await.turns()), expected);
        assert_eq!(outline(settled(&chat, &mut late).await.turns()), expected);
    });
}

#[test]
fn a_follower_that_falls_far_behind_misses_nothing() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let chat = open(&connect(&runtime).await, "chat", Launch::new("v1")).await;
        chat.wake().await.unwrap();
        let mut follower = chat.follow().await.unwrap();
        chat.send("image 12000000; image 12000000; image 12000000; flood 5").await.unwrap().result().await.unwrap();
        let snapshot = settled(&chat, &mut follower).await;
        assert!(outline(snapshot.turns())[0].ends_with(&format!("]{}", counted(5))));
        assert_eq!(outline(chat.follow().await.unwrap().snapshot().turns()), outline(snapshot.turns()));
    });
}

#[test]
fn earlier_turns_are_read_only_when_asked_for() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let chat = open(&connect(&runtime).await, "chat", Launch::new("v2")).await;
        for word in ["a", "b", "c", "d"] {
            say(&chat, word).await;
        }
        let mut options = FollowOptions::default();
        options.turns = 2;
        let mut follower = chat.follow_with(options).await.unwrap();
        assert_eq!(outline(follower.snapshot().turns()), ["[c]c", "[d]d"]);
        assert!(follower.snapshot().has_earlier() && !follower.snapshot().session().unwrap().config_options.is_empty());
        follower.load_earlier(10).await.unwrap();
        say(&chat, "e").await;
        let snapshot = settled(&chat, &mut follower).await;
        assert_eq!(outline(snapshot.turns()), ["[a]a", "[b]b", "[c]c", "[d]d", "[e]e"]);
        assert!(!snapshot.has_earlier());
    });
}

#[test]
fn a_subagent_is_followed_live_and_read_from_history() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let mut app = runtime.connect();
        let mut puppet = testkit::Puppet::with_session(&mut app, "a", 2, "parent");
        let params = ConversationOpenParams { session_id: Some("parent".into()), ..Default::default() };
        let chat = Conversation::open(&connect(&runtime).await, params).await.unwrap();
        let mut live = chat.follow().await.unwrap();
        puppet.update("parent", json!({"sessionUpdate": "subagent_update", "sessionId": "child", "title": "Scout"}));
        puppet.say("child", "found");
        let has_said = |text: &'static str| {
            move |snapshot: &ConversationSnapshot| snapshot.turns_of("child").is_some_and(|it| outline(it) == [text])
        };
        live.wait_for(has_said("[]found")).await.unwrap();
        let mut later = chat.follow().await.unwrap();
        assert!(has_said("[]found")(later.snapshot()));
        puppet.say("child", " it");
        for follower in [&mut live, &mut later] {
            let snapshot = follower.wait_for(has_said("[]found it")).await.unwrap();
            assert_eq!(snapshot.session_of("child").unwrap().title.as_deref(), Some("Scout"));
        }
    });
}

#[test]
fn the_launch_is_given_again_after_a_restart() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let launch = Launch { env: Some([("SECRET".into(), "hunter2".into())].into()), ..Launch::new("v1") };
        let chat = open(&connect(&runtime).await, "chat", launch).await;
        say(&chat, "hello").await;
        chat.stop().await.unwrap();
        runtime.kill();
        let _runtime = sandbox.runtime().ws();
        assert_eq!(say(&chat, "env SECRET").await, "hunter2");
    });
}

#[test]
fn a_turn_waits_for_a_login_and_a_claim_keeps_others_out() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let launch = Launch { args: Some(vec!["--auth".into()]), ..Launch::new("v2") };
        let chat = open(&connect(&runtime).await, "chat", launch).await;
        let turn = chat.send("say in").await.unwrap();
        chat.follow().await.unwrap().wait_for(|snapshot| snapshot.info.login.is_some()).await.unwrap();
        chat.login("key").await.unwrap();
        assert_eq!(turn.result().await.unwrap().text.as_deref(), Some("in"));

        let other = open(&connect(&runtime).await, "chat", None).await;
        chat.claim().await.unwrap();
        assert_eq!(other.send("mine").await.unwrap_err().reason(), Some(Reason::NotOwner));
        other.claim().with(|params| params.force = Some(true)).await.unwrap();
        assert_eq!(say(&other, "mine").await, "mine");
    });
}

#[test]
fn a_client_that_follows_one_conversation_is_sent_nothing_of_the_others() {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    run(async {
        let sandbox = Sandbox::new();
        let mut command = tokio::process::Command::from(sandbox.runtime().command);
        command.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped());
        let mut runtime = command.spawn().unwrap();
        let mut lines = BufReader::new(runtime.stdout.take().unwrap()).lines();
        let (reader, mut tap) = tokio::io::duplex(1 << 16);
        let (heard, mut wire) = tokio::sync::mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let _ = heard.send(parse(&line));
                let _ = tap.write_all(format!("{line}\n").as_bytes()).await;
            }
        });
        let client = RuntimeClient::over(reader, runtime.stdin.take().unwrap());
        let shown = open(&client, "shown", Launch::new("v1")).await;
        let other = open(&client, "other", Launch::new("v1")).await;
        let mut follower = shown.follow().await.unwrap();
        let mut events_sent = || {
            let lines = std::iter::from_fn(|| wire.try_recv().ok());
            lines.filter(|line| line["type"].is_string()).collect::<Vec<_>>()
        };
        events_sent();
        say(&other, "flood 50").await;
        assert_eq!(events_sent(), [Value::Null; 0]);
        say(&shown, "mine").await;
        assert_eq!(outline(settled(&shown, &mut follower).await.turns()), ["[mine]mine"]);
        assert!(events_sent().iter().all(|event| event["type"] != "runStates" && event["type"] != "wire"));

        let mut everything = client.events();
        say(&other, "theirs").await;
        assert_eq!(crate::scene::heard(&mut everything).await, "theirs");
        drop(everything);
        client.ping().await.unwrap();
        events_sent();
        say(&other, "flood 50").await;
        assert_eq!(events_sent(), [Value::Null; 0]);
    });
}

#[test]
fn a_conversation_sleeps_when_it_is_told_to() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let chat = open(&connect(&runtime).await, "k", Launch::new("v2")).await;
        assert_eq!(chat.info().await.unwrap().sleep_after_ms, SleepAfter::Millis(900_000));
        chat.set_sleep_after(SleepAfter::Never).await.unwrap();
        assert_eq!(chat.info().await.unwrap().sleep_after_ms, SleepAfter::Never);

        say(&chat, "one").await;
        let mut follower = chat.follow().await.unwrap();
        chat.set_sleep_after(std::time::Duration::from_millis(10)).await.unwrap();
        follower.wait_for(|snapshot| snapshot.info.state == ConversationState::Asleep).await.unwrap();
        assert_eq!(say(&chat, "two").await, "two");
    });
}
