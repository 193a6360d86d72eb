// What an agent has done in a turn, as the parts of an assistant's message.

import type { DynamicToolUIPart, FileUIPart, ReasoningUIPart, TextUIPart } from "ai"
import { failureOf } from "../conversation/failure.js"
import type { ConversationQuestion, ConversationSnapshot, ConversationTurn } from "../conversation/types.js"
import {
  isContentEntry,
  isToolCallSubject,
  type MessageItem,
  type ToolEntry,
  type TurnEntry,
  terminalOf,
  textOf,
} from "../session/index.js"
import { fileOf } from "./prompts.js"

export type Part = TextUIPart | ReasoningUIPart | FileUIPart | DynamicToolUIPart

type Permission = Extract<ConversationQuestion, { kind: "permission" }>

/** The agent runs its tools itself, so the page's `onToolCall` must not. */
const AGENTS_TOOL = { type: "dynamic-tool", providerExecuted: true } as const

/** An entry is never changed, so the parts of one that has not been replaced keep their identity. */
const known = new WeakMap<TurnEntry, Part[]>()

/** The parts of a turn. The running one also shows the permission requests that are open. */
export function partsOf(
  turn: ConversationTurn | undefined,
  snapshot: ConversationSnapshot,
  isRunning: boolean,
): Part[] {
  const repeatsFailure = turn && failureOf(turn)?.repeatedBy
  const entries = withChildren(turn?.entries ?? []).filter((entry) => entry !== repeatsFailure)
  const parts = entries.flatMap((entry) => {
    const ofEntry = known.get(entry) ?? partsOfEntry(entry, snapshot)
    known.set(entry, ofEntry)
    return ofEntry
  })
  if (!isRunning) return parts
  for (const question of snapshot.pending) if (question.kind === "permission") addApproval(parts, question)
  const last = parts.at(-1)
  if (last?.type === "text" || last?.type === "reasoning") parts[parts.length - 1] = { ...last, state: "streaming" }
  return parts
}

function withChildren(entries: readonly TurnEntry[]): TurnEntry[] {
  return entries.flatMap((entry) => (entry.kind === "tool" ? [entry, ...withChildren(entry.children)] : entry))
}

function partsOfEntry(entry: TurnEntry, snapshot: ConversationSnapshot): Part[] {
  if (entry.kind === "tool") return [partOfTool(entry, snapshot)]
  return entry.kind === "assistant" || entry.kind === "thought" ? partsOfMessage(entry) : []
}

function partsOfMessage({ kind, content }: MessageItem): Part[] {
  const text = textOf(content)
  const files = content.flatMap((block) => fileOf(block) ?? [])
  return text === "" ? files : [{ type: kind === "thought" ? "reasoning" : "text", text, state: "done" }, ...files]
}

function partOfTool(tool: ToolEntry, { sessions }: ConversationSnapshot): DynamicToolUIPart {
  const toolName = tool.name ?? tool.toolKind
  const call = {
    ...AGENTS_TOOL,
    toolCallId: tool.id,
    toolName,
    title: tool.title ?? toolName,
    input: tool.rawInput ?? {},
  }
  if (tool.refusal === "denied") return { ...call, state: "output-denied", approval: { id: tool.id, approved: false } }
  if (tool.status === "cancelled" || tool.status === "interrupted" || tool.refusal) {
    return { ...call, state: "output-error", errorText: "The tool was stopped." }
  }
  if (tool.status !== "completed" && tool.status !== "failed") return { ...call, state: "input-available" }

  const terminal = sessions.map(({ session }) => terminalOf(tool, session.terminals)).findLast(Boolean)
  const text = terminal?.output || textOf(tool.content.filter(isContentEntry).map(({ content }) => content))
  if (tool.status === "failed") return { ...call, state: "output-error", errorText: text || "The tool failed." }
  return { ...call, state: "output-available", output: { text, content: tool.content, raw: tool.rawOutput ?? null } }
}

/** Lays a request over its tool. One that has no tool in sight, such as a subagent's, gets a part of its own. */
function addApproval(parts: Part[], { key, params, title, toolKind }: Permission): void {
  const asked = isToolCallSubject(params.subject) ? params.subject.toolCall : null
  const isFree = (part: Part): part is DynamicToolUIPart =>
    part.type === "dynamic-tool" && part.toolCallId === asked?.toolCallId && part.state !== "approval-requested"
  const tool = parts.find(isFree)
  parts[tool ? parts.indexOf(tool) : parts.length] = {
    ...AGENTS_TOOL,
    toolCallId: tool?.toolCallId ?? key,
    toolName: tool?.toolName ?? toolKind ?? "other",
    title: title ?? tool?.title ?? params.title,
    input: asked?.rawInput ?? tool?.input ?? params.subject ?? {},
    state: "approval-requested",
    approval: { id: key, descriptor: { options: params.options } },
  }
}
