//! What is known of one session, live or stored.

use alwith_api::{Activity, RunState, StoredSession};
use serde::{Deserialize, Serialize};

use super::background::Background;
use super::options::Options;
use super::tools::{RecentTools, ToolsWithoutInput};
use super::turn::Turn;
use super::{AgentKey, ConversationKey, Millis};

/// An agent's id for a session or a task is not tracked if it is longer.
pub const MAX_ID_BYTES: usize = 1024;

const MAX_TITLE_BYTES: usize = 1024;

/// As much of an agent's title as is kept.
pub(super) fn cut_title(title: &str) -> String {
    title[..title.floor_char_boundary(MAX_TITLE_BYTES)].to_owned()
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Session {
    /// False once it is deleted, or if it never opened. What remains keeps its epochs from being used again.
    pub exists: bool,
    /// A subagent's is that of its parent.
    pub conversation: ConversationKey,
    pub engine: String,
    pub cwd: String,
    pub title: String,
    /// Whether the agent's titles are passed over.
    #[serde(default)]
    pub keeps_title: bool,
    pub parent: Option<String>,
    #[serde(default)]
    pub continues: Option<String>,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub last_activity_at: Millis,

    pub agent: Option<AgentKey>,
    pub agent_id: Option<String>,
    /// Known only from its updates; the response that names it has yet to come.
    pub provisional: bool,
    pub undo: Option<Undo>,
    pub opening: Option<Opening>,

    pub epoch: u64,
    /// How many epochs have been used.
    pub epochs: u64,
    /// The sequence of its next frame.
    pub sequence: u64,

    pub turn: Turn,
    pub background: Background,
    pub options: Options,
    #[serde(skip)]
    pub tools: RecentTools,
    #[serde(skip)]
    pub tools_without_input: ToolsWithoutInput,
    /// Whether its last frame was part of a user's message.
    #[serde(skip)]
    pub is_in_user_message: bool,
    pub cost: Option<Cost>,

    pub state: Activity,
    pub since: Millis,
    pub version: u64,
    pub unread: bool,
    pub interruption: Option<String>,
    /// The interruption that `version` accounts for.
    pub versioned_interruption: Option<String>,
    pub draft: bool,
    pub execution: Option<(String, Option<String>)>,
    /// Whether `last_activity_at` has moved since its run state was published.
    #[serde(skip)]
    pub has_unpublished_activity: bool,
}

/// What an agent has last said that a session has cost in all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub amount: f64,
    pub currency: String,
    /// The sequence after that report.
    #[serde(default)]
    pub sequence: u64,
    /// The agent that said so.
    #[serde(default)]
    pub agent: Option<AgentKey>,
    /// The total from which that agent began to count.
    #[serde(default)]
    pub began_at: f64,
}

impl Cost {
    /// The total from which `agent` began to count, now that it has reported `amount` after this one. An agent goes on
    /// from the last total, unless that was lost: Claude stores it only when it ends in good order.
    pub fn beginning_of(&self, agent: AgentKey, amount: f64) -> f64 {
        if amount > self.amount && self.agent != Some(agent) {
            self.amount
        } else if amount >= self.began_at {
            self.began_at
        } else {
            0.0
        }
    }
}

/// What a session was before its updates were taken for those of one that is being created.
#[derive(Debug, Serialize, Deserialize)]
pub enum Undo {
    New,
    Deleted,
    Stored { epoch: u64, sequence: u64, engine: String, cwd: String, title: String, updated_at: Millis },
}

/// A load or resume that the agent has yet to answer, with what to go back to if it fails.
#[derive(Debug, Serialize, Deserialize)]
pub struct Opening {
    pub replay: bool,
    /// Whether the agent has sent `replay_complete`.
    pub complete: bool,
    pub cwd: String,
    pub was_held: bool,
    /// The former epoch and its next sequence, if the session existed.
    pub former: Option<(u64, u64)>,
    /// The title that it had.
    #[serde(default)]
    pub title: String,
}

impl Session {
    /// Forgets all but which epochs are used up, and which conversation it would come back to.
    pub fn wipe(&mut self) {
        *self = Self { epoch: self.epochs, epochs: self.epochs, conversation: self.conversation, ..Self::default() };
    }

    pub fn begin_epoch(&mut self) {
        self.epoch = self.epochs;
        self.epochs += 1;
        self.sequence = 0;
        self.is_in_user_message = false;
        self.cost = None;
    }

    pub fn take_agents_title(&mut self, title: &str) {
        if !self.keeps_title {
            self.title = cut_title(title);
        }
    }

    /// The user has seen, or moved past, how its last turn ended.
    pub fn clear_attention(&mut self) {
        self.unread = false;
        self.interruption = None;
    }

    pub fn has_run_state(&self) -> bool {
        self.agent.is_some() || self.unread || self.interruption.is_some()
    }

    /// Whether the core keeps it in memory.
    pub fn is_in_use(&self) -> bool {
        self.agent.is_some() || self.execution.is_some()
    }

    /// The `state` that its run state should have.
    pub fn activity(&self, has_question: bool) -> Activity {
        if self.interruption.is_some() {
            Activity::RequiresAction
        } else if self.turn.is_running() {
            if has_question || self.turn.reports_waiting() { Activity::RequiresAction } else { Activity::Running }
        } else if self.unread {
            Activity::Done
        } else {
            Activity::Idle
        }
    }

    /// Whether `version` accounts for `activity` and the interruption.
    pub fn shows(&self, activity: Activity) -> bool {
        activity == self.state && self.interruption == self.versioned_interruption
    }

    pub fn show(&mut self, activity: Activity, now: Millis) {
        if activity != self.state {
            self.state = activity;
            self.since = now;
        }
        self.versioned_interruption.clone_from(&self.interruption);
        self.version += 1;
    }

    pub fn run_state(&self, id: &str, owner: String, listening_ports: Vec<u16>) -> RunState {
        let (execution_id, execution_role) = self.execution.clone().unzip();
        RunState {
            session_id: id.to_owned(),
            state: self.state,
            reusable_draft: self.draft,
            owner,
            cwd: self.cwd.clone(),
            title: self.title.clone(),
            since: self.since,
            tasks: self.background.tasks().cloned().collect(),
            listening_ports,
            execution_id,
            execution_role: execution_role.flatten(),
            last_activity_at: self.last_activity_at,
            version: self.version,
            interruption: self.interruption.clone(),
        }
    }

    /// Its row in the result of `sessions`.
    pub fn listing(self, session_id: String) -> StoredSession {
        StoredSession {
            session_id,
            engine: self.engine,
            cwd: self.cwd,
            title: self.title,
            created_at: self.created_at,
            updated_at: self.updated_at,
            epoch: self.epoch,
            length: self.sequence,
            agent_id: self.agent_id,
            parent_session_id: self.parent,
            continues: self.continues,
        }
    }
}
