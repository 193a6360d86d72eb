// The runtime's records of the turns that are shown, joined to those turns by the sequence of each one's prompt.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { ConversationInfo, TurnInfo } from "../runtime/wire.js"
import type { Session, Turn } from "../session/index.js"
import type { OptionNames } from "./option-names.js"
import type { Timeline } from "./timeline.js"
import type { ConversationTurn } from "./types.js"

const SMALLEST_PAGE = 20

/** A session's turns with their records, and what they were made from. */
interface Joined {
  folded: Turn[]
  prompts: number
  revision: number
  /** The record of the turn at each position. */
  records: (TurnInfo | undefined)[]
  turns: ConversationTurn[]
}

const keyOf = (sessionId: string, epoch: number, sequence: number) => `${epoch} ${sequence} ${sessionId}`

export class TurnRecords {
  readonly #byPrompt = new Map<string, TurnInfo>()
  readonly #joined = new WeakMap<Timeline, Joined>()
  /** The epoch in which each session was last shown. A deleted conversation has none, and stays as it was. */
  readonly #epochs = new WeakMap<Timeline, number>()
  /** Rises whenever a record changes. */
  #revision = 0
  /** How far back the runtime's list has been read. Events keep all after that up to date. */
  #read: { count: number; oldest?: TurnInfo; cursor?: string | null } = { count: 0 }

  hear(turn: TurnInfo): void {
    const { sessionId, epoch, sequence } = turn
    if (sessionId == null || epoch == null || sequence == null) return
    const key = keyOf(sessionId, epoch, sequence)
    const known = this.#byPrompt.get(key)
    if (known?.turnId === turn.turnId && known.version >= turn.version) return
    this.#byPrompt.set(key, turn)
    this.#revision++
  }

  /** Events may have been lost, so the next `read` begins again with the last turn. */
  expire(): void {
    this.#read = { count: 0 }
  }

  /** Reads back as far as the first prompt that is shown. */
  async read(port: FrameRuntimeClient, info: ConversationInfo, shown: Timeline[]): Promise<void> {
    const read = this.#read
    const wanted = shown.reduce((sum, { prompts }) => sum + prompts.length, 0)
    while (wanted > 0 && read.cursor !== null && !(read.oldest && liesBefore(read.oldest, info, shown))) {
      // One more than are shown tells that none is missing.
      const limit = Math.max(wanted + 1 - read.count, SMALLEST_PAGE)
      const page = await port.conversationTurns({ conversationId: info.conversationId, cursor: read.cursor, limit })
      const sent = page.items.filter(({ sequence }) => sequence != null)
      for (const turn of sent) this.hear(turn)
      read.count += sent.length
      read.oldest = sent.at(-1) ?? read.oldest
      read.cursor = page.cursor
    }
  }

  /** The session's turns. Each keeps its identity until it or its record changes. */
  turnsOf(timeline: Timeline): ConversationTurn[] {
    const folded = timeline.view.turns
    const former = this.#joined.get(timeline)
    const prompts = timeline.prompts.length
    const hasSameRecords = former?.prompts === prompts && former.revision === this.#revision
    if (hasSameRecords && former.folded === folded) return former.turns

    // Nearly every frame of a stream only adds to a turn.
    const isInPlace = (turn: Turn, at: number) => turn.prompt && turn.prompt === former?.folded[at]?.prompt
    const isAligned = hasSameRecords && folded.every((turn, at) => turn === former.folded[at] || isInPlace(turn, at))
    const records = isAligned ? former.records : this.#align(timeline)
    let isSame = former?.turns.length === folded.length
    const turns = folded.map((turn, at) => {
      const kept = former?.folded[at] === turn && former.records[at] === records[at] ? former.turns[at] : undefined
      if (!kept) isSame = false
      return kept ?? withRecord(turn, records[at], timeline.optionNames)
    })
    const joined = {
      folded,
      prompts,
      revision: this.#revision,
      records,
      turns: isSame && former ? former.turns : turns,
    }
    this.#joined.set(timeline, joined)
    return joined.turns
  }

  /** Of the turns between a prompt frame and the next, the record goes to the first that shows a prompt, or else the first. */
  #align(timeline: Timeline): (TurnInfo | undefined)[] {
    const { sessionId, prompts, view } = timeline
    const epoch = timeline.epoch ?? this.#epochs.get(timeline) ?? 0
    this.#epochs.set(timeline, epoch)
    const numbers = view.turns.map((turn) => numberOf(turn, view.session))
    const records: (TurnInfo | undefined)[] = view.turns.map(() => undefined)
    let at = 0
    for (const [index, { sequence, turn }] of prompts.entries()) {
      const end = prompts[index + 1]?.turn ?? Number.POSITIVE_INFINITY
      let chosen: number | undefined
      for (; (numbers[at] ?? end) < end; at++) {
        if ((numbers[at] ?? turn) < turn) continue
        if (chosen === undefined || (!view.turns[chosen]?.prompt && view.turns[at]?.prompt)) chosen = at
      }
      if (chosen !== undefined) records[chosen] = this.#byPrompt.get(keyOf(sessionId, epoch, sequence))
    }
    return records
  }
}

/** Whether a turn went to the agent before the first prompt that is shown. */
export function liesBefore(turn: TurnInfo, { sessions }: ConversationInfo, shown: Timeline[]): boolean {
  const first = shown.find(({ prompts }) => prompts.length > 0)
  if (!first) return true
  if (turn.sessionId === first.sessionId) {
    return turn.epoch !== first.epoch || (turn.sequence ?? 0) < (first.prompts[0]?.sequence ?? 0)
  }
  const placeOf = (id: string | null) => sessions.findLastIndex(({ sessionId }) => sessionId === id)
  // A session that is not in the list is newer than the list, or has been deleted from it.
  return placeOf(turn.sessionId) >= 0 && placeOf(turn.sessionId) < placeOf(first.sessionId)
}

/** The fold's number for a turn, or -1. */
function numberOf({ prompt, entries, notices }: Turn, { turnRecords = [] }: Session): number {
  const item = prompt ?? entries[0]
  return item ? (item.turn ?? -1) : turnRecords.findLastIndex((record) => record.notices === notices)
}

function withRecord(turn: Turn, record: TurnInfo | undefined, names: OptionNames): ConversationTurn {
  if (!record) return turn
  const { turnId, state, files, moreFiles, filesNote, filesUndone, messagesUndone } = record
  const answers = record.answers.map((answer) => ({ ...answer, choiceName: names.chosenIn(answer) }))
  return { ...turn, turnId, state, answers, files, moreFiles, filesNote, filesUndone, messagesUndone }
}
