// An ACP v1 agent that asks permission for the tool call that its prompt gives as JSON, with any `more` options.

import { randomUUID } from "node:crypto"
import { createInterface } from "node:readline"

const options = [
  { optionId: "always", name: "Always", kind: "allow_always" },
  { optionId: "once", name: "Once", kind: "allow_once" },
]
const write = (frame) => console.log(JSON.stringify({ jsonrpc: "2.0", ...frame }))

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line)
  if (method === "initialize") write({ id, result: { protocolVersion: 1 } })
  else if (method === "session/new") write({ id, result: { sessionId: randomUUID() } })
  else if (method === "session/prompt") {
    const { more = [], ...tool } = JSON.parse(params.prompt[0].text)
    const question = { toolCall: { toolCallId: "tool", title: "Edit", ...tool }, options: [...options, ...more] }
    write({ id, method: "session/request_permission", params: { sessionId: params.sessionId, ...question } })
  } else if (!method) write({ id, result: { stopReason: "end_turn" } })
}
