/** Changing a prompt while it waits. If its turn comes first, the new text goes to the composer. */

import { type ConversationSnapshot, describeError, isResourceLink, isText, type WaitingPrompt } from "@alwith/api"
import { useEffect } from "react"
import { useChat } from "../chat"
import { useAction } from "../parts/action"
import { isComposing } from "../parts/keys"
import { tabStore, useStored } from "../stored"
import { type Content, mentionsFile, putBack, writtenText } from "./drafts"
import { focusAtEnd, focusComposer } from "./focus"
import { t } from "./words"

interface Edit {
  id: string
  text: string
  isChanged: boolean
}

export function useEditing({ conversationId, waiting, turnId, readOnly }: ConversationSnapshot) {
  const chat = useChat()
  const [stored, store] = useStored(tabStore, `editing:${conversationId}`)
  const { run, busy, error, dismiss } = useAction()
  const edit: Edit | null = stored ? JSON.parse(stored) : null
  const isLate = edit && !busy && (readOnly || edit.id === turnId || !waiting.some(({ id }) => id === edit.id))

  function close() {
    store("")
    dismiss()
    focusComposer()
  }

  function keepText(note?: string) {
    if (edit?.isChanged) putBack(conversationId, [{ type: "text", text: edit.text }], note)
  }

  useEffect(() => {
    if (!isLate) return
    keepText(t.editTooLate)
    close()
  })

  return {
    ...edit,
    error,
    close,
    begin({ id, content }: WaitingPrompt) {
      keepText()
      store(JSON.stringify({ id, text: writtenText(content), isChanged: false }))
    },
    change: (text: string) => store(JSON.stringify({ ...edit, text, isChanged: true })),
    save: (content: Content) => edit && run(() => chat.editTurn(edit.id, content).then(close)),
  }
}

export function Editor({ editing, content }: { editing: ReturnType<typeof useEditing>; content: Content }) {
  const { text = "", error, change, save, close } = editing
  const edited = [
    ...(text.trim() ? [{ type: "text" as const, text: text.trim() }] : []),
    ...content.filter((block) => (isResourceLink(block) ? mentionsFile(text, block.name) : !isText(block))),
  ]
  return (
    <div className="editor">
      <textarea
        ref={focusAtEnd}
        aria-label={t.editLabel}
        rows={2}
        value={text}
        onChange={(event) => change(event.target.value)}
        onKeyDown={(event) => {
          if (isComposing(event) || event.shiftKey) return
          if (event.key === "Escape") close()
          else if (event.key !== "Enter") return
          else if (edited.length > 0) save(edited)
          event.preventDefault()
        }}
      />
      {error && (
        <p className="complaint" role="alert">
          {describeError(error)}
        </p>
      )}
      <div className="actions">
        <button type="button" onClick={close}>
          {t.cancel}
        </button>
        <button type="button" className="primary" disabled={edited.length === 0} onClick={() => save(edited)}>
          {t.save}
        </button>
      </div>
    </div>
  )
}
