/** Something that the agent waits for: a permission, a form, or a visit to a web page. */

import {
  type ConversationQuestion,
  type ConversationSnapshot,
  isFormElicitation,
  isToolCallSubject,
  type PendingRequest,
  type PendingResponse,
} from "@alwith/api"
import type { Ref } from "react"
import { Guard } from "../transcript/Entry"
import { Permission } from "./Permission"
import { Questionnaire } from "./Questionnaire"
import { Visit } from "./Visit"
import { t } from "./words"

export interface QuestionProps {
  snapshot: ConversationSnapshot
  onAnswer(response: string | PendingResponse): void
}

export function Question({
  ref,
  question,
  ...props
}: QuestionProps & { ref: Ref<HTMLElement>; question: ConversationQuestion }) {
  const label = question.kind === "permission" ? t.permission : t.question
  return (
    <section ref={ref} className="panel question" aria-label={label} tabIndex={-1}>
      <Guard entry={question}>
        {question.kind === "permission" ? (
          <Permission question={question} {...props} />
        ) : isFormElicitation(question.params) ? (
          <Questionnaire id={question.key} params={question.params} {...props} />
        ) : (
          <Visit params={question.params} {...props} />
        )}
      </Guard>
    </section>
  )
}

/** The tool that a request is about. */
export function toolIdOf(request: PendingRequest) {
  if (request.kind !== "permission") return null
  const { subject } = request.params
  return isToolCallSubject(subject) ? subject.toolCall?.toolCallId : (subject as { toolCallId?: string })?.toolCallId
}
