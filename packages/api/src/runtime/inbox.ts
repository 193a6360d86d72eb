// Puts what the runtime sends in order: drops repeats, fetches what was missed, and reports what cannot be had.

import type { RuntimeEvent, RuntimeGap, RuntimeSessionEvent } from "./types.js"
import type { SessionEventsParams } from "./wire.js"

/** Past this many frames waiting behind a fetch, the fetch is given up and its range reported as a gap. */
const MAX_HELD = 200_000

type Sequenced = Extract<RuntimeEvent, { type: "acpNotification" | "acpAgentRequest" | "outbound" }>

/** How far one numbering has been delivered; `next` is null until its first frame is seen. */
interface Numbering {
  epoch: number
  next: number | null
}

interface Cursor extends Numbering {
  sessionId: string
  agentId: string
  /** What becomes current again if a replay fails. */
  former: Numbering | null
}

/** What an inbox needs of its client. */
export interface InboxHost {
  deliver(event: RuntimeEvent): void
  gap(gap: RuntimeGap): void
  /** Whether anybody wants the frames that were missed before a `lagged`. */
  wantsMissed(): boolean
  /** Reads history. Its response must not go through the inbox, which is waiting for it. */
  fetch(params: SessionEventsParams): Promise<RuntimeSessionEvent[]>
}

export class Inbox {
  readonly #host: InboxHost
  readonly #cursors = new Map<string, Cursor>()
  /** Everything waits behind a fetch, responses too, so that none overtakes an event. */
  #held: (RuntimeEvent | (() => void))[] | null = null
  #giveUp = () => {}

  constructor(host: InboxHost) {
    this.#host = host
  }

  /** Takes an event, or a step that must run after the events before it. */
  accept(item: RuntimeEvent | (() => void)): void {
    if (this.#held) {
      if (this.#held.push(item) > MAX_HELD) this.#giveUp()
    } else if (typeof item === "function") item()
    else if (item.type === "lagged") this.#hold(() => this.#catchUpAll(item))
    else if (item.type === "epochChanged") this.#changeEpoch(this.#cursorOf(item.sessionId, item), item)
    else if ("sequence" in item && item.sequence != null && item.sessionId != null) {
      this.#acceptSequenced(item, item.sessionId, item.sequence)
    } else this.#host.deliver(item)
  }

  /** Forgets every sequence, because the numbers to come are those of another journal. */
  forget(): void {
    this.accept(() => this.#cursors.clear())
  }

  /** Forgets the sessions whose frames no longer come, so that what they send meanwhile does not count as missed. */
  keepOnly(isHeard: (sessionId: string) => boolean): void {
    this.accept(() => {
      for (const sessionId of this.#cursors.keys()) if (!isHeard(sessionId)) this.#cursors.delete(sessionId)
    })
  }

  #cursorOf(sessionId: string, { agentId, epoch = 0 }: { agentId: string; epoch?: number }): Cursor {
    let cursor = this.#cursors.get(sessionId)
    if (!cursor) {
      cursor = { sessionId, agentId, epoch, next: null, former: null }
      this.#cursors.set(sessionId, cursor)
    }
    cursor.agentId = agentId
    return cursor
  }

  #acceptSequenced(event: Sequenced, sessionId: string, sequence: number): void {
    const cursor = this.#cursorOf(sessionId, event)
    const { agentId, epoch = 0 } = event
    if (epoch !== cursor.epoch) {
      if (epoch === cursor.former?.epoch && sequence < (cursor.former.next ?? 0)) return
      this.#changeEpoch(cursor, { type: "epochChanged", agentId, sessionId, epoch })
    }
    const next = cursor.next ?? sequence
    if (sequence === next) {
      cursor.next = sequence + 1
      this.#host.deliver(event)
    } else if (sequence > next) {
      this.#hold(async () => {
        await this.#catchUp(cursor, sequence)
        this.#skipTo(cursor, sequence)
        cursor.next = sequence + 1
        this.#host.deliver(event)
      })
    }
  }

  #changeEpoch(cursor: Cursor, event: Extract<RuntimeEvent, { type: "epochChanged" }>): void {
    const { epoch, next, former } = cursor
    if (event.epoch !== epoch) {
      cursor.former = { epoch, next }
      cursor.epoch = event.epoch
      if (event.epoch === former?.epoch) cursor.next = former.next
      else cursor.next = event.epoch > epoch ? 0 : null
    }
    this.#host.deliver(event)
  }

  #hold(work: () => Promise<void>): void {
    const held: (RuntimeEvent | (() => void))[] = []
    this.#held = held
    void work().finally(() => {
      this.#held = null
      for (const item of held) this.accept(item)
    })
  }

  async #catchUpAll(lagged: RuntimeEvent): Promise<void> {
    if (!this.#host.wantsMissed()) this.#cursors.clear()
    for (const cursor of this.#cursors.values()) await this.#catchUp(cursor, Number.POSITIVE_INFINITY)
    this.#host.deliver(lagged)
  }

  /** Delivers from history what lies before `end`, as far as it can be had. */
  async #catchUp(cursor: Cursor, end: number): Promise<void> {
    const { sessionId, epoch } = cursor
    while (cursor.next !== null && cursor.next < end) {
      const from = cursor.next
      const limit = Math.min(end - from, 2000)
      const page = await new Promise<RuntimeSessionEvent[]>((resolve) => {
        this.#giveUp = () => resolve([])
        const params = { sessionId, epoch, afterSequence: from === 0 ? undefined : from - 1, limit }
        this.#host.fetch({ ...params, includeAnswered: true }).then(resolve, this.#giveUp)
      })
      for (const entry of page) {
        if (entry.sequence < cursor.next || entry.sequence >= end) continue
        this.#skipTo(cursor, entry.sequence)
        cursor.next = entry.sequence + 1
        if (entry.answer === undefined) this.#host.deliver(eventOf(cursor, entry))
      }
      if (cursor.next === from) return
    }
  }

  #skipTo({ sessionId, next }: Cursor, sequence: number): void {
    if (next !== null && next < sequence) this.#host.gap({ sessionId, from: next, to: sequence - 1 })
  }
}

function eventOf({ agentId, sessionId, epoch }: Cursor, entry: RuntimeSessionEvent): Sequenced {
  const place = { agentId, sessionId, epoch, sequence: entry.sequence, position: entry.position }
  if (entry.direction === "out") return { type: "outbound", line: entry.line, ...place }
  const { id, method, params } = JSON.parse(entry.line)
  return id === undefined
    ? { type: "acpNotification", method, params, ...place }
    : { type: "acpAgentRequest", id, method, params, ...place }
}
