// How turns are drawn.

import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { until } from "../harness/index.ts"
import { button, describeApp, finished, say, shows, transcript } from "./browser.ts"

describeApp("WorkBuddy: transcript", {}, (site) => {
  test("the end stays in view while cards fold above it", async () => {
    const page = await site.open("stage")
    for (let turn = 0; turn < 3; turn++) {
      await say(page, "Uploads fail")
      await button(page, "Allow once").click()
      await finished(page)
      await until(() => transcript(page).evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 8))
    }
  })

  test("a subagent that was stopped says so", async () => {
    const page = await site.open("stage")
    await say(page, "Audit")
    await shows(page, "Fetch the changelogs")
    await button(page, "Stop").click()
    await page.locator("summary", { hasText: "Look for outdated packages" }).getByText("Stopped").waitFor()
  })

  // Without the content security policy, which would hide a mistake.
  test("markup and script links from an agent or a user stay text", async () => {
    const markup = `<img src=x onerror="document.title='pwned'">`
    const cwd = join(site.rig.folder(), markup)
    mkdirSync(cwd)
    const page = await site.open("stage", cwd, { bypassCSP: true })
    const requested: string[] = []
    page.on("request", (request) => request.resourceType() === "image" && requested.push(request.url()))
    await say(page, `hostile ${markup}`)
    await button(page, markup).waitFor()
    await shows(page, "cannot be shown")
    const places = [
      ".message.user",
      ".markdown",
      ".code",
      "h1",
      "hgroup p",
      "nav a",
      "summary",
      ".diff header",
      "ins",
      ".output",
    ]
    for (const place of places) await page.locator(place).filter({ hasText: markup }).first().waitFor()
    expect(await page.locator(".output").textContent()).toBe(`printed ${markup}`)
    const live = page.locator("[onerror], main img, main a[href]")
    expect(await live.count()).toBe(0)
    for (const link of await page.getByText(/^(a link|another)$/).all()) await link.click()
    await button(page, markup).click()
    await page.getByText("Open the page").click()
    expect(await live.count()).toBe(0)
    expect(await page.title()).toMatch(/WorkBuddy$/)
    expect(requested.filter((url) => !url.endsWith("/icon.svg"))).toEqual([])
  })
})
