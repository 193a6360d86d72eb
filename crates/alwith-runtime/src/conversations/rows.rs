//! Conversations and turns as the journal stores them. A new field needs a default, and any other change a migration.

use std::collections::BTreeMap;

use alwith_api::{
    ConversationInfo, ConversationSession, ConversationState, Launch, LeftProcess, LoginInfo, QuestionInfo,
    ResponseError, Rule, SleepAfter, TurnAnswer, TurnCost, TurnInfo, TurnState, WaitsFor, Worktree,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::folder_rows::{Chore, Closing, Forgetting, Opening, Rewind, WorktreeState};
use super::footprint::Footprint;
use super::recorded::Files;
use crate::core::state::{AgentKey, Caller, Cost, Millis, Owner, SessionRef};
use crate::core::to_json;
use crate::framing::frame;
use crate::workspace::Folder;

/// JSON from outside, kept as text so that no depth of it can make a row unreadable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(pub String);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        Self(to_json(value))
    }

    /// `None` for null.
    pub fn unless_null(value: &Value) -> Option<Self> {
        (!value.is_null()).then(|| Self::of(value))
    }
}

/// The value of what may be there.
pub fn read<T: DeserializeOwned>(json: &Option<Json>) -> Option<T> {
    frame::read(&json.as_ref()?.0)
}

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

    /// A [`ResponseError`].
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

/// The transcript for a new session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Carry {
    #[default]
    Nothing,
    /// It is to be written, with this many characters, once no turn is running.
    Due(usize),
    /// This request is for it.
    Writing(u64),
    Ready(String),
}

/// How far a conversation that was made by an import has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Import {
    Loading,
    /// It is being deleted, for this [`ResponseError`].
    Failed(Json),
}

/// An agent that is being made ready.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waking {
    /// `None` while it has no place, or if it could not be started, which the response to `request` is about to say.
    pub agent: Option<AgentKey>,
    pub step: WakeStep,
    /// The request of this step.
    pub request: u64,
    /// When this step began.
    pub since: Millis,
    pub switch: Option<Switch>,
    /// False if an earlier runtime began it, whose end may be why it fails.
    #[serde(skip)]
    pub began_here: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WakeStep {
    /// A switch waits for a place for its agent.
    Place,
    Start,
    Handshake,
    /// It waits for somebody to log in.
    Login,
    Create,
    Resume,
    /// It has resumed the session, and may have yet to replay it.
    Settle,
}

/// What a conversation becomes if the agent that is waking gets a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    pub caller: Caller,
    pub launch: Launch,
    pub launch_has_secrets: bool,
    pub options: BTreeMap<String, Value>,
    pub budget: usize,
    /// Who is to own the new agent.
    #[serde(default)]
    pub claim: Option<Owner>,
}

/// What an agent runs for itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnProcesses {
    pub agent: AgentKey,
    /// The request for the scan, until that is done.
    pub request: Option<u64>,
    pub footprint: Footprint,
}

/// What a cancelled turn may have left running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leftovers {
    pub agent: AgentKey,
    /// When the turn ended.
    pub since: Millis,
    pub next_look: Millis,
    /// The request for a scan of the agent's processes.
    pub scan: Option<u64>,
    pub found: Vec<LeftProcess>,
}

/// An agent that waits for a prompt, and may fall asleep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Idle {
    pub agent: AgentKey,
    pub since: Millis,
    /// When it last turned out to have something running.
    pub found_at_work: Option<Millis>,
    /// The request for a scan of its processes, and the time of its last frame before that.
    pub scan: Option<(u64, Millis)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoggingIn {
    pub caller: Caller,
    /// `None` until there is an agent to ask.
    pub request: Option<u64>,
}

/// How far the agent has been given the stored options.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Configuring {
    /// The open request, and its deadline.
    pub request: Option<(u64, Millis)>,
    /// The options that it has been asked to set since all were last right, the latest last.
    pub tried: Vec<String>,
    pub is_refused: bool,
}

/// How far the rules have come through the permission requests, by the positions of those.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Judging {
    /// The last one that has been given to the present rules.
    pub through: u64,
    /// The open request for the verdict on that one.
    pub request: Option<u64>,
    /// The last one that clients may see.
    pub shown_through: u64,
}

/// The turn that the agent has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub turn: String,
    /// The layer's request, unless the prompt came by the lower levels.
    pub request: Option<u64>,
    /// The prompt's ACP id, once it has gone out.
    pub call: Option<String>,
    /// How it is to count, whatever the agent says, since the runtime is ending it.
    pub verdict: Option<TurnState>,
    pub brings_transcript: bool,
    /// Whether it has been cancelled, which the agent's stop reason need not say.
    #[serde(default)]
    pub was_cancelled: bool,
    /// What its session had cost before it.
    pub cost_before: Option<Cost>,
}

/// A client's request that is answered later.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiter {
    pub caller: Caller,
    pub until: Until,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    /// The agent is ready.
    Awake,
    /// The same, and the result is that of `attachSession`.
    Claimed,
    /// The same, and the result is the conversation.
    Imported,
    /// Its worktree is made, and the result is the conversation.
    Opened,
    /// This request has found no uncommitted work in its worktree, and then it is deleted.
    Committed(u64),
    /// The former agent is gone.
    Stopped,
    /// The same, and the transcript is written.
    Switched,
    /// This request of the layer has ended.
    Response(u64),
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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub version: u64,
    pub state: TurnState,
    pub place: u64,
    /// Its content blocks, until they have gone to the agent.
    pub prompt: Option<Json>,
    pub prompt_meta: Option<Json>,
    /// A hash of the prompt as it was first sent, by which a repeat is known.
    pub digest: String,
    pub timeout_ms: Option<u64>,
    /// Set when it is first in line.
    pub deadline: Option<Millis>,
    pub span: Option<Span>,
    pub stop_reason: Option<String>,
    /// A [`ResponseError`].
    pub error: Option<Json>,
    pub rejected: bool,
    pub usage: Option<Json>,
    pub cost: Option<TurnCost>,
    pub meta: Option<Json>,
    pub answers: Vec<TurnAnswer>,
    pub files: Files,
    /// Whether another conversation ran a turn in its folder meanwhile.
    pub overlapped: bool,
    /// The numbers of the rewinds that have taken back its files, and its messages.
    pub files_undone: Option<u64>,
    pub messages_undone: Option<u64>,
    pub created_at: Millis,
    pub started_at: Option<Millis>,
    pub ended_at: Option<Millis>,
}

/// Where a turn lies in a session's history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Span {
    pub session: String,
    pub epoch: u64,
    pub from: u64,
    /// `None` while it runs.
    pub end: Option<u64>,
}

impl Turn {
    pub fn info(&self, id: &str, with_prompt: bool) -> TurnInfo {
        let (files, more_files) = match &self.files {
            Files::Recorded { first, more, .. } => (Some(first.clone()), *more),
            _ => (None, 0),
        };
        TurnInfo {
            turn_id: id.to_owned(),
            version: self.version,
            state: self.state,
            place: self.place,
            prompt: if with_prompt { read(&self.prompt) } else { None },
            session_id: self.span.as_ref().map(|span| span.session.clone()),
            sequence: self.span.as_ref().map(|span| span.from),
            epoch: self.span.as_ref().map(|span| span.epoch),
            stop_reason: self.stop_reason.clone(),
            error: read::<ResponseError>(&self.error),
            rejected: self.rejected,
            text: None,
            notices: Vec::new(),
            usage: read(&self.usage),
            cost: self.cost.clone(),
            meta: read(&self.meta),
            answers: self.answers.clone(),
            files,
            more_files,
            files_note: self.files_note(),
            files_undone: self.files_undone.is_some(),
            messages_undone: self.messages_undone.is_some(),
            created_at: self.created_at,
            started_at: self.started_at,
            ended_at: self.ended_at,
        }
    }
}
