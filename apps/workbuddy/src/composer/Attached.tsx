/** The images of a draft, and the ways to add one. */

import { isImage } from "@alwith/api"
import { ImagePlus, LoaderCircle, Paperclip, X } from "lucide-react"
import { memo, useEffect, useRef } from "react"
import { Picture } from "../text/Picture"
import { isLoaded, type Packed, readImage } from "./attachments"
import { editDraft } from "./drafts"
import { leaving } from "./focus"
import { t } from "./words"

export async function attach(draftKey: string, files: FileList) {
  const results = await Promise.allSettled(Array.from(files, readImage))
  const images = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []))
  const refusals = results.flatMap((result) => (result.status === "rejected" ? [result.reason.message] : []))
  editDraft(draftKey, ({ attached }) => ({ attached: [...attached, ...images], note: refusals.join(" ") }))
}

/** Takes the files that are dropped anywhere on the page, which the browser would open in its place. */
export function useDrops(draftKey: string | null) {
  useEffect(() => {
    function take(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return
      event.preventDefault()
      if (event.type === "drop" && draftKey !== null) attach(draftKey, event.dataTransfer.files)
    }
    const listening = new AbortController()
    for (const type of ["dragover", "drop"] as const) addEventListener(type, take, { signal: listening.signal })
    return () => listening.abort()
  }, [draftKey])
}

export function AttachButton({ draftKey }: { draftKey: string }) {
  const input = useRef<HTMLInputElement>(null)
  return (
    <>
      <input
        ref={input}
        type="file"
        accept="image/png,image/jpeg,image/gif,image/webp"
        multiple
        hidden
        value=""
        onChange={({ target }) => target.files && attach(draftKey, target.files)}
      />
      <button type="button" className="icon" aria-label={t.attach} onClick={() => input.current?.click()}>
        <ImagePlus />
      </button>
    </>
  )
}

export function Attached({ draftKey, attached }: { draftKey: string; attached: Packed }) {
  if (attached.length === 0) return null
  return (
    <div className="attachments">
      {attached.map((block, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: attachments have no id
        <div key={index}>
          <Preview block={block} />
          <button
            type="button"
            className="icon small"
            aria-label={t.removeImage}
            onClick={leaving(() => editDraft(draftKey, () => ({ attached: attached.toSpliced(index, 1) })))}
          >
            <X />
          </button>
        </div>
      ))}
    </div>
  )
}

function Preview({ block }: { block: Packed[number] }) {
  if (!isLoaded(block)) return <LoaderCircle className="spin" />
  if (!isImage(block)) return <Paperclip role="img" aria-label={t.attachment} />
  return <Thumbnail image={block} />
}

/** Kept from being drawn again with each key, since its address is as long as the image. */
const Thumbnail = memo(({ image }: { image: { mimeType: string; data: string } }) => (
  <Picture alt={t.attachment} src={`data:${image.mimeType};base64,${image.data}`} />
))
