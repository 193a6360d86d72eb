// The ledger of the questions that an agent is waiting on.

import type {
  CreateElicitationRequest,
  CreateElicitationResponse,
  RequestPermissionOutcome,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from "../runtime/acp.js"
import { METHOD_NOT_FOUND, needsNoAwait, REQUEST_CANCELLED, reasonOf, toResponseError } from "../runtime/errors.js"
import { Listeners } from "../runtime/listeners.js"
import type { AcpRequestId, RuntimePendingAgentRequest, RuntimeResponseError, Unsubscribe } from "../runtime/types.js"
import { isSameRequest } from "./identity.js"
import { randomKey } from "./keys.js"
import { type FindTool, OpenTools, overKnownTool } from "./tools.js"

/** The method by which an agent asks for permission. */
export const PERMISSION = "session/request_permission"
const ELICITATION = "elicitation/create"
const CANCELLED = { outcome: { outcome: "cancelled" } } as const

/** The agent asks whether it may do something. */
export interface PendingPermission {
  key: string
  kind: "permission"
  sessionId: string
  params: RequestPermissionRequest
}

/** The agent asks the user to fill in a form or to visit a page. */
export interface PendingElicitation {
  key: string
  kind: "elicitation"
  sessionId: string | null
  params: CreateElicitationRequest
}

/** A question that waits for the user. Its `params` have ACP v2's shape, whichever version the agent speaks. */
export type PendingRequest = PendingPermission | PendingElicitation

/** The answer to a `PendingRequest`. */
export type PendingResponse = RequestPermissionResponse | CreateElicitationResponse

/** Sends an answer to the agent; `Agent.respond` has this shape. */
export type Respond = (
  id: string | number,
  result: unknown,
  error: RuntimeResponseError | undefined,
  position: number | undefined,
) => unknown

/** What a ledger does besides holding questions. */
export interface AgentRequestsOptions {
  /** Answers for other methods, such as `fs/read_text_file`. What one throws becomes the error. */
  handlers?: Record<string, (params: never) => unknown>
}

interface Entry {
  request: RuntimePendingAgentRequest
  /** Null for a request that a handler answers. */
  pending: PendingRequest | null
  answering: boolean
}

/** Whether a ledger holds requests of this method for the user. */
function isQuestion(method: string): boolean {
  return method === PERMISSION || method === ELICITATION
}

/** Holds one agent's permission requests and questionnaires until each is answered, once. */
export class AgentRequests {
  readonly #respond: Respond
  readonly #handlers: Map<string, (params: never) => unknown>
  readonly #entries = new Set<Entry>()
  readonly #listeners = new Listeners<[PendingRequest[]]>()
  readonly #tools = new OpenTools()
  #pending: PendingRequest[] = []

  constructor(respond: Respond, options: AgentRequestsOptions = {}) {
    this.#respond = respond
    this.#handlers = new Map(Object.entries(options.handlers ?? {}))
  }

  /** The open questions, oldest first. It is the same array until they change. */
  get pending(): PendingRequest[] {
    return this.#pending
  }

  /** Takes a request of the agent. One that is already held is not added again. */
  receive(request: RuntimePendingAgentRequest): void {
    this.receiveAll([request])
  }

  /** Takes several, such as the `pendingAgentRequests` of an attach, as one change. */
  receiveAll(requests: readonly RuntimePendingAgentRequest[]): void {
    for (const request of requests) {
      const held = this.#find((entry) => entry.request.id === request.id)
      // Without positions, an id that comes back after its answer can only be a new request.
      const isNew = held?.answering && held.pending && request.position == null
      if (held && !isNew && isSameRequest(held.request, request)) continue
      if (held && (held.request.position ?? 0) > (request.position ?? 0)) continue
      if (held) this.#entries.delete(held)
      const pending = pendingOf(request, randomKey(), (sessionId, toolId) => this.#tools.get(sessionId, toolId))
      const entry = { request, pending, answering: false }
      this.#entries.add(entry)
      if (!entry.pending) this.#handle(entry)
    }
    this.#publish()
  }

  /** The open question of this key. */
  get(key: string): PendingRequest | undefined {
    return this.#pending.find((pending) => pending.key === key)
  }

  /** Hears the open questions whenever they change. */
  onChange(handler: (pending: PendingRequest[]) => void): Unsubscribe {
    return this.#listeners.add(handler)
  }

  /**
   * Answers a question; one that is no longer open is left alone. Throws at once for an option that was not offered.
   * It need not be awaited: if the runtime refuses the answer, the question comes back.
   */
  answer(key: string, response: PendingResponse): Promise<void> {
    const entry = this.#find(({ pending }) => pending?.key === key)
    if (!entry?.pending) return Promise.resolve()
    checkResponse(entry.pending, response)
    return this.#send(entry, response)
  }

  /** Answers the oldest open permission request about a tool call. */
  answerPermission(toolCallId: string, outcome: RequestPermissionOutcome): Promise<void> {
    const match = this.#pending.find(({ kind, params }) => {
      const { toolCall, toolCallId: named } = Object(Object(params).subject)
      return kind === "permission" && (toolCall?.toolCallId ?? named) === toolCallId
    })
    return match ? this.answer(match.key, { outcome }) : Promise.resolve()
  }

  /** Takes a notification of the agent, which may describe a tool, or withdraw or complete a question. */
  onNotification(method: string, params: unknown): void {
    const { requestId, elicitationId } = Object(params)
    if (method === "session/update") this.#tools.hear(params)
    else if (method === "$/cancel_request") {
      const entry = this.#find(({ request }) => request.id === requestId)
      const isV2Permission = entry?.pending?.kind === "permission" && !Object(entry.request.params).toolCall
      if (entry && isV2Permission) this.#send(entry, CANCELLED)
      else if (entry) this.#send(entry, undefined, REQUEST_CANCELLED)
    } else if (method === "elicitation/complete" && elicitationId != null) {
      const entry = this.#find(({ pending }) => Object(pending?.params).elicitationId === elicitationId)
      // The user has been through the page, and the request still needs its answer.
      if (entry) this.#send(entry, { action: "accept" })
    }
  }

  /** For Stop: cancels each open question of a session. */
  cancelSession(sessionId: string): void {
    for (const { key, kind } of this.#pending.filter((pending) => pending.sessionId === sessionId)) {
      this.answer(key, kind === "permission" ? CANCELLED : { action: "cancel" })
    }
  }

  /** Drops a request that was settled elsewhere, as the runtime's `requestSettled` event says. */
  settled(id: AcpRequestId): void {
    const entry = this.#find(({ request }) => request.id === id)
    if (entry) this.#entries.delete(entry)
    this.#publish()
  }

  /** Empties the ledger and answers nothing. It can be used again. */
  release(): void {
    this.#entries.clear()
    this.#tools.clear()
    this.#publish()
  }

  #find(matches: (entry: Entry) => boolean): Entry | undefined {
    return [...this.#entries].find(matches)
  }

  #handle(entry: Entry): void {
    const { method, params } = entry.request
    const handler = this.#handlers.get(method)
    if (isQuestion(method)) this.#send(entry, undefined, { code: -32602, message: `bad params for ${method}` })
    else if (!handler) this.#send(entry, undefined, { code: METHOD_NOT_FOUND, message: `Method not found: ${method}` })
    else {
      const run = async () => handler(params as never)
      run().then(
        (result) => void this.#send(entry, result ?? {}),
        (thrown) => void this.#send(entry, undefined, toResponseError(thrown)),
      )
    }
  }

  #send(entry: Entry, result: unknown, error?: RuntimeResponseError): Promise<void> {
    if (entry.answering || !this.#entries.has(entry)) return Promise.resolve()
    entry.answering = true
    const send = async () => {
      try {
        await this.#respond(entry.request.id as string | number, result, error, entry.request.position)
        this.#entries.delete(entry)
      } catch (failure) {
        const reason = reasonOf(failure)
        const isStillOpen = reason === "not_owner" || reason === "storage" || reason === "limit"
        if (isStillOpen && entry.pending) entry.answering = false
        else this.#entries.delete(entry)
        this.#publish()
        if (reason !== "request_settled") throw failure
      }
    }
    const sent = needsNoAwait(send())
    this.#publish()
    return sent
  }

  #publish(): void {
    const next = [...this.#entries].flatMap(({ pending, answering }) => (pending && !answering ? [pending] : []))
    if (next.length === this.#pending.length && next.every((pending, at) => pending === this.#pending[at])) return
    this.#pending = next
    this.#listeners.emit(next)
  }
}

/** Throws if `response` does not answer `pending`. */
export function checkResponse(pending: PendingRequest, response: PendingResponse): void {
  const { outcome, action } = Object(response)
  if (typeof (pending.kind === "permission" ? outcome?.outcome : action) !== "string") {
    throw new TypeError(
      `the answer to this ${pending.kind} request needs an ${pending.kind === "permission" ? "outcome" : "action"}`,
    )
  }
  if (pending.kind !== "permission" || outcome.outcome !== "selected") return
  const offered = pending.params.options.map(({ optionId }) => optionId)
  if (!offered.includes(outcome.optionId)) {
    throw new RangeError(`option ${outcome.optionId} was not offered; the options are ${offered.join(", ")}`)
  }
}

/** A request as a question, or null if it is none or is malformed. */
export function pendingOf(
  { method, params }: { method: string; params: unknown },
  key: string,
  findTool: FindTool,
): PendingRequest | null {
  if (typeof params !== "object" || params === null) return null
  const fields = Object(params)
  const { sessionId = null, toolCall } = fields
  if (method === ELICITATION) return { key, kind: "elicitation", sessionId, params: fields }
  if (method !== PERMISSION || !Array.isArray(fields.options)) return null
  const fromV1 = toolCall && { title: toolCall.title ?? "", subject: { type: "tool_call", toolCall }, ...fields }
  return { key, kind: "permission", sessionId, params: overKnownTool(fromV1 || fields, findTool) }
}
