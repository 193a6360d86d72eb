// The wire types, generated from crates/alwith-api/src/protocol. To bring them up to date:
// UPDATE_WIRE_TYPES=1 cargo test -p alwith-api --features typescript --lib typescript
// biome-ignore-all format: generated

import type { ClientCapabilities, ContentBlock, Implementation, McpServer, ReplayFrom, Usage } from "./acp.js"

/** The params and the result of each method. */
export type Methods = {
  start: { params: StartParams, result: null },
  stop: { params: AgentParams, result: null },
  stopSession: { params: SessionParams, result: null },
  agents: { params: NoParams, result: Array<AgentInfo> },
  engines: { params: NoParams, result: Array<EngineInfo> },
  engineRegistry: { params: NoParams, result: RegistryListing },
  installedEngines: { params: NoParams, result: Array<InstalledEngine> },
  engineInstall: { params: RegistryAgentParams, result: InstallResult },
  engineUpdate: { params: RegistryAgentParams, result: InstallResult },
  engineRemove: { params: RegistryAgentParams, result: boolean },
  initialize: { params: InitializeParams, result: unknown },
  login: { params: LoginParams, result: unknown },
  engineLoginStatus: { params: EngineAccountParams, result: LoginStatus },
  engineLogin: { params: EngineLoginParams, result: string },
  engineLoginRead: { params: LoginIdParams, result: LoginStep },
  engineLoginWrite: { params: LoginWriteParams, result: null },
  engineLoginCancel: { params: LoginIdParams, result: null },
  engineLogout: { params: EngineAccountParams, result: null },
  sessionNew: { params: SessionNewParams, result: SessionResult },
  sessionLoad: { params: SessionOpenParams, result: unknown },
  sessionResume: { params: SessionOpenParams, result: unknown },
  sessionFork: { params: SessionOpenParams, result: SessionResult },
  setConfigOption: { params: SetConfigOptionParams, result: Array<unknown> },
  prompt: { params: PromptParams, result: PromptResult },
  cancel: { params: CancelParams, result: null },
  acpRequest: { params: AcpRequestParams, result: unknown },
  acpNotify: { params: AcpNotifyParams, result: null },
  acpRespond: { params: AcpRespondParams, result: null },
  send: { params: SendParams, result: null },
  attachSession: { params: SessionParams, result: AttachInfo | null },
  releaseSession: { params: SessionParams, result: null },
  detachOwner: { params: DetachOwnerParams, result: null },
  agentForSession: { params: SessionParams, result: string | null },
  runStates: { params: NoParams, result: Array<RunState> },
  markRead: { params: MarkReadParams, result: null },
  setSessionTitle: { params: SetSessionTitleParams, result: null },
  releaseExecution: { params: ReleaseExecutionParams, result: boolean },
  sessionEvents: { params: SessionEventsParams, result: Array<HistoryEntry> },
  sessionLifecycle: { params: SessionEventsParams, result: Array<HistoryEntry> },
  sessionReplay: { params: SessionParams, result: Array<string> },
  sessions: { params: SessionsParams, result: Array<StoredSession> },
  sessionDelete: { params: SessionParams, result: null },
  conversationOpen: { params: ConversationOpenParams, result: ConversationInfo },
  engineSessions: { params: EngineSessionsParams, result: EngineSessionPage },
  conversationImport: { params: ConversationOpenParams, result: ConversationInfo },
  conversationGet: { params: ConversationParams, result: ConversationInfo },
  conversations: { params: ConversationsParams, result: ConversationPage },
  conversationUpdate: { params: ConversationUpdateParams, result: null },
  conversationSetOption: { params: ConversationOptionParams, result: null },
  conversationSend: { params: ConversationSendParams, result: SendResult },
  conversationTurn: { params: ConversationTurnParams, result: TurnInfo },
  conversationTurns: { params: ConversationTurnsParams, result: TurnPage },
  conversationWithdraw: { params: ConversationWithdrawParams, result: boolean },
  conversationEdit: { params: ConversationEditParams, result: null },
  conversationReorder: { params: ConversationReorderParams, result: null },
  conversationQuestion: { params: ConversationQuestionParams, result: QuestionInfo },
  conversationAnswer: { params: ConversationAnswerParams, result: null },
  conversationWake: { params: ConversationWakeParams, result: null },
  conversationClaim: { params: ConversationClaimParams, result: AttachInfo },
  conversationLogin: { params: ConversationLoginParams, result: null },
  conversationSwitch: { params: ConversationSwitchParams, result: null },
  conversationCancel: { params: ConversationParams, result: null },
  conversationStop: { params: ConversationParams, result: null },
  conversationDelete: { params: ConversationDeleteParams, result: null },
  conversationHistory: { params: ConversationHistoryParams, result: ConversationHistory },
  conversationContent: { params: ConversationContentParams, result: unknown },
  conversationStderr: { params: ConversationStderrParams, result: StderrPage },
  conversationChanges: { params: ConversationChangesParams, result: Changes },
  conversationDiff: { params: ConversationDiffParams, result: FileDiff },
  conversationRewind: { params: ConversationRewindParams, result: RewindResult },
  conversationUndoRewind: { params: ConversationUndoRewindParams, result: RewindResult },
  conversationCommit: { params: ConversationCommitParams, result: CommitResult },
  conversationFiles: { params: ConversationFilesParams, result: FoundFiles },
  findFiles: { params: FindFilesParams, result: FoundFiles },
  folders: { params: FoldersParams, result: FolderListing },
  conversationSubscribe: { params: ConversationSubscribeParams, result: null },
  ownerId: { params: OwnerIdParams, result: string },
  access: { params: NoParams, result: AccessInfo },
  setSlowMode: { params: SetSlowModeParams, result: null },
  subscribe: { params: SubscribeParams, result: null },
  resume: { params: ResumeParams, result: ResumeResult },
  modules: { params: NoParams, result: Array<ModuleInfo> },
  version: { params: NoParams, result: VersionResult },
  ping: { params: NoParams, result: string },
  shutdown: { params: NoParams, result: null },
};

/**
 * The result of `access`.
 */
export type AccessInfo = {
/**
 * How much it may do.
 */
level: AccessLevel,
/**
 * The one conversation that it may watch, if it is limited to one.
 */
conversationId?: string, };

/**
 * How much a connection may do.
 */
export type AccessLevel = "full" | "watch";

/**
 * For `acpNotify`.
 */
export type AcpNotifyParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP method.
 */
method: string,
/**
 * The ACP params.
 */
params?: unknown,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `acpRequest`.
 */
export type AcpRequestParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP method.
 */
method: string,
/**
 * The ACP params.
 */
params?: unknown,
/**
 * The id to use on the ACP wire, so that `$/cancel_request` can name it.
 */
id?: string | number,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `acpRespond`.
 */
export type AcpRespondParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP request id, in its own JSON type.
 */
id: string | number,
/**
 * The answer.
 */
result?: unknown,
/**
 * The failure, in place of an answer.
 */
error?: ResponseError,
/**
 * The request's position, which keeps a late answer from settling a newer request of the same id.
 */
position?: number,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * The `state` of a [`RunState`].
 */
export type Activity = "idle" | "running" | "requires_action" | "done";

/**
 * A live agent.
 */
export type AgentInfo = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The engine that it was started from.
 */
engine?: string,
/**
 * The agent's own process id.
 */
pid: number,
/**
 * The launch's label.
 */
provider: string | null,
/**
 * The launch's label.
 */
model: string | null,
/**
 * The launch's label.
 */
connection: string | null,
/**
 * Percent of one core that its process tree used since the previous `agents` call.
 */
cpu: number,
/**
 * Resident memory of its process tree, in MiB.
 */
memMb: number,
/**
 * Time since its start.
 */
uptimeSecs: number, };

/**
 * For methods that name an agent and nothing else.
 */
export type AgentParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * The agent that was taken over.
 */
export type AttachInfo = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The engine that it was started from.
 */
engine: string,
/**
 * The launch's label.
 */
provider: string | null,
/**
 * What it is waiting for, oldest first.
 */
pendingAgentRequests: Array<PendingAgentRequest>, };

/**
 * For `cancel`.
 */
export type CancelParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP session.
 */
sessionId: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * The result of `conversationChanges`.
 */
export type Changes = {
/**
 * The files, in the order of their paths.
 */
files: Array<FileChange>,
/**
 * What the list leaves out or cannot tell, for people.
 */
note: string | null, };

/**
 * What checks that a download is the one that was published.
 */
export type Checksum = "none" | "sha256" | "package_manager";

/**
 * The result of `conversationCommit`.
 */
export type CommitResult = {
/**
 * The new commit's id.
 */
commit: string,
/**
 * The branch that it is on; null if HEAD is detached.
 */
branch: string | null,
/**
 * The files that it has changed.
 */
paths: Array<string>, };

/**
 * For `conversationAnswer`.
 */
export type ConversationAnswerParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The question.
 */
questionId: string,
/**
 * ACP's result for the request. For a permission, the chosen `optionId` is enough.
 */
response: unknown,
/**
 * Who answers, for the history; this connection's owner id if omitted.
 */
by?: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationChanges`.
 */
export type ConversationChangesParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The turn. If omitted, what all turns have changed together, less those whose files are undone.
 */
turnId?: string, };

/**
 * For `conversationClaim`.
 */
export type ConversationClaimParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * Whether to take its agent from another owner.
 */
force?: boolean,
/**
 * Whether an agent that is started for this owner is offered questionnaires, whatever the conversation's
 * `capabilities` say.
 */
questionnaires?: boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationCommit`.
 */
export type ConversationCommitParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The commit's message.
 */
message: string,
/**
 * The files to commit. If omitted: all that has changed in a worktree, or else the files that its turns changed.
 */
paths?: Array<string>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationContent`.
 */
export type ConversationContentParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The `uri` of a link that `conversationHistory` gave in the place of something large.
 */
uri: string, };

/**
 * For `conversationDelete`.
 */
export type ConversationDeleteParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * Whether to remove its worktree even if that holds uncommitted work.
 */
force?: boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationDiff`.
 */
export type ConversationDiffParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The turn, or all of them as in `conversationChanges`.
 */
turnId?: string,
/**
 * One of the files that `conversationChanges` lists.
 */
path: string, };

/**
 * For `conversationEdit`.
 */
export type ConversationEditParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * A turn that is waiting.
 */
turnId: string,
/**
 * Its new prompt: ACP content blocks, or text.
 */
prompt: string | Array<ContentBlock>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationFiles`.
 */
export type ConversationFilesParams = {
/**
 * The conversation in whose folder to look.
 */
conversationId: string,
/**
 * Some letters of a path, in their order. An empty one gives the files nearest to the top.
 */
query: string,
/**
 * At most this many; 20 if omitted, never more than 1,000.
 */
limit?: number, };

/**
 * Some turns of a conversation, across its sessions.
 */
export type ConversationHistory = {
/**
 * One part for each session that they lie in, oldest first. The newest page always ends with the last session.
 */
parts: Array<HistoryPart>,
/**
 * Leads to the turns before these; null if there are none.
 */
cursor: string | null,
/**
 * Whether retention has removed earlier turns of the conversation, so that no cursor leads to its beginning.
 */
removed: boolean, };

/**
 * For `conversationHistory`.
 */
export type ConversationHistoryParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * Reads only this one of its sessions, which may be a subagent's.
 */
sessionId?: string,
/**
 * How many turns; 50 if omitted.
 */
turns?: number,
/**
 * The `cursor` of a later page, to read the turns before it.
 */
cursor?: string,
/**
 * Whether to join chunks, and leave out what a later update replaces. The ready policies fold that alike.
 */
compact?: boolean,
/**
 * An image or an output of more bytes than this is given as a link for `conversationContent`.
 */
maxInline?: number, };

/**
 * A conversation as it is now. Times are epoch milliseconds.
 */
export type ConversationInfo = {
/**
 * Names it until it is deleted.
 */
conversationId: string,
/**
 * The application's own name for it.
 */
key: string | null,
/**
 * Rises with every change, so of two copies the higher is the newer.
 */
version: number,
/**
 * What it is doing.
 */
state: ConversationState,
/**
 * What keeps it from going on.
 */
waitsFor: WaitsFor | null,
/**
 * Its title, or `""`.
 */
title: string,
/**
 * The application's labels.
 */
labels: Record<string, string>,
/**
 * The engine of its agent.
 */
engine: string,
/**
 * The directory that its agent works in.
 */
cwd: string,
/**
 * The values that every agent of it is given for its options, by `configId`.
 */
options: Record<string, string | boolean>,
/**
 * The rules that answer its permission requests.
 */
rules: Array<Rule>,
/**
 * How long its agent may be without work before it is stopped.
 */
sleepAfterMs: number | "never",
/**
 * Whether the files of its folder are recorded before and after each turn.
 */
checkpoints: boolean,
/**
 * Its own checkout, if it has one.
 */
worktree: Worktree | null,
/**
 * The rewind that `conversationUndoRewind` would undo.
 */
rewind: RewindInfo | null,
/**
 * Its current session, which is the last of `sessions`; null until an agent has made one.
 */
sessionId: string | null,
/**
 * Its sessions, oldest first.
 */
sessions: Array<ConversationSession>,
/**
 * Its live agent.
 */
agentId: string | null,
/**
 * Who has claimed that agent. Only they may act on the conversation then.
 */
owner: string | null,
/**
 * The turn that is running.
 */
turnId: string | null,
/**
 * How many turns are waiting.
 */
waiting: number,
/**
 * The oldest 16 of its open questions, less those that its rules have yet to judge.
 */
questions: Array<QuestionInfo>,
/**
 * Set while its agent wants a login.
 */
login: LoginInfo | null,
/**
 * Why its last turn or start failed, or why an option cannot be set.
 */
error: ResponseError | null,
/**
 * Whether a turn has ended that nobody has marked read.
 */
unread: boolean,
/**
 * Whether its last turn failed or timed out.
 */
failed: boolean,
/**
 * The transcript that goes to a new session with the next prompt.
 */
carried: string | null,
/**
 * The first 16 processes that a cancelled turn has left running. `conversationStop` ends them with the agent.
 */
leftRunning: Array<LeftProcess>,
/**
 * When it was made.
 */
createdAt: number,
/**
 * When it was last active.
 */
updatedAt: number,
/**
 * Where the words were found. Only `conversations` with `text` gives this.
 */
match?: SearchMatch, };

/**
 * For `conversationLogin`.
 */
export type ConversationLoginParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * One of its `login.methods`.
 */
methodId: string,
/**
 * For a method of the kind `key`. Never stored.
 */
key?: string,
/**
 * For a method of the kind `gateway`. Never stored.
 */
gateway?: Gateway,
/**
 * Becomes ACP's `_meta`. Never stored.
 */
meta?: Record<string, unknown>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationOpen`, which with none of the first three fields makes a new conversation, and for
 * `conversationImport`, which needs `sessionId` and a `launch` with that session's `cwd`.
 */
export type ConversationOpenParams = {
/**
 * Finds the conversation with this id.
 */
conversationId?: string,
/**
 * Finds the conversation with this key of the application's, or makes it.
 */
key?: string,
/**
 * Finds the conversation that this session belongs to. With `launch`, a session that only its agent knows
 * becomes one.
 */
sessionId?: string,
/**
 * With `sessionId`: if its conversation has gone on in another session, this one becomes a conversation of its
 * own, so that it can be resumed.
 */
branch?: boolean,
/**
 * How to start its agent. An existing conversation takes it only if it names the engine that it has.
 */
launch?: Launch,
/**
 * Values for the agent's options, such as its model and mode, by `configId`. Null forgets one.
 */
options?: Record<string, string | boolean | null>,
/**
 * Labels to set. Null removes one.
 */
labels?: Record<string, string | null>,
/**
 * Rules that answer its permission requests, in place of those that it has. The first that matches decides.
 */
rules?: Array<Rule>,
/**
 * MCP servers for the agent to connect to. Never stored.
 */
mcpServers?: Array<McpServer>,
/**
 * How long its agent may be without work before it is stopped. A new conversation has 15 minutes.
 */
sleepAfterMs?: number | "never",
/**
 * ACP's `additionalDirectories`.
 */
additionalDirectories?: Array<string>,
/**
 * The `_meta` of the requests that open its sessions.
 */
meta?: Record<string, unknown>,
/**
 * The application's name and version, for the handshake.
 */
info?: Implementation,
/**
 * What the application offers the agent, besides all that the session fold understands.
 */
capabilities?: ClientCapabilities,
/**
 * 1 holds its agents to ACP v1.
 */
acpVersion?: number,
/**
 * Whether the files of its folder are recorded before and after each turn. A new conversation has true.
 */
checkpoints?: boolean,
/**
 * Gives a new conversation its own checkout and branch of the repository that `launch.cwd` lies in.
 */
worktree?: WorktreeParams, };

/**
 * For `conversationSetOption`.
 */
export type ConversationOptionParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The option to set.
 */
configId: string,
/**
 * A choice's `value`, or a boolean.
 */
value: string | boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * A page of conversations, newest first.
 */
export type ConversationPage = {
/**
 * The conversations.
 */
items: Array<ConversationInfo>,
/**
 * Leads to the next page; null after the last.
 */
cursor: string | null, };

/**
 * For methods that name a conversation and nothing else.
 */
export type ConversationParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationQuestion`.
 */
export type ConversationQuestionParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The question.
 */
questionId: string, };

/**
 * For `conversationReorder`.
 */
export type ConversationReorderParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * These turns go first, in this order. One that has begun meanwhile is passed over.
 */
turnIds: Array<string>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationRewind`.
 */
export type ConversationRewindParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * This turn is undone, and all that ran after it.
 */
turnId: string,
/**
 * Whether to restore the files that those turns changed; true if omitted.
 */
files?: boolean,
/**
 * Whether the agent is to forget those turns; true if omitted.
 */
messages?: boolean,
/**
 * Whether to restore files that something else has changed too.
 */
force?: boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationSend`.
 */
export type ConversationSendParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * ACP content blocks, or text.
 */
prompt: string | Array<ContentBlock>,
/**
 * The turn's id. Sending the same prompt under it again does nothing.
 */
id?: string,
/**
 * How long the turn may take, from when it is first in the queue.
 */
timeoutMs?: number,
/**
 * Becomes ACP's `_meta`.
 */
meta?: Record<string, unknown>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * One of a conversation's sessions.
 */
export type ConversationSession = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The engine that it was made with.
 */
engine: string,
/**
 * Whether it is the session before it, which the agent has resumed under this new id.
 */
renamed: boolean, };

/**
 * What a conversation is doing.
 */
export type ConversationState = "asleep" | "starting" | "running" | "requires_action" | "idle";

/**
 * For `conversationStderr`.
 */
export type ConversationStderrParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The `cursor` of the page before.
 */
cursor?: string, };

/**
 * For `conversationSubscribe`.
 */
export type ConversationSubscribeParams = {
/**
 * Only events about these conversations; about all if omitted.
 */
conversationIds?: Array<string>,
/**
 * Whether `conversationChanged` and `conversationDeleted` come for the others too, as a list needs.
 */
list?: boolean, };

/**
 * For `conversationSwitch`.
 */
export type ConversationSwitchParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The engine to go on with, by default in the same directory. If omitted, the engine and its options stay.
 */
launch?: Launch,
/**
 * Values for the new agent's options.
 */
options?: Record<string, string | boolean>,
/**
 * The transcript's length in characters; 40,000 if omitted, never more than 1,000,000.
 */
budget?: number,
/**
 * Whether the new agent is to belong to this connection.
 */
claim?: boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationTurn`.
 */
export type ConversationTurnParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The turn.
 */
turnId: string,
/**
 * Whether to answer only once the turn has ended.
 */
wait?: boolean, };

/**
 * For `conversationTurns`.
 */
export type ConversationTurnsParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * Only turns in this state.
 */
state?: TurnState,
/**
 * The `cursor` of the page before.
 */
cursor?: string,
/**
 * At most this many; 50 if omitted, never more than 1,000.
 */
limit?: number, };

/**
 * For `conversationUndoRewind`.
 */
export type ConversationUndoRewindParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * If given, the call is refused unless this is the conversation's `rewind`.
 */
rewindId?: string,
/**
 * Whether to restore files that have changed since the rewind.
 */
force?: boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationUpdate`. What is omitted stays.
 */
export type ConversationUpdateParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * A title that the agent's do not replace. `""` lets the agent choose again.
 */
title?: string,
/**
 * Labels to set. Null removes one.
 */
labels?: Record<string, string | null>,
/**
 * Values for the agent's options, to be set before its next prompt. Null forgets one.
 */
options?: Record<string, string | boolean | null>,
/**
 * Rules that answer its permission requests, in place of those that it has. The first that matches decides.
 */
rules?: Array<Rule>,
/**
 * How long its agent may be without work before it is stopped.
 */
sleepAfterMs?: number | "never",
/**
 * Whether the files of its folder are recorded before and after each turn.
 */
checkpoints?: boolean,
/**
 * How to start its next agent, which resumes the same session. `conversationSwitch` begins a new one.
 */
launch?: Launch,
/**
 * MCP servers for its next agent. Never stored.
 */
mcpServers?: Array<McpServer>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationWake`.
 */
export type ConversationWakeParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * Whether to answer only once its agent is ready for a prompt, or cannot be made so.
 */
wait?: boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversationWithdraw`.
 */
export type ConversationWithdrawParams = {
/**
 * The conversation.
 */
conversationId: string,
/**
 * The turn.
 */
turnId: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `conversations`.
 */
export type ConversationsParams = {
/**
 * Only those that have all these labels.
 */
labels?: Record<string, string>,
/**
 * Only those in this state.
 */
state?: ConversationState,
/**
 * Only those whose title, prompts and answers have all these words between them. Each item then has a `match`.
 */
text?: string,
/**
 * The `cursor` of the page before.
 */
cursor?: string,
/**
 * At most this many; 50 if omitted, never more than 1,000.
 */
limit?: number, };

/**
 * For `detachOwner`.
 */
export type DetachOwnerParams = {
/**
 * The label whose agents become orphans.
 */
owner: string, };

/**
 * Whether a change can be shown as a patch.
 */
export type DiffKind = "text" | "binary" | "too_large";

/**
 * Which way a frame went.
 */
export type Direction = "in" | "out";

/**
 * How an agent is shipped.
 */
export type Distribution = "binary" | "npx" | "uvx";

/**
 * For `engineLoginStatus` and `engineLogout`.
 */
export type EngineAccountParams = {
/**
 * The engine, with whatever decides where it keeps its login, such as `HOME` in `env`.
 */
launch: Launch, };

/**
 * An engine on offer.
 */
export type EngineInfo = {
/**
 * What `launch.engine` takes.
 */
name: string, };

/**
 * For `engineLogin`.
 */
export type EngineLoginParams = {
/**
 * The engine, with whatever decides where it keeps its login, such as `HOME` in `env`.
 */
launch: Launch,
/**
 * One of its `methods`.
 */
methodId: string,
/**
 * For a method of the kind `key`.
 */
key?: string,
/**
 * For a method of the kind `terminal`; 80 by 24 if omitted.
 */
size?: TerminalSize, };

/**
 * A session that an agent holds.
 */
export type EngineSession = {
/**
 * The agent's id for it.
 */
sessionId: string,
/**
 * Its working directory, which is the `launch.cwd` to import it with.
 */
cwd: string,
/**
 * Empty if the agent gives none.
 */
title: string,
/**
 * When it was last used, as RFC 3339 text, if the agent says.
 */
updatedAt: string | null,
/**
 * The conversation that it belongs to, if the runtime has it already.
 */
conversationId: string | null, };

/**
 * A page of an agent's sessions, in the agent's order.
 */
export type EngineSessionPage = {
/**
 * The sessions.
 */
items: Array<EngineSession>,
/**
 * Gives the next page; null if this is the last.
 */
cursor: string | null, };

/**
 * For `engineSessions`. Later releases may add fields, so end a literal with `..Default::default()`.
 */
export type EngineSessionsParams = {
/**
 * How to start the agent that is asked.
 */
launch: Launch,
/**
 * Only the sessions of this directory.
 */
cwd?: string,
/**
 * The `cursor` of the page before.
 */
cursor?: string,
/**
 * At most this many; 50 if omitted, never more than 1,000.
 */
limit?: number, };

/**
 * A file that has changed.
 */
export type FileChange = {
/**
 * The file.
 */
path: string,
/**
 * What has happened to it.
 */
status: FileStatus,
/**
 * How many lines it has gained; null if it is binary.
 */
added: number | null,
/**
 * How many lines it has lost; null if it is binary.
 */
removed: number | null, };

/**
 * The result of `conversationDiff`.
 */
export type FileDiff = {
/**
 * The file.
 */
path: string,
/**
 * Whether there is a patch.
 */
kind: DiffKind,
/**
 * A unified patch, as `git diff` writes it.
 */
patch: string | null, };

/**
 * What has happened to a file. One that was renamed is deleted under one name and added under another.
 */
export type FileStatus = "modified" | "added" | "deleted";

/**
 * For `findFiles`, which is `conversationFiles` for a folder that has no conversation yet.
 */
export type FindFilesParams = {
/**
 * The folder in which to look.
 */
cwd: string,
/**
 * Some letters of a path, in their order. An empty one gives the files nearest to the top.
 */
query: string,
/**
 * At most this many; 20 if omitted, never more than 1,000.
 */
limit?: number, };

/**
 * A folder in another.
 */
export type Folder = {
/**
 * Its name.
 */
name: string,
/**
 * Its absolute path.
 */
path: string, };

/**
 * The result of `folders`.
 */
export type FolderListing = {
/**
 * The folder, as an absolute path.
 */
path: string,
/**
 * The folder that it lies in; null at the top.
 */
parent: string | null,
/**
 * Whether it lies in a git repository.
 */
repository: boolean,
/**
 * The first 2,000 folders in it, in the order of their names.
 */
items: Array<Folder>, };

/**
 * For `folders`.
 */
export type FoldersParams = {
/**
 * The folder to list, where `~` is the home folder; the runtime's working directory if omitted.
 */
path?: string, };

/**
 * A file that a search has found.
 */
export type FoundFile = {
/**
 * The file.
 */
path: string,
/**
 * Its `file:` address, for an ACP `resource_link`.
 */
uri: string, };

/**
 * The result of `conversationFiles` and `findFiles`.
 */
export type FoundFiles = {
/**
 * The best first.
 */
items: Array<FoundFile>,
/**
 * False if the folder has more files than were looked at.
 */
complete: boolean, };

/**
 * A server that stands in for the model's own.
 */
export type Gateway = {
/**
 * Its http or https address.
 */
baseUrl: string,
/**
 * What to send with each request, such as `Authorization`.
 */
headers?: Record<string, string>, };

/**
 * One stored frame of a session.
 */
export type HistoryEntry = {
/**
 * Its number, from 0.
 */
sequence: number,
/**
 * The numbering that `sequence` belongs to.
 */
epoch?: number,
/**
 * When it was stored, in epoch milliseconds.
 */
recordedAt: number,
/**
 * Who sent it.
 */
direction: Direction,
/**
 * The frame, as text.
 */
line: string,
/**
 * For an answered permission request: the answer's `result`, or `{error}`.
 */
answer?: unknown,
/**
 * For a frame from the agent: the position of its event.
 */
position?: number, };

/**
 * A stretch of one session's history.
 */
export type HistoryPart = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The engine that it was made with.
 */
engine: string,
/**
 * The numbering of these sequences.
 */
epoch: number,
/**
 * The sequence at which the stretch begins.
 */
from: number,
/**
 * The sequence after `entries`. If it is below `end`, the page is full, and `sessionEvents` has the rest.
 */
next: number,
/**
 * The sequence at which the stretch ends.
 */
end: number,
/**
 * The last updates of options, mode and commands before `from`. Fold them first.
 */
settings: Array<HistoryEntry>,
/**
 * The frames, answered requests included.
 */
entries: Array<HistoryEntry>, };

/**
 * For `initialize`.
 */
export type InitializeParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The application's name and version.
 */
info?: Implementation,
/**
 * What the application offers the agent.
 */
capabilities?: ClientCapabilities,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * How an install or an update has ended.
 */
export type InstallResult = {
/**
 * What is installed now.
 */
installed: InstalledEngine,
/**
 * False if there was nothing to do.
 */
changed: boolean,
/**
 * The version that was installed before.
 */
previous: string | null, };

/**
 * What an install or an update is doing.
 */
export type InstallStep = "waiting" | "resolving" | "downloading" | "unpacking" | "installing";

/**
 * An agent that was installed from the registry.
 */
export type InstalledEngine = {
/**
 * Its id in the registry.
 */
id: string,
/**
 * What `launch.engine` takes.
 */
engine: string,
/**
 * Its name, for people.
 */
name: string,
/**
 * The version that new agents run.
 */
version: string,
/**
 * How it was installed.
 */
distribution: Distribution,
/**
 * What checked the download. Tell the user if nothing did.
 */
checksum: Checksum, };

/**
 * How to start an agent.
 */
export type Launch = {
/**
 * A name from the engine table.
 */
engine: string,
/**
 * The process's working directory; the runtime's if omitted.
 */
cwd?: string,
/**
 * Arguments that follow the engine's own.
 */
args?: Array<string>,
/**
 * Variables to add. Never stored.
 */
env?: Record<string, string>,
/**
 * Inherited variables that the agent must not see.
 */
envRemove?: Array<string>,
/**
 * A label, only echoed.
 */
provider?: string,
/**
 * A label, only echoed.
 */
model?: string,
/**
 * A label, only echoed.
 */
connection?: string,
/**
 * Refused as `unsupported`.
 */
providerConfig?: unknown, };

/**
 * A process that goes on after its turn was cancelled.
 */
export type LeftProcess = {
/**
 * Its id on the runtime's machine.
 */
pid: number,
/**
 * The name of its program. The arguments are left out, since they may hold secrets.
 */
program: string, };

/**
 * How a login has ended.
 */
export type LoginEnd = {
/**
 * Why it failed; null if it succeeded.
 */
error: ResponseError | null,
/**
 * The exit status of a terminal's program, unless it was cancelled.
 */
exitCode: number | null, };

/**
 * For methods that name a login of this connection and nothing else.
 */
export type LoginIdParams = {
/**
 * What `engineLogin` gave.
 */
loginId: string, };

/**
 * An agent's wish for a login.
 */
export type LoginInfo = {
/**
 * What the agent said, and how to log in.
 */
message: string,
/**
 * The ways that it offers.
 */
methods: Array<LoginMethod>, };

/**
 * What a way to log in needs from the user.
 */
export type LoginKind = "agent" | "key" | "gateway" | "terminal";

/**
 * A way to log in to an agent.
 */
export type LoginMethod = {
/**
 * What a login takes as its `methodId`.
 */
id: string,
/**
 * Its name, for people.
 */
name: string,
/**
 * More about it.
 */
description: string | null,
/**
 * What it needs.
 */
kind: LoginKind, };

/**
 * A page at which a login goes on.
 */
export type LoginPage = {
/**
 * Its http or https address.
 */
url: string,
/**
 * What the agent says about it, such as a code to enter there.
 */
message: string, };

/**
 * For `login`.
 */
export type LoginParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * One of the handshake's `authMethods`.
 */
methodId: string,
/**
 * For a method of the kind `key`. Never stored.
 */
key?: string,
/**
 * For a method of the kind `gateway`. Never stored.
 */
gateway?: Gateway,
/**
 * Becomes ACP's `_meta`.
 */
meta?: Record<string, unknown>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * Whether an engine is logged in, and how it can be.
 */
export type LoginStatus = {
/**
 * Whether it can work without a further login; null if it cannot tell. A key may still turn out to be wrong.
 */
loggedIn: boolean | null,
/**
 * What it calls the account in use.
 */
account: string | null,
/**
 * The ways that `engineLogin` takes.
 */
methods: Array<LoginMethod>,
/**
 * Whether it takes `engineLogout`.
 */
canLogOut: boolean, };

/**
 * The next thing that a login has to show. One of its fields is set.
 */
export type LoginStep = {
/**
 * What its terminal has printed, escape sequences included.
 */
output: string | null,
/**
 * A page that the user is to visit.
 */
page: LoginPage | null,
/**
 * It is over, and its processes are gone.
 */
end: LoginEnd | null, };

/**
 * For `engineLoginWrite`.
 */
export type LoginWriteParams = {
/**
 * What `engineLogin` gave.
 */
loginId: string,
/**
 * What the user has typed. Enter is `\r`.
 */
input?: string,
/**
 * The terminal's new size.
 */
size?: TerminalSize, };

/**
 * For `markRead`.
 */
export type MarkReadParams = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The version of the run state that the user saw.
 */
version?: number, };

/**
 * A module that the runtime started.
 */
export type ModuleInfo = {
/**
 * From its manifest.
 */
name: string,
/**
 * From its manifest.
 */
version: string,
/**
 * From its manifest.
 */
persistent: boolean,
/**
 * From its manifest.
 */
capabilities: unknown,
/**
 * Whether its process still runs.
 */
alive: boolean, };

/**
 * For methods that take nothing.
 */
export type NoParams = Record<symbol, never>;

/**
 * For `ownerId`.
 */
export type OwnerIdParams = {
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * A request of an agent that nobody has answered.
 */
export type PendingAgentRequest = {
/**
 * The ACP request id, in its own JSON type.
 */
id: string | number,
/**
 * The ACP method.
 */
method: string,
/**
 * The ACP params.
 */
params: unknown,
/**
 * The position of its event.
 */
position?: number, };

/**
 * For `prompt`.
 */
export type PromptParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP session.
 */
sessionId: string,
/**
 * ACP content blocks.
 */
prompt: Array<ContentBlock>,
/**
 * Becomes ACP's `_meta`.
 */
meta?: Record<string, unknown>,
/**
 * Echoed by `promptAccepted`, so that the sender can tell which message is its own.
 */
token?: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * How a turn ended.
 */
export type PromptResult = {
/**
 * ACP's stop reason, `"error"` for a turn that broke, or null if the agent gave none.
 */
stopReason: string | null,
/**
 * Why the turn broke.
 */
error?: ResponseError,
/**
 * The `_meta` of the frame that ended the turn.
 */
_meta?: Record<string, unknown> | null, };

/**
 * A permission request or a questionnaire that waits for an answer, in one shape for all agents.
 */
export type QuestionInfo = {
/**
 * Names it for ever.
 */
questionId: string,
/**
 * `session/request_permission` or `elicitation/create`.
 */
method: string,
/**
 * The session that asks, which may be a subagent's.
 */
sessionId: string | null,
/**
 * The title of the tool, or the message of a questionnaire.
 */
title: string | null,
/**
 * The kind of the tool, such as `edit` or `execute`.
 */
kind: string | null,
/**
 * The command that the tool would run, as a shell would read it.
 */
command: string | null,
/**
 * The absolute paths that the tool would touch.
 */
paths: Array<string> | null,
/**
 * The ACP params. If they are larger than 256 KiB, only `conversationQuestion` gives them.
 */
params: unknown, };

/**
 * Why the runtime refused a request.
 */
export type Reason = "unknown_engine" | "spawn_failed" | "agent_running" | "no_agent" | "no_session" | "not_owner" | "session_claimed" | "agent_exited" | "request_settled" | "id_in_use" | "turn_running" | "cancel_unconfirmed" | "handshake_timeout" | "outcome_unknown" | "limit" | "storage" | "unsupported" | "no_login" | "login_failed" | "login_cancelled" | "no_conversation" | "no_turn" | "no_content" | "session_forgotten" | "open_timeout" | "option_refused" | "launch_needed" | "turn_timeout" | "install_failed" | "no_checkpoint" | "files_changed" | "no_rewind" | "uncommitted_work" | "no_file" | "git_failed" | "forbidden";

/**
 * An agent that the registry lists.
 */
export type RegistryAgent = {
/**
 * Its id in the registry.
 */
id: string,
/**
 * What `launch.engine` takes once it is installed.
 */
engine: string,
/**
 * Its name, for people.
 */
name: string,
/**
 * The version that would be installed.
 */
version: string,
/**
 * What its makers say of it.
 */
description: string,
/**
 * Its website, or else its repository, if that is an `https` URL.
 */
website: string | null,
/**
 * Its licence.
 */
license: string | null,
/**
 * How it would be installed on the runtime's machine; null if it cannot be.
 */
distribution: Distribution | null,
/**
 * What would check the download; null if it cannot be installed.
 */
checksum: Checksum | null,
/**
 * Why it cannot be installed.
 */
unavailable: string | null,
/**
 * The version that is installed.
 */
installed: string | null, };

/**
 * Names an agent of the registry.
 */
export type RegistryAgentParams = {
/**
 * Its id in the registry, or the name of its engine.
 */
id: string, };

/**
 * What the registry lists.
 */
export type RegistryListing = {
/**
 * The agents, by id.
 */
agents: Array<RegistryAgent>,
/**
 * For each entry that was not understood, which it is and why.
 */
skipped: Array<string>, };

/**
 * For `releaseExecution`.
 */
export type ReleaseExecutionParams = {
/**
 * The id from a prompt's `_meta.alwith`.
 */
executionId: string, };

/**
 * The `error` of a response: the runtime's own, or an agent's, untouched.
 */
export type ResponseError = {
/**
 * A JSON-RPC error code.
 */
code: number,
/**
 * What failed, for people.
 */
message: string,
/**
 * `{source: "runtime", reason}` when the runtime refused; otherwise whatever the agent gave.
 */
data?: unknown, };

/**
 * For `resume`.
 */
export type ResumeParams = {
/**
 * A random secret that the client keeps for its lifetime.
 */
client: string,
/**
 * From the last `resume` result.
 */
journal?: string,
/**
 * The last position that the client handled.
 */
position?: number,
/**
 * As in `subscribe`.
 */
events?: Array<string>, };

/**
 * Where a connection stands in the journal.
 */
export type ResumeResult = {
/**
 * Names this run of positions.
 */
journal: string,
/**
 * Events after this position follow.
 */
position: number,
/**
 * Whether the client carries on where it left off.
 */
resumed: boolean, };

/**
 * A rewind that can be undone.
 */
export type RewindInfo = {
/**
 * Names it within its conversation.
 */
rewindId: string,
/**
 * It went back to before this turn.
 */
turnId: string,
/**
 * Whether it took back files.
 */
files: boolean,
/**
 * Whether it took back messages.
 */
messages: boolean,
/**
 * When, in epoch milliseconds.
 */
at: number, };

/**
 * The result of `conversationRewind` and `conversationUndoRewind`.
 */
export type RewindResult = {
/**
 * Names the rewind.
 */
rewindId: string,
/**
 * The turns that were undone, or brought back, in their order.
 */
turnIds: Array<string>,
/**
 * What this call has done to the files.
 */
files: Array<FileChange>, };

/**
 * What to do with the permission requests that meet all its conditions. Rules are a convenience, and no sandbox.
 */
export type Rule = {
/**
 * The kind of the tool.
 */
kind?: RuleKind,
/**
 * The leading words of the command, such as `npm test`.
 */
command?: string,
/**
 * Where the tool's files are.
 */
paths?: RulePaths,
/**
 * What to do.
 */
then: RuleVerdict, };

/**
 * ACP's kinds of tool.
 */
export type RuleKind = "read" | "edit" | "delete" | "move" | "search" | "execute" | "think" | "fetch" | "switch_mode" | "other";

/**
 * A place that a rule can name.
 */
export type RulePaths = "cwd";

/**
 * What a rule does with a request.
 */
export type RuleVerdict = "allow" | "deny" | "ask";

/**
 * What a session is doing, and whether it wants attention. Times are epoch milliseconds.
 */
export type RunState = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The state itself.
 */
state: Activity,
/**
 * Created, and never prompted.
 */
reusableDraft: boolean,
/**
 * The owner of its agent, or `""`.
 */
owner: string,
/**
 * The session's working directory.
 */
cwd: string,
/**
 * Its title, or `""`.
 */
title: string,
/**
 * When `state` last changed.
 */
since: number,
/**
 * Unfinished background work.
 */
tasks: Array<Task>,
/**
 * TCP ports that the agent's process tree listens on.
 */
listeningPorts: Array<number>,
/**
 * From the prompt's `_meta.alwith`, until `releaseExecution`.
 */
executionId: string | null,
/**
 * From the prompt's `_meta.alwith`, until `releaseExecution`.
 */
executionRole: string | null,
/**
 * When its last frame passed.
 */
lastActivityAt: number,
/**
 * Rises when `state` or `interruption` changes.
 */
version?: number,
/**
 * Why a turn was cut short: `"runtime restarted"` or `"agent exited"`.
 */
interruption?: string | null, };

/**
 * An event, which serializes back to its wire form.
 */
export type RuntimeEvent = { "type": "ready",
/**
 * `"stdio"`, `"ws"` or `"unix"`.
 */
transport: string,
/**
 * Where the runtime listens, unless that is on stdio or on an inherited socket.
 */
url?: string,
/**
 * The port of `url`.
 */
port?: number, } | { "type": "acpNotification",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP method.
 */
method: string,
/**
 * The ACP params.
 */
params: unknown,
/**
 * The session that the frame belongs to.
 */
sessionId?: string,
/**
 * The frame's number in that session's history.
 */
sequence?: number,
/**
 * The numbering that `sequence` belongs to.
 */
epoch?: number,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "acpAgentRequest",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP request id, in its own JSON type.
 */
id: string | number,
/**
 * The ACP method.
 */
method: string,
/**
 * The ACP params.
 */
params: unknown,
/**
 * The session that the frame belongs to.
 */
sessionId?: string,
/**
 * The frame's number in that session's history.
 */
sequence?: number,
/**
 * The numbering that `sequence` belongs to.
 */
epoch?: number,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "inbound",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The frames.
 */
lines: Array<string>,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "outbound",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The frame, less its secrets.
 */
line: string,
/**
 * The session that the frame belongs to.
 */
sessionId?: string,
/**
 * The frame's number in that session's history.
 */
sequence?: number,
/**
 * The numbering that `sequence` belongs to.
 */
epoch?: number,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "wire",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * Whether the frames went to the agent.
 */
outbound: boolean,
/**
 * The frames, less their secrets.
 */
lines: Array<string>,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "stderr",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The line.
 */
line: string,
/**
 * `"stdout"` if it came from there.
 */
stream?: string,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "exit",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * Its exit code.
 */
code?: number | null,
/**
 * The signal that ended it, such as `"SIGKILL"`.
 */
signal?: string | null,
/**
 * Its last lines of stderr.
 */
stderr?: Array<string>,
/**
 * Why it ended, if the runtime knows more than the status says.
 */
reason?: string,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "runStates",
/**
 * The whole set.
 */
sessions: Array<RunState>, } | { "type": "module",
/**
 * The module's name.
 */
module: string,
/**
 * What it emitted.
 */
event: unknown,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "lagged",
/**
 * How many.
 */
dropped: number, } | { "type": "promptAccepted",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The user message.
 */
messageId: string,
/**
 * The `token` of that `prompt`.
 */
token?: string,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "requestSettled",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP request id, in its own JSON type.
 */
id: string | number,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "epochChanged",
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The current numbering.
 */
epoch: number,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "conversationChanged",
/**
 * The conversation as it is now.
 */
conversation: ConversationInfo,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "conversationDeleted",
/**
 * Its id.
 */
conversationId: string,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "turnChanged",
/**
 * Its conversation.
 */
conversationId: string,
/**
 * The turn as it is now, without its `text`. If only its `place` has changed, it has no `prompt` either.
 */
turn: TurnInfo,
/**
 * Its place in the journal.
 */
position?: number, } | { "type": "engineProgress",
/**
 * The agent, as the request named it.
 */
id: string,
/**
 * What is being done.
 */
step: InstallStep,
/**
 * How much has been downloaded.
 */
bytes?: number,
/**
 * The size of the download, if the server has told it.
 */
total?: number, };

/**
 * The place in a conversation that has most of the words of a search.
 */
export type SearchMatch = {
/**
 * A line of the text around them, without markup.
 */
snippet: string,
/**
 * The turn that has them. Null for the title, and for history that was stored or replayed without turns.
 */
turnId: string | null, };

/**
 * For `send`.
 */
export type SendParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * One ACP frame.
 */
line: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * The result of `conversationSend`.
 */
export type SendResult = {
/**
 * Names the turn within its conversation.
 */
turnId: string, };

/**
 * For `sessionEvents` and `sessionLifecycle`.
 */
export type SessionEventsParams = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * Only entries after this one.
 */
afterSequence?: number,
/**
 * The last page before this one.
 */
beforeSequence?: number,
/**
 * At most this many entries; never more than 2,000.
 */
limit?: number,
/**
 * The numbering to read; the current one if omitted.
 */
epoch?: number,
/**
 * Also return answered permission requests, with their `answer`.
 */
includeAnswered?: boolean, };

/**
 * For `sessionNew`.
 */
export type SessionNewParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The session's working directory.
 */
cwd: string,
/**
 * MCP servers for the agent to connect to. Only their names are stored.
 */
mcpServers?: Array<McpServer>,
/**
 * ACP's `additionalDirectories`.
 */
additionalDirectories?: Array<string>,
/**
 * ACP's `systemPrompt`.
 */
systemPrompt?: unknown,
/**
 * Becomes ACP's `_meta`.
 */
meta?: Record<string, unknown>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `sessionLoad`, `sessionResume` and `sessionFork`.
 */
export type SessionOpenParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The session's working directory.
 */
cwd: string,
/**
 * For `sessionResume`: where the agent's replay begins.
 */
replayFrom?: ReplayFrom,
/**
 * MCP servers for the agent to connect to. Only their names are stored.
 */
mcpServers?: Array<McpServer>,
/**
 * ACP's `additionalDirectories`.
 */
additionalDirectories?: Array<string>,
/**
 * ACP's `systemPrompt`.
 */
systemPrompt?: unknown,
/**
 * Becomes ACP's `_meta`.
 */
meta?: Record<string, unknown>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For methods that name a session and nothing else.
 */
export type SessionParams = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * ACP's answer to `session/new` or `session/fork`.
 */
export type SessionResult = {
/**
 * The ACP session.
 */
sessionId: string, };

/**
 * For `sessions`.
 */
export type SessionsParams = {
/**
 * Only sessions whose `updatedAt` is earlier.
 */
before?: number,
/**
 * At most this many; 100 if omitted, never more than 2,000.
 */
limit?: number, };

/**
 * For `setConfigOption`.
 */
export type SetConfigOptionParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The option to set.
 */
configId: string,
/**
 * A choice's `value`, or a boolean.
 */
value: string | boolean,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * For `setSessionTitle`.
 */
export type SetSessionTitleParams = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The new title.
 */
title: string,
/**
 * Whether it stays when the agent reports a title, as one that the user chose should.
 */
keep?: boolean, };

/**
 * For `setSlowMode`.
 */
export type SetSlowModeParams = {
/**
 * The pause before each frame of each agent; 0 turns it off.
 */
delayMs: number, };

/**
 * For `start`.
 */
export type StartParams = {
/**
 * The name that the application gave the agent.
 */
agentId: string,
/**
 * What to start.
 */
launch: Launch,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

/**
 * A line that an agent wrote to stderr, or one on its stdout that was no frame.
 */
export type StderrLine = {
/**
 * The agent.
 */
agentId: string,
/**
 * The line, without its end.
 */
line: string,
/**
 * When it was stored, in epoch milliseconds.
 */
recordedAt: number, };

/**
 * A page of stderr: agent after agent, and the oldest line first.
 */
export type StderrPage = {
/**
 * The lines.
 */
items: Array<StderrLine>,
/**
 * Leads to the next page; null after the last.
 */
cursor: string | null, };

/**
 * A session in the journal, live or not.
 */
export type StoredSession = {
/**
 * The ACP session.
 */
sessionId: string,
/**
 * The engine of the agent that last held it.
 */
engine: string,
/**
 * The session's working directory.
 */
cwd: string,
/**
 * Its title, or `""`.
 */
title: string,
/**
 * When the runtime first saw it, in epoch milliseconds.
 */
createdAt: number,
/**
 * When it was last active. No two sessions have the same, so it serves as the next page's `before`.
 */
updatedAt: number,
/**
 * Its current numbering.
 */
epoch: number,
/**
 * The sequence that its next frame will get.
 */
length: number,
/**
 * The live agent that holds it.
 */
agentId: string | null,
/**
 * For a subagent's session, the session that announced it.
 */
parentSessionId: string | null,
/**
 * The session that this one goes on from, as `_meta.alwith.continues` said when it was made.
 */
continues: string | null, };

/**
 * For `subscribe`.
 */
export type SubscribeParams = {
/**
 * The event types to deliver; all if omitted.
 */
events?: Array<string>, };

/**
 * A piece of background work.
 */
export type Task = {
/**
 * The id of its tool call, terminal or child session.
 */
id: string,
/**
 * What it is, or `""`.
 */
title: string,
/**
 * Whether it outlives its turn.
 */
background: boolean,
/**
 * When it was first seen.
 */
since: number, };

/**
 * A terminal's size, in characters.
 */
export type TerminalSize = {
/**
 * Its width.
 */
columns: number,
/**
 * Its height.
 */
rows: number, };

/**
 * Who answered a question, and how. What was filled in is a secret, and is not kept.
 */
export type TurnAnswer = {
/**
 * The question.
 */
questionId: string,
/**
 * Its title.
 */
title: string | null,
/**
 * The chosen `optionId` of a permission, or the `action` of a questionnaire; `"cancelled"` if none was chosen.
 */
choice: string,
/**
 * Who answered. A rule is named by its index, as in `rules[0]`.
 */
by: string,
/**
 * When.
 */
at: number, };

/**
 * An amount of money, or of an agent's own credits.
 */
export type TurnCost = {
/**
 * How much.
 */
amount: number,
/**
 * Of what, such as `"USD"`.
 */
currency: string, };

/**
 * A turn as it is now. Times are epoch milliseconds.
 */
export type TurnInfo = {
/**
 * Names it within its conversation.
 */
turnId: string,
/**
 * Rises with every change, so of two copies the higher is the newer.
 */
version: number,
/**
 * How far it has come, or how it ended.
 */
state: TurnState,
/**
 * Turns run in the order of this number.
 */
place: number,
/**
 * Its content blocks, unless they have gone to the agent and so are in the history.
 */
prompt: Array<ContentBlock> | null,
/**
 * The session in which it ran.
 */
sessionId: string | null,
/**
 * The sequence of its prompt in that session's history.
 */
sequence: number | null,
/**
 * The numbering that `sequence` belongs to.
 */
epoch: number | null,
/**
 * The agent's stop reason; or `"error"`, `"cancelled"`, `"stopped"` or `"timeout"`.
 */
stopReason: string | null,
/**
 * Why it failed.
 */
error: ResponseError | null,
/**
 * Whether that error means that the prompt was refused or its agent ended, as against a turn that broke.
 */
rejected: boolean,
/**
 * All that the agent said in it, joined. Only `conversationTurn` gives this, and not once retention has removed it.
 */
text: string | null,
/**
 * What the agent told the user beside the conversation. It is given when `text` is.
 */
notices: Array<{ severity: string, title: string, description: string | null, at: number }>,
/**
 * The tokens that it used, as ACP counts them.
 */
usage: Usage | null,
/**
 * What it cost.
 */
cost: TurnCost | null,
/**
 * The `_meta` of the frame that ended it.
 */
meta: Record<string, unknown> | null,
/**
 * The questions that were answered through `conversationAnswer` or by a rule while it ran.
 */
answers: Array<TurnAnswer>,
/**
 * The first 100 files that it changed; null until it has ended, and if it has no checkpoints.
 */
files: Array<FileChange> | null,
/**
 * How many more it changed. `conversationChanges` lists them all.
 */
moreFiles: number,
/**
 * Why it has no checkpoints, or what `files` leaves out or cannot tell, for people.
 */
filesNote: string | null,
/**
 * Whether a rewind has taken back its changes to the files.
 */
filesUndone: boolean,
/**
 * Whether a rewind has made the agent forget it. It stays in the history.
 */
messagesUndone: boolean,
/**
 * When it was sent.
 */
createdAt: number,
/**
 * When it went to the agent.
 */
startedAt: number | null,
/**
 * When it ended.
 */
endedAt: number | null, };

/**
 * A page of turns, last in the queue first.
 */
export type TurnPage = {
/**
 * The turns, without their `text`.
 */
items: Array<TurnInfo>,
/**
 * Leads to the next page; null after the last.
 */
cursor: string | null, };

/**
 * How far a turn has come, or how it ended.
 */
export type TurnState = "waiting" | "running" | "completed" | "failed" | "cancelled" | "stopped" | "timed_out" | "withdrawn";

/**
 * The runtime's version.
 */
export type VersionResult = {
/**
 * A semantic version.
 */
version: string,
/**
 * Always null.
 */
local: string | null, };

/**
 * What keeps a conversation from going on.
 */
export type WaitsFor = "question" | "login" | "launch" | "place" | "options";

/**
 * A conversation's own checkout of a repository.
 */
export type Worktree = {
/**
 * Its top folder. The conversation's `cwd` is this or lies in it.
 */
path: string,
/**
 * The branch that was made for it.
 */
branch: string,
/**
 * The top folder of the checkout that it was made from.
 */
repository: string,
/**
 * The commit at which its branch began.
 */
base: string, };

/**
 * How to make a conversation's worktree.
 */
export type WorktreeParams = {
/**
 * The branch, tag or commit to begin at; `HEAD` if omitted.
 */
base?: string, };
