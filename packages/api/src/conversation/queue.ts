// The end of the runtime's queue of turns: the last one that began, and those that wait or were withdrawn after it.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import { Listeners } from "../runtime/listeners.js"
import type { TurnInfo } from "../runtime/wire.js"
import type { WaitingPrompt } from "./types.js"
import { Undelivered } from "./undelivered.js"

const PAGE = 20

type Turns = Map<string, TurnInfo>

const hasBegun = ({ state }: TurnInfo) => state !== "waiting" && state !== "withdrawn"
const byPlace = (a: TurnInfo, b: TurnInfo) => a.place - b.place
const promptOf = ({ turnId, prompt }: TurnInfo): WaitingPrompt => ({ id: turnId, content: prompt ?? [] })

export class Queue {
  waiting: WaitingPrompt[] = []
  withdrawn: WaitingPrompt[] = []
  /** The running turn's prompt, if it was seen while it waited. */
  running: WaitingPrompt | null = null
  readonly undelivered = new Undelivered()

  #turns: Turns = new Map()
  /** The turns of the reads that are under way. Events go into them too, since a read may be older. */
  readonly #reading = new Set<Turns>()
  readonly #withdrawals = new Listeners<[TurnInfo]>()
  #isStale = false

  hear(turn: TurnInfo): void {
    for (const turns of [this.#turns, ...this.#reading]) keepNewer(turns, turn)
    const whole = this.#turns.get(turn.turnId) ?? turn
    if (turn.state === "withdrawn") this.#withdrawals.emit(whole)
    this.undelivered.hear(whole)
    this.#isStale = true
    // A change of many turns is many events, and the queue is sorted once for all that arrive together.
    void Promise.resolve().then(() => this.update())
  }

  async load(port: FrameRuntimeClient, conversationId: string): Promise<void> {
    const turns: Turns = new Map()
    this.#reading.add(turns)
    try {
      let cursor: string | undefined
      do {
        const page = await port.conversationTurns({ conversationId, cursor, limit: PAGE })
        for (const turn of page.items) keepNewer(turns, turn)
        cursor = page.items.some(hasBegun) ? undefined : (page.cursor ?? undefined)
      } while (cursor)
      this.#turns = turns
      this.#isStale = true
    } finally {
      this.#reading.delete(turns)
    }
  }

  isWaiting(turnId: string): boolean {
    return this.#turns.get(turnId)?.state === "waiting"
  }

  clear(): void {
    this.#turns = new Map()
    this.#isStale = true
  }

  /** The prompts that are withdrawn while `action` runs, in their order. */
  async withdrawnBy(action: () => Promise<unknown>): Promise<WaitingPrompt[]> {
    const turns: TurnInfo[] = []
    const unsubscribe = this.#withdrawals.add((turn) => turns.push(turn))
    await action().finally(unsubscribe)
    return turns.sort(byPlace).map(promptOf)
  }

  /** Brings the public fields up to date, and lets go of the turns that are over. */
  update(): void {
    if (!this.#isStale) return
    this.#isStale = false
    const all = [...this.#turns.values()].sort(byPlace)
    const last = all.findLast(hasBegun)
    const kept = all.filter((turn) => turn.state === "waiting" || turn.place >= (last?.place ?? 0))
    this.#turns = new Map(kept.map((turn) => [turn.turnId, turn]))
    const inState = (state: TurnInfo["state"]) => kept.filter((turn) => turn.state === state && turn.prompt)
    const before = new Map([...this.waiting, ...this.withdrawn].map((prompt) => [prompt.id, prompt]))
    const shown = (turn: TurnInfo) => {
      const same = before.get(turn.turnId)
      return same?.content === turn.prompt ? same : promptOf(turn)
    }
    this.running = inState("running").map(shown)[0] ?? null
    this.waiting = inState("waiting").map(shown)
    this.withdrawn = inState("withdrawn").map(shown)
  }
}

/** An event leaves out a prompt that has not changed, so the known one is kept whichever copy is newer. */
function keepNewer(turns: Turns, turn: TurnInfo): void {
  const known = turns.get(turn.turnId)
  const [newer, older] = known && known.version > turn.version ? [known, turn] : [turn, known]
  turns.set(turn.turnId, { ...newer, prompt: newer.prompt ?? older?.prompt ?? null })
}
