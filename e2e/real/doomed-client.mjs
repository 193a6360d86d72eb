// A client that starts an agent, prints its session's id, prompts it, and never answers.
// Usage: node doomed-client.mjs <url> <engine> <cwd> <prompt>, with the token in TOKEN.

import { Agents, WebSocketRuntimeClient } from "@alwith/api"

const [url, engine, cwd, prompt] = process.argv.slice(2)
const port = new WebSocketRuntimeClient(url, process.env.TOKEN)
const agent = await new Agents(port, { info: { name: "doomed", version: "1.0" } }).start(engine, { engine, cwd })
const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] })
console.log(sessionId)
await agent.prompt(sessionId, prompt)
