/** Groups a session's items into turns, keeping the identity of every turn and entry that has not changed. */

import { read } from "./json.js"
import { type Lineage, lineageOf } from "./lookup.js"
import { nest, sameMembers, type ToolNode } from "./nesting.js"
import type { FoldPolicy, Item, MessageItem, Session, Turn, TurnEntry } from "./types.js"

/** The last result for a lineage, and what it was derived from. */
interface View {
  session: Session
  parentOf: FoldPolicy["parentOf"]
  tools: Map<string, ToolNode>
  /** The group of the item at each position. */
  groups: Group[]
  turns: Turn[]
}

interface Group {
  /** The turn's number. Groups that have none sort between those that do, or last. */
  rank: number
  prompt: MessageItem | null
  entries: TurnEntry[]
  startedAt: number
  /** Its place among the turns. */
  index: number
}

const views = new WeakMap<Lineage, View>()

/** Sorts items into groups. Those written by hand have no `turn`, and start a group at each user message. */
function grouped(items: readonly Item[], tools: Map<string, ToolNode>) {
  const all: Group[] = []
  const numbered = new Map<number, Group>()
  let latest: Group | undefined
  const groups = items.map((item) => {
    const { turn } = item
    const prompts = item.kind === "user"
    let group = typeof turn === "number" ? numbered.get(turn) : undefined
    if (!prompts && (turn == null || (turn === 0 && numbered.size === 0))) group = latest
    if (!group) {
      const rank = turn === null ? Number.MAX_VALUE : (turn ?? Math.floor(latest?.rank ?? -1) + 0.5)
      group = { rank, prompt: null, entries: [], startedAt: item.at, index: -1 }
      all.push(group)
    }
    if (typeof turn === "number") {
      group.rank = turn
      numbered.set(turn, group)
    }
    if (turn !== null) latest = group
    const node = item.kind === "tool" ? tools.get(item.id) : undefined
    if (prompts && !group.prompt) group.prompt = item
    else if (!node?.nested) group.entries.push(node?.entry ?? (item as TurnEntry))
    return group
  })
  const shown = all.filter((group) => group.prompt || group.entries.length > 0).sort((a, b) => a.rank - b.rank)
  return { groups, shown }
}

function derive(session: Session, policy: FoldPolicy, former: View | undefined): View {
  const tools = nest(session.items, policy, former?.tools)
  const { groups, shown } = grouped(session.items, tools)
  const formerTurns = new Map(former?.turns.map((turn) => [turn.prompt ?? turn.entries[0], turn]))
  const turns = shown.map((group, index): Turn => {
    group.index = index
    const { prompt, entries, startedAt } = group
    const record = session.turnRecords?.[group.rank]
    const usage = (prompt && read(session.turnUsage, prompt.id)) ?? record?.usage ?? null
    const { endedAt = null, stopReason = null, error = null } = record ?? {}
    const old = formerTurns.get(prompt ?? entries[0])
    const unchanged =
      old &&
      sameMembers(old.entries, entries) &&
      sameMembers<unknown>(
        [old.usage, old.startedAt, old.endedAt, old.stopReason, old.error],
        [usage, startedAt, endedAt, stopReason, error],
      )
    return unchanged ? old : { prompt, entries, usage, startedAt, endedAt, stopReason, error }
  })
  const { parentOf } = policy
  return { session, parentOf, tools, groups, turns: former && sameMembers(former.turns, turns) ? former.turns : turns }
}

/**
 * Brings the view up to date if a single entry changed or arrived and the grouping cannot have, as with nearly every
 * frame of a stream. Returns false, with the view untouched, for anything else.
 */
function revise(view: View, session: Session, policy: FoldPolicy): boolean {
  const { items } = session
  const before = view.session.items
  const grew = items.length - before.length
  if (view.parentOf !== policy.parentOf || grew < 0 || grew > 1) return false
  if (view.session.turnRecords !== session.turnRecords || view.session.turnUsage !== session.turnUsage) return false
  if (items === before) return true

  let position = grew ? before.length : -1
  for (let i = 0; i < before.length; i++) {
    if (items[i] === before[i]) continue
    if (position >= 0) return false
    position = i
  }
  const item = items[position]
  if (!item) return true
  const old = before[position]
  const neighbour = old ? position : position - 1
  const group = view.groups[neighbour]
  const turn = view.turns[group?.index ?? -1]
  if (!group || !turn || item.kind === "user" || item.turn !== before[neighbour]?.turn) return false
  if (old && (old.kind !== item.kind || old.id !== item.id || old.at !== item.at)) return false

  const entries = turn.entries.slice()
  if (item.kind === "tool") {
    const node = view.tools.get(item.id)
    if (!old || !node || node.nested || node.parentId !== (policy.parentOf?.(item) ?? null)) return false
    const entry = { ...item, children: node.entry.children }
    entries[entries.lastIndexOf(node.entry)] = entry
    node.tool = item
    node.entry = entry
  } else entries[old ? entries.lastIndexOf(old as TurnEntry) : entries.length] = item
  view.groups[position] = group
  view.turns = view.turns.with(group.index, { ...turn, entries })
  return true
}

/** The session's turns, oldest first; prompts that wait in line come last. Cheap enough to call on every update. */
export function turns(session: Session, policy: FoldPolicy = {}): Turn[] {
  const lineage = lineageOf(session.items)
  let view = views.get(lineage)
  if (view && revise(view, session, policy)) view.session = session
  else {
    view = derive(session, policy, view)
    views.set(lineage, view)
  }
  return view.turns
}
