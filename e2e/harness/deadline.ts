// Waiting for something to become true.

import { setTimeout as sleep } from "node:timers/promises"
import type { Conversation, ConversationSnapshot } from "@alwith/api"

const DEADLINE_MS = 90_000

/** The first truthy value of `probe`. */
export async function until<Value>(probe: () => Value | Promise<Value>): Promise<NonNullable<Value>> {
  const end = Date.now() + DEADLINE_MS
  while (Date.now() < end) {
    const value = await probe()
    if (value) return value
    await sleep(10)
  }
  throw new Error(`never came true: ${probe}`)
}

/** The first truthy value of `probe` among a conversation's snapshots. */
export function untilSnapshot<Value>(conversation: Conversation, probe: (snapshot: ConversationSnapshot) => Value) {
  return until(Object.assign(() => probe(conversation.snapshot()), { toString: () => String(probe) }))
}
