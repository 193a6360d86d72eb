/** Stands in for the composer while a conversation opens: what is typed meanwhile reaches its draft, and Enter sends. */

import { type KeyboardEvent, useEffect } from "react"
import { usePort } from "../chat"
import { isComposing } from "../parts/keys"
import { editDraft, isSendable, takeDraft, useDraft } from "./drafts"
import { focusAtEnd, isTouchOnly } from "./focus"
import { invitesSuggestions } from "./Suggestions"
import { sendEarly, startSending } from "./sending"
import { t } from "./words"

export function EarlyKeys({ conversationId }: { conversationId: string }) {
  const port = usePort()
  const draft = useDraft(conversationId)
  useEffect(() => startSending(port), [port])
  if (isTouchOnly()) return null

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return
    event.preventDefault()
    // Half a command or file name waits for the composer, which can complete it.
    if (event.repeat || !isSendable(draft) || invitesSuggestions(draft.text)) return
    sendEarly(conversationId, takeDraft(conversationId))
  }

  return (
    <textarea
      ref={focusAtEnd}
      className="unseen"
      aria-label={t.draft}
      value={draft.text}
      onChange={({ target }) => editDraft(conversationId, ({ note }) => ({ text: target.value, note }))}
      onKeyDown={onKeyDown}
    />
  )
}
