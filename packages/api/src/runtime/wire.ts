// The wire types, generated from crates/alwith-api/src/protocol. To bring them up to date:
// UPDATE_WIRE_TYPES=1 cargo test -p alwith-api --features typescript --lib typescript
// biome-ignore-all format: generated

import type { ClientCapabilities, ContentBlock, Implementation, McpServer, ReplayFrom } from "./acp.js"

/** The params and the result of each method. */
export type Methods = {
  start: { params: StartParams, result: null },
  stop: { params: AgentParams, result: null },
  stopSession: { params: SessionParams, result: null },
  agents: { params: NoParams, result: Array<AgentInfo> },
  engines: { params: NoParams, result: Array<EngineInfo> },
  initialize: { params: InitializeParams, result: unknown },
  login: { params: LoginParams, result: unknown },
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
  setSlowMode: { params: SetSlowModeParams, result: null },
  subscribe: { params: SubscribeParams, result: null },
  resume: { params: ResumeParams, result: ResumeResult },
  modules: { params: NoParams, result: Array<ModuleInfo> },
  version: { params: NoParams, result: VersionResult },
  ping: { params: NoParams, result: string },
  shutdown: { params: NoParams, result: null },
};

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
 * For `detachOwner`.
 */
export type DetachOwnerParams = {
/**
 * The label whose agents become orphans.
 */
owner: string, };

/**
 * Which way a frame went.
 */
export type Direction = "in" | "out";

/**
 * An engine on offer.
 */
export type EngineInfo = {
/**
 * What `launch.engine` takes.
 */
name: string, };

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
 * Becomes ACP's `_meta`.
 */
meta?: Record<string, unknown>,
/**
 * A label, such as a window's name, under which this connection acts.
 */
owner?: string, };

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
 * Why the runtime refused a request.
 */
export type Reason = "unknown_engine" | "spawn_failed" | "agent_running" | "no_agent" | "no_session" | "not_owner" | "session_claimed" | "agent_exited" | "request_settled" | "id_in_use" | "turn_running" | "cancel_unconfirmed" | "handshake_timeout" | "outcome_unknown" | "limit" | "storage" | "unsupported";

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
 * `"stdio"` or `"ws"`.
 */
transport: string,
/**
 * Where a WebSocket runtime listens.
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
position?: number, };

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
