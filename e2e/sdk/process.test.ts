// A runtime that the client spawns: how it ends, and what is said when it cannot begin.

import { readdirSync } from "node:fs"
import { join } from "node:path"
import { ProcessRuntimeClient, type ProcessRuntimeClientOptions } from "@alwith/api/node"
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest"
import { BINARY, isAlive, pidOf, Rig, text, turnOf, until } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
})
afterAll(() => rig.dispose())

function spawnRuntime(options: ProcessRuntimeClientOptions = {}) {
  const port = new ProcessRuntimeClient({ binary: BINARY, engines: rig.engines, journalRoot: rig.folder(), ...options })
  onTestFinished(() => port.close())
  return port
}

async function openSession(port: ProcessRuntimeClient): Promise<string> {
  await port.start("a", { engine: "v2", cwd: rig.dir })
  return (await port.sessionNew("a", rig.dir)).sessionId
}

test("close ends the runtime and its agents in order", async () => {
  const port = spawnRuntime()
  const exits: unknown[] = []
  port.onProcessExit((exit) => exits.push(exit))
  await openSession(port)
  const pid = await pidOf(port, "a")
  await port.close()
  expect(exits).toEqual([{ code: 0, signal: null }])
  expect(isAlive(pid)).toBe(false)
  await expect(port.ping()).rejects.toMatchObject({ code: -32001 })
})

test("kill fails the open requests, and leaves no agent", async () => {
  const port = spawnRuntime()
  const turn = port.prompt("a", await openSession(port), text("hang")).catch((error) => error)
  const pid = await pidOf(port, "a")
  port.kill()
  expect(await turn).toMatchObject({ code: -32001, message: expect.stringContaining("SIGKILL") })
  await until(() => !isAlive(pid))
})

test("agents get the variables given, and text with a line separator arrives whole", async () => {
  const port = spawnRuntime({ env: { GREETING: "你\u2028好" } })
  expect((await turnOf(port, "a", await openSession(port), "env GREETING")).said).toBe("你\u2028好")
})

test("a missing binary is named", async () => {
  const binary = join(rig.dir, "nothing")
  await expect(spawnRuntime({ binary }).ping()).rejects.toThrow(`cannot run ${binary}`)
})

test("a runtime that refuses to start says why", async () => {
  const logged: string[] = []
  const port = spawnRuntime({ engines: JSON.parse('{"a": {"comand": "x"}}'), stderr: (line) => logged.push(line) })
  await expect(port.ping()).rejects.toThrow(/comm?and/)
  expect(logged.join("\n")).toMatch(/comm?and/)
})

function exportVariable(name: string, value: string): void {
  vi.stubEnv(name, value)
  onTestFinished(() => void vi.unstubAllEnvs())
}

test("an exported state directory is left alone, unless env names it", async () => {
  const exported = rig.folder()
  exportVariable("ALWITH_RUNTIME_JOURNAL", exported)
  await openSession(spawnRuntime({ journalRoot: undefined }))
  expect(readdirSync(exported)).toEqual([])
  await openSession(spawnRuntime({ journalRoot: undefined, env: { ALWITH_RUNTIME_JOURNAL: exported } }))
  expect(readdirSync(exported)).not.toEqual([])
})

test("of another runtime's exported settings, only the engine table is inherited", async () => {
  exportVariable("ALWITH_RUNTIME_PARENT_PID", "not a process id")
  exportVariable("ALWITH_RUNTIME_ENGINES", JSON.stringify({ exported: rig.engines.demo }))
  expect(JSON.stringify(await spawnRuntime({ engines: undefined }).engines())).toContain("exported")
})
