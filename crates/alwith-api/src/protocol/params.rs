//! The params of each method.

use std::collections::BTreeMap;

use serde_json::Value;

use super::ResponseError;

wire_structs! {
    /// How to start an agent.
    pub struct Launch {
        /// A name from the engine table.
        pub engine: String,
        /// The process's working directory; the runtime's if omitted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub cwd: Option<String>,
        /// Arguments that follow the engine's own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub args: Option<Vec<String>>,
        /// Variables to add. Never stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string>", optional))]
        pub env: Option<BTreeMap<String, String>>,
        /// Inherited variables that the agent must not see.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub env_remove: Option<Vec<String>>,
        /// A label, only echoed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub provider: Option<String>,
        /// A label, only echoed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub model: Option<String>,
        /// A label, only echoed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub connection: Option<String>,
        /// Refused as `unsupported`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub provider_config: Option<Value>,
    }

    /// For methods that take nothing.
    pub struct NoParams {
    }

    /// For `start`.
    pub struct StartParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// What to start.
        pub launch: Launch,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For methods that name an agent and nothing else.
    pub struct AgentParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For methods that name a session and nothing else.
    pub struct SessionParams {
        /// The ACP session.
        pub session_id: String,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `initialize`.
    pub struct InitializeParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The application's name and version.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Implementation", optional))]
        pub info: Option<Value>,
        /// What the application offers the agent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "ClientCapabilities", optional))]
        pub capabilities: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `login`.
    pub struct LoginParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// One of the handshake's `authMethods`.
        pub method_id: String,
        /// For a method of the kind `key`. Never stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub key: Option<String>,
        /// For a method of the kind `gateway`. Never stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub gateway: Option<super::Gateway>,
        /// Becomes ACP's `_meta`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>", optional))]
        pub meta: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `sessionNew`.
    pub struct SessionNewParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The session's working directory.
        pub cwd: String,
        /// MCP servers for the agent to connect to. Only their names are stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Array<McpServer>", optional))]
        pub mcp_servers: Option<Vec<Value>>,
        /// ACP's `additionalDirectories`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub additional_directories: Option<Vec<String>>,
        /// ACP's `systemPrompt`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub system_prompt: Option<Value>,
        /// Becomes ACP's `_meta`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>", optional))]
        pub meta: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `sessionLoad`, `sessionResume` and `sessionFork`.
    pub struct SessionOpenParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The ACP session.
        pub session_id: String,
        /// The session's working directory.
        pub cwd: String,
        /// For `sessionResume`: where the agent's replay begins.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "ReplayFrom", optional))]
        pub replay_from: Option<Value>,
        /// MCP servers for the agent to connect to. Only their names are stored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Array<McpServer>", optional))]
        pub mcp_servers: Option<Vec<Value>>,
        /// ACP's `additionalDirectories`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub additional_directories: Option<Vec<String>>,
        /// ACP's `systemPrompt`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub system_prompt: Option<Value>,
        /// Becomes ACP's `_meta`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>", optional))]
        pub meta: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `setConfigOption`.
    pub struct SetConfigOptionParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The ACP session.
        pub session_id: String,
        /// The option to set.
        pub config_id: String,
        /// A choice's `value`, or a boolean.
        #[cfg_attr(feature = "typescript", ts(type = "string | boolean"))]
        pub value: Value,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `prompt`.
    pub struct PromptParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The ACP session.
        pub session_id: String,
        /// ACP content blocks.
        #[cfg_attr(feature = "typescript", ts(type = "Array<ContentBlock>"))]
        pub prompt: Vec<Value>,
        /// Becomes ACP's `_meta`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>", optional))]
        pub meta: Option<Value>,
        /// Echoed by `promptAccepted`, so that the sender can tell which message is its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub token: Option<String>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `cancel`.
    pub struct CancelParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The ACP session.
        pub session_id: String,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `acpRequest`.
    pub struct AcpRequestParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The ACP method.
        pub method: String,
        /// The ACP params.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub params: Option<Value>,
        /// The id to use on the ACP wire, so that `$/cancel_request` can name it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "string | number", optional))]
        pub id: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `acpNotify`.
    pub struct AcpNotifyParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The ACP method.
        pub method: String,
        /// The ACP params.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub params: Option<Value>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `acpRespond`.
    pub struct AcpRespondParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// The ACP request id, in its own JSON type.
        #[cfg_attr(feature = "typescript", ts(type = "string | number"))]
        pub id: Value,
        /// The answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(type = "unknown", optional))]
        pub result: Option<Value>,
        /// The failure, in place of an answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub error: Option<ResponseError>,
        /// The request's position, which keeps a late answer from settling a newer request of the same id.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub position: Option<u64>,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `send`.
    pub struct SendParams {
        /// The name that the application gave the agent.
        pub agent_id: String,
        /// One ACP frame.
        pub line: String,
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `detachOwner`.
    pub struct DetachOwnerParams {
        /// The label whose agents become orphans.
        pub owner: String,
    }

    /// For `ownerId`.
    pub struct OwnerIdParams {
        /// A label, such as a window's name, under which this connection acts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub owner: Option<String>,
    }

    /// For `markRead`.
    pub struct MarkReadParams {
        /// The ACP session.
        pub session_id: String,
        /// The version of the run state that the user saw.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub version: Option<u64>,
    }

    /// For `setSessionTitle`.
    pub struct SetSessionTitleParams {
        /// The ACP session.
        pub session_id: String,
        /// The new title.
        pub title: String,
        /// Whether it stays when the agent reports a title, as one that the user chose should.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub keep: Option<bool>,
    }

    /// For `releaseExecution`.
    pub struct ReleaseExecutionParams {
        /// The id from a prompt's `_meta.alwith`.
        pub execution_id: String,
    }

    /// For `sessionEvents` and `sessionLifecycle`.
    pub struct SessionEventsParams {
        /// The ACP session.
        pub session_id: String,
        /// Only entries after this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub after_sequence: Option<i64>,
        /// The last page before this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub before_sequence: Option<u64>,
        /// At most this many entries; never more than 2,000.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub limit: Option<u64>,
        /// The numbering to read; the current one if omitted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub epoch: Option<u64>,
        /// Also return answered permission requests, with their `answer`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub include_answered: Option<bool>,
    }

    /// For `sessions`.
    pub struct SessionsParams {
        /// Only sessions whose `updatedAt` is earlier.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub before: Option<u64>,
        /// At most this many; 100 if omitted, never more than 2,000.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub limit: Option<u64>,
    }

    /// For `setSlowMode`.
    pub struct SetSlowModeParams {
        /// The pause before each frame of each agent; 0 turns it off.
        pub delay_ms: u64,
    }

    /// For `subscribe`.
    pub struct SubscribeParams {
        /// The event types to deliver; all if omitted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub events: Option<Vec<String>>,
    }

    /// For `resume`.
    pub struct ResumeParams {
        /// A random secret that the client keeps for its lifetime.
        pub client: String,
        /// From the last `resume` result.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub journal: Option<String>,
        /// The last position that the client handled.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub position: Option<u64>,
        /// As in `subscribe`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub events: Option<Vec<String>>,
    }
}

impl Launch {
    /// A launch of `engine` with nothing added.
    pub fn new(engine: impl Into<String>) -> Self {
        Self { engine: engine.into(), ..Self::default() }
    }

    /// The same launch in another working directory.
    #[must_use]
    pub fn cwd(self, cwd: impl Into<String>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }
}
