// The tarball in a page, bundled by Vite with no configuration and so with no polyfill.

import { readdirSync } from "node:fs"
import { basename } from "node:path"
import { chromium } from "playwright-core"
import { beforeAll, expect, onTestFinished, test } from "vitest"
import { BUILD_MS, Project, TURN, tarball } from "./project.ts"

const project = new Project()

beforeAll(async () => {
  await project.install(tarball("api"), tarball("runtime"), "vite@8")
  await project.tool("vite", "build", "--sourcemap")
}, BUILD_MS)

test("the bundle holds the SDK, and no other package or stand-in for one of Node's modules", () => {
  const maps = readdirSync(project.path("dist/assets")).filter((name) => name.endsWith(".map"))
  const sources: string[] = maps.flatMap((name) => JSON.parse(project.read(`dist/assets/${name}`)).sources)
  const others = sources.filter((source) => !source.includes("node_modules/@alwith/api/"))
  expect(others.map((source) => basename(source).replace(/\?.*/, "")).sort()).toEqual(["index.html", "turn.mjs"])
})

test("the page runs a turn", () =>
  project.serving(["--ui", "dist"], async (url, token) => {
    const browser = await chromium.launch({ executablePath: process.env.ALWITH_TEST_CHROMIUM ?? "/usr/bin/chromium" })
    onTestFinished(() => browser.close())
    const page = await browser.newPage()
    page.setDefaultTimeout(120_000)
    const thrown = new Promise<string>((_, reject) => page.on("pageerror", reject))
    await page.goto(`${url.replace("ws", "http")}#${new URLSearchParams({ url, token, cwd: project.dir })}`)
    expect(await Promise.race([page.locator("output:not(:empty)").textContent(), thrown])).toMatch(TURN)
  }))
