// The interface that every transport offers, and that an application can implement by hand for its tests.

import type { ClientCapabilities, GivenBlock, Implementation, McpServer, ReplayFrom } from "./acp.js"
import type {
  AcpRequestId,
  RuntimeAcpAgentRequest,
  RuntimeAcpNotification,
  RuntimeAgentInfo,
  RuntimeAttachInfo,
  RuntimeExitPayload,
  RuntimeGap,
  RuntimeInboundPayload,
  RuntimeLaunch,
  RuntimeMeta,
  RuntimeOutboundPayload,
  RuntimePendingAgentRequest,
  RuntimePromptResult,
  RuntimeResponseError,
  RuntimeSessionEvent,
  RuntimeSessionResult,
  RuntimeStderrPayload,
  SessionRunState,
  Unsubscribe,
} from "./types.js"

/**
 * What a client that is written by hand may give for these fields, beyond the runtime's strings and numbers.
 * A method that gives one has the type parameter `Also`, which nobody passes. TypeScript checks an implementation against
 * its bound, which allows these values. It checks a call against its default, `never`, which leaves the runtime's types.
 */
type HandWritten = {
  id: AcpRequestId
  pid: null
}

type WithPid<Pid> = Omit<RuntimeAgentInfo, "pid"> & { pid: Pid }
type WithId<Request, Id> = Omit<Request, "id"> & { id: Id }
type WithPendingIds<Id> = Omit<RuntimeAttachInfo, "pendingAgentRequests"> & {
  pendingAgentRequests: WithId<RuntimePendingAgentRequest, Id>[]
}

/** A connection to a runtime. A failed request rejects with `RuntimeRequestError`. */
export interface RuntimeClient<Launch = RuntimeLaunch> {
  /** Starts an agent, which then belongs to this connection. Resolves once its process runs. */
  start(agentId: string, launch: Launch): Promise<void>
  /** Ends an agent and everything that it started. */
  stop(agentId: string): Promise<void>
  /** Writes one raw ACP frame to the agent. */
  send(agentId: string, line: string): Promise<void>
  /** Lists the live agents. */
  agents<Also extends HandWritten = never>(): Promise<WithPid<number | Also["pid"]>[]>

  /** Gives the agent's handshake result, an `InitializeResponse`, which is asked for once per process. */
  // biome-ignore lint/suspicious/noExplicitAny: callers read its fields, and a client written by hand may give `unknown`
  initialize(agentId: string, info?: Implementation, capabilities?: ClientCapabilities): Promise<any>
  /** Creates a session. */
  sessionNew(agentId: string, cwd: string, mcpServers?: McpServer[], meta?: RuntimeMeta): Promise<RuntimeSessionResult>
  /** Opens a session that the agent has stored, and has it replay the conversation. */
  sessionLoad(
    agentId: string,
    sessionId: string,
    cwd: string,
    mcpServers?: McpServer[],
    meta?: RuntimeMeta,
  ): Promise<Partial<RuntimeSessionResult>>
  /** Creates a session that begins as a copy of another. */
  sessionFork(
    agentId: string,
    sessionId: string,
    cwd: string,
    mcpServers?: McpServer[],
    meta?: RuntimeMeta,
  ): Promise<RuntimeSessionResult>
  /** Opens a session that the agent has stored, without a replay where the agent can. */
  sessionResume(
    agentId: string,
    sessionId: string,
    cwd: string,
    replayFrom?: ReplayFrom | null,
    meta?: RuntimeMeta,
    mcpServers?: McpServer[],
  ): Promise<Partial<RuntimeSessionResult>>
  /** Runs a turn, and resolves when it ends. */
  prompt(agentId: string, sessionId: string, prompt: GivenBlock[], meta?: RuntimeMeta): Promise<RuntimePromptResult>
  /** Cancels the running turn and the prompts that wait behind it. */
  cancel(agentId: string, sessionId: string): Promise<void>
  /** Sends any ACP request, and gives the agent's answer. A given `id` is used on the ACP wire, for `$/cancel_request`. */
  acpRequest<Result = unknown>(agentId: string, method: string, params?: unknown, id?: AcpRequestId): Promise<Result>
  /** Sends any ACP notification. */
  acpNotify(agentId: string, method: string, params?: unknown): Promise<void>
  /** Answers a request of the agent. `position` keeps a late answer from settling a newer request of the same id. */
  acpRespond(
    agentId: string,
    id: AcpRequestId,
    result?: unknown,
    error?: RuntimeResponseError,
    position?: number,
  ): Promise<void>

  /** Takes over the agent that holds a session; null if no live agent does. */
  attachSession<Also extends HandWritten = never>(
    sessionId: string,
  ): Promise<WithPendingIds<string | number | Also["id"]> | null>
  /** Names the live agent that holds a session, and claims nothing. */
  agentForSession(sessionId: string): Promise<string | null>
  /** Leaves the agent that holds a session running, without an owner. */
  releaseSession(sessionId: string): Promise<void>
  /** Stops the agent that holds a session. */
  stopSession(sessionId: string): Promise<void>
  /** Turns the run state `done` into `idle`, and clears an interruption, unless the state has moved past `version`. */
  markRead(sessionId: string, version?: number | null): Promise<void>
  /** Reads a session's prompts, permission requests and tool calls. */
  sessionLifecycle(sessionId: string): Promise<RuntimeSessionEvent[]>
  /** Sets the title in a session's run state. */
  setSessionTitle(sessionId: string, title: string): Promise<void>
  /** Reads a page of a session's history. An empty page is the end. */
  sessionEvents(sessionId: string, afterSequence?: number | null, limit?: number): Promise<RuntimeSessionEvent[]>
  /** Gives the run state of each session that has a live agent or wants attention. */
  runStates(): Promise<SessionRunState[]>

  /** Gives the runtime's version. */
  version(): Promise<string>
  /** Resolves when the runtime has answered. */
  ping(): Promise<void>

  /** Hears every agent's notifications, once each and in order. */
  onAcpNotification(handler: (event: RuntimeAcpNotification) => void): Promise<Unsubscribe>
  /** Hears every agent's requests, whoever owns it. */
  onAcpAgentRequest<Also extends HandWritten = never>(
    handler: (event: WithId<RuntimeAcpAgentRequest, string | number | Also["id"]>) => void,
  ): Promise<Unsubscribe>
  /** Hears every agent's frames as text. */
  onInbound(handler: (event: RuntimeInboundPayload) => void): Promise<Unsubscribe>
  /** Hears the frames that go to agents, less their secrets. */
  onOutbound(handler: (event: RuntimeOutboundPayload) => void): Promise<Unsubscribe>
  /** Hears every agent's stderr. */
  onStderr(handler: (event: RuntimeStderrPayload) => void): Promise<Unsubscribe>
  /** Hears of each agent's end, after its last frame. */
  onExit(handler: (event: RuntimeExitPayload) => void): Promise<Unsubscribe>
  /** Hears the whole set of run states whenever one changes. */
  onRunStates(handler: (states: SessionRunState[]) => void): Promise<Unsubscribe>
  /** Hears of frames that were missed and could not be fetched. */
  onGap(handler: (gap: RuntimeGap) => void): Unsubscribe
}
