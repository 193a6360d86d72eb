// WorkBuddy as a Tauri application, driven through WebKitWebDriver.

import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterEach, beforeEach, describe, expect, test } from "vitest"
import { BINARY, descendantsOf, isAlive, until } from "../harness/index.ts"
import { Desktop, missing } from "./desktop.ts"
import { type Driver, ENTER } from "./webdriver.ts"

const TRANSCRIPT = "[aria-label=Conversation]"
const PERMISSION = "[aria-label='Permission request']"
const COMPOSER = "//textarea[@aria-label='Message']"

if (missing.length > 0) {
  const why = `the Tauri application needs ${missing.join(", ")}`
  console.warn(`*** SKIPPED: ${why} ***`)
  test.runIf(process.env.CI === "true")("the Tauri application can run", () => expect.unreachable(why))
}

let desktop: Desktop
let page: Driver

const say = (text: string) => page.type(COMPOSER, text + ENTER)
const press = (name: string) => page.click(`//button[normalize-space()='${name}'][not(ancestor-or-self::*[@disabled])]`)
const finished = () => page.shows("p[role=status]", "has finished")
const invoke = (command: string, args: object) => `__TAURI_INTERNALS__.invoke("${command}", ${JSON.stringify(args)})`
const counting = (length: number) => Array.from({ length }, (_, number) => number).join(" ")

async function begin(engine: string, prompt: string) {
  await page.click(`//select[@aria-label='Engine']/option[@value='${engine}']`)
  await say(prompt)
}

async function askPermission() {
  writeFileSync(join(desktop.home, "shopping.txt"), "")
  await begin("demo", "What is here?")
  await page.shows(PERMISSION, "Allow")
}

async function allow() {
  await press("Allow")
  await page.shows(TRANSCRIPT, "shopping.txt")
  await finished()
  expect(await page.textOf(PERMISSION)).toBe("")
}

async function greet() {
  await begin("stage", "hello")
  await page.shows(TRANSCRIPT, "You said: hello")
  await finished()
}

/** Shows the session in another window, and switches to that. */
async function openSecondWindow() {
  const [first = ""] = await page.windows()
  await page.run(`return ${invoke("new_window", { fragment: await page.run("return location.hash.slice(1)") })}`)
  const second = await until(async () => (await page.windows()).find((handle) => handle !== first))
  await page.switchTo(second)
  return { first, second }
}

async function showsCountTo(length: number) {
  await page.shows(TRANSCRIPT, `${length - 2} ${length - 1}`)
  const paragraphs = await page.run<string[]>(
    "return [...document.querySelectorAll(arguments[0] + ' p')].map((p) => p.textContent)",
    TRANSCRIPT,
  )
  expect(paragraphs.filter((text) => /^\d+ \d+ /.test(text)).join(" ")).toBe(counting(length))
}

/** Notes each batch of lines as the page gets it, with the number of times that a timer has run so far. */
function watchBatches() {
  return page.run(`
    let ticks = 0
    setInterval(() => ticks++)
    window.batches = []
    const handler = __TAURI_INTERNALS__.transformCallback(({ payload }) => batches.push({ lines: payload, ticks }))
    return __TAURI_INTERNALS__.invoke("plugin:event|listen", { event: "runtime:lines", target: { kind: "Any" }, handler })
  `)
}

/** The runtime, its keeper and its agent. */
function runtimeTree(): number[] {
  const runtime = desktop.pidOf(desktop.runtime)
  const tree = [runtime, ...descendantsOf(runtime)]
  expect(tree).toContain(desktop.pidOf(BINARY))
  return tree
}

describe.skipIf(missing.length > 0)("the Tauri application", () => {
  beforeEach(async () => {
    desktop = new Desktop()
    page = await desktop.launch()
  })
  afterEach(() => desktop.dispose())

  test("runs a turn whose permission outlasts a reload, and keeps its state in the data directory", async () => {
    await askPermission()
    const tree = runtimeTree()
    await page.reload()
    await page.shows(PERMISSION, "Allow")
    await allow()
    // Once as the prompt, and once as the demo agent quotes it.
    expect((await page.textOf(TRANSCRIPT)).split("What is here?")).toHaveLength(3)
    expect(runtimeTree()).toEqual(tree)
    expect(existsSync(join(desktop.home, ".local/share/example.alwith.workbuddy/runtime"))).toBe(true)
  })

  test("lets a second window watch, and take over", async () => {
    await askPermission()
    const { first } = await openSecondWindow()
    await page.shows(TRANSCRIPT, "What is here?")
    await press("Take over")
    await allow()
    await page.switchTo(first)
    await page.shows(TRANSCRIPT, "shopping.txt")
    await page.shows("main", "Take over")
  })

  test("gets a burst of 10,000 events in order, and runs other tasks meanwhile", async () => {
    await greet()
    await watchBatches()
    await say("burst 10000")
    await showsCountTo(10_000)

    const batches = await page.run<{ lines: string[]; ticks: number }[]>("return batches")
    const isChunk = (line: string) => line.includes('"agent_message_chunk"')
    const numbersIn = (lines: string[]) =>
      lines.filter(isChunk).flatMap((line) => /"text":"(\d+)/.exec(line)?.[1] ?? [])
    expect(batches.flatMap(({ lines }) => numbersIn(lines)).join(" ")).toBe(counting(10_000))
    const betweenTicks = new Map<number, number>()
    for (const { lines, ticks } of batches) betweenTicks.set(ticks, (betweenTicks.get(ticks) ?? 0) + lines.length)
    expect(Math.max(...betweenTicks.values())).toBeLessThanOrEqual(1024)
  })

  test("goes on past a frozen window, which catches up when it thaws", async () => {
    await greet()
    const before = desktop.pageProcesses()
    const { first, second } = await openSecondWindow()
    await page.shows(TRANSCRIPT, "You said: hello")
    await watchBatches()
    await page.switchTo(first)
    const frozen = desktop.pageProcesses().filter((pid) => !before.includes(pid))
    for (const pid of frozen) process.kill(pid, "SIGSTOP")
    try {
      await say("burst 20000")
      await showsCountTo(20_000)
    } finally {
      for (const pid of frozen) process.kill(pid, "SIGCONT")
    }
    await page.switchTo(second)
    await showsCountTo(20_000)
    expect(await page.run(`return batches.some(({ lines }) => lines.some((line) => line.includes('"lagged"')))`)).toBe(
      true,
    )
  })

  test("says that the runtime has died, and carries on with another", async () => {
    await greet()
    const runtime = desktop.pidOf(desktop.runtime)
    const tree = descendantsOf(runtime)
    process.kill(runtime, "SIGKILL")
    await page.shows(".banner", "the runtime exited on signal 9")
    await until(() => !tree.some(isAlive))
    await press("Connect again")
    await until(async () => (await page.textOf(".banner")) === "")
    await page.shows(TRANSCRIPT, "You said: hello")
    await say("again")
    await page.shows(TRANSCRIPT, "You said: again")
  })

  test("has ended the runtime and its agents by the time it has quit", async () => {
    await askPermission()
    const [app, tree] = [desktop.pidOf(desktop.app), runtimeTree()]
    await page.run(`setTimeout(() => ${invoke("plugin:window|close", {})}, 100)`)
    await until(() => !isAlive(app))
    expect(tree.filter(isAlive)).toEqual([])
  })

  test("leaves no runtime or agent when it is killed", async () => {
    await askPermission()
    const [app, tree] = [desktop.pidOf(desktop.app), runtimeTree()]
    process.kill(app, "SIGKILL")
    await until(() => !tree.some(isAlive))
  })
})
