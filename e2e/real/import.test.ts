// Sessions that were begun in the agents' own command lines.

import { execFile } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { Conversation } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { cli } from "../cli/shell.ts"
import { GREETING, outline, Rig, ROOT } from "../harness/index.ts"

const MODULES = join(ROOT, "e2e/agents/node_modules")
const UNKNOWN = "00000000-0000-4000-8000-000000000000"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig?.dispose())

/** Runs an engine's own command line in a new directory, and gives that with its output. */
async function begin(engine: string, file: string, args: string[]) {
  const cwd = rig.folder()
  const running = promisify(execFile)(file, args, { cwd, env: rig.engines[engine]?.env })
  running.child.stdin?.end()
  const { stdout } = await running
  expect(stdout).toContain(GREETING)
  return { cwd, stdout }
}

test("a session of Claude's command line is listed, imported once, found and carried on", async () => {
  const claude = join(MODULES, `@anthropic-ai/claude-agent-sdk-${process.platform}-${process.arch}/claude`)
  const { cwd } = await begin("claude", claude, ["--print", "Remember the quinces"])
  const port = rig.connect()
  const launch = { engine: "claude", cwd }
  const { items } = await port.engineSessions({ launch, cwd })
  expect(items).toMatchObject([{ cwd, conversationId: null }])
  expect(await port.agents()).toEqual([])

  const sessionId = items[0]?.sessionId ?? ""
  const chat = await Conversation.import(port, { sessionId, launch })
  const { conversationId } = chat
  expect(outline(chat.snapshot())).toEqual([["user: Remember the quinces", `assistant: ${GREETING}`]])
  expect((await port.conversations({ text: "quinces" })).items).toMatchObject([{ conversationId }])
  expect((await (await chat.send("[recall]")).result).text).toContain("quinces")
  await chat.stop()

  expect((await cli(rig, "sessions", "claude")).stdout).toMatch(new RegExp(`${sessionId} +${conversationId}`))
  const fromList = JSON.parse((await cli(rig, "import", "claude", sessionId, "--json")).stdout)
  expect(fromList).toMatchObject({ conversationId, cwd, title: expect.stringMatching(/./) })
  const again = await Conversation.import(port, { sessionId, launch })
  expect([again.conversationId, again.snapshot().turns.length]).toEqual([conversationId, 2])
  await expect(Conversation.import(port, { sessionId: UNKNOWN, launch })).rejects.toThrow(
    /claude cannot open a session/,
  )
  expect((await port.conversations()).items).toMatchObject([{ conversationId }])
})

test("a session of Codex's command line, which its agent does not list, is imported by its id", async () => {
  const args = [join(MODULES, "@openai/codex/bin/codex.js"), "exec", "--json", "--skip-git-repo-check"]
  const { cwd, stdout } = await begin("codex", process.execPath, [...args, "Remember the medlars"])
  const sessionId = JSON.parse(stdout.split("\n")[0] ?? "").thread_id

  const imported = await cli(rig, "import", "codex", sessionId, "--cwd", cwd)
  expect(imported).toMatchObject({ code: 0 })
  const conversationId = imported.stdout.trim()
  expect((await cli(rig, "logs", conversationId)).stdout).toContain(GREETING)
  expect((await cli(rig, "send", conversationId, "[recall]", "--wait")).stdout).toContain("medlars")
  expect(await cli(rig, "import", "codex", UNKNOWN, "--cwd", cwd)).toMatchObject({ code: 7 })
  expect(await cli(rig, "import", "v1", UNKNOWN)).toMatchObject({ code: 1, stderr: expect.stringContaining("--cwd") })
})
