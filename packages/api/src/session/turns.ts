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
  /** Where among its group's entries the item at each position is, if it is one of them. */
  places: number[]
  /** The ids that tools name as their parents. */
  parentIds: Set<string | null>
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
function grouped({ items, turnRecords = [] }: Session, tools: Map<string, ToolNode>) {
  const all: Group[] = []
  const numbered = new Map<number, Group>()
  const places: number[] = []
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
    places.push(group.entries.length)
    if (prompts && !group.prompt) group.prompt = item
    else if (!node?.nested) group.entries.push(node?.entry ?? (item as TurnEntry))
    return group
  })
  // An agent does not echo a prompt that a hook has blocked, so a notice may be all that a turn has.
  for (const [rank, { notices }] of turnRecords.entries()) {
    const first = notices?.[0]
    if (first && !numbered.has(rank)) all.push({ rank, prompt: null, entries: [], startedAt: first.at, index: -1 })
  }
  const isShown = ({ prompt, entries, rank }: Group) => prompt || entries.length > 0 || turnRecords[rank]?.notices
  const shown = all.filter(isShown).sort((a, b) => a.rank - b.rank)
  return { groups, places, shown }
}

function derive(session: Session, policy: FoldPolicy, former: View | undefined): View {
  const tools = nest(session.items, policy, former?.tools)
  const { groups, places, shown } = grouped(session, tools)
  const formerTurns = new Map(former?.turns.map((turn) => [turn.prompt ?? turn.entries[0] ?? turn.notices, turn]))
  const turns = shown.map((group, index): Turn => {
    group.index = index
    const { prompt, entries, startedAt } = group
    const record = session.turnRecords?.[group.rank]
    const usage = (prompt && read(session.turnUsage, prompt.id)) ?? record?.usage ?? null
    const { endedAt = null, stopReason = null, error = null, notices } = record ?? {}
    const old = formerTurns.get(prompt ?? entries[0] ?? notices)
    const unchanged =
      old &&
      sameMembers(old.entries, entries) &&
      sameMembers<unknown>(
        [old.usage, old.startedAt, old.endedAt, old.stopReason, old.error, old.notices],
        [usage, startedAt, endedAt, stopReason, error, notices],
      )
    return unchanged
      ? old
      : { prompt, entries, usage, startedAt, endedAt, stopReason, error, ...(notices && { notices }) }
  })
  const { parentOf } = policy
  const parentIds = new Set(Array.from(tools.values(), (node) => node.parentId))
  return {
    session,
    parentOf,
    tools,
    groups,
    places,
    parentIds,
    turns: former && sameMembers(former.turns, turns) ? former.turns : turns,
  }
}

/** What a changed or new item is drawn as, unless it may change how tools nest. */
function entryFor(view: View, item: Item, isNew: boolean, policy: FoldPolicy): TurnEntry | undefined {
  if (item.kind !== "tool") return item
  const parentId = policy.parentOf?.(item) ?? null
  const node = view.tools.get(item.id)
  const staysOnTop = isNew
    ? parentId === null && !view.parentIds.has(item.id)
    : node?.nested === false && node.parentId === parentId
  if (!staysOnTop) return undefined
  const entry = { ...item, children: node?.entry.children ?? [] }
  view.tools.set(item.id, { tool: item, entry, parentId, nested: false })
  return entry
}

/**
 * Brings the view up to date if entries changed or arrived and the grouping cannot have changed, as with nearly every
 * frame of a stream. Returns false for anything else, and the view is then only good for deriving the next.
 */
function revise(view: View, session: Session, policy: FoldPolicy, from: number): boolean {
  const { items } = session
  const before = view.session.items
  if (view.parentOf !== policy.parentOf || items.length < before.length) return false
  if (view.session.turnRecords !== session.turnRecords || view.session.turnUsage !== session.turnUsage) return false
  if (items === before) return true

  let { turns } = view
  for (let position = from; position < items.length; position++) {
    if (position < before.length && items[position] === before[position]) continue
    const item = items[position] as Item
    const old = before[position]
    const group = view.groups[old ? position : position - 1]
    let turn = turns[group?.index ?? -1]
    if (!group || !turn || item.kind === "user" || item.turn !== (old ?? items[position - 1])?.turn) return false
    if (old && (old.kind !== item.kind || old.id !== item.id || old.at !== item.at)) return false
    const entry = entryFor(view, item, !old, policy)
    if (!entry) return false

    if (turns === view.turns) turns = turns.slice()
    if (turn === view.turns[group.index]) turn = turns[group.index] = { ...turn, entries: turn.entries.slice() }
    view.groups[position] = group
    const place = view.places[position] ?? turn.entries.length
    view.places[position] = place
    turn.entries[place] = entry
  }
  view.turns = turns
  return true
}

/** The session's turns, oldest first; prompts that wait in the queue come last. Cheap enough to call on every update. */
export function turns(session: Session, policy: FoldPolicy = {}): Turn[] {
  const lineage = lineageOf(session.items)
  let view = views.get(lineage)
  const isNewest = session.items === lineage.newest
  const from = isNewest ? lineage.changedFrom : 0
  lineage.changedFrom = isNewest ? session.items.length : 0
  if (view && revise(view, session, policy, from)) view.session = session
  else {
    view = derive(session, policy, view)
    views.set(lineage, view)
  }
  return view.turns
}
