// What a user does in WorkBuddy, against the stage agent.

import { mkdirSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { expect, test } from "vitest"
import { until } from "../harness/index.ts"
import { button, composer, describeApp, finished, pasteImage, say, shows, sidebar, transcript } from "./browser.ts"

const picker = (page: Page, name: string) => page.getByRole("combobox", { name, exact: true })
const prompts = (page: Page) => transcript(page).locator(".message.user").allTextContents()

describeApp("WorkBuddy", {}, (site) => {
  test("draws a turn, and the permission's buttons are the agent's", async () => {
    const page = await site.open("stage")
    await say(page, "Uploads fail")
    await button(page, "Allow once").waitFor()
    const options = page.getByRole("region", { name: "Permission request" }).getByRole("button")
    expect(await options.allTextContents()).toEqual(["Allow once", "Always allow", "Reject"])
    expect(await page.getByText("A fixed delay").count()).toBe(0)
    await page.getByText("Thought").click()
    await shows(page, "A fixed delay")
    await shows(page, "2 of 3")
    expect(await page.locator("del").textContent()).toBe("    await sleep(100)")
    expect(await page.locator(".usage").textContent()).toBe("23% of context· $0.18")

    await button(page, "Allow once").press("Enter")
    await finished(page)
    expect(await page.locator(".ansi-green.bold").textContent()).toBe("17 passed")
    await page.locator(".code .hljs-comment").waitFor()
    expect(await page.locator(".code .hljs-keyword").allTextContents()).toEqual(["const", "await"])
    expect(await page.getByRole("cell").allTextContents()).toEqual(["1", "200 ms", "6", "5 s"])
    expect(await page.title()).toContain("Back off when uploads fail")
  })

  test("a command that wants permission keeps its lines", async () => {
    const page = await site.open("stage")
    await say(page, "Clean up")
    const request = page.getByRole("region", { name: "Permission request" })
    expect(await request.locator("pre").innerText()).toBe("echo cleaning # tidy up\nrm -r build")
    expect(await request.getByRole("heading").textContent()).toBe("Run this command?")
  })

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

  test("a questionnaire is checked, and its answers keep their types", async () => {
    const page = await site.open("stage")
    await say(page, "Prepare a release")
    await page.getByRole("radio", { name: "Patch" }).check()
    await button(page, "Submit").click()
    expect(await page.locator("input:invalid").getAttribute("name")).toBe("targets")
    await page.getByRole("checkbox", { name: "npm" }).check()
    await button(page, "Submit").click()
    await finished(page)
    expect(JSON.parse(await transcript(page).locator("code").innerText())).toEqual({
      action: "accept",
      content: { kind: "patch", targets: ["npm"], days: 3, announce: true },
    })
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

  test("a prompt outlasts a missing engine, a missing folder and a login", async () => {
    const page = await site.open("missing")
    await say(page, "Hello")
    await page.getByRole("alert").getByText("agent-that-is-not-installed").waitFor()
    await picker(page, "Engine").selectOption("locked")
    const folder = await page.getByLabel("Folder").inputValue()
    await page.getByLabel("Folder").fill(`${folder}/nowhere`)
    await composer(page).press("Enter")
    await page.getByRole("alert").getByText("nowhere").waitFor()
    await page.getByLabel("Folder").fill(folder)
    await composer(page).press("Enter")
    await button(page, "Log in with a browser").click()
    await shows(page, "You said: Hello")
    await page.getByRole("link", { name: "New session" }).click()
    await page.getByLabel("Folder").waitFor()
    expect(await composer(page).inputValue()).toBe("")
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

  test("a long session opens at its end, and can be renamed and deleted", async () => {
    const port = site.rig.connect()
    await port.start("long", { engine: "stage" })
    await port.initialize("long")
    const { sessionId } = await port.sessionNew("long", site.rig.folder())
    for (let turn = 1; turn <= 20; turn++)
      await port.prompt("long", sessionId, [{ type: "text", text: `turn ${turn}` }])
    await port.stop("long")
    const page = await site.blank()
    await page.goto(`${site.origin}/#token=${site.rig.token}&session=${sessionId}`)
    await shows(page, "That was turn 6.")
    const top = async (text: string) => (await transcript(page).getByText(text, { exact: true }).boundingBox())?.y ?? 0
    await until(async () => (await top("That was turn 20.")) < 800)

    await page.evaluate("document.fonts.ready.then(() => {})")
    await transcript(page).evaluate((scroller) => scroller.scrollTo(0, 0))
    await button(page, "Go to the end").waitFor()
    const before = await top("turn 6")
    await button(page, "Show earlier turns").click()
    await shows(page, "That was turn 1.")
    expect(Math.abs((await top("turn 6")) - before)).toBeLessThan(2)

    await button(page, "Session menu").click()
    await button(page, "Rename").click()
    await page.getByLabel("Title").fill("Twenty turns")
    await page.keyboard.press("Enter")
    await sidebar(page).getByText("Twenty turns").waitFor()
    await button(page, "Session menu").click()
    await button(page, "Delete…").click()
    await button(page, "Delete").click()
    await sidebar(page).getByText("Twenty turns").waitFor({ state: "detached" })
    await page.goBack()
    await page.getByText("This session is gone").waitFor()
  })

  test("a wrong token is told, and the right one can be pasted", async () => {
    const page = await site.blank()
    await page.goto(`${site.origin}/#token=wrong`)
    await page.getByText("refused this token").waitFor()
    await page.getByLabel("Token").fill(site.rig.token)
    await button(page, "Connect").click()
    await composer(page).waitFor()
  })

  // Without the content security policy, which would hide a mistake.
  test("E4: markup and script links from an agent or a user stay text", async () => {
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
