// A conversation's rules and MCP servers.

import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import type { Page } from "playwright-core"
import { expect, test } from "vitest"
import { GREETING, ROOT, until } from "../harness/index.ts"
import { button, describeApp, finished, say, shows, transcript } from "./browser.ts"
import { inspect } from "./inspect.ts"

const dialog = (page: Page) => page.getByRole("dialog")
const field = (page: Page, name: string) => dialog(page).getByLabel(name, { exact: true })
const rows = (page: Page) => dialog(page).getByRole("listitem")
const FROM_NOW_ON = "Allow this command from now on…"

async function choose(page: Page, item: string) {
  await button(page, "Conversation menu").click()
  await button(page, item).click()
}

async function addServer(page: Page, type: string, fields: Record<string, string>) {
  await button(page, "Add a server").click()
  await field(page, "Type").selectOption(type)
  for (const [name, value] of Object.entries(fields)) await field(page, name).fill(value)
  await button(page, "Add the server").click()
}

describeApp("WorkBuddy: rules", {}, (site) => {
  const latest = async () => (await site.rig.connect().conversations({ limit: 1 })).items[0]
  const commands = async () => (await latest())?.rules.map(({ command, kind }) => command ?? kind)

  test("rules are added, reordered and removed, and a bad one gets the runtime's message", async () => {
    const page = await site.open("stage")
    await say(page, "Hello")
    await finished(page)
    await choose(page, "Rules…")
    await dialog(page).getByText("no rules yet").waitFor()
    const command = field(page, "Command begins with")
    await command.fill("npm test; rm x")
    await command.press("Enter")
    await dialog(page).getByText("';' is shell syntax").waitFor()
    await command.fill("npm test")
    await button(page, "Add the rule").dblclick()
    await rows(page).getByText("npm test").waitFor()
    await field(page, "Answer").selectOption("deny")
    await command.fill("git push")
    await command.press("Enter")
    await rows(page).getByText("git push").waitFor()
    await field(page, "Answer").selectOption("ask")
    await field(page, "Kind of tool").selectOption("edit")
    await button(page, "Add the rule").click()
    await rows(page).nth(2).waitFor()
    await button(page, "Move down").first().press("Enter")
    await rows(page).first().getByText("git push").waitFor()
    expect(await page.evaluate("document.activeElement.closest('li')?.innerText")).toContain("npm test")
    await inspect(page, "rules")

    await page.reload()
    await choose(page, "Rules…")
    expect(await rows(page).locator("code").allTextContents()).toEqual(["git push", "npm test"])
    await button(page, "Remove").first().dblclick({ delay: 120 })
    await rows(page).getByText("git push").waitFor({ state: "detached" })
    expect(await commands()).toEqual(["npm test", "edit"])
  })

  test("a command is allowed from now on, beside a rule that came meanwhile", async () => {
    const page = await site.open("stage")
    const asked = ["cd x && npm test", ["bash", "-lc", "npm test"], "npm test -- a.js"]
    await say(page, `ask to run ${JSON.stringify(asked)}`)
    await button(page, "Reject").waitFor()
    expect(await button(page, FROM_NOW_ON).count()).toBe(0)
    await button(page, "Reject").click()
    await page.locator(".question:has(.from-now-on) > .answers[aria-disabled=false]").waitFor()
    await inspect(page, "permission")
    await button(page, FROM_NOW_ON).click()
    expect(await dialog(page).locator("pre").innerText()).toBe("npm test")
    await inspect(page, "from-now-on")
    const conversationId = (await latest())?.conversationId ?? ""
    await site.rig.connect().conversationUpdate({ conversationId, rules: [{ command: "git push", then: "deny" }] })
    await button(page, "Add the rule").click()
    await shows(page, "Answers: no, once, once.")
    expect(await commands()).toEqual(["git push", "npm test"])
    expect(await page.evaluate("document.activeElement.tagName")).not.toBe("BODY")
  })
})

describeApp("WorkBuddy: MCP servers", { real: true }, (site) => {
  test("a real agent gets its servers, also after a change and after restarts, and no secret is stored", async () => {
    const cwd = site.rig.folder()
    const proof = join(site.rig.folder(), "proof")
    const script = ["-c", 'echo "$KEY" > "$0"; exec node "$1"', proof, join(ROOT, "e2e/real/idle-mcp-server.mjs")]
    const idle = { Name: "idle", Program: "sh", Arguments: script.join("\n") }
    async function startsWith(key: string) {
      await until(() => existsSync(proof) && readFileSync(proof, "utf8") === `${key}\n`)
      rmSync(proof)
    }
    async function restartRuntime() {
      await site.rig.kill("SIGTERM")
      await site.rig.launch()
    }

    const page = await site.open("codex", cwd)
    await button(page, "MCP servers").click()
    await addServer(page, "stdio", { ...idle, Program: "npx server --key hush", "Environment variables": "KEY=hush-1" })
    await dialog(page).getByText("Enter the program alone").waitFor()
    await inspect(page, "new-server")
    await field(page, "Program").fill("sh")
    await button(page, "Add the server").click()
    await rows(page).getByText("idle").waitFor()
    await page.keyboard.press("Escape")
    await say(page, "Hello")
    await startsWith("hush-1")
    await shows(page, GREETING)
    await finished(page)

    // This page still has the secrets, and gives them by itself.
    await restartRuntime()
    await say(page, "Hello again")
    await startsWith("hush-1")
    await transcript(page).getByText(GREETING).nth(1).waitFor()
    await finished(page)

    await page.reload()
    await choose(page, "MCP servers…")
    await addServer(page, "http", { Name: "web", Address: `${site.origin}/hush`, Headers: "Authorization: hush" })
    await dialog(page).getByText("Nothing has changed yet").waitFor()
    await field(page, "Arguments").fill(idle.Arguments)
    await field(page, "KEY").fill("hush-2")
    await button(page, "Apply").click()
    await button(page, "Restart the agent").waitFor()
    await inspect(page, "servers")
    await button(page, "Restart the agent").click()
    await startsWith("hush-2")
    await dialog(page).getByText("has restarted").waitFor()

    await restartRuntime()
    await page.reload()
    await button(page, "Enter the secrets…").waitFor()
    await say(page, "Hello once more")
    await inspect(page, "forgotten")
    await button(page, "Enter the secrets…").click()
    await inspect(page, "secrets")
    await button(page, "Remove web").click()
    await field(page, "Arguments").fill(idle.Arguments)
    await field(page, "KEY").fill("hush-3")
    await button(page, "Apply").click()
    await startsWith("hush-3")
    await transcript(page).getByText(GREETING).nth(2).waitFor()
    expect(await page.evaluate("document.activeElement.tagName")).not.toBe("BODY")

    const files = readdirSync(site.rig.state, { recursive: true, withFileTypes: true }).filter((it) => it.isFile())
    const stored = [
      JSON.stringify(await page.context().storageState({ indexedDB: true })),
      await page.evaluate<string>("JSON.stringify(sessionStorage)"),
      ...files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")),
    ]
    expect(stored.filter((text) => /hush|idle-mcp-server/.test(text)).length).toBe(0)
  })

  test("stored servers that hold no secret are given again, and another program's can be left out", async () => {
    const outline = '{"id":"1-2","name":"plain","type":"stdio","target":"true","detail":"","names":[]}'
    await site.rig.connect().conversationOpen({
      launch: { engine: "stage", cwd: site.rig.folder(), env: { KEY: "value" } },
      labels: { "workbuddy.mcp.1:plain": outline },
      mcpServers: [{ type: "stdio", name: "plain", command: "true" }],
    })
    await site.rig.restart()
    const [{ conversationId = "" } = {}] = (await site.rig.connect().conversations({ limit: 1 })).items
    const page = await site.open("stage")
    await page.locator(`a[href*="${conversationId}"]`).click()
    await button(page, "Go on without them").click()
    await say(page, "Hello")
    await shows(page, "You said: Hello")
    await choose(page, "MCP servers…")
    expect(await rows(page).locator("strong").allTextContents()).toEqual(["plain"])
  })
})
