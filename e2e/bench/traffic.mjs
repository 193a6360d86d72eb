// Measures the space that the real agents' traffic takes, beside the released runtime, which ALWITH_RELEASED_RUNTIME
// names. `cargo xtask bench history` runs it. Usage: node e2e/bench/traffic.mjs [TURNS_OF_EACH_AGENT]

import { fileURLToPath } from "node:url"
import { WebSocketRuntimeClient } from "@alwith/api"
import { runnerImport } from "vite"
import { settledSizeOf, sizeOf } from "./disk.mjs"
import { TOKEN, withRuntime } from "./runtime.mjs"

// The harness is in TypeScript, which Node 20 cannot load by itself.
const { module: harness } = await runnerImport(fileURLToPath(new URL("../harness/index.ts", import.meta.url)))
const { choose, REAL_AGENTS, Rig, text } = harness

/** A prompt for the mock model, and the answer to the permission that it leads to. */
const STEPS = [
  ["你好，我叫小明"],
  ["[think] What is the answer?"],
  ["[shell] Write a greeting", "reject_once"],
  ["[shell] Do write it", "allow_once"],
  ["[flood 200] Count for me"],
  ["[edit] Take a note", "allow_once"],
  ["[recall] What did I say first?"],
  ["[shell] Once more", "allow_once"],
  ["[flood 50] Count a little"],
  ["Thank you"],
]
const TURNS = Number(process.argv[2] ?? STEPS.length)
const released = process.env.ALWITH_RELEASED_RUNTIME
if (!released) throw new Error("ALWITH_RELEASED_RUNTIME is not set; it names the executable of the released runtime")

/** Runs one agent's turns, with only the calls that both runtimes have. */
async function converse(url, engine, cwd) {
  const port = new WebSocketRuntimeClient(url, TOKEN)
  let answer
  await port.onAcpAgentRequest(({ agentId, id, method, params }) => {
    if (agentId !== engine || method !== "session/request_permission") return
    void port.acpRespond(agentId, id, { outcome: { outcome: "selected", optionId: choose(params, answer) } })
  })
  await port.start(engine, { engine, cwd })
  const { sessionId } = await port.sessionNew(engine, cwd)
  for (let turn = 0; turn < TURNS; turn++) {
    const [prompt, kind] = STEPS[turn % STEPS.length]
    answer = kind
    const { stopReason, error } = await port.prompt(engine, sessionId, text(prompt))
    if (stopReason === "error") throw new Error(`${engine} failed at "${prompt}": ${JSON.stringify(error)}`)
  }
  await port.stop(engine)
  const { length } = (await port.sessions()).find((session) => session.sessionId === sessionId)
  port.close()
  return length
}

async function measure(binary) {
  // The rig gives the mock model and the agents' scratch home. Its own runtime is not needed.
  const rig = await Rig.start({ real: true })
  await rig.kill("SIGTERM")
  const run = (work) => withRuntime(rig.engines, work, { binary, env: rig.env })
  const talk = async (url, state, stop) => {
    const lengths = await Promise.all(REAL_AGENTS.map((engine) => converse(url, engine, rig.folder())))
    return { frames: lengths.reduce((sum, length) => sum + length), ...(await sizesOf(state, stop)) }
  }
  try {
    const [empty, full] = await Promise.all([run((_, state, stop) => sizesOf(state, stop)), run(talk)])
    return { frames: full.frames, running: full.running - empty.running, stopped: full.stopped - empty.stopped }
  } finally {
    await rig.dispose()
  }
}

/** An orderly end empties the write-ahead log, which would otherwise hide the size of so little history. */
async function sizesOf(state, stop) {
  const running = await settledSizeOf(state)
  await stop()
  return { running, stopped: sizeOf(state) }
}

const [ours, theirs] = [await measure(process.env.ALWITH_TEST_RUNTIME), await measure(released)]
const row = (name, key, unit) => {
  const figures = [ours, theirs].map((each) => Math.round(each[key] / unit))
  console.log(`| ${name} | ${figures.join(" | ")} | ${(ours[key] / theirs[key]).toFixed(2)} |`)
}
console.log(`\n| ${REAL_AGENTS.length * TURNS} turns of real agents | This runtime | Released | Ratio |`)
console.log("|---|--:|--:|--:|")
row("Frames stored", "frames", 1)
row("On disk once the runtime has ended, less an empty store, kB", "stopped", 1000)
row("The same while it runs, with the write-ahead log, kB", "running", 1000)
