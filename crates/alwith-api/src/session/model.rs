//! The session, and the parts of it that are not items.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Items, Notice};

/// ACP's `_meta`.
pub type Meta = Map<String, Value>;

/// Everything known about one ACP session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    /// The ACP session id.
    pub id: String,
    /// Its working directory.
    pub cwd: String,
    /// The agent's name for it.
    pub title: Option<String>,
    /// What the agent is doing.
    pub state: State,
    /// The agent has said that it cannot tell what it is doing, so `state` and the open tools are only the last known.
    #[serde(default)]
    pub state_unknown: bool,
    /// In order of arrival. An id is unique within its kind.
    pub items: Items,
    /// By id.
    pub terminals: BTreeMap<String, Terminal>,
    /// In ACP v2's shape, whichever version the agent speaks.
    pub config_options: Vec<Meta>,
    /// The agent's slash commands.
    pub commands: Vec<Meta>,
    /// How full the context window is.
    pub usage: Option<ContextUsage>,
    /// What the session has cost so far.
    pub cost: Option<Cost>,
    /// The tokens of each turn, by the id of its prompt.
    pub turn_usage: BTreeMap<String, Meta>,
    /// The tokens of the turn that ended last.
    pub last_turn_usage: Option<Meta>,
    /// Why that turn ended.
    pub last_stop_reason: Option<String>,
    /// Why it failed, until the next one starts.
    pub error: Option<TurnError>,
    /// The notices that came with no turn open. The next turn takes them over.
    #[serde(default)]
    pub notices: Vec<Notice>,
    /// What the agent expects the user to say next.
    pub suggestions: Vec<Meta>,
    /// The agent's latest report of work that goes on between turns.
    pub background: Vec<Value>,
    /// For the application to set: whether it owns the agent.
    pub attached: bool,
    /// Whether a replay is under way.
    pub restoring: bool,
    /// For the application to set. A subagent's session starts with true.
    pub read_only: bool,
    pub(super) turn_records: Vec<TurnRecord>,
}

/// What an agent is doing in a session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Nothing.
    #[default]
    Idle,
    /// A turn.
    Running,
    /// Waiting for the user.
    RequiresAction,
}

/// The context window, in tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextUsage {
    /// How many are taken.
    pub used: u64,
    /// How many fit.
    pub size: u64,
}

/// An amount of money.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// In units of the currency.
    pub amount: f64,
    /// An ISO 4217 code.
    pub currency: String,
}

/// Why a turn failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    /// `error`, or the older `_error`.
    pub stop_reason: String,
    /// The JSON-RPC error: `code`, `message` and `data`.
    pub error: Option<Meta>,
    /// The `_meta` of the update that ended the turn.
    pub meta: Option<Meta>,
}

/// The output of a command.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terminal {
    /// What a tool's content calls it.
    pub id: String,
    /// What runs in it.
    pub command: Option<String>,
    /// Where it runs.
    pub cwd: Option<String>,
    /// As the command wrote it, escape sequences included.
    pub output: String,
    /// `exitCode` and `signal`, once it has ended.
    pub exit_status: Option<Meta>,
    /// Its columns and rows.
    pub size: Option<Meta>,
    /// What a client may do to it.
    pub capabilities: Option<Meta>,
    /// The first bytes of a character whose rest has yet to come.
    pub(super) partial: Vec<u8>,
    /// The number of the turn in which it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) turn: Option<usize>,
    /// A later turn whose frames go on updating it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) updated_in: Option<usize>,
}

/// How a turn began and ended. An item's `turn` is an index into these.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TurnRecord {
    pub opener: Opener,
    pub ended_at: Option<u64>,
    pub usage: Option<Meta>,
    pub stop_reason: Option<String>,
    pub error: Option<TurnError>,
    /// The id of a v1 agent's echo of a prompt that the runtime had echoed already; `""` if it has none.
    pub echo_id: Option<String>,
    /// Whether a user message ended it while the agent worked on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub steered: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
}

/// What showed that a turn had begun.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Opener {
    #[default]
    Prompt,
    State,
    Output,
    Replay,
    /// Its start lies before the history that was folded.
    Earlier,
}
