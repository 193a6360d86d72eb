/** Where a prompt is written: text, slash commands and images. */

import type { Session } from "@alwith/api"
import { ArrowUp, ImagePlus, Square, X } from "lucide-react"
import { type ClipboardEvent, type DragEvent, type KeyboardEvent, type ReactNode, useId, useRef, useState } from "react"
import { isComposing } from "../parts/keys"
import { editDraft, useDraft } from "./drafts"

const MAX_IMAGE_BYTES = 10 << 20

interface Props {
  draftKey: string
  placeholder: string
  commands?: Session["commands"]
  busy?: boolean
  /** For `@`: `(query) => chat.findFiles(query)`, or `(query) => port.findFiles({ cwd, query })`. */
  findFiles?(query: string): Promise<{ items: ({ uri: string } & ({ name: string } | { path: string }))[] }>
  /** Offers "Model and mode" before there is an agent: on the start page, show `sendToNew(port, options, [])`. */
  onOptions?(): void
  /** Takes the draft and sends it. */
  onSend(): void
  /** Given while there is a turn to stop. */
  onStop?(): void
  /** The pickers. */
  children?: ReactNode
}

export function Composer({ draftKey, placeholder, commands = [], busy, onSend, onStop, children }: Props) {
  const { text, images } = useDraft(draftKey)
  const [complaint, setComplaint] = useState("")
  const [cursor, setCursor] = useState<number | null>(0)
  const box = useRef<HTMLTextAreaElement>(null)
  const files = useRef<HTMLInputElement>(null)
  const menuId = useId()

  const typed = /^\/(\S*)$/.exec(text)?.[1]?.toLowerCase()
  const matches = typed === undefined || cursor === null ? [] : matching(commands, typed)
  const chosen = matches[cursor ?? 0]
  const empty = !text.trim() && images.length === 0

  function edit(value: string) {
    editDraft(draftKey, () => ({ text: value }))
    setCursor(0)
    setComplaint("")
  }

  function send() {
    if (empty || busy) return
    setComplaint("")
    box.current?.focus()
    onSend()
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event) || event.shiftKey) return
    const step = { ArrowDown: 1, ArrowUp: matches.length - 1 }[event.key]
    if (chosen && step !== undefined) setCursor(((cursor ?? 0) + step) % matches.length)
    else if (chosen && event.key === "Escape") setCursor(null)
    else if (chosen && (event.key === "Tab" || event.key === "Enter")) edit(`/${chosen.name} `)
    else if (event.key === "Enter") send()
    else if (event.key === "Escape" && onStop) onStop()
    else return
    event.preventDefault()
  }

  async function attach(list: FileList | null, event?: ClipboardEvent | DragEvent) {
    for (const file of Array.from(list ?? [])) {
      event?.preventDefault()
      if (!file.type.startsWith("image/")) setComplaint(`${file.name} is not an image. Name its path instead.`)
      else if (file.size > MAX_IMAGE_BYTES) setComplaint(`${file.name} is over 10 MB. Attach a smaller copy.`)
      else {
        const image = { mimeType: file.type, data: await base64(file) }
        editDraft(draftKey, (draft) => ({ images: [...draft.images, image] }))
      }
    }
  }

  return (
    <div className="composer">
      {chosen && (
        <div className="commands" id={menuId} role="listbox" aria-label="Commands">
          {matches.map((command, index) => (
            <div
              key={command.name}
              id={`${menuId}-${index}`}
              role="option"
              tabIndex={-1}
              aria-selected={command === chosen}
              onMouseDown={(event) => {
                event.preventDefault()
                edit(`/${command.name} `)
              }}
            >
              <code>/{command.name}</code> <span>{command.description}</span>
            </div>
          ))}
        </div>
      )}
      {images.length > 0 && (
        <div className="attachments">
          {images.map((image, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: images have no id, and no state
            <span key={index}>
              <img alt="Attachment" src={`data:${image.mimeType};base64,${image.data}`} />
              <button
                type="button"
                className="icon small"
                aria-label="Remove image"
                onClick={() => editDraft(draftKey, () => ({ images: images.toSpliced(index, 1) }))}
              >
                <X />
              </button>
            </span>
          ))}
        </div>
      )}
      <div className="grows" data-text={text.slice(0, 2000)}>
        <textarea
          ref={box}
          aria-label="Message"
          aria-controls={chosen && menuId}
          aria-activedescendant={chosen && `${menuId}-${cursor}`}
          // biome-ignore lint/a11y/noAutofocus: writing is what the page is for; on a phone the keyboard would hide it
          autoFocus={matchMedia("(hover: none) and (pointer: coarse)").matches === false}
          readOnly={busy}
          rows={1}
          placeholder={placeholder}
          value={text}
          onChange={(event) => edit(event.target.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => attach(event.clipboardData.files, event)}
          onDrop={(event) => attach(event.dataTransfer.files, event)}
        />
      </div>
      {complaint && (
        <p className="complaint" role="alert">
          {complaint}
        </p>
      )}
      <div className="composer-bar">
        <input
          ref={files}
          type="file"
          accept="image/*"
          multiple
          hidden
          value=""
          onChange={(event) => attach(event.target.files)}
        />
        <button type="button" className="icon" aria-label="Attach an image" onClick={() => files.current?.click()}>
          <ImagePlus />
        </button>
        <div className="pickers">{children}</div>
        {onStop && (
          <button type="button" className="icon round stop" aria-label="Stop" title="Stop (Esc)" onClick={onStop}>
            <Square />
          </button>
        )}
        {!(onStop && empty) && (
          <button
            type="button"
            className="icon round primary"
            aria-label="Send"
            disabled={empty || busy}
            onClick={send}
          >
            <ArrowUp />
          </button>
        )}
      </div>
    </div>
  )
}

function matching(commands: Session["commands"], typed: string) {
  const place = (name: string) => name.toLowerCase().indexOf(typed)
  const found = commands.filter(({ name }) => place(name) >= 0)
  return found.sort((a, b) => place(a.name) - place(b.name)).slice(0, 8)
}

function base64(file: File) {
  return new Promise<string>((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(String(reader.result).replace(/^.*?,/, ""))
    reader.onerror = () => reject(reader.error)
    reader.readAsDataURL(file)
  })
}
