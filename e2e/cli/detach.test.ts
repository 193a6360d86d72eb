// Starting a task and walking away, with a real agent on the mock model.

import { readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, test } from "vitest"
import { GREETING, Rig } from "../harness/index.ts"
import { cli } from "./shell.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig?.dispose())

test("a detached task waits for a person, takes a follow-up meanwhile, and is removed", async () => {
  const cwd = rig.folder()
  expect(await cli(rig, "run", "--detach", "claude", "[shell]", "--cwd", cwd, "--key", "job")).toMatchObject({
    code: 0,
  })
  expect(await cli(rig, "wait", "job")).toMatchObject({ code: 6, stderr: expect.stringContaining("$ echo hello") })
  expect(await cli(rig, "send", "job", "Thanks")).toMatchObject({ code: 0 })
  expect(await cli(rig, "rm", "job")).toMatchObject({ code: 1, stderr: expect.stringContaining("at work") })

  const answered = await cli(rig, "answer", "job", "--allow", "--by", "ada", "--wait")
  expect(answered).toMatchObject({ code: 0, stdout: `${GREETING}\n` })
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  expect((await cli(rig, "logs", "job")).stdout).toContain("- Allowed by ada: echo hello")

  expect(await cli(rig, "rm", "job")).toMatchObject({ code: 0 })
  expect(await cli(rig, "wait", "job")).toMatchObject({ code: 7 })
})
