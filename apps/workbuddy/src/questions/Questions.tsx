/** The conversation's first open question. */

import type { ConversationSnapshot } from "@alwith/api"
import { useChat } from "../chat"
import { Question } from "./Question"

export function Questions({ snapshot: { pending, subagents, session, readOnly } }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const [question] = pending
  if (!question) return null
  return (
    <Question
      key={question.key}
      request={question}
      session={subagents[question.sessionId ?? ""]?.session ?? session}
      more={pending.length - 1}
      onAnswer={readOnly ? undefined : (answer) => chat.answer(question.key, answer).catch(() => {})}
    />
  )
}
