/** When turns begin and end, and which turn an item belongs to. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { cancelGuessedTools, closeTools } from "./closing.js"
import type { Draft } from "./draft.js"
import { metaField, write } from "./json.js"
import { list, maybe, object, tagged, text, variant } from "./shapes.js"
import type { Item, MessageItem, Session, TurnError, TurnRecord } from "./types.js"

export const currentTurn = (draft: Draft) => draft.records.length - 1

export const isOpen = (draft: Draft, turn = currentTurn(draft)) => draft.records[turn]?.endedAt === null

/** The lowest number that the turn of a prompt can get which goes to the agent now. It may join work that has no prompt. */
export function nextTurn({ turnRecords = [], items }: Session): number {
  const last = turnRecords.length - 1
  if (turnRecords[last]?.endedAt !== null || turnRecords[last]?.opener !== "state") return last + 1
  return items.findLast((item) => item.kind === "user")?.turn === last ? last + 1 : last
}

export function currentPrompt(draft: Draft): MessageItem | undefined {
  return draft.session.items[draft.lookup.prompts.get(currentTurn(draft)) ?? -1] as MessageItem | undefined
}

/** Whether the runtime made this, which it does to prompts only for a v1 agent. */
export const isSynthetic = (value: { _meta?: unknown } | undefined) =>
  metaField(value?._meta, "alwith", "synthetic") === true

/** The prompts that await their echo, oldest first. */
export function pendingPrompts(draft: Draft): MessageItem[] {
  return [...draft.lookup.pending].sort((a, b) => a - b).map((position) => draft.session.items[position] as MessageItem)
}

/** The newest item of the current turn. Prompts that wait in the queue do not count. */
export function lastOfTurn(draft: Draft): Item | undefined {
  const { items } = draft.session
  let position = items.length - 1
  while (items[position]?.turn === null) position--
  const last = items[position]
  return (last?.turn ?? currentTurn(draft)) === currentTurn(draft) ? last : currentPrompt(draft)
}

export const hasOutput = (draft: Draft) => (lastOfTurn(draft)?.kind ?? "user") !== "user"

/** Whether the open turn is one that no `idle` will end: a greeting, or the last turn of a replay. */
function isLoose(draft: Draft): boolean {
  const opener = draft.records.at(-1)?.opener
  return (opener === "output" || opener === "replay") && isOpen(draft) && draft.session.state === "idle"
}

/** Whether the open turn is only a prompt that the agent has not reacted to. */
export const isUnstarted = (draft: Draft) =>
  draft.session.state === "idle" && currentPrompt(draft)?.echo === "pending" && !hasOutput(draft)

function nextInQueue(draft: Draft): MessageItem | undefined {
  if (draft.session.restoring || draft.lookup.pending.size === 0) return undefined
  return pendingPrompts(draft).find((prompt) => prompt.turn === null)
}

function begin(draft: Draft, opener: TurnRecord["opener"]): number {
  const turn = draft.records.length
  draft.putRecord(turn, { opener, endedAt: null, usage: null, stopReason: null, error: null, echoId: null })
  const { notices } = draft.session
  if (notices?.length) {
    patchRecord(draft, { notices })
    draft.set("notices", [])
  }
  draft.set("error", null)
  return turn
}

/** Begins the turn of the first prompt in the queue, if there is one. */
function beginNext(draft: Draft): boolean {
  const prompt = nextInQueue(draft)
  if (prompt) draft.patch(prompt, { turn: begin(draft, "prompt") })
  return prompt !== undefined
}

export function patchRecord(draft: Draft, changes: Partial<TurnRecord>): void {
  draft.putRecord(currentTurn(draft), { ...(draft.records.at(-1) as TurnRecord), ...changes })
}

/** Ends the open turn where no `idle` does. */
function endQuietly(draft: Draft): void {
  closeTools(draft, "completed")
  patchRecord(draft, { endedAt: draft.nextTime })
}

/** Gives the first prompt in the queue its turn, unless another is under way. */
export function advanceQueue(draft: Draft): void {
  const loose = isLoose(draft)
  if ((isOpen(draft) && !loose) || draft.session.state !== "idle" || !nextInQueue(draft)) return
  if (loose) endQuietly(draft)
  beginNext(draft)
}

/** The turn for something new from the agent. With no turn open or due, that is the one that ended last. */
export function turnForOutput(draft: Draft): number {
  advanceQueue(draft)
  if (draft.records.length === 0)
    begin(draft, draft.session.restoring ? "replay" : draft.partial ? "earlier" : "output")
  return currentTurn(draft)
}

/** The fields that every new item from the agent starts with. */
export function arrival(draft: Draft, id: string, turn = turnForOutput(draft)) {
  return { id, at: draft.nextTime, replayed: draft.session.restoring, _meta: null, turn }
}

/** The turn for a user message that the agent reports. */
export function turnForPrompt(draft: Draft): number {
  const { state, restoring } = draft.session
  if (isOpen(draft)) {
    const prompt = currentPrompt(draft)
    if (!prompt && (draft.records.at(-1)?.opener === "state" || !hasOutput(draft))) return currentTurn(draft)
    if (prompt?.echo === "pending" && !hasOutput(draft)) {
      // The agent took another message first, so ours goes back in the queue.
      draft.patch(prompt, { turn: null })
      return currentTurn(draft)
    }
    // A message that steers running work leaves its tools running.
    if (state === "idle" || restoring) endQuietly(draft)
    else patchRecord(draft, { endedAt: draft.nextTime, steered: true })
  }
  return begin(draft, restoring ? "replay" : "prompt")
}

function work(draft: Draft, state: "running" | "requires_action"): void {
  if (isLoose(draft) && hasOutput(draft)) endQuietly(draft)
  if (!isOpen(draft) && !beginNext(draft)) begin(draft, "state")
  draft.set("state", state)
}

function finish(draft: Draft, ending: Pick<TurnRecord, "usage" | "stopReason" | "error">): void {
  const { usage, stopReason, error } = ending
  if (!isOpen(draft)) {
    if (draft.session.state === "idle") return
    begin(draft, "state")
  }
  // An agent says a bare `idle` after resuming, which may cross with a prompt.
  if (stopReason === null && isUnstarted(draft)) return
  closeTools(draft, error ? "interrupted" : stopReason === "cancelled" ? "cancelled" : "completed")
  patchRecord(draft, { endedAt: draft.nextTime, usage, stopReason, error })
  const prompt = currentPrompt(draft)
  if (prompt && usage) write(draft.table("turnUsage"), prompt.id, usage)
  draft.set("state", "idle")
  draft.set("lastTurnUsage", usage)
  draft.set("lastStopReason", stopReason)
  draft.set("error", error)
}

/** A session that was stored without the field stays the same object. */
function setStateUnknown(draft: Draft, isUnknown: boolean): void {
  if (isUnknown || draft.session.stateUnknown) draft.set("stateUnknown", isUnknown)
}

export const stateUpdate = variant(
  {
    state: text,
    stopReason: maybe(text),
    usage: maybe(object<acp.Usage>()),
    error: maybe(object<NonNullable<TurnError["error"]>>()),
    background: maybe(list(tagged<acp.BackgroundWork>())),
  },
  (draft, { state, stopReason = null, usage = null, error = null, background, _meta = null }) => {
    draft.set("background", background ?? undefined)
    if (state === "running" || state === "requires_action") work(draft, state)
    else if (state === "idle") {
      const failed = stopReason === "error" || stopReason === "_error"
      finish(draft, { usage, stopReason, error: failed ? { stopReason, error, meta: _meta } : null })
      if (metaField(_meta, "alwith", "cancelled") === true) cancelGuessedTools(draft)
    } else if (state !== "unknown") return
    setStateUnknown(draft, state === "unknown")
  },
)

export function endReplay(draft: Draft): void {
  draft.set("restoring", false)
  if (isOpen(draft) && draft.session.state === "idle" && !isUnstarted(draft)) endQuietly(draft)
}

export function interrupt(draft: Draft): void {
  closeTools(draft, "interrupted", true)
  if (isOpen(draft) && !isUnstarted(draft)) patchRecord(draft, { endedAt: draft.nextTime })
  draft.set("state", "idle")
  setStateUnknown(draft, false)
  if (draft.session.background) draft.set("background", [])
}
