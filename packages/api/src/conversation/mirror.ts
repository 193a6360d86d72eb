// A client's copy of one conversation, kept in step with the runtime through lost events and restarts.

import { DISCONNECTED, reasonOf } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimeExitPayload, Unsubscribe } from "../runtime/types.js"
import type { ConversationInfo } from "../runtime/wire.js"
import { formOf } from "./history.js"
import { Questions } from "./questions.js"
import { Queue } from "./queue.js"
import { type ConversationEvent, Routes } from "./routes.js"
import { type ShownSession, Thread, TURNS } from "./thread.js"
import { liesBefore, TurnRecords } from "./turn-records.js"
import type { ConversationOptions } from "./types.js"

/** What a mirror needs of its conversation. */
export interface MirrorHost {
  port: FrameRuntimeClient
  options: ConversationOptions
  /** Whether earlier sessions and the runtime's queue of turns are shown, and large content may be a link. */
  showsAll: boolean
  /** `info` is another. */
  updated(): void
  changed(): void
  failed(error: unknown): void
}

/** What is left of a conversation that the runtime no longer has. Any later word on it is newer. */
const GONE = {
  version: -1,
  state: "asleep",
  waitsFor: null,
  agentId: null,
  owner: null,
  turnId: null,
  waiting: 0,
  questions: [],
  login: null,
} satisfies Partial<ConversationInfo>

export class Mirror {
  deleted = false
  /** How the last agent ended, until another runs. */
  exit: RuntimeExitPayload | null = null
  /** The id under which this connection owns agents. */
  ownerId: string | null = null
  /** Whether this connection may only read and listen. */
  onlyWatches = false
  readonly thread: Thread
  readonly questions: Questions
  readonly queue = new Queue()
  /** Null unless the mirror shows all. */
  readonly records: TurnRecords | null

  readonly #host: MirrorHost
  readonly #routes: Routes
  readonly #listeners: Unsubscribe[]
  #info: ConversationInfo
  /** A former session or a subagent's, which is shown in place of the current one. */
  #pinned: string | null
  #lastAgentId: string | null
  #unroute: Unsubscribe
  #closed = false

  constructor(host: MirrorHost, info: ConversationInfo, sessionId: string | null = info.sessionId) {
    const { port, options, changed } = host
    const failed = (error: unknown) => this.#fail(error)
    this.#host = host
    this.#info = info
    this.#pinned = sessionId === info.sessionId ? null : sessionId
    this.#lastAgentId = info.agentId
    this.#routes = Routes.of(port)
    this.#unroute = this.#route(info.conversationId)
    const shared = { port, changed, failed, info: () => this.#info }
    this.records = host.showsAll ? new TurnRecords() : null
    this.thread = new Thread({
      ...shared,
      options,
      form: formOf(options, host.showsAll),
      spansSessions: () => host.showsAll || this.#showsRenamed(),
      lastSession: () => this.#lastSession(),
      readRecords: async () => this.records?.read(port, this.#info, this.thread.timelines),
      refresh: () => this.#refresh(),
    })
    this.questions = new Questions({ ...shared, findTool: (sessionId, toolId) => this.#findTool(sessionId, toolId) })
    this.#listeners = [
      port.overhear("exit", (exit) => this.#hearExit(exit)),
      port.overhear("lagged", () => void this.load().catch(failed)),
    ]
  }

  get info(): ConversationInfo {
    return this.#info
  }

  /** Whether the session that is shown is one that the conversation has left, and so has no agent. */
  get showsFormer(): boolean {
    return this.#pinned !== null && this.#info.sessions.some(({ sessionId }) => sessionId === this.#pinned)
  }

  /** Reads the conversation as the runtime has it now. */
  async load(): Promise<void> {
    const { port, showsAll } = this.#host
    const [ownerId, { level }] = await Promise.all([
      port.ownerId(),
      port.access(),
      this.#routes.subscribe(),
      this.#refresh(),
    ])
    this.ownerId = ownerId
    this.onlyWatches = level !== "full"
    this.records?.expire()
    const { conversationId } = this.#info
    await Promise.all([
      this.thread.load(),
      showsAll && this.queue.load(port, conversationId),
      showsAll && this.queue.undelivered.load(port, conversationId),
    ])
    await this.thread.settled()
    this.#host.changed()
  }

  /** Adds earlier turns until this one is shown, or none is left. */
  async loadBackTo(turnId: string): Promise<void> {
    const { thread, records } = this
    const turn = await this.#host.port.conversationTurn({ conversationId: this.#info.conversationId, turnId })
    await thread.settled()
    if (!records || turn.sequence === null) return
    // Each step folds its session again, so the steps grow.
    for (let turns = TURNS; thread.hasEarlier && liesBefore(turn, this.#info, thread.timelines); turns *= 2) {
      await thread.loadEarlier(turns)
    }
    await thread.settled()
  }

  /** Goes on with the conversation that was opened in place of the former one. */
  async revive(info: ConversationInfo): Promise<void> {
    this.#unroute()
    if (this.#closed) return
    this.#unroute = this.#route(info.conversationId)
    if (this.deleted) this.#take(info)
    await this.load()
  }

  /** Goes to the conversation in which the former session that is shown can go on. */
  async branch(): Promise<void> {
    const info = await this.#host.port.conversationOpen({ sessionId: this.#lastSession().sessionId, branch: true })
    if (info.conversationId === this.#info.conversationId) return
    this.#lastAgentId = this.exit = null
    this.#set(info)
    this.unpin()
    await this.revive(info)
  }

  /** Shows the current session from now on. */
  unpin(): void {
    if (this.#pinned === null) return
    this.#pinned = null
    this.thread.follow()
    this.thread.load().catch((error) => this.#fail(error))
  }

  close(): void {
    this.#closed = true
    for (const unsubscribe of [...this.#listeners, this.#unroute]) unsubscribe()
    this.thread.close()
    void this.#routes.subscribe()
  }

  #route(conversationId: string): Unsubscribe {
    return this.#routes.onConversation(conversationId, (event) => this.#hear(event))
  }

  /** Whether the agent has resumed its session under a new id, which leaves the earlier turns under the former one. */
  #showsRenamed(): boolean {
    const { sessions, sessionId } = this.#info
    return this.#pinned === null && sessionId !== null && Boolean(sessions.at(-1)?.renamed)
  }

  #lastSession(): ShownSession {
    const { sessions, sessionId, engine } = this.#info
    const shown = this.#pinned ?? sessionId ?? ""
    return sessions.findLast((session) => session.sessionId === shown) ?? { sessionId: shown, engine }
  }

  async #refresh(): Promise<void> {
    const info = await this.#host.port.conversationGet({ conversationId: this.#info.conversationId })
    this.#take(info)
  }

  #hear(event: ConversationEvent): void {
    if (event.type === "deleted") this.#lose()
    else if (event.type === "turn") {
      this.queue.hear(event.turn)
      this.records?.hear(event.turn)
      this.#host.changed()
    } else {
      const wasDeleted = this.deleted
      this.#take(event.info)
      if (wasDeleted) this.thread.load().catch((error) => this.#fail(error))
    }
  }

  #hearExit(exit: RuntimeExitPayload): void {
    if (exit.agentId !== this.#lastAgentId) return
    this.exit = exit
    this.#host.changed()
  }

  #take(info: ConversationInfo): void {
    if (info.version < this.#info.version) return
    this.deleted = false
    this.#set(info)
  }

  #lose(): void {
    this.deleted = true
    this.queue.clear()
    this.thread.forget()
    this.#set({ ...this.#info, ...GONE })
  }

  #set(info: ConversationInfo): void {
    this.#info = info
    if (info.agentId !== null && info.agentId !== this.#lastAgentId) {
      this.#lastAgentId = info.agentId
      this.exit = null
    }
    this.thread.follow()
    this.questions.follow()
    this.#host.updated()
    this.#host.changed()
  }

  #findTool(sessionId: string, toolId: string): Record<string, unknown> | undefined {
    const items = this.thread.timelineOf(sessionId)?.session.items
    const tool = items?.findLast(({ kind, id }) => kind === "tool" && id === toolId)
    return tool?.kind === "tool" ? { ...tool, kind: tool.toolKind } : undefined
  }

  /** A read that a break in the connection cost is made again when `lagged` comes. */
  #fail(error: unknown): void {
    if (reasonOf(error) === "no_conversation") this.#lose()
    else if (Object(error).code !== DISCONNECTED) this.#host.failed(error)
  }
}
