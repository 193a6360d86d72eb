/** Stands in for the composer while a conversation opens, so that what is typed meanwhile reaches its draft. */

import { editDraft, useDraft } from "./drafts"
import { focusAtEnd, isTouchOnly } from "./focus"
import { t } from "./words"

export function EarlyKeys({ draftKey }: { draftKey: string }) {
  const { text } = useDraft(draftKey)
  if (isTouchOnly()) return null
  return (
    <textarea
      ref={focusAtEnd}
      className="unseen"
      aria-label={t.draft}
      value={text}
      onChange={({ target }) => editDraft(draftKey, ({ note }) => ({ text: target.value, note }))}
    />
  )
}
