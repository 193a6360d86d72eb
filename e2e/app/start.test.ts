// The start page's folder.

import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import type { Page } from "playwright-core"
import { expect, test } from "vitest"
import { makeRepository } from "../harness/repository.ts"
import { button, composer, describeApp, say, shows } from "./browser.ts"
import { inspect } from "./inspect.ts"

const PATIENCE = { timeout: 60_000 }

const folder = (page: Page) => page.getByRole("textbox", { name: "Folder", exact: true })

describeApp("WorkBuddy's start page", {}, (site) => {
  const count = async () => (await site.rig.connect().conversations()).items.length
  function shownConversation(page: Page) {
    const conversationId = new URLSearchParams(new URL(page.url()).hash.slice(1)).get("conversation") ?? ""
    return site.rig.connect().conversationGet({ conversationId })
  }

  test("names a bad folder before anything is sent, and understands ~", async () => {
    const home = site.rig.env.HOME
    writeFileSync(join(home, "notes.txt"), "")
    const gone = site.rig.folder()
    const page = await site.open("stage", gone)
    const before = await count()
    rmSync(gone, { recursive: true })
    await say(page, "Hello")
    await page.getByRole("alert").getByText(`${gone} does not exist`).waitFor()

    for (const [typed, complaint] of [
      ["", "Choose a folder"],
      ["~/notes.txt", `${home}/notes.txt is a file, not a folder`],
      ["~/proj", `${home}/proj does not exist`],
    ] as const) {
      await folder(page).fill(typed)
      await composer(page).press("Enter")
      await page.getByRole("alert").getByText(complaint).waitFor()
    }
    await inspect(page, "start-bad-folder")
    expect([await composer(page).inputValue(), await count()]).toEqual(["Hello", before])

    mkdirSync(join(home, "proj"))
    await composer(page).press("Enter")
    await shows(page, "You said: Hello")
    expect((await shownConversation(page)).cwd).toBe(join(home, "proj"))
  })

  test("uses the folder that it shows, after a reload and while another conversation waits for a login", async () => {
    const [second, third] = [site.rig.folder(), site.rig.folder()]
    const page = await site.open("locked")
    await folder(page).fill(second)
    await page.reload()
    expect(await folder(page).inputValue()).toBe(second)
    await say(page, "First")
    await button(page, "Log in with a browser").waitFor()
    expect((await shownConversation(page)).cwd).toBe(second)

    await page.goBack()
    await folder(page).fill(third)
    await say(page, "Second")
    await button(page, "Log in with a browser").dblclick()
    await shows(page, "You said: Second")
    expect((await shownConversation(page)).cwd).toBe(third)
  })

  test("browses to a repository, starts in a worktree of it, and offers it as recent", async () => {
    const top = site.rig.folder()
    for (const name of [".config", "archive", "shop/src"]) mkdirSync(join(top, name), { recursive: true })
    const shop = makeRepository(join(top, "shop"), { "src/main.js": "" })
    const page = await site.open("stage", top)
    const worktree = page.getByRole("checkbox", { name: "In a worktree" })
    const inside = page.getByRole("region", { name: "In this folder" }).getByRole("button")
    const names = async () => (await inside.allTextContents()).map((name) => name.trim())
    const path = page.getByRole("textbox", { name: "Path" })

    await button(page, "Browse").click()
    await expect.poll(names, PATIENCE).toEqual(["archive", "shop"])
    expect(await worktree.count()).toBe(0)
    await page.getByRole("checkbox", { name: "Show hidden folders" }).check()
    expect(await names()).toEqual([".config", "archive", "shop"])
    await inspect(page, "start-folders")
    await button(page, "shop").dblclick()
    await expect.poll(names, PATIENCE).toEqual([".git", "src"])
    await button(page, "Go up").click()
    await button(page, "archive").waitFor()
    await path.fill(join(top, "sh"))
    await expect.poll(names, PATIENCE).toEqual(["shop"])
    await path.dispatchEvent("keydown", { key: "Enter", isComposing: true })
    expect(await path.inputValue()).toBe(join(top, "sh"))
    await path.press("Enter")
    await button(page, "src").waitFor()
    await button(page, "Use this folder").click()
    await worktree.check()

    await page.reload()
    expect([await folder(page).inputValue(), await worktree.isChecked()]).toEqual([shop, true])
    await inspect(page, "start-worktree")
    await say(page, "Hello")
    await shows(page, "You said: Hello")
    const made = await shownConversation(page)
    expect(made.worktree).toMatchObject({ repository: shop, path: made.cwd })

    await page.goBack()
    await folder(page).fill(top)
    await button(page, "Browse").click()
    await page.getByRole("region", { name: "Recent" }).getByText(basename(shop), { exact: true }).click()
    expect(await folder(page).inputValue()).toBe(shop)
  })
})
