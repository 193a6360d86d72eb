// The tarballs under each JavaScript engine, installed by its own package manager.

import { beforeAll, describe, expect, test } from "vitest"
import { BUILD_MS, Project, SCRIPTED, TURN, tarball, VERSION } from "./project.ts"

describe.each([
  { from: "node@20", engine: "node", version: /^v20\./, installer: "npm" },
  { from: "node@latest", engine: "node", version: /^v(2[4-9]|[3-9]\d)\./, installer: "npm" },
  { from: "bun@1", engine: "bun", version: /^1\./, installer: "bun" },
])("$from", ({ from, engine, version, installer }) => {
  const tools = new Project()
  const project = new Project()

  beforeAll(async () => {
    await tools.install(from)
    project.first.push(tools.path("node_modules/.bin"))
    expect((await project.run(engine, "--version")).stdout).toMatch(version)
    await project.tool(installer, "install", tarball("api"), tarball("runtime"))
  }, BUILD_MS)

  test("runs a turn on the runtime that it finds in @alwith/runtime", async () => {
    expect((await project.run(engine, "spawn.mjs")).stdout).toMatch(TURN)
  })

  test("runs a turn over a WebSocket, also after a hangup without a terminal, as under nohup", () =>
    project.serving([], async (url, token, pid) => {
      if (process.platform !== "win32") process.kill(pid, "SIGHUP")
      expect((await project.run(engine, "connect.mjs", url, token)).stdout).toMatch(TURN)
    }))

  test("runs a scripted agent on a test runtime", async () => {
    expect((await project.run(engine, "scripted.mjs")).stdout).toBe(SCRIPTED)
  })

  test("has the command, at the packages' version", async () => {
    expect(await project.tool("alwith-runtime", "--version")).toBe(`alwith-runtime ${VERSION}`)
  })
})
