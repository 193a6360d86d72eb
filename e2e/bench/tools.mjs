// Measures what a turn of many tools costs a TypeScript client in CPU time. `cargo xtask bench tools` runs it.

import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { Conversation, SessionStore, WebSocketRuntimeClient } from "@alwith/api"
import { median } from "./figures.mjs"
import { TOKEN, withRuntime } from "./runtime.mjs"

const SIZES = [5000, 20_000]
const ROUNDS = 5

function* toolUpdates(count) {
  for (let number = 0; number < count; number++) {
    const toolCallId = `call_${number}`
    const content = [{ type: "content", content: { type: "text", text: "export {}\n" } }]
    yield { sessionUpdate: "tool_call", toolCallId, title: `Read src/${number}.ts`, kind: "read" }
    yield { sessionUpdate: "tool_call_update", toolCallId, status: "completed", content }
  }
}

/** An agent that answers a prompt with as many tools as its text says. */
async function serveAsAgent() {
  const line = (message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`
  const sessionId = `s${process.pid}`
  const results = {
    initialize: { protocolVersion: 1, agentCapabilities: {} },
    "session/new": { sessionId },
    "session/prompt": { stopReason: "end_turn" },
  }
  for await (const request of createInterface(process.stdin)) {
    const { id, method, params } = JSON.parse(request)
    const updates = toolUpdates(method === "session/prompt" ? Number(params.prompt[0].text) : 0)
    const lines = Array.from(updates, (update) => line({ method: "session/update", params: { sessionId, update } }))
    if (id !== undefined) process.stdout.write(lines.join("") + line({ id, result: results[method] ?? {} }))
  }
}

/** The milliseconds of CPU, on all threads, until `work` has given the turn's entries. */
async function cost(count, work) {
  const before = process.cpuUsage()
  const entries = await work()
  const { user, system } = process.cpuUsage(before)
  const shown = entries.filter((entry) => entry.status === "completed" && !entry.guessed).length
  if (shown !== count) throw new Error(`the turn shows ${shown} completed tools, not ${count}`)
  return (user + system) / 1000
}

async function round(port, count) {
  const conversation = await Conversation.start(port, { engine: "tools", cwd: "/" })
  let entries = []
  conversation.subscribe(({ turns }) => {
    entries = turns.at(-1)?.entries ?? []
  })
  const live = await cost(count, async () => {
    await conversation.prompt(String(count))
    return entries
  })
  const { sessionId } = conversation
  await conversation.stop()
  conversation.close()

  const stored = await cost(count, async () => {
    const opened = await Conversation.watch(port, sessionId)
    const { turns } = opened.snapshot()
    opened.close()
    return turns[0].entries
  })
  return { live, stored }
}

/** The worst case: frames come so slowly that each gets a snapshot of its own, with its own copy of the lists. */
function oneByOne(count) {
  const store = new SessionStore()
  return cost(count, () => {
    for (const update of toolUpdates(count)) {
      store.accept("s", update)
      store.turns("s")
    }
    return store.turns("s")[0].entries
  })
}

function row(name, costs) {
  const [small, large] = costs.map(median)
  const figures = [`${small.toFixed(0)} ms`, `${large.toFixed(0)} ms`, `${(large / small).toFixed(1)}×`]
  console.log(`| ${name} | ${figures.join(" | ")} |`)
}

async function measure(url) {
  const port = new WebSocketRuntimeClient(url, TOKEN)
  // Otherwise the smaller turn would pay for compiling the code.
  await round(port, SIZES[0])
  const rounds = SIZES.map(() => [])
  for (let number = 0; number < ROUNDS; number++) {
    for (const [index, count] of SIZES.entries()) rounds[index].push(await round(port, count))
  }
  port.close()
  const costs = (key) => rounds.map((each) => each.map((result) => result[key]))
  console.log(`\n| A client's CPU time for one turn (median of ${ROUNDS}) | 5,000 tools | 20,000 tools | Ratio |`)
  console.log("|---|--:|--:|--:|")
  row("Live, in a `Conversation` with a subscriber", costs("live"))
  row("Opened from history", costs("stored"))
  row("`accept` and `turns()` for each frame, one run", [[await oneByOne(SIZES[0])], [await oneByOne(SIZES[1])]])
}

if (process.argv[2] === "agent") await serveAsAgent()
else
  await withRuntime({ tools: { command: process.execPath, args: [fileURLToPath(import.meta.url), "agent"] } }, measure)
