// `acp`, driven by acpx, a command-line ACP client from npm.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest"
import { BINARY, GREETING, Rig, ROOT, stopProcess, until } from "../harness/index.ts"
import { environmentOf, execute, listed } from "./shell.ts"

const NODE = join(ROOT, "e2e/cli/acpx/node_modules/.bin/node")
const ACPX = join(ROOT, "e2e/cli/acpx/node_modules/.bin/acpx")

let rig: Rig
beforeAll(async () => {
  if (!existsSync(NODE) || !existsSync(ACPX)) throw new Error("e2e/cli/acpx is not installed; run cargo xtask test")
  rig = await Rig.start({ real: true })
})
afterAll(() => rig?.dispose())

const flags = (engine: string) => [ACPX, "--agent", `"${BINARY}" acp ${engine}`, "--ttl", "30"]

function acpx(engine: string, cwd: string, ...args: string[]) {
  return execute(rig, cwd, NODE, [...flags(engine), "--format", "quiet", ...args])
}

/** An acpx that is still running, with the frames that it has exchanged so far. */
function begin(engine: string, cwd: string, ...args: string[]) {
  const child = spawn(NODE, [...flags(engine), "--format", "json", ...args], { cwd, env: environmentOf(rig) })
  const begun = { child, frames: "", closed: once(child, "close") }
  child.stdout.on("data", (data) => {
    begun.frames += data
  })
  onTestFinished(() => stopProcess(child, "SIGKILL"))
  return begun
}

test("a real agent runs the command that acpx approves, and is stopped afterwards", async () => {
  const cwd = rig.folder()
  const ended = await acpx("codex", cwd, "--approve-all", "exec", "[shell]")
  expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining("The tool has answered.") })
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  await until(async () => (await listed(rig, cwd))?.pid === null)
})

test("a session that acpx keeps goes on in a new agent", async () => {
  const cwd = rig.folder()
  expect((await acpx("codex", cwd, "exec", "remember me")).stdout).toBe(`${GREETING}\n`)
  await until(async () => (await listed(rig, cwd))?.pid === null)
  const sessionId = (await listed(rig, cwd))?.sessionId
  onTestFinished(async () => void (await acpx("codex", cwd, "sessions", "close")))
  expect(await acpx("codex", cwd, "sessions", "new", "--resume-session", `${sessionId}`)).toMatchObject({ code: 0 })
  expect((await acpx("codex", cwd, "prompt", "[recall]")).stdout).toMatch(/^You first said: .*remember me/s)
})

test("a turn outlives a killed acpx, and the next one answers its question", async () => {
  const [cwd, app] = [rig.folder(), rig.connect()]
  const first = begin("v1", cwd, "exec", "wait go; ask")
  const running = async () => (await app.runStates()).find(({ state }) => state === "running")
  const { sessionId } = await until(running)
  const pid = (await listed(rig, cwd))?.pid
  await stopProcess(first.child, "SIGKILL")
  await until(async () => (await running())?.owner === "")

  onTestFinished(async () => void (await acpx("v1", cwd, "sessions", "close")))
  expect(await acpx("v1", cwd, "sessions", "new", "--resume-session", sessionId)).toMatchObject({ code: 0 })
  const next = begin("v1", cwd, "--approve-all", "prompt", "say , and on")
  await until(() => next.frames.includes('"session/prompt"'))
  writeFileSync(join(cwd, "go"), "")
  expect(await next.closed).toEqual([0, null])
  expect(next.frames).toMatch(/session\/request_permission.*"text":"allow".*"text":", and on".*end_turn/s)
  expect(await listed(rig, cwd)).toMatchObject({ sessionId, pid })
})
