// `startTestRuntime`: what it gives, what it keeps away from, and that it leaves nothing behind.

import { execFileSync, spawn } from "node:child_process"
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, dirname, join } from "node:path"
import { Conversation } from "@alwith/api"
import { connect, startTestRuntime as fromNode } from "@alwith/api/node"
import { startTestRuntime, type TestRuntime, type TestRuntimeOptions } from "@alwith/api/testing"
import { afterEach, expect, onTestFinished, test, vi } from "vitest"
import { BINARY, descendantsOf, firstLine, isAlive, ROOT, until, untilSnapshot } from "../harness/index.ts"

afterEach(() => vi.unstubAllEnvs())

async function start(options: TestRuntimeOptions = {}) {
  const runtime = await startTestRuntime({ binary: BINARY, ...options })
  onTestFinished(runtime.close)
  return runtime
}

function scratch(): string {
  const directory = mkdtempSync(join(tmpdir(), "alwith-e2e-"))
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }))
  return directory
}

test("with no arguments it runs a turn, and uses nothing that is exported for the user's own runtime", async () => {
  const home = scratch()
  const exported = {
    PATH: dirname(BINARY) + delimiter + process.env.PATH,
    HOME: home,
    XDG_DATA_HOME: home,
    ALWITH_RUNTIME_JOURNAL: join(home, "state"),
    ALWITH_RUNTIME_ENGINES: JSON.stringify({ theirs: { command: "false" } }),
    ALWITH_RUNTIME_TOKEN: "theirs",
    ALWITH_RUNTIME_ADDR: "no address",
    ALWITH_MODULES_DIR: join(ROOT, "examples"),
    NODE_OPTIONS: "--require ./no-such-loader.cjs",
  }
  for (const [name, value] of Object.entries(exported)) vi.stubEnv(name, value)
  expect(fromNode).toBe(startTestRuntime)
  const runtime = await startTestRuntime()
  onTestFinished(runtime.close)
  expect(runtime.port.connection.status).toBe("connected")
  const chat = await Conversation.open(runtime.port, { launch: runtime.launch })
  expect((await (await chat.send("Hello")).result).text).toBe("Hello")
  expect((await runtime.port.engines()).map(({ name }) => name).sort()).toEqual(["demo", "echo"])
  expect(await runtime.port.modules()).toEqual([])
  expect(runtime.token).not.toBe("theirs")
  await runtime.close()
  expect(readdirSync(home)).toEqual([])
})

test("connect() and the command line find it, and two runtimes share nothing", async () => {
  const [runtime, other] = await Promise.all([start(), start()])
  const port = await connect({ journalRoot: runtime.journalRoot })
  onTestFinished(() => port.close())
  const chat = await Conversation.open(port, { launch: runtime.launch })
  await chat.prompt("Hello")
  const listed = ({ env }: TestRuntime) => execFileSync(BINARY, ["ps", "--json"], { env, encoding: "utf8" })
  expect(listed(runtime)).toContain(chat.sessionId)
  expect(listed(other)).not.toContain(chat.sessionId)
})

test("a turn and its question last through a kill and restarts", async () => {
  const runtime = await start({ agents: { mine: async ({ ask }) => `allowed: ${await ask({ command: "ls" })}` } })
  const chat = await Conversation.open(runtime.connect(), { launch: runtime.launch })
  const turn = await chat.send("Go")
  const { key } = await untilSnapshot(chat, ({ pending }) => pending[0])
  const pid = runtime.pid as number
  await runtime.kill()
  expect([runtime.pid, isAlive(pid)]).toEqual([undefined, false])
  await Promise.all([runtime.restart(), runtime.restart()])
  expect(runtime.port.connection.status).toBe("connected")
  await chat.answer(key, "allow")
  expect((await turn.result).text).toBe("allowed: true")
})

test.each(["running", "killed", "told to keep its agents"])("close leaves nothing of one that is %s", async (how) => {
  const before = descendantsOf(process.pid)
  const runtime = await start({ args: how === "told to keep its agents" ? ["--keep-agents"] : [] })
  for (const engine of ["echo", "demo"]) await runtime.port.start(engine, { engine })
  const started = descendantsOf(process.pid).filter((pid) => !before.includes(pid))
  expect(started.length).toBeGreaterThanOrEqual(6)
  if (how === "killed") await runtime.kill()
  await runtime[Symbol.asyncDispose]()
  expect(started.filter(isAlive)).toEqual([])
  expect(existsSync(dirname(runtime.cwd))).toBe(false)
  await expect(runtime.restart()).rejects.toThrow("it has been closed")
})

test.each(["running", "killed"])("nothing is left when the test's processes die and the runtime is %s", async (how) => {
  const TMPDIR = scratch()
  const args = [join(ROOT, "e2e/testing/doomed-test.mjs"), BINARY]
  const child = spawn(process.execPath, args, { env: { TMPDIR }, detached: true, stdio: ["ignore", "pipe", "inherit"] })
  onTestFinished(() => void child.kill())
  const { pid } = JSON.parse(await firstLine(child))
  const started = descendantsOf(child.pid as number)
  expect(started).toContain(pid)
  expect(readdirSync(TMPDIR)).toHaveLength(1)
  if (how === "killed") process.kill(pid, "SIGKILL")
  process.kill(-(child.pid as number), "SIGKILL")
  await until(() => !started.some(isAlive))
  expect(readdirSync(TMPDIR)).toEqual([])
})

test.each([
  [{ binary: "no-such-runtime" }, /cannot run no-such-runtime.*install @alwith\/runtime/],
  [{ args: ["--no-such-flag"] }, /exited with code 2.*--no-such-flag/s],
  [{ agent: () => "Hi" }, /no option "agent"; it takes agents/],
  [{ agents: () => "Hi" }, /under an engine's name/],
  [{ agents: { mine: { command: "x" } } }, /agents.mine is no function/],
  [{ agents: { mine: () => "Hi" }, engines: { mine: { command: "x" } } }, /mine is in both/],
])("a start with %o fails with the cause, and leaves nothing", async (options, cause) => {
  const directory = scratch()
  vi.stubEnv("TMPDIR", directory)
  const before = descendantsOf(process.pid)
  await expect(start(options as TestRuntimeOptions)).rejects.toThrow(cause)
  expect(readdirSync(directory)).toEqual([])
  expect(descendantsOf(process.pid).filter((pid) => !before.includes(pid))).toEqual([])
})

test("its log goes to the function that is given", async () => {
  const lines: string[] = []
  await start({ env: { ALWITH_MODULES_DIR: join(scratch(), "missing") }, stderr: (line) => lines.push(line) })
  await until(() => lines.some((line) => line.includes("missing does not exist")))
})
