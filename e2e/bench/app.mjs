// Measures WorkBuddy in Chromium, and prints a Markdown table. The agent is e2e/app/stage-agent.mjs.
// Usage: node e2e/bench/app.mjs    ALWITH_TEST_RUNTIME names the runtime; build apps/workbuddy first.
// For a quick trial, set the sizes: --turns 20 --image-mb 1 --conversations 300 --openings 1 --seconds 2

import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { cpus, loadavg, tmpdir } from "node:os"
import { delimiter, join, resolve } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import { crc32, deflateSync } from "node:zlib"
import { WebSocketRuntimeClient } from "@alwith/api"
import { chromium } from "playwright-core"

const SIZES = { turns: 1000, "image-mb": 9, conversations: 10_000, openings: 5, seconds: 20 }
const { values } = parseArgs({
  options: Object.fromEntries(Object.keys(SIZES).map((name) => [name, { type: "string" }])),
})
const size = (name) => {
  const value = Number(values[name] ?? SIZES[name])
  if (!Number.isInteger(value) || value < 1) throw new Error(`--${name} takes a whole number of 1 or more`)
  return value
}
const TURNS = size("turns")
const IMAGE_MB = size("image-mb")
const CONVERSATIONS = size("conversations")
const OPENINGS = size("openings")
const SECONDS = size("seconds")
const IMAGES = 4
const RATE = 1000
const FOLDERS = 20
const CHANGES_A_SECOND = 20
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

/** The agent answers this with a thought, a command, a diff and some Markdown. */
const routine = (turn) => `turn ${turn}`
/** And this in one line, so that the images are in view. */
const illustrated = (turn) => [{ type: "text", text: `image ${turn}` }, image()]

async function record(port, cwd, turns, promptOf = routine) {
  const { conversationId } = await port.conversationOpen({ launch: { engine: "stage", cwd }, checkpoints: false })
  for (let turn = 1; turn <= turns; turn++) {
    const { turnId } = await port.conversationSend({ conversationId, prompt: promptOf(turn) })
    const { state, error } = await port.conversationTurn({ conversationId, turnId, wait: true })
    if (state !== "completed") throw new Error(`turn ${turn} is ${state}: ${error?.message}`)
  }
  await port.conversationStop({ conversationId })
  return conversationId
}

/** A PNG of noise, which no layer can compress. */
function image() {
  const side = Math.ceil(Math.sqrt((IMAGE_MB * 1e6) / 3))
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex")
  const chunk = (type, ...parts) => {
    const body = Buffer.concat([Buffer.from(type), ...parts])
    return [word(body.length - 4), body, word(crc32(body))]
  }
  const rows = Array.from({ length: side }, () => [Buffer.of(0), randomBytes(3 * side)])
  const png = Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    ...chunk("IHDR", word(side), word(side), Buffer.of(8, 2, 0, 0, 0)),
    ...chunk("IDAT", deflateSync(Buffer.concat(rows.flat()), { level: 0 })),
    ...chunk("IEND"),
  ])
  return { type: "image", mimeType: "image/png", data: png.toString("base64") }
}

/** Adds titled conversations in several folders, and gives their ids. */
async function fill(port, dir, total) {
  const ids = []
  async function add(number) {
    const cwd = join(dir, `project-${number % FOLDERS}`)
    mkdirSync(cwd, { recursive: true })
    const { conversationId } = await port.conversationOpen({ launch: { engine: "stage", cwd } })
    await port.conversationUpdate({ conversationId, title: `Task ${number}` })
    return conversationId
  }
  while (ids.length < total) {
    const length = Math.min(100, total - ids.length)
    ids.push(...(await Promise.all(Array.from({ length }, (_, index) => add(ids.length + index)))))
  }
  return ids
}

/** In the page: resolves with the time just after the first frame in which `isThere` holds has been painted. */
function painted(isThere) {
  return new Promise((resolve) => {
    const look = () => (isThere() ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look))
    requestAnimationFrame(look)
  })
}

const answerShows = (text) => `(${painted})(() =>
  [...document.querySelectorAll(".turn:last-of-type .markdown")].at(-1)?.lastElementChild?.textContent.includes("${text}"))`
const lastImageShows = `(${painted})(() => {
  const image = document.querySelector(".turn:last-of-type img")
  return image?.complete && image.naturalWidth > 0 })`

/** Times each of `marks` from the start of navigation, in new profiles with empty caches. The last page stays open. */
async function open(browser, address, ...marks) {
  const times = marks.map(() => [])
  let page
  for (let run = 0; run < OPENINGS; run++) {
    await page?.close()
    page = await browser.newPage({ viewport: { width: 1200, height: 800 } })
    await page.addInitScript(`window.marks = Promise.all([${marks}])`)
    await page.goto(address)
    const reached = await Promise.race([page.evaluate("marks"), sleep(120_000, null, { ref: false })])
    if (!reached) throw new Error("the conversation did not show within two minutes")
    for (const [index, time] of reached.entries()) times[index].push(time)
  }
  return { page, times }
}

/** Times how long a conversation takes to show in a page that has another open, as after a click in the sidebar. */
async function switchTo(browser, from, conversationId, mark) {
  const times = []
  for (let run = 0; run < OPENINGS; run++) {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 } })
    await page.goto(from)
    await page.evaluate(answerShows("That was turn 1."))
    await sleep(1000)
    const choose = `location.hash = "conversation=${conversationId}"`
    times.push(await page.evaluate(`(async (began) => { ${choose}; return await ${mark} - began })(performance.now())`))
    await page.close()
  }
  return times
}

const composer = (page) => page.getByRole("textbox", { name: "Message", exact: true })

/** Types until `work` has ended. Gives the long tasks, and the time from each key to the next frame. */
async function typeDuring(page, work) {
  await composer(page).focus()
  await page.evaluate(() => {
    Object.assign(window, { tasks: [], keys: [] })
    new PerformanceObserver((list) => tasks.push(...list.getEntries())).observe({ type: "longtask" })
    addEventListener("keydown", ({ timeStamp }) => {
      requestAnimationFrame(() => setTimeout(() => keys.push(performance.now() - timeStamp)))
    })
  })
  const began = performance.now()
  let seconds
  const ended = work().finally(() => {
    seconds = (performance.now() - began) / 1000
  })
  let typed = ""
  while (seconds === undefined) {
    const key = "and then run the tests "[typed.length % 23]
    await page.keyboard.press(key)
    typed += key
    await sleep(80)
  }
  await ended
  if ((await composer(page).inputValue()) !== typed) throw new Error("the composer lost a keystroke")
  const seen = await page.evaluate(() => ({ longest: Math.max(0, ...tasks.map(({ duration }) => duration)), keys }))
  return { ...seen, seconds }
}

async function stream(port, page, conversationId) {
  const { turnId } = await port.conversationSend({ conversationId, prompt: `stream ${RATE * SECONDS} ${RATE}` })
  // Looking for the end makes the page draw 60 frames a second, so it begins only when the agent has ended.
  await port.conversationTurn({ conversationId, turnId, wait: true })
  await page.evaluate(answerShows("The stream has ended."))
}

/** Presses the sidebar's button until the page holds every conversation. */
async function showAll(page, total) {
  await page.getByRole("navigation").getByRole("link").first().waitFor()
  await page.waitForFunction(
    () => {
      const older = document.querySelector("nav > button.more")
      older?.click()
      return !older
    },
    null,
    { timeout: 600_000 },
  )
  const height = await page.getByRole("navigation").evaluate((nav) => nav.scrollHeight)
  if (total > 100 && height < 40 * total) throw new Error("the sidebar does not hold every conversation")
}

async function keepRenaming(port, ids) {
  const began = performance.now()
  for (let change = 1; change <= CHANGES_A_SECOND * SECONDS; change++) {
    await port.conversationUpdate({ conversationId: ids.at(-1 - (change % ids.length)), title: `Change ${change}` })
    await sleep(Math.max(0, began + (1000 * change) / CHANGES_A_SECOND - performance.now()))
  }
}

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))]
const ms = (value) => `${Math.round(value)} ms`
const count = (value) => value.toLocaleString("en")
const spread = (times) => `${ms(quantile(times, 0.5))} (slowest ${ms(Math.max(...times))})`
const row = (what, measured) => console.log(`| ${what} | ${measured} |`)

function typingRows(when, { longest, keys }) {
  row(`Longest task while typing ${when}`, longest ? ms(longest) : "under 50 ms")
  const delays = `${ms(quantile(keys, 0.5))}, ${ms(quantile(keys, 0.99))}`
  row(`From a key to the next frame then, median and 99th percentile of ${keys.length}`, delays)
}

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
let port
try {
  const { url } = JSON.parse((await once(createInterface(runtime.stdout), "line"))[0])
  const address = (conversationId) => `${url.replace("ws", "http")}/#token=${TOKEN}&conversation=${conversationId}`
  port = new WebSocketRuntimeClient(url, TOKEN)
  const long = await record(port, dir, TURNS)
  const pictured = await record(port, dir, IMAGES, illustrated)
  const short = await record(port, dir, 1)
  browser = await chromium.launch({ executablePath })
  console.log("| WorkBuddy | Measured |\n|---|---|")

  const ofImages = await open(browser, address(pictured), answerShows(`image ${IMAGES}`), lastImageShows)
  await ofImages.page.close()
  row(
    `Load the page at a conversation with ${IMAGES} images of ${IMAGE_MB} MB, median of ${OPENINGS}`,
    spread(ofImages.times[0]),
  )
  row("Until its last image has loaded too", spread(ofImages.times[1]))

  const switchedToImages = await switchTo(browser, address(short), pictured, answerShows(`image ${IMAGES}`))
  row("The same from another conversation", spread(switchedToImages))

  const lastAnswerShows = answerShows(`That was turn ${TURNS}.`)
  const switchedToLong = await switchTo(browser, address(short), long, lastAnswerShows)
  const { page, times } = await open(browser, address(long), lastAnswerShows)
  row(`Load the page at a conversation of ${count(TURNS)} turns, median of ${OPENINGS}`, spread(times[0]))
  row("The same from another conversation", spread(switchedToLong))
  const streamed = await typeDuring(page, () => stream(port, page, long))
  await page.close()
  typingRows(`in it, at ${count(RATE)} chunks a second for ${SECONDS} s`, streamed)
  row("From the prompt until the last chunk is on screen", `${streamed.seconds.toFixed(1)} s`)

  const ids = await fill(port, dir, CONVERSATIONS)
  const crowded = await open(browser, address(short), answerShows("That was turn 1."))
  row(`Load the page at a conversation among ${count(CONVERSATIONS)}, median of ${OPENINGS}`, spread(crowded.times[0]))
  await showAll(crowded.page, CONVERSATIONS)
  const listed = await typeDuring(crowded.page, () => keepRenaming(port, ids))
  typingRows(`with all of them in the sidebar, and ${CHANGES_A_SECOND} changing a second`, listed)

  const machine = `${cpus().length} cores of ${cpus()[0].model}; load average ${loadavg()[0].toFixed(1)}`
  console.log(`\nChromium ${browser.version()}, headless; ${machine}.`)
} finally {
  port?.close()
  await browser?.close()
  runtime.kill()
  await exited
  rmSync(dir, { recursive: true, force: true })
}
