//! The params of the methods for conversations. Later releases may add fields, so end a literal with
//! `..Default::default()`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{ConversationState, Launch, Rule, TurnState};

wire_params! {
    /// For `conversationOpen`, which with none of the first three fields makes a new conversation, and for
    /// `conversationImport`, which needs `sessionId` and a `launch` with that session's `cwd`.
    pub struct ConversationOpenParams {
        /// Finds the conversation with this id.
        pub conversation_id: Option<String>,
        /// Finds the conversation with this key of the application's, or makes it.
        pub key: Option<String>,
        /// Finds the conversation that this session belongs to. With `launch`, a session that only its agent knows
        /// becomes one.
        pub session_id: Option<String>,
        /// With `sessionId`: if its conversation has gone on in another session, this one becomes a conversation of its
        /// own, so that it can be resumed.
        pub branch: Option<bool>,
        /// How to start its agent. An existing conversation takes it only if it names the engine that it has.
        pub launch: Option<Launch>,
        /// Values for the agent's options, such as its model and mode, by `configId`. Null forgets one.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string | boolean | null>", optional))]
        pub options: Option<BTreeMap<String, Value>>,
        /// Labels to set. Null removes one.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string | null>", optional))]
        pub labels: Option<BTreeMap<String, Option<String>>>,
        /// Rules that answer its permission requests, in place of those that it has. The first that matches decides.
        pub rules: Option<Vec<Rule>>,
        /// MCP servers for the agent to connect to. Never stored.
        #[cfg_attr(feature = "typescript", ts(type = "Array<McpServer>", optional))]
        pub mcp_servers: Option<Vec<Value>>,
        /// How long its agent may be without work before it is stopped. A new conversation has 15 minutes.
        #[cfg_attr(feature = "typescript", ts(type = "number | \"never\"", optional))]
        pub sleep_after_ms: Option<super::SleepAfter>,
        /// ACP's `additionalDirectories`.
        pub additional_directories: Option<Vec<String>>,
        /// The `_meta` of the requests that open its sessions.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>", optional))]
        pub meta: Option<Value>,
        /// The application's name and version, for the handshake.
        #[cfg_attr(feature = "typescript", ts(type = "Implementation", optional))]
        pub info: Option<Value>,
        /// What the application offers the agent, besides all that the session fold understands.
        #[cfg_attr(feature = "typescript", ts(type = "ClientCapabilities", optional))]
        pub capabilities: Option<Value>,
        /// 1 holds its agents to ACP v1.
        pub acp_version: Option<u8>,
        /// Whether the files of its folder are recorded before and after each turn. A new conversation has true.
        pub checkpoints: Option<bool>,
        /// Gives a new conversation its own checkout and branch of the repository that `launch.cwd` lies in.
        pub worktree: Option<super::WorktreeParams>,
    }

    /// For methods that name a conversation and nothing else.
    pub struct ConversationParams {
        /// The conversation.
        pub conversation_id: String,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversations`.
    pub struct ConversationsParams {
        /// Only those that have all these labels.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string>", optional))]
        pub labels: Option<BTreeMap<String, String>>,
        /// Only those in this state.
        pub state: Option<ConversationState>,
        /// Only those whose title, prompts and answers have all these words between them. Each item then has a `match`.
        pub text: Option<String>,
        /// The `cursor` of the page before.
        pub cursor: Option<String>,
        /// At most this many; 50 if omitted, never more than 1,000.
        pub limit: Option<u64>,
    }

    /// For `conversationUpdate`. What is omitted stays.
    pub struct ConversationUpdateParams {
        /// The conversation.
        pub conversation_id: String,
        /// A title that the agent's do not replace. `""` lets the agent choose again.
        pub title: Option<String>,
        /// Labels to set. Null removes one.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string | null>", optional))]
        pub labels: Option<BTreeMap<String, Option<String>>>,
        /// Values for the agent's options, to be set before its next prompt. Null forgets one.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string | boolean | null>", optional))]
        pub options: Option<BTreeMap<String, Value>>,
        /// Rules that answer its permission requests, in place of those that it has. The first that matches decides.
        pub rules: Option<Vec<Rule>>,
        /// How long its agent may be without work before it is stopped.
        #[cfg_attr(feature = "typescript", ts(type = "number | \"never\"", optional))]
        pub sleep_after_ms: Option<super::SleepAfter>,
        /// Whether the files of its folder are recorded before and after each turn.
        pub checkpoints: Option<bool>,
        /// How to start its next agent, which resumes the same session. `conversationSwitch` begins a new one.
        pub launch: Option<Launch>,
        /// MCP servers for its next agent. Never stored.
        #[cfg_attr(feature = "typescript", ts(type = "Array<McpServer>", optional))]
        pub mcp_servers: Option<Vec<Value>>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationSetOption`.
    pub struct ConversationOptionParams {
        /// The conversation.
        pub conversation_id: String,
        /// The option to set.
        pub config_id: String,
        /// A choice's `value`, or a boolean.
        #[cfg_attr(feature = "typescript", ts(type = "string | boolean"))]
        pub value: Value,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationSend`.
    pub struct ConversationSendParams {
        /// The conversation.
        pub conversation_id: String,
        /// ACP content blocks, or text.
        #[serde(deserialize_with = "blocks")]
        #[cfg_attr(feature = "typescript", ts(type = "string | Array<ContentBlock>"))]
        pub prompt: Vec<Value>,
        /// The turn's id. Sending the same prompt under it again does nothing.
        pub id: Option<String>,
        /// How long the turn may take, from when it is first in the queue.
        pub timeout_ms: Option<u64>,
        /// Becomes ACP's `_meta`.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>", optional))]
        pub meta: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationTurn`.
    pub struct ConversationTurnParams {
        /// The conversation.
        pub conversation_id: String,
        /// The turn.
        pub turn_id: String,
        /// Whether to answer only once the turn has ended.
        pub wait: Option<bool>,
    }

    /// For `conversationTurns`.
    pub struct ConversationTurnsParams {
        /// The conversation.
        pub conversation_id: String,
        /// Only turns in this state.
        pub state: Option<TurnState>,
        /// The `cursor` of the page before.
        pub cursor: Option<String>,
        /// At most this many; 50 if omitted, never more than 1,000.
        pub limit: Option<u64>,
    }

    /// For `conversationWithdraw`.
    pub struct ConversationWithdrawParams {
        /// The conversation.
        pub conversation_id: String,
        /// The turn.
        pub turn_id: String,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationEdit`.
    pub struct ConversationEditParams {
        /// The conversation.
        pub conversation_id: String,
        /// A turn that is waiting.
        pub turn_id: String,
        /// Its new prompt: ACP content blocks, or text.
        #[serde(deserialize_with = "blocks")]
        #[cfg_attr(feature = "typescript", ts(type = "string | Array<ContentBlock>"))]
        pub prompt: Vec<Value>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationReorder`.
    pub struct ConversationReorderParams {
        /// The conversation.
        pub conversation_id: String,
        /// These turns go first, in this order. One that has begun meanwhile is passed over.
        pub turn_ids: Vec<String>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationQuestion`.
    pub struct ConversationQuestionParams {
        /// The conversation.
        pub conversation_id: String,
        /// The question.
        pub question_id: String,
    }

    /// For `conversationAnswer`.
    pub struct ConversationAnswerParams {
        /// The conversation.
        pub conversation_id: String,
        /// The question.
        pub question_id: String,
        /// ACP's result for the request. For a permission, the chosen `optionId` is enough.
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        pub response: Value,
        /// Who answers, for the history; this connection's owner id if omitted.
        pub by: Option<String>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationWake`.
    pub struct ConversationWakeParams {
        /// The conversation.
        pub conversation_id: String,
        /// Whether to answer only once its agent is ready for a prompt, or cannot be made so.
        pub wait: Option<bool>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationClaim`.
    pub struct ConversationClaimParams {
        /// The conversation.
        pub conversation_id: String,
        /// Whether to take its agent from another owner.
        pub force: Option<bool>,
        /// Whether an agent that is started for this owner is offered questionnaires, whatever the conversation's
        /// `capabilities` say.
        pub questionnaires: Option<bool>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationLogin`.
    pub struct ConversationLoginParams {
        /// The conversation.
        pub conversation_id: String,
        /// One of its `login.methods`.
        pub method_id: String,
        /// For a method of the kind `key`. Never stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub key: Option<String>,
        /// For a method of the kind `gateway`. Never stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub gateway: Option<super::Gateway>,
        /// Becomes ACP's `_meta`. Never stored.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>", optional))]
        pub meta: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationSwitch`.
    pub struct ConversationSwitchParams {
        /// The conversation.
        pub conversation_id: String,
        /// The engine to go on with, by default in the same directory. If omitted, the engine and its options stay.
        pub launch: Option<Launch>,
        /// Values for the new agent's options.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string | boolean>", optional))]
        pub options: Option<BTreeMap<String, Value>>,
        /// The transcript's length in characters; 40,000 if omitted, never more than 1,000,000.
        pub budget: Option<u64>,
        /// Whether the new agent is to belong to this connection.
        pub claim: Option<bool>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationHistory`.
    pub struct ConversationHistoryParams {
        /// The conversation.
        pub conversation_id: String,
        /// Reads only this one of its sessions, which may be a subagent's.
        pub session_id: Option<String>,
        /// How many turns; 50 if omitted.
        pub turns: Option<u64>,
        /// The `cursor` of a later page, to read the turns before it.
        pub cursor: Option<String>,
        /// Whether to join chunks, and leave out what a later update replaces. The ready policies fold that alike.
        pub compact: Option<bool>,
        /// An image or an output of more bytes than this is given as a link for `conversationContent`.
        pub max_inline: Option<u64>,
    }

    /// For `conversationContent`.
    pub struct ConversationContentParams {
        /// The conversation.
        pub conversation_id: String,
        /// The `uri` of a link that `conversationHistory` gave in the place of something large.
        pub uri: String,
    }

    /// For `conversationStderr`.
    pub struct ConversationStderrParams {
        /// The conversation.
        pub conversation_id: String,
        /// The `cursor` of the page before.
        pub cursor: Option<String>,
    }

    /// For `conversationSubscribe`.
    pub struct ConversationSubscribeParams {
        /// Only events about these conversations; about all if omitted.
        pub conversation_ids: Option<Vec<String>>,
        /// Whether `conversationChanged` and `conversationDeleted` come for the others too, as a list needs.
        pub list: Option<bool>,
    }
}

/// Reads a list of content blocks, or text as one block.
fn blocks<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    match serde::Deserialize::deserialize(deserializer)? {
        Value::String(text) => Ok(vec![serde_json::json!({"type": "text", "text": text})]),
        Value::Array(blocks) if blocks.iter().all(|block| block["type"].is_string()) => Ok(blocks),
        _ => Err(serde::de::Error::custom("expected text, or a list of content blocks that each have a type")),
    }
}
