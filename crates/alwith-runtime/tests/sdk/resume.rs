//! A WebSocket client across cut sockets and killed runtimes.

use std::time::Duration;

use alwith_api::{Agents, ConnectOptions, Connection, Launch, Reason, ResponseError, RuntimeClient};
use testkit::{Proxy, Sandbox, TOKEN};

use crate::scene::*;

async fn reconnecting(client: &RuntimeClient) {
    client.connection().wait_for(|state| matches!(state, Connection::Reconnecting { .. })).await.unwrap();
}

#[test]
fn a_prompt_runs_once_whether_the_cut_came_before_or_after_it_was_read() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let proxy = Proxy::new(runtime.port());
        let (client, watcher) = (RuntimeClient::connect(&proxy.url(), TOKEN).await.unwrap(), connect(&runtime).await);
        let session = session(&client, Launch::new("v1")).await;
        let (mut events, mut watched) = (client.events(), watcher.events());

        proxy.hold_requests();
        let turn = client.prompt("a", &session, "say first").begin();
        watcher.ping().await.unwrap();
        proxy.cut();
        turn.await.unwrap();

        proxy.hold_replies();
        let turn = client.prompt("a", &session, "say second").begin();
        while said(&watched.recv().await.unwrap()) != "second" {}
        proxy.cut();
        turn.await.unwrap();

        client.prompt("a", &session, "say .").await.unwrap();
        assert_eq!(heard(&mut events).await, "firstsecond.");
    });
}

#[test]
fn a_stream_arrives_whole_through_many_cuts() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let proxy = Proxy::new(runtime.port());
        let client = RuntimeClient::connect(&proxy.url(), TOKEN).await.unwrap();
        let session = session(&client, Launch::new("v2")).await;
        let (mut events, mut text) = (client.events(), String::new());
        let mut turn = client.prompt("a", &session, "drip 500 2");
        while let Some(event) = events.recv_during(&mut turn).await {
            text += said(&event);
            if said(&event).ends_with("50 ") {
                proxy.cut();
            }
        }
        assert_eq!(turn.await.unwrap().stop_reason.as_deref(), Some("end_turn"));
        assert_eq!(text, counted(500));
    });
}

#[test]
fn a_turn_survives_two_kills_of_the_runtime() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let client = connect(&runtime).await;
        let session = session(&client, Launch::new("v1")).await;
        let pid = client.agents().await.unwrap()[0].pid;
        let (mut events, mut all) = (client.events(), client.events());
        let turn = client.prompt("a", &session, "drip 200 2; ask").begin();

        while said(&events.recv().await.unwrap()) != "20 " {}
        runtime.kill();
        let runtime = sandbox.runtime().ws();
        let request = question(&mut events).await;
        runtime.kill();
        let answer = client.acp_respond("a", request.id, allow()).begin();
        reconnecting(&client).await;
        let _runtime = sandbox.runtime().ws();

        answer.await.unwrap();
        assert_eq!(turn.await.unwrap().stop_reason.as_deref(), Some("end_turn"));
        assert_eq!(heard(&mut all).await, counted(200) + "allow");
        assert_eq!(client.agents().await.unwrap()[0].pid, pid);
    });
}

#[test]
fn a_silent_peer_is_dropped_and_a_quiet_one_is_kept() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let proxy = Proxy::new(runtime.port());
        let mut options = ConnectOptions::default();
        options.silence_timeout = Duration::from_secs(3);
        let client = RuntimeClient::connect_with(&proxy.url(), TOKEN, options).await.unwrap();
        let session = session(&client, Launch::new("v1")).await;
        let connection = client.connection();
        client.prompt("a", &session, "sleep 3500").await.unwrap();
        assert!(!connection.has_changed().unwrap());

        proxy.stall();
        client.prompt("a", &session, "say still mine").await.unwrap();
        assert!(connection.has_changed().unwrap());
    });
}

#[test]
fn a_wiped_runtime_fails_what_was_open_ends_the_agents_and_voids_the_numbers() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let (client, address) = (connect(&runtime).await, format!("127.0.0.1:{}", runtime.port()));
        let agent = Agents::new(client.clone(), info()).start("a", Launch::new("v1")).await.unwrap();
        let session = client.session_new("a", "/").await.unwrap().session_id;
        let mut events = client.events();
        let turn = client.prompt("a", &session, "flood 20; ask").begin();
        question(&mut events).await;

        runtime.kill();
        let _runtime =
            sandbox.runtime().args(["--addr", &address]).env("ALWITH_RUNTIME_JOURNAL", sandbox.path("new")).ws();
        assert_eq!(turn.await.unwrap_err().code, ResponseError::DISCONNECTED);
        assert!(agent.exited().await.reason.is_some());

        client.start("a", Launch::new("v1")).await.unwrap();
        client.session_resume("a", &session, "/").await.unwrap();
        client.prompt("a", &session, "say again").await.unwrap();
        assert_eq!(heard(&mut events).await, "again");
    });
}

#[test]
fn a_client_gives_up_when_its_patience_ends() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let mut options = ConnectOptions::default();
        options.give_up_after = Duration::from_millis(100);
        let client = RuntimeClient::connect_with(runtime.url(), TOKEN, options).await.unwrap();
        runtime.kill();
        assert_eq!(client.ping().await.unwrap_err().code, ResponseError::DISCONNECTED);
        assert!(client.wait_closed().await.contains("gave up"));
    });
}

#[test]
fn a_request_that_closes_the_socket_is_not_sent_for_ever() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().args(["--max-frame", "65536"]).ws();
        let client = connect(&runtime).await;
        let (huge, small) = (client.send("a", "x".repeat(17 << 20)).begin(), client.ping().begin());
        assert_eq!(huge.await.unwrap_err().reason(), Some(Reason::Limit));
        small.await.unwrap();
    });
}

#[test]
fn a_slow_line_is_no_silence_in_either_direction() {
    const RATE: usize = 512 * 1024;
    run(async {
        let sandbox = Sandbox::new();
        // This runtime sends no pings of its own that the client could take for life.
        let runtime = sandbox.runtime().args(["--silence-timeout", "1h"]).ws();
        let proxy = Proxy::new(runtime.port());
        let mut options = ConnectOptions::default();
        options.silence_timeout = Duration::from_secs(2);
        let client = RuntimeClient::connect_with(&proxy.url(), TOKEN, options).await.unwrap();
        client.subscribe(Some(&["acpNotification"])).await.unwrap();
        let session = session(&client, Launch::new("v1")).await;
        let connection = client.connection();
        let mut events = client.events();

        proxy.throttle(RATE);
        let text = "é".repeat(3 * RATE / 2);
        client.prompt("a", &session, format!("say {text}")).await.unwrap();
        assert!(heard(&mut events).await == text);
        assert!(!connection.has_changed().unwrap());
    });
}

#[test]
fn a_machines_sleep_does_not_count_towards_giving_up() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let mut options = ConnectOptions::default();
        options.give_up_after = Duration::from_secs(2);
        let client = RuntimeClient::connect_with(runtime.url(), TOKEN, options).await.unwrap();
        runtime.kill();
        reconnecting(&client).await;
        // The client has only this thread, so for it the clock jumps.
        std::thread::sleep(Duration::from_secs(3));
        let _runtime = sandbox.runtime().ws();
        client.ping().await.unwrap();
    });
}
