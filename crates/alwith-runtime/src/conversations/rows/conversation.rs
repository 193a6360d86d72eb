//! A conversation's row, and what clients are shown of it.

use std::collections::BTreeMap;

use alwith_api::{
    ConversationInfo, ConversationSession, ConversationState, Launch, LoginInfo, QuestionInfo, Rule, SleepAfter,
    WaitsFor, Worktree,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Carry, Chore, Closing, Configuring, Forgetting, Idle, Import, Json, Judging, Leftovers, LoggingIn, Opening,
    OwnProcesses, Rewind, Running, Waiter, Waking, WorktreeState, read,
};
use crate::core::state::{AgentKey, Caller, Millis, Owner, SessionRef};
use crate::workspace::Folder;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub id: String,
    /// The application's key.
    pub name: Option<String>,
    pub title: String,
    /// Whether the titles of its sessions are passed over.
    pub keeps_title: bool,
    pub labels: BTreeMap<String, String>,
    pub settings: Settings,
    /// Strings and booleans, by `configId`.
    pub options: BTreeMap<String, Value>,
    pub rules: Vec<Rule>,
    pub sessions: Vec<SessionRef>,
    /// Those of its sessions that are the one before them, resumed under a new id.
    pub renamed: Vec<String>,
    /// Whether its next agent is to make a new session, so that the last of `sessions` is not current.
    pub needs_new_session: bool,
    pub carry: Carry,
    /// Present from `conversationImport` until the agent has replayed the session.
    pub import: Option<Import>,
    /// Whether a client has opened it or sent it a turn. If not, it is no more than its session.
    pub is_used: bool,
    pub checkout: WorktreeState,
    /// Whether there may be checkpoints or a worktree to remove with it.
    pub has_folder_data: bool,
    /// The rewinds that can be undone, the latest last.
    pub rewinds: Vec<Rewind>,
    pub created_at: Millis,
    pub updated_at: Millis,

    /// Whether somebody wants its agent ready, turn or no turn.
    pub wants_wake: bool,
    /// The agent that was last started for it.
    pub agent: Option<AgentKey>,
    /// Its number in the line for a place among the agents.
    pub ticket: Option<u64>,
    pub waking: Option<Waking>,
    pub own_processes: Option<OwnProcesses>,
    pub idle: Option<Idle>,
    pub leftovers: Option<Leftovers>,
    /// The agents that it has told to stop. The next one waits for them, since they may hold its session.
    pub leaving: Vec<AgentKey>,
    /// Who is to own its agent once there is one.
    pub claim: Option<Owner>,
    /// Whoever claimed it last can fill in questionnaires.
    pub claim_has_questionnaires: bool,
    pub login: Option<LoginInfo>,
    pub logging_in: Option<LoggingIn>,
    pub configuring: Configuring,
    pub judging: Judging,
    pub running: Option<Running>,
    pub opening: Option<Opening>,
    pub closing: Option<Closing>,
    pub chore: Option<Chore>,
    pub waiters: Vec<Waiter>,
    /// Who has asked for it to be deleted.
    pub deleter: Option<Caller>,
    pub forgetting: Forgetting,

    /// A `ResponseError`.
    pub error: Option<Json>,
    pub failed: bool,
    pub status: Status,
    pub version: u64,
    /// A hash of what `version` stands for.
    pub published: u64,
    /// What it needs a person for, as far as that has been reported.
    pub reported_needs: Vec<String>,
}

/// How its agents are started, less the secrets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub launch: Launch,
    pub launch_has_secrets: bool,
    pub has_mcp_servers: bool,
    pub additional_directories: Option<Vec<String>>,
    pub meta: Option<Json>,
    pub info: Option<Json>,
    pub capabilities: Option<Json>,
    pub acp_version: Option<u8>,
    pub sleep_after: SleepAfter,
    pub checkpoints: bool,
}

/// What follows from the core's state. It is stored so that a list can be read without the core.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub state: ConversationState,
    pub waits_for: Option<WaitsFor>,
    pub agent_id: Option<String>,
    pub owner: Option<String>,
    pub waiting: u64,
    /// Each without its params, and those.
    pub questions: Vec<(QuestionInfo, Option<Json>)>,
    /// Where the core has each of those, and its position.
    pub question_keys: Vec<(AgentKey, String, u64)>,
    pub unread: bool,
}

impl Conversation {
    /// The session that its next prompt goes to, if an agent has made that yet.
    pub fn session(&self) -> Option<&SessionRef> {
        self.sessions.last().filter(|_| !self.needs_new_session)
    }

    pub fn folder(&self) -> Folder {
        Folder { conversation: self.id.clone(), cwd: self.settings.launch.cwd.clone().unwrap_or_default() }
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        if let WorktreeState::Made(worktree) = &self.checkout { Some(worktree) } else { None }
    }

    pub fn awaits_worktree(&self) -> bool {
        matches!(self.checkout, WorktreeState::Making(_) | WorktreeState::Failed(_))
    }

    /// The turn that has gone to the agent and has not ended.
    pub fn current_turn(&self) -> Option<&String> {
        self.running.as_ref().map(|running| &running.turn).or(self.closing.as_ref().map(|closing| &closing.turn))
    }

    /// Whether it has something under way, and so stays in memory.
    pub fn is_busy(&self) -> bool {
        self.wants_wake
            || self.waking.is_some()
            || !self.leaving.is_empty()
            || self.logging_in.is_some()
            || self.configuring.request.is_some()
            || self.judging.request.is_some()
            || self.current_turn().is_some()
            || self.chore.is_some()
            || !self.waiters.is_empty()
            || self.deleter.is_some()
            || self.status.waiting > 0
            || matches!(self.carry, Carry::Due(_) | Carry::Writing(_))
    }

    /// Whether a new runtime has to look at it: it is busy or is to fall asleep, or that runtime will lack secrets that
    /// this one has.
    pub fn concerns_a_restart(&self) -> bool {
        let has_secrets = self.settings.launch_has_secrets || self.settings.has_mcp_servers;
        self.is_busy()
            || self.idle.is_some()
            || self.leftovers.is_some()
            || (has_secrets && self.status.waits_for != Some(WaitsFor::Launch))
    }

    pub fn info(&self) -> ConversationInfo {
        let question = |(info, params): &(QuestionInfo, Option<Json>)| QuestionInfo {
            params: read(params).unwrap_or_default(),
            ..info.clone()
        };
        let session = |it: &SessionRef| ConversationSession {
            session_id: it.id.clone(),
            engine: it.engine.clone(),
            renamed: self.renamed.contains(&it.id),
        };
        ConversationInfo {
            conversation_id: self.id.clone(),
            key: self.name.clone(),
            version: self.version,
            state: self.status.state,
            waits_for: self.status.waits_for,
            title: self.title.clone(),
            labels: self.labels.clone(),
            engine: self.settings.launch.engine.clone(),
            cwd: self.settings.launch.cwd.clone().unwrap_or_default(),
            options: self.options.clone(),
            rules: self.rules.clone(),
            sleep_after_ms: self.settings.sleep_after,
            checkpoints: self.settings.checkpoints,
            worktree: self.worktree().cloned(),
            rewind: self.rewinds.last().map(|rewind| rewind.info.clone()),
            session_id: self.session().map(|session| session.id.clone()),
            sessions: self.sessions.iter().map(session).collect(),
            agent_id: self.status.agent_id.clone(),
            owner: self.status.owner.clone(),
            turn_id: self.current_turn().cloned(),
            waiting: self.status.waiting,
            questions: self.status.questions.iter().map(question).collect(),
            login: self.login.clone(),
            error: read(&self.error),
            unread: self.status.unread,
            failed: self.failed,
            carried: if let Carry::Ready(transcript) = &self.carry { Some(transcript.clone()) } else { None },
            left_running: self.leftovers.as_ref().map(|left| left.found.clone()).unwrap_or_default(),
            created_at: self.created_at,
            updated_at: self.updated_at,
            matched: None,
        }
    }
}
