/** The dialog that edits an earlier prompt. Nothing is undone until it is sent, and what is typed is kept until then. */

import { isImage, isResourceLink, isText, type MessageItem, type RewindOptions, resend } from "@alwith/api"
import { Paperclip, X } from "lucide-react"
import { type KeyboardEvent, useEffect, useRef } from "react"
import { useChat } from "../chat"
import { newId } from "../ids"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { isComposing } from "../parts/keys"
import { browserStore, useStored } from "../stored"
import { isTakenBack, RewindFailure, type TurnDialog, useTurnsFrom } from "./Undo"
import { t } from "./words"

type Content = MessageItem["content"]

interface Edit {
  /** Of the turn that it becomes, so that the same text is sent once even if the page reloads meanwhile. */
  id: string
  text: string
  /** The positions of the attachments that were removed. */
  removed: number[]
}

export function EditPrompt(props: TurnDialog) {
  const [turn, ...later] = useTurnsFrom(props)
  if (!turn?.prompt) return null
  return (
    <Dialog title={t.editTitle} onClose={props.onClose}>
      <Form
        {...props}
        original={turn.prompt.content}
        later={later.filter((each) => isTakenBack(each, "both")).length}
      />
    </Dialog>
  )
}

function Form(props: TurnDialog & { original: Content; later: number }) {
  const { turns, turnId, original, later, onDone, onClose } = props
  const chat = useChat()
  const action = useAction()
  const box = useRef<HTMLTextAreaElement>(null)
  const [stored, store] = useStored(browserStore, `edit:${chat.conversationId}:${turnId}`)
  const edit: Edit = stored ? JSON.parse(stored) : unedited(original)
  const attachments = [...original.entries()].filter(([at, block]) => !isText(block) && !edit.removed.includes(at))
  const text = edit.text.trim()
  const content = [...(text ? [{ type: "text" as const, text }] : []), ...attachments.map(([, block]) => block)]
  const change = (changes: Partial<Edit>) => store(JSON.stringify({ ...edit, ...changes, id: newId() }))

  useEffect(() => {
    box.current?.focus()
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length)
  }, [])

  // The page was reloaded after the edit went out, and before it heard so.
  const wasSent = !action.busy && turns.some((turn) => turn.turnId === edit.id)
  useEffect(() => {
    if (!wasSent) return
    store("")
    // It draws at once, which an effect may not.
    queueMicrotask(onDone)
  })

  async function send(rewind: RewindOptions = {}) {
    if (content.length === 0) return
    store(JSON.stringify(edit))
    if (!(await action.run(() => resend(chat, turnId, { content, rewind, id: edit.id })))) return
    store("")
    onDone()
  }

  function discard() {
    store("")
    onClose()
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return
    event.preventDefault()
    send()
  }

  return (
    <>
      <textarea
        ref={box}
        className="review-text"
        aria-label={t.editedMessage}
        rows={6}
        readOnly={action.busy}
        value={edit.text}
        onChange={(event) => change({ text: event.target.value })}
        onKeyDown={onKeyDown}
      />
      {attachments.length > 0 && (
        <ul className="kept" aria-label={t.attachments}>
          {attachments.map(([at, block]) => (
            <li key={at}>
              {isImage(block) ? <img alt="" src={`data:${block.mimeType};base64,${block.data}`} /> : <Paperclip />}
              <span className="clip">{nameOf(block)}</span>
              <button
                type="button"
                className="icon small"
                aria-label={t.remove(nameOf(block))}
                onClick={() => {
                  change({ removed: [...edit.removed, at] })
                  box.current?.focus()
                }}
              >
                <X />
              </button>
            </li>
          ))}
        </ul>
      )}
      <p className="detail">{t.editUndoes(later)}</p>
      <RewindFailure
        error={action.error}
        onForce={() => send({ force: true })}
        onKeepFiles={() => send({ files: false })}
      />
      <div className="actions">
        <button type="button" onClick={discard}>
          {t.discard}
        </button>
        <button
          type="button"
          className="primary"
          disabled={content.length === 0}
          aria-busy={action.busy}
          onClick={() => send()}
        >
          {t.undoAndSend}
        </button>
      </div>
    </>
  )
}

function unedited(content: Content): Edit {
  const texts = content.filter(isText).map((block) => block.text)
  return { id: newId(), text: texts.join("\n\n"), removed: [] }
}

function nameOf(block: Content[number]): string {
  if (isImage(block) || (isResourceLink(block) && block.mimeType?.startsWith("image/"))) return t.image
  return isResourceLink(block) ? block.name : t.attachment
}
