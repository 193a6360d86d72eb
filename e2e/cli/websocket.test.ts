// `/acp`, driven by the WebSocket client of @agentclientprotocol/sdk.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { BINARY, counted, firstLine, Rig, stopProcess, until } from "../harness/index.ts"
import { bearer, dial } from "./editor.ts"
import { environmentOf } from "./shell.ts"

async function start(...flags: string[]) {
  const rig = await Rig.start({ flags, engines: { broken: { command: "/bin/sh", args: ["-c", "echo no key >&2"] } } })
  onTestFinished(() => rig.dispose())
  const cwd = rig.folder()
  const open = (query = "?engine=v1") => dial(`${rig.url}/acp${query}`, bearer(rig.token), cwd)
  return { rig, cwd, open }
}

test("a turn asks for a permission, and no agent is left once the socket has closed", async () => {
  const { rig, open } = await start()
  const { editor, socket, connectionId } = await open()
  expect(connectionId).toMatch(/^[0-9a-f-]{36}$/)
  const turn = editor.prompt(await editor.newSession(), "say 你好; ask")
  ;(await editor.question()).choose("allow_once")
  expect([await turn, editor.conversation]).toEqual(["end_turn", "你好allow"])

  const app = rig.connect()
  expect(await app.agents()).toHaveLength(1)
  socket.close()
  await until(async () => (await app.agents()).length === 0)
})

test("a turn outlives its socket, and a browser's client loads it halfway", async () => {
  const { rig, cwd, open } = await start()
  const first = await open()
  const sessionId = await first.editor.newSession()
  const go = join(cwd, "go")
  const script = `flood 50; wait ${go}; drip 50 2; ask`
  const lost = first.editor.prompt(sessionId, script).catch(() => "lost")
  await until(() => first.editor.conversation.endsWith("49 "))
  first.socket.terminate()
  expect(await lost).toBe("lost")

  const protocols = ["acp.v1", `bearer.${rig.token}`]
  const { editor, socket, connectionId } = await dial(`${rig.url}/acp?engine=v1`, { protocols }, cwd)
  expect(socket.protocol).toBe("acp.v1")
  expect(connectionId).not.toBe(first.connectionId)
  writeFileSync(go, "")
  await editor.load(sessionId)
  ;(await editor.question()).choose("reject_once")
  expect(await editor.prompt(sessionId, "say .")).toBe("end_turn")
  expect(editor.conversation).toBe(`<${script}>${counted(50)}${counted(50)}reject.`)

  socket.terminate()
  const app = rig.connect()
  await until(async () => (await app.agents()).length === 0)
})

test("a client that stops reading holds up neither its agent nor others, and then misses nothing", async () => {
  const { rig, open } = await start()
  const { editor, socket } = await open()
  const sessionId = await editor.newSession()
  socket.pause()
  const turn = editor.prompt(sessionId, "flood 250 40000")
  const app = rig.connect()
  await until(async () => (await app.runStates()).some((it) => it.sessionId === sessionId && it.state === "done"))
  socket.resume()
  expect(await turn).toBe("end_turn")
  expect(editor.conversation.replace(/ +/g, " ")).toBe(counted(250))
})

test("a bad token gets 401, and a bad engine an error that names the cause", async () => {
  const { rig, cwd, open } = await start()
  const url = `${rig.url}/acp?engine=v1`
  for (const options of [{}, bearer("wrong"), { protocols: ["acp.v1", "bearer.wrong"] }]) {
    await expect(dial(url, options, cwd)).rejects.toThrow("401")
  }
  await expect(open("")).rejects.toThrow("connect to /acp?engine=NAME")
  await expect(open("?engine=no%20such")).rejects.toThrow(/unknown engine no such; known: .*demo/)
  await expect(open("?engine=broken")).rejects.toThrow("no key")
})

test("the limits on connections and on frames hold", async () => {
  const { open } = await start("--max-connections", "1", "--max-frame", "64KiB")
  const { socket } = await open()
  await expect(open()).rejects.toThrow("503")
  socket.send(JSON.stringify({ method: "x".repeat(70_000) }))
  const [, reason] = await once(socket, "close")
  expect(String(reason)).toContain("--max-frame")
  await until(() => open().catch(() => undefined))
})

test("a Unix socket serves it too, but not to a watcher", async () => {
  const { rig, cwd } = await start()
  await rig.kill("SIGTERM")
  const path = join(rig.dir, "socket")
  const env = environmentOf(rig)
  const runtime = spawn(BINARY, ["--listen", `unix://${path}`], { env, stdio: ["ignore", "pipe", "inherit"] })
  onTestFinished(() => stopProcess(runtime, "SIGTERM"))
  await firstLine(runtime)

  const url = `ws+unix://${path}:/acp?engine=v1`
  await expect(dial(url, { headers: { "Alwith-Access": "watch" } }, cwd)).rejects.toThrow("403")
  const { editor } = await dial(url, {}, cwd)
  expect(await editor.prompt(await editor.newSession(), "say hello")).toBe("end_turn")
  expect(editor.conversation).toBe("hello")
})
