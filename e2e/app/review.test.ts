// Reviewing in WorkBuddy: a turn's changes, undoing, editing and retrying it, and committing.

import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { Conversation, type OpenConversationOptions } from "@alwith/api"
import type { Page } from "playwright-core"
import { expect, onTestFinished, test } from "vitest"
import { git, makeRepository, until } from "../harness/index.ts"
import { button, composer, describeApp, say, shows } from "./browser.ts"
import { inspect } from "./inspect.ts"
import { unreliable } from "./prompting.ts"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

const dialog = (page: Page) => page.getByRole("dialog")
const inDialog = (page: Page, name: string) => dialog(page).getByRole("button", { name, exact: true })
const review = (page: Page, turn: number) => page.locator(".review").nth(turn)
const action = (page: Page, turn: number, name: string) => review(page, turn).getByRole("button", { name, exact: true })
const field = (page: Page, name: string) => dialog(page).getByRole("textbox", { name })
const closed = (page: Page) => dialog(page).waitFor({ state: "detached" })
const hasFocus = (page: Page) => page.locator("main :focus").waitFor()

describeApp("Reviewing in WorkBuddy", { real: true }, (site) => {
  /** A conversation in `cwd`, which the test drives beside the page. */
  async function begin(cwd = site.rig.folder(), options: OpenConversationOptions = {}) {
    const port = site.rig.connect()
    onTestFinished(() => port.close())
    const chat = await Conversation.open(port, { launch: { engine: "stage", cwd }, ...options })
    return {
      chat,
      change: async (words: string) => (await chat.send(`change files: ${words}`)).result,
      read: (path: string) => existsSync(join(cwd, path)) && readFileSync(join(cwd, path), "utf8").trim(),
      write: (path: string, text: string) => writeFileSync(join(cwd, path), text, { mode: 0o755 }),
      async open(locale = "en-US") {
        const page = await site.blank({ locale })
        await page.goto(`${site.origin}/#token=${site.rig.token}&conversation=${chat.conversationId}`)
        // The last turns are drawn first.
        const { length } = chat.snapshot().turns
        if (length > 0) await review(page, length - 1).waitFor()
        return page
      },
    }
  }

  test("a real agent's changes are shown, undone, brought back, committed, and replaced by an edited prompt", async () => {
    const cwd = makeRepository(site.rig.folder(), { "README.md": "A project\n" })
    const { chat, read, open } = await begin(cwd, { launch: { engine: "claude", cwd }, rules: [{ then: "allow" }] })
    await chat.send("Remember the pineapple")
    const page = await open()
    await say(page, "Forget the banana [both]")
    await review(page, 1).getByText("2 files changed").waitFor()
    await review(page, 1).getByText("notes.txt").click()
    await review(page, 1).locator("ins").getByText("written by the mock").waitFor()
    await inspect(page, "review-turn")

    await action(page, 1, "Undo").dblclick()
    await inDialog(page, "Undo").dblclick()
    await page.getByText("Files and messages were undone.").waitFor()
    await hasFocus(page)
    expect([read("hello.txt"), read("notes.txt")]).toEqual([false, false])
    await page.reload()
    await review(page, 1).getByText("Undone").waitFor()
    await inspect(page, "review-undone")
    await button(page, "Bring back").click()
    await action(page, 1, "Undo").waitFor()
    expect(read("hello.txt")).toBe("hello")

    await button(page, "Changes").click()
    await field(page, "Commit message").fill("Say hello")
    await inDialog(page, "Commit").dblclick()
    await dialog(page).getByText("Committed 2 files to main").waitFor()
    expect(git(cwd, "log", "--format=%s")).toBe("Say hello\nBegin")
    expect(await page.getByRole("alert").count()).toBe(0)
    await page.keyboard.press("Escape")

    await action(page, 1, "Edit").click()
    await field(page, "Edited message").fill("[recall]")
    await page.keyboard.press("Enter")
    await shows(page, "You first said")
    await review(page, 2).waitFor()
    const { text } = await chat.turn(chat.snapshot().turns[2]?.turnId ?? "").result
    expect([text?.includes("pineapple"), text?.includes("banana"), read("hello.txt")]).toEqual([true, false, false])
    await page.reload()
    await action(page, 2, "Edit").click()
    expect(await field(page, "Edited message").inputValue()).toBe("[recall]")
  })

  test("an undo counts the later turns, takes files or messages alone, and overwrites other work only when told", async () => {
    const { chat, change, read, write, open } = await begin()
    for (const words of ["a=1", "a=2", "b=1"]) await change(words)
    const page = await open()
    write("a", "mine")
    await action(page, 0, "Undo").click()
    await dialog(page).getByText("This also undoes 2 later turns.").waitFor()
    await dialog(page).getByLabel("Only the files").check()
    await inDialog(page, "Undo").dblclick()
    await dialog(page).getByRole("alert").getByText("a", { exact: true }).waitFor()
    expect([read("a"), read("b"), await page.locator("[role=alert]").count()]).toEqual(["mine", "1", 1])
    await inspect(page, "review-conflict")
    await inDialog(page, "Overwrite those files").click()
    await review(page, 2).getByText("Files undone").waitFor()
    expect([read("a"), read("b")]).toEqual([false, false])

    await action(page, 2, "Undo").click()
    await dialog(page).getByLabel("Only the messages").check()
    await inDialog(page, "Undo").click()
    await closed(page)
    await button(page, "Bring back").dblclick()
    await page.getByText("The files were undone.").waitFor()
    expect(chat.snapshot().turns.map((turn) => turn.messagesUndone)).toEqual([false, false, false])

    // Once the conversation has gone on, the way back is at the first turn that was undone.
    await change("c=1")
    write("b", "mine too")
    await action(page, 0, "Bring back").click()
    await inDialog(page, "Overwrite those files").click()
    await review(page, 0).getByText("Files undone").waitFor({ state: "detached" })
    await hasFocus(page)
    expect([read("a"), read("b"), read("c")]).toEqual(["mine", "1", "1"])
  })

  test("without checkpoints the messages can still be undone, and a watcher has no actions", async () => {
    const { chat, change, read, open } = await begin(undefined, { checkpoints: false })
    await change("a=1")
    const page = await open()
    await action(page, 0, "Undo").click()
    await inDialog(page, "Undo").click()
    await inDialog(page, "Undo only the messages").click()
    await review(page, 0).getByText("Forgotten by the agent").waitFor()
    expect(read("a")).toBe("1")

    await chat.takeOver()
    await button(page, "Take over").waitFor()
    for (const name of ["Edit", "Undo", "Bring back"]) expect(await button(page, name).count()).toBe(0)
    await chat.stop()
  })

  test("an edit undoes nothing until it is sent, outlasts a failure and a reload, and keeps its attachments", async () => {
    const cwd = site.rig.folder()
    const { chat, change, read, write, open } = await begin(cwd)
    const attached = [
      { type: "image" as const, mimeType: "image/png", data: PIXEL },
      ...["plan.md", "old.md"].map((name) => ({
        type: "resource_link" as const,
        name,
        uri: pathToFileURL(join(cwd, name)).href,
      })),
    ]
    await chat.send([{ type: "text", text: "change files: a=1" }, ...attached])
    await change("b=1")
    const page = await open()
    await action(page, 0, "Edit").click()
    await field(page, "Edited message").fill("change files: a=edited")
    await inDialog(page, "Remove old.md").click()
    await field(page, "Edited message").dispatchEvent("keydown", { key: "Enter", isComposing: true })
    await dialog(page).getByText("undoes this turn and 1 later turn").waitFor()
    await inspect(page, "review-edit")
    expect([read("a"), chat.snapshot().rewind]).toEqual(["1", null])

    write("b", "mine")
    await inDialog(page, "Undo and send").click()
    await dialog(page).getByRole("alert").waitFor()
    await page.reload()
    expect(await field(page, "Edited message").inputValue()).toBe("change files: a=edited")
    await inDialog(page, "Undo and send").dblclick()
    await inDialog(page, "Undo only the messages").dblclick()
    await review(page, 2).waitFor()
    await hasFocus(page)
    expect([read("a"), read("b")]).toEqual(["edited", "mine"])
    expect(chat.snapshot().turns.map((turn) => turn.messagesUndone)).toEqual([true, true, false])
    expect(chat.snapshot().turns[2]?.prompt?.content).toEqual([
      { type: "text", text: "change files: a=edited" },
      ...attached.slice(0, 2),
    ])
  })

  test("an undo or an edit that was done while the page reloaded is not offered again", async () => {
    const { chat, change, open } = await begin()
    for (const words of ["a=1", "a=2"]) await change(words)
    const page = await open()
    const link = await unreliable(page)
    await action(page, 1, "Undo").click()
    link.deafAfter = "conversationRewind"
    await inDialog(page, "Undo").click()
    await link.reload()
    await button(page, "Bring back").waitFor()
    expect(await dialog(page).count()).toBe(0)

    await action(page, 0, "Edit").click()
    await field(page, "Edited message").fill("change files: a=3")
    link.deafAfter = "conversationSend"
    await page.keyboard.press("Enter")
    await link.reload()
    await review(page, 2).waitFor()
    await closed(page)
    await hasFocus(page)
    expect(chat.snapshot().turns).toHaveLength(3)
  })

  test("a failed turn is tried again once, with its work and the draft left alone", async () => {
    const { chat, change, read, write, open } = await begin()
    await change("a=1 flaky")
    const page = await open()
    await composer(page).fill("half a thought")
    await action(page, 0, "Try again").waitFor()
    await inspect(page, "review-failed")
    write("mended", "")
    await action(page, 0, "Try again").dblclick()
    await review(page, 1).waitFor()
    await page.reload()
    await shows(page, "Changed a=1 flaky")
    expect(chat.snapshot().turns.map((turn) => turn.state)).toEqual(["failed", "completed"])
    expect([read("a"), await button(page, "Try again").count()]).toEqual(["1", 0])
    await until(async () => (await composer(page).inputValue()) === "half a thought")
  })

  test("thousands of files are drawn a page at a time, and those without a diff say why", async () => {
    const { change, write, open } = await begin()
    write("gone.txt", "old\n")
    await change("binary long huge many -gone.txt")
    const page = await open()
    await review(page, 0).getByText("3,003 files changed").waitFor()
    await review(page, 0).getByText("huge.dat").waitFor()
    for (const name of ["logo.bin", "long.txt", "gone.txt"]) await review(page, 0).getByText(name).click()
    await review(page, 0).getByText("This is a binary file").waitFor()
    await review(page, 0).getByText("too large to show").waitFor()
    await review(page, 0).locator("del").getByText("old").waitFor()
    await inspect(page, "review-kinds")

    await action(page, 0, "Show all 3,003 files").click()
    await inDialog(page, "Show more (2,803 files left)").click()
    await until(async () => (await dialog(page).getByRole("listitem").count()) === 400)
    await dialog(page).getByRole("searchbox").fill("page-2999")
    await dialog(page).getByText("page-2999.md").click()
    await dialog(page).locator("ins").getByText("Page 2999").waitFor()

    // The runtime answers for checkpoints that are missing as for those that retention has removed.
    rmSync(join(site.rig.state, "checkpoints"), { recursive: true })
    await page.keyboard.press("Escape")
    await review(page, 0).getByText("page-0.md").click()
    await review(page, 0).getByText("This diff is no longer kept.").waitFor()
  })

  test("a commit that fails says why, and keeps its message", async () => {
    const cwd = site.rig.folder()
    const { change, write, open } = await begin(cwd)
    const page = await open()
    await button(page, "Changes").click()
    await dialog(page).getByText("No files have changed.").waitFor()
    await change("a.txt=1 b.txt=2")
    await dialog(page).getByText("a.txt").click()
    await field(page, "Commit message").fill("Add two files")
    async function commit(outcome: string) {
      await inDialog(page, "Commit").click()
      await dialog(page).getByText(outcome).waitFor()
    }

    await commit("not in a Git repository")
    git(cwd, "init", "--quiet", "--initial-branch=main")
    git(cwd, "config", "user.useConfigOnly", "true")
    await commit("Git does not know who you are")
    git(cwd, "config", "user.name", "Ada")
    git(cwd, "config", "user.email", "ada@example.com")
    write(".git/hooks/pre-commit", "#!/bin/sh\necho 'a.txt: trailing space' >&2\nexit 1\n")
    await commit("a.txt: trailing space")
    await inspect(page, "review-commit")
    await page.reload()
    rmSync(join(cwd, ".git/hooks/pre-commit"))
    await commit("Committed 2 files to main")
    expect([git(cwd, "log", "--format=%s"), await field(page, "Commit message").inputValue()]).toEqual([
      "Add two files",
      "",
    ])
    await field(page, "Commit message").fill("Again")
    await commit("There is nothing to commit")
  })

  test("it all reads in Chinese", async () => {
    const { change, open } = await begin()
    for (const words of ["说明.md=你好", "说明.md=再见"]) await change(words)
    const page = await open("zh-CN")
    await button(page, "撤销").first().click()
    await dialog(page).getByText("之后的 1 轮也会一并撤销。").waitFor()
    await inspect(page, "review-chinese")
    await inDialog(page, "撤销").click()
    await button(page, "恢复").waitFor()
  })
})
