/** A session being changed. Each part is copied when first written, so a run of updates pays for one copy. */

import { type Changes, copied, merged, patched, same, write } from "./json.js"
import { extend, isFinal, type Lineage, Lookup, lineageOf } from "./lookup.js"
import type { FoldPolicy, Item, MessageItem, Meta, Session, Terminal, TurnRecord } from "./types.js"

type ItemOf<Kind> = Kind extends MessageItem["kind"] ? MessageItem : Extract<Item, { kind: Kind }>

export class Draft {
  /** The result so far; the very session that was given, until something changes. */
  session: Session
  /** The time of the update in hand. The clock is read once, and only if needed. */
  time: number | undefined
  /** Whether the updates begin in the middle of a history. */
  partial = false
  /** Lists that this draft made and may therefore grow in place. Only worth keeping for a run of updates. */
  grown: Set<unknown[]> | undefined
  readonly policy: FoldPolicy
  private readonly base: Session
  private readonly lineage: Lineage

  constructor(session: Session, policy: FoldPolicy) {
    this.base = this.session = session
    this.policy = policy
    this.lineage = lineageOf(session.items)
  }

  get now(): number {
    this.time ??= this.policy.now?.() ?? Date.now()
    return this.time
  }

  /** Now, or just after the last item if that is later. */
  get nextTime(): number {
    return Math.max(this.now, (this.session.items.at(-1)?.at ?? -Infinity) + 1)
  }

  get lookup(): Lookup {
    const { lineage } = this
    const { items } = this.session
    if (lineage.newest !== items || !lineage.lookup) {
      lineage.newest = items
      lineage.lookup = new Lookup(items)
      lineage.changedFrom = 0
    }
    return lineage.lookup
  }

  get records(): readonly TurnRecord[] {
    return this.session.turnRecords ?? []
  }

  set<Key extends keyof Session>(key: Key, value: Session[Key] | undefined): void {
    if (value !== undefined && !same(this.session[key], value)) this.writable()[key] = value
  }

  find<Kind extends Item["kind"]>(kind: Kind, id: string): ItemOf<Kind> | undefined {
    return this.session.items[this.positionOf(kind, id)] as ItemOf<Kind> | undefined
  }

  /** An id that no item of this kind has. */
  freshId(kind: Item["kind"]): string {
    let number = this.session.items.length
    while (this.find(kind, `item:${number}`)) number++
    return `item:${number}`
  }

  push(item: Item): void {
    const position = this.items(this.session.items.length).push(item) - 1
    this.lookup.add(item, position)
  }

  /** Puts `next` in the place of `item`, which may have another id. */
  replace<T extends Item>(item: T, next: T): void {
    if (next !== item) this.replaceAt([[this.positionOf(item.kind, item.id), next]])
  }

  patch<T extends Item>(item: T, changes: Changes<NoInfer<T>>): void {
    this.replace(item, patched(item, changes))
  }

  /** Replaces several items in one step, so that they can trade ids. */
  replaceAt(changes: [position: number, next: Item][]): void {
    const items = this.items(Math.min(...changes.map(([position]) => position)))
    const { lookup } = this
    for (const [position, next] of changes) {
      const item = items[position] as Item
      if (next.kind === "user" || next.id !== item.id) lookup.remove(item, position)
    }
    for (const [position, next] of changes) {
      const isRenamed = next.id !== items[position]?.id
      items[position] = next
      if (next.kind === "user" || isRenamed) lookup.add(next, position)
      else if (next.kind === "tool") lookup.open[isFinal(next.status) ? "delete" : "add"](position)
    }
  }

  remove(item: Item): void {
    const position = this.positionOf(item.kind, item.id)
    const items = this.items(position)
    const moved = items.splice(position)
    for (const [offset, each] of moved.entries()) this.lookup.remove(each, position + offset)
    for (const each of moved.slice(1)) this.push(each)
  }

  positionOf(kind: Item["kind"], id: string): number {
    const { items } = this.session
    const last = items[items.length - 1]
    return last?.id === id && last.kind === kind ? items.length - 1 : (this.lookup.positionOf(kind, id) ?? -1)
  }

  putRecord(turn: number, record: TurnRecord): void {
    const session = this.writable()
    if (!session.turnRecords || session.turnRecords === this.base.turnRecords) session.turnRecords = [...this.records]
    session.turnRecords[turn] = record
  }

  putTerminal(terminal: Terminal): void {
    write(this.table("terminals"), terminal.id, terminal)
  }

  /** One of the session's records by id, ready to be written. */
  table<Key extends "terminals" | "turnUsage">(key: Key): Session[Key] {
    const session = this.writable()
    if (session[key] === this.base[key]) session[key] = copied(session[key])
    return session[key]
  }

  /** A list with the same members that may be written. */
  growable<T>(list: T[]): T[] {
    if (this.grown?.has(list)) return list
    const copy = list.slice()
    this.grown?.add(copy)
    return copy
  }

  /** An item's `_meta` after a frame that patches the item. */
  metaAfter(meta: Meta | null, patch: Meta | null | undefined): Meta | null {
    if (!patch) return patch === null ? null : meta
    const next = merged(meta, patch, this.policy.meta === "top-level" ? 1 : undefined)
    if (Object.keys(next).length === 0) return null
    return same(meta, next) ? meta : next
  }

  /** An item's `_meta` after a chunk, which cannot clear it. */
  metaAfterChunk(meta: Meta | null, patch: Meta | null | undefined): Meta | null {
    return patch && this.policy.meta !== "top-level" ? this.metaAfter(meta, patch) : meta
  }

  private writable(): Session {
    if (this.session === this.base) this.session = { ...this.base }
    return this.session
  }

  /** The items, ready to be written from this position on. */
  private items(from: number): Item[] {
    const session = this.writable()
    if (session.items === this.base.items) {
      const { lookup } = this
      session.items = session.items.slice()
      extend(this.lineage, session.items, lookup)
    }
    this.lineage.changedFrom = Math.min(this.lineage.changedFrom, from)
    return session.items
  }
}
