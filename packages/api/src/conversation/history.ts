// Reads what the runtime has stored of a session.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimeSessionEvent, RuntimeStoredSession } from "../runtime/types.js"

const PAGE = 2000
const USER = /"sessionUpdate"\s*:\s*"user_message/
const OUTPUT = /"sessionUpdate"\s*:\s*"(agent_|tool_call)/

/** A place in a session's history; without an epoch, in the current one. */
export interface Place {
  sessionId: string
  epoch: number | undefined
  sequence: number
}

/** The pages from `start` to the end. */
export async function* pagesFrom(port: FrameRuntimeClient, start: Place): AsyncGenerator<RuntimeSessionEvent[]> {
  let { epoch, sequence } = start
  for (;;) {
    const afterSequence = sequence > 0 ? sequence - 1 : undefined
    const page = await port.sessionHistory(start.sessionId, { epoch, afterSequence, includeAnswered: true })
    const last = page.at(-1)
    if (!last) return
    yield page
    epoch = last.epoch
    sequence = last.sequence + 1
  }
}

/** The entries of the last `count` turns before `end`, and whether there are turns before those. */
export async function turnsBefore(
  port: FrameRuntimeClient,
  end: Place,
  count: number,
): Promise<{ entries: RuntimeSessionEvent[]; hasEarlier: boolean }> {
  const newestFirst: RuntimeSessionEvent[] = []
  /** For each turn found, how many entries lie from its start to `end`. */
  const starts: number[] = []
  // A turn starts with its prompt. In a replay there is none, and it starts with a user message that follows output.
  let message: number | null = null
  let { epoch, sequence } = end
  while (sequence > 0 && starts.length <= count) {
    const query = { epoch, beforeSequence: sequence, limit: PAGE, includeAnswered: true }
    const page = await port.sessionHistory(end.sessionId, query)
    epoch = page[0]?.epoch
    sequence = page[0]?.sequence ?? 0
    for (const entry of page.reverse()) {
      const length = newestFirst.push(entry)
      if (entry.direction === "in" && USER.test(entry.line)) message = length
      else if (entry.direction === "out" || (message !== null && OUTPUT.test(entry.line))) {
        starts.push(entry.direction === "out" ? length : (message ?? length))
        message = null
      }
    }
  }
  if (message !== null) starts.push(message)
  const hasEarlier = starts.length > count
  if (hasEarlier) newestFirst.length = starts[count - 1] ?? 0
  return { entries: newestFirst.reverse(), hasEarlier }
}

/** The first stored session, newest first, that `matches`. */
export async function findStored(
  port: FrameRuntimeClient,
  matches: (session: RuntimeStoredSession) => boolean,
): Promise<RuntimeStoredSession | undefined> {
  let page = await port.sessions()
  while (page.length > 0 && !page.some(matches)) {
    page = await port.sessions({ before: page.at(-1)?.updatedAt, limit: PAGE })
  }
  return page.find(matches)
}
