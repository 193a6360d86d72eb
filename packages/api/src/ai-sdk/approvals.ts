// Carries the user's approvals from the chat's messages to the agent's permission requests.

import type { DynamicToolUIPart, UIMessage } from "ai"
import { optionOfKind } from "../agent/options.js"
import type { PendingPermission, PendingResponse } from "../agent/requests.js"
import type { Conversation } from "../conversation/conversation.js"

type ToolIn<State> = Extract<DynamicToolUIPart, { state: State }>

function toolsIn<State extends DynamicToolUIPart["state"]>({ parts }: UIMessage, state: State): ToolIn<State>[] {
  return parts.filter((part): part is ToolIn<State> => part.type === "dynamic-tool" && part.state === state)
}

/** Whether the user has answered all the approvals of a message, and the agent has yet to hear of it. */
export function isAnswered(message: UIMessage): boolean {
  return toolsIn(message, "approval-responded").length > 0 && toolsIn(message, "approval-requested").length === 0
}

/**
 * For `sendAutomaticallyWhen`. The AI SDK's own condition also waits for the other tools, which an agent may be holding
 * back until it has its answer, and it looks only at the last message.
 */
export function approvalsAnswered({ messages }: { messages: UIMessage[] }): boolean {
  return messages.some(isAnswered)
}

/** Whether the messages show an approval that the agent still waits for. */
export function showsOpenApproval(conversation: Conversation, messages: UIMessage[]): boolean {
  const open = new Set(conversation.snapshot().pending.map(({ key }) => key))
  return messages.some((message) =>
    toolsIn(message, "approval-requested").some(({ approval }) => open.has(approval.id)),
  )
}

/** Sends the answers in the messages. A request that somebody else has settled is passed over. */
export async function sendApprovals(conversation: Conversation, messages: UIMessage[]): Promise<void> {
  for (const { approval } of messages.flatMap((message) => toolsIn(message, "approval-responded"))) {
    const question = conversation.snapshot().pending.find(({ key }) => key === approval.id)
    if (question?.kind === "permission") await conversation.answer(question.key, answerOf(question, approval))
  }
}

function answerOf(
  { params }: PendingPermission,
  { approved, reason }: { approved: boolean; reason?: string },
): string | PendingResponse {
  const fitting = params.options.filter(({ kind }) => kind.startsWith(approved ? "allow" : "reject"))
  const named = fitting.find(({ optionId }) => optionId === reason)
  const option = named ?? optionOfKind(params, approved ? "allow_once" : "reject_once")
  if (option) return option.optionId
  if (!approved) return { outcome: { outcome: "cancelled" } }
  const ids = fitting.map(({ optionId }) => optionId).join(", ") || "none"
  throw new Error(`the agent offers no single way to allow this once; give an option's id as the reason (${ids})`)
}
