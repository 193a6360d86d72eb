//! `Agents` over a port written by hand, whose events have no optional field and whose exits may be late.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use alwith_api::*;
use serde_json::{Value, json};

use crate::scene::{allow, info, run};

#[derive(Default)]
struct Port {
    hub: Arc<EventHub>,
    log: Arc<Mutex<Vec<String>>>,
    alive: Arc<Mutex<HashSet<String>>>,
    exits_late: bool,
    refuses_handshake: bool,
}

fn event(event: Value) -> RuntimeEvent {
    serde_json::from_value(event).unwrap()
}

fn asking(id: u64) -> Value {
    let params = json!({"sessionId": "s", "toolCall": {"toolCallId": "t"}, "options": [{"optionId": "allow"}]});
    json!({"type": "acpAgentRequest", "agentId": "a", "id": id, "method": "session/request_permission", "params": params})
}

fn update(update: Value) -> RuntimeEvent {
    let params = json!({"sessionId": "s", "update": update});
    event(json!({"type": "acpNotification", "agentId": "a", "method": "session/update", "params": params}))
}

impl Port {
    fn note(&self, entry: impl Into<String>) {
        self.log.lock().unwrap().push(entry.into());
    }

    fn story(&self) -> String {
        self.log.lock().unwrap().join(", ")
    }
}

impl AgentPort for Port {
    fn event_hub(&self) -> &EventHub {
        &self.hub
    }

    async fn start(&self, agent_id: &str, launch: Launch) -> Result<(), ResponseError> {
        self.note(format!("start {}", launch.engine));
        self.alive.lock().unwrap().insert(agent_id.into());
        tokio::task::yield_now().await;
        Ok(())
    }

    async fn stop(&self, agent_id: &str) -> Result<(), ResponseError> {
        if !self.alive.lock().unwrap().remove(agent_id) {
            return Ok(());
        }
        let (hub, log, exit) =
            (self.hub.clone(), self.log.clone(), event(json!({"type": "exit", "agentId": agent_id})));
        let exiting = async move {
            for _ in 0..20 {
                tokio::task::yield_now().await;
            }
            log.lock().unwrap().push("exit".into());
            hub.emit(exit);
        };
        match self.exits_late {
            true => drop(tokio::spawn(exiting)),
            false => exiting.await,
        }
        Ok(())
    }

    /// Request 0 is old; 1 arrives before the list is made, and 2 after.
    async fn attach_session(&self, _: &str) -> Result<Option<AttachInfo>, ResponseError> {
        self.hub.emit(event(asking(1)));
        self.hub.emit(event(asking(2)));
        let attached = json!({"agentId": "a", "engine": "x", "pendingAgentRequests": [asking(0), asking(1)]});
        Ok(serde_json::from_value(attached).unwrap())
    }

    async fn initialize(&self, _: &str, info: Value, _: Option<Value>) -> Result<Value, ResponseError> {
        if self.refuses_handshake { Err(ResponseError::new(-32603, "no")) } else { Ok(json!({"for": info})) }
    }

    async fn acp_request(&self, _: &str, method: &str, _: Option<Value>) -> Result<Value, ResponseError> {
        self.note(method);
        if method != "session/prompt" {
            return std::future::pending().await;
        }
        self.hub.emit(update(json!({"sessionUpdate": "state_update", "state": "idle"})));
        self.hub.emit(update(json!({"sessionUpdate": "user_message", "messageId": "m"})));
        self.hub.emit(update(json!({"sessionUpdate": "state_update", "state": "idle", "stopReason": "refusal"})));
        Ok(json!({"messageId": "m"}))
    }

    async fn acp_notify(&self, _: &str, method: &str, _: Option<Value>) -> Result<(), ResponseError> {
        self.note(method);
        Ok(())
    }

    async fn acp_respond(&self, _: &str, answer: Answer) -> Result<(), ResponseError> {
        self.note(format!("answer {} {}", answer.id, answer.outcome == Ok(allow())));
        Ok(())
    }
}

#[test]
fn replace_waits_for_the_exit_whenever_it_comes() {
    run(async {
        for exits_late in [false, true] {
            let agents = Agents::new(Port { exits_late, ..Port::default() }, info());
            let old = agents.replace("a", Launch::new("x")).await.unwrap();
            assert_eq!(old.initialized()["for"], info());
            let mut heard = old.events();
            let (open, new) = tokio::join!(old.request("hang", None), agents.replace("a", Launch::new("y")));
            assert!(matches!(open, Err(AgentError::Gone(_))) && new.unwrap().gone().is_none());

            agents.port().hub.emit(event(asking(0)));
            assert_eq!(heard.recv().await, None);
            assert!(matches!(old.notify("late", None).await, Err(AgentError::Gone(_))));
            assert_eq!(agents.port().story(), "start x, hang, exit, start y");
        }
    });
}

#[test]
fn a_failed_handshake_stops_the_process() {
    run(async {
        let agents = Agents::new(Port { refuses_handshake: true, exits_late: true, ..Port::default() }, info());
        assert_eq!(agents.start("a", Launch::new("x")).await.unwrap_err().to_string(), "no");
        assert_eq!(agents.port().story(), "start x, exit");
    });
}

#[test]
fn a_start_whose_future_is_dropped_leaves_no_stray_process() {
    run(async {
        let agents = Agents::new(Port::default(), info());
        assert!(futures_util::FutureExt::now_or_never(agents.start("a", Launch::new("x"))).is_none());
        agents.replace("a", Launch::new("y")).await.unwrap();
        assert_eq!(agents.port().story(), "start x, exit, start y");
    });
}

#[test]
fn a_request_during_an_attach_is_seen_once() {
    run(async {
        let agents = Agents::new(Port::default(), info());
        let mut attached = agents.attach("s").await.unwrap().unwrap();
        let mut ids: Vec<_> = attached.info.pending_agent_requests.iter().map(|request| request.id.clone()).collect();
        // The agent uses an id again, as it may once that has been answered.
        agents.port().hub.emit(event(asking(0)));
        while let Some(AgentEvent::Request(request)) = attached.events.recv_arrived().await {
            attached.agent.respond(request.answer(Ok(allow()))).await.unwrap();
            ids.push(request.id);
        }
        assert_eq!(ids, [0, 1, 2, 0]);
        assert_eq!(agents.port().story(), "answer 2 true, answer 0 true");
    });
}

#[test]
fn a_released_agent_is_left_running_and_unreported() {
    run(async {
        let agents = Agents::new(Port { exits_late: true, ..Port::default() }, info());
        let (exits, agent) = (agents.exits(), agents.start("a", Launch::new("x")).await.unwrap());
        let mut events = agent.events();
        agents.release(&agent);
        assert_eq!((events.recv().await, agents.get("a"), agent.gone()), (None, None, None));
        agents.replace("a", Launch::new("y")).await.unwrap();
        assert_eq!(agents.port().story(), "start x, exit, start y");
        assert!(exits.is_empty());
    });
}

#[test]
fn a_v2_prompt_ends_at_the_idle_after_its_message() {
    run(async {
        let agent = Agent::new(Port::default(), "a", "x", json!({}));
        assert_eq!(agent.prompt("s", "hello").await.unwrap().stop_reason.as_deref(), Some("refusal"));
    });
}

#[test]
fn a_stop_does_not_read_like_a_crash() {
    let port = Port::default();
    let hub = port.hub.clone();
    let agent = Agent::new(port, "a", "x", json!({}));
    hub.emit(event(json!({"type": "exit", "agentId": "a", "signal": "SIGTERM", "reason": "stopped"})));
    assert_eq!(agent.gone().unwrap().to_string(), "agent a was stopped");
}
