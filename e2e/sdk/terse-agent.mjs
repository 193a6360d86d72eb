// An agent that says as little as it may: it never closes a tool, and ends every turn with `end_turn`.
// Usage: node terse-agent.mjs <ACP version>. The prompt picks what it does.

import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { createInterface } from "node:readline"

const version = Number(process.argv[2])
const sessionId = randomUUID()
const OPTIONS = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }))
const FAILURE = { code: -32603, message: "Internal error", data: { details: "the disk is full" } }

const write = (frame) => console.log(JSON.stringify({ jsonrpc: "2.0", ...frame }))
const update = (sessionUpdate, fields) =>
  write({ method: "session/update", params: { sessionId, update: { sessionUpdate, ...fields } } })

let endTurn = () => {}

function prompt(id, content) {
  const word = content[0].text
  if (word === "fail") return write({ id, error: FAILURE })
  const end = { stopReason: "end_turn" }
  endTurn = () => {
    endTurn = () => {}
    if (version === 1) write({ id, result: end })
    else update("state_update", { state: "idle", ...end })
  }
  if (version === 2) {
    const messageId = randomUUID()
    update("user_message", { messageId, content })
    write({ id, result: { messageId } })
    update("state_update", { state: "running" })
  }
  const toolCall = { toolCallId: randomUUID(), title: "Tidy up", kind: "delete" }
  if (word === "ask") {
    const subject = version === 1 ? { toolCall } : { title: "May I?", subject: { type: "tool_call", toolCall } }
    return write({
      id: "ask",
      method: "session/request_permission",
      params: { sessionId, options: OPTIONS, ...subject },
    })
  }
  if (word === "sleep") spawn("sleep", ["600"], { stdio: "ignore" })
  update(version === 1 ? "tool_call" : "tool_call_update", { ...toolCall, status: "in_progress" })
  if (word === "lost") {
    update("notice", { severity: "warning", title: "The link is down", description: "Trying again" })
    update("state_update", { state: "unknown" })
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  if (method === "initialize") {
    const fields =
      version === 1
        ? { agentCapabilities: {} }
        : { info: { name: "terse", version: "1" }, capabilities: { session: {} } }
    write({ id, result: { protocolVersion: version, ...fields } })
  } else if (method === "session/new") write({ id, result: { sessionId } })
  else if (method === "session/prompt") prompt(id, params.prompt)
  else if (method === "session/cancel" || id === "ask") endTurn()
}
