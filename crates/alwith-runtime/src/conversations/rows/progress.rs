//! The parts of a conversation's row that say how far something has come, so that the next runtime can carry it on.

use std::collections::BTreeMap;

use alwith_api::{Launch, LeftProcess, TurnState};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Json;
use crate::conversations::footprint::Footprint;
use crate::core::state::{AgentKey, Caller, Cost, Millis, Owner};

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
    /// It is being deleted, for this `ResponseError`.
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

impl Running {
    /// A turn whose prompt has yet to go out.
    pub fn new(turn: String, request: Option<u64>) -> Self {
        Self {
            turn,
            request,
            call: None,
            verdict: None,
            brings_transcript: false,
            was_cancelled: false,
            cost_before: None,
        }
    }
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
