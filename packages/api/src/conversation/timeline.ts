// One session's stored history joined to its live frames, with nothing doubled or missed.

import type { ContentBlock } from "../runtime/acp.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimePendingAgentRequest, RuntimeSessionEvent } from "../runtime/types.js"
import { applyUpdate, createSession, type FoldPolicy, type Session, SessionStore } from "../session/index.js"
import { type Place, pagesFrom, turnsBefore } from "./history.js"
import { mentionsTranscript, unwrapTranscript } from "./transcript.js"
import type { SessionView } from "./types.js"

/** Past this many live frames waiting for a read, they are dropped and read from history later. */
const MAX_WAITING = 100_000
const SETTINGS = ["config_option_update", "current_mode_update", "available_commands_update", "session_info_update"]
/** Finds the few stored frames that need more than folding, without parsing the others twice. */
const NOTABLE = new RegExp(`"(${SETTINGS.join("|")}|subagent_update|session/request_permission)"`)

/** A numbered frame, as it arrives. */
export interface LiveFrame {
  epoch: number
  sequence: number
  /** For a `session/update`. */
  update?: unknown
  isPrompt?: boolean
}

/** What a timeline needs of its thread. */
export interface TimelineHost {
  port: FrameRuntimeClient
  policy: FoldPolicy
  isLive(): boolean
  changed(): void
  failed(error: unknown): void
  /** History holds a permission request that nobody had answered. */
  asked(request: RuntimePendingAgentRequest): void
  /** The session speaks of a subagent, and perhaps of its state. */
  subagent(sessionId: string, state: object | undefined): void
}

export class Timeline {
  hasEarlier = false
  /** The transcript that came in front of a prompt. */
  carried: string | null = null

  readonly #host: TimelineHost
  readonly #id: string
  readonly #blank: Session
  #store: SessionStore
  #view: SessionView | null = null
  #epoch: number | undefined
  /** The sequences from `#first` up to `#next` are folded. */
  #first = 0
  #next = 0
  /** The updates that describe the whole session, by sequence, which count even from before `#first`. */
  #settings = new Map<number, unknown>()
  #settingsScanned = 0
  /** For a subagent: the last state that its parent reported. */
  #reported: object | undefined
  #isReportFolded = false
  #reads = 0
  #lastRead: Promise<unknown> = Promise.resolve()
  #waiting: LiveFrame[] = []
  #closed = false

  constructor(host: TimelineHost, blank: Session) {
    this.#host = host
    this.#id = blank.id
    this.#blank = blank
    this.#store = this.#emptyStore()
  }

  get view(): SessionView {
    const session = this.#store.get(this.#id)
    if (this.#view?.session !== session) this.#view = { session, turns: this.#store.turns(this.#id) }
    return this.#view
  }

  /** Whether the runtime has any frame of the session. */
  get isStored(): boolean {
    return this.#next > 0
  }

  /** Resolves when every frame that has arrived is folded. */
  async settled(): Promise<void> {
    while (this.#reads > 0) await this.#lastRead
  }

  /** Reads the last `turns` turns of the current epoch afresh. What was shown stays until they are all there. */
  load(turns: number): Promise<void> {
    return this.#read(async () => {
      const end = { sessionId: this.#id, epoch: undefined, sequence: Number.MAX_SAFE_INTEGER }
      const { entries, hasEarlier } = await turnsBefore(this.#host.port, end, turns)
      const epoch = entries[0]?.epoch
      // A session that was erased stays as it was shown, but its numbers mean nothing any more.
      if (entries.length === 0 && this.view.turns.length > 0) return this.#enter(undefined)
      if (epoch !== this.#epoch) this.#enter(epoch)
      this.#refold(entries, hasEarlier)
      await this.#scanSettings()
    })
  }

  /** Adds `turns` earlier turns. Later frames depend on earlier ones, so all of them are folded again. */
  loadEarlier(turns: number): Promise<void> {
    return this.#read(async () => {
      if (!this.hasEarlier) return
      const first = this.#place(this.#first)
      const { entries, hasEarlier } = await turnsBefore(this.#host.port, first, turns)
      for await (const page of pagesFrom(this.#host.port, first)) entries.push(...page)
      this.#refold(entries, hasEarlier)
    })
  }

  accept(frame: LiveFrame): void {
    if (this.#reads > 0) {
      if (this.#waiting.push(frame) > MAX_WAITING) this.#waiting = [frame]
      return
    }
    this.#epoch ??= frame.epoch
    if (frame.epoch !== this.#epoch || frame.sequence < this.#next) return
    if (frame.sequence > this.#next) {
      this.#waiting.push(frame)
      this.#read(() => this.#catchUp(frame.sequence)).catch(this.#host.failed)
      return
    }
    this.#next++
    const session = this.#store.get(this.#id)
    if (frame.isPrompt && session.restoring) this.#store.set({ ...session, restoring: false })
    if (frame.update !== undefined) this.#store.accept(this.#id, this.#note(frame.sequence, frame.update))
    this.#host.changed()
  }

  /** A replay began, and its frames will come live; or it failed, and the former epoch must be read again. */
  changeEpoch(epoch: number, turns: number): void {
    if (this.#reads > 0 || epoch < (this.#epoch ?? 0)) this.load(turns).catch(this.#host.failed)
    else if (epoch !== this.#epoch) {
      this.#enter(epoch)
      this.#store.beginReplay(this.#id)
      this.#host.changed()
    }
  }

  /** Shows a prompt before the agent echoes it, and gives the means to match it with that echo or take it back. */
  addPrompt(content: ContentBlock[]): { acknowledge(messageId: string): void; withdraw(): void } {
    const store = this.#store
    const localId = store.addPrompt(this.#id, content)
    return {
      acknowledge: (messageId) => store.acknowledgePrompt(this.#id, localId, messageId),
      withdraw: () => store.withdrawPrompt(this.#id, localId),
    }
  }

  /** Takes what the parent session says of this one's state. */
  report(state: object): void {
    this.#reported = state
    this.#isReportFolded = false
    this.conclude()
  }

  /** Applies what is known of the session apart from its frames, unless some of those are yet to be folded. */
  conclude(): void {
    if (this.#reads > 0) return
    if (this.#reported && !this.#isReportFolded) {
      this.#store.accept(this.#id, { ...this.#reported, sessionUpdate: "state_update" })
      this.#isReportFolded = true
    }
    if (!this.#host.isLive()) this.#store.markInterrupted(this.#id)
  }

  close(): void {
    this.#closed = true
  }

  #emptyStore(): SessionStore {
    const store = new SessionStore(this.#host.policy)
    store.set(this.#blank)
    return store
  }

  #place(sequence: number): Place {
    return { sessionId: this.#id, epoch: this.#epoch, sequence }
  }

  #enter(epoch: number | undefined): void {
    this.#epoch = epoch
    this.#first = this.#next = this.#settingsScanned = 0
    this.#settings = new Map()
    this.hasEarlier = false
  }

  /** Reads run one after another, and live frames wait for them. */
  #read(work: () => Promise<void>): Promise<void> {
    this.#reads++
    const read = this.#lastRead.then(work).finally(() => {
      if (--this.#reads > 0) return
      for (const frame of this.#waiting.splice(0)) this.accept(frame)
      this.conclude()
      this.#host.changed()
    })
    this.#lastRead = read.catch(() => {})
    return read
  }

  async #catchUp(sequence: number): Promise<void> {
    try {
      for await (const page of pagesFrom(this.#host.port, this.#place(this.#next))) {
        this.#fold(page)
        if (this.#next >= sequence) break
      }
    } finally {
      // What retention has removed is not asked for again.
      this.#next = Math.max(this.#next, sequence)
    }
  }

  #refold(entries: RuntimeSessionEvent[], hasEarlier: boolean): void {
    this.#store = this.#emptyStore()
    this.#first = this.#next = entries[0]?.sequence ?? 0
    this.hasEarlier = hasEarlier
    this.#isReportFolded = false
    // A subagent was running when it sent these. Saying so afterwards would begin another turn and close their tools.
    if (this.#reported && entries.length > 0) {
      this.#store.accept(this.#id, { sessionUpdate: "state_update", state: "running" })
    }
    this.#fold(entries)
    this.#applySettings()
  }

  #fold(entries: RuntimeSessionEvent[]): void {
    const frames = entries.map((entry) => {
      if (entry.direction === "out" || !(NOTABLE.test(entry.line) || mentionsTranscript(entry.line))) return entry
      const { id, method, params } = JSON.parse(entry.line)
      if (method !== "session/update") {
        if (entry.answer === undefined) this.#host.asked({ id, method, params, position: entry.position })
        return entry
      }
      const update = this.#note(entry.sequence, params?.update)
      return update === params?.update ? entry : { ...entry, line: JSON.stringify({ method, params: { update } }) }
    })
    this.#store.acceptHistory(this.#id, frames)
    this.#next = (entries.at(-1)?.sequence ?? this.#next - 1) + 1
  }

  /** Takes from an update what the fold does not keep, and returns what is to be folded. */
  #note(sequence: number, update: unknown): unknown {
    const { sessionUpdate, sessionId, state } = Object(update)
    if (SETTINGS.includes(sessionUpdate)) this.#settings.set(sequence, update)
    else if (sessionUpdate === "subagent_update" && typeof sessionId === "string") this.#host.subagent(sessionId, state)
    const unwrapped = unwrapTranscript(update)
    if (!unwrapped) return update
    this.carried = unwrapped.transcript
    return unwrapped.update
  }

  /** Looks for settings before the first turn shown. Most are on the first page, so only that is waited for. */
  async #scanSettings(): Promise<void> {
    if (this.#settingsScanned >= this.#first) return
    const settings = this.#settings
    const pages = pagesFrom(this.#host.port, this.#place(this.#settingsScanned))
    const step = async () => {
      const { done, value: page } = await pages.next()
      if (done || this.#closed || settings !== this.#settings) return false
      const known = settings.size
      for (const { sequence, line } of page) {
        const update = NOTABLE.test(line) ? JSON.parse(line).params?.update : undefined
        if (SETTINGS.includes(update?.sessionUpdate)) settings.set(sequence, update)
        this.#settingsScanned = sequence + 1
      }
      if (settings.size > known) this.#applySettings()
      return this.#settingsScanned < this.#first
    }
    const finish = async () => {
      while (await step());
    }
    if (await step()) finish().catch(this.#host.failed)
  }

  #applySettings(): void {
    if (this.#first === 0) return
    const { title, configOptions, commands } = [...this.#settings]
      .sort(([a], [b]) => a - b)
      .reduce((session, [, update]) => applyUpdate(session, update), createSession(this.#id, ""))
    this.#store.set({ ...this.#store.get(this.#id), title, configOptions, commands })
    this.#host.changed()
  }
}
