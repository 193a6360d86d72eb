/** Lays the conversations out as the rows of the sidebar. */

import type { ConversationInfo } from "@alwith/api"
import { folderName } from "../names"
import { folderOf, isCalling, statusOf } from "./list"

/** How many of a folder's conversations show at first, so that a busy folder does not bury the others. */
const FEW = 8

export type Row = { key: string } & (
  | { kind: "folder"; folder: string; name: string; isOpen: boolean }
  | { kind: "conversation"; conversation: ConversationInfo }
  | { kind: "rest"; folder: string; count: number }
)

interface View {
  shown: string | null
  closed: ReadonlySet<string>
  showsAll(folder: string): boolean
}

/** What needs the user comes first, with its folder, and the rest newest first. */
export function rowsOf(conversations: readonly ConversationInfo[], { shown, closed, showsAll }: View): Row[] {
  const urgency = (conversation: ConversationInfo) => Number(statusOf(conversation) === "needsYou")
  const folders = groupBy(
    conversations.toSorted((a, b) => urgency(b) - urgency(a)),
    folderOf,
  )
  const namesakes = groupBy([...folders.keys()], folderName)
  const neverHidden = (conversation: ConversationInfo) =>
    conversation.conversationId === shown || isCalling(conversation) || statusOf(conversation) === "working"

  const rows: Row[] = []
  for (const [folder, all] of folders) {
    const isOpen = !closed.has(folder)
    const isAlone = namesakes.get(folderName(folder))?.length === 1
    const name = isAlone ? folderName(folder) : folder.split(/[\\/]/).filter(Boolean).slice(-2).join("/")
    rows.push({ kind: "folder", key: `folder ${folder}`, folder, name, isOpen })

    let limit = isOpen ? FEW : 0
    if (isOpen && (folders.size === 1 || showsAll(folder))) limit = Infinity
    const visible = all.filter((conversation, index) => index < limit || neverHidden(conversation))
    for (const conversation of visible)
      rows.push({ kind: "conversation", key: conversation.conversationId, conversation })
    const count = all.length - visible.length
    if (isOpen && count > 0) rows.push({ kind: "rest", key: `rest ${folder}`, folder, count })
  }
  return rows
}

function groupBy<Item>(items: Item[], keyOf: (item: Item) => string) {
  const groups = new Map<string, Item[]>()
  for (const item of items) {
    const group = groups.get(keyOf(item))
    if (group) group.push(item)
    else groups.set(keyOf(item), [item])
  }
  return groups
}
