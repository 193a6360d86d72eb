/** The way of a prompt from the composer to the runtime. */

import { Conversation, type FrameRuntimeClient, type OpenConversationOptions } from "@alwith/api"
import { OPTIONS } from "../chat"
import { type Content, putBack } from "./drafts"

/** Sends a prompt. One that the runtime refuses goes back into the composer. */
export async function send(chat: Conversation, content: Content): Promise<void> {
  try {
    await chat.send(content)
  } catch {
    putBack(chat.conversationId, content)
  }
}

/** Makes a conversation with `content` as its first prompt, and gives its id. If that fails, the draft gets it back. */
export async function sendToNew(port: FrameRuntimeClient, options: OpenConversationOptions, content: Content) {
  const chat = await Conversation.open(port, { ...OPTIONS, ...options }).catch((error) => {
    putBack("new", content)
    throw error
  })
  if (content.length > 0) await send(chat, content)
  chat.close()
  return chat.conversationId
}

/** Ends the agent. The prompts that waited go back into the composer. */
export async function endAgent(chat: Conversation): Promise<void> {
  for (const { content } of (await chat.stop()).toReversed()) putBack(chat.conversationId, content)
}
