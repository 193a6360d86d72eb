// Stopping a turn and ending an agent in WorkBuddy.

import { expect, test } from "vitest"
import { button, choose, composer, describeApp, finished, prompts, say, shows, transcript } from "./browser.ts"
import { busy, converse, draft, eventually, focused, line, row, unreliable, waiting } from "./prompting.ts"

describeApp("WorkBuddy: stopping", {}, (site) => {
  test("ending the agent shows a stop and no crash, and runs nothing that waited", async () => {
    const { page, port, id } = await busy(site, "one", "two")
    await choose(page, "End the agent")
    await shows(page, "Stopped")
    await eventually(() => draft(page)).toBe("one\n\ntwo")
    expect(await page.locator("body").innerText()).not.toMatch(/SIGTERM|exited|Interrupted|The agent stopped/)
    await eventually(() => port.conversationGet(id)).toMatchObject({ state: "asleep", waiting: 0 })
  })

  test("two windows share the line, and Stop gives it back in order in the one that asked", async () => {
    const { page } = await converse(site)
    await say(page, "Audit")
    await transcript(page).locator(".nested").getByRole("img", { name: "Running" }).waitFor()
    for (const prompt of ["one", "two"]) await say(page, prompt)
    const second = await page.context().newPage()
    await second.goto(page.url())
    await eventually(() => waiting(second)).toEqual(["one", "two"])
    expect(await button(second, "Take over").count()).toBe(0)
    await composer(second).fill("three")
    await button(second, "Stop").dblclick()
    await finished(page)
    await eventually(() => draft(second)).toBe("one\n\ntwo\n\nthree")
    expect([await draft(page), await prompts(page), await focused(second)]).toEqual(["", ["Audit"], "Message"])
    expect(await transcript(page).getByRole("img", { name: "Running" }).count()).toBe(0)
  })

  test("a withdrawn prompt returns once, also if the page is reloaded before it hears so", async () => {
    const { page } = await busy(site, "one", "two", "three")
    await row(page, "two").getByRole("button", { name: "Withdraw" }).dblclick()
    await eventually(() => draft(page)).toBe("two")
    await eventually(() => waiting(page)).toEqual(["one", "three"])
    const link = await unreliable(page)
    link.deafAfter = "conversationCancel"
    await button(page, "Stop").click()
    await link.reload()
    await eventually(() => draft(page)).toBe("one\n\nthree\n\ntwo")
    await page.reload()
    await finished(page)
    expect(await draft(page)).toBe("one\n\nthree\n\ntwo")
  })

  test("only a claim brings Take over, and the line outlasts both", async () => {
    const { page, port, id, remove } = await busy(site, "one", "two")
    await port.conversationClaim(id)
    await button(page, "Take over").waitFor()
    expect([await waiting(page), await line(page).getByRole("button").count()]).toEqual([["one", "two"], 0])
    await button(page, "Take over").click()
    await composer(page).waitFor()
    remove(".hold")
    await eventually(() => prompts(page)).toEqual(["Hold on", "one", "two"])
    await choose(page, "End the agent")
    await eventually(() => port.conversationGet(id)).toMatchObject({ state: "asleep" })
  })

  test("Take over also frees an agent that wants a login, and so has no session yet", async () => {
    const page = await site.open("locked")
    await say(page, "Hello")
    await page.getByRole("region", { name: /^Log in to/ }).waitFor()
    const id = { conversationId: String(new URLSearchParams(new URL(page.url()).hash.slice(1)).get("conversation")) }
    await expect(site.port.conversationClaim(id)).rejects.toThrow("Authentication required")
    await button(page, "Take over").click()
    await composer(page).waitFor()
    // A claim starts the agent anew, and the composer is back before that one has asked for its login.
    const read = () => site.port.conversationGet(id)
    await expect.poll(read, { timeout: 60_000 }).toMatchObject({ owner: null, waitsFor: "login" })
  })

  test("deleting a conversation runs nothing that waited, and a reload does not bring it back", async () => {
    const { page, port, id } = await busy(site, "one")
    await choose(page, "Delete…")
    await button(page, "Delete").click()
    await page
      .getByRole("combobox", { name: "Folder" })
      .or(page.getByRole("textbox", { name: "Folder" }))
      .waitFor()
    await page.reload()
    await composer(page).waitFor()
    await expect(port.conversationGet(id)).rejects.toMatchObject({ data: { reason: "no_conversation" } })
    expect(await port.agents()).toEqual([])
  })
})
