//! Creating, loading, resuming and forking sessions, with whichever ACP method the agent has for the job.

use alwith_api::{Reason, ResponseError, SessionNewParams, SessionOpenParams};
use serde_json::{Value, json};

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, ConversationKey, Opening, Reply};
use super::{Core, mcp_servers, offers, refuse};

/// Every row of a session repeats its id.
const MAX_SESSION_ID_BYTES: usize = 16 * 1024;

impl Core {
    pub(super) fn session_new(&mut self, key: AgentKey, caller: Caller, params: SessionNewParams) -> Handled {
        let SessionNewParams { cwd, mcp_servers, additional_directories, system_prompt, meta, .. } = params;
        let params =
            SessionOpenParams { cwd, mcp_servers, additional_directories, system_prompt, meta, ..Default::default() };
        self.call_for_session(key, caller, "session/new", params)
    }

    pub(super) fn session_fork(&mut self, key: AgentKey, caller: Caller, params: SessionOpenParams) -> Handled {
        if !self.agent(key).can("/agentCapabilities/sessionCapabilities/fork", "/capabilities/session/fork") {
            return refuse(Reason::Unsupported, format!("agent {} cannot fork a session", params.agent_id));
        }
        self.call_for_session(key, caller, "session/fork", SessionOpenParams { replay_from: None, ..params })
    }

    pub(super) fn session_load(&mut self, key: AgentKey, caller: Caller, params: SessionOpenParams) -> Handled {
        self.session_resume(key, caller, SessionOpenParams { replay_from: Some(json!({"type": "start"})), ..params })
    }

    pub(super) fn session_resume(&mut self, key: AgentKey, caller: Caller, params: SessionOpenParams) -> Handled {
        let agent = self.agent(key);
        let wants_replay = params.replay_from.is_some();
        if agent.v2() || (!wants_replay && agent.can_resume()) {
            return self.call_for_session(key, caller, "session/resume", params);
        }
        if params.replay_from.as_ref().is_some_and(|from| from["type"] != "start") {
            return refuse(Reason::Unsupported, format!("agent {} can replay a session only from its start", agent.id));
        }
        if !agent.can_load() {
            let job = if wants_replay { "load" } else { "resume" };
            return refuse(Reason::Unsupported, format!("agent {} cannot {job} a session", agent.id));
        }
        self.call_for_session(key, caller, "session/load", SessionOpenParams { replay_from: None, ..params })
    }

    fn call_for_session(&mut self, key: AgentKey, caller: Caller, method: &str, params: SessionOpenParams) -> Handled {
        let agent = self.agent(key);
        offers::check_session(agent, &params)?;
        let cwd = self.config.absolute(&params.cwd);
        let mut servers = params.mcp_servers.unwrap_or_default();
        mcp_servers::prepare(&self.config, agent, &cwd, &mut servers)?;
        let directories = params.additional_directories.filter(|_| offers::takes_directories(agent));
        let params = json!({
            "sessionId": (method != "session/new").then_some(params.session_id),
            "cwd": cwd,
            "mcpServers": servers,
            "replayFrom": params.replay_from,
            "additionalDirectories": directories,
            "systemPrompt": params.system_prompt,
            "_meta": params.meta,
        });
        self.call(key, method, params, Reply::Wrapped(caller))?;
        LATER
    }

    /// The agent has answered `session/new` or `session/fork`; gives the session's id.
    pub(super) fn created(
        &mut self,
        key: AgentKey,
        reply: Reply,
        result: &Value,
        cwd: String,
        draft: bool,
        continues: Option<String>,
    ) -> Result<String, ResponseError> {
        let agent = &self.agent(key).id;
        let Some(id) = result["sessionId"].as_str() else {
            return refuse(Reason::NoSession, format!("agent {agent} answered without a sessionId"));
        };
        if id.len() > MAX_SESSION_ID_BYTES {
            return refuse(
                Reason::Limit,
                format!("agent {agent} gave a sessionId of over {MAX_SESSION_ID_BYTES} bytes"),
            );
        }
        self.check_unclaimed(Some(key), id)?;
        let held = self.state.sessions.get(id).filter(|session| session.agent.is_some());
        if held.is_some_and(|it| !it.provisional && (it.turn.is_running() || it.opening.is_some())) {
            let message = format!("the agent gave a new session the id {id}, which is in use");
            return refuse(Reason::SessionClaimed, message);
        }
        let has_begun = held.is_some_and(|session| session.provisional);
        if has_begun {
            // It was asked for after all.
            let agent = self.edit_agent(key);
            agent.announced_sessions = agent.announced_sessions.saturating_sub(1);
        }
        let continued = continues.as_deref().and_then(|former| self.state.sessions.fetch(former));
        let continued = continued.filter(|former| former.exists).map(|former| former.conversation);
        self.claim(key, id, !has_begun);
        self.place_in_conversation(key, id, reply, continued);
        let session = self.state.sessions.edit_held(id);
        session.provisional = false;
        session.cwd = cwd;
        session.draft = draft;
        session.continues = continues;
        session.clear_attention();
        self.options_answered(key, id, result);
        Ok(id.to_owned())
    }

    /// Puts a session that somebody has asked for into its conversation. The layer's join the one that the agent was
    /// started for. Any other begins its own, unless it goes on from a session of `continued`.
    fn place_in_conversation(&mut self, key: AgentKey, id: &str, reply: Reply, continued: Option<ConversationKey>) {
        let agent = self.agent(key);
        let started_for = agent.conversation.filter(|_| agent.managed);
        let conversation = match (started_for, continued) {
            (Some(started_for), _) if reply.is_for_layer() => started_for,
            (_, Some(continued)) => continued,
            (Some(started_for), None) if self.state.sessions[id].conversation == started_for => {
                self.state.counters.next_key()
            }
            _ => return,
        };
        self.move_session(id, conversation);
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
        let stored = self.state.sessions.fetch(id).filter(|session| session.exists);
        if stored.is_some_and(|session| session.turn.is_running()) {
            let message = format!("session {id} is in mid-turn; cancel the turn or wait for its end");
            return refuse(Reason::TurnRunning, message);
        }
        if stored.is_some_and(|session| session.opening.is_some()) {
            return refuse(Reason::TurnRunning, format!("session {id} is already being loaded"));
        }
        let was_held = stored.is_some_and(|session| session.agent.is_some());
        let former = stored.map(|session| (session.epoch, session.sequence));
        let session = self.claim(key, id, replay);
        let title = session.title.clone();
        session.opening = Some(Opening { replay, complete: false, cwd: cwd.to_owned(), was_held, former, title });
        if replay && session.epoch == 0 {
            self.announce_epoch(key, id);
        }
        Ok(())
    }

    /// The agent has answered a load or resume, with a result or without.
    pub(super) fn opened(&mut self, key: AgentKey, reply: Reply, id: &str, result: Option<&Value>) {
        if self.state.sessions.holder(id) != Some(key) {
            return;
        }
        if let Some(result) = result {
            let session = self.state.sessions.edit_held(id);
            let Some(opening) = session.opening.take() else { return };
            session.cwd = opening.cwd;
            session.provisional = false;
            if opening.replay && !opening.complete {
                self.synthesize(key, id, json!({"sessionUpdate": "replay_complete"}));
            }
            let id = self.follow_new_id(key, reply, id, result);
            self.options_answered(key, &id, result);
        } else {
            self.abort_opening(key, id);
        }
        self.next_prompt(key, id);
    }

    /// Some agents resume a session under a new id, and know only that one afterwards. Gives the id to go on with.
    fn follow_new_id(&mut self, key: AgentKey, reply: Reply, id: &str, result: &Value) -> String {
        let is_usable = |new: &&str| !new.is_empty() && new.len() <= MAX_SESSION_ID_BYTES;
        let Some(new) = result["sessionId"].as_str().filter(is_usable).filter(|new| *new != id) else {
            return id.into();
        };
        let held = self.state.sessions.get(new).filter(|session| session.agent.is_some());
        if held.is_some_and(|session| session.agent != Some(key) || !session.provisional) {
            return id.into();
        }
        let has_begun = held.is_some();
        let former = &self.state.sessions[id];
        let (conversation, cwd, title) = (former.conversation, former.cwd.clone(), former.title.clone());
        let (draft, keeps_title) = (former.draft, former.keeps_title);
        let session = self.claim(key, new, !has_begun);
        session.provisional = false;
        session.continues = Some(id.to_owned());
        session.cwd = cwd;
        session.title = title;
        session.keeps_title = keeps_title;
        session.draft = draft;
        self.move_session(new, conversation);
        if reply.is_for_layer() {
            self.state.sessions.release(id);
        }
        new.into()
    }

    /// Puts a session back as it was before a load or resume that has failed.
    pub(super) fn abort_opening(&mut self, key: AgentKey, id: &str) {
        let session = self.state.sessions.edit_held(id);
        let Some(opening) = session.opening.take() else { return };
        let Some((epoch, sequence)) = opening.former else { return self.state.sessions.wipe(id) };
        if opening.replay {
            session.epoch = epoch;
            session.sequence = sequence;
            session.title = opening.title;
            self.announce_epoch(key, id);
        }
        if !opening.was_held {
            self.state.sessions.release(id);
        }
    }
}
