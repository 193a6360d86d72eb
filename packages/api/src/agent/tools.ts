// Completes a permission request that names a tool, with what the agent has said of that tool before.

import type { RequestPermissionRequest } from "../runtime/acp.js"

/** The fields of a tool call that tell a person what they would allow. */
const DESCRIBING = ["title", "kind", "rawInput", "content", "locations"]
const OPEN_TOOLS_KEPT = 256

type ToolFields = Record<string, unknown>

/** What is known of a tool, under the names of ACP's tool call. */
export type FindTool = (sessionId: string, toolId: string) => ToolFields | undefined

function describing(tool: ToolFields): ToolFields {
  return Object.fromEntries(DESCRIBING.flatMap((name) => (tool[name] == null ? [] : [[name, tool[name]]])))
}

/** `params` with its tool call laid over the known tool. */
export function overKnownTool(params: RequestPermissionRequest, findTool: FindTool): RequestPermissionRequest {
  const { sessionId, title, subject, toolCall: v1ToolCall } = Object(params)
  const asked = subject?.toolCall
  const known = asked && findTool(sessionId, asked.toolCallId)
  if (!known) return params
  const toolCall = { ...asked, ...describing(known), ...describing(asked) }
  const completed = { ...params, title: title || toolCall.title || "", subject: { ...subject, toolCall } }
  return v1ToolCall ? Object.assign(completed, { toolCall }) : completed
}

/** The newest tools that have not ended, as an agent's updates describe them. */
export class OpenTools {
  readonly #tools = new Map<string, ToolFields>()

  get(sessionId: string, toolId: string): ToolFields | undefined {
    return this.#tools.get(JSON.stringify([sessionId, toolId]))
  }

  /** Takes the params of a `session/update`. */
  hear(params: unknown): void {
    const { sessionId, update } = Object(params)
    const { sessionUpdate, toolCallId, status } = Object(update)
    if (sessionUpdate !== "tool_call" && sessionUpdate !== "tool_call_update") return
    const key = JSON.stringify([sessionId, toolCallId])
    const former = sessionUpdate === "tool_call" ? undefined : this.#tools.get(key)
    this.#tools.delete(key)
    if (["completed", "failed", "cancelled"].includes(status)) return
    this.#tools.set(key, { ...former, ...describing(update) })
    const [oldest = ""] = this.#tools.keys()
    if (this.#tools.size > OPEN_TOOLS_KEPT) this.#tools.delete(oldest)
  }

  clear(): void {
    this.#tools.clear()
  }
}
