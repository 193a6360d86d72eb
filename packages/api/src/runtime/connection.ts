// The part of a client that knows frames but no methods: ids, open requests, listeners and subscriptions.

import { DISCONNECTED, LOST_IN_BREAK, RuntimeRequestError, refusal } from "./errors.js"
import { Inbox } from "./inbox.js"
import { Listeners } from "./listeners.js"
import type {
  RuntimeEvent,
  RuntimeEventFields,
  RuntimeFrame,
  RuntimeGap,
  RuntimeResponseFrame,
  Unsubscribe,
} from "./types.js"

type EventType = RuntimeEvent["type"]

const ALWAYS: EventType[] = [
  "acpNotification",
  "acpAgentRequest",
  "outbound",
  "exit",
  "module",
  "lagged",
  "promptAccepted",
  "requestSettled",
  "epochChanged",
]
/** These are asked for only while they have a listener. */
const BULKY: EventType[] = [
  "inbound",
  "wire",
  "stderr",
  "runStates",
  "conversationChanged",
  "conversationDeleted",
  "turnChanged",
  "engineProgress",
]
/** A listener of these keeps a list of conversations, and needs none of their streams. */
const OF_THE_LIST: EventType[] = ["conversationChanged", "conversationDeleted"]
/** These come whichever conversations are subscribed to. */
const NEVER_NARROWED: EventType[] = ["module", "lagged", "runStates", "engineProgress"]

/** @internal The conversations that a client shows. */
export interface Shown {
  conversationIds(): string[]
  hasSession(sessionId: string): boolean
}

const NONE_SHOWN: Shown = { conversationIds: () => [], hasSession: () => false }

interface OpenRequest {
  method: string
  line: string
  /** Whether its response skips the inbox. */
  urgent: boolean
  resolve(result: unknown): void
  reject(error: Error): void
}

/** The base of `FrameRuntimeClient`. */
export abstract class FrameConnection {
  #lastId = 0
  #subscribed = false
  #closed: string | null = null
  /** Null until this client has shown a conversation, or worked with one that it does not show. */
  #shown: Shown | null = null
  /** Whether the application has called `conversationSubscribe` itself. */
  #narrowedByHand = false
  /** The params of the last `conversationSubscribe`, as text, and its response. */
  #narrowing = { params: "{}", done: Promise.resolve() }
  /** How many of the application's listeners want to hear of all conversations: their streams, or only the list. */
  readonly #wanting = { streams: 0, list: 0 }
  readonly #open = new Map<number, OpenRequest>()
  readonly #listeners = new Map<string, Listeners<[never]>>()
  readonly #gapListeners = new Listeners<[RuntimeGap]>()
  readonly #closeListeners = new Listeners<[string]>()
  readonly #inbox = new Inbox({
    deliver: ({ type, ...fields }) => this.#listeners.get(type)?.emit(fields as never),
    gap: (gap) => this.#gapListeners.emit(gap),
    // A conversation reads its last turns afresh, which is far less than every frame.
    wantsMissed: () => this.#shown === null || this.#wanting.streams > 0 || this.#gapListeners.size > 0,
    fetch: (params) => this.#request("sessionEvents", params, true),
  })

  /** Sends one frame, given without a line ending. If it throws or rejects, that request fails. */
  protected abstract sendLine(line: string): unknown

  /** Takes one line from the runtime. A line that is no frame is ignored. */
  protected receiveLine(line: string): void {
    const frame = parseFrame(line)
    if (frame) this.receiveFrame(frame)
  }

  /** As `receiveLine`, for a transport that has already parsed the line. */
  protected receiveFrame(frame: RuntimeFrame): void {
    if (this.#closed !== null) return
    if ("type" in frame) this.#inbox.accept(frame)
    else this.#settle(frame)
  }

  /** Says that the connection is gone for good: open and later requests fail with -32001 and `reason`. */
  protected disconnected(reason: string): void {
    if (this.#closed !== null) return
    this.#closed = reason
    for (const id of this.#open.keys()) this.#fail(id, reason)
    this.#inbox.accept(() => this.#closeListeners.emit(reason))
  }

  /** Why the connection is gone for good, or null while it is not. */
  get closed(): string | null {
    return this.#closed
  }

  /** Calls any method of the runtime or of a module. */
  request<Result = unknown>(method: string, params?: unknown): Promise<Result> {
    if (!this.#subscribed) this.#subscribe()
    return this.#request(method, params, false)
  }

  /** Hears of frames that were missed and could not be fetched. */
  onGap(handler: (gap: RuntimeGap) => void): Unsubscribe {
    return this.#gapListeners.add(handler)
  }

  /** Hears why the connection is gone for good. */
  onClose(handler: (reason: string) => void): Unsubscribe {
    return this.#closeListeners.add(handler)
  }

  /** Hears one type of event from this call on. It never rejects. */
  async on<Type extends EventType>(
    type: Type,
    handler: (event: RuntimeEventFields<Type>) => void,
  ): Promise<Unsubscribe> {
    const remove = this.listen(type, handler)
    if (!this.#subscribed) this.#subscribe()
    await this.whenHeard()
    return remove
  }

  /** @internal As `on`, for a caller whose next request is proof enough that the runtime is listening. */
  listen<Type extends EventType>(type: Type, handler: (event: RuntimeEventFields<Type>) => void): Unsubscribe {
    const remove = this.overhear(type, handler)
    if (NEVER_NARROWED.includes(type)) return remove
    const wanted = OF_THE_LIST.includes(type) ? "list" : "streams"
    let isListening = true
    this.#wanting[wanted]++
    void this.#narrow()
    return () => {
      if (!isListening) return
      isListening = false
      remove()
      this.#wanting[wanted]--
      void this.#narrow()
    }
  }

  /** @internal As `listen`, for the SDK's own listeners, which make do with the conversations that are shown. */
  overhear<Type extends EventType>(type: Type, handler: (event: RuntimeEventFields<Type>) => void): Unsubscribe {
    const listeners = this.#listeners.get(type) ?? new Listeners()
    this.#listeners.set(type, listeners)
    const remove = listeners.add(handler)
    const bulky = BULKY.includes(type)
    if (bulky && listeners.size === 1) this.#subscribe()
    return () => {
      const before = listeners.size
      remove()
      if (bulky && before > 0 && listeners.size === 0) this.#subscribe()
    }
  }

  /** @internal Resolves once what other connections do will reach the listeners added so far. */
  protected async whenHeard(): Promise<void> {}

  /** @internal The event types that have to be delivered. */
  protected wantedEvents(): string[] {
    return [...ALWAYS, ...BULKY.filter((type) => this.hasListener(type))]
  }

  /** @internal */
  protected hasListener(type: EventType): boolean {
    return Boolean(this.#listeners.get(type)?.size)
  }

  /** @internal Says which conversations are shown now, and resolves once their events come. */
  show(shown: Shown): Promise<void> {
    this.#shown = shown
    return this.#narrow()
  }

  /** @internal Spares a client that only sends turns and reads their results the streams that it has no listener for. */
  narrowToListeners(): void {
    if (this.#shown === null && !this.#narrowedByHand) void this.show(NONE_SHOWN)
  }

  /** @internal Undoes `narrowToListeners` for good, since the application says itself what it wants. */
  protected leaveNarrowingToCaller(): void {
    this.#narrowedByHand = true
    if (this.#shown === NONE_SHOWN) this.#shown = null
  }

  /** @internal Whether other clients use the same connection to the runtime, so that narrowing would cut them off. */
  protected get isShared(): boolean {
    return false
  }

  /** @internal The id of the newest request. */
  protected get lastId(): number {
    return this.#lastId
  }

  /** @internal The lines of the unanswered requests, oldest first. */
  protected unansweredLines(): string[] {
    return Array.from(this.#open.values(), ({ line }) => line)
  }

  /** @internal Fails the largest unanswered request as too large. */
  protected refuseLargest(): void {
    const [largest] = [...this.#open].sort(([, a], [, b]) => b.line.length - a.line.length)
    if (!largest) return
    const [id, { method }] = largest
    const error = refusal(method, "limit", `${method} is larger than the runtime's limit for one frame (--max-frame)`)
    this.#settle({ id, result: null, error })
  }

  /** @internal Carries on with a runtime that has forgotten this client and its requests up to `lastSentId`. */
  protected startOver(lastSentId: number, sameJournal: boolean): void {
    for (const id of this.#open.keys()) {
      if (id <= lastSentId) this.#fail(id, LOST_IN_BREAK)
    }
    if (!sameJournal) this.#inbox.forget()
    this.#narrowing.params = "{}"
    void this.#narrow()
    this.#inbox.accept({ type: "lagged", dropped: 0 })
  }

  #subscribe(): void {
    this.#subscribed = true
    // A host that cannot filter sends everything, which is only slower.
    this.#request("subscribe", { events: this.wantedEvents() }, true).catch(() => {})
  }

  #narrow(): Promise<void> {
    const shown = this.#shown
    if (!shown || this.isShared) return Promise.resolve()
    const { streams, list } = this.#wanting
    const params = streams > 0 ? {} : { conversationIds: shown.conversationIds(), list: list > 0 }
    const text = JSON.stringify(params)
    if (text === this.#narrowing.params) return this.#narrowing.done
    const narrowed = () => {
      if (streams === 0) this.#inbox.keepOnly((sessionId) => shown.hasSession(sessionId))
    }
    // A request that a broken connection cost is made again by `startOver`.
    const done = this.request("conversationSubscribe", params).then(narrowed, () => {})
    this.#narrowing = { params: text, done }
    return done
  }

  #request<Result>(method: string, params: unknown, urgent: boolean): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#closed !== null) throw new RuntimeRequestError(method, { code: DISCONNECTED, message: this.#closed })
      const id = ++this.#lastId
      const line = JSON.stringify({ id, method, params })
      this.#open.set(id, { method, line, urgent, resolve, reject })
      const send = async () => this.sendLine(line)
      send().catch((error) => this.#fail(id, `cannot send ${method} to the runtime: ${error?.message ?? error}`))
    })
  }

  #fail(id: number, message: string): void {
    this.#settle({ id, result: null, error: { code: DISCONNECTED, message } })
  }

  #settle({ id, result, error }: RuntimeResponseFrame): void {
    const request = this.#open.get(id)
    if (!request) return
    this.#open.delete(id)
    const settle = () =>
      error ? request.reject(new RuntimeRequestError(request.method, error)) : request.resolve(result)
    if (request.urgent) settle()
    else this.#inbox.accept(settle)
  }
}

/** The frame in `line`, or null if it holds none. */
export function parseFrame(line: string): RuntimeFrame | null {
  try {
    const frame = JSON.parse(line)
    return typeof frame === "object" ? frame : null
  } catch {
    return null
  }
}
