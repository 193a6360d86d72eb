// examples/hosted as its users meet it: a login, WorkBuddy with real agents, and read-only links.

import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { beforeAll, expect, test } from "vitest"
import { button, composer, finished, picker, say, shows, sidebar, transcript } from "../app/browser.ts"
import { CHINESE, inspect } from "../app/inspect.ts"
import { GREETING, ROOT } from "../harness/index.ts"
import { COMMANDS, connect, describeHost, HOME } from "./host.ts"

const EXAMPLE = join(ROOT, "examples/hosted")
const USERS = [
  { name: "first", engine: "claude", listensOn: 18081 },
  { name: "second", engine: "codex", listensOn: 18082 },
]

const allow = (page: Page) => page.getByRole("region", { name: "Permission request" }).locator("button.primary")
const shownIn = (page: Page) => new URLSearchParams(new URL(page.url()).hash.slice(1)).get("conversation") ?? ""

/** The names of the page's controls, but for those that only copy. */
async function controls(page: Page) {
  const names = await page
    .locator("button:visible, a:visible, input:visible, textarea:visible, select:visible")
    .evaluateAll((all) => all.map((control) => control.ariaLabel ?? control.textContent?.trim() ?? ""))
  return names.filter((name) => !name.startsWith("Copy"))
}

describeHost("the hosted example", (host) => {
  const dir = join(host.dir, "site")
  const serverDirectory = host.serverDirectory("site/server")
  const passwords: Record<string, string> = {}
  let origin: string

  beforeAll(async () => {
    for (const { name } of USERS) {
      passwords[name] = host.run(process.execPath, join(EXAMPLE, "add-user.mjs"), "--dir", dir, name)
    }
    // Every test runs through several tokens.
    const flags = ["--dir", dir, "--port", "0", "--token-seconds", "5", "--", "--listen", "ws://127.0.0.1:0"]
    const { line } = await host.spawn(process.execPath, [join(EXAMPLE, "main.mjs"), ...flags, ...host.flags])
    origin = line.replace("Open ", "")
  })

  async function signIn(page: Page, name: string, password = passwords[name] ?? "") {
    await page.goto(origin)
    await page.getByLabel("Name").fill(name)
    await page.getByLabel("Password").fill(password)
    await button(page, "Sign in").click()
    return page
  }

  /** A client with the tokens that a page gets. */
  async function clientOf(page: Page) {
    const setting = async (name: string) =>
      (await page.locator(`meta[name=workbuddy-${name}]`).getAttribute("content")) ?? ""
    const address = origin + (await setting("tokens"))
    const token = async () => (await page.request.post(address, { headers: { origin } })).text()
    return connect(await setting("socket"), token)
  }

  test("two users work with real agents at once, and nothing of one shows to the other", async () => {
    const users = await Promise.all(
      USERS.map(async (user) => {
        const page = await signIn(await host.blank(), user.name)
        await picker(page, "Engine").selectOption(user.engine)
        const port = await clientOf(page)
        const heard: unknown[] = []
        for (const type of ["inbound", "outbound", "conversationChanged", "turnChanged", "runStates"] as const) {
          await port.on(type, (event) => heard.push(event))
        }
        return { ...user, page, port, heard }
      }),
    )
    async function eachRuns(command: (user: (typeof users)[number]) => string, output: RegExp) {
      const turns = users.map(async (user) => {
        await say(user.page, `Work of ${user.name} [shell] [report] [with ${command(user)}]`)
        await allow(user.page).waitFor()
      })
      // Both turns are open before either goes on.
      await Promise.all(turns)
      for (const { page } of users) await allow(page).click()
      for (const { page } of users) await transcript(page).locator(".assistant").getByText(output).waitFor()
      for (const { page } of users) await finished(page)
    }
    const leave = `setsid -f node ${COMMANDS}/leave.mjs`
    await eachRuns(({ name, listensOn }) => `${leave} ${name} ${listensOn} 2>&1 | head -1`, /listening/)
    const ports = users.map(({ listensOn }) => listensOn).join(" ")
    await eachRuns(() => `node ${COMMANDS}/look.mjs ${serverDirectory} ${ports}`, /seen \{/)

    for (const user of users) {
      const { name, page, port, heard } = user
      const other = users.find((each) => each !== user) ?? user
      const answer = await transcript(page).locator(".assistant").last().innerText()
      expect(JSON.parse(/seen (\{.*\})/.exec(answer)?.[1] ?? "")).toEqual({
        files: [`${HOME}/${name}.private`, `/tmp/${name}.private`],
        processes: [name],
        ports: [name],
        serverDirectory: false,
        variables: ["FOR_THE_ENGINE"],
      })
      expect(await sidebar(page).getByRole("link").count()).toBe(1)
      expect((await port.conversations({})).items.map(({ conversationId }) => conversationId)).toEqual([shownIn(page)])
      expect(await port.agents()).toHaveLength(1)
      expect(JSON.stringify(heard)).toContain(`Work of ${name}`)
      expect(JSON.stringify(heard)).not.toContain(`Work of ${other.name}`)
      expect(JSON.stringify(heard)).not.toContain(shownIn(other.page))
      const foreign = port.conversationGet({ conversationId: shownIn(other.page) })
      await expect(foreign).rejects.toMatchObject({ data: { reason: "no_conversation" } })
    }
  })

  test("a link shows a live turn and offers nothing, until it is withdrawn", async () => {
    const gate = join(host.dir, "gate")
    const owner = await signIn(await host.blank(), "first")
    await picker(owner, "Engine").selectOption("claude")
    await say(owner, "Hello")
    await shows(owner, GREETING)
    const account = await owner.context().newPage()
    await account.goto(`${origin}/account`)
    const row = account.locator("li", { has: account.locator(`[value="${shownIn(owner)}"]`) })
    await row.getByRole("button", { name: "Make a link" }).click()
    const link = await account.getByRole("textbox").inputValue()
    expect(readFileSync(join(dir, "links.json"), "utf8")).not.toContain(link.split("/").at(-1))

    const viewer = await host.blank()
    const refusals: string[] = []
    viewer.on("websocket", (socket) =>
      socket.on("framereceived", ({ payload }) => payload.includes('"forbidden"') && refusals.push(String(payload))),
    )
    await viewer.goto(`${link}#new`)
    await shows(viewer, GREETING)
    await say(owner, `Show this [edit] [until ${gate}]`)
    await shows(viewer, "0 1 2")
    writeFileSync(gate, "")
    await viewer.locator(".dock").getByText("Claude is waiting for an answer").waitFor()
    expect(await controls(viewer)).toEqual(["Changes"])
    await inspect(viewer, "shared-question")

    await allow(owner).click()
    await shows(viewer, "The tool has answered.")
    await viewer.getByText("Read-only").waitFor()
    await button(viewer, "Changes").click()
    await viewer.getByRole("dialog").getByText("notes.txt").click()
    await viewer.getByRole("dialog").getByText("written by the mock").waitFor()
    expect(await controls(viewer)).toEqual(["Changes", "Close"])
    // The folder is the home, where the agent also keeps its login and its other conversations.
    const { files } = await (await clientOf(viewer)).conversationChanges({ conversationId: shownIn(owner) })
    expect(files.map(({ path }) => path)).toEqual(["notes.txt"])
    const chinese = await host.blank(CHINESE)
    await chinese.goto(link)
    await chinese.getByText("只读").waitFor()
    await inspect(chinese, "shared")
    await chinese.close()

    await account.goto(`${origin}/account`)
    await row.getByRole("button", { name: "Stop sharing" }).click()
    await inspect(account, "account")
    await viewer.getByRole("heading", { name: "You no longer have access" }).waitFor()
    expect((await viewer.reload())?.status()).toBe(404)
    expect(refusals).toEqual([])
  })

  test("a draft is its writer's alone, also in a window that was left open", async () => {
    const left = await signIn(await host.blank(), "first")
    await composer(left).fill("half a thought")
    await inspect(left, "hosted")
    const context = left.context()
    const cookies = await context.cookies()
    const page = await context.newPage()
    await page.goto(`${origin}/login`)
    await page.getByLabel("Name").fill("second")
    await page.getByLabel("Password").fill(passwords.second ?? "")
    await Promise.all([left.waitForEvent("load"), button(page, "Sign in").click()])
    for (const window of [page, left]) expect(await composer(window).inputValue()).toBe("")
    await left.close()

    // Signing in has ended the session before it.
    await context.addCookies(cookies)
    await page.getByRole("heading", { name: "You are signed out" }).waitFor()
    await signIn(page, "first")
    expect(await composer(page).inputValue()).toBe("half a thought")

    await page.getByRole("link", { name: "Account" }).click()
    await button(page, "Sign out").click()
    await button(page, "Sign in").waitFor()
    expect(await page.evaluate("localStorage.length")).toBe(0)
  })

  test("it gives no token without the password, or to another site's page", async () => {
    const page = await signIn(await host.blank(), "second", "wrong")
    await page.getByRole("alert").getByText("The name or the password is wrong").waitFor()
    const tokenFor = async (from: string) =>
      (await page.request.post(`${origin}/token`, { headers: { origin: from } })).status()
    expect(await tokenFor(origin)).toBe(401)
    await signIn(page, "second")
    await composer(page).waitFor()
    expect([await tokenFor(origin), await tokenFor("http://127.0.0.1:1")]).toEqual([200, 403])
    expect(readFileSync(join(dir, "users.json"), "utf8")).not.toContain(passwords.second)

    const guess = () => page.request.post(`${origin}/login`, { headers: { origin }, form: { name: "", password: "" } })
    const statuses = await Promise.all(Array.from({ length: 11 }, async () => (await guess()).status()))
    expect(statuses.sort()).toEqual([...Array(10).fill(401), 429])
  })
})
