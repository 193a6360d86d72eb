/** The changes to one file. */

import { parsePatch, type StructuredPatchHunk } from "diff"
import { createElement, memo, useState } from "react"
import { CopyButton, Highlighted, Pre } from "./Code"
import { t } from "./words"

const SHOWN_LINES = 600

interface Props {
  /** The heading, whose extension also chooses the colours. */
  path: string
  /** A unified patch. One that has no lines, or cannot be read, is shown as it is. */
  patch: string
  /** A word beside the path, such as "new". */
  note?: string | undefined
}

export const Patch = memo(({ path, patch, note }: Props) => {
  const [shown, setShown] = useState(SHOWN_LINES)
  const hunks = hunksOf(patch)
  const lines = (hunks ?? []).flatMap(linesOf)
  const added = lines.filter((line) => line.mark === "+").length
  const removed = lines.filter((line) => line.mark === "-").length
  const language = path.split(".").at(-1)
  const rows = lines
    .slice(0, shown)
    .map(({ mark, gutter, text }) =>
      createElement(
        mark === "+" ? "ins" : mark === "-" ? "del" : "span",
        { className: "diff-line", "data-gutter": gutter },
        <Highlighted text={text} language={text.length < 500 ? language : undefined} />,
      ),
    )
  return (
    <div className="diff">
      <header>
        <span className="path">{path}</span>
        {note && <span>{note}</span>}
        {added > 0 && <span className="added">+{added}</span>}
        {removed > 0 && <span className="removed">−{removed}</span>}
        {patch && <CopyButton text={patch} label={t.copyDiff} />}
      </header>
      {rows.length > 0 && createElement(Pre, null, ...rows)}
      {!hunks && <Pre className="unparsed">{patch}</Pre>}
      {lines.length > shown && (
        <button type="button" className="quiet" onClick={() => setShown(2 * shown)}>
          {t.moreLines(lines.length - shown)}
        </button>
      )}
    </div>
  )
})

/** Null for a patch that is not one file's, or not a patch. */
function hunksOf(patch: string): StructuredPatchHunk[] | null {
  if (!patch) return []
  try {
    const [file, another] = parsePatch(patch)
    if (!file || another) return null
    return file.hunks.length > 0 || file.newFileName ? file.hunks : null
  } catch {
    return null
  }
}

function linesOf(hunk: StructuredPatchHunk, index: number) {
  let number = hunk.newStart
  const lines = hunk.lines
    .filter((line) => !line.startsWith("\\"))
    .map((line) => {
      const mark = line[0] ?? " "
      return { mark, gutter: `${mark === "-" ? "" : number++} ${mark}`, text: line.slice(1) }
    })
  return index > 0 ? [{ mark: " ", gutter: "⋯  ", text: "" }, ...lines] : lines
}
