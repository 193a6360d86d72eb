//! `engineSessions`: starts an agent, reads its list of sessions, and stops it again.
//!
//! One such agent runs at a time. It does not wait for a place under `--max-awake`, but holds one while it lasts.

use alwith_api::{EngineSessionsParams, Reason, Request, ResponseError, StartParams};
use serde_json::{Value, json};

use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Listing, Reply, StopCause, Waiting};
use super::{Core, Job, foreign_error, invalid, to_json};

const DEFAULT_LIMIT: u64 = 50;
const MAX_LIMIT: u64 = 1_000;

/// Later listings wait in this line of the agent that is listing, which has no session to confuse it with.
const LINE: Option<&str> = Some("");

impl Core {
    pub(super) fn list_sessions(&mut self, caller: Caller, params: EngineSessionsParams) -> Handled {
        self.config.check_launch("engineSessions", &params.launch)?;
        let Ok(offset) = params.cursor.as_deref().unwrap_or("0").parse() else {
            return Err(invalid("bad params for engineSessions: cursor: expected that of the page before"));
        };
        if let Some(&key) = self.listing_agents().first() {
            return self.wait(key, caller, &Request::EngineSessions(params), LINE);
        }
        let number: u64 = self.state.counters.next_key();
        let agent_id = format!("{}-list-{number}-{:.6}", params.launch.engine, self.config.store);
        let key = self.start_agent(caller, StartParams { agent_id, launch: params.launch, owner: None })?;
        let listing = Listing {
            caller,
            cwd: params.cwd.map(|cwd| self.config.absolute(&cwd)),
            offset,
            limit: params.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT) as usize,
            deadline: self.clock.deadline(self.config.limits.handshake_timeout),
            seen: 0,
            items: Vec::new(),
            end: None,
        };
        let agent = self.edit_agent(key);
        agent.listing = Some(listing);
        agent.managed = true;
        agent.owner = None;
        agent.starter = None;
        // Nothing that it says of a session may enter a history.
        agent.is_replaying = true;
        LATER
    }

    fn listing_agents(&self) -> Vec<AgentKey> {
        self.state.agents.iter().filter(|(_, agent)| agent.listing.is_some()).map(|(key, _)| *key).collect()
    }

    /// The agent's listing, unless it has none or that has ended.
    fn open_listing(&mut self, key: AgentKey) -> Option<&mut Listing> {
        self.agent(key).listing.as_ref().filter(|listing| listing.end.is_none())?;
        self.edit_agent(key).listing.as_mut()
    }

    /// An agent's process runs.
    pub(super) fn begin_listing(&mut self, key: AgentKey) {
        if self.open_listing(key).is_some()
            && let Err(error) = self.begin_handshake(key, Default::default())
        {
            self.fail_listing(key, error);
        }
    }

    /// Asks an agent that has shaken hands for one of its pages, if it is there to list.
    pub(super) fn ask_for_sessions(&mut self, key: AgentKey, cursor: Option<&str>) {
        let deadline = self.clock.now + self.config.limits.open_timeout.as_millis() as u64;
        let Some(listing) = self.open_listing(key) else { return };
        let params = json!({"cwd": listing.cwd, "cursor": cursor});
        if cursor.is_none() {
            listing.deadline = deadline;
            self.clock.wake_at(deadline);
        }
        let asked = if self.agent(key).can("/agentCapabilities/sessionCapabilities/list", "/capabilities/session") {
            self.call(key, "session/list", params, Reply::Nobody)
        } else {
            Err(ResponseError::refused(Reason::Unsupported, "its agent does not offer session/list"))
        };
        if let Err(error) = asked {
            self.fail_listing(key, error);
        }
    }

    pub(super) fn sessions_listed(&mut self, key: AgentKey, result: Result<Value, ResponseError>) {
        let result = match result {
            Ok(result) => result,
            Err(error) => return self.fail_listing(key, error),
        };
        let Some(listing) = self.open_listing(key) else { return };
        match listing.take(&result) {
            Some(cursor) => self.ask_for_sessions(key, Some(cursor)),
            None => self.end_listing(key, Ok(())),
        }
    }

    pub(super) fn fail_listing(&mut self, key: AgentKey, mut error: ResponseError) {
        error.message = format!("cannot list the sessions of {}: {}", self.agent(key).engine, error.message);
        self.end_listing(key, Err(to_json(&error)));
    }

    fn end_listing(&mut self, key: AgentKey, end: Result<(), String>) {
        if let Some(listing) = self.open_listing(key) {
            listing.end = Some(end);
            self.stop(key, StopCause::Asked);
        }
    }

    pub(super) fn expire_listings(&mut self) {
        for key in self.listing_agents() {
            let Some(deadline) = self.open_listing(key).map(|listing| listing.deadline) else { continue };
            if !self.clock.is_due(deadline) {
                continue;
            }
            let (reason, flag) = match self.agent(key).handshake_result() {
                Some(_) => (Reason::OpenTimeout, "--open-timeout"),
                None => (Reason::HandshakeTimeout, "--handshake-timeout"),
            };
            self.fail_listing(key, ResponseError::refused(reason, format!("its agent took too long ({flag})")));
        }
    }

    /// An agent is gone. Answers its listing if that had ended, and gives the listings that waited for it.
    pub(super) fn close_listing(&mut self, key: AgentKey) -> Vec<Waiting> {
        let Some(mut listing) = self.edit_agent(key).listing.take() else { return Vec::new() };
        match listing.end.take() {
            Some(Ok(())) => {
                for item in &mut listing.items {
                    let session = self.state.sessions.fetch(&item.session_id).filter(|session| session.exists);
                    item.conversation_id = session.map(|session| self.config.conversation_id(session.conversation));
                }
                self.respond_unstored(listing.caller, to_json(&listing.into_page()));
            }
            Some(Err(error)) => self.respond(listing.caller, Err(foreign_error(&error))),
            // It fails as any request to an agent that has ended.
            None => {}
        }
        std::iter::from_fn(|| self.next_in_line(key, LINE)).collect()
    }

    /// A page has the titles of many sessions, and deleting one of them would not find it in the log. So it goes
    /// straight to the caller, who gets `outcome_unknown` if it was away.
    fn respond_unstored(&mut self, caller: Caller, page: String) {
        let Some(request) = self.state.requests.remove(&(caller.client, caller.id)) else { return };
        let Some(connection) = self.state.clients.connection_of(caller.client) else { return };
        for _ in 0..=request.twins {
            self.assign(connection, Job::Reply(caller.id, Ok(page.clone())));
        }
    }
}
