// The runtime's conversations, newest first, kept current through lost events and restarts.

import { DISCONNECTED } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import { Listeners } from "../runtime/listeners.js"
import type { Unsubscribe } from "../runtime/types.js"
import type { ConversationInfo, ConversationState } from "../runtime/wire.js"

/** The most that the runtime gives in one page. */
const LARGEST_PAGE = 1000

/** A conversation in one of these states is listed however old it is. */
const ALWAYS_LISTED: ConversationState[] = ["requires_action", "running"]

/** What a `ConversationList` holds. */
export interface ConversationListOptions {
  /** Only conversations that have all these labels. */
  labels?: Record<string, string>
  /** How many it begins with, and `loadMore` adds: 50 by default. */
  pageSize?: number
}

/** A `ConversationList` at one moment. An item keeps its identity until it changes. */
export interface ConversationListSnapshot {
  /** Newest first: the pages read so far, all that run or need the user, and any that has changed since. */
  readonly items: readonly ConversationInfo[]
  /** Whether the first page has come. */
  readonly loaded: boolean
  /** Whether there are older ones for `loadMore` to read. */
  readonly hasMore: boolean
  /** Why the last read failed, until one succeeds. `loadMore` tries again. */
  readonly error: Error | null
}

/** A live list of conversations, as for a sidebar. It receives none of their streams. */
export class ConversationList {
  readonly #port: FrameRuntimeClient
  readonly #labels: Record<string, string>
  readonly #pageSize: number
  readonly #unlisten: Unsubscribe[]
  readonly #subscribers = new Listeners<[]>()
  readonly #changeListeners = new Listeners<[ConversationInfo, ConversationInfo | null]>()
  readonly #items = new Map<string, ConversationInfo>()
  /** What events have said while a read is under way, which that read may not know. */
  #heard: Map<string, "changed" | "gone"> | null = null
  /** How many the pages have held, which is how many to read again after lost events. */
  #paged = 0
  #cursor: string | null = null
  #loaded = false
  /** Whether events may have been missed since the last complete read. */
  #stale = true
  #closed = false
  #error: Error | null = null
  #reads = Promise.resolve()
  #snapshot: ConversationListSnapshot | null = null

  constructor(port: FrameRuntimeClient, { labels = {}, pageSize = 50 }: ConversationListOptions = {}) {
    if (!Number.isInteger(pageSize) || pageSize < 1) {
      throw new RangeError(`pageSize must be a whole number of 1 or more, not ${pageSize}`)
    }
    this.#port = port
    this.#labels = labels
    this.#pageSize = pageSize
    this.#unlisten = [
      port.listen("conversationChanged", ({ conversation }) => this.#hearChanged(conversation)),
      port.listen("conversationDeleted", ({ conversationId }) => this.#hearGone(conversationId)),
      port.listen("lagged", () => this.#catchUp()),
    ]
    port.narrowToListeners()
    this.#catchUp()
  }

  /** The list as it is now. It is the same object until something changes. */
  readonly snapshot = (): ConversationListSnapshot => {
    this.#snapshot ??= {
      items: [...this.#items.values()].sort((a, b) => b.updatedAt - a.updatedAt),
      loaded: this.#loaded,
      hasMore: this.#cursor !== null,
      error: this.#error,
    }
    return this.#snapshot
  }

  /** Calls `listener` at once and after each change. */
  readonly subscribe = (listener: (snapshot: ConversationListSnapshot) => void): Unsubscribe => {
    listener(this.snapshot())
    return this.#subscribers.add(() => listener(this.snapshot()))
  }

  /**
   * Hears each conversation that changes once the list has loaded, with the copy that the list had before, or null.
   * What happened during a break in the connection is heard afterwards.
   */
  onChange(handler: (conversation: ConversationInfo, before: ConversationInfo | null) => void): Unsubscribe {
    return this.#changeListeners.add(handler)
  }

  /** Adds the next page. It never rejects: a failure shows in `error`. */
  loadMore(): Promise<void> {
    return this.#read(() => (this.#stale ? this.#readAll() : this.#readNext()))
  }

  /** Stops listening. */
  close(): void {
    this.#closed = true
    for (const unlisten of this.#unlisten) unlisten()
    this.#subscribers.clear()
    this.#changeListeners.clear()
  }

  #catchUp(): void {
    this.#stale = true
    void this.#read(async () => this.#stale && this.#readAll())
  }

  /** Reads take turns, so that each starts from the cursor that the one before has left. */
  #read(read: () => Promise<unknown>): Promise<void> {
    this.#reads = this.#reads.then(async () => {
      if (this.#closed) return
      this.#heard = new Map()
      try {
        await read()
        this.#error = null
      } catch (error) {
        // After a break that can be mended, `lagged` comes and all is read again.
        if (Object(error).code !== DISCONNECTED || this.#port.closed !== null) this.#error = error as Error
      }
      this.#heard = null
      this.#changed()
    })
    return this.#reads
  }

  async #readAll(): Promise<void> {
    this.#stale = false
    const [newest, ...active] = await Promise.all([
      this.#pages(Math.max(this.#paged, this.#pageSize)),
      ...ALWAYS_LISTED.map((state) => this.#pages(Infinity, { state })),
    ]).catch((error) => {
      this.#stale = true
      throw error
    })
    const read = [newest, ...active].flatMap(({ items }) => items)
    const ids = new Set(read.map(({ conversationId }) => conversationId))
    for (const id of this.#items.keys()) {
      if (!ids.has(id) && !this.#heard?.has(id)) this.#items.delete(id)
    }
    for (const info of read) this.#takeRead(info, this.#loaded)
    this.#paged = newest.items.length
    this.#cursor = newest.cursor
    this.#loaded = true
  }

  async #readNext(): Promise<void> {
    if (this.#cursor === null) return
    const { items, cursor } = await this.#pages(this.#pageSize, { cursor: this.#cursor })
    for (const info of items) this.#takeRead(info, this.#items.has(info.conversationId))
    this.#paged += items.length
    this.#cursor = cursor
  }

  async #pages(count: number, query: { state?: ConversationState; cursor?: string } = {}) {
    const items: ConversationInfo[] = []
    let { cursor } = query
    do {
      const limit = Math.min(count - items.length, LARGEST_PAGE)
      const page = await this.#port.conversations({ ...query, labels: this.#labels, cursor, limit })
      items.push(...page.items)
      cursor = page.cursor ?? undefined
    } while (cursor !== undefined && items.length < count)
    return { items, cursor: cursor ?? null }
  }

  #takeRead(info: ConversationInfo, isNews: boolean): void {
    if (this.#heard?.get(info.conversationId) !== "gone") this.#take(info, isNews)
  }

  #take(info: ConversationInfo, isNews: boolean): void {
    const before = this.#items.get(info.conversationId) ?? null
    if (before && before.version >= info.version) return
    this.#items.set(info.conversationId, info)
    this.#snapshot = null
    if (isNews) this.#changeListeners.emit(info, before)
  }

  #hearChanged(info: ConversationInfo): void {
    if (Object.entries(this.#labels).every(([name, value]) => info.labels[name] === value)) {
      this.#heard?.set(info.conversationId, "changed")
      this.#take(info, this.#loaded)
      this.#subscribers.emit()
    } else this.#hearGone(info.conversationId)
  }

  #hearGone(conversationId: string): void {
    this.#heard?.set(conversationId, "gone")
    if (this.#items.delete(conversationId)) this.#changed()
  }

  #changed(): void {
    this.#snapshot = null
    this.#subscribers.emit()
  }
}
