//! The results of the methods.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

wire_structs! {
    /// A live agent.
    pub struct AgentInfo {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The engine that it was started from.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(as = "Option<_>", optional))]
        pub engine: String,
        /// The agent's own process id.
        pub pid: u32,
        /// The launch's label.
        pub provider: Option<String>,
        /// The launch's label.
        pub model: Option<String>,
        /// The launch's label.
        pub connection: Option<String>,
        /// Percent of one core that its process tree used since the previous `agents` call.
        pub cpu: f64,
        /// Resident memory of its process tree, in MiB.
        pub mem_mb: f64,
        /// Time since its start.
        pub uptime_secs: u64,
    }

    /// An engine on offer.
    pub struct EngineInfo {
        /// What `launch.engine` takes.
        pub name: String,
    }

    /// ACP's answer to `session/new` or `session/fork`.
    pub struct SessionResult {
        /// The ACP session.
        pub session_id: String,
        /// The other fields of the ACP result.
        #[serde(flatten)]
        #[cfg_attr(feature = "typescript", ts(skip))]
        pub rest: Map<String, Value>,
    }

    /// How a turn ended.
    pub struct PromptResult {
        /// ACP's stop reason, `"error"` for a turn that broke, or null if the agent gave none.
        pub stop_reason: Option<String>,
        /// Why the turn broke.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "ResponseError", optional))]
        pub error: Option<Value>,
        /// The `_meta` of the frame that ended the turn.
        #[serde(default, rename = "_meta")]
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown> | null", optional))]
        pub meta: Option<Value>,
    }

    /// The agent that was taken over.
    pub struct AttachInfo {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The engine that it was started from.
        pub engine: String,
        /// The launch's label.
        pub provider: Option<String>,
        /// What it is waiting for, oldest first.
        pub pending_agent_requests: Vec<PendingAgentRequest>,
    }

    /// A request of an agent that nobody has answered.
    pub struct PendingAgentRequest {
        /// The ACP request id, in its own JSON type.
        #[cfg_attr(feature = "typescript", ts(type = "string | number"))]
        pub id: Value,
        /// The ACP method.
        pub method: String,
        /// The ACP params.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        pub params: Value,
        /// The position of its event.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub position: Option<u64>,
    }

    /// What a session is doing, and whether it wants attention. Times are epoch milliseconds.
    pub struct RunState {
        /// The ACP session.
        pub session_id: String,
        /// The state itself.
        pub state: Activity,
        /// Created, and never prompted.
        pub reusable_draft: bool,
        /// The owner of its agent, or `""`.
        pub owner: String,
        /// The session's working directory.
        pub cwd: String,
        /// Its title, or `""`.
        pub title: String,
        /// When `state` last changed.
        pub since: u64,
        /// Unfinished background work.
        pub tasks: Vec<Task>,
        /// TCP ports that the agent's process tree listens on.
        pub listening_ports: Vec<u16>,
        /// From the prompt's `_meta.alwith`, until `releaseExecution`.
        pub execution_id: Option<String>,
        /// From the prompt's `_meta.alwith`, until `releaseExecution`.
        pub execution_role: Option<String>,
        /// When its last frame passed.
        pub last_activity_at: u64,
        /// Rises when `state` or `interruption` changes.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(as = "Option<_>", optional))]
        pub version: u64,
        /// Why a turn was cut short: `"runtime restarted"` or `"agent exited"`.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(as = "Option<_>", optional))]
        pub interruption: Option<String>,
    }

    /// A piece of background work.
    pub struct Task {
        /// The id of its tool call, terminal or child session.
        pub id: String,
        /// What it is, or `""`.
        pub title: String,
        /// Whether it outlives its turn.
        pub background: bool,
        /// When it was first seen.
        pub since: u64,
    }

    /// One stored frame of a session.
    pub struct HistoryEntry {
        /// Its number, from 0.
        pub sequence: u64,
        /// The numbering that `sequence` belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub epoch: Option<u64>,
        /// When it was stored, in epoch milliseconds.
        pub recorded_at: u64,
        /// Who sent it.
        pub direction: Direction,
        /// The frame, as text.
        pub line: String,
        /// For an answered permission request: the answer's `result`, or `{error}`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub answer: Option<Value>,
        /// For a frame from the agent: the position of its event.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub position: Option<u64>,
    }

    /// A session in the journal, live or not.
    pub struct StoredSession {
        /// The ACP session.
        pub session_id: String,
        /// The engine of the agent that last held it.
        pub engine: String,
        /// The session's working directory.
        pub cwd: String,
        /// Its title, or `""`.
        pub title: String,
        /// When the runtime first saw it, in epoch milliseconds.
        pub created_at: u64,
        /// When it was last active. No two sessions have the same, so it serves as the next page's `before`.
        pub updated_at: u64,
        /// Its current numbering.
        pub epoch: u64,
        /// The sequence that its next frame will get.
        pub length: u64,
        /// The live agent that holds it.
        pub agent_id: Option<String>,
        /// For a subagent's session, the session that announced it.
        pub parent_session_id: Option<String>,
        /// The session that this one goes on from, as `_meta.alwith.continues` said when it was made.
        pub continues: Option<String>,
    }

    /// The runtime's version.
    pub struct VersionResult {
        /// A semantic version.
        pub version: String,
        /// Always null.
        pub local: Option<String>,
    }

    /// Where a connection stands in the journal.
    pub struct ResumeResult {
        /// Names this run of positions.
        pub journal: String,
        /// Events after this position follow.
        pub position: u64,
        /// Whether the client carries on where it left off.
        pub resumed: bool,
    }

    /// A module that the runtime started.
    pub struct ModuleInfo {
        /// From its manifest.
        pub name: String,
        /// From its manifest.
        pub version: String,
        /// From its manifest.
        pub persistent: bool,
        /// From its manifest.
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        pub capabilities: Value,
        /// Whether its process still runs.
        pub alive: bool,
    }
}

/// The `state` of a [`RunState`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Nothing is happening, and nothing is unread.
    #[default]
    Idle,
    /// A turn is running.
    Running,
    /// The turn waits for the user, or was interrupted.
    RequiresAction,
    /// A turn ended, and nobody has called `markRead`.
    Done,
}

/// Which way a frame went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// From the agent.
    #[default]
    In,
    /// To the agent.
    Out,
}
