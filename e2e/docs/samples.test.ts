// Every TypeScript sample in the documentation is compiled strictly, and run against a real runtime.
//
// A fence tagged `ts` or `tsx` is a module of its own, which may use the free names of project.ts. A comment
// `// prints: TEXT` is checked. A word after the tag marks an exception: `continued` joins the fence before it,
// `browser` runs in Chromium, `module` is installed in a runtime, and `compile-only` is for what needs Tauri or React.
// The samples run in order on one runtime, so one may open a conversation that an earlier one of its page has made.

import { join } from "node:path"
import { type Browser, chromium, type Page } from "playwright-core"
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { Registry, Rig, ROOT } from "../harness/index.ts"
import { PAGES, type Sample, samplesOf } from "./fences.ts"
import { Project } from "./project.ts"

const samples = PAGES.flatMap((page) => samplesOf(page))
const [mistyped, failing] = samplesOf(
  "broken.md",
  [
    "```ts",
    "await port.stop(7)",
    "```",
    "```ts",
    'void port.start("a", { engine: "nope" }); await port.ping()',
    "```",
  ].join("\n"),
) as [Sample, Sample]

let project: Project
let registry: Registry
let rig: Rig
let browser: Browser | undefined
let errors: string[]

beforeAll(async () => {
  project = new Project()
  errors = await project.compile([...samples, mistyped, failing])
  registry = await Registry.start()
  registry.publish("goose", "1.0.0")
  const installs = ["--allow-install", "--registry", registry.url]
  rig = await Rig.start({
    real: true,
    flags: ["--ui", project.site, "--modules-dir", join(ROOT, "examples"), ...installs],
  })
})
afterAll(async () => {
  await browser?.close()
  await rig?.dispose()
  registry?.close()
  project.remove()
})

const errorsOf = ({ stem }: Sample) => errors.filter((error) => error.startsWith(`${stem}.`))

/** Publishes a sample, and gives the means to open it in tabs that share their storage. */
async function tabsOf(sample: Sample) {
  const address = rig.url.replace(/^ws/, "http") + (await project.publish(sample))
  browser ??= await chromium.launch({ executablePath: process.env.ALWITH_TEST_CHROMIUM ?? "/usr/bin/chromium" })
  const context = await browser.newContext()
  onTestFinished(() => context.close())
  context.setDefaultTimeout(90_000)
  const given = { url: rig.url, token: rig.token, cwd: rig.folder() }
  await context.addInitScript((given) => Object.assign(globalThis, given), given)
  const thrown: Error[] = []
  context.on("weberror", (event) => thrown.push(event.error()))
  const open = async () => {
    const page = await context.newPage()
    await page.goto(`${address}#${new URLSearchParams(given)}`)
    return page
  }
  return { open, thrown }
}

/** A client of a runtime that has the sample as its one module. */
async function hostOf(sample: Sample) {
  const host = await Rig.start({ flags: ["--modules-dir", project.install(sample)] })
  onTestFinished(() => host.dispose())
  return host.connect()
}

test.for(samples.map((sample) => [sample.name, sample] as const))("%s", async ([, sample]) => {
  expect(errorsOf(sample)).toEqual([])
  const needsHost = /from "(@alwith\/api\/tauri|@tauri-apps\/|@ai-sdk\/react|react)/.test(sample.code)
  expect(sample.where === "compile-only", "compile-only marks exactly what needs Tauri or React").toBe(needsHost)
  if (needsHost) return
  if (sample.where === "browser") {
    const { open, thrown } = await tabsOf(sample)
    await (await open()).locator("body > :not(script)").first().waitFor({ state: "attached" })
    expect(thrown).toEqual([])
  } else if (sample.where === "module") {
    const port = await hostOf(sample)
    const [module] = await port.modules()
    await port.request(`modules/${module?.name}/any`).catch(() => {})
    expect(await port.modules()).toMatchObject([{ alive: true }])
  } else {
    const { failure, stdout } = await project.run(sample, rig)
    expect(failure).toBeNull()
    for (const text of sample.prints) expect(stdout).toContain(text)
  }
})

test("the page of docs/chat.md survives a reload and a killed runtime, is shared by two tabs, and stops a turn", async () => {
  const { open, thrown } = await tabsOf(samples.find(({ page }) => page === "docs/chat.md") as Sample)
  const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true })
  const status = (page: Page, text: string) => page.getByRole("status").getByText(text).waitFor()
  const first = await open()
  const ask = async (prompt: string) => {
    await first.getByLabel("Message").fill(prompt)
    await button(first, "Send").click()
    await button(first, "Allow").waitFor()
  }
  await status(first, "asleep")
  await ask("<b>你好</b>")

  await first.reload()
  await button(first, "Allow").waitFor()
  expect(await first.getByText("You: <b>你好</b>", { exact: true }).count()).toBe(1)

  const second = await open()
  await button(second, "Allow").click()
  for (const page of [first, second]) await page.getByText("The directory is empty.").waitFor()
  expect(await button(first, "Allow").count()).toBe(0)

  await ask("Again")
  await rig.kill()
  const reconnecting = first.getByRole("alert").getByText("Reconnecting")
  await reconnecting.waitFor()
  await rig.launch()
  await reconnecting.waitFor({ state: "hidden" })

  await button(first, "Stop").click()
  await status(first, "idle")
  expect(await button(first, "Allow").count()).toBe(0)
  expect(thrown).toEqual([])
})

test("the module of docs/modules.md counts exits", async () => {
  const port = await hostOf(samples.find(({ page }) => page === "docs/modules.md") as Sample)
  expect(await port.request("modules/counter/count")).toEqual({ exits: 0 })
  const event = new Promise((resolve) => port.onModuleEvent("counter", resolve))
  await port.start("brief", { engine: "demo" })
  await port.stop("brief")
  expect(await event).toEqual({ type: "counted", agentId: "brief", exits: 1 })
  expect(await port.request("modules/counter/count")).toEqual({ exits: 1 })
})

describe("the checks themselves", () => {
  test("every error of the compiler belongs to a sample", () => {
    expect([...samples, mistyped].flatMap(errorsOf).sort()).toEqual(errors.toSorted())
  })

  test("a wrong type is found, at its line", () => {
    expect(errorsOf(mistyped)).toEqual([expect.stringMatching(/\(2,\d+\): error TS2345/)])
  })

  test("a rejection that nobody awaits is found", async () => {
    expect((await project.run(failing, rig)).failure).toContain("unknown engine nope")
  })
})
