/**
 * Tells a late update from an id that a later turn uses again. The id then passes to a new item, and the former one
 * stays as it was under another id. The first frame of a turn decides for those that follow it.
 */

import type { Draft } from "./draft.js"
import { read } from "./json.js"
import { currentTurn, isUnstarted, turnForOutput } from "./lifecycle.js"
import { isFinal } from "./lookup.js"
import type { Item, Meta, Terminal, ToolItem } from "./types.js"

/** An id for something that gives up its own. */
function spareId(id: string, turn: number, isTaken: (id: string) => unknown): string {
  let spare = `${id}#${turn}`
  while (isTaken(spare)) spare += "#"
  return spare
}

/** Whether the item's turn is over, and another has begun. */
export const isEarlier = (draft: Draft, item: Item) => typeof item.turn === "number" && item.turn < turnForOutput(draft)

/** The item that a frame with this id is about; none if it is about a new one, which may then take the id. */
export function addressed<T extends Item>(
  draft: Draft,
  kind: T["kind"],
  id: string,
  isReuse: (former: T, isUpdated: boolean) => boolean,
): T | undefined {
  const find = () => draft.find(kind, id) as T | undefined
  const item = find()
  if (!item || !isEarlier(draft, item)) return item
  // Finding the turn may have ended the one before, and closed its tools.
  const former = find() as T
  const turn = currentTurn(draft)
  if (!isReuse(former, former.updatedIn === turn)) {
    if (!isUnstarted(draft)) draft.patch<Item>(former, { updatedIn: turn })
    return find()
  }
  const spare = spareId(id, former.turn ?? 0, (each) => draft.find(kind, each))
  draft.replace(former, { ...former, id: spare, formerId: id })
  return undefined
}

/** A message goes on if the user's words cut into it, or if the agent has yet to take up the next prompt. */
export function reusesMessage(draft: Draft, former: Item, isUpdated: boolean): boolean {
  if (isUpdated) return false
  const isSteered = draft.records.slice(former.turn ?? 0, -1).every((record) => record.steered)
  return !isSteered && !isUnstarted(draft)
}

/** Whether a frame begins another tool. It reads no field that a compact history may leave out. */
export function reusesTool(former: ToolItem, isUpdated: boolean, update: Meta): boolean {
  const { sessionUpdate, status, kind, name } = update
  if (!isFinal(former.status)) return false
  if (former.v1 && sessionUpdate === "tool_call") return true
  if (isUpdated) return false
  const hasStatus = typeof status === "string"
  // In v2 a tool begins with a `tool_call_update`, which may say nothing but its title.
  if (!former.guessed) return hasStatus || (!former.v1 && sessionUpdate === "tool_call_update")
  if (hasStatus && isFinal(status)) return false
  return status === "pending" || typeof kind === "string" || typeof name === "string"
}

const refersTo = (id: string) => (entry: Meta) => entry.type === "terminal" && entry.terminalId === id

/** The terminal that a frame with this id is about. One that has exited, or whose tool gave up its id, is set aside. */
export function addressedTerminal(draft: Draft, id: string): Terminal | undefined {
  const terminal = read(draft.session.terminals, id)
  const turn = currentTurn(draft)
  if (terminal?.turn === undefined || terminal.turn >= turn || terminal.updatedIn === turn) return terminal
  const { items, terminals } = draft.session
  const began = terminal.turn
  const tools = items
    .slice(items.findLastIndex((item) => item.kind === "tool" && (item.turn ?? 0) < began) + 1)
    .filter((item): item is ToolItem => item.kind === "tool" && item.turn !== turn && item.content.some(refersTo(id)))
  if (!terminal.exitStatus && tools.every((tool) => tool.formerId === undefined)) {
    const updated = { ...terminal, updatedIn: turn }
    draft.putTerminal(updated)
    return updated
  }
  const terminalId = spareId(id, began, (each) => read(terminals, each))
  draft.putTerminal({ ...terminal, id: terminalId })
  delete draft.table("terminals")[id]
  for (const tool of tools) {
    draft.patch(tool, {
      content: tool.content.map((entry) => (refersTo(id)(entry) ? { ...entry, terminalId } : entry)),
    })
  }
  return undefined
}
