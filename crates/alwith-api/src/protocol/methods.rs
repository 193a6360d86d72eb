//! The table of methods. Adding a method touches this table and its handler in the runtime.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::*;

/// Hands the table to `$each`, one row a method: `Variant snake_name "wireName" (Params) -> Result;`.
macro_rules! for_each_method {
    ($each:ident) => {
        $each! {
            /// Starts an agent; answers once its process runs.
            Start start "start" (StartParams) -> ();
            /// Ends an agent's whole process tree; answers after its `exit` event.
            Stop stop "stop" (AgentParams) -> ();
            /// Stops the agent that holds a session.
            StopSession stop_session "stopSession" (SessionParams) -> ();
            /// Lists the live agents.
            Agents agents "agents" (NoParams) -> Vec<AgentInfo>;
            /// Lists the engines on offer.
            Engines engines "engines" (NoParams) -> Vec<EngineInfo>;
            /// Gives the agent's handshake result, asking for it once per process.
            Initialize initialize "initialize" (InitializeParams) -> serde_json::Value;
            /// Logs the agent in, in whichever way its ACP version has.
            Login login "login" (LoginParams) -> serde_json::Value;
            /// Creates a session.
            SessionNew session_new "sessionNew" (SessionNewParams) -> SessionResult;
            /// Opens a session that the agent has stored, and has it replay the conversation.
            SessionLoad session_load "sessionLoad" (SessionOpenParams) -> serde_json::Value;
            /// Opens a session that the agent has stored, without a replay where it can.
            SessionResume session_resume "sessionResume" (SessionOpenParams) -> serde_json::Value;
            /// Creates a session that begins as a copy of another.
            SessionFork session_fork "sessionFork" (SessionOpenParams) -> SessionResult;
            /// Sets an option or a mode, and gives the session's options in ACP v2's shape.
            SetConfigOption set_config_option "setConfigOption" (SetConfigOptionParams) -> Vec<serde_json::Value>;
            /// Runs a turn; answers when it ends.
            Prompt prompt "prompt" (PromptParams) -> PromptResult;
            /// Cancels the running turn and the prompts that wait in line.
            Cancel cancel "cancel" (CancelParams) -> ();
            /// Sends any ACP request and gives the agent's answer.
            AcpRequest acp_request "acpRequest" (AcpRequestParams) -> serde_json::Value;
            /// Sends any ACP notification.
            AcpNotify acp_notify "acpNotify" (AcpNotifyParams) -> ();
            /// Answers a request of the agent.
            AcpRespond acp_respond "acpRespond" (AcpRespondParams) -> ();
            /// Writes one raw ACP frame.
            Send send "send" (SendParams) -> ();
            /// Takes over the agent that holds a session.
            AttachSession attach_session "attachSession" (SessionParams) -> Option<AttachInfo>;
            /// Makes the agent that holds a session an orphan.
            ReleaseSession release_session "releaseSession" (SessionParams) -> ();
            /// Makes orphans of the agents under one label of this connection.
            DetachOwner detach_owner "detachOwner" (DetachOwnerParams) -> ();
            /// Names the live agent that holds a session, and claims nothing.
            AgentForSession agent_for_session "agentForSession" (SessionParams) -> Option<String>;
            /// Gives the run state of each session that has a live agent or wants attention.
            RunStates run_states "runStates" (NoParams) -> Vec<RunState>;
            /// Turns `done` into `idle`, and clears an interruption.
            MarkRead mark_read "markRead" (MarkReadParams) -> ();
            /// Sets a session's title.
            SetSessionTitle set_session_title "setSessionTitle" (SetSessionTitleParams) -> ();
            /// Clears an execution id, and tells whether a session held it.
            ReleaseExecution release_execution "releaseExecution" (ReleaseExecutionParams) -> bool;
            /// Reads a page of a session's history.
            SessionEvents session_events "sessionEvents" (SessionEventsParams) -> Vec<HistoryEntry>;
            /// Reads a page of a session's prompts, permission requests and tool calls.
            SessionLifecycle session_lifecycle "sessionLifecycle" (SessionEventsParams) -> Vec<HistoryEntry>;
            /// Reads every line of a session's history.
            SessionReplay session_replay "sessionReplay" (SessionParams) -> Vec<String>;
            /// Lists stored sessions, newest first.
            Sessions sessions "sessions" (SessionsParams) -> Vec<StoredSession>;
            /// Erases the history of a session that no agent holds.
            SessionDelete session_delete "sessionDelete" (SessionParams) -> ();
            /// Spaces out the frames of every agent.
            SetSlowMode set_slow_mode "setSlowMode" (SetSlowModeParams) -> ();
            /// Chooses the event types that this connection gets.
            Subscribe subscribe "subscribe" (SubscribeParams) -> ();
            /// Opens a connection that can carry on after a break.
            Resume resume "resume" (ResumeParams) -> ResumeResult;
            /// Lists the modules.
            Modules modules "modules" (NoParams) -> Vec<ModuleInfo>;
            /// Gives the runtime's version.
            Version version "version" (NoParams) -> VersionResult;
            /// Answers `"pong"`.
            Ping ping "ping" (NoParams) -> String;
            /// Ends a stdio runtime.
            Shutdown shutdown "shutdown" (NoParams) -> ();
        }
    };
}
#[allow(unused_imports)] // Only some features read the table a second time.
pub(crate) use for_each_method;

macro_rules! declare_request {
    ($($(#[$doc:meta])* $variant:ident $snake:ident $name:literal ($params:ty) -> $result:ty;)*) => {
        /// A method with its params. It serializes as `{method, params}`.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "method", content = "params")]
        #[non_exhaustive]
        #[doc(hidden)] // For the runtime, which dispatches on it.
        pub enum Request {
            $($(#[$doc])* #[serde(rename = $name)] $variant($params),)*
        }

        impl Request {
            /// Reads the params of `method` from JSON text. The error names the unknown method or the bad field.
            pub fn parse(method: &str, params: &str) -> Result<Self, ResponseError> {
                match method {
                    $($name => parse_params(method, params).map(Self::$variant),)*
                    _ => Err(ResponseError::new(ResponseError::UNKNOWN_METHOD, format!("unknown runtime method {method}"))),
                }
            }

            /// The method's name on the wire.
            pub fn method(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }
        }
    };
}
for_each_method!(declare_request);

fn parse_params<P: DeserializeOwned>(method: &str, params: &str) -> Result<P, ResponseError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(params))
        .map_err(|error| ResponseError::new(ResponseError::INVALID_PARAMS, format!("bad params for {method}: {error}")))
}
