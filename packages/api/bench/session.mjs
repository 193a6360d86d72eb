// Measures the session fold as built, and prints a Markdown table. Run `npm run build -w packages/api` first.

import { fileURLToPath } from "node:url"
import { gzipSync } from "node:zlib"
import { build } from "rolldown"
import { policies, SessionStore } from "../dist/session/index.js"

const ROUNDS = 5
const ITEMS = 2000
const STREAMED = 20_000
const UPDATES = 1_000_000
const PAGE = 1000

const text = (text) => ({ type: "text", text })
const WORDS = ["The test ", "fails, ", "since ", '"main" ', "is ", "missing.\n", "你好 "]
let said = 0
const word = () => text(WORDS[said++ % WORDS.length])
const chunk = (messageId) => ({ sessionUpdate: "agent_message_chunk", messageId, content: word() })
const output = (toolCallId) => ({ sessionUpdate: "tool_call_update", toolCallId, rawOutput: Math.random() })

/** Turns of 50 updates and 5 items each: a prompt, a thought, two tools and an answer. */
function* conversation(turns) {
  for (let turn = 0; turn < turns; turn++) {
    yield { sessionUpdate: "user_message", messageId: `u${turn}`, content: [text("Mend the failing test.")] }
    yield { sessionUpdate: "state_update", state: "running" }
    for (let i = 0; i < 10; i++) yield { ...chunk(`t${turn}`), sessionUpdate: "agent_thought_chunk" }
    const [read, run] = ["read", "run"].map((id) => ({ sessionUpdate: "tool_call_update", toolCallId: id + turn }))
    const terminalId = `terminal${turn}`
    yield { ...read, title: "Read a file", kind: "read", rawInput: { path: "src/main.ts" } }
    yield { ...read, status: "completed", content: [{ type: "content", content: text("export {}\n") }] }
    yield { ...run, title: "npm test", kind: "execute", content: [{ type: "terminal", terminalId }] }
    for (let i = 0; i < 3; i++) yield { sessionUpdate: "terminal_output_chunk", terminalId, data: btoa("ok\n") }
    yield { ...run, status: "completed" }
    for (let i = 0; i < 30; i++) yield chunk(`a${turn}`)
    yield { sessionUpdate: "state_update", state: "idle", stopReason: "end_turn", usage: { totalTokens: 100 } }
  }
}

/** As `sessionEvents` gives them: each line is a flat string, and has yet to be parsed. */
function recorded(updates) {
  return Array.from(updates, (update, sequence) => {
    const frame = { jsonrpc: "2.0", method: "session/update", params: { sessionId: "s", update } }
    return { sequence, recordedAt: sequence, direction: "in", line: Buffer.from(JSON.stringify(frame)).toString() }
  })
}

/** The median milliseconds, by the clock and of CPU on all threads, of the work that `prepare` returns. */
function measure(prepare) {
  const rounds = Array.from({ length: ROUNDS }, () => {
    const work = prepare()
    const [start, before] = [performance.now(), process.cpuUsage()]
    work()
    const { user, system } = process.cpuUsage(before)
    return { clock: performance.now() - start, cpu: (user + system) / 1000 }
  })
  const median = (key) => rounds.map((round) => round[key]).sort((a, b) => a - b)[ROUNDS >> 1]
  return { clock: median("clock"), cpu: median("cpu") }
}

function expectCount(what, actual, expected) {
  if (actual !== expected) throw new Error(`the fold gave ${actual} ${what}, not ${expected}`)
}

function streaming(update) {
  const history = recorded(conversation(ITEMS / 5)).slice(0, -1)
  return measure(() => {
    const store = new SessionStore(policies.claude)
    store.acceptHistory("s", history)
    return () => {
      let changes = 0
      for (let i = 0; i < STREAMED; i++) {
        if (store.get("s") !== store.accept("s", update())) changes++
        store.turns("s")
      }
      expectCount("changes", changes, STREAMED)
      expectCount("items", store.get("s").items.length, ITEMS)
    }
  })
}

function folding(history, pageSize = history.length) {
  return measure(() => () => {
    const store = new SessionStore(policies.claude)
    for (let at = 0; at < history.length; at += pageSize) store.acceptHistory("s", history.slice(at, at + pageSize))
    expectCount("turns", store.turns("s").length, history.length / 50)
  })
}

async function bundleBytes() {
  const input = fileURLToPath(new URL("../dist/session/index.js", import.meta.url))
  const { output } = await build({ input, write: false, output: { minify: true } })
  return gzipSync(output[0].code, { level: 9 }).length
}

const row = (...cells) => console.log(`| ${cells.join(" | ")} |`)
const both = (format) => ["clock", "cpu"].map(format)
const microseconds = (time) => both((key) => `${((time[key] * 1000) / STREAMED).toFixed(1)} µs`)
const seconds = (time) => both((key) => `${(time[key] / 1000).toFixed(2)} s`)

row(`Session fold (Node ${process.versions.node}, median of ${ROUNDS})`, "Time", "CPU time")
row("---", "--:", "--:")
const lastTurn = ITEMS / 5 - 1
const perChunk = streaming(() => chunk(`a${lastTurn}`))
row("A chunk into a session of 2,000 items, then `turns()`", ...microseconds(perChunk))
row("A tool's update into the same, then `turns()`", ...microseconds(streaming(() => output(`run${lastTurn}`))))
const bytes = { sessionUpdate: "terminal_output_chunk", terminalId: `terminal${lastTurn}`, data: btoa("ok\n") }
row("A chunk for one of its 400 terminals", ...microseconds(streaming(() => bytes)))

const history = recorded(conversation(UPDATES / 50))
const [tenth, whole] = [folding(history.slice(0, UPDATES / 10)), folding(history)]
row("`acceptHistory` of 100,000 updates, then `turns()`", ...seconds(tenth))
row("The same of 1,000,000 (20,000 turns)", ...seconds(whole))
row("Ten times the history takes", ...both((key) => `${(whole[key] / tenth[key]).toFixed(1)}×`))
row("The 100,000 in calls of 1,000 each", ...seconds(folding(history.slice(0, UPDATES / 10), PAGE)))

console.log(`\nThe \`session\` entry is ${((await bundleBytes()) / 1000).toFixed(1)} kB minified and gzipped.`)
