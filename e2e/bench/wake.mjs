// Measures each real agent's time from `send` to its first word, against the mock model.
// `cargo xtask bench wake` runs it. Usage: node e2e/bench/wake.mjs [ROUNDS]

import { fileURLToPath } from "node:url"
import { Conversation } from "@alwith/api"
import { runnerImport } from "vite"
import { figuresOf } from "./figures.mjs"

// The harness is in TypeScript, which Node 20 cannot load by itself.
const { module: harness } = await runnerImport(fileURLToPath(new URL("../harness/index.ts", import.meta.url)))
const { GREETING, REAL_AGENTS, Rig, replyOf, untilSnapshot } = harness

const ROUNDS = Number(process.argv[2] ?? 5)

/** Runs a turn, and gives the milliseconds until a subscriber saw the first of its answer. */
async function timeToFirstWord(chat) {
  const turns = chat.snapshot().turns.length
  let time
  const began = performance.now()
  const unsubscribe = chat.subscribe((snapshot) => {
    if (snapshot.turns.length > turns && replyOf(snapshot)) time ??= performance.now() - began
  })
  const result = await (await chat.send("Hello")).result
  unsubscribe()
  if (result.text !== GREETING || time === undefined) throw new Error(`the turn ended as ${JSON.stringify(result)}`)
  return time
}

async function putToSleep(chat) {
  await chat.setSleepAfter(0)
  await untilSnapshot(chat, ({ state }) => state === "asleep")
  await chat.setSleepAfter("never")
}

const rig = await Rig.start({ real: true })
try {
  const port = rig.connect()
  console.log("\n| From `send` to the first word, ms: median (range) | New | Asleep | After `conversationWake` |")
  console.log("|---|--:|--:|--:|")
  for (const engine of REAL_AGENTS) {
    const [fresh, asleep, woken] = [[], [], []]
    for (let round = 0; round < ROUNDS; round++) {
      const chat = await Conversation.open(port, { launch: { engine, cwd: rig.folder() } })
      fresh.push(await timeToFirstWord(chat))
      await putToSleep(chat)
      asleep.push(await timeToFirstWord(chat))
      await putToSleep(chat)
      await chat.wake()
      woken.push(await timeToFirstWord(chat))
      await chat.delete()
    }
    console.log(`| ${engine} | ${[fresh, asleep, woken].map((times) => figuresOf(times, 0)).join(" | ")} |`)
  }
} finally {
  await rig.dispose()
}
