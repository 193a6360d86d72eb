// The page of examples/ai-sdk in Chromium, with a real agent on the mock model.

import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { chromium } from "playwright-core"
import { build } from "vite"
import { expect, onTestFinished, test } from "vitest"
import { Rig, ROOT, until } from "../harness/index.ts"

const EXAMPLE = join(ROOT, "examples/ai-sdk")

test("the example goes through an approval, reloads and a stop", async () => {
  expect(readFileSync(join(EXAMPLE, "chat.jsx"), "utf8").trimEnd().split("\n").length).toBeLessThan(50)
  const outDir = mkdtempSync(join(tmpdir(), "alwith-ai-sdk-"))
  onTestFinished(() => rmSync(outDir, { recursive: true }))
  // React's development build is the one in which StrictMode mounts twice.
  const define = { "process.env.NODE_ENV": '"development"' }
  await build({ root: EXAMPLE, logLevel: "error", define, build: { outDir, minify: false } })
  const rig = await Rig.start({ real: true, flags: ["--ui", outDir] })
  onTestFinished(() => rig.dispose())
  const browser = await chromium.launch({ executablePath: process.env.ALWITH_TEST_CHROMIUM ?? "/usr/bin/chromium" })
  onTestFinished(() => browser.close())

  const page = await browser.newPage()
  page.setDefaultTimeout(90_000)
  const thrown: Error[] = []
  page.on("pageerror", (error) => thrown.push(error))
  const button = (name: string) => page.getByRole("button", { name })
  const answer = page.getByRole("article", { name: "assistant" }).nth(1)
  const say = async (text: string) => {
    await page.getByRole("textbox").fill(text)
    await page.keyboard.press("Enter")
  }
  const cwd = rig.folder()
  const settings = new URLSearchParams({ token: rig.token, engine: "claude", cwd })
  await page.goto(`${rig.url.replace(/^ws/, "http")}/#${settings}`)

  await say("Write <b>the file</b> [shell]")
  await button("Allow").waitFor()
  await page.reload()
  await button("Allow").waitFor()
  expect(existsSync(join(cwd, "hello.txt"))).toBe(false)
  await button("Allow").click()
  await page.getByText("The tool has answered.").waitFor()
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  await button("Stop").waitFor({ state: "detached" })

  await say("Count [slow]")
  await answer.getByText(/1/).waitFor()
  await page.reload()
  const before = await answer.innerText()
  await until(async () => (await answer.innerText()).length > before.length + 4)
  expect((await answer.innerText()).startsWith(before)).toBe(true)
  await button("Stop").click()
  const port = rig.connect()
  const [{ conversationId = "" } = {}] = (await port.conversations()).items
  await until(async () => (await port.conversationTurns({ conversationId })).items[0]?.state === "cancelled")

  expect(await page.getByRole("article").allInnerTexts()).toEqual([
    "Write <b>the file</b> [shell]",
    expect.stringMatching(/^Calling a tool\.\s+.*: output-available\s+The tool has answered\.$/),
    "Count [slow]",
    expect.any(String),
  ])
  expect([thrown, await page.getByRole("alert").count()]).toEqual([[], 0])
})
