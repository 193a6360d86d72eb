// The check that a conversation shows the same whether its history is read in compact form or in full.

import { isDeepStrictEqual } from "node:util"
import { Conversation, type FrameRuntimeClient, type OpenConversationOptions } from "@alwith/api"
import { expect } from "vitest"
import { until } from "./deadline.ts"
import type { Rig } from "./rig.ts"

/** Opens all turns, with everything inline. */
export const COMPACT = { turns: Number.POSITIVE_INFINITY, maxInline: Number.POSITIVE_INFINITY }
/** The same from the full frames: any policy of the application's own asks for those, and this one changes nothing. */
export const FULL = { ...COMPACT, policy: {} }

/** All that is folded from a conversation's frames. */
export function foldOf(chat: Conversation) {
  const { sessions, subagents, carried } = chat.snapshot()
  return { sessions, subagents, carried }
}

async function read(port: FrameRuntimeClient, options: OpenConversationOptions) {
  const chat = await Conversation.open(port, options)
  chat.close()
  return foldOf(chat)
}

/** Compares the two forms of one conversation, times included. One that is at work is read until it stands still. */
export async function expectFormsAlike(port: FrameRuntimeClient, conversationId: string): Promise<void> {
  const { compact, full } = await until(async () => {
    const full = await read(port, { ...FULL, conversationId })
    const compact = await read(port, { ...COMPACT, conversationId })
    return isDeepStrictEqual(full, await read(port, { ...FULL, conversationId })) ? { compact, full } : null
  })
  expect(compact, `the compact form of ${conversationId}`).toEqual(full)
}

/** Compares the two forms of every conversation in a runtime. */
export async function expectAllFormsAlike(rig: Rig): Promise<void> {
  const port = rig.connect()
  const { items } = await port.conversations({ limit: 1000 })
  for (const { conversationId } of items) await expectFormsAlike(port, conversationId)
  port.close()
}
