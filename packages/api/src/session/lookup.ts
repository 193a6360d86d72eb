/** Tables that find items without a search. They are derived from `items`, so a session is whole without them. */

import type { Item, ToolItem } from "./types.js"

const FINAL = new Set(["completed", "failed", "cancelled", "interrupted"])

export const isFinal = (status: ToolItem["status"]) => FINAL.has(status)

export class Lookup {
  private readonly positions = new Map<Item["kind"], Map<string, number>>()
  /** The position of each turn's prompt. */
  readonly prompts = new Map<number, number>()
  /** The positions of prompts that await their echo. */
  readonly pending = new Set<number>()
  /** The positions of open tools. */
  readonly open = new Set<number>()

  constructor(items: readonly Item[]) {
    for (const [position, item] of items.entries()) this.add(item, position)
  }

  positionOf(kind: Item["kind"], id: string): number | undefined {
    return this.positions.get(kind)?.get(id)
  }

  add(item: Item, position: number): void {
    const ids = this.positions.get(item.kind)
    if (ids) ids.set(item.id, position)
    else this.positions.set(item.kind, new Map([[item.id, position]]))
    if (item.kind === "tool" && !isFinal(item.status)) this.open.add(position)
    if (item.kind !== "user") return
    if (item.echo === "pending") this.pending.add(position)
    if (typeof item.turn === "number") this.prompts.set(item.turn, position)
  }

  remove(item: Item, position: number): void {
    this.positions.get(item.kind)?.delete(item.id)
    this.open.delete(position)
    this.pending.delete(position)
    if (item.kind === "user" && typeof item.turn === "number") this.prompts.delete(item.turn)
  }
}

/** What successive versions of one `items` array share, so that each builds on the work done for the last. */
export interface Lineage {
  /** The version that `lookup` describes. Any other has to build its own. */
  newest: readonly Item[]
  lookup?: Lookup | undefined
  /** Before this position, `newest` has the same items as the version whose turns were read last. */
  changedFrom: number
}

const lineages = new WeakMap<readonly Item[], Lineage>()

export function lineageOf(items: readonly Item[]): Lineage {
  let lineage = lineages.get(items)
  if (!lineage) {
    lineage = { newest: items, changedFrom: 0 }
    lineages.set(items, lineage)
  }
  return lineage
}

/** Makes `items`, which `lookup` describes, the newest version of the lineage. */
export function extend(lineage: Lineage, items: readonly Item[], lookup: Lookup): void {
  lineage.newest = items
  lineage.lookup = lookup
  lineages.set(items, lineage)
}
