// Getting started with real agents, on the mock model.

import { execFile } from "node:child_process"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { GREETING, ROOT } from "../harness/index.ts"
import { button, describeApp, prompts, say, shows } from "./browser.ts"
import { inspect } from "./inspect.ts"

const CLAUDE = join(
  ROOT,
  `e2e/agents/node_modules/@anthropic-ai/claude-agent-sdk-${process.platform}-${process.arch}/claude`,
)

describeApp("Getting started with real agents", { real: true }, (site) => {
  test("Codex takes a key, and then answers the prompt that waited", async () => {
    const config = join(site.rig.env.HOME, ".codex/config.toml")
    writeFileSync(config, readFileSync(config, "utf8").replace(/env_key = .*/, "requires_openai_auth = true"))
    const page = await site.open("codex")
    await say(page, "Hello")
    await page.getByLabel(/API key/i).fill("dummy-key")
    await button(page, "Log in with this key").click()
    await shows(page, GREETING)
  })

  test("a session of Claude's command line is found on the second page, and imported with its history", async () => {
    const cwd = site.rig.folder()
    const running = promisify(execFile)(CLAUDE, ["--print", "Remember the quinces"], {
      cwd,
      env: site.rig.engines.claude?.env,
    })
    running.child.stdin?.end()
    await running
    // Later copies of it fill the first page.
    const projects = join(site.rig.env.HOME, ".claude/projects")
    const project = join(projects, readdirSync(projects)[0] ?? "")
    const file = readdirSync(project).find((name) => name.endsWith(".jsonl")) ?? ""
    const text = readFileSync(join(project, file), "utf8")
    for (let copy = 1; copy <= 20; copy++) {
      const id = crypto.randomUUID()
      const other = text.replaceAll(file.replace(".jsonl", ""), id).replaceAll("quinces", `plums ${copy}`)
      writeFileSync(join(project, `${id}.jsonl`), other)
    }

    const page = await site.open("claude")
    await button(page, "Import").click()
    const sessions = page.getByRole("dialog").getByRole("button", { name: /Remember/ })
    await button(page, "Show more").waitFor()
    expect(await sessions.count()).toBe(20)
    await inspect(page, "start-import")
    await button(page, "Show more").click()
    await sessions.filter({ hasText: "quinces" }).dblclick()
    await shows(page, GREETING)
    await page.reload()
    await shows(page, GREETING)
    expect(await prompts(page)).toEqual([expect.stringContaining("Remember the quinces")])
    const { items } = await site.rig.connect().conversations({ text: "quinces" })
    expect(items).toMatchObject([{ cwd, title: "Remember the quinces" }])
  })
})
