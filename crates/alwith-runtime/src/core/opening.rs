//! Creating, loading, resuming and forking sessions, with whichever ACP method the agent has for the job.

use alwith_api::{Reason, ResponseError, SessionNewParams, SessionOpenParams};
use serde_json::{Value, json};

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Opening, Reply, Session};
use super::{Core, refuse};

impl Core {
    pub(super) fn session_new(&mut self, key: AgentKey, caller: Caller, params: SessionNewParams) -> Handled {
        let SessionNewParams { cwd, mcp_servers, additional_directories, system_prompt, meta, .. } = params;
        let params =
            SessionOpenParams { cwd, mcp_servers, additional_directories, system_prompt, meta, ..Default::default() };
        self.call_for_session(key, caller, "session/new", params)
    }

    pub(super) fn session_fork(&mut self, key: AgentKey, caller: Caller, params: SessionOpenParams) -> Handled {
        if !self.capable(key, "/agentCapabilities/sessionCapabilities/fork", "/capabilities/session/fork") {
            return refuse(Reason::Unsupported, format!("agent {} cannot fork a session", params.agent_id));
        }
        self.call_for_session(key, caller, "session/fork", SessionOpenParams { replay_from: None, ..params })
    }

    pub(super) fn session_open(
        &mut self,
        key: AgentKey,
        caller: Caller,
        mut params: SessionOpenParams,
        load: bool,
    ) -> Handled {
        let replay_from = if load { Some(json!({"type": "start"})) } else { params.replay_from.take() };
        let can = |capability| self.capable(key, capability, "");
        let (method, replay_from) = match replay_from {
            replay_from if self.state.agents[&key].v2() => ("session/resume", replay_from),
            None if can("/agentCapabilities/sessionCapabilities/resume") => ("session/resume", None),
            Some(from) if from["type"] != "start" => {
                return refuse(
                    Reason::Unsupported,
                    format!("agent {} can replay a session only from its start", params.agent_id),
                );
            }
            _ if can("/agentCapabilities/loadSession") => ("session/load", None),
            _ => {
                let job = if replay_from.is_some() { "load" } else { "resume" };
                return refuse(Reason::Unsupported, format!("agent {} cannot {job} a session", params.agent_id));
            }
        };
        self.call_for_session(key, caller, method, SessionOpenParams { replay_from, ..params })
    }

    fn call_for_session(&mut self, key: AgentKey, caller: Caller, method: &str, params: SessionOpenParams) -> Handled {
        let mut servers = params.mcp_servers.unwrap_or_default();
        servers.iter_mut().for_each(|server| shape_server(server, self.state.agents[&key].v2()));
        let params = json!({
            "sessionId": (method != "session/new").then_some(params.session_id),
            "cwd": self.absolute(&params.cwd),
            "mcpServers": servers,
            "replayFrom": params.replay_from,
            "additionalDirectories": params.additional_directories,
            "systemPrompt": params.system_prompt,
            "_meta": params.meta,
        });
        self.call(key, method, params, Reply::Wrapped(caller))?;
        LATER
    }

    /// A load or resume is about to go to the agent.
    pub(super) fn begin_opening(
        &mut self,
        key: AgentKey,
        id: &str,
        cwd: &str,
        replay: bool,
    ) -> Result<(), ResponseError> {
        self.check_unclaimed(Some(key), id)?;
        let stored = self.session(id).filter(|session| session.exists);
        if stored.as_ref().is_some_and(|session| session.busy()) {
            return refuse(
                Reason::TurnRunning,
                format!("session {id} is in mid-turn; cancel the turn or wait for its end"),
            );
        }
        if stored.as_ref().is_some_and(|session| session.opening.is_some()) {
            return refuse(Reason::TurnRunning, format!("session {id} is already being loaded"));
        }
        let was_held = stored.as_ref().is_some_and(|session| session.agent.is_some());
        let former = stored.map(|session| (session.epoch, session.sequence));
        let session = self.claim(key, id, replay);
        let title = session.title.clone();
        session.opening = Some(Opening { replay, complete: false, cwd: cwd.to_owned(), was_held, former, title });
        if replay && session.epoch == 0 {
            self.announce_epoch(key, id);
        }
        Ok(())
    }

    pub(super) fn replay_completed(&mut self, id: &str) {
        self.session(id)
            .and_then(|session| session.opening.as_mut())
            .into_iter()
            .for_each(|opening| opening.complete = true);
    }

    /// The agent has answered a load or resume, with a result or without.
    pub(super) fn opened(&mut self, key: AgentKey, id: &str, result: Option<&Value>) {
        if self.holder(id) != Some(key) {
            return;
        }
        if let Some(result) = result {
            let session = self.session(id).expect("it is held");
            let Some(opening) = session.opening.take() else { return };
            (session.cwd, session.provisional) = (opening.cwd, false);
            if opening.replay && !opening.complete {
                self.synthesize(key, id, json!({"sessionUpdate": "replay_complete"}));
            }
            self.options_answered(key, id, result);
        } else {
            self.abort_opening(key, id);
        }
        self.next_prompt(key, id);
    }

    /// Puts a session back as it was before a load or resume that has failed.
    pub(super) fn abort_opening(&mut self, key: AgentKey, id: &str) {
        let Some(session) = self.session(id) else { return };
        let Some(Opening { replay, was_held, former, title, .. }) = session.opening.take() else { return };
        match former {
            Some(former) if replay => ((session.epoch, session.sequence), session.title) = (former, title),
            Some(_) => {}
            None => *session = Session::blank(session.epochs),
        }
        if replay && former.is_some() {
            self.announce_epoch(key, id);
        }
        if !was_held {
            self.release(id);
        }
    }
}

/// v2 tags a stdio server and lets lists be left out; v1 does neither.
fn shape_server(server: &mut Value, v2: bool) {
    let Some(server) = server.as_object_mut() else { return };
    let kind = server.get("type").and_then(Value::as_str).unwrap_or("stdio");
    let lists: &[&str] = match kind {
        "stdio" => &["args", "env"],
        "http" | "sse" => &["headers"],
        _ => &[],
    };
    if v2 {
        server.entry("type").or_insert("stdio".into());
        return;
    }
    if kind == "stdio" {
        server.shift_remove("type");
    }
    lists.iter().for_each(|list| _ = server.entry(*list).or_insert(json!([])));
}
