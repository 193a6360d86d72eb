// Measures what long histories cost: on disk, to open, and to other agents while they are compressed.
// `cargo xtask bench history` runs it. Usage: node e2e/bench/history.mjs [RESENDS TURNS ROUNDS]

import { once } from "node:events"
import { connect, createServer } from "node:net"
import { Conversation, WebSocketRuntimeClient } from "@alwith/api"
import { databaseSizeOf, settledSizeOf } from "./disk.mjs"
import { figuresOf, median } from "./figures.mjs"
import { TOKEN, withRuntime } from "./runtime.mjs"

const [RESENDS = 3000, TURNS = 2000, ROUNDS = 3] = process.argv.slice(2).map(Number)
const OPENINGS = 21
const LINE_BYTES = 80
const RATE = 200
const STREAM_SECONDS = 12
const MOST_STREAMS = 5
const COMPRESSED_BYTES = 10e6
const ENGINES = {
  scripted: { command: process.env.ALWITH_TEST_AGENT, args: ["--acp", "2"] },
  bench: { command: process.env.ALWITH_BENCH },
}

/** A client that hears of no conversation, and so never falls behind an agent. */
async function quietClient(url) {
  const port = new WebSocketRuntimeClient(url, TOKEN)
  await port.conversationSubscribe({ conversationIds: [] })
  return port
}

/** Runs these scripts as the turns of a new conversation, and gives its id. */
async function record(url, scripts) {
  const port = await quietClient(url)
  const launch = { engine: "scripted", cwd: "/" }
  const { conversationId } = await port.conversationOpen({ launch, checkpoints: false })
  for (const prompt of scripts) {
    const { turnId } = await port.conversationSend({ conversationId, prompt })
    const { stopReason } = await port.conversationTurn({ conversationId, turnId, wait: true })
    if (stopReason !== "end_turn") throw new Error(`a turn ended with ${stopReason}`)
  }
  port.close()
  return conversationId
}

/** The milliseconds until a new client has connected and shows the conversation, whose last turn must hold `text`. */
async function open(url, conversationId, text) {
  const began = performance.now()
  const port = new WebSocketRuntimeClient(url, TOKEN)
  const chat = await Conversation.open(port, { conversationId })
  const { turns } = chat.snapshot()
  const time = performance.now() - began
  chat.close()
  port.close()
  if (!JSON.stringify(turns.at(-1).entries).includes(text)) throw new Error(`the last turn lacks "${text}"`)
  return time
}

/** The bytes that the runtime sends while `work` talks to it at the URL that it is given. */
async function bytesSent(url, work) {
  let bytes = 0
  const relay = createServer((client) => {
    const runtime = connect(Number(new URL(url).port), "127.0.0.1")
    runtime.on("data", ({ length }) => {
      bytes += length
    })
    client.on("error", () => runtime.destroy())
    runtime.on("error", () => client.destroy())
    client.pipe(runtime).pipe(client)
  })
  await once(relay.listen(0, "127.0.0.1"), "listening")
  await work(`ws://127.0.0.1:${relay.address().port}`)
  await once(relay.close(), "close")
  return bytes
}

async function resendingTool(url, state) {
  const id = await record(url, [`resend ${RESENDS}`])
  const stored = await settledSizeOf(state)
  const lastLine = `line ${RESENDS - 1}:`
  const sent = await bytesSent(url, (relayed) => open(relayed, id, lastLine))
  const times = []
  for (let round = 0; round < OPENINGS; round++) times.push(await open(url, id, lastLine))
  return { stored, sent, times }
}

/** The times to open a conversation of so many turns, for each of `lengths`. They take turns. */
async function openings(url, state, lengths) {
  const script = (_, number) => `noise 10 40; resend 3; noise 10 40; say That was turn ${number + 1}.`
  const conversations = []
  for (const length of lengths) {
    conversations.push({ length, id: await record(url, Array.from({ length }, script)), times: [] })
  }
  await settledSizeOf(state)
  for (let round = 0; round < OPENINGS; round++) {
    for (const { length, id, times } of conversations) times.push(await open(url, id, `That was turn ${length}.`))
  }
  return conversations.map(({ times }) => times)
}

/** The longest delay, in milliseconds, of a steady stream that begins as soon as `before` has ended. */
async function longestDelay(url, state, before) {
  const frames = RATE * STREAM_SECONDS
  const port = await quietClient(url)
  const launch = { engine: "bench", cwd: "/", args: ["agent", String(frames), String(RATE), "200"] }
  const { conversationId } = await port.conversationOpen({ launch, checkpoints: false })
  await port.conversationSubscribe({ conversationIds: [conversationId] })
  await port.conversationWake({ conversationId })
  const delays = []
  await port.onAcpNotification(({ params: { update } }) => {
    if (update.sessionUpdate !== "agent_message_chunk") return
    // After the agent's process id and the chunk's number comes the time of writing, on the clock of `hrtime`.
    const written = BigInt(update.content.text.slice(17, 35))
    delays.push(Number(process.hrtime.bigint() - written) / 1e6)
  })
  await before?.()
  // On a slow machine, one turn is too short to span the compression.
  for (let turn = 1; turn <= MOST_STREAMS; turn++) {
    const { turnId } = await port.conversationSend({ conversationId, prompt: "go" })
    await port.conversationTurn({ conversationId, turnId, wait: true })
    if (delays.length !== turn * frames) throw new Error(`${delays.length} frames of ${turn * frames} came`)
    if (databaseSizeOf(state) < COMPRESSED_BYTES) break
  }
  port.close()
  return Math.max(...delays)
}

async function whileCompressing(url, state) {
  let backlog
  const delay = await longestDelay(url, state, async () => {
    await record(url, [`resend ${RESENDS}`])
    backlog = databaseSizeOf(state)
  })
  return { delay, backlog, left: databaseSizeOf(state) }
}

const tool = await withRuntime(ENGINES, resendingTool)
const [short, long] = await withRuntime(ENGINES, (url, state) => openings(url, state, [TURNS / 10, TURNS]))
const [calm, busy] = [[], []]
for (let round = 0; round < ROUNDS; round++) {
  calm.push(await withRuntime(ENGINES, (url, state) => longestDelay(url, state)))
  busy.push(await withRuntime(ENGINES, whileCompressing))
}

const count = (value) => value.toLocaleString("en")
const ofBusy = (key, unit) => busy.map((round) => round[key] / unit)
const row = (name, figure) => console.log(`| ${name} | ${figure} |`)
const total = Math.round((LINE_BYTES * RESENDS * (RESENDS + 1)) / 2 / 1e6)
console.log("\n| Median (range) | Measured |\n|---|---|")
row(`A tool resends its output ${count(RESENDS)} times (${total} MB): MB on disk`, (tool.stored / 1e6).toFixed(2))
row("Opening its conversation, MB sent", (tool.sent / 1e6).toFixed(2))
row("The same, ms", figuresOf(tool.times, 1))
row(`Opening a conversation of ${count(TURNS / 10)} turns, ms`, figuresOf(short, 1))
row(`Opening one of ${count(TURNS)} turns, ms`, figuresOf(long, 1))
row("The longer against the shorter", (median(long) / median(short)).toFixed(2))
row("Longest delay of a stream, ms", figuresOf(calm, 1))
row("The same while that tool's output is compressed, ms", figuresOf(ofBusy("delay", 1), 1))
row("The database when that stream begins, MB", figuresOf(ofBusy("backlog", 1e6), 1))
row("The database when it ends, MB", figuresOf(ofBusy("left", 1e6), 1))
