/** Folds the rarer items: plans, compactions, subagents, messages between sessions, and the unknown. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { appended, isEmpty } from "./content.js"
import type { Draft } from "./draft.js"
import { isObject, resetTo } from "./json.js"
import { arrival, turnForOutput } from "./lifecycle.js"
import { addressed, isEarlier } from "./reuse.js"
import { block, list, maybe, object, shape, text, variant } from "./shapes.js"
import type { CompactionItem, Item, Meta, SessionMessageItem, UnknownItem } from "./types.js"

/** The item of this kind and id, which starts with `fields` if it is new. */
function itemFor<T extends Item>(
  draft: Draft,
  kind: T["kind"],
  id: string,
  fields: Partial<T>,
  isReuse?: (former: T, isUpdated: boolean) => boolean,
): T {
  const existing = isReuse ? addressed(draft, kind, id, isReuse) : (draft.find(kind, id) as T | undefined)
  if (existing) return existing
  const item = { ...arrival(draft, id), kind, ...fields } as T
  draft.push(item)
  return item
}

function putPlan(draft: Draft, plan: acp.PlanUpdateContent, meta: Meta | null | undefined): void {
  const item = itemFor<Item & { kind: "plan" }>(draft, "plan", plan.planId, { plan }, () => true)
  draft.patch(item, { plan, _meta: draft.metaAfter(item._meta, meta) })
}

const planEntries = list(object<acp.PlanEntry>())

const plan = (value: unknown): value is acp.PlanUpdateContent =>
  isObject(value) &&
  text(value.type) &&
  text(value.planId) &&
  (value.type !== "items" || planEntries(value.entries)) &&
  (value.type !== "markdown" || text(value.content))

export const planUpdate = variant({ plan }, (draft, update) => putPlan(draft, update.plan, update._meta))

export const namelessPlan = variant({ entries: planEntries }, (draft, { entries, _meta }) =>
  putPlan(draft, { type: "items", planId: `plan:${turnForOutput(draft)}`, entries }, _meta),
)

export const planRemoved = variant({ planId: text }, (draft, { planId }) => {
  const item = draft.find("plan", planId)
  if (item && !isEarlier(draft, item)) draft.remove(item)
})

const compactionFor = (draft: Draft, id: string) =>
  itemFor<CompactionItem>(
    draft,
    "compaction",
    id,
    { status: "in_progress", summary: [], error: null },
    (former, isUpdated) => !isUpdated && former.status !== "in_progress",
  )

export const compactionUpdate = variant(
  { compactionId: text, status: maybe(text), summary: maybe(list(block)), error: maybe(text) },
  (draft, update) => {
    const item = compactionFor(draft, update.compactionId)
    draft.patch(item, {
      status: resetTo(update.status, "in_progress"),
      summary: resetTo(update.summary, []),
      error: update.error,
      _meta: draft.metaAfter(item._meta, update._meta),
    })
  },
)

export const compactionChunk = variant({ compactionId: text, content: block }, (draft, update) => {
  const item = compactionFor(draft, update.compactionId)
  const _meta = draft.metaAfterChunk(item._meta, update._meta)
  if (isEmpty(update.content)) draft.patch(item, { _meta })
  else draft.replace(item, { ...item, summary: appended(draft, item.summary, update.content), _meta })
})

export const subagentFields = {
  sessionId: text,
  title: maybe(text),
  description: maybe(text),
  cwd: maybe(text),
  state: maybe(shape({ state: text })),
  _meta: maybe(isObject),
}

export const subagentUpdate = variant(subagentFields, (draft, { sessionId, title, description, state, _meta }) => {
  const blank = { sessionId, title: null, description: null, state: null }
  const item = itemFor<Item & { kind: "subagent" }>(draft, "subagent", sessionId, blank)
  draft.patch(item, {
    title,
    description,
    state: state ? state.state : state,
    _meta: draft.metaAfter(item._meta, _meta),
  })
})

const sessionMessageFor = (draft: Draft, id: string) =>
  itemFor<SessionMessageItem>(draft, "message", id, {
    content: [],
    senderSessionId: null,
    recipientSessionId: null,
    senderMessageId: null,
    recipientMessageId: null,
  })

export const sessionMessage = variant(
  {
    messageId: text,
    content: maybe(list(block)),
    senderSessionId: maybe(text),
    recipientSessionId: maybe(text),
    senderMessageId: maybe(text),
    recipientMessageId: maybe(text),
  },
  (draft, update) => {
    const item = sessionMessageFor(draft, update.messageId)
    draft.patch(item, {
      content: resetTo(update.content, []),
      senderSessionId: update.senderSessionId,
      recipientSessionId: update.recipientSessionId,
      senderMessageId: update.senderMessageId,
      recipientMessageId: update.recipientMessageId,
      _meta: draft.metaAfter(item._meta, update._meta),
    })
  },
)

export const sessionMessageChunk = variant({ messageId: text, content: block }, (draft, update) => {
  const item = sessionMessageFor(draft, update.messageId)
  const _meta = draft.metaAfterChunk(item._meta, update._meta)
  if (isEmpty(update.content)) draft.patch(item, { _meta })
  else draft.replace(item, { ...item, content: appended(draft, item.content, update.content), _meta })
})

export function unknownUpdate(draft: Draft, update: UnknownItem["update"]): void {
  const _meta = isObject(update._meta) ? draft.metaAfter(null, update._meta) : null
  draft.push({ ...arrival(draft, draft.freshId("unknown")), kind: "unknown", update, _meta })
}
