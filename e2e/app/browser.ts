// WorkBuddy in real Chromium, served by a real runtime.

import { existsSync, readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { delimiter, join } from "node:path"
import type { WebSocketRuntimeClient } from "@alwith/api"
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core"
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest"
import { Rig, ROOT } from "../harness/index.ts"

export const DIST = join(ROOT, "apps/workbuddy/dist")
const STAGE = join(ROOT, "e2e/app/stage-agent.mjs")
const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8")
export const CHROMIUM = (process.env.PATH ?? "")
  .split(delimiter)
  .map((directory) => join(directory, "chromium"))
  .find(existsSync)

/** How long to wait for anything on a page. */
const TIMEOUT_MS = Number(process.env.WORKBUDDY_TIMEOUT_MS ?? 90_000)

const ENGINES = {
  stage: { command: process.execPath, args: [STAGE] },
  locked: { command: process.execPath, args: [STAGE, "--login"] },
  missing: { command: "agent-that-is-not-installed" },
}

export class Profiles {
  browser!: Browser
  /** Uncaught exceptions and violations of the content security policy, in any page. */
  readonly faults: string[] = []

  /** A page in a browser profile of its own. */
  async blank(options: BrowserContextOptions = {}) {
    const context = await this.browser.newContext({ viewport: { width: 1200, height: 800 }, ...options })
    context.setDefaultTimeout(TIMEOUT_MS)
    context.on("weberror", (error) => this.faults.push(String(error.error().stack)))
    context.on("console", (line) => /Content Security Policy/.test(line.text()) && this.faults.push(line.text()))
    return context.newPage()
  }
}

export class Site extends Profiles {
  rig!: Rig

  #port: WebSocketRuntimeClient | undefined

  /** Another client of the runtime, beside the pages. */
  get port() {
    if (!this.#port || this.#port.closed) this.#port = this.rig.connect()
    return this.#port
  }

  get origin() {
    return this.rig.url.replace("ws", "http")
  }

  /** Opens the address that `cargo xtask app` would, and chooses an engine. */
  async open(engine: string, cwd = this.rig.folder(), options?: BrowserContextOptions) {
    const page = await this.blank(options)
    await page.goto(`${this.origin}/#token=${this.rig.token}&cwd=${encodeURIComponent(cwd)}`)
    await page.getByRole("combobox", { name: "Engine" }).selectOption(engine)
    return page
  }
}

/** A suite with a runtime and a browser. Without Chromium it is skipped, and in CI it fails. */
export function describeApp(
  name: string,
  { real = false, engines = {}, flags = [] as string[] },
  define: (site: Site) => void,
) {
  if (!CHROMIUM) {
    const why = `${name}: chromium is not on PATH`
    console.warn(`SKIPPED ${why}`)
    return test.runIf(process.env.CI === "true")(why, () => expect.unreachable(why))
  }
  describe(name, () => {
    const site = new Site()
    beforeAll(async () => {
      if (!existsSync(DIST)) throw new Error(`${DIST} is missing; run npm run build -w apps/workbuddy`)
      site.rig = await Rig.start({ real, engines: { ...ENGINES, ...engines }, flags: ["--ui", DIST, ...flags] })
      site.browser = await chromium.launch({ executablePath: CHROMIUM })
    })
    afterEach(async () => {
      for (const context of site.browser.contexts()) await context.close()
      const port = site.rig.connect()
      for (const { conversationId, state, owner } of (await port.conversations({ limit: 1000 })).items) {
        // A test may have left a claim.
        if (owner) await port.conversationClaim({ conversationId, force: true })
        if (state !== "asleep") await port.conversationStop({ conversationId })
      }
      port.close()
      expect(site.faults.splice(0)).toEqual([])
    })
    afterAll(async () => {
      await site.browser?.close()
      await site.rig?.dispose()
    })
    define(site)
  })
}

export const composer = (page: Page) => page.getByRole("textbox", { name: "Message", exact: true })
export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true })
export const transcript = (page: Page) => page.getByRole("region", { name: "Conversation", exact: true })
export const sidebar = (page: Page) => page.getByRole("navigation", { name: "Conversations" })
export const picker = (page: Page, name: string) => page.getByRole("combobox", { name, exact: true })
export const prompts = (page: Page) => transcript(page).locator(".message.user").allTextContents()

export const newConversation = (page: Page) => page.getByRole("link", { name: "New conversation" }).first().click()

/** Chooses an item of the conversation's menu. */
export async function choose(page: Page, item: string) {
  await button(page, "Conversation menu").click()
  await button(page, item).click()
}

export async function say(page: Page, text: string) {
  await composer(page).fill(text)
  await composer(page).press("Enter")
}

/** Waits until the transcript shows `text`. */
export function shows(page: Page, text: string | RegExp) {
  return transcript(page).getByText(text).first().waitFor()
}

export function finished(page: Page) {
  return page.getByRole("status").getByText("has finished").waitFor()
}

/** What axe rates serious or critical on the page as it is. */
export async function violations(page: Page): Promise<string[]> {
  await page.evaluate(`void (window.axe ?? (() => { ${AXE} })())`)
  return page.evaluate(`axe.run({ resultTypes: ["violations"] }).then(({ violations }) => violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary].join(": "))))`)
}

export async function pasteImage(page: Page) {
  await composer(page).focus()
  await page.evaluate(`(async () => {
    const canvas = new OffscreenCanvas(96, 96)
    const pen = canvas.getContext("2d")
    pen.fillStyle = "steelblue"
    for (const bar of [1, 2, 3]) pen.fillRect(bar * 24 - 10, 88 - bar * 24, 18, bar * 24)
    const clipboardData = new DataTransfer()
    clipboardData.items.add(new File([await canvas.convertToBlob()], "chart.png", { type: "image/png" }))
    document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }))
  })()`)
  await button(page, "Remove image").waitFor()
}
