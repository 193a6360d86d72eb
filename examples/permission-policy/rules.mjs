// Which tool calls to allow, which to reject, and which to leave to the user.

import { lstatSync, realpathSync } from "node:fs"
import { dirname, isAbsolute, join, sep } from "node:path"
import { isDiffEntry, isToolCallSubject, readDiff } from "@alwith/api"

/** ACP's kinds of tool: those that work on the files they name, and the rest. */
const FILE_KINDS = ["read", "search", "edit", "delete", "move"]
const KINDS = [...FILE_KINDS, "execute", "fetch", "think", "switch_mode", "other"]

/** Checks the lists that a caller gave. */
export function readRules({ allow = [], reject = [], ...unknown }) {
  const invalid = (message) => Object.assign(new Error(message), { code: -32602 })
  const [stray] = Object.keys(unknown)
  if (stray) throw invalid(`${stray}: unknown field; the rules are allow and reject`)
  for (const [field, list] of Object.entries({ allow, reject })) {
    if (!Array.isArray(list) || !list.every((kind) => KINDS.includes(kind))) {
      throw invalid(`${field}: expected a list of tool kinds, out of ${KINDS.join(", ")}`)
    }
  }
  return { allow, reject }
}

/** Gives "allow", "reject", or null for a request that is the user's to answer. */
export function decide({ allow, reject }, { subject }, cwd) {
  const tool = isToolCallSubject(subject) ? subject.toolCall : null
  const kind = subject?.type === "command" ? "execute" : tool?.kind
  if (reject.includes(kind)) return "reject"
  if (!allow.includes(kind)) return null
  if (!FILE_KINDS.includes(kind)) return "allow"
  try {
    const paths = pathsOf(tool)
    return paths.length > 0 && paths.every((path) => isInside(cwd, path)) ? "allow" : null
  } catch {
    // A link that leads nowhere, a directory that cannot be read, or a malformed request.
    return null
  }
}

function pathsOf({ locations, content }) {
  const changes = (content ?? []).filter(isDiffEntry).flatMap((diff) => readDiff(diff).changes)
  return [...(locations ?? []), ...changes].flatMap(({ path, oldPath }) => (oldPath ? [path, oldPath] : [path]))
}

/** Follows links. A file that is yet to be made is where its nearest ancestor is. */
function isInside(directory, path) {
  if (!isAbsolute(path) || path.split(/[\\/]/).includes("..")) return false
  let existing = join(path, ".")
  while (existing !== dirname(existing) && !lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing)
  return join(realpathSync(existing), sep).startsWith(join(realpathSync(directory), sep))
}
