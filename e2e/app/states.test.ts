// Puts WorkBuddy in each of its states, and inspects it.

import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { button, composer, describeApp, finished, pasteImage, say, shows, sidebar } from "./browser.ts"
import { inspect, PHONE } from "./inspect.ts"

const UPLOADS = "Uploads fail in bursts when the server is busy. Can you find out why, and fix it?"

describeApp("every state of WorkBuddy", {}, (site) => {
  function open(engine: string) {
    const cwd = join(site.rig.dir, "uploader")
    mkdirSync(cwd, { recursive: true })
    return site.open(engine, cwd, { reducedMotion: "reduce" })
  }

  test("before a session", async () => {
    const stranger = await site.blank()
    await stranger.goto(site.origin)
    await stranger.getByLabel("Token").waitFor()
    await inspect(stranger, "locked")

    const page = await open("stage")
    await inspect(page, "start")
    await page.getByRole("combobox", { name: "Engine" }).selectOption("missing")
    await say(page, "Hello")
    await page.getByText("The agent could not start").waitFor()
    await inspect(page, "missing")
    await page.getByRole("combobox", { name: "Engine" }).selectOption("locked")
    await say(page, "Hello")
    await button(page, "Log in with a browser").waitFor()
    await inspect(page, "login")
  })

  test("at work", { timeout: 600_000 }, async () => {
    const page = await open("stage")
    const next = async (prompt: string) => {
      await page.getByRole("link", { name: "New conversation" }).click()
      await page.getByLabel("Folder").waitFor()
      await say(page, prompt)
    }
    await say(page, "Translate the guide into Spanish")
    await shows(page, "overloaded")
    await say(page, "Profile the importer's memory")
    await page.getByText("Stage exited with code 134").waitFor()
    await inspect(page, "errors")

    await next("Prepare the next release")
    await button(page, "Submit").waitFor()
    await inspect(page, "form")

    await next("Audit the dependencies")
    await shows(page, "Fetch the changelogs")
    await say(page, "Then update the changelog")
    await button(page, "Withdraw").waitFor()
    await pasteImage(page)
    await inspect(page, "subagent")

    await next(UPLOADS)
    await button(page, "Allow once").waitFor()
    await inspect(page, "permission")
    const second = await page.context().newPage()
    await second.goto(page.url())
    await button(second, "Take over").waitFor()
    await inspect(second, "watching")
    await second.close()

    await button(page, "Allow once").click()
    await finished(page)
    await inspect(page, "answer")
    await composer(page).fill("/")
    await inspect(page, "commands")
    await composer(page).fill("")
    await button(page, "Conversation menu").click()
    await inspect(page, "menu")
    await button(page, "Delete…").click()
    await inspect(page, "delete")
    await button(page, "Keep it").click()

    await page.setViewportSize(PHONE)
    await button(page, "Show conversations").click()
    await inspect(page, "drawer", { phone: PHONE })
    await sidebar(page).getByText("Audit").click()
    await shows(page, "Fetch the changelogs")
    await button(page, "Withdraw").click()
    await site.rig.kill("SIGTERM")
    await page.getByText("Reconnecting").waitFor()
    await inspect(page, "reconnecting")
    await site.rig.launch()
    await page.getByText("Reconnecting").waitFor({ state: "detached" })
    await page.getByText("The conversation is saved").waitFor()
    expect(await page.locator(".spin").count()).toBe(0)
    await inspect(page, "restarted")
  })
})
