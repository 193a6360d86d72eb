// MCP servers as people write them down, with the agents that are strict about them.

import { existsSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, test } from "vitest"
import { Rig, ROOT, until } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig?.dispose())

test("Codex starts a server whose command is a bare name", async () => {
  const port = rig.connect()
  const cwd = rig.folder()
  const started = join(cwd, "started")
  const args = ["-c", 'touch "$0"; exec node "$1"', started, join(ROOT, "e2e/real/idle-mcp-server.mjs")]
  await port.start("codex", { engine: "codex", cwd })
  await port.sessionNew("codex", cwd, [{ type: "stdio", name: "idle", command: "sh", args, env: [] }])
  await until(() => existsSync(started))
  await port.stop("codex")
})

test("a server of the type sse is named before Claude refuses it", async () => {
  const port = rig.connect()
  const cwd = rig.folder()
  const server = { type: "sse" as const, name: "tickets", url: rig.url.replace("ws:", "http:"), headers: [] }
  await port.start("claude", { engine: "claude", cwd })
  await expect(port.sessionNew("claude", cwd, [server])).rejects.toThrow(/"tickets": its type is sse.*\[stdio, http\]/)
  await port.stop("claude")
})
