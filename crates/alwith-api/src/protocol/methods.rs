//! The table of methods. Adding a method touches this table and its handler in the runtime.

/// Hands the table to `$each`. A row is `Variant snake_name "wireName" (p: Params) -> Result { ... }`, and its braces
/// hold the fields of a [`Description`](super::description::Description).
macro_rules! for_each_method {
    ($each:ident) => {
        $each! {
            /// Starts an agent; answers once its process runs.
            Start start "start" (p: StartParams) -> () {
                target: Runtime, access: Act, secrets: At(&["/launch/env", "/launch/args"]), full_disk: Refused,
            }
            /// Ends an agent's whole process tree; answers after its `exit` event.
            Stop stop "stop" (p: AgentParams) -> () {
                target: Agent(&p.agent_id, Ignores), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Stops,
            }
            /// Stops the agent that holds a session.
            StopSession stop_session "stopSession" (p: SessionParams) -> () {
                target: Session(&p.session_id), access: OwnerIfAny(&p.owner), secrets: Secrets::None, full_disk: Stops,
            }
            /// Lists the live agents.
            Agents agents "agents" (p: NoParams) -> Vec<AgentInfo> {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Lists the engines on offer.
            Engines engines "engines" (p: NoParams) -> Vec<EngineInfo> {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Gives the agent's handshake result, asking for it once per process.
            Initialize initialize "initialize" (p: InitializeParams) -> serde_json::Value {
                target: Agent(&p.agent_id, Begins), access: Owner(&p.owner), secrets: Secrets::None, full_disk: Refused,
            }
            /// Logs the agent in, in whichever way its ACP version has.
            Login login "login" (p: LoginParams) -> serde_json::Value {
                target: Agent(&p.agent_id, Begins), access: Owner(&p.owner),
                secrets: At(&["/methodId", "/meta"]), full_disk: Refused,
            }
            /// Creates a session.
            SessionNew session_new "sessionNew" (p: SessionNewParams) -> SessionResult {
                target: Agent(&p.agent_id, Begins), access: Owner(&p.owner),
                secrets: At(&["/mcpServers"]), full_disk: Refused,
            }
            /// Opens a session that the agent has stored, and has it replay the conversation.
            SessionLoad session_load "sessionLoad" (p: SessionOpenParams) -> serde_json::Value {
                target: AgentSession(&p.agent_id, &p.session_id, Begins), access: Owner(&p.owner),
                secrets: At(&["/mcpServers"]), full_disk: Refused,
            }
            /// Opens a session that the agent has stored, without a replay where it can.
            SessionResume session_resume "sessionResume" (p: SessionOpenParams) -> serde_json::Value {
                target: AgentSession(&p.agent_id, &p.session_id, Begins), access: Owner(&p.owner),
                secrets: At(&["/mcpServers"]), full_disk: Refused,
            }
            /// Creates a session that begins as a copy of another.
            SessionFork session_fork "sessionFork" (p: SessionOpenParams) -> SessionResult {
                target: AgentSession(&p.agent_id, &p.session_id, Begins), access: Owner(&p.owner),
                secrets: At(&["/mcpServers"]), full_disk: Refused,
            }
            /// Sets an option or a mode, and gives the session's options in ACP v2's shape.
            SetConfigOption set_config_option "setConfigOption" (p: SetConfigOptionParams) -> Vec<serde_json::Value> {
                target: AgentSession(&p.agent_id, &p.session_id, Awaits), access: Owner(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Runs a turn; answers when it ends.
            Prompt prompt "prompt" (p: PromptParams) -> PromptResult {
                target: AgentSession(&p.agent_id, &p.session_id, Awaits), access: Owner(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Cancels the running turn and the prompts that wait in line.
            Cancel cancel "cancel" (p: CancelParams) -> () {
                target: AgentSession(&p.agent_id, &p.session_id, Awaits), access: Owner(&p.owner),
                secrets: Secrets::None, full_disk: Cancels,
            }
            /// Sends any ACP request and gives the agent's answer.
            AcpRequest acp_request "acpRequest" (p: AcpRequestParams) -> serde_json::Value {
                target: Agent(&p.agent_id, Awaits), access: Owner(&p.owner), secrets: AsFrame, full_disk: Refused,
            }
            /// Sends any ACP notification.
            AcpNotify acp_notify "acpNotify" (p: AcpNotifyParams) -> () {
                target: Agent(&p.agent_id, Ignores), access: Owner(&p.owner), secrets: AsFrame, full_disk: Refused,
            }
            /// Answers a request of the agent.
            AcpRespond acp_respond "acpRespond" (p: AcpRespondParams) -> () {
                target: Question(&p.agent_id, &p.id, p.position), access: Owner(&p.owner),
                secrets: At(&["/result/content"]), full_disk: Refused,
            }
            /// Writes one raw ACP frame.
            Send send "send" (p: SendParams) -> () {
                target: Agent(&p.agent_id, Ignores), access: Owner(&p.owner),
                secrets: InLine("/line"), full_disk: Refused,
            }
            /// Takes over the agent that holds a session.
            AttachSession attach_session "attachSession" (p: SessionParams) -> Option<AttachInfo> {
                target: Session(&p.session_id), access: Act, secrets: Secrets::None, full_disk: Refused,
            }
            /// Makes the agent that holds a session an orphan.
            ReleaseSession release_session "releaseSession" (p: SessionParams) -> () {
                target: Session(&p.session_id), access: Owner(&p.owner), secrets: Secrets::None, full_disk: Refused,
            }
            /// Makes orphans of the agents under one label of this connection.
            DetachOwner detach_owner "detachOwner" (p: DetachOwnerParams) -> () {
                target: Runtime, access: Act, secrets: Secrets::None, full_disk: Refused,
            }
            /// Names the live agent that holds a session, and claims nothing.
            AgentForSession agent_for_session "agentForSession" (p: SessionParams) -> Option<String> {
                target: Session(&p.session_id), access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Gives the run state of each session that has a live agent or wants attention.
            RunStates run_states "runStates" (p: NoParams) -> Vec<RunState> {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Turns `done` into `idle`, and clears an interruption.
            MarkRead mark_read "markRead" (p: MarkReadParams) -> () {
                target: Session(&p.session_id), access: Act, secrets: Secrets::None, full_disk: Refused,
            }
            /// Sets a session's title.
            SetSessionTitle set_session_title "setSessionTitle" (p: SetSessionTitleParams) -> () {
                target: Session(&p.session_id), access: Act, secrets: Secrets::None, full_disk: Refused,
            }
            /// Clears an execution id, and tells whether a session held it.
            ReleaseExecution release_execution "releaseExecution" (p: ReleaseExecutionParams) -> bool {
                target: Runtime, access: Act, secrets: Secrets::None, full_disk: Refused,
            }
            /// Reads a page of a session's history.
            SessionEvents session_events "sessionEvents" (p: SessionEventsParams) -> Vec<HistoryEntry> {
                target: Session(&p.session_id), access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Reads a page of a session's prompts, permission requests and tool calls.
            SessionLifecycle session_lifecycle "sessionLifecycle" (p: SessionEventsParams) -> Vec<HistoryEntry> {
                target: Session(&p.session_id), access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Reads every line of a session's history.
            SessionReplay session_replay "sessionReplay" (p: SessionParams) -> Vec<String> {
                target: Session(&p.session_id), access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Lists stored sessions, newest first.
            Sessions sessions "sessions" (p: SessionsParams) -> Vec<StoredSession> {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Erases the history of a session that no agent holds.
            SessionDelete session_delete "sessionDelete" (p: SessionParams) -> () {
                target: Session(&p.session_id), access: Act, secrets: Secrets::None, full_disk: MakesRoom,
            }
            /// Spaces out the frames of every agent.
            SetSlowMode set_slow_mode "setSlowMode" (p: SetSlowModeParams) -> () {
                target: Runtime, access: Act, secrets: Secrets::None, full_disk: Refused,
            }
            /// Chooses the event types that this connection gets.
            Subscribe subscribe "subscribe" (p: SubscribeParams) -> () {
                target: Connection, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Opens a connection that can carry on after a break.
            Resume resume "resume" (p: ResumeParams) -> ResumeResult {
                target: Connection, access: Watch, secrets: At(&["/client"]), full_disk: Unaffected,
            }
            /// Lists the modules.
            Modules modules "modules" (p: NoParams) -> Vec<ModuleInfo> {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Gives the runtime's version.
            Version version "version" (p: NoParams) -> VersionResult {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Answers `"pong"`.
            Ping ping "ping" (p: NoParams) -> String {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Ends a stdio runtime.
            Shutdown shutdown "shutdown" (p: NoParams) -> () {
                target: Runtime, access: Host, secrets: Secrets::None, full_disk: Unaffected,
            }
        }
    };
}
pub(crate) use for_each_method;
