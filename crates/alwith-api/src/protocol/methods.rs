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
            /// Reads the ACP registry.
            EngineRegistry engine_registry "engineRegistry" (p: NoParams) -> RegistryListing {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Lists what was installed from the registry, without asking it.
            InstalledEngines installed_engines "installedEngines" (p: NoParams) -> Vec<InstalledEngine> {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Installs an agent of the registry, unless it is installed; answers once its engine can be used.
            EngineInstall engine_install "engineInstall" (p: RegistryAgentParams) -> InstallResult {
                target: Runtime, access: Act, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Brings an installed agent to the registry's version. Running agents keep theirs.
            EngineUpdate engine_update "engineUpdate" (p: RegistryAgentParams) -> InstallResult {
                target: Runtime, access: Act, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Removes an agent, and tells whether it was installed. Running agents go on.
            EngineRemove engine_remove "engineRemove" (p: RegistryAgentParams) -> bool {
                target: Runtime, access: Act, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Gives the agent's handshake result, asking for it once per process.
            Initialize initialize "initialize" (p: InitializeParams) -> serde_json::Value {
                target: Agent(&p.agent_id, Begins), access: Owner(&p.owner), secrets: Secrets::None, full_disk: Refused,
            }
            /// Logs the agent in, in whichever way its ACP version has.
            Login login "login" (p: LoginParams) -> serde_json::Value {
                target: Agent(&p.agent_id, Begins), access: Owner(&p.owner),
                secrets: At(&["/methodId", "/meta", "/key", "/gateway"]), full_disk: Refused,
            }
            /// Tells whether an engine is logged in, and how it can be.
            EngineLoginStatus engine_login_status "engineLoginStatus" (p: EngineAccountParams) -> LoginStatus {
                target: Runtime, access: Act,
                secrets: At(&["/launch/env", "/launch/args"]), full_disk: Unaffected,
            }
            /// Begins a login to an engine for this connection alone, and gives the login's id.
            EngineLogin engine_login "engineLogin" (p: EngineLoginParams) -> String {
                target: Runtime, access: Act,
                secrets: At(&["/launch/env", "/launch/args", "/key"]), full_disk: Unaffected,
            }
            /// Waits for a login's next step.
            EngineLoginRead engine_login_read "engineLoginRead" (p: LoginIdParams) -> LoginStep {
                target: Runtime, access: Act,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Types into a login's terminal, or resizes it.
            EngineLoginWrite engine_login_write "engineLoginWrite" (p: LoginWriteParams) -> () {
                target: Runtime, access: Act,
                secrets: At(&["/input"]), full_disk: Unaffected,
            }
            /// Gives a login up.
            EngineLoginCancel engine_login_cancel "engineLoginCancel" (p: LoginIdParams) -> () {
                target: Runtime, access: Act,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Has an engine forget its login.
            EngineLogout engine_logout "engineLogout" (p: EngineAccountParams) -> () {
                target: Runtime, access: Act,
                secrets: At(&["/launch/env", "/launch/args"]), full_disk: Unaffected,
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
            /// Cancels the running turn and the prompts that wait in the queue.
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
                target: Runtime, access: Anybody, secrets: Secrets::None, full_disk: Unaffected,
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
            /// Finds a conversation or makes one, without waiting for an agent.
            ConversationOpen conversation_open "conversationOpen" (p: ConversationOpenParams) -> ConversationInfo {
                target: Runtime, access: ActOrFind(p),
                secrets: At(&["/launch/env", "/launch/args", "/mcpServers"]), full_disk: Refused,
            }
            /// Lists the sessions that an engine's agent itself holds; answers once that agent is gone again.
            EngineSessions engine_sessions "engineSessions" (p: EngineSessionsParams) -> EngineSessionPage {
                target: Runtime, access: Act, secrets: At(&["/launch/env", "/launch/args"]), full_disk: Refused,
            }
            /// Makes a conversation of a session that an agent holds; answers once it has that session's history.
            ConversationImport conversation_import "conversationImport" (p: ConversationOpenParams) -> ConversationInfo {
                target: Runtime, access: Act,
                secrets: At(&["/launch/env", "/launch/args", "/mcpServers"]), full_disk: Refused,
            }
            /// Gives a conversation as it is now.
            ConversationGet conversation_get "conversationGet" (p: ConversationParams) -> ConversationInfo {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Lists conversations, newest first.
            Conversations conversations "conversations" (p: ConversationsParams) -> ConversationPage {
                target: Runtime, access: Anybody,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Changes a conversation's title or settings.
            ConversationUpdate conversation_update "conversationUpdate" (p: ConversationUpdateParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: At(&["/launch/env", "/launch/args", "/mcpServers"]), full_disk: Refused,
            }
            /// Sets an option now, and for every later agent of the conversation.
            ConversationSetOption conversation_set_option "conversationSetOption" (p: ConversationOptionParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Puts a turn in the queue; answers once it is stored.
            ConversationSend conversation_send "conversationSend" (p: ConversationSendParams) -> SendResult {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Gives a turn with its text, at once or when it has ended.
            ConversationTurn conversation_turn "conversationTurn" (p: ConversationTurnParams) -> TurnInfo {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Lists a conversation's turns, last in the queue first.
            ConversationTurns conversation_turns "conversationTurns" (p: ConversationTurnsParams) -> TurnPage {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Takes back a waiting turn, and tells whether that was in time.
            ConversationWithdraw conversation_withdraw "conversationWithdraw" (p: ConversationWithdrawParams) -> bool {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Replaces the prompt of a waiting turn.
            ConversationEdit conversation_edit "conversationEdit" (p: ConversationEditParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Changes the order of the waiting turns.
            ConversationReorder conversation_reorder "conversationReorder" (p: ConversationReorderParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Gives an open question with all its params.
            ConversationQuestion conversation_question "conversationQuestion" (p: ConversationQuestionParams) -> QuestionInfo {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Answers a question. The first answer wins.
            ConversationAnswer conversation_answer "conversationAnswer" (p: ConversationAnswerParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: At(&["/response/content"]), full_disk: Refused,
            }
            /// Starts the conversation's agent, if it has none.
            ConversationWake conversation_wake "conversationWake" (p: ConversationWakeParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Wakes the conversation, and makes its agent this connection's.
            ConversationClaim conversation_claim "conversationClaim" (p: ConversationClaimParams) -> AttachInfo {
                target: Conversation(&p.conversation_id),
                access: if p.force == Some(true) { Act } else { OwnerIfAny(&p.owner) },
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Logs the conversation's agent in.
            ConversationLogin conversation_login "conversationLogin" (p: ConversationLoginParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: At(&["/methodId", "/meta", "/key", "/gateway"]), full_disk: Refused,
            }
            /// Goes on in a new session, of this engine or another, that is given a transcript.
            ConversationSwitch conversation_switch "conversationSwitch" (p: ConversationSwitchParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: At(&["/launch/env", "/launch/args"]), full_disk: Refused,
            }
            /// Cancels the running turn, and gives back the waiting ones.
            ConversationCancel conversation_cancel "conversationCancel" (p: ConversationParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Cancels,
            }
            /// Ends the conversation's agent, and gives back the waiting turns.
            ConversationStop conversation_stop "conversationStop" (p: ConversationParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Stops,
            }
            /// Stops the conversation and erases it; answers once it has left the disk.
            ConversationDelete conversation_delete "conversationDelete" (p: ConversationDeleteParams) -> () {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: MakesRoom,
            }
            /// Reads a conversation's last turns, or earlier ones, across its sessions.
            ConversationHistory conversation_history "conversationHistory" (p: ConversationHistoryParams) -> ConversationHistory {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Reads an image or an output that `conversationHistory` gave as a link.
            ConversationContent conversation_content "conversationContent" (p: ConversationContentParams) -> serde_json::Value {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Reads a page of what the conversation's agents wrote to stderr, also after they have ended.
            ConversationStderr conversation_stderr "conversationStderr" (p: ConversationStderrParams) -> StderrPage {
                target: Conversation(&p.conversation_id), access: WatchAll,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Lists the files that a turn has changed, or all turns.
            ConversationChanges conversation_changes "conversationChanges" (p: ConversationChangesParams) -> Changes {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Gives the change to one file as a patch.
            ConversationDiff conversation_diff "conversationDiff" (p: ConversationDiffParams) -> FileDiff {
                target: Conversation(&p.conversation_id), access: Watch,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Goes back to before a turn, in the files and in what the agent knows.
            ConversationRewind conversation_rewind "conversationRewind" (p: ConversationRewindParams) -> RewindResult {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Takes back the last rewind.
            ConversationUndoRewind conversation_undo_rewind "conversationUndoRewind" (p: ConversationUndoRewindParams) -> RewindResult {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Commits the conversation's changes to the repository that its folder lies in.
            ConversationCommit conversation_commit "conversationCommit" (p: ConversationCommitParams) -> CommitResult {
                target: Conversation(&p.conversation_id), access: OwnerIfAny(&p.owner),
                secrets: Secrets::None, full_disk: Refused,
            }
            /// Finds files in the conversation's folder by a fuzzy name.
            ConversationFiles conversation_files "conversationFiles" (p: ConversationFilesParams) -> FoundFiles {
                target: Conversation(&p.conversation_id), access: WatchAll,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Finds files in any folder by a fuzzy name.
            FindFiles find_files "findFiles" (p: FindFilesParams) -> FoundFiles {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Lists the folders in a folder, for a user to choose one.
            Folders folders "folders" (p: FoldersParams) -> FolderListing {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Narrows what this connection is sent to some conversations.
            ConversationSubscribe conversation_subscribe "conversationSubscribe" (p: ConversationSubscribeParams) -> () {
                target: Connection, access: Anybody,
                secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Gives this connection's owner id.
            OwnerId owner_id "ownerId" (p: OwnerIdParams) -> String {
                target: Runtime, access: Anybody, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Tells what this connection may do.
            Access access "access" (p: NoParams) -> AccessInfo {
                target: Runtime, access: Anybody, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Spaces out the frames of every agent.
            SetSlowMode set_slow_mode "setSlowMode" (p: SetSlowModeParams) -> () {
                target: Runtime, access: Act, secrets: Secrets::None, full_disk: Refused,
            }
            /// Chooses the event types that this connection gets.
            Subscribe subscribe "subscribe" (p: SubscribeParams) -> () {
                target: Connection, access: Anybody, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Opens a connection that can carry on after a break.
            Resume resume "resume" (p: ResumeParams) -> ResumeResult {
                target: Connection, access: Anybody, secrets: At(&["/client"]), full_disk: Unaffected,
            }
            /// Lists the modules.
            Modules modules "modules" (p: NoParams) -> Vec<ModuleInfo> {
                target: Runtime, access: Watch, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Gives the runtime's version.
            Version version "version" (p: NoParams) -> VersionResult {
                target: Runtime, access: Anybody, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Answers `"pong"`.
            Ping ping "ping" (p: NoParams) -> String {
                target: Runtime, access: Anybody, secrets: Secrets::None, full_disk: Unaffected,
            }
            /// Ends a stdio runtime.
            Shutdown shutdown "shutdown" (p: NoParams) -> () {
                target: Runtime, access: Host, secrets: Secrets::None, full_disk: Unaffected,
            }
        }
    };
}
pub(crate) use for_each_method;
