// Reads what the runtime has stored of a conversation, and never more than the turns that were asked for.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { ConversationHistory, ConversationHistoryParams, HistoryPart } from "../runtime/wire.js"
import { policies } from "../session/index.js"
import type { OpenConversationOptions } from "./types.js"

const PAGE = 2000
/** What stands for `Infinity`, which JSON lacks. */
const ALL_TURNS = 2 ** 31
const MAX_INLINE = 256 * 1024

/** The form in which history is read. */
export type HistoryForm = Pick<ConversationHistoryParams, "compact" | "maxInline">

/** Only the ready policies are known to fold the compact form as they do the full frames. */
export function formOf({ policy, maxInline }: OpenConversationOptions, allowsLinks: boolean): HistoryForm {
  const compact = !policy || Object.values(policies).includes(policy)
  const limit = maxInline ?? (compact ? MAX_INLINE : Number.POSITIVE_INFINITY)
  return { compact, maxInline: allowsLinks && limit !== Number.POSITIVE_INFINITY ? limit : undefined }
}

/** The last `turns` turns, or those before `cursor`. Each part has all its entries. */
export async function readTurns(
  port: FrameRuntimeClient,
  query: ConversationHistoryParams & { turns: number },
): Promise<ConversationHistory> {
  const turns = Math.ceil(Math.min(Math.max(query.turns, 1), ALL_TURNS))
  const page = await port.conversationHistory({ ...query, turns })
  const parts = await Promise.all(page.parts.map((part) => readOn(port, part, part.end)))
  const cut = parts.findLastIndex(({ from }, at) => from !== page.parts[at]?.from)
  return cut < 0 ? { ...page, parts } : { parts: parts.slice(cut), cursor: null, removed: true }
}

/**
 * Two stretches of a session as one. Both begin with a turn; they may overlap, or lie apart.
 * Null if retention has removed what lay between them.
 */
export async function joinParts(
  port: FrameRuntimeClient,
  first: HistoryPart,
  last: HistoryPart,
): Promise<HistoryPart | null> {
  if (first.epoch !== last.epoch) return last
  const { from, entries, end } = await readOn(port, first, Math.max(first.end, last.from))
  if (from !== first.from) return null
  const rest = last.entries.filter(({ sequence }) => sequence >= end)
  return { ...first, entries: [...entries, ...rest], next: last.end, end: last.end }
}

/** `part` with the entries that follow it, up to the sequence `end`. If retention has removed some, it begins after them. */
export async function readOn(port: FrameRuntimeClient, part: HistoryPart, end: number): Promise<HistoryPart> {
  const { sessionId, epoch } = part
  const entries = [...part.entries]
  let { from, next } = part
  while (next < end) {
    const afterSequence = next > 0 ? next - 1 : undefined
    const limit = Math.min(end - next, PAGE)
    const page = await port.sessionHistory(sessionId, { epoch, afterSequence, limit, includeAnswered: true })
    const found = page.filter(({ sequence }) => sequence < end)
    const afterHole = found.findLastIndex(({ sequence }, at) => sequence !== (found[at - 1]?.sequence ?? next - 1) + 1)
    if (afterHole >= 0 || found.length === 0) {
      entries.length = 0
      found.splice(0, afterHole)
      from = found[0]?.sequence ?? end
    }
    entries.push(...found)
    next = (found.at(-1)?.sequence ?? end) + 1
  }
  return { ...part, from, entries, next: end, end }
}
