/** Folds the runtime's stored frames, in time proportional to their number. */

import type { Draft } from "./draft.js"
import { fold, foldWanted } from "./fold.js"
import { endReplay, nextTurn } from "./lifecycle.js"
import { Stencil, updateIn } from "./stencil.js"
import type { UnknownItem } from "./types.js"

/** What the fold reads of an entry of `sessionEvents`. */
export interface RecordedFrame {
  sequence?: number
  recordedAt: number
  direction: "in" | "out"
  line: string
}

/** A history shows where a replay ended but not that it began, since it begins with it. */
function markReplayed(draft: Draft): void {
  for (let position = draft.session.items.length - 1; position >= 0; position--) {
    const item = draft.session.items[position]
    if (!item || item.replayed) break
    if (item.kind !== "user" || !item.local) draft.patch(item, { replayed: true })
  }
  endReplay(draft)
}

export function foldHistory(
  draft: Draft,
  entries: Iterable<RecordedFrame>,
  folded: (update: UnknownItem["update"]) => void,
  prompted?: (sequence: number, turn: number) => void,
): void {
  draft.grown = new Set()
  let first = true
  let stencil: Stencil | undefined
  const texts: string[] = []
  const endRun = () => {
    if (stencil && texts.length > 0) foldWanted(draft, stencil.filled(texts.splice(0).join("")))
    stencil = undefined
  }
  for (const { sequence = 0, recordedAt, direction, line } of entries) {
    if (first) draft.partial = sequence > 0
    first = false
    if (direction !== "in") {
      prompted?.(sequence, nextTurn(draft.session))
      continue
    }
    const text = stencil?.textIn(line)
    if (stencil && text !== undefined) {
      if (!draft.policy.ignores?.(stencil.filled(text))) texts.push(text)
      continue
    }
    endRun()
    const update = updateIn(line)
    const { restoring } = draft.session
    draft.time = recordedAt
    if (!fold(draft, update)) continue
    if (update.sessionUpdate === "replay_complete" && !restoring) markReplayed(draft)
    stencil = Stencil.of(line, update)
    folded(update)
  }
  endRun()
}
