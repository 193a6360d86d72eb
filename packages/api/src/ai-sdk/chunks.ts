// The chunks that bring a message from the parts that it has to those that it should have.

import type { DynamicToolUIPart, UIMessageChunk } from "ai"
import type { Part } from "./parts.js"

/** Chunks can only add. If `before` is unknown or something was taken back, the message is emptied and built again. */
export function chunksBetween(before: readonly Part[] | null, after: readonly Part[]): UIMessageChunk[] {
  if (!before?.every((part, at) => canBecome(part, after[at]))) {
    return [{ type: "reset-step" }, ...chunksBetween([], after)]
  }
  return after.flatMap((part, at) => (part === before[at] ? [] : chunksOf(part, before[at], String(at))))
}

function canBecome(old: Part, part: Part | undefined): boolean {
  if (old === part) return true
  if (old.type === "file") return part?.type === "file" && part.url === old.url
  if (old.type === "dynamic-tool") {
    // No chunk removes an approval.
    return part?.type === "dynamic-tool" && part.toolCallId === old.toolCallId && !old.approval
  }
  if (part?.type !== old.type) return false
  return old.state === "streaming" ? part.text.startsWith(old.text) : part.state === "done" && part.text === old.text
}

function chunksOf(part: Part, old: Part | undefined, id: string): UIMessageChunk[] {
  if (part.type === "dynamic-tool") return chunksOfTool(part)
  if (part.type === "file") return old ? [] : [part]
  const former = old?.type === part.type ? old : undefined
  const delta = part.text.slice(former?.text.length)
  const chunks: UIMessageChunk[] = []
  if (!former) chunks.push({ type: `${part.type}-start`, id })
  if (delta !== "") chunks.push({ type: `${part.type}-delta`, id, delta })
  if (part.state === "done" && former?.state !== "done") chunks.push({ type: `${part.type}-end`, id })
  return chunks
}

function chunksOfTool(part: DynamicToolUIPart): UIMessageChunk[] {
  const { toolCallId, toolName, title, input, providerExecuted } = part
  const call = {
    type: "tool-input-available",
    dynamic: true,
    toolCallId,
    toolName,
    title,
    input,
    providerExecuted,
  } as const
  switch (part.state) {
    case "approval-requested": {
      const { id: approvalId, descriptor: approvalDescriptor } = part.approval
      return [call, { type: "tool-approval-request", toolCallId, approvalId, approvalDescriptor }]
    }
    case "output-denied":
      return [
        call,
        { type: "tool-approval-request", toolCallId, approvalId: part.approval.id },
        { type: "tool-approval-response", approvalId: part.approval.id, approved: false },
        { type: "tool-output-denied", toolCallId },
      ]
    case "output-available":
      return [call, { type: "tool-output-available", toolCallId, output: part.output }]
    case "output-error":
      return [call, { type: "tool-output-error", toolCallId, errorText: part.errorText }]
    default:
      return [call]
  }
}
