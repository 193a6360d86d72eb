// Measures WorkBuddy in Chromium, and prints a Markdown table. The agent is e2e/app/stage-agent.mjs.
// Usage: node e2e/bench/app.mjs    ALWITH_TEST_RUNTIME names the runtime; build apps/workbuddy first.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdtempSync, rmSync } from "node:fs"
import { cpus, loadavg, tmpdir } from "node:os"
import { delimiter, join, resolve } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { WebSocketRuntimeClient } from "@alwith/api"
import { chromium } from "playwright-core"

const TURNS = 1000
const OPENINGS = 5
const RATE = 1000
const SECONDS = 20
const TOKEN = "token-of-the-benchmark"

const root = fileURLToPath(new URL("../..", import.meta.url))
const binary = resolve(root, process.env.ALWITH_TEST_RUNTIME ?? "target/debug/alwith-runtime")
const dist = join(root, "apps/workbuddy/dist")
const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .map((directory) => join(directory, "chromium"))
  .find(existsSync)
if (!executablePath) throw new Error("chromium is not on PATH")
for (const needed of [binary, dist]) if (!existsSync(needed)) throw new Error(`${needed} is missing; build it first`)

/** Stores a session in which each turn has a thought, a command, a diff and an answer in Markdown. */
async function record(url, cwd) {
  const port = new WebSocketRuntimeClient(url, TOKEN)
  await port.start("recorder", { engine: "stage" })
  await port.initialize("recorder")
  const { sessionId } = await port.sessionNew("recorder", cwd)
  for (let turn = 1; turn <= TURNS; turn++) {
    await port.prompt("recorder", sessionId, [{ type: "text", text: `turn ${turn}` }])
  }
  await port.stop("recorder")
  const [{ length: frames }] = await port.sessions()
  port.close()
  return { sessionId, frames }
}

/** In the page: resolves with the time just after the first frame whose last turn holds `text` has been painted. */
function painted(text) {
  return new Promise((resolve) => {
    const look = () => {
      const last = [...document.querySelectorAll(".turn:last-of-type .message")].at(-1)?.querySelector(".markdown")
      if (last?.lastElementChild?.textContent.includes(text)) setTimeout(() => resolve(performance.now()))
      else requestAnimationFrame(look)
    }
    look()
  })
}

/** From the start of navigation, in a new profile with an empty cache. */
async function open(browser, address) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } })
  await page.addInitScript(`window.opened = (${painted})("That was turn ${TURNS}.")`)
  await page.goto(address)
  return { page, ms: await page.evaluate("opened") }
}

async function typeWhileStreaming(page) {
  const box = page.getByRole("textbox", { name: "Message" })
  await box.fill(`stream ${RATE * SECONDS} ${RATE}`)
  await page.evaluate(() => {
    Object.assign(window, { tasks: [], keys: [], began: performance.now() })
    new PerformanceObserver((list) => tasks.push(...list.getEntries())).observe({ type: "longtask" })
    addEventListener("keydown", ({ timeStamp }) => {
      requestAnimationFrame(() => setTimeout(() => keys.push(performance.now() - timeStamp)))
    })
  })
  await box.press("Enter")
  let streaming = true
  const ended = page.evaluate(painted, "The stream has ended.").finally(() => {
    streaming = false
  })
  let typed = ""
  while (streaming) {
    const key = "and then run the tests "[typed.length % 23]
    await page.keyboard.press(key)
    typed += key
    await sleep(80)
  }
  if ((await box.inputValue()) !== typed) throw new Error("the composer lost a keystroke")
  const seen = await page.evaluate(() => ({ tasks: tasks.map(({ duration }) => duration), keys, began }))
  return { ...seen, seconds: ((await ended) - seen.began) / 1000 }
}

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))]
const ms = (value) => `${Math.round(value)} ms`
const count = (value) => value.toLocaleString("en")

const dir = mkdtempSync(join(tmpdir(), "alwith-bench-"))
const engines = { stage: { command: process.execPath, args: [join(root, "e2e/app/stage-agent.mjs")] } }
const runtime = spawn(binary, ["--listen", "ws://127.0.0.1:0", "--ui", dist], {
  env: {
    HOME: dir,
    ALWITH_RUNTIME_ENGINES: JSON.stringify(engines),
    ALWITH_RUNTIME_TOKEN: TOKEN,
    ALWITH_RUNTIME_JOURNAL: join(dir, "state"),
    ALWITH_RUNTIME_PARENT_PID: String(process.pid),
  },
  stdio: ["ignore", "pipe", "inherit"],
})
const exited = once(runtime, "exit")
let browser
try {
  const { url } = JSON.parse((await once(createInterface(runtime.stdout), "line"))[0])
  const { sessionId, frames } = await record(url, dir)
  browser = await chromium.launch({ executablePath })
  const openings = []
  let page
  for (let run = 0; run < OPENINGS; run++) {
    await page?.close()
    const opened = await open(browser, `${url.replace("ws", "http")}/#token=${TOKEN}&session=${sessionId}`)
    openings.push(opened.ms)
    page = opened.page
  }
  const { tasks, keys, seconds } = await typeWhileStreaming(page)
  const opening = quantile(openings, 0.5)
  const longest = Math.max(0, ...tasks)
  const verdict = (met) => (met ? "met" : "**missed**")
  console.log(`| WorkBuddy | Measured | Target |
|---|---|---|
| Open a session of ${count(TURNS)} turns (${count(frames)} frames) with an empty cache, median of ${OPENINGS} | ${ms(opening)} (slowest ${ms(Math.max(...openings))}) | under 1 s: ${verdict(opening < 1000)} |
| Longest task while typing in it, at ${count(RATE)} chunks a second for ${SECONDS} s | ${longest ? ms(longest) : "under 50 ms"} | none over 100 ms: ${verdict(longest <= 100)} |
| From a key to the next frame, median and 99th percentile of ${keys.length} | ${ms(quantile(keys, 0.5))}, ${ms(quantile(keys, 0.99))} | |
| From Enter until the last chunk is on screen | ${seconds.toFixed(1)} s | |

Chromium ${browser.version()}, headless; ${cpus().length} cores of ${cpus()[0].model}; load average ${loadavg()[0].toFixed(1)}.`)
} finally {
  await browser?.close()
  runtime.kill()
  await exited
  rmSync(dir, { recursive: true, force: true })
}
