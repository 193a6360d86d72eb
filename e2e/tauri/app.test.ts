// WorkBuddy as a Tauri application, driven through WebKitWebDriver.

import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterEach, beforeEach, describe, expect, test } from "vitest"
import { BINARY, descendantsOf, isAlive, until } from "../harness/index.ts"
import { Desktop, missing } from "./desktop.ts"
import { allow, begin, finished, PERMISSION, press, say, TRANSCRIPT } from "./page.ts"
import type { Driver } from "./webdriver.ts"

if (missing.length > 0) {
  const why = `the Tauri application needs ${missing.join(", ")}`
  console.warn(`*** SKIPPED: ${why} ***`)
  test.runIf(process.env.CI === "true")("the Tauri application can run", () => expect.unreachable(why))
}

let desktop: Desktop
let page: Driver

const invoke = (command: string, args: object) => `__TAURI_INTERNALS__.invoke("${command}", ${JSON.stringify(args)})`
const counting = (length: number) => Array.from({ length }, (_, number) => number).join(" ")

async function askPermission() {
  writeFileSync(join(desktop.home, "shopping.txt"), "")
  await begin(page, "demo", "What is here?")
  await page.shows(PERMISSION, "Allow")
}

async function greet() {
  await begin(page, "stage", "hello")
  await page.shows(TRANSCRIPT, "You said: hello")
  await finished(page)
}

/** Shows the conversation in another window, and switches to that. */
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
    await allow(page)
    // Once as the prompt, and once as the demo agent quotes it.
    expect((await page.textOf(TRANSCRIPT)).split("What is here?")).toHaveLength(3)
    expect(runtimeTree()).toEqual(tree)
    expect(existsSync(join(desktop.home, ".local/share/example.alwith.workbuddy/runtime"))).toBe(true)
  })

  test("lets a second window act on the same conversation, and go on when the first has closed", async () => {
    await askPermission()
    const { first, second } = await openSecondWindow()
    await page.shows(TRANSCRIPT, "What is here?")
    await allow(page)
    await page.switchTo(first)
    await page.shows(TRANSCRIPT, "shopping.txt")
    expect(await page.textOf(PERMISSION)).toBe("")
    expect(await page.textOf("main")).not.toContain("Take over")

    await say(page, "And now?")
    await page.shows(PERMISSION, "Allow")
    await page.run(`setTimeout(() => ${invoke("plugin:window|close", {})}, 100)`)
    await until(async () => (await page.windows()).length === 1)
    await page.switchTo(second)
    await page.shows(TRANSCRIPT, "And now?")
    await allow(page)
  })

  test("shows a turn's diff and undoes it within the content security policy, and may notify", async () => {
    const project = join(desktop.home, "project")
    mkdirSync(project)
    await page.run(`location.hash = "cwd=" + encodeURIComponent(arguments[0])`, project)
    await page.reload()
    await page.run(`window.refused = []
      addEventListener("securitypolicyviolation", (event) => refused.push(event.violatedDirective + " " + event.blockedURI))`)
    await begin(page, "stage", "change files: notes.md=milk")
    await page.click("//*[@class='review']//summary")
    await page.shows(".review ins", "milk")
    await press(page, "Undo")
    await press(page, "Undo", "//dialog")
    await page.shows(".rewound", "Bring back")
    expect(existsSync(join(project, "notes.md"))).toBe(false)
    expect(await page.run("return refused")).toEqual([])

    expect(await page.run("return Notification.permission")).toBe("granted")
    await page.run(`return ${invoke("plugin:window|request_user_attention", { value: { type: "Informational" } })}`)
  })

  test("gets a burst of 10,000 events in order, and runs other tasks meanwhile", async () => {
    await greet()
    await watchBatches()
    await say(page, "burst 10000")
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
      await say(page, "burst 20000")
      await showsCountTo(20_000)
    } finally {
      // The list may have held a process that was just ending.
      for (const pid of frozen.filter(isAlive)) process.kill(pid, "SIGCONT")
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
    await press(page, "Connect again")
    await until(async () => (await page.textOf(".banner")) === "")
    await page.shows(TRANSCRIPT, "You said: hello")
    await say(page, "again")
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
