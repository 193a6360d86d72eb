// Puts the whole of WorkBuddy in the states of an ordinary day, and inspects each. The other files inspect its parts.

import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { button, choose, composer, describeApp, finished, newConversation, pasteImage, say, shows } from "./browser.ts"
import { inspect } from "./inspect.ts"

const UPLOADS = "Uploads fail in bursts when the server is busy. Can you find out why, and fix it?"

describeApp("the states of WorkBuddy", {}, (site) => {
  function open() {
    const cwd = join(site.rig.dir, "uploader")
    mkdirSync(cwd, { recursive: true })
    return site.open("stage", cwd, { reducedMotion: "reduce" })
  }

  test("errors, a subagent, and a runtime that restarts", async () => {
    const page = await open()
    await say(page, "Translate the guide into Spanish")
    await shows(page, "overloaded")
    await say(page, "Profile the importer's memory")
    await page.getByText("Stage exited with code 134").waitFor()
    await inspect(page, "errors")

    await newConversation(page)
    await page.getByRole("heading", { name: "What shall we work on?" }).waitFor()
    await say(page, "Audit the dependencies")
    await shows(page, "Fetch the changelogs")
    await say(page, "Then update the changelog")
    await button(page, "Withdraw").waitFor()
    await pasteImage(page)
    await inspect(page, "subagent")

    await button(page, "Withdraw").click()
    await expect.poll(() => composer(page).inputValue(), { timeout: 20_000 }).toBe("Then update the changelog")
    await site.rig.kill("SIGTERM")
    await page.getByText("Reconnecting").waitFor()
    await inspect(page, "reconnecting")
    await site.rig.launch()
    await page.getByText("Reconnecting").waitFor({ state: "detached" })
    await page.getByText("The conversation is saved").waitFor()
    await expect.poll(() => page.locator(".spin").count(), { timeout: 20_000 }).toBe(0)
  })

  test("every window can act, and only a client's claim makes them watch", async () => {
    const page = await open()
    await say(page, UPLOADS)
    await button(page, "Allow once").waitFor()
    await inspect(page, "permission")
    const second = await page.context().newPage()
    await second.goto(page.url())
    await composer(second).waitFor()
    expect(await button(second, "Take over").count()).toBe(0)

    const conversationId = String(new URLSearchParams(new URL(page.url()).hash.slice(1)).get("conversation"))
    await site.port.conversationClaim({ conversationId })
    for (const tab of [page, second]) await button(tab, "Take over").waitFor()
    await button(second, "Conversation menu").click()
    for (const item of ["Rename", "End the agent", "Delete…"])
      expect(await button(second, item).isDisabled()).toBe(true)
    await second.keyboard.press("Escape")
    await inspect(second, "watching")

    await button(second, "Take over").dblclick()
    for (const tab of [page, second]) await composer(tab).waitFor()
    expect((await site.port.conversationGet({ conversationId })).owner).toBe(null)
    await second.reload()
    await button(second, "Allow once").click()
    for (const tab of [page, second]) await finished(tab)
    await inspect(second, "answer")
    await choose(second, "Delete…")
    await inspect(second, "delete")
  })
})
