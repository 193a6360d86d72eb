//! Turns through a real runtime, over each transport.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use alwith_api::{Activity, ClientEvent, Launch, Reason, ResponseError, RuntimeClient, RuntimeEvent};
use serde_json::json;
use testkit::{DEADLINE, Puppet, Sandbox, TOKEN, process};
use tokio::process::Command;

use crate::scene::*;

#[test]
fn a_turn_streams_asks_and_ends_over_both_transports_in_both_versions() {
    run(async {
        for (engine, websocket) in [("v1", false), ("v2", false), ("v1", true), ("v2", true)] {
            let sandbox = Sandbox::new();
            let runtime = websocket.then(|| sandbox.runtime().ws());
            let client = match &runtime {
                Some(runtime) => connect(runtime).await,
                None => spawn(&sandbox).await,
            };
            let session = session(&client, Launch::new(engine)).await;
            let (mut events, mut text) = (client.events(), String::new());
            let mut turn = client.prompt("a", &session, "say 你好🙂; ask; stop max_tokens");
            while let Some(event) = events.recv_during(&mut turn).await {
                text += said(&event);
                if let ClientEvent::Runtime(RuntimeEvent::AcpAgentRequest { id, .. }) = event {
                    assert_eq!(client.run_states().await.unwrap()[0].session_id, session);
                    client.acp_respond("a", id, allow()).await.unwrap();
                }
            }
            assert_eq!(text, "你好🙂allow");
            assert_eq!(turn.await.unwrap().stop_reason.as_deref(), Some("max_tokens"));
            assert_eq!(client.run_states().await.unwrap()[0].state, Activity::Done);
        }
    });
}

#[test]
fn errors_keep_their_source() {
    run(async {
        let sandbox = Sandbox::new();
        let client = spawn(&sandbox).await;
        let unknown = client.start("a", Launch::new("none")).await.unwrap_err();
        assert_eq!((unknown.reason(), unknown.is_auth_required()), (Some(Reason::UnknownEngine), false));
        assert_eq!(client.request("nothing", None).await.unwrap_err().code, ResponseError::UNKNOWN_METHOD);

        client.start("a", Launch { args: Some(vec!["--auth".into()]), ..Launch::new("v2") }).await.unwrap();
        let login = client.session_new("a", "/").await.unwrap_err();
        assert!(login.is_auth_required());
        assert_eq!(login.data, Some(json!({"from": "scripted-agent"})));
        client.login("a", "key").await.unwrap();
        client.session_new("a", "/").await.unwrap();
    });
}

#[test]
fn closing_a_spawned_runtime_ends_its_agents_and_every_wait() {
    run(async {
        let sandbox = Sandbox::new();
        let client = spawn(&sandbox).await;
        let session = session(&client, Launch::new("v1")).await;
        let pid = client.agents().await.unwrap()[0].pid;
        let (mut events, turn) = (client.events(), client.prompt("a", &session, "hang").begin());
        assert_eq!(client.closed(), None);

        client.close(DEADLINE).await;
        assert!(client.exit_status().unwrap().success() && !process::is_alive(pid));
        turn.await.unwrap_err();
        assert_eq!(client.ping().await.unwrap_err().code, ResponseError::DISCONNECTED);
        let mut last = None;
        while let Some(event) = events.recv().await {
            last = Some(event);
        }
        assert_eq!(last, Some(ClientEvent::Closed { reason: client.closed().unwrap() }));
    });
}

#[test]
fn a_runtime_that_does_not_end_in_its_grace_is_killed() {
    run(async {
        let sandbox = Sandbox::new();
        let client = spawn(&sandbox).await;
        process::signal(client.pid().unwrap(), process::SIGSTOP);
        let ping = client.ping().begin();
        client.close(Duration::from_millis(50)).await;
        assert!(client.closed().unwrap().contains("SIGKILL"));
        assert_eq!(ping.await.unwrap_err().code, ResponseError::DISCONNECTED);
    });
}

#[test]
fn dropping_the_last_handle_ends_a_spawned_runtime() {
    run(async {
        let sandbox = Sandbox::new();
        let client = spawn(&sandbox).await;
        let (pid, mut connection) = (client.pid().unwrap(), client.connection());
        drop(client);
        connection.changed().await.unwrap();
        assert!(!process::is_alive(pid));
    });
}

#[test]
fn a_failed_start_or_connection_names_its_cause() {
    run(async {
        let sandbox = Sandbox::new();
        let missing = RuntimeClient::spawn(Command::new(sandbox.path("absent"))).await.unwrap_err();
        assert!(missing.kind() == ErrorKind::NotFound && missing.to_string().contains("absent"));
        let mut command = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", r#"{"x": {"comand": "y"}}"#).command;
        command.stderr(Stdio::piped());
        assert!(RuntimeClient::spawn(command.into()).await.unwrap_err().to_string().contains("comand"));
        let command = sandbox.runtime().args(["--listen", "ws://"]).command;
        assert!(RuntimeClient::spawn(command.into()).await.unwrap_err().to_string().contains("ready line of stdio"));

        let runtime = sandbox.runtime().ws();
        let url = runtime.url().to_owned();
        assert_eq!(RuntimeClient::connect(&url, "wrong").await.unwrap_err().kind(), ErrorKind::PermissionDenied);
        let http = RuntimeClient::connect(&url.replace("ws", "http"), TOKEN).await.unwrap_err();
        assert_eq!(http.kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn a_receiver_that_is_not_read_holds_nothing_up_and_later_gets_all_history() {
    run(async {
        let sandbox = Sandbox::new();
        let client = spawn(&sandbox).await;
        let session = session(&client, Launch::new("v1")).await;
        let mut events = client.events();
        // With `inbound` and `wire`, this is well over the receiver's 32 MiB.
        client.prompt("a", &session, "flood 200 80000").await.unwrap();

        let (mut words, mut dropped) = (String::new(), 0);
        while let Some(event) = events.recv_arrived().await {
            words.extend(said(&event).split_whitespace().map(|word| format!("{word} ")));
            if let ClientEvent::Runtime(RuntimeEvent::Lagged { dropped: count }) = event {
                dropped += count;
            }
        }
        assert_eq!(words, counted(200));
        assert!(dropped > 0, "the queue never filled");
    });
}

#[test]
fn replay_joins_history_to_a_running_turn() {
    run(async {
        let sandbox = Sandbox::new();
        let client = spawn(&sandbox).await;
        let session = session(&client, Launch::new("v2")).await;
        let mut early = client.events();
        let turn = client.prompt("a", &session, "flood 2500; ask; drip 300 1").begin();
        client.acp_respond("a", question(&mut early).await.id, allow()).await.unwrap();

        let mut events = client.events();
        events.replay("a", &session);
        let mut text = String::new();
        let mut turn = turn;
        while let Some(event) = events.recv_during(&mut turn).await {
            assert!(!matches!(event, ClientEvent::Runtime(RuntimeEvent::AcpAgentRequest { .. })), "it was answered");
            text += said(&event);
        }
        assert_eq!(text, format!("{}allow{}", counted(2500), counted(300)));
    });
}

#[test]
fn a_load_begins_a_new_numbering_that_is_no_repeat() {
    run(async {
        let sandbox = Sandbox::new();
        let client = spawn(&sandbox).await;
        let mut events = client.events();
        let session = session(&client, Launch::new("v1")).await;
        client.prompt("a", &session, "say once").await.unwrap();
        assert_eq!(heard(&mut events).await, "once");
        client.stop("a").await.unwrap();
        client.start("a", Launch::new("v1")).await.unwrap();
        client.session_load("a", &session, "/").await.unwrap();
        assert_eq!(heard(&mut events).await, "once");
    });
}

#[test]
fn json_that_serde_refuses_arrives_live_and_from_history() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let client = connect(&runtime).await;
        let mut live = client.events();
        let mut owner = runtime.connect();
        let mut puppet = Puppet::with_session(&mut owner, "a", 1, "s");
        let deep = format!("{}{}", "[".repeat(5_000), "]".repeat(5_000));
        let content = r#"{"type":"text","text":"[\"\ud83d"}"#;
        let update =
            format!(r#"{{"deep":{deep},"huge":1e999,"sessionUpdate":"agent_message_chunk","content":{content}}}"#);
        puppet.stdout(
            format!(r#"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"s","update":{update}}}}}"#)
                + "\n",
        );
        puppet.say("s", "!");

        let mut text = String::new();
        while !text.ends_with('!') {
            text += said(&live.recv().await.unwrap());
        }
        assert_eq!(text, "[\"\u{fffd}!");
        let mut stored = client.events();
        stored.replay("a", "s");
        assert_eq!(heard(&mut stored).await, text);
    });
}
