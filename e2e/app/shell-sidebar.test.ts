// The list of conversations, the search of it, and notifications.

import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { beforeEach, expect, test } from "vitest"
import { makeRepository, until } from "../harness/index.ts"
import { button, composer, describeApp, newConversation, say, shows, sidebar, transcript } from "./browser.ts"
import { focusIsLost, inspect, PHONE, TOUCH } from "./inspect.ts"
import { deleteAll, seed, visit } from "./seeding.ts"

const row = (page: Page, title: string) => sidebar(page).getByRole("link", { name: title })
const marked = (page: Page, title: string, name: string) => row(page, title).getByRole("img", { name }).waitFor()

/** Headless Chromium has no system to show notifications, so the page records them. It grants only on a gesture. */
const RECORD_NOTIFICATIONS = `window.notices = []
window.Notification = class {
  static get permission() { return localStorage.permission ?? "default" }
  static async requestPermission() { localStorage.permission = navigator.userActivation.isActive ? "granted" : "denied" }
  constructor(title, { body }) { this.text = title + ": " + body; notices.push(this) }
  close() { this.closed = true }
}`

describeApp("WorkBuddy: the sidebar", {}, (site) => {
  beforeEach(() => deleteAll(site))

  function folder(name: string) {
    const path = join(site.rig.folder(), name)
    mkdirSync(path)
    return path
  }

  test("conversations are grouped by folder, each once, with a mark for what it is doing", async () => {
    const [cwd, guide] = [makeRepository(folder("uploader")), folder("guide")]
    const gate = join(guide, "gate")
    const page = await visit(site)
    await page.getByText("Your conversations will be kept here").waitFor()

    const good = await seed(site, "Fix the retries", { cwd })
    const bad = await seed(site, "Translate the guide", { cwd: guide })
    const asking = await seed(site, "Prepare the release", { cwd, worktree: true })
    await Promise.all([good.run("Hello"), bad.send(`gate fail ${gate}`), asking.send("Prepare")])
    await marked(page, "Translate", "Working")
    await site.port.conversationSwitch({ conversationId: good.conversationId, launch: { engine: "demo" } })
    await row(page, "Fix").getByText("Demo").waitFor()
    await site.port.conversationSwitch({ conversationId: good.conversationId, launch: { engine: "stage" } })
    await good.run("Hello again")
    writeFileSync(gate, "")
    for (const _ of ["live", "after a reload"]) {
      await marked(page, "Translate", "Failed")
      await marked(page, "Prepare", "Needs you")
      await marked(page, "Fix", "Unread")
      expect(await sidebar(page).locator("h2, a > :first-child").allTextContents()).toEqual([
        "uploader",
        "Prepare the release",
        "Fix the retries",
        "guide",
        "Translate the guide",
      ])
      await page.reload()
    }
    await until(async () => (await page.title()) === "(3) WorkBuddy")
    await row(page, "Fix").click()
    await row(page, "Fix").getByRole("img", { name: "Unread" }).waitFor({ state: "detached" })
    await inspect(page, "folders")

    await row(page, "Translate").click()
    await button(page, "uploader").click()
    await page.reload()
    await row(page, "Prepare").waitFor()
    expect(await row(page, "Fix").count()).toBe(0)
  })

  test("one that needs the user shows however old it is, and older ones come on demand", async () => {
    const old = await seed(site, "Old question")
    await old.send("Prepare")
    await old.until(({ state }) => state === "requires_action")
    await seed(site, "Oldest errand")
    await Promise.all(Array.from({ length: 130 }, (_, index) => seed(site, `Errand ${index}`)))

    const page = await visit(site)
    await marked(page, "Old question", "Needs you")
    await until(async () => (await page.title()) === "(1) WorkBuddy")
    await button(page, "Show older conversations").click()
    await button(page, "Show older conversations").waitFor({ state: "detached" })
    expect(await focusIsLost(page)).toBe(false)
    await until(async () => {
      await sidebar(page).evaluate((nav) => nav.scrollTo(0, nav.scrollHeight))
      return row(page, "Oldest errand").isVisible()
    })
    expect(await sidebar(page).getByRole("link").count()).toBeLessThan(50)
  })

  test("a search shows where the words are, and leads to that turn", async () => {
    const chat = await seed(site, "A long one", { cwd: folder("uploader") })
    const { turnId } = await chat.run("Somewhere early in this conversation: why is the <b>heron</b> migration slow?")
    for (let turn = 1; turn < 18; turn++) await chat.send(`filler ${turn}`)
    await chat.run("the last one")
    await seed(site, "Heron in a title")

    const page = await visit(site)
    const field = page.getByRole("searchbox", { name: "Search conversations" })
    const results = page.getByRole("navigation", { name: "Search results" })
    await composer(page).waitFor()
    await page.keyboard.press("Control+k")
    await page.keyboard.type("albatross")
    await results.getByText("No conversation has these words").waitFor()
    await field.fill("heron")
    await results.getByText("Heron in a title").first().waitFor()
    await inspect(page, "search")
    await field.fill("HERON migration")
    await results.locator("mark", { hasText: "migration" }).waitFor()
    expect(await results.getByRole("link").count()).toBe(1)

    await field.press("Enter")
    await page.waitForURL(({ hash }) => new URLSearchParams(hash.slice(1)).get("turn") === turnId)
    const isInView = async () => {
      const box = await transcript(page).getByText("migration slow").first().boundingBox()
      return box && box.y > 0 && box.y < 700
    }
    await until(isInView)
    await button(page, "Go to the end").click()
    await until(async () => !(await isInView()))
    await results.getByRole("link").click()
    await expect.poll(isInView, { timeout: 20_000 }).toBe(true)
    await page.reload()
    await until(isInView)
    await field.press("Escape")
    await row(page, "A long one").waitFor()

    // Going on leaves the search behind.
    await say(page, "And now?")
    await page.waitForURL(({ hash }) => !hash.includes("turn="))
    await field.fill("albatross")
    await newConversation(page)
    await row(page, "A long one").waitFor()
  })

  test("the user is notified once of what no window shows, and a click shows it", async () => {
    const [watched, hidden] = [await seed(site, "Watched"), await seed(site, "Hidden")]
    const first = await site.blank()
    await first.context().addInitScript(RECORD_NOTIFICATIONS)
    await first.goto(`${site.origin}/#token=${site.rig.token}`)
    await button(first, "Notifications").click()
    await first.getByRole("button", { name: "Notifications", pressed: true }).waitFor()
    const second = await first.context().newPage()
    await second.goto(`${site.origin}/#${watched.hash}`)
    await composer(second).waitFor()
    const told = (page: Page) => page.evaluate<string[]>("notices.map(({ text }) => text)")

    await watched.run("Hello")
    await shows(second, "You said: Hello")
    await hidden.run("Hello")
    await hidden.run("Translate")
    await hidden.send("Prepare")
    await marked(second, "Hidden", "Needs you")
    await expect
      .poll(() => told(first), { timeout: 20_000 })
      .toEqual(["Hidden: Stage has finished.", "Hidden: Stage could not finish.", "Hidden: Stage needs your answer."])
    expect(await told(second)).toEqual([])
    await first.evaluate("notices.at(-1).onclick()")
    await first.getByRole("heading", { level: 1, name: "Hidden" }).waitFor()

    // The window that is left takes the job over, and one that the user has turned from is out of sight.
    await first.close()
    await second.evaluate(`document.hasFocus = () => false; dispatchEvent(new Event("blur"))`)
    await until(() =>
      second.evaluate(`navigator.locks.query().then((all) => all.held.length === 1 && !all.pending.length)`),
    )
    await watched.run("Again")
    await expect.poll(() => told(second), { timeout: 20_000 }).toEqual(["Watched: Stage has finished."])
    await second.evaluate(`delete document.hasFocus; dispatchEvent(new Event("focus"))`)
    await until(() => second.evaluate("notices[0].closed"))
  })

  test("on a phone the drawer takes the focus and gives it back, and its controls fit a finger", async () => {
    await (await seed(site, "Fix the retries", { cwd: folder("uploader") })).run("Hello")
    const page = await visit(site, "", TOUCH)
    const opener = button(page, "Show conversations")
    const focused = () => page.locator(":focus").getAttribute("aria-label")
    await opener.and(page.getByTitle("waiting for you: 1")).waitFor()
    await opener.tap()
    await row(page, "Fix").waitFor()
    await inspect(page, "drawer", { phone: PHONE })
    await page.keyboard.press("Escape")
    expect([await sidebar(page).isVisible(), await focused()]).toEqual([false, "Show conversations"])

    await opener.tap()
    await row(page, "Fix").tap()
    await shows(page, "You said: Hello")
    expect(await focused()).toBe("Show conversations")
    await button(page, "Conversation menu").tap()
    await inspect(page, "menu", { phone: PHONE })
  })
})
