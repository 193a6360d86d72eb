// The fold of one session: a stretch of its stored history, and the live frames that follow it.

import type { ContentBlock } from "../runtime/acp.js"
import type { HistoryEntry, HistoryPart } from "../runtime/wire.js"
import { type FoldPolicy, type Session, SessionStore } from "../session/index.js"
import { nextTurn } from "../session/lifecycle.js"
import type { AgentRequest, OptionNames } from "./option-names.js"
import { mentionsTranscript, unwrapTranscript } from "./transcript.js"
import type { SessionView } from "./types.js"

/** A numbered frame, as it arrives. */
export interface LiveFrame {
  epoch: number
  sequence: number
  /** For a `session/update`. */
  update?: unknown
  isPrompt?: boolean
  /** For a request of the agent. */
  request?: AgentRequest
}

/** Where a prompt that went to the agent lies: among the frames, and among the fold's numbered turns. */
export interface PromptMark {
  sequence: number
  /** The lowest number that its turn can have. */
  turn: number
}

/** Hears that a session speaks of a subagent, and perhaps of its state. */
export type OnSubagent = (sessionId: string, state: object | undefined) => void

export class Timeline {
  readonly sessionId: string
  /** The transcript that came in front of a prompt. */
  carried: string | null = null
  /** Whether a prompt has gone to the agent, which has said nothing since. */
  awaitsEcho = false
  /** Undefined until a frame or a stretch of history has named it. */
  epoch: number | undefined
  /** The sequence after the last one that is folded. */
  next = 0
  /** The prompts among the frames that are folded, in their order. */
  prompts: PromptMark[] = []

  readonly #blank: Session
  readonly #policy: FoldPolicy
  readonly #onSubagent: OnSubagent
  #folded: SessionStore
  /** Live updates wait until the session is read or the tick ends, since each fold copies the session's lists. */
  #unfolded: unknown[] = []
  #view: SessionView | null = null
  /** For a subagent: the last state that its parent reported. */
  #reported: object | undefined
  #isReportFolded = false

  constructor(
    blank: Session,
    readonly engine: string,
    /** Shared by a conversation's sessions, since a turn's answers include those to its subagents. */
    readonly optionNames: OptionNames,
    policy: FoldPolicy,
    onSubagent: OnSubagent,
  ) {
    this.sessionId = blank.id
    this.#blank = blank
    this.#policy = policy
    this.#onSubagent = onSubagent
    this.#folded = this.#emptyStore()
  }

  get session(): Session {
    return this.#store.get(this.sessionId)
  }

  get view(): SessionView {
    const { session } = this
    if (this.#view?.session !== session) this.#view = { session, turns: this.#store.turns(this.sessionId) }
    return this.#view
  }

  /** Shows `part` in place of what was shown. */
  replace(part: HistoryPart): void {
    // A session that was erased stays as it was shown.
    if (part.end === 0 && this.view.turns.length > 0) {
      this.forgetNumbers()
      return
    }
    this.#unfolded = []
    this.prompts = []
    this.#folded = this.#emptyStore()
    this.epoch = part.end === 0 ? undefined : part.epoch
    this.#isReportFolded = false
    this.awaitsEcho = false
    this.#store.acceptHistory(this.sessionId, part.settings)
    // A subagent was running when it sent these. Saying so afterwards would begin another turn and close their tools.
    if (this.#reported && part.entries.length > 0) {
      this.#store.accept(this.sessionId, { sessionUpdate: "state_update", state: "running" })
    }
    this.append(part)
  }

  /** Folds the stretch that follows what is shown. */
  append({ entries, end }: HistoryPart): void {
    const frames = entries.map((entry) => this.#noteEntry(entry))
    this.#store.acceptHistory(this.sessionId, frames, (sequence, turn) => this.prompts.push({ sequence, turn }))
    this.next = end
  }

  /** Folds the frame whose sequence is `next`. */
  accept({ sequence, update, isPrompt, request }: LiveFrame): void {
    this.next++
    if (request) this.optionNames.note(request)
    if (isPrompt) {
      this.awaitsEcho = true
      this.prompts.push({ sequence, turn: nextTurn(this.session) })
      if (this.session.restoring) this.#store.set({ ...this.session, restoring: false })
    }
    if (update === undefined) return
    const noted = this.#note(update)
    if (this.#unfolded.push(noted) === 1) void Promise.resolve().then(() => this.#flush())
  }

  /** Empties the session for a replay, whose frames will come live. */
  beginReplay(epoch: number): void {
    this.epoch = epoch
    this.next = 0
    this.prompts = []
    this.#store.beginReplay(this.sessionId)
  }

  /** The runtime has lost the session, so the numbers of its frames mean nothing any more. */
  forgetNumbers(): void {
    this.epoch = undefined
    this.next = 0
  }

  /** Shows a prompt before the agent echoes it, and gives the means to match it with that echo or take it back. */
  addPrompt(content: ContentBlock[]): { acknowledge(messageId: string): void; withdraw(): void } {
    const store = this.#store
    const localId = store.addPrompt(this.sessionId, content)
    return {
      acknowledge: (messageId) => {
        this.#flush()
        store.acknowledgePrompt(this.sessionId, localId, messageId)
      },
      withdraw: () => {
        this.#flush()
        store.withdrawPrompt(this.sessionId, localId)
      },
    }
  }

  /** Takes what the parent session says of this one's state, for the next `conclude`. */
  report(state: object): void {
    this.#reported = state
    this.#isReportFolded = false
  }

  /** Applies what is known of the session apart from its frames. All of those must have been folded. */
  conclude(isLive: boolean): void {
    if (this.#reported && !this.#isReportFolded) {
      this.#store.accept(this.sessionId, { ...this.#reported, sessionUpdate: "state_update" })
      this.#isReportFolded = true
    }
    if (!isLive) this.#store.markInterrupted(this.sessionId)
  }

  /** The store, with every update so far in it. */
  get #store(): SessionStore {
    this.#flush()
    return this.#folded
  }

  #flush(): void {
    if (this.#unfolded.length > 0) this.#folded.acceptAll(this.sessionId, this.#unfolded.splice(0))
  }

  #emptyStore(): SessionStore {
    const store = new SessionStore(this.#policy)
    store.set(this.#blank)
    return store
  }

  /** Few stored frames need more than folding, and the others are not parsed twice. */
  #noteEntry(entry: HistoryEntry): HistoryEntry {
    const { direction, line } = entry
    this.awaitsEcho = direction === "out"
    if (direction !== "out") this.optionNames.noteStored(entry)
    if (direction === "out" || !(line.includes('"subagent_update"') || mentionsTranscript(line))) return entry
    const { method, params } = JSON.parse(line)
    if (method !== "session/update") return entry
    const update = this.#note(params?.update)
    return update === params?.update ? entry : { ...entry, line: JSON.stringify({ method, params: { update } }) }
  }

  /** Takes from an update what the fold does not keep, and returns what is to be folded. */
  #note(update: unknown): unknown {
    const { sessionUpdate, sessionId, state } = Object(update)
    if (this.awaitsEcho && /^(user_|agent_|tool_)/.test(sessionUpdate)) this.awaitsEcho = false
    if (sessionUpdate === "subagent_update" && typeof sessionId === "string") this.#onSubagent(sessionId, state)
    const unwrapped = unwrapTranscript(update)
    if (!unwrapped) return update
    this.carried = unwrapped.transcript
    return unwrapped.update
  }
}
