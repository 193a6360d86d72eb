/** The changes that a tool makes to files. */

import { type DiffEntry, type ReadableDiff, readDiff } from "@alwith/api"
import { formatPatch, parsePatch, type StructuredPatch, structuredPatch } from "diff"
import { createElement, Fragment, memo } from "react"
import { Verbatim } from "./Code"
import { Patch } from "./Patch"
import { t } from "./words"

type Change = ReadableDiff["changes"][number]

export const Diff = memo(({ entry, cwd }: { entry: DiffEntry; cwd: string }) => {
  const diff = readDiff(entry)
  const local = (path: string) => (path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path)
  const files = filesOf(diff)
  const patches = new Map<Change, string>()
  const unlisted: Change[] = []
  for (const file of files ?? []) {
    const change = changeOf(file, diff.changes, local) ?? { operation: "modify", path: nameOf(file), oldPath: null }
    if (!diff.changes.includes(change)) unlisted.push(change)
    const patch = formatPatch(file)
    const former = patches.get(change)
    patches.set(change, former ? former + patch.slice(patch.search(/^@@/m)) : patch)
  }
  const drawn = [...diff.changes, ...unlisted].map((change) =>
    createElement(Patch, {
      path: change.oldPath ? `${local(change.oldPath)} → ${local(change.path)}` : local(change.path),
      patch: patches.get(change) ?? "",
      note: change.operation === "delete" ? t.deleted : change.operation === "add" ? t.added : undefined,
    }),
  )
  return createElement(Fragment, null, ...drawn, !files && <Verbatim text={diff.patch ?? ""} label={t.copyDiff} />)
})

/** Null for a patch that cannot be read. */
function filesOf({ changes, patch, oldText, newText }: ReadableDiff): StructuredPatch[] | null {
  if (!patch) return []
  const path = changes[0]?.path ?? ""
  // Comparing the texts gives tighter hunks than the SDK's patch, which is the fallback when that takes too long.
  const options = { context: 3, timeout: 30 }
  const compared =
    newText !== null && structuredPatch(path, path, oldText ?? "", newText, undefined, undefined, options)
  if (compared) return [compared]
  try {
    const files = parsePatch(patch).filter((file) => file.hunks.length > 0)
    return files.length > 0 ? files : null
  } catch {
    return null
  }
}

function nameOf({ oldFileName, newFileName }: StructuredPatch): string {
  return (newFileName === "/dev/null" ? oldFileName : newFileName) ?? ""
}

/** A patch names a file by its whole path, or from some folder above it, with or without git's `a/` and `b/`. */
function changeOf(file: StructuredPatch, changes: Change[], local: (path: string) => string): Change | undefined {
  const name = nameOf(file)
  const bare = name.replace(/^[ab]\//, "")
  const hasPrefixes = file.oldFileName !== file.newFileName
  const tests = [
    (path: string) => [path, local(path)].includes(hasPrefixes ? bare : name),
    (path: string) => [path, local(path)].includes(hasPrefixes ? name : bare),
    (path: string) => name === "" || `/${path}`.endsWith(`/${bare}`),
  ]
  return tests.map((test) => changes.filter(({ path }) => test(path))).find((found) => found.length === 1)?.[0]
}
