/** Folds the runtime's stored frames, in time proportional to their number. */

import type { Draft } from "./draft.js"
import { fold } from "./fold.js"
import { endReplay } from "./lifecycle.js"
import type { UnknownItem } from "./types.js"

/** What the fold reads of an entry of `sessionEvents`. */
export interface RecordedFrame {
  sequence?: number
  recordedAt: number
  direction: "in" | "out"
  line: string
}

function updateIn(line: string): unknown {
  try {
    const frame = JSON.parse(line)
    return frame.method === "session/update" ? frame.params.update : undefined
  } catch {
    return undefined
  }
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
): void {
  draft.grown = new Set()
  let first = true
  for (const entry of entries) {
    if (first) draft.partial = (entry.sequence ?? 0) > 0
    first = false
    if (entry.direction !== "in") continue
    const update = updateIn(entry.line)
    const { restoring } = draft.session
    draft.time = entry.recordedAt
    if (!fold(draft, update)) continue
    if (update.sessionUpdate === "replay_complete" && !restoring) markReplayed(draft)
    folded(update)
  }
}
