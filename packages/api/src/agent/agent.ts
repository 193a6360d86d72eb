// One agent process, from its handshake to its exit.

import type { ContentBlock, GivenBlock, GivenHandshake, InitializeResponse } from "../runtime/acp.js"
import { needsNoAwait, REQUEST_CANCELLED, RuntimeRequestError, reasonOf, wasStopped } from "../runtime/errors.js"
import { Listeners } from "../runtime/listeners.js"
import type {
  AcpRequestId,
  RuntimeExitPayload,
  RuntimePendingAgentRequest,
  RuntimePromptResult,
  RuntimeResponseError,
  Unsubscribe,
} from "../runtime/types.js"
import type { PendingAgentRequest } from "../runtime/wire.js"
import { PromptTracker } from "../session/index.js"
import { isSameRequest } from "./identity.js"
import { randomKey } from "./keys.js"
import type { AgentPort } from "./port.js"

/** How many requests are kept for a handler that is yet to be registered. */
const MAX_UNHEARD = 1024

/** How to send a request. */
export interface AgentRequestOptions {
  /** An `AbortSignal`. Its abort asks the agent to give the request up, and the agent's answer still settles it. */
  cancellationSignal?:
    | {
        readonly aborted: boolean
        addEventListener(type: "abort", listener: () => void): void
        removeEventListener(type: "abort", listener: () => void): void
      }
    | undefined
}

/** The agent's process has ended. The message says that it was stopped, or else holds its last lines of stderr. */
export class AgentGoneError extends Error {
  override readonly name = "AgentGoneError"
  readonly agentId: string
  /** Its last lines of stderr, where the port gives them. */
  readonly stderr: string[]

  constructor(agentId: string, exitOrReason: Omit<RuntimeExitPayload, "agentId"> | string = {}) {
    const exit = typeof exitOrReason === "string" ? { reason: exitOrReason } : exitOrReason
    const cause = exit.reason ?? exit.signal ?? (exit.code == null ? null : `exit code ${exit.code}`)
    const stderr = exit.stderr ?? []
    const gone = [`agent ${agentId} is gone${cause ? ` (${cause})` : ""}`, ...stderr].join("\n")
    super(exit.stopped ? `agent ${agentId} was stopped` : gone)
    this.agentId = agentId
    this.stderr = stderr
  }
}

/** A handle on one process. Once that has exited the handle is dead, and never reaches a successor of the same id. */
export class Agent {
  readonly agentId: string
  readonly engine: string
  /** The handshake result. */
  readonly initialized: InitializeResponse
  /** Resolves when the process has exited, or the connection to it is gone for good. */
  readonly exited: Promise<void>

  readonly #port: Omit<AgentPort, "start">
  readonly #notifications = new Listeners<[method: string, params: unknown]>()
  readonly #requests = new Listeners<[PendingAgentRequest]>()
  readonly #goneListeners = new Listeners<[AgentGoneError]>()
  readonly #open = new Set<(error: AgentGoneError) => void>()
  readonly #tracker = new PromptTracker()
  #listening: Promise<Unsubscribe[]> | null = null
  #released = false
  #stopping = false
  #gone: AgentGoneError | null = null
  /** Requests that came while there was no handler. */
  #unheard: PendingAgentRequest[] = []
  /** Requests that an attach handed out, whose own event may be yet to come. */
  #listed: PendingAgentRequest[] = []

  constructor(port: Omit<AgentPort, "start">, agentId: string, engine: string, initialized: GivenHandshake) {
    this.#port = port
    this.agentId = agentId
    this.engine = engine
    this.initialized = initialized as InitializeResponse
    this.exited = new Promise((resolve) => this.#open.add(() => resolve()))
  }

  /** Begins to hear the process. `Agents` has done so for the agents that it hands out. */
  async listen(): Promise<void> {
    const own =
      <Event extends { agentId: string }>(handler: (event: Event) => void) =>
      (event: Event) => {
        if (event.agentId === this.agentId && !this.#released) handler(event)
      }
    const port = this.#port
    this.#listening ??= Promise.all([
      port.onAcpNotification(own(({ method, params }) => this.#hearNotification(method, params))),
      port.onAcpAgentRequest(own((event) => this.#hearRequest(requestOf(event)))),
      port.onExit(own((exit) => this.end(exit))),
      port.onRequestSettled?.(own(({ id }) => this.#forget({ id }))) ?? (() => {}),
      port.onClose?.((reason) => this.end({ agentId: this.agentId, reason })) ?? (() => {}),
    ])
    await this.#listening
  }

  /** Sends an ACP request and gives ACP's own answer, so a v2 `session/prompt` resolves when it is inserted. */
  request<Result = unknown>(method: string, params?: unknown, options: AgentRequestOptions = {}): Promise<Result> {
    const signal = options.cancellationSignal
    if (!signal) return this.#whileAlive(() => this.#port.acpRequest<Result>(this.agentId, method, params))
    if (signal.aborted) return Promise.reject(new RuntimeRequestError("acpRequest", REQUEST_CANCELLED))
    const requestId = randomKey()
    const cancel = () => void this.notify("$/cancel_request", { requestId })
    signal.addEventListener("abort", cancel)
    const answer = this.#whileAlive(() => this.#port.acpRequest<Result>(this.agentId, method, params, requestId))
    return answer.finally(() => signal.removeEventListener("abort", cancel))
  }

  /** Runs a turn, and resolves when it ends, in both versions of ACP. */
  prompt(sessionId: string, content: string | GivenBlock[]): Promise<RuntimePromptResult> {
    const prompt = blocksOf(content)
    return this.#whileAlive(async () => {
      if (this.#port.prompt) return this.#port.prompt(this.agentId, sessionId, prompt)
      const idle = await this.#tracker.run(sessionId, () => this.request("session/prompt", { sessionId, prompt }))
      const { stopReason = null, error, _meta = null } = idle as Partial<RuntimePromptResult>
      return { stopReason, ...(error && { error }), _meta }
    })
  }

  /** Sends an ACP notification. */
  notify(method: string, params?: unknown): Promise<void> {
    if (method === "session/cancel") this.#tracker.cancel(Object(params).sessionId)
    return needsNoAwait(this.#whileAlive(() => this.#port.acpNotify(this.agentId, method, params)))
  }

  /** Answers a request of the agent. It need not be awaited, and a request that is no longer open is no failure. */
  respond(id: AcpRequestId, result?: unknown, error?: RuntimeResponseError, position?: number): Promise<void> {
    this.#forget({ id, position })
    const place: [position?: number] = position === undefined ? [] : [position]
    const sent = this.#whileAlive(() => this.#port.acpRespond(this.agentId, id, result, error ?? undefined, ...place))
    return needsNoAwait(
      sent.catch((failure) => {
        if (!(failure instanceof AgentGoneError) && reasonOf(failure) !== "request_settled") throw failure
      }),
    )
  }

  /** Ends the process and everything that it started. */
  async stop(): Promise<void> {
    if (this.#gone) return
    this.#stopping = true
    try {
      await this.#port.stop(this.agentId)
    } catch (error) {
      this.#stopping = false
      throw error
    }
  }

  /** Hears the agent's notifications. */
  onNotification(handler: (method: string, params: unknown) => void): Unsubscribe {
    return this.#notifications.add(handler)
  }

  /** Hears the agent's requests. The first handler also gets those that came while there was none. */
  onAgentRequest(handler: (request: PendingAgentRequest) => void): Unsubscribe {
    const unsubscribe = this.#requests.add(handler)
    for (const request of this.#unheard.splice(0)) this.#requests.emit(request)
    return unsubscribe
  }

  /** Hears of the exit; at once, if that has already happened. */
  onGone(handler: (error: AgentGoneError) => void): Unsubscribe {
    const unsubscribe = this.#goneListeners.add(handler)
    if (this.#gone) this.#tellGone(this.#gone)
    return unsubscribe
  }

  /** @internal */
  get state(): "alive" | "stopping" | "released" | "gone" {
    if (this.#gone) return "gone"
    if (this.#released) return "released"
    return this.#stopping ? "stopping" : "alive"
  }

  /** @internal Whether a request that came now would reach the application. */
  get isHeard(): boolean {
    return this.#requests.size > 0
  }

  /** @internal Joins `requests` with those that no handler got, for an attach to hand out; none comes again. */
  handOut(requests: PendingAgentRequest[]): PendingAgentRequest[] {
    const all = [...requests, ...this.#unheard.splice(0)]
    this.#listed = all.filter((request, at) => all.findIndex((other) => isSameRequest(request, other)) === at)
    return [...this.#listed]
  }

  /** @internal Stops hearing the process. */
  release(): void {
    this.#released = true
    this.#notifications.clear()
    this.#requests.clear()
    this.#unheard = []
    this.#listening?.then(
      (listeners) => {
        for (const unsubscribe of listeners) unsubscribe()
      },
      () => {},
    )
    this.#listening = Promise.resolve([])
  }

  /** @internal Makes this handle dead for good. */
  end(exit?: RuntimeExitPayload): void {
    if (this.#gone) return
    const error = new AgentGoneError(this.agentId, exit)
    const heard = !this.#released
    this.#gone = error
    this.release()
    for (const fail of this.#open) fail(error)
    this.#open.clear()
    this.#tracker.fail(error)
    if (heard) this.#tellGone(error)
  }

  #tellGone(error: AgentGoneError): void {
    this.#goneListeners.emit(error)
    this.#goneListeners.clear()
  }

  #hearNotification(method: string, params: unknown): void {
    const { sessionId, update } = Object(params)
    if (method === "session/update" && !this.#port.prompt) this.#tracker.accept(sessionId, update)
    this.#notifications.emit(method, params)
  }

  #hearRequest(request: PendingAgentRequest): void {
    const listed = this.#listed.find((other) => isSameRequest(request, other))
    if (listed) {
      this.#forget(listed)
      if (JSON.stringify(listed.params) === JSON.stringify(request.params)) return
    }
    if (this.isHeard) this.#requests.emit(request)
    else if (this.#unheard.push(request) > MAX_UNHEARD) this.#unheard.shift()
  }

  #forget(settled: { id: AcpRequestId; position?: number }): void {
    this.#unheard = this.#unheard.filter((request) => !isSameRequest(request, settled))
    this.#listed = this.#listed.filter((request) => !isSameRequest(request, settled))
  }

  #whileAlive<Result>(send: () => Promise<Result>): Promise<Result> {
    if (this.#gone) return Promise.reject(this.#gone)
    return new Promise((resolve, reject) => {
      this.#open.add(reject)
      const sent = async () => send()
      sent()
        .then(resolve, (error) => {
          const reason = reasonOf(error)
          const isGone = reason === "agent_exited" || reason === "no_agent"
          if (!isGone) return reject(error)
          const exit = { stderr: error.data.stderr, stopped: wasStopped(error) }
          reject(new AgentGoneError(this.agentId, exit))
        })
        .finally(() => this.#open.delete(reject))
    })
  }
}

/** The request within an event. Its id is only compared and given back, so a port's own kind passes for the runtime's. */
export function requestOf(event: RuntimePendingAgentRequest): PendingAgentRequest {
  const { id, method, params, position } = event as PendingAgentRequest
  return position === undefined ? { id, method, params } : { id, method, params, position }
}

/** A prompt as content blocks. */
export function blocksOf(content: string | GivenBlock[]): ContentBlock[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content as ContentBlock[])
}
