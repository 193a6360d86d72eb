// Writing, sending and stopping prompts.

import { expect, test } from "vitest"
import { until } from "../harness/index.ts"
import {
  button,
  composer,
  describeApp,
  finished,
  pasteImage,
  picker,
  prompts,
  say,
  shows,
  sidebar,
  transcript,
} from "./browser.ts"

describeApp("WorkBuddy: prompts", {}, (site) => {
  test("Enter sends, but not with Shift or while an input method composes", async () => {
    const page = await site.open("stage")
    await composer(page).fill("one")
    await page.keyboard.press("Shift+Enter")
    const devtools = await page.context().newCDPSession(page)
    await devtools.send("Input.imeSetComposition", { text: "ni", selectionStart: 2, selectionEnd: 2 })
    await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 })
    await devtools.send("Input.insertText", { text: "你" })
    expect(await composer(page).inputValue()).toBe("one\n你")
    await page.keyboard.press("Enter")
    await finished(page)
    expect(await prompts(page)).toEqual(["one\n你"])
  })

  test("prompts wait in line, go out while another session is shown, and leave it unread", async () => {
    const page = await site.open("stage")
    await say(page, "Uploads fail")
    await button(page, "Reject").waitFor()
    for (const prompt of ["dropped", "next", "last"]) await say(page, prompt)
    await page.getByRole("listitem").filter({ hasText: "dropped" }).getByRole("button").click()
    const link = sidebar(page).locator(`a[href="${new URL(page.url()).hash}"]`)
    await page.getByRole("link", { name: "New session" }).click()
    await link.getByRole("img", { name: "Needs you" }).click()
    await button(page, "Reject").waitFor()
    // One task, so that the session is out of sight before the agent can go on.
    await page.evaluate(`document.querySelector(".question button:last-child").click(); location.hash = "new"`)
    const [port, sessionId] = [site.rig.connect(), ((await link.getAttribute("href")) ?? "").split("=")[1] ?? ""]
    await until(async () => (await port.sessionReplay(sessionId)).join().includes("You said: last"))
    await link.getByRole("img", { name: "Unread" }).click()
    await shows(page, "You said: last")
    await expect.poll(() => prompts(page), { timeout: 30_000 }).toEqual(["Uploads fail", "next", "last"])
    await link.getByRole("img").waitFor({ state: "detached" })
  })

  test("Stop ends a subagent's turn, and like a reload gives back the prompts that waited", async () => {
    const page = await site.open("stage")
    await say(page, "Audit")
    await transcript(page).locator(".nested").getByText("Two packages").waitFor()
    await transcript(page).locator(".nested").getByRole("img", { name: "Running" }).waitFor()
    await say(page, "afterwards")
    await button(page, "Withdraw").waitFor()
    await page.reload()
    expect(await composer(page).inputValue()).toBe("afterwards")
    await composer(page).press("Enter")
    await button(page, "Withdraw").waitFor()
    await button(page, "Stop").click()
    await finished(page)
    expect(await prompts(page)).toEqual(["Audit"])
    expect(await composer(page).inputValue()).toBe("afterwards")
    expect(await transcript(page).getByRole("img", { name: "Running" }).count()).toBe(0)
  })

  test("model and mode, slash commands and images reach the agent", async () => {
    const page = await site.open("stage")
    await composer(page).fill("/")
    await button(page, "Model and mode").click()
    await picker(page, "Model").selectOption("Small")
    await picker(page, "Mode").selectOption("Plan")
    await page.locator(".pill > span").getByText("Plan").waitFor()
    await page.reload()
    await page.getByRole("option", { name: "/review" }).waitFor()
    expect([await picker(page, "Model").inputValue(), await picker(page, "Mode").inputValue()]).toEqual([
      "Small",
      "Plan",
    ])
    await composer(page).press("ArrowDown")
    await composer(page).press("Enter")
    expect(await composer(page).inputValue()).toBe("/compact ")
    await pasteImage(page)
    await button(page, "Send").click()
    await shows(page, "You said: /compact [image]")
    await transcript(page).getByRole("img", { name: "Attachment" }).waitFor()
  })

  test("switching engine carries the conversation over, from a stored session too", async () => {
    const page = await site.open("demo")
    await say(page, "Remember the heron")
    await button(page, "Stop").click()
    await finished(page)
    await button(page, "Session menu").click()
    await button(page, "End the agent").click()
    await until(async () => (await site.rig.connect().agents()).length === 0)
    await page.reload()
    const former = page.url()
    await picker(page, "Engine").selectOption("stage")
    await page.waitForURL((url) => url.href !== former)
    await shows(page, "carried over to Stage")
    await say(page, "Go on")
    await shows(page, "User: Remember the heron")
    expect(await prompts(page)).toEqual(["Go on"])
  })

  test("an agent that died shows its last words, and the next prompt starts another", async () => {
    const page = await site.open("stage")
    await say(page, "Profile")
    await page.getByRole("alert").getByText("Reached heap limit").waitFor()
    await say(page, "again")
    await shows(page, "You said: again")
    expect(await prompts(page)).toEqual(["Profile", "again"])
    expect(await page.getByRole("alert").count()).toBe(0)
  })
})
