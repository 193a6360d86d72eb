// `run` and `doctor`, with a real agent on the mock model.

import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, test } from "vitest"
import { GREETING, Rig } from "../harness/index.ts"
import { cli } from "./shell.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
  await rig.kill("SIGTERM")
})
afterAll(() => rig?.dispose())

test("run prints the answer alone on stdout", async () => {
  expect(await cli(rig, "run", "codex", "你好")).toMatchObject({ code: 0, stdout: `${GREETING}\n` })
})

test("run lets a command through only with --allow", async () => {
  const cwd = rig.folder()
  const denied = await cli(rig, "run", "codex", "[shell]", "--cwd", cwd)
  expect(denied).toMatchObject({ code: 3, stderr: expect.stringMatching(/no --allow.*echo hello/s) })
  expect(readdirSync(cwd)).not.toContain("hello.txt")

  const allowed = await cli(rig, "run", "codex", "[shell]", "--cwd", cwd, "--allow")
  expect(allowed).toMatchObject({ code: 0, stdout: "Calling a tool.\nThe tool has answered.\n" })
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
})

test("run fails when the model does", async () => {
  const { code, stdout } = await cli(rig, "run", "codex", "[fail]", "--json")
  expect(code).toBe(1)
  expect(JSON.parse(stdout.trim().split("\n").at(-1) ?? "")).toMatchObject({ stopReason: "error" })
})

test("doctor names a sound agent, and quotes one that is installed badly", async () => {
  const { codex } = rig.engines
  const table = join(rig.dir, "engines.json")
  writeFileSync(table, JSON.stringify({ codex, moved: { ...codex, args: [join(rig.dir, "gone.js")] } }))
  const { code, stdout } = await cli(rig, "doctor", "--json", "--engines", table)
  expect(JSON.parse(stdout)).toMatchObject([
    { engine: "codex", status: "ok", detail: expect.stringMatching(/codex-acp [\d.]+ \(ACP v2\)/) },
    { engine: "moved", status: "failed", detail: expect.stringContaining("Cannot find module") },
  ])
  expect(code).toBe(1)
})
