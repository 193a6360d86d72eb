// The runtime's methods and events by name, over any transport that carries lines.

import type {
  ClientCapabilities,
  ContentBlock,
  GivenBlock,
  Implementation,
  InitializeResponse,
  McpServer,
  ReplayFrom,
  SessionConfigOption,
} from "./acp.js"
import type { RuntimeClient } from "./client.js"
import { METHOD_NOT_FOUND } from "./errors.js"
import { RegistryCalls } from "./registry-calls.js"
import type {
  AcpRequestId,
  RuntimeAccess,
  RuntimeEventFields,
  RuntimeLaunch,
  RuntimeMeta,
  RuntimeMethods,
  RuntimeResponseError,
  RuntimeSessionResult,
  SessionRunState,
  Unsubscribe,
} from "./types.js"
import type { AgentInfo, AttachInfo, RuntimeEvent, SessionEventsParams, SessionsParams } from "./wire.js"

type Handler<Type extends RuntimeEvent["type"]> = (event: RuntimeEventFields<Type>) => void

/** Which part of a session's history to read. */
export type HistoryQuery = Omit<SessionEventsParams, "sessionId">

/**
 * The base of every transport. A subclass implements `sendLine`, and calls `receiveLine` and `disconnected`.
 * The members of `RuntimeClient` are described there.
 */
export abstract class FrameRuntimeClient<Launch = RuntimeLaunch>
  extends RegistryCalls
  implements RuntimeClient<Launch>
{
  /** The agents that this client started or attached, each under a token that stands for its process. */
  readonly #alive = new Map<string, object>()

  constructor() {
    super()
    this.overhear("exit", ({ agentId }) => this.#alive.delete(agentId))
    this.listen("lagged", () => void this.#recoverLostEvents().catch(() => {}))
  }

  /** Exits and run states are in no session's history, so after a loss they are worked out anew. */
  async #recoverLostEvents(): Promise<void> {
    const before = [...this.#alive]
    const living = new Set((await this.agents()).map(({ agentId }) => agentId))
    for (const [agentId, token] of before) {
      if (living.has(agentId) || this.#alive.get(agentId) !== token) continue
      this.receiveFrame({ type: "exit", agentId, reason: "it ended while this client was out of touch" })
    }
    if (!this.hasListener("runStates")) return
    let overtaken = false
    const unsubscribe = this.listen("runStates", () => {
      overtaken = true
    })
    const sessions = await this.runStates().finally(unsubscribe)
    if (!overtaken) this.receiveFrame({ type: "runStates", sessions })
  }

  #call<Method extends keyof RuntimeMethods, Result = RuntimeMethods[Method]["result"]>(
    method: Method,
    params?: RuntimeMethods[Method]["params"],
  ): Promise<Result> {
    return this.request(method, params)
  }

  async start(agentId: string, launch: Launch): Promise<void> {
    await this.#call("start", { agentId, launch: launch as RuntimeLaunch })
    this.#alive.set(agentId, {})
  }

  async stop(agentId: string): Promise<void> {
    await this.#call("stop", { agentId })
  }

  async send(agentId: string, line: string): Promise<void> {
    await this.#call("send", { agentId, line })
  }

  agents(): Promise<AgentInfo[]> {
    return this.#call("agents")
  }

  /** Lists the engines on offer. */
  engines(): Promise<RuntimeMethods["engines"]["result"]> {
    return this.#call("engines")
  }

  initialize(agentId: string, info?: Implementation, capabilities?: ClientCapabilities): Promise<InitializeResponse> {
    return this.#call("initialize", { agentId, info, capabilities })
  }

  /** Logs the agent in by one of its handshake's `authMethods`. */
  login(agentId: string, methodId: string, meta?: RuntimeMeta): Promise<unknown> {
    return this.#call("login", { agentId, methodId, meta })
  }

  sessionNew(
    agentId: string,
    cwd: string,
    mcpServers?: McpServer[],
    meta?: RuntimeMeta,
  ): Promise<RuntimeSessionResult> {
    return this.#call("sessionNew", { agentId, cwd, mcpServers, meta })
  }

  sessionLoad(
    agentId: string,
    sessionId: string,
    cwd: string,
    mcpServers?: McpServer[],
    meta?: RuntimeMeta,
  ): Promise<Partial<RuntimeSessionResult>> {
    return this.#call("sessionLoad", { agentId, sessionId, cwd, mcpServers, meta })
  }

  sessionFork(
    agentId: string,
    sessionId: string,
    cwd: string,
    mcpServers?: McpServer[],
    meta?: RuntimeMeta,
  ): Promise<RuntimeSessionResult> {
    return this.#call("sessionFork", { agentId, sessionId, cwd, mcpServers, meta })
  }

  sessionResume(
    agentId: string,
    sessionId: string,
    cwd: string,
    replayFrom?: ReplayFrom | null,
    meta?: RuntimeMeta,
    mcpServers?: McpServer[],
  ): Promise<Partial<RuntimeSessionResult>> {
    const params = { agentId, sessionId, cwd, replayFrom: replayFrom ?? undefined, meta, mcpServers }
    return this.#call("sessionResume", params)
  }

  /** Sets an option or a mode, and gives the session's options. */
  setConfigOption(
    agentId: string,
    sessionId: string,
    configId: string,
    value: string | boolean,
  ): Promise<SessionConfigOption[]> {
    return this.#call("setConfigOption", { agentId, sessionId, configId, value })
  }

  /** Runs a turn, and resolves when it ends. `token` comes back in this prompt's `promptAccepted` event. */
  prompt(
    agentId: string,
    sessionId: string,
    prompt: GivenBlock[],
    meta?: RuntimeMeta,
    token?: string,
  ): ReturnType<RuntimeClient["prompt"]> {
    return this.#call("prompt", { agentId, sessionId, prompt: prompt as ContentBlock[], meta, token })
  }

  async cancel(agentId: string, sessionId: string): Promise<void> {
    await this.#call("cancel", { agentId, sessionId })
  }

  /** Sends any ACP request. A given `id` is used on the ACP wire, so that `$/cancel_request` can name it. */
  acpRequest<Result = unknown>(agentId: string, method: string, params?: unknown, id?: AcpRequestId): Promise<Result> {
    return this.request("acpRequest", { agentId, method, params, id })
  }

  async acpNotify(agentId: string, method: string, params?: unknown): Promise<void> {
    await this.#call("acpNotify", { agentId, method, params })
  }

  async acpRespond(
    agentId: string,
    id: AcpRequestId,
    result?: unknown,
    error?: RuntimeResponseError,
    position?: number,
  ): Promise<void> {
    await this.request("acpRespond", { agentId, id, result, error, position })
  }

  async attachSession(sessionId: string): Promise<AttachInfo | null> {
    const info = await this.#call("attachSession", { sessionId })
    if (info) this.#alive.set(info.agentId, {})
    return info
  }

  agentForSession(sessionId: string): Promise<string | null> {
    return this.#call("agentForSession", { sessionId })
  }

  async releaseSession(sessionId: string): Promise<void> {
    await this.#call("releaseSession", { sessionId })
  }

  /** Makes orphans of the agents that this connection holds under the label `owner`. */
  async detachOwner(owner: string): Promise<void> {
    await this.#call("detachOwner", { owner })
  }

  async stopSession(sessionId: string): Promise<void> {
    await this.#call("stopSession", { sessionId })
  }

  /** Turns `done` into `idle`, unless the run state has moved past the `version` that the user saw. */
  async markRead(sessionId: string, version?: number | null): Promise<void> {
    await this.#call("markRead", { sessionId, version: version ?? undefined })
  }

  async setSessionTitle(sessionId: string, title: string, keep?: boolean): Promise<void> {
    await this.#call("setSessionTitle", { sessionId, title, keep })
  }

  /** Clears an execution id from the run states, and tells whether a session held it. */
  releaseExecution(executionId: string): Promise<boolean> {
    return this.#call("releaseExecution", { executionId })
  }

  runStates(): Promise<SessionRunState[]> {
    return this.#call("runStates")
  }

  sessionEvents(
    sessionId: string,
    afterSequence?: number | null,
    limit?: number,
  ): ReturnType<RuntimeClient["sessionEvents"]> {
    return this.sessionHistory(sessionId, { afterSequence: afterSequence ?? undefined, limit })
  }

  /** As `sessionEvents`, with all of its params: paging backwards, a former epoch, answered requests. */
  sessionHistory(sessionId: string, query?: HistoryQuery): ReturnType<RuntimeClient["sessionEvents"]> {
    return this.#call("sessionEvents", { ...query, sessionId })
  }

  async sessionLifecycle(sessionId: string, query?: HistoryQuery): ReturnType<RuntimeClient["sessionLifecycle"]> {
    const entries = await this.#call("sessionLifecycle", { ...query, sessionId })
    for (let last = entries.at(-1); last && !query; ) {
      const { sequence, epoch } = last
      const page = await this.#call("sessionLifecycle", { sessionId, afterSequence: sequence, epoch })
      // A host that knows no paging gives the whole again.
      const later = page.filter((entry) => entry.sequence > sequence)
      entries.push(...later)
      last = later.at(-1)
    }
    return entries
  }

  /** Reads every line of a session's history. */
  sessionReplay(sessionId: string): Promise<string[]> {
    return this.#call("sessionReplay", { sessionId })
  }

  /** Lists stored sessions, newest first. The last one's `updatedAt` is the next page's `before`. */
  sessions(query?: SessionsParams): Promise<RuntimeMethods["sessions"]["result"]> {
    return this.#call("sessions", query)
  }

  /** Erases the history of a session that no agent holds. */
  async sessionDelete(sessionId: string): Promise<void> {
    await this.#call("sessionDelete", { sessionId })
  }

  /** Spaces out the frames of every agent, for trying a UI against a slow one; 0 turns that off. */
  async setSlowMode(delayMs: number): Promise<void> {
    await this.#call("setSlowMode", { delayMs })
  }

  /** Lists the modules. Call one with `request("modules/<name>/<method>", params)`. */
  modules(): Promise<RuntimeMethods["modules"]["result"]> {
    return this.#call("modules")
  }

  /** What this connection may do. A runtime that is too old to know the question allows everything. */
  access(): Promise<RuntimeAccess> {
    return this.request<RuntimeAccess>("access").catch((error) => {
      if (error.code !== METHOD_NOT_FOUND) throw error
      return { level: "full" }
    })
  }

  async version(): Promise<string> {
    return (await this.#call("version")).version
  }

  async ping(): Promise<void> {
    await this.#call("ping")
  }

  onAcpNotification(handler: Handler<"acpNotification">): Promise<Unsubscribe> {
    return this.on("acpNotification", handler)
  }

  onAcpAgentRequest(handler: Handler<"acpAgentRequest">): Promise<Unsubscribe> {
    return this.on("acpAgentRequest", handler)
  }

  onInbound(handler: Handler<"inbound">): Promise<Unsubscribe> {
    return this.on("inbound", handler)
  }

  onOutbound(handler: Handler<"outbound">): Promise<Unsubscribe> {
    return this.on("outbound", handler)
  }

  /** Hears every frame, both ways, for diagnosis. */
  onWire(handler: Handler<"wire">): Promise<Unsubscribe> {
    return this.on("wire", handler)
  }

  onStderr(handler: Handler<"stderr">): Promise<Unsubscribe> {
    return this.on("stderr", handler)
  }

  onExit(handler: Handler<"exit">): Promise<Unsubscribe> {
    return this.on("exit", handler)
  }

  onRunStates(handler: (states: SessionRunState[]) => void): Promise<Unsubscribe> {
    return this.on("runStates", ({ sessions }) => handler(sessions))
  }

  /** Hears which user message a prompt became. */
  onPromptAccepted(handler: Handler<"promptAccepted">): Promise<Unsubscribe> {
    return this.on("promptAccepted", handler)
  }

  /** Hears that an agent's request was answered, withdrawn, or ended with its process. */
  onRequestSettled(handler: Handler<"requestSettled">): Promise<Unsubscribe> {
    return this.on("requestSettled", handler)
  }

  /** Hears that a session's history is another numbering: a replay began, or failed. */
  onEpochChanged(handler: Handler<"epochChanged">): Promise<Unsubscribe> {
    return this.on("epochChanged", handler)
  }

  /** Hears what the module `name` emits. */
  onModuleEvent<Event = { type: string }>(name: string, handler: (event: Event) => void): Promise<Unsubscribe> {
    return this.on("module", ({ module, event }) => {
      if (module === name) handler(event as Event)
    })
  }
}
