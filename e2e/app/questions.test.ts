// Permissions and questionnaires.

import type { Page } from "playwright-core"
import { expect, test } from "vitest"
import { until } from "../harness/index.ts"
import { button, composer, describeApp, finished, say, shows, transcript } from "./browser.ts"
import { inspect } from "./inspect.ts"

const permission = (page: Page) => page.getByRole("region", { name: "Permission request" })
const question = (page: Page) => page.getByRole("region", { name: "Question", exact: true })
const field = (page: Page, name: string) => question(page).getByLabel(name)
const ready = (page: Page) => page.locator(".question > .answers[aria-disabled=false]").waitFor()
const focused = (page: Page) => page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
const askToRun = (page: Page, ...commands: unknown[]) => say(page, `ask to run ${JSON.stringify(commands)}`)
const told = (page: Page) => transcript(page).locator("code", { hasText: "jsonrpc" }).innerText()

/** Clicks the next question's first answer in the moment that it is drawn. */
const CLICK_AT_ONCE = `new MutationObserver((_, observer) => {
  const answer = document.querySelector(".question .primary")
  answer?.click()
  if (answer) observer.disconnect()
}).observe(document.body, { childList: true, subtree: true })`

describeApp("WorkBuddy: questions", {}, (site) => {
  test("no click or key that was meant for something else answers a permission", async () => {
    const page = await site.open("stage")
    await page.evaluate(CLICK_AT_ONCE)
    await askToRun(page, "echo 1", "echo 2", "echo 3", "echo 4")
    await ready(page)
    expect(await permission(page).locator(".command").innerText()).toBe("echo 1")
    expect(await permission(page).locator(".answers button").allTextContents()).toEqual([
      "Allow once",
      "Always allow",
      "Reject",
    ])
    await composer(page).press("Enter")
    await composer(page).fill("a draft")

    // The second half of a double click, however late it comes.
    await button(page, "Allow once").click()
    await permission(page).getByText("echo 2").waitFor()
    await ready(page)
    await page.mouse.down({ clickCount: 2 })
    await page.mouse.up({ clickCount: 2 })

    // A key that is held.
    await button(page, "Reject").focus()
    await page.keyboard.down("Enter")
    await permission(page).getByText("echo 3").waitFor()
    await ready(page)
    expect(await focused(page)).toMatch(/^(Message|Permission request)$/)
    await button(page, "Allow once").focus()
    await page.keyboard.down("Enter")
    await page.keyboard.up("Enter")
    await button(page, "Always allow").click()

    await permission(page).getByText("echo 4").waitFor()
    await ready(page)
    await button(page, "Reject").focus()
    await page.keyboard.down("Enter")
    await shows(page, "Answers: once, no, always, no.")
    expect(await focused(page)).toBe("Message")
    await page.keyboard.down("Enter")
    expect(await composer(page).inputValue()).toBe("a draft")
  })

  test("a double click on Submit leaves the next questionnaire open, for any window to answer", async () => {
    const page = await site.open("stage")
    await say(page, "ask twice")
    await button(page, "Submit").dblclick({ delay: 120 })
    await question(page).getByText("Erase the backups?").waitFor()
    const second = await page.context().newPage()
    await second.goto(page.url())
    await Promise.all([ready(page), ready(second)])
    // Both answer before either hears of the other.
    const at = Date.now() + 400
    const click = `{ const submit = document.querySelector(".question .primary"); while (Date.now() < ${at}); submit.click() }`
    await Promise.all([page.evaluate(click), second.evaluate(click)])
    for (const window of [page, second]) {
      await finished(window)
      expect(await window.getByRole("alert").count()).toBe(0)
    }
  })

  test("a command is shown as a shell would read it, with nothing hidden", async () => {
    const page = await site.open("stage")
    const shown = [
      [["rm", "-r", "my old build"], "rm -r 'my old build'"],
      ["echo cleaning # tidy up\nrm -r build", "echo cleaning # tidy up\nrm -r build"],
      ["cat \u202etxt.sh", "cat ‹U+202E›txt.sh"],
    ] as const
    await askToRun(page, ...shown.map(([command]) => command))
    for (const [, text] of shown) {
      await permission(page).getByText(text).waitFor()
      expect(await permission(page).locator(".command").innerText()).toBe(text)
      expect(await permission(page).getByRole("heading").textContent()).toBe("Run this command?")
      await button(page, "Reject").click()
    }
  })

  test("a long permission opens at its start, with every answer in sight on a small screen", async () => {
    const page = await site.open("stage", undefined, { hasTouch: true })
    await say(page, "ask at length")
    await ready(page)
    const sizes = { phone: { width: 390, height: 720 }, low: { width: 720, height: 330 } }
    for (const size of Object.values(sizes)) {
      await page.setViewportSize(size)
      const covered = `[...document.querySelectorAll(".question h2, .answers button")].filter((part) => {
        const { x, y, width, height } = part.getBoundingClientRect()
        return [y + 2, y + height - 2].some((at) => !part.contains(document.elementFromPoint(x + width / 2, at)))
      }).map((part) => part.textContent)`
      expect(await page.evaluate(covered)).toEqual([])
      expect((await button(page, "Reject").boundingBox())?.height).toBeGreaterThanOrEqual(44)
    }
    expect(await page.evaluate(`[...document.querySelectorAll(".question *")].some((it) => it.scrollTop)`)).toBe(false)
    await inspect(page, "long-permission", sizes)
    await button(page, "Reject").tap()
    await finished(page)
    expect(await focused(page)).toBe("No question is open.")
  })

  test("a questionnaire is checked, and its answers keep their types", async () => {
    const page = await site.open("stage")
    await say(page, "Prepare a release")
    await page.getByRole("radio", { name: "Patch" }).check()
    await button(page, "Submit").click()
    await question(page).getByText("Choose at least 1.").waitFor()
    await page.getByRole("checkbox", { name: "npm" }).check()
    await button(page, "Submit").click()
    await finished(page)
    expect(JSON.parse(await transcript(page).locator("code", { hasText: "accept" }).innerText())).toEqual({
      action: "accept",
      content: { kind: "patch", targets: ["npm"], days: 3, announce: true },
    })
  })

  test("every answer reaches the agent as it was given, and a half-filled form waits in memory alone", async () => {
    const page = await site.open("stage")
    await say(page, "ask awkwardly")
    await question(page).getByRole("heading", { name: "Deployment" }).waitFor()
    await question(page).getByText("Nothing is deployed").waitFor()
    expect(await question(page).getByText("required").count()).toBe(3)
    expect(await field(page, "Notes").inputValue()).toBe("one\ntwo")
    expect(await field(page, "Start").inputValue()).toMatch(/^2027-0[23]-/)
    await field(page, "No suffix").check()
    await field(page, "Account").fill("123456789012345678901")
    await field(page, "Account").press("Enter")
    await page.keyboard.type("secret")
    await field(page, "west").check()
    await button(page, "Clear the choice").click()
    await field(page, "Until").pressSequentially("12")
    await button(page, "Submit").click()
    expect(await question(page).locator(".field-complaint").allTextContents()).toEqual([
      "This number has too many digits to be sent exactly.",
      "This must match the pattern ^OPS\\-\\d+$",
      "Enter a complete date.",
    ])
    await inspect(page, "questionnaire")

    const here = new URL(page.url()).hash
    await page.evaluate(`location.hash = ""`)
    await question(page).waitFor({ state: "detached" })
    await page.evaluate(`location.hash = "${here}"`)
    expect(await field(page, "Ticket").inputValue()).toBe("secret")
    const stored = [
      await page.context().storageState({ indexedDB: true }),
      await page.evaluate("({ ...sessionStorage })"),
    ]
    expect(JSON.stringify(stored)).not.toMatch(/secret|12345678901/)

    await field(page, "Account").fill("9223372036854775807")
    await field(page, "Ticket").fill("OPS-7")
    await button(page, "Submit").click()
    expect(await told(page)).toContain(
      String.raw`"content":{"suffix":"","account":9223372036854775807,"ticket":"OPS-7","at":"2027-03-01T09:30:00+08:00","notes":"one\ntwo"}`,
    )
  })

  test("a page is opened only once its address has been shown, and only if it is a web page", async () => {
    const page = await site.open("stage")
    await say(page, `ask to visit ${site.origin}/?signed-in`)
    await question(page).getByText(new URL(site.origin).host, { exact: true }).waitFor()
    await page.reload()
    await ready(page)
    await inspect(page, "visit")
    await page.getByRole("link", { name: "Open the page" }).click()
    await shows(page, "The answer was accept.")
    await until(() => page.context().pages()[1]?.url().includes("signed-in"))
    await finished(page)

    await say(page, "ask to visit javascript:void 0")
    await question(page).getByText("not the address of a web page").waitFor()
    expect(await question(page).getByRole("link").count()).toBe(0)
    await button(page, "Decline").click()
    await shows(page, "The answer was decline.")
  })
})
