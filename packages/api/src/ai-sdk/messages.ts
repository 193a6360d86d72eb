// A conversation's history as messages. The id of an answer is made from that of the user's message.

import type { UIMessage } from "ai"
import { failureOf } from "../conversation/failure.js"
import type { ConversationSnapshot } from "../conversation/types.js"
import type { ContentBlock } from "../runtime/acp.js"
import { partsOf } from "./parts.js"
import { partsOfPrompt } from "./prompts.js"

const ANSWER = ":answer"

/** Begins the id of a turn that no prompt of the runtime's began, such as an imported one. */
export const UNRECORDED = "unrecorded:"

export const answerIdOf = (messageId: string) => messageId + ANSWER

/** The id of the user's message that this one answers; null if it is no answer. */
export function answeredBy({ id, role }: UIMessage): string | null {
  return role === "assistant" && id.endsWith(ANSWER) ? id.slice(0, -ANSWER.length) : null
}

/** The turns that the agent remembers, and then those that wait. These have an empty answer, which keeps its place. */
export function messagesOf(snapshot: ConversationSnapshot, messageIdOf: (turnId: string) => string): UIMessage[] {
  const messages: UIMessage[] = []
  for (const turn of snapshot.turns) {
    if (turn.messagesUndone) continue
    const id = turn.turnId === undefined ? UNRECORDED + turn.startedAt : messageIdOf(turn.turnId)
    const failure = failureOf(turn)
    const parts = partsOf(turn, snapshot, turn.turnId === snapshot.turnId)
    if (turn.prompt) messages.push(userMessage(id, turn.prompt.content))
    const metadata = failure && { error: failure.cause ?? "the turn failed" }
    messages.push({ id: answerIdOf(id), role: "assistant", parts, ...(metadata && { metadata }) })
  }
  for (const { id: turnId, content } of snapshot.waiting) {
    if (snapshot.turns.some((turn) => turn.turnId === turnId)) continue
    const id = messageIdOf(turnId)
    messages.push(userMessage(id, content), { id: answerIdOf(id), role: "assistant", parts: [] })
  }
  return messages
}

function userMessage(id: string, content: readonly ContentBlock[]): UIMessage {
  return { id, role: "user", parts: partsOfPrompt(content) }
}
