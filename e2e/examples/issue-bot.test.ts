// The issue bot with a real agent, and the commands of its guide. Its own tests are beside it.

import { spawn } from "node:child_process"
import { existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { startTestRuntime } from "@alwith/api/testing"
import { execa } from "execa"
import { expect, onTestFinished, test } from "vitest"
import { BINARY, firstLine, makeRepository, Rig, ROOT, stopProcess } from "../harness/index.ts"

async function startBot(cwd: string, env: Record<string, string>) {
  const bot = spawn(process.execPath, [join(ROOT, "examples/issue-bot/bot.mjs")], {
    cwd,
    env: { ...env, BOT_PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  })
  onTestFinished(() => stopProcess(bot))
  const address = `http://127.0.0.1:${(await firstLine(bot)).replace("port ", "")}`
  return {
    address,
    kill: () => stopProcess(bot, "SIGKILL"),
    post: (id: string, prompt: string) =>
      fetch(`${address}/tasks/42/${id}`, { method: "POST", body: JSON.stringify({ prompt }) }),
    answer: async (id: string) => (await fetch(`${address}/tasks/42/${id}?wait`)).json(),
  }
}

test("Claude works under the rules while the bot is dead, and knows the task at a follow-up", async () => {
  const rig = await Rig.start({ real: true })
  onTestFinished(() => rig.dispose())
  // The tests' own settings would make Claude ask, which is for the bot to do.
  rmSync(join(rig.env.HOME, ".claude/settings.json"))
  const cwd = makeRepository(rig.folder())
  const env = { ALWITH_RUNTIME_JOURNAL: rig.state }
  const first = await startBot(cwd, env)
  const { conversationId, folder } = await (await first.post("edit", "Take notes [edit]")).json()
  expect((await first.post("shell", "[shell]")).status).toBe(202)
  await first.kill()
  const port = rig.connect()
  for (const [turnId, by] of Object.entries({ edit: "rules[1]", shell: "rules[3]" })) {
    const turn = await port.conversationTurn({ conversationId, turnId, wait: true })
    expect(turn).toMatchObject({ state: "completed", answers: [{ by }] })
  }
  expect(readFileSync(join(folder, "notes.txt"), "utf8")).toBe("written by the mock\n")
  expect(existsSync(join(folder, "hello.txt"))).toBe(false)
  expect(existsSync(join(cwd, "notes.txt"))).toBe(false)

  const second = await startBot(cwd, env)
  const edit = await second.answer("edit")
  expect(edit).toMatchObject({ state: "completed", text: expect.stringContaining("The tool has answered.") })
  expect(edit.changes).toMatchObject([{ path: "notes.txt", patch: expect.stringContaining("+written by the mock") }])
  expect(edit.cost.amount).toBeGreaterThan(0)
  await second.post("recall", "[recall]")
  expect((await second.answer("recall")).text).toContain("You first said: Take notes")
})

/** Fails every prompt, and gives the cause only in `data`. */
const TERSE_AGENT = `require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method } = JSON.parse(line)
  const error = { code: -32603, message: "Internal error", data: { details: "out of credit" } }
  const answer = method === "session/prompt" ? { error } : { result: { protocolVersion: 1, sessionId: "s" } }
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }))
})`

test("a failed turn's error has its cause", async () => {
  const rig = await Rig.start({ engines: { claude: { command: process.execPath, args: ["-e", TERSE_AGENT] } } })
  onTestFinished(() => rig.dispose())
  const bot = await startBot(makeRepository(rig.folder()), { ALWITH_RUNTIME_JOURNAL: rig.state })
  await bot.post("first", "Go")
  expect(await bot.answer("first")).toMatchObject({ state: "failed", error: "Internal error: out of credit" })
})

test("the guide's commands print what it shows", async () => {
  const runtime = await startTestRuntime({
    binary: BINARY,
    agents: {
      claude({ history, spend, write }) {
        if (history.length === 0) write("last.js", "at(-1)\n")
        spend({ cost: history.length === 0 ? 0.12 : 0.03 })
        return history.length === 0 ? "It passes now." : "An index was off by one."
      },
    },
  })
  onTestFinished(runtime.close)
  const { address } = await startBot(makeRepository(runtime.cwd, { "last.js": "at(0)\n" }), runtime.env)
  const steps = [...readFileSync(join(ROOT, "docs/issue-bot.md"), "utf8").matchAll(/^\$ (.*)\n(.*)/gm)]
  expect(steps).toHaveLength(4)
  const withoutId = (line: string) =>
    line
      .replace(/c\d+-\w+/g, "ID")
      .replace(/"folder":".*?"/, "FOLDER")
      .replace(/"patch":".*?@@/, "PATCH")
  for (const [, command = "", shown = ""] of steps) {
    const options = { shell: true, extendEnv: false, env: { PATH: process.env.PATH, HOME: runtime.cwd } }
    const { stdout } = await execa(command.replace("http://127.0.0.1:8080", address), options)
    expect(withoutId(stdout)).toBe(withoutId(shown))
  }
})
