// Whether a conversation's agent is this client's, and the duties that come with that.

import { AgentRequests, pendingOf } from "../agent/requests.js"
import type { InitializeResponse } from "../runtime/acp.js"
import { refusal } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimePendingAgentRequest, Unsubscribe } from "../runtime/types.js"
import type { Mirror } from "./mirror.js"
import { Routes } from "./routes.js"
import type { ConversationOptions } from "./types.js"

export class Ownership {
  /** A watcher does nothing, even to an agent that has no owner. */
  watching = false
  /** The handshake result of the last agent that was claimed. */
  initialized: InitializeResponse | null = null

  readonly #port: FrameRuntimeClient
  readonly #mirror: Mirror
  /** Holds the requests that are no questions, and has the application's handlers answer them. */
  readonly #requests: AgentRequests
  readonly #listeners: Unsubscribe[]
  /** How many forced claims are under way. Whatever is sent meanwhile reaches the runtime after them. */
  #takeovers = 0
  #agentId: string | null = null
  #stopHearingAgent: Unsubscribe = () => {}

  constructor(port: FrameRuntimeClient, mirror: Mirror, options: ConversationOptions) {
    this.#port = port
    this.#mirror = mirror
    this.#requests = new AgentRequests((...answer) => port.acpRespond(this.#agentId ?? "", ...answer), options)
    this.#listeners = [
      port.overhear("acpAgentRequest", (event) => event.agentId === this.#agentId && this.#serve(event)),
      port.overhear("requestSettled", ({ agentId, id }) => agentId === this.#agentId && this.#requests.settled(id)),
    ]
  }

  get owned(): boolean {
    const { info, ownerId } = this.#mirror
    return !this.watching && info.agentId !== null && Boolean(info.owner) && info.owner === ownerId
  }

  get readOnly(): boolean {
    const { info, ownerId, onlyWatches } = this.#mirror
    return onlyWatches || this.watching || (this.#takeovers === 0 && Boolean(info.owner) && info.owner !== ownerId)
  }

  /** Throws unless this conversation may act without taking the agent from anybody. */
  check(method: string): void {
    if (!this.readOnly) return
    if (this.#mirror.onlyWatches) throw refusal(method, "forbidden", "this connection's token only allows watching")
    const { sessionId, conversationId } = this.#mirror.info
    const what = sessionId ? `session ${sessionId}` : `conversation ${conversationId}`
    const why = this.watching ? "is only being watched" : "was taken over by another connection"
    throw refusal(method, "not_owner", `${what} ${why}; call takeOver() first`)
  }

  /** Resolves once the agent is ours and ready. With `force`, it is taken from another owner. */
  async claim(force: boolean): Promise<void> {
    if (force) this.#takeovers++
    try {
      const { conversationId } = this.#mirror.info
      const { pendingAgentRequests } = await this.#port.conversationClaim({ conversationId, force })
      for (const request of pendingAgentRequests) this.#serve(request)
    } finally {
      if (force) this.#takeovers--
      // The claim holds while the agent wants a login. Only its owner is given the handshake that the runtime kept.
      if (this.owned && this.#agentId !== null) {
        this.initialized = await this.#port.initialize(this.#agentId).catch(() => this.initialized)
      }
    }
  }

  /** Follows a change of the conversation. */
  follow(): void {
    const { agentId } = this.#mirror.info
    if (agentId === this.#agentId) return
    this.#agentId = agentId
    this.#requests.release()
    this.#stopHearingAgent()
    if (agentId === null) return
    this.#stopHearingAgent = Routes.of(this.#port).onElicitationComplete(agentId, (id) => this.#complete(id))
  }

  close(): void {
    for (const unsubscribe of [...this.#listeners, this.#stopHearingAgent]) unsubscribe()
  }

  #serve(request: RuntimePendingAgentRequest): void {
    const { thread } = this.#mirror
    const { sessionId } = Object(request.params)
    const isOurs = sessionId == null || !thread.current.sessionId || thread.timelineOf(sessionId) !== undefined
    if (this.owned && isOurs && !pendingOf(request, "", () => undefined)) this.#requests.receive(request)
  }

  /** The user has been through a questionnaire's page, and its request still needs an answer. */
  #complete(elicitationId: unknown): void {
    const { questions } = this.#mirror
    const question = questions.pending.find(({ params }) => Object(params).elicitationId === elicitationId)
    if (!question || elicitationId == null || this.readOnly) return
    questions.answer(question.key, { action: "accept" }).catch(() => {})
  }
}
