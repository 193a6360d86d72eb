/** Where a prompt is written: text, slash commands, mentions of files, and images. */

import type { Session } from "@alwith/api"
import { ArrowUp, SlidersHorizontal, Square } from "lucide-react"
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from "react"
import { flushSync } from "react-dom"
import { usePort } from "../chat"
import { isComposing } from "../parts/keys"
import { AttachButton, Attached, attach, useDrops } from "./Attached"
import { editDraft, isEmpty, isSendable, useDraft } from "./drafts"
import { isTouchOnly, leaving } from "./focus"
import { giveBack, useOutgoing } from "./outbox"
import { type FindFiles, type Suggestion, Suggestions, useSuggestions } from "./Suggestions"
import { startSending } from "./sending"
import { Starting } from "./Waiting"
import { t } from "./words"

interface Props {
  draftKey: string
  placeholder: string
  commands?: Session["commands"]
  /** Holds back sending, but not typing. */
  busy?: boolean
  /** For `@`: `(query) => chat.findFiles(query)`, or `(query) => port.findFiles({ cwd, query })`. */
  findFiles?: FindFiles
  /** Offers "Model and mode" before there is an agent: on the start page, show `sendToNew(port, options, [])`. */
  onOptions?(): void
  onType?(): void
  /** Takes the draft and sends it. */
  onSend(): void
  /** Given while there is a turn to stop. */
  onStop?(): void
  /** The pickers. */
  children?: ReactNode
}

export function Composer(props: Props) {
  const { draftKey, placeholder, commands = [], busy, findFiles, onOptions, onType, onSend, children } = props
  const port = usePort()
  const draft = useDraft(draftKey)
  const { text, attached, note } = draft
  const [caret, setCaret] = useState(Number.POSITIVE_INFINITY)
  /** Which suggestion is chosen; null once they are dismissed. */
  const [cursor, setCursor] = useState<number | null>(0)
  const box = useRef<HTMLTextAreaElement>(null)
  const menuId = useId()
  useDrops(draftKey)
  useEffect(() => startSending(port), [port])
  // biome-ignore lint/correctness/useExhaustiveDependencies: a stored draft is continued at its end
  useEffect(() => box.current?.setSelectionRange(text.length, text.length), [])

  const starting = useOutgoing("new").filter(({ content }) => draftKey === "new" && content.length > 0)
  const onStop = starting.length > 0 ? () => giveBack(starting, "new") : props.onStop
  const { label, typed, items, isStale } = useSuggestions(text.slice(0, caret), commands, findFiles)
  const chosen = cursor === null ? undefined : items[cursor]
  const canSend = !busy && isSendable(draft)

  function choose({ word, mention }: Suggestion) {
    const before = `${text.slice(0, caret).slice(0, -typed.length)}${word} `
    flushSync(() => {
      editDraft(draftKey, ({ mentions }) => ({
        text: before + text.slice(caret).replace(/^ /, ""),
        mentions: mention ? [...mentions, mention] : mentions,
      }))
      setCaret(before.length)
    })
    box.current?.setSelectionRange(before.length, before.length)
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event) || event.shiftKey) return
    const { key } = event
    const step = { ArrowDown: 1, ArrowUp: items.length - 1 }[key]
    // Enter neither sends half a file's name nor picks a file that has not been seen.
    if (isStale && cursor !== null && key === "Enter") return event.preventDefault()
    if (chosen && step !== undefined) setCursor(((cursor ?? 0) + step) % items.length)
    else if ((chosen || (isStale && cursor !== null)) && key === "Escape") setCursor(null)
    else if (chosen && (key === "Tab" || key === "Enter")) choose(chosen)
    else if (key === "Escape" && onStop) onStop()
    else if (key !== "Enter") return
    else if (canSend && !event.repeat) onSend()
    event.preventDefault()
  }

  return (
    <>
      <Starting prompts={starting} />
      <div className="composer">
        {chosen && <Suggestions id={menuId} label={label} items={items} chosen={chosen} onChoose={choose} />}
        <Attached draftKey={draftKey} attached={attached} />
        <div className="grows" data-text={text.slice(0, 2000)}>
          <textarea
            ref={box}
            aria-label={t.message}
            aria-controls={chosen && menuId}
            aria-activedescendant={chosen && `${menuId}-${cursor}`}
            // biome-ignore lint/a11y/noAutofocus: writing is what the page is for
            autoFocus={!isTouchOnly()}
            rows={1}
            placeholder={placeholder}
            value={text}
            onChange={({ target }) => {
              editDraft(draftKey, () => ({ text: target.value }))
              setCaret(target.selectionStart)
              setCursor(0)
              onType?.()
            }}
            onSelect={({ currentTarget }) => setCaret(currentTarget.selectionStart)}
            onKeyDown={onKeyDown}
            onPaste={(event) => {
              const { files, types } = event.clipboardData
              // A spreadsheet or a word processor copies a picture of the text along with it.
              if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return
              event.preventDefault()
              attach(draftKey, files)
            }}
          />
        </div>
        {note && (
          <p className="complaint" role="alert">
            {note}
          </p>
        )}
        <div className="composer-bar">
          <AttachButton draftKey={draftKey} />
          <div className="pickers">
            {children}
            {onOptions && (
              <button type="button" className="pill quiet" disabled={busy} onClick={leaving(onOptions)}>
                <SlidersHorizontal /> {t.modelAndMode}
              </button>
            )}
          </div>
          {onStop && (
            <button
              type="button"
              className="icon round stop"
              aria-label={t.stop}
              title={`${t.stop} (Esc)`}
              onClick={leaving(onStop)}
            >
              <Square />
            </button>
          )}
          {!(onStop && isEmpty(draft)) && (
            <button
              type="button"
              className="icon round primary"
              aria-label={t.send}
              disabled={!canSend}
              onClick={leaving(onSend)}
            >
              <ArrowUp />
            </button>
          )}
        </div>
      </div>
    </>
  )
}
