/** Reads the diffs of both ACP versions in one shape. */

import type { GivenDiff } from "../runtime/acp.js"
import { isObject } from "./json.js"
import type { Meta } from "./types.js"

/** What a diff says, whichever version of ACP it came in. */
export interface ReadableDiff {
  /** `operation` is `add`, `delete`, `modify`, `move`, `copy` or an agent's own; the last two have an `oldPath`. */
  changes: { operation: string; path: string; oldPath: string | null }[]
  /** A unified diff: the agent's in v2, if it sent one, and one made from the two texts in v1. */
  patch: string | null
  /** The text before, which only v1 sends, and not for a new file. */
  oldText: string | null
  /** The text after, which only v1 sends. */
  newText: string | null
}

const CONTEXT_LINES = 3

const textOrNull = (value: unknown) => (typeof value === "string" ? value : null)

/** One hunk, from the first line that differs to the last. */
function hunk(oldText: string, newText: string): string {
  const before = oldText.match(/[^\n]*\n|[^\n]+/g) ?? []
  const after = newText.match(/[^\n]*\n|[^\n]+/g) ?? []
  const shorter = Math.min(before.length, after.length)
  let head = 0
  while (head < shorter && before[head] === after[head]) head++
  let tail = 0
  while (tail < shorter - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++

  const start = Math.max(0, head - CONTEXT_LINES)
  const trailing = before.slice(before.length - tail).slice(0, CONTEXT_LINES)
  const range = (lines: string[]) => {
    const length = lines.length - tail + trailing.length - start
    return `${length === 0 ? start : start + 1},${length}`
  }
  const marked = (mark: string, lines: string[]) =>
    lines.map((line) => mark + line + (line.endsWith("\n") ? "" : "\n\\ No newline at end of file\n")).join("")
  return [
    `@@ -${range(before)} +${range(after)} @@\n`,
    marked(" ", before.slice(start, head)),
    marked("-", before.slice(head, before.length - tail)),
    marked("+", after.slice(head, after.length - tail)),
    marked(" ", trailing),
  ].join("")
}

/** Reads a diff of either ACP version. */
export function readDiff(entry: GivenDiff): ReadableDiff {
  const diff: Meta = entry
  if (Array.isArray(diff.changes)) {
    const changes = diff.changes.filter(isObject).map((change) => ({
      operation: textOrNull(change.operation) ?? "modify",
      path: textOrNull(change.path) ?? "",
      oldPath: textOrNull(change.oldPath),
    }))
    return { changes, patch: isObject(diff.patch) ? textOrNull(diff.patch.text) : null, oldText: null, newText: null }
  }
  const path = textOrNull(diff.path) ?? ""
  const oldText = textOrNull(diff.oldText)
  const newText = textOrNull(diff.newText) ?? ""
  // v1 cannot tell an empty file from none, so codex and gemini add the operation in `_meta.kind`.
  const kind = isObject(diff._meta) ? diff._meta.kind : undefined
  const operation = kind === "add" || kind === "delete" ? kind : oldText === null ? "add" : "modify"
  const header = `--- ${operation === "add" ? "/dev/null" : path}\n+++ ${operation === "delete" ? "/dev/null" : path}\n`
  const patch = (oldText ?? "") === newText ? null : header + hunk(oldText ?? "", newText)
  return { changes: [{ operation, path, oldPath: null }], patch, oldText, newText }
}
