/** Folds the frames of tool calls. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type { Draft } from "./draft.js"
import { type Changes, isObject, metaField, resetTo } from "./json.js"
import { arrival, currentPrompt, isSynthetic } from "./lifecycle.js"
import { isFinal } from "./lookup.js"
import { addressed, reusesTool } from "./reuse.js"
import { anything, block, list, maybe, object, text, variant } from "./shapes.js"
import { foldTerminalMeta } from "./terminals.js"
import type { Meta, ToolContent, ToolItem } from "./types.js"

const entry = (value: unknown): value is ToolContent =>
  isObject(value) && text(value.type) && (value.type !== "content" || block(value.content))

function toolFor(draft: Draft, id: string, update: Meta): ToolItem {
  const existing = addressed<ToolItem>(draft, "tool", id, (former, isUpdated) => reusesTool(former, isUpdated, update))
  if (existing) return existing
  const { at, replayed, turn } = arrival(draft, id)
  const tool: ToolItem = {
    id,
    kind: "tool",
    at,
    replayed,
    _meta: null,
    turn,
    name: null,
    title: null,
    toolKind: "other",
    status: "pending",
    content: [],
    locations: [],
    rawInput: null,
    rawOutput: null,
    endedAt: null,
    capabilities: null,
    guessed: false,
    v1: isSynthetic(currentPrompt(draft)),
  }
  draft.push(tool)
  return tool
}

/** Whether the tool said in its `_meta` that it outlives its turn, and this frame does not say so too. */
function onlyLaunches({ policy }: Draft, tool: ToolItem, meta: Meta | null): boolean {
  const outlivesWith = (_meta: Meta | null) => policy.outlivesTurn?.({ ...tool, _meta }) === true
  return tool._meta !== null && outlivesWith(tool._meta) && !outlivesWith(null) && !outlivesWith(meta)
}

function refusalIn(meta: unknown): ToolItem["refusal"] {
  const refusal = metaField(meta, "alwith", "refusal")
  return refusal === "denied" || refusal === "cancelled" ? refusal : undefined
}

function statusChanges(draft: Draft, tool: ToolItem, status: string | undefined, meta: Meta | null): Changes<ToolItem> {
  if (status === undefined) return {}
  const settled = isFinal(tool.status) && !tool.guessed
  if (!isFinal(status)) return settled ? {} : { status, endedAt: null, guessed: false }
  const isRefusal = refusalIn(meta) !== undefined
  if (settled) return isRefusal ? {} : { status }
  if (!isRefusal && onlyLaunches(draft, tool, meta)) return {}
  return { status, endedAt: Math.max(draft.now, tool.at), guessed: false }
}

function extended(draft: Draft, content: ToolContent[], more: ToolContent[]): ToolContent[] {
  const result = draft.growable(content)
  for (const each of more) result.push(each)
  return result
}

export const toolUpdate = variant(
  {
    toolCallId: text,
    name: maybe(text),
    title: maybe(text),
    kind: maybe(text),
    status: maybe(text),
    content: maybe(list(entry)),
    locations: maybe(list(object<acp.ToolCallLocation>())),
    rawInput: anything,
    rawOutput: anything,
    capabilities: maybe(object<acp.ToolCallCapabilities>()),
  },
  (draft, update) => {
    const tool = toolFor(draft, update.toolCallId, update)
    const v1 = tool.v1 || update.sessionUpdate === "tool_call" || undefined
    const given = <T>(value: T) => (v1 && value === null ? undefined : value)
    const { content } = update
    // The runtime's word of a refusal is no part of the tool's own `_meta`.
    const refusal = refusalIn(update._meta)
    const meta = refusal ? undefined : update._meta
    const appends = draft.policy.toolContent === "append" && content
    const { status, endedAt, guessed } = statusChanges(
      draft,
      tool,
      resetTo(given(update.status), "pending"),
      update._meta ?? null,
    )
    draft.patch(tool, {
      name: given(update.name),
      title: given(update.title),
      toolKind: resetTo(given(update.kind), "other"),
      content: appends ? extended(draft, tool.content, content) : resetTo(given(content), []),
      locations: resetTo(given(update.locations), []),
      rawInput: given(update.rawInput),
      rawOutput: given(update.rawOutput),
      capabilities: given(update.capabilities),
      _meta: draft.metaAfter(tool._meta, given(meta)),
      v1,
      status,
      endedAt,
      guessed,
      refusal,
      // Once it has its result, the same turn may use its id for another.
      updatedIn: tool.updatedIn !== undefined && status && isFinal(status) ? (tool.turn ?? undefined) : undefined,
    })
    if (meta && draft.policy.terminalMeta) foldTerminalMeta(draft, meta, update.rawInput)
  },
)

export const toolChunk = variant({ toolCallId: text, content: entry }, (draft, update) => {
  const tool = toolFor(draft, update.toolCallId, update)
  const _meta = draft.metaAfterChunk(tool._meta, update._meta)
  draft.replace(tool, { ...tool, content: extended(draft, tool.content, [update.content]), _meta })
})
