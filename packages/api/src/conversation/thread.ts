// The sessions of a conversation that are shown: their history joined to their live frames, with nothing doubled or missed.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { Unsubscribe } from "../runtime/types.js"
import type { ConversationInfo, ConversationSession, HistoryPart } from "../runtime/wire.js"
import { createSession, policyFor } from "../session/index.js"
import { type HistoryForm, joinParts, readOn, readTurns } from "./history.js"
import { OptionNames } from "./option-names.js"
import { Routes, type SessionEvent } from "./routes.js"
import { Timeline } from "./timeline.js"
import type { ConversationOptions } from "./types.js"

/** How many turns a conversation opens with, and `loadEarlier` adds. */
export const TURNS = 50
/** Past this many live frames waiting for a read, they are dropped and read from history later. */
const MAX_WAITING = 100_000
/** Past this many missed frames, the last turns are read afresh, which is less than all those frames. */
const MAX_MISSED = 500

export type ShownSession = Pick<ConversationSession, "sessionId" | "engine">

/** What a thread needs of its conversation. */
export interface ThreadHost {
  port: FrameRuntimeClient
  options: ConversationOptions
  form: HistoryForm
  /** Whether earlier sessions are shown in front of the current one. */
  spansSessions(): boolean
  info(): ConversationInfo
  /** The session that is shown last; its id is `""` while there is none. */
  lastSession(): ShownSession
  /** Reads what the runtime knows of the turns that are shown. */
  readRecords(): Promise<void>
  /** Brings `info` up to date. */
  refresh(): Promise<void>
  changed(): void
  failed(error: unknown): void
}

export class Thread {
  /** The session that live frames belong to. */
  current: Timeline
  /** The sessions before it, oldest first. */
  former: Timeline[] = []
  readonly subagents = new Map<string, Timeline>()
  /** Whether retention has removed the first turns. */
  earlierRemoved = false

  readonly #host: ThreadHost
  readonly #optionNames = new OptionNames()
  readonly #routes = new Map<Timeline, Unsubscribe>()
  /** Leads to the turns before the first one shown. */
  #cursor: string | null = null
  #reads = 0
  #lastRead: Promise<unknown> = Promise.resolve()
  #waiting: [Timeline, SessionEvent][] = []
  #closed = false

  constructor(host: ThreadHost) {
    this.#host = host
    this.current = this.#add(host.lastSession())
  }

  get hasEarlier(): boolean {
    return this.#cursor !== null
  }

  /** The sessions that are shown, oldest first. */
  get timelines(): Timeline[] {
    return [...this.former, this.current]
  }

  timelineOf(sessionId: string): Timeline | undefined {
    return this.#sessionOf(sessionId) ?? this.subagents.get(sessionId)
  }

  /** Resolves when every frame that has arrived is folded. */
  async settled(): Promise<void> {
    while (this.#reads > 0) await this.#lastRead
  }

  /** Reads the last turns afresh, as many as are shown. What was shown stays until they are all there. */
  load(): Promise<void> {
    return this.#read(async () => {
      const shown = this.timelines.reduce((sum, { view }) => sum + view.turns.length, 0)
      const subagents = [...this.subagents.values()]
      if (this.#hasHistory()) {
        const { parts, cursor, removed } = await this.#readTurns(Math.max(this.#host.options.turns ?? TURNS, shown))
        this.#cursor = cursor
        this.earlierRemoved = removed
        // New turns may have pushed a session out of those that are read. Keeping it would leave a hole after it.
        const isRead = ({ sessionId }: Timeline) => parts.some((part) => part.sessionId === sessionId)
        for (const timeline of this.former) if (!isRead(timeline)) this.#drop(timeline)
        this.former = this.former.filter(isRead)
        for (const part of parts) this.#show(part)
      }
      for (const child of subagents) await this.#loadAlone(child)
      await this.#host.readRecords()
      // With an older word on the agent, a turn that has just begun would show as interrupted.
      await this.#host.refresh()
    })
  }

  /** Adds `turns` earlier turns. Later frames of a session depend on earlier ones, so they are folded again. */
  loadEarlier(turns: number): Promise<void> {
    return this.#read(async () => {
      if (this.#cursor === null) return
      const { parts, cursor, removed } = await this.#readTurns(turns, this.#cursor)
      for (const part of [...parts].reverse()) {
        const shown = this.#sessionOf(part.sessionId)
        const [rest] = shown ? await this.#readAlone(shown.sessionId, shown.view.turns.length) : []
        const joined = rest ? await joinParts(this.#host.port, part, rest) : part
        if (!joined) {
          // Retention has reached the turns that are shown. They stay, and nothing is left before them.
          this.#cursor = null
          this.earlierRemoved = true
          return
        }
        this.#show(joined)
      }
      this.#cursor = cursor
      this.earlierRemoved = removed
      await this.#host.readRecords()
    })
  }

  /** Follows a change of the conversation's current session or agent. */
  follow(): void {
    const session = this.#host.lastSession()
    const left = this.current
    const latest = this.former.at(-1)
    if (left.sessionId === "" && latest?.sessionId === session.sessionId) {
      // A rewind was undone before it had a session, so the conversation goes on in the one that it had left.
      this.#drop(left)
      this.former = this.former.slice(0, -1)
      this.current = latest
    } else if (session.sessionId !== left.sessionId) {
      const { sessions } = this.#host.info()
      if (this.#host.spansSessions() && sessions.some(({ sessionId }) => sessionId === left.sessionId)) {
        this.former = [...this.former, left].filter(({ sessionId }) => sessionId !== session.sessionId)
      } else if (this.#host.spansSessions()) this.#drop(left)
      else this.#dropAll()
      const next = this.#add(session)
      this.current = next
      // The agent may have sent the session's first updates before it named the session.
      if (session.sessionId) this.#read(() => this.#loadAlone(next)).catch(this.#host.failed)
    }
    this.#conclude()
  }

  /** The runtime has lost the conversation. What was shown stays. */
  forget(): void {
    this.#cursor = null
    for (const timeline of this.#routes.keys()) timeline.forgetNumbers()
  }

  close(): void {
    this.#closed = true
    for (const unroute of this.#routes.values()) unroute()
  }

  #sessionOf(sessionId: string): Timeline | undefined {
    return [this.current, ...this.former].find((timeline) => timeline.sessionId === sessionId)
  }

  #hasHistory(): boolean {
    return this.#host.spansSessions() || this.current.sessionId !== ""
  }

  #readTurns(turns: number, cursor?: string) {
    const { conversationId } = this.#host.info()
    const sessionId = this.#host.spansSessions() ? undefined : this.current.sessionId
    return readTurns(this.#host.port, { ...this.#host.form, conversationId, sessionId, turns, cursor })
  }

  async #readAlone(sessionId: string, turns: number): Promise<HistoryPart[]> {
    const { conversationId } = this.#host.info()
    return (await readTurns(this.#host.port, { ...this.#host.form, conversationId, sessionId, turns })).parts
  }

  async #loadAlone(timeline: Timeline): Promise<void> {
    const parts = await this.#readAlone(timeline.sessionId, Math.max(TURNS, timeline.view.turns.length))
    for (const part of parts) timeline.replace(part)
  }

  #show(part: HistoryPart): void {
    const shown = this.#sessionOf(part.sessionId)
    if (shown) {
      shown.replace(part)
      return
    }
    const order = this.#host.info().sessions.map(({ sessionId }) => sessionId)
    // A session that is newer than the conversation's last event is read when its own event comes.
    if (!this.#host.spansSessions() || !order.includes(part.sessionId)) return
    const timeline = this.#add(part)
    this.former = [...this.former, timeline].sort((a, b) => order.indexOf(a.sessionId) - order.indexOf(b.sessionId))
    timeline.replace(part)
  }

  #add({ sessionId, engine }: ShownSession, readOnly = false): Timeline {
    const blank = { ...createSession(sessionId, this.#host.info().cwd), readOnly }
    const policy = { ...policyFor(engine), ...this.#host.options.policy }
    const timeline = new Timeline(blank, engine, this.#optionNames, policy, (childId, state) =>
      this.#hearOfSubagent(childId, engine, state),
    )
    if (this.#closed) return timeline
    const unroute = Routes.of(this.#host.port).onSession(sessionId, (event) => this.#hear(timeline, event))
    this.#routes.set(timeline, unroute)
    return timeline
  }

  #drop(timeline: Timeline): void {
    this.#routes.get(timeline)?.()
    this.#routes.delete(timeline)
  }

  #dropAll(): void {
    for (const timeline of this.#routes.keys()) this.#drop(timeline)
    this.former = []
    this.subagents.clear()
    this.#cursor = null
    this.earlierRemoved = false
  }

  #hearOfSubagent(sessionId: string, engine: string, state: object | undefined): void {
    if (this.#sessionOf(sessionId)) return
    const known = this.subagents.get(sessionId)
    const child = known ?? this.#add({ sessionId, engine }, true)
    if (!known) {
      this.subagents.set(sessionId, child)
      this.#read(() => this.#loadAlone(child)).catch(this.#host.failed)
    }
    if (!state) return
    child.report(state)
    if (this.#reads === 0) child.conclude(true)
  }

  #hear(timeline: Timeline, event: SessionEvent): void {
    if (this.#reads > 0) {
      if (event.type === "epoch") this.#reload(timeline)
      else if (this.#waiting.push([timeline, event]) > MAX_WAITING) this.#waiting = [[timeline, event]]
      return
    }
    if (event.type === "epoch") {
      // A lower epoch is the former one, back after a replay that failed.
      if (event.epoch < (timeline.epoch ?? 0)) this.#reload(timeline)
      else if (event.epoch !== timeline.epoch) this.#beginReplay(timeline, event.epoch)
      return
    }
    timeline.epoch ??= event.epoch
    if (event.epoch !== timeline.epoch || event.sequence < timeline.next) return
    if (event.sequence > timeline.next + MAX_MISSED) {
      this.#reload(timeline)
      return
    }
    if (event.sequence > timeline.next) {
      this.#waiting.push([timeline, event])
      this.#read(() => this.#catchUp(timeline, event.epoch, event.sequence)).catch(this.#host.failed)
      return
    }
    timeline.accept(event)
    this.#host.changed()
  }

  #beginReplay(timeline: Timeline, epoch: number): void {
    timeline.beginReplay(epoch)
    this.#host.changed()
    if (timeline !== this.current || !(this.hasEarlier || this.earlierRemoved)) return
    // Both may speak of the numbering that has ended.
    this.#cursor = null
    this.earlierRemoved = false
    if (this.#host.spansSessions() && this.#host.info().sessions.length > 1) this.#reload(timeline)
  }

  #reload(timeline: Timeline): void {
    const isSubagent = this.subagents.get(timeline.sessionId) === timeline
    const read = isSubagent ? this.#read(() => this.#loadAlone(timeline)) : this.load()
    read.catch(this.#host.failed)
  }

  async #catchUp(timeline: Timeline, epoch: number, end: number): Promise<void> {
    const { sessionId, engine, next } = timeline
    const nothing = { sessionId, engine, epoch, from: next, next, end: next, settings: [], entries: [] }
    try {
      timeline.append(await readOn(this.#host.port, nothing, end))
    } finally {
      // What cannot be read is not asked for again.
      timeline.next = end
    }
  }

  /** Reads run one after another, and live frames wait for them. */
  #read(work: () => Promise<void>): Promise<void> {
    this.#reads++
    const read = this.#lastRead.then(work).finally(() => {
      if (--this.#reads > 0) return
      for (const [timeline, event] of this.#waiting.splice(0)) this.#hear(timeline, event)
      this.#conclude()
      this.#host.changed()
    })
    this.#lastRead = read.catch(() => {})
    return read
  }

  #conclude(): void {
    if (this.#reads > 0) return
    const isLive = this.#host.info().agentId !== null
    for (const timeline of this.#routes.keys()) timeline.conclude(isLive && !this.former.includes(timeline))
  }
}
