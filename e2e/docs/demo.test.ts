// examples/demo.mjs, run as a user runs it.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, test } from "vitest"
import { BINARY, Rig, ROOT, until } from "../harness/index.ts"

const DEMO = [process.execPath, join(ROOT, "examples/demo.mjs"), "--binary", BINARY]

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig.dispose())

/** Its stdin stays open and silent unless the test writes to it. */
function run([command = "", ...args]: string[], cwd = rig.folder()) {
  const child = spawn(command, args, { cwd, env: { ...rig.env, ALWITH_RUNTIME_ENGINES: JSON.stringify(rig.engines) } })
  const seen = { stdout: "", stderr: "" }
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      seen[stream] += text
    })
  }
  return { child, seen, ended: once(child, "close").then(([code]) => ({ code, ...seen })) }
}

const demo = (args: string[], cwd?: string) => run([...DEMO, ...args], cwd).ended

/** util-linux's `script` supplies the terminal. */
function atTerminal(...args: string[]) {
  const line = [...DEMO, ...args].map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ")
  return run(["script", "--quiet", "--return", "--command", line, "/dev/null"])
}

test("prints a whole turn of the demo agent, and allows its tool without a terminal", async () => {
  const cwd = rig.folder()
  writeFileSync(join(cwd, "notes.txt"), "")
  const { code, stdout, stderr } = await demo(["你好", "there"], cwd)
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" })
  expect(stdout).toMatch(
    /> 你好 there\n\nLet me look at the working directory\.\n.*the answer is: Allow\n.*completed\n +notes\.txt\n/s,
  )
  expect(stdout).toMatch(/\nplan {4}\[x\] [^\n]*\[x\] [^\n]*\[x\] [^\n]*\nstop {4}end_turn\n$/)
})

test("prints text while the turn still runs", async () => {
  const gate = join(rig.folder(), "gate")
  const { seen, ended } = run([...DEMO, "--engine", "v2", `say early; wait ${gate}; say , late`])
  await until(() => seen.stdout.endsWith("\nearly"))
  writeFileSync(gate, "")
  expect((await ended).stdout).toMatch(/\nearly, late\nstop {4}end_turn\n$/)
})

test("without a terminal, refuses what a real agent asks", async () => {
  const cwd = rig.folder()
  const { code, stdout } = await demo(["--engine", "claude", "[shell]"], cwd)
  expect(code).toBe(0)
  expect(stdout).toContain("no terminal to ask at")
  expect(existsSync(join(cwd, "hello.txt"))).toBe(false)
})

test.each(["v1", "v2"])("at a terminal, asks until it gets one of the options (%s)", async (engine) => {
  const { child, seen, ended } = atTerminal("--engine", engine, "ask")
  await until(() => seen.stdout.includes("1) Allow  2) Reject  Your choice?"))
  child.stdin.write("7\n")
  await until(() => seen.stdout.split("Your choice?").length === 3)
  child.stdin.write("1\n")
  expect(await ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/\nallow\r\nstop {4}end_turn/) })
})

test("at a terminal, the end of input cancels the turn", async () => {
  const { child, seen, ended } = atTerminal()
  await until(() => seen.stdout.includes("Your choice?"))
  child.stdin.write("\x04")
  expect((await ended).stdout).toContain("stop    cancelled")
})

test("an agent's control characters do not reach the terminal", async () => {
  const title = "a\u001b[2Jb\rc\u009bd\u202ee"
  const tool = JSON.stringify({ sessionUpdate: "tool_call", toolCallId: "t", title })
  const { stdout } = await demo(["--engine", "v1", `update ${tool}; say x\u001b[31my\u0007`])
  expect(stdout).toContain("tool    a�[2Jb�c�d�e")
  expect(stdout).toContain("\nx�[31my�\n")
  expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u)
})

test.each([
  [["--engine", "nope"], 1, /^demo: unknown engine nope; known: .*demo/],
  [["--binary", "/nonexistent/alwith-runtime"], 1, /^demo: cannot run \/nonexistent\/alwith-runtime/],
  [["--colour"], 2, /--colour.*\nusage: /s],
  [["--engine", "v2", "fail"], 1, /^demo: the model failed/],
  [["--engine", "v1", "stderr out of cheese; exit 3"], 1, /out of cheese/],
])("%j fails and says why", async (args, code, message) => {
  expect(await demo(args)).toMatchObject({ code, stderr: expect.stringMatching(message) })
})
