// Measures the flood through the TypeScript client and a SessionStore. `cargo xtask bench sdk` runs it.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { SessionStore, textOf, WebSocketRuntimeClient } from "@alwith/api"

const FRAMES = 100_000
const ROUNDS = 5

async function flood(port, agentId) {
  await port.start(agentId, { engine: "bench", args: ["agent", String(FRAMES), "0", "200"] })
  const { sessionId } = await port.sessionNew(agentId, "/")
  const store = new SessionStore()
  const unsubscribe = await port.onAcpNotification(({ params }) => store.accept(sessionId, params.update))
  const began = performance.now()
  await port.prompt(agentId, sessionId, [{ type: "text", text: "go" }])
  const reply = store.get(sessionId).items.find((item) => item.kind === "assistant")
  const time = performance.now() - began
  const chunks = textOf(reply.content).split("#").slice(1)
  if (chunks.length !== FRAMES || chunks.some((chunk, number) => Number(chunk.slice(8, 16)) !== number)) {
    throw new Error("the session does not hold every chunk in order")
  }
  unsubscribe()
  await port.stop(agentId)
  return FRAMES / time
}

// Beside the executable, since a temporary directory may be in memory.
const home = mkdtempSync(join(dirname(process.env.ALWITH_BENCH), "alwith-bench-"))
const engines = JSON.stringify({ bench: { command: process.env.ALWITH_BENCH } })
const runtime = spawn(process.env.ALWITH_TEST_RUNTIME, ["--listen", "ws://"], {
  env: { HOME: home, ALWITH_RUNTIME_TOKEN: "bench", ALWITH_RUNTIME_ENGINES: engines },
  stdio: ["ignore", "pipe", "inherit"],
})
try {
  const [ready] = await once(createInterface(runtime.stdout), "line")
  const port = new WebSocketRuntimeClient(JSON.parse(ready).url, "bench")
  const rates = []
  for (let round = 0; round < ROUNDS; round++) rates.push(Math.round(await flood(port, `agent-${round}`)))
  port.close()
  rates.sort((a, b) => a - b)
  console.log("\n| Median (range) | Measured | Target |\n|---|---|---|")
  const figures = `${rates[ROUNDS >> 1]} (${rates[0]}–${rates.at(-1)})`
  console.log(`| Flood through the client and \`SessionStore\`, thousand frames/s | ${figures} | 100 |`)
} finally {
  runtime.kill()
  await once(runtime, "exit")
  rmSync(home, { recursive: true })
}
