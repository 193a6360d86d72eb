//! What the runtime tells every connection.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ConversationInfo, RunState, TurnInfo};

/// An event, which serializes back to its wire form.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum RuntimeEvent {
    /// The first line on the runtime's stdout.
    Ready {
        /// `"stdio"`, `"ws"` or `"unix"`.
        transport: String,
        /// Where the runtime listens, unless that is on stdio or on an inherited socket.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        url: Option<String>,
        /// The port of `url`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        port: Option<u16>,
    },

    /// The agent sent a notification, or the runtime added one on its behalf.
    AcpNotification {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The ACP method.
        method: String,
        /// The ACP params.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        params: Value,
        /// The session that the frame belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        session_id: Option<String>,
        /// The frame's number in that session's history.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        sequence: Option<u64>,
        /// The numbering that `sequence` belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        epoch: Option<u64>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// The agent asks something.
    AcpAgentRequest {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The ACP request id, in its own JSON type.
        #[cfg_attr(feature = "typescript", ts(type = "string | number"))]
        id: Value,
        /// The ACP method.
        method: String,
        /// The ACP params.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        params: Value,
        /// The session that the frame belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        session_id: Option<String>,
        /// The frame's number in that session's history.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        sequence: Option<u64>,
        /// The numbering that `sequence` belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        epoch: Option<u64>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// The agent's frames as text, less the answers to requests that the runtime made.
    Inbound {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The frames.
        lines: Vec<String>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// A frame went to the agent.
    Outbound {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The frame, less its secrets.
        line: String,
        /// The session that the frame belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        session_id: Option<String>,
        /// The frame's number in that session's history.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        sequence: Option<u64>,
        /// The numbering that `sequence` belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        epoch: Option<u64>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// Every frame, both ways, for diagnosis.
    Wire {
        /// The name that the application gave the agent.
        agent_id: String,
        /// Whether the frames went to the agent.
        outbound: bool,
        /// The frames, less their secrets.
        lines: Vec<String>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// A line of the agent's stderr, or one of its stdout that is no frame.
    Stderr {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The line.
        line: String,
        /// `"stdout"` if it came from there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        stream: Option<String>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// The agent's process tree is gone and its id is free. Sent once, after its last frame.
    Exit {
        /// The name that the application gave the agent.
        agent_id: String,
        /// Its exit code.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(as = "Option<_>", optional))]
        code: Option<i32>,
        /// The signal that ended it, such as `"SIGKILL"`.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(as = "Option<_>", optional))]
        signal: Option<String>,
        /// Its last lines of stderr.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(as = "Option<_>", optional))]
        stderr: Vec<String>,
        /// Why it ended, if the runtime knows more than the status says.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        reason: Option<String>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// A run state changed.
    RunStates {
        /// The whole set.
        sessions: Vec<RunState>,
    },

    /// A module emitted an event.
    Module {
        /// The module's name.
        module: String,
        /// What it emitted.
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        event: Value,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// Entries were removed from the journal before this connection read them.
    Lagged {
        /// How many.
        #[serde(default)]
        dropped: u64,
    },

    /// A prompt became a user message.
    PromptAccepted {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The ACP session.
        session_id: String,
        /// The user message.
        message_id: String,
        /// The `token` of that `prompt`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        token: Option<String>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// An agent's request was answered, withdrawn, or ended with its process.
    RequestSettled {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The ACP request id, in its own JSON type.
        #[cfg_attr(feature = "typescript", ts(type = "string | number"))]
        id: Value,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// A session's history is now another numbering: a replay began, or failed and gave way to the former one.
    EpochChanged {
        /// The name that the application gave the agent.
        agent_id: String,
        /// The ACP session.
        session_id: String,
        /// The current numbering.
        epoch: u64,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// A conversation was made, or has changed.
    ConversationChanged {
        /// The conversation as it is now.
        conversation: Box<ConversationInfo>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// A conversation was deleted.
    ConversationDeleted {
        /// Its id.
        conversation_id: String,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// A turn was sent, or has changed.
    TurnChanged {
        /// Its conversation.
        conversation_id: String,
        /// The turn as it is now, without its `text`. If only its `place` has changed, it has no `prompt` either.
        turn: Box<TurnInfo>,
        /// Its place in the journal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        position: Option<u64>,
    },

    /// How an install, an update or a removal is getting on. Only the connection that asked for it is told.
    EngineProgress {
        /// The agent, as the request named it.
        id: String,
        /// What is being done.
        step: super::InstallStep,
        /// How much has been downloaded.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        bytes: Option<u64>,
        /// The size of the download, if the server has told it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        total: Option<u64>,
    },
}
