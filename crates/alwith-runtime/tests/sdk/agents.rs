//! `Agents` over the real runtime.

use alwith_api::{Activity, AgentError, AgentEvent, AgentRequests, Agents, Launch, Reason};
use futures_util::future::join_all;
use serde_json::json;
use testkit::{DEADLINE, Sandbox, process};

use crate::scene::*;

#[test]
fn the_handshake_offers_the_capabilities_given() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let mut watcher = runtime.connect();
        watcher.catch_up();
        let agents = Agents::new(connect(&runtime).await, info()).with_capabilities(json!({"terminal": true}));
        agents.start("a", Launch::new("v1")).await.unwrap();
        let offer = testkit::parse(watcher.event("outbound")["line"].as_str().unwrap());
        assert_eq!(offer["params"]["clientCapabilities"]["terminal"], true);
    });
}

#[test]
fn a_second_client_takes_over_an_open_permission_that_a_watcher_cannot_answer() {
    run(async {
        for engine in ["v1", "v2"] {
            let sandbox = Sandbox::new();
            let runtime = sandbox.runtime().ws();
            let (first, watcher, second) = (connect(&runtime).await, connect(&runtime).await, connect(&runtime).await);
            let mut watched = watcher.events();
            let session = session(&first, Launch::new(engine)).await;
            drop(first.prompt("a", &session, "ask").begin());
            let seen = question(&mut watched).await;
            first.close(DEADLINE).await;
            assert_eq!(watcher.acp_respond("a", seen.id, allow()).await.unwrap_err().reason(), Some(Reason::NotOwner));

            let agents = Agents::new(second.clone(), info());
            let mut attached = agents.attach(&session).await.unwrap().unwrap();
            assert_eq!((attached.agent.engine(), attached.info.pending_agent_requests.len()), (engine, 1));
            let mut requests = AgentRequests::new();
            assert_eq!(requests.receive_all(attached.info.pending_agent_requests), []);
            let key = requests.pending()[0].key.clone();
            let answer = requests.select(&key, "allow").unwrap();
            attached.agent.respond(answer.clone()).await.unwrap();
            attached.agent.respond(answer).await.expect("a second answer is no failure");

            attached.agent.prompt(&session, "say !").await.unwrap();
            let mut text = String::new();
            while let Some(event) = attached.events.recv_arrived().await {
                match event {
                    AgentEvent::Notification { params, .. } => text += chunk(&params),
                    event => assert!(matches!(event, AgentEvent::Settled { .. }), "{event:?}"),
                }
            }
            assert_eq!(text, "allow!");
            assert_eq!(second.run_states().await.unwrap()[0].state, Activity::Done);
            assert_eq!(agents.attach(&session).await.unwrap().unwrap().agent, attached.agent);
            assert!(agents.attach("unknown").await.unwrap().is_none());
        }
    });
}

#[test]
fn one_id_never_has_two_processes() {
    run(async {
        let sandbox = Sandbox::new();
        let agents = Agents::new(spawn(&sandbox).await, info());
        let mut exits = agents.exits();
        let (first, second) = tokio::join!(agents.start("a", Launch::new("v1")), agents.start("a", Launch::new("v1")));
        assert!(matches!(second, Err(AgentError::Request(error)) if error.reason() == Some(Reason::AgentRunning)));
        let (first, pid) = (first.unwrap(), agents.port().agents().await.unwrap()[0].pid);

        let replaced = join_all((0..20).map(|_| agents.replace("a", Launch::new("v2")))).await;
        let replaced: Vec<_> = replaced.into_iter().map(Result::unwrap).collect();
        assert!(!process::is_alive(pid));
        for old in [&first].into_iter().chain(&replaced[..19]) {
            assert_eq!(exits.recv().await.unwrap(), *old);
            assert!(matches!(old.request("_echo", json!({})).await, Err(AgentError::Gone(_))));
            assert_eq!(old.events().recv().await, None);
            old.stop().await.unwrap();
        }
        assert_eq!(replaced[19].request("_echo", json!({"n": 1})).await.unwrap(), json!({"n": 1}));
        assert_eq!(agents.get("a").as_ref(), Some(&replaced[19]));
        assert!(exits.is_empty());
    });
}

#[test]
fn an_exit_fails_open_requests_with_the_last_stderr_lines() {
    run(async {
        let sandbox = Sandbox::new();
        let agents = Agents::new(spawn(&sandbox).await, info());
        let agent = agents.start("a", Launch::new("v2")).await.unwrap();
        let session = agents.port().session_new("a", "/").await.unwrap().session_id;
        let (open, turn) =
            tokio::join!(agent.request("_hang", None), agent.prompt(&session, "stderr out of luck; exit 7"));
        let gone = agent.exited().await;
        assert_eq!((gone.code, &gone.stderr), (Some(7), &vec!["out of luck".to_owned()]));
        assert_eq!(open, Err(AgentError::Gone(gone.clone())));
        assert_eq!(turn, Err(AgentError::Gone(gone)));

        let quitter = Launch { args: Some(vec!["--exit".into(), "3".into()]), ..Launch::new("v1") };
        assert!(agents.start("a", quitter).await.unwrap_err().to_string().contains("giving up"));
        agents.start("a", Launch::new("v1")).await.unwrap();
    });
}

#[test]
fn a_lost_runtime_ends_its_agents() {
    run(async {
        let sandbox = Sandbox::new();
        let agents = Agents::new(spawn(&sandbox).await, info());
        let agent = agents.start("a", Launch::new("v1")).await.unwrap();
        process::signal(agents.port().pid().unwrap(), process::SIGKILL);
        assert!(matches!(agent.request("_hang", None).await, Err(AgentError::Gone(_))));
        assert!(agent.exited().await.reason.unwrap().contains("SIGKILL"));
    });
}
