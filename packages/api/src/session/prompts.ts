/** Shows the user's message at once, and matches it with the agent's copy. */

import type { ContentBlock } from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { isEmpty, textOf } from "./content.js"
import type { Draft } from "./draft.js"
import { same, write } from "./json.js"
import {
  advanceQueue,
  currentPrompt,
  hasOutput,
  isOpen,
  isSynthetic,
  patchRecord,
  pendingPrompts,
  turnForPrompt,
} from "./lifecycle.js"
import type { Item, LocalPrompt, MessageItem } from "./types.js"

type Added = MessageItem & { local: LocalPrompt }

export function findAdded(items: readonly Item[], localId: string): Added | undefined {
  return items.findLast((item): item is Added => item.kind === "user" && item.local?.id === localId)
}

export function add(draft: Draft, content: readonly ContentBlock[], id: string, messageId: string | null = null): void {
  if (draft.find("user", id)) return
  const local = { id, content: [...content], messageId, shown: true }
  const item = { id, at: draft.nextTime, replayed: false, _meta: null, turn: null }
  draft.push({ ...item, kind: "user", content: local.content, echo: "pending", local })
  advanceQueue(draft)
}

/** Takes back a prompt that the agent has not echoed. */
export function withdraw(draft: Draft, localId: string): void {
  const prompt = findAdded(draft.session.items, localId)
  if (prompt?.echo !== "pending") return
  const unstarted = prompt === currentPrompt(draft) && isOpen(draft) && !hasOutput(draft)
  if (unstarted && draft.session.state === "idle") draft.set("turnRecords", draft.records.slice(0, -1))
  discard(draft, prompt)
}

function discard(draft: Draft, prompt: MessageItem): void {
  if (Object.hasOwn(draft.session.turnUsage, prompt.id)) delete draft.table("turnUsage")[prompt.id]
  draft.remove(prompt)
}

/** Replaces prompts whose ids may change, and files their usage under the new ones. */
function rewrite(draft: Draft, ...pairs: [prompt: MessageItem, next: MessageItem][]): void {
  draft.replaceAt(
    pairs.map(([prompt, next]) => [draft.positionOf("user", prompt.id), same(prompt, next) ? prompt : next]),
  )
  for (const [{ id }] of pairs) if (Object.hasOwn(draft.session.turnUsage, id)) delete draft.table("turnUsage")[id]
  for (const [, { id, turn }] of pairs) {
    const usage = draft.records[turn ?? -1]?.usage
    if (usage) write(draft.table("turnUsage"), id, usage)
  }
}

const begins = (prompt: MessageItem, content: readonly ContentBlock[]) =>
  textOf(prompt.content).startsWith(textOf(content))

/** Whether this is a v1 agent's own echo of a prompt that the runtime has echoed for it. */
export function repeatsSynthetic(draft: Draft, id: string | null, content: readonly ContentBlock[]): boolean {
  const prompt = currentPrompt(draft)
  if (!prompt || !isSynthetic(prompt)) return false
  const { echoId } = draft.records.at(-1) ?? {}
  if (typeof echoId === "string") return echoId === (id ?? "") && (id !== null || isOpen(draft))
  // An empty frame could begin any message, so the next one decides.
  if (content.every(isEmpty)) return true
  const repeats = (isOpen(draft) && !hasOutput(draft)) || begins(prompt, content)
  if (repeats) patchRecord(draft, { echoId: id ?? "" })
  return repeats
}

/** The pending prompts that a message could be the copy of, for all that their receipts say. */
function unclaimed(draft: Draft): MessageItem[] {
  return draft.session.restoring ? [] : pendingPrompts(draft).filter((prompt) => prompt.local?.messageId == null)
}

const isAwaited = (draft: Draft, { turn }: MessageItem) => typeof turn !== "number" || isOpen(draft, turn)

/**
 * Lets a new message from the agent take the place of the pending prompt that it matches. `named` is a pending prompt
 * whose local id the agent used.
 */
export function adopt(draft: Draft, id: string | null, content: readonly ContentBlock[], named?: MessageItem) {
  if (draft.lookup.pending.size === 0) return undefined
  const candidates = id === null && !draft.session.restoring ? pendingPrompts(draft) : unclaimed(draft)
  const prompt =
    named ??
    pendingPrompts(draft).find((each) => id !== null && each.local?.messageId === id) ??
    candidates.find((each) => isAwaited(draft, each)) ??
    // A prompt whose turn went by without an echo is not the match for whatever comes next.
    candidates.find((each) => each === currentPrompt(draft) && begins(each, content))
  if (!prompt) return undefined
  const local = prompt.local ?? { id: prompt.id, content: prompt.content, messageId: null, shown: true }
  const turn = prompt.turn ?? turnForPrompt(draft)
  const adopted: MessageItem = { ...prompt, id: id ?? prompt.id, echo: "adopted", turn, local }
  rewrite(draft, [prompt, adopted])
  return adopted
}

/** What `from` holds of the agent's (its copy, or the want of one), in the place of the added prompt `place`. */
function moved(from: MessageItem, place: Added): MessageItem {
  const shown = from.local?.shown ?? from.content.length === 0
  const pending = from.echo === "pending"
  return {
    ...from,
    id: pending || from.id === from.local?.id ? place.local.id : from.id,
    at: place.at,
    content: shown ? place.local.content : from.content,
    echo: pending ? "pending" : "adopted",
    local: { ...place.local, shown },
  }
}

/** The agent's copy alone, without the prompt that it was mistaken for. */
function disowned({ local, ...copy }: Added): MessageItem {
  return { ...copy, echo: null, content: local.shown ? [] : copy.content }
}

/** Records a receipt, and undoes any match by age that it proves wrong. */
export function acknowledge(draft: Draft, localId: string, messageId: string): void {
  const found = findAdded(draft.session.items, localId)
  if (!found || found.local.messageId !== null) return
  const prompt = { ...found, local: { ...found.local, messageId } }
  const mistaken = prompt.id !== localId && prompt.id !== messageId
  const copy = draft.find("user", messageId)
  const other = copy ?? (mistaken ? unclaimed(draft).find((each) => isAwaited(draft, each)) : undefined)

  if (other === found || (!other && !mistaken)) {
    rewrite(draft, [found, prompt.echo === "adopted" ? { ...prompt, id: messageId } : prompt])
  } else if (other?.local) {
    const [here, there] = [moved(other, prompt), moved(prompt, other as Added)]
    // A local id that the agent has since used for a message cannot be taken back.
    const isTaken = ({ id }: MessageItem) => id !== found.id && id !== other.id && draft.find("user", id)
    if (here.id === there.id || isTaken(here) || isTaken(there)) rewrite(draft, [found, prompt])
    else rewrite(draft, [found, here], [other, there])
  } else if (other) {
    if (mistaken) rewrite(draft, [found, disowned(prompt)])
    else discard(draft, found)
    rewrite(draft, [other, moved(other, { ...prompt, at: other.at })])
  } else {
    rewrite(draft, [found, disowned(prompt)])
    add(draft, prompt.local.content, localId, messageId)
  }
}
