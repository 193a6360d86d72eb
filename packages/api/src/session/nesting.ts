/** Puts tools under their parents, without recursion, since nothing bounds the depth. */

import type { FoldPolicy, Item, ToolEntry, ToolItem } from "./types.js"

/** A tool's place in the tree. */
export interface ToolNode {
  tool: ToolItem
  entry: ToolEntry
  /** What the policy said, whether or not there is such a tool. */
  parentId: string | null
  nested: boolean
}

export const sameMembers = <T>(a: readonly T[], b: readonly T[]) =>
  a.length === b.length && a.every((member, i) => member === b[i])

/** The tools by id. An entry of `former` is used again if neither it nor anything under it has changed. */
export function nest(items: readonly Item[], policy: FoldPolicy, former?: Map<string, ToolNode>) {
  const nodes = new Map<string, ToolNode>()
  /** The tools that have given up each id, oldest first. */
  const renamed = new Map<string, ToolNode[]>()
  for (const tool of items) {
    if (tool.kind !== "tool") continue
    const node = { tool, entry: tool as ToolEntry, parentId: policy.parentOf?.(tool) ?? null, nested: false }
    nodes.set(tool.id, node)
    if (tool.formerId === undefined) continue
    const namesakes = renamed.get(tool.formerId) ?? []
    namesakes.push(node)
    renamed.set(tool.formerId, namesakes)
  }
  // The tool that had the id in the child's turn, or else the first to have it.
  const parentOf = ({ parentId, tool }: ToolNode) => {
    if (parentId === null) return undefined
    const isThere = (node: ToolNode) => (node.tool.turn ?? 0) <= (tool.turn ?? 0)
    const newest = nodes.get(parentId)
    const namesakes = renamed.get(parentId)
    if (!namesakes || (newest && isThere(newest))) return newest
    return namesakes.findLast(isThere) ?? namesakes[0]
  }
  const families = new Map<ToolNode | undefined, { children: ToolNode[]; unbuilt: number }>()
  for (const node of nodes.values()) {
    const parent = parentOf(node)
    if (!parent) continue
    const family = families.get(parent) ?? { children: [], unbuilt: 0 }
    family.unbuilt = family.children.push(node)
    families.set(parent, family)
  }
  const build = (node: ToolNode) => {
    const children = families.get(node)?.children.flatMap((child) => (child.nested ? [child.entry] : [])) ?? []
    const old = former?.get(node.tool.id)
    node.entry =
      old?.tool === node.tool && sameMembers(old.entry.children, children) ? old.entry : { ...node.tool, children }
  }
  // From the leaves up. What is left over is exactly the members of cycles, which stay at the top level.
  const ready = [...nodes.values()].filter((node) => !families.has(node))
  for (const node of ready) {
    build(node)
    const parent = parentOf(node)
    const family = families.get(parent)
    node.nested = parent !== undefined
    if (parent && family && --family.unbuilt === 0) ready.push(parent)
  }
  for (const [node, { unbuilt }] of families) if (node && unbuilt > 0) build(node)
  return nodes
}
