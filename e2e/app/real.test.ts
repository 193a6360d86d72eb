// WorkBuddy with a real agent, on the mock model.

import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { expect, test } from "vitest"
import { GREETING, until } from "../harness/index.ts"
import { button, composer, describeApp, finished, say, shows, sidebar, transcript, violations } from "./browser.ts"
import { inspect } from "./inspect.ts"

const ENGINE = process.env.WORKBUDDY_ENGINE ?? "claude"

const permission = (page: Page) => page.getByRole("region", { name: "Permission request" })
const allow = (page: Page) => permission(page).locator("button.primary")
const times = (page: Page, text: string | RegExp) => transcript(page).getByText(text).count()

describeApp(`WorkBuddy with ${ENGINE}`, { real: true }, (site) => {
  test("a permission survives a reload, and either of two tabs can answer the next", async () => {
    const cwd = site.rig.folder()
    const page = await site.open(ENGINE, cwd)
    await say(page, "Write the file [shell]")
    await permission(page).getByText("echo hello").first().waitFor()
    await sidebar(page).getByRole("img", { name: "Needs you" }).waitFor()
    expect(await violations(page)).toEqual([])

    await composer(page).fill("half a thought")
    await page.reload()
    await allow(page).waitFor()
    expect(await composer(page).inputValue()).toBe("half a thought")
    expect(existsSync(join(cwd, "hello.txt"))).toBe(false)
    await allow(page).click()
    await shows(page, "The tool has answered.")
    await finished(page)
    expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
    expect([await times(page, "Write the file"), await times(page, "Calling a tool.")]).toEqual([1, 1])

    await say(page, "Now the notes [edit]")
    await allow(page).waitFor()
    const second = await page.context().newPage()
    await second.goto(page.url())
    await allow(second).click()
    await finished(second)
    await finished(page)
    expect(readFileSync(join(cwd, "notes.txt"), "utf8")).toBe("written by the mock\n")
    for (const tab of [page, second]) expect(await times(tab, "The tool has answered.")).toBe(2)
    for (const tab of [page, second]) expect(await button(tab, "Take over").count()).toBe(0)
  })

  test("a model's 429 and 401 say what happened, and the conversation goes on after each", async () => {
    const page = await site.open(ENGINE)
    await say(page, "Hello [fail 429]")
    await shows(page, "The turn failed")
    await sidebar(page).locator("[aria-current]").getByRole("img", { name: "Failed" }).waitFor()
    await page.reload()
    await shows(page, /429|scripted failure/)
    expect([await times(page, /scripted failure/), await times(page, '{"type"')]).toEqual([1, 0])
    await transcript(page)
      .getByRole("button", { name: /Retry|Try again/ })
      .waitFor()
    await inspect(page, "model-429")
    await say(page, "Hello again")
    await shows(page, GREETING)
    await finished(page)

    await say(page, "Once more [fail 401]")
    const login = page.getByRole("region", { name: /^Log in to/ })
    await login.waitFor()
    await page.reload()
    await login.waitFor()
    await inspect(page, "model-401")
    await say(page, "What came first? [recall]")
    await shows(page, "You first said: Hello")
    await login.waitFor({ state: "detached" })
  })

  test("Stop ends a turn, and a turn goes on through a killed runtime", async () => {
    const page = await site.open(ENGINE)
    await say(page, "Count [slow]")
    await shows(page, "0 1 2")
    await button(page, "Stop").click()
    await shows(page, "Stopped")
    await finished(page)
    expect(await times(page, "239")).toBe(0)

    await say(page, "Count again [slow]")
    await transcript(page).getByText("0 1 2").nth(1).waitFor()
    await site.rig.kill("SIGKILL")
    await page.getByText("Reconnecting").waitFor()
    const counted = async () => (await transcript(page).locator(".assistant").last().innerText()).trim().split(" ")
    const before = (await counted()).length
    await site.rig.launch()
    await page.getByText("Reconnecting").waitFor({ state: "detached" })
    await until(async () => (await counted()).length > before + 8)
    const numbers = await counted()
    expect(numbers).toEqual(numbers.map((_, index) => String(index)))
    expect(await times(page, "Count again")).toBe(1)
    expect(await page.getByRole("alert").count()).toBe(0)

    // A runtime that is told to quit ends its agents.
    await site.rig.kill("SIGTERM")
    await site.rig.launch()
    await page.getByRole("alert").getByText("The conversation is saved").waitFor()
    await sidebar(page).getByRole("img", { name: "Failed" }).waitFor()
    expect(await composer(page).inputValue()).toBe("")
    await say(page, "What came first? [recall]")
    await shows(page, "You first said: Count [slow]")
    expect(await page.getByRole("alert").count()).toBe(0)
  })

  test("a stored conversation reopens without an agent, and carries on", async () => {
    const first = await site.open(ENGINE)
    await say(first, "Remember the heron")
    await shows(first, GREETING)
    await finished(first)
    const link = `a[href="${new URL(first.url()).hash}"]`
    await first.close()
    await site.rig.kill("SIGTERM")
    await site.rig.launch()

    const page = await site.open("demo")
    await sidebar(page).locator(link).click()
    await shows(page, GREETING)
    expect(await site.rig.connect().agents()).toEqual([])
    await say(page, "What came first? [recall]")
    await shows(page, "You first said: Remember the heron")
    expect(await times(page, GREETING)).toBe(1)
  })
})
