// Hands a client's events to the conversations that it shows. A frame costs one look-up, however many there are.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import { Listeners } from "../runtime/listeners.js"
import type { RuntimeEventFields, Unsubscribe } from "../runtime/types.js"
import type { ConversationInfo, TurnInfo } from "../runtime/wire.js"
import type { LiveFrame } from "./timeline.js"

/** What happens to a conversation. */
export type ConversationEvent =
  { type: "changed"; info: ConversationInfo } | { type: "turn"; turn: TurnInfo } | { type: "deleted" }

/** What happens to a session's history. */
export type SessionEvent = ({ type: "frame" } & LiveFrame) | { type: "epoch"; epoch: number }

class ListenersByKey<Event> {
  readonly byKey = new Map<string, Listeners<[Event]>>()

  add(key: string, handler: (event: Event) => void): Unsubscribe {
    const listeners = this.byKey.get(key) ?? new Listeners()
    this.byKey.set(key, listeners)
    const remove = listeners.add(handler)
    return () => {
      remove()
      if (this.byKey.get(key)?.size === 0) this.byKey.delete(key)
    }
  }

  emit(key: string, event: Event): void {
    this.byKey.get(key)?.emit(event)
  }
}

const routesByPort = new WeakMap<FrameRuntimeClient, Routes>()

export class Routes {
  readonly #port: FrameRuntimeClient
  readonly #conversations = new ListenersByKey<ConversationEvent>()
  readonly #sessions = new ListenersByKey<SessionEvent>()
  readonly #completions = new ListenersByKey<unknown>()

  private constructor(port: FrameRuntimeClient) {
    this.#port = port
    const conversations = this.#conversations
    port.overhear("conversationChanged", ({ conversation: info }) =>
      conversations.emit(info.conversationId, { type: "changed", info }),
    )
    port.overhear("conversationDeleted", ({ conversationId }) =>
      conversations.emit(conversationId, { type: "deleted" }),
    )
    port.overhear("turnChanged", ({ conversationId, turn }) =>
      conversations.emit(conversationId, { type: "turn", turn }),
    )
    port.overhear("epochChanged", ({ sessionId, epoch }) => this.#sessions.emit(sessionId, { type: "epoch", epoch }))
    port.overhear("outbound", (event) => this.#route(event, { isPrompt: true }))
    port.overhear("acpAgentRequest", (event) => this.#route(event, { request: event }))
    port.overhear("acpNotification", (event) => {
      const params = Object(event.params)
      this.#route(event, { update: params.update })
      if (event.method === "elicitation/complete") this.#completions.emit(event.agentId, params.elicitationId)
    })
  }

  static of(port: FrameRuntimeClient): Routes {
    const routes = routesByPort.get(port) ?? new Routes(port)
    routesByPort.set(port, routes)
    return routes
  }

  /** Hears of a conversation. The runtime sends its events once `subscribe` has resolved. */
  onConversation(conversationId: string, handler: (event: ConversationEvent) => void): Unsubscribe {
    return this.#conversations.add(conversationId, handler)
  }

  onSession(sessionId: string, handler: (event: SessionEvent) => void): Unsubscribe {
    return this.#sessions.add(sessionId, handler)
  }

  /** Hears that the user has been through the page of one of an agent's questionnaires. */
  onElicitationComplete(agentId: string, handler: (elicitationId: unknown) => void): Unsubscribe {
    return this.#completions.add(agentId, handler)
  }

  /** Tells the runtime which conversations have a listener now. */
  subscribe(): Promise<void> {
    return this.#port.show({
      conversationIds: () => [...this.#conversations.byKey.keys()],
      hasSession: (sessionId) => this.#sessions.byKey.has(sessionId),
    })
  }

  #route(event: Omit<RuntimeEventFields<"outbound">, "line">, content: Partial<LiveFrame>): void {
    const { sessionId, sequence, epoch = 0 } = event
    if (sessionId == null || sequence == null) return
    this.#sessions.emit(sessionId, { type: "frame", epoch, sequence, ...content })
  }
}
