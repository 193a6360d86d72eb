/** The changes that a tool makes to files. */

import { type DiffEntry, readDiff } from "@alwith/api"
import { parsePatch, type StructuredPatchHunk, structuredPatch } from "diff"
import { createElement, memo, useState } from "react"
import { Highlighted, Pre } from "./Code"

const SHOWN_LINES = 600

export const Diff = memo(({ entry, cwd }: { entry: DiffEntry; cwd: string }) => {
  const { changes, patch, oldText, newText } = readDiff(entry)
  const local = (path: string) => (path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path)
  const files = hunksByFile(patch, oldText, newText)
  // A patch may cover only some of the changes, and then there is no telling which.
  const matched = files?.length === changes.length
  return (
    <>
      {changes.map(({ operation, path, oldPath }, index) => (
        <File
          key={path}
          name={oldPath ? `${local(oldPath)} → ${local(path)}` : local(path)}
          note={operation === "delete" ? "deleted" : operation === "add" ? "new" : ""}
          hunks={(matched && files[index]) || []}
        />
      ))}
      {!matched && patch && (
        <Pre className="output">
          <Highlighted text={patch.slice(0, 20_000)} language="diff" />
          {patch.slice(20_000)}
        </Pre>
      )}
    </>
  )
})

/** Null for a patch that cannot be read. */
function hunksByFile(patch: string | null, oldText: string | null, newText: string | null) {
  // Comparing the texts gives tighter hunks than the SDK's patch, which is the fallback when that takes too long.
  const compared =
    newText !== null && structuredPatch("", "", oldText ?? "", newText, "", "", { context: 3, timeout: 30 })
  try {
    return (compared ? [compared] : parsePatch(patch ?? "")).map((file) => file.hunks)
  } catch {
    return null
  }
}

function File({ name, note, hunks }: { name: string; note: string; hunks: StructuredPatchHunk[] }) {
  const [shown, setShown] = useState(SHOWN_LINES)
  const lines = hunks.flatMap((hunk, index) => {
    let number = hunk.newStart
    const own = hunk.lines.filter((line) => !line.startsWith("\\"))
    return [
      ...(index > 0 ? [{ mark: " ", gutter: "⋯  ", text: "" }] : []),
      ...own.map((line) => {
        const mark = line[0] ?? " "
        return { mark, gutter: `${mark === "-" ? "" : number++} ${mark}`, text: line.slice(1) }
      }),
    ]
  })
  const count = (mark: string) => lines.filter((line) => line.mark === mark).length
  const language = name.split(".").at(-1)
  const rows = lines
    .slice(0, shown)
    .map(({ mark, gutter, text }) =>
      createElement(
        mark === "+" ? "ins" : mark === "-" ? "del" : "span",
        { className: "line", "data-gutter": gutter },
        <Highlighted text={text} language={text.length < 500 ? language : undefined} />,
      ),
    )
  return (
    <div className="diff">
      <header>
        <span className="clip">{name}</span>
        <span>{note}</span>
        {count("+") > 0 && <span className="added">+{count("+")}</span>}
        {count("-") > 0 && <span className="removed">−{count("-")}</span>}
      </header>
      {rows.length > 0 && createElement(Pre, null, ...rows)}
      {lines.length > shown && (
        <button type="button" className="quiet" onClick={() => setShown(2 * shown)}>
          {lines.length - shown} more lines
        </button>
      )}
    </div>
  )
}
