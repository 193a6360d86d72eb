// Reads what the runtime has stored of a conversation, and never more than the turns that were asked for.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { ConversationHistory, ConversationHistoryParams, HistoryPart } from "../runtime/wire.js"

const PAGE = 2000
/** What stands for `Infinity`, which JSON lacks. */
const ALL_TURNS = 2 ** 31

/** The last `turns` turns, or those before `cursor`. Each part has all its entries. */
export async function readTurns(
  port: FrameRuntimeClient,
  query: ConversationHistoryParams & { turns: number },
): Promise<ConversationHistory> {
  const turns = Math.ceil(Math.min(Math.max(query.turns, 1), ALL_TURNS))
  const { parts, cursor } = await port.conversationHistory({ ...query, turns })
  return { parts: await Promise.all(parts.map((part) => readOn(port, part, part.end))), cursor }
}

/** `part` with the entries that follow it, up to the sequence `end`. What retention has removed is passed over. */
export async function readOn(port: FrameRuntimeClient, part: HistoryPart, end: number): Promise<HistoryPart> {
  const { sessionId, epoch } = part
  const entries = [...part.entries]
  let { next } = part
  while (next < end) {
    const afterSequence = next > 0 ? next - 1 : undefined
    const limit = Math.min(end - next, PAGE)
    const page = await port.sessionHistory(sessionId, { epoch, afterSequence, limit, includeAnswered: true })
    entries.push(...page.filter(({ sequence }) => sequence < end))
    next = (page.at(-1)?.sequence ?? end) + 1
  }
  return { ...part, entries, next: end, end }
}
