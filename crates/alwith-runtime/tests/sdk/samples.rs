//! The samples of docs/rust.md, run as they are printed there.

use std::error::Error;
use std::time::Duration;

use alwith_api::process::{HideConsoleExt, login_shell_path, sidecar};
use alwith_api::*;
use serde_json::json;
use testkit::{Sandbox, TOKEN, runtime_binary};
use tokio::process::Command;

use crate::scene::{self, run};
use crate::{conversations, workspaces};

/// Run by e2e/real, with each real agent.
const EXAMPLE: &str = include_str!("../../../alwith-api/examples/conversation.rs");

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[test]
fn every_sample_in_the_docs_is_in_this_file() {
    let squeeze = |code: &str| code.split_whitespace().collect::<String>();
    let (docs, here) =
        (include_str!("../../../../docs/rust.md"), squeeze(&[include_str!("samples.rs"), EXAMPLE].concat()));
    let samples: Vec<_> = docs.split("```rust\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(!samples.is_empty());
    for sample in samples {
        assert!(here.contains(&squeeze(sample)), "no test runs this sample:\n{sample}");
    }
}

async fn following(chat: &Conversation) -> Outcome<Vec<String>> {
    let mut follower = chat.follow().await?;
    let turn = chat.send("ask").await?;
    while let Some(change) = follower.recv().await? {
        match change {
            ConversationChange::Info => {
                if let Some(question) = follower.snapshot().info.questions.first() {
                    // An application asks its user here. It fails if somebody has answered already.
                    let _ = chat.answer(&question.question_id, "allow").await;
                }
            }
            ConversationChange::Turn(changed) if changed.turn_id == turn.id() && changed.state.has_ended() => break,
            _ => {}
        }
    }
    let turns = follower.snapshot().turns();
    Ok(conversations::outline(turns))
}

#[test]
fn the_follower_answers_and_has_the_whole_turn() {
    run(async {
        let sandbox = Sandbox::new();
        let chat = conversations::open(&scene::spawn(&sandbox).await, "chat", Launch::new("v2")).await;
        assert_eq!(following(&chat).await.unwrap(), ["[ask]allow"]);
    });
}

async fn reviewing(chat: &Conversation, turn_id: &str) -> Outcome<CommitResult> {
    let changes = chat.changes().with(|params| params.turn_id = Some(turn_id.into())).await?;
    for file in &changes.files {
        let diff = chat.diff(&file.path).with(|params| params.turn_id = Some(turn_id.into())).await?;
        println!("{}", diff.patch.as_deref().unwrap_or("(binary, or too large)"));
    }
    chat.rewind(turn_id).await?; // The files are as they were, and the agent has forgotten the turn.
    chat.undo_rewind().await?;
    let made = chat.commit("Fix the failing test").await?;
    Ok(made)
}

#[test]
fn a_turn_is_reviewed_rewound_brought_back_and_committed() {
    run(async {
        let sandbox = Sandbox::new();
        let chat = workspaces::open(&scene::spawn(&sandbox).await, &sandbox, "v2").await;
        workspaces::make_file(&chat, &sandbox, "fix").await;
        assert_eq!(reviewing(&chat, "fix").await.unwrap().paths, ["fix"]);
    });
}

async fn first_program(url: &str, token: &str, cwd: &str) -> Outcome<PromptResult> {
    let client = RuntimeClient::connect(url, token).await?;
    client.start("codex", Launch::new("codex").cwd(cwd)).await?;
    let session = client.session_new("codex", cwd).await?;
    let turn = client.prompt("codex", &session.session_id, "你好").await?;
    println!("{:?}", turn.stop_reason);
    Ok(turn)
}

#[test]
fn the_first_program_runs() {
    run(async {
        let sandbox = Sandbox::new();
        let engines = json!({"codex": sandbox.engines()["v2"]}).to_string();
        let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines).ws();
        assert_eq!(first_program(runtime.url(), TOKEN, "/").await.unwrap().stop_reason.as_deref(), Some("end_turn"));
    });
}

async fn streaming(command: Command, cwd: &str) -> Outcome<(String, PromptResult, Vec<HistoryEntry>)> {
    let client = RuntimeClient::spawn(command).await?;
    client.start("chat", Launch::new("demo").cwd(cwd)).await?;
    let session_id = client.session_new("chat", cwd).await?.session_id;

    let mut answer = String::new();
    let mut events = client.events();
    let mut turn = client.prompt("chat", &session_id, "What is here?");
    while let Some(event) = events.recv_during(&mut turn).await {
        match event {
            ClientEvent::Runtime(RuntimeEvent::AcpNotification { params, .. })
                if params["update"]["sessionUpdate"] == "agent_message_chunk" =>
            {
                answer += params["update"]["content"]["text"].as_str().unwrap_or_default();
            }
            ClientEvent::Runtime(RuntimeEvent::AcpAgentRequest { id, .. }) => {
                let allow = json!({"outcome": {"outcome": "selected", "optionId": "allow"}});
                client.acp_respond("chat", id, allow).await?;
            }
            _ => {}
        }
    }
    let result = turn.await?;

    let page = client.session_events(&session_id).with(|params| params.limit = Some(10)).await?;
    client.close(Duration::from_secs(5)).await;
    Ok((answer, result, page))
}

#[test]
fn a_turn_of_the_demo_engine_streams() {
    run(async {
        let sandbox = Sandbox::new();
        let cwd = sandbox.write("project/笔记.txt", "").with_file_name("");
        let command = sandbox.runtime().without("ALWITH_RUNTIME_ENGINES").command.into();
        let (answer, result, page) = streaming(command, cwd.to_str().unwrap()).await.unwrap();
        assert!(answer.contains("no model and no key") && answer.contains("**1 file**: `笔记.txt`"), "{answer}");
        assert_eq!((result.stop_reason.as_deref(), page.len()), (Some("end_turn"), 10));
    });
}

async fn second_program(client: RuntimeClient, session_id: &str, launch: Launch, cwd: &str) -> Outcome<PromptResult> {
    let other_launch = Launch::new("v1");
    let agents = Agents::new(client.clone(), json!({"name": "my-app", "version": "1.0"}));
    let mut requests = AgentRequests::new();
    let (agent, mut events) = match agents.attach(session_id).await? {
        Some(attached) => {
            for refusal in requests.receive_all(attached.info.pending_agent_requests) {
                attached.agent.respond(refusal).await?;
            }
            (attached.agent, attached.events)
        }
        None => {
            let agent = agents.start("chat-1", launch).await?;
            let events = agent.events();
            client.session_load("chat-1", session_id, cwd).await?;
            (agent, events)
        }
    };

    let mut turn = std::pin::pin!(agent.prompt(session_id, "ask"));
    let result = loop {
        while let Some(request) = requests.pending().first().cloned() {
            // An application asks its user here.
            let option = request.option_of_kind("allow_once").ok_or("nothing to allow")?;
            agent.respond(requests.select(&request.key, option)?).await?;
        }
        tokio::select! {
            result = &mut turn => break result?,
            Some(event) = events.recv() => if let Some(answer) = requests.accept(&event) {
                agent.respond(answer).await?;
            },
        }
    };
    agents.replace(agent.agent_id(), other_launch).await?;
    assert!(agent.gone().is_some());
    Ok(result)
}

#[test]
fn the_second_program_runs_on_both_branches() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let first = scene::connect(&runtime).await;
        let (session, mut events) = (scene::session(&first, Launch::new("v2")).await, first.events());
        drop(first.prompt("a", &session, "ask").begin());
        scene::question(&mut events).await;
        for held in [true, false] {
            assert_eq!(first.agent_for_session(&session).await.unwrap().is_some(), held);
            let turn = second_program(scene::connect(&runtime).await, &session, Launch::new("v2"), "/").await.unwrap();
            assert_eq!(turn.stop_reason.as_deref(), Some("end_turn"));
        }
    });
}

async fn watching(client: &RuntimeClient, session_id: &str) -> Outcome<Events> {
    let mut events = client.events();
    let agent_id = client.agent_for_session(session_id).await?.unwrap_or_default();
    events.replay(agent_id, session_id);
    Ok(events)
}

#[test]
fn a_watcher_gets_the_past_and_the_present() {
    run(async {
        let sandbox = Sandbox::new();
        let client = scene::spawn(&sandbox).await;
        let session = scene::session(&client, Launch::new("v1")).await;
        client.prompt("a", &session, "say past").await.unwrap();
        let mut events = watching(&client, &session).await.unwrap();
        client.prompt("a", &session, "say present").await.unwrap();
        assert_eq!(scene::heard(&mut events).await, "pastpresent");
    });
}

#[test]
fn the_module_sample_serves() {
    run(async {
        let sandbox = Sandbox::new();
        let (client, stdio) = crate::module::host(&sandbox).await;
        let (stdin, stdout) = stdio.into_split();
        let serving = async {
            let module = RuntimeClient::over_with_handler(stdin, stdout, async |runtime, method, _params| {
                if method != "count" {
                    return Err(ResponseError::new(ResponseError::UNKNOWN_METHOD, format!("no method {method}")));
                }
                let count = runtime.agents().await?.len();
                runtime.emit(json!({"type": "counted", "count": count})).await?;
                Ok(json!(count))
            });
            module.wait_closed().await;
        };
        let calling = async {
            client.start("a", Launch::new("v1")).await.unwrap();
            assert_eq!(client.request("modules/m/count", None).await.unwrap(), 1);
            client.close(testkit::DEADLINE).await;
        };
        tokio::join!(serving, calling);
    });
}

fn desktop_command() -> Command {
    let mut command = Command::new(sidecar("alwith-runtime").unwrap_or_else(|_| "alwith-runtime".into()));
    if let Some(path) = login_shell_path() {
        command.env("PATH", path);
    }
    command.hide_console();
    command
}

#[test]
fn a_desktop_launch_finds_its_sidecar_and_the_shells_path() {
    let me = std::env::current_exe().unwrap();
    assert_eq!(sidecar(me.file_name().unwrap().to_str().unwrap()).unwrap(), me);
    let command = desktop_command();
    assert_eq!(command.as_std().get_program(), runtime_binary().file_name().unwrap());
    let (_, path) = command.as_std().get_envs().next().unwrap();
    assert!(std::env::split_paths(path.unwrap()).any(|folder| folder.join("sh").exists()));
}
