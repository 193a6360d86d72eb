// The header and its menu, links, and the token.

import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { expect, test } from "vitest"
import { git, makeRepository, until } from "../harness/index.ts"
import { button, choose, composer, describeApp, say, shows, sidebar } from "./browser.ts"
import { CHINESE, focusIsLost, inspect } from "./inspect.ts"
import { seed, visit } from "./seeding.ts"

const heading = (page: Page, name: string) => page.getByRole("heading", { level: 1, name, exact: true }).waitFor()

describeApp("WorkBuddy: the window", {}, (site) => {
  test("a new title shows in every window, and renaming keeps the focus", async () => {
    const chat = await seed(site, "First title")
    const page = await visit(site, chat.hash)
    await heading(page, "First title")
    const second = await page.context().newPage()
    await second.goto(page.url())
    const field = page.getByRole("textbox", { name: "Title" })

    await choose(page, "Rename")
    await field.fill("Not this")
    await field.press("Escape")
    await heading(page, "First title")
    expect(await focusIsLost(page)).toBe(false)

    await choose(page, "Rename")
    await field.fill("发布计划")
    await field.dispatchEvent("keydown", { key: "Enter", isComposing: true })
    expect(await page.locator("input:focus").inputValue()).toBe("发布计划")
    await field.press("Enter")
    await heading(page, "发布计划")
    expect([await focusIsLost(page), await button(page, "Rename").isVisible()]).toEqual([false, false])
    await heading(second, "发布计划")
    await sidebar(second).getByText("发布计划").waitFor()
    await page.reload()
    await heading(page, "发布计划")
  })

  test("deleting drops the waiting prompts, and another window cannot revive the conversation", async () => {
    const chat = await seed(site, "Doomed")
    const page = await visit(site, chat.hash)
    await say(page, `gate pass ${join(site.rig.dir, "never")}`)
    await chat.until(({ turnId }) => turnId)
    await say(page, "Queued behind it")
    await chat.until(({ waiting }) => waiting === 1)
    const second = await page.context().newPage()
    await second.goto(page.url())
    await composer(second).fill("half a thought")

    await choose(page, "Delete…")
    await page.getByText("The waiting message will not be sent").waitFor()
    await button(page, "Delete").dblclick()
    await page.waitForURL(/#new/)
    await second.getByText("This conversation was deleted").waitFor()
    expect([await composer(second).count(), await focusIsLost(second)]).toEqual([0, false])
    for (const tab of [page, second]) await sidebar(tab).getByText("Doomed").waitFor({ state: "detached" })
    await inspect(second, "deleted")
    await button(second, "Start a new one").click()
    expect(await composer(second).inputValue()).toBe("half a thought")

    await page.goBack()
    await page.reload()
    await page.getByText("This conversation is gone").waitFor()
    expect(await site.port.agents()).toEqual([])
    expect((await site.port.conversations({ text: "Queued" })).items).toEqual([])
  })

  test("a worktree shows its branch, and its uncommitted work is deleted only in a second step", async () => {
    const cwd = makeRepository(site.rig.folder(), { "a.txt": "a\n" })
    const chat = await seed(site, "In a worktree", { cwd, worktree: true })
    writeFileSync(join(chat.cwd, "unsaved notes.txt"), "precious\n")
    const page = await visit(site, chat.hash)
    await page.getByRole("main").getByText(String(chat.worktree?.branch)).first().waitFor()

    await choose(page, "Delete…")
    await button(page, "Delete").dblclick()
    await page.getByRole("dialog").getByText("unsaved notes.txt").waitFor()
    await button(page, "Delete anyway").click({ force: true })
    await inspect(page, "uncommitted")
    expect(existsSync(chat.cwd)).toBe(true)
    await page.getByLabel("Discard these changes").check()
    await button(page, "Delete anyway").click()
    await page.waitForURL(/#new/)
    expect([existsSync(chat.cwd), git(cwd, "status", "--short")]).toEqual([false, ""])
  })

  test("a link to a session outlasts the question for the token, and an old token does not replace a good one", async () => {
    const chat = await seed(site, "Linked")
    await chat.run("Hello")
    const page = await site.blank()
    await page.goto(`${site.origin}/#session=${(await chat.get()).sessionId}`)
    await page.getByLabel("Token").fill("wrong")
    await button(page, "Connect").click()
    await page.getByText("not this runtime's token").waitFor()
    await inspect(page, "locked")
    await page.getByLabel("Token").fill(site.rig.token)
    await button(page, "Connect").click()
    await shows(page, "You said: Hello")
    expect(new URL(page.url()).hash).toBe(`#${chat.hash}`)

    const stale = `${site.origin}/#token=of-last-week&${chat.hash}`
    const second = await page.context().newPage()
    await second.goto(stale)
    await shows(second, "You said: Hello")
    await Promise.all([page.waitForResponse(/metrics/), page.goto(stale)])
    await page.reload()
    await shows(page, "You said: Hello")
  })

  test("a changed token is asked for, and every window then goes on where it was", async () => {
    const chat = await seed(site, "Before the change")
    const page = await visit(site, chat.hash)
    await composer(page).fill("half a thought")
    const second = await page.context().newPage()
    await second.goto(page.url())
    await heading(second, "Before the change")

    site.port.close()
    await site.rig.kill("SIGTERM")
    await page.getByText("Reconnecting").waitFor()
    site.rig.token = "the-new-token"
    await site.rig.launch()
    for (const tab of [page, second]) await tab.getByText("refused this token").waitFor()
    await second.getByLabel("Token").fill(site.rig.token)
    await second.keyboard.press("Enter")
    for (const tab of [page, second]) await heading(tab, "Before the change")
    await until(async () => (await composer(page).inputValue()) === "half a thought")
  })

  test("it speaks Chinese to a Chinese browser", async () => {
    const chat = await seed(site, "整理发布说明", { cwd: makeRepository(site.rig.folder()), worktree: true })
    writeFileSync(join(chat.cwd, "说明.md"), "草稿\n")
    const page = await visit(site, chat.hash, CHINESE)
    await page.getByRole("link", { name: "新建对话" }).waitFor()
    await page.evaluate(`Object.defineProperty(Notification, "permission", { value: "denied" })`)
    await button(page, "通知").click()
    await page.getByRole("dialog").getByText("浏览器已屏蔽").waitFor()
    await page.keyboard.press("Escape")
    await button(page, "对话菜单").click()
    await button(page, "删除…").click()
    await button(page, "删除").click()
    await page.getByText("工作树中有未提交的更改").waitFor()
    await inspect(page, "uncommitted")
  })
})
