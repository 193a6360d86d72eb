// Measures the flood through the TypeScript client, into a SessionStore and into one of many open conversations.
// `cargo xtask bench sdk` runs it.

import { Conversation, SessionStore, textOf, WebSocketRuntimeClient } from "@alwith/api"
import { figuresOf, median } from "./figures.mjs"
import { TOKEN, withRuntime } from "./runtime.mjs"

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

/** The microseconds of CPU that a frame costs this process, while it has `count` conversations open. */
async function costWithOpen(url, count) {
  const port = new WebSocketRuntimeClient(url, TOKEN)
  const launch = { engine: "bench", cwd: "/", args: ["agent", String(FRAMES), "0", "200"] }
  const open = () => Conversation.open(port, { launch, checkpoints: false })
  const chats = await Promise.all(Array.from({ length: count }, open))
  for (const chat of chats) chat.subscribe(() => {})
  const [chat] = chats
  await chat.wake()
  const began = process.cpuUsage()
  const { turnId } = await chat.send("go")
  await new Promise((resolve) => chat.subscribe(({ turns }) => turns[0]?.endedAt && resolve()))
  const { user, system } = process.cpuUsage(began)
  const { text } = await chat.turn(turnId).result
  if (textOf(chat.snapshot().turns[0].entries[0].content) !== text)
    throw new Error("the conversation lacks some chunks")
  await Promise.all(chats.map((each) => each.delete()))
  port.close()
  return (user + system) / FRAMES
}

await withRuntime({ bench: { command: process.env.ALWITH_BENCH } }, async (url) => {
  const port = new WebSocketRuntimeClient(url, TOKEN)
  const rates = []
  for (let round = 0; round < ROUNDS; round++) rates.push(Math.round(await flood(port, `agent-${round}`)))
  port.close()
  const [few, many] = [[], []]
  for (let round = 0; round < ROUNDS; round++) {
    few.push(await costWithOpen(url, 2))
    many.push(await costWithOpen(url, 200))
  }
  console.log("\n| Median (range) | Measured |\n|---|---|")
  console.log(`| Flood through the client and \`SessionStore\`, thousand frames/s | ${figuresOf(rates, 0)} |`)
  console.log(`| A client's CPU for a frame with 2 open conversations, µs | ${figuresOf(few, 1)} |`)
  console.log(`| The same with 200, µs | ${figuresOf(many, 1)} |`)
  console.log(`| With 200 against with 2 | ${(median(many) / median(few)).toFixed(2)} |`)
})
