// The reader of a conversation stays where they are, and can find things.

import { writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Locator, Page } from "playwright-core"
import { expect, test } from "vitest"
import { button, describeApp, finished, say, shows, transcript } from "./browser.ts"
import { inspect } from "./inspect.ts"
import { converse, visit } from "./transcript.ts"

const topOf = async (place: Locator) => Math.round((await place.boundingBox())?.y ?? Number.NaN)
const toEnd = (page: Page) => transcript(page).evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)
/** Waits for the frames in which the page would scroll, if it were going to. */
const drawn = (page: Page) =>
  page.evaluate("(async () => { for (let n = 0; n < 6; n++) await new Promise(requestAnimationFrame) })()")

async function wheelUp(page: Page, box: Locator, pixels: number) {
  await drawn(page)
  const before = await box.evaluate((box) => box.scrollTop)
  await box.hover({ position: { x: 20, y: 100 } })
  await page.mouse.wheel(0, -pixels)
  await expect.poll(() => box.evaluate((box) => box.scrollTop)).toBeLessThanOrEqual(Math.max(0, before - pixels + 2))
  await drawn(page)
}

describeApp("WorkBuddy: the reader's place", {}, (site) => {
  test("earlier turns and an unfolded thought move nothing, and a search leads to its turn", async () => {
    const chat = await converse(
      site,
      Array.from({ length: 33 }, (_, at) => `Number ${at}`),
    )
    const page = await visit(site, chat)
    await say(page, "Draw a thought")
    await shows(page, "Decided.")
    await finished(page)
    await expect.poll(() => toEnd(page)).toBeLessThan(8)
    await drawn(page)
    const thought = transcript(page).locator(".thought summary")
    const folded = await topOf(thought)
    await thought.click()
    await shows(page, "A doubt.")
    await drawn(page)
    expect(await topOf(thought)).toBe(folded)

    await wheelUp(page, transcript(page), 20_000)
    const first = transcript(page).getByText("Number 18", { exact: true })
    const before = await topOf(first)
    await button(page, "Show earlier turns").click()
    await shows(page, "You said: Number 3")
    await drawn(page)
    expect(Math.abs((await topOf(first)) - before)).toBeLessThanOrEqual(1)

    await say(page, "Back to the end")
    await shows(page, "You said: Back to the end")
    await expect.poll(() => toEnd(page)).toBeLessThan(8)

    await page.goto(`${page.url()}&turn=${chat.snapshot().turns[1]?.turnId}`)
    const found = transcript(page).locator(".found").getByText("Number 1", { exact: true })
    for (const arrive of [() => {}, () => page.reload()]) {
      await arrive()
      await found.waitFor()
      await drawn(page)
      expect(await topOf(found)).toSatisfy((top: number) => top > 40 && top < 200)
    }
    await inspect(page, "found-turn")
  })

  test("output that grows, a subagent that ends and a prompt that waited move nothing", async () => {
    const cue = join(site.rig.folder(), "cue")
    const chat = await converse(site, [])
    await chat.send(`Draw growth until ${cue}`)
    await chat.send("The next one")
    const page = await visit(site, chat)
    await shows(page, "line 1999 of")
    const output = transcript(page).locator("pre.output")
    await wheelUp(page, output, 500)
    const firstLine = async () => [
      (await output.textContent())?.slice(0, 100),
      await output.evaluate((box) => box.scrollTop),
    ]
    const inOutput = await firstLine()
    await wheelUp(page, transcript(page), 500)
    const finding = transcript(page).getByText("Finding 25.")
    const before = await topOf(finding)
    writeFileSync(cue, "")
    await shows(page, "line 2999 of")
    await shows(page, "You said: The next one")
    await drawn(page)
    expect(await topOf(finding)).toBe(before)
    expect(await firstLine()).toEqual(inOutput)
    await button(page, "Go to the end").click()
    await expect.poll(() => toEnd(page)).toBeLessThan(8)
  })

  test("the keyboard can leave the end of a fast stream", async () => {
    const page = await visit(site, await converse(site, ["Draw a thought"]))
    await say(page, "stream 100000 200")
    await shows(page, "keeps its signature")
    await transcript(page).press("Home")
    await expect.poll(() => transcript(page).evaluate((box) => box.scrollTop), { timeout: 10_000 }).toBe(0)
    await button(page, "Go to the end").waitFor()
  })

  test("large things load when they are seen, and a tall picture can be enlarged", async () => {
    const page = await visit(site, await converse(site, ["Draw large things"]))
    await shows(page, "Read the log")
    await drawn(page)
    const picture = button(page, "Enlarge: Image")
    expect([await picture.count(), await transcript(page).locator(".deferred").count()]).toEqual([0, 1])
    await transcript(page).getByText("Read the log").click()
    await wheelUp(page, transcript(page), 0)
    await page.mouse.wheel(0, 200)
    await shows(page, "line 500 of the output")

    await wheelUp(page, transcript(page), 20_000)
    await expect.poll(async () => (await picture.boundingBox())?.width).toBeGreaterThan(300)
    await picture.click()
    expect(await page.getByRole("dialog").getByRole("img").boundingBox()).toMatchObject({ width: 400, height: 3000 })
    await inspect(page, "enlarged-picture")
    await page.keyboard.press("Escape")
    await expect.poll(() => picture.and(page.locator(":focus")).count()).toBe(1)
  })
})
