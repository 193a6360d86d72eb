// Each kind of login: refused, hanging, and accepted.

import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { beforeEach, expect, test } from "vitest"
import { ROOT } from "../harness/index.ts"
import { button, composer, describeApp, finished, say } from "./browser.ts"
import { CHINESE, inspect, PHONE, TOUCH } from "./inspect.ts"

const PATIENCE = { timeout: 60_000 }

const guarded = { command: process.execPath, args: [join(ROOT, "e2e/sdk/login-agent.mjs")] }

const panel = (page: Page) => page.getByRole("region", { name: "Log in to Guarded" })
const refusal = (page: Page) => page.getByRole("alert").filter({ hasText: "The login failed" })
const cancel = (page: Page) => button(page, "Cancel").click()

/** All that the browser keeps for the page. */
async function stored(page: Page) {
  const lasting = await page.context().storageState({ indexedDB: true })
  return JSON.stringify(lasting) + (await page.evaluate("JSON.stringify(sessionStorage) + location.href"))
}

describeApp("WorkBuddy's logins", { engines: { guarded } }, (site) => {
  const inHome = (name: string) => join(site.rig.env.HOME, name)
  const calls = () => readFileSync(inHome("calls"), "utf8").split("\n").filter(Boolean)
  beforeEach(() => {
    for (const name of ["account", "page"]) rmSync(inHome(name), { force: true })
    writeFileSync(inHome("calls"), "")
  })

  async function waitingForLogin() {
    const page = await site.open("guarded")
    await say(page, "Hello")
    await panel(page).waitFor()
    return page
  }

  test("by a key, after which the waiting prompt runs", async () => {
    const page = await waitingForLogin()
    async function enter(key: string) {
      await page.getByLabel("key", { exact: true }).fill(key)
      await page.keyboard.press("Enter")
    }
    await enter("wrong-secret")
    await refusal(page).waitFor()
    await inspect(page, "login-refused")
    await enter("hang")
    await expect.poll(calls, PATIENCE).toEqual(["key", "key"])
    await cancel(page)
    await enter("key-secret")
    await finished(page)
    expect(await panel(page).count()).toBe(0)
    expect(await page.evaluate("document.activeElement.tagName")).toBe("TEXTAREA")
    expect(await stored(page)).not.toContain("secret")
  })

  test("by a page, from the start page, and out again", async () => {
    const page = await site.open("guarded")
    await button(page, "Log in").click()
    writeFileSync(inHome("page"), "refuse")
    await button(page, "page").click()
    await refusal(page).waitFor()
    writeFileSync(inHome("page"), "hang")
    await button(page, "page").dblclick()
    const link = page.getByRole("link", { name: "Open the login page" })
    expect(await link.getAttribute("href")).toBe("https://login.invalid/device")
    await page.getByText("Enter page-secret").waitFor()
    await inspect(page, "login-page")
    await cancel(page)
    rmSync(inHome("page"))
    await button(page, "page").click()
    await page.getByText("Logged in.", { exact: true }).waitFor()
    expect(calls()).toEqual(["page", "page", "page"])

    await page.reload()
    await button(page, "Log in").click()
    await button(page, "Log out").click()
    await page.getByText("Not logged in.").waitFor()
  })

  test("in a terminal, which is styled in spite of the content security policy", async () => {
    const page = await waitingForLogin()
    const question = page.locator(".xterm-rows").getByText("shown-secret Code:")
    async function begin() {
      await button(page, "terminal").click()
      await question.waitFor()
    }
    await begin()
    const style = await page.evaluate(`(({ color, fontSize }) => [color, fontSize])(getComputedStyle(
      [...document.querySelectorAll(".xterm-rows span")].find((span) => span.textContent.includes("Code:"))))`)
    expect(style).toEqual(["rgb(255, 170, 0)", "13px"])
    await page.keyboard.type("wrong\n")
    await refusal(page).waitFor()
    expect(await question.count()).toBe(1)

    await begin()
    await inspect(page, "login-terminal")
    await page.keyboard.press("Shift+Tab")
    expect(await page.evaluate("document.activeElement.closest('.xterm-helper-textarea')")).toBeNull()
    await cancel(page)
    await question.waitFor({ state: "detached" })

    await begin()
    // A further message has the agent tried again, which must not end the login.
    const [before] = await site.rig.connect().agents()
    await say(page, "And more")
    await expect.poll(async () => (await site.rig.connect().agents())[0]?.agentId, PATIENCE).not.toBe(before?.agentId)
    await page.locator(".xterm").click()
    await page.keyboard.type("typed-secret\n")
    await finished(page)
    expect(await stored(page)).not.toContain("secret")
  })

  test("on a phone in Chinese, beside the start page's other dialogs", async () => {
    const page = await site.blank({ ...TOUCH, ...CHINESE })
    await page.goto(`${site.origin}/#token=${site.rig.token}&cwd=${site.rig.dir}`)
    await page.getByPlaceholder("向 Guarded 提问").waitFor()
    for (const [opener, text, state] of [
      ["浏览", "home", "start-folders-touch"],
      ["导入", "此智能体无法列出它的对话。", "start-import-touch"],
      ["登录", "用此密钥登录", "login-touch"],
    ] as const) {
      await page.keyboard.press("Escape")
      await button(page, opener).tap()
      await page.getByRole("dialog").getByText(text, { exact: true }).waitFor()
      await inspect(page, state, { phone: PHONE })
    }
    await page.getByLabel("key", { exact: true }).fill("key-secret")
    await button(page, "用此密钥登录").tap()
    await page.getByText("已登录。").waitFor()
  })

  test("by a gateway, whose hang is left by ending the agent", async () => {
    const page = await waitingForLogin()
    async function enter(address: string) {
      await panel(page).getByText("gateway", { exact: true }).click()
      await page.getByLabel("Address").fill(address)
      await button(page, "Use this gateway").click()
    }
    await enter("https://wrong.invalid")
    await refusal(page).waitFor()
    await enter("https://hang.invalid")
    await expect.poll(calls, PATIENCE).toEqual(["gateway", "gateway"])
    await cancel(page)
    await expect.poll(() => composer(page).inputValue(), PATIENCE).toBe("Hello")
    await composer(page).press("Enter")
    await enter("https://gateway.invalid")
    await finished(page)
  })
})
