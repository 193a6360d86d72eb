/** Closes the tools that an agent left open. */

import type { Draft } from "./draft.js"
import { isFinal } from "./lookup.js"
import type { Meta, ToolItem } from "./types.js"

/** Tells whether a tool goes on after its turn, by itself or under an open tool that does. */
function survivors(draft: Draft): (tool: ToolItem) => boolean {
  const { policy } = draft
  const reported = (type: string, key: string) =>
    new Set(
      (draft.session.background as Meta[] | undefined)?.flatMap((work) =>
        work.type === type && typeof work[key] === "string" ? [work[key] as unknown] : [],
      ),
    )
  const tools = reported("tool_call", "toolCallId")
  const terminals = reported("terminal", "terminalId")
  const outlives = (tool: ToolItem) =>
    tools.has(tool.id) ||
    (tool.content as Meta[]).some((entry) => entry.type === "terminal" && terminals.has(entry.terminalId)) ||
    policy.outlivesTurn?.(tool) === true

  const verdicts = new Map<string, boolean>()
  return (start) => {
    const chain: string[] = []
    let survives = false
    for (let tool: ToolItem | undefined = start; tool && !survives; ) {
      const known = verdicts.get(tool.id)
      if (known !== undefined) {
        survives = known
        break
      }
      // Noted before going up, so that a cycle ends here.
      verdicts.set(tool.id, false)
      chain.push(tool.id)
      survives = !isFinal(tool.status) && outlives(tool)
      const parent: unknown = policy.parentOf?.(tool)
      tool = typeof parent === "string" ? draft.find("tool", parent) : undefined
    }
    for (const id of chain) verdicts.set(id, survives)
    return survives
  }
}

/** Gives `status` to the open tools, as a guess. Background work is spared unless `all` is set. */
export function closeTools(draft: Draft, status: ToolItem["status"], all = false): void {
  if (draft.lookup.open.size === 0) return
  const open = [...draft.lookup.open].map((position) => draft.session.items[position] as ToolItem)
  const survives = all ? () => false : survivors(draft)
  for (const tool of open.filter((tool) => !survives(tool))) {
    draft.patch(tool, { status, endedAt: Math.max(draft.now, tool.at), guessed: true })
  }
}

/** The turn was cancelled, whatever its stop reason says, so the tools that it left open did not complete. */
export function cancelGuessedTools(draft: Draft): void {
  const { items } = draft.session
  const before = items.findLastIndex((item) => item.kind === "tool" && item.turn !== draft.records.length - 1)
  for (const item of items.slice(before + 1)) {
    if (item.kind === "tool" && item.guessed && item.status === "completed") draft.patch(item, { status: "cancelled" })
  }
}
