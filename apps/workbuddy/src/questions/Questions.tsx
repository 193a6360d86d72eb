/** The conversation's first open question. */

import type { ConversationSnapshot, PendingResponse } from "@alwith/api"
import { useCallback, useLayoutEffect, useRef } from "react"
import { useChat } from "../chat"
import { passFocus } from "./focus"
import { Question } from "./Question"
import { forgetEntries } from "./Questionnaire"
import { t } from "./words"
import "./questions.css"

export function Questions({ snapshot }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const [question] = snapshot.pending
  const fallback = useRef<HTMLParagraphElement>(null)
  const hadFocus = useRef(false)
  const wasAnswered = useRef(false)

  // React lets go of an element just before it removes it, so the focus is still there.
  const watchFocus = useCallback(
    (panel: HTMLElement) => () => {
      hadFocus.current = panel.contains(document.activeElement)
    },
    [],
  )
  useLayoutEffect(() => {
    if (!hadFocus.current || !fallback.current) return
    passFocus(fallback.current, wasAnswered.current)
    hadFocus.current = false
    wasAnswered.current = false
  })

  function answer(key: string, response: string | PendingResponse) {
    wasAnswered.current = true
    // After a failure the question comes back as it was filled in, and the dock shows the snapshot's `error`.
    chat.answer(key, response).then(
      () => forgetEntries(key),
      () => {},
    )
  }

  return (
    <>
      {question && (
        <Question
          key={question.key}
          ref={watchFocus}
          question={question}
          snapshot={snapshot}
          onAnswer={(response) => answer(question.key, response)}
        />
      )}
      <p ref={fallback} className="unseen" tabIndex={-1}>
        {!question && t.noneLeft}
      </p>
    </>
  )
}
