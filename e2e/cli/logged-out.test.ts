// A Claude with no key opens a session and accepts a prompt, and only then says that it needs a login.

import { afterAll, beforeAll, expect, test } from "vitest"
import { BINARY, Rig } from "../harness/index.ts"
import { cli, execute } from "./shell.ts"

const ADVICE = "Log in with keyless's own command line"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
  const { claude } = rig.engines
  if (!claude) throw new Error("the rig has no claude")
  const { ANTHROPIC_API_KEY: _, ...env } = claude.env ?? {}
  rig.engines.keyless = { ...claude, env }
  await rig.restart()
})
afterAll(() => rig?.dispose())

test("doctor passes Claude only with a key", async () => {
  const { code, stdout } = await cli(rig, "doctor", "claude", "keyless", "--json")
  expect(JSON.parse(stdout)).toMatchObject([
    { status: "ok", loggedIn: true, can: { resume: true, list: true, images: true } },
    {
      status: "failed",
      loggedIn: false,
      detail: expect.stringContaining("login is needed"),
      advice: expect.stringContaining(ADVICE),
    },
  ])
  expect(code).toBe(1)
})

test("run says how to log in", async () => {
  expect(await cli(rig, "run", "keyless", "hi")).toMatchObject({ code: 1, stderr: expect.stringContaining(ADVICE) })
})

test("attach says how to log in", async () => {
  const port = rig.connect()
  const cwd = rig.folder()
  await port.start("keyless", { engine: "keyless", cwd })
  const { sessionId } = await port.sessionNew("keyless", cwd)
  const ended = await execute(rig, cwd, BINARY, ["attach", sessionId], "hi\n")
  expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining(ADVICE) })
})
