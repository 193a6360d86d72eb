/** Something that the agent waits for: a permission, a form, or a visit to a web page. */

import {
  type ConversationQuestion,
  type ConversationSnapshot,
  isFormElicitation,
  type PendingResponse,
} from "@alwith/api"
import type { Ref } from "react"
import { ErrorBoundary } from "../transcript/ErrorBoundary"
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
      <ErrorBoundary entry={question}>
        {question.kind === "permission" ? (
          <Permission question={question} {...props} />
        ) : isFormElicitation(question.params) ? (
          <Questionnaire id={question.key} params={question.params} {...props} />
        ) : (
          <Visit params={question.params} {...props} />
        )}
      </ErrorBoundary>
    </section>
  )
}
