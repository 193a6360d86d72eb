// An MCP server with no tools, which lives until its stdin ends.

import { createInterface } from "node:readline"

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line)
  if (id === undefined) continue
  const serverInfo = { name: "idle", version: "1" }
  const result =
    method === "initialize"
      ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo }
      : { tools: [], prompts: [], resources: [], resourceTemplates: [] }
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
}
