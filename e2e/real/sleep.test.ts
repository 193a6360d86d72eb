// The real agents fall asleep and wake, and stay awake for what a turn has left running.

import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Conversation } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { isAlive, REAL_AGENTS, Rig, until, untilSnapshot } from "../harness/index.ts"

/** A mode of each agent that it does not start in. */
const MODES: Record<string, string> = {
  codex: "workspace-write",
  claude: "acceptEdits",
  gemini: "autoEdit",
  opencode: "plan",
}

const script = fileURLToPath(new URL("idle-mcp-server.mjs", import.meta.url))
const mcpServers = [{ type: "stdio" as const, name: "idle", command: process.execPath, args: [script], env: [] }]

/** A server that says where it is once it listens. */
const SERVER = `require("net").createServer().listen(0, "127.0.0.1", function () {
  require("fs").writeFileSync("port", String(this.address().port))
})`

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig.dispose())

const run = async (chat: Conversation, prompt: string) => (await chat.send(prompt)).result
const asleep = (chat: Conversation) => untilSnapshot(chat, ({ state }) => state === "asleep")

test.each(REAL_AGENTS)("%s sleeps beside its MCP server, and wakes with its memory and its mode", async (engine) => {
  const options = { mode: MODES[engine] ?? "" }
  const launch = { engine, cwd: rig.folder() }
  const chat = await Conversation.open(rig.connect(), { launch, options, mcpServers, sleepAfterMs: 500 })
  const { sessionId } = await run(chat, "My name is Ada")
  await asleep(chat)
  expect(chat.snapshot()).toMatchObject({ failed: false, exit: { stopped: true } })

  await chat.setSleepAfter("never")
  expect(await run(chat, "[recall]")).toMatchObject({ text: "You first said: My name is Ada", sessionId })
  const mode = chat.snapshot().session.configOptions.find(({ configId }) => configId === "mode")
  expect(mode).toMatchObject({ currentValue: options.mode })
  if (engine !== "opencode") {
    // In the mode that it starts in, it would ask first.
    await chat.setRules([{ then: "deny" }])
    expect((await run(chat, "[edit]")).answers).toEqual([])
    expect(existsSync(join(launch.cwd, "notes.txt"))).toBe(true)
  }
  await chat.setSleepAfter(0)
  await asleep(chat)
})

test.each(REAL_AGENTS)("%s stays awake for a server, and then for a background command", async (engine) => {
  const port = rig.connect()
  const cwd = rig.folder()
  const detached = (name: string, command: string) =>
    `setsid sh -c 'echo $$ > ${name}.pid; exec ${command}' > /dev/null 2>&1 < /dev/null &`
  writeFileSync(join(cwd, "server.cjs"), SERVER)
  const lines = [detached("server", "node server.cjs"), detached("command", "sleep 600"), "sleep 1"]
  writeFileSync(join(cwd, "begin.sh"), lines.join("\n"))
  const chat = await Conversation.open(port, { launch: { engine, cwd }, rules: [{ then: "allow" }], sleepAfterMs: 0 })
  await run(chat, "[shell] [with sh begin.sh]")
  await until(() => existsSync(join(cwd, "port")) && existsSync(join(cwd, "command.pid")))

  for (const name of ["server", "command"]) {
    // This one falls asleep later than the agent would have.
    const witness = await Conversation.open(port, { launch: { engine: "v1", cwd }, sleepAfterMs: 2000 })
    await run(witness, "hello")
    await asleep(witness)
    const pid = Number(readFileSync(join(cwd, `${name}.pid`), "utf8"))
    expect([chat.snapshot().state, isAlive(pid)]).toEqual(["idle", true])
    process.kill(pid)
  }
  await asleep(chat)
})
